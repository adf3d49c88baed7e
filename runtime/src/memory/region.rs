//! Blocks of bytes in a buffer, an image or the host's memory.
//!
//! Every read, write and copy moves bytes between two [`Endpoint`]s of one extent.

use std::sync::Arc;

use oclemu_order::Rows;
use opencl_sys::*;

use super::{Allocation, HostBlock, HostPointer, Memory};
use crate::tools::MemoryEvent;
use crate::{Result, checks, ensure, error};

/// Bytes in a row, rows in a slice, and slices.
pub type Extent = [usize; 3];

#[derive(Clone)]
pub enum Endpoint {
    Host(HostBlock),
    /// The offsets count from the start of the allocation.
    Device(Arc<Memory>, Rows),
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

impl Rectangle {
    /// The rows, and the distance from their first byte to their last. Neither is checked yet.
    fn locate(self, extent: Extent) -> Result<(Rows, usize)> {
        let code = CL_INVALID_VALUE;
        ensure!(!extent.contains(&0), code, "`region` is {extent:?}, which has a size of 0");
        let or_packed = |pitch, packed| if pitch == 0 { packed } else { pitch };
        let row = or_packed(self.row_pitch, extent[0]);
        ensure!(row >= extent[0], code, "a row pitch of {row} is less than `region[0]`");
        let packed = row.saturating_mul(extent[1]);
        let slice = or_packed(self.slice_pitch, packed);
        ensure!(slice >= packed, code, "a slice pitch of {slice} is less than its rows, {packed}");
        let (pitch, last) = ([row, slice], [extent[0], extent[1] - 1, extent[2] - 1]);
        Ok((Rows { offset: offset_of(self.origin, pitch), pitch, extent }, offset_of(last, pitch)))
    }

    /// The rule of buffers' rectangles that images do not have.
    pub fn of_buffer(self, extent: Extent) -> Self {
        if let Ok((Rows { pitch: [row, slice], .. }, _)) = self.locate(extent)
            && !slice.is_multiple_of(row)
        {
            let reason =
                format!("a slice pitch of {slice} is not a multiple of its row pitch, {row}");
            checks::tolerated("slice-pitch", "CL_INVALID_VALUE", &reason).report();
        }
        self
    }

    pub fn in_host(self, host: HostPointer, extent: Extent) -> Result<Endpoint> {
        let (rows, span) = self.locate(extent)?;
        ensure!(
            host.holds(rows.offset.saturating_add(span)),
            CL_INVALID_VALUE,
            "the origin and the pitches in the host's memory reach further than any memory does"
        );
        Ok(Endpoint::Host(host.block(rows)))
    }

    pub fn in_buffer(self, buffer: &Arc<Memory>, extent: Extent) -> Result<Endpoint> {
        let (rows, span) = self.locate(extent)?;
        buffer.span(rows.offset, span)?;
        Ok(Endpoint::Device(buffer.clone(), rows.shifted(buffer.range.start)))
    }
}

impl Memory {
    /// A block with no gaps between its rows.
    pub fn packed(self: &Arc<Self>, offset: usize, extent: Extent) -> Result<Endpoint> {
        Rectangle { origin: [offset, 0, 0], row_pitch: 0, slice_pitch: 0 }.in_buffer(self, extent)
    }

    /// `size` bytes in a row.
    pub fn span(self: &Arc<Self>, offset: usize, size: usize) -> Result<Endpoint> {
        self.check_is_buffer()?;
        let (end, length) = (offset.saturating_add(size), self.range.len());
        if end > length {
            return Err(error!(
                CL_INVALID_VALUE,
                "the region covers bytes {offset} to {end}, but the buffer has {length}"
            ));
        }
        Ok(Endpoint::Device(self.clone(), Rows::from(offset..end).shifted(self.range.start)))
    }
}

impl Endpoint {
    /// `size` must be that of some memory object's bytes.
    pub fn host(host: HostPointer, size: usize) -> Self {
        Self::Host(host.block((0..size).into()))
    }

    pub(crate) fn memory(&self) -> Option<&Arc<Memory>> {
        match self {
            Self::Host(_) => None,
            Self::Device(memory, _) => Some(memory),
        }
    }

    pub(super) fn allocation(&self) -> Option<&Arc<Allocation>> {
        self.memory().map(|memory| &memory.allocation)
    }

    pub(crate) fn rows(&self) -> Rows {
        match self {
            Self::Host(block) => **block,
            Self::Device(_, rows) => *rows,
        }
    }

    pub fn extent(&self) -> Extent {
        self.rows().extent
    }

    /// Whether the two are in one allocation, or both in the host, and share a byte.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.allocation().map(Arc::as_ptr) == other.allocation().map(Arc::as_ptr)
            && self.rows().first_shared(&other.rows()).is_some()
    }

    pub(super) fn copy_to(&self, to: &Self) {
        match (self, to) {
            (Self::Host(block), Self::Device(target, rows)) => {
                block.upload(&target.allocation.storage, rows);
                target.allocation.announce(MemoryEvent::Uploaded(rows.bounds()));
            }
            (Self::Device(source, rows), Self::Host(block)) => {
                block.download(&source.allocation.storage, rows);
                source.allocation.announce(MemoryEvent::Downloaded(rows.bounds()));
            }
            (Self::Device(source, read), Self::Device(target, written)) => {
                let (source, target) = (&source.allocation, &target.allocation);
                for (from, to) in read.iter().zip(written.iter()) {
                    target.storage.copy_from(to.start, &source.storage, from.start, from.len());
                }
                source.announce(MemoryEvent::ReadByDevice(read.bounds()));
                target.announce(MemoryEvent::WrittenByDevice(written.bounds()));
            }
            (Self::Host(source), Self::Host(target)) => target.copy_from(source),
        }
    }
}
