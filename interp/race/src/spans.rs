//! The stamps of a page's bytes as sorted ranges: compact and quick for regular accesses.

use crate::growth;
use crate::stamp::{Layout, NONE, Stamp};

/// A range of bytes, all stamped by one group at one site and time.
///
/// It consists of aligned elements of `1 << shift` bytes, whose stamps rise by `step`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    /// The stamp that the page's first byte would have.
    origin: Stamp,
    pub start: u16,
    pub end: u16,
    step: i16,
    shift: u8,
}

impl Span {
    pub fn constant(start: u16, end: u16, stamp: Stamp) -> Self {
        Self { origin: stamp, start, end, step: 0, shift: 0 }
    }

    pub fn series(start: u16, end: u16, first: Stamp, step: i16, shift: u8) -> Self {
        let origin = first.wrapping_add_signed(-i64::from(step) * i64::from(start >> shift));
        Self { origin, start, end, step, shift }
    }

    #[inline]
    pub fn at(&self, byte: u16) -> Stamp {
        self.origin.wrapping_add_signed(i64::from(self.step) * i64::from(byte >> self.shift))
    }

    pub fn first(&self) -> Stamp {
        self.at(self.start)
    }

    pub fn part(&self, start: u16, end: u16) -> Self {
        Self { start, end, ..*self }
    }

    /// Whether stamps rise alike in both.
    pub fn is_parallel(&self, other: &Self) -> bool {
        (self.step, self.shift) == (other.step, other.shift)
    }

    /// The single span that equals this one followed by `next`, if there is one.
    fn joined(&self, next: &Self, layout: &Layout) -> Option<Self> {
        if self.end != next.start || !layout.are_siblings(self.first(), next.first()) {
            return None;
        }
        let size = next.end - next.start;
        let is_element =
            next.step == 0 && size.is_power_of_two() && next.start.is_multiple_of(size);
        let shift = size.trailing_zeros() as u8;
        let same_form = self.is_parallel(next) || is_element && self.shift == shift;
        if same_form && self.at(next.start) == next.first() {
            return Some(self.part(self.start, next.end));
        }
        let step = next.first().wrapping_sub(self.first()) as i16;
        (is_element && self.step == 0 && self.end - self.start == size)
            .then(|| Self::series(self.start, next.end, self.first(), step, shift))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Spans(Vec<Span>);

impl Spans {
    pub fn all(&self) -> &[Span] {
        &self.0
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The index of the first span that ends after `byte`.
    #[inline]
    fn seek(&self, byte: u16) -> usize {
        match self.0.last() {
            Some(last) if last.end > byte => self.0.partition_point(|span| span.end <= byte),
            _ => self.0.len(),
        }
    }

    pub fn overlapping(&self, start: u16, end: u16) -> impl Iterator<Item = &Span> {
        self.0[self.seek(start)..].iter().take_while(move |span| span.start < end)
    }

    pub fn get(&self, byte: u16) -> Stamp {
        self.overlapping(byte, byte + 1).next().map_or(NONE, |span| span.at(byte))
    }

    /// Overwrites the span's bytes. Tells whether it merely extended its neighbour.
    pub fn set(&mut self, new: Span, layout: &Layout) -> bool {
        let at = self.cut(new.start, new.end);
        let joined = at.checked_sub(1).and_then(|left| self.0[left].joined(&new, layout));
        match joined {
            Some(span) => self.0[at - 1] = span,
            None => self.insert(at, new),
        }
        joined.is_some()
    }

    #[inline]
    fn insert(&mut self, index: usize, span: Span) {
        let room = self.0.capacity();
        self.0.insert(index, span);
        if self.0.capacity() > room {
            growth::note((self.0.capacity() - room) * size_of::<Span>());
        }
    }

    /// Empties a range, and gives the index at which a span for it belongs.
    pub fn cut(&mut self, start: u16, end: u16) -> usize {
        let mut first = self.seek(start);
        if let Some(&left) = self.0.get(first).filter(|span| span.start < start) {
            self.0[first].end = start;
            first += 1;
            if left.end > end {
                self.insert(first, left.part(end, left.end));
            }
        }
        let covered = self.0[first..].iter().take_while(|span| span.end <= end).count();
        if covered > 0 {
            self.0.drain(first..first + covered);
        }
        if let Some(right) = self.0.get_mut(first) {
            right.start = right.start.max(end);
        }
        first
    }
}
