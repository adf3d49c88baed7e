//! Blocks of bytes in a buffer, an image or the host's memory.
//!
//! Every read, write and copy moves one [`Extent`] between two [`Place`]s.

use std::ops::Range;
use std::sync::Arc;

use opencl_sys::*;

use super::{HostPointer, Memory};
use crate::tools::MemoryEvent;
use crate::{Result, ensure, error};

/// Bytes in a row, rows in a slice, and slices.
pub type Extent = [usize; 3];

/// The corner of a block, and the distances between its rows and its slices.
#[derive(Clone)]
pub struct Place {
    pub(super) side: Side,
    /// From the start of the allocation, or of the host's memory.
    pub(super) offset: usize,
    pub(super) pitch: [usize; 2],
}

#[derive(Clone)]
pub(super) enum Side {
    Host(HostPointer),
    Device(Arc<Memory>),
}

/// One end of a rectangular transfer, as the API gives it. A pitch of zero means tightly packed.
#[derive(Clone, Copy)]
pub struct Rectangle {
    pub origin: [usize; 3],
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

/// The offset of `at`, given the distances along each axis.
fn offset_of(at: [usize; 3], [row, slice]: [usize; 2]) -> usize {
    at[0].saturating_add(at[1].saturating_mul(row)).saturating_add(at[2].saturating_mul(slice))
}

fn span_of(extent: Extent, pitch: [usize; 2]) -> usize {
    offset_of([extent[0], extent[1] - 1, extent[2] - 1], pitch)
}

impl Rectangle {
    fn locate(self, extent: Extent) -> Result<(usize, [usize; 2])> {
        let code = CL_INVALID_VALUE;
        ensure!(!extent.contains(&0), code, "`region` is {extent:?}, which has a size of 0");
        let or_packed = |pitch, packed| if pitch == 0 { packed } else { pitch };
        let row = or_packed(self.row_pitch, extent[0]);
        ensure!(row >= extent[0], code, "a row pitch of {row} is less than `region[0]`");
        let packed = row.saturating_mul(extent[1]);
        let slice = or_packed(self.slice_pitch, packed);
        ensure!(slice >= packed, code, "a slice pitch of {slice} is less than its rows, {packed}");
        Ok((offset_of(self.origin, [row, slice]), [row, slice]))
    }

    pub fn in_host(self, host: HostPointer, extent: Extent) -> Result<Place> {
        let (offset, pitch) = self.locate(extent)?;
        ensure!(
            isize::try_from(offset.saturating_add(span_of(extent, pitch))).is_ok(),
            CL_INVALID_VALUE,
            "the origin and the pitches in the host's memory reach further than any memory does"
        );
        Ok(Place { side: Side::Host(host), offset, pitch })
    }

    pub fn in_buffer(self, buffer: &Arc<Memory>, extent: Extent) -> Result<Place> {
        let (offset, pitch) = self.locate(extent)?;
        Ok(Place { pitch, ..buffer.span(offset, span_of(extent, pitch))? })
    }
}

impl Memory {
    /// A block with no gaps between its rows.
    pub fn packed(self: &Arc<Self>, offset: usize, extent: Extent) -> Result<Place> {
        Rectangle { origin: [offset, 0, 0], row_pitch: 0, slice_pitch: 0 }.in_buffer(self, extent)
    }

    /// `size` bytes in a row.
    pub fn span(self: &Arc<Self>, offset: usize, size: usize) -> Result<Place> {
        self.check_is_buffer()?;
        let (end, length) = (offset.saturating_add(size), self.range.len());
        if end > length {
            return Err(error!(
                CL_INVALID_VALUE,
                "the region covers bytes {offset} to {end}, but the buffer has {length}"
            ));
        }
        let offset = self.range.start + offset;
        Ok(Place { side: Side::Device(self.clone()), offset, pitch: [size, size] })
    }
}

impl Place {
    /// For an extent of one row.
    pub fn host(host: HostPointer) -> Self {
        Self { side: Side::Host(host), offset: 0, pitch: [0, 0] }
    }

    pub(super) fn memory(&self) -> Option<&Arc<Memory>> {
        match &self.side {
            Side::Host(_) => None,
            Side::Device(memory) => Some(memory),
        }
    }

    /// The offset of each row, in ascending order.
    pub(super) fn rows(&self, extent: Extent) -> impl Iterator<Item = usize> + use<> {
        let (offset, pitch) = (self.offset, self.pitch);
        let slice = move |z| (0..extent[1]).map(move |y| offset + offset_of([0, y, z], pitch));
        (0..extent[2]).flat_map(slice)
    }

    /// From the first byte to the last.
    pub(super) fn bounds(&self, extent: Extent) -> Range<usize> {
        self.offset..self.offset + span_of(extent, self.pitch)
    }

    /// Whether the two blocks share a byte.
    pub(super) fn overlaps(&self, extent: Extent, other: &Self, other_extent: Extent) -> bool {
        let allocations = self.memory().zip(other.memory());
        allocations.is_some_and(|(ours, theirs)| Arc::ptr_eq(&ours.allocation, &theirs.allocation))
            && rows_overlap(self.rows(extent), extent[0], other.rows(other_extent), other_extent[0])
    }

    pub(super) fn copy_to(&self, to: &Self, extent: Extent) {
        let (width, read, written) = (extent[0], self.bounds(extent), to.bounds(extent));
        let rows = self.rows(extent).zip(to.rows(extent));
        match (&self.side, &to.side) {
            (Side::Host(host), Side::Device(target)) => {
                let target = &target.allocation;
                rows.for_each(|(from, to)| host.upload(from, &target.storage, to, width));
                target.announce(MemoryEvent::Uploaded(written));
            }
            (Side::Device(source), Side::Host(host)) => {
                let source = &source.allocation;
                rows.for_each(|(from, to)| host.download(to, &source.storage, from, width));
                source.announce(MemoryEvent::Downloaded(read));
            }
            (Side::Device(source), Side::Device(target)) => {
                let (source, target) = (&source.allocation, &target.allocation);
                rows.for_each(|(from, to)| {
                    target.storage.copy_from(to, &source.storage, from, width)
                });
                source.announce(MemoryEvent::ReadByDevice(read));
                target.announce(MemoryEvent::WrittenByDevice(written));
            }
            (Side::Host(_), Side::Host(_)) => unreachable!("no command copies within the host"),
        }
    }
}

/// Walks two ascending lists of rows, each of the given width, side by side.
pub(super) fn rows_overlap(
    ours: impl Iterator<Item = usize>,
    our_width: usize,
    theirs: impl Iterator<Item = usize>,
    their_width: usize,
) -> bool {
    let mut theirs = theirs.peekable();
    ours.into_iter().any(|start| {
        while theirs.next_if(|other| other + their_width <= start).is_some() {}
        theirs.peek().is_some_and(|&other| other < start + our_width)
    })
}
