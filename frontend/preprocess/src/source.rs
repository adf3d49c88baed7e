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

/// A stretch of a source, by its first and last lines in the source itself and in its file.
struct Part {
    file: Option<u32>,
    own: (u32, u32),
    there: (u32, u32),
}

impl Source {
    pub fn read(path: &Path) -> std::io::Result<Self> {
        SourceFile::read(path).map(Self::from)
    }

    /// A text that is in no file.
    pub fn from_text(name: impl Into<String>, text: impl AsRef<[u8]>) -> Self {
        SourceFile::new(name, text).into()
    }

    /// Where the text came from, as a sentence for each part: `lines 8-27 are filter.cl:1-20`.
    pub fn describe_origins(&self) -> Vec<String> {
        let range = |(first, last): (u32, u32)| match first == last {
            true => first.to_string(),
            false => format!("{first}-{last}"),
        };
        let describe = |part: Part| {
            let (noun, verb) =
                if part.own.0 == part.own.1 { ("line", "is") } else { ("lines", "are") };
            let place = match part.file.and_then(|index| self.matched.get(index as usize)) {
                Some(file) => format!("{}:{}", file.name, range(part.there)),
                None => "in no file that was found".to_owned(),
            };
            format!("{noun} {} of {} {verb} {place}", range(part.own), self.file.name)
        };
        self.parts().into_iter().map(describe).collect()
    }

    /// The stretches that are not blank, with neighbours from one file joined.
    fn parts(&self) -> Vec<Part> {
        let start = Origin { offset: 0, file: None, line: 1, column: 1 };
        let ends =
            self.origins.iter().map(|origin| origin.offset as usize).chain([self.file.text.len()]);
        let mut parts: Vec<Part> = Vec::new();
        for (origin, end) in std::iter::once(&start).chain(&self.origins).zip(ends) {
            let text =
                self.file.text.get(origin.offset as usize..end).unwrap_or_default().trim_end();
            let Some(below) = (text.lines().count() as u32).checked_sub(1) else { continue };
            let first = self.file.line_at(origin.offset);
            let (own, there) =
                ((first, first + below), (origin.line, origin.line.saturating_add(below)));
            match parts.last_mut() {
                Some(last) if last.file == origin.file && last.there.1 <= there.0 => {
                    (last.own.1, last.there.1) = (own.1, there.1);
                }
                _ => parts.push(Part { file: origin.file, own, there }),
            }
        }
        parts
    }
}

impl From<SourceFile> for Source {
    fn from(file: SourceFile) -> Self {
        Self { file, matched: Vec::new(), origins: Vec::new() }
    }
}
