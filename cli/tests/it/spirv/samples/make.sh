#!/usr/bin/env bash
# Compiles the samples again. It needs clang-15, llvm-spirv-15 and, as its argument, a later llvm-spirv.
set -euo pipefail
later=$(realpath "$(command -v "$1")")
translator=(llvm-spirv-15)
cd "$(dirname "$0")"

compile() {
    clang-15 -target spir64 -c -emit-llvm -fdebug-prefix-map="$PWD"=/project "${@:2}" -o - | "${translator[@]}" - -o "$1"
}
compile shapes-O0.spv shapes.clcpp -O0 -g
compile shapes-O2.spv shapes.clcpp -O2 -g
compile shapes-bare.spv shapes.clcpp -O2
compile optimised.spv optimised.cl -O2 -fno-discard-value-names
translator=("$later" --spirv-ext=+SPV_KHR_non_semantic_info --spirv-debug-info-version=nonsemantic-shader-100)
compile shapes-nonsemantic.spv shapes.clcpp -O2 -g
