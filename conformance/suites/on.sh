#!/usr/bin/env bash
# Host programs on a real device, with `--on`. The device is PoCL; `on.sh intel` takes Intel's CPU
# runtime from conda-forge, and `on.sh TEXT` any other that is installed.
# shellcheck source=conformance/suites/common.sh
source "$(dirname "$0")/common.sh"
DEVICE=${1:-pocl}
need gcc ocl-icd-opencl-dev
case $DEVICE in
pocl) need pocl-opencl-icd ;;
intel)
    prefix=${INTEL_OPENCL:-$ROOT/target/intel-opencl}
    [[ -d $prefix ]] || micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge intel-opencl-rt
    find "$prefix" -name libintelocl.so | head -1 >"$SCRATCH/intel.icd"
    export OCL_ICD_VENDORS=$SCRATCH/
    ;;
esac
export POCL_CACHE_DIR=$SCRATCH/pocl XDG_CACHE_HOME=$SCRATCH/cache
cd "$SCRATCH"
gcc -g "$ROOT/conformance/diff/on.c" -o on -lOpenCL
on=(--on "$DEVICE")

# The program gets the device's own answers and results, and the first of each shape is checked.
expect 0 "200 launches (2 checked), no findings" exec "${on[@]}" -- ./on steps 200
result=$(grep result output)
expect 0 "$result" exec "${on[@]}" --launches 150 --capture saved -- ./on steps 200
says "200 launches (1 checked)"
expect 0 "as recorded" diff saved/0150-advance.oclcap
expect 0 "(200 checked)" exec "${on[@]}" --kernels advance --launches 1-200 -- ./on steps 201
expect 0 "device $("$OCLEMU" devices --device "$DEVICE" | sed -n '1s/^[0-9]*  \(.*\) (.*$/\1/p')" exec "${on[@]}" -- ./on extension
[[ $DEVICE != pocl ]] || says "extension 0"
expect 0 "grew by 0 MiB" exec "${on[@]}" -- ./on memory 5000
expect 2 "no device matches" exec --on absent -- ./on steps 1
expect 2 "needs --on" exec --trigger nan -- ./on steps 1
expect 2 "cannot take effect with --on" exec "${on[@]}" --imitate amd -- ./on steps 1

# Sub-buffers, hidden buffers, images, samplers, an open group size, the compiler's macros and shared virtual memory.
expect 0 "5 launches compared: 5 identical" diff "${on[@]}" --launches 1- -- ./on arguments
expect 1 "first divergence at on.cl:10, in work-item (7,0,0)" diff "${on[@]}" -- ./on user-event
says "result 0 7"
says "oclemu debug --launches "

expect 0 "step = 150" debug "${on[@]}" --launches 150 --batch --ex "break on.cl:3" --ex run --ex "info args" -- ./on steps 200
expect 0 "step = 7" debug "${on[@]}" --launches 7 --batch --ex run --ex "info args" -- ./on steps 9
expect 0 '"device_launches":200' profile "${on[@]}" --json -- ./on steps 200

expect 1 "launch 300 of \`advance\` is the first whose output gains a NaN or an infinity: \`x[5]\` is inf" \
    exec "${on[@]}" --trigger nan -- ./on infinity 300
says "on.cl:3"
expect 1 "on.cl:3" run 0300-advance.oclcap --check nan
expect 0 "no trigger fired" exec "${on[@]}" --trigger nan,failure -- ./on steps 200
expect 0 "no launch of \`advanse\` was watched" exec "${on[@]}" --trigger nan --kernels advanse -- ./on steps 2
expect 0 "chose none of the launches" exec "${on[@]}" --launches 1 --capture none --capture-launches 2 -- ./on steps 2
# A CPU's driver takes the process down; a GPU's only fails the launch.
timeout 60 "$OCLEMU" exec "${on[@]}" --trigger failure --report report.json -- ./on crash 250 >output 2>&1 && exit 1
says "launch 250 of \`advance\`"
grep -qF '"out-of-bounds"' report.json
expect 1 "on.cl:4" run 0250-advance.oclcap

# A binary has its source only if it was made under --on.
expect 0 "no kernel ran" exec "${on[@]}" -- ./on save-binary
expect 0 "2 launches, no findings" exec "${on[@]}" --launches 1-2 -- ./on load-binary
rm -r "$XDG_CACHE_HOME"/oclemu/binaries
expect 0 "made from a binary, which has no source" exec "${on[@]}" -- ./on load-binary
expect 2 "cannot be emulated" exec "${on[@]}" --launches 2 -- ./on load-binary

expect 1 "unordered-commands" exec "${on[@]}" -- ./on host-faults 0
for kind in in-flight early-profiling released-object "mapped for writing" CL_INVALID_ARG_INDEX; do
    says "$kind"
done
expect 0 "no findings" exec "${on[@]}" --strict -- ./on host-faults 1
expect 1 "never released" exec "${on[@]}" --leaks -- ./on steps 1
