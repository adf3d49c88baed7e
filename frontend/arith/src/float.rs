//! Operations on `float` and `double` that are exact or correctly rounded.

use crate::{Op, Operand, Scalar, Visitor};

/// Added to a small double, this rounds it and leaves the integer in the low bits of the sum.
pub(crate) const DOUBLE_SHIFT: f64 = (3_u64 << 51) as f64;

pub(crate) trait Float: Operand + num_traits::Float {
    const SINGLE: bool = size_of::<Self>() == 4;

    fn of(value: f64) -> Self;
    fn rint(self) -> Self;
}

macro_rules! floats {
    ($($ty:ty),*) => {$(
        impl Float for $ty {
            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn rint(self) -> Self {
                self.round_ties_even()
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
        Op::Fract if const { ALL || T::SINGLE } => total!(v, |a: T| fract(a)),
        _ if const { !ALL } => None,
        Op::Fdim => total!(v, |a: T, b: T| if a <= b { T::zero() } else { a - b }),
        Op::Maxmag => total!(v, |a: T, b: T| by_magnitude(a, b).map_or(fmax(a, b), |pair| pair.1)),
        Op::Minmag => total!(v, |a: T, b: T| by_magnitude(a, b).map_or(fmin(a, b), |pair| pair.0)),
        Op::ModfFraction => {
            total!(v, |a: T| if a.is_infinite() { T::zero() } else { a - a.trunc() }.copysign(a))
        }
        _ => None,
    }
}

/// Unlike Rust's `min`, this always settles a tie between zeros in the same way.
#[inline(always)]
fn fmin<T: Float>(a: T, b: T) -> T {
    if (b < a) | a.is_nan() { b } else { a }
}

#[inline(always)]
fn fmax<T: Float>(a: T, b: T) -> T {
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
