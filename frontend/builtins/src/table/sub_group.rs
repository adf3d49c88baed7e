//! Shuffles and ballots within a sub-group. A ballot fits a `ulong`, as 64 is the largest size.

use oclemu_ir::Scalar::*;
use oclemu_ir::{Collective, Op, Query, Scalar, Value, Values};

use super::collective::Party::Active;
use super::collective::{emit, read};
use crate::emit::Emitter;
use crate::form::{ANY_WIDTH, Form, NUMBERS};
use crate::shape::Shape::{self, *};
use crate::shape::{INT, UINT};

const BALLOT: Shape = Fixed(U32, 4);
const SHUFFLE: Form =
    Form::generic(NUMBERS, ANY_WIDTH).signature(Gen, &[Gen, UINT]).extension().impure();
const MASK: Form = Form::fixed(BALLOT, &[]).extension();
const COUNT: Form = MASK.signature(UINT, &[BALLOT]);

pub const FORMS: &[Form] = &[
    SHUFFLE.each("{,intel_}sub_group_shuffle", |e, a| read(e, Active, a[0], a[1])),
    SHUFFLE.each("sub_group_non_uniform_broadcast", |e, a| read(e, Active, a[0], a[1])),
    SHUFFLE.each("{,intel_}sub_group_shuffle_xor", |e, a| shuffle_relative(e, Op::Xor, a)),
    SHUFFLE.each("sub_group_shuffle_up", |e, a| shuffle_relative(e, Op::Sub, a)),
    SHUFFLE.each("sub_group_shuffle_down", |e, a| shuffle_relative(e, Op::Add, a)),
    SHUFFLE.signature(Gen, &[Gen, INT]).each("sub_group_rotate", |e, a| {
        let size = e.query(Query::MaxSubGroupSize, 0);
        rotate(e, &[a[0], a[1], size])
    }),
    SHUFFLE.signature(Gen, &[Gen, INT, UINT]).each("sub_group_clustered_rotate", rotate),
    SHUFFLE.signature(Gen, &[Gen]).each("sub_group_broadcast_first", |e, a| of_first(e, a[0])),
    MASK.signature(INT, &[]).each("sub_group_elect", |e, _| {
        let ids = [own_id(e), first_id(e)];
        let is_first = e.op_at(Op::Eq, U32, &ids);
        e.int_from(is_first)
    }),
    SHUFFLE.signature(INT, &[Gen]).widths(&[1]).each("sub_group_non_uniform_all_equal", |e, a| {
        let first = of_first(e, a[0]);
        let is_equal = e.op(Op::Eq, &[a[0], first]);
        let is_equal = e.int_from(is_equal);
        reduce(e, Op::And, I32, is_equal)
    }),
    MASK.signature(BALLOT, &[INT]).whole("sub_group_ballot", ballot),
    MASK.signature(INT, &[BALLOT]).whole("sub_group_inverse_ballot", |e, a| {
        let id = own_id(e);
        extract(e, a[0], id)
    }),
    MASK.signature(INT, &[BALLOT, UINT])
        .whole("sub_group_ballot_bit_extract", |e, a| extract(e, a[0], a[1][0])),
    COUNT.whole("sub_group_ballot_bit_count", |e, a| count(e, a[0], every_place, Op::Popcount)),
    COUNT.whole("sub_group_ballot_inclusive_scan", |e, a| count(e, a[0], up_to, Op::Popcount)),
    COUNT.whole("sub_group_ballot_exclusive_scan", |e, a| count(e, a[0], below, Op::Popcount)),
    COUNT.whole("sub_group_ballot_find_lsb", |e, a| count(e, a[0], every_place, Op::Ctz)),
    COUNT.whole("sub_group_ballot_find_msb", |e, a| {
        let zeros = count(e, a[0], every_place, Op::Clz)[0];
        Values::from_slice(&[e.op_with(Op::Xor, U32, zeros, 63)])
    }),
    MASK.whole("get_sub_group_eq_mask", |e, _| mask(e, own_bit)),
    MASK.whole("get_sub_group_lt_mask", |e, _| mask(e, below)),
    MASK.whole("get_sub_group_le_mask", |e, _| mask(e, up_to)),
    MASK.whole("get_sub_group_ge_mask", |e, _| mask(e, |e| others(e, below))),
    MASK.whole("get_sub_group_gt_mask", |e, _| mask(e, |e| others(e, up_to))),
];

/// Gives a set of items as the bits of a `ulong`.
type Set = fn(&mut Emitter) -> Value;

fn own_id(e: &mut Emitter) -> Value {
    e.query(Query::SubGroupLocalId, 0)
}

fn reduce(e: &mut Emitter, op: Op, ty: Scalar, value: Value) -> Value {
    let whole = e.uint(0);
    emit(e, Active, Collective::Reduce(op), ty, &[value, whole])
}

fn first_id(e: &mut Emitter) -> Value {
    let id = own_id(e);
    reduce(e, Op::Min, U32, id)
}

fn of_first(e: &mut Emitter, value: Value) -> Value {
    let first = first_id(e);
    read(e, Active, value, first)
}

fn shuffle_relative(e: &mut Emitter, op: Op, a: &[Value]) -> Value {
    let id = own_id(e);
    let other = e.op_at(op, U32, &[id, a[1]]);
    read(e, Active, a[0], other)
}

/// Takes a value, a distance, and the size of a cluster, which is a power of two.
fn rotate(e: &mut Emitter, a: &[Value]) -> Value {
    let (id, within) = (own_id(e), e.op_with(Op::Sub, U32, a[2], 1));
    let moved = e.op_at(Op::Add, U32, &[id, a[1]]);
    let changed = e.op_at(Op::Xor, U32, &[id, moved]);
    let changed = e.op_at(Op::And, U32, &[changed, within]);
    let other = e.op_at(Op::Xor, U32, &[id, changed]);
    read(e, Active, a[0], other)
}

/// `bits << id`
fn shifted(e: &mut Emitter, bits: u64, id: Value) -> Value {
    let operands = [e.constant(U64, bits), e.cast(id, U32, U64)];
    e.op_at(Op::Shl, U64, &operands)
}

fn own_bit(e: &mut Emitter) -> Value {
    let id = own_id(e);
    shifted(e, 1, id)
}

fn below(e: &mut Emitter) -> Value {
    let bit = own_bit(e);
    e.op_with(Op::Sub, U64, bit, 1)
}

fn through(e: &mut Emitter, id: Value) -> Value {
    let next = shifted(e, 2, id);
    e.op_with(Op::Sub, U64, next, 1)
}

fn up_to(e: &mut Emitter) -> Value {
    let id = own_id(e);
    through(e, id)
}

/// Counts and masks span the largest sub-group, even in a smaller one.
fn every_place(e: &mut Emitter) -> Value {
    let size = e.query(Query::MaxSubGroupSize, 0);
    let last = e.op_with(Op::Sub, U32, size, 1);
    through(e, last)
}

fn others(e: &mut Emitter, set: Set) -> Value {
    let sets = [every_place(e), set(e)];
    e.op_at(Op::Xor, U64, &sets)
}

fn to_vector(e: &mut Emitter, bits: Value) -> Values {
    let (high, zero) = (e.op_with(Op::Shr, U64, bits, 32), e.uint(0));
    Values::from([e.cast(bits, U64, U32), e.cast(high, U64, U32), zero, zero])
}

fn mask(e: &mut Emitter, set: Set) -> Values {
    let bits = set(e);
    to_vector(e, bits)
}

fn ballot(e: &mut Emitter, a: &[&[Value]]) -> Values {
    let operands = [e.cast(a[0][0], I32, Bool), own_bit(e), e.constant(U64, 0)];
    let vote = e.op_at(Op::Select, U64, &operands);
    let votes = reduce(e, Op::Or, U64, vote);
    to_vector(e, votes)
}

fn restrict(e: &mut Emitter, ballot: &[Value], set: Value) -> Value {
    let (low, high) = (e.cast(ballot[0], U32, U64), e.cast(ballot[1], U32, U64));
    let high = e.op_with(Op::Shl, U64, high, 32);
    let bits = e.op_at(Op::Or, U64, &[high, low]);
    e.op_at(Op::And, U64, &[bits, set])
}

fn extract(e: &mut Emitter, ballot: &[Value], id: Value) -> Values {
    let bit = shifted(e, 1, id);
    let bit = restrict(e, ballot, bit);
    let is_set = e.cast(bit, U64, Bool);
    Values::from_slice(&[e.int_from(is_set)])
}

fn count(e: &mut Emitter, ballot: &[Value], set: Set, op: Op) -> Values {
    let set = set(e);
    let bits = restrict(e, ballot, set);
    let count = e.op_at(op, U64, &[bits]);
    Values::from_slice(&[e.cast(count, U64, U32)])
}
