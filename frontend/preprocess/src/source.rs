//! The main text of a translation unit, and the files that its parts came from.

use std::path::Path;

use oclemu_source::SourceFile;
use serde::{Deserialize, Serialize};

/// The text to compile. With the build options and a [`Record`](crate::Record), it is all that is
/// needed to repeat a build.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub file: SourceFile,
    /// The files that [`Self::origins`] refer to.
    pub matched: Vec<SourceFile>,
    /// Where the parts of a host program's text came from, in the order of their offsets.
    pub origins: Vec<Origin>,
}

/// From `offset` to the next origin, the text continues the given place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub offset: u32,
    /// An index into [`Source::matched`], or nothing where the text is in no file.
    pub file: Option<u32>,
    pub line: u32,
    pub column: u32,
}

impl Source {
    pub fn read(path: &Path) -> std::io::Result<Self> {
        SourceFile::read(path).map(Self::from)
    }

    /// A text that is in no file.
    pub fn from_text(name: impl Into<String>, text: impl AsRef<[u8]>) -> Self {
        SourceFile::new(name, text).into()
    }
}

impl From<SourceFile> for Source {
    fn from(file: SourceFile) -> Self {
        Self { file, matched: Vec::new(), origins: Vec::new() }
    }
}
