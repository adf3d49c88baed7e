//! Conversions against their definitions.

use oclemu_arith::Rounding::{self, *};
use oclemu_arith::Scalar::{self, *};
use oclemu_arith::{Conversion, Fault, Op};

use crate::{
    FLOATS, INTEGERS, apply, awkward_bits, float_bits, float_value, integer_range, integer_value,
};

const MODES: [Rounding; 4] = [NearestEven, TowardZero, Up, Down];

fn convert(from: Scalar, to: Scalar, rounding: Rounding, bits: u64) -> u64 {
    apply(Op::Convert(Conversion { to, saturate: false, rounding }), from, [bits, 0, 0]).0
}

#[test]
fn integers_wrap_or_saturate() {
    let mut rng = fastrand::Rng::with_seed(2);
    for (from, to) in INTEGERS.into_iter().flat_map(|from| INTEGERS.map(|to| (from, to))) {
        let (lowest, highest) = integer_range(to);
        for _ in 0..200 {
            let bits = awkward_bits(&mut rng, from);
            let value = integer_value(from, bits);
            assert_eq!(convert(from, to, TowardZero, bits), value as u64 & to.mask());
            let op = Op::Convert(Conversion { to, saturate: true, rounding: TowardZero });
            let got = integer_value(to, apply(op, from, [bits, 0, 0]).0);
            assert_eq!(got, value.clamp(lowest, highest), "{from:?} to {to:?}");
        }
    }
}

#[test]
fn floats_round_then_saturate_and_fault() {
    let mut rng = fastrand::Rng::with_seed(3);
    for (from, to) in FLOATS.into_iter().flat_map(|from| INTEGERS.map(|to| (from, to))) {
        let (lowest, highest) = integer_range(to);
        let near = |_| integer_value(I64, awkward_bits(&mut rng, I64)) as f64 / 2.0;
        let limits = [f64::NAN, f64::INFINITY, highest as f64, lowest as f64, -0.5, -1.0];
        for value in (0..200).map(near).chain(limits) {
            let bits = float_bits(from, value);
            let x = float_value(from, bits);
            let rounded = [x.round_ties_even(), x.trunc(), x.ceil(), x.floor()];
            for (rounding, whole) in MODES.into_iter().zip(rounded) {
                let want = (whole as i128).clamp(lowest, highest);
                let faults = whole.is_nan() || want != whole as i128;
                for saturate in [false, true] {
                    let op = Op::Convert(Conversion { to, saturate, rounding });
                    let fault = (faults && !saturate).then_some(Fault::FloatToInt);
                    let want = (want as u64 & to.mask(), fault);
                    assert_eq!(apply(op, from, [bits, 0, 0]), want, "{op:?} {from:?} {x}");
                }
            }
        }
    }
}

/// Checks that the directed modes give the neighbours of `exact`, given how to compare with it.
fn check_directed(
    from: Scalar,
    to: Scalar,
    bits: u64,
    compare: impl Fn(f64) -> std::cmp::Ordering,
) {
    let [nearest, inward, up, down] = MODES.map(|mode| convert(from, to, mode, bits));
    let [above, below] = [up, down].map(|bits| compare(float_value(to, bits)));
    let context = format!("{from:?} {bits:x} to {to:?}");
    assert!(above.is_ge() && below.is_le(), "{context}");
    assert_eq!(up.abs_diff(down), u64::from(above.is_ne()), "{context}");
    assert_eq!(inward, up.min(down), "{context}");
    assert!(nearest == up || nearest == down, "{context}");
}

#[test]
fn directed_rounding_gives_the_neighbours() {
    let mut rng = fastrand::Rng::with_seed(4);
    for to in FLOATS {
        for _ in 0..500 {
            for from in INTEGERS {
                let bits = awkward_bits(&mut rng, from);
                check_directed(from, to, bits, |x| (x as i128).cmp(&integer_value(from, bits)));
            }
            for from in FLOATS {
                let bits = float_bits(from, (rng.f64() - 0.5) * 2_f64.powi(rng.i32(-160..140)));
                check_directed(from, to, bits, |x| x.total_cmp(&float_value(from, bits)));
            }
        }
    }
}

#[test]
fn every_half_and_every_tie_converts_to_nearest_even() {
    for half in 0..0x7bff_u64 {
        let (value, next) = (float_value(F16, half), float_value(F16, half + 1));
        assert_eq!(convert(F16, F32, NearestEven, half | 0x8000), float_bits(F32, -value));
        for from in [F32, F64] {
            let tie = float_bits(from, (value + next) / 2.0);
            let got = [tie - 1, tie, tie + 1].map(|bits| convert(from, F16, NearestEven, bits));
            assert_eq!(got, [half, half.next_multiple_of(2), half + 1], "{from:?} {half:x}");
        }
    }
}

#[test]
fn nan_is_true_and_negative_zero_is_false() {
    for ty in FLOATS {
        assert_eq!(convert(ty, Bool, TowardZero, float_bits(ty, f64::NAN)), 1);
        assert_eq!(convert(ty, Bool, TowardZero, float_bits(ty, -0.0)), 0);
        assert_eq!(convert(Bool, ty, NearestEven, 1), float_bits(ty, 1.0));
    }
}
