//! Common functions.

use oclemu_ir::{Op, Value};

use crate::emit::Emitter;
use crate::form::{ANY_WIDTH, FLOATS, Form, NUMBERS, VECTORS};
use crate::shape::Shape::*;

const NUMBER: Form = Form::generic(NUMBERS, ANY_WIDTH);
const FLOAT: Form = Form::generic(FLOATS, ANY_WIDTH);
const UNARY: Form = FLOAT.signature(Gen, &[Gen]);
// The specification bounds these two for `float` alone; the ULPs are assumed.
const MIX: Form = FLOAT.each("mix", mix).ulps(2, 2).absolute(-10);
const SMOOTHSTEP: Form = FLOAT.each("smoothstep", smoothstep).ulps(8, 8).absolute(-16);

pub const FORMS: &[Form] = &[
    NUMBER.signature(Gen, &[Gen, Gen]).op("min", Op::Min),
    NUMBER.signature(Gen, &[Gen, Element]).widths(VECTORS).op("min", Op::Min),
    NUMBER.signature(Gen, &[Gen, Gen]).op("max", Op::Max),
    NUMBER.signature(Gen, &[Gen, Element]).widths(VECTORS).op("max", Op::Max),
    NUMBER.signature(Gen, &[Gen, Gen, Gen]).each("clamp", clamp),
    NUMBER.signature(Gen, &[Gen, Element, Element]).widths(VECTORS).each("clamp", clamp),
    UNARY.each("degrees", |e, a| scale(e, a[0], 1_f64.to_degrees())).ulps(2, 2),
    UNARY.each("radians", |e, a| scale(e, a[0], 1_f64.to_radians())).ulps(2, 2),
    UNARY.each("sign", sign),
    FLOAT.signature(Gen, &[Gen, Gen]).each("step", step),
    FLOAT.signature(Gen, &[Element, Gen]).widths(VECTORS).each("step", step),
    MIX.signature(Gen, &[Gen, Gen, Gen]),
    MIX.signature(Gen, &[Gen, Gen, Element]).widths(VECTORS),
    SMOOTHSTEP.signature(Gen, &[Gen, Gen, Gen]),
    SMOOTHSTEP.signature(Gen, &[Element, Element, Gen]).widths(VECTORS),
];

fn clamp(e: &mut Emitter, a: &[Value]) -> Value {
    let raised = e.op(Op::Max, &a[..2]);
    e.op(Op::Min, &[raised, a[2]])
}

fn scale(e: &mut Emitter, value: Value, factor: f64) -> Value {
    let factor = e.number(factor);
    e.op(Op::Mul, &[value, factor])
}

fn sign(e: &mut Emitter, a: &[Value]) -> Value {
    let (x, zero, one) = (a[0], e.number(0.0), e.number(1.0));
    let (is_zero, is_nan) = (e.op(Op::Eq, &[x, zero]), e.op(Op::Ne, &[x, x]));
    let unit = e.op(Op::Copysign, &[one, x]);
    let ordered = e.op(Op::Select, &[is_zero, x, unit]);
    e.op(Op::Select, &[is_nan, zero, ordered])
}

fn step(e: &mut Emitter, a: &[Value]) -> Value {
    let (is_below, zero, one) = (e.op(Op::Lt, &[a[1], a[0]]), e.number(0.0), e.number(1.0));
    e.op(Op::Select, &[is_below, zero, one])
}

fn mix(e: &mut Emitter, a: &[Value]) -> Value {
    let distance = e.op(Op::Sub, &[a[1], a[0]]);
    e.op(Op::MulAdd, &[distance, a[2], a[0]])
}

fn smoothstep(e: &mut Emitter, a: &[Value]) -> Value {
    let [zero, one, minus_two, three] = [0.0, 1.0, -2.0, 3.0].map(|value| e.number(value));
    let (rise, run) = (e.op(Op::Sub, &[a[2], a[0]]), e.op(Op::Sub, &[a[1], a[0]]));
    let ratio = e.op(Op::Div, &[rise, run]);
    let t = clamp(e, &[ratio, zero, one]);
    let slope = e.op(Op::MulAdd, &[minus_two, t, three]);
    e.fold(Op::Mul, e.ty, &[t, t, slope])
}
