//! Trigonometric functions and their inverses.

use std::f32::consts::PI;

use super::coefficients::{ASIN, ATAN, Coefficients, TAN};
use super::{odd_polynomial, polynomial};
use crate::float::Float;

/// An angle as `quadrant * pi / 2 + rest`, with the quadrant in the low bits of its float.
#[derive(Clone, Copy)]
pub(super) struct Reduced<T> {
    quadrant: T,
    rest: T,
    /// The angle is too large for the reduction to be accurate.
    pub unusual: bool,
}

impl<T: Float> Reduced<T> {
    #[inline(always)]
    pub fn from_radians(x: T) -> Self {
        let quadrant = x.mul_add(T::of(std::f64::consts::FRAC_2_PI), T::SHIFT);
        let n = T::SHIFT - quadrant;
        let [high, middle, low] = T::HALF_PI;
        let rest = n.mul_add(low, n.mul_add(middle, n.mul_add(high, x)));
        Self { quadrant, rest, unusual: x.abs() > T::ANGLE_LIMIT }
    }

    #[inline(always)]
    pub fn sin(self) -> T {
        let square = self.rest * self.rest;
        let sine = odd_polynomial(self.rest, T::SIN);
        let cosine = square.mul_add(polynomial(square, T::COS), T::one());
        let value = if self.quadrant.has_bit(0) { cosine } else { sine };
        if self.quadrant.has_bit(1) { -value } else { value }
    }

    #[inline(always)]
    pub fn cos(self) -> T {
        Self { quadrant: self.quadrant + T::one(), ..self }.sin()
    }
}

impl Reduced<f32> {
    #[inline(always)]
    fn from_half_turns(x: f32) -> Self {
        let quadrant = x.mul_add(2.0, f32::SHIFT);
        let rest = (quadrant - f32::SHIFT).mul_add(-0.5, x);
        let rest = rest.mul_add(PI, rest * (2.0 * f32::HALF_PI[1]));
        Self { quadrant, rest, unusual: x.abs() > f32::ANGLE_LIMIT }
    }
}

#[inline(always)]
pub(super) fn sin<T: Float>(x: T) -> (T, bool) {
    let angle = Reduced::from_radians(x);
    (if x.is_zero() { x } else { angle.sin() }, angle.unusual)
}

#[inline(always)]
pub(super) fn cos<T: Float>(x: T) -> (T, bool) {
    let angle = Reduced::from_radians(x);
    (angle.cos(), angle.unusual)
}

#[inline(always)]
pub(super) fn tan(x: f32) -> (f32, bool) {
    let angle = Reduced::from_radians(x);
    let tangent = odd_polynomial(angle.rest, TAN);
    let value = if angle.quadrant.has_bit(0) { -1.0 / tangent } else { tangent };
    (if x == 0.0 { x } else { value }, angle.unusual)
}

#[inline(always)]
pub(super) fn sinpi(x: f32) -> (f32, bool) {
    let angle = Reduced::from_half_turns(x);
    let value = angle.sin();
    (if value == 0.0 { value.copysign(x) } else { value }, angle.unusual)
}

#[inline(always)]
pub(super) fn cospi(x: f32) -> (f32, bool) {
    let angle = Reduced::from_half_turns(x);
    // Adding zero makes a zero positive.
    (angle.cos() + 0.0, angle.unusual)
}

/// `n * pi / 2 + angle`
#[inline(always)]
fn add_quadrants(n: f32, angle: f32) -> f32 {
    n.mul_add(f32::HALF_PI[0], n.mul_add(f32::HALF_PI[1], angle))
}

/// Gives `asin(|x|)` and false for a small `x`, and otherwise `acos(|x|)` and true.
#[inline(always)]
fn nearer_arc(x: f32) -> (f32, bool) {
    let large = x.abs() > 0.5;
    let square = if large { x.abs().mul_add(-0.5, 0.5) } else { x * x };
    let sine = if large { 2.0 * square.sqrt() } else { x.abs() };
    ((square * polynomial(square, ASIN)).mul_add(sine, sine), large)
}

#[inline(always)]
pub(super) fn asin(x: f32) -> f32 {
    let (arc, large) = nearer_arc(x);
    (if large { f32::HALF_PI[0] - arc + f32::HALF_PI[1] } else { arc }).copysign(x)
}

#[inline(always)]
pub(super) fn acos(x: f32) -> f32 {
    let (arc, large) = nearer_arc(x);
    let side = 1_f32.copysign(x);
    let (quadrants, direction) = if large { (1.0 - side, side) } else { (1.0, -side) };
    add_quadrants(quadrants, direction * arc)
}

/// Flags two zeros and two infinities, whose ratio is NaN.
#[inline(always)]
pub(super) fn atan2(y: f32, x: f32) -> (f32, bool) {
    let steep = y.abs() > x.abs();
    let (rise, run) = if steep { (x, y) } else { (y, x) };
    let arc = odd_polynomial((rise / run).abs(), ATAN);
    let side = 1_f32.copysign(x);
    let (quadrants, direction) = if steep { (1.0, -side) } else { (1.0 - side, side) };
    (add_quadrants(quadrants, direction * arc).copysign(y), arc.is_nan())
}
