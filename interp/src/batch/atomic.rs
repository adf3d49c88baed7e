//! Atomic operations, done in the order of the lanes.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use oclemu_arith::{Op, Scalar, evaluate};
use oclemu_ir::{AtomicOp, Permission};
use oclemu_plan::{Action, Memory};
use oclemu_race::Run;
use parking_lot::Mutex;

use super::{Batch, Reach, Strand};
use crate::checks::unset::Shadow;
use crate::code::MemoryInst;
use crate::memory::{read_bits, write_bits};
use crate::{Execution, Pointer, Tag};

/// What one lane does to the old value.
#[derive(Clone, Copy)]
struct Update {
    op: AtomicOp,
    ty: Scalar,
    operand: u64,
    expected: u64,
}

impl Update {
    #[inline(always)]
    fn apply(self, old: u64) -> u64 {
        match self.op {
            AtomicOp::Update(Op::Add) if !self.ty.is_float() => {
                old.wrapping_add(self.operand) & self.ty.mask()
            }
            AtomicOp::Update(op) => evaluate(op, self.ty, [old, self.operand, 0]).0,
            AtomicOp::Store | AtomicOp::Exchange => self.operand,
            AtomicOp::CompareExchange if old == self.expected => self.operand,
            AtomicOp::CompareExchange | AtomicOp::Load => old,
        }
    }

    /// Returns the old value.
    ///
    /// # Safety
    /// `address` must be valid for a value of the type.
    #[inline(always)]
    unsafe fn at(self, address: *mut u8, is_shared: bool) -> u64 {
        /// Stands in for the processor where the host's memory is not aligned.
        static UNALIGNED: Mutex<()> = Mutex::new(());

        let size = self.ty.bytes();
        let change = |old| Some(self.apply(old)).filter(|&new| new != old);
        // SAFETY: by the caller's promise, and the alignment is checked.
        unsafe {
            match size {
                4 if is_shared && address.cast::<u32>().is_aligned() => {
                    let result =
                        AtomicU32::from_ptr(address.cast())
                            .fetch_update(SeqCst, SeqCst, |old| Some(change(old.into())? as u32));
                    result.unwrap_or_else(|old| old).into()
                }
                8 if is_shared && address.cast::<u64>().is_aligned() => {
                    AtomicU64::from_ptr(address.cast())
                        .fetch_update(SeqCst, SeqCst, change)
                        .unwrap_or_else(|old| old)
                }
                _ => {
                    let _guard = is_shared.then(|| UNALIGNED.lock());
                    let old = read_bits(address, size);
                    if self.op != AtomicOp::Load {
                        write_bits(address, size, self.apply(old));
                    }
                    old
                }
            }
        }
    }
}

impl Batch {
    #[inline(always)]
    fn update(&self, inst: &MemoryInst, lane: usize) -> Update {
        let Action::Atomic { op, .. } = inst.memory.action else {
            unreachable!("only atomics come here")
        };
        Update {
            op,
            ty: inst.memory.access.ty,
            operand: self.strand.get(inst.values[0], lane),
            expected: self.strand.get(inst.values[1], lane),
        }
    }

    /// Whether an access is an atomic that may read what it should not, which each lane must check.
    #[inline(always)]
    pub(super) fn is_odd_atomic(
        &mut self,
        execution: &Execution,
        inst: &MemoryInst,
        reach: &Reach,
    ) -> bool {
        matches!(inst.memory.action, Action::Atomic { .. })
            && (reach.allocation.permission == Permission::WriteOnly
                || self.lanes_with_marks(execution, inst, reach).is_some())
    }

    pub(super) fn atomic_for_all(
        &mut self,
        execution: &Execution,
        inst: &MemoryInst,
        reach: &Reach,
    ) {
        let (tag, is_judged) = (reach.tag, reach.is_judged(inst));
        if is_judged {
            self.with_runs(|batch, runs| batch.race_before_atomic(tag, inst, runs));
        }
        let result = self.step().results.first().map(|&register| execution.code.place(register));
        let (active, is_shared) = (self.strand.active, reach.allocation.storage().is_some());
        let first = self.update(inst, active.first());
        let is_count = first.op == AtomicOp::Update(Op::Add)
            && matches!(first.ty, Scalar::I32 | Scalar::U32)
            && inst.values[0].is_uniform();
        let give = |strand: &mut Strand, lane, old| {
            result.into_iter().for_each(|result| strand.set(result, lane, old))
        };
        // SAFETY: `reach` has proved every active lane to be in bounds.
        unsafe {
            match (is_count, is_shared, result) {
                (true, false, None) => reach.for_each(active.chunks(), |_, address| {
                    write_bits(address, 4, read_bits(address, 4).wrapping_add(first.operand));
                }),
                (true, true, _) if reach.walk.pattern.is_null() => {
                    // All lanes count at one address, which takes a single operation.
                    let total = first.operand.wrapping_mul(active.mask().count() as u64);
                    let mut old =
                        Update { operand: total, ..first }.at(reach.address(active.first()), true);
                    for lane in active.chunks().iter().flat_map(|chunk| chunk.lanes()) {
                        give(&mut self.strand, lane, old);
                        old = first.apply(old);
                    }
                }
                _ => reach.for_each(active.chunks(), |lane, address| {
                    let old = self.update(inst, lane).at(address, is_shared);
                    give(&mut self.strand, lane, old);
                }),
            }
        }
        if is_judged {
            self.with_runs(|batch, runs| batch.race_after_atomic(tag, inst, runs));
        }
    }

    /// Each run is one lane. The race check sees those that are `judged`.
    pub(super) fn atomic_for_each(
        &mut self,
        execution: &Execution,
        inst: &MemoryInst,
        tag: Tag,
        runs: &[Run],
        judged: &mut [Run],
    ) {
        let (step, allocation) =
            (&execution.plan().steps[self.strand.pc as usize], execution.allocation(tag));
        self.spin.note_read(allocation);
        self.race_before_atomic(tag, inst, judged);
        for run in runs {
            let (lane, pointer) = (run.lane as usize, Pointer::new(tag, run.offset as i64));
            let update = self.update(inst, lane);
            let (mut old, old_shadow) = self.read_value(lane, pointer, inst.size);
            let new_shadow = self.check_atomic_values(
                lane,
                step.operands[Memory::FIRST_VALUE],
                tag,
                update.op,
                old_shadow,
            );
            if allocation.storage().is_some() {
                // SAFETY: `read_value` has checked the bounds, and shared memory has one copy.
                old = unsafe {
                    update.at(self.bytes_of(allocation).0.add(run.offset as usize), true)
                };
                self.spin.note_shared_change(update.apply(old) != old);
                if old_shadow != Shadow::SET && update.op != AtomicOp::Load {
                    self.mark_set(pointer, inst.size);
                }
            } else if update.op != AtomicOp::Load {
                self.write_value(lane, pointer, inst.size, update.apply(old), new_shadow);
            }
            if let Some(&result) = step.results.first() {
                self.set(result, lane, old);
                self.strand.shadows.set(result, lane, old_shadow);
            }
        }
        self.race_after_atomic(tag, inst, judged);
    }

    fn mark_set(&self, pointer: Pointer, size: u32) {
        if let Some((storage, start)) = self.execution.allocation(pointer.tag()).storage() {
            let offset = start + pointer.offset() as usize;
            storage.mark_set(offset..offset + size as usize);
        }
    }
}
