//! The executable and the libraries of this process.

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::Symbol;

/// How the names start of the libraries that hold the OpenCL loader and the start-up code.
pub const SYSTEM_LIBRARIES: &[&str] = &["libOpenCL", "libc.so", "libsystem_", "dyld"];

/// The file of the executable or library that holds this code.
pub fn library_of(address: usize) -> Option<PathBuf> {
    // SAFETY: `dladdr` takes any address and fills `info`, for which zeroes are valid. The name
    // that it gives is a C string that lasts while the library is loaded.
    let name = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let is_found = libc::dladdr(address as _, &mut info) != 0 && !info.dli_fname.is_null();
        is_found.then(|| CStr::from_ptr(info.dli_fname))?
    };
    Some(OsStr::from_bytes(name.to_bytes()).into())
}

/// Whether the process has loaded a library whose file name starts like this.
pub fn has_library(name: &str) -> bool {
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    String::from_utf8_lossy(&maps).contains(&format!("/{name}"))
}

/// What to look a symbol of this process up in, and the others of its library.
pub fn library_with(_symbol: &CStr) -> Option<libloading::Library> {
    Some(libloading::os::unix::Library::this().into())
}

/// One symbol for each inlined call at a return address, innermost first.
pub fn symbols_at(address: usize) -> Vec<Symbol> {
    let mut symbols = Vec::new();
    backtrace::resolve(address as *mut c_void, |symbol| {
        symbols.push(Symbol {
            function: symbol.name().map(|name| format!("{name:#}")).unwrap_or_default(),
            place: symbol.filename().map(PathBuf::from).zip(symbol.lineno()),
        });
    });
    symbols
}
