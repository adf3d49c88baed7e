"""Checks the profile of host.py: its JSON, what genhtml said, and the page as a browser built it."""

import json
import sys
from html.parser import HTMLParser
from pathlib import Path


class Page(HTMLParser):
    """The elements and the text of a page."""

    def __init__(self, markup: str) -> None:
        super().__init__()
        self.tags: list[str] = []
        self.text = ""
        self.feed(markup)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.append(tag)

    def handle_data(self, data: str) -> None:
        self.text += data


def check_counts(text: str) -> None:
    profile = json.loads(text)
    totals, peak = profile["totals"], profile["memory"]["peak"]
    assert profile["kernels"] == [
        {"name": "halve", "group_size": 256, "launches": 2, "work_items": 2048}
    ]
    assert (totals["global_bytes_read"], totals["global_bytes_written"]) == (8192, 8192)
    assert (peak["bytes"], peak["objects"]) == (8192 + 4096, 2)
    # Every other float of the source is read, and each result is overwritten unread.
    unused = {buffer["name"]: buffer["uploaded_unused"] for buffer in profile["buffers"]}
    assert unused == {"#1": 4096, "#2": 4096, "#3": 4096}, unused
    assert "`in[2 * i]` is not coalesced" in profile["advice"][0]["message"]


def check_coverage(log: str) -> None:
    for figure in ("4 of 6 lines", "1 of 2 functions", "1 of 2 branches"):
        assert figure in log, log


def check_page(page: Page) -> None:
    assert not {"script", "img"} & set(page.tags)
    assert '</td><script>document.title = "taken over"</script>' in page.text
    assert "Profile of halve" in page.text and "Live memory objects" in page.text
    assert page.tags.count("figure") == 3


counts, coverage, dom = (Path(name).read_text() for name in sys.argv[1:])
check_counts(counts)
check_coverage(coverage)
check_page(Page(dom))
