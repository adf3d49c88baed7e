//! Operations that have no defined result.

use oclemu_lanes::Mask;
use oclemu_plan::{Step, StepKind};

use super::{Context, Fault};
use crate::Kind;
use crate::machine::Shadow;

/// Comes after the step, in lanes that had these operands.
pub fn report(
    cx: &mut Context,
    step: &Step,
    fault: oclemu_arith::Fault,
    lanes: &Mask,
    operands: [u64; 3],
) {
    let kind = match fault {
        oclemu_arith::Fault::DivisionByZero => Kind::DivisionByZero,
        oclemu_arith::Fault::SignedOverflow => Kind::SignedOverflow,
        oclemu_arith::Fault::FloatToInt => Kind::FloatToInt,
    };
    let (StepKind::Op(op, ty), Some(lane), true) =
        (step.kind, lanes.first(), cx.execution.checks(kind))
    else {
        return;
    };
    // The result already has the shadow of the operands. Unset ones are not at fault yet.
    if cx.machine.shadow(step.results[0], lane) == Shadow::SET {
        cx.report(kind, lanes, |_, _| Fault::Arithmetic { fault, op, ty, operands });
        cx.taint_results(lanes);
    }
}
