//! The operations that only test their operands. Each gives its first operand.

use crate::float::Float;
use crate::{Operand, Rule, Scalar, Visitor};

pub(crate) fn look_up<V: Visitor>(rule: Rule, ty: Scalar, v: V) -> Option<V::Output> {
    match (rule, ty) {
        (Rule::Product24, Scalar::I32) => flagged!(v, |a: i32, b: i32| {
            (a, (a << 8 >> 8).wrapping_mul(b << 8 >> 8) != a.wrapping_mul(b))
        }),
        (Rule::Product24, Scalar::U32) => flagged!(v, |a: u32, b: u32| {
            (a, (a << 8 >> 8).wrapping_mul(b << 8 >> 8) != a.wrapping_mul(b))
        }),
        (Rule::Bounds, _) => with_type!(ty, T in [
            I32: i32, U32: u32, I64: i64, U64: u64, F32: f32, F64: f64
        ] => bounds::<V, T>(v)),
        (Rule::Magnitude, Scalar::F32) => {
            flagged!(v, |a: f32, limit: f32| (a, (a.abs() > limit) & (a.abs() < f32::INFINITY)))
        }
        (Rule::NotNegative, Scalar::F32) => flagged!(v, |a: f32| (a, a < 0.0)),
        (Rule::Field, Scalar::U32) => flagged!(v, |end: u32, width: u32| (end, end > width)),
        (Rule::Packet, Scalar::U32) => {
            flagged!(v, |index: u32, count: u32| (index, index >= count))
        }
        (Rule::Cluster, Scalar::U32) => {
            flagged!(v, |size: u32, most: u32| (size, !size.is_power_of_two() | (size > most)))
        }
        (Rule::Uniform, Scalar::U32) => flagged!(v, |own: u32, least: u32| (own, own != least)),
        (Rule::Space, Scalar::U32) => flagged!(v, |is_other: u32| (is_other, is_other != 0)),
        _ => with_type!(ty, T in floats => of_floats::<V, T>(rule, v)),
    }
}

fn bounds<V: Visitor, T: Operand + PartialOrd>(v: V) -> Option<V::Output> {
    flagged!(v, |low: T, high: T| (low, low > high))
}

fn of_floats<V: Visitor, T: Float>(rule: Rule, v: V) -> Option<V::Output> {
    match rule {
        Rule::Edges => flagged!(v, |low: T, high: T| (low, low >= high)),
        Rule::Finite => flagged!(v, |a: T| (a, !a.is_finite())),
        _ => None,
    }
}
