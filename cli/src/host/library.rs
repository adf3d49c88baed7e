//! The OpenCL library that this binary carries, and the folder from which programs load it.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::system::{self, Registration};

/// Another release's library is removed from the cache once it is this old.
const STALE: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// The library's bytes, and a hash of them.
fn embedded() -> Result<(&'static [u8], u64)> {
    const LIBRARY: Option<(&[u8], u64)> = oclemu_embed::icd_library!();
    LIBRARY.context("this build has no OpenCL library")
}

/// Writes the library and registers it. Gives what names it to the loader, if anything does. No file
/// is ever seen half written.
pub fn install(driver: &Registration) -> Result<Option<String>> {
    let written = replace(&driver.library, embedded()?.0);
    written.with_context(|| format!("cannot write {}", driver.library.display()))?;
    register(driver)
}

fn register(driver: &Registration) -> Result<Option<String>> {
    driver.add(replace).with_context(|| format!("cannot register {}", driver.library.display()))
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

/// The library, as the only driver in a folder: one in the user's cache or, if that cannot be written
/// or is not the user's alone, one under `scratch`.
pub fn unpack(scratch: &Path) -> Result<Registration> {
    let (bytes, hash) = embedded()?;
    let unpack = |root: &Path| {
        let driver = Registration::of(Some(&root.join(format!("{hash:016x}"))));
        if fs::metadata(&driver.library).is_ok_and(|file| file.len() == bytes.len() as u64) {
            register(&driver)?;
        } else {
            remove_stale(root);
            install(&driver)?;
        }
        Ok(driver)
    };
    let cached = oclemu_runtime::cache::folder().and_then(|cache| unpack(&cache).ok());
    cached.map_or_else(|| unpack(scratch), Ok)
}

fn remove_stale(cache: &Path) {
    for entry in fs::read_dir(cache).into_iter().flatten().flatten() {
        let written = fs::metadata(entry.path().join(system::library_name()))
            .and_then(|file| file.modified());
        if written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > STALE)) {
            // What cannot be removed only takes up room.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
