# shellcheck shell=bash
# What every suite starts with: the repository's root, the binary, and a scratch folder.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
OCLEMU=$(realpath -m "${OCLEMU:-$ROOT/target/release/oclemu}")
SCRATCH=$(mktemp -d)
export ROOT OCLEMU SCRATCH
trap 'rm -rf "$SCRATCH"' EXIT

# Installs those of the named Debian packages that are missing.
need() {
    local package missing=() as_root=()
    for package in "$@"; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    # Suites run side by side, and apt does not wait for its turn.
    local apt=(flock "$ROOT/conformance/suites" "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    "${apt[@]}" update
    "${apt[@]}" install --no-install-recommends "${missing[@]}" >/dev/null
}

# expect STATUS TEXT ARGUMENTS...: oclemu must end with that status, and say that text.
expect() {
    local wanted=$1 text=$2 status=0
    shift 2
    timeout 60 "$OCLEMU" "$@" >"$SCRATCH/output" 2>&1 || status=$?
    ((status == wanted)) || unexpected "oclemu $*: expected status $wanted, but got $status"
    says "$text"
}

# says TEXT: the last command of `expect` must have said that too.
says() {
    grep -qF -- "$1" "$SCRATCH/output" || unexpected "expected \"$1\""
}

unexpected() {
    echo "$1, with this output:"
    cat "$SCRATCH/output"
    exit 1
}
