//! Atomic operations. The lanes of a step take their turns in order.
//!
//! Only a storage is seen by other threads. Local memory belongs to the batch, and is updated with
//! plain reads and writes.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use oclemu_arith::{Op, Scalar, evaluate};
use oclemu_ir::AtomicOp;
use oclemu_lanes::{CHUNK, Reg};
use parking_lot::Mutex;

use super::{CheckedAccess, MemoryView, Pointer, read_bits, write_bits};
use crate::Execution;
use crate::machine::LaneSet;

/// What an atomic leaves in memory, given the old value, its operand and the expected value.
pub(crate) fn atomic_result(op: AtomicOp, ty: Scalar, [old, operand, expected]: [u64; 3]) -> u64 {
    match op {
        AtomicOp::Update(op) => evaluate(op, ty, [old, operand, 0]).0,
        AtomicOp::Store | AtomicOp::Exchange => operand,
        AtomicOp::CompareExchange if old == expected => operand,
        AtomicOp::CompareExchange | AtomicOp::Load => old,
    }
}

/// Replaces a value that other threads may update too, and returns the old one. `change` may be
/// called several times.
///
/// # Safety
/// `address` must be valid for `size` bytes.
#[inline(always)]
unsafe fn update_shared(address: *mut u8, size: u32, mut change: impl FnMut(u64) -> u64) -> u64 {
    /// Stands in for the processor where the host's memory is not aligned.
    static UNALIGNED: Mutex<()> = Mutex::new(());

    // Leaving out a write that changes nothing keeps polling off the cache line's owner.
    let mut change = |old| Some(change(old)).filter(|&new| new != old);
    // SAFETY: by the caller's promise, and the alignment is checked.
    unsafe {
        match size {
            4 if address.cast::<u32>().is_aligned() => AtomicU32::from_ptr(address.cast())
                .fetch_update(SeqCst, SeqCst, |old| Some(change(old.into())? as u32))
                .unwrap_or_else(|old| old)
                .into(),
            8 if address.cast::<u64>().is_aligned() => AtomicU64::from_ptr(address.cast())
                .fetch_update(SeqCst, SeqCst, change)
                .unwrap_or_else(|old| old),
            _ => {
                let _guard = UNALIGNED.lock();
                let old = read_bits(address, size);
                change(old).into_iter().for_each(|new| write_bits(address, size, new));
                old
            }
        }
    }
}

impl MemoryView {
    /// Updates one lane's value in a storage, and returns the old one. Panics if it is elsewhere.
    pub fn update_shared(
        &self,
        execution: &Execution,
        pointer: Pointer,
        size: u32,
        change: impl FnMut(u64) -> u64,
    ) -> u64 {
        let allocation = execution.allocation(pointer.tag());
        assert!(allocation.storage().is_some() && allocation.holds(pointer.offset(), size.into()));
        // SAFETY: the bounds have just been checked, and a storage has one copy.
        unsafe {
            update_shared(self.bytes_of(allocation).0.add(pointer.offset() as usize), size, change)
        }
    }
}

impl CheckedAccess<'_> {
    /// Each integer operation gets a loop of its own, with the operation inlined.
    pub fn update(&self, op: AtomicOp, lanes: &mut LaneSet, result: Option<Reg>) {
        let ty = self.inst.memory.access.ty;
        // Flipping the sign bit makes signed values compare as unsigned ones do.
        let sign = if ty.is_signed() { 1 << (8 * ty.bytes() - 1) } else { 0 };
        macro_rules! by {
            (|$old:pat_param, $operand:pat_param, $expected:pat_param| $new:expr) => {
                match ty.bytes() {
                    4 => self.update_by::<4>(lanes, result, |[$old, $operand, $expected]| $new),
                    _ => self.update_by::<8>(lanes, result, |[$old, $operand, $expected]| $new),
                }
            };
        }
        match op {
            _ if ty.bytes() < 4 => {
                self.update_by::<0>(lanes, result, |it| atomic_result(op, ty, it))
            }
            AtomicOp::Load => by!(|old, _, _| old),
            AtomicOp::Store | AtomicOp::Exchange => by!(|_, new, _| new),
            AtomicOp::CompareExchange => {
                by!(|old, new, expected| if old == expected { new } else { old })
            }
            AtomicOp::Update(Op::Add) if !ty.is_float() => by!(|a, b, _| a.wrapping_add(b)),
            AtomicOp::Update(Op::Sub) if !ty.is_float() => by!(|a, b, _| a.wrapping_sub(b)),
            AtomicOp::Update(Op::Min) if !ty.is_float() => {
                by!(|a, b, _| (a ^ sign).min(b ^ sign) ^ sign)
            }
            AtomicOp::Update(Op::Max) if !ty.is_float() => {
                by!(|a, b, _| (a ^ sign).max(b ^ sign) ^ sign)
            }
            AtomicOp::Update(Op::And) => by!(|a, b, _| a & b),
            AtomicOp::Update(Op::Or) => by!(|a, b, _| a | b),
            AtomicOp::Update(Op::Xor) => by!(|a, b, _| a ^ b),
            AtomicOp::Update(_) => by!(|a, b, _| atomic_result(op, ty, [a, b, 0])),
        }
    }

    /// `SIZE` is that of a value, or zero if it is not known in advance.
    #[inline(never)]
    fn update_by<const SIZE: u32>(
        &self,
        lanes: &mut LaneSet,
        result: Option<Reg>,
        rule: impl Fn([u64; 3]) -> u64,
    ) {
        assert!(SIZE == 0 || SIZE == self.inst.size);
        // Not a variable: the closures below would read that from memory for each lane.
        macro_rules! size {
            () => {
                if SIZE == 0 { self.inst.size } else { SIZE }
            };
        }
        let is_shared = self.allocation.storage().is_some();
        let mut olds = [0; CHUNK];
        for &chunk in lanes.active.chunks() {
            let values = |index: usize| {
                lanes.registers.run(self.inst.values[index], chunk.lane as usize, CHUNK)
            };
            let ((operands, operand_step), (expected, expected_step)) = (values(0), values(1));
            // SAFETY: every active lane is in bounds, and both registers have this chunk, with the
            // width of a value.
            unsafe {
                macro_rules! new {
                    ($old:expr, $index:expr) => {{
                        let operand = read_bits(operands.add($index * operand_step), size!());
                        let expected = read_bits(expected.add($index * expected_step), size!());
                        rule([$old, operand, expected]) & u64::MAX >> (64 - 8 * size!())
                    }};
                }
                if !is_shared {
                    self.for_each(
                        chunk,
                        #[inline(always)]
                        |index, address| {
                            let old = read_bits(address, size!());
                            write_bits(address, size!(), new!(old, index));
                            olds[index % CHUNK] = old;
                        },
                    );
                } else if self.uniform_offset().is_some() {
                    // Lanes that have one address take all their turns in one update.
                    let mut turns = |first| {
                        chunk.lanes().fold(first, |old, lane| {
                            olds[lane % CHUNK] = old;
                            new!(old, lane % CHUNK)
                        })
                    };
                    self.for_each(chunk.first_only(), |_, it| {
                        _ = update_shared(it, size!(), &mut turns)
                    });
                } else {
                    self.for_each(
                        chunk,
                        #[inline(always)]
                        |index, address| {
                            olds[index % CHUNK] =
                                update_shared(address, size!(), |old| new!(old, index));
                        },
                    );
                }
            }
            if let Some(result) = result {
                lanes.registers.set_chunk(result, chunk, &olds);
            }
        }
    }
}
