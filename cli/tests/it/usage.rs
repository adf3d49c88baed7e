//! The command line itself.

use std::process::Stdio;

use crate::support::{Folder, Output, command, oclemu, repository};

#[test]
fn a_bad_flag_is_named() {
    oclemu("run k.cl --global 1,2,3,4").refuses("--global");
    oclemu("run k.cl --check races").refuses("did you mean `data-race`?");
    oclemu("run k.cl --check all,-uninitialised").refuses("did you mean `uninitialized`?");
    oclemu("run k.cl --check everything").refuses("choose from all, none, ");
    oclemu("run k.cl --timeout 0").refuses("--timeout");
    oclemu("run k.cl --sub-group-size 3").refuses("--sub-group-size");
    oclemu("run k.cl --groups 5-2").refuses("--groups");
}

#[test]
fn a_common_slip_is_explained() {
    for command in ["run k.cl", "build k.cl", "debug k.cl", "exec"] {
        oclemu(&format!("{command} -cl-std=CL2.0")).refuses("--build-options -cl-std=CL2.0");
    }
    oclemu("build kernels/saxpy.cl --build-options -cl-std=CL2.0").exits(0);
    oclemu("debug kernels/saxpy.cl --global 4 -batch").refuses("write --batch");
    oclemu("debug k.cl -ex run").refuses("write --ex");
    oclemu("run k.cl --global 1,024").refuses("thousands");
    oclemu("run k.cl --global 4 4").refuses("640,480");
    oclemu("run k.cl n=4").refuses("--arg n=4");
    oclemu("k.cl --global 4").refuses("oclemu run k.cl");
    oclemu("./app").refuses("oclemu exec -- ./app");
    oclemu("run host.py").refuses("oclemu exec -- python3 host.py");
    #[cfg(unix)]
    oclemu("exec kernels/saxpy.cl").refuses("did you mean `oclemu run kernels/saxpy.cl`?");
    let folder = Folder::new().with("app", b"\x7fELF\x02\x01");
    folder.oclemu("debug app").refuses("oclemu debug -- app");
}

#[test]
fn completions_and_the_manual_know_the_commands() {
    oclemu("completions bash").exits(0).prints("--sub-group-size");
    oclemu("man").exits(0).prints("oclemu\\-run");
}

#[test]
fn colour_follows_the_environment() {
    let stderr = |variables: &[&str]| {
        let mut command = command(repository());
        command.env_remove("NO_COLOR").envs(variables.iter().map(|name| (name, "1")));
        command.args(["run", "kernels/smooth.cl", "--global", "8"]);
        Output::from(command.output().unwrap()).exits(1).stderr
    };
    assert!(!stderr(&[]).contains('\x1b'));
    assert!(stderr(&["CLICOLOR_FORCE"]).contains('\x1b'));
    assert!(!stderr(&["CLICOLOR_FORCE", "NO_COLOR"]).contains('\x1b'));
}

#[test]
fn a_closed_pipe_is_no_error() {
    for line in [
        "run kernels/saxpy.cl --global 1024",
        "run kernels/saxpy.cl --global 1024 --json",
        "run kernels/scan.sim",
        "profile kernels/scan.sim",
        "build kernels/saxpy.cl -E",
        "completions zsh",
        "--help",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = command(repository());
        command.args(line.split(' ')).stdout(writer).stderr(Stdio::piped());
        assert_eq!(Output::from(command.output().unwrap()).exits(0).stderr, "", "{line}");
    }
}

#[test]
fn run_takes_its_results_flags_from_the_variables_of_exec() {
    let folder = Folder::new().with("k.cl", "#warning old\nkernel void k() {}");
    let run = |strict: &str| {
        let mut command = command(folder.path());
        command.env("OCLEMU_STRICT", strict).env("OCLEMU_REPORT", "r.json");
        Output::from(command.args(["run", "k.cl", "--global", "1"]).output().unwrap())
    };
    run("0").exits(0);
    run("1").exits(1);
    assert_eq!(folder.json("r.json")["warnings"][0]["kind"], "compiler");
}
