//! Relational functions, selection and shuffles.

use oclemu_ir::Scalar::*;
use oclemu_ir::{Op, Value, Values};

use crate::emit::Emitter;
use crate::form::{ANY_WIDTH, FLOATS, Form, NUMBERS, SCALAR};
use crate::shape::Shape::*;
use crate::shape::{INT, signed};

const TEST: Form = Form::generic(FLOATS, ANY_WIDTH).signature(Truth, &[Gen]);
const COMPARE: Form = TEST.signature(Truth, &[Gen, Gen]);
const NUMBER: Form = Form::generic(NUMBERS, ANY_WIDTH);
const SHUFFLE: Form = Form::generic(NUMBERS, &[2, 4, 8, 16]);

pub const FORMS: &[Form] = &[
    COMPARE.each("isequal", |e, a| compare(e, Op::Eq, a[0], a[1])),
    COMPARE.each("isnotequal", |e, a| compare(e, Op::Ne, a[0], a[1])),
    COMPARE.each("{,__builtin_}isless", |e, a| compare(e, Op::Lt, a[0], a[1])),
    COMPARE.each("{,__builtin_}islessequal", |e, a| compare(e, Op::Le, a[0], a[1])),
    COMPARE.each("{,__builtin_}isgreater", |e, a| compare(e, Op::Lt, a[1], a[0])),
    COMPARE.each("{,__builtin_}isgreaterequal", |e, a| compare(e, Op::Le, a[1], a[0])),
    COMPARE.each("{,__builtin_}islessgreater", |e, a| {
        both(e, Op::Or, Op::Lt, [[a[0], a[1]], [a[1], a[0]]])
    }),
    COMPARE.each("isordered", |e, a| both(e, Op::And, Op::Eq, [[a[0]; 2], [a[1]; 2]])),
    COMPARE
        .each("{,__builtin_}isunordered", |e, a| both(e, Op::Or, Op::Ne, [[a[0]; 2], [a[1]; 2]])),
    TEST.each("{,__builtin_}isnan", |e, a| compare(e, Op::Ne, a[0], a[0])),
    TEST.each("{,__builtin_}isinf", |e, a| compare_with_infinity(e, Op::Eq, a[0])),
    TEST.each("{,__builtin_}isfinite", |e, a| compare_with_infinity(e, Op::Lt, a[0])),
    TEST.each("{,__builtin_}isnormal", is_normal),
    TEST.each("{,__builtin_}signbit", sign_bit),
    TEST.each("__builtin_signbitf", sign_bit),
    TEST.widths(SCALAR).each("__builtin_isinf_sign", |e, a| {
        let infinities = [f64::INFINITY, f64::NEG_INFINITY].map(|it| e.number(it));
        let matches = infinities.map(|infinity| compare(e, Op::Eq, a[0], infinity));
        e.op_at(Op::Sub, I32, &matches)
    }),
    TEST.widths(SCALAR)
        .signature(INT, &[INT, INT, INT, INT, INT, Gen])
        .each("__builtin_fpclassify", classify),
    Form::generic(&[I32, I64, I16, I8], ANY_WIDTH)
        .signature(INT, &[Gen])
        .whole("{any,all}", any_or_all),
    NUMBER.signature(Gen, &[Gen, Gen, Gen]).each("bitselect", bitselect),
    NUMBER.signature(Gen, &[Gen, Gen, Signed]).each("select", select),
    NUMBER.signature(Gen, &[Gen, Gen, Unsigned]).each("select", select),
    SHUFFLE.signature(Shuffled, &[Gen, Mask]).whole("shuffle", |e, a| shuffle(e, a[0], a[1])),
    SHUFFLE
        .signature(Shuffled, &[Gen, Gen, Mask])
        .whole("shuffle2", |e, a| shuffle(e, &a[..2].concat(), a[2])),
];

/// True is 1 for a scalar, and all bits set in a vector.
fn truth(e: &mut Emitter, condition: Value) -> Value {
    if e.width == 1 { e.int_from(condition) } else { e.choose(condition, signed(e.ty), !0, 0) }
}

fn compare(e: &mut Emitter, op: Op, left: Value, right: Value) -> Value {
    let condition = e.op(op, &[left, right]);
    truth(e, condition)
}

fn both(e: &mut Emitter, join: Op, comparison: Op, pairs: [[Value; 2]; 2]) -> Value {
    let conditions = pairs.map(|pair| e.op(comparison, &pair));
    let condition = e.op_at(join, Bool, &conditions);
    truth(e, condition)
}

fn compare_with_infinity(e: &mut Emitter, op: Op, value: Value) -> Value {
    let (magnitude, infinity) = (e.op(Op::Abs, &[value]), e.number(f64::INFINITY));
    compare(e, op, magnitude, infinity)
}

fn is_normal(e: &mut Emitter, a: &[Value]) -> Value {
    let fraction_bits = match e.ty {
        F16 => 10,
        F32 => f32::MANTISSA_DIGITS - 1,
        _ => f64::MANTISSA_DIGITS - 1,
    };
    let largest_subnormal = e.constant(e.ty, (1 << fraction_bits) - 1);
    let (magnitude, infinity) = (e.op(Op::Abs, a), e.number(f64::INFINITY));
    both(e, Op::And, Op::Lt, [[largest_subnormal, magnitude], [magnitude, infinity]])
}

/// Takes the answers for a NaN, an infinity, a normal number, a subnormal one and zero, then `x`.
fn classify(e: &mut Emitter, a: &[Value]) -> Value {
    let (x, zero) = (a[5], e.number(0.0));
    let cases = [
        (compare(e, Op::Ne, x, x), a[0]),
        (compare_with_infinity(e, Op::Eq, x), a[1]),
        (is_normal(e, &[x]), a[2]),
        (compare(e, Op::Eq, x, zero), a[4]),
    ];
    cases.into_iter().fold(a[3], |otherwise, (holds, answer)| {
        let holds = e.cast(holds, I32, Bool);
        e.op_at(Op::Select, I32, &[holds, answer, otherwise])
    })
}

fn sign_bit(e: &mut Emitter, a: &[Value]) -> Value {
    let is_set = top_bit(e, a[0]);
    truth(e, is_set)
}

fn top_bit(e: &mut Emitter, value: Value) -> Value {
    e.op_with(Op::Lt, signed(e.ty), value, 0)
}

fn any_or_all(e: &mut Emitter, a: &[&[Value]]) -> Values {
    let joined = e.fold(e.named_op(), e.ty, a[0]);
    let is_set = top_bit(e, joined);
    Values::from_slice(&[e.int_from(is_set)])
}

fn bitselect(e: &mut Emitter, a: &[Value]) -> Value {
    let ty = e.ty.unsigned();
    let different = e.op_at(Op::Xor, ty, &a[..2]);
    let flips = e.op_at(Op::And, ty, &[different, a[2]]);
    e.op_at(Op::Xor, ty, &[a[0], flips])
}

fn select(e: &mut Emitter, a: &[Value]) -> Value {
    let condition =
        if e.width == 1 { e.op_with(Op::Ne, e.ty.unsigned(), a[2], 0) } else { top_bit(e, a[2]) };
    e.op(Op::Select, &[condition, a[1], a[0]])
}

/// Each bit of an index, from the lowest, halves the elements that it may mean.
fn shuffle(e: &mut Emitter, elements: &[Value], mask: &[Value]) -> Values {
    let index_type = e.ty.unsigned();
    e.each(&[mask], |e, index| {
        let mut left = Values::from_slice(elements);
        for bit in 0..elements.len().ilog2() {
            let masked = e.op_with(Op::And, index_type, index[0], 1 << bit);
            let is_odd = e.op_with(Op::Ne, index_type, masked, 0);
            left = left.chunks(2).map(|two| e.op(Op::Select, &[is_odd, two[1], two[0]])).collect();
        }
        left[0]
    })
}
