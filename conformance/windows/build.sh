#!/usr/bin/env bash
# Builds oclemu.exe on Debian, and prints its path last. Its argument is a cargo profile [default: release].
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/../suites/common.sh"
# shellcheck source=conformance/systems/cross.sh
source "$ROOT/conformance/systems/cross.sh"

profile=${1:-release}
cross_windows build --locked --profile "$profile"
echo "$(built_in x86_64-pc-windows-gnu "$profile")/oclemu.exe"
