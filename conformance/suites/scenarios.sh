#!/bin/bash
# The five scenarios in every mode: as they are, and with a fault or a build error put in.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need make gcc g++ opencl-headers opencl-clhpp-headers ocl-icd-opencl-dev jq

OUT=${PROGRAMS:-$SCRATCH/out}
make -s -j2 -C "$ROOT/conformance/scenarios" OUT="$OUT"

# Enters a fresh copy of a scenario's folder.
enter() {
    cd "$SCRATCH"
    rm -rf copy
    cp -r "$ROOT/conformance/scenarios/$1" copy
    cd copy
}

# Runs a scenario's program, and checks the status.
exits() {
    local expected=$1 status=0
    shift
    "$OCLEMU" exec --report "$SCRATCH/report.json" --log "$SCRATCH/log" -- "$OUT/$1" "${@:2}" \
        >"$SCRATCH/output" 2>&1 || status=$?
    ((status == expected)) || { echo "$*: status $status" && cat "$SCRATCH"/{output,log} && exit 1; }
}

passes() {
    exits 0 "$@"
    grep -qx OK "$SCRATCH/output"
    echo "$*: correct"
}

# Checks that the only finding is at FILE:LINE.
finds() {
    exits 1 "${@:2}"
    [[ $(jq -r '.findings[] | "\(.file):\(.line)"' "$SCRATCH/report.json") =~ ^(.*[/\\])?"$1"$ ]] ||
        { cat "$SCRATCH/log" && exit 1; }
    echo "${*:2}: finding at $1"
}

# Checks that the build log puts an error at FILE:LINE.
refuses() {
    exits 2 "${@:2}"
    grep -qF "$1:" "$SCRATCH/output" || { cat "$SCRATCH/output" && exit 1; }
    echo "${*:2}: build error at $1"
}

# An overflow that changes no result, and an undeclared name.
FAULT='{ volatile int big = INT_MAX; big = big + 1; }'
ERROR='missing = 1;'

# Checks a scenario as it is, and with each of those put at the start of a line.
check() {
    local folder=$1 file=$2 line=$3
    shift 3
    enter "$folder" && passes "$@"
    sed -i "${line}s/^/$FAULT/" "$file" && finds "${file##*/}:$line" "$@"
    sed -i "${line}s/^/$ERROR/" "$file" && refuses "${file##*/}:$line" "$@"
}

check preamble filter.cl 18 preamble
check preamble filter.cl 7 preamble parts
check wrong_include kernels/shift.cl 9 wrong_include plain
check wrong_include kernels/offset.clh 5 wrong_include gs
check cpp_host 'größere kernel/stages.cl' 17 cpp_host
check binary poly.cl 10 binary save poly.bin

enter wrong_include && passes wrong_include gs
grep -qF 'warning' "$SCRATCH/log"
[[ $(grep -c 'work-item 6: shifted = 138' "$SCRATCH/output") == 1 ]]

# A binary still knows its lines when its sources are gone.
enter binary && passes binary save "$SCRATCH/poly.bin"
sed -i "7s/^/$FAULT/" poly.clh && exits 1 binary save "$SCRATCH/faulty.bin"
rm ./* && passes binary load "$SCRATCH/poly.bin"
finds poly.clh:7 binary load "$SCRATCH/faulty.bin"

# Its text is in no file, so the faults go in through a macro that line 2334 uses.
enter many_kernels && passes many_kernels
OCLEMU_DEFINE="max(a,b)=({ $FAULT a > b ? a : b; })" exits 1 many_kernels
jq -e '.findings | length == 1 and .[0].line == 2334' "$SCRATCH/report.json"
OCLEMU_DEFINE="mix_77(a,b)=mix_77(a, missing b)" exits 2 many_kernels
grep -qE ':2311:' "$SCRATCH/output"
