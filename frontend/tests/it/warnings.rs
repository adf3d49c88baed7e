//! Which warnings a program gets, and how options and pragmas change that.

use std::collections::BTreeSet;

use oclemu_frontend::Program;

use crate::build_with;

#[test]
fn each_program_gets_its_warnings() {
    let lines = include_str!("warnings.txt").lines().chain(include_str!("hazards.txt").lines());
    let mut failures = Vec::new();
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with("# ") && *line != "#") {
        let [names, options, source] = line.splitn(3, '|').map(str::trim).collect::<Vec<_>>()[..]
        else {
            panic!("a malformed line: {line}")
        };
        let head = if source.starts_with('{') {
            "kernel void k(global int *o, global float *f) "
        } else {
            ""
        };
        let build = build_with(&format!("{head}{}\n", source.replace("\\n", "\n")), options);
        let given: BTreeSet<_> = build.diagnostics.iter().filter_map(|it| it.code).collect();
        if given != names.split_whitespace().collect() || build.output.is_none() {
            failures.push(format!("{line}\n{}", build.log(false)));
        }
        if let Some(program) = build.output {
            (0..program.kernels().len()).for_each(|kernel| drop(program.module(kernel)));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

const UNUSED: &str = "kernel void k(global int *o) { o[0] + 1; }";

#[test]
fn options_and_pragmas_make_errors() {
    let builds = |source: &str, options| build_with(source, options).output.is_some();
    assert!(!builds(UNUSED, "-Werror"));
    assert!(!builds(UNUSED, "-Werror=unused"));
    assert!(!builds(&format!("#pragma GCC diagnostic error \"-Wunused-value\"\n{UNUSED}"), ""));
    assert!(builds(UNUSED, "-Werror -Wno-error=unused-value -Wall"));
    assert!(builds(UNUSED, "-Werror=unused -w"));
}

#[test]
fn our_own_warnings_are_errors_only_by_name() {
    let source = "kernel void k(global int *o) { typeof(1) x = 1; o[0] = x; }";
    assert!(build_with(source, "-Werror -Werror=everything").output.is_some());
    assert!(build_with(source, "-Werror=refused-by-drivers").output.is_none());
}

#[test]
fn a_binary_loads_whatever_warnings_a_later_release_has() {
    // The name of the option is changed in the binary, so that it no longer silences the warning.
    let program = build_with(UNUSED, "-Werror -Wno-unused").output.unwrap();
    let mut binary = program.to_binary();
    let at = binary.windows(11).position(|bytes| bytes == b"-Wno-unused").unwrap();
    binary[at..at + 11].copy_from_slice(b"-Wno-switch");
    let checksum = crc32fast::hash(&binary[16..]);
    binary[12..16].copy_from_slice(&checksum.to_le_bytes());
    assert!(Program::from_binary(&binary).is_ok());
}
