//! Files as the user knows them, and the decoding of their bytes.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

/// A file of a [`SourceMap`](crate::SourceMap). A header that is included twice has one id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(pub u32);

/// A named text. Its lines end in `\n` alone, and it has no byte order mark.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourceFile {
    /// The name to show: the path as it was given, or a made-up name for text that is in no file.
    pub name: String,
    /// The canonical path, if the text came from disk. The file may since have changed or gone.
    pub path: Option<PathBuf>,
    pub text: Arc<str>,
    #[serde(skip)]
    line_starts: OnceLock<Arc<[u32]>>,
}

impl PartialEq for SourceFile {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.path == other.path && self.text == other.text
    }
}

/// Turns a file's bytes into text: UTF-8, or UTF-16 after a byte order mark, with `\n` line ends.
pub fn decode(bytes: &[u8]) -> String {
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    // A host that joins files leaves their byte order marks in the middle of its text.
    if memchr::memchr2(b'\r', "\u{feff}".as_bytes()[0], text.as_bytes()).is_none() {
        return text.into_owned();
    }
    text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{feff}', "")
}

impl SourceFile {
    /// The size of the largest text that can be built.
    pub const MAX_BYTES: usize = 64 << 20;

    /// A text that is in no file on disk.
    pub fn new(name: impl Into<String>, bytes: impl AsRef<[u8]>) -> Self {
        let text = decode(bytes.as_ref()).into();
        Self { name: name.into(), path: None, text, line_starts: OnceLock::new() }
    }

    /// Reads a file, which is then shown under the path as given.
    pub fn read(path: &Path) -> std::io::Result<Self> {
        use std::io::Read;
        let file = std::fs::File::open(path)?;
        let size = file.metadata()?.len().min(Self::MAX_BYTES as u64);
        let mut bytes = Vec::with_capacity(size as usize + 1);
        file.take(Self::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > Self::MAX_BYTES {
            let limit = Self::MAX_BYTES >> 20;
            let message = format!("it is larger than the limit of {limit} MiB for a source file");
            return Err(std::io::Error::new(std::io::ErrorKind::FileTooLarge, message));
        }
        // A path that is not Unicode could not be saved in a program binary.
        let canonical = crate::real_path(path).ok().filter(|path| path.to_str().is_some());
        Ok(Self { path: canonical, ..Self::new(path.to_string_lossy(), bytes) })
    }

    pub fn line_count(&self) -> u32 {
        let unended = !self.text.is_empty() && !self.text.ends_with('\n');
        self.line_starts().len() as u32 - 1 + u32::from(unended)
    }

    /// The text of a line, counted from 1, without its line end.
    pub fn line(&self, line: u32) -> Option<&str> {
        if line == 0 || line > self.line_count() {
            return None;
        }
        let starts = self.line_starts();
        let end = starts.get(line as usize).map_or(self.text.len(), |&next| next as usize - 1);
        Some(&self.text[starts[line as usize - 1] as usize..end])
    }

    /// The line, counted from 1, that holds a byte offset.
    pub fn line_at(&self, offset: u32) -> u32 {
        self.line_starts().partition_point(|&start| start <= offset) as u32
    }

    /// The offset at which the line that holds `offset` starts.
    pub fn start_of_line_at(&self, offset: u32) -> u32 {
        self.line_starts()[self.line_at(offset) as usize - 1]
    }

    fn line_starts(&self) -> &[u32] {
        self.line_starts.get_or_init(|| {
            let after_newlines = memchr::memchr_iter(b'\n', self.text.as_bytes());
            std::iter::once(0).chain(after_newlines.map(|at| at as u32 + 1)).collect()
        })
    }
}
