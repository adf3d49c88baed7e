#!/usr/bin/env bash
# Drives `oclemu dap` with Microsoft's test client, through kernels and the five scenarios, tries the
# heat map in Chromium and the manual's configuration in Neovim, and lints and packages the VS Code
# extension. With EDITOR_TESTS=all it also drives VS Code itself, which takes minutes.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
need chromium g++ make ocl-icd-opencl-dev opencl-clhpp-headers
command -v npm >/dev/null || need npm

# Gives the path of a program that Debian lacks or has too old: that in the variable, or conda-forge's.
# from_conda_forge PROGRAM VARIABLE
from_conda_forge() {
    if [[ -z ${!2:-} ]]; then
        micromamba create --quiet --yes --prefix "$SCRATCH/$1" --channel conda-forge "$1" >&2
    fi
    echo "${!2:-$SCRATCH/$1/bin/$1}"
}

export SCENARIOS=$SCRATCH/scenarios
make -s -C "$ROOT/conformance/scenarios" OUT="$SCENARIOS"
tar -C "$ROOT/cli" --exclude node_modules --exclude out -c vscode | tar -C "$SCRATCH" -x
cd "$SCRATCH/vscode"
npm ci --silent --ignore-scripts
timeout 300 npm test --silent
npm run --silent lint
npm run --silent package
test -s oclemu-*.vsix

if [[ -z ${NEOVIM:-} ]] && ! command -v micromamba >/dev/null; then
    echo "skipped: the real editors, which need micromamba"
    exit
fi

NEOVIM=$(from_conda_forge nvim NEOVIM)
mkdir "$SCRATCH/bin" "$SCRATCH/project"
ln -s "$OCLEMU" "$SCRATCH/bin/oclemu"
cp "$ROOT/conformance/editors/race.cl" "$SCRATCH/project"
(cd "$SCRATCH/project" && PATH=$SCRATCH/bin:$PATH XDG_STATE_HOME=$SCRATCH XDG_CACHE_HOME=$SCRATCH \
    timeout 300 "$NEOVIM" --clean -l "$ROOT/conformance/editors/neovim.lua")

if [[ ${EDITOR_TESTS:-} == all ]]; then
    need gdb python3-debugpy python3-pyopencl fonts-dejavu-core
    CODE_SERVER=$(from_conda_forge code-server CODE_SERVER)
    CODE_SERVER=$CODE_SERVER timeout 1500 npm run --silent test:editor
fi
