#!/bin/bash
# PyOpenCL's own tests, with every check on. Any finding that pyopencl.supp does not list fails it.
# Arguments choose the tests, as for pytest. `.` runs them all, which takes several minutes.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need python3-pyopencl python-pyopencl-doc python3-pytest python3-mako python3-scipy

(($#)) || set -- test_wrapper.py test_enqueue_copy.py test_arrays_in_structs.py \
    test_algorithm.py::{test_elwise_kernel,test_struct_reduce,test_scan_with_vectorargs_with_offsets}

cd "$SCRATCH"
cp /usr/share/doc/python-pyopencl-doc/examples/{test_*.py,*.h,*.spv} .
XDG_CACHE_HOME=$SCRATCH "$OCLEMU" exec --require-launch --log log \
    --suppressions "$ROOT/conformance/suites/pyopencl.supp" -- \
    /usr/bin/python3 -m pytest -q -W ignore --tb=short "$@" || { cat log && exit 1; }
tail -1 log
