#!/usr/bin/python3
"""Times launches of real applications on oclemu and on its peers.

    applications.py capture FOLDER [APPLICATION...]
    applications.py time FOLDER --half tuning --intel PREFIX

`capture` runs the applications of ../apps, whose packages must be installed, and saves the largest launch of each one's
main kernels. These hold other people's code, so keep FOLDER out of the repository. `time` replays them with one host
program on every implementation. Profile and tune on the tuning half only, so that the other half stays unseen.
Intel's runtime comes from `micromamba create -p PREFIX -c conda-forge intel-opencl-rt`.
"""

import argparse
import json
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
POCL = "/etc/OpenCL/vendors/pocl.icd"
LIMITS = ["timeout", "600", "prlimit", f"--data={8 << 30}"]

# Each half has applications that filter images, that do linear algebra or transforms, and that simulate.
HALVES = {
    "tuning": "boost_compute clblast clesperanto ffmpeg hashcat luxcore pyfai reikna sasmodels".split(),
    "held-out": "clfft darktable mandelbulber opencv openmm silx tinygrad viennacl x264".split(),
}
KERNELS_OF_EACH = 6
# The suite's own inputs are too small to time.
SCALE = 4
# A launch that takes PoCL less than this measures the cost of launching, and not that of the kernel.
SHORTEST_SECONDS = 100e-6


def choose_launches(log: str) -> list[int]:
    """Of the kernels with the most work-items in all, the largest launch; of equal ones, that in the middle."""
    launches = defaultdict(list)
    for number, kernel, sizes in re.findall(r"launch (\d+): `(\w+)`, global size \[([\d, ]+)\]", log):
        launches[kernel].append((math.prod(map(int, sizes.split(","))), int(number)))
    ranked = sorted(launches.values(), key=lambda each: -sum(size for size, _ in each))
    largest = [[number for size, number in each if size == max(each)[0]] for each in ranked[:KERNELS_OF_EACH]]
    return [statistics.median_low(numbers) for numbers in largest]


def capture(name: str, folder: Path, oclemu: str) -> None:
    def run(*flags: str) -> None:
        words = [sys.executable, str(ROOT / "conformance/apps/run.py"), name, "--oclemu", oclemu]
        words += [f"--flag={flag}" for flag in ["--check=none", *flags]]
        subprocess.run(words, env=os.environ | {"APP_SCALE": str(SCALE)}, check=False)

    with tempfile.NamedTemporaryFile("r", errors="replace") as log:
        run("--verbose", f"--log={log.name}")
        numbers = choose_launches(log.read())
    if not numbers:
        sys.exit(f"{name} launched nothing; are its packages installed?")
    shutil.rmtree(folder / name, ignore_errors=True)
    run(f"--capture={folder.resolve() / name}", f"--capture-launches={','.join(map(str, numbers))}")


@dataclass
class Implementation:
    name: str
    prefix: list[str]
    variables: dict[str, str]

    def seconds(self, replay: Path, launch: Path, clock: int) -> float | None:
        """The best run but the first, or None if it cannot run the launch."""
        words = [*LIMITS, *self.prefix, str(replay), str(launch)]
        done = subprocess.run(words, env=os.environ | self.variables, capture_output=True, text=True, check=False)
        runs = re.findall(r"^([\d.]+) ([\d.]+)$", done.stdout, re.MULTILINE)[1:]
        # Status 1 is also that of a finding, which some applications have.
        if not runs or done.returncode not in (0, 1):
            print(f"{launch.name} failed on {self.name}: {done.stderr.strip()[-200:]}", file=sys.stderr)
            return None
        return min(float(run[clock]) for run in runs)


def implementations(args: argparse.Namespace) -> list[Implementation]:
    peers = [Implementation("PoCL", [], {"OCL_ICD_VENDORS": POCL})]
    if args.intel:
        driver = {"OCL_ICD_VENDORS": str(args.intel / "etc/OpenCL/vendors"), "LD_LIBRARY_PATH": str(args.intel / "lib")}
        peers.append(Implementation("Intel", [], driver))
    modes = {"unchecked": "none", "checked": "all"}
    return peers + [Implementation(name, [args.oclemu, "exec", "--check", it, "--"], {}) for name, it in modes.items()]


def row(label: str, cells: Iterable[str]) -> None:
    print(f"{label[:52]:52}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def summarize(half: str, times: dict[str, dict[str, float | None]], peers: list[str]) -> None:
    times = {launch: it for launch, it in times.items() if (it["PoCL"] or 0) >= SHORTEST_SECONDS}
    for own in ["unchecked", "checked"]:
        for peer in peers:
            pairs = {launch: (it[own], it[peer]) for launch, it in times.items()}
            if ratios := {launch: ours / theirs for launch, (ours, theirs) in pairs.items() if ours and theirs}:
                worst = max(ratios, key=lambda launch: ratios[launch])
                mean, median = statistics.geometric_mean(ratios.values()), statistics.median(ratios.values())
                print(
                    f"{half}: {own} ÷ {peer} over {len(ratios)} launches: "
                    f"geometric mean {mean:.2f}, median {median:.2f}, "
                    f"worst {ratios[worst]:.1f} ({worst})"
                )


def time(args: argparse.Namespace) -> int:
    if not args.replay:
        build = ["cargo", "build", "--quiet", "--release", "--package", "oclemu-diff", "--example", "replay"]
        subprocess.run(build, cwd=ROOT, check=True)
    replay, everyone = args.replay or ROOT / "target/release/examples/replay", implementations(args)
    halves: dict[str, dict[str, dict[str, float | None]]] = {half: {} for half in args.half or HALVES}
    row("ms", (it.name for it in everyone))
    for half, times in halves.items():
        for launch in sorted(path for name in HALVES[half] for path in (args.folder / name).glob("*.oclcap")):
            if re.search(args.only, label := f"{launch.parent.name}/{launch.stem}"):
                times[label] = {it.name: it.seconds(replay, launch, int(args.processor_time)) for it in everyone}
                row(label, (f"{seconds * 1e3:.2f}" if seconds else "-" for seconds in times[label].values()))
    if not any(halves.values()):
        sys.exit(f"{args.folder} has no such capture")
    for half, times in halves.items():
        summarize(half, times, [it.name for it in everyone if not it.prefix])
    if args.json:
        args.json.write_text(json.dumps(halves, indent=1))
    return int(any(None in (it["unchecked"], it["checked"]) for times in halves.values() for it in times.values()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["capture", "time"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="APPLICATION", help="those to capture [default: all]")
    parser.add_argument("--oclemu", default="oclemu")
    parser.add_argument("--half", choices=list(HALVES), action="append", help="[default: both]")
    parser.add_argument("--only", default="", metavar="REGEX", help="time only the launches whose names match")
    parser.add_argument("--intel", type=Path, metavar="PREFIX", help="where Intel's runtime is installed")
    parser.add_argument("--replay", type=Path, help="the host program, if it is built already")
    parser.add_argument("--processor-time", action="store_true", help="for a busy machine; best under `taskset 1`")
    parser.add_argument("--json", type=Path, help="save the seconds of each launch here")
    args = parser.parse_args()
    if args.action == "time":
        return time(args)
    for name in args.names or [name for names in HALVES.values() for name in names]:
        capture(name, args.folder, args.oclemu)
    return 0


if __name__ == "__main__":
    sys.exit(main())
