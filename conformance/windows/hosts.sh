#!/usr/bin/env bash
# What is particular to Windows, under Wine. Its argument is oclemu.exe.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/../suites/common.sh"
# shellcheck source=conformance/windows/wine.sh
source "$ROOT/conformance/windows/wine.sh"
need clang-15 lld-15 pocl-opencl-icd jq

EXE=$(realpath "$1")
under_wine "$EXE"
HERE=$ROOT/conformance/windows
cd "$SCRATCH"
mingw "$HERE/host.c" -o host.exe
mingw "$HERE/host.c" -DLIBRARY -shared -o library.dll
# A loader under another name, as in PyOpenCL's wheel. No call may reach it.
sed '1d; s/.*/void &(void) { __builtin_trap(); }/' "$KIT/OpenCL.def" | mingw -shared -xc - -o opencl-0123abcd.dll
mingw "$HERE/host.c" -DLIBRARY -shared opencl-0123abcd.dll -o in_wheel.dll
mingw "$HERE/by_name.c" -o by_name.exe
echo '__declspec(dllimport) void overrun(void); int main(void) { overrun(); }' | mingw -xc - -xnone library.dll -o uses_library.exe
echo 'void start(void) {}' | clang-15 --target=i686-w64-mingw32 -fuse-ld=lld-15 -nostdlib -Wl,-e,_start -xc - -o narrow.exe
clang-15 --target=x86_64-w64-mingw32 -g -gcodeview -fuse-ld=lld-15 -Wl,--pdb= -I"$KIT" -L"$KIT" \
    -L"$(dirname "$(x86_64-w64-mingw32-gcc -print-libgcc-file-name)")" "$HERE/host.c" -lOpenCL -o with_pdb.exe
FOUND='1 launch, 1 finding'
CALL="host.c:$(grep -nm1 clEnqueueNDRangeKernel "$HERE/host.c" | cut -d: -f1)"

# Each way to OpenCL: where another OpenCL.dll is installed, and where none is.
for overrides in "$WINEDLLOVERRIDES" "$WINEDLLOVERRIDES;opencl=n"; do (
    WINEDLLOVERRIDES=$overrides
    expect 1 "$FOUND" exec -- host.exe finish
    expect 1 "$FOUND" exec -- host parent
    expect 1 '2 launches, 1 finding' exec -- cmd /c 'host finish && host finish'
    expect 1 "$FOUND" exec -- uses_library
    expect 1 "$FOUND" exec -- by_name library.dll
    says 'read 1 in a destructor'
    for name in OpenCL opencl.dll 'C:\Windows\System32\OpenCL.dll'; do
        expect 0 'platform oclemu' exec -- by_name "$name"
    done
) done
expect 1 "$FOUND" exec -- by_name in_wheel.dll
printf '@host finish\r\n' >script.bat
expect 1 "$FOUND" exec -- script
expect 2 'it is a 32-bit program' exec -- narrow.exe
XDG_CACHE_HOME="Z:$SCRATCH/кэш ü" expect 1 "$FOUND" exec -- host finish
echo 'ok: imported, loaded by name, and in children'

for program in host with_pdb; do
    expect 1 "$CALL" exec -- $program finish
    says 'enqueued by enqueue at'
    says 'from main at'
done
echo 'ok: frames from DWARF and PDB'

expect 1 "$FOUND" exec -- host exit
expect 3 "$FOUND" exec -- host abort
# Linux keeps the low byte of a status.
expect 5 'STATUS_ACCESS_VIOLATION' exec --report report.json -- host crash
jq -e '.findings[0].kind == "out-of-bounds"' report.json >/dev/null
printf '@"%s" exec -- host 256\r\n@echo status %%errorlevel%%\r\n' "Z:${EXE//\//\\}" >status.bat
wine cmd /c status.bat >output 2>&1 || true
says 'status 256'
expect 0 first exec -- host print
[[ $(tr -d '\r' <output | head -3 | xargs) == 'first second third' ]] || unexpected 'expected the lines in order'
# Wine turns the signal into Ctrl-C, and `timeout` hands it to all of its group.
timeout -s INT -k 10 100 wine "$EXE" exec --report report.json -- host endless >output 2>&1 &
while [[ ! -e started ]] && kill -0 $!; do sleep 0.2; done
kill -INT $!
wait $! || true
says 'ended by Ctrl-C'
says 'stopped here'
jq -e '.findings[0].kind == "out-of-bounds"' report.json >/dev/null
echo 'ok: exit, crashes and Ctrl-C'

# The header is UTF-16, as Visual Studio saves it, and is named in other letters.
mkdir -p 'größere Köpfe/_inc/sub' work
printf '// é\r\nkernel void k(global int *x) {\r\n    x[get_global_id(0)] = 1;\r\n}\r\n' | iconv -t UTF-16 >'größere Köpfe/_inc/sub/kernel.cl'
printf '#include "SUB\\kernel.cl"\n' >work/main.cl
FOLDER="Z:${SCRATCH//\//\\}\\größere Köpfe\\_inc"
launch=(--global 4 --arg x=zeros:3)
expect 1 'Kernel.CL:3' exec -- host include '-I "work\..\größere Köpfe\_inc\"'
expect 1 'kernel.cl:3' run 'work\main.cl' -I "$FOLDER\\" "${launch[@]}"
OCLEMU_INCLUDE="C:\\nowhere;$FOLDER" expect 1 'Kernel.CL:3' exec -- host include ''
expect 0 "\$1 = 2" debug 'work\main.cl' -I "$FOLDER" --global 4 --item 2 --batch --ex 'break sub\KERNEL.cl:3' --ex run --ex 'print get_global_id(0)'
expect 1 "$FOLDER\\sub\\kernel.cl(3,5): error out-of-bounds: " run --message-format msvc "$FOLDER\\sub\\kernel.cl" "${launch[@]}" --report report.sarif
grep -q '"file:///Z:/.*/gr%C3%B6%C3%9Fere%20K%C3%B6pfe/_inc/sub/kernel.cl"' report.sarif || grep -q '"gr%C3%B6%C3%9Fere%20K%C3%B6pfe/_inc/sub/kernel.cl"' report.sarif
echo 'ok: paths and UTF-16'

# Compiled code has its own calling convention. The sum of the first million numbers is 1783293664, modulo 2^32.
echo 'kernel void k(global uint *x, uint n) { uint sum = 0; for (uint i = 0; i < n; i++) sum += i; x[get_global_id(0)] = sum; }' >sum.cl
expect 0 1783293664 run sum.cl --global 1 --arg n=1000000
echo 'ok: a long loop'

python3 "$HERE/console.py" "$EXE"

export POCL_CACHE_DIR=$SCRATCH/pocl
expect 0 'Portable Computing Language' devices
# That driver is one for Linux, and takes only its own system's names for headers.
echo '#include "sub/plain.cl"' >work/plain.cl
iconv -f UTF-16 -t UTF-8 'größere Köpfe/_inc/sub/kernel.cl' >'größere Köpfe/_inc/sub/plain.cl'
expect 0 'identical' diff --device pocl 'work\plain.cl' -I "$FOLDER" --global 4
expect 0 'identical' diff --device pocl -- host print
expect 0 'global' profile -- host print
expect 0 '1 launch' exec --on pocl -- host print
echo 'ok: a real device'

expect 0 'OCL_ICD_FILENAMES=' icd install --dir registered
wine by_name 'registered\oclemu.dll' >output
says 'platform oclemu'
expect 0 'Wrote value in HKEY_LOCAL_MACHINE' icd install
wine reg query 'HKLM\SOFTWARE\Khronos\OpenCL\Vendors' >output
grep -q 'oclemu.dll .*REG_DWORD .*0x0' output
expect 0 'Removed value' icd uninstall
expect 0 'There is no value' icd uninstall
echo 'ok: icd'
