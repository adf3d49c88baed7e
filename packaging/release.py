#!/usr/bin/env python3
"""Builds what a release offers for one system: an archive, a wheel, and the VS Code extension with the binary inside.

It needs Rust, `maturin` for the wheel, and Node for the extension. It prints the path of each file that it makes.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VERSION: str = tomllib.loads((ROOT / "Cargo.toml").read_text("utf-8"))["workspace"]["package"]["version"]
LICENSES = ["LICENSE-APACHE", "LICENSE-MIT"]
# Rust's targets, and VS Code's names for them.
PLATFORMS = {
    "x86_64-unknown-linux-gnu": "linux-x64",
    "aarch64-unknown-linux-gnu": "linux-arm64",
    "x86_64-pc-windows-msvc": "win32-x64",
    "x86_64-pc-windows-gnu": "win32-x64",
    "aarch64-apple-darwin": "darwin-arm64",
    "x86_64-apple-darwin": "darwin-x64",
}


def run(program: str, *words: str | Path, cwd: Path = ROOT) -> str:
    """Gives the program's standard output, and ends the script if it fails."""
    # On Windows `npm` is `npm.cmd`, which only a search finds.
    path = shutil.which(program) or sys.exit(f"error: {program} is not on the PATH")
    done = subprocess.run([path, *words], cwd=cwd, stdout=subprocess.PIPE, encoding="utf-8")
    if done.returncode != 0:
        sys.exit(f"{done.stdout}error: {program} ended with status {done.returncode}")
    return done.stdout


@dataclass
class Release:
    target: str
    cargo_flags: list[str]
    binary: Path
    scratch: Path

    @property
    def program(self) -> str:
        return "oclemu.exe" if "windows" in self.target else "oclemu"

    def put_binary_in(self, folder: Path) -> None:
        folder.mkdir()
        shutil.copyfile(self.binary, folder / self.program)
        os.chmod(folder / self.program, 0o755)

    def archive(self) -> Path:
        folder = self.scratch / f"oclemu-{VERSION}-{self.target}"
        self.put_binary_in(folder)
        for name in ["README.md", *LICENSES]:
            shutil.copy(ROOT / name, folder)
        for name in ["docs", "kernels"]:
            shutil.copytree(ROOT / name, folder / name)
        form = "zip" if "windows" in self.target else "gztar"
        return Path(shutil.make_archive(str(folder), form, self.scratch, folder.name))

    def wheel(self) -> Path:
        run("maturin", "build", "--quiet", "--out", self.scratch, *self.cargo_flags)
        return next(self.scratch.glob("*.whl"))

    def extension(self) -> Path:
        folder = self.scratch / "extension"
        shutil.copytree(ROOT / "cli/vscode", folder, ignore=shutil.ignore_patterns("node_modules", "out", "*.vsix"))
        self.put_binary_in(folder / "bin")
        for name in LICENSES:
            shutil.copy(ROOT / name, folder)
        manifest = json.loads((folder / "package.json").read_text("utf-8"))
        manifest["files"] += ["bin", *LICENSES]
        (folder / "package.json").write_text(json.dumps(manifest, indent=2), "utf-8")
        run("npm", "ci", "--silent", "--ignore-scripts", cwd=folder)
        run("npm", "run", "--silent", "package", "--", "--target", PLATFORMS[self.target], cwd=folder)
        return next(folder.glob("*.vsix"))


PARTS = {"archive": Release.archive, "wheel": Release.wheel, "extension": Release.extension}


def build(cargo_flags: list[str]) -> Path:
    messages = run("cargo", "build", "--locked", "--message-format=json-render-diagnostics", *cargo_flags)
    return next(Path(path) for line in messages.splitlines() if (path := json.loads(line).get("executable")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS, help="make this part and not all; may be repeated")
    parser.add_argument("--target", choices=PLATFORMS, help="the system to build for (default: this one)")
    parser.add_argument("--profile", default="release", help="cargo's profile (default: release)")
    parser.add_argument("--binary", type=Path, help="put this build of oclemu in the archive and the extension")
    parser.add_argument("--out", type=Path, default=ROOT / "target/dist", help="the folder to fill (default: target/dist)")
    flags = parser.parse_args()
    target = flags.target or run("rustc", "--print", "host-tuple").strip()
    if target not in PLATFORMS:
        parser.error(f"there is no release for {target}")
    if flags.binary and not flags.binary.is_file():
        parser.error(f"there is no file {flags.binary}")
    cargo_flags = ["--profile", flags.profile, *(["--target", target] if flags.target else [])]
    binary = flags.binary or build(cargo_flags)
    flags.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        release = Release(target, cargo_flags, binary, Path(scratch))
        for part in dict.fromkeys(flags.only or PARTS):
            made = PARTS[part](release)
            print(shutil.move(made, flags.out / made.name), flush=True)


if __name__ == "__main__":
    main()
