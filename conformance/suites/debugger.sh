#!/bin/bash
# Debugs the five scenarios, and compares each session with the debug.txt beside the program.
# A transcript's "(oclemu) " lines are the commands. With UPDATE=1 the transcripts are rewritten.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need make g++ ocl-icd-opencl-dev opencl-clhpp-headers

SCENARIOS=$ROOT/conformance/scenarios
PROGRAMS=${PROGRAMS:-$SCRATCH}
make -s -j2 -C "$SCENARIOS" OUT="$PROGRAMS"
failed=0

# session SCENARIO FOLDER ARGUMENTS...
session() {
    local expected=$SCENARIOS/$1/debug.txt
    cd "$2" || exit
    sed -n 's/^(oclemu) \(.*\)/echo (oclemu) \1\\n\n\1/p' "$expected" >"$SCRATCH/script"
    # The host's own lines come at no fixed place. Its status says that they were right.
    timeout 60 "$OCLEMU" debug --batch -x "$SCRATCH/script" "${@:3}" 2>"$SCRATCH/errors" |
        sed -E "s|$SCENARIOS/||; /^(out\[|OK$|first result)/d" >"$SCRATCH/actual" ||
        { cat "$SCRATCH/errors"; failed=1; }
    [[ -z ${UPDATE:-} ]] || cp "$SCRATCH/actual" "$expected"
    if diff -u "$expected" "$SCRATCH/actual"; then echo "ok: $1 ${*: -1}"; else failed=1; fi
}

cp -r "$SCENARIOS/binary" "$SCRATCH/sources"
(cd "$SCRATCH/sources" && "$OCLEMU" exec -- "$PROGRAMS/binary" save "$SCRATCH/poly.bin" >/dev/null)
rm -r "$SCRATCH/sources"
mkdir "$SCRATCH/empty"

session binary "$SCRATCH/empty" --item 5 -- "$PROGRAMS/binary" load "$SCRATCH/poly.bin"
session preamble "$SCENARIOS/preamble" --item 5 -- "$PROGRAMS/preamble"
session preamble "$SCENARIOS/preamble" --item 5 -- "$PROGRAMS/preamble" parts
session wrong_include "$SCENARIOS/wrong_include" --item 6 -- "$PROGRAMS/wrong_include" gs
session wrong_include "$SCENARIOS/wrong_include" --item 6 -- "$PROGRAMS/wrong_include" plain
session cpp_host "$SCENARIOS/cpp_host" --item 5 -- "$PROGRAMS/cpp_host"
session many_kernels "$SCENARIOS/many_kernels" --item 5 -- "$PROGRAMS/many_kernels"
exit $failed
