//! The bytes of a rectangular block.

use std::ops::Range;

/// Rows of equal width. They ascend and do not overlap, and no offset overflows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    pub offset: usize,
    /// From one row to the next, and from one slice to the next.
    pub pitch: [usize; 2],
    /// Bytes in a row, rows in a slice, and slices. Only the first may be zero.
    pub extent: [usize; 3],
}

impl From<Range<usize>> for Rows {
    fn from(range: Range<usize>) -> Self {
        Self { offset: range.start, pitch: [range.len(); 2], extent: [range.len(), 1, 1] }
    }
}

impl Rows {
    pub fn bytes(&self) -> usize {
        self.extent.iter().product()
    }

    /// From the first byte to the last.
    pub fn bounds(&self) -> Range<usize> {
        let Self { offset, pitch: [row, slice], extent: [width, height, depth] } = *self;
        offset..offset + (depth - 1) * slice + (height - 1) * row + width
    }

    /// Each row.
    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let Self { offset, pitch: [row, slice], extent: [width, height, depth] } = *self;
        let starts = move |z| (0..height).map(move |y| offset + z * slice + y * row);
        (0..depth).flat_map(starts).map(move |start| start..start + width)
    }

    /// The same bytes, as one row if there are no gaps.
    pub fn merged(self) -> Self {
        if self.bounds().len() == self.bytes() { self.bounds().into() } else { self }
    }

    pub fn shifted(self, by: usize) -> Self {
        Self { offset: self.offset + by, ..self }
    }

    /// The first byte that both have.
    pub fn first_shared(&self, other: &Self) -> Option<usize> {
        let (ours, theirs) = (self.bounds(), other.bounds());
        if ours.start.max(theirs.start) >= ours.end.min(theirs.end) {
            return None;
        }
        let mut theirs = other.merged().iter().peekable();
        self.merged().iter().find_map(|row| {
            while theirs.next_if(|other| other.end <= row.start).is_some() {}
            let other = theirs.peek().filter(|other| other.start < row.end)?;
            Some(other.start.max(row.start))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rectangles_share_only_the_bytes_of_their_rows() {
        let left = Rows { offset: 0, pitch: [16, 64], extent: [8, 4, 2] };
        assert_eq!(left.first_shared(&left.shifted(8)), None);
        assert_eq!(left.first_shared(&left.shifted(9)), Some(16));
        assert_eq!(left.first_shared(&(119..200).into()), Some(119));
        assert_eq!(left.first_shared(&(120..200).into()), None);
        assert_eq!(left.first_shared(&(4..4).into()), None);
    }
}
