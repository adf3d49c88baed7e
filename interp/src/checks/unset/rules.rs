//! Which bytes of an operation's result depend on the unset bytes of its operands.

use oclemu_arith::{Op, Scalar};

use crate::machine::Shadow;

/// The operands whose values can change what `result` gives for these shadows.
pub fn deciding_operands(
    op: Op,
    ty: Scalar,
    shadows: [Shadow; 3],
) -> impl Iterator<Item = usize> + Clone {
    (0..2).filter(move |&index| {
        let (shadow, all) = (shadows[index], u8::MAX >> (8 - op.operand(ty, index).bytes()));
        let is_set = shadow.bytes() & all == 0;
        match op {
            Op::Select => index == 0 && is_set,
            Op::And | Op::Or => shadow.bytes() & all != all,
            Op::Mul => !ty.is_float() && is_set,
            Op::Shl | Op::Shr => index == 1 && is_set,
            _ => false,
        }
    })
}

pub fn result(op: Op, ty: Scalar, operands: [(u64, Shadow); 3]) -> Shadow {
    let all = |ty: Scalar| u8::MAX >> (8 - ty.bytes());
    let [(a, x), (b, y), (_, z)] = std::array::from_fn(|index| {
        let (bits, shadow) = operands[index];
        (bits, shadow.with_bytes(shadow.bytes() & all(op.operand(ty, index))))
    });
    let whole = x.join(y).join(z).computed();
    // The bytes of a value that are set and equal `byte`.
    let fixed = |bits: u64, shadow: Shadow, byte: u8| {
        bits.to_le_bytes()
            .iter()
            .enumerate()
            .fold(0, |bytes, (index, &each)| bytes | u8::from(each == byte) << index)
            & !shadow.bytes()
    };
    let ones = if ty == Scalar::Bool { 1 } else { u8::MAX };
    let either = x.bytes() | y.bytes();
    let count = (b % u64::from(8 * ty.bytes())) as u32;
    let spill =
        |moved: u8, neighbour: u8| if count.is_multiple_of(8) { moved } else { moved | neighbour };
    let bytes = match op {
        Op::Select if x == Shadow::SET => return if a != 0 { y } else { z },
        Op::And => either & !fixed(a, x, 0) & !fixed(b, y, 0),
        Op::Or => either & !fixed(a, x, ones) & !fixed(b, y, ones),
        Op::Xor | Op::Not => either,
        Op::Freeze if x.is_unset() => 0,
        Op::Mul if !ty.is_float() && [(a, x), (b, y)].contains(&(0, Shadow::SET)) => 0,
        Op::Shl if y == Shadow::SET => spill(either << (count / 8), either << (count / 8) << 1),
        Op::Shr if y == Shadow::SET && (!ty.is_signed() || either >> (ty.bytes() - 1) == 0) => {
            spill(either >> (count / 8), either >> (count / 8) >> 1)
        }
        Op::Convert(conversion)
            if !ty.is_float()
                && !conversion.to.is_float()
                && !conversion.saturate
                && conversion.to != Scalar::Bool =>
        {
            if ty.is_signed() && either >> (ty.bytes() - 1) != 0 {
                either | !all(ty)
            } else {
                either
            }
        }
        _ => u8::MAX,
    };
    whole.with_bytes(bytes & all(op.result(ty)))
}
