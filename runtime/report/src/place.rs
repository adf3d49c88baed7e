//! Places in kernel and host source that need no source map.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use oclemu_source::{SourceFile, SourceMap, Span, real_path};
use serde::{Deserialize, Serialize};

/// A place in a file. Lines and columns count from 1, and are 0 when unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// The canonical path, for a file on disk.
    pub path: Option<PathBuf>,
}

impl Place {
    pub fn of(span: Span, sources: &SourceMap) -> Self {
        sources.location(span).map_or_else(Self::default, |at| {
            let file = sources.file(at.file);
            Self {
                file: file.name.clone(),
                line: at.line,
                column: at.column,
                path: file.path.clone(),
            }
        })
    }

    /// Makes `file` lead to the file from this folder, unless it does.
    pub(crate) fn name_from(&mut self, folder: &Path) {
        let is_astray = |path: &&PathBuf| {
            path.exists() && real_path(folder.join(&self.file)).ok().as_ref() != Some(*path)
        };
        if let Some(path) = self.path.as_ref().filter(is_astray) {
            self.file = path.strip_prefix(folder).unwrap_or(path).display().to_string();
        }
    }
}

/// The file, and the line if it is known.
impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.line {
            0 => out.write_str(&self.file),
            line => write!(out, "{}:{line}", self.file),
        }
    }
}

/// A further place that bears on a record, such as the other access of a race.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Related {
    #[serde(flatten)]
    pub place: Place,
    pub message: String,
}

/// A frame of a kernel's or a host's call stack. Host code without debug information has the name
/// of its library as the file, and no line.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Frame {
    /// Empty where host code has no symbols.
    pub function: String,
    #[serde(flatten)]
    pub place: Place,
}

impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let function = if self.function.is_empty() { "??" } else { &self.function };
        let link = if self.place.line == 0 { "in" } else { "at" };
        write!(out, "{function} {link} {}", self.place)
    }
}

/// Writes a text that is in no file to `folder`, under a hash of it, and gives its path there.
pub(crate) fn save_source(file: &SourceFile, folder: &Path) -> io::Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    file.text.hash(&mut hasher);
    let folder = folder.join(format!("{:08x}", hasher.finish() as u32));
    let path = folder.join(Path::new(&file.name).file_name().unwrap_or("program.cl".as_ref()));
    if !std::fs::read(&path).is_ok_and(|saved| saved == file.text.as_bytes()) {
        std::fs::create_dir_all(&folder)?;
        // Another process may be saving the same text.
        let mut saved = tempfile::NamedTempFile::new_in(&folder)?;
        saved.write_all(file.text.as_bytes())?;
        saved.persist(&path)?;
    }
    Ok(path)
}
