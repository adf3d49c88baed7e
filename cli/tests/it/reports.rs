//! Warnings, baselines, unused rules and the report's file, for one launch.

use crate::support::Folder;

const SHIFT: &str = "kernel void k(global int *a) {\n    a[get_global_id(0) + 1] = 1;\n}\n";
const RUN: &str = "run k.cl --global 4 --arg a=zeros:4";

#[test]
fn a_baseline_survives_moved_lines_and_lets_new_faults_through() {
    let folder = Folder::new().with("k.cl", SHIFT);
    folder.oclemu(&format!("{RUN} --write-baseline known.json")).exits(1);
    let moved = format!("// A title.\n\n{}", SHIFT.replace("    a[get", "\ta[ get"));
    let folder = folder.with("k.cl", &moved);
    folder.oclemu(&format!("{RUN} --baseline known.json")).exits(0).prints("1 silenced");

    for (added, line) in [("a[9] = 2;", 5), ("a[get_global_id(0) + 1] = 1;", 5)] {
        let edited = Folder::new().with("k.cl", moved.replace("}", &format!("{added}\n}}")));
        let known = folder.join("known.json");
        let flags = "--check out-of-bounds --json --baseline";
        let json = edited.oclemu(&format!("{RUN} {flags} '{}'", known.display())).exits(1).json();
        assert_eq!(json["findings"].as_array().unwrap().len(), 1, "{added}");
        assert_eq!(json["findings"][0]["line"], line, "{added}");
    }
}

#[test]
fn a_baseline_that_cannot_be_read_is_refused() {
    let folder = Folder::new().with("k.cl", SHIFT).with("report.json", r#"{"version": 1}"#);
    let folder = folder.with("later.json", r#"{"version": 2, "known": 0}"#);
    folder.oclemu(&format!("{RUN} --baseline absent.json")).refuses("cannot read absent.json");
    folder.oclemu(&format!("{RUN} --baseline report.json")).refuses("--write-baseline wrote");
    folder.oclemu(&format!("{RUN} --baseline later.json")).refuses("version 2");
}

#[test]
fn a_rule_that_matches_nothing_is_a_warning() {
    let folder = Folder::new().with("k.cl", SHIFT).with("rules", "* k()\ndata-race k.cl:9\n");
    let line = format!("{RUN} --suppressions rules --json");
    let json = folder.oclemu(&line).exits(0).says("`data-race k.cl:9` at rules:2").json();
    assert_eq!(json["warnings"].as_array().unwrap().len(), 1);
    assert_eq!(json["warnings"][0]["kind"], "unused-suppression");
    folder.oclemu(&format!("{line} --strict")).exits(1);
    folder.oclemu(&format!("{line} --strict --check all,-data-race")).exits(0);
}

#[test]
fn a_compilers_warning_is_in_the_report_and_can_be_silenced() {
    let source = "#warning slow path\nkernel void k(global int *a) {}\n";
    let folder = Folder::new().with("k.cl", source).with("rules", "compiler k.cl:1");
    let json = folder.oclemu(&format!("{RUN} --json")).exits(0).says("slow path").json();
    assert_eq!(json["warnings"][0]["kind"], "compiler");
    assert_eq!(json["warnings"][0]["line"], 1);
    folder.oclemu(&format!("{RUN} --strict")).exits(1);
    for flags in ["--suppressions rules", "--check all,-compiler"] {
        let output = folder.oclemu(&format!("{RUN} --strict {flags}")).exits(0);
        assert_eq!(output.stderr, "");
    }
}

#[test]
fn a_failed_run_replaces_the_report_of_a_clean_one() {
    let folder = Folder::new().with("k.cl", "kernel void k(global int *a) {\n b = 1;\n}");
    let folder = folder.with("r.json", r#"{"findings": [], "finished": true}"#);
    folder.oclemu(&format!("{RUN} --report r.json")).exits(2);
    let report = folder.json("r.json");
    assert_eq!([&report["failed_builds"], &report["warnings"][0]["line"]], [1, 2]);
    assert_eq!(report["finished"], false);
}

#[test]
fn no_output_overwrites_an_input() {
    let source = format!("#include \"part.inc\"\n{SHIFT}");
    let folder = Folder::new().with("k.cl", &source).with("part.inc", "").with("a.csv", "1,2");
    for flags in ["--report k.cl", "--write-baseline ./part.inc", "--report a.csv"] {
        let line = format!("run k.cl --global 1 --arg a=@a.csv {flags}");
        folder.oclemu(&line).refuses("would overwrite");
    }
    std::fs::hard_link(folder.join("k.cl"), folder.join("link.json")).unwrap();
    for line in [
        "run k.cl --global 1 --report link.json",
        "run k.cl --global 1 --baseline a.csv --report a.csv",
        "profile k.cl --global 1 --html k.cl",
        "profile k.cl --global 1 --arg a=@a.csv --lcov a.csv",
        "profile --timeline a.csv -- cat a.csv",
        "diff k.cl --global 1 --record k.cl",
        "devices --toml k.cl",
    ] {
        folder.oclemu(line).refuses("would overwrite");
    }
    folder.oclemu(&format!("{RUN} --report r --write-baseline ./r")).refuses("both name");
    assert_eq!(std::fs::read_to_string(folder.join("k.cl")).unwrap(), source);
}

#[test]
fn a_faulty_access_is_given_in_bytes() {
    let json = Folder::new().with("k.cl", SHIFT).oclemu(&format!("{RUN} --json")).exits(1).json();
    let expected = serde_json::json!({"object": "a", "object_size": 16, "offset": 16, "size": 4});
    assert_eq!(json["findings"][0]["memory"], expected);
}

#[cfg(target_os = "linux")]
#[test]
fn a_run_that_is_out_of_memory_says_so_and_leaves_no_clean_report() {
    let source = format!("kernel void k(global int *a) {{ {} }}", "a[0] += a[1];".repeat(1 << 20));
    let folder = Folder::new().with("k.cl", source).with("r.json", r#"{"finished": true}"#);
    let mut shell = std::process::Command::new("sh");
    let script = format!("ulimit -d 100000; exec \"$0\" {RUN} --report r.json");
    shell.current_dir(folder.path()).args(["-c", &script, env!("CARGO_BIN_EXE_oclemu")]);
    crate::support::Output::from(shell.output().unwrap()).refuses("out of memory");
    assert_eq!(folder.json("r.json")["finished"], false);
}

#[test]
fn visual_studio_gets_the_form_that_it_links() {
    let folder = Folder::new()
        .with("k.cl", "kernel void k(global int *x) {\n  /*é*/ x[4] = 1;\n}")
        .with("bad.cl", "kernel void k() { y = 1; }");
    let start = |file| oclemu_source::real_path(folder.join(file)).unwrap().display().to_string();
    let output = folder.oclemu("run k.cl --global 1 --arg x=zeros:4 --message-format msvc");
    let output = output.exits(1).says(&format!("{}(2,9): error out-of-bounds: ", start("k.cl")));
    output.says(&format!("{}(1,27): note: ", start("k.cl")));
    let output = folder.oclemu("build bad.cl --message-format msvc");
    output.refuses(&format!("{}(1,19): error: ", start("bad.cl")));
}

#[test]
fn a_kind_in_brackets_silences_that_kind_alone() {
    for (comment, status) in [
        ("ignore(data-race)", 1),
        ("ignore[data-race]", 1),
        ("ignore: data-race", 1),
        ("ignore(data-race, out-of-bounds)", 0),
        ("ignore (the buffer is padded)", 0),
    ] {
        let source = SHIFT.replace("1;", &format!("1; // oclemu: {comment}"));
        Folder::new().with("k.cl", source).oclemu(RUN).exits(status);
    }
}

#[test]
fn a_run_that_could_not_see_a_fault_does_not_take_it_for_fixed() {
    let folder = Folder::new().with("k.cl", SHIFT).with("rules", "out-of-bounds k()");
    let update = format!("{RUN} --write-baseline known.json");
    let known = || folder.json("known.json")["known"].as_array().unwrap().len();
    folder.oclemu(&update).exits(1);
    for flags in ["--check data-race", "--local 1 --groups 0"] {
        folder.oclemu(&format!("{update} {flags}")).exits(0);
        assert_eq!(known(), 1, "{flags}");
        folder.oclemu(&format!("{RUN} {flags} --strict --suppressions rules")).exits(0);
    }
    folder.oclemu("exec --write-baseline known.json -- ./absent").refuses("cannot start");
    assert_eq!(known(), 1);
    folder.oclemu(&update.replace("zeros:4", "zeros:5")).exits(0);
    assert_eq!(known(), 0);
}

#[test]
fn no_command_writes_over_a_header_whatever_its_name() {
    let folder = Folder::new().with("k.cl", "#include \"body.txt\"\n").with("body.txt", SHIFT);
    for flag in ["run --report", "profile --html", "profile --lcov", "diff --record"] {
        folder.oclemu(&format!("{flag} body.txt k.cl --global 4")).refuses("which is an input");
        assert_eq!(std::fs::read_to_string(folder.join("body.txt")).unwrap(), SHIFT);
    }
}

#[test]
fn an_output_that_cannot_be_written_is_refused_before_the_run() {
    let folder = Folder::new().with("k.cl", SHIFT);
    let output = folder.oclemu(&format!("{RUN} --write-baseline absent/known.json"));
    assert_eq!(output.refuses("cannot write").stdout, "");
    folder.oclemu("profile absent.cl --global 1 --lcov new.info").refuses("absent.cl");
    assert!(!folder.join("new.info").exists());
}
