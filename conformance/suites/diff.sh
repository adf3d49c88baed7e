#!/usr/bin/env bash
# `oclemu diff` and `oclemu devices` against PoCL. Results recorded on a GPU are under `cargo test`.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need pocl-opencl-icd python3-pyopencl gcc ocl-icd-opencl-dev
export POCL_CACHE_DIR=$SCRATCH/pocl
cd "$SCRATCH"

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
says "scale  differs in out: launches 3-4"
expect 2 "no device matches" diff "$ROOT/kernels/saxpy.cl" --global 4 --device absent

on_device 'no_such_name = 1;'
expect 2 "no_such_name" diff k.cl --global 1 --device pocl
on_device 'out[1L << 44] = 1;'
expect 2 "the driver crashed" diff k.cl --global 1 --device pocl
on_device 'while (out[0] != 12345) {}'
expect 2 "--device-timeout" diff k.cl --global 1 --arg out=0 --device pocl --device-timeout 2

gcc -w "$ROOT/conformance/diff/host.c" -o host -lOpenCL
gcc -w -shared -fPIC -DFAILING_LOADER "$ROOT/conformance/diff/host.c" -o failing.so -Wl,--no-as-needed -lOpenCL
on_device ''
OPENCL_DYLIB_PATH=$SCRATCH/failing.so expect 2 CL_OUT_OF_RESOURCES diff k.cl --global 1 --device pocl
# The time limit leaves out the compiler, which has not seen this group size.
expect 0 identical diff k.cl --global 7 --device pocl --device-timeout 0.2
POCL_MAX_WORK_GROUP_SIZE=64 expect 0 identical diff k.cl --global 1024 --device pocl
POCL_MAX_WORK_GROUP_SIZE=64 expect 0 "1 identical" diff --device pocl -- ./host any-group-size
expect 0 "2 identical" diff --device pocl -- ./host variables
expect 0 "1 launch compared" diff --device pocl -- ./host link-options
expect 1 "first divergence at helper.cl:4, in work-item (3,0,0)" diff --device pocl -- ./host linked

gcc -w "$ROOT/conformance/diff/shared.c" -o shared -lOpenCL
expect 0 "1 identical" diff --device pocl -- ./shared integers
expect 1 "first divergence at" diff --device pocl -- ./shared wrong
says "value is 12 on the emulator and 13 on the device"
echo 'kernel void k(queue_t queue) {}' >k.cl
expect 2 "it has no device-side enqueue" diff k.cl --global 1 --build-options=-cl-std=CL2.0 --device pocl

echo 'kernel void k(global int *out) { *out = __OPENCL_C_VERSION__; }' >k.cl
expect 0 identical diff k.cl --global 1 --device pocl
printf 'kernel void k(global int *out) {\n#ifdef POCL_DEVICE_ADDRESS_BITS\n*out = 1;\n#else\n*out = 2;\n#endif\n}\n' >k.cl
expect 1 "decide the #if differently at k.cl:2" diff k.cl --global 1 --device pocl
echo 'kernel void k(global uchar *p) { int i = get_global_id(0); ((global float *)p)[i] = tan(i * .37f); }' >k.cl
expect 0 " ULP, through" diff k.cl --global 1024 --arg p=zeros:4096 --device pocl

# The device gets the headers and options of a capture, though the files have gone.
mkdir -p "my headers/deep"
echo '#include "../base.h"' >"my headers/deep/outer.h"
echo '#define BASE 40' >"my headers/base.h"
printf '#include "deep/outer.h"\nkernel void k(global int *out) { *out = BASE + EXTRA; }\n' >k.cl
expect 0 identical diff k.cl --global 1 -I "my headers" -D "EXTRA=1 + 1" --device pocl --record headers.oclcap
rm -r "my headers" k.cl
mkdir "my files"
TMPDIR="$SCRATCH/my files" expect 0 identical diff headers.oclcap --device pocl

# PoCL takes seconds to build each kernel, so this is a sample of what judge.py has.
for sample in kernels/ planted/one_element planted/from_another_item; do
    python3 "$ROOT/conformance/diff/judge.py" "$OCLEMU" --device pocl --only "$sample"
done
