//! Systems on which host programs are not supported.

use std::fs::File;
use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};

use tempfile::TempDir;

fn unsupported<T>() -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "host programs are supported only on Linux"))
}

pub fn private_temporary_folder() -> io::Result<TempDir> {
    unsupported()
}

pub fn claim_private_folder(_: &Path) -> io::Result<()> {
    unsupported()
}

pub fn let_all_read(_: &File) -> io::Result<()> {
    unsupported()
}

pub fn fatal_signal(_: ExitStatus) -> Option<(i32, &'static str)> {
    None
}

pub fn run(_: &mut Command) -> io::Result<ExitStatus> {
    unsupported()
}
