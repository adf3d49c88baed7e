//! A sample of every version of every format opens. So that no version goes without one, the version
//! after the last sample must be unknown.

use oclemu_frontend::{BinaryError, Program};

use crate::support::{Folder, repository};

/// Each with the name of a buffer and its first values after the launch, in the order of the versions.
const CAPTURES: &[(&str, &str, &[f64])] = &[
    ("cli/tests/it/released/capture-1.oclcap", "out", &[4., 6., 8., 10.]),
    ("cli/tests/it/host/samples/format-2.oclcap", "sum", &[42.]),
    ("conformance/diff/recorded/linked_list.oclcap", "sum", &[72.]),
    ("cli/tests/it/released/capture-4.oclcap", "values", &[7., 8.]),
];
const BINARIES: &[&str] =
    &["frontend/tests/it/samples/format-1.bin", "cli/tests/it/spirv/samples/format-2.bin"];

const BASELINE_1: &str = r#"{"version": 1, "known": [
    {"file": "k.cl", "function": "k", "kind": "out-of-bounds", "code": ["x[1]"], "count": 1}
]}"#;
/// All that `devices --toml` wrote in 0.1.0.
const DEVICE_0_1_0: &str = r#"device-type = "cpu"
device-name = "pthread"
platform-name = "Portable Computing Language"
vendor = "AuthenticAMD"
compute-units = 2
max-group-size = 128
global-mem-size = 23126052864
max-alloc-size = 8589934592
local-mem-size = 1048576
constant-mem-size = 1048576
"#;

fn read(path: &str) -> Vec<u8> {
    std::fs::read(repository().join(path)).unwrap()
}

/// Captures and program binaries have their version in the same place.
fn with_version(mut file: Vec<u8>, version: usize) -> Vec<u8> {
    file[8..12].copy_from_slice(&(version as u32).to_le_bytes());
    file
}

#[test]
fn every_version_of_a_capture_runs() {
    for (index, &(path, buffer, values)) in CAPTURES.iter().enumerate() {
        assert_eq!(read(path), with_version(read(path), index + 1), "{path}");
        let folder = Folder::new().with("k.oclcap", read(path));
        assert_eq!(folder.oclemu("run k.oclcap --json").exits(0).buffer(buffer), values);
    }
    let next = with_version(read(CAPTURES[0].0), CAPTURES.len() + 1);
    Folder::new().with("k.oclcap", next).oclemu("run k.oclcap").refuses("but this oclemu reads");
}

#[test]
fn a_devices_recorded_results_are_kept() {
    let json = crate::support::oclemu(&format!("diff {} --json", CAPTURES[0].0)).exits(0).json();
    assert_eq!([&json["verdict"], &json["platform"]], ["identical", "Portable Computing Language"]);
}

#[test]
fn every_version_of_a_program_binary_loads() {
    for (index, path) in BINARIES.iter().enumerate() {
        assert_eq!(read(path), with_version(read(path), index + 1), "{path}");
        assert!(!Program::from_binary(&read(path)).unwrap().module(0).functions.is_empty());
    }
    let next = with_version(read(BINARIES[0]), BINARIES.len() + 1);
    assert!(matches!(Program::from_binary(&next), Err(BinaryError::Version(_))));
}

#[test]
fn every_version_of_a_baseline_and_a_device_file_takes_effect() {
    let folder = Folder::new()
        .with("k.cl", "kernel void k(global int *x) { x[1] = 0; }")
        .with("1.json", BASELINE_1)
        .with("next.json", BASELINE_1.replace(r#""version": 1"#, r#""version": 2"#))
        .with("device.toml", DEVICE_0_1_0);
    let run = |flags| folder.oclemu(&format!("run k.cl --arg x=0 {flags}"));
    run("--global 1 --baseline 1.json").exits(0).prints("1 silenced");
    run("--global 1 --baseline next.json").refuses("version 2");
    run("--global 256 --local 256 --imitate device.toml").says("128");
}
