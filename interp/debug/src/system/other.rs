//! Takes the place of `unix.rs` elsewhere. A launch can be debugged there, but no host program:
//! each way to one fails, and says so.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};

fn unsupported<T>() -> io::Result<T> {
    let message = "debugging a host program is not supported on this system";
    Err(io::Error::new(io::ErrorKind::Unsupported, message))
}

pub enum Listener {}

impl Listener {
    pub fn bind(_: impl AsRef<Path>) -> io::Result<Self> {
        unsupported()
    }

    pub fn accept(&self) -> io::Result<(Stream, ())> {
        unsupported()
    }

    pub fn set_nonblocking(&self, _: bool) -> io::Result<()> {
        unsupported()
    }
}

pub enum Stream {}

impl Stream {
    pub fn connect(_: impl AsRef<Path>) -> io::Result<Self> {
        unsupported()
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        unsupported()
    }

    pub fn set_nonblocking(&self, _: bool) -> io::Result<()> {
        unsupported()
    }

    pub fn shutdown(&self, _: Shutdown) -> io::Result<()> {
        unsupported()
    }
}

impl Read for Stream {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        unsupported()
    }
}

impl Write for &Stream {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        unsupported()
    }

    fn flush(&mut self) -> io::Result<()> {
        unsupported()
    }
}

pub fn private_folder() -> io::Result<PathBuf> {
    unsupported()
}

pub fn spawn(_: &mut Command) -> io::Result<Child> {
    unsupported()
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
