#!/bin/bash
# Calls every overload that clang's OpenCL header declares, and compares the types of the results.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need clang-15 python3

cd "$SCRATCH"
for version in CL1.2 CL3.0; do
    python3 "$ROOT/conformance/builtin_calls.py" "$version" >calls.cl
    "$OCLEMU" build calls.cl --build-options "-cl-std=$version -Werror"
    echo "$version: $(grep -c _Static_assert calls.cl) overloads agree"
done
