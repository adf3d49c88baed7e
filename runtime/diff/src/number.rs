//! A scalar with its type, and the distance between two.

use oclemu_ir::{Scalar, bits_from_bytes};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    pub scalar: Scalar,
    pub bits: u64,
}

impl Number {
    /// Reads one from the start of `bytes`.
    pub(crate) fn read(scalar: Scalar, bytes: &[u8]) -> Self {
        let size = (scalar.bytes() as usize).min(bytes.len());
        Self { scalar, bits: bits_from_bytes(&bytes[..size]) }
    }

    pub(crate) fn value(self) -> f64 {
        self.scalar.to_f64(self.bits)
    }

    /// Equal bits, or two NaNs.
    pub(crate) fn matches(self, other: Self) -> bool {
        self.bits == other.bits || self.value().is_nan() && other.value().is_nan()
    }

    /// The number of steps of the type from one to the other; nothing if one is NaN.
    pub fn ulps(self, other: Self) -> Option<u64> {
        let rank = |number: Self| match number.scalar {
            scalar if scalar.is_signed() => Some(scalar.extend(number.bits).into()),
            scalar if !scalar.is_float() => Some(i128::from(number.bits)),
            _ if number.value().is_nan() => None,
            scalar => {
                let magnitude = i128::from(number.bits & scalar.mask() >> 1);
                Some(if number.value() < 0.0 { -magnitude } else { magnitude })
            }
        };
        Some(rank(self)?.abs_diff(rank(other)?) as u64)
    }

    /// The absolute difference, which is infinite unless both are finite.
    pub(crate) fn gap(self, other: Self) -> f64 {
        if !self.scalar.is_float() {
            return self.ulps(other).unwrap_or(0) as f64;
        }
        let gap = (self.value() - other.value()).abs();
        if gap.is_nan() { f64::INFINITY } else { gap }
    }
}
