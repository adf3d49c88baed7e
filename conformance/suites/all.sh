#!/usr/bin/env bash
# Runs every suite in this folder against $OCLEMU, and names those that fail.
failed=()
for path in "$(dirname "$0")"/*.sh; do
    suite=${path##*/}
    [[ $suite == all.sh || $suite == common.sh ]] && continue
    start=$SECONDS
    printf '\n== %s\n' "$suite"
    timeout 900 bash "$path" || failed+=("$suite")
    printf '== %s took %d s\n' "$suite" $((SECONDS - start))
done
((${#failed[@]} == 0)) || { echo "failed: ${failed[*]}"; exit 1; }
