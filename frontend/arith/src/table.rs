//! Finds the definition of an operation at a type.
//!
//! Each definition that a vector loop can receive is compiled for every instruction set, so types
//! share one where their bits allow, and the uncommon ones exist only when `ALL` is true.

use crate::{Op, Operand, Scalar, Visitor, convert, float, half, integer};

/// Hands a visitor a closure that gives a result and a flag.
macro_rules! flagged {
    ($visitor:ident, |$a:ident: $A:ty| $body:expr) => {
        flagged!($visitor, |$a: $A, _b: (), _c: ()| $body)
    };
    ($visitor:ident, |$a:ident: $A:ty, $b:ident: $B:ty| $body:expr) => {
        flagged!($visitor, |$a: $A, $b: $B, _c: ()| $body)
    };
    ($visitor:ident, |$($name:ident: $ty:ty),*| $body:expr) => {
        Some($visitor.visit(#[inline(always)] |$($name: $ty),*| $body))
    };
}

/// Hands a visitor a closure that is right for all operands.
macro_rules! total {
    ($visitor:ident, |$($name:ident: $ty:ty),*| $body:expr) => {
        flagged!($visitor, |$($name: $ty),*| ($body, false))
    };
}

/// Evaluates `$body`, an `Option`, with `$T` naming the Rust type of the scalar, if it is listed.
macro_rules! with_type {
    ($scalar:expr, $T:ident in integers => $body:expr) => {
        with_type!($scalar, $T in [
            I8: i8, U8: u8, I16: i16, U16: u16, I32: i32, U32: u32, I64: i64, U64: u64
        ] => $body)
    };
    ($scalar:expr, $T:ident in unsigned => $body:expr) => {
        with_type!($scalar.unsigned(), $T in [U8: u8, U16: u16, U32: u32, U64: u64] => $body)
    };
    ($scalar:expr, $T:ident in lanes => $body:expr) => {
        with_type!($scalar.lane(), $T in [U32: u32, U64: u64] => $body)
    };
    ($scalar:expr, $T:ident in floats => $body:expr) => {
        with_type!($scalar, $T in [F32: f32, F64: f64] => $body)
    };
    ($scalar:expr, $T:ident in [$($variant:ident: $ty:ty),*] => $body:expr) => {
        match $scalar {
            $($crate::Scalar::$variant => {
                type $T = $ty;
                $body
            })*
            _ => None,
        }
    };
}

pub(crate) fn look_up<V: Visitor, const ALL: bool>(
    op: Op,
    ty: Scalar,
    checked: bool,
    visitor: V,
) -> Option<V::Output> {
    let checked = checked && !op.faults(ty).is_empty();
    match (op, ty) {
        (Op::Convert(conversion), _) => {
            convert::look_up::<V, ALL>(conversion, ty, checked, visitor)
        }
        (Op::Check(rule), _) => crate::check::look_up(rule, ty, visitor),
        (_, Scalar::Bool) => boolean(op, visitor),
        (Op::Select, _) => with_type!(ty, T in lanes => select::<V, T>(visitor)),
        (_, Scalar::F16) => half::look_up(op, visitor),
        _ if ty.is_float() => float::look_up::<V, ALL>(op, ty, visitor),
        _ => integer::look_up::<V, ALL>(op, ty, checked, visitor),
    }
}

fn boolean<V: Visitor>(op: Op, v: V) -> Option<V::Output> {
    match op {
        Op::And | Op::Min => total!(v, |a: bool, b: bool| a & b),
        Op::Or | Op::Max => total!(v, |a: bool, b: bool| a | b),
        Op::Xor | Op::Ne => total!(v, |a: bool, b: bool| a ^ b),
        Op::Eq => total!(v, |a: bool, b: bool| a == b),
        Op::Lt => total!(v, |a: bool, b: bool| !a & b),
        Op::Le => total!(v, |a: bool, b: bool| !a | b),
        Op::Not => total!(v, |a: bool| !a),
        Op::Select => select::<V, bool>(v),
        _ => None,
    }
}

fn select<V: Visitor, T: Operand>(v: V) -> Option<V::Output> {
    total!(v, |condition: bool, a: T, b: T| if condition { a } else { b })
}
