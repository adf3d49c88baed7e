//! The OpenCL library that this binary carries, and the folder from which programs load it.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::system;

pub const FILE_NAME: &str = "liboclemu.so";
pub const VENDOR_FILE: &str = "oclemu.icd";

/// Another release's library is removed from the cache once it is this old.
const STALE: Duration = Duration::from_secs(7 * 24 * 60 * 60);

fn embedded() -> Result<(&'static [u8], u64)> {
    system::LIBRARY.context("host programs are supported only on Linux")
}

/// Writes the library, and a vendor file that names it. Neither is ever seen half written.
pub fn install(library: &Path, vendor_file: &Path) -> Result<()> {
    let line = [library.as_os_str().as_encoded_bytes(), b"\n"].concat();
    for (path, bytes) in [(library, embedded()?.0), (vendor_file, &line)] {
        replace(path, bytes).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    system::let_all_read(file.as_file())?;
    file.persist(path)?;
    Ok(())
}

/// A folder whose only vendor file names the library: one in the user's cache or, if that cannot
/// be written or is not the user's alone, one under `scratch`.
pub fn vendors_folder(scratch: &Path) -> Result<PathBuf> {
    let (bytes, hash) = embedded()?;
    let unpack = |root: &Path| {
        let folder = root.join(format!("{hash:016x}"));
        let (library, vendor_file) = (folder.join(FILE_NAME), folder.join(VENDOR_FILE));
        let is_whole = fs::metadata(&library).is_ok_and(|file| file.len() == bytes.len() as u64);
        let named = fs::read(&vendor_file).unwrap_or_default();
        if !is_whole || named.trim_ascii_end() != library.as_os_str().as_encoded_bytes() {
            remove_stale(root);
            install(&library, &vendor_file)?;
        }
        Ok(folder)
    };
    let cached = oclemu_runtime::cache::folder().and_then(|cache| unpack(&cache).ok());
    cached.map_or_else(|| unpack(scratch), Ok)
}

fn remove_stale(cache: &Path) {
    for entry in fs::read_dir(cache).into_iter().flatten().flatten() {
        let written = fs::metadata(entry.path().join(FILE_NAME)).and_then(|file| file.modified());
        if written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > STALE)) {
            // What cannot be removed only takes up room.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
