#!/usr/bin/env bash
# Builds oclemu for Windows, and runs it under Wine: the tests that drive the binary, the five scenarios, what is
# particular to Windows, and the release archive.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=conformance/windows/wine.sh
source "$ROOT/conformance/windows/wine.sh"
need g++-mingw-w64-x86-64-posix jq unzip

bash "$ROOT/conformance/windows/build.sh" dev --bins --test it --message-format json-render-diagnostics >"$SCRATCH/built"
TESTS=$(grep '^{' "$SCRATCH/built" | jq -r 'select(.target.name == "it").executable')

# All but the tests use the program as a user gets it.
python3 "$ROOT/packaging/release.py" --only archive --target x86_64-pc-windows-gnu --binary "$(tail -1 "$SCRATCH/built")" --out "$SCRATCH"
unzip -q "$SCRATCH"/oclemu-*.zip -d "$SCRATCH/Program Files"
EXE=$(echo "$SCRATCH/Program Files"/*/oclemu.exe)

# Wine 8 fails to start about one process in some thousands, with "Internal error". So what fails gets a second try.
twice() {
    "$@" || { echo "once more: $*" && "$@"; }
}

tests() {
    (cd "$ROOT/cli" && INSTA_WORKSPACE_ROOT=Z:$ROOT INSTA_UPDATE=no timeout 900 wine "$TESTS" --quiet "$@") | tee "$SCRATCH/tests"
}

# The others test the compiler and the executor, which are the same on every system.
if ! tests --skip debug::random --skip debug::l checks::cases host:: debug:: dap:: lsp:: reports:: run:: build:: data_files:: sim:: usage::; then
    mapfile -t failed < <(sed -n 's/ --- FAILED.*//p' "$SCRATCH/tests")
    grep -q "^test result: .* ${#failed[@]} failed" "$SCRATCH/tests"
    ((${#failed[@]} > 0))
    tests --exact "${failed[@]}"
    grep -q "ok. ${#failed[@]} passed" "$SCRATCH/tests"
fi

twice bash "$ROOT/conformance/windows/hosts.sh" "$EXE"

# Like most Windows programs, the C++ scenario names its files in the system's code page.
export CC=x86_64-w64-mingw32-gcc CXX=x86_64-w64-mingw32-g++-posix LDFLAGS="-L$KIT -static" LDLIBS=-lpthread PROGRAMS=$SCRATCH/scenarios
export CFLAGS="-g -I$KIT -D__USE_MINGW_ANSI_STDIO '-Drealpath(path,to)=_fullpath(to,path,PATH_MAX)'" CXXFLAGS="-g -I$KIT -fexec-charset=CP1252"
under_wine "$EXE" as_unix
twice bash "$ROOT/conformance/suites/scenarios.sh" | tail -1
twice bash "$ROOT/conformance/suites/debugger.sh"
