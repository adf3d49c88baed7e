# shellcheck shell=bash
# Builds for other systems on Debian. Source it after suites/common.sh.

TARGET_DIR=${CARGO_TARGET_DIR:-$ROOT/target}
RUST_VERSION=$(rustc --version | cut -d' ' -f2)
SYSROOTS=$TARGET_DIR/sysroots-$RUST_VERSION

# Prints the folder with the standard library's source: rustup's if it is there, or else conda-forge's.
standard_library() {
    local folder library=lib/rustlib/src/rust/library
    folder=$(rustc --print sysroot)
    [[ -d $folder/$library ]] || folder=$SYSROOTS/source
    if [[ ! -d $folder/$library ]]; then
        command -v micromamba >/dev/null || { echo "first run: rustup component add rust-src" >&2 && return 1; }
        micromamba create -q -y -p "$folder" -c conda-forge --no-deps "rust-src=$RUST_VERSION" >&2 || return
    fi
    echo "$folder/$library"
}

# sysroot build|check TARGET: prints a sysroot with the target's standard library, which it builds once.
# That is done apart from the workspace, because RUSTC_BOOTSTRAP would rebuild every macro there.
sysroot() (
    local folder=$SYSROOTS/$1-$2 library
    [[ ! -d $(rustc --print target-libdir --target "$2") ]] || exec rustc --print sysroot
    mkdir -p "$SYSROOTS"
    exec 9>"$SYSROOTS/lock" && flock 9
    if [[ ! -d $folder ]]; then
        library=$(standard_library) || exit
        cargo new --quiet --lib --vcs none --name empty "$SCRATCH/$2" && cd "$SCRATCH/$2" || exit
        # Its hot parts are generic, and are compiled with the program that uses them.
        CARGO_PROFILE_RELEASE_OPT_LEVEL=1 RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$library \
            cargo "$1" --quiet --release -Zbuild-std=std,test --target "$2" --target-dir "$SYSROOTS/work" >&2 || exit
        mkdir -p "$folder.new/lib/rustlib/$2"
        mv "$SYSROOTS/work/$2/release/deps" "$folder.new/lib/rustlib/$2/lib" && mv "$folder.new" "$folder" || exit
    fi
    echo "$folder"
)

# cross COMMAND TARGET ARGUMENTS...: cargo for a target.
cross() {
    local depth=build folder variable=CARGO_TARGET_${2^^}_RUSTFLAGS
    [[ $1 != check && $1 != clippy ]] || depth=check
    folder=$(sysroot $depth "$2") || return
    (cd "$ROOT" && env "${variable//-/_}=--sysroot=$folder" cargo "$1" --locked --target "${@:2}")
}

# cross_windows COMMAND ARGUMENTS...: as `cross`, for a program that also runs under Wine 8.
cross_windows() {
    need gcc-mingw-w64-x86-64-win32 >&2
    TARGET_CC=x86_64-w64-mingw32-gcc CARGO_TARGET_X86_64_PC_WINDOWS_GNU_LINKER=$ROOT/conformance/windows/wine-gcc \
        cross "$1" x86_64-pc-windows-gnu "${@:2}"
}

# The folder in which cargo leaves a target's programs, for a profile.
built_in() {
    echo "$TARGET_DIR/$1/${2/#dev/debug}"
}
