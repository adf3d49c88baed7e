//! Conversions, but for directed rounding to a float and most of those with `half`.

use num_traits::AsPrimitive;

use crate::float::Float;
use crate::format::{float_to_half, half_to_float};
use crate::integer::Integer;
use crate::{Conversion, Operand, Rounding, Scalar, Visitor};

pub(crate) fn look_up<V: Visitor, const ALL: bool>(
    conversion: Conversion,
    from: Scalar,
    checked: bool,
    v: V,
) -> Option<V::Output> {
    let Conversion { to, saturate, rounding } = conversion;
    match (from.is_float(), to.is_float()) {
        _ if from == Scalar::Bool => from_bool(to, v),
        _ if from == to => with_type!(to, T in lanes => resize::<V, T, T>(v)),
        (true, _) if to == Scalar::Bool => {
            with_type!(from, T in floats => total!(v, |a: T| a != 0.0))
        }
        (false, _) if to == Scalar::Bool => {
            with_type!(from, T in lanes => total!(v, |a: T| a != 0))
        }
        (true, true) => between_floats(from, to, rounding, v),
        (true, false) => with_type!(from, F in floats => {
            with_type!(to, I in integers => to_integer::<V, F, I, ALL>(rounding, checked, v))
        }),
        (false, true) if rounding != Rounding::NearestEven => None,
        (false, true) => with_type!(to, F in floats => {
            with_type!(from, I in integers => to_float::<V, I, F, ALL>(v))
        }),
        (false, false) if saturate => with_type!(from, A in integers => {
            with_type!(to, B in integers => clamp::<V, A, B, ALL>(v))
        }),
        (false, false) if from.is_signed() && from.bytes() < to.bytes() => {
            with_type!(from, A in [I8: i8, I16: i16, I32: i32] => {
                with_type!(to, B in unsigned => extend_sign::<V, A, B>(v))
            })
        }
        (false, false) => with_type!(from, A in lanes => {
            with_type!(to, B in unsigned => resize::<V, A, B>(v))
        }),
    }
}

fn from_bool<V: Visitor>(to: Scalar, v: V) -> Option<V::Output> {
    match to {
        Scalar::Bool => total!(v, |a: bool| a),
        Scalar::F16 => None,
        Scalar::F32 | Scalar::F64 => with_type!(to, T in floats => total!(v, |a: bool| T::from(a))),
        _ => with_type!(to, T in lanes => total!(v, |a: bool| T::from(a))),
    }
}

fn between_floats<V: Visitor>(
    from: Scalar,
    to: Scalar,
    rounding: Rounding,
    v: V,
) -> Option<V::Output> {
    match (from, to, rounding) {
        (Scalar::F16, Scalar::F32, _) => total!(v, |a: u16| half_to_float(a)),
        (Scalar::F32, Scalar::F64, _) => total!(v, |a: f32| f64::from(a)),
        (Scalar::F32, Scalar::F16, Rounding::NearestEven) => total!(v, |a: f32| float_to_half(a)),
        (Scalar::F64, Scalar::F32, Rounding::NearestEven) => total!(v, |a: f64| a as f32),
        _ => None,
    }
}

fn resize<V: Visitor, A: Integer, B: Integer>(v: V) -> Option<V::Output> {
    total!(v, |a: A| B::wrap(a.widen()))
}

fn extend_sign<V: Visitor, A: Integer, B: Integer>(v: V) -> Option<V::Output> {
    if const { A::BITS < B::BITS } { resize::<V, A, B>(v) } else { None }
}

fn clamp<V: Visitor, A: Integer, B: Integer, const ALL: bool>(v: V) -> Option<V::Output> {
    if const { !(ALL || A::BITS <= 32 && B::BITS <= A::BITS) } {
        return None;
    }
    total!(v, |a: A| {
        let lowest = A::wrap(A::LOWEST.max(B::LOWEST));
        let highest = A::wrap(A::HIGHEST.min(B::HIGHEST));
        B::wrap(a.max(lowest).min(highest).widen())
    })
}

fn to_float<V: Visitor, I: Integer + AsPrimitive<F>, F: Float, const ALL: bool>(
    v: V,
) -> Option<V::Output> {
    if const { ALL || I::WIDE || F::SINGLE } { total!(v, |a: I| a.as_()) } else { None }
}

fn to_integer<V: Visitor, F: Float, I: Integer, const ALL: bool>(
    rounding: Rounding,
    checked: bool,
    v: V,
) -> Option<V::Output> {
    match rounding {
        _ if const { !(ALL || I::WIDE || F::SINGLE) } => None,
        Rounding::TowardZero if checked => flagged!(v, |a: F| saturate::<F, I>(a.trunc())),
        Rounding::TowardZero => total!(v, |a: F| saturate::<F, I>(a.trunc()).0),
        _ if const { !(ALL || I::BITS <= 32) } => None,
        Rounding::NearestEven if checked => flagged!(v, |a: F| saturate::<F, I>(a.rint())),
        Rounding::NearestEven => total!(v, |a: F| saturate::<F, I>(a.rint()).0),
        _ if const { !matches!(I::SCALAR, Scalar::I32) } => None,
        Rounding::Down if checked => flagged!(v, |a: F| saturate::<F, I>(a.floor())),
        Rounding::Down => total!(v, |a: F| saturate::<F, I>(a.floor()).0),
        Rounding::Up if checked => flagged!(v, |a: F| saturate::<F, I>(a.ceil())),
        Rounding::Up => total!(v, |a: F| saturate::<F, I>(a.ceil()).0),
    }
}

/// Converts a whole number, and says whether it was out of range.
#[inline(always)]
fn saturate<F: Float, I: Integer>(whole: F) -> (I, bool) {
    let below = whole < F::of(I::LOWEST as f64);
    let above = whole >= F::of((I::HIGHEST + 1) as f64);
    let outside = below | above | whole.is_nan();
    let inside = if outside { F::zero() } else { whole };
    // SAFETY: `inside` is finite and within the range of `I`. A saturating cast does not vectorise.
    let value = unsafe { cast::<F, I>(inside) };
    let value = if below { I::min_value() } else { value };
    (if above { I::max_value() } else { value }, outside)
}

/// # Safety
/// `whole` must be within the range of `I`.
#[inline(always)]
unsafe fn cast<F: Float, I: Integer>(whole: F) -> I {
    let raw = whole.to_raw();
    // SAFETY: each type here holds every value of `I`.
    I::wrap(unsafe {
        match (F::SINGLE, I::SCALAR) {
            (true, Scalar::U64) => f32::from_raw(raw).to_int_unchecked::<u64>().into(),
            (true, Scalar::I64) => f32::from_raw(raw).to_int_unchecked::<i64>().into(),
            (true, Scalar::U32) => f32::from_raw(raw).to_int_unchecked::<u32>().into(),
            (true, _) => f32::from_raw(raw).to_int_unchecked::<i32>().into(),
            (false, Scalar::U64) => f64::from_raw(raw).to_int_unchecked::<u64>().into(),
            (false, Scalar::I64) => f64::from_raw(raw).to_int_unchecked::<i64>().into(),
            (false, Scalar::U32) => f64::from_raw(raw).to_int_unchecked::<u32>().into(),
            (false, _) => f64::from_raw(raw).to_int_unchecked::<i32>().into(),
        }
    })
}
