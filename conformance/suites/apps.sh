#!/usr/bin/env bash
# Real applications, each compared with its own CPU path or with PoCL. Arguments name them; `all` runs every one.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need python3-numpy

run() { /usr/bin/python3 "$ROOT/conformance/apps/run.py" --oclemu "$OCLEMU" "$@"; }
listed=$(run --packages "$@" | xargs)
read -ra packages <<<"$listed"
need "${packages[@]}"
run "$@"
