//! The common operations on `half`, by way of `float`.
//!
//! `float` has more than twice the bits, so rounding a sum, product, quotient or root to it first
//! does not change the result.

use crate::float::{fmax, fmin};
use crate::format::{float_to_half as narrow, half_to_float as wide};
use crate::{Op, Visitor};

const SIGN: u16 = 0x8000;

pub(crate) fn look_up<V: Visitor>(op: Op, v: V) -> Option<V::Output> {
    match op {
        Op::Add => total!(v, |a: u16, b: u16| narrow(wide(a) + wide(b))),
        Op::Sub => total!(v, |a: u16, b: u16| narrow(wide(a) - wide(b))),
        Op::Mul => total!(v, |a: u16, b: u16| narrow(wide(a) * wide(b))),
        Op::Div => total!(v, |a: u16, b: u16| narrow(wide(a) / wide(b))),
        Op::Sqrt => total!(v, |a: u16| narrow(wide(a).sqrt())),
        Op::MulAdd | Op::Fma => {
            total!(v, |a: u16, b: u16, c: u16| narrow(sum_to_odd(wide(a) * wide(b), wide(c))))
        }
        Op::Neg => total!(v, |a: u16| a ^ SIGN),
        Op::Abs => total!(v, |a: u16| a & !SIGN),
        Op::Eq => total!(v, |a: u16, b: u16| wide(a) == wide(b)),
        Op::Ne => total!(v, |a: u16, b: u16| wide(a) != wide(b)),
        Op::Lt => total!(v, |a: u16, b: u16| wide(a) < wide(b)),
        Op::Le => total!(v, |a: u16, b: u16| wide(a) <= wide(b)),
        Op::Min => total!(v, |a: u16, b: u16| narrow(fmin(wide(a), wide(b)))),
        Op::Max => total!(v, |a: u16, b: u16| narrow(fmax(wide(a), wide(b)))),
        _ => None,
    }
}

/// An inexact sum is rounded to its odd neighbour, which a later rounding to fewer bits cannot
/// mistake for a tie.
#[inline(always)]
fn sum_to_odd(a: f32, b: f32) -> f32 {
    let sum = a + b;
    let error = (a - (sum - (sum - a))) + (b - (sum - a));
    let is_too_large = (error < 0.0) != (sum < 0.0);
    let odd = f32::from_bits(sum.to_bits().wrapping_sub(is_too_large.into()) | 1);
    if error.abs() > 0.0 { odd } else { sum }
}
