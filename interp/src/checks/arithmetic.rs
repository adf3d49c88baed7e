//! Operations that have no defined result.

use oclemu_arith::{Op, Rule};
use oclemu_lanes::Mask;
use oclemu_plan::{Step, StepKind};

use super::{Context, Fault};
use crate::machine::Shadow;
use crate::{Kind, Level};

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
        oclemu_arith::Fault::BrokenRule if is_about_finite_math(step) => Kind::FiniteMath,
        oclemu_arith::Fault::BrokenRule => Kind::Domain,
    };
    let (StepKind::Op(op, ty), Some(lane), true) =
        (step.kind, lanes.first(), cx.execution.checks(kind))
    else {
        return;
    };
    // The result already has the shadow of the operands. Unset ones are not at fault yet.
    if cx.machine.shadow(step.results[0], lane) != Shadow::SET {
        return;
    }
    let mut lanes = *lanes;
    if kind == Kind::FiniteMath {
        // The work-item's later infinities and NaNs most likely come from its first.
        let known = cx.faults.not_finite.get_or_insert_default();
        (lanes, **known) = (lanes - **known, lanes | **known);
    }
    cx.report(kind, &lanes, |_, _| Fault::Arithmetic { fault, op, ty, operands });
    if kind.level() == Level::Finding {
        cx.taint_results(&lanes);
    }
}

fn is_about_finite_math(step: &Step) -> bool {
    matches!(step.kind, StepKind::Op(Op::Check(Rule::Finite), _))
}
