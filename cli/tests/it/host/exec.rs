//! Statuses, reports, logs and settings.

use std::fs;

use super::opencl::*;
use super::{command, exec, exec_in, with_host};
use crate::support::{Folder, Output};

pub const DOUBLE: &str = "kernel void k(global int *x) { x[get_global_id(0)] *= 2; }";

fn overrun(device: &Device) {
    device.launch(DOUBLE, &[device.buffer(0, &[1, 2, 3])], 4);
}

#[test]
fn a_correct_program_gets_its_results_and_one_line() {
    let output = exec("--require-launch", |device| {
        let x = device.buffer(0, &[1, 2, 3]);
        device.launch(DOUBLE, &[x], 3);
        assert_eq!(device.read(x), [2, 4, 6]);
    });
    assert_eq!(output.exits(0).stderr, "oclemu: 1 launch, no findings\n");
}

#[cfg(unix)]
#[test]
fn one_fault_is_one_finding_across_launches_and_processes() {
    let folder = Folder::new();
    let mut twice = command(&folder, "exec --report out.json");
    twice.args(["sh", "-c", r#"cd / && "$@" && "$@""#, "sh"]);
    with_host(twice, |device| (0..3).for_each(|_| overrun(device))).exits(1).says("6 launches");
    let report = folder.json("out.json");
    assert_eq!(report["launches"], 6);
    assert_eq!(report["findings"].as_array().unwrap().len(), 1);
    assert_eq!(report["findings"][0]["kind"], "out-of-bounds");
    assert_eq!(report["findings"][0]["launches"], 6);
}

#[test]
fn a_kernel_still_reports_when_the_host_exits_at_once() {
    exec("", |device| {
        device.launch(r#"kernel void k() { printf("last words\n"); }"#, &[], 1);
        overrun(device);
    })
    .exits(1)
    .prints("last words")
    .says("out-of-bounds");
}

#[cfg(unix)]
#[test]
fn a_kernel_still_reports_when_the_host_crashes() {
    let folder = Folder::new();
    let crash = |device: &Device| {
        overrun(device);
        std::process::abort();
    };
    exec_in(&folder, "--report out.sarif", crash).exits(134).says("SIGABRT");
    assert_eq!(folder.json("out.sarif")["runs"][0]["results"][0]["ruleId"], "out-of-bounds");
}

#[test]
fn the_programs_own_failure_comes_first() {
    let fail = |device: &Device| {
        overrun(device);
        std::process::exit(7);
    };
    exec("", fail).exits(7).says("1 finding");
}

#[test]
fn the_log_takes_all_of_our_output() {
    let folder = Folder::new();
    assert_eq!(exec_in(&folder, "--log log --trace", overrun).exits(1).stderr, "");
    let log = fs::read_to_string(folder.join("log")).unwrap();
    let expected =
        ["flags: CL_MEM_COPY_HOST_PTR, size: 12", "global_work_size: [4]", "`k`", "1 finding"];
    assert!(expected.iter().all(|text| log.contains(text)), "{log}");
}

#[test]
fn variables_stand_for_flags() {
    let folder = Folder::new();
    let mut command = command(&folder, "exec -D 'PLUS(a, b)=a + b'");
    command.env("OCLEMU_BUILD_OPTIONS", "-DN=40").env("OCLEMU_CHECK", "none");
    let program = |device: &Device| {
        let x = device.buffer(0, &[0]);
        device.launch("kernel void k(global int *x) { x[0] = PLUS(N, 2); x[1] = 0; }", &[x], 1);
        assert_eq!(device.read(x), [42]);
    };
    with_host(command, program).exits(0);
}

#[test]
fn oclgrinds_flags_work() {
    let flags = "--data-races --uninitialized --check-api --uniform-writes --num-threads 1 \
                 --max-errors 5 --max-wgsize 2 --quick";
    let program = |device: &Device| {
        let x = device.buffer(0, &[1; 6]);
        device.launch(DOUBLE, &[x], 6);
        assert_eq!(device.read(x), [2, 2, 1, 1, 2, 2]);
        device.launch("kernel void k(global int *x) { *x = 1; }", &[x], 2);
    };
    exec(flags, program).exits(1).says("same-value-race");
}

#[test]
fn inst_counts_shows_the_profile_after_the_run() {
    let program = |device: &Device| device.launch(DOUBLE, &[device.buffer(0, &[1, 2, 3])], 3);
    exec("--inst-counts --disable-pch", program)
        .exits(0)
        .prints("k: 1 launch, 3 work-items")
        .prints("12 read, 12 written")
        .says("no effect");
}

#[test]
fn a_file_sets_the_limits_and_a_flag_overrides_it() {
    let file = "\u{feff}device-type = \"cpu\"\r\nlocal-mem-size = \"1K\"\r\ncompute-units = 3\r\n";
    let program = |device: &Device| {
        assert_eq!(Device::find(CL_DEVICE_TYPE_GPU), Err(CL_DEVICE_NOT_FOUND));
        assert_eq!(query!(u32, clGetDeviceInfo(device.id, CL_DEVICE_MAX_COMPUTE_UNITS)), 5);
        let kernel = device.kernel("kernel void k() { local int tile[257]; tile[0] = 1; }", &[]);
        assert_eq!(device.try_launch(kernel, 1, &[]), Err(CL_OUT_OF_RESOURCES));
    };
    exec_in(
        &Folder::new().with("card.toml", file),
        "--imitate card.toml --compute-units 5",
        program,
    )
    .exits(0)
    .says("needs 1028 bytes of local memory, but the device has 1024");
}

#[test]
fn exploring_finds_what_another_group_size_breaks() {
    let program = |device: &Device| {
        let source = "kernel void k() { local int tile[256]; tile[get_local_id(0)] = 1; }";
        device.try_launch(device.kernel(source, &[]), 1024, &[]).unwrap();
        device.finish();
    };
    exec("", program).exits(0);
    exec("--explore", program).exits(1).says("out-of-bounds").says("--open-group-size 1024");
    exec("--open-group-size 1024", program).exits(1);
}

#[test]
fn only_the_chosen_launches_are_captured() {
    let folder = Folder::new();
    let thrice = |device: &Device| (0..3).for_each(|_| overrun(device));
    exec_in(&folder, "--capture saved --capture-launches 2", thrice).exits(1);
    assert_eq!(fs::read_dir(folder.join("saved")).unwrap().count(), 1);
    folder.oclemu("run saved/0002-k.oclcap").exits(1).says("out-of-bounds");
    exec("--capture saved --capture-kernel other", thrice).says("chose none of the launches");
}

#[cfg(unix)]
#[test]
fn a_signal_reaches_the_program_and_the_report_is_still_written() {
    let folder = Folder::new();
    let end_through_exec = |device: &Device| {
        overrun(device);
        device.finish();
        // SAFETY: the parent is the `oclemu exec` that this test started.
        unsafe { libc::kill(libc::getppid(), libc::SIGTERM) };
        std::thread::sleep(std::time::Duration::from_secs(60));
    };
    exec_in(&folder, "--report out.json", end_through_exec).exits(143).says("SIGTERM");
    assert_eq!(folder.json("out.json")["findings"][0]["kind"], "out-of-bounds");
}

#[test]
fn every_preset_loads() {
    for preset in ["amd", "cpu", "intel", "mobile", "nvidia"] {
        let check = |device: &Device| {
            let name = query!([u8; 32], clGetDeviceInfo(device.id, CL_DEVICE_NAME));
            assert!(name.starts_with(b"oclemu imitating"));
        };
        exec(&format!("--imitate {preset}"), check).exits(0);
    }
}

fn run(folder: &Folder, line: &str, program: &str) -> Output {
    command(folder, line).arg(program).output().unwrap().into()
}

#[test]
fn a_run_without_a_launch_is_noticed() {
    run(&Folder::new(), "exec", "hostname").exits(0).says("no kernel ran");
    run(&Folder::new(), "exec --require-launch", "hostname").refuses("--require-launch");
}

#[test]
fn bad_settings_are_refused_before_the_program_starts() {
    let folder = Folder::new().with("typo.toml", "local-size = 4");
    let cases = [
        ("--imitate typo.toml", "unknown field `local-size`"),
        ("--imitate nvdia", "not a preset"),
        ("--max-group-size 2048", "the limit is 1024"),
        ("--local-mem-size lots", "expected a size"),
        ("--report no/such/folder.json", "cannot write no/such/folder.json"),
        ("--build-options -nonsense", "unknown build option"),
        ("--leaks --check none", "--leaks needs"),
        ("--source-dir nowhere", "nowhere"),
        ("--dump-spir", "--capture DIR"),
        ("--plugins mine.so", "--report FILE"),
        ("-i --inst-counts", "cannot be used with"),
    ];
    for (flags, message) in cases {
        assert_eq!(run(&folder, &format!("exec {flags}"), "pwd").refuses(message).stdout, "");
    }
    run(&folder, "exec", "./missing").refuses("cannot start ./missing");
}

#[cfg(unix)]
#[test]
fn the_cache_is_private_and_optional() {
    use std::os::unix::fs::PermissionsExt;
    let folder = Folder::new().with("file", "");
    let mode = |path: &str| fs::metadata(folder.join(path)).unwrap().permissions().mode() & 0o777;
    let run_with_home = |home: &str| {
        let mut command = command(&folder, "exec");
        command.env_remove("XDG_CACHE_HOME").env("HOME", folder.join(home));
        with_host(command, overrun).exits(1);
    };
    run_with_home("home");
    assert_eq!(mode("home/.cache/oclemu"), 0o700);
    run_with_home("file/home");

    fs::create_dir_all(folder.join("open/.cache/oclemu")).unwrap();
    fs::set_permissions(folder.join("open/.cache/oclemu"), fs::Permissions::from_mode(0o777))
        .unwrap();
    run_with_home("open");
    assert_eq!(fs::read_dir(folder.join("open/.cache/oclemu")).unwrap().count(), 0);
}

#[cfg(unix)]
#[test]
fn an_installed_platform_reports_by_itself() {
    let folder = Folder::new();
    folder.oclemu("icd install --dir vendors").exits(0).prints("OCL_ICD_VENDORS");
    let mut direct = std::process::Command::new("env");
    direct
        .env("OCL_ICD_VENDORS", folder.join("vendors/"))
        .env("OCLEMU_REPORT", folder.join("r.json"));
    with_host(direct, overrun).exits(0).says("1 launch, 1 finding");
    assert_eq!(folder.json("r.json")["launches"], 1);
    folder.oclemu("icd uninstall --dir vendors").exits(0);
    assert_eq!(fs::read_dir(folder.join("vendors")).unwrap().count(), 0);
}

#[cfg(unix)]
#[test]
fn the_captures_of_two_processes_are_both_kept() {
    let folder = Folder::new();
    let mut twice = command(&folder, "exec --capture saved");
    twice.args(["sh", "-c", r#""$@" && "$@""#, "sh"]);
    with_host(twice, overrun).exits(1);
    assert!(["0001", "0002"].iter().all(|n| folder.join(&format!("saved/{n}-k.oclcap")).exists()));
}

#[test]
fn a_debugged_program_gets_its_report_too() {
    let folder = Folder::new();
    let debug = command(&folder, "debug --report out.json --batch --ex run --ex continue");
    with_host(debug, overrun).exits(1);
    let report = folder.json("out.json");
    assert_eq!(report["launches"], 1);
    assert_eq!(report["findings"][0]["kind"], "out-of-bounds");
}

#[test]
fn a_group_size_for_a_real_device_is_said_to_have_no_effect() {
    // The missing folder ends it before any driver is loaded.
    let output =
        Folder::new().oclemu("exec --on 0 --open-group-size 8 --source-dir missing -- app");
    output.exits(2).says("--open-group-size has no effect on a real device");
}
