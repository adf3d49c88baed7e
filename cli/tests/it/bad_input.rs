//! Input that must be refused quickly, within 4 GB of address space and 20 s of CPU time.
#![cfg(unix)]

use std::process::Command;

use crate::support::{Folder, Output, npy, png};

fn limited(folder: &Folder, line: &str) -> Output {
    let mut shell = Command::new("sh");
    shell.args([
        "-c",
        "ulimit -v 4000000; ulimit -t 20; exec \"$0\" \"$@\"",
        env!("CARGO_BIN_EXE_oclemu"),
    ]);
    shell.args(shlex::split(line).unwrap()).current_dir(folder.path()).output().unwrap().into()
}

fn run(source: &str, flags: &str) -> Output {
    limited(&Folder::new().with("k.cl", source), &format!("run k.cl {flags}"))
}

const STORE: &str = "kernel void k(global int *x) { x[get_global_id(0)] = 1; }";

#[test]
fn a_file_that_includes_itself() {
    run("#include \"k.cl\"\n#include \"k.cl\"\n", "--global 1").refuses("limit");
}

#[test]
fn a_macro_that_doubles_forty_times() {
    let macros: String = (1..=40).map(|n| format!("#define M{n} M{0} M{0}\n", n - 1)).collect();
    run(&format!("#define M0 ;\n{macros}kernel void k() {{ M40 }}"), "--global 1").refuses("limit");
}

#[test]
fn very_deep_nesting() {
    let nested = format!("{}1{}", "(".repeat(200_000), ")".repeat(200_000));
    run(&format!("kernel void k(global int *x) {{ *x = {nested}; }}"), "--global 1")
        .refuses("limit");
    run(&format!("#if {nested}\n#endif\n{STORE}"), "--global 1").refuses("limit");
}

#[test]
fn recursion() {
    let source =
        "int f(int n) { return n ? f(n - 1) : 0; } kernel void k(global int *x) { *x = f(3); }";
    run(source, "--global 1").refuses("recurs");
}

#[test]
fn private_arrays_that_fill_the_memory() {
    let source = "kernel void k(global int *x) { int a[262000]; a[*x] = 1; *x = a[*x]; }";
    run(source, "--global 8192 --local 1024 --threads 8").refuses("not enough memory");
}

#[test]
fn enormous_variables() {
    for space in ["private", "local"] {
        let source = format!(
            "kernel void k(global int *x) {{ {space} int a[2000000000]; a[*x] = 1; *x = a[1]; }}"
        );
        run(&source, "--global 1").refuses("limit");
    }
    run(
        "constant int a[2000000000] = {1}; kernel void k(global int *x) { *x = a[*x]; }",
        "--global 1",
    )
    .refuses("limit");
    run("kernel void k(local int *x) { *x = 1; }", "--global 1 --arg x=2000000000")
        .refuses("limit");
}

#[test]
fn a_launch_or_buffer_too_large_for_memory() {
    run(STORE, "--global 4000000000").refuses("limit");
    run(STORE, "--global 4294967296,4294967296,4294967296 --arg x=0").refuses("limit");
    run(STORE, "--global 1 --arg x=random:100000000000").refuses("limit");
    run(STORE, "--global 1 --arg x=7:18446744073709551615").refuses("limit");
    run("kernel void k(image2d_t x) {}", "--global 1 --arg x=zeros:1000000x1000000")
        .refuses("limit");
    let three = "kernel void k(global int *x, global int *y, global int *z) {}";
    run(three, "--global 1 -a x=zeros:5e8 -a y=zeros:5e8 -a z=zeros:5e8")
        .refuses("not enough memory");
    let copy = "kernel void k(global int *x, global int *y) { *y = *x; }";
    run(copy, "--global 1 -a x=uninit:5e8 -a y=uninit:3e8 --json").refuses("not enough memory");
    let sim = Folder::new()
        .with("k.cl", STORE)
        .with("k.sim", "k.cl k 1 1 1 1 1 1 <size=80000000000 fill=1>");
    limited(&sim, "run k.sim").refuses("limit");
}

#[test]
fn a_check_that_runs_out_of_memory_in_mid_launch() {
    let partly_set = "kernel void k(global int4 *x) { int4 v; v.x = 1; *x = v; }";
    run(partly_set, "--global 1 -a x=zeros:1.3e8 --json").refuses("all,-uninitialized");

    // Each page ends up with a stamp for every byte.
    let scattered = "kernel void k(global long16 *x, global int *filler) {
        global long16 *page = x + 32 * get_global_id(0);
        for (int i = 31; i > 10; i -= 2) page[i] = 1;
        *(global char *)page = 1;
    }";
    let flags = "--global 500000 -a x=zeros:16e6 -a filler=zeros:4.3e8 --threads 1 --json";
    run(scattered, flags).refuses("all,-data-race");
}

#[test]
fn buffers_that_leave_no_room_for_their_profile() {
    let folder = Folder::new().with("k.cl", "kernel void k(global int *x, global int *y) {}");
    limited(&folder, "profile k.cl --global 1 -a x=zeros:5e8 -a y=zeros:3.5e8")
        .refuses("not enough memory to profile");
}

#[test]
fn endless_printf() {
    run("kernel void k() { for (;;) printf(\"%999s\\n\", \"again\"); }", "--global 64")
        .refuses("limit");
}

#[test]
fn endless_files() {
    let folder = Folder::new().with("k.cl", STORE);
    for name in ["zero.cl", "zero.sim", "zero.bin"] {
        std::os::unix::fs::symlink("/dev/zero", folder.join(name)).unwrap();
    }
    for line in ["build zero.cl", "run zero.sim", "run k.cl --global 1 --arg x=@zero.bin"] {
        limited(&folder, line).refuses("limit");
    }
}

#[test]
fn damaged_data() {
    let array = npy("'<i4'", "False", "(2,)", &[0; 8]);
    let picture = png(2, 2, png::ColorType::Grayscale, &[1, 2, 3, 4]);
    let nested = format!("{}{}", "[".repeat(4000), "]".repeat(4000));
    for (name, bytes) in [
        ("x.npy", &array[..array.len() - 1]),
        ("x.npy", &array[..20]),
        ("x.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff"),
        ("x.npy", &npy("'<i4'", "False", "(1000000000000,)", &[0; 8])),
        ("x.npy", &npy("'<i4'", "True", "(4294967296, 4294967296, 2)", &[0; 8])),
        ("x.npy", &npy(&nested, "False", "(2,)", &[0; 8])),
        ("x.npy", &picture),
        ("x.png", &picture[..picture.len() - 20]),
        ("x.png", &array),
    ] {
        let folder = Folder::new().with("k.cl", STORE).with(name, bytes);
        limited(&folder, &format!("run k.cl --global 1 --arg x=@{name}")).refuses(name);
    }
    limited(
        &Folder::new().with("k.oclcap", b"oclemu\0C\x01\0\0\0\xff\xff\xff\xff\xff\0\0\0abcd"),
        "run k.oclcap",
    )
    .refuses("k.oclcap");
}

#[test]
fn a_struct_with_very_many_members() {
    let members: Vec<_> = (0..40_000).map(|n| format!("m{n}")).collect();
    let uses = "p->m39999,".repeat(40_000);
    let source = format!(
        "struct s {{ char {}; }}; void f(struct s *p) {{ char a[] = {{ {uses} p->m }}; }}",
        members.join(",")
    );
    run(&source, "--global 1").refuses("no member named `m`");
}

#[test]
fn a_few_tokens_that_make_very_many_instructions() {
    let types: String =
        (1..=11).map(|n| format!("typedef struct {{ T{} a, b; }} T{n};", n - 1)).collect();
    let copies = "*p = *q,".repeat(5000);
    let source = format!(
        "typedef char16 T0; {types} kernel void k(global T11 *p, global T11 *q, int n) {{ n += ({copies} 1); }}"
    );
    run(&source, "--global 1").refuses("limit");
}

#[test]
fn a_private_array_that_a_long_range_fills() {
    let source =
        "kernel void k(global int *x) { int16 a[] = { [0 ... 999999] = 1 }; *x = a[*x].x; }";
    run(source, "--global 1").refuses("private memory");
}

#[test]
fn an_endless_copy_to_one_element() {
    let source = "kernel void k(global int *x) {
        local int tile[4];
        event_t copy = async_work_group_strided_copy(x, tile, 1UL << 60, 0, 0);
        wait_group_events(1, &copy);
    }";
    assert!(run(source, "--global 1 --arg x=0").exits(1).stderr.contains("out-of-bounds"));
}

#[test]
fn a_loop_of_slow_steps_heeds_the_time_limit() {
    for step in [
        "char a[200000]; a[*x] = 1;",
        "event_t copy = async_work_group_copy(tile, x, 50000, 0); wait_group_events(1, &copy);",
        "x[-1] = x[-2];",
    ] {
        let source =
            format!("kernel void k(global int *x, local int *tile) {{ for (;;) {{ {step} }} }}");
        let flags = "--global 256 -a x=zeros:50000 -a tile=50000 --timeout 0.01";
        assert!(run(&source, flags).exits(1).stderr.contains("error[hang]"));
    }
}

#[test]
fn an_access_that_ends_where_its_buffer_starts() {
    let output = run("kernel void k(global int *x) { *x = x[-1]; }", "--global 1");
    assert!(output.exits(1).stderr.contains("reads `x[-1]`"));
}

#[test]
fn a_limit_that_a_launch_reaches_does_not_hide_its_findings() {
    let printing = "for (int i = 0;; i++) printf(\"%4000d\", i);";
    let enqueueing = "for (int i = 0; i < 150000; i++)
        enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{});";
    for rest in [printing, enqueueing] {
        let source = format!("kernel void k(global int *x, int i) {{ x[i] = 1; {rest} }}");
        let folder = Folder::new().with("k.cl", source);
        let run = "run k.cl --global 1 --build-options=-cl-std=CL2.0 --arg x=0 --arg i";
        folder.oclemu(&format!("{run}=1")).exits(1).says("out-of-bounds").says("is the limit");
    }
}
