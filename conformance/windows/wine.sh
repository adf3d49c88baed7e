# shellcheck shell=bash
# A Wine with a prefix of its own, and MinGW set up for OpenCL programs. Source it after suites/common.sh.
need wine wine64 gcc-mingw-w64-x86-64-win32 opencl-headers opencl-clhpp-headers

# With no debugger a crash ends at once, and with no Mono or Gecko nothing is offered for download.
export WINEPREFIX=${WINEPREFIX:-$SCRATCH/wine} WINEDEBUG=-all WINEDLLOVERRIDES='winedbg.exe,mscoree,mshtml=d' LC_ALL=C.UTF-8
unset DISPLAY
mkdir -p "$WINEPREFIX"
if [[ $WINEPREFIX == "$SCRATCH"/* ]]; then
    trap 'wineserver --kill; rm -rf "$SCRATCH"' EXIT
    wineserver --persistent=600 >/dev/null 2>&1
fi
# Wine's services keep the streams of the first program open.
wineboot >/dev/null 2>&1 </dev/null

# An import library for OpenCL.dll, as a vendor's kit has it.
KIT=$SCRATCH/include
mkdir -p "$KIT"
ln -s /usr/include/CL "$KIT/CL"
{ echo EXPORTS && grep -o '^cl[A-Za-z0-9]*' /usr/include/CL/cl.h | grep '^cl[A-Z]' | sort -u; } >"$KIT/OpenCL.def"
x86_64-w64-mingw32-dlltool --input-def "$KIT/OpenCL.def" --dllname OpenCL.dll --output-lib "$KIT/libOpenCL.a"

# mingw ARGUMENTS...: compiles and links a C program that may call OpenCL.
mingw() {
    x86_64-w64-mingw32-gcc -g -Wall -Wextra -I"$KIT" -L"$KIT" "$@" -lOpenCL
}

# Makes $OCLEMU run this oclemu.exe. With `as_unix`, its line ends and paths come out as on Linux.
under_wine() {
    local filter=cat
    [[ -z ${2:-} ]] || filter=$(printf 'sed -E %q' 's/\r$//; :a; s/(Z:[^ ]*)\\/\1\//; ta; s/Z:\//\//g')
    OCLEMU=$SCRATCH/oclemu${2:-}
    printf '#!/bin/bash\nset -o pipefail\nwine %q "$@" | %s\n' "$1" "$filter" >"$OCLEMU"
    chmod +x "$OCLEMU"
}
