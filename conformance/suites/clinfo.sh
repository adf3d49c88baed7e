#!/bin/bash
# clinfo asks every question that the platform should answer, through exec and once installed.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need clinfo

cd "$SCRATCH"
"$OCLEMU" exec --log log -- clinfo >info
grep 'Platform Version .* oclemu' info
if grep -E 'error -?[0-9]+|size mismatch' info || grep 'failed with' log; then exit 1; fi

"$OCLEMU" exec --imitate nvidia --device-name 'my card' -- clinfo --raw >info
grep -E 'CL_DEVICE_NAME +my card' info
grep -E 'CL_DEVICE_LOCAL_MEM_SIZE +49152' info

"$OCLEMU" icd install --dir vendors
OCL_ICD_VENDORS=$PWD/vendors/ clinfo --list | grep oclemu
"$OCLEMU" icd uninstall --dir vendors
[[ -z $(ls vendors) ]]
