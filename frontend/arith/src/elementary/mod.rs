//! The common elementary functions, as polynomials without branches or tables.
//!
//! Each is within 2 ULP, but for `tan` and `erfc`, within 4. A function that returns a flag raises
//! it for the operands that it leaves to `rare`.

mod angle;
mod coefficients;
mod double;
mod erf;
mod exponential;

use std::f64::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2};

use crate::float::Float;
use crate::{Op, Visitor};
pub(crate) use coefficients::Coefficients;
use exponential::{wide_exp2, wide_log2};

/// The functions that `float` and `double` both have.
pub(crate) fn shared<V: Visitor, T: Float>(op: Op, v: V) -> Option<V::Output> {
    match op {
        Op::Exp => total!(v, |x: T| exponential::exp(x)),
        Op::Log => flagged!(v, |x: T| exponential::log(x)),
        Op::Sin => flagged!(v, |x: T| angle::sin(x)),
        Op::Cos => flagged!(v, |x: T| angle::cos(x)),
        _ if const { T::SINGLE } => single(op, v),
        _ => double::look_up(op, v),
    }
}

fn single<V: Visitor>(op: Op, v: V) -> Option<V::Output> {
    match op {
        Op::Exp2 => total!(v, |x: f32| exponential::exp2(x)),
        Op::Exp10 => total!(v, |x: f32| wide_exp2(f64::from(x) * LOG2_10) as f32),
        Op::Expm1 => total!(v, |x: f32| unless_tiny(x, wide_exp(x) - 1.0)),
        Op::Sinh => total!(v, |x: f32| unless_tiny(x, 0.5 * (wide_exp(x) - wide_exp(x).recip()))),
        Op::Cosh => total!(v, |x: f32| (0.5 * (wide_exp(x) + wide_exp(x).recip())) as f32),
        Op::Tanh => total!(v, |x: f32| exponential::tanh(x)),
        Op::Log2 => flagged!(v, |x: f32| exponential::log2(x)),
        Op::Log10 => {
            flagged!(v, |x: f32| ((wide_log2(x.into()) * LOG10_2) as f32, !is_positive(x)))
        }
        Op::Log1p => flagged!(v, |x: f32| {
            (unless_tiny(x, wide_log2(f64::from(x) + 1.0) * LN_2), !is_positive(x + 1.0))
        }),
        Op::Pow => flagged!(v, |x: f32, y: f32| {
            let odd = (0.5 * y).trunc() != 0.5 * y;
            let whole = y.trunc() == y;
            let (power, unusual) = exponential::pow(x, y.into(), whole & odd);
            (power, unusual | !whole & (x < 0.0))
        }),
        Op::Powr => flagged!(v, |x: f32, y: f32| {
            let (power, unusual) = exponential::pow(x, y.into(), false);
            (power, unusual | (x < 0.0))
        }),
        Op::Pown => flagged!(v, |x: f32, n: i32| exponential::pow(x, n.into(), n & 1 != 0)),
        Op::Cbrt => flagged!(v, |x: f32| exponential::pow(x, 1.0 / 3.0, true)),
        Op::Ldexp => total!(v, |x: f32, n: i32| {
            (f64::from(x) * f64::from_bits(((n.clamp(-300, 300) + 1023) as u64) << 52)) as f32
        }),
        Op::Tan => flagged!(v, |x: f32| angle::tan(x)),
        Op::Sinpi => flagged!(v, |x: f32| angle::sinpi(x)),
        Op::Cospi => flagged!(v, |x: f32| angle::cospi(x)),
        Op::Asin => total!(v, |x: f32| angle::asin(x)),
        Op::Acos => total!(v, |x: f32| angle::acos(x)),
        Op::Atan => total!(v, |x: f32| angle::atan2(x, 1.0).0),
        Op::Atan2 => flagged!(v, |y: f32, x: f32| angle::atan2(y, x)),
        Op::Asinh => flagged!(v, |x: f32| narrowed(double::asinh(x.into()))),
        Op::Acosh => flagged!(v, |x: f32| narrowed(double::acosh(x.into()))),
        Op::Atanh => flagged!(v, |x: f32| narrowed(double::atanh(x.into()))),
        Op::Erf => total!(v, |x: f32| erf::erf(x)),
        Op::Erfc => total!(v, |x: f32| erf::erfc(x)),
        Op::Hypot => flagged!(v, |x: f32, y: f32| {
            let (x, y) = (f64::from(x), f64::from(y));
            let square = x.mul_add(x, y * y);
            (square.sqrt() as f32, square.is_nan())
        }),
        Op::Fmod | Op::Rem => flagged!(v, |x: f32, y: f32| fmod(x, y)),
        _ => None,
    }
}

/// The value at `x` of the polynomial whose constant term comes first.
#[inline(always)]
fn polynomial<T: Float>(x: T, coefficients: &[T]) -> T {
    let mut power = coefficients.len() - 1;
    let mut sum = coefficients[power];
    while power > 0 {
        power -= 1;
        sum = sum.mul_add(x, coefficients[power]);
    }
    sum
}

/// `x + x^3 * p(x^2)`, the form of an odd function whose slope at zero is one.
#[inline(always)]
fn odd_polynomial<T: Float>(x: T, p: &[T]) -> T {
    let square = x * x;
    (square * polynomial(square, p)).mul_add(x, x)
}

/// Keeps `x` within `limit` of zero, and keeps a NaN.
#[inline(always)]
fn bound<T: Float>(x: T, limit: T) -> T {
    let x = if x > limit { limit } else { x };
    if x < -limit { -limit } else { x }
}

#[inline(always)]
fn narrowed((value, unusual): (f64, bool)) -> (f32, bool) {
    (value as f32, unusual)
}

#[inline(always)]
fn is_positive(x: f32) -> bool {
    (x > 0.0) & (x < f32::INFINITY)
}

#[inline(always)]
fn wide_exp(x: f32) -> f64 {
    wide_exp2(f64::from(x) * LOG2_E)
}

/// For a function that is `x` near zero, where the formula behind `value` cancels.
#[inline(always)]
fn unless_tiny(x: f32, value: f64) -> f32 {
    if x.abs() < f32::EPSILON / 2.0 { x } else { value as f32 }
}

/// Exact while the quotient is small enough for a double to hold its product with `y`.
#[inline(always)]
fn fmod(x: f32, y: f32) -> (f32, bool) {
    let quotient = (f64::from(x) / f64::from(y)).trunc();
    let remainder = (-quotient).mul_add(y.into(), x.into()) as f32;
    (remainder.copysign(x), remainder.is_nan() | (quotient.abs() > f64::from(1 << 28)))
}
