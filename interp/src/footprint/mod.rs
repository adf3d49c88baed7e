//! The bytes of a storage that a launch has read and written, and the lines that did so.

#![forbid(unsafe_code)]

mod byte_set;
mod recorder;

use std::ops::Range;
use std::sync::Arc;

use oclemu_source::Span;

use self::byte_set::ByteSet;
pub(crate) use self::recorder::{Recorder, Recording};
use crate::Storage;

/// An atomic update is both a read and a write. An access that was dropped is neither.
#[derive(Clone)]
pub struct Footprint {
    pub storage: Arc<Storage>,
    pub reads: Accessed,
    pub writes: Accessed,
}

impl std::fmt::Debug for Footprint {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { reads, writes, .. } = self;
        out.debug_struct("Footprint").field("reads", reads).field("writes", writes).finish()
    }
}

/// Bytes, by their offsets in the storage.
#[derive(Clone, Debug, Default)]
pub struct Accessed {
    all: ByteSet,
    /// In the order of the source.
    by_line: Vec<(Span, ByteSet)>,
}

impl Accessed {
    pub fn is_empty(&self) -> bool {
        self.by_line.is_empty()
    }

    /// In order. No two ranges touch.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.all.ranges()
    }

    /// The first byte in this range, and an access to it.
    pub fn first_in(&self, range: Range<usize>) -> Option<(usize, Span)> {
        let offset = self.all.first_in(range)?;
        Some((offset, self.span_at(offset)?))
    }

    /// The first byte that both have, and the access of each to it.
    pub fn first_shared(&self, other: &Self) -> Option<(usize, Span, Span)> {
        let offset = self.all.first_shared(&other.all)?;
        Some((offset, self.span_at(offset)?, other.span_at(offset)?))
    }

    fn span_at(&self, offset: usize) -> Option<Span> {
        let mut lines = self.by_line.iter();
        lines.find(|(_, bytes)| bytes.first_in(offset..offset + 1).is_some()).map(|line| line.0)
    }
}
