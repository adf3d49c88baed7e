//! What the worker needs of the operating system.

use std::io;

#[cfg(unix)]
pub use std::os::unix::fs::symlink;

#[cfg(not(unix))]
pub fn symlink(_: &std::path::Path, _: std::path::PathBuf) -> io::Result<()> {
    let message = "real devices are supported only on Unix systems";
    Err(io::Error::new(io::ErrorKind::Unsupported, message))
}

/// A hung kernel must not outlive the process that asked for it.
pub fn end_with_parent() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
    Ok(())
}

/// The file of the library that holds this code.
#[cfg(unix)]
pub fn library_of(code: *const std::ffi::c_void) -> Option<std::path::PathBuf> {
    use std::os::unix::ffi::OsStrExt;
    // SAFETY: `dladdr` takes any address and fills `info`, for which zeroes are valid. The name
    // that it gives is a C string that lasts while the library is loaded.
    let name = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let is_found = libc::dladdr(code, &mut info) != 0 && !info.dli_fname.is_null();
        is_found.then(|| std::ffi::CStr::from_ptr(info.dli_fname))?
    };
    std::path::absolute(std::ffi::OsStr::from_bytes(name.to_bytes())).ok()
}

#[cfg(not(unix))]
pub fn library_of(_: *const std::ffi::c_void) -> Option<std::path::PathBuf> {
    None
}
