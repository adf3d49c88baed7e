//! Numbers and arrays, and the files that hold them.

mod contents;
mod heat;
mod npy;
mod number;
mod picture;
mod table;

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub use contents::{chunks, copy, values};
pub use heat::write_heat_map;
pub use npy::{Field, Npy, read_npy, write_npy};
pub use number::{Number, elements, general};
pub use oclemu_report::Shown;
pub use picture::{read_png, to_rgba, write_png};
pub use table::Table;

/// The most bytes in a buffer, an image or a data file.
const MAX_BYTES: u64 = 2 << 30;

/// A file's bytes. It may be a pipe, but not an endless one.
pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    let cannot_read = || format!("cannot read {}", path.display());
    let file = std::fs::File::open(path).with_context(cannot_read)?;
    let metadata = file.metadata().with_context(cannot_read)?;
    let limit = if metadata.is_file() { MAX_BYTES } else { MAX_BYTES / 8 };
    let too_large = || format!("{} is over the limit of {}", path.display(), byte_size(limit));
    ensure!(metadata.len() <= limit, too_large());
    let mut bytes = reserve(metadata.len()).with_context(cannot_read)?;
    file.take(limit + 1).read_to_end(&mut bytes).with_context(cannot_read)?;
    ensure!(bytes.len() as u64 <= limit, too_large());
    Ok(bytes)
}

/// A file's text, in UTF-8 or whatever its byte-order mark says.
pub fn read_text(path: &Path) -> Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read_file(path)?).0.into_owned())
}

/// An empty vector with room for `size` bytes, or an error where allocating would abort.
pub fn reserve(size: u64) -> Result<Vec<u8>> {
    check_size(size)?;
    let mut bytes = Vec::new();
    let reserved = bytes.try_reserve_exact(size as usize);
    reserved.ok().with_context(|| format!("not enough memory for {}", byte_size(size)))?;
    Ok(bytes)
}

/// Makes room for one more scalar in a buffer that is being filled.
pub fn make_room(bytes: &mut Vec<u8>) -> Result<()> {
    if bytes.capacity() - bytes.len() < size_of::<u64>() {
        check_size(bytes.len() as u64)?;
        bytes.try_reserve(size_of::<u64>()).ok().context("not enough memory for the values")?;
    }
    Ok(())
}

pub fn check_size(size: u64) -> Result<()> {
    ensure!(
        size <= MAX_BYTES,
        "{} is too large: the limit for a buffer is {}",
        byte_size(size),
        byte_size(MAX_BYTES)
    );
    Ok(())
}

pub fn byte_size(bytes: u64) -> String {
    indicatif::BinaryBytes(bytes).to_string().replace(".00 ", " ")
}
