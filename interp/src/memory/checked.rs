//! Loads and stores for all active lanes at once, after one check of the lowest and the highest
//! address.

use std::ops::Range;

use oclemu_lanes::{
    Active, Addressing, CHUNK, Chunk, Copies, MAX_CHUNKS, Mask, Pattern, QuadTransfer, Reg,
};
use oclemu_plan::{Action, Register};

use super::{Allocation, MemoryView, read_bits};
use crate::Execution;
use crate::checks::bounds::bears_writing;
use crate::code::MemoryInst;
use crate::machine::{LaneSet, Shadow};

/// Proof that a step's access is in bounds and aligned in every active lane. It holds until the
/// step ends, for the lane set and the memory that it was checked against.
pub(crate) struct CheckedAccess<'a> {
    pub inst: &'a MemoryInst,
    pub allocation: &'a Allocation,
    /// False only for a store to a read-only buffer that bears it.
    pub is_permitted: bool,
    start: *mut u8,
    pub(super) addressing: Addressing,
    /// No lane touches a byte outside these.
    pub bytes: Range<u64>,
    /// No lane's offset is less aligned than this.
    pub(super) low_bits: i64,
}

impl MemoryView {
    /// `None` if some lane is at fault, or the lanes are in different allocations.
    #[inline(always)]
    pub fn check<'a>(
        &self,
        execution: &'a Execution,
        inst: &'a MemoryInst,
        lanes: &mut LaneSet,
    ) -> Option<CheckedAccess<'a>> {
        if !inst.base.is_uniform() || !inst.addend.is_uniform() {
            return None;
        }
        if inst.index.is_uniform() {
            let index = inst.index_in(&lanes.registers, 0);
            return self.check_around(execution, inst, lanes, index, std::ptr::null());
        }
        // A shared pattern may cover more lanes than are active here, and so reach further.
        let shared = inst.pattern.and_then(|reg| self.check_pattern(execution, inst, lanes, reg));
        shared.or_else(|| {
            lanes.registers.analyze(&inst.analysis, lanes.active.chunks());
            self.check_pattern(execution, inst, lanes, inst.analysis.to)
        })
    }

    #[inline(always)]
    fn check_pattern<'a>(
        &self,
        execution: &'a Execution,
        inst: &'a MemoryInst,
        lanes: &LaneSet,
        pattern: Reg,
    ) -> Option<CheckedAccess<'a>> {
        let (pattern, addend) =
            (lanes.registers.pattern(pattern), lanes.registers.uniform(inst.addend));
        // SAFETY: the pattern is in the register file.
        let pivot = unsafe { Pattern::shifted_pivot(pattern, addend, inst.memory.index) };
        self.check_around(execution, inst, lanes, pivot?, pattern)
    }

    #[inline(always)]
    fn check_around<'a>(
        &self,
        execution: &'a Execution,
        inst: &'a MemoryInst,
        lanes: &LaneSet,
        pivot: i64,
        pattern: *const Pattern,
    ) -> Option<CheckedAccess<'a>> {
        let pointer = execution.resolve(inst.address(lanes.registers.uniform(inst.base), pivot));
        let (allocation, offset, scale) =
            (execution.allocation(pointer.tag()), pointer.offset(), inst.memory.scale);
        let [min, max, bits] = if pattern.is_null() {
            [0; 3]
        } else {
            // SAFETY: the pattern is in the register file.
            unsafe { [(*pattern).min, (*pattern).max, (*pattern).bits] }
        };
        let lowest = offset.checked_add(i64::from(min).checked_mul(scale)?)?;
        let highest = offset.checked_add(i64::from(max).checked_mul(scale)?)?;
        let low_bits = offset | i64::from(bits).wrapping_mul(scale);
        let (start, copies) = self.bytes_of(allocation);
        let is_permitted = inst.memory.action.is_allowed_by(allocation.permission);
        let is_sound = lowest >= 0
            && allocation.holds(highest, inst.bytes.into())
            && allocation.is_listed
            && low_bits & inst.misalignment == 0
            && (is_permitted || inst.memory.action == Action::Store && bears_writing(allocation))
            && match copies {
                Copies::Chunks(_) => true,
                Copies::Lanes { shift, lanes: count } => {
                    let fits_piece =
                        inst.size <= 1 << shift && low_bits & i64::from(inst.size - 1) == 0;
                    (count == 1 || fits_piece) && !self.has_ended(allocation, &lanes.active)
                }
            };
        let step = scale.wrapping_mul(inst.memory.unit().into());
        is_sound.then_some(CheckedAccess {
            inst,
            allocation,
            is_permitted,
            start,
            addressing: Addressing { start: offset, pattern, scale, step, copies },
            bytes: lowest as u64..(highest as u64).wrapping_add(inst.bytes.into()),
            low_bits,
        })
    }

    #[inline(always)]
    pub fn is_known_set(&self, access: &CheckedAccess) -> bool {
        access.bytes.end <= self.known_set(access.allocation)
    }

    /// The marks of an access, unless all of its bytes turn out to be set.
    fn doubtful_marks(&mut self, access: &CheckedAccess) -> Option<*mut u8> {
        self.extend_set_prefix(access.allocation);
        if self.is_known_set(access) {
            None
        } else {
            self.marks_of(access.allocation, access.bytes.clone())
        }
    }

    /// Whether an active lane's first value has a byte that is not set.
    pub fn reaches_unset(&mut self, access: &CheckedAccess, lanes: &mut LaneSet) -> bool {
        !self.is_known_set(access)
            && self
                .doubtful_marks(access)
                .is_some_and(|it| access.load_marks(it, 0, lanes).is_some())
    }

    /// Gives the loaded registers the shadows of their bytes.
    pub fn load_shadows(
        &mut self,
        access: &CheckedAccess,
        results: &[Register],
        lanes: &mut LaneSet,
    ) {
        let Some(marks) = self.doubtful_marks(access) else { return };
        for (index, &result) in results.iter().enumerate() {
            let Some(mut left) = access.load_marks(marks, index, lanes) else { continue };
            while let Some(lane) = left.first() {
                let spare = access.inst.marks_test.operands.sources[0];
                let marks = lanes.registers.get(spare, lane);
                let alike = lanes.registers.lanes_equal(spare, marks, &left);
                let shadow = self.origins.shadow(marks, access.allocation.tag);
                lanes.shadows.set_lanes(result, &alike, shadow);
                left = left - alike;
            }
        }
    }

    /// Marks the bytes of a store as set.
    #[inline(always)]
    pub fn mark_set(&self, access: &CheckedAccess, lanes: &LaneSet) {
        if !self.is_known_set(access)
            && let Some(marks) = self.marks_of(access.allocation, access.bytes.clone())
        {
            for index in 0..access.inst.values.len() {
                // The default register is a uniform zero.
                access.store_value(marks, index, lanes, lanes.active.chunks(), Reg::default());
            }
        }
    }

    /// Marks the bytes that some of the active lanes store for the value with this index.
    pub fn store_shadow(
        &mut self,
        access: &CheckedAccess,
        index: usize,
        (shadow, shadowed): (Shadow, &Mask),
        lanes: &mut LaneSet,
    ) {
        let marks = self.origins.marks(shadow, access.allocation.storage().is_some());
        if marks != 0
            && let Some(start) = self.marks_of(access.allocation, access.bytes.clone())
        {
            let (spare, chosen) = (access.inst.spare_uniform, *shadowed & lanes.active.mask());
            lanes.registers.set(spare, 0, marks);
            access.store_value(start, index, lanes, Active::of(&chosen).chunks(), spare);
            self.note_unset(access.allocation, access.bytes.start);
        }
    }
}

impl CheckedAccess<'_> {
    /// The offset of the lanes, if all have the same.
    #[inline(always)]
    pub fn uniform_offset(&self) -> Option<i64> {
        self.addressing.pattern.is_null().then_some(self.addressing.start)
    }

    #[inline(always)]
    fn of_value(&self, index: usize) -> Addressing {
        let start = self.addressing.start + index as i64 * i64::from(self.inst.size);
        Addressing { start, ..self.addressing }
    }

    #[inline(always)]
    fn address(&self, addressing: &Addressing, lane: usize) -> *mut u8 {
        // SAFETY: the lane is active, so the pattern covers it, and the table of copies is the
        // execution's.
        let position =
            unsafe { addressing.copies.position(lane, addressing.offset(lane) as usize) };
        self.start.wrapping_add(position)
    }

    #[inline(always)]
    fn quads(&self) -> Option<QuadTransfer> {
        let Addressing { pattern, copies, .. } = self.addressing;
        self.inst.quads.filter(|_| !pattern.is_null() && matches!(copies, Copies::Chunks(_)))
    }

    #[inline(always)]
    pub fn load(&self, lanes: &mut LaneSet) {
        let (inst, file, chunks) = (self.inst, lanes.registers.as_ptr(), lanes.active.chunks());
        if let Some(quads) = self.quads() {
            for (index, values) in inst.values.as_chunks().0.iter().enumerate() {
                // SAFETY: every lane of the pattern is in bounds, and the registers are varying.
                unsafe {
                    (quads.load)(self.start, &self.of_value(4 * index), chunks, file, values)
                };
            }
            return;
        }
        for (index, &value) in inst.values.iter().enumerate() {
            let from = self.of_value(index);
            // SAFETY: every active lane is in bounds, and the loop has the register's width.
            unsafe {
                if value.is_uniform() {
                    let address = self.address(&from, lanes.active.first());
                    value.slot(file).write(read_bits(address, inst.size));
                } else {
                    (inst.transfer.load)(self.start, &from, chunks, file, value);
                }
            }
        }
    }

    #[inline(always)]
    pub fn store(&self, lanes: &LaneSet) {
        if let Some(quads) = self.quads() {
            let (file, chunks) = (lanes.registers.as_ptr(), lanes.active.chunks());
            for (index, values) in self.inst.values.as_chunks().0.iter().enumerate() {
                // SAFETY: every active lane is in bounds.
                unsafe {
                    (quads.store)(self.start, &self.of_value(4 * index), chunks, file, values)
                };
            }
            return;
        }
        for (index, &value) in self.inst.values.iter().enumerate() {
            self.store_value(self.start, index, lanes, lanes.active.chunks(), value);
        }
    }

    /// `start` is that of the bytes or of their marks, and the chunks have only active lanes.
    #[inline(always)]
    fn store_value(
        &self,
        start: *mut u8,
        index: usize,
        lanes: &LaneSet,
        chunks: &[Chunk],
        from: Reg,
    ) {
        let (to, file) = (self.of_value(index), lanes.registers.as_ptr());
        // SAFETY: every active lane is in bounds, and marks lie like the bytes.
        unsafe { (self.inst.transfer.store)(start, &to, chunks, file, from) }
    }

    /// Loads one value's marks into a spare register. Returns the lanes where they are not zero.
    fn load_marks(&self, marks: *mut u8, index: usize, lanes: &mut LaneSet) -> Option<Mask> {
        let (test, chunks) = (&self.inst.marks_test, lanes.active.chunks());
        let (file, spare) = (lanes.registers.as_ptr(), test.operands.sources[0]);
        // SAFETY: marks lie like the bytes, and the spare register has the value's width.
        unsafe { (self.inst.transfer.load)(marks, &self.of_value(index), chunks, file, spare) };
        let mut marked = [0; MAX_CHUNKS];
        lanes.registers.test(test, chunks, &mut marked).0.then(|| {
            let mut mask = Mask::EMPTY;
            chunks.iter().zip(marked).for_each(|(chunk, marked)| mask.0[chunk.index()] = marked);
            mask
        })
    }

    /// Calls `visit` with the address of each active lane of a chunk, and its index in the chunk.
    #[inline(always)]
    pub(super) fn for_each(&self, chunk: Chunk, mut visit: impl FnMut(usize, *mut u8)) {
        let (Addressing { start, pattern, scale, copies, .. }, first) =
            (self.addressing, chunk.lane as usize);
        if pattern.is_null() || chunk.mask != u32::MAX || matches!(copies, Copies::Lanes { .. }) {
            for lane in chunk.lanes() {
                visit(lane % CHUNK, self.address(&self.addressing, lane));
            }
            return;
        }
        // SAFETY: the table of copies is the execution's, and the pattern covers the chunk.
        unsafe {
            let pivot = self.start.wrapping_add(copies.position(first, start as usize));
            for index in 0..CHUNK {
                let distance = Pattern::distance(pattern, first + index);
                visit(index, pivot.wrapping_offset((distance * scale) as isize));
            }
        }
    }
}
