#!/usr/bin/env bash
# The kernels of darktable, hashcat, pyFAI and silx: we build each file that clang accepts.
# HASHCAT_STEP=1 takes every one of hashcat's kernels, which needs about a quarter of an hour.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need clang-15

cd "$SCRATCH"
apt-get download -qq darktable hashcat-data python3-pyfai python3-silx 2>/dev/null
for package in *.deb; do
    dpkg-deb --extract "$package" .
done

built=0 refused=0
check() {
    if "$OCLEMU" build "$@" >log 2>&1; then
        built=$((built + 1))
    elif clang-15 -x cl -target spir64 -fsyntax-only "$@" 2>/dev/null; then
        cat log
        exit 1
    else
        refused=$((refused + 1))
    fi
}

while read -r file; do
    check "$file" -I "$(dirname "$file")"
done < <(find usr/share/darktable usr/lib/python3 -name '*.cl')

hashcat=(-I usr/share/hashcat/OpenCL -D KERNEL_STATIC -D INCLUDE_PATH=. '-DXM2S(x)=#x' '-DM2S(x)=XM2S(x)'
    -DLOCAL_MEM_TYPE=1 -DVENDOR_ID=64 -DVECT_SIZE=1 -DDEVICE_TYPE=2 -DKERN_TYPE=0 -DATTACK_EXEC=11 -DATTACK_KERN=0
    -DATTACK_MODE=0 -DDGST_R0=0 -DDGST_R1=3 -DDGST_R2=2 -DDGST_R3=1 -DDGST_ELEM=4 -DFIXED_LOCAL_SIZE=8)
while read -r file; do
    check "$file" "${hashcat[@]}"
done < <(find usr/share/hashcat -name 'm[0-9]*.cl' | sort | sed -n "1~${HASHCAT_STEP:-40}p")
echo "$built files build; clang also refuses the other $refused, which need text from their host program"
