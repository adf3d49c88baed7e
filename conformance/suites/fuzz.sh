#!/usr/bin/env bash
# Random kernels give the same results on PoCL as on oclemu, whatever its checks, plan and vector width.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need pocl-opencl-icd ocl-icd-opencl-dev

cd "$ROOT"
export POCL_CACHE_DIR=$SCRATCH OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd
# Without its optimiser PoCL builds three times as fast.
export POCL_EXTRA_BUILD_FLAGS=-cl-opt-disable POCL_WORK_GROUP_METHOD=loops
fuzz() { cargo run --quiet --locked --package oclemu-conformance -- compare "$OCLEMU" --keep "$SCRATCH" "$@"; }
fuzz --count 40
fuzz --first 1000 --count 100 --no-device
