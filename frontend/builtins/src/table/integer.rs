//! Integer functions. `min`, `max` and `clamp` are with the common ones.

use oclemu_ir::Scalar::*;
use oclemu_ir::{Op, Scalar, Value};

use crate::emit::Emitter;
use crate::form::{ANY_WIDTH, Form, INTEGERS};
use crate::shape::Shape::*;

const INTEGER: Form = Form::generic(INTEGERS, ANY_WIDTH);
const UNARY: Form = INTEGER.signature(Gen, &[Gen]);
const BINARY: Form = INTEGER.signature(Gen, &[Gen, Gen]);
const TERNARY: Form = INTEGER.signature(Gen, &[Gen, Gen, Gen]);

pub const FORMS: &[Form] = &[
    INTEGER.signature(Unsigned, &[Gen]).op("abs", Op::Abs),
    INTEGER.signature(Unsigned, &[Gen, Gen]).op("abs_diff", Op::AbsDiff),
    UNARY.op("clz", Op::Clz),
    UNARY.op("ctz", Op::Ctz).since(200),
    UNARY.op("popcount", Op::Popcount),
    BINARY.op("add_sat", Op::AddSat),
    BINARY.op("sub_sat", Op::SubSat),
    BINARY.op("hadd", Op::Hadd),
    BINARY.op("rhadd", Op::Rhadd),
    BINARY.op("mul_hi", Op::MulHi),
    BINARY.op("rotate", Op::Rotate),
    TERNARY.op("mad_sat", Op::MadSat),
    TERNARY.each("mad_hi", |e, a| {
        let high = e.op(Op::MulHi, &a[..2]);
        e.op_at(Op::Add, e.ty.unsigned(), &[high, a[2]])
    }),
    // Operands beyond 24 bits give an implementation-defined result: here, the full product.
    BINARY.types(&[I32, U32]).each("mul24", |e, a| e.op_at(Op::Mul, U32, a)),
    TERNARY.types(&[I32, U32]).each("mad24", |e, a| {
        let product = e.op_at(Op::Mul, U32, &a[..2]);
        e.op_at(Op::Add, U32, &[product, a[2]])
    }),
    INTEGER
        .types(&[I32, U32, I16, U16, I8, U8])
        .signature(Doubled, &[Gen, Unsigned])
        .each("upsample", upsample),
];

fn upsample(e: &mut Emitter, a: &[Value]) -> Value {
    let (narrow, wide) = (e.ty.unsigned(), Scalar::integer(2 * e.ty.bytes(), false));
    let (high, low) = (e.cast(a[0], narrow, wide), e.cast(a[1], narrow, wide));
    let high = e.op_with(Op::Shl, wide, high, (8 * narrow.bytes()).into());
    e.op_at(Op::Or, wide, &[high, low])
}
