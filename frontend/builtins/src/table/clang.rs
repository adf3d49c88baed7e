//! Clang's `__builtin_` functions on numbers and memory, and its hints to the optimiser.

use oclemu_ir::Scalar::*;
use oclemu_ir::{Access, AddressSpace, Op, Scalar, Trap, Value, Values};

use crate::emit::Emitter;
use crate::form::{ANY_WIDTH, FLOATS, Form, INTEGERS, NUMBERS, SCALAR, VECTORS};
use crate::shape::Shape::{self, *};
use crate::shape::{BOOL, CONST, INT, PLAIN, READABLE, SIZE, WRITABLE};

const TEXT: Shape = Pointer(&Fixed(I8, 1), &[AddressSpace::Constant], CONST);
const TO: Shape = Pointer(&Void, WRITABLE, PLAIN);
const FROM: Shape = Pointer(&Void, READABLE, CONST);
const LONG: Shape = Fixed(I64, 1);

const fn at(ty: &'static [Scalar]) -> Form {
    Form::generic(ty, SCALAR)
}

const UNARY: Form = Form::generic(NUMBERS, ANY_WIDTH).signature(Gen, &[Gen]);
const BINARY: Form = UNARY.signature(Gen, &[Gen, Gen]);
const REDUCE: Form = UNARY.widths(VECTORS).signature(Element, &[Gen]);
const LOAD_HALF: Form =
    at(&[F32]).signature(Gen, &[Pointer(&Fixed(F16, 1), READABLE, CONST)]).impure();
const STORE_HALF: Form =
    at(&[F32]).signature(Void, &[Gen, Pointer(&Fixed(F16, 1), WRITABLE, PLAIN)]);
const COPY: Form = Form::fixed(FirstPointer(None), &[TO, FROM, SIZE]);

pub const FORMS: &[Form] = &[
    at(&[F32])
        .signature(Gen, &[])
        .each("__builtin_{inff,huge_valf}", |e, _| e.number(f64::INFINITY)),
    at(&[F64]).signature(Gen, &[]).each("__builtin_{inf,huge_val}", |e, _| e.number(f64::INFINITY)),
    at(&[F32]).signature(Gen, &[TEXT]).each("__builtin_nanf", |e, _| e.constant(F32, 0x7fc0_0000)),
    at(&[F64]).signature(Gen, &[TEXT]).each("__builtin_nan", |e, _| e.constant(F64, 0x7ff8 << 48)),
    at(&[I32]).signature(Gen, &[Gen]).op("__builtin_abs", Op::Abs),
    at(&[I64]).signature(Gen, &[Gen]).op("__builtin_{l,ll}abs", Op::Abs),
    at(&[F32])
        .signature(LONG, &[Gen])
        .each("__builtin_{l,ll}rintf", |e, a| to_long(e, Op::Rint, a)),
    at(&[F64]).signature(LONG, &[Gen]).each("__builtin_{l,ll}rint", |e, a| to_long(e, Op::Rint, a)),
    at(&[F32])
        .signature(LONG, &[Gen])
        .each("__builtin_{l,ll}roundf", |e, a| to_long(e, Op::Round, a)),
    at(&[F64])
        .signature(LONG, &[Gen])
        .each("__builtin_{l,ll}round", |e, a| to_long(e, Op::Round, a)),
    at(&[F32]).signature(Gen, &[Gen]).each("__builtin_canonicalizef", |_, a| a[0]),
    at(&[F64]).signature(Gen, &[Gen]).each("__builtin_canonicalize", |_, a| a[0]),
    UNARY.op("__builtin_elementwise_abs", Op::Abs),
    UNARY.types(FLOATS).op("__builtin_elementwise_ceil", Op::Ceil),
    UNARY.types(FLOATS).op("__builtin_elementwise_floor", Op::Floor),
    UNARY.types(FLOATS).op("__builtin_elementwise_roundeven", Op::Rint),
    UNARY.types(FLOATS).op("__builtin_elementwise_trunc", Op::Trunc),
    BINARY.each("__builtin_elementwise_{min,max}", |e, a| e.op(e.named_op(), a)),
    BINARY.types(INTEGERS).op("__builtin_elementwise_add_sat", Op::AddSat),
    BINARY.types(INTEGERS).op("__builtin_elementwise_sub_sat", Op::SubSat),
    REDUCE.whole("__builtin_reduce_{min,max}", |e, a| reduce(e, e.ty, a[0])),
    REDUCE
        .types(INTEGERS)
        .whole("__builtin_reduce_{add,mul,and,or,xor}", |e, a| reduce(e, e.ty.unsigned(), a[0])),
    UNARY
        .signature(Gen, &[Pointer(&Gen, READABLE, CONST)])
        .impure()
        .whole("__builtin_nontemporal_load", |e, a| e.builder.load(e.pointee(0), a[0][0], e.width)),
    UNARY
        .signature(Void, &[Gen, Pointer(&Gen, WRITABLE, PLAIN)])
        .effect("__builtin_nontemporal_store", |e, a| e.builder.store(e.pointee(1), a[1][0], a[0])),
    LOAD_HALF.each("__builtin_load_halff", load_half),
    LOAD_HALF.types(&[F64]).each("__builtin_load_half", load_half),
    STORE_HALF.effect("__builtin_store_halff", store_half),
    STORE_HALF.types(&[F64]).effect("__builtin_store_half", store_half),
    COPY.each("__builtin_memcpy{,_inline}", |e, a| {
        fill(e, a, |e, index| load_byte(e, a, 1, index))
    }),
    COPY.each("__builtin_memmove", move_bytes),
    Form::fixed(FirstPointer(None), &[TO, Fixed(U8, 1), SIZE])
        .each("__builtin_memset{,_inline}", |e, a| fill(e, a, |_, _| a[1])),
    Form::fixed(Void, &[TO, SIZE]).effect("__builtin_bzero", |e, a| {
        fill(e, &a.concat(), |e, _| e.constant(U8, 0));
    }),
    Form::fixed(INT, &[FROM, FROM, SIZE]).each("__builtin_{memcmp,bcmp}", compare_bytes),
    Form::fixed(Void, &[]).effect("__builtin_{,debug}trap", |e, _| e.builder.trap(Trap::Requested)),
    at(&[I64]).signature(Gen, &[Gen, Gen]).each("__builtin_expect", |_, a| a[0]),
    at(&[I64])
        .signature(Gen, &[Gen, Gen, Fixed(F64, 1)])
        .each("__builtin_expect_with_probability", |_, a| a[0]),
    at(&[I64]).signature(Gen, &[Gen]).each("__builtin_unpredictable", |_, a| a[0]),
    Form::fixed(FirstPointer(None), &[FirstPointer(None), SIZE, SIZE])
        .optional(1)
        .each("__builtin_assume_aligned", |_, a| a[0]),
    Form::fixed(Void, &[BOOL]).effect("__builtin_assume", |_, _| {}),
    Form::fixed(Void, &[])
        .effect("__builtin_unreachable", |e, _| e.builder.trap(Trap::Unreachable)),
    Form::fixed(Void, &[FROM, INT, INT]).optional(2).effect("__builtin_prefetch", |_, _| {}),
];

fn to_long(e: &mut Emitter, rounding: Op, a: &[Value]) -> Value {
    let rounded = e.op(rounding, a);
    e.cast(rounded, e.ty, I64)
}

fn reduce(e: &mut Emitter, ty: Scalar, elements: &[Value]) -> Values {
    Values::from_slice(&[e.fold(e.named_op(), ty, elements)])
}

fn load_half(e: &mut Emitter, a: &[Value]) -> Value {
    let half = e.builder.load(e.pointee(0), a[0], 1)[0];
    e.cast(half, F16, e.ty)
}

fn store_half(e: &mut Emitter, a: &[&[Value]]) {
    let half = e.cast(a[0][0], e.ty, F16);
    e.builder.store(e.pointee(1), a[1][0], &[half]);
}

fn byte(space: AddressSpace) -> Access {
    Access { ty: U8, space, align: 1, aggregate: true }
}

fn load_byte(e: &mut Emitter, a: &[Value], parameter: usize, index: Value) -> Value {
    let pointer = e.builder.offset(a[parameter], index, U64, 1);
    e.builder.load(byte(e.space(parameter)), pointer, 1)[0]
}

fn store_byte(e: &mut Emitter, a: &[Value], index: Value, value: Value) {
    let pointer = e.builder.offset(a[0], index, U64, 1);
    e.builder.store(byte(e.space(0)), pointer, &[value]);
}

/// Runs `body` for each index below the last argument.
fn each_byte(e: &mut Emitter, a: &[Value], body: impl FnOnce(&mut Emitter, Value)) {
    e.repeat(e.call.parameters[a.len() - 1], a[a.len() - 1], |e, index| body(e, index));
}

/// Sets the bytes behind the first argument.
fn fill(e: &mut Emitter, a: &[Value], value: impl FnOnce(&mut Emitter, Value) -> Value) -> Value {
    each_byte(e, a, |e, index| {
        let value = value(e, index);
        store_byte(e, a, index, value);
    });
    a[0]
}

/// Starts at the end if the bytes move up, so that none is overwritten before it is read.
fn move_bytes(e: &mut Emitter, a: &[Value]) -> Value {
    let (moves_up, last) = (e.op_at(Op::Lt, U64, &[a[1], a[0]]), e.op_with(Op::Sub, U64, a[2], 1));
    each_byte(e, a, |e, step| {
        let from_end = e.op_at(Op::Sub, U64, &[last, step]);
        let index = e.op_at(Op::Select, U64, &[moves_up, from_end, step]);
        let value = load_byte(e, a, 1, index);
        store_byte(e, a, index, value);
    });
    a[0]
}

fn compare_bytes(e: &mut Emitter, a: &[Value]) -> Value {
    let (result, access) =
        (e.temporary(e.call.returns), e.access(e.call.returns, AddressSpace::Private));
    let zero = e.constant(I32, 0);
    e.builder.store(access, result, &[zero]);
    each_byte(e, a, |e, index| {
        let bytes = [0, 1].map(|side| load_byte(e, a, side, index)).map(|it| e.cast(it, U8, I32));
        let so_far = e.builder.load(access, result, 1)[0];
        let operands = [e.op_with(Op::Eq, I32, so_far, 0), e.op_at(Op::Sub, I32, &bytes), so_far];
        let first_difference = e.op_at(Op::Select, I32, &operands);
        e.builder.store(access, result, &[first_difference]);
    });
    e.builder.load(access, result, 1)[0]
}
