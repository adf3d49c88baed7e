#!/usr/bin/env bash
# Builds oclemu.exe on Debian, and prints its path last.
# Its arguments are a cargo profile [default: release], and then any flags for `cargo build`.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/../suites/common.sh"
# shellcheck source=conformance/systems/cross.sh
source "$ROOT/conformance/systems/cross.sh"

profile=${1:-release}
cross_windows build --profile "$profile" "${@:2}"
echo "$(built_in x86_64-pc-windows-gnu "$profile")/oclemu.exe"
