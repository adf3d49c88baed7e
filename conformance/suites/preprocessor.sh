#!/usr/bin/env bash
# The preprocessor's tokens equal clang's, on a real project's kernels and on the hard cases of C99.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need clang-15 ufo-filters-data

clang=(clang-15 -x cl -cl-std=CL1.2 -target spir64 -w -E)

# Constants such as M_PI_F are spelled differently by each compiler, so neither side expands them.
macro_names() { "${clang[@]}" -dM "$@" /dev/null | sed -E 's/#define (\w+).*/\1/' | sort; }
mapfile -t undefine < <(comm -23 <(macro_names) <(macro_names -cl-no-stdinc) | grep -v '^cl_\|^__opencl' | sed 's/^/-U/')
undefine+=(-UFP_FAST_FMA -UFP_FAST_FMAF) # These describe the device.

tokens() {
    local literal=$'"(\\\\.|[^"\\\\])*"|\'(\\\\.|[^\'\\\\])*\''
    local operator='<<=|>>=|\.\.\.|->|\+\+|--|<<|>>|&&|\|\||##|[-+*/%&|^<>=!]='
    grep -av '^# [0-9]' | grep -aoP "$literal|\.?\d([eEpP][-+]|[\w.])*|\w+|$operator|\S" || true
}

compared=0 failed=0
for file in /usr/share/ufo/*.cl "$ROOT"/conformance/preprocessor/*.cl "$@"; do
    "${clang[@]}" -cl-no-stdinc "$file" >"$SCRATCH/clang" 2>/dev/null || continue
    "$OCLEMU" build -E --build-options="-w ${undefine[*]}" "$file" >"$SCRATCH/ours"
    compared=$((compared + 1))
    if ! diff <(tokens <"$SCRATCH/clang") <(tokens <"$SCRATCH/ours") >"$SCRATCH/diff"; then
        failed=$((failed + 1))
        echo "$file:"
        head "$SCRATCH/diff"
    fi
done
echo "$compared files compared, $failed differ"
((compared > 50 && failed == 0))
