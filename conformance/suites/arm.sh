#!/usr/bin/env bash
# Builds oclemu for 64-bit Arm Linux, and runs it under QEMU. With NEON and without, it must give what $OCLEMU gives.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=conformance/systems/cross.sh
source "$ROOT/conformance/systems/cross.sh"
need gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user jq

TARGET=aarch64-unknown-linux-gnu
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=qemu-aarch64
cross test $TARGET --quiet --package oclemu-lanes --lib neon
cross build $TARGET --quiet
ARM=$(built_in $TARGET dev)/oclemu

# Prints the buffers, the findings and the status of a launch.
outcome() {
    "$@" --json --threads 1 2>/dev/null | jq 'del(.seconds)' || echo "status $?"
}

# same ISA ARGUMENTS...
same() {
    outcome "$OCLEMU" run "${@:2}" >"$SCRATCH/expected"
    grep -q '"buffers"' "$SCRATCH/expected"
    OCLEMU_ISA=$1 outcome qemu-aarch64 "$ARM" run "${@:2}" | diff "$SCRATCH/expected" - || { echo "$* differs" && exit 1; }
}

count=0
for folder in "$ROOT"/conformance/cases/*/; do
    same neon "$folder$(basename "$folder").sim"
    count=$((count + 1))
done
echo "ok: $count cases"

cd "$ROOT/kernels"
for isa in neon baseline; do
    same $isa saxpy.cl --global 1000 --arg x=random:990
    same $isa reduce.cl --global 1024 --local 64 --arg in=range:1024
done
echo 'ok: whole batches'
