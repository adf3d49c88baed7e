//! Operations on `float` and `double` that are exact or correctly rounded.

use crate::elementary::{self, Coefficients};
use crate::{Op, Operand, Scalar, Visitor};

pub(crate) trait Float: Operand + num_traits::Float + Coefficients {
    const SINGLE: bool = size_of::<Self>() == 4;
    /// Added to a small number, this rounds it and leaves the integer in the low bits of the sum.
    const SHIFT: Self;

    fn of(value: f64) -> Self;
    fn rint(self) -> Self;
    fn has_bit(self, bit: u32) -> bool;
    /// `2^n`, given `n + SHIFT`.
    fn power_of_two(self) -> Self;
    /// `m` and `n` such that this positive normal number is `m * 2^n`, and `1/2 <= m^2 < 2`.
    fn split_near_one(self) -> (Self, Self);
}

macro_rules! floats {
    ($($ty:ident),*) => {$(
        impl Float for $ty {
            const SHIFT: Self = 1.5 / Self::EPSILON;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn rint(self) -> Self {
                self.round_ties_even()
            }

            #[inline(always)]
            fn has_bit(self, bit: u32) -> bool {
                self.to_bits() >> bit & 1 != 0
            }

            #[inline(always)]
            fn power_of_two(self) -> Self {
                let exponent = self.to_bits() << (Self::MANTISSA_DIGITS - 1);
                Self::from_bits(exponent.wrapping_add(Self::to_bits(1.0)))
            }

            #[inline(always)]
            fn split_near_one(self) -> (Self, Self) {
                let fraction_bits = Self::MANTISSA_DIGITS - 1;
                let least = std::$ty::consts::FRAC_1_SQRT_2.to_bits();
                let moved = self.to_bits().wrapping_add(Self::to_bits(1.0) - least);
                let significand = Self::from_bits((moved & ((1 << fraction_bits) - 1)) + least);
                let biased = Self::from_bits(Self::SHIFT.to_bits() | moved >> fraction_bits);
                (significand, biased - (Self::SHIFT + (Self::MAX_EXP - 1) as Self))
            }
        }
    )*};
}

floats!(f32, f64);

pub(crate) fn look_up<V: Visitor, const ALL: bool>(op: Op, ty: Scalar, v: V) -> Option<V::Output> {
    with_type!(ty, T in floats => basic::<V, T, ALL>(op, v))
}

fn basic<V: Visitor, T: Float, const ALL: bool>(op: Op, v: V) -> Option<V::Output> {
    match op {
        Op::Add => total!(v, |a: T, b: T| a + b),
        Op::Sub => total!(v, |a: T, b: T| a - b),
        Op::Mul => total!(v, |a: T, b: T| a * b),
        Op::Div => total!(v, |a: T, b: T| a / b),
        Op::MulAdd | Op::Fma => total!(v, |a: T, b: T, c: T| a.mul_add(b, c)),
        Op::Neg => total!(v, |a: T| -a),
        Op::Abs => total!(v, |a: T| a.abs()),
        Op::Copysign => total!(v, |a: T, b: T| a.copysign(b)),
        Op::Eq => total!(v, |a: T, b: T| a == b),
        Op::Ne => total!(v, |a: T, b: T| a != b),
        Op::Lt => total!(v, |a: T, b: T| a < b),
        Op::Le => total!(v, |a: T, b: T| a <= b),
        Op::Min => total!(v, |a: T, b: T| fmin(a, b)),
        Op::Max => total!(v, |a: T, b: T| fmax(a, b)),
        Op::Sqrt => total!(v, |a: T| a.sqrt()),
        Op::Rsqrt => total!(v, |a: T| a.sqrt().recip()),
        Op::Floor => total!(v, |a: T| a.floor()),
        Op::Ceil => total!(v, |a: T| a.ceil()),
        Op::Trunc => total!(v, |a: T| a.trunc()),
        Op::Rint => total!(v, |a: T| a.rint()),
        Op::Round => total!(v, |a: T| a.round()),
        Op::Fract => total!(v, |a: T| fract(a)),
        _ if const { !ALL } => elementary::shared::<V, T>(op, v),
        Op::Fdim => total!(v, |a: T, b: T| if a <= b { T::zero() } else { a - b }),
        Op::Maxmag => total!(v, |a: T, b: T| by_magnitude(a, b).map_or(fmax(a, b), |pair| pair.1)),
        Op::Minmag => total!(v, |a: T, b: T| by_magnitude(a, b).map_or(fmin(a, b), |pair| pair.0)),
        Op::ModfFraction => {
            total!(v, |a: T| if a.is_infinite() { T::zero() } else { a - a.trunc() }.copysign(a))
        }
        _ => elementary::shared::<V, T>(op, v),
    }
}

/// Unlike Rust's `min`, this always settles a tie between zeros in the same way.
#[inline(always)]
pub(crate) fn fmin<T: Float>(a: T, b: T) -> T {
    if (b < a) | a.is_nan() { b } else { a }
}

#[inline(always)]
pub(crate) fn fmax<T: Float>(a: T, b: T) -> T {
    if (a < b) | a.is_nan() { b } else { a }
}

/// The smaller and the larger in magnitude, if they differ.
fn by_magnitude<T: Float>(a: T, b: T) -> Option<(T, T)> {
    if a.abs() < b.abs() { Some((a, b)) } else { (b.abs() < a.abs()).then_some((b, a)) }
}

#[inline(always)]
fn fract<T: Float>(a: T) -> T {
    let below_one = T::from_raw(T::one().to_raw() - 1);
    let fraction = a - a.floor();
    let fraction = if fraction > below_one { below_one } else { fraction };
    if a.is_zero() | a.is_infinite() { T::zero().copysign(a) } else { fraction }
}
