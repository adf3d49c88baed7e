//! Where an allocation's bytes and marks lie for this batch, and one lane's access to them.
//!
//! Callers have checked the bounds. The functions that take a pointer check them again.

use oclemu_lanes::{MAX_CHUNKS, Spread, Walk};
use oclemu_plan::SlotId;

use super::Batch;
use crate::checks::unset::Shadow;
use crate::memory::{Allocation, Home, Storage, read_bits, write_bits};
use crate::{Execution, Pointer, Tag};

static ONE_COPY: [u32; MAX_CHUNKS] = [0; MAX_CHUNKS];

/// Cuts `size` bytes into values of one size, as large as can be. Gives that and their addresses.
pub(super) fn values_in(start: Pointer, size: u32) -> (u32, impl Iterator<Item = Pointer>) {
    let each = 1 << size.trailing_zeros().min(3);
    (
        each,
        (0..size)
            .step_by(each as usize)
            .map(move |offset| Pointer(start.0.wrapping_add(offset.into()))),
    )
}

impl Batch {
    /// The start of an allocation, and how its copies lie.
    #[inline(always)]
    pub(crate) fn bytes_of(&self, allocation: &Allocation) -> (*mut u8, Spread) {
        match allocation.home {
            Home::Nowhere => (std::ptr::null_mut(), Spread::Chunks(&ONE_COPY)),
            Home::Shared { ref storage, offset } => {
                (storage.as_ptr().wrapping_add(offset), Spread::Chunks(&ONE_COPY))
            }
            Home::Local { offset } => (
                self.local.bytes.start().wrapping_add(offset),
                Spread::Chunks(&self.execution.local_copies),
            ),
            Home::Private { offset, shift } => {
                let lanes = self.execution.private_lanes;
                (
                    self.private.bytes.start().wrapping_add(offset * lanes as usize),
                    Spread::Lanes { shift, lanes },
                )
            }
        }
    }

    /// Laid out like the bytes. Only for a launch that tracks unset values. Where there are none,
    /// all bytes count as set.
    pub(super) fn marks_of(&self, allocation: &Allocation) -> Option<*mut u8> {
        assert!(self.execution.checks_unset);
        let (start, offset) = match allocation.home {
            Home::Nowhere => return None,
            Home::Shared { ref storage, offset } => (storage.marks()?, offset),
            Home::Local { offset } => (self.local.marks.start(), offset),
            Home::Private { offset, .. } => {
                (self.private.marks.start(), offset * self.execution.private_lanes as usize)
            }
        };
        Some(start.wrapping_add(offset))
    }

    /// Whether all bytes before `end` are known to be set, or nobody asks.
    #[inline(always)]
    pub(super) fn is_known_set(&self, tag: Tag, allocation: &Allocation, end: u64) -> bool {
        end <= self.known_set(tag, allocation)
    }

    #[inline(always)]
    pub(super) fn known_set(&self, tag: Tag, allocation: &Allocation) -> u64 {
        allocation.size.min(match &allocation.home {
            _ if !self.execution.checks_unset => u64::MAX,
            Home::Nowhere => 0,
            Home::Shared { storage, offset } => storage.set_prefix().saturating_sub(*offset) as u64,
            Home::Local { .. } | Home::Private { .. } => self.set_prefixes[tag.position()],
        })
    }

    /// Looks how far a private or local allocation is set by now. Each byte is passed once.
    pub(super) fn extend_set_prefix(&mut self, tag: Tag, allocation: &Allocation) {
        let Some(marks) = self.marks_of(allocation) else { return };
        let known = self.set_prefixes[tag.position()] as usize;
        let set_from = |start: usize, end: usize| {
            // SAFETY: the range lies in the batch's own marks, which nothing writes meanwhile.
            let marks = unsafe { std::slice::from_raw_parts(marks.add(start), end - start) };
            let blocks = 64
                * marks
                    .chunks_exact(64)
                    .take_while(|block| block.iter().fold(0, |any, mark| any | mark) == 0)
                    .count();
            blocks + marks[blocks..].iter().take_while(|&&mark| mark == 0).count()
        };
        let size = allocation.size as usize;
        let more = match allocation.home {
            Home::Local { .. } => {
                let copies = (0..self.crew.group_count())
                    .map(|group| group * self.execution.allocations.local_bytes);
                copies.fold(size - known, |more, copy| set_from(copy + known, copy + known + more))
            }
            Home::Private { shift, .. } => {
                let lanes = self.execution.private_lanes as usize;
                (set_from(known * lanes, size.next_multiple_of(1 << shift) * lanes) / lanes)
                    >> shift
                    << shift
            }
            Home::Nowhere | Home::Shared { .. } => 0,
        };
        self.set_prefixes[tag.position()] += more as u64;
    }

    /// Makes a private variable unset in the active lanes.
    pub(super) fn declare(&mut self, execution: &Execution, slot: SlotId) {
        let tag = execution.allocations.tag_of(slot);
        let allocation = execution.allocation(tag);
        let (Home::Private { shift, .. }, true) = (&allocation.home, execution.checks_unset) else {
            return;
        };
        let marks = self.marks_of(allocation).expect("private memory has marks");
        let spread = self.bytes_of(allocation).1;
        let (source, store) = (
            execution.code.spare_uniform,
            oclemu_lanes::transfer_loops(execution.code.isa, 1 << shift).store,
        );
        self.strand.set(source, 0, u64::from_ne_bytes([Storage::NEVER_WRITTEN; 8]));
        for start in (0..allocation.size as i64).step_by(1 << shift) {
            let walk = Walk { start, pattern: std::ptr::null(), scale: 0, step: 0, spread };
            // SAFETY: the allocation is padded to whole pieces, and has a copy for every lane.
            unsafe { store(marks, &walk, self.strand.active.chunks(), self.strand.file(), source) };
        }
        self.burn(allocation.size >> shift);
        self.set_prefixes[tag.position()] = 0;
        self.windows.close(tag);
    }

    /// Reads a value of 1, 2, 4 or 8 bytes.
    pub(crate) fn read_value(&self, lane: usize, pointer: Pointer, size: u32) -> (u64, Shadow) {
        let allocation = self.execution.allocation(pointer.tag());
        let (start, pieces) = self.pieces(allocation, lane, pointer, size);
        let read = |start: *mut u8| {
            pieces.clone().fold(0, |bits, (position, size, shift)| {
                // SAFETY: `pieces` has checked the bounds.
                bits | unsafe { read_bits(start.add(position), size) } << shift
            })
        };
        let is_set =
            self.is_known_set(pointer.tag(), allocation, pointer.offset() as u64 + u64::from(size));
        let marks = if is_set { None } else { self.marks_of(allocation) };
        (read(start), marks.map_or(Shadow::SET, |it| self.origins.shadow(read(it), pointer.tag())))
    }

    pub(crate) fn write_value(
        &mut self,
        lane: usize,
        pointer: Pointer,
        size: u32,
        bits: u64,
        shadow: Shadow,
    ) {
        if self.spin.is_probing() {
            self.note_write(lane, pointer, size, bits);
        }
        let allocation = self.execution.allocation(pointer.tag());
        let (start, pieces) = self.pieces(allocation, lane, pointer, size);
        let write = |start: *mut u8, bits: u64| {
            // SAFETY: `pieces` has checked the bounds.
            pieces.clone().for_each(|(position, size, shift)| unsafe {
                write_bits(start.add(position), size, bits >> shift)
            });
        };
        write(start, bits);
        let marks = self.origins.marks(shadow, allocation.storage().is_some());
        let offset = pointer.offset() as u64;
        if self.execution.checks_unset
            && (marks != 0
                || !self.is_known_set(pointer.tag(), allocation, offset + u64::from(size)))
            && let Some(start) = self.marks_of(allocation)
        {
            write(start, marks);
            match allocation.storage() {
                _ if marks == 0 => {}
                Some((storage, start)) => storage.note_unset(start + offset as usize),
                None => self.set_prefixes[pointer.tag().position()] = 0,
            }
            if marks != 0 {
                self.close_windows();
            }
        }
    }

    /// The allocation's start, and the position, size and shift of each part of a value. A value
    /// falls into bytes if it crosses from one piece of private memory to the next.
    fn pieces(
        &self,
        allocation: &Allocation,
        lane: usize,
        pointer: Pointer,
        size: u32,
    ) -> (*mut u8, impl Iterator<Item = (usize, u32, u32)> + Clone + use<>) {
        assert!(allocation.holds(pointer.offset(), size.into()) && self.everyone.has(lane));
        let ((start, spread), offset) = (self.bytes_of(allocation), pointer.offset() as usize);
        let last = offset + size as usize - 1;
        let crosses =
            matches!(spread, Spread::Lanes { shift, .. } if offset >> shift != last >> shift);
        let piece = if crosses { 1 } else { size };
        (
            start,
            (0..size / piece).map(move |index| {
                // SAFETY: the table of copies is the execution's, which outlives the access.
                (unsafe { spread.position(lane, offset + index as usize) }, piece, 8 * index)
            }),
        )
    }
}
