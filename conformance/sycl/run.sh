#!/usr/bin/env bash
# SYCL programs print the same under oclemu as on Intel's CPU runtime, and have no finding.
#
#     micromamba create -p PREFIX -c conda-forge dpcpp_linux-64 intel-opencl-rt
#     conformance/sycl/run.sh PREFIX FOLDER [LEVEL...]
#
# FOLDER keeps the compiled programs and Intel's results, so a second run is quick.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/../suites/common.sh"
prefix=$(realpath "$1")
levels=("${@:3}")
((${#levels[@]})) || levels=(-O2 -O0)
mkdir -p "$2" && cd "$2"

compile() {
    local source=$1 level=$2 binary=$3
    [[ $binary -nt $source ]] || "$prefix/bin/icpx" -fsycl -g "$level" -w --gcc-toolchain="$prefix" \
        --sysroot="$prefix/x86_64-conda-linux-gnu/sysroot" -target x86_64-conda-linux-gnu \
        -isystem "$prefix/include" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" "$source" -o "$binary"
}

agrees() {
    local flags=()
    [[ "$1 $2" != "groups-O0 hierarchical" ]] || flags=(--suppressions "$ROOT/conformance/sycl/hierarchical.supp")
    timeout 300 "$OCLEMU" exec "${flags[@]}" -- "./$1" "$2" >"$SCRATCH/out" 2>"$SCRATCH/log" &&
        cmp "$2.txt" "$SCRATCH/out" >"$SCRATCH/log" 2>&1
}

total=0 failed=0
fail() { failed=$((failed + 1)) && echo "FAILED: $1" && head -n 30 "$SCRATCH/log"; }
for level in "${levels[@]}"; do
    for source in "$ROOT"/conformance/sycl/*.cpp; do
        binary=$(basename "$source" .cpp)$level
        compile "$source" "$level" "$binary"
        for name in $("./$binary"); do
            total=$((total + 1))
            if [[ ! $name.txt -nt $source ]]; then
                OCL_ICD_VENDORS=$prefix/etc/OpenCL/vendors timeout 300 "./$binary" "$name" >"$SCRATCH/out"
                mv "$SCRATCH/out" "$name.txt"
            fi
            agrees "$binary" "$name" || fail "$binary $name"
        done
    done

    # A missing barrier is reported on the user's line.
    compile "$ROOT/kernels/reverse.cpp" "$level" "reverse$level"
    total=$((total + 1))
    "$OCLEMU" exec -- "./reverse$level" >"$SCRATCH/log" 2>&1 || true
    grep -A1 data-race "$SCRATCH/log" | grep -q 'reverse.cpp:1[78]:' || fail "reverse$level"
    grep -q 'sycl::group_barrier' "$SCRATCH/log" || fail "the help for reverse$level"

    compile "$ROOT/conformance/sycl/faulty/assertion.cpp" "$level" "assertion$level"
    total=$((total + 1))
    "$OCLEMU" exec -- "./assertion$level" >"$SCRATCH/log" 2>&1 || true
    grep -A1 'fails an assertion' "$SCRATCH/log" | grep -q 'assertion.cpp:9:' || fail "assertion$level"

    [[ $level == -O0 ]] || continue
    total=$((total + 1))
    "$OCLEMU" debug --batch --ex 'break assertion.cpp:10 item 3' --ex run --ex 'print i' -- ./assertion-O0 \
        >"$SCRATCH/log" 2>&1 || true
    grep -q 'common_array = {3}' "$SCRATCH/log" || fail "a parameter in the debugger"
done
echo "$((total - failed)) of $total runs pass"
((failed == 0))
