//! What the worker needs of the operating system.

use std::io;

#[cfg(unix)]
pub use std::os::unix::fs::symlink;

#[cfg(not(unix))]
pub fn symlink(_: &std::path::Path, _: &std::path::Path) -> io::Result<()> {
    let message = "real devices are supported only on Unix systems";
    Err(io::Error::new(io::ErrorKind::Unsupported, message))
}

/// A hung kernel must not outlive the process that asked for it.
pub fn end_with_parent() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
    Ok(())
}
