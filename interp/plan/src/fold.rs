//! Rewrites of single nodes. Each keeps the result bit for bit, and keeps every finding.

use oclemu_ir::{AddressSpace, Op, Scalar, Value, Values, bits_from_bytes};

use crate::expressions::padded;
use crate::graph::{Invariant, Kind, Node, Width};
use crate::simplify::Simplifier;
use crate::{Action, StepKind};

impl Simplifier<'_, '_> {
    /// A value that can stand for a pure node's result. May also reorder the operands.
    pub fn fold(&mut self, node: &mut Node) -> Option<Value> {
        match node.kind {
            Kind::Offset { index, scale } => {
                let bytes =
                    index.extend(self.graph.as_constant(node.operands[1])?).wrapping_mul(scale);
                self.displace(node.operands[0], bytes)
            }
            Kind::Step(StepKind::Address(op, ty)) => {
                let [a, b, c] =
                    padded(&node.operands).map(|operand| self.graph.as_constant(operand));
                Some(self.graph.constant(oclemu_arith::evaluate(op, ty, [a?, b?, c?]).0))
            }
            Kind::Step(StepKind::Op(op, ty)) if self.graph.settings.optimizes() => {
                // Two constants keep their order, as a finding may show them.
                if commutes(op)
                    && !ty.is_float()
                    && self.graph.as_constant(node.operands[0]).is_some()
                    && self.graph.as_constant(node.operands[1]).is_none()
                {
                    node.operands.swap(0, 1);
                }
                let operands = padded(&node.operands);
                self.fold_op(op, ty, operands).or_else(|| self.narrow(op, ty, operands))
            }
            _ => None,
        }
    }

    /// What a load from a `constant` table gives, if it stays inside it.
    pub fn fold_load(&mut self, node: &Node) -> Option<Values> {
        let memory = node.kind.memory().filter(|memory| memory.action == Action::Load)?;
        let Invariant::Global(global, offset) = self.graph.as_invariant(node.operands[0])? else {
            return None;
        };
        let global = &self.graph.module.globals[global.index()];
        let is_direct =
            node.operands[1..3].iter().all(|&part| self.graph.as_constant(part) == Some(0))
                && memory.displacement == 0;
        let is_table = global.space == AddressSpace::Constant && global.pointers.is_empty();
        if !self.graph.settings.optimizes()
            || !is_direct
            || !is_table
            || offset % i64::from(memory.access.align.max(1)) != 0
        {
            return None;
        }
        let bytes =
            global.bytes.get(usize::try_from(offset).ok()?..)?.get(..memory.bytes() as usize)?;
        let scalars = bytes.chunks(memory.access.ty.bytes() as usize);
        let bits = scalars.map(bits_from_bytes);
        Some(bits.map(|bits| self.graph.constant(bits)).collect())
    }

    pub fn is_needless(&self, node: &Node) -> bool {
        let Kind::Step(StepKind::CheckSubscript { index, length }) = node.kind else {
            return false;
        };
        let range = self.range(node.operands[0], index);
        range.low >= 0 && range.high < length.into()
    }

    fn displace(&mut self, pointer: Value, bytes: i64) -> Option<Value> {
        let moved = match self.graph.as_invariant(pointer) {
            _ if bytes == 0 => return Some(pointer),
            Some(Invariant::Object(object, offset)) => {
                Invariant::Object(object, offset.wrapping_add(bytes))
            }
            Some(Invariant::Global(global, offset)) => {
                Invariant::Global(global, offset.wrapping_add(bytes))
            }
            _ => return None,
        };
        Some(self.graph.invariant(moved, Width::Wide))
    }

    fn fold_op(&mut self, op: Op, ty: Scalar, operands: [Value; 3]) -> Option<Value> {
        let [a, b, c] = operands;
        match operands.map(|operand| self.graph.as_constant(operand)) {
            [Some(a), Some(b), Some(c)] => {
                let (bits, fault) = oclemu_arith::evaluate(op, ty, [a, b, c]);
                let may_report = fault.is_some() || op.result(ty).is_float();
                (!(may_report && self.graph.is_checked(op, ty))).then(|| self.graph.constant(bits))
            }
            [Some(condition), ..] if op == Op::Select => Some(if condition != 0 { b } else { c }),
            _ if ty.is_float() => None,
            [_, Some(constant), _] => self.fold_with_constant(op, ty, a, constant),
            _ => match op {
                Op::Convert(conversion) if !conversion.saturate && !conversion.to.is_float() => {
                    self.fold_cast(a, ty, conversion.to)
                }
                _ => None,
            },
        }
    }

    fn fold_with_constant(&mut self, op: Op, ty: Scalar, a: Value, constant: u64) -> Option<Value> {
        let unsigned = ty.unsigned();
        let shift = u64::from(constant.trailing_zeros());
        let is_power = constant.is_power_of_two() && (!ty.is_signed() || ty.extend(constant) > 0);
        Some(match op {
            Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::Shr if constant == 0 => a,
            Op::Mul | Op::Div if constant == 1 => a,
            Op::Mul | Op::And if constant == 0 => self.graph.constant(0),
            Op::Mul if is_power && !self.graph.is_checked(op, ty) && ty.bytes() == 8 => {
                self.with_constant(Op::Shl, unsigned, a, shift)
            }
            Op::Div if is_power && !ty.is_signed() => self.with_constant(Op::Shr, ty, a, shift),
            Op::Rem if is_power && !ty.is_signed() => {
                self.with_constant(Op::And, ty, a, constant - 1)
            }
            // These wait for the ranges, which may show that the dividend is not negative.
            Op::Div | Op::Rem if self.ranges.is_none() => return None,
            Op::Div if is_power => {
                // A negative dividend is rounded toward zero by adding `constant - 1` first.
                let bits = u64::from(ty.bytes()) * 8;
                let sign =
                    if shift == 1 { a } else { self.with_constant(Op::Shr, ty, a, bits - 1) };
                let bias = self.with_constant(Op::Shr, unsigned, sign, bits - shift);
                let biased = self.emit(Kind::op(Op::Add, unsigned), &[a, bias]);
                self.with_constant(Op::Shr, ty, biased, shift)
            }
            Op::Rem if is_power => {
                let quotient = self.with_constant(Op::Div, ty, a, constant);
                let multiple = self.with_constant(Op::Shl, unsigned, quotient, shift);
                self.emit(Kind::op(Op::Sub, unsigned), &[a, multiple])
            }
            Op::Ne if constant == 0 => self.as_bool(a, ty)?,
            Op::Eq if constant == 0 => {
                let condition = self.as_bool(a, ty)?;
                self.emit(Kind::op(Op::Not, Scalar::Bool), &[condition])
            }
            _ => return None,
        })
    }

    fn fold_cast(&mut self, value: Value, from: Scalar, to: Scalar) -> Option<Value> {
        if to == Scalar::Bool {
            return self.as_bool(value, from);
        }
        if from.bytes() == to.bytes() {
            return Some(value);
        }
        // Two casts are one if the second keeps only bits that the first made, or extends alike.
        let (inner, original, _) = self.expressions.integer_cast(value)?;
        let widened = original.bytes() < from.bytes();
        let extends_alike = widened && (from.is_signed() || !original.is_signed());
        (to.bytes() < from.bytes() || extends_alike)
            .then(|| self.emit(Kind::op(Op::cast(to), original), &[inner]))
    }

    /// The `bool` that an integer was made from.
    fn as_bool(&self, value: Value, ty: Scalar) -> Option<Value> {
        match self.expressions.integer_cast(value) {
            _ if ty == Scalar::Bool => Some(value),
            Some((inner, Scalar::Bool, _)) => Some(inner),
            _ => None,
        }
    }

    fn with_constant(&mut self, op: Op, ty: Scalar, value: Value, constant: u64) -> Value {
        let constant = self.graph.constant(constant);
        self.emit(Kind::op(op, ty), &[value, constant])
    }
}

fn commutes(op: Op) -> bool {
    matches!(
        op,
        Op::Add | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Eq | Op::Ne | Op::Min | Op::Max
    )
}
