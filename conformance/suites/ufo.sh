#!/usr/bin/env bash
# The kernels of ufo-filters: what clang accepts builds and runs, and some launches give PoCL's results.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need ufo-filters-data clang-15 pocl-opencl-icd python3-pyopencl

cd "$SCRATCH"
files=0 kernels=0 refused=0
for file in /usr/share/ufo/*.cl; do
    if ! "$OCLEMU" build "$file" >listing 2>log; then
        clang-15 -x cl -target spir64 -fsyntax-only "$file" 2>/dev/null && { cat log; exit 1; }
        continue
    fi
    files=$((files + 1))
    while read -r kernel; do
        status=0
        "$OCLEMU" run "$file" --kernel "$kernel" --global 16,16 --timeout 2 >log 2>&1 || status=$?
        # Made-up arguments may well give a finding, or ask for more than a limit allows.
        if ((status > 2)) || grep -q 'panicked\|internal error' log; then
            cat log
            exit 1
        fi
        kernels=$((kernels + 1)) refused=$((refused + (status == 2)))
    done < <(grep -oP '\w+(?=\()' listing)
done
echo "$files files build, and $((kernels - refused)) of their $kernels kernels run with made-up arguments"

export POCL_CACHE_DIR=$SCRATCH PYOPENCL_NO_CACHE=1
OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd /usr/bin/python3 "$ROOT/conformance/ufo.py" save pocl.npz
"$OCLEMU" exec --require-launch -- /usr/bin/python3 "$ROOT/conformance/ufo.py" compare pocl.npz
