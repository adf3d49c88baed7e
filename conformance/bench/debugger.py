#!/usr/bin/python3
"""Time the debugger: the first stop, steps in each direction, a long loop, and a condition on every work-item.

    debugger.py [OCLEMU]

Commands are timed at the prompt, so that making the buffers is left out. Each is the best of three.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ITEMS = 16 << 20
SOURCE = """\
kernel void saxpy(global const float *x, global float *y) {
    size_t i = get_global_id(0);
    y[i] = 2 * x[i] + y[i];
}
kernel void deep(global uint *out, int n) {
    uint state = get_global_id(0);
    for (int k = 0; k < n; k++) {
        state = state * 1664525u + 1013904223u;
        out[get_global_id(0)] = state;
    }
}
"""
SAXPY = f"--kernel saxpy --global {ITEMS} --arg x=1:{ITEMS} --arg y=zeros:{ITEMS}"
DEEP = "--kernel deep --global 64 --local 64 --arg out=zeros:64 --arg n=600000"
LONG = "--kernel deep --global 1 --arg out=zeros:1 --arg n=30000000"


def timed(oclemu: str, file: Path, launch: str, commands: list[tuple[str, str]]) -> list[float]:
    """The seconds that each command takes. Its output must hold the text that goes with it."""
    words = [oclemu, "debug", str(file), *launch.split()]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as prompt:
        assert prompt.stdin and prompt.stdout
        seconds = []
        for command, wanted in [("#", ""), *commands]:
            start = time.perf_counter()
            print(command, r"echo done\n", sep="\n", file=prompt.stdin, flush=True)
            output = ""
            while (line := prompt.stdout.readline()) not in ("done\n", ""):
                output += line
            seconds.append(time.perf_counter() - start)
            if wanted not in output:
                sys.exit(f"{command!r} gave {output!r}")
        return seconds[1:]


def main() -> None:
    oclemu = sys.argv[1] if len(sys.argv) > 1 else "oclemu"
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "kernels.cl")
        file.write_text(SOURCE)

        def stop(where: str, item: int) -> float:
            commands = [(f"break 3 {where}", ""), ("run", f"work-item ({item},0,0)")]
            return min(timed(oclemu, file, SAXPY, commands)[1] for _ in range(3))

        first, last = stop("item 0", 0), stop(f"item {ITEMS - 1}", ITEMS - 1)
        print(f"first stop: {first * 1e3:.0f} ms in the first work-item, ", end="")
        print(f"{last * 1e3:.0f} ms in the last, {last / first:.2f}x")

        moves = [("next", "\t"), ("reverse-next", "\t")] * 10 + [("reverse-step", "\t")] * 10
        arrival = [("tbreak 9 item 7 if k == 500000", ""), ("run", "(7,0,0)")]
        steps = timed(oclemu, file, DEEP, arrival + moves)[2:]
        print(f"1.5 million statements in: the slowest of 30 steps takes {max(steps) * 1e3:.1f} ms")

        def long_loop(*commands: tuple[str, str]) -> float:
            return min(timed(oclemu, file, LONG, list(commands))[-1] for _ in range(3))

        after, plain = long_loop(("break 11", ""), ("run", "(0,0,0)")), long_loop(("run", "normally"))
        print(f"a stop after 30 million iterations: {after * 1e3:.0f} ms; ", end="")
        print(f"no stop: {plain * 1e3:.0f} ms, {after / plain:.2f}x")

        def checked_run() -> float:
            words = [oclemu, "run", str(file), *SAXPY.split()]
            report = subprocess.run(words, capture_output=True, text=True, check=True)
            return reported_seconds(report.stdout + report.stderr)

        condition = stop(f"if i == {ITEMS - 1} && x[i] > 0", ITEMS - 1)
        checked = min(checked_run() for _ in range(3))
        print(f"a condition on every work-item: {condition * 1e3:.0f} ms; ", end="")
        print(f"a checked run: {checked * 1e3:.0f} ms, {condition / checked:.2f}x")


def reported_seconds(text: str) -> float:
    """The kernel's own time, from the report of `oclemu run`."""
    found = re.search(r"ran in ([\d.]+) (ms|s)\b", text)
    if not found:
        sys.exit(f"no time in {text!r}")
    return float(found[1]) / (1e3 if found[2] == "ms" else 1)


if __name__ == "__main__":
    main()
