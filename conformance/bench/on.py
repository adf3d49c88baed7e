#!/usr/bin/env python3
"""What `--on` costs real applications, for launches that are not chosen and for those that are watched.

Each figure is the median time of a round of `on_workloads.py`, over that without oclemu. The best of
several alternating runs is taken. The loader must offer only the one device, and the applications must be installed.
"""

import argparse
import subprocess
import sys
from pathlib import Path

WORKLOADS = ["openmm", "opencv", "clblast", "tinygrad", "clesperanto", "sasmodels", "pyopencl"]
# OpenMM's first launch makes infinities on purpose.
MODES = {"not chosen": ["--kernels", "none"], "watched": ["--trigger", "nan,failure", "--launches", "2-"]}


def seconds(prefix: list[str], workload: str) -> float:
    command = [*prefix, sys.executable, str(Path(__file__).with_name("on_workloads.py")), workload]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    if done.returncode or not done.stdout:
        print(done.stderr[-2000:], file=sys.stderr)
    return float(done.stdout.split()[-1]) if done.stdout else float("nan")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("oclemu")
    parser.add_argument("workloads", nargs="*", default=WORKLOADS)
    parser.add_argument("--device", default="0")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    plain, watched = ([options.oclemu, "exec", "--on", options.device, *flags, "--"] for flags in MODES.values())
    print(f"{'':12} {'a round':>10}", *(f"{mode:>11}" for mode in MODES))
    for workload in options.workloads:
        pairs = [(seconds([], workload), seconds(plain, workload)) for _ in range(options.runs)]
        native, passed = map(min, zip(*pairs, strict=True))
        ratios = (passed / native, seconds(watched, workload) / native)
        print(f"{workload:12} {native * 1e3:7.2f} ms", *(f"{ratio:11.3f}" for ratio in ratios), flush=True)


main()
