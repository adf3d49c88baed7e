#!/usr/bin/env bash
# Every plan and tier, with inlining and without, gives each fault case the same findings. The tests of the
# debugger, the profiler, diff and the executor pass when every call is a real one, and those of kernels
# when every launch is compiled.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"

cd "$ROOT"
tests() { cargo test --quiet --locked --workspace --test it -- "$@"; }
tests --ignored under_every_plan
OCLEMU_INLINE=never tests debug:: dap:: profile:: diff:: control_flow:: memory:: waiting::
if grep -qw avx2 /proc/cpuinfo; then
    OCLEMU_TIER=compiled tests --skip debug:: --skip dap:: --skip lsp:: --skip profile:: --skip diff:: --skip host::
fi
