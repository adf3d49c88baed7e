#!/usr/bin/python3
"""Runs real applications on oclemu with every check on, and compares each with its own CPU path or with PoCL."""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
POCL = "/etc/OpenCL/vendors/pocl.icd"
MOST_SECONDS = 1200
MOST_BYTES = 16 << 30


@dataclass
class App:
    name: str
    debian: list[str] = field(default_factory=list)
    pypi: list[str] = field(default_factory=list)
    peer: bool = False
    quick: bool = False

    def command(self) -> list[str]:
        """Installs its packages from PyPI, if it has any."""
        python = Path("/usr/bin/python3")
        if self.pypi:
            folder = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "oclemu-apps")
            if not folder.exists():
                subprocess.run([python, "-m", "venv", folder], check=True)
            python = folder / "bin/python"
            subprocess.run([python, "-m", "pip", "install", "--quiet", "numpy", *self.pypi], check=True)
        return [str(python), str(HERE / f"app_{self.name}.py")]


def applications() -> list[App]:
    return [App(name, **row) for name, row in tomllib.loads((HERE / "apps.toml").read_text()).items()]


def execute(words: list[str], folder: Path, **variables: str) -> tuple[int, float]:
    """The status and the processor seconds of a program that has `folder` to itself. Its output goes to a log there."""
    folder.mkdir()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"], str(folder))
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with open(folder / "log", "w") as log:
        status = subprocess.run(
            ["timeout", str(MOST_SECONDS), "prlimit", f"--data={MOST_BYTES}", *words],
            cwd=folder, env=os.environ | homes | variables, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
        ).returncode  # fmt: skip
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return status, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def passes(app: App, oclemu: list[str], scratch: Path, verbose: bool) -> bool:
    command, peer, own = app.command(), scratch / "peer", scratch / "own"
    if app.peer and execute(command, peer, OCL_ICD_VENDORS=POCL, APP_PEER_RESULTS=str(peer), APP_IS_PEER="1")[0]:
        print((peer / "log").read_text(errors="replace"), f"{app.name}: FAILED on PoCL", sep="\n")
        return False
    report_path, known = scratch / "report.json", HERE / f"{app.name}.supp"
    flags = ["--require-launch", "--report", str(report_path), *["--suppressions", str(known)] * known.exists()]
    status, seconds = execute([*oclemu, *flags, "--", *command], own, APP_PEER_RESULTS=str(peer))
    report = json.loads(report_path.read_text())
    # A failed build lets a program fall back to its CPU path, which would then be compared with itself.
    faults = [it for it in report["warnings"] if it["kind"] in ("unused-suppression", "failed-build")]
    is_good = status == 0 and not faults
    if verbose or not is_good:
        print((own / "log").read_text(errors="replace"))
    print(
        f"{app.name}: {'passed' if is_good else 'FAILED'} in {seconds:.1f} s; {report['launches']} launches, "
        f"{len(report['findings'])} new findings, {report['silenced']} known, {len(report['warnings'])} warnings",
        flush=True,
    )
    return is_good


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="applications, or `all` [default: the quick ones]")
    parser.add_argument("--oclemu", default="oclemu")
    parser.add_argument("--flag", action="append", default=[], help="one more flag for `oclemu exec`")
    parser.add_argument("--packages", action="store_true", help="only list the Debian packages that they need")
    parser.add_argument("--verbose", action="store_true", help="show each application's output")
    args = parser.parse_args()
    if unknown := set(args.names) - {"all", *(app.name for app in applications())}:
        parser.error(f"no application is named {unknown.pop()}")
    chosen = [app for app in applications() if {app.name, "all"} & set(args.names) or (app.quick and not args.names)]
    if args.packages:
        for app in chosen:
            print(*app.debian, *["pocl-opencl-icd"] * app.peer, *["python3-venv"] * bool(app.pypi))
        return 0
    failed = 0
    for app in chosen:
        with tempfile.TemporaryDirectory() as scratch:
            failed += not passes(app, [args.oclemu, "exec", *args.flag], Path(scratch), args.verbose)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
