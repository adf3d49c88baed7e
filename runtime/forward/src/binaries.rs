//! The sources of the driver's binaries.
//!
//! Applications cache the binaries of their programs, and load them later in place of the source.
//! So each binary that the driver hands out is noted in the user's cache, with its recipe.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use crate::code::{Code, Recipe};
use crate::driver;

/// A note that has not been used for this long is removed.
const STALE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

const UNKNOWN: &str = "its program was made from a binary, which has no source. If the application \
    keeps a cache of binaries, empty it once: oclemu knows the source of those made under --on";

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let cache = oclemu_runtime::cache::folder();
    let folder = cache.unwrap_or_else(|| driver::get().request.folder.clone()).join("binaries");
    for note in fs::read_dir(&folder).into_iter().flatten().flatten() {
        let used = note.metadata().and_then(|note| note.modified());
        if used.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > STALE)) {
            let _ = fs::remove_file(note.path());
        }
    }
    folder
});

fn path_for(binary: &[u8]) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    (env!("CARGO_PKG_VERSION"), binary).hash(&mut hasher);
    FOLDER.join(format!("{:016x}", hasher.finish()))
}

/// If this fails, the binary is one without a source, and its launches say so.
pub fn note(binary: &[u8], code: &Code) {
    let write = |path: &Path| {
        fs::create_dir_all(&*FOLDER)?;
        let mut file = tempfile::NamedTempFile::new_in(&*FOLDER)?;
        file.write_all(&postcard::to_stdvec(&code.recipe()).map_err(io::Error::other)?)?;
        io::Result::Ok(file.persist(path)?)
    };
    let _ = write(&path_for(binary));
}

pub fn code_of(binary: &[u8]) -> Arc<Code> {
    let path = path_for(binary);
    let recipe = fs::read(&path).ok().and_then(|note| postcard::from_bytes::<Recipe>(&note).ok());
    let _ = fs::File::open(&path).and_then(|note| note.set_modified(SystemTime::now()));
    recipe.map_or_else(|| Code::missing(UNKNOWN), Code::new)
}
