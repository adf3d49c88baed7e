//! Scalars as text, in the manner of gdb.

use oclemu_arith::{Op, Scalar, evaluate};

use crate::protocol::Format;

pub const UNSET: &str = "<unset>";

pub(crate) fn scalar_named(name: &str) -> Option<Scalar> {
    use Scalar::*;
    [F32, I32, U32, F64, I64, U64, U8, I8, U16, I16, F16, Bool]
        .into_iter()
        .find(|scalar| scalar.name() == name)
}

fn convert(from: Scalar, to: Scalar, bits: u64) -> u64 {
    if from == to { bits } else { evaluate(Op::cast(to), from, [bits, 0, 0]).0 }
}

/// `/x` and `/t` show the bits of a float, which gdb would first truncate.
pub fn text(scalar: Scalar, bits: u64, format: Format) -> String {
    let whole = |signed| match scalar.is_float() {
        true => convert(scalar, Scalar::I64, bits) as i64,
        false => Scalar::integer(scalar.bytes(), signed).extend(bits),
    };
    match format {
        Format::Hex => format!("{bits:#x}"),
        Format::PaddedHex => format!("{bits:#0width$x}", width = 2 + 2 * scalar.bytes() as usize),
        Format::Binary => format!("{bits:b}"),
        Format::Octal if bits == 0 => "0".into(),
        Format::Octal => format!("0{bits:o}"),
        Format::Signed => whole(true).to_string(),
        Format::Unsigned => (whole(false) as u64).to_string(),
        Format::Char => character(whole(scalar.is_signed()) as u8, scalar != Scalar::U8),
        Format::Natural | Format::Float => natural(scalar, bits),
    }
}

fn natural(scalar: Scalar, bits: u64) -> String {
    match scalar {
        Scalar::Bool => (bits != 0).to_string(),
        Scalar::F64 => float(f64::from_bits(bits), 17),
        Scalar::F32 | Scalar::F16 => {
            float(f32::from_bits(convert(scalar, Scalar::F32, bits) as u32), 9)
        }
        _ if scalar.is_signed() => scalar.extend(bits).to_string(),
        _ => bits.to_string(),
    }
}

/// The fewest digits that give the value back, laid out as `%.{precision}g` would.
fn float(value: impl std::fmt::Display + std::fmt::LowerExp, precision: i32) -> String {
    let scientific = format!("{value:e}");
    let Some((digits, exponent)) = scientific.split_once('e') else {
        return scientific.to_lowercase();
    };
    match exponent.parse::<i32>() {
        Ok(exponent) if exponent < -4 || exponent >= precision => {
            format!("{digits}e{exponent:+03}")
        }
        _ => value.to_string(),
    }
}

fn character(byte: u8, signed: bool) -> String {
    let number = if signed { i32::from(byte as i8) } else { i32::from(byte) };
    match byte {
        b'\n' | b'\t' | b'\r' | b' '..=b'~' => format!("{number} '{}'", byte.escape_ascii()),
        _ => format!("{number} '\\{byte:03o}'"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_are_laid_out_like_percent_g() {
        let show = |value: f32| text(Scalar::F32, value.to_bits().into(), Format::Natural);
        let values = [26.5, 3.0, -0.0, 0.1, 1e-5, 1e9, 123456792.0, f32::NAN, f32::NEG_INFINITY];
        let texts = ["26.5", "3", "-0", "0.1", "1e-05", "1e+09", "123456790", "nan", "-inf"];
        assert_eq!(values.map(show), texts);
    }

    #[test]
    fn formats_follow_gdb() {
        let minus_one = |format| text(Scalar::I32, 0xffff_ffff, format);
        assert_eq!(minus_one(Format::Natural), "-1");
        assert_eq!(minus_one(Format::Hex), "0xffffffff");
        assert_eq!(minus_one(Format::Unsigned), "4294967295");
        assert_eq!(minus_one(Format::Char), "-1 '\\377'");
        assert_eq!(text(Scalar::I32, 65, Format::Char), "65 'A'");
        assert_eq!(text(Scalar::U16, 8, Format::Octal), "010");
        assert_eq!(text(Scalar::U16, 5, Format::PaddedHex), "0x0005");
    }
}
