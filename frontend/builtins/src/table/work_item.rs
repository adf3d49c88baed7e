//! Work-item functions, barriers, fences and `printf`.

use oclemu_ir::Scalar::*;
use oclemu_ir::{AddressSpace, InstKind, Op, Query, Team, Value, Values, sync};

use crate::emit::Emitter;
use crate::form::Form;
use crate::shape::Shape::*;
use crate::shape::{CONST, INT, SIZE, UINT};

const BY_DIMENSION: Form = Form::fixed(SIZE, &[UINT]);
const LINEAR: Form = Form::fixed(SIZE, &[]).since(200);
const SUB_GROUP: Form = Form::fixed(UINT, &[]).extension();
const FENCE: Form = Form::fixed(Void, &[UINT]);
const SCOPED: Form = Form::fixed(Void, &[UINT, UINT]).optional(1).since(200);

pub const FORMS: &[Form] = &[
    Form::fixed(UINT, &[]).each("get_work_dim", |e, _| e.query(Query::WorkDim, 0)),
    BY_DIMENSION.each("get_global_id", |e, a| along(e, Query::GlobalId, a[0], 0)),
    BY_DIMENSION.each("get_local_id", |e, a| along(e, Query::LocalId, a[0], 0)),
    BY_DIMENSION.each("get_group_id", |e, a| along(e, Query::GroupId, a[0], 0)),
    BY_DIMENSION.each("get_global_offset", |e, a| along(e, Query::GlobalOffset, a[0], 0)),
    BY_DIMENSION.each("get_global_size", |e, a| along(e, Query::GlobalSize, a[0], 1)),
    BY_DIMENSION.each("get_local_size", |e, a| along(e, Query::LocalSize, a[0], 1)),
    BY_DIMENSION.each("get_num_groups", |e, a| along(e, Query::NumGroups, a[0], 1)),
    BY_DIMENSION
        .each("get_enqueued_local_size", |e, a| along(e, Query::EnqueuedLocalSize, a[0], 1))
        .since(200),
    LINEAR.each("get_local_linear_id", |e, _| {
        let id = [0, 1, 2].map(|axis| e.query(Query::LocalId, axis));
        linear_id(e, &id, Query::LocalSize)
    }),
    LINEAR.each("get_global_linear_id", |e, _| {
        let id = [0, 1, 2].map(|axis| {
            let operands = [Query::GlobalId, Query::GlobalOffset].map(|query| e.query(query, axis));
            e.op_at(Op::Sub, U64, &operands)
        });
        linear_id(e, &id, Query::GlobalSize)
    }),
    SUB_GROUP.each("get_sub_group_size", |e, _| e.query(Query::SubGroupSize, 0)),
    SUB_GROUP.each("get_max_sub_group_size", |e, _| e.query(Query::MaxSubGroupSize, 0)),
    SUB_GROUP.each("get_num_sub_groups", |e, _| e.query(Query::NumSubGroups, 0)),
    SUB_GROUP.each("get_enqueued_num_sub_groups", |e, _| e.query(Query::EnqueuedNumSubGroups, 0)),
    SUB_GROUP.each("get_sub_group_id", |e, _| e.query(Query::SubGroupId, 0)),
    SUB_GROUP.each("get_sub_group_local_id", |e, _| e.query(Query::SubGroupLocalId, 0)),
    FENCE.effect("barrier", |e, a| barrier(e, a, Team::Group, sync::SCOPE_WORK_GROUP)),
    SCOPED.effect("work_group_barrier", |e, a| barrier(e, a, Team::Group, sync::SCOPE_WORK_GROUP)),
    SCOPED
        .since(100)
        .extension()
        .effect("sub_group_barrier", |e, a| barrier(e, a, Team::SubGroup, sync::SCOPE_SUB_GROUP)),
    FENCE.effect("mem_fence", |e, a| fence(e, a[0][0], sync::ACQ_REL)),
    FENCE.effect("read_mem_fence", |e, a| fence(e, a[0][0], sync::ACQUIRE)),
    FENCE.effect("write_mem_fence", |e, a| fence(e, a[0][0], sync::RELEASE)),
    Form::fixed(Void, &[UINT, UINT, UINT]).since(200).effect("atomic_work_item_fence", |e, a| {
        e.builder.emit(InstKind::Fence, &a.concat(), &[]);
    }),
    Form::fixed(INT, &[Pointer(&Fixed(I8, 1), &[AddressSpace::Constant], CONST)])
        .variadic()
        .whole("{,__builtin_}printf", printf),
];

/// Answers a query about a dimension, or gives `beyond` if there is no such dimension.
fn along(e: &mut Emitter, query: Query, dimension: Value, beyond: u64) -> Value {
    if let Some(axis @ 0..3) = e.small_constant(dimension) {
        return e.query(query, axis);
    }
    (0..3).fold(e.constant(U64, beyond), |otherwise, axis| {
        let is_meant = e.op_with(Op::Eq, U32, dimension, axis.into());
        let answer = e.query(query, axis);
        e.op_at(Op::Select, U64, &[is_meant, answer, otherwise])
    })
}

/// The place of an id of one to three dimensions, with `x` varying fastest.
pub fn linear_id(e: &mut Emitter, id: &[Value], size: Query) -> Value {
    let last = id.len() - 1;
    (0..last).rev().fold(id[last], |outer, axis| {
        let size = e.query(size, axis as u8);
        let start = e.op_at(Op::Mul, U64, &[outer, size]);
        e.op_at(Op::Add, U64, &[start, id[axis]])
    })
}

fn barrier(e: &mut Emitter, a: &[&[Value]], team: Team, default_scope: u32) {
    let scope = a.get(1).map_or_else(|| e.uint(default_scope), |scope| scope[0]);
    e.builder.emit(InstKind::Barrier(team), &[a[0][0], scope], &[]);
}

fn fence(e: &mut Emitter, flags: Value, order: u32) {
    let operands = [flags, e.uint(order), e.uint(sync::SCOPE_WORK_GROUP)];
    e.builder.emit(InstKind::Fence, &operands, &[]);
}

fn printf(e: &mut Emitter, a: &[&[Value]]) -> Values {
    let mut operands = vec![a[0][0]];
    for (values, &ty) in a.iter().zip(&e.call.parameters).skip(1) {
        let (scalar, count) = e.values(ty);
        operands.push(e.uint(count.into()));
        for &value in *values {
            // `as_float` leaves the type that a value was made with, and `Printf` goes by that.
            operands.push(if e.builder.type_of(value) == scalar {
                value
            } else {
                let always = e.constant(Bool, 1);
                e.op_at(Op::Select, scalar, &[always, value, value])
            });
        }
    }
    e.builder.emit(InstKind::Printf, &operands, &[I32])
}
