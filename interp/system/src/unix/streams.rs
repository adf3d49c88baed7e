//! Standard output and standard error.

use std::fs::File;
use std::io::{self, PipeWriter};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;

/// Writes through the C library's buffer, so that the text keeps its place among the host's own.
pub fn print_among_hosts_output(text: &[u8]) {
    unsafe extern "C" {
        #[cfg_attr(target_os = "macos", link_name = "__stdoutp")]
        static mut stdout: *mut libc::FILE;
    }
    // SAFETY: `stdout` is a valid stream, and `text` is readable for its length.
    unsafe {
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
        libc::fflush(stdout);
    }
}

/// A number that is the same in all processes whose standard error goes to the same place.
pub fn standard_error_id() -> Option<u64> {
    let file = File::from(io::stderr().as_fd().try_clone_to_owned().ok()?).metadata().ok()?;
    Some(file.dev().rotate_left(32) ^ file.ino())
}

/// Dropping it gives the process its standard error back.
pub struct Diversion(OwnedFd);

impl Diversion {
    /// Sends all that this process prints to a pipe. Also gives the former standard output.
    pub fn to(pipe: PipeWriter) -> io::Result<(Self, File)> {
        let output = io::stdout().as_fd().try_clone_to_owned()?;
        let diversion = Self(io::stderr().as_fd().try_clone_to_owned()?);
        rustix::stdio::dup2_stdout(&pipe)?;
        rustix::stdio::dup2_stderr(&pipe)?;
        Ok((diversion, output.into()))
    }
}

impl Drop for Diversion {
    fn drop(&mut self) {
        let _ = rustix::stdio::dup2_stderr(&self.0);
    }
}

/// `word` as the system's shell must be given it.
pub fn quote(word: &str) -> std::borrow::Cow<'_, str> {
    crate::posix_quote(word)
}

/// A string that a host program has passed, such as build options with a path in them.
pub fn text_from_host(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}
