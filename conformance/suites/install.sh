#!/usr/bin/env bash
# Installs the checkout in both ways that the README gives, and uses each binary away from the checkout.
# Both take the profile and the target folder of the other suites' binary, so little is compiled again.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need make g++ python3-venv ocl-icd-opencl-dev opencl-clhpp-headers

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

cargo install --quiet --locked --root "$SCRATCH/cargo" --profile checked --path "$ROOT/cli"
try "$SCRATCH/cargo/bin/oclemu"

python3 -m venv "$SCRATCH/venv"
MATURIN_PEP517_ARGS="--profile checked" "$SCRATCH/venv/bin/pip" wheel --quiet --wheel-dir "$SCRATCH/wheels" "$ROOT"
"$SCRATCH/venv/bin/pip" install --quiet "$SCRATCH"/wheels/oclemu-*.whl
try "$SCRATCH/venv/bin/oclemu"
"$SCRATCH/venv/bin/pip" install --quiet pytest
(cd "$SCRATCH" && venv/bin/pytest --help >help && grep -e --oclemu-flags help)
