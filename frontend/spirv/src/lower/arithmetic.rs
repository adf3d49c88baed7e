//! Arithmetic, comparisons and conversions, which work on each element of a vector.

use oclemu_ir::{self as ir, Conversion, Rounding, Scalar, Terminator, Value, Values};
use rspirv::spirv::{Decoration, Op};

use super::{Lowerer, one, width};
use crate::binary::{Id, Instruction};
use crate::error::{Result, ensure, error};
use crate::types::with_sign;

/// What an instruction takes its operands for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Class {
    Signed,
    Unsigned,
    Float,
    Bool,
}

impl Class {
    fn view(self, scalar: Scalar) -> Option<Scalar> {
        let own = match scalar {
            Scalar::Bool => Self::Bool,
            _ if scalar.is_float() => Self::Float,
            _ if self == Self::Signed => Self::Signed,
            _ => Self::Unsigned,
        };
        (own == self).then(|| with_sign(scalar, self == Self::Signed))
    }
}

pub(super) fn rounding(mode: u32) -> Result<Rounding> {
    let modes = [Rounding::NearestEven, Rounding::TowardZero, Rounding::Up, Rounding::Down];
    modes.get(mode as usize).copied().ok_or_else(|| error!("there is no rounding mode {mode}"))
}

/// The instructions that are one operation, and whether it takes their operands in reverse.
fn plain_operation(op: Op) -> Option<(ir::Op, Class, bool)> {
    use Class::*;
    use ir::Op::*;
    let (operation, class) = match op {
        Op::UDiv => (Div, Unsigned),
        Op::SDiv => (Div, Signed),
        Op::UMod => (Rem, Unsigned),
        Op::SRem => (Rem, Signed),
        Op::FNegate => (Neg, Float),
        Op::FAdd => (Add, Float),
        Op::FSub => (Sub, Float),
        Op::FMul => (Mul, Float),
        Op::FDiv => (Div, Float),
        Op::FRem => (Fmod, Float),
        Op::FmaKHR => (Fma, Float),
        Op::BitwiseAnd => (And, Unsigned),
        Op::BitwiseOr => (Or, Unsigned),
        Op::BitwiseXor => (Xor, Unsigned),
        Op::Not => (Not, Unsigned),
        Op::LogicalAnd => (And, Bool),
        Op::LogicalOr => (Or, Bool),
        Op::LogicalNotEqual => (Xor, Bool),
        Op::LogicalNot => (Not, Bool),
        Op::IEqual | Op::PtrEqual => (Eq, Unsigned),
        Op::INotEqual | Op::PtrNotEqual => (Ne, Unsigned),
        Op::ULessThan | Op::UGreaterThan => (Lt, Unsigned),
        Op::SLessThan | Op::SGreaterThan => (Lt, Signed),
        Op::ULessThanEqual | Op::UGreaterThanEqual => (Le, Unsigned),
        Op::SLessThanEqual | Op::SGreaterThanEqual => (Le, Signed),
        Op::FOrdEqual => (Eq, Float),
        Op::FUnordNotEqual => (Ne, Float),
        Op::FOrdLessThan | Op::FOrdGreaterThan => (Lt, Float),
        Op::FOrdLessThanEqual | Op::FOrdGreaterThanEqual => (Le, Float),
        _ => return None,
    };
    let is_reversed = matches!(
        op,
        Op::UGreaterThan
            | Op::SGreaterThan
            | Op::UGreaterThanEqual
            | Op::SGreaterThanEqual
            | Op::FOrdGreaterThan
            | Op::FOrdGreaterThanEqual
    );
    Some((operation, class, is_reversed))
}

/// The instructions that give the opposite of another.
fn negation_of(op: Op) -> Option<Op> {
    Some(match op {
        Op::LogicalEqual => Op::LogicalNotEqual,
        Op::FUnordEqual => Op::FOrdNotEqual,
        Op::FUnordLessThan => Op::FOrdGreaterThanEqual,
        Op::FUnordGreaterThan => Op::FOrdLessThanEqual,
        Op::FUnordLessThanEqual => Op::FOrdGreaterThan,
        Op::FUnordGreaterThanEqual => Op::FOrdLessThan,
        _ => return None,
    })
}

/// The instructions that are a built-in function of OpenCL C.
fn builtin_of(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::IsNan => "isnan",
        Op::IsInf => "isinf",
        Op::IsFinite => "isfinite",
        Op::IsNormal => "isnormal",
        Op::SignBitSet => "signbit",
        Op::LessOrGreater | Op::FOrdNotEqual => "islessgreater",
        Op::Ordered => "isordered",
        Op::Unordered => "isunordered",
        Op::Dot => "dot",
        Op::BitCount => "popcount",
        _ => return None,
    })
}

impl Lowerer<'_, '_> {
    pub(super) fn arithmetic(&mut self, inst: &Instruction) -> Result<Option<Values>> {
        use ir::Op::*;
        if let Some((op, class, is_reversed)) = plain_operation(inst.op) {
            let arity = match op {
                Neg | Not => 1,
                Fma => 3,
                _ => 2,
            };
            let apply = |this: &mut Self, ty, operands: &[Value]| match *operands {
                [a, b] if is_reversed => this.op(op, ty, &[b, a]),
                _ => this.op(op, ty, operands),
            };
            return self.each(inst, class, arity, apply).map(Some);
        }
        if let Some(op) = negation_of(inst.op) {
            let values = self.arithmetic(&Instruction { op, ..*inst })?.unwrap_or_default();
            ensure!(
                self.result_shape(inst)?.0 == Scalar::Bool,
                "{} must give a `bool`",
                inst.name()
            );
            return Ok(Some(
                values.into_iter().map(|it| self.op(Not, Scalar::Bool, &[it])).collect(),
            ));
        }
        if let Some(name) = builtin_of(inst.op) {
            return self.builtin_on_operands(inst, name, 0, true).map(Some);
        }
        Ok(Some(match inst.op {
            Op::IAdd => self.wrapping(inst, Add, 2)?,
            Op::ISub => self.wrapping(inst, Sub, 2)?,
            Op::IMul => self.wrapping(inst, Mul, 2)?,
            Op::SNegate => self.wrapping(inst, Neg, 1)?,
            Op::SMod => {
                self.each(inst, Class::Signed, 2, |this, ty, it| this.modulo(Rem, ty, it))?
            }
            Op::FMod => {
                self.each(inst, Class::Float, 2, |this, ty, it| this.modulo(Fmod, ty, it))?
            }
            Op::ShiftLeftLogical => self.shift(inst, Shl, false)?,
            Op::ShiftRightLogical => self.shift(inst, Shr, false)?,
            Op::ShiftRightArithmetic => self.shift(inst, Shr, true)?,
            Op::VectorTimesScalar => {
                let ((ty, vector), (other, factor)) =
                    (self.numbers(inst, 0)?, self.numbers(inst, 1)?);
                ensure!(
                    ty.is_float() && ty == other,
                    "the scalar must have the type of the elements"
                );
                vector.into_iter().map(|it| self.op(Mul, ty, &[it, factor[0]])).collect()
            }
            Op::Any | Op::All => {
                let (_, values) = self.of_class(inst, 0, Class::Bool)?;
                let op = if inst.op == Op::Any { Or } else { And };
                values
                    .into_iter()
                    .reduce(|a, b| self.op(op, Scalar::Bool, &[a, b]))
                    .into_iter()
                    .collect()
            }
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => {
                self.two_words(inst)?
            }
            Op::PtrDiff => {
                let ((a, _, ty), (b, ..)) =
                    (self.pointer_operand(inst, 0)?, self.pointer_operand(inst, 1)?);
                let bytes = self.op(Sub, Scalar::U64, &[a.values[0], b.values[0]]);
                let count = self.op_with(Div, Scalar::I64, bytes, ty.size.max(1));
                one(self.cast(count, Scalar::I64, self.result_shape(inst)?.0))
            }
            Op::Select => self.select(inst)?,
            _ => return self.bits_instruction(inst),
        }))
    }

    pub(super) fn of_class(
        &mut self,
        inst: &Instruction,
        index: usize,
        class: Class,
    ) -> Result<(Scalar, Values)> {
        let (scalar, values) = self.numbers(inst, index)?;
        Ok((class.view(scalar).ok_or_else(|| self.wrong_type(inst, index))?, values))
    }

    /// Applies `body` to each element of the first `arity` operands, which must have one type.
    pub(super) fn each(
        &mut self,
        inst: &Instruction,
        class: Class,
        arity: usize,
        mut body: impl FnMut(&mut Self, Scalar, &[Value]) -> Value,
    ) -> Result<Values> {
        let (ty, first) = self.of_class(inst, 0, class)?;
        let mut operands = vec![first];
        for index in 1..arity {
            match self.of_class(inst, index, class)? {
                (own, values) if (own, values.len()) == (ty, operands[0].len()) => {
                    operands.push(values)
                }
                _ => return Err(self.wrong_type(inst, index)),
            }
        }
        let element = |index: usize| {
            body(self, ty, &operands.iter().map(|all| all[index]).collect::<Values>())
        };
        Ok((0..operands[0].len()).map(element).collect())
    }

    /// Whether an undefined result of this instruction is a fault, and not one that may go unused.
    fn is_checked(&self, id: Id) -> bool {
        self.optimised.as_ref().is_none_or(|it| it.used.contains(&id))
    }

    /// The IR checks signed operations for overflow, and lets unsigned ones wrap.
    fn wrapping(&mut self, inst: &Instruction, op: ir::Op, arity: usize) -> Result<Values> {
        let is_signed = self.unit.annotations.has(inst.id, Decoration::NoSignedWrap)
            && self.is_checked(inst.id);
        self.each(
            inst,
            if is_signed { Class::Signed } else { Class::Unsigned },
            arity,
            |this, ty, it| this.op(op, ty, it),
        )
    }

    /// A remainder with the sign of the divisor.
    fn modulo(&mut self, remainder: ir::Op, ty: Scalar, operands: &[Value]) -> Value {
        let (rest, divisor) = (self.op(remainder, ty, operands), operands[1]);
        let signs = [rest, divisor].map(|it| self.op_with(ir::Op::Lt, ty, it, 0));
        let differ =
            [self.op(ir::Op::Xor, Scalar::Bool, &signs), self.op_with(ir::Op::Ne, ty, rest, 0)];
        let is_moved = self.op(ir::Op::And, Scalar::Bool, &differ);
        let moved = self.op(ir::Op::Add, with_sign(ty, false), &[rest, divisor]);
        let result = self.op(ir::Op::Select, ty, &[is_moved, moved, rest]);
        if ty.is_float() { self.op(ir::Op::Copysign, ty, &[result, divisor]) } else { result }
    }

    fn shift(&mut self, inst: &Instruction, op: ir::Op, is_signed: bool) -> Result<Values> {
        let (ty, values) =
            self.of_class(inst, 0, if is_signed { Class::Signed } else { Class::Unsigned })?;
        let (count_type, counts) = self.of_class(inst, 1, Class::Unsigned)?;
        ensure!(counts.len() == values.len(), "there must be one count for each element");
        // An optimiser writes `(long)(int)x` as `x << 32 >> 32`.
        if let (Scalar::I64, [count]) = (ty, &counts[..])
            && let Some(count @ 1..=32) = self.bits(*count)
            && let Some(high) = self.high_word(inst.operands[0], 0)
        {
            let wide = self.widen(high, Scalar::I32, Scalar::I64);
            return Ok(one(if count == 32 {
                wide
            } else {
                self.op_with(ir::Op::Shl, Scalar::U64, wide, 32 - count)
            }));
        }
        let shift = |(value, count)| {
            let count = self.cast(count, count_type, ty);
            self.op(op, ty, &[value, count])
        };
        Ok(values.into_iter().zip(counts).map(shift).collect())
    }

    /// The upper half of a 64-bit integer whose lower half is plainly zero.
    fn high_word(&mut self, id: Id, depth: usize) -> Option<Value> {
        let inst = self.unit.binary.definition(id).filter(|_| depth < 4)?;
        match (inst.op, inst.operands) {
            (Op::Constant, &[0, high]) => Some(self.constant(Scalar::U32, high.into())),
            (Op::ShiftLeftLogical, &[value, count])
                if self.unit.binary.literal(count) == Some(32) =>
            {
                let value = *self.available(value)?.values.first()?;
                Some(self.cast(value, Scalar::U64, Scalar::U32))
            }
            (Op::IAdd | Op::ISub, &[a, b]) => {
                let halves = [self.high_word(a, depth + 1)?, self.high_word(b, depth + 1)?];
                Some(self.op(
                    if inst.op == Op::IAdd { ir::Op::Add } else { ir::Op::Sub },
                    Scalar::U32,
                    &halves,
                ))
            }
            _ => None,
        }
    }

    fn widen(&mut self, value: Value, from: Scalar, to: Scalar) -> Value {
        let wide = self.cast(value, from, to);
        if from.bytes() < to.bytes()
            && (from.is_signed() == to.is_signed())
            && (from.is_signed() || to.bytes() == 8)
        {
            self.widened.insert(wide, (value, from));
        }
        wide
    }

    /// The instructions that give a struct of a low word and a high word.
    fn two_words(&mut self, inst: &Instruction) -> Result<Values> {
        use ir::Op::*;
        let op = match inst.op {
            Op::IAddCarry => Add,
            Op::ISubBorrow => Sub,
            _ => Mul,
        };
        let low = self.each(inst, Class::Unsigned, 2, |this, ty, it| this.op(op, ty, it))?;
        let high = self.each(inst, Class::Unsigned, 2, |this, ty, it| {
            let compared = match op {
                Add => [this.op(Add, ty, it), it[0]],
                Sub => [it[0], it[1]],
                _ => return this.op(MulHi, with_sign(ty, inst.op == Op::SMulExtended), it),
            };
            let carries = this.op(Lt, ty, &compared);
            this.cast(carries, Scalar::Bool, ty)
        })?;
        Ok(low.into_iter().chain(high).collect())
    }

    fn select(&mut self, inst: &Instruction) -> Result<Values> {
        let ((_, conditions), ty) = (self.of_class(inst, 0, Class::Bool)?, self.result_type(inst)?);
        if let ([condition], true) =
            (&conditions[..], inst.rest(1).iter().any(|&id| self.is_deferred(id)))
        {
            return self.select_by_branch(inst, *condition);
        }
        let (yes, no) = (self.typed(inst, 1, ty)?, self.typed(inst, 2, ty)?);
        ensure!(
            [1, yes.len()].contains(&conditions.len()),
            "there must be one condition, or one for each element"
        );
        let choose = |(index, scalar): (usize, Scalar)| {
            self.op(
                ir::Op::Select,
                scalar,
                &[conditions[index % conditions.len()], yes[index], no[index]],
            )
        };
        Ok(ty.scalars().enumerate().map(choose).collect())
    }

    /// Computes only the side that is taken.
    fn select_by_branch(&mut self, inst: &Instruction, condition: Value) -> Result<Values> {
        let ty = self.result_type(inst)?;
        let result = self.hidden(ty)?;
        let [then, otherwise, done] = [(); 3].map(|()| self.builder.new_block());
        self.builder.terminate(Terminator::Branch { condition, then, otherwise });
        for (block, side) in [(then, 1), (otherwise, 2)] {
            self.builder.block = block;
            let values = self.typed(inst, side, ty)?;
            self.store_hidden(result, ty, &values);
            self.builder.terminate(Terminator::Jump(done));
        }
        self.builder.block = done;
        Ok(self.load_hidden(result, ty))
    }

    pub(super) fn conversion(&mut self, inst: &Instruction) -> Result<Option<Values>> {
        use Class::*;
        let (from, to) = match inst.op {
            Op::ConvertFToU => (Float, Unsigned),
            Op::ConvertFToS => (Float, Signed),
            Op::ConvertSToF => (Signed, Float),
            Op::ConvertUToF => (Unsigned, Float),
            Op::FConvert => (Float, Float),
            Op::UConvert | Op::ConvertPtrToU | Op::ConvertUToPtr => (Unsigned, Unsigned),
            Op::SConvert => (Signed, Signed),
            Op::SatConvertSToU => (Signed, Unsigned),
            Op::SatConvertUToS => (Unsigned, Signed),
            Op::Bitcast => return self.bitcast(inst).map(Some),
            _ => return Ok(None),
        };
        let annotations = &self.unit.annotations;
        let target = to
            .view(self.result_shape(inst)?.0)
            .ok_or_else(|| error!("{} cannot give this type", inst.name()))?;
        let usual = if to == Float { Rounding::NearestEven } else { Rounding::TowardZero };
        let mode = annotations
            .value(inst.id, Decoration::FPRoundingMode)
            .filter(|_| from == Float || to == Float);
        let rounding = mode.map_or(Ok(usual), rounding)?;
        // Saturating gives the value that a plain conversion does, without its fault.
        let saturate = to != Float
            && (annotations.has(inst.id, Decoration::SaturatedConversion)
                || matches!(inst.op, Op::SatConvertSToU | Op::SatConvertUToS)
                || from == Float && !self.is_checked(inst.id));
        let convert = ir::Op::Convert(Conversion { to: target, saturate, rounding });
        let apply = |this: &mut Self, ty, it: &[Value]| match () {
            () if ty == target => it[0],
            () if from == to && to != Float && !saturate => this.widen(it[0], ty, target),
            () => this.op(convert, ty, it),
        };
        self.each(inst, from, 1, apply).map(Some)
    }

    fn bitcast(&mut self, inst: &Instruction) -> Result<Values> {
        let ((to, count), (from, values)) = (self.result_shape(inst)?, self.numbers(inst, 0)?);
        if width(from) == width(to) {
            return Ok(values);
        }
        let bytes = |scalar: Scalar, count: usize| width(scalar) as usize * count;
        ensure!(
            bytes(from, values.len()) == bytes(to, count.into()),
            "the two types must have one size"
        );
        // Through memory, each byte keeps its own state of being set.
        let (source, target) = (self.operand(inst, 0)?.ty, self.result_type(inst)?);
        let address = self.hidden(if source.size < target.size { target } else { source })?;
        self.store_hidden(address, source, &values);
        Ok(self.load_hidden(address, target))
    }
}
