//! The executable and the libraries of this process.

use std::ffi::CStr;
use std::path::PathBuf;

use super::image::Module;
pub use super::symbols::symbols_at;

pub const SYSTEM_LIBRARIES: &[&str] =
    &["OpenCL.dll", "kernel32.", "kernelbase.", "msvcrt.", "ntdll.", "ucrtbase"];

pub fn library_of(address: usize) -> Option<PathBuf> {
    Module::holding(address)?.path()
}

/// Libraries have no `lib` before their names here.
pub fn has_library(name: &str) -> bool {
    let name = name.trim_start_matches("lib").to_lowercase();
    Module::all().any(|module| crate::module_of(module.base()).to_lowercase().starts_with(&name))
}

pub fn library_with(symbol: &CStr) -> Option<libloading::Library> {
    // The function may only be forwarded to the library that has it.
    let function = Module::all().find_map(|module| module.function(symbol))?;
    Module::holding(function.addr()).map(Module::into_library)
}
