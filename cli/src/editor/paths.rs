//! File URIs, and paths as the editor spells them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub fn to_uri(path: &Path) -> String {
    let text = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    format!("file:///{}", utf8_percent_encode(text.trim_start_matches('/'), ESCAPED))
}

/// Nothing unless it names a file on this machine.
pub fn from_uri(uri: &str) -> Option<PathBuf> {
    let rest = uri.strip_prefix("file://")?;
    let rest = rest.strip_prefix("localhost").unwrap_or(rest).strip_prefix('/')?;
    // A path that starts with a drive replaces the root.
    Some(Path::new("/").join(&*percent_decode_str(rest).decode_utf8().ok()?))
}

/// The symbolic links in the paths that the editor has used. The compiler resolves them, and an
/// editor would open the resolved path as a second file.
#[derive(Default)]
pub struct Spellings(HashMap<PathBuf, PathBuf>);

impl Spellings {
    pub fn learn(&mut self, path: &Path) {
        let Ok(path) = std::path::absolute(path) else { return };
        let plain = path.ancestors().filter(|it| !it.iter().any(|part| part == ".."));
        for spelled in Vec::from_iter(plain).into_iter().rev() {
            self.0.extend(oclemu_source::real_path(spelled).map(|real| (real, spelled.to_owned())));
        }
    }

    pub fn spell(&self, real: &Path) -> PathBuf {
        let respell = |start: &Path| {
            let rest = real.strip_prefix(start).ok()?;
            Some(self.0.get(start)?.components().chain(rest.components()).collect())
        };
        real.ancestors().find_map(respell).unwrap_or_else(|| real.to_owned())
    }
}
