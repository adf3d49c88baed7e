//! The bytes that a command has read and written.

use std::ops::Range;
use std::sync::Arc;

use oclemu_interp::Accessed;
use oclemu_order::Rows;
use oclemu_source::Span;

use crate::memory::Allocation;

pub(crate) struct Usage {
    /// `None` for the host's own memory, whose bytes go by their addresses.
    pub allocation: Option<Arc<Allocation>>,
    pub reads: Bytes,
    pub writes: Bytes,
}

pub(crate) enum Bytes {
    None,
    Rows(Rows),
    OfKernel(Box<Accessed>),
    /// The kernel may have touched any, and nothing recorded which.
    Unknown,
}

/// A byte, and the place in a kernel that touched it.
pub(crate) type Hit = (usize, Option<Span>);

impl Usage {
    pub fn is_of(&self, allocation: &Arc<Allocation>) -> bool {
        self.allocation.as_ref().is_some_and(|own| Arc::ptr_eq(own, allocation))
    }

    pub fn reading(allocation: Option<&Arc<Allocation>>, rows: Rows) -> Self {
        Self { allocation: allocation.cloned(), reads: Bytes::Rows(rows), writes: Bytes::None }
    }

    pub fn writing(allocation: Option<&Arc<Allocation>>, rows: Rows) -> Self {
        Self { allocation: allocation.cloned(), reads: Bytes::None, writes: Bytes::Rows(rows) }
    }
}

impl From<Accessed> for Bytes {
    fn from(accessed: Accessed) -> Self {
        if accessed.is_empty() { Self::None } else { Self::OfKernel(accessed.into()) }
    }
}

impl Bytes {
    /// Whether it is known to have a byte.
    pub fn has_any(&self) -> bool {
        matches!(self, Self::Rows(_) | Self::OfKernel(_))
    }

    pub fn first_in(&self, range: Range<usize>) -> Option<Hit> {
        self.first_in_rows(&range.into())
    }

    pub fn first_in_rows(&self, rows: &Rows) -> Option<Hit> {
        match self {
            Self::None | Self::Unknown => None,
            Self::Rows(ours) => Some((ours.first_shared(rows)?, None)),
            Self::OfKernel(accessed) => {
                let (offset, span) = rows.merged().iter().find_map(|it| accessed.first_in(it))?;
                Some((offset, Some(span)))
            }
        }
    }

    /// The first byte that both have, and where each touched it.
    pub fn first_shared(&self, other: &Self) -> Option<(usize, [Option<Span>; 2])> {
        match (self, other) {
            (Self::OfKernel(ours), Self::OfKernel(theirs)) => {
                let (offset, ours, theirs) = ours.first_shared(theirs)?;
                Some((offset, [Some(ours), Some(theirs)]))
            }
            (_, Self::Rows(rows)) => self.first_in_rows(rows).map(|(at, span)| (at, [span, None])),
            (Self::Rows(rows), _) => other.first_in_rows(rows).map(|(at, span)| (at, [None, span])),
            _ => None,
        }
    }

    /// Unknown bytes count as all of `whole`.
    pub fn for_each_range(&self, whole: Range<usize>, mut visit: impl FnMut(Range<usize>)) {
        match self {
            Self::None => {}
            Self::Rows(rows) => rows.merged().iter().for_each(visit),
            Self::OfKernel(accessed) => accessed.ranges().for_each(visit),
            Self::Unknown => visit(whole),
        }
    }
}
