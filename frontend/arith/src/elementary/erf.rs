//! The error function and its complement.

use super::coefficients::{ERF, ERF_TAIL, ERFC};
use super::exponential::scaled_exp;
use super::{bound, polynomial};

#[inline(always)]
fn erf_below_one(x: f32) -> f32 {
    polynomial(x * x, ERF).mul_add(x, x)
}

#[inline(always)]
pub(super) fn erf(x: f32) -> f32 {
    let magnitude = bound(x.abs(), 4.0);
    let tail = 1.0 - scaled_exp(1.0, polynomial(magnitude - 1.0, ERF_TAIL), -0.0);
    if magnitude < 1.0 { erf_below_one(x) } else { tail.copysign(x) }
}

#[inline(always)]
pub(super) fn erfc(x: f32) -> f32 {
    let magnitude = bound(x.abs(), 10.5);
    let scaled = polynomial((magnitude - 2.0) / (magnitude + 2.0), ERFC);
    let factor = (1.0 + scaled) / magnitude.mul_add(2.0, 1.0);
    let square = magnitude * magnitude;
    let tail = scaled_exp(factor, -square, magnitude.mul_add(-magnitude, square));
    let tail = if x < 0.0 { 2.0 - tail } else { tail };
    if magnitude < 0.5 { 1.0 - erf_below_one(x) } else { tail }
}
