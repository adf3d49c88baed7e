//! Windows.

pub mod files;
pub mod handlers;
mod image;
mod inject;
pub mod libraries;
pub mod loader;
pub mod memory;
pub mod process;
mod security;
pub mod socket;
pub mod streams;
mod symbols;
pub mod threads;

use std::ffi::{CStr, OsStr, OsString, c_void};
use std::io;
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::os::windows::io::{FromRawHandle, OwnedHandle};
use std::path::PathBuf;

use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};

/// The longest path, in UTF-16 units.
const LONGEST_PATH: usize = 1 << 15;

/// As UTF-16 with a zero at its end.
fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// The result of a call that gives zero if it fails.
fn check(result: i32) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// # Safety
/// The handle must be the result of the last call, which has opened it or failed to.
unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    check((!handle.is_null() && handle != INVALID_HANDLE_VALUE).into())?;
    // SAFETY: by the caller's promise.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// The path that a call writes to a buffer of a given size. The call gives its length.
fn path_from(call: impl FnOnce(*mut u16, u32) -> u32) -> Option<PathBuf> {
    let mut units = vec![0; LONGEST_PATH];
    let length = call(units.as_mut_ptr(), LONGEST_PATH as u32) as usize;
    units.get(..length).filter(|path| !path.is_empty()).map(|it| OsString::from_wide(it).into())
}

/// A function that only Wine has.
fn wine_function(library: &str, name: &CStr) -> Option<*const c_void> {
    image::Module::named(library)?.function(name)
}
