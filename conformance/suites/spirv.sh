#!/usr/bin/env bash
# Kernels give the same results from SPIR-V as from source, and a host can build C++.
# With `all`, every case runs.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need clang-15 llvm-spirv-15 piglit python3-pyopencl

cd "$SCRATCH"
expect 1 "the results and the log are right" exec -- /usr/bin/python3 "$ROOT/conformance/spirv/cxx_host.py"
says "in[8]"

share=(--every 11 --kernels 2)
[[ ${1-} != all ]] || share=()
python3 "$ROOT/conformance/spirv/compare.py" "$OCLEMU" "${share[@]}"
