//! The elementary functions of `double`, beyond the four that it shares with `float`.
//!
//! `float` can compute in a wider type. Here, where one `double` is not enough, a value is a pair
//! whose sum has about twice the bits.

use std::f64::consts::{LN_10, LOG2_E, LOG10_E, PI};

use super::angle::Reduced;
use super::coefficients::{Coefficients, DOUBLE_ASIN, DOUBLE_ATAN, DOUBLE_ERF, DOUBLE_ERFC};
use super::exponential::{exp, is_positive_normal, log_terms, scaled_exp};
use super::{bound, odd_polynomial, polynomial};
use crate::float::Float;
use crate::{Op, Visitor};

type Pair = (f64, f64);

const LN_2_PAIR: Pair = (f64::LN_2[0], f64::LN_2[1]);
const LN_10_PAIR: Pair = (LN_10, -2.1707562233822494e-16);
const LOG2_E_PAIR: Pair = (LOG2_E, 2.0355273740931033e-17);
const LOG10_E_PAIR: Pair = (LOG10_E, 1.098319650216765e-17);
const THIRD: Pair = (1.0 / 3.0, 1.850371707708594e-17);

pub(super) fn look_up<V: Visitor>(op: Op, v: V) -> Option<V::Output> {
    match op {
        Op::Exp2 => total!(v, |x: f64| exp_of(product((bound(x, 1100.0), 0.0), LN_2_PAIR))),
        Op::Exp10 => total!(v, |x: f64| exp_of(product((bound(x, 330.0), 0.0), LN_10_PAIR))),
        Op::Expm1 => flagged!(v, |x: f64| expm1(x)),
        Op::Sinh => flagged!(v, |x: f64| {
            let (e, unusual) = expm1(x.abs());
            ((0.5 * (e + e / (e + 1.0))).copysign(x), unusual)
        }),
        Op::Cosh => flagged!(v, |x: f64| {
            let e = exp(x.abs());
            (0.5 * (e + e.recip()), x.abs() > 700.0)
        }),
        Op::Tanh => total!(v, |x: f64| {
            let e = expm1(2.0 * bound(x.abs(), 20.0)).0;
            (e / (e + 2.0)).copysign(x)
        }),
        Op::Log2 => {
            flagged!(v, |x: f64| (total(product(log_pair(x), LOG2_E_PAIR)), !is_positive_normal(x)))
        }
        Op::Log10 => flagged!(v, |x: f64| (
            total(product(log_pair(x), LOG10_E_PAIR)),
            !is_positive_normal(x)
        )),
        Op::Log1p => flagged!(v, |x: f64| log1p(x)),
        Op::Asinh => flagged!(v, |x: f64| asinh(x)),
        Op::Acosh => flagged!(v, |x: f64| acosh(x)),
        Op::Atanh => flagged!(v, |x: f64| atanh(x)),
        Op::Pow => flagged!(v, |x: f64, y: f64| {
            let (whole, odd) = (y.trunc() == y, (0.5 * y).trunc() != 0.5 * y);
            let (power, unusual) = pow(x, (y, 0.0), whole & odd);
            (power, unusual | !whole & (x < 0.0))
        }),
        Op::Powr => flagged!(v, |x: f64, y: f64| {
            let (power, unusual) = pow(x, (y, 0.0), false);
            (power, unusual | (x < 0.0))
        }),
        Op::Pown => flagged!(v, |x: f64, n: i32| pow(x, (n.into(), 0.0), n & 1 != 0)),
        Op::Cbrt => flagged!(v, |x: f64| pow(x, THIRD, true)),
        Op::Ldexp => flagged!(v, |x: f64, n: i32| {
            (x * (f64::from(n) + f64::SHIFT).power_of_two(), n.unsigned_abs() > 1000)
        }),
        Op::Tan => flagged!(v, |x: f64| {
            let angle = Reduced::from_radians(x);
            (if x == 0.0 { x } else { angle.sin() / angle.cos() }, angle.unusual)
        }),
        Op::Asin => total!(v, |x: f64| {
            let (arc, large) = nearer_arc(x);
            (if large { add_quadrants(1.0, -arc) } else { arc }).copysign(x)
        }),
        Op::Acos => total!(v, |x: f64| {
            let ((arc, large), side) = (nearer_arc(x), 1_f64.copysign(x));
            let (quadrants, direction) = if large { (1.0 - side, side) } else { (1.0, -side) };
            add_quadrants(quadrants, direction * arc)
        }),
        Op::Atan => total!(v, |x: f64| atan2(x, 1.0).0),
        Op::Atan2 => flagged!(v, |y: f64, x: f64| atan2(y, x)),
        Op::Erf => total!(v, |x: f64| {
            if x.abs() < 1.0 { erf_below_one(x) } else { (1.0 - erfc_tail(x.abs())).copysign(x) }
        }),
        Op::Erfc => total!(v, |x: f64| {
            let tail = erfc_tail(x.abs());
            let tail = if x < 0.0 { 2.0 - tail } else { tail };
            if x.abs() < 0.5 { 1.0 - erf_below_one(x) } else { tail }
        }),
        Op::Hypot => flagged!(v, |x: f64, y: f64| {
            let square = x.mul_add(x, y * y);
            let is_exact = (square > 1e-280) & (square < f64::INFINITY) | (x == 0.0) & (y == 0.0);
            (square.sqrt(), !is_exact)
        }),
        Op::Fmod | Op::Rem => flagged!(v, |x: f64, y: f64| {
            // The remainder is exact if the quotient is, and negative if that was rounded up.
            let quotient = (x.abs() / y.abs()).trunc();
            let remainder = (-quotient).mul_add(y.abs(), x.abs());
            (remainder.copysign(x), !((remainder >= 0.0) & (quotient < f64::SHIFT)))
        }),
        _ => None,
    }
}

#[inline(always)]
fn total((high, low): Pair) -> f64 {
    high + low
}

/// Exact, unless `b` has a larger exponent than `a` and `a` is not zero.
#[inline(always)]
fn sum(a: f64, b: f64) -> Pair {
    (a + b, b - ((a + b) - a))
}

#[inline(always)]
fn product(a: Pair, b: Pair) -> Pair {
    let high = a.0 * b.0;
    (high, a.1.mul_add(b.0, a.0.mul_add(b.1, a.0.mul_add(b.0, -high))))
}

/// For a bounded exponent.
#[inline(always)]
fn exp_of((high, low): Pair) -> f64 {
    scaled_exp(1.0, high, low)
}

#[inline(always)]
fn expm1(x: f64) -> (f64, bool) {
    let bounded = if x < -40.0 { -40.0 } else { x };
    let shifted = bounded.mul_add(LOG2_E, f64::SHIFT);
    let (n, scale) = (shifted - f64::SHIFT, shifted.power_of_two());
    let high = n.mul_add(-f64::LN_2[0], bounded);
    let (r, low) = (n.mul_add(-f64::LN_2[1], high), n * -f64::LN_2[1]);
    let rest = (r * r).mul_add(polynomial(r, f64::EXP), low);
    let value = rest.mul_add(scale, high.mul_add(scale, scale - 1.0));
    (if x == 0.0 { x } else { value }, x > 700.0)
}

/// Good to 63 bits, for a positive normal `x`.
#[inline(always)]
fn log_pair(x: f64) -> Pair {
    /// The series of `2 * atanh(s)` from its third term on, divided by `s^5`.
    const SERIES: [f64; 11] = {
        let (mut series, mut index) = ([0.0; 11], 0);
        while index < series.len() {
            series[index] = 2.0 / (2 * index + 5) as f64;
            index += 1;
        }
        series
    };
    let (significand, n) = x.split_near_one();
    let (f, reciprocal) = (significand - 1.0, (significand + 1.0).recip());
    let high = f * reciprocal;
    let s = (high, (-high).mul_add(f, high.mul_add(-2.0, f)) * reciprocal);
    let square = product(s, s);
    let cube = product(square, s);
    let third = product(cube, (2.0 * THIRD.0, 2.0 * THIRD.1));
    let (fraction, low) = sum(2.0 * s.0, third.0);
    let low =
        (cube.0 * square.0).mul_add(polynomial(square.0, &SERIES), s.1.mul_add(2.0, low + third.1));
    let whole = product((n, 0.0), LN_2_PAIR);
    let (high, carry) = sum(whole.0, fraction);
    sum(high, carry + whole.1 + low)
}

#[inline(always)]
fn log1p(x: f64) -> (f64, bool) {
    let u = 1.0 + x;
    let lost = if x > 1.0 { 1.0 - (u - x) } else { x - (u - 1.0) };
    let (n, f, t) = log_terms(u);
    let value = n.mul_add(f64::LN_2[0], n.mul_add(f64::LN_2[1], t + lost / u) + f);
    (if x == 0.0 { x } else { value }, !is_positive_normal(u))
}

#[inline(always)]
pub(super) fn asinh(x: f64) -> (f64, bool) {
    let (value, unusual) = log1p(x.abs() + x * x / (1.0 + x.mul_add(x, 1.0).sqrt()));
    (value.copysign(x), unusual)
}

#[inline(always)]
pub(super) fn acosh(x: f64) -> (f64, bool) {
    let t = x - 1.0;
    let (value, unusual) = log1p(t + t.mul_add(t, 2.0 * t).sqrt());
    (value, unusual | (x < 1.0))
}

#[inline(always)]
pub(super) fn atanh(x: f64) -> (f64, bool) {
    let (value, unusual) = log1p(2.0 * x.abs() / (1.0 - x.abs()));
    ((0.5 * value).copysign(x), unusual)
}

/// `|x|^y`, with the sign of `x` if `odd`.
#[inline(always)]
fn pow(x: f64, y: Pair, odd: bool) -> (f64, bool) {
    let exponent = product(log_pair(x.abs()), y);
    let vanishes = (x == 0.0) & (y.0 > 0.0);
    let power = if vanishes { 0.0 } else { exp_of(exponent) };
    let is_usual = vanishes | is_positive_normal(x.abs()) & (exponent.0.abs() < f64::EXP_LIMIT);
    (if odd { power.copysign(x) } else { power }, !is_usual)
}

/// `n * pi / 2 + angle`
#[inline(always)]
fn add_quadrants(n: f64, angle: f64) -> f64 {
    n.mul_add(PI / 2.0, n.mul_add(f64::HALF_PI[1], angle))
}

/// Gives `asin(|x|)` and false for a small `x`, and otherwise `acos(|x|)` and true.
#[inline(always)]
fn nearer_arc(x: f64) -> (f64, bool) {
    let large = x.abs() > 0.5;
    let square = if large { x.abs().mul_add(-0.5, 0.5) } else { x * x };
    let sine = if large { 2.0 * square.sqrt() } else { x.abs() };
    ((square * polynomial(square, DOUBLE_ASIN)).mul_add(sine, sine), large)
}

/// Flags two zeros and two infinities, whose ratio is NaN.
#[inline(always)]
fn atan2(y: f64, x: f64) -> (f64, bool) {
    let steep = y.abs() > x.abs();
    let (rise, run) = if steep { (x, y) } else { (y, x) };
    let (arc, side) = (odd_polynomial((rise / run).abs(), DOUBLE_ATAN), 1_f64.copysign(x));
    let (quadrants, direction) = if steep { (1.0, -side) } else { (1.0 - side, side) };
    (add_quadrants(quadrants, direction * arc).copysign(y), arc.is_nan())
}

#[inline(always)]
fn erf_below_one(x: f64) -> f64 {
    polynomial(x * x, DOUBLE_ERF).mul_add(x, x)
}

/// `erfc(x)` from one half on.
#[inline(always)]
fn erfc_tail(x: f64) -> f64 {
    let x = bound(x, 27.3);
    let factor = (1.0 + polynomial((x - 4.0) / (x + 4.0), DOUBLE_ERFC)) / x.mul_add(2.0, 1.0);
    scaled_exp(factor, -(x * x), x.mul_add(-x, x * x))
}
