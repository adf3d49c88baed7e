//! Where the debugger must refuse, or must not wait for a kernel to end.

use crate::support::{Folder, Output};

fn debug(kernel: &str, flags: &str, commands: &str) -> Output {
    let folder = Folder::new().with("k.cl", kernel).with("script", commands.replace("; ", "\n"));
    folder.oclemu(&format!("debug k.cl {flags} --batch -x script"))
}

const CALLS: &str = "void add(int *to, int n) { *to += n; }
int triple(int n) { int sum = 0; for (int k = 0; k < 3; k++) add(&sum, n); return sum; }
int bump(int *counter) { return ++*counter; }
int mark(global int *out) { return out[0] = 1; }
kernel void k(global int *out) {
    int i = get_global_id(0);
    out[i] = triple(i) + bump(&i);
}";

#[test]
fn a_condition_may_call_what_changes_only_its_own_variables() {
    let flags = "--global 8 --local 2 --arg out=zeros:9";
    debug(CALLS, flags, "break 7 if triple(i) == 15; run").exits(0).prints("work-item (5,0,0)");
    for condition in ["i = 3", "bump(&i)", "mark(out)", "out[i]++", "atomic_inc(out)"] {
        debug(CALLS, flags, &format!("break 7 if {condition}")).refuses("must not change anything");
    }
}

#[test]
fn local_memory_is_gone_with_its_group() {
    let kernel = "kernel void k(local int *tile) {\n tile[0] = 5;\n}";
    debug(kernel, "--global 1", "start; next 2; print tile[0]")
        .refuses("only while its group runs");
}

#[test]
fn a_finding_stops_a_kernel_that_never_ends() {
    let kernel = "kernel void k(global ulong *out, int n) {
        out[99] = 1;
        for (ulong turn = 0; n; turn++) out[0] += turn;
    }";
    debug(kernel, "--global 1 --arg out=zeros:1 --arg n=1", "run")
        .exits(1)
        .prints("Finding (out-of-bounds)");
}

#[test]
fn a_made_up_buffer_fits_the_last_group_of_a_long_kernel() {
    let kernel = "kernel void k(global uint *out, int n) {
        out[2 * get_global_id(0) + 1] = 1;
        for (ulong turn = 0; n; turn++) out[2 * get_global_id(0)] += turn;
    }";
    debug(kernel, "--global 65536 --arg n=1", "info buffers").exits(0).prints("131,072 elements");
}

#[test]
fn a_made_up_buffer_grows_for_an_access_that_no_brief_trial_reaches() {
    let kernel = "kernel void k(global uint *out, uint n) {
        uint x = 1;
        for (uint turn = 0; turn < n; turn++) x = x * x + turn;
        out[99] = x;
    }";
    let turns = if cfg!(debug_assertions) { 3_000_000 } else { 300_000_000 };
    debug(kernel, &format!("--global 1 --arg n={turns}"), "run; info buffers")
        .exits(0)
        .prints("exited normally")
        .prints("100 elements");
}

/// Each must cost the same, however many others there are.
#[test]
fn thousands_of_breakpoints_are_set_hit_and_deleted() {
    const COUNT: usize = 3000;
    let kernel = format!("kernel void k(global int *x) {{\n{}}}", "++*x;\n".repeat(COUNT));
    let set = (2..COUNT + 2).map(|line| format!("dprintf {line}, \"<%d>\", *x; "));
    let commands = format!("{}delete 2-{}; run", String::from_iter(set), COUNT - 2);
    let output = debug(&kernel, "--global 1 --arg x=0", &commands);
    output.exits(0).prints(&format!("<0><{}><{}>", COUNT - 2, COUNT - 1));
}
