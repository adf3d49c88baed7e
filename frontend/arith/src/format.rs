//! Rounding into the binary formats, done on integers so that every mode is available.

use crate::{Rounding, Scalar};

/// The layout of an IEEE 754 type.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    fraction_bits: u32,
    exponent_bits: u32,
}

impl Format {
    pub(crate) const fn of(ty: Scalar) -> Self {
        let (fraction_bits, exponent_bits) = match ty {
            Scalar::F16 => (10, 5),
            Scalar::F32 => (23, 8),
            _ => (52, 11),
        };
        Self { fraction_bits, exponent_bits }
    }

    pub(crate) const fn sign(self) -> u64 {
        1 << (self.fraction_bits + self.exponent_bits)
    }

    const fn infinity(self) -> u64 {
        self.sign() - (1 << self.fraction_bits)
    }

    /// The exponent of the smallest denormal.
    const fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1)) - self.fraction_bits as i32
    }

    pub(crate) fn round_double(self, value: f64, rounding: Rounding) -> u64 {
        let negative = value.is_sign_negative();
        if value.is_nan() {
            self.infinity() | 1 << (self.fraction_bits - 1)
        } else if value.is_infinite() {
            self.infinity() | if negative { self.sign() } else { 0 }
        } else {
            let (significand, exponent, _) = num_traits::Float::integer_decode(value);
            self.round(negative, significand, exponent.into(), rounding)
        }
    }

    pub(crate) fn round_integer(self, value: i128, rounding: Rounding) -> u64 {
        self.round(value < 0, value.unsigned_abs() as u64, 0, rounding)
    }

    /// The bits of `significand * 2^exponent`, with the given sign.
    fn round(self, negative: bool, significand: u64, exponent: i32, rounding: Rounding) -> u64 {
        let sign = if negative { self.sign() } else { 0 };
        let Some(top) = significand.checked_ilog2() else { return sign };
        let last_place =
            (exponent + top as i32 - self.fraction_bits as i32).max(self.least_exponent());
        // The result's last place goes to bit 64, so that the low half is what rounding drops.
        let aligned = u128::from(significand) << (64 + exponent - last_place).max(0);
        let (kept, dropped) = ((aligned >> 64) as u64, aligned as u64);
        let outward =
            matches!((rounding, negative), (Rounding::Up, false) | (Rounding::Down, true));
        let (increment, overflow) = match rounding {
            Rounding::NearestEven => (dropped > (1 << 63) - (kept & 1), self.infinity()),
            _ if outward => (dropped != 0, self.infinity()),
            _ => (false, self.infinity() - 1),
        };
        // The leading bit of `kept`, and any carry from rounding, add themselves to the exponent.
        let field = ((last_place - self.least_exponent()) as u64) << self.fraction_bits;
        sign | (field + kept + u64::from(increment)).min(overflow)
    }
}

/// The exact value of a `half`, `float` or `double`.
pub(crate) fn to_double(ty: Scalar, bits: u64) -> f64 {
    match ty {
        Scalar::F16 => half_to_float(bits as u16).into(),
        Scalar::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// The difference between the exponent biases of `float` and `half`, in a float's exponent field.
const REBIAS: u32 = (127 - 15) << 23;
const LEAST_NORMAL_HALF: f32 = 1.0 / 16384.0;

#[inline(always)]
pub(crate) fn half_to_float(half: u16) -> f32 {
    let magnitude = u32::from(half & 0x7fff);
    let denormal = (magnitude as i32 as f32 * (LEAST_NORMAL_HALF / 1024.0)).to_bits();
    let normal = (magnitude << 13) + if magnitude >= 0x7c00 { 2 * REBIAS } else { REBIAS };
    let bits = if magnitude < 0x400 { denormal } else { normal };
    f32::from_bits(bits | u32::from(half & 0x8000) << 16)
}

/// Rounds to nearest.
#[inline(always)]
pub(crate) fn float_to_half(value: f32) -> u16 {
    let bits = value.abs().to_bits();
    // The last place of 0.5 is the smallest half, so the addition does the rounding.
    let denormal = (value.abs() + 0.5).to_bits().wrapping_sub(0.5_f32.to_bits());
    let normal = ((bits + 0xfff + (bits >> 13 & 1)).wrapping_sub(REBIAS) >> 13).min(0x7c00);
    let magnitude = if value.abs() < LEAST_NORMAL_HALF { denormal } else { normal };
    (if value.is_nan() { 0x7e00 } else { magnitude | value.to_bits() >> 16 & 0x8000 }) as u16
}
