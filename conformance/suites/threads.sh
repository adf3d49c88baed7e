#!/bin/bash
# Host threads with small stacks that build, launch and release, and the C scenarios under valgrind.
# SECONDS_OF_STRESS sets how long the threads run.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need make gcc opencl-headers ocl-icd-opencl-dev valgrind

cd "$SCRATCH"
cc -O1 -pthread -I "$ROOT/conformance/scenarios" -o threads "$ROOT/conformance/hosts/threads.c" -lOpenCL
"$OCLEMU" exec --leaks -- ./threads "${SECONDS_OF_STRESS:-10}"

# Runs a scenario under valgrind, from its own folder.
clean() {
    make -s -C "$ROOT/conformance/scenarios" OUT="$SCRATCH" "$SCRATCH/$1"
    cd "$ROOT/conformance/scenarios/$1"
    "$OCLEMU" exec -- valgrind -q --error-exitcode=3 --suppressions="$ROOT/conformance/hosts/valgrind.supp" \
        "$SCRATCH/$1" "${@:2}" | tail -1
}

clean binary save "$SCRATCH/poly.bin"
clean binary load "$SCRATCH/poly.bin"
clean preamble
clean wrong_include gs
clean many_kernels
