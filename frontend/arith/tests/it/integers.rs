//! Integer operations against exact arithmetic.

use oclemu_arith::{Fault, Op, Scalar};

use crate::{INTEGERS, apply, awkward_bits, integer_range, integer_value};

/// Each operation with its exact result, before wrapping.
fn expected(ty: Scalar, operands: [u64; 3]) -> Vec<(Op, i128)> {
    let [a, b, c] = operands.map(|bits| integer_value(ty, bits));
    let (lowest, highest) = integer_range(ty);
    let width = 8 * ty.bytes();
    let (bits, count) = (i128::from(operands[0]), b.rem_euclid(width.into()) as u32);
    vec![
        (Op::Add, a + b),
        (Op::Sub, a - b),
        (Op::Mul, a.wrapping_mul(b)),
        (Op::MulAdd, a.wrapping_mul(b).wrapping_add(c)),
        (Op::Div, a.checked_div(b).unwrap_or(0)),
        (Op::Rem, a.checked_rem(b).unwrap_or(0)),
        (Op::Neg, -a),
        (Op::And, a & b),
        (Op::Or, a | b),
        (Op::Xor, a ^ b),
        (Op::Not, !a),
        (Op::Shl, a << count),
        (Op::Shr, a >> count),
        (Op::Eq, (a == b).into()),
        (Op::Ne, (a != b).into()),
        (Op::Lt, (a < b).into()),
        (Op::Le, (a <= b).into()),
        (Op::Min, a.min(b)),
        (Op::Max, a.max(b)),
        (Op::Abs, a.abs()),
        (Op::AbsDiff, (a - b).abs()),
        (Op::AddSat, (a + b).clamp(lowest, highest)),
        (Op::SubSat, (a - b).clamp(lowest, highest)),
        (
            Op::MadSat,
            a.checked_mul(b).map_or(highest, |product| (product + c).clamp(lowest, highest)),
        ),
        (Op::Hadd, (a + b).div_euclid(2)),
        (Op::Rhadd, (a + b + 1).div_euclid(2)),
        (Op::MulHi, a.wrapping_mul(b) >> width),
        (Op::Clz, (bits.leading_zeros() - (128 - width)).into()),
        (Op::Ctz, bits.trailing_zeros().min(width).into()),
        (Op::Popcount, bits.count_ones().into()),
        (Op::Rotate, bits << count | bits >> (width - count)),
    ]
}

fn expected_fault(op: Op, ty: Scalar, operands: [u64; 3], exact: i128) -> Option<Fault> {
    let [a, b, _] = operands.map(|bits| integer_value(ty, bits));
    let exact = match op {
        Op::Div | Op::Rem if b == 0 => return Some(Fault::DivisionByZero),
        Op::Div | Op::Rem => a / b,
        Op::Add | Op::Sub | Op::Mul | Op::Neg => exact,
        _ => return None,
    };
    let (lowest, highest) = integer_range(ty);
    let overflows = matches!(ty, Scalar::I32 | Scalar::I64) && !(lowest..=highest).contains(&exact);
    overflows.then_some(Fault::SignedOverflow)
}

#[test]
fn results_and_faults_match_exact_arithmetic() {
    let mut rng = fastrand::Rng::with_seed(1);
    for ty in INTEGERS {
        let lowest_by_minus_one = [ty.mask() / 2 + 1, ty.mask(), 0];
        let random = (0..2000).map(|_| [(); 3].map(|()| awkward_bits(&mut rng, ty)));
        for operands in random.chain([lowest_by_minus_one]) {
            for (op, exact) in expected(ty, operands) {
                let want = (exact as u64 & ty.mask(), expected_fault(op, ty, operands, exact));
                assert_eq!(apply(op, ty, operands), want, "{op:?} {ty:?} {operands:x?}");
            }
        }
    }
}

#[test]
fn bools_follow_their_truth_tables() {
    let tables = [
        (Op::And, [0, 0, 0, 1]),
        (Op::Or, [0, 1, 1, 1]),
        (Op::Xor, [0, 1, 1, 0]),
        (Op::Eq, [1, 0, 0, 1]),
        (Op::Lt, [0, 1, 0, 0]),
        (Op::Le, [1, 1, 0, 1]),
        (Op::Not, [1, 1, 0, 0]),
        (Op::Select, [0, 0, 0, 1]),
    ];
    for (op, table) in tables {
        assert_eq!([0, 1, 2, 3].map(|row| apply(op, Scalar::Bool, [row / 2, row % 2, 0]).0), table);
    }
}
