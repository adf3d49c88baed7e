#!/usr/bin/env bash
# What can be shown of macOS with no Mac: the code type-checks, and interposing works on Linux.
# It also type-checks for Microsoft's compiler, which `cargo install` uses on Windows.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=conformance/systems/cross.sh
source "$ROOT/conformance/systems/cross.sh"
need gcc ocl-icd-opencl-dev pocl-opencl-icd

export POCL_CACHE_DIR=$SCRATCH/pocl XDG_CACHE_HOME=$SCRATCH/cache
SCENARIO=$ROOT/conformance/scenarios/preamble

# A driver that programs link directly, as they do Apple's framework. No call may reach it.
gcc -E -P -DCL_TARGET_OPENCL_VERSION=120 /usr/include/CL/opencl.h | grep -o '\bcl[A-Z][A-Za-z0-9]*' |
    grep -vE '[a-z0-9][A-Z]{3,}$' | sort -u >"$SCRATCH/functions"
sed 's/.*/void &(void) { __builtin_trap(); }/' "$SCRATCH/functions" | gcc -shared -fPIC -xc - -o "$SCRATCH/libdriver.so"
gcc -g "$SCENARIO/main.c" "$SCRATCH/libdriver.so" -o "$SCRATCH/direct"
gcc -g "$SCENARIO/main.c" -lOpenCL -o "$SCRATCH/loaded"

cd "$SCENARIO"
expect 0 '1 launch, no findings' exec -- "$SCRATCH/direct"
says OK
expect 0 '2 launches, no findings' exec --interpose -- sh -c "$SCRATCH/direct && $SCRATCH/loaded"
expect 0 'value = 26.5' debug --item 5 --batch --ex 'break filter.cl:3' --ex run --ex 'info args' -- "$SCRATCH/direct"
expect 0 'identical' diff --device pocl -- "$SCRATCH/direct"
expect 0 '1 launch' exec --on pocl -- "$SCRATCH/direct"
says OK
echo 'ok: interposing'

# On macOS a function that is not in the list would get one of our handles.
sed -n '/^interpose! {/,$p' "$ROOT/runtime/icd/src/interpose.rs" | grep -o 'cl[A-Za-z0-9]*' | sort | diff "$SCRATCH/functions" -
echo 'ok: every function of OpenCL 1.2 is interposed'

# Nothing is linked, so the C and assembly of `stacker` need no compiler for those systems.
cat >"$SCRATCH/tool" <<'END'
#!/bin/sh
for word; do case $word in -out:*) : >"${word#-out:}" ;; *.a) : >"$word" ;; esac; done
END
chmod +x "$SCRATCH/tool"
for target in aarch64-apple-darwin x86_64-pc-windows-msvc; do
    TARGET_CC=true TARGET_AR=$SCRATCH/tool cross check $target --quiet
    echo "ok: $target type-checks"
done
