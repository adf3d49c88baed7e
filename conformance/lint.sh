#!/usr/bin/env bash
# Lints the shell and Python scripts, and checks the Python's types.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/suites/common.sh"
need shellcheck python3-venv python3-numpy python3-pyopencl

cd "$ROOT"
/usr/bin/python3 -m venv --system-site-packages "$SCRATCH/tools"
"$SCRATCH/tools/bin/pip" install --quiet ruff==0.14.0 mypy==1.18.2

git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck --external-sources --source-path=SCRIPTDIR
git ls-files -z '*.py' | xargs -0 "$SCRATCH/tools/bin/ruff" check --no-cache
# Scripts in different folders may share a name, so each folder is checked by itself.
git ls-files '*.py' | xargs dirname | sort -u | while read -r folder; do
    "$SCRATCH/tools/bin/mypy" --strict --allow-untyped-decorators --ignore-missing-imports --cache-dir "$SCRATCH/cache" "$folder"/*.py
done
