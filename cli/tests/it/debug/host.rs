//! Sessions on host programs.

use crate::host::opencl::Device;
use crate::host::{command, with_host};
use crate::support::{Folder, Output};

const DOUBLE: &str = "kernel void k(global int *x) {\n int i = get_global_id(0);\n x[i] *= 2;\n}\n";

fn debug(commands: &str, program: impl FnOnce(&Device)) -> Output {
    let folder = Folder::new().with("script", commands.replace("; ", "\n"));
    with_host(command(&folder, "debug --batch -x script"), program)
}

#[test]
fn a_launch_is_caught_entered_and_changed() {
    let commands = "catch launch k 2; catch clEnqueueReadBuffer; run; print x[0]@3; item 1; step; next; \
                    set var x[i] = 50; backtrace; continue; print x[1]; continue";
    debug(commands, |device| {
        let x = device.buffer(0, &[1, 2, 3]);
        (0..2).for_each(|_| device.launch(DOUBLE, &[x], 3));
        assert_eq!(device.read(x), [4, 100, 12]);
    })
    .exits(0)
    .prints("Catchpoint 1 (launch 2 of k)")
    .prints("$1 = {2, 4, 6}")
    .prints("Kernel entered, work-item (1,0,0)")
    .prints("--- enqueued by the host ---")
    .prints("Catchpoint 2 (call to clEnqueueReadBuffer)")
    .prints("$2 = 100")
    .prints("[Program exited normally]");
}

#[test]
fn a_finding_stops_and_is_shown_once() {
    let output = debug("run; print i; continue", |device| {
        device.launch(DOUBLE, &[device.buffer(0, &[1, 2, 3])], 4)
    });
    let output =
        output.exits(1).prints("Finding (out-of-bounds), work-item (3,0,0)").prints("$1 = 3");
    assert_eq!(output.stderr.matches("error[out-of-bounds]").count(), 1, "{}", output.stderr);
}

#[cfg(unix)]
#[test]
fn the_death_of_a_host_is_told_with_what_never_bound() {
    debug("break missing; run", |_| std::process::abort())
        .prints("Program terminated with signal SIGABRT, Aborted.")
        .prints("Breakpoint 1 (missing) never bound: no program has been built yet.");
}

#[test]
fn quitting_ends_the_host() {
    let output = debug("break k; run", |device| {
        println!("process {}.", std::process::id());
        device.launch(DOUBLE, &[device.buffer(0, &[1])], 1);
    });
    let id = output.stdout.split("process ").nth(1).and_then(|rest| rest.split('.').next());
    assert!(!oclemu_system::exists(id.unwrap().parse().unwrap()));
}

#[test]
fn flags_that_come_too_late_for_a_running_program_are_named() {
    let (id, flags) = (std::process::id(), "--global 4 -DN=1 --threads 1 --leaks");
    let output = Folder::new().oclemu(&format!("debug --attach {id} {flags} --batch --ex help"));
    for flag in ["--global", "-D", "--threads", "--leaks"] {
        let warning = format!("{flag} has no effect on a program that is running");
        assert!(output.stderr.contains(&warning), "{}", output.stderr);
    }
    assert_eq!(output.exits(0).says("still waits").stderr.lines().count(), 5);
}

#[cfg(unix)]
#[test]
fn continue_lets_a_waiting_program_go_on() {
    let folder = Folder::new();
    let mut waiting = crate::host::as_host(command(&folder, "exec --wait"), |device| {
        let x = device.buffer(0, &[1]);
        device.launch(DOUBLE, &[x], 1);
        assert_eq!(device.read(x), [2]);
    });
    let mut waiting = waiting
        .stdout(std::process::Stdio::null())
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    let id = waiting.id();
    let output = folder.oclemu(&format!("debug --attach {id} --batch --ex 'break k' --ex c"));
    if !output.stdout.contains("Breakpoint 1,") {
        waiting.kill().unwrap();
    }
    assert!(waiting.wait().unwrap().success(), "{}{}", output.stdout, output.stderr);
}

#[test]
fn a_flag_for_the_other_kind_of_target_is_named() {
    let folder = Folder::new().with("k.cl", DOUBLE);
    for command in ["debug --batch --ex run", "profile", "diff"] {
        folder
            .oclemu(&format!("{command} --kernel k -- true"))
            .refuses("--kernel has no effect on a host program");
    }
    let output = folder.oclemu("profile k.cl --global 4 --quick");
    output.exits(0).says("--quick has no effect on a launch");
}

#[cfg(target_os = "linux")]
#[test]
fn a_missing_gdb_is_named_with_what_to_do() {
    let folder = Folder::new();
    let mut command = crate::support::command(folder.path());
    command.args(["debug", "--host", "--batch", "--ex", "run", "--", "true"]);
    let output = Output::from(command.env("OCLEMU_GDB", "no-such-gdb").output().unwrap());
    output.refuses("--host needs gdb").says("Install gdb");
}

#[test]
fn only_the_chosen_launches_are_debugged() {
    let folder = Folder::new().with("script", "break k\nrun\ninfo launch\nprint x[0]\ncontinue\n");
    with_host(command(&folder, "debug --launches 3 --batch -x script"), |device| {
        let x = device.buffer(0, &[1]);
        (0..4).for_each(|_| device.launch(DOUBLE, &[x], 1));
    })
    .exits(0)
    .prints("Launch 3 of kernel k")
    .prints("$1 = 4\nContinuing.")
    .prints("[Program exited normally]");
}

#[test]
fn a_script_counts_while_no_kernel_runs() {
    let script = "set $n = 2\nwhile $n\nprintf \"%d \", $n\nset $n--\nend\n";
    let output = Folder::new().with("script", script).oclemu("debug --batch -x script -- true");
    assert_eq!(output.exits(0).stdout, "2 1 ");
}

#[test]
fn the_report_says_how_far_a_debugged_program_came() {
    let folder = Folder::new();
    let run = |commands: &str| {
        let line = format!("debug --batch --report r.json --write-baseline known.json {commands}");
        let output = with_host(command(&folder, &line), |device| {
            device.launch(DOUBLE, &[device.buffer(0, &[1, 2, 3])], 4);
            device.finish();
        });
        assert_eq!(folder.json("known.json")["known"].as_array().unwrap().len(), 1, "{output:?}");
        folder.json("r.json")
    };
    for (commands, finished) in [("--ex run", false), ("--ex run --ex continue", true)] {
        let report = run(commands);
        assert_eq!(report["finished"], finished, "{report}");
        assert_eq!(report["findings"].as_array().unwrap().len(), 1, "{report}");
        assert_eq!(report["findings"][0]["count"], 1, "{report}");
    }
    assert_eq!(run("--ex 'catch clBuildProgram' --ex run")["finished"], false);
    assert_eq!(run("--ex help")["finished"], false);
}

#[test]
fn launches_that_the_debugger_never_saw_are_told_of() {
    let line = "debug --batch --kernels kk --ex 'break k' --ex run";
    with_host(command(&Folder::new(), line), |device| {
        device.launch(DOUBLE, &[device.buffer(0, &[1])], 1)
    })
    .says("no launch of `kk`")
    .says("the debugger saw 0 of 1 launch");
}

#[test]
fn a_line_of_the_host_above_a_kernels_string_is_not_moved_into_it() {
    let host =
        format!("int main() {{\n  setup();\n  const char *source = R\"(\n{DOUBLE})\";\n}}\n");
    let folder = Folder::new().with("main.cpp", host);
    let line = "debug --batch --ex 'break main.cpp:2' --ex 'break main.cpp:4' --ex run";
    with_host(command(&folder, line), |device| device.launch(DOUBLE, &[device.buffer(0, &[1])], 1))
        .prints("line 2 of main.cpp is not in a kernel's text")
        .prints("Breakpoint 2, work-item (0,0,0), k () at main.cpp:5");
}
