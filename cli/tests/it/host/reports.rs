//! What a host program's report says beyond the findings, and the choice of launches.

use opencl_sys::*;

use super::opencl::*;
use super::{exec, exec_in};
use crate::support::Folder;

const SHIFT: &str = "kernel void k(global int *x) { x[get_global_id(0) + 1] = 1; }";

/// Only the second launch writes past its buffer.
fn three_launches(device: &Device) {
    let x = device.buffer(0, &[0; 4]);
    for items in [3, 4, 2] {
        device.launch(SHIFT, &[x], items);
    }
    assert_eq!(device.read(x), [0, 1, 1, 1]);
}

#[test]
fn a_finding_leads_to_its_launch_and_its_generated_source() {
    let folder = Folder::new();
    let output = exec_in(&folder, "--report r.json --save-sources saved", three_launches);
    output.exits(1).says("launch 2: global size 4").says("oclemu debug --launches 2 ");
    let finding = &folder.json("r.json")["findings"][0];
    assert_eq!([&finding["launch"], &finding["global"][0]], [2, 4]);
    let mut functions = finding["host"].as_array().unwrap().iter().map(|it| &it["function"]);
    assert!(functions.any(|name| name.as_str().unwrap().ends_with("three_launches")), "{finding}");
    assert_eq!(std::fs::read_to_string(finding["file"].as_str().unwrap()).unwrap(), SHIFT);
}

#[test]
fn only_the_chosen_launches_are_checked() {
    exec("--launches 1,3-", three_launches).exits(0).says("3 launches (2 checked), no findings");
    exec("--launches 2,7", three_launches).exits(1).says("there is no launch 7");
    exec("--kernels k", three_launches).exits(1);
    exec("--kernels kk", three_launches).exits(0).says("no launch of `kk` was checked");
}

#[test]
fn an_unchecked_launch_still_records_what_it_sets() {
    let program = |device: &Device| {
        let x = device.unset_buffer(2);
        device.launch("kernel void k(global int *x) { x[0] = 1; }", &[x], 1);
        device.launch("kernel void k(global int *x) { if (x[0]) x[0] = 2; }", &[x], 1);
        device.launch("kernel void k(global int *x) { if (x[1]) x[0] = 3; }", &[x], 1);
        device.finish();
    };
    exec("--launches 2", program).exits(0);
    exec("--launches 3", program).exits(1).says("uninitialized");
}

#[test]
fn what_failed_is_in_the_summary_and_the_report() {
    let program = |device: &Device| {
        let broken = device.program("kernel void k() {\n missing = 1;\n}");
        assert_eq!(device.build(broken, ""), CL_BUILD_PROGRAM_FAILURE);
        let unready = device.kernel(SHIFT, &[]);
        for _ in 0..2 {
            assert_eq!(device.try_launch(unready, 1, &[]), Err(CL_INVALID_KERNEL_ARGS));
        }
        device.launch("kernel void k() {}", &[], 1);
    };
    let folder = Folder::new();
    let summary = "1 launch, no findings, 2 warnings, 1 failed build, 2 refused launches";
    exec_in(&folder, "--report r.json", program).exits(0).says(summary);
    let report = folder.json("r.json");
    assert_eq!([&report["failed_builds"], &report["refused_launches"]], [1, 2]);
    let [build, call] = [0, 1].map(|index| &report["warnings"][index]);
    assert_eq!([&build["kind"], &call["kind"]], ["failed-build", "failed-call"]);
    assert_eq!([&build["line"], &call["count"]], [2, 2]);
    exec("--strict", program).exits(1);
}

#[test]
fn a_baseline_knows_generated_text_after_an_edit() {
    let program = |device: &Device| {
        let title = std::env::var_os("OCLEMU_BASELINE").map_or("", |_| "// A title.\n");
        device.launch(&format!("{title}{SHIFT}"), &[device.buffer(0, &[0])], 1);
    };
    let folder = Folder::new();
    exec_in(&folder, "--write-baseline known.json", program).exits(1);
    exec_in(&folder, "--baseline known.json", program).exits(0).says("1 silenced");
}

#[cfg(unix)]
#[test]
fn every_finding_outlives_a_process_that_is_killed() {
    let folder = Folder::new();
    let output = exec_in(&folder, "--report r.json", |device| {
        let x = device.buffer(0, &[0]);
        for index in 1..=20 {
            device.launch(&format!("kernel void k(global int *x) {{ x[{index}] = 1; }}"), &[x], 1);
        }
        device.finish();
        oclemu_system::kill_self();
    });
    output.exits(137).says("20 launches, 20 findings; cut short");
}

#[cfg(unix)]
#[test]
fn a_process_that_outlives_the_program_makes_the_run_incomplete() {
    let output = exec("--strict", |_| {
        let session = std::path::PathBuf::from(std::env::var_os("OCLEMU_SESSION").unwrap());
        // SAFETY: the child only waits for `exec` to end, without holding its output open.
        unsafe {
            if libc::fork() == 0 {
                libc::alarm(60);
                (1..1024).for_each(|file| _ = libc::close(file));
                while session.exists() {
                    libc::usleep(10_000);
                }
                libc::_exit(0);
            }
        }
    });
    output.exits(2).says("cut short: the program left a process running");
}

#[cfg(target_os = "linux")]
#[test]
fn a_log_that_cannot_be_written_goes_on_in_standard_error() {
    exec("--log /dev/full", three_launches).exits(1).says("cannot write the log").says("`x[4]`");
}

#[cfg(unix)]
#[test]
fn a_partial_run_drops_nothing_from_a_baseline() {
    let folder = Folder::new();
    let known = || folder.json("known.json")["known"].as_array().unwrap().len();
    let program = |device: &Device| match super::is_fixed() {
        true => device.launch("kernel void k() {}", &[], 1),
        false => three_launches(device),
    };
    exec_in(&folder, "--write-baseline known.json", program).exits(1);
    exec_in(&folder, "--write-baseline known.json --launches 1", program).exits(0);
    assert_eq!(known(), 1);
    folder.oclemu("exec --write-baseline known.json -- sh -c 'kill $$'").exits(143);
    assert_eq!(known(), 1);
    folder.oclemu("exec --write-baseline known.json -- true").exits(0);
    assert_eq!(known(), 1);
    let mut fixed = super::command(&folder, "exec --write-baseline known.json");
    fixed.env(super::IS_FIXED, "1");
    super::with_host(fixed, program).exits(0);
    assert_eq!(known(), 0);
}

#[test]
fn the_notice_of_further_warnings_follows_those_that_are_shown() {
    let output = exec("", |device| {
        let source = "#warning a\n#warning b\n#warning c\n#warning d\nkernel void k() {}";
        device.launch(source, &[], 1);
        device.finish();
    });
    let (shown, _) = output.stderr.split_once("further compiler warnings").unwrap();
    assert_eq!(shown.matches("warning[compiler").count(), 3, "{}", output.stderr);
}

#[test]
fn silenced_warnings_are_not_announced() {
    let folder = Folder::new().with("rules", "compiler/unused-value *\n");
    let output = exec_in(&folder, "--suppressions rules", |device| {
        let source = "#warning a\n#warning b\n#warning c\nkernel void k(global int *x) { x + 1; }";
        device.launch(source, &[device.buffer(0, &[0])], 1);
        device.finish();
    });
    let output = output.exits(0).says("(1 silenced), 3 warnings");
    assert!(!output.stderr.contains("further"), "{}", output.stderr);
}

#[test]
fn a_capture_keeps_the_pointers_that_an_earlier_launch_stored() {
    let folder = Folder::new();
    let output = exec_in(&folder, "--capture saved", |device| {
        let buffers = [device.buffer(0, &[0; 2]), device.buffer(0, &[7, 0])];
        for body in ["*slot = (ulong)(values + 1);", "*(global int *)*slot = values[0] + 1;"] {
            let source =
                format!("kernel void k(global ulong *slot, global int *values) {{ {body} }}");
            device.launch(&source, &buffers, 1);
        }
        assert_eq!(device.read(buffers[1]), [7, 8]);
    });
    output.exits(0);
    let version = |name| std::fs::read(folder.join(name)).unwrap()[8];
    assert_eq!([version("saved/0001-k.oclcap"), version("saved/0002-k.oclcap")], [1, 4]);
    assert_eq!(folder.oclemu("run saved/0002-k.oclcap --json").exits(0).buffer("values"), [7., 8.]);
}

#[cfg(unix)]
#[test]
fn a_finding_is_shown_once_even_if_the_program_hides_its_standard_error() {
    const HIDES: &str = "TEST_HIDES_STDERR";
    let program = |device: &Device| {
        if std::env::var_os(HIDES).is_some() {
            let file = std::fs::File::create("hidden").unwrap();
            // SAFETY: both files are open.
            unsafe { libc::dup2(std::os::fd::AsRawFd::as_raw_fd(&file), libc::STDERR_FILENO) };
        }
        three_launches(device);
    };
    let folder = Folder::new();
    for hides in [false, true] {
        let mut command = super::command(&folder, "exec");
        command.envs(hides.then_some((HIDES, "1")));
        let stderr = super::with_host(command, program).exits(1).stderr;
        assert_eq!(stderr.matches("error[out-of-bounds]").count(), 1, "{stderr}");
        assert_eq!(stderr.contains("redirected its standard error"), hides, "{stderr}");
    }
}
