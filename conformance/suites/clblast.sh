#!/bin/bash
# CLBlast's own tests of three routines, with every check on.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need clblast-tests

cd "$SCRATCH"
for routine in xaxpy xdot xgemv; do
    "$OCLEMU" exec --require-launch -- "clblast_test_$routine" -q >output || { cat output && exit 1; }
    grep -a 'test(s)' output | sort | uniq -c
done
