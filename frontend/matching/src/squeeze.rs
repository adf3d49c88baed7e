//! Text without what differs between a kernel and a string literal that holds it: white space,
//! quotes, backslashes, `\n` and `\t`, a comma after a quote, and the doubling of braces.

use std::ops::Range;
use std::sync::OnceLock;

use oclemu_source::SourceFile;

pub(crate) struct Squeezed {
    pub file: SourceFile,
    pub bytes: Vec<u8>,
    /// For each byte, its offset in the file. Most files never need them.
    offsets: OnceLock<Vec<u32>>,
}

/// The bytes that are kept, with their offsets.
pub(crate) fn kept(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let mut previous = b' ';
    text.bytes().enumerate().filter(move |&(_, byte)| {
        let previous = std::mem::replace(&mut previous, byte);
        match byte {
            0..=b' ' | b'"' | b'\'' | b'\\' => false,
            b'n' | b'r' | b't' => previous != b'\\',
            b',' => previous != b'"' && previous != b'\'',
            b'{' | b'}' | b'%' => previous != byte,
            _ => true,
        }
    })
}

impl Squeezed {
    pub fn new(file: SourceFile) -> Self {
        let bytes = kept(&file.text).map(|(_, byte)| byte).collect();
        Self { file, bytes, offsets: OnceLock::new() }
    }

    /// The offset in the file of a byte, or the file's length for the end.
    pub fn offset(&self, index: usize) -> usize {
        let all = || kept(&self.file.text).map(|(offset, _)| offset as u32).collect();
        self.offsets.get_or_init(all).get(index).map_or(self.file.text.len(), |&at| at as usize)
    }

    /// What was taken out just before a byte.
    pub fn dropped_before(&self, index: usize) -> &[u8] {
        self.between(index..index)
    }

    /// The file's text for some bytes, with what was taken out on both sides of them.
    pub fn between(&self, bytes: Range<usize>) -> &[u8] {
        let start = bytes.start.checked_sub(1).map_or(0, |before| self.offset(before) + 1);
        &self.file.text.as_bytes()[start..self.offset(bytes.end)]
    }

    pub fn line(&self, index: usize) -> u32 {
        self.file.line_at(self.offset(index) as u32)
    }
}
