#!/bin/bash
# The profile of a host program, its coverage in genhtml, and its page in Chromium.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need chromium lcov python3-pyopencl
cd "$SCRATCH"

"$OCLEMU" profile --json --lcov kernels.info --html page.html \
    -- /usr/bin/python3 "$ROOT/conformance/profile/host.py" >profile.json
genhtml --branch-coverage kernels.info -o coverage >genhtml.log
timeout 100 chromium --headless --no-sandbox --disable-gpu --disable-background-networking \
    --user-data-dir="$SCRATCH/browser" --dump-dom "file://$SCRATCH/page.html" >dom.html 2>chromium.log
/usr/bin/python3 "$ROOT/conformance/profile/verify.py" profile.json genhtml.log dom.html
echo "profile: the counts, the coverage and the page are right"
