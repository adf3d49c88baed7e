//! What the debug adapter and the language server share: an editor's ways to name a place, and the
//! findings of the last run.

#![forbid(unsafe_code)]

pub mod last_run;
mod paths;

use std::path::PathBuf;

pub use paths::{Spellings, from_uri, to_uri};

/// The UTF-16 units, in which editors count, before a column. Columns count characters from 1.
pub fn utf16_offset(line: &str, column: u32) -> u32 {
    let mut widths = line.chars().map(|c| c.len_utf16() as u32);
    (1..column).map(|_| widths.next().unwrap_or(1)).sum()
}

/// The column of the character that follows so many UTF-16 units.
pub fn column_after(line: &str, units: u32) -> u32 {
    let pairs =
        line.encode_utf16().take(units as usize).filter(|unit| (0xd800..0xdc00).contains(unit));
    (units - pairs.count() as u32).saturating_add(1)
}

/// The folder for what the user's sessions leave to later ones. It may not exist yet.
pub fn state_folder() -> Option<PathBuf> {
    Some(crate::system::state_folder()?.join("oclemu"))
}
