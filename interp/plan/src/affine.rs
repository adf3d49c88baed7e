//! Rewrites an index as a uniform value plus a varying one, in wrapping arithmetic.
//!
//! In `(y0 + ly) * width + x0 + lx` the varying part, `ly * width + lx`, is the same in every batch
//! and in every iteration, so its pattern is worked out once.

use oclemu_ir::{Op, Scalar, Value};

use crate::StepKind;
use crate::address::AddressSplitter;

const MAX_DEPTH: u32 = 6;

impl AddressSplitter<'_, '_> {
    /// The uniform part of a varying value, if it has one, and the rest.
    pub fn separate(&mut self, value: Value, ty: Scalar) -> (Option<Value>, Value) {
        let depth = if self.graph.settings.optimizes() { MAX_DEPTH } else { 0 };
        self.separate_within(value, ty.unsigned(), depth)
    }

    fn separate_within(&mut self, value: Value, ty: Scalar, depth: u32) -> (Option<Value>, Value) {
        let parts = if depth > 0 { self.take_apart(value, ty, depth - 1) } else { None };
        parts.map_or((None, value), |(uniform, varying)| (Some(uniform), varying))
    }

    fn take_apart(&mut self, value: Value, ty: Scalar, depth: u32) -> Option<(Value, Value)> {
        // An overflow taints the result, and the access must see that.
        if self.graph.must_run(self.expressions.get(value)?.0) {
            return None;
        }
        if let Some((inner, from, _)) = self.expressions.integer_cast(value) {
            // Narrowing keeps a wrapping sum. Widening keeps only one that cannot wrap: an id.
            let is_id = self
                .expressions
                .get(inner)
                .is_some_and(|(kind, [first, ..])| self.graph.is_global_id(kind, first));
            let (uniform, varying) = if is_id || from.bytes() > ty.bytes() {
                self.separate_within(inner, from.unsigned(), depth)
            } else {
                return None;
            };
            let [uniform, varying] = [uniform?, varying]
                .map(|part| self.emit(StepKind::Address(Op::cast(ty), from), &[part]));
            return Some((uniform, varying));
        }
        let (op, _, [a, b, _]) = self
            .expressions
            .op(value)
            .filter(|&(_, at, _)| !at.is_float() && at.bytes() == ty.bytes())?;
        let (a, b) = if matches!(op, Op::Add | Op::Mul) && !self.divergence.varies(a) {
            (b, a)
        } else {
            (a, b)
        };
        let kind = StepKind::Address(op, ty);
        match (op, self.divergence.varies(a), self.divergence.varies(b)) {
            (Op::Mul | Op::Shl, true, false) => {
                let (uniform, varying) = self.separate_within(a, ty, depth);
                Some((self.emit(kind, &[uniform?, b]), self.emit(kind, &[varying, b])))
            }
            (Op::Add | Op::Sub, ..) => {
                let [(a_uniform, a_varying), (b_uniform, b_varying)] = [a, b].map(|operand| {
                    if !self.divergence.varies(operand) {
                        return (Some(operand), None);
                    }
                    let (uniform, varying) = self.separate_within(operand, ty, depth);
                    (uniform, Some(varying))
                });
                Some((
                    self.combine(op, ty, a_uniform, b_uniform)?,
                    self.combine(op, ty, a_varying, b_varying)?,
                ))
            }
            _ => None,
        }
    }

    /// Adds or subtracts, where `None` is zero.
    fn combine(&mut self, op: Op, ty: Scalar, a: Option<Value>, b: Option<Value>) -> Option<Value> {
        let Some(b) = b else { return a };
        if a.is_none() && op == Op::Add {
            return Some(b);
        }
        let a = a.unwrap_or_else(|| self.graph.constant(0));
        Some(self.emit(StepKind::Address(op, ty), &[a, b]))
    }
}
