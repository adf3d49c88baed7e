//! Checks each operation against the specification, or against another implementation.

mod conversions;
mod floats;
mod integers;

use oclemu_arith::Scalar::{self, *};
use oclemu_arith::{Op, Operand, Visitor};

const INTEGERS: [Scalar; 8] = [I8, U8, I16, U16, I32, U32, I64, U64];
const FLOATS: [Scalar; 3] = [F16, F32, F64];

/// The result of `evaluate`, once the vector definitions are seen to agree with it.
fn apply(op: Op, ty: Scalar, operands: [u64; 3]) -> (u64, Option<oclemu_arith::Fault>) {
    let (bits, fault) = oclemu_arith::evaluate(op, ty, operands);
    for checked in [false, true] {
        if let Some(Some(lane)) = oclemu_arith::dispatch(op, ty, checked, Lane(operands)) {
            assert_eq!(lane, bits, "{op:?} {ty:?} {operands:x?}");
            assert!(!checked || fault.is_none(), "no flag for {op:?} {ty:?} {operands:x?}");
        }
    }
    assert_eq!(bits & !op.result(ty).mask(), 0, "stray bits in {op:?} {ty:?} {operands:x?}");
    (bits, fault)
}

struct Lane([u64; 3]);

impl Visitor for Lane {
    type Output = Option<u64>;

    fn visit<A: Operand, B: Operand, C: Operand, R: Operand>(
        self,
        definition: impl Fn(A, B, C) -> (R, bool) + Copy + 'static,
    ) -> Option<u64> {
        let [a, b, c] = self.0;
        let (result, void) = definition(A::from_raw(a), B::from_raw(b), C::from_raw(c));
        (!void).then_some(result.to_raw())
    }
}

/// Bits that favour the neighbourhood of a power of two, of either sign.
fn awkward_bits(rng: &mut fastrand::Rng, ty: Scalar) -> u64 {
    let width = 8 * ty.bytes();
    let bits = match rng.u8(..3) {
        0 => rng.u64(..) >> rng.u32(..64),
        _ => (1_u64 << rng.u32(..width)).wrapping_add_signed(rng.i64(-2..=2)),
    };
    (if rng.bool() { bits } else { bits.wrapping_neg() }) & ty.mask()
}

fn integer_value(ty: Scalar, bits: u64) -> i128 {
    if ty.is_signed() { ty.extend(bits).into() } else { bits.into() }
}

fn integer_range(ty: Scalar) -> (i128, i128) {
    let span = i128::from(ty.mask());
    if ty.is_signed() { (-span / 2 - 1, span / 2) } else { (0, span) }
}

fn float_value(ty: Scalar, bits: u64) -> f64 {
    match ty {
        F16 => half::f16::from_bits(bits as u16).to_f64(),
        F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

fn float_bits(ty: Scalar, value: f64) -> u64 {
    match ty {
        F16 => half::f16::from_f64(value).to_bits().into(),
        F32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}
