#!/usr/bin/env bash
# Random kernels give the same results on PoCL as on oclemu, whatever its checks, plan and vector width.
# Those with a fault give the same findings under every plan. Their SPIR-V gives their source's results.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need clang-15 llvm-spirv-15 pocl-opencl-icd ocl-icd-opencl-dev

cd "$ROOT"
export POCL_CACHE_DIR=$SCRATCH OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd
export POCL_WORK_GROUP_METHOD=loops
fuzz() { cargo run --quiet --locked --package oclemu-conformance -- compare "$1" "$OCLEMU" --keep "$SCRATCH" "${@:2}"; }
fuzz device --count 20
fuzz plans --first 1000 --count 100
fuzz faults --first 2000 --count 100
fuzz spirv --first 3000 --count 20
