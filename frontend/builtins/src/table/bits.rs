//! Bit fields and bit counts: `cl_khr_extended_bit_ops`, and clang's functions of that kind.

use oclemu_ir::Scalar::*;
use oclemu_ir::{Op, Scalar, Value};

use crate::emit::Emitter;
use crate::form::{ANY_WIDTH, Form, INTEGERS, SCALAR};
use crate::shape::Shape::*;
use crate::shape::{BOOL, INT, SIZE, UINT};

const FIELD: Form = Form::generic(INTEGERS, ANY_WIDTH).extension();
const COUNT_32: Form = Form::generic(&[U32], SCALAR).signature(INT, &[Gen]);
const COUNT_16: Form = COUNT_32.types(&[U16]);
const COUNT_64: Form = COUNT_32.types(&[U64]);
const ALIGN: Form = Form::generic(INTEGERS, SCALAR).signature(Gen, &[Gen, SIZE]);

const fn unary(ty: &'static [Scalar]) -> Form {
    Form::generic(ty, SCALAR).signature(Gen, &[Gen])
}

const fn binary(ty: &'static [Scalar]) -> Form {
    unary(ty).signature(Gen, &[Gen, Gen])
}

pub const FORMS: &[Form] = &[
    FIELD.signature(Gen, &[Gen, Gen, UINT, UINT]).each("bitfield_insert", insert),
    FIELD
        .signature(Signed, &[Gen, UINT, UINT])
        .each("bitfield_extract_signed", |e, a| extract(e, a, I64)),
    FIELD
        .signature(Unsigned, &[Gen, UINT, UINT])
        .each("bitfield_extract_unsigned", |e, a| extract(e, a, U64)),
    FIELD.signature(Gen, &[Gen]).each("bit_reverse", reverse_bits),
    COUNT_16.each("__builtin_clzs", |e, a| count(e, Op::Clz, a[0])),
    COUNT_16.each("__builtin_ctzs", |e, a| count(e, Op::Ctz, a[0])),
    COUNT_32.op("__builtin_clz", Op::Clz),
    COUNT_32.op("__builtin_ctz", Op::Ctz),
    COUNT_32.op("__builtin_popcount", Op::Popcount),
    COUNT_32.each("__builtin_ffs", first_set),
    COUNT_32.each("__builtin_parity", parity),
    COUNT_32.each("__builtin_clrsb", redundant_sign_bits),
    COUNT_64.each("__builtin_clz{l,ll}", |e, a| count(e, Op::Clz, a[0])),
    COUNT_64.each("__builtin_ctz{l,ll}", |e, a| count(e, Op::Ctz, a[0])),
    COUNT_64.each("__builtin_popcount{l,ll}", |e, a| count(e, Op::Popcount, a[0])),
    COUNT_64.each("__builtin_ffs{l,ll}", first_set),
    COUNT_64.each("__builtin_parity{l,ll}", parity),
    COUNT_64.each("__builtin_clrsb{l,ll}", redundant_sign_bits),
    unary(&[U16]).each("__builtin_bswap16", reverse_bytes),
    unary(&[U32]).each("__builtin_bswap32", reverse_bytes),
    unary(&[U64]).each("__builtin_bswap64", reverse_bytes),
    unary(&[U8]).each("__builtin_bitreverse8", reverse_bits),
    unary(&[U16]).each("__builtin_bitreverse16", reverse_bits),
    unary(&[U32]).each("__builtin_bitreverse32", reverse_bits),
    unary(&[U64]).each("__builtin_bitreverse64", reverse_bits),
    binary(&[U8]).op("__builtin_rotateleft8", Op::Rotate),
    binary(&[U16]).op("__builtin_rotateleft16", Op::Rotate),
    binary(&[U32]).op("__builtin_rotateleft32", Op::Rotate),
    binary(&[U64]).op("__builtin_rotateleft64", Op::Rotate),
    binary(&[U8]).each("__builtin_rotateright8", rotate_right),
    binary(&[U16]).each("__builtin_rotateright16", rotate_right),
    binary(&[U32]).each("__builtin_rotateright32", rotate_right),
    binary(&[U64]).each("__builtin_rotateright64", rotate_right),
    ALIGN.each("__builtin_align_down", |e, a| align_down(e, a[0], a[1])),
    ALIGN.each("__builtin_align_up", |e, a| {
        let slack = e.op_with(Op::Sub, U64, a[1], 1);
        let slack = e.cast(slack, U64, e.ty);
        let raised = e.op_at(Op::Add, e.ty.unsigned(), &[a[0], slack]);
        align_down(e, raised, a[1])
    }),
    ALIGN.signature(BOOL, &[Gen, SIZE]).each("__builtin_is_aligned", |e, a| {
        let aligned = align_down(e, a[0], a[1]);
        e.op(Op::Eq, &[a[0], aligned])
    }),
];

/// A `ulong` whose lowest `count` bits are set, for a count from 0 to 64.
fn low_bits(e: &mut Emitter, count: Value) -> Value {
    let (one, places) = (e.constant(U64, 1), e.cast(count, U32, U64));
    let next = e.op_at(Op::Shl, U64, &[one, places]);
    let operands = [
        e.op_with(Op::Lt, U32, count, 64),
        e.op_at(Op::Sub, U64, &[next, one]),
        e.constant(U64, !0),
    ];
    e.op_at(Op::Select, U64, &operands)
}

fn insert(e: &mut Emitter, a: &[Value]) -> Value {
    let (ty, mask) = (e.ty.unsigned(), low_bits(e, a[3]));
    let (mask, offset) = (e.cast(mask, U64, ty), e.cast(a[2], U32, ty));
    let [mask, field] = [mask, a[1]].map(|bits| e.op_at(Op::Shl, ty, &[bits, offset]));
    let others = e.op_at(Op::Not, ty, &[mask]);
    let parts = [[a[0], others], [field, mask]].map(|pair| e.op_at(Op::And, ty, &pair));
    e.op_at(Op::Or, ty, &parts)
}

/// Takes a value, an offset and a count. `wide` says whether the field's sign is extended.
pub fn extract(e: &mut Emitter, a: &[Value], wide: Scalar) -> Value {
    let bits = e.cast(a[0], e.ty.unsigned(), U64);
    let [offset, count] = [a[1], a[2]].map(|it| e.cast(it, U32, U64));
    // Shift counts wrap, so the negated count is the number of bits above the field.
    let above = e.op_at(Op::Neg, U64, &[count]);
    let lowered = e.op_at(Op::Shr, U64, &[bits, offset]);
    let raised = e.op_at(Op::Shl, U64, &[lowered, above]);
    let operands = [
        e.op_with(Op::Eq, U64, count, 0),
        e.constant(U64, 0),
        e.op_at(Op::Shr, wide, &[raised, above]),
    ];
    let field = e.op_at(Op::Select, U64, &operands);
    e.cast(field, U64, e.ty.unsigned())
}

/// Exchanges each group of `size` bits with its neighbour, then does so for groups twice as large.
fn reverse(e: &mut Emitter, value: Value, size: u32) -> Value {
    let ty = e.ty.unsigned();
    if size == 8 * ty.bytes() {
        return value;
    }
    let even_groups = u64::MAX / ((1 << size) + 1);
    let even = e.op_with(Op::And, ty, value, even_groups);
    let odd = e.op_with(Op::Shr, ty, value, size.into());
    let moved =
        [e.op_with(Op::Shl, ty, even, size.into()), e.op_with(Op::And, ty, odd, even_groups)];
    let exchanged = e.op_at(Op::Or, ty, &moved);
    reverse(e, exchanged, 2 * size)
}

fn reverse_bits(e: &mut Emitter, a: &[Value]) -> Value {
    reverse(e, a[0], 1)
}

fn reverse_bytes(e: &mut Emitter, a: &[Value]) -> Value {
    reverse(e, a[0], 8)
}

fn rotate_right(e: &mut Emitter, a: &[Value]) -> Value {
    let left = e.op(Op::Neg, &[a[1]]);
    e.op(Op::Rotate, &[a[0], left])
}

fn count(e: &mut Emitter, op: Op, value: Value) -> Value {
    let count = e.op(op, &[value]);
    e.cast(count, e.ty, I32)
}

fn first_set(e: &mut Emitter, a: &[Value]) -> Value {
    let zeros = count(e, Op::Ctz, a[0]);
    let operands = [e.op_with(Op::Eq, e.ty, a[0], 0), e.uint(0), e.op_with(Op::Add, U32, zeros, 1)];
    e.op_at(Op::Select, I32, &operands)
}

fn parity(e: &mut Emitter, a: &[Value]) -> Value {
    let ones = count(e, Op::Popcount, a[0]);
    e.op_with(Op::And, I32, ones, 1)
}

fn redundant_sign_bits(e: &mut Emitter, a: &[Value]) -> Value {
    let signs =
        e.op_with(Op::Shr, crate::shape::signed(e.ty), a[0], u64::from(8 * e.ty.bytes() - 1));
    let different = e.op(Op::Xor, &[a[0], signs]);
    let same = count(e, Op::Clz, different);
    e.op_with(Op::Sub, I32, same, 1)
}

fn align_down(e: &mut Emitter, value: Value, alignment: Value) -> Value {
    let mask = e.op_at(Op::Neg, U64, &[alignment]);
    let mask = e.cast(mask, U64, e.ty);
    e.op(Op::And, &[value, mask])
}
