//! Geometric functions.
//!
//! `length` and `normalize` may not overflow or underflow on the way. They try the plain formula
//! first, and branch to a scaled one only if the sum of squares has left the safe range.

use oclemu_ir::Scalar::*;
use oclemu_ir::{AddressSpace, Op, Value, Values};

use crate::emit::Emitter;
use crate::form::{FLOATS, Form};
use crate::shape::Shape::*;

const GEOMETRIC: Form = Form::generic(FLOATS, &[1, 2, 3, 4]);
const ROBUST: Form = GEOMETRIC.impure().ulps_per_element(1);
const FAST: Form = GEOMETRIC.types(&[F32]).ulps(8192, 0).ulps_per_element(1);

pub const FORMS: &[Form] = &[
    // The bounds of `dot` and `cross` grow with the operands, so each partial result is marked.
    GEOMETRIC.signature(Element, &[Gen, Gen]).whole("dot", dot).ulps(1, 1),
    GEOMETRIC.signature(Gen, &[Gen, Gen]).widths(&[3, 4]).whole("cross", cross).ulps(1, 1),
    ROBUST
        .signature(Element, &[Gen])
        .whole("length", |e, a| length(e, a[0]))
        .ulps(3, 1)
        .double_ulps(6),
    ROBUST
        .signature(Element, &[Gen, Gen])
        .whole("distance", |e, a| of_difference(e, a, length))
        .ulps(3, 0)
        .double_ulps(6)
        .ulps_per_element(2),
    ROBUST.signature(Gen, &[Gen]).whole("normalize", normalize).ulps(2, 1).double_ulps(5),
    FAST.signature(Element, &[Gen]).whole("fast_length", |e, a| fast_length(e, a[0])),
    FAST.signature(Element, &[Gen, Gen])
        .whole("fast_distance", |e, a| of_difference(e, a, fast_length))
        .ulps_per_element(2),
    FAST.signature(Gen, &[Gen]).whole("fast_normalize", |e, a| fast_normalize(e, a[0])),
];

fn dot(e: &mut Emitter, a: &[&[Value]]) -> Values {
    let mut sum = e.op(Op::Mul, &[a[0][0], a[1][0]]);
    for (&x, &y) in a[0].iter().zip(a[1]).skip(1) {
        let so_far = e.inexact(sum);
        sum = e.op(Op::MulAdd, &[x, y, so_far]);
    }
    Values::from_slice(&[sum])
}

fn cross(e: &mut Emitter, a: &[&[Value]]) -> Values {
    let element = |index: usize| {
        if index == 3 {
            return e.number(0.0);
        }
        let (next, last) = ((index + 1) % 3, (index + 2) % 3);
        let product = e.op(Op::Mul, &[a[0][last], a[1][next]]);
        let product = e.inexact(product);
        let negated = e.op(Op::Neg, &[product]);
        e.op(Op::MulAdd, &[a[0][next], a[1][last], negated])
    };
    (0..a[0].len()).map(element).collect()
}

fn of_difference(
    e: &mut Emitter,
    a: &[&[Value]],
    length: fn(&mut Emitter, &[Value]) -> Values,
) -> Values {
    let difference = e.each(a, |e, operands| e.op(Op::Sub, operands));
    length(e, &difference)
}

fn sum_of_squares(e: &mut Emitter, vector: &[Value]) -> Value {
    let first = e.op(Op::Mul, &[vector[0], vector[0]]);
    vector[1..].iter().fold(first, |sum, &x| e.op(Op::MulAdd, &[x, x, sum]))
}

fn times(e: &mut Emitter, vector: &[Value], factor: Value) -> Values {
    e.each(&[vector, &[factor]], |e, operands| e.op(Op::Mul, operands))
}

fn fast_length(e: &mut Emitter, vector: &[Value]) -> Values {
    let sum = sum_of_squares(e, vector);
    Values::from_slice(&[e.op(Op::Sqrt, &[sum])])
}

fn fast_normalize(e: &mut Emitter, vector: &[Value]) -> Values {
    let (sum, zero, one) = (sum_of_squares(e, vector), e.number(0.0), e.number(1.0));
    let is_zero = e.op(Op::Eq, &[sum, zero]);
    let sum = e.op(Op::Select, &[is_zero, one, sum]);
    let factor = e.op(Op::Rsqrt, &[sum]);
    times(e, vector, factor)
}

fn length(e: &mut Emitter, vector: &[Value]) -> Values {
    if let [x] = vector {
        return Values::from_slice(&[e.op(Op::Abs, &[*x])]);
    }
    let plain = |e: &mut Emitter, _: &[Value], sum| Values::from_slice(&[e.op(Op::Sqrt, &[sum])]);
    robustly(e, vector, plain, |e, vector| {
        let (scaled, exponent) = scale_to_unit(e, vector);
        let length = fast_length(e, &scaled)[0];
        Values::from_slice(&[e.op(Op::Ldexp, &[length, exponent])])
    })
}

fn normalize(e: &mut Emitter, a: &[&[Value]]) -> Values {
    let plain = |e: &mut Emitter, vector: &[Value], sum| {
        let factor = e.op(Op::Rsqrt, &[sum]);
        times(e, vector, factor)
    };
    robustly(e, a[0], plain, |e, vector| {
        let finite = infinities_to_units(e, vector);
        let (scaled, _) = scale_to_unit(e, &finite);
        fast_normalize(e, &scaled)
    })
}

/// Gives `plain`'s result if the sum of squares is safe, else `careful`'s. `half` works in `float`.
fn robustly(
    e: &mut Emitter,
    vector: &[Value],
    plain: fn(&mut Emitter, &[Value], Value) -> Values,
    careful: fn(&mut Emitter, &[Value]) -> Values,
) -> Values {
    let given = e.ty;
    e.ty = given.max(F32);
    let vector = e.each(&[vector], |e, x| e.cast(x[0], given, e.ty));
    let sum = sum_of_squares(e, &vector);
    let least = e.number(2_f64.powi(if e.ty == F32 { -100 } else { -960 }));
    let infinity = e.number(f64::INFINITY);
    let (is_small, is_large) = (e.op(Op::Lt, &[sum, least]), e.op(Op::Eq, &[sum, infinity]));
    let is_unsafe = e.op_at(Op::Or, Bool, &[is_small, is_large]);

    let result = e.temporary(e.call.returns);
    let access = e.access(e.call.returns, AddressSpace::Private);
    let store = |e: &mut Emitter, values: Values| {
        let values = e.each(&[&values], |e, x| e.cast(x[0], e.ty, given));
        e.builder.store(access, result, &values);
    };
    // Zero times infinity would be a NaN of our own making.
    let one = e.number(1.0);
    let sum = e.op(Op::Select, &[is_unsafe, one, sum]);
    let usual = plain(e, &vector, sum);
    let count = usual.len() as u8;
    store(e, usual);
    e.when(is_unsafe, |e| {
        let rare = careful(e, &vector);
        store(e, rare);
    });
    e.ty = given;
    e.builder.load(access, result, count)
}

fn largest_magnitude(e: &mut Emitter, vector: &[Value]) -> Value {
    let magnitudes = e.each(&[vector], |e, x| e.op(Op::Abs, x));
    e.fold(Op::Max, e.ty, &magnitudes)
}

/// Divides by the power of two that brings the largest element near one, and gives its exponent.
fn scale_to_unit(e: &mut Emitter, vector: &[Value]) -> (Values, Value) {
    let largest = largest_magnitude(e, vector);
    let exponent = e.op(Op::FrexpExponent, &[largest]);
    let negated = e.op_at(Op::Neg, I32, &[exponent]);
    (e.each(&[vector, &[negated]], |e, operands| e.op(Op::Ldexp, operands)), exponent)
}

/// If any element is infinite, makes those ±1 and the others ±0.
fn infinities_to_units(e: &mut Emitter, vector: &[Value]) -> Values {
    let (largest, infinity) = (largest_magnitude(e, vector), e.number(f64::INFINITY));
    let any_infinite = e.op(Op::Eq, &[largest, infinity]);
    e.each(&[vector], |e, x| {
        let magnitude = e.op(Op::Abs, x);
        let is_infinite = e.op(Op::Eq, &[magnitude, infinity]);
        let unit = e.cast(is_infinite, Bool, e.ty);
        let unit = e.op(Op::Copysign, &[unit, x[0]]);
        e.op(Op::Select, &[any_infinite, unit, x[0]])
    })
}
