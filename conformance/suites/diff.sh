#!/usr/bin/env bash
# `oclemu diff` and `oclemu devices` against PoCL. Results recorded on a GPU are under `cargo test`.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need pocl-opencl-icd python3-pyopencl
export POCL_CACHE_DIR=$SCRATCH/pocl
cd "$SCRATCH"

# expect STATUS TEXT ARGUMENTS...: oclemu must end with that status, and say that text.
expect() {
    local wanted=$1 text=$2 status=0
    shift 2
    timeout 60 "$OCLEMU" "$@" >output 2>&1 || status=$?
    if ((status != wanted)) || ! grep -qF -- "$text" output; then
        echo "oclemu $*: expected status $wanted and \"$text\", but got status $status and:"
        cat output
        exit 1
    fi
}

# on_device CODE: writes a kernel in which only a real device runs that code.
on_device() {
    printf 'kernel void k(volatile global int *out) {\n#ifndef __OCLEMU__\n%s\n#endif\n}\n' "$1" >k.cl
}

expect 0 "compute units" devices --device pocl --toml pocl.toml
expect 0 "4 launches" exec --imitate pocl.toml --capture saved --capture-launches 3 -- /usr/bin/python3 "$ROOT/conformance/diff/host.py"
expect 1 "work-item (5,0,0)" diff saved/0003-scale.oclcap --device pocl --record recorded.oclcap
OCL_ICD_VENDORS=$SCRATCH/saved expect 1 "as recorded" diff recorded.oclcap
OCL_ICD_VENDORS=$SCRATCH/saved expect 2 "apt install pocl-opencl-icd" devices
expect 1 "launch 3 is the first that is different" diff --device pocl -- /usr/bin/python3 "$ROOT/conformance/diff/host.py"
expect 2 "no device matches" diff "$ROOT/kernels/saxpy.cl" --global 4 --device absent

on_device 'no_such_name = 1;'
expect 2 "no_such_name" diff k.cl --global 1 --device pocl
on_device 'out[1L << 44] = 1;'
expect 2 "the driver crashed" diff k.cl --global 1 --device pocl
on_device 'while (out[0] != 12345) {}'
expect 2 "--device-timeout" diff k.cl --global 1 --arg out=0 --device pocl --device-timeout 2

# The device gets the headers and options of a capture, though the files have gone.
mkdir -p "my headers/deep"
echo '#include "../base.h"' >"my headers/deep/outer.h"
echo '#define BASE 40' >"my headers/base.h"
printf '#include "deep/outer.h"\nkernel void k(global int *out) { *out = BASE + EXTRA; }\n' >k.cl
expect 0 identical diff k.cl --global 1 -I "my headers" -D "EXTRA=1 + 1" --device pocl --record headers.oclcap
rm -r "my headers" k.cl
expect 0 identical diff headers.oclcap --device pocl

# PoCL takes seconds to build each kernel, so this is a sample of what judge.py has.
for sample in kernels/ planted/one_element planted/from_another_item; do
    python3 "$ROOT/conformance/diff/judge.py" "$OCLEMU" --device pocl --only "$sample"
done
