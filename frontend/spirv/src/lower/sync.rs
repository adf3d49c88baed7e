//! Barriers, fences and atomics.
//!
//! Scopes and semantics need not be constants, as unoptimised SYCL passes them through calls.

use oclemu_ir::{self as ir, AddressSpace, AtomicOp, InstKind, Scalar, Team, Value, Values, sync};
use rspirv::spirv::{MemorySemantics, Op, Scope};

use super::{Lowerer, one};
use crate::binary::Instruction;
use crate::error::{Result, ensure, error};
use crate::types::{Kind, with_sign};

const SCOPES: [(Scope, u32); 4] = [
    (Scope::CrossDevice, sync::SCOPE_ALL_DEVICES),
    (Scope::Workgroup, sync::SCOPE_WORK_GROUP),
    (Scope::Subgroup, sync::SCOPE_SUB_GROUP),
    (Scope::Invocation, sync::SCOPE_WORK_ITEM),
];

/// From the weakest to the strongest.
const ORDERS: [(MemorySemantics, u32); 4] = [
    (MemorySemantics::ACQUIRE, sync::ACQUIRE),
    (MemorySemantics::RELEASE, sync::RELEASE),
    (MemorySemantics::ACQUIRE_RELEASE, sync::ACQ_REL),
    (MemorySemantics::SEQUENTIALLY_CONSISTENT, sync::SEQ_CST),
];

const FENCES: [(MemorySemantics, u32); 3] = [
    (MemorySemantics::WORKGROUP_MEMORY, sync::LOCAL_FENCE),
    (MemorySemantics::CROSS_WORKGROUP_MEMORY, sync::GLOBAL_FENCE),
    (MemorySemantics::IMAGE_MEMORY, sync::IMAGE_FENCE),
];

/// The operation of an atomic instruction, and whether it takes its integers as signed.
fn atomic_of(op: Op) -> Option<(AtomicOp, bool)> {
    use AtomicOp::*;
    use ir::Op::*;
    let atomic = match op {
        Op::AtomicLoad => Load,
        Op::AtomicStore | Op::AtomicFlagClear => Store,
        Op::AtomicExchange | Op::AtomicFlagTestAndSet => Exchange,
        Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => CompareExchange,
        Op::AtomicIIncrement | Op::AtomicIAdd | Op::AtomicFAddEXT => Update(Add),
        Op::AtomicIDecrement | Op::AtomicISub => Update(Sub),
        Op::AtomicSMin | Op::AtomicUMin | Op::AtomicFMinEXT => Update(Min),
        Op::AtomicSMax | Op::AtomicUMax | Op::AtomicFMaxEXT => Update(Max),
        Op::AtomicAnd => Update(And),
        Op::AtomicOr => Update(Or),
        Op::AtomicXor => Update(Xor),
        _ => return None,
    };
    Some((atomic, matches!(op, Op::AtomicSMin | Op::AtomicSMax)))
}

impl Lowerer<'_, '_> {
    pub(super) fn synchronization(&mut self, inst: &Instruction) -> Result<Option<Values>> {
        match inst.op {
            Op::ControlBarrier => {
                let team = self.team(inst)?;
                let (scope, semantics) =
                    (self.memory_scope(inst, 1)?, self.integer(inst, 2, Scalar::U32)?);
                let flags = self.fence_flags(semantics);
                self.builder.emit(InstKind::Barrier(team), &[flags, scope], &[]);
            }
            Op::MemoryBarrier => {
                let (scope, semantics) =
                    (self.memory_scope(inst, 0)?, self.integer(inst, 1, Scalar::U32)?);
                let operands = [self.fence_flags(semantics), self.order(semantics), scope];
                self.builder.emit(InstKind::Fence, &operands, &[]);
            }
            Op::GenericPtrMemSemantics => {
                let pointer = self.pointer_operand(inst, 0)?.0.values[0];
                let [local, global] = [FENCES[0].0, FENCES[1].0].map(|it| self.uint(it.bits()));
                let is_local = self.is_in_space(pointer, AddressSpace::Local);
                return Ok(Some(one(self.op(
                    ir::Op::Select,
                    Scalar::U32,
                    &[is_local, local, global],
                ))));
            }
            _ => return atomic_of(inst.op).map(|atomic| self.atomic(inst, atomic)).transpose(),
        }
        Ok(Some(Values::new()))
    }

    /// The execution scope, which is the first operand.
    pub(super) fn team(&mut self, inst: &Instruction) -> Result<Team> {
        match Scope::from_u32(self.constant_operand(inst, 0)? as u32) {
            Some(Scope::Workgroup) => Ok(Team::Group),
            Some(Scope::Subgroup) => Ok(Team::SubGroup),
            _ => Err(error!("the execution scope must be Workgroup or Subgroup")),
        }
    }

    pub(super) fn uint(&mut self, value: u32) -> Value {
        self.constant(Scalar::U32, value.into())
    }

    fn choose(&mut self, condition: Value, yes: u32, no: Value) -> Value {
        let yes = self.uint(yes);
        self.op(ir::Op::Select, Scalar::U32, &[condition, yes, no])
    }

    fn has(&mut self, semantics: Value, flag: MemorySemantics) -> Value {
        let bit = self.op_with(ir::Op::And, Scalar::U32, semantics, flag.bits().into());
        self.op_with(ir::Op::Ne, Scalar::U32, bit, 0)
    }

    fn memory_scope(&mut self, inst: &Instruction, index: usize) -> Result<Value> {
        let given = self.integer(inst, index, Scalar::U32)?;
        Ok(SCOPES.into_iter().fold(self.uint(sync::SCOPE_DEVICE), |other, (scope, ours)| {
            let is_meant = self.op_with(ir::Op::Eq, Scalar::U32, given, scope as u64);
            self.choose(is_meant, ours, other)
        }))
    }

    fn order(&mut self, semantics: Value) -> Value {
        ORDERS.into_iter().fold(self.uint(sync::RELAXED), |weaker, (flag, order)| {
            let is_set = self.has(semantics, flag);
            self.choose(is_set, order, weaker)
        })
    }

    fn fence_flags(&mut self, semantics: Value) -> Value {
        let zero = self.uint(0);
        FENCES.into_iter().fold(zero, |flags, (memory, flag)| {
            let is_set = self.has(semantics, memory);
            let flag = self.choose(is_set, flag, zero);
            self.op(ir::Op::Or, Scalar::U32, &[flags, flag])
        })
    }

    fn atomic(&mut self, inst: &Instruction, (op, is_signed): (AtomicOp, bool)) -> Result<Values> {
        let (pointer, space, object) = self.pointer_operand(inst, 0)?;
        let is_flag = matches!(inst.op, Op::AtomicFlagClear | Op::AtomicFlagTestAndSet);
        let ty = match object.kind {
            _ if is_flag => Scalar::U32,
            Kind::Numbers(scalar, 1) => with_sign(scalar, is_signed),
            Kind::Pointer(..) => Scalar::U64,
            _ => return Err(self.wrong_type(inst, 0)),
        };
        ensure!(ty.bytes() >= 4, "atomics of fewer than 32 bits are not supported");
        let (scope, semantics) = (self.memory_scope(inst, 1)?, self.integer(inst, 2, Scalar::U32)?);
        let (order, zero) = (self.order(semantics), self.constant(ty, 0));
        let (operand, expected) = match inst.op {
            Op::AtomicLoad | Op::AtomicFlagClear => (zero, zero),
            Op::AtomicIIncrement | Op::AtomicIDecrement | Op::AtomicFlagTestAndSet => {
                (self.constant(ty, 1), zero)
            }
            _ if op == AtomicOp::CompareExchange => {
                (self.typed(inst, 4, object)?[0], self.typed(inst, 5, object)?[0])
            }
            _ => (self.typed(inst, 3, object)?[0], zero),
        };
        // LLVM's translator writes the atomics of OpenCL C 1.2, which act across groups, as relaxed
        // ones of work-group scope. SYCL's own always name sub-group memory.
        let legacy = self.bits(scope) == Some(sync::SCOPE_WORK_GROUP.into())
            && self.bits(order) == Some(sync::RELAXED.into())
            && self
                .bits(semantics)
                .is_some_and(|it| it as u32 & MemorySemantics::SUBGROUP_MEMORY.bits() == 0);
        let scope = if legacy { self.uint(sync::SCOPE_DEVICE) } else { scope };
        self.check_subscripts(&pointer.pointee);
        let results: &[Scalar] = if op == AtomicOp::Store { &[] } else { &[ty] };
        let operands = [pointer.values[0], operand, expected, order, scope];
        let old = self.builder.emit(InstKind::Atomic { op, ty, space, legacy }, &operands, results);
        Ok(if is_flag {
            old.into_iter().map(|it| self.cast(it, ty, Scalar::Bool)).collect()
        } else {
            old
        })
    }
}
