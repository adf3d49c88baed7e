#!/usr/bin/env bash
# Checks that clang accepts, warns about and refuses the same programs as the front end's tests expect of us.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need clang-15

total=0 differences=0
while IFS='|' read -r head _ source; do
    read -r expected version <<<"$head"
    [[ -z $expected || $expected == '#'* || $expected == extend ]] && continue
    [[ $source == ' {'* ]] && source="kernel void k(global int *o)$source"
    verdict=accept
    clang-15 -cc1 -triple spir64 -finclude-default-header -fdeclare-opencl-builtins \
        -internal-isystem "${HEADERS:=$(clang-15 -print-resource-dir)/include}" -x cl -cl-std="CL${version:-1.2}" \
        -fsyntax-only - <<<"${source//\\n/$'\n'}" 2>"$SCRATCH/log" || verdict=reject
    # Clang has more warnings than we do.
    [[ $verdict$expected == acceptwarn && -s $SCRATCH/log ]] && verdict=warn
    total=$((total + 1))
    if [[ $verdict != "$expected" ]]; then
        echo "expected $expected, but clang gives $verdict:$source"
        cat "$SCRATCH/log"
        differences=$((differences + 1))
    fi
done <"$ROOT/frontend/tests/it/verdicts.txt"
echo "clang agrees on $((total - differences)) of $total programs"
((differences == 0))
