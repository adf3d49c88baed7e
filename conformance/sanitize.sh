#!/usr/bin/env bash
# Runs the tests of the vector loops and the executor under AddressSanitizer. Arguments go to the test binaries.
# It needs a build of its own, so .ci/run leaves it out.
set -euo pipefail
cd "$(dirname "$0")/.."

# The sanitizer is an unstable option, although the stable toolchain ships its runtime.
export RUSTC_BOOTSTRAP=1 RUSTFLAGS=-Zsanitizer=address
# Tests ask for more memory than there is, and expect an error.
export ASAN_OPTIONS=allocator_may_return_null=1
# With a target named, build scripts and macros stay uninstrumented.
cargo test --locked --target "$(rustc --print host-tuple)" --package oclemu-lanes --package oclemu-interp --tests -- "$@"
