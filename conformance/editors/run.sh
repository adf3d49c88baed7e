#!/usr/bin/env bash
# Drives real editors: `run.sh neovim` or `run.sh vscode`. docs/editors.md has the variables.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/../suites/common.sh"

# Installs a program that Debian lacks or has too old, and gives its path.
from_conda_forge() {
    micromamba create --quiet --yes --prefix "$SCRATCH/$1" --channel conda-forge "$1" >&2
    echo "$SCRATCH/$1/bin/$1"
}

case ${1:-} in
neovim)
    NEOVIM=${NEOVIM:-$(from_conda_forge nvim)}
    mkdir "$SCRATCH/bin" "$SCRATCH/project"
    ln -s "$OCLEMU" "$SCRATCH/bin/oclemu"
    cp "$ROOT/conformance/editors/race.cl" "$SCRATCH/project"
    cd "$SCRATCH/project"
    PATH=$SCRATCH/bin:$PATH XDG_STATE_HOME=$SCRATCH XDG_CACHE_HOME=$SCRATCH \
        timeout 300 "$NEOVIM" --clean -l "$ROOT/conformance/editors/neovim.lua"
    ;;
vscode)
    need chromium fonts-dejavu-core g++ make gdb ocl-icd-opencl-dev opencl-clhpp-headers python3-debugpy python3-pyopencl
    CODE_SERVER=${CODE_SERVER:-$(from_conda_forge code-server)}
    export CODE_SERVER
    tar -C "$ROOT/cli" --exclude node_modules --exclude out -c vscode | tar -C "$SCRATCH" -x
    cd "$SCRATCH/vscode"
    npm ci --silent --ignore-scripts
    npm run --silent package
    timeout 1500 npm run --silent test:editor
    ;;
*)
    echo "usage: $0 neovim|vscode" >&2
    exit 2
    ;;
esac
