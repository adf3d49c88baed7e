#!/usr/bin/env bash
# Compiles the samples again. It needs clang-15 and llvm-spirv-15.
set -euo pipefail
cd "$(dirname "$0")"

compile() {
    clang-15 -target spir64 -c -emit-llvm -fdebug-prefix-map="$PWD"=/project "${@:2}" -o - | llvm-spirv-15 - -o "$1"
}
compile shapes-O0.spv shapes.clcpp -O0 -g
compile shapes-O2.spv shapes.clcpp -O2 -g
compile shapes-bare.spv shapes.clcpp -O2
compile optimised.spv optimised.cl -O2 -fno-discard-value-names
