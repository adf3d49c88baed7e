//! Takes the place of `unix.rs` elsewhere. Each way to a socket or a private folder fails.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

fn unsupported<T>() -> io::Result<T> {
    let message = "host programs and real devices are supported only on Unix systems";
    Err(io::Error::new(io::ErrorKind::Unsupported, message))
}

pub fn private_temporary_folder() -> io::Result<tempfile::TempDir> {
    unsupported()
}

pub fn claim_private_folder(_: &Path) -> io::Result<()> {
    unsupported()
}

pub fn named_address(_: &str) -> io::Result<PathBuf> {
    unsupported()
}

pub fn is_address(_: &Path) -> bool {
    false
}

pub enum Listener {}

impl Listener {
    pub fn anywhere() -> io::Result<(Self, PathBuf)> {
        unsupported()
    }

    pub fn at(_: &Path) -> io::Result<Self> {
        unsupported()
    }

    pub fn accept(&self, _waits: bool) -> io::Result<Stream> {
        unsupported()
    }
}

pub enum Stream {}

impl Stream {
    pub fn connect(_: &Path) -> io::Result<Self> {
        unsupported()
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        unsupported()
    }
}

impl io::Read for &Stream {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        unsupported()
    }
}

impl io::Write for &Stream {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        unsupported()
    }

    fn flush(&mut self) -> io::Result<()> {
        unsupported()
    }
}

pub fn set_timeout(_: &Stream, _: Duration) -> io::Result<()> {
    unsupported()
}

pub fn hang_up(_: &Stream) {}
