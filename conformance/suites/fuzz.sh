#!/usr/bin/env bash
# Random kernels give the same results on PoCL as on oclemu, whatever its checks, plan and vector width.
# Those with a fault give the same findings under every plan.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need pocl-opencl-icd ocl-icd-opencl-dev

cd "$ROOT"
export POCL_CACHE_DIR=$SCRATCH OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd
# Without its optimiser PoCL builds three times as fast.
export POCL_EXTRA_BUILD_FLAGS=-cl-opt-disable POCL_WORK_GROUP_METHOD=loops
fuzz() { cargo run --quiet --locked --package oclemu-conformance -- compare "$OCLEMU" --keep "$SCRATCH" "$@"; }
fuzz --count 20
fuzz --first 1000 --count 40 --no-device
fuzz --first 2000 --count 40 --faulty
