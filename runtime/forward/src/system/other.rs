//! Takes the place of `unix.rs` elsewhere.

use std::io;

/// # Safety
/// As on Unix.
pub unsafe fn make_writable(_: *mut u8, _: usize) -> io::Result<()> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "--on is supported only on Unix systems"))
}

pub fn at_exit(_: extern "C" fn()) {}
