//! Mathematics against `pxfm` and the system's library, and the specification's edge cases.

use oclemu_arith::Op::{self, *};
use oclemu_arith::Scalar::{self, F16, F32, F64, I32};

use crate::{FLOATS, apply, float_bits, float_value};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

type Reference = fn(f64, f64) -> f64;

/// Each function with the ULPs that we allow ourselves, never more than the specification's.
const FUNCTIONS: &[(Op, u64, Reference)] = &[
    (Acos, 2, |x, _| pxfm::f_acos(x)),
    (Acosh, 2, |x, _| pxfm::f_acosh(x)),
    (Acospi, 2, |x, _| pxfm::f_acospi(x)),
    (Asin, 2, |x, _| pxfm::f_asin(x)),
    (Asinh, 2, |x, _| pxfm::f_asinh(x)),
    (Asinpi, 2, |x, _| pxfm::f_asinpi(x)),
    (Atan, 2, |x, _| pxfm::f_atan(x)),
    (Atan2, 2, pxfm::f_atan2),
    (Atanh, 2, |x, _| pxfm::f_atanh(x)),
    (Atanpi, 2, |x, _| pxfm::f_atanpi(x)),
    (Cbrt, 1, |x, _| pxfm::f_cbrt(x)),
    (Cos, 2, |x, _| pxfm::f_cos(x)),
    (Cosh, 2, |x, _| pxfm::f_cosh(x)),
    (Cospi, 2, |x, _| pxfm::f_cospi(x)),
    (Erf, 2, |x, _| pxfm::f_erf(x)),
    (Erfc, 4, |x, _| pxfm::f_erfc(x)),
    (Exp, 1, |x, _| pxfm::f_exp(x)),
    (Exp10, 1, |x, _| pxfm::f_exp10(x)),
    (Exp2, 1, |x, _| pxfm::f_exp2(x)),
    (Expm1, 1, |x, _| pxfm::f_expm1(x)),
    (Fmod, 0, |x, y| x % y),
    (Hypot, 1, f64::hypot),
    (Log, 1, |x, _| pxfm::f_log(x)),
    (Log10, 1, |x, _| pxfm::f_log10(x)),
    (Log1p, 1, |x, _| pxfm::f_log1p(x)),
    (Log2, 2, |x, _| pxfm::f_log2(x)),
    (Pow, 1, f64::powf),
    (Rsqrt, 1, |x, _| pxfm::f_rsqrt(x)),
    (Sin, 2, |x, _| pxfm::f_sin(x)),
    (Sinh, 2, |x, _| pxfm::f_sinh(x)),
    (Sinpi, 2, |x, _| pxfm::f_sinpi(x)),
    (Tan, 4, |x, _| pxfm::f_tan(x)),
    (Tanh, 2, |x, _| pxfm::f_tanh(x)),
];

fn sample(rng: &mut fastrand::Rng, ty: Scalar) -> u64 {
    match rng.u8(..4) {
        0 => rng.u64(..) & ty.mask(),
        1 => float_bits(ty, f64::from(rng.i32(-40..40)) / 4.0),
        _ => float_bits(ty, (rng.f64() - 0.5) * 2_f64.powi(rng.i32(-2..12))),
    }
}

#[test]
fn functions_keep_their_bounds() {
    let mut rng = fastrand::Rng::with_seed(5);
    for ty in FLOATS {
        for &(op, ulps, reference) in FUNCTIONS {
            for _ in 0..1500 {
                let (a, b) = (sample(&mut rng, ty), sample(&mut rng, ty));
                let (x, y) = (float_value(ty, a), float_value(ty, b));
                let (bits, want) = (apply(op, ty, [a, b, 0]).0, reference(x, y));
                let got = float_value(ty, bits);
                let close = bits.abs_diff(float_bits(ty, want)) <= ulps || got == want;
                let agree = close || got.is_nan() && want.is_nan();
                assert!(agree, "{op:?} {ty:?} of {x:e}, {y:e}: {got:e}, not {want:e}");
            }
        }
    }
}

fn compute(op: Op, ty: Scalar, x: f64, y: f64) -> f64 {
    let second =
        if op.operand(ty, 1) == I32 { (y as i32 as u32).into() } else { float_bits(ty, y) };
    let (bits, _) = apply(op, ty, [float_bits(ty, x), second, 0]);
    if op.result(ty) == I32 { (bits as i32).into() } else { float_value(ty, bits) }
}

/// From "Edge Case Behavior" in the OpenCL C specification, and Annex F of C99.
const EDGE_CASES: &[(Op, f64, f64, f64)] = &[
    (Acos, 1.0, 0.0, 0.0),
    (Acospi, -1.0, 0.0, 1.0),
    (Asin, -0.0, 0.0, -0.0),
    (Atan, -0.0, 0.0, -0.0),
    (Atan2, -0.0, 0.0, -0.0),
    (Atan2, -1.0, INF, -0.0),
    (Atan2pi, 0.0, -0.0, 1.0),
    (Atan2pi, -INF, -INF, -0.75),
    (Atanpi, -INF, 0.0, -0.5),
    (Cbrt, -0.0, 0.0, -0.0),
    (Cbrt, -27.0, 0.0, -3.0),
    (Ceil, -0.5, 0.0, -0.0),
    (Cos, 0.0, 0.0, 1.0),
    (Cos, INF, 0.0, NAN),
    (Cospi, 0.5, 0.0, 0.0),
    (Cospi, -1.5, 0.0, 0.0),
    (Erf, -INF, 0.0, -1.0),
    (Erfc, INF, 0.0, 0.0),
    (Exp, -INF, 0.0, 0.0),
    (Exp, INF, 0.0, INF),
    (Exp10, 3.0, 0.0, 1000.0),
    (Expm1, -0.0, 0.0, -0.0),
    (Fdim, 1.0, NAN, NAN),
    (Fdim, INF, INF, 0.0),
    (Fmod, -0.0, 1.0, -0.0),
    (Fmod, 3.0, INF, 3.0),
    (Fmod, 3.0, 0.0, NAN),
    (Fract, -0.0, 0.0, -0.0),
    (Fract, -INF, 0.0, -0.0),
    (Fract, -1.25, 0.0, 0.75),
    (FrexpExponent, 8.0, 0.0, 4.0),
    (FrexpExponent, INF, 0.0, 0.0),
    (FrexpFraction, -8.0, 0.0, -0.5),
    (Hypot, NAN, -INF, INF),
    (Ilogb, 0.0, 0.0, i32::MIN as f64),
    (Ilogb, NAN, 0.0, i32::MAX as f64),
    (Ldexp, -3.0, -1e9, -0.0),
    (Ldexp, 3.0, 4.0, 48.0),
    (Lgamma, -2.0, 0.0, INF),
    (LgammaSign, -0.5, 0.0, -1.0),
    (LgammaSign, -2.0, 0.0, 0.0),
    (Log, -0.0, 0.0, -INF),
    (Log, 1.0, 0.0, 0.0),
    (Log10, 1000.0, 0.0, 3.0),
    (Log1p, -1.0, 0.0, -INF),
    (Log2, 0.125, 0.0, -3.0),
    (Logb, -INF, 0.0, INF),
    (Max, NAN, 1.0, 1.0),
    (Maxmag, -2.0, 1.0, -2.0),
    (Min, 1.0, NAN, 1.0),
    (Minmag, 1.0, -1.0, -1.0),
    (ModfFraction, -INF, 0.0, -0.0),
    (Nextafter, 0.0, -0.0, -0.0),
    (Nextafter, 0.0, NAN, NAN),
    (Pow, -0.0, -3.0, -INF),
    (Pow, -1.0, INF, 1.0),
    (Pow, -2.0, 0.5, NAN),
    (Pow, 1.0, NAN, 1.0),
    (Pow, NAN, 0.0, 1.0),
    (Pown, -0.0, 3.0, -0.0),
    (Pown, 0.0, 0.0, 1.0),
    (Powr, -1.0, 2.0, NAN),
    (Powr, -0.0, -1.0, INF),
    (Powr, 0.0, 0.0, NAN),
    (Powr, 1.0, INF, NAN),
    (Powr, INF, 0.0, NAN),
    (Remainder, 5.0, 2.0, 1.0),
    (RemquoQuotient, -7.0, 2.0, -4.0),
    (RemquoQuotient, 1.0, 0.0, 0.0),
    (Rint, 2.5, 0.0, 2.0),
    (Rootn, -0.0, -3.0, -INF),
    (Rootn, -0.0, 2.0, 0.0),
    (Rootn, -8.0, 3.0, -2.0),
    (Rootn, 2.0, 0.0, NAN),
    (Round, -2.5, 0.0, -3.0),
    (Sin, -0.0, 0.0, -0.0),
    (Sinpi, -1.0, 0.0, -0.0),
    (Sinpi, 1.0, 0.0, 0.0),
    (Tanh, -INF, 0.0, -1.0),
    (Tanpi, 0.5, 0.0, INF),
    (Tanpi, 1.0, 0.0, -0.0),
    (Tanpi, 1.5, 0.0, -INF),
    (Tanpi, -2.0, 0.0, -0.0),
    (Tgamma, 5.0, 0.0, 24.0),
];

#[test]
fn edge_cases_are_exact() {
    for ty in FLOATS {
        for &(op, x, y, want) in EDGE_CASES {
            let got = compute(op, ty, x, y);
            let agree = got.to_bits() == want.to_bits() || got.is_nan() && want.is_nan();
            assert!(agree, "{op:?} {ty:?} of {x}, {y}: {got}, not {want}");
        }
    }
}

#[test]
fn half_arithmetic_is_rounded_once() {
    let mut rng = fastrand::Rng::with_seed(6);
    let finite = |rng: &mut fastrand::Rng| u64::from(rng.u16(..0x7c00) | rng.u16(..2) << 15);
    for _ in 0..20_000 {
        let operands = [(); 3].map(|()| finite(&mut rng));
        let [a, b, c] = operands.map(|bits| float_value(F16, bits));
        for (op, exact) in [(Add, a + b), (Mul, a * b), (Div, a / b), (Fma, a.mul_add(b, c))] {
            let bits = apply(op, F16, operands).0;
            let error = |bits| (float_value(F16, bits) - exact).abs();
            let is_best = |other| {
                error(bits) < error(other) || error(bits) == error(other) && bits.is_multiple_of(2)
            };
            if (1..0x7bff).contains(&(bits & 0x7fff)) {
                assert!(is_best(bits - 1) && is_best(bits + 1), "{op:?} of {a}, {b}, {c}");
            }
        }
    }
    // 3 * 683 is a tie between 2048 and 2050, which only the tiny addend breaks.
    assert_eq!(
        apply(Fma, F16, [3.0, 683.0, 6e-8].map(|it| float_bits(F16, it))).0,
        float_bits(F16, 2050.0)
    );
}

#[test]
fn powers_that_a_double_can_hold_are_exact() {
    for (base, exponent) in (2..40).flat_map(|base| (1..10).map(move |it| (f64::from(base), it))) {
        let power = base.powi(exponent);
        assert_eq!(compute(Pow, F64, base, exponent.into()), power);
        assert_eq!(compute(Cbrt, F64, base.powi(3), 0.0), base);
        assert_eq!(compute(Log10, F64, 10_f64.powi(exponent), 0.0), exponent.into());
    }
    for exponent in -1074..1024 {
        let power = (0..i32::abs(exponent))
            .fold(1.0, |it, _| if exponent < 0 { it / 2.0 } else { it * 2.0 });
        assert_eq!(compute(Exp2, F64, exponent.into(), 0.0), power);
        assert_eq!(compute(Log2, F64, power, 0.0), exponent.into());
    }
}

#[test]
fn the_last_place_is_that_of_the_type() {
    for (ty, step) in [(F16, 0.5_f64.powi(11)), (F32, 0.5_f64.powi(24)), (F64, 0.5_f64.powi(53))] {
        assert_eq!(compute(Nextafter, ty, 1.0, 0.0), 1.0 - step);
        assert_eq!(compute(Fract, ty, -step / 8.0, 0.0), 1.0 - step);
    }
}
