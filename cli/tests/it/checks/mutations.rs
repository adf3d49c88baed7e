//! Breaks correct kernels in one place, and expects one finding of the right kind.

use fastrand::Rng;

use super::kinds_and_lines;
use crate::support::Folder;

/// Every barrier and every `= 0` is needed, and `[gid]` and `[lid]` each reach both ends of their
/// array. `SIZE` is the size of a group.
const KERNELS: [&str; 4] = [
    // A reduction.
    "local int part[SIZE];
     part[lid] = in[gid];
     barrier(CLK_LOCAL_MEM_FENCE);
     for (int step = SIZE / 2, at = lid; step > 0; step /= 2) {
         if (at < step) part[at] += part[at + step];
         barrier(CLK_LOCAL_MEM_FENCE);
     }
     out[gid] = part[0];",
    // A scan.
    "local int sums[SIZE];
     sums[lid] = in[gid];
     for (int step = 1; step < SIZE; step *= 2) {
         int before = 0;
         barrier(CLK_LOCAL_MEM_FENCE);
         if (lid >= step) before = sums[lid - step];
         barrier(CLK_LOCAL_MEM_FENCE);
         sums[lid] += before;
     }
     out[gid] = sums[lid];",
    // All pairs, tile by tile.
    "local int tile[SIZE];
     int rank = 0, own = in[gid];
     for (int first = 0; first < get_global_size(0); first += SIZE) {
         tile[lid] = in[first + lid];
         barrier(CLK_LOCAL_MEM_FENCE);
         for (int other = 0; other < SIZE; other++) rank += tile[other] < own;
         barrier(CLK_LOCAL_MEM_FENCE);
     }
     out[gid] = rank;",
    // A reversal in place, through global memory.
    "int sum = 0, mirror = gid - 2 * lid + SIZE - 1;
     sum += in[mirror];
     barrier(CLK_GLOBAL_MEM_FENCE);
     in[gid] = sum;
     barrier(CLK_GLOBAL_MEM_FENCE);
     out[gid] = in[mirror];",
];

/// Each mutant of a kernel, with the kind of finding that it should give.
fn mutants(body: &str, rng: &mut Rng) -> Vec<(String, &'static str)> {
    let mut mutants = Vec::new();
    let mut mutate = |old: &str, new: &mut dyn FnMut() -> String, kind| {
        for (at, _) in body.match_indices(old) {
            mutants.push((format!("{}{}{}", &body[..at], new(), &body[at + old.len()..]), kind));
        }
    };
    mutate("barrier(", &mut || "(void)(".into(), "data-race");
    mutate(" = 0", &mut String::new, "uninitialized");
    for index in ["gid", "lid"] {
        let mut shifted = || format!("[{index} {} {}]", ["+", "-"][rng.usize(..2)], rng.u8(1..4));
        mutate(&format!("[{index}]"), &mut shifted, "out-of-bounds");
    }
    mutants
}

fn kinds(body: &str, rng: &mut Rng) -> Vec<String> {
    let (size, groups) = (4 << rng.u32(..5), rng.u32(2..5));
    let source = format!(
        "kernel void k(global int *in, global int *out) {{
             int gid = get_global_id(0), lid = get_local_id(0);
             {body}
         }}"
    );
    let count = size * groups;
    let output = Folder::new().with("k.cl", source).oclemu(&format!(
        "run k.cl --json -DSIZE={size} --global {count} --local {size} \
         -a in=range:{count} -a out=zeros:{count}"
    ));
    kinds_and_lines(&output.json()).into_iter().map(|(kind, _)| kind).collect()
}

#[test]
fn each_mutant_gives_its_finding() {
    let mut rng = Rng::with_seed(5);
    for body in KERNELS {
        assert_eq!(kinds(body, &mut rng), [""; 0], "{body}");
        for (mutant, kind) in mutants(body, &mut rng) {
            let mut found = kinds(&mutant, &mut rng);
            // A shifted index may also reach a neighbour's element, which is a race in earnest.
            found.retain(|other| kind != "out-of-bounds" || other != "data-race");
            assert_eq!(found, [kind], "{mutant}");
        }
    }
}
