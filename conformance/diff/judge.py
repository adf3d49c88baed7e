"""Measures `oclemu diff` on one device: correct kernels must pass, and planted faults must not.

Usage: judge.py OCLEMU [--device TEXT] [--only TEXT] [--record FOLDER]
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BENCH = HERE.parent / "bench"
EXAMPLES = HERE.parent.parent / "kernels"

# Every example but smooth.cl, which has a bug, and hello.cl, which has no buffer.
EXAMPLE_LAUNCHES = {
    "blur": "--global 64,64 --arg radius=2",
    "histogram": "--global 4096",
    "mandelbrot": "--global 256,256",
    "matmul": "--global 64,64",
    "nbody": "--global 256",
    "reduce": "--global 4096",
    "saxpy": "--global 4096",
    "scan": "--global 4096",
    "sort": "--global 4096",
    "transpose": "--global 64,32",
}


@dataclass
class Launch:
    name: str
    file: Path
    words: list[str]


def annotated(file: Path) -> Iterator[Launch]:
    """The kernels that follow a `// launch:` comment."""
    for words, kernel in re.findall(r"// launch: (.*)\nkernel void (\w+)", file.read_text()):
        yield Launch(f"{file.stem}/{kernel}", file, ["--kernel", kernel, *shlex.split(words)])


def bench_value(text: str) -> str:
    """An argument of launches.toml, as `--arg` spells it."""
    if match := re.fullmatch(r"\w+\[(\d+)\] (\w+)", text):
        return f"{match[2].replace('out', 'zeros')}:{match[1]}"
    if match := re.fullmatch(r"local\[(\d+)\]", text):
        return str(int(match[1]) // 4)
    return text.split("=")[1]


def correct_launches() -> Iterator[Launch]:
    for name, launch in tomllib.loads((BENCH / "launches.toml").read_text()).items():
        file = BENCH / f"{name}.cl"
        parameters = re.findall(rf"kernel void {name}\((.*?)\)", file.read_text(), re.DOTALL)[0]
        words = [f"--{key}={','.join(map(str, launch[key]))}" for key in ("global", "local")]
        for parameter, text in zip(re.findall(r"(\w+)\s*(?:,|$)", parameters), launch["args"]):
            words.append(f"--arg={parameter}={bench_value(text)}")
        yield Launch(f"bench/{name}", file, words)
    for name, text in EXAMPLE_LAUNCHES.items():
        yield Launch(f"kernels/{name}", EXAMPLES / f"{name}.cl", shlex.split(text))
    yield from annotated(HERE / "correct.cl")


def diff(options: argparse.Namespace, launch: Launch) -> dict[str, Any]:
    command = [options.oclemu, "diff", "--json", launch.file.name, *launch.words]
    command += ["--device", options.device] if options.device else []
    if options.record:
        command += ["--record", options.record / f"{launch.name.replace('/', '-')}.oclcap"]
    done = subprocess.run(command, cwd=launch.file.parent, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1):
        print(done.stderr, file=sys.stderr)
        return {"verdict": "error", "buffers": {}}
    result: dict[str, Any] = json.loads(done.stdout)
    return result


def passes(launch: Launch, result: dict[str, Any]) -> bool:
    buffers = [buffer for buffer in result["buffers"].values() if buffer["differing"]]
    details = [
        f"{it['differing']} of {it['values']}, up to {it['max_ulp']}: {', '.join(it['causes'])}"
        + (f" ({it['wrong']} wrong)" if it["wrong"] else "")
        for it in buffers
    ]
    print(f"{launch.name:40} {result['verdict']:10} {'; '.join(details)}", flush=True)
    return result["verdict"] in ("identical", "allowed")


def catches(launch: Launch, result: dict[str, Any]) -> tuple[bool, bool]:
    """Whether the fault is called different, and whether it is placed on a marked line."""
    divergence = result.get("first_divergence") or {"line": 1, "variable": "", "note": ""}
    placed = launch.file.read_text().splitlines()[divergence["line"] - 1].endswith("// here")
    where = f"{'line' if placed else 'WRONG LINE'} {divergence['line']}: {divergence['variable']}"
    print(f"{launch.name:40} {result['verdict']:10} {where} {divergence['note'] or ''}", flush=True)
    return result["verdict"] == "different", placed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("oclemu", type=lambda path: Path(path).resolve())
    parser.add_argument("--device")
    parser.add_argument("--only", default="", help="only the launches with this in their names")
    parser.add_argument("--record", type=lambda path: Path(path).resolve(), help="save each launch here")
    options = parser.parse_args()

    def results(launches: Iterator[Launch]) -> Iterator[tuple[Launch, dict[str, Any]]]:
        chosen = [launch for launch in launches if options.only in launch.name]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            yield from pool.map(lambda launch: (launch, diff(options, launch)), chosen)

    correct = [passes(*pair) for pair in results(correct_launches())]
    planted = [catches(*pair) for pair in results(annotated(HERE / "planted.cl"))]
    print(f"correct kernels that pass: {sum(correct)} of {len(correct)}")
    print(f"planted faults called different: {sum(it[0] for it in planted)} of {len(planted)}")
    print(f"planted faults placed on the right line: {sum(it[1] for it in planted)} of {len(planted)}")
    return 0 if all(correct) and all(all(it) for it in planted) else 1


if __name__ == "__main__":
    sys.exit(main())
