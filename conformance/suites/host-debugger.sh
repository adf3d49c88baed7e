#!/usr/bin/env bash
# Debugs hosts in C, C++ and Python with --host. In a transcript, the "(oclemu) " lines are the
# commands, and each other line must be part of what the command before it prints.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need gdb make g++ ocl-icd-opencl-dev opencl-clhpp-headers python3-pyopencl

HERE=$ROOT/conformance/host-debugger
SCENARIOS=$ROOT/conformance/scenarios
PROGRAMS=${PROGRAMS:-$SCRATCH}
make -s -C "$SCENARIOS" OUT="$PROGRAMS" "$PROGRAMS/cpp_host"
cc -g -o "$SCRATCH/threads" "$HERE/threads.c" -lOpenCL -lpthread
cc -c -o "$SCRATCH/allocator.o" "$HERE/allocator.c"
cc -g -o "$SCRATCH/allocating" "$HERE/allocating.c" "$SCRATCH/allocator.o" -lpthread
# Many programs carry their own copy of the bindings.
cp /usr/include/CL/opencl.hpp "$SCRATCH"
c++ -g -I "$SCRATCH" -o "$SCRATCH/functor" "$HERE/functor.cpp" -lOpenCL
failed=0

# session TRANSCRIPT FOLDER ARGUMENTS...
session() {
    local expected=$HERE/$1.txt
    sed -n 's/^(oclemu) \(.*\)/echo (oclemu) \\n\n\1/p' "$expected" >"$SCRATCH/script"
    if (cd "$2" && timeout 300 "$OCLEMU" debug --host --batch -x "$SCRATCH/script" "${@:3}") >"$SCRATCH/actual" 2>&1 &&
        awk 'FNR == 1 { command = 0 }
             /^\(oclemu\) / { command++; next }
             NR == FNR { printed[command] = printed[command] $0 "\n"; next }
             !index(printed[command], $0) { print FILENAME ":" FNR ": not printed: " $0; missed = 1 }
             END { exit missed }' "$SCRATCH/actual" "$expected"; then
        echo "ok: $1"
    else
        cat "$SCRATCH/actual"
        failed=1
    fi
}

session threads "$HERE" -- "$SCRATCH/threads" crash
session allocating "$HERE" -- "$SCRATCH/allocating"
session bindings "$SCENARIOS/cpp_host" --item 5 -- "$PROGRAMS/cpp_host"
session functor "$HERE" -- "$SCRATCH/functor"
session arrays "$HERE" -- /usr/bin/python3 arrays.py
exit $failed
