//! A scalar as every report and table spells it.

use std::fmt;

use oclemu_ir::Scalar;

/// The bits of a scalar, shown with the fewest digits that give them again.
pub struct Shown(pub Scalar, pub u64);

impl fmt::Display for Shown {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self(scalar, bits) = *self;
        let text = match scalar.to_f64(bits) {
            _ if scalar.is_signed() && !scalar.is_float() => return scalar.extend(bits).fmt(out),
            _ if !scalar.is_float() => return (bits & scalar.mask()).fmt(out),
            float if float.is_nan() => "nan".into(),
            float if scalar == Scalar::F64 => format!("{float:?}"),
            float => format!("{:?}", float as f32),
        };
        out.pad(text.strip_suffix(".0").unwrap_or(&text))
    }
}

/// A JSON number that a reader of doubles gets exactly, or else `"nan"`, `"inf"` or `"-inf"`.
impl serde::Serialize for Shown {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self(scalar, bits) = *self;
        match scalar.to_f64(bits) {
            _ if scalar.is_signed() && !scalar.is_float() => out.serialize_i64(scalar.extend(bits)),
            _ if !scalar.is_float() => out.serialize_u64(bits & scalar.mask()),
            float if float.is_finite() => out.serialize_f64(float),
            _ => out.collect_str(self),
        }
    }
}
