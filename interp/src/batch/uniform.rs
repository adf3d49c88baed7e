//! Runs uniform steps as threaded code, and defines the ops for moves, jumps, counts and accesses.
//!
//! The context of an op is its batch.

use oclemu_arith::{Operand, Scalar};
use oclemu_lanes::{Handler, ThreadedOp};
use oclemu_plan::{Action, Memory};

use super::Batch;
use crate::{Execution, Pointer, UniformAccess};

/// The most ops that run in one go, which bounds the stack where their calls are not jumps.
const MAX_CHAIN: u32 = 64;

impl Batch {
    /// Runs the threaded ops from `pc` on that lie before `end`. Returns `pc` if it can run none.
    #[inline(always)]
    pub(super) fn run_threaded(&mut self, execution: &Execution, pc: u32, end: u32) -> u32 {
        let ops = execution.code.threaded.as_ptr();
        let limit = end.min(self.machine.running.next_waiting()).min(pc + MAX_CHAIN);
        // SAFETY: there is an op for each step, made for this file, and none leads past the last.
        unsafe {
            let (op, file) = (ops.add(pc as usize), self.machine.running.registers.as_ptr());
            let context = std::ptr::from_mut(self).cast();
            ((*op).run)(file, op, ops.wrapping_add(limit as usize), context).offset_from(ops) as u32
        }
    }
}

pub unsafe fn copy(
    file: *mut u8,
    op: *const ThreadedOp,
    limit: *const ThreadedOp,
    context: *mut (),
) -> *const ThreadedOp {
    // SAFETY: the op was made for this file, and another follows it.
    unsafe {
        let operands = (*op).operands;
        operands.result.slot(file).write(operands.sources[0].slot(file).read());
        ThreadedOp::follow(file, op.add(1), limit, context)
    }
}

pub unsafe fn jump(
    file: *mut u8,
    op: *const ThreadedOp,
    limit: *const ThreadedOp,
    context: *mut (),
) -> *const ThreadedOp {
    // SAFETY: the target is an op.
    unsafe { ThreadedOp::follow(file, op.offset((*op).constants[0] as isize), limit, context) }
}

/// The op's first constant is its step.
pub unsafe fn count(
    file: *mut u8,
    op: *const ThreadedOp,
    limit: *const ThreadedOp,
    context: *mut (),
) -> *const ThreadedOp {
    // SAFETY: the context is the batch, which nothing else uses meanwhile, and another op follows.
    unsafe {
        let batch = &mut *context.cast::<Batch>();
        if let (Some(counters), Some(occupancy)) =
            (&mut *batch.counters, batch.machine.running.active.known_occupancy())
            && counters.try_count((*op).constants[0] as usize, occupancy)
        {
            return ThreadedOp::follow(file, op.add(1), limit, context);
        }
        op
    }
}

/// For one value that needs no more than its own alignment. The op's sources are the base, index
/// and addend, its result is the value, and its constants are the scale and the displacement.
pub fn access(memory: &Memory, is_metered: bool) -> Option<Handler> {
    fn by_size<I: Operand + Into<i64>, const STORE: bool, const METERED: bool>(
        bytes: u32,
    ) -> Handler {
        match bytes {
            1 => transfer::<u8, I, STORE, METERED>,
            2 => transfer::<u16, I, STORE, METERED>,
            4 => transfer::<u32, I, STORE, METERED>,
            _ => transfer::<u64, I, STORE, METERED>,
        }
    }
    fn by_index<const STORE: bool, const METERED: bool>(memory: &Memory) -> Handler {
        match memory.index {
            Scalar::I32 => by_size::<i32, STORE, METERED>(memory.bytes()),
            Scalar::U32 => by_size::<u32, STORE, METERED>(memory.bytes()),
            _ => by_size::<i64, STORE, METERED>(memory.bytes()),
        }
    }
    match (memory.action, is_metered) {
        _ if memory.count != 1 || memory.access.align > memory.bytes() => None,
        (Action::Load, false) => Some(by_index::<false, false>(memory)),
        (Action::Load, true) => Some(by_index::<false, true>(memory)),
        (Action::Store, false) => Some(by_index::<true, false>(memory)),
        (Action::Store, true) => Some(by_index::<true, true>(memory)),
        (Action::Atomic { .. }, _) => None,
    }
}

unsafe fn transfer<T: Operand, I: Operand + Into<i64>, const STORE: bool, const METERED: bool>(
    file: *mut u8,
    op: *const ThreadedOp,
    limit: *const ThreadedOp,
    context: *mut (),
) -> *const ThreadedOp {
    // SAFETY: the op was made for this file, the context is the batch, and cached bounds hold.
    unsafe {
        let ThreadedOp { operands, constants: [scale, displacement], .. } = *op;
        let [base, index, addend] = operands.sources.map(|place| place.slot(file).read());
        let index: i64 = I::from_raw(index.wrapping_add(addend)).into();
        let address =
            base.wrapping_add_signed(index.wrapping_mul(scale).wrapping_add(displacement));
        let batch = &mut *context.cast::<Batch>();
        let bounds = *batch.memory.bounds.get(address);
        let (offset, size) = (address.wrapping_sub(bounds.address), size_of::<T>() as u64);
        if !offset.is_multiple_of(size)
            || offset >= if STORE { bounds.writable } else { bounds.readable } & !(size - 1)
        {
            return op;
        }
        if METERED {
            let step = op.offset_from(batch.execution.code.threaded.as_ptr()) as u32;
            let (Some(counters), Some(occupancy)) =
                (&mut *batch.counters, batch.machine.running.active.known_occupancy())
            else {
                return op;
            };
            let pointer = Pointer::new(bounds.tag, offset as i64);
            if !counters.try_log(UniformAccess { step, occupancy, pointer }) {
                return op;
            }
        }
        let (address, slot) =
            (bounds.start.add(offset as usize).cast::<T>(), operands.result.slot(file));
        if STORE {
            address.write_unaligned(T::from_raw(slot.read()));
        } else {
            slot.write(address.read_unaligned().to_raw());
        }
        ThreadedOp::follow(file, op.add(1), limit, context)
    }
}
