//! Operations on integers.

use num_traits::{PrimInt, WrappingAdd, WrappingMul, WrappingNeg, WrappingSub};

use crate::float::Float;
use crate::{Op, Operand, Scalar, Visitor};

pub(crate) trait Integer:
    Operand + PrimInt + WrappingAdd + WrappingSub + WrappingMul + WrappingNeg
{
    const SCALAR: Scalar;
    const BITS: u32 = 8 * Self::SCALAR.bytes();
    const SIGNED: bool = Self::SCALAR.is_signed();
    /// C promotes narrower types before it computes, so few operations meet them.
    const WIDE: bool = Self::BITS >= 32;
    const LOWEST: i128;
    const HIGHEST: i128;

    fn widen(self) -> i128;
    fn wrap(value: i128) -> Self;
}

macro_rules! integers {
    ($($scalar:ident: $ty:ty),*) => {$(
        impl Integer for $ty {
            const SCALAR: Scalar = Scalar::$scalar;
            const LOWEST: i128 = Self::MIN as i128;
            const HIGHEST: i128 = Self::MAX as i128;

            #[inline(always)]
            fn widen(self) -> i128 {
                self.into()
            }

            #[inline(always)]
            fn wrap(value: i128) -> Self {
                value as Self
            }
        }
    )*};
}

integers!(I8: i8, U8: u8, I16: i16, U16: u16, I32: i32, U32: u32, I64: i64, U64: u64);

pub(crate) fn look_up<V: Visitor, const ALL: bool>(
    op: Op,
    ty: Scalar,
    checked: bool,
    v: V,
) -> Option<V::Output> {
    use Op::*;
    match op {
        _ if checked => with_type!(ty, T in integers => faulting::<V, T, ALL>(op, v)),
        And | Or | Xor | Eq | Ne | Popcount | Freeze => {
            with_type!(ty, T in lanes => bitwise::<V, T>(op, v))
        }
        Add | Sub | Mul | MulAdd | Neg | Not | Shl | Clz | Ctz | Rotate => {
            with_type!(ty, T in unsigned => wrapping::<V, T, ALL>(op, v))
        }
        _ => with_type!(ty, T in integers => by_value::<V, T, ALL>(op, v)),
    }
}

/// Operations that depend on neither the sign nor the width.
fn bitwise<V: Visitor, T: Integer>(op: Op, v: V) -> Option<V::Output> {
    match op {
        Op::And => total!(v, |a: T, b: T| a & b),
        Op::Or => total!(v, |a: T, b: T| a | b),
        Op::Xor => total!(v, |a: T, b: T| a ^ b),
        Op::Eq => total!(v, |a: T, b: T| a == b),
        Op::Ne => total!(v, |a: T, b: T| a != b),
        Op::Freeze => total!(v, |a: T| a),
        Op::Popcount => total!(v, |a: T| T::wrap(a.count_ones().into())),
        _ => None,
    }
}

/// Operations that depend on the width alone.
fn wrapping<V: Visitor, T: Integer, const ALL: bool>(op: Op, v: V) -> Option<V::Output> {
    match op {
        Op::Add => total!(v, |a: T, b: T| a.wrapping_add(&b)),
        Op::Sub => total!(v, |a: T, b: T| a.wrapping_sub(&b)),
        Op::Mul => total!(v, |a: T, b: T| a.wrapping_mul(&b)),
        Op::Not => total!(v, |a: T| !a),
        Op::Shl => total!(v, |a: T, b: T| a << shift_count(b)),
        _ if const { !ALL && !T::WIDE } => None,
        Op::MulAdd => total!(v, |a: T, b: T, c: T| a.wrapping_mul(&b).wrapping_add(&c)),
        Op::Neg => total!(v, |a: T| a.wrapping_neg()),
        Op::Clz => total!(v, |a: T| T::wrap(a.leading_zeros().into())),
        Op::Ctz => total!(v, |a: T| T::wrap(a.trailing_zeros().into())),
        Op::Rotate => total!(v, |a: T, b: T| a.rotate_left(shift_count(b) as u32)),
        _ => None,
    }
}

/// Operations that depend on the sign.
fn by_value<V: Visitor, T: Integer, const ALL: bool>(op: Op, v: V) -> Option<V::Output> {
    match op {
        Op::Lt => total!(v, |a: T, b: T| a < b),
        Op::Le => total!(v, |a: T, b: T| a <= b),
        Op::Min => total!(v, |a: T, b: T| a.min(b)),
        Op::Max => total!(v, |a: T, b: T| a.max(b)),
        Op::Shr => total!(v, |a: T, b: T| a >> shift_count(b)),
        Op::AbsDiff if const { ALL || T::BITS <= 32 } => total!(v, |a: T, b: T| distance(a, b)),
        Op::AddSat if const { ALL || T::BITS <= 32 } => total!(v, |a: T, b: T| a.saturating_add(b)),
        Op::SubSat if const { ALL || T::BITS <= 32 } => total!(v, |a: T, b: T| a.saturating_sub(b)),
        Op::Abs => total!(v, |a: T| distance(a, T::zero())),
        Op::Hadd if const { ALL || T::BITS <= 32 } => {
            total!(v, |a: T, b: T| (a & b).wrapping_add(&((a ^ b) >> 1)))
        }
        Op::Rhadd if const { ALL || T::BITS <= 32 } => {
            total!(v, |a: T, b: T| (a | b).wrapping_sub(&((a ^ b) >> 1)))
        }
        _ if const { !ALL && !T::WIDE } => None,
        Op::Div => total!(v, |a: T, b: T| quotient(a, b)),
        Op::Rem => total!(v, |a: T, b: T| remainder(a, b)),
        Op::MulHi => total!(v, |a: T, b: T| high_product(a, b)),
        _ if const { !ALL } => None,
        Op::MadSat => total!(v, |a: T, b: T, c: T| {
            let exact = a.widen().saturating_mul(b.widen()).saturating_add(c.widen());
            T::wrap(exact.clamp(T::LOWEST, T::HIGHEST))
        }),
        _ => None,
    }
}

/// Operations that can fault. The flag is raised exactly when they do, and the result stands.
fn faulting<V: Visitor, T: Integer, const ALL: bool>(op: Op, v: V) -> Option<V::Output> {
    match op {
        _ if const { !ALL && !T::WIDE } => None,
        Op::Div => flagged!(v, |a: T, b: T| (quotient(a, b), division_faults(a, b))),
        Op::Rem => flagged!(v, |a: T, b: T| (remainder(a, b), division_faults(a, b))),
        _ if const { !(T::WIDE && T::SIGNED) } => None,
        Op::Add => flagged!(v, |a: T, b: T| {
            let sum = a.wrapping_add(&b);
            (sum, (a ^ sum) & (b ^ sum) < T::zero())
        }),
        Op::Sub => flagged!(v, |a: T, b: T| {
            let difference = a.wrapping_sub(&b);
            (difference, (a ^ b) & (a ^ difference) < T::zero())
        }),
        Op::Mul => flagged!(v, |a: T, b: T| {
            let low = a.wrapping_mul(&b);
            (low, high_product(a, b) != low >> (T::BITS as usize - 1))
        }),
        Op::Neg => flagged!(v, |a: T| (a.wrapping_neg(), a == T::min_value())),
        _ => None,
    }
}

#[inline(always)]
fn shift_count<T: Integer>(count: T) -> usize {
    (count & T::wrap((T::BITS - 1).into())).to_raw() as usize
}

#[inline(always)]
fn distance<T: Integer>(a: T, b: T) -> T {
    a.max(b).wrapping_sub(&a.min(b))
}

#[inline(always)]
fn high_product<T: Integer>(a: T, b: T) -> T {
    if T::BITS <= 32 {
        T::from_raw((a.widen() as u64).wrapping_mul(b.widen() as u64) >> (T::BITS % 64))
    } else {
        T::wrap(a.widen().wrapping_mul(b.widen()) >> T::BITS)
    }
}

#[inline(always)]
fn division_overflows<T: Integer>(a: T, b: T) -> bool {
    T::SIGNED & (a == T::min_value()) & (b == !T::zero())
}

#[inline(always)]
fn division_faults<T: Integer>(a: T, b: T) -> bool {
    b.is_zero() | (T::WIDE & division_overflows(a, b))
}

#[inline(always)]
fn quotient<T: Integer>(a: T, b: T) -> T {
    let result = if T::BITS <= 32 {
        // Vector units divide only floats. A double's quotient never rounds across an integer.
        let exact = (a.widen() as i64 as f64 / b.widen() as i64 as f64).trunc();
        T::from_raw((exact + f64::SHIFT).to_bits())
    } else {
        a / if b.is_zero() | division_overflows(a, b) { T::one() } else { b }
    };
    if b.is_zero() { b } else { result }
}

#[inline(always)]
fn remainder<T: Integer>(a: T, b: T) -> T {
    let result = a.wrapping_sub(&quotient(a, b).wrapping_mul(&b));
    if b.is_zero() { b } else { result }
}
