//! Bit-fields, and the dot products of small integers.

use oclemu_ir::Op::*;
use oclemu_ir::{Scalar, Value, Values};
use rspirv::spirv::Op;

use super::arithmetic::Class;
use super::{Lowerer, one};
use crate::binary::Instruction;
use crate::error::{Result, ensure};
use crate::types::with_sign;

impl Lowerer<'_, '_> {
    pub(super) fn bits_instruction(&mut self, inst: &Instruction) -> Result<Option<Values>> {
        Ok(Some(match inst.op {
            Op::BitReverse => {
                self.each(inst, Class::Unsigned, 1, |this, ty, it| this.reverse_bits(ty, it[0]))?
            }
            Op::BitFieldInsert | Op::BitFieldUExtract | Op::BitFieldSExtract => {
                self.bit_field(inst)?
            }
            Op::SDot | Op::SDotAccSat => self.integer_dot(inst, [true, true])?,
            Op::UDot | Op::UDotAccSat => self.integer_dot(inst, [false, false])?,
            Op::SUDot | Op::SUDotAccSat => self.integer_dot(inst, [true, false])?,
            _ => return Ok(None),
        }))
    }

    /// Swaps neighbouring bits, then pairs, and so on.
    fn reverse_bits(&mut self, ty: Scalar, value: Value) -> Value {
        (0..(8 * ty.bytes()).ilog2()).fold(value, |value, level| {
            let distance = 1 << level;
            let mask = u64::MAX / ((1 << distance) + 1);
            let (low, lowered) =
                (self.op_with(And, ty, value, mask), self.op_with(Shr, ty, value, distance));
            let halves =
                [self.op_with(Shl, ty, low, distance), self.op_with(And, ty, lowered, mask)];
            self.op(Or, ty, &halves)
        })
    }

    fn bit_field(&mut self, inst: &Instruction) -> Result<Values> {
        let (ty, arity) =
            (self.result_shape(inst)?.0.unsigned(), 1 + usize::from(inst.op == Op::BitFieldInsert));
        ensure!(
            self.of_class(inst, 0, Class::Unsigned)?.0 == ty,
            "the result must have the type of the base"
        );
        let (offset, count) = (self.integer(inst, arity, ty)?, self.integer(inst, arity + 1, ty)?);
        // Shift counts wrap at the width, so shifting by `-count` leaves `count` bits.
        let (spare, is_empty) = (self.op(Neg, ty, &[count]), self.op_with(Eq, ty, count, 0));
        let (ones, zero) = (self.constant(ty, !0), self.constant(ty, 0));
        self.each(inst, Class::Unsigned, arity, |this, _, operands| {
            let &[base, inserted] = operands else {
                let above = this.op(Sub, ty, &[spare, offset]);
                let raised = this.op(Shl, ty, &[operands[0], above]);
                let field =
                    this.op(Shr, with_sign(ty, inst.op == Op::BitFieldSExtract), &[raised, spare]);
                return this.op(Select, ty, &[is_empty, zero, field]);
            };
            let low_bits = this.op(Shr, ty, &[ones, spare]);
            let (mask, moved) =
                (this.op(Shl, ty, &[low_bits, offset]), this.op(Shl, ty, &[inserted, offset]));
            let different = this.op(Xor, ty, &[base, moved]);
            let flips = this.op(And, ty, &[different, mask]);
            let merged = this.op(Xor, ty, &[base, flips]);
            this.op(Select, ty, &[is_empty, base, merged])
        })
    }

    fn integer_dot(&mut self, inst: &Instruction, signs: [bool; 2]) -> Result<Values> {
        let ty = self.result_shape(inst)?.0.unsigned();
        let (left, right) =
            (self.factors(inst, 0, signs[0], ty)?, self.factors(inst, 1, signs[1], ty)?);
        let mut sum = self.constant(ty, 0);
        for (a, b) in left.into_iter().zip(right) {
            sum = self.op(MulAdd, ty, &[a, b, sum]);
        }
        if matches!(inst.op, Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat) {
            let accumulator = self.integer(inst, 2, ty)?;
            sum = self.op(AddSat, with_sign(ty, signs[0]), &[sum, accumulator]);
        }
        Ok(one(sum))
    }

    /// The elements of a vector, or the four bytes of a scalar, at the type `to`.
    fn factors(
        &mut self,
        inst: &Instruction,
        index: usize,
        is_signed: bool,
        to: Scalar,
    ) -> Result<Values> {
        let (mut ty, mut values) = self.of_class(inst, index, Class::Unsigned)?;
        if let [packed] = values[..] {
            let byte = |position: u64| {
                let lowered = self.op_with(Shr, ty, packed, 8 * position);
                self.cast(lowered, ty, Scalar::U8)
            };
            (values, ty) = ((0..4).map(byte).collect(), Scalar::U8);
        }
        Ok(values.into_iter().map(|it| self.cast(it, with_sign(ty, is_signed), to)).collect())
    }
}
