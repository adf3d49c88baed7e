#!/usr/bin/env python3
"""Builds the fuzzer, seeds its corpora from the project's files, and runs one target.

Further arguments go to libFuzzer. The status is 1 if work/faults/TARGET holds anything.
"""

import argparse
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import time
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
WORK = HERE / "work"
SCRATCH = WORK / "scratch"
# Each with the length of its longest input.
TARGETS = {"preprocessor": 600, "typing": 600, "run": 800, "sim": 300, "binary": 1500, "capture": 3000, "debugger": 200}
TARGETS |= {"spirv": 12000, "data": 400, "device": 3000, "silence": 400, "matching": 1500, "gdb": 300}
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


def modules() -> Iterator[bytes]:
    """The samples, and what clang makes of the cases if it is installed."""
    yield from (path.read_bytes() for path in ROOT.glob("cli/tests/it/spirv/samples/*.spv"))
    script = 'clang-15 -target spir64 -cl-std=CL2.0 -w -c -emit-llvm -o - "$@" | llvm-spirv-15 - -o -'
    for index, path in enumerate(sorted([*ROOT.glob("conformance/cases/*/*-*.cl"), *HERE.glob("*.cl")])):
        flags = ["-O0", "-O2", "-O2 -g"][index % 3].split()
        yield subprocess.run(["sh", "-c", script, "sh", path, *flags], capture_output=True).stdout


def data_files() -> Iterator[bytes]:
    """A byte that chooses the parameter and the format, and a file or the text of an argument."""
    header = b"{'descr': '<f4', 'fortran_order': False, 'shape': (2, 2), }\n"
    npy = b"\x93NUMPY\x01\0" + len(header).to_bytes(2, "little") + header + bytes(range(16))
    # The reader skips checksums when it is built for fuzzing.
    chunks = {b"IHDR": b"\0\0\0\2\0\0\0\2\x08\x06\0\0\0", b"IDAT": zlib.compress(bytes(18), 0), b"IEND": b""}
    png = b"\x89PNG\r\n\x1a\n"
    png += b"".join(len(body).to_bytes(4, "big") + name + body + bytes(4) for name, body in chunks.items())
    tables = [b"x,y\r\n1,2.5\r\n3,-4e2\r\n", b'\xef\xbb\xbf"a";"b"\n1,5;2\n', b"# title\n1\t0x2 nan\n"]
    arguments = [b"1,2,3,4", b"random:8", b"range:4", b"7:2x2", b"uninit:4"]
    for form, files in enumerate([tables, [npy], [png], [bytes(48)], arguments]):
        yield from (bytes([5 * parameter + form]) + file for parameter in range(5) for file in files)


def hosts() -> Iterator[str]:
    """The text that a host gives, and a file that holds it as it is or in a literal."""
    for text in texts("kernels/*.cl"):
        literal = "".join(json.dumps(line) + "\n" for line in text.splitlines(keepends=True))
        for file in (text, f"const char *source = {literal};", f'SOURCE = """{text}"""'):
            yield from (f"#define N 4\n{text}\f{file}{' ' * padding}" for padding in range(3))


def add(target: str, seeds: Iterable[str | bytes]) -> None:
    folder = WORK / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        data = seed.encode() if isinstance(seed, str) else seed
        (folder / hashlib.sha1(data).hexdigest()).write_bytes(data)


def fill_scratch() -> None:
    shutil.rmtree(SCRATCH, ignore_errors=True)
    SCRATCH.mkdir(parents=True)
    for path in [*ROOT.glob("kernels/*.cl"), *ROOT.glob("cli/tests/it/debug/*.cl"), *HERE.glob("*.cl")]:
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
    add("spirv", modules())
    add("data", data_files())
    add("device", texts("runtime/device/presets/*.toml"))
    known = {"file": "types.cl", "function": "types", "kind": "out-of-bounds", "code": ["*b.q"], "count": 1}
    add("silence", [*texts("conformance/apps/*.supp"), "* types()\n", json.dumps({"version": 1, "known": [known]})])
    add("matching", hosts())
    add("gdb", ['^done,stack=[frame={level="0",func="main"},{}],n=["1"]', '*stopped,reason="a\\"b"', '~"\\303\\n"'])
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
    coverage = [f"-Cllvm-args=-sanitizer-coverage-{it}" for it in ("level=4", "inline-8bit-counters", "pc-table")]
    flags = ["--cfg=fuzzing", "-Zsanitizer=address", "-Cpasses=sancov-module", *coverage]
    # The sanitizer is an unstable option, although the stable toolchain ships its runtime.
    environment = os.environ | {"RUSTC_BOOTSTRAP": "1", "RUSTFLAGS": " ".join(flags)}
    # With a target named, build scripts and macros stay uninstrumented.
    subprocess.run(["cargo", "build", "--release", "--target=host-tuple"], cwd=HERE, env=environment, check=True)
    return next(HERE.glob("target/*/release/fuzz"))


def fuzz(binary: Path, target: str, *arguments: str | Path) -> int:
    # An input may ask for more memory than there is, which must give an error.
    sanitizer = "allocator_may_return_null=1:max_allocation_size_mb=2048:detect_leaks=0"
    environment = os.environ | {"OCLEMU_FUZZ_TARGET": target, "ASAN_OPTIONS": sanitizer}
    command: list[str | Path] = [binary, "-close_fd_mask=3", "-rss_limit_mb=4096", *arguments]
    return subprocess.run(command, cwd=SCRATCH, env=environment, stdin=subprocess.DEVNULL).returncode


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
    # To name each newly reached function takes longer than the fuzzing.
    flags += ["-print_funcs=0"]
    flags += [f"-dict={dictionary(args.target)}", f"-artifact_prefix={faults}/", *more]
    # A fault ends the process, so the next one goes on from the corpus.
    end = time.monotonic() + args.seconds
    while (left := int(end - time.monotonic())) > 0:
        status = fuzz(binary, args.target, f"-max_total_time={left}", *flags, WORK / "corpus" / args.target)
        if status and not any(faults.iterdir()):
            sys.exit(f"the fuzzer ended with status {status}, and saved no input")
    return any(faults.iterdir())


if __name__ == "__main__":
    sys.exit(main())
