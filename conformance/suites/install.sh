#!/usr/bin/env bash
# Installs the checkout in both ways that the README gives, and from each file of a release, and uses each binary away from the checkout.
# All take the profile and the target folder of the other suites' binary, so little is compiled again.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need make g++ python3-venv ocl-icd-opencl-dev opencl-clhpp-headers unzip
command -v npm >/dev/null || need npm

PROFILE=${PROFILE:-checked}
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$ROOT/target}
cp -r "$ROOT/kernels" "$ROOT/conformance/scenarios/preamble" "$SCRATCH"
make -s -C "$ROOT/conformance/scenarios" OUT="$SCRATCH/hosts" "$SCRATCH/hosts/preamble"

# Runs, executes and debugs with the binary $1, for a user whose home folder cannot be written.
try() (
    # A folder under a file cannot be made, not even by root.
    export HOME=/dev/null/home TMPDIR=$SCRATCH
    unset XDG_CACHE_HOME XDG_RUNTIME_DIR
    cd "$SCRATCH"
    "$1" run kernels/saxpy.cl --global 1024 | grep 'no findings'
    printf 'break reduce.cl:8 item 130 if stride == 8\nrun\nprint scratch[lid + stride] * 2\n' |
        "$1" debug kernels/reduce.cl --global 1024 --local 64 --arg in=range:1024 | grep '= 1296$'
    cd preamble
    "$1" exec --report report.json -- ../hosts/preamble | grep '^OK'
    grep '"launches": 1' report.json
)

cargo install --quiet --locked --root "$SCRATCH/cargo" --profile "$PROFILE" --path "$ROOT/cli"
try "$SCRATCH/cargo/bin/oclemu"

python3 -m venv "$SCRATCH/release"
"$SCRATCH/release/bin/pip" install --quiet 'maturin>=1.8,<2'
PATH=$SCRATCH/release/bin:$PATH python3 "$ROOT/packaging/release.py" --profile "$PROFILE" --out "$SCRATCH/dist"
tar -C "$SCRATCH" -xf "$SCRATCH"/dist/*.tar.gz
try "$SCRATCH"/oclemu-*/oclemu
"$SCRATCH/release/bin/pip" install --quiet "$SCRATCH"/dist/*.whl
try "$SCRATCH/release/bin/oclemu"
unzip -q "$SCRATCH"/dist/*.vsix -d "$SCRATCH/editor"
try "$SCRATCH/editor/extension/bin/oclemu"

python3 -m venv "$SCRATCH/venv"
MATURIN_PEP517_ARGS="--profile $PROFILE" "$SCRATCH/venv/bin/pip" wheel --quiet --wheel-dir "$SCRATCH/wheels" "$ROOT"
"$SCRATCH/venv/bin/pip" install --quiet "$SCRATCH"/wheels/oclemu-*.whl
try "$SCRATCH/venv/bin/oclemu"
"$SCRATCH/venv/bin/pip" install --quiet pytest
(cd "$SCRATCH" && venv/bin/pytest --help >help && grep -e --oclemu-flags help)
