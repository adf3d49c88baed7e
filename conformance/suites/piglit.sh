#!/bin/bash
# Piglit's OpenCL tests. docs/conformance.md says why the others do not pass.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need piglit python3

cd "$SCRATCH"
python3 "$ROOT/conformance/piglit.py" --prefix "${OCLEMU@Q} exec --check none --" --jobs "$(nproc)" --at-least 687
