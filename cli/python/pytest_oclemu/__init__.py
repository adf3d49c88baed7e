"""`pytest --oclemu` runs the tests on the emulator, and fails each test that has a finding."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import warnings
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

# `oclemu exec` sets the first. The platform adds a line to the file that the second names for each fault that it meets.
SESSION = "OCLEMU_SESSION"
FEED = "OCLEMU_FEED"


class OclemuWarning(UserWarning):
    """What oclemu warned of during a test."""


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("oclemu")
    group.addoption("--oclemu", action="store_true", help="run OpenCL on oclemu, and fail each test that has a finding")
    group.addoption("--oclemu-flags", default="", metavar="TEXT", help="flags of `oclemu exec`, such as '--strict'")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest may load OpenCL, which reads its variables only once."""
    options = early_config.known_args_namespace
    if options.oclemu and SESSION in os.environ:
        early_config.pluginmanager.register(Feed(early_config))


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    """Starts pytest again behind `oclemu exec`."""
    flags = shlex.split(config.getoption("oclemu_flags"))
    if flags and not config.getoption("oclemu"):
        raise pytest.UsageError("--oclemu-flags has no effect without --oclemu")
    if not config.getoption("oclemu") or SESSION in os.environ:
        return None
    oclemu = shutil.which("oclemu", path=os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]))
    if oclemu is None:
        raise pytest.UsageError("--oclemu needs the program `oclemu`, which is not on the PATH")
    started = config.invocation_params
    capture = config.pluginmanager.getplugin("capturemanager")
    if capture:
        capture.suspend_global_capture(in_=True)
    command = [oclemu, "exec", *flags, "--", sys.executable, "-m", "pytest", *map(str, started.args)]
    with subprocess.Popen(command, cwd=started.dir) as child:
        try:
            return child.wait()
        except KeyboardInterrupt:
            # The child has had it too, and is printing its summary.
            return child.wait()


class Feed:
    """Gives each phase of a test what the platform has met since the last. Each worker of pytest-xdist has its own."""

    def __init__(self, config: pytest.Config) -> None:
        folder = tempfile.TemporaryDirectory(prefix="pytest-oclemu-")
        config.add_cleanup(folder.cleanup)
        self.path = Path(folder.name, "feed")
        self.path.touch()
        os.environ[FEED] = str(self.path)

    def take(self) -> list[dict[str, Any]]:
        with self.path.open("r+", encoding="utf-8") as file:
            lines = dict.fromkeys(file)
            file.truncate(0)
        return [json.loads(line) for line in lines]

    def pytest_collection_finish(self) -> None:
        """What ran at import belongs to no test. It is still in the summary and the exit status."""
        for entry in self.take():
            warnings.warn(OclemuWarning(f"while the tests were collected:\n{entry['text']}"), stacklevel=1)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report = (yield).get_result()
        entries = self.take()
        for entry in entries:
            if not entry["fails"]:
                message = warnings.WarningMessage(OclemuWarning(entry["text"]), OclemuWarning, str(item.path), 0)
                recorded = {"warning_message": message, "when": "runtest", "nodeid": item.nodeid, "location": None}
                item.ihook.pytest_warning_recorded.call_historic(kwargs=recorded)
        findings = "".join(entry["text"] for entry in entries if entry["fails"]).rstrip()
        if findings and report.failed:
            report.sections.append(("oclemu", findings))
        elif findings:
            report.outcome, report.longrepr = "failed", findings
            vars(report).pop("wasxfail", None)
