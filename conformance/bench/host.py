#!/usr/bin/python3
"""Time what a host program waits for besides its kernels, against PoCL and Oclgrind.

    host.py target/release/oclemu [--clblast]

Needs a C compiler, ocl-icd-opencl-dev, pocl-opencl-icd and oclgrind; --clblast needs clblast-tests.
"""

import argparse
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

CONFORMANCE = Path(__file__).resolve().parent.parent
SCENARIOS = CONFORMANCE / "scenarios"
RUNS = 5


def compile_host(source: Path, program: Path) -> str:
    subprocess.run(["cc", "-O2", "-I", SCENARIOS, "-o", program, source, "-lOpenCL"], check=True)
    return str(program)


def output_of(command: list[str], folder: Path) -> str:
    """Runs a command in a folder that also holds PoCL's cache."""
    environment = os.environ | {"POCL_CACHE_DIR": str(folder / "cache")}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    return done.stdout.decode(errors="replace")


def best(prefixes: list[list[str]], program: str, labels: list[str]) -> list[list[float]]:
    """For each label, the lowest number after it behind each prefix. The prefixes take turns."""
    folder = Path(program).parent
    runs = [[output_of([*prefix, program], folder) for prefix in prefixes] for _ in range(RUNS)]
    return [
        [min(float(re.findall(rf"{label} ([\d.]+)", text)[0]) for text in texts) for texts in zip(*runs)]
        for label in labels
    ]


def clblast_seconds(prefix: list[str], folder: Path) -> float:
    start = time.monotonic()
    for routine in ("xaxpy", "xdot", "xgemv"):
        output_of([*prefix, f"clblast_test_{routine}", "-q"], folder)
    return time.monotonic() - start


def show(what: str, peer: str, times: list[float]) -> None:
    ours, theirs = times
    print(f"{what:<38}{ours * 1e3:>12.4f}{theirs * 1e3:>12.4f}  {peer:<10}{theirs / ours:>8.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("oclemu", type=Path)
    parser.add_argument("--clblast", action="store_true", help="also time three CLBlast tests")
    args = parser.parse_args()
    oclemu = [str(args.oclemu.resolve()), "exec", "--"]

    print(f"{'ms':<38}{'oclemu':>12}{'peer':>12}{'ratio':>20}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        many = compile_host(SCENARIOS / "many_kernels/main.c", folder / "many_kernels")
        (first,) = best([oclemu, ["oclgrind"]], many, ["first result after"])
        show("many_kernels, first result", "Oclgrind", first)

        empty = compile_host(CONFORMANCE / "hosts/empty_launch.c", folder / "empty_launch")
        labels = [how + clock for how in ("waited for", "in a stream") for clock in ("", ", CPU time")]
        for label, times in zip(labels, best([oclemu, []], empty, labels)):
            show(f"empty launch, {label}", "PoCL", times)

        if args.clblast:
            show("CLBlast tests", "PoCL", [clblast_seconds(it, folder) for it in (oclemu, [])])


if __name__ == "__main__":
    main()
