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

/// Whether a byte is kept, given the one before it.
const fn is_kept(previous: u8, byte: u8) -> bool {
    match byte {
        0..=b' ' | b'"' | b'\'' | b'\\' => false,
        b'n' | b'r' | b't' => previous != b'\\',
        b',' => previous != b'"' && previous != b'\'',
        b'{' | b'}' | b'%' => previous != byte,
        _ => true,
    }
}

/// [`is_kept`] as a table, since every source near a host program goes through it.
static IS_KEPT: [[bool; 256]; 256] = {
    let (mut table, mut pair) = ([[false; 256]; 256], 0);
    while pair < 256 * 256 {
        table[pair / 256][pair % 256] = is_kept((pair / 256) as u8, pair as u8);
        pair += 1;
    }
    table
};

/// Gives `item(offset, byte)` of each byte that is kept. The loop has no branch to mispredict.
fn kept<T: Copy + Default>(text: &str, item: impl Fn(usize, u8) -> T) -> Vec<T> {
    let (mut items, mut count, mut previous) = (vec![T::default(); text.len()], 0, b' ');
    for (offset, byte) in text.bytes().enumerate() {
        items[count] = item(offset, byte);
        count += usize::from(IS_KEPT[usize::from(previous)][usize::from(byte)]);
        previous = byte;
    }
    items.truncate(count);
    items
}

impl Squeezed {
    pub fn new(file: SourceFile) -> Self {
        Self { bytes: kept(&file.text, |_, byte| byte), file, offsets: OnceLock::new() }
    }

    fn find_offsets(&self) -> Vec<u32> {
        kept(&self.file.text, |offset, _| offset as u32)
    }

    /// Calls `visit` with each byte's index, and with what was taken out just before it.
    pub fn for_each_byte(&self, mut visit: impl FnMut(usize, &[u8])) {
        let (text, mut start) = (self.file.text.as_bytes(), 0);
        for (index, offset) in self.find_offsets().into_iter().enumerate() {
            visit(index, &text[start..offset as usize]);
            start = offset as usize + 1;
        }
    }

    /// The offset in the file of a byte, or the file's length for the end.
    pub fn offset(&self, index: usize) -> usize {
        let offsets = self.offsets.get_or_init(|| self.find_offsets());
        offsets.get(index).map_or(self.file.text.len(), |&at| at as usize)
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
