//! The `__builtin_` functions of clang that kernels use, but for those of C's math library.

use oclemu_ir::Scalar::*;
use oclemu_ir::{Access, AddressSpace, Op, Scalar, Value};

use crate::emit::Emitter;
use crate::form::{Form, SCALAR};
use crate::shape::Shape::{self, *};
use crate::shape::{BOOL, CONST, INT, PLAIN, READABLE, SIZE, WRITABLE};

const TEXT: Shape = Pointer(&Fixed(I8, 1), &[AddressSpace::Constant], CONST);
const TO: Shape = Pointer(&Void, WRITABLE, PLAIN);
const FROM: Shape = Pointer(&Void, READABLE, CONST);

const fn at(ty: &'static [Scalar]) -> Form {
    Form::generic(ty, SCALAR)
}

const COUNT_32: Form = at(&[U32]).signature(INT, &[Gen]);
const COUNT_64: Form = COUNT_32.types(&[U64]);
const UNARY: Form = at(&[I32]).signature(Gen, &[Gen]);
const BINARY: Form = at(&[I64]).signature(Gen, &[Gen, Gen]);

pub const FORMS: &[Form] = &[
    at(&[F32])
        .signature(Gen, &[])
        .each("__builtin_{inff,huge_valf}", |e, _| e.number(f64::INFINITY)),
    at(&[F64]).signature(Gen, &[]).each("__builtin_{inf,huge_val}", |e, _| e.number(f64::INFINITY)),
    at(&[F32]).signature(Gen, &[TEXT]).each("__builtin_nanf", |e, _| e.constant(F32, 0x7fc0_0000)),
    at(&[F64]).signature(Gen, &[TEXT]).each("__builtin_nan", |e, _| e.constant(F64, 0x7ff8 << 48)),
    COUNT_32.op("__builtin_clz", Op::Clz),
    COUNT_32.op("__builtin_ctz", Op::Ctz),
    COUNT_32.op("__builtin_popcount", Op::Popcount),
    COUNT_64.each("__builtin_clz{l,ll}", |e, a| count(e, Op::Clz, a)),
    COUNT_64.each("__builtin_ctz{l,ll}", |e, a| count(e, Op::Ctz, a)),
    COUNT_64.each("__builtin_popcount{l,ll}", |e, a| count(e, Op::Popcount, a)),
    UNARY.op("__builtin_abs", Op::Abs),
    UNARY.types(&[I64]).op("__builtin_{l,ll}abs", Op::Abs),
    UNARY.types(&[U16]).each("__builtin_bswap16", swap_bytes),
    UNARY.types(&[U32]).each("__builtin_bswap32", swap_bytes),
    UNARY.types(&[U64]).each("__builtin_bswap64", swap_bytes),
    BINARY.types(&[U32]).op("__builtin_rotateleft32", Op::Rotate),
    BINARY.types(&[U64]).op("__builtin_rotateleft64", Op::Rotate),
    BINARY.types(&[U32]).each("__builtin_rotateright32", rotate_right),
    BINARY.types(&[U64]).each("__builtin_rotateright64", rotate_right),
    Form::fixed(FirstPointer(None), &[TO, FROM, SIZE]).each("__builtin_memcpy", |e, a| {
        let from = byte(e, 1);
        fill(e, a, |e, index| {
            let pointer = e.builder.offset(a[1], index, U64, 1);
            e.builder.load(from, pointer, 1)[0]
        })
    }),
    Form::fixed(FirstPointer(None), &[TO, Fixed(U8, 1), SIZE])
        .each("__builtin_memset", |e, a| fill(e, a, |_, _| a[1])),
    // Hints to an optimiser.
    BINARY.each("__builtin_expect", |_, a| a[0]),
    Form::fixed(FirstPointer(None), &[FirstPointer(None), SIZE, SIZE])
        .optional(1)
        .each("__builtin_assume_aligned", |_, a| a[0]),
    Form::fixed(Void, &[BOOL]).effect("__builtin_assume", |_, _| {}),
    Form::fixed(Void, &[]).effect("__builtin_unreachable", |_, _| {}),
    Form::fixed(Void, &[FROM, INT, INT]).optional(2).effect("__builtin_prefetch", |_, _| {}),
];

fn count(e: &mut Emitter, op: Op, a: &[Value]) -> Value {
    let count = e.op(op, a);
    e.cast(count, U64, I32)
}

fn rotate_right(e: &mut Emitter, a: &[Value]) -> Value {
    let left = e.op(Op::Neg, &[a[1]]);
    e.op(Op::Rotate, &[a[0], left])
}

fn swap_bytes(e: &mut Emitter, a: &[Value]) -> Value {
    let last = u64::from(e.ty.bytes()) - 1;
    let moved = |index| {
        let lowered = e.op_with(Op::Shr, e.ty, a[0], 8 * index);
        let byte = e.op_with(Op::And, e.ty, lowered, 0xff);
        e.op_with(Op::Shl, e.ty, byte, 8 * (last - index))
    };
    let bytes: Vec<_> = (0..=last).map(moved).collect();
    e.fold(Op::Or, e.ty, &bytes)
}

fn byte(e: &Emitter, parameter: usize) -> Access {
    Access { ty: U8, space: e.space(parameter), align: 1, aggregate: true }
}

/// Sets as many bytes behind the first argument as the third one says.
fn fill(e: &mut Emitter, a: &[Value], value: impl FnOnce(&mut Emitter, Value) -> Value) -> Value {
    e.repeat(e.call.parameters[2], a[2], |e, index| {
        let (value, pointer) = (value(e, index), e.builder.offset(a[0], index, U64, 1));
        e.builder.store(byte(e, 0), pointer, &[value]);
    });
    a[0]
}
