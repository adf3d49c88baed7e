//! `--imitate` on a single launch, and the debugger under the schedules that `--explore` names.

use crate::support::Folder;

#[test]
fn a_preset_warns_of_what_a_device_file_refuses() {
    let folder = Folder::new()
        .with("k.cl", "kernel void k(global float *x) { double d = x[0]; x[0] = d * d; }")
        .with("board.toml", "extensions = []")
        .with("flat.toml", "[queries]\nCL_DEVICE_MAX_WORK_ITEM_SIZES = [8, 8, 1]");
    let run = |flags: &str| folder.oclemu(&format!("run k.cl --arg x=3 --json {flags}"));
    let warned = run("--global 1 --imitate mobile").exits(0).json();
    assert_eq!(warned["warnings"][0]["kind"], "device-limit");
    assert_eq!(warned["buffers"]["x"][0], 9.0);
    run("--global 1 --imitate board.toml").exits(2).says("needs `cl_khr_fp64`");
    run("--global 1,1,2 --local 1,1,2 --imitate flat.toml").exits(2).says("MAX_WORK_ITEM_SIZES");
}

#[test]
fn denormals_are_flushed_where_the_device_has_none() {
    let source = "kernel void k(global float *x) { x[2] = x[0] * x[1]; x[3] = x[4]; }";
    let folder = Folder::new().with("k.cl", source);
    for (flags, is_kept) in [("", true), ("--imitate mobile", false)] {
        let line = format!("run k.cl --global 1 --arg x=1e-30,1e-10,0,0,1e-40 --json {flags}");
        let json = folder.oclemu(&line).exits(0).json();
        assert_eq!(json["buffers"]["x"][2] != 0.0, is_kept);
        assert_ne!(json["buffers"]["x"][3], 0.0);
    }
}

#[test]
fn the_debugger_follows_each_schedule() {
    let source = "kernel void k(global int *next, global int *out) {
        int ticket = get_local_id(0) & 1 ? atomic_inc(next) : atomic_add(next, 100);
        out[get_global_id(0)] = ticket;
    }";
    let folder = Folder::new().with("k.cl", source).with("script", "run\nprint ticket\n");
    let launch = "k.cl --global 20 --local 4 --arg next=0 --arg out=zeros:20";
    let mut tickets = Vec::new();
    for seed in 0..7 {
        let json =
            folder.oclemu(&format!("run {launch} --threads 1 --schedule {seed} --json")).json();
        let stop = "--item 5 --break k.cl:3 -x script --batch";
        let shown = folder.oclemu(&format!("debug {launch} --schedule {seed} {stop}")).stdout;
        let ticket = &json["buffers"]["out"][5];
        assert!(shown.contains(&format!("$1 = {ticket}\n")), "schedule {seed}, {ticket}: {shown}");
        tickets.push(ticket.clone());
    }
    assert!(tickets[1..5].iter().all(|ticket| *ticket != tickets[0]), "{tickets:?}");
}

#[test]
fn a_member_needs_its_extension_even_if_it_is_not_used() {
    let source =
        "typedef struct { double unused[2]; int n; } S; kernel void k(global S *s) { s->n = 1; }";
    let output = Folder::new().with("k.cl", source).oclemu("run k.cl --global 1 --imitate mobile");
    output.exits(0).says("needs `cl_khr_fp64`");
}
