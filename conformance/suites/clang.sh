#!/usr/bin/env bash
# Checks that clang accepts, warns about and refuses the same programs as the front end's tests expect of us.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need clang-15

headers=$(clang-15 -print-resource-dir)/include
total=0 differences=0

compile() {
    clang-15 -cc1 -triple spir64 -finclude-default-header -fdeclare-opencl-builtins -internal-isystem "$headers" \
        -x cl -fsyntax-only "${@:2}" - <<<"${1//\\n/$'\n'}" 2>"$SCRATCH/log"
}

compare() {
    total=$((total + 1))
    if [[ $1 != "$2" ]]; then
        echo "expected '$1', but clang gives '$2':$3"
        cat "$SCRATCH/log"
        differences=$((differences + 1))
    fi
}

while IFS='|' read -r head _ source; do
    read -r expected version <<<"$head"
    [[ -z $expected || $expected == '#'* || $expected == extend ]] && continue
    [[ $source == ' {'* ]] && source="kernel void k(global int *o)$source"
    verdict=accept
    compile "$source" -cl-std="CL${version:-1.2}" || verdict=reject
    # Clang has more warnings than we do.
    [[ $verdict$expected == acceptwarn && -s $SCRATCH/log ]] && verdict=warn
    compare "$expected" "$verdict" "$source"
done <"$ROOT/frontend/tests/it/verdicts.txt"

while IFS= read -r line; do
    [[ -z $line || $line == '#' || $line == '# '* ]] && continue
    IFS='|' read -r expected options source <<<"$line"
    [[ $source == ' {'* ]] && source="kernel void k(global int *o, global float *f)$source"
    read -ra options <<<"$options"
    names=refused-by-drivers
    if compile "$source" -cl-std=CL1.2 "${options[@]}"; then
        names=$(sed -n 's/.*warning: .*\[-W\(.*\)\]$/\1/p' "$SCRATCH/log" | LC_ALL=C sort -u | paste -sd ' ')
    fi
    compare "${expected% }" "$names" "$source"
done <"$ROOT/frontend/tests/it/warnings.txt"
echo "clang agrees on $((total - differences)) of $total programs"
((differences == 0))
