//! A few lines of a file that was too much to read, which tell whether a text may hold it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use rustc_hash::FxHashSet;

/// How much is read at each of two places: past a licence that many files share, and at the end.
const BYTES: u64 = 1024;

pub(crate) struct Sample(Vec<String>);

/// The lines of a text, as [`Sample::is_in`] takes them.
pub(crate) fn lines_of(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| line.len() > 3)
}

impl Sample {
    pub fn read(path: &Path, size: u64) -> io::Result<Self> {
        let (mut file, mut lines) = (File::open(path)?, Vec::new());
        for end in [size / 2 + BYTES / 2, size] {
            let (start, mut bytes) = (end.saturating_sub(BYTES), Vec::new());
            file.seek(SeekFrom::Start(start))?;
            file.by_ref().take(BYTES).read_to_end(&mut bytes)?;
            // A line that the stretch cuts matches nothing, which the majority allows for.
            lines.extend(lines_of(&String::from_utf8_lossy(&bytes)).map(String::from));
        }
        Ok(Self(lines))
    }

    /// Whether the text has most of the lines. A template's placeholders change the others.
    pub fn is_in(&self, text: &FxHashSet<&str>) -> bool {
        self.0.iter().filter(|line| text.contains(line.as_str())).count() * 2 > self.0.len()
    }
}
