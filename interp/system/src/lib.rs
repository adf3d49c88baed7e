//! All that differs between Linux, macOS and Windows.
//!
//! `unix` and `windows` have the same modules with the same functions, and `unix` has their
//! documentation. Where a system cannot tell something, the check that would use it sees nothing.

#[cfg(not(target_os = "linux"))]
mod no_watchpoint;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod this;

use std::borrow::Cow;
use std::ops::Range;
use std::path::PathBuf;

pub use this::{
    files::*, handlers::*, libraries::*, loader::*, memory::*, process::*, socket, streams::*,
    threads::*,
};

/// The signal or the exception that ended a process.
pub struct Death {
    /// The exit status that passes it on.
    pub status: i32,
    pub name: String,
    /// In gdb's words; empty for a rare one.
    pub description: &'static str,
}

/// What a program's symbols and debug information say of an address.
#[derive(Default)]
pub struct Symbol {
    /// It may be empty, or end with the types of the parameters.
    pub function: String,
    pub place: Option<(PathBuf, u32)>,
}

/// The file name of the executable or library that holds this code. It is empty if none does.
pub fn module_of(address: usize) -> String {
    let path = library_of(address).unwrap_or_default();
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// `word` as a POSIX shell must be given it. Lists such as `640,480` stay bare, to be read easily.
pub fn posix_quote(word: &str) -> Cow<'_, str> {
    if is_plain(word, "") {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''")).into()
    }
}

fn is_plain(word: &str, also_plain: &str) -> bool {
    let is_plain =
        |c: char| c.is_alphanumeric() || "+,-./:=@_".contains(c) || also_plain.contains(c);
    !word.is_empty() && word.chars().all(is_plain)
}

/// The folder that an `XDG_*` variable names, on every system, or else the usual one.
fn chosen_folder(variable: &str, usual: Option<PathBuf>) -> Option<PathBuf> {
    let chosen = std::env::var_os(variable).map(PathBuf::from);
    chosen.into_iter().chain(usual).find(|folder| folder.is_absolute())
}

/// The pages that hold any of these offsets into a block of this size.
fn pages_covering(offsets: Range<usize>, size: usize) -> Range<usize> {
    let (page, end) = (page_size(), offsets.end.min(size));
    offsets.start.min(end) / page * page..end.next_multiple_of(page)
}

fn unsupported<T>(message: &str) -> std::io::Result<T> {
    Err(std::io::Error::new(std::io::ErrorKind::Unsupported, message))
}
