#!/usr/bin/env bash
# Drives `oclemu dap` with Microsoft's test client, through kernels and the five scenarios, tries the
# heat map in Chromium, and lints and packages the VS Code extension.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need chromium g++ make ocl-icd-opencl-dev opencl-clhpp-headers
command -v npm >/dev/null || need npm

export SCENARIOS=$SCRATCH/scenarios
make -s -C "$ROOT/conformance/scenarios" OUT="$SCENARIOS"
tar -C "$ROOT/cli" --exclude node_modules --exclude out -c vscode | tar -C "$SCRATCH" -x
cd "$SCRATCH/vscode"
npm ci --silent --ignore-scripts
timeout 300 npm test --silent
npm run --silent lint
npm run --silent package
test -s oclemu-*.vsix
