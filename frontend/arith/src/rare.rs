//! What the tables leave out: most of `half`, directed rounding, uncommon functions and unusual operands.
//!
//! All of it is computed in `double` and rounded once. The `libm` crate supplies the elementary
//! functions, since it uses only IEEE arithmetic and so gives the same bits everywhere.

use std::f64::consts::PI;

use crate::format::{Format, to_double};
use crate::{Conversion, Fault, Op, Rounding, Scalar};

pub(crate) fn evaluate(op: Op, ty: Scalar, operands: [u64; 3]) -> (u64, Option<Fault>) {
    match op {
        Op::Convert(conversion) => convert(conversion, ty, operands[0]),
        _ if ty.is_float() => (on_floats(op, ty, operands), None),
        _ => (0, None),
    }
}

fn convert(conversion: Conversion, from: Scalar, bits: u64) -> (u64, Option<Fault>) {
    let Conversion { to, rounding, .. } = conversion;
    if !from.is_float() {
        let value = if from.is_signed() { from.extend(bits).into() } else { bits.into() };
        return (Format::of(to).round_integer(value, rounding), None);
    }
    let value = to_double(from, bits);
    if to.is_float() {
        return (Format::of(to).round_double(value, rounding), None);
    }
    let whole = match rounding {
        _ if to == Scalar::Bool => value,
        Rounding::NearestEven => value.round_ties_even(),
        Rounding::TowardZero => value,
        Rounding::Up => value.ceil(),
        Rounding::Down => value.floor(),
    };
    let truncate = Op::Convert(Conversion { rounding: Rounding::TowardZero, ..conversion });
    crate::evaluate(truncate, Scalar::F64, [whole.to_bits(), 0, 0])
}

fn on_floats(op: Op, ty: Scalar, operands: [u64; 3]) -> u64 {
    let format = Format::of(ty);
    let [a, b, _] = operands;
    let widened = [0, 1, 2].map(|index| match op.operand(ty, index) {
        Scalar::I32 => operands[index],
        _ => to_double(ty, operands[index]).to_bits(),
    });
    let [x, y, _] = widened.map(f64::from_bits);
    let value = match op {
        Op::Neg => return a ^ format.sign(),
        Op::Abs => return a & !format.sign(),
        Op::Copysign => return a & !format.sign() | b & format.sign(),
        Op::Nextafter if x.is_nan() || y.is_nan() => f64::NAN,
        Op::Nextafter if x == y => return b,
        Op::Nextafter if x == 0.0 => return b & format.sign() | 1,
        Op::Nextafter => return if (x < y) == (x > 0.0) { a + 1 } else { a - 1 },
        _ if ty != Scalar::F64 => {
            let (bits, _) = crate::evaluate(op, Scalar::F64, widened);
            if op.result(ty) != ty {
                return bits;
            }
            f64::from_bits(bits)
        }
        _ if op.result(ty) == Scalar::I32 => return (integer_result(op, x, y) as u32).into(),
        _ => function(op, x, y, b as i32),
    };
    let bits = format.round_double(value, Rounding::NearestEven);
    // `fract` stays below one, where rounding to `half` could take it.
    bits - u64::from(op == Op::Fract && to_double(ty, bits) == 1.0)
}

fn integer_result(op: Op, x: f64, y: f64) -> i32 {
    match op {
        Op::Ilogb if x.is_nan() => i32::MAX,
        Op::Ilogb => libm::ilogb(x),
        Op::FrexpExponent => libm::frexp(x).1,
        Op::LgammaSign if x <= 0.0 && x == x.trunc() => 0,
        Op::LgammaSign => libm::lgamma_r(x).1,
        _ => libm::remquo(x, y).1 % 128,
    }
}

fn function(op: Op, x: f64, y: f64, n: i32) -> f64 {
    match op {
        Op::Acos => libm::acos(x),
        Op::Acosh if x < 1.0 => f64::NAN,
        Op::Acosh => libm::acosh(x),
        Op::Acospi => libm::acos(x) / PI,
        Op::Asin => libm::asin(x),
        Op::Asinh => libm::asinh(x),
        Op::Asinpi => libm::asin(x) / PI,
        Op::Atan => libm::atan(x),
        Op::Atan2 => libm::atan2(x, y),
        Op::Atan2pi => libm::atan2(x, y) / PI,
        Op::Atanh => libm::atanh(x),
        Op::Atanpi => libm::atan(x) / PI,
        Op::Cbrt => libm::cbrt(x),
        Op::Cos => libm::cos(x),
        Op::Cosh => libm::cosh(x),
        Op::Cospi => cospi(x),
        Op::Erf => libm::erf(x),
        Op::Erfc => libm::erfc(x),
        Op::Exp10 => libm::pow(10.0, x),
        Op::Exp2 => libm::exp2(x),
        Op::Expm1 => libm::expm1(x),
        Op::Fmod | Op::Rem => libm::fmod(x, y),
        Op::FrexpFraction => libm::frexp(x).0,
        Op::Hypot if x.is_infinite() || y.is_infinite() => f64::INFINITY,
        Op::Hypot => libm::hypot(x, y),
        Op::Ldexp => libm::scalbn(x, n),
        Op::Lgamma => libm::lgamma(x),
        Op::Log => libm::log(x),
        Op::Log10 => libm::log10(x),
        Op::Log1p => libm::log1p(x),
        Op::Log2 => libm::log2(x),
        Op::Logb if x == 0.0 => f64::NEG_INFINITY,
        Op::Logb if !x.is_finite() => x.abs(),
        Op::Logb => libm::ilogb(x).into(),
        Op::Pow => libm::pow(x, y),
        Op::Pown => libm::pow(x, n.into()),
        Op::Powr => powr(x, y),
        Op::Remainder => libm::remainder(x, y),
        Op::Rootn => rootn(x, n),
        Op::Sin => libm::sin(x),
        Op::Sinh => libm::sinh(x),
        Op::Sinpi => sinpi(x),
        Op::Tan => libm::tan(x),
        Op::Tanh => libm::tanh(x),
        Op::Tanpi => sinpi(x) / cospi(x),
        Op::Tgamma => libm::tgamma(x),
        _ => 0.0,
    }
}

/// `sin(pi * (x + turn / 2))` for `x` that is not negative. A zero is positive.
fn sine_of_half_turns(x: f64, turn: u32) -> f64 {
    let x = libm::fmod(x, 2.0);
    let quadrant = (2.0 * x).round_ties_even();
    let angle = PI * (x - 0.5 * quadrant);
    let value = match (quadrant as u32 + turn) % 4 {
        0 => libm::sin(angle),
        1 => libm::cos(angle),
        2 => -libm::sin(angle),
        _ => -libm::cos(angle),
    };
    value + 0.0
}

fn sinpi(x: f64) -> f64 {
    sine_of_half_turns(x.abs(), 0) * 1_f64.copysign(x)
}

fn cospi(x: f64) -> f64 {
    sine_of_half_turns(x.abs(), 1)
}

/// `exp(y * log(x))`, which is NaN wherever that product is.
fn powr(x: f64, y: f64) -> f64 {
    if (y * libm::log(x)).is_nan() { f64::NAN } else { libm::pow(x.abs(), y) }
}

fn rootn(x: f64, n: i32) -> f64 {
    let odd = n % 2 != 0;
    if n == 0 || (x < 0.0 && !odd) {
        return f64::NAN;
    }
    let degree = f64::from(n);
    let mut root = libm::pow(x.abs(), degree.recip());
    if root.is_normal() {
        // The reciprocal was rounded, and the logarithm magnifies that error.
        let shortfall = degree.recip().mul_add(-degree, 1.0) / degree;
        root = root.mul_add(shortfall * libm::log(x.abs()), root);
    }
    if odd { root.copysign(x) } else { root }
}
