//! Exponentials, logarithms and powers.

use std::f32::consts::LOG2_E;

use super::coefficients::{EXP2, TANH, WIDE_EXP2, WIDE_LOG2};
use super::{bound, odd_polynomial, polynomial};
use crate::float::Float;

/// `value * 2^n`, in two steps so that the result can overflow or be denormal.
#[inline(always)]
fn scale<T: Float>(value: T, n: T) -> T {
    let half = n.mul_add(T::of(0.5), T::SHIFT);
    value * half.power_of_two() * (n - (half - T::SHIFT) + T::SHIFT).power_of_two()
}

/// `factor * exp(x + correction)`, for a bounded `x` and a tiny correction.
#[inline(always)]
pub(super) fn scaled_exp<T: Float>(factor: T, x: T, correction: T) -> T {
    let n = x.mul_add(T::of(std::f64::consts::LOG2_E), T::SHIFT) - T::SHIFT;
    let r = n.mul_add(-T::LN_2[1], n.mul_add(-T::LN_2[0], x)) + correction;
    scale((r * r).mul_add(polynomial(r, T::EXP), r).mul_add(factor, factor), n)
}

#[inline(always)]
pub(super) fn exp<T: Float>(x: T) -> T {
    scaled_exp(T::one(), bound(x, T::EXP_LIMIT), T::neg_zero())
}

#[inline(always)]
pub(super) fn exp2(x: f32) -> f32 {
    let x = bound(x, 160.0);
    let n = x.rint();
    scale((x - n).mul_add(polynomial(x - n, EXP2), 1.0), n)
}

/// Good to 32 bits over the range of `float`.
#[inline(always)]
pub(super) fn wide_exp2(x: f64) -> f64 {
    let x = bound(x, 160.0);
    let shifted = x + f64::SHIFT;
    let r = x - (shifted - f64::SHIFT);
    r.mul_add(polynomial(r, WIDE_EXP2), 1.0) * shifted.power_of_two()
}

/// For a positive normal `x`, gives `n`, `f` and `t` such that `log(x) = n * log(2) + f + t`.
#[inline(always)]
pub(super) fn log_terms<T: Float>(x: T) -> (T, T, T) {
    let (significand, n) = x.split_near_one();
    let f = significand - T::one();
    // log(1 + f) = 2 * atanh(s), whose first term, 2 * s, is f - s * f.
    let s = f / (significand + T::one());
    (n, f, s * (s * s).mul_add(polynomial(s * s, T::LOG), -f))
}

#[inline(always)]
pub(super) fn is_positive_normal<T: Float>(x: T) -> bool {
    (x >= T::min_positive_value()) & (x < T::infinity())
}

#[inline(always)]
pub(super) fn log<T: Float>(x: T) -> (T, bool) {
    let (n, f, t) = log_terms(x);
    (n.mul_add(T::LN_2[0], n.mul_add(T::LN_2[1], t) + f), !is_positive_normal(x))
}

#[inline(always)]
pub(super) fn log2(x: f32) -> (f32, bool) {
    let (n, f, t) = log_terms(x);
    (f.mul_add(LOG2_E, t * LOG2_E) + n, !is_positive_normal(x))
}

/// Good to 37 bits, for a positive normal `x`.
#[inline(always)]
pub(super) fn wide_log2(x: f64) -> f64 {
    let (significand, n) = x.split_near_one();
    let s = (significand - 1.0) / (significand + 1.0);
    s.mul_add(polynomial(s * s, WIDE_LOG2), n)
}

/// `|x|^y`, with the sign of `x` if `odd`. Flags infinities, NaNs and zero to the power of zero.
#[inline(always)]
pub(super) fn pow(x: f32, y: f64, odd: bool) -> (f32, bool) {
    let logarithm = if x == 0.0 { f64::NEG_INFINITY } else { wide_log2(x.abs().into()) };
    let power = wide_exp2(y * logarithm) as f32;
    let unusual = power.is_nan() | !x.is_finite() | y.is_infinite();
    (if odd { power.copysign(x) } else { power }, unusual)
}

#[inline(always)]
pub(super) fn tanh(x: f32) -> f32 {
    let magnitude = bound(x.abs(), 10.0);
    let small = odd_polynomial(magnitude, TANH);
    let large = 1.0 - 2.0 / (scaled_exp(1.0, 2.0 * magnitude, -0.0) + 1.0);
    (if magnitude < 0.625 { small } else { large }).copysign(x)
}
