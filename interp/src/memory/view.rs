//! Memory as one batch sees it: its own private and local memory, and the storages that it shares.
//!
//! Each byte has a *mark*, which is zero if the byte is set. Marks lie like the bytes, and exist
//! only if the launch tracks unset values.

use std::ops::Range;
use std::sync::Arc;

use oclemu_ir::{FunctionId, Permission};
use oclemu_jit::Window;
use oclemu_lanes::{Active, Addressing, Copies, MAX_CHUNKS, Mask};
use oclemu_plan::SlotId;

use super::bounds_cache::{BoundsCache, CachedBounds};
use super::{Allocation, Arena, Backing, Object, Pointer, Storage, read_bits, write_bits};
use crate::machine::{LaneSet, Origins, Shadow};
use crate::{Execution, NotCloned};

static ONE_COPY: [u32; MAX_CHUNKS] = [0; MAX_CHUNKS];

#[derive(Clone)]
struct OwnMemory {
    bytes: Arena,
    marks: Arena,
}

#[derive(Clone)]
pub(crate) struct MemoryView {
    execution: Arc<Execution>,
    private: OwnMemory,
    local: OwnMemory,
    /// The copies of local memory that are in use.
    groups: usize,
    /// For each private and local allocation, by position: all bytes before this are set, in every
    /// copy. Empty if there are no such allocations.
    set_prefixes: Vec<u64>,
    pub(super) origins: Origins,
    /// For each function, the lanes that have returned from it.
    returned: Vec<Mask>,
    pub bounds: NotCloned<BoundsCache>,
    /// Whether it has made shared bytes unset that were known to be set.
    pub has_unset_shared: bool,
}

impl MemoryView {
    pub fn new(execution: Arc<Execution>) -> Self {
        let allocations = &execution.allocations;
        let own = |size| OwnMemory {
            bytes: Arena::zeroed(size),
            marks: Arena::zeroed(if execution.checks_unset { size } else { 0 }),
        };
        let is_own =
            |it: &Allocation| matches!(it.backing, Backing::Private { .. } | Backing::Local { .. });
        let has_own_memory = allocations.table.iter().any(is_own);
        Self {
            private: own(allocations.private_bytes * execution.private_lanes as usize),
            local: own(allocations.local_bytes * execution.shape.pack as usize),
            groups: 0,
            set_prefixes: vec![0; if has_own_memory { allocations.table.len() } else { 0 }],
            origins: Origins::default(),
            returned: Vec::new(),
            bounds: NotCloned::default(),
            has_unset_shared: false,
            execution,
        }
    }

    /// Begins anew for this many groups.
    pub fn start(&mut self, groups: usize) {
        if self.execution.checks_unset && !self.set_prefixes.is_empty() {
            self.bounds.clear();
        }
        self.groups = groups;
        self.private.bytes.fill(0);
        self.private.marks.fill(0);
        self.local.bytes.fill(0);
        self.local.marks.fill(Storage::NEVER_WRITTEN);
        self.set_prefixes.fill(0);
        self.origins = Origins::default();
        self.returned.clear();
    }

    /// The start of an allocation, and how its copies lie.
    #[inline(always)]
    pub(super) fn bytes_of(&self, allocation: &Allocation) -> (*mut u8, Copies) {
        match allocation.backing {
            Backing::Nowhere => (std::ptr::null_mut(), Copies::Chunks(&ONE_COPY)),
            Backing::Shared { ref storage, offset } => {
                (storage.as_ptr().wrapping_add(offset), Copies::Chunks(&ONE_COPY))
            }
            Backing::Local { offset } => (
                self.local.bytes.start().wrapping_add(offset),
                Copies::Chunks(&self.execution.local_copies),
            ),
            Backing::Private { offset, shift } => {
                let lanes = self.execution.private_lanes;
                let start = self.private.bytes.start().wrapping_add(offset * lanes as usize);
                (start, Copies::Lanes { shift, lanes })
            }
        }
    }

    /// The start of an allocation's marks, of which only those of `bytes` may be used. If there
    /// are none, these bytes are set.
    pub(super) fn marks_of(&self, allocation: &Allocation, bytes: Range<u64>) -> Option<*mut u8> {
        let (start, offset) = match allocation.backing {
            _ if !self.execution.checks_unset => return None,
            Backing::Nowhere => return None,
            Backing::Shared { ref storage, offset } => {
                (storage.marks(offset + bytes.start as usize..offset + bytes.end as usize)?, offset)
            }
            Backing::Local { offset } => (self.local.marks.start(), offset),
            Backing::Private { offset, .. } => {
                (self.private.marks.start(), offset * self.execution.private_lanes as usize)
            }
        };
        Some(start.wrapping_add(offset))
    }

    /// All bytes before this offset are set, or nobody asks.
    #[inline(always)]
    pub(super) fn known_set(&self, allocation: &Allocation) -> u64 {
        allocation.size.min(match &allocation.backing {
            _ if !self.execution.checks_unset => u64::MAX,
            Backing::Nowhere => 0,
            Backing::Shared { storage, offset } => {
                storage.set_prefix().saturating_sub(*offset) as u64
            }
            Backing::Local { .. } | Backing::Private { .. } => {
                self.set_prefixes[allocation.tag.position()]
            }
        })
    }

    /// Looks how far a private or local allocation is set by now. Each byte is passed once.
    pub(super) fn extend_set_prefix(&mut self, allocation: &Allocation) {
        if allocation.storage().is_some() {
            return;
        }
        let Some(marks) = self.marks_of(allocation, 0..allocation.size) else { return };
        let known = self.set_prefixes[allocation.tag.position()] as usize;
        let set_from = |start: usize, end: usize| {
            // SAFETY: the range lies in the batch's own marks, which nothing writes meanwhile.
            super::leading_zeros(unsafe {
                std::slice::from_raw_parts(marks.add(start), end - start)
            })
        };
        let size = allocation.size as usize;
        let more = match allocation.backing {
            Backing::Private { shift, .. } => {
                let lanes = self.execution.private_lanes as usize;
                let end = size.next_multiple_of(1 << shift);
                (set_from(known * lanes, end * lanes) / lanes) >> shift << shift
            }
            _ => (0..self.groups)
                .map(|group| group * self.execution.allocations.local_bytes + known)
                .fold(size - known, |more, start| set_from(start, start + more)),
        };
        self.set_prefixes[allocation.tag.position()] += more as u64;
    }

    /// Follows a write of marks that are not zero, at this offset or later.
    pub(super) fn note_unset(&mut self, allocation: &Allocation, offset: u64) {
        match allocation.storage() {
            Some((storage, start)) => {
                self.has_unset_shared |= start + (offset as usize) < storage.set_prefix();
                storage.note_unset(start + offset as usize);
                self.bounds.clear();
            }
            None => {
                self.set_prefixes[allocation.tag.position()] = 0;
                self.bounds.remove(allocation.tag);
            }
        }
    }

    /// Makes a private variable unset in the active lanes. Returns the work that this took.
    pub fn declare(&mut self, execution: &Execution, slot: SlotId, lanes: &mut LaneSet) -> u64 {
        let allocation = execution.allocation(execution.allocations.tag_of(slot));
        let (Backing::Private { shift, .. }, Some(marks)) =
            (&allocation.backing, self.marks_of(allocation, 0..allocation.size))
        else {
            return 0;
        };
        let (chunks, size) = (lanes.active.chunks(), allocation.size.next_multiple_of(1 << shift));
        let copies = execution.private_lanes as usize;
        if chunks.iter().map(|chunk| chunk.mask.count_ones() as usize).sum::<usize>() == copies {
            // SAFETY: the allocation is padded to whole pieces, and has a copy for every lane.
            unsafe { marks.write_bytes(Storage::NEVER_WRITTEN, size as usize * copies) };
        } else {
            let (source, copies) = (execution.code.spare_uniform, self.bytes_of(allocation).1);
            let store = oclemu_lanes::transfer_loops(execution.code.isa, 1 << shift).store;
            lanes.registers.set(source, 0, u64::from_ne_bytes([Storage::NEVER_WRITTEN; 8]));
            for start in (0..size as i64).step_by(1 << shift) {
                let to = Addressing { start, pattern: std::ptr::null(), scale: 0, step: 0, copies };
                // SAFETY: as above.
                unsafe { store(marks, &to, chunks, lanes.registers.as_ptr(), source) };
            }
        }
        self.note_unset(allocation, 0);
        size >> shift
    }

    /// These lanes enter a function, or leave it and so end the life of its variables.
    pub fn note_call(&mut self, function: FunctionId, lanes: Mask, is_leaving: bool) {
        if self.returned.len() <= function.index() {
            self.returned.resize(function.index() + 1, Mask::EMPTY);
        }
        if self.execution.private_lanes == 1 {
            self.bounds.clear();
        }
        let returned = &mut self.returned[function.index()];
        *returned = if is_leaving { *returned | lanes } else { *returned - lanes };
    }

    /// The lanes that have returned from a private variable's function.
    #[inline]
    pub fn ended_lanes(&self, allocation: &Allocation) -> Option<&Mask> {
        match (allocation.object, &allocation.backing) {
            (Object::Variable(slot), Backing::Private { .. }) => {
                self.returned.get(self.execution.plan().slots[slot.index()].function.index())
            }
            _ => None,
        }
    }

    #[inline]
    pub(super) fn has_ended(&self, allocation: &Allocation, active: &Active) -> bool {
        self.ended_lanes(allocation).is_some_and(|ended| {
            active.chunks().iter().any(|chunk| ended.0[chunk.index()] & chunk.mask != 0)
        })
    }

    /// Follows a sound uniform access at this offset, so that threaded ops can do the next ones.
    pub fn cache_bounds(&mut self, allocation: &Allocation, offset: i64) {
        let has_one_copy = match allocation.backing {
            Backing::Nowhere | Backing::Shared { .. } => true,
            Backing::Local { .. } => self.execution.shape.pack == 1,
            Backing::Private { .. } => self.execution.private_lanes == 1,
        };
        if has_one_copy && allocation.race.is_none() && !self.execution.recorder.watches(allocation)
        {
            let open = self.known_set(allocation);
            let allowed = |forbidden| if allocation.permission == forbidden { 0 } else { open };
            let bounds = CachedBounds {
                tag: allocation.tag,
                address: self.execution.address_of(Pointer::new(allocation.tag, 0)),
                start: self.bytes_of(allocation).0,
                readable: allowed(Permission::WriteOnly),
                writable: allowed(Permission::ReadOnly),
            };
            self.bounds.insert(offset, bounds);
        }
    }

    /// All of an allocation, for compiled code.
    pub fn window(&self, allocation: &Allocation, has_marks: bool) -> Window {
        let start = self.bytes_of(allocation).0;
        let marks =
            if has_marks { self.marks_of(allocation, 0..allocation.size) } else { Some(start) };
        let address = self.execution.address_of(Pointer::new(allocation.tag, 0));
        let set = self.set_prefixes.as_ptr().wrapping_add(allocation.tag.position());
        let window = |marks| Window::new(address, start, allocation.size, marks, set);
        marks.map_or_else(Window::default, window)
    }

    /// Looks how far local memory is set, which spares later accesses their marks.
    pub fn survey_local_memory(&mut self, execution: &Execution) {
        for &tag in &execution.allocations.local {
            let allocation = execution.allocation(tag);
            if self.known_set(allocation) < allocation.size {
                self.extend_set_prefix(allocation);
            }
        }
    }

    /// Reads a value of 1, 2, 4 or 8 bytes for one lane. Panics if it is out of bounds.
    pub fn read_value(&self, lane: usize, pointer: Pointer, size: u32) -> (u64, Shadow) {
        let allocation = self.execution.allocation(pointer.tag());
        let (start, pieces) = self.pieces(allocation, lane, pointer, size);
        let read = |start: *mut u8| {
            pieces.clone().fold(0, |bits, (position, size, shift)| {
                // SAFETY: `pieces` has checked the bounds.
                bits | unsafe { read_bits(start.add(position), size) } << shift
            })
        };
        let bytes = pointer.offset() as u64..pointer.offset() as u64 + u64::from(size);
        let is_set = bytes.end <= self.known_set(allocation);
        let marks = if is_set { None } else { self.marks_of(allocation, bytes) };
        (read(start), marks.map_or(Shadow::SET, |it| self.origins.shadow(read(it), pointer.tag())))
    }

    pub fn write_value(
        &mut self,
        execution: &Execution,
        lane: usize,
        pointer: Pointer,
        size: u32,
        value: (u64, Shadow),
    ) {
        let allocation = execution.allocation(pointer.tag());
        let (start, pieces) = self.pieces(allocation, lane, pointer, size);
        let write = |start: *mut u8, bits: u64| {
            // SAFETY: `pieces` has checked the bounds.
            pieces.clone().for_each(|(position, size, shift)| unsafe {
                write_bits(start.add(position), size, bits >> shift)
            });
        };
        write(start, value.0);
        let marks = self.origins.marks(value.1, allocation.storage().is_some());
        let bytes = pointer.offset() as u64..pointer.offset() as u64 + u64::from(size);
        if (marks != 0 || bytes.end > self.known_set(allocation))
            && let Some(start) = self.marks_of(allocation, bytes.clone())
        {
            write(start, marks);
            if marks != 0 {
                self.note_unset(allocation, bytes.start);
            }
        }
    }

    /// The allocation's start, and the position, size and shift of each part of a value. A value
    /// falls into bytes if it crosses from one piece of private memory to the next.
    pub(super) fn pieces(
        &self,
        allocation: &Allocation,
        lane: usize,
        pointer: Pointer,
        size: u32,
    ) -> (*mut u8, impl Iterator<Item = (usize, u32, u32)> + Clone + use<>) {
        let ((start, copies), offset) = (self.bytes_of(allocation), pointer.offset() as usize);
        assert!(allocation.holds(pointer.offset(), size.into()));
        let piece = match copies {
            Copies::Lanes { shift, lanes } => {
                assert!(lane < lanes as usize);
                if offset >> shift == (offset + size as usize - 1) >> shift { size } else { 1 }
            }
            Copies::Chunks(_) => size,
        };
        let part = move |index: u32| {
            // SAFETY: the table of copies is the execution's, which outlives the access.
            (unsafe { copies.position(lane, offset + index as usize) }, piece, 8 * index)
        };
        (start, (0..size / piece).map(part))
    }
}
