//! Clang's arithmetic that tells of overflow and carries.

use oclemu_ir::Scalar::*;
use oclemu_ir::{Op, Scalar, Value};

use crate::emit::Emitter;
use crate::form::{Form, INTEGERS, SCALAR};
use crate::shape::Shape::{self, *};
use crate::shape::{BOOL, PLAIN, WRITABLE};

const OUT: Shape = Pointer(&Gen, WRITABLE, PLAIN);
const CHECKED: Form = Form::generic(INTEGERS, SCALAR).signature(BOOL, &[Gen, Gen, OUT]).impure();
const CARRIED: Form = CHECKED.signature(Gen, &[Gen, Gen, Gen, OUT]);

pub const FORMS: &[Form] = &[
    CHECKED
        .signature(BOOL, &[AnyInteger, AnyInteger, OUT])
        .each("__builtin_{add,sub,mul}_overflow", overflows),
    CHECKED.types(&[I32]).each("__builtin_s{add,sub,mul}_overflow", overflows),
    CHECKED.types(&[U32]).each("__builtin_u{add,sub,mul}_overflow", overflows),
    CHECKED.types(&[I64]).each("__builtin_s{add,sub,mul}{l,ll}_overflow", overflows),
    CHECKED.types(&[U64]).each("__builtin_u{add,sub,mul}{l,ll}_overflow", overflows),
    CARRIED.types(&[U8]).each("__builtin_{add,sub}cb", with_carry),
    CARRIED.types(&[U16]).each("__builtin_{add,sub}cs", with_carry),
    CARRIED.types(&[U32]).each("__builtin_{add,sub}c", with_carry),
    CARRIED.types(&[U64]).each("__builtin_{add,sub}c{l,ll}", with_carry),
];

/// An integer of 128 bits, as two `ulong`s.
#[derive(Clone, Copy)]
struct Wide {
    high: Value,
    low: Value,
}

fn widen(e: &mut Emitter, value: Value, ty: Scalar) -> Wide {
    let low = e.cast(value, ty, U64);
    let high = if ty.is_signed() { e.op_with(Op::Shr, I64, low, 63) } else { e.constant(U64, 0) };
    Wide { high, low }
}

/// Gives the wrapped sum or difference, and whether it has wrapped.
fn carrying(e: &mut Emitter, ty: Scalar, [a, b]: [Value; 2]) -> (Value, Value) {
    let op = e.named_op();
    let result = e.op_at(op, ty, &[a, b]);
    let order = if op == Op::Add { [result, a] } else { [a, b] };
    (result, e.op_at(Op::Lt, ty, &order))
}

fn exact(e: &mut Emitter, a: Wide, b: Wide) -> Wide {
    let op = e.named_op();
    if op == Op::Mul {
        let highs = [
            e.op_at(Op::MulHi, U64, &[a.low, b.low]),
            e.op_at(Op::Mul, U64, &[a.high, b.low]),
            e.op_at(Op::Mul, U64, &[a.low, b.high]),
        ];
        return Wide { high: e.fold(Op::Add, U64, &highs), low: e.op_at(op, U64, &[a.low, b.low]) };
    }
    let (low, carry) = carrying(e, U64, [a.low, b.low]);
    let carry = e.cast(carry, Bool, U64);
    Wide { high: e.fold(op, U64, &[a.high, b.high, carry]), low }
}

fn overflows(e: &mut Emitter, a: &[Value]) -> Value {
    let [left, right] =
        [0, 1].map(|index| widen(e, a[index], e.values(e.call.parameters[index]).0));
    let whole = exact(e, left, right);
    let result = e.cast(whole.low, U64, e.ty);
    e.builder.store(e.pointee(2), a[2], &[result]);
    let kept = widen(e, result, e.ty);
    let halves = [[whole.high, kept.high], [whole.low, kept.low]];
    let differ = halves.map(|pair| e.op_at(Op::Ne, U64, &pair));
    e.op_at(Op::Or, Bool, &differ)
}

fn with_carry(e: &mut Emitter, a: &[Value]) -> Value {
    let (partial, first) = carrying(e, e.ty, [a[0], a[1]]);
    let (result, second) = carrying(e, e.ty, [partial, a[2]]);
    let carry = e.op_at(Op::Or, Bool, &[first, second]);
    let carry = e.cast(carry, Bool, e.ty);
    e.builder.store(e.pointee(3), a[3], &[carry]);
    result
}
