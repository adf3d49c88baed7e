//! Host programs behind `oclemu exec`.
//!
//! The host program is this test binary: [`exec`] starts it again to run only the current test,
//! in which the same call runs the closure instead. No OpenCL loader is needed.

mod api;
mod device_queues;
mod devices;
mod exec;
mod extensions;
mod images;
mod memory;
mod misuse;
pub mod opencl;
mod ordering;
mod process;
mod queues;
mod reports;
mod shared;

use std::process::Command;

use self::opencl::Device;
use crate::support::{self, Folder, Output};

const IS_HOST: &str = "TEST_IS_HOST";
const IS_FIXED: &str = "TEST_IS_FIXED";

pub fn with_host(command: Command, program: impl FnOnce(&Device)) -> Output {
    as_host(command, program).output().unwrap().into()
}

/// Makes `command` run the current test as a host program, which does what `program` does.
pub fn as_host(mut command: Command, program: impl FnOnce(&Device)) -> Command {
    if std::env::var_os(IS_HOST).is_some() {
        program(&Device::open());
        std::process::exit(0);
    }
    let test = std::thread::current().name().unwrap().to_owned();
    command.arg(std::env::current_exe().unwrap()).args([&test, "--exact", "--nocapture", "-q"]);
    command.env(IS_HOST, "1");
    command
}

/// `oclemu`, with `line` and then `--` as its arguments, and its cache in the build folder.
pub fn command(folder: &Folder, line: &str) -> Command {
    let mut command = support::command(folder.path());
    command.args(shlex::split(line).unwrap()).arg("--");
    command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command
}

pub fn exec(flags: &str, program: impl FnOnce(&Device)) -> Output {
    exec_in(&Folder::new(), flags, program)
}

pub fn exec_in(folder: &Folder, flags: &str, program: impl FnOnce(&Device)) -> Output {
    with_host(command(folder, &format!("exec {flags}")), program)
}

/// Whether a program that [`twins`] runs is to leave out its mistake.
pub fn is_fixed() -> bool {
    std::env::var_os(IS_FIXED).is_some()
}

/// Runs a program without its mistake, which must give no finding or warning, and then with it.
pub fn twins(flags: &str, program: impl Fn(&Device)) -> Output {
    let folder = Folder::new();
    let mut fixed = command(&folder, &format!("exec --strict {flags}"));
    fixed.env(IS_FIXED, "1");
    with_host(fixed, &program).exits(0);
    exec_in(&folder, flags, program)
}
