#!/usr/bin/python3
"""Run kernels from their source, and from the SPIR-V that clang makes of it at -O0 and -O2.

A launch with no finding must give the same values and no finding at both levels. One with findings
must give the same kinds on the same lines at -O0. Kernels that clang or the translator refuses are
counted and passed over.
"""

import argparse
import json
import math
import re
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

CONFORMANCE = Path(__file__).resolve().parents[1]
PIGLIT = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), "piglit")
# As in cli/tests/it/checks/faults.rs.
FAULT_MACROS = """\
#if FIXED
#define FIX(...) __VA_ARGS__
#define EITHER(faulty, fixed) fixed
#else
#define FIX(...)
#define EITHER(faulty, fixed) faulty
#endif
#define gid ((int)get_global_id(0))
#define lid ((int)get_local_id(0))
#define group ((int)get_group_id(0))
#define LOCAL CLK_LOCAL_MEM_FENCE
#define GLOBAL CLK_GLOBAL_MEM_FENCE
"""
FAULT_FLAGS = {"--global": "64", "--local": "16", "--threads": "1"}
FAULT_BUFFERS = {"in": "range", "out": "zeros", "flag": "zeros", "fresh": "uninit"}
KNOWN = dict(
    line.split(" | ") for line in (Path(__file__).parent / "known.txt").read_text().splitlines() if " | " in line
)


@dataclass
class Case:
    name: str
    source: str
    launches: list[list[str]]  # the flags of each
    options: list[str] = field(default_factory=list)
    sim: str | None = None  # a .sim file without its first word


def fault_cases() -> Iterator[Case]:
    for path in sorted(CONFORMANCE.glob("faults/*.cl")):
        for text in path.read_text().split("// case: ")[1:]:
            header, code = text.split("\n", 1)
            name, _, words = header.partition(" | ")
            flags = shlex.split(words)
            flags += [word for pair in FAULT_FLAGS.items() if pair[0] not in flags for word in pair]
            signature = next(line for line in code.splitlines() if line.startswith("kernel"))
            for buffer, fill in FAULT_BUFFERS.items():
                if f"*{buffer}" in signature and f" {buffer}=" not in f" {words}":
                    flags += ["-a", f"{buffer}={fill}:64"]
            options = re.findall(r"-cl-[\w=.-]+", words)
            for fixed in (0, 1) if "//~" in code else (1,):
                title = f"faults/{path.stem}: {name}" + (", fixed" if fixed else "")
                yield Case(title, f"#define FIXED {fixed}\n{FAULT_MACROS}{code}", [flags], options)


def sim_cases() -> Iterator[Case]:
    for path in sorted(CONFORMANCE.glob("cases/*/*.sim")):
        program, rest = re.sub(r"#.*", "", path.read_text()).split(maxsplit=1)
        yield Case(f"cases/{path.parent.name}/{path.stem}", (path.parent / program).read_text(), [[]], sim=rest)


def made_up_cases(group: str, root: Path, paths: list[Path], flags: str) -> Iterator[Case]:
    """Each kernel of each file, on arguments that oclemu makes up."""
    for path in sorted(paths):
        source = path.read_text(errors="replace")
        kernels = dict.fromkeys(re.findall(r"kernel\s+void\s+(\w+)\s*\(", source))
        launches = [["--kernel", kernel, *flags.split()] for kernel in kernels]
        yield Case(f"{group}/{path.relative_to(root)}", source, launches)


def all_cases() -> list[Case]:
    bench = CONFORMANCE / "bench"
    piglit = [*PIGLIT.glob("tests/cl/program/execute/**/*.cl"), *PIGLIT.glob("generated_tests/cl/**/*.cl")]
    return [
        *fault_cases(),
        *sim_cases(),
        *made_up_cases("bench", bench, list(bench.rglob("*.cl")), "--global 16,4 --local 16,4 --threads 1"),
        *made_up_cases("piglit", PIGLIT, piglit, "--global 4 --local 4 --threads 1"),
    ]


def translate(source: Path, level: str, options: list[str]) -> Path | None:
    bitcode, module = source.with_suffix(".bc"), source.with_suffix(f"{level.replace('-', '.')}.spv")
    clang = ["clang-15", "-target", "spir64", "-cl-std=CL1.2", "-w", "-c", "-emit-llvm", "-g", level]
    # At -O0 a function that is only `inline` would have no definition.
    commands: list[list[str | Path]] = [
        [*clang, "-Dinline=", *options, source, "-o", bitcode],
        ["llvm-spirv-15", bitcode, "-o", module],
    ]
    return module if all(subprocess.run(it, capture_output=True).returncode == 0 for it in commands) else None


def launch(oclemu: str, program: Path, case: Case, flags: list[str]) -> dict[str, Any]:
    if case.sim is not None:
        program.with_suffix(".sim").write_text(f"{program.name}\n{case.sim}")
        program = program.with_suffix(".sim")
    timeout = [] if "--timeout" in flags else ["--timeout", "20"]
    done = subprocess.run([oclemu, "run", program, "--json", *timeout, *flags], capture_output=True, text=True)
    result: dict[str, Any] = json.loads(done.stdout) if done.returncode in (0, 1) else {"error": done.stderr}
    return result


def findings(result: dict[str, Any]) -> list[tuple[str, int]]:
    return sorted((finding["kind"], finding["line"]) for finding in result["findings"])


def is_close(ours: Any, theirs: Any) -> bool:
    """An optimiser folds constants with its own library, and may fuse otherwise."""
    are_floats = isinstance(ours, float) and isinstance(theirs, float)
    return bool(ours == theirs or are_floats and math.isclose(ours, theirs, rel_tol=1e-5))


def difference(expected: dict[str, Any], actual: dict[str, Any], level: str) -> str | None:
    if "error" in actual:
        return str(actual["error"])
    if findings(expected) and level != "-O0":
        return None
    if findings(expected) != findings(actual):
        messages = [finding["message"] for finding in actual["findings"]]
        return f"the source gives {findings(expected)}, and SPIR-V {findings(actual)} {messages}"
    if findings(expected):
        return None
    for (name, values), others in zip(expected["buffers"].items(), actual["buffers"].values(), strict=True):
        same = is_close if level != "-O0" else lambda ours, theirs: bool(ours == theirs)
        if len(values) != len(others) or not all(map(same, values, others)):
            return f"`{name}` is {values[:16]} from the source, and {others[:16]} from SPIR-V"
    return None if expected["printf"] == actual["printf"] else "the printed text differs"


def judge(oclemu: str, case: Case, most_launches: int) -> list[tuple[str, str]]:
    """A verdict for each launch at each level, with the reason for a difference."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "case.cl")
        source.write_text(case.source)
        launches = case.launches[:: math.ceil(len(case.launches) / most_launches) or 1]
        results = [(flags, launch(oclemu, source, case, flags)) for flags in launches]
        results = [(flags, result) for flags, result in results if "error" not in result]
        verdicts = []
        for level in ("-O0", "-O2") if results else ():
            module = translate(source, level, case.options)
            for flags, expected in results:
                reason = module and difference(expected, launch(oclemu, module, case, flags), level)
                title = f"{case.name} {level}"
                is_known = title.startswith(tuple(KNOWN))
                verdict = "refused" if not module else "same" if not reason else "known" if is_known else "differ"
                verdicts.append((verdict, f"{title} {shlex.join(flags)}\n    {reason}"))
        return verdicts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("oclemu")
    parser.add_argument("--only", type=re.compile, default="", metavar="REGEX", help="names of cases")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth case")
    parser.add_argument("--kernels", type=int, default=1000, metavar="N", help="at most N kernels of a file")
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    cases = [case for case in all_cases() if args.only.search(case.name)][:: args.every]
    counts: dict[str, Counter[str]] = {}
    with ThreadPoolExecutor(args.jobs) as pool:
        for case, verdicts in zip(cases, pool.map(lambda it: judge(args.oclemu, it, args.kernels), cases), strict=True):
            for verdict, text in verdicts:
                counts.setdefault(case.name.split("/")[0], Counter())[verdict] += 1
                if verdict == "differ":
                    print(text, flush=True)
    for group, count in counts.items():
        print(f"{group:8}", ", ".join(f"{count[it]} {it}" for it in ("same", "known", "differ", "refused")))
    total = sum(counts.values(), Counter[str]())
    return int(total["differ"] > 0 or total["same"] == 0)


if __name__ == "__main__":
    sys.exit(main())
