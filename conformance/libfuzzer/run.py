#!/usr/bin/env python3
"""Builds the fuzzer, seeds its corpora from the project's files, and runs one target.

Further arguments go to libFuzzer. The status is 1 if work/faults/TARGET holds anything.
"""

import argparse
import hashlib
import os
import re
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
WORK = HERE / "work"
SCRATCH = WORK / "scratch"
# Each with the length of its longest input.
TARGETS = {"preprocessor": 600, "typing": 600, "run": 800, "sim": 300, "binary": 1500, "capture": 3000, "debugger": 200}
TARGETS["spirv"] = 8000
# What the cases in conformance/faults take for granted.
FAULT_OPTIONS = (
    "-cl-std=CL3.0 -DFIXED=0 -DFIX(...)=__VA_ARGS__ -DEITHER(a,b)=a -Dgid=(int)get_global_id(0) "
    "-Dlid=(int)get_local_id(0) -Dgroup=(int)get_group_id(0) -DLOCAL=1 -DGLOBAL=2"
)


def texts(*patterns: str) -> list[str]:
    return [path.read_text() for pattern in patterns for path in sorted(ROOT.glob(pattern))]


def strings(*patterns: str) -> list[str]:
    """The string literals in Rust files, roughly unescaped."""
    found = re.findall(r'"((?:[^"\\]|\\.)*)"', "".join(texts(*patterns)), re.DOTALL)
    return [re.sub(r"\\\n\s*", "", it).replace("\\n", "\n").replace('\\"', '"') for it in found]


def units() -> Iterator[str]:
    """A line of options, and a source."""
    files = texts("kernels/*.cl", "conformance/cases/*/*.cl", "conformance/bench/**/*.cl")
    files += texts("conformance/preprocessor/*.cl", "conformance/libfuzzer/*.cl", "cli/tests/it/debug/*.cl")
    for text in texts("cli/tests/it/builtins.cl", "conformance/diff/*.cl"):
        head, *kernels = re.split(r"(?m)^(?=kernel)", text)
        files += [head + kernel for kernel in kernels]
    files += [it for it in strings("*/tests/it/**/*.rs") if "kernel void" in it]
    yield from (f"-cl-std=CL3.0\n{text}" for text in files)
    for text in texts("conformance/faults/*.cl"):
        yield from (f"{FAULT_OPTIONS}\n//{case}" for case in text.split("// case")[1:])
    row = r"(?m)^\w+ ([\d.]*) ?\|.*?\| (.*)"
    for version, source in re.findall(row, texts("frontend/tests/it/verdicts.txt")[0]):
        head = "kernel void k(global int *o) " if source.startswith("{") else ""
        yield f"-cl-std=CL{version or 1.2}\n{head}" + source.replace("\\n", "\n")


def sessions() -> Iterator[str]:
    for text in texts("conformance/scenarios/*/debug.txt", "docs/*.md"):
        yield "\n".join(re.findall(r"(?m)^\(oclemu\) (.*)", text))
    yield from (it.replace("; ", "\n") for it in strings("cli/tests/it/debug/*.rs") if "; " in it)
    for text in texts("cli/src/debug/commands.rs"):
        yield from (f"next 8\n{it}" for it in re.findall(r'(?m)^  (\w.*?)(?:";)?$', text))


def add(target: str, seeds: Iterable[str | bytes]) -> None:
    folder = WORK / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        data = seed.encode() if isinstance(seed, str) else seed
        (folder / hashlib.sha1(data).hexdigest()).write_bytes(data)


def fill_scratch() -> None:
    shutil.rmtree(SCRATCH, ignore_errors=True)
    SCRATCH.mkdir(parents=True)
    for path in [*ROOT.glob("kernels/*.cl"), *ROOT.glob("cli/tests/it/debug/*.cl"), HERE / "types.cl"]:
        shutil.copy(path, SCRATCH)
    for path in ROOT.glob("conformance/cases/*/*.cl"):
        shutil.copy(path, SCRATCH / f"{path.parent.name}.cl" if path.stem != "fixed" else SCRATCH)


def seed(binary: Path) -> None:
    snippets = [f"-DX=1 -I.\n{it}" for it in strings("frontend/preprocess/tests/it/*.rs") if "#" in it]
    add("preprocessor", [*units(), *snippets, '\n#include "h.h"\n#include "h.h"\n\f#pragma once\nx'])
    kernels = [str(index % 5) + re.sub(r"//.*|(?<=\n) +", "", unit) for index, unit in enumerate(units())]
    add("typing", kernels)
    add("run", (it for it in kernels if "kernel void" in it))
    add("sim", (re.sub(r"#.*", "", it) for it in texts("kernels/*.sim", "conformance/cases/*/*-*.sim")))
    add("debugger", (f"{launch}{session}" for session in sessions() for launch in range(3)))
    add("binary", (path.read_bytes()[16:] for path in ROOT.glob("frontend/tests/it/samples/*.bin")))
    add("spirv", (path.read_bytes() for path in ROOT.glob("cli/tests/it/spirv/samples/*.spv")))
    add("capture", (path.read_bytes()[24:] for path in ROOT.glob("conformance/diff/recorded/*")))
    fuzz(binary, "samples", "-runs=0", WORK / "corpus/run")


def dictionary(target: str) -> Path:
    lines = [line.split(": ", 1) for line in (HERE / "words.txt").read_text().splitlines()[1:]]
    words = [word for targets, rest in lines if target in targets.split() for word in rest.split()]
    if target in ("typing", "run"):
        builtins = re.findall(r'\("(\w+)"', "".join(texts("frontend/builtins/src/table/*.rs")))
        (WORK / "builtins.txt").write_text(" ".join(builtins))
        words += builtins
    if target == "debugger":
        names = re.findall(r'\["([\w-]+)"', texts("cli/src/debug/commands.rs")[0])
        words += [f"\n{name} " for name in names] + names
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words)
    path = WORK / f"{target}.dict"
    path.write_text("".join(f'"{word}"\n' for word in escaped))
    return path


def build() -> Path:
    # Starting from the workspace's lock file gives the libraries that the product has.
    shutil.copy(ROOT / "Cargo.lock", HERE)
    # Tracing comparisons would take two thirds of the time; the dictionary stands in for it.
    flags = ["--sanitizer=none", "--no-trace-compares", "--release", "--debug-assertions", "--codegen-units=16"]
    subprocess.run(["cargo", "fuzz", "build", f"--fuzz-dir={HERE}", *flags], cwd=HERE, check=True)
    return next(HERE.glob("target/*/release/fuzz"))


def fuzz(binary: Path, target: str, *arguments: str | Path) -> None:
    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))

    environment = os.environ | {"OCLEMU_FUZZ_TARGET": target}
    command: list[str | Path] = [binary, "-close_fd_mask=3", "-rss_limit_mb=4096", *arguments]
    subprocess.run(command, cwd=SCRATCH, env=environment, stdin=subprocess.DEVNULL, preexec_fn=limit)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("seconds", type=int)
    args, more = parser.parse_known_args()
    binary = build()
    fill_scratch()
    if not (WORK / "corpus").exists():
        seed(binary)
    faults = WORK / "faults" / args.target
    faults.mkdir(parents=True, exist_ok=True)
    # Short and quick inputs, changed a little at a time, get furthest.
    flags = ["-timeout=20", "-entropic_scale_per_exec_time=1", f"-max_len={TARGETS[args.target]}"]
    flags += [f"-mutate_depth={1 if args.target == 'run' else 2}"]
    flags += [f"-dict={dictionary(args.target)}", f"-artifact_prefix={faults}/", *more]
    # A fault ends the process, so the next one goes on from the corpus.
    end = time.monotonic() + args.seconds
    while (left := int(end - time.monotonic())) > 0:
        fuzz(binary, args.target, f"-max_total_time={left}", *flags, WORK / "corpus" / args.target)
    return any(faults.iterdir())


if __name__ == "__main__":
    sys.exit(main())
