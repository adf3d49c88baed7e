#!/usr/bin/python3
"""Draw the table that compare.py prints, as each column's time over the first column's.

    compare.py pocl= ... | chart.py > docs/images/performance.svg
"""

import math
import sys
from html import escape

COLOURS = ["#1b7837", "#2166ac", "#b2182b", "#7f7f7f"]
LEFT, DECADE, ROW, TOP = 100, 120, 24, 44
DECADES = range(-2, 5)


def x_of(ratio: float) -> float:
    return LEFT + (math.log10(ratio) - DECADES[0]) * DECADE


def text(x: float, y: float, words: str, anchor: str, colour: str = "#222") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'


def main() -> None:
    (_, peer, *labels), *rows = (line.split() for line in sys.stdin)
    width, bottom = x_of(10.0 ** DECADES[-1]) + 40, TOP + ROW * len(rows)
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{bottom + 44}" font-family="sans-serif" font-size="13">')
    print('<rect width="100%" height="100%" fill="white"/>')
    for decade in DECADES:
        x = x_of(10.0**decade)
        print(f'<path d="M{x:.0f} {TOP - 10}V{bottom - 6}" stroke="{"#222" if decade == 0 else "#ddd"}"/>')
        print(text(x, bottom + 10, f"{10.0**decade:,g}", "middle"))
    print(text(width / 2, bottom + 32, f"kernel time as a multiple of {peer}'s (left is faster)", "middle"))
    for index, label in enumerate(labels):
        print(text(LEFT + 170 * index, 20, f"● {label}", "start", COLOURS[index]))
    for number, (name, first, *others) in enumerate(rows):
        y = TOP + ROW * number
        print(text(LEFT - 10, y + 4, name, "end"))
        for colour, time in zip(COLOURS, others):
            print(f'<circle cx="{x_of(float(time) / float(first)):.0f}" cy="{y}" r="5" fill="{colour}" opacity="0.85"/>')
    print("</svg>")


if __name__ == "__main__":
    main()
