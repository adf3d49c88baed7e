//! Votes, broadcasts, reductions and scans over work-groups and sub-groups.

use oclemu_ir::Scalar::*;
use oclemu_ir::{Collective, InstKind, Op, Query, Scalar, Team, Value};

use super::work_item::linear_id;
use crate::emit::Emitter;
use crate::form::{ANY_WIDTH, Form, INTEGERS, NUMBERS, SCALAR};
use crate::shape::Shape::*;
use crate::shape::{SIZE, UINT};

/// Who takes part.
#[derive(Clone, Copy, PartialEq)]
pub enum Party {
    Group,
    SubGroup,
    /// The items of a sub-group that reach the call.
    Active,
}
use Party::*;

const SUB_GROUP: Form = Form::generic(NUMBERS, SCALAR).signature(Gen, &[Gen]).extension().impure();
const GROUP: Form = SUB_GROUP.types(&[I32, U32, I64, U64, F32, F64, F16]).since(200);
const GROUP_BITS: Form = GROUP.types(&[I32, U32, I64, U64]);
const GROUP_LOGICAL: Form = GROUP.types(&[I32]);
const BITS: Form = SUB_GROUP.types(INTEGERS);
const LOGICAL: Form = SUB_GROUP.types(&[I32]);

pub const FORMS: &[Form] = &[
    GROUP_LOGICAL.each("work_group_{all,any}", |e, a| logical(e, Group, a, reduce)),
    GROUP.signature(Gen, &[Gen, SIZE, SIZE, SIZE]).optional(2).each(
        "work_group_broadcast",
        |e, a| {
            let id = linear_id(e, &a[1..], Query::LocalSize);
            let id = e.cast(id, U64, U32);
            read(e, Group, a[0], id)
        },
    ),
    GROUP.each("work_group_reduce_{add,mul,min,max}", |e, a| reduce(e, Group, a)),
    GROUP.each("work_group_scan_inclusive_{add,mul,min,max}", |e, a| inclusive(e, Group, a)),
    GROUP.each("work_group_scan_exclusive_{add,mul,min,max}", |e, a| exclusive(e, Group, a)),
    GROUP_BITS.each("work_group_reduce_{and,or,xor}", |e, a| reduce(e, Group, a)),
    GROUP_BITS.each("work_group_scan_inclusive_{and,or,xor}", |e, a| inclusive(e, Group, a)),
    GROUP_BITS.each("work_group_scan_exclusive_{and,or,xor}", |e, a| exclusive(e, Group, a)),
    GROUP_LOGICAL
        .each("work_group_reduce_logical_{and,or,xor}", |e, a| logical(e, Group, a, reduce)),
    GROUP_LOGICAL.each("work_group_scan_inclusive_logical_{and,or,xor}", |e, a| {
        logical(e, Group, a, inclusive)
    }),
    GROUP_LOGICAL.each("work_group_scan_exclusive_logical_{and,or,xor}", |e, a| {
        logical_exclusive(e, Group, a)
    }),
    LOGICAL.each("sub_group_{all,any}", |e, a| logical(e, SubGroup, a, reduce)),
    SUB_GROUP
        .signature(Gen, &[Gen, UINT])
        .widths(ANY_WIDTH)
        .each("{,intel_}sub_group_broadcast", |e, a| read(e, SubGroup, a[0], a[1])),
    SUB_GROUP.each("{,intel_}sub_group_reduce_{add,min,max}", |e, a| reduce(e, SubGroup, a)),
    SUB_GROUP
        .each("{,intel_}sub_group_scan_inclusive_{add,min,max}", |e, a| inclusive(e, SubGroup, a)),
    SUB_GROUP
        .each("{,intel_}sub_group_scan_exclusive_{add,min,max}", |e, a| exclusive(e, SubGroup, a)),
    LOGICAL.each("sub_group_non_uniform_{all,any}", |e, a| logical(e, Active, a, reduce)),
    SUB_GROUP.each("sub_group_non_uniform_reduce_{add,mul,min,max}", |e, a| reduce(e, Active, a)),
    BITS.each("sub_group_non_uniform_reduce_{and,or,xor}", |e, a| reduce(e, Active, a)),
    LOGICAL.each("sub_group_non_uniform_reduce_logical_{and,or,xor}", |e, a| {
        logical(e, Active, a, reduce)
    }),
    SUB_GROUP.each("sub_group_non_uniform_scan_inclusive_{add,mul,min,max}", |e, a| {
        inclusive(e, Active, a)
    }),
    BITS.each("sub_group_non_uniform_scan_inclusive_{and,or,xor}", |e, a| inclusive(e, Active, a)),
    LOGICAL.each("sub_group_non_uniform_scan_inclusive_logical_{and,or,xor}", |e, a| {
        logical(e, Active, a, inclusive)
    }),
    SUB_GROUP.each("sub_group_non_uniform_scan_exclusive_{add,mul,min,max}", |e, a| {
        exclusive(e, Active, a)
    }),
    BITS.each("sub_group_non_uniform_scan_exclusive_{and,or,xor}", |e, a| exclusive(e, Active, a)),
    LOGICAL.each("sub_group_non_uniform_scan_exclusive_logical_{and,or,xor}", |e, a| {
        logical_exclusive(e, Active, a)
    }),
    SUB_GROUP
        .signature(Gen, &[Gen, UINT])
        .each("sub_group_clustered_reduce_{add,mul,min,max}", |e, a| reduce(e, Active, a)),
    BITS.signature(Gen, &[Gen, UINT])
        .each("sub_group_clustered_reduce_{and,or,xor}", |e, a| reduce(e, Active, a)),
    LOGICAL
        .signature(Gen, &[Gen, UINT])
        .each("sub_group_clustered_reduce_logical_{and,or,xor}", |e, a| {
            logical(e, Active, a, reduce)
        }),
];

pub fn emit(e: &mut Emitter, party: Party, kind: Collective, ty: Scalar, a: &[Value]) -> Value {
    let team = if party == Group { Team::Group } else { Team::SubGroup };
    e.emit(InstKind::Collective { team, kind, ty, convergent: party != Active }, a, ty)
}

pub fn read(e: &mut Emitter, party: Party, value: Value, id: Value) -> Value {
    emit(e, party, Collective::Read, e.ty, &[value, id])
}

fn combine(e: &mut Emitter, party: Party, kind: fn(Op) -> Collective, a: &[Value]) -> Value {
    let op = e.named_op();
    let wraps = e.ty.is_signed() && matches!(op, Op::Add | Op::Mul);
    emit(e, party, kind(op), if wraps { e.ty.unsigned() } else { e.ty }, a)
}

/// A second argument is the size of a cluster.
fn reduce(e: &mut Emitter, party: Party, a: &[Value]) -> Value {
    let cluster = a.get(1).copied().unwrap_or_else(|| e.uint(0));
    combine(e, party, Collective::Reduce, &[a[0], cluster])
}

fn inclusive(e: &mut Emitter, party: Party, a: &[Value]) -> Value {
    combine(e, party, Collective::InclusiveScan, a)
}

fn exclusive(e: &mut Emitter, party: Party, a: &[Value]) -> Value {
    let identity = match e.named_op() {
        Op::Mul => e.number(1.0),
        Op::Min => e.number(f64::INFINITY),
        Op::Max => e.number(f64::NEG_INFINITY),
        Op::And => e.constant(e.ty, !0),
        _ => e.constant(e.ty, 0),
    };
    combine(e, party, Collective::ExclusiveScan, &[a[0], identity])
}

/// Applies `collective` to a predicate made 1 or 0.
fn logical(
    e: &mut Emitter,
    party: Party,
    a: &[Value],
    collective: fn(&mut Emitter, Party, &[Value]) -> Value,
) -> Value {
    let mut operands = a.to_vec();
    let holds = e.cast(a[0], I32, Bool);
    operands[0] = e.int_from(holds);
    collective(e, party, &operands)
}

/// The identity of `and` has all its bits set, and must come out as 1.
fn logical_exclusive(e: &mut Emitter, party: Party, a: &[Value]) -> Value {
    let all_bits = logical(e, party, a, exclusive);
    e.op_with(Op::And, I32, all_bits, 1)
}
