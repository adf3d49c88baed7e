//! Numbers: reading them, storing them as a scalar type, and showing them.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use half::f16;
use oclemu_ir::Scalar;
use oclemu_report::Shown;

/// A value of any scalar type, held exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

/// The bits of each element in little-endian `bytes`.
pub fn elements(scalar: Scalar, bytes: &[u8]) -> impl ExactSizeIterator<Item = u64> + Clone {
    bytes.chunks_exact(scalar.bytes() as usize).map(|element| match *element {
        [a] => a.into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => u64::from_le_bytes(element.try_into().expect("scalars have 1, 2, 4 or 8 bytes")),
    })
}

/// A float without the `f` that C puts after it.
fn without_suffix(text: &str) -> &str {
    let ends_number = |c: char| c.is_ascii_digit() || c == '.';
    text.strip_suffix('f').filter(|rest| rest.ends_with(ends_number)).unwrap_or(text)
}

impl Number {
    #[inline]
    pub fn from_bits(scalar: Scalar, bits: u64) -> Self {
        match scalar {
            Scalar::F16 => Self::Float(f16::from_bits(bits as u16).into()),
            Scalar::F32 => Self::Float(f32::from_bits(bits as u32).into()),
            Scalar::F64 => Self::Float(f64::from_bits(bits)),
            _ if scalar.is_signed() => Self::Integer(scalar.extend(bits).into()),
            _ => Self::Integer(bits.into()),
        }
    }

    /// Reads a decimal or `0x` integer, or a float, which may end in `f` as it does in C.
    pub fn parse(text: &str) -> Option<Self> {
        let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
        if let Some(hex) = digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
            return Some(Self::Integer(sign * i128::from(u64::from_str_radix(hex, 16).ok()?)));
        }
        match text.parse() {
            Ok(0) if sign < 0 => Some(Self::Float(-0.0)),
            Ok(integer) => Some(Self::Integer(integer)),
            Err(_) => without_suffix(text).parse().ok().map(Self::Float),
        }
    }

    /// The bits of `text` as a `scalar`.
    pub fn parse_as(text: &str, scalar: Scalar) -> Result<u64> {
        // Going through `f64` would round twice.
        if let (Scalar::F32, Ok(value)) = (scalar, without_suffix(text).parse::<f32>())
            && value.is_finite()
        {
            return Ok(value.to_bits().into());
        }
        let number = Self::parse(text).with_context(|| format!("`{text:.40}` is not a number"))?;
        let is_integer = matches!(number, Self::Integer(_));
        ensure!(
            scalar.is_float() || is_integer || without_suffix(text) == text,
            "`{text:.40}` is a float; a hexadecimal integer starts with 0x"
        );
        let overflowed = number.to_f64().is_infinite() && text.contains(char::is_numeric);
        ensure!(!overflowed, "{text:.40} does not fit `{}`", scalar.name());
        number.to_bits(scalar)
    }

    #[inline]
    pub fn to_f64(self) -> f64 {
        // Converting 128 bits is slow, and the compiler would do it for every float too.
        #[inline(never)]
        fn wide(integer: i128) -> f64 {
            integer as f64
        }
        match self {
            Self::Integer(integer) => {
                i64::try_from(integer).map_or_else(|_| wide(integer), |it| it as f64)
            }
            Self::Float(float) => float,
        }
    }

    /// The bits of this number as a `scalar`. A float type rounds it; an integer type must hold it.
    pub fn to_bits(self, scalar: Scalar) -> Result<u64> {
        let bits = self.wrapped(scalar);
        let stored = Self::from_bits(scalar, bits);
        if scalar.is_float() {
            let overflowed = stored.to_f64().is_infinite() && self.to_f64().is_finite();
            ensure!(!overflowed, "{self} does not fit `{}`", scalar.name());
        } else if !stored.equals(self) {
            let whole =
                if self.to_f64().fract() == 0.0 { "" } else { ", which is an integer type" };
            bail!("{self} does not fit `{}`{whole}", scalar.name());
        }
        Ok(bits)
    }

    /// The bits of this number as a `scalar`, as a cast in C would give them.
    #[inline]
    pub fn wrapped(self, scalar: Scalar) -> u64 {
        match (scalar, self) {
            (Scalar::F16, _) => f16::from_f64(self.to_f64()).to_bits().into(),
            (Scalar::F32, _) => (self.to_f64() as f32).to_bits().into(),
            (Scalar::F64, _) => self.to_f64().to_bits(),
            (Scalar::Bool, _) => u64::from(self.to_f64() != 0.0),
            (_, Self::Integer(integer)) => integer as u64 & scalar.mask(),
            (_, Self::Float(float)) => float as i128 as u64 & scalar.mask(),
        }
    }

    /// Whether the two are the same value, whatever their types. All NaNs are.
    pub fn equals(self, other: Self) -> bool {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a == b || (a.is_nan() && b.is_nan()),
            (Self::Integer(a), Self::Float(b)) | (Self::Float(b), Self::Integer(a)) => {
                b.fract() == 0.0 && b as i128 == a
            }
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integer) => integer.fmt(f),
            Self::Float(float) => Shown(Scalar::F64, float.to_bits()).fmt(f),
        }
    }
}

/// `value` as C's `%g` prints it, with this many significant digits.
pub fn general(value: f64, digits: usize) -> String {
    let sign = if value.is_sign_negative() { "-" } else { "" };
    let scientific = format!("{value:.*e}", digits - 1);
    let Some((mantissa, exponent)) = scientific.split_once('e') else {
        return format!("{sign}{}", if value.is_nan() { "nan" } else { "inf" });
    };
    let trim = |text: &str| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text.to_owned(),
    };
    match exponent.parse::<i32>().expect("Rust writes a decimal exponent") {
        exponent if (-4..digits as i32).contains(&exponent) => {
            trim(&format!("{value:.*}", (digits as i32 - 1 - exponent) as usize))
        }
        exponent => format!("{}e{exponent:+03}", trim(mantissa)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_must_fit() {
        assert_eq!(Number::parse_as("-128", Scalar::I8).unwrap(), 0x80);
        assert_eq!(Number::parse_as("0xff", Scalar::U8).unwrap(), 0xff);
        assert_eq!(Number::parse_as("1e3", Scalar::I32).unwrap(), 1000);
        assert_eq!(Number::parse_as("18446744073709551615", Scalar::U64).unwrap(), u64::MAX);
        for text in ["256", "-1", "2.5", "nan", "inf", "", "1 2", "1f", "1ff"] {
            assert!(Number::parse_as(text, Scalar::U8).is_err(), "{text}");
        }
    }

    #[test]
    fn general_agrees_with_c() {
        let values = [0.1, 1234567.0, 100000.0, 999999.5, 0.0001, 0.00001234, -0.0, -f64::NAN];
        let expected =
            ["0.1", "1.23457e+06", "100000", "1e+06", "0.0001", "1.234e-05", "-0", "-nan"];
        assert_eq!(values.map(|value| general(value, 6)), expected);
    }

    #[test]
    fn floats_round_once_and_never_overflow() {
        // Just above the midpoint of two floats, and exactly on it once rounded to a double.
        assert_eq!(Number::parse_as("1.00000005960464477540", Scalar::F32).unwrap(), 0x3f80_0001);
        assert_eq!(Number::parse_as("1.00000005960464477540f", Scalar::F32).unwrap(), 0x3f80_0001);
        assert_eq!(Number::parse_as("2.5f", Scalar::F32).unwrap(), 0x4020_0000);
        assert_eq!(Number::parse_as("-0", Scalar::F64).unwrap(), 1 << 63);
        assert_eq!(Number::parse_as("-inf", Scalar::F16).unwrap(), 0xfc00);
        assert!(Number::parse_as("1e39", Scalar::F32).is_err());
        assert!(Number::parse_as("1e999", Scalar::F64).is_err());
    }
}
