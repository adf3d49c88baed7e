//! Operations that have no defined result, and the birth of a NaN or an infinity.

use oclemu_arith::{Fault, Op, Scalar, evaluate};
use oclemu_lanes::Mask;
use oclemu_plan::{Step, StepKind};

use super::names::number;
use super::tally::Description;
use super::unset::Shadow;
use crate::{Batch, Kind};

impl Batch {
    /// Comes after the step, in lanes that had these operands.
    pub(crate) fn report_arithmetic(
        &mut self,
        step: &Step,
        fault: Fault,
        lanes: Mask,
        operands: [u64; 3],
    ) {
        let kind = match fault {
            Fault::DivisionByZero => Kind::DivisionByZero,
            Fault::SignedOverflow => Kind::SignedOverflow,
            Fault::FloatToInt => Kind::FloatToInt,
        };
        let (StepKind::Op(op, ty), Some(lane), true) =
            (step.kind, lanes.first(), self.execution.checks(kind))
        else {
            return;
        };
        // The result already has the shadow of the operands. Unset ones are not at fault yet.
        if self.strand.shadows.get(step.results[0], lane) != Shadow::SET {
            return;
        }
        self.report(kind, self.this_line(), lanes, |batch, _| {
            let source = batch.execution.module().sources.snippet(batch.execution.span(step.site));
            let (sum, to) = (spell(op, ty, operands), op.result(ty).name());
            let (message, help) = match fault {
                Fault::DivisionByZero => (
                    format!("`{source}` divides by zero: {sum}"),
                    "Devices differ in what an integer division by zero gives.".into(),
                ),
                Fault::SignedOverflow => (
                    format!("`{source}` overflows: {sum} does not fit in `{to}`"),
                    "Signed overflow is undefined. Compute in a wider type, or in an unsigned one \
                     to wrap around."
                        .into(),
                ),
                Fault::FloatToInt => (
                    format!(
                        "`{source}` converts {} to `{to}`, which cannot hold it",
                        number(ty, operands[0])
                    ),
                    format!(
                        "Devices differ in what that gives. `convert_{to}_sat` clamps, and turns \
                         NaN into 0."
                    ),
                ),
            };
            Description { message, help: vec![help], ..Description::default() }
        });
        self.strand.shadows.set(step.results[0], lane, Shadow::TAINTED);
    }

    /// Comes before the step.
    pub(crate) fn check_nan(&mut self, step: &Step) {
        let StepKind::Op(op, ty) = step.kind else { return };
        if !ty.is_float() || !op.result(ty).is_float() || op == Op::Select {
            return;
        }
        let result = |batch: &Self, lane| {
            op.result(ty).to_f64(evaluate(op, ty, batch.operands(step, lane)).0)
        };
        let is_ordinary = |lane, index, register| {
            let ty = op.operand(ty, index);
            self.strand.shadows.get(register, lane) == Shadow::SET
                && (!ty.is_float() || ty.to_f64(self.get(register, lane)).is_finite())
        };
        let gives_birth = |&lane: &usize| {
            !result(self, lane).is_finite()
                && step
                    .operands
                    .iter()
                    .enumerate()
                    .all(|(index, &register)| is_ordinary(lane, index, register))
        };
        let lanes: Mask = self.active().lanes().filter(gives_birth).collect();
        if !lanes.is_empty() {
            self.report(Kind::Nan, self.this_line(), lanes, |batch, lane| {
                let source =
                    batch.execution.module().sources.snippet(batch.execution.span(step.site));
                let outcome = if result(batch, lane).is_nan() { "a NaN" } else { "an infinity" };
                let message = format!(
                    "`{source}` makes {outcome} from finite values: {}",
                    spell(op, ty, &batch.operands(step, lane)[..step.operands.len()])
                );
                Description { message, ..Description::default() }
            });
        }
    }
}

/// An operation with its values, such as `7 / 0`.
fn spell(op: Op, ty: Scalar, operands: impl AsRef<[u64]>) -> String {
    let values: Vec<_> = operands
        .as_ref()
        .iter()
        .enumerate()
        .map(|(index, &bits)| number(op.operand(ty, index), bits))
        .collect();
    match (op, &values[..]) {
        (Op::Add, [a, b, ..]) => format!("{a} + {b}"),
        (Op::Sub, [a, b, ..]) => format!("{a} - {b}"),
        (Op::Mul, [a, b, ..]) => format!("{a} * {b}"),
        (Op::Div, [a, b, ..]) => format!("{a} / {b}"),
        (Op::Rem, [a, b, ..]) => format!("{a} % {b}"),
        (Op::Neg, [a, ..]) => format!("-({a})"),
        (Op::MulAdd | Op::Fma, [a, b, c]) => format!("{a} * {b} + {c}"),
        (Op::Convert(conversion), [a, ..]) => format!("({}){a}", conversion.to.name()),
        _ => format!("{}({})", format!("{op:?}").to_lowercase(), values.join(", ")),
    }
}
