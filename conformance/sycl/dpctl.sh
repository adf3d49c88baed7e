#!/usr/bin/env bash
# Each of a sample of dpctl's own tests that passes on Intel's CPU runtime passes under oclemu too, with
# no finding but those of dpctl.supp.
#
#     conformance/sycl/dpctl.sh PREFIX FOLDER [N]
#
# PREFIX is as for run.sh. FOLDER keeps the package and Intel's results. Every Nth test runs, or every 55th.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/../suites/common.sh"
need python3-venv
prefix=$(realpath "$1") every=${3-55}
mkdir -p "$2" && cd "$2"

if [[ ! -e venv ]]; then
    python3 -m venv venv
    venv/bin/pip -q install numpy pytest
    # PREFIX has the SYCL runtime.
    venv/bin/pip -q install --no-deps dpctl==0.21.1
fi
cat >"$SCRATCH/sample.py" <<END
def pytest_collection_modifyitems(items):
    items[:] = items[3::$every]
END
export LD_LIBRARY_PATH=$prefix/lib PYTHONPATH=$SCRATCH
tests=(timeout 1800 "$PWD/venv/bin/python" -m pytest -p sample -q -rA --tb=short -W ignore --pyargs dpctl.tests)
passed() { sed -n 's/^PASSED //p' "$1" | sort; }

reference=$PWD/intel-$every.log
cd "$SCRATCH"
if [[ ! -e $reference ]]; then
    OCL_ICD_VENDORS=$prefix/etc/OpenCL/vendors "${tests[@]}" >intel.log || (($? == 1))
    mv intel.log "$reference"
fi
status=0
"$OCLEMU" exec --require-launch --log findings --suppressions "$ROOT/conformance/sycl/dpctl.supp" -- \
    "${tests[@]}" >oclemu.log || status=$?
cat findings
tail -n 1 "$reference" oclemu.log
comm -23 <(passed "$reference") <(passed oclemu.log) | sed 's/^/passes only on Intel: /' | (! grep .)
exit $status
