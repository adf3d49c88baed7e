//! What `oclemu run` reports, and how a launch is bounded.

use serde_json::json;

use crate::support::Folder;

const SCALE: &str = "kernel void scale(global float *y) {
    size_t i = get_global_id(0);
    y[i] = 2.5f * i;
}";

fn with(source: &str) -> Folder {
    Folder::new().with("k.cl", source)
}

#[test]
fn json_is_one_object_with_findings_and_buffers() {
    let json = with(SCALE).oclemu("run k.cl --global 8 --arg y=zeros:3 --json").exits(1).json();
    assert_eq!((&json["version"], &json["kernel"]), (&json!(1), &json!("scale")));
    assert_eq!((&json["buffers"], &json["printf"]), (&json!({"y": [0.0, 2.5, 5.0]}), &json!("")));
    let [finding] = json["findings"].as_array().unwrap().as_slice() else { panic!("{json}") };
    let fields = ["kind", "file", "line", "column", "work_item", "count"].map(|it| &finding[it]);
    assert_eq!(json!(fields), json!(["out-of-bounds", "k.cl", 3, 5, [3, 0, 0], 5]));
}

#[test]
fn json_spells_what_it_lacks_and_holds_printf() {
    let folder = with("kernel void k(global float *x) { printf(\"%d\\n\", 7); }");
    let json = folder.oclemu("run k.cl --global 1 --arg x=nan,inf,-inf --json").exits(0).json();
    assert_eq!(json["buffers"]["x"], json!(["nan", "inf", "-inf"]));
    assert_eq!(json["printf"], "7\n");
}

#[test]
fn the_range_follows_the_flags_and_the_kernel() {
    let local = |source, flags| with(source).oclemu(&format!("run k.cl --json {flags}"));
    assert_eq!(local(SCALE, "--global 1000").json()["local"], json!([250]));
    assert_eq!(local(SCALE, "--global 2 --offset 1 -a y=0:3").buffer("y"), [0., 2.5, 5.]);
    assert_eq!(
        local(SCALE, "--global 4 --local 1 --groups 1,3 -a y=0:4").buffer("y"),
        [0., 2.5, 0., 7.5]
    );
    local(SCALE, "").refuses("--global");
    local(SCALE, "--global 0").refuses("no work-items");
    local(SCALE, "--global 10 --local 4").refuses("does not divide");
    local(SCALE, "--global 8 --local 2,2").refuses("more dimensions");
    local(SCALE, "--global 2048 --local 2048").refuses("1,024");
    local(SCALE, "--global 8 --groups 1").refuses("has 1 group");

    let fixed = "__attribute__((reqd_work_group_size(4, 1, 1))) kernel void k() {}";
    assert_eq!(local(fixed, "--global 8").json()["local"], json!([4]));
    local(fixed, "--global 8 --local 8").refuses("requires the local size 4");
}

#[test]
fn several_kernels_are_listed() {
    let folder = with("kernel void a(global const int *x) {} kernel void b(uint n) {}");
    folder.oclemu("run k.cl --global 1").refuses("a(global const int *x)\n  b(uint n)");
    folder.oclemu("run k.cl --global 1 --kernel c").refuses("no kernel named `c`");
    folder.oclemu("run k.cl --global 1 --kernel b").exits(0);
}

#[test]
fn a_finding_can_be_silenced_or_saved() {
    let line = "run k.cl --global 4 --arg y=0:3";
    let commented = SCALE.replace("* i;", "* i; // oclemu: ignore out-of-bounds");
    with(&commented).oclemu(line).exits(0).prints("no findings (1 silenced)");

    let folder = with(SCALE).with("known.txt", "out-of-bounds k.cl:3\n").with("bad.txt", "oob *");
    folder.oclemu(&format!("{line} --suppressions known.txt")).exits(0).prints("1 silenced");
    folder.oclemu(&format!("{line} --suppressions bad.txt")).refuses("bad.txt:1");
    folder.oclemu(&format!("{line} --report k.sarif")).exits(1);
    assert!(std::fs::read_to_string(folder.join("k.sarif")).unwrap().contains("\"startLine\": 3"));
}

#[test]
fn a_findings_command_stops_the_debugger_there() {
    let folder = Folder::new().with("it's here/k.cl", SCALE);
    let output = folder.oclemu("run \"it's here/k.cl\" --global 4 --arg y=0:3").exits(1);
    let command = output.stderr.lines().find_map(|line| line.trim().strip_prefix("oclemu "));
    folder.oclemu_with_input(command.unwrap(), "print i\n").prints("$1 = 3");
}

#[test]
fn max_findings_stops_the_launch() {
    let folder = with("kernel void k(global int *x) {\nx[1] = 0;\nx[2] = 0;\nx[3] = 0;\n}");
    let output = folder.oclemu("run k.cl --global 1 --arg x=0 --max-findings 2 --json").exits(1);
    assert_eq!(output.says("--max-findings").json()["findings"].as_array().unwrap().len(), 2);
}

const ENDLESS: &str =
    "kernel void k(global ulong *x) {\n  for (ulong i = 0; i < 1L << 60; i++) x[0] += i;\n}";

#[test]
fn a_timeout_names_the_line() {
    let json = with(ENDLESS).oclemu("run k.cl --global 1 --timeout 0.2 --json").exits(1).json();
    assert_eq!(
        json!([json["findings"][0]["kind"], json["findings"][0]["line"]]),
        json!(["hang", 2])
    );
}

#[test]
fn a_timeout_between_short_groups_is_a_hang_too() {
    let output = with("kernel void k() {\n}")
        .oclemu("run k.cl --global 65536,65536 --local 1 --timeout 0.05 --json");
    assert_eq!(output.exits(1).json()["findings"][0]["kind"], "hang");
}

#[cfg(target_os = "linux")]
#[test]
fn ctrl_c_names_the_line() {
    let output = interrupt(&with(ENDLESS), "run k.cl --global 1", "INT");
    output.exits(2).says("interrupted").says("k.cl:2");
}

#[cfg(target_os = "linux")]
const FAULTY_AND_ENDLESS: &str =
    "kernel void k(global uint *x) { x[9] = atomic_inc(x); for (ulong i = 0; ; i++) *x = i; }";

#[cfg(target_os = "linux")]
#[test]
fn a_signal_in_a_variation_keeps_what_all_the_runs_have_found() {
    let folder = with(
        "kernel void k(global uint *x) {
             uint size = get_max_sub_group_size();
             x[9] = 1;
             if (size == 16) x[8] = 1;
             for (ulong i = 0; size == 64; i++) *x = i;
         }",
    );
    let line = "run k.cl --global 64 --local 64 -a x=0 --check out-of-bounds --explore --json";
    let output = interrupt(&folder, line, "TERM").exits(143).says("stopped in run 2 of");
    let json = output.says("k.cl:5").json();
    let lines = json["findings"].as_array().unwrap().iter().map(|it| &it["line"]);
    assert_eq!((json!(Vec::from_iter(lines)), &json["finished"]), (json!([3, 4]), &json!(false)));
}

#[cfg(target_os = "linux")]
#[test]
fn an_interrupted_profile_says_so() {
    let line = "profile k.cl --global 1 -a x=0 --json";
    let json = interrupt(&with(FAULTY_AND_ENDLESS), line, "TERM").exits(143).json();
    assert_eq!(json["findings"][0]["kind"], "out-of-bounds");
    assert_eq!(json["finished"], false);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_under_standard_output_loses_no_finding() {
    let folder = with("kernel void k(global int *x) { x[9] = printf(\"text\"); }");
    let mut command = crate::support::command(folder.path());
    command.args("run k.cl --global 1 -a x=0 --report r.json".split(' '));
    let output = command.stdout(std::fs::File::create("/dev/full").unwrap()).output().unwrap();
    crate::support::Output::from(output).refuses("standard output").says("error[out-of-bounds]");
    assert_eq!(folder.json("r.json")["findings"][0]["kind"], "out-of-bounds");
}

#[cfg(target_os = "linux")]
#[test]
fn a_signal_keeps_what_the_launch_has_found() {
    for (signal, status, flags) in [("TERM", 143, ""), ("HUP", 129, ""), ("INT", 2, "--explore")] {
        let folder = with(FAULTY_AND_ENDLESS);
        let line = format!("run k.cl --global 1 -a x=0 --report r.json {flags}");
        let output = interrupt(&folder, &line, signal);
        output.exits(status).says("error[out-of-bounds]");
        let report = folder.json("r.json");
        assert_eq!(report["findings"][0]["kind"], "out-of-bounds");
        assert_eq!(report["finished"], false);
    }
}

/// Sends a signal to a command once its launch is running.
#[cfg(target_os = "linux")]
pub fn interrupt(folder: &Folder, line: &str, signal: &str) -> crate::support::Output {
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};
    let mut command = crate::support::command(folder.path());
    command.args(line.split_whitespace()).args(["--timeout", "60"]);
    // SAFETY: a forked child may make that call. Under `nohup` it would inherit an ignored signal.
    unsafe { command.pre_exec(|| Ok(_ = libc::signal(libc::SIGHUP, libc::SIG_DFL))) };
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let pid = child.id().to_string();
    // A fifth of a second of CPU time is well past the build.
    let ticks = || -> u64 {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
        if stat.contains(") Z") {
            u64::MAX
        } else {
            stat.split(' ').nth(13).unwrap().parse().unwrap()
        }
    };
    while ticks() < 20 {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    Command::new("sh").args(["-c", "kill -$0 $1", signal, &pid]).status().unwrap();
    child.wait_with_output().unwrap().into()
}

#[test]
fn the_extremes_leave_out_padding_and_unset_values() {
    let source =
        "kernel void k(global float3 *v, global int *x) { v->xyz = (float3)(5, 6, 7); x[1] = 9; }";
    let output =
        Folder::new().with("k.cl", source).oclemu("run k.cl --global 1 -a v=zeros:1 -a x=uninit:3");
    output.exits(0).prints("min 5, max 7").prints("min 9, max 9");
}

#[test]
fn max_findings_gives_the_same_ones_on_any_threads() {
    // Each line faults in one group. The early groups are slow, and their lines come last.
    let faults = (0..16).rev().map(|group| format!("if (g == {}) x[9] = 0;\n", group * 16));
    let folder = with(&format!(
        "kernel void k(global int *x, int n) {{\nuint g = get_group_id(0), h = g;\n\
         for (int i = 0; g < 8 && i < n; i++) h = h * 3 + 1;\nif (h == 999) printf(\"?\");\n{}}}",
        String::from_iter(faults)
    ));
    for threads in [1, 2, 8] {
        let launch = "k.cl --global 16384 --local 64 --arg x=0 --arg n=2000";
        let output =
            folder.oclemu(&format!("run {launch} --max-findings 3 --threads {threads} --json"));
        let json = output.exits(1).json();
        let findings = json["findings"].as_array().unwrap().iter();
        let found: Vec<_> = findings.map(|it| json!([it["line"], it["count"]])).collect();
        assert_eq!(json!(found), json!([[18, 64], [19, 64], [20, 64]]), "{threads} threads");
    }
}

#[test]
fn a_skipped_declaration_is_unset_in_each_iteration() {
    let jumps = [
        "if (i == 1) goto use; int v = 5; use: if (v == 5) x[0]++;",
        "if (i == 1) goto use; { int v[2] = {5, 5}; use: if (v[x[1]] == 5) x[0]++; }",
        "switch (i) { case 0:; int v = 5; case 1: if (v == 5) x[0]++; }",
    ];
    let run = |body: &str| {
        let kernel =
            format!("kernel void k(global int *x) {{ for (int i = 0; i < 2; i++) {{ {body} }} }}");
        with(&kernel).oclemu("run k.cl --global 1 --arg x=0,0")
    };
    for body in jumps {
        run(body).exits(1).says("error[uninitialized]");
    }
    // The variable lives as long as its block runs, so here it keeps its value.
    run("int n = 0; again: if (n++) goto use; int v = 5; use: if (v == 5 && n < 2) goto again;")
        .exits(0);
}

#[test]
fn an_overflow_of_known_values_shows_them_in_the_order_of_the_source() {
    let source = "kernel void k(global int *x) { int a = 31; *x = a + 2147483633; }";
    let output = Folder::new().with("k.cl", source).oclemu("run k.cl --global 1");
    output.exits(1).says("31 + 2147483633 does not fit");
}
