#!/usr/bin/env bash
# Runs every suite in this folder against $OCLEMU, two at a time, and names those that fail.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"

# install.sh builds in the checkout's target folder, so the suites get a binary of their own.
cp "$OCLEMU" "$SCRATCH/oclemu"
OCLEMU=$SCRATCH/oclemu

run() {
    local name start=$SECONDS verdict=passed
    name=$(basename "$1" .sh)
    timeout 1800 bash "$1" >"$SCRATCH/$name.log" 2>&1 </dev/null || verdict=FAILED
    [[ $verdict == passed ]] || echo "$name" >>"$SCRATCH/failed"
    printf '\n== %s %s in %d s\n%s\n' "$name" $verdict $((SECONDS - start)) "$(tail -n 60 "$SCRATCH/$name.log")"
}

# The longest starts first, so that it does not run alone at the end.
run "$ROOT/conformance/suites/windows.sh" &
for suite in "$ROOT"/conformance/suites/*.sh; do
    [[ $suite == */all.sh || $suite == */common.sh || $suite == */windows.sh ]] && continue
    (($(jobs -rp | wc -l) < 2)) || wait -n
    run "$suite" &
done
wait
[[ ! -e $SCRATCH/failed ]] || { echo "failed: $(xargs <"$SCRATCH/failed")"; exit 1; }
