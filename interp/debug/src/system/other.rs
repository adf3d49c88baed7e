//! Takes the place of `unix.rs` elsewhere. A launch can be debugged there, but no host program:
//! each way to one fails, and says so.

use std::io;
use std::process::{Child, Command, ExitStatus};

fn unsupported<T>() -> io::Result<T> {
    let message = "debugging a host program is not supported on this system";
    Err(io::Error::new(io::ErrorKind::Unsupported, message))
}

pub fn spawn(_: &mut Command) -> io::Result<Child> {
    unsupported()
}

pub fn spawn_stopped(_: &mut Command) -> io::Result<Child> {
    unsupported()
}

pub fn end_stop(_: u32) {}

pub fn spawn_apart(_: &mut Command) -> io::Result<Child> {
    unsupported()
}

pub fn thread_id() -> u32 {
    0
}

pub fn exists(_: u32) -> bool {
    false
}

pub fn kill(child: &mut Child) {
    let _ = child.kill();
}

pub fn kill_self() {
    std::process::abort();
}

pub fn fatal_signal(_: ExitStatus) -> Option<String> {
    None
}
