#!/usr/bin/env bash
# Host mistakes whose effect a real device can show: each is reported, and its fixed twin is not.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need gcc ocl-icd-opencl-dev

cd "$SCRATCH"
cc -g -I "$ROOT/conformance/scenarios" -o mistakes "$ROOT/conformance/hosts/mistakes.c" -lOpenCL

# reported NAME TEXT
reported() {
    expect 1 "$2" exec --strict -- ./mistakes "$1"
    expect 0 "no findings" exec --strict -- ./mistakes "$1" fixed
}

reported two-queues "error[unordered-commands"
reported source-changed "error[in-flight"
# Where the system has no watchpoints to report it with, the program still gets the old bytes.
reported read-early WRONG
reported lent-without-map "error[lent-memory"
reported write-after-unmap "error[mapped-pointer"
reported launch-while-mapped "error[api"
reported poll-without-flush "warning[missing-flush"
reported times-early "warning[early-profiling"
