//! Systems on which host programs are not supported.

use std::fs::File;
use std::io;
use std::process::{Command, ExitStatus};

pub const LIBRARY: Option<(&[u8], u64)> = None;

fn unsupported<T>() -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "host programs are supported only on Linux"))
}

pub fn check_supported() -> io::Result<()> {
    unsupported()
}

pub fn let_all_read(_: &File) -> io::Result<()> {
    unsupported()
}

pub fn fatal_signal(_: ExitStatus) -> Option<(i32, &'static str)> {
    None
}

pub fn run(_: &mut Command, _on_interrupt: impl Fn()) -> io::Result<ExitStatus> {
    unsupported()
}
