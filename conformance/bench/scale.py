#!/usr/bin/python3
"""Show how time and peak memory grow with a launch, all checks on, and how soon `run` is done.

    scale.py target/release/oclemu
    scale.py target/release/oclemu --threads 16

The second shows only what that many threads gain. The first needs oclgrind for its last comparison.
"""

import argparse
import os
import re
import subprocess
import tempfile
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
SECONDS = {"ms": 1e-3, "s": 1.0}
COUNT_EVERY_ITEM = """kernel void count(global uint *out) {
    if (get_global_id(0) % 65536 == 65535) atomic_inc(out);
}"""


@dataclass
class Run:
    seconds: float
    peak_megabytes: float
    output: str


def run(command: list[str]) -> Run:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    took = re.search(r"ran in ([\d.]+) (m?s)", output)
    if process.returncode or not took:
        raise SystemExit(f"{' '.join(command)} failed:\n{output}")
    return Run(float(took[1]) * SECONDS[took[2]], usage.ru_maxrss / 1024, output)


def words_for(name: str, launch: dict[str, Any]) -> tuple[list[str], float]:
    """The words that make this launch, and the megabytes of its buffers."""
    source = HERE / f"{name}.cl"
    parameters = re.findall(r"kernel void \w+\((.*?)\)", source.read_text(), re.DOTALL)[0].split(",")
    words = [str(source)]
    for flag in ("global", "local"):
        words += [f"--{flag}", ",".join(map(str, launch[flag]))]
    size = 0
    for parameter, spec in zip(parameters, launch["args"], strict=True):
        if buffer := re.fullmatch(r"\D+(\d+)\[(\d+)\] (\w+)", spec):
            size += int(buffer[1]) // 8 * int(buffer[2])
            width = re.search(r"[a-z](\d+) \*", parameter)
            value = f"{buffer[3].replace('out', 'zeros')}:{int(buffer[2]) // int(width[1] if width else 1)}"
        elif local := re.fullmatch(r"local\[(\d+)\]", spec):
            value = str(int(local[1]) // 4)
        else:
            value = spec.partition("=")[2]
        words += ["--arg", re.findall(r"\w+", parameter)[-1] + "=" + value]
    return words, size / 2**20


def growth(oclemu: str) -> None:
    small, large = (tomllib.loads((HERE / name).read_text()) for name in ("launches.toml", "tenfold.toml"))
    print(f"{'':12}{'ms':>9}{'at 10 x':>9}{'ratio':>7}{'buffers MB':>12}{'peak MB':>9}")
    for name in small:
        (one, _), (ten, buffers) = words_for(name, small[name]), words_for(name, large[name])
        first, second = (min((run([oclemu, "run", *words]) for _ in range(3)), key=lambda each: each.seconds) for words in (one, ten))
        times = f"{first.seconds * 1e3:9.1f}{second.seconds * 1e3:9.1f}{second.seconds / first.seconds:7.1f}"
        print(f"{name:12}{times}{buffers:12.0f}{second.peak_megabytes:9.0f}", flush=True)


def speed_up(oclemu: str, threads: int) -> None:
    print(f"{'':12}{'ms on 1':>9}{f'on {threads}':>9}{'ratio':>7}")
    for name, launch in tomllib.loads((HERE / "tenfold.toml").read_text()).items():
        command = [oclemu, "run", *words_for(name, launch)[0], "--threads"]
        one, many = (min(run([*command, str(count)]).seconds for _ in range(3)) for count in (1, threads))
        print(f"{name:12}{one * 1e3:9.1f}{many * 1e3:9.1f}{one / many:7.1f}", flush=True)


def huge_launch(oclemu: str, folder: Path) -> None:
    (folder / "count.cl").write_text(COUNT_EVERY_ITEM)
    done = run([oclemu, "run", str(folder / "count.cl"), "--global", str(2**32), "--arg", "out=zeros:1"])
    if not re.search(r"out +out .* 65536\b", done.output):
        raise SystemExit(f"wrong count:\n{done.output}")
    print(f"2^32 work-items: {done.seconds:.1f} s, {done.peak_megabytes:.0f} MB")


def whole_process(oclemu: str, folder: Path) -> None:
    source = HERE.parent.parent / "kernels/saxpy.cl"
    buffers = "<size=4096 float fill=1>\n" * 3
    (folder / "saxpy.sim").write_text(f"{source} saxpy 1024 1 1 256 1 1\n<size=4> 2\n{buffers}<size=4> 1024\n")

    def seconds(command: list[str]) -> float:
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start

    commands = [oclemu, "run", str(source), "--global", "1024"], ["oclgrind-kernel", str(folder / "saxpy.sim")]
    ours, theirs = (min(seconds(command) for _ in range(20)) for command in commands)
    print(f"saxpy as a whole process: {ours * 1e3:.1f} ms, Oclgrind {theirs * 1e3:.1f} ms, ratio {theirs / ours:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("oclemu")
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    oclemu = args.oclemu
    if args.threads:
        return speed_up(oclemu, args.threads)
    growth(oclemu)
    with tempfile.TemporaryDirectory() as folder:
        huge_launch(oclemu, Path(folder))
        whole_process(oclemu, Path(folder))


if __name__ == "__main__":
    main()
