#!/usr/bin/env bash
# The pytest plugin fails exactly the tests that have a finding. install.sh checks that the wheel registers it.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need python3-pyopencl python3-pytest python3-pytest-xdist

cd "$SCRATCH"
mkdir bin
ln -s "$OCLEMU" bin/oclemu
cp "$ROOT/conformance/pytest_plugin/sample.py" test_sample.py
export PATH=$SCRATCH/bin:$PATH PYTHONPATH=$ROOT/cli/python XDG_CACHE_HOME=$SCRATCH

# fails EXPECTED FLAGS...: the names of the tests that fail must be these.
fails() {
    local expected=$1 status=0 failed
    shift
    /usr/bin/python3 -m pytest -p pytest_oclemu --oclemu -q -rfE "$@" >output 2>&1 || status=$?
    failed=$(sed -nE 's/^(FAILED|ERROR) test_sample.py::test_(\w+).*/\2/p' output | sort | xargs)
    [[ $failed == "$expected" && $status == 1 ]] || { cat output && echo "status $status, failed: $failed" && exit 1; }
    tail -n 2 output
}

fails "child_process first_overrun never_waits same_overrun_again"
grep -q 'OclemuWarning.*failed-call' output
fails "child_process first_overrun never_waits same_overrun_again" -n 2
echo "out-of-bounds shift()" >rules
fails "failed_call" --oclemu-flags "--strict --suppressions rules"
