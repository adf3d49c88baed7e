//! The birth of a NaN or an infinity from finite values.

use oclemu_arith::{Op, evaluate};
use oclemu_lanes::Mask;
use oclemu_plan::{Plan, Step, StepKind};

use super::{Checker, Context, Fault};
use crate::machine::{Machine, Shadow};
use crate::{Checks, Kind};

#[derive(Clone, Default)]
pub struct NotFinite;

impl Checker for NotFinite {
    fn inspects(checks: Checks, _: &Plan, step: &Step) -> bool {
        let StepKind::Op(op, ty) = step.kind else { return false };
        checks.has(Kind::Nan) && ty.is_float() && op.result(ty).is_float() && op != Op::Select
    }

    fn before_step(&mut self, cx: &mut Context, step: &Step) {
        let (StepKind::Op(op, ty), true) =
            (step.kind, Self::inspects(cx.execution.options.checks, cx.execution.plan(), step))
        else {
            return;
        };
        let result = |machine: &Machine, lane| {
            op.result(ty).to_f64(evaluate(op, ty, machine.operands(step, lane)).0)
        };
        let is_ordinary = |lane, (index, &register)| {
            let ty = op.operand(ty, index);
            cx.machine.shadow(register, lane) == Shadow::SET
                && (!ty.is_float() || ty.to_f64(cx.machine.get(register, lane)).is_finite())
        };
        let gives_birth = |&lane: &usize| {
            !result(cx.machine, lane).is_finite()
                && step.operands.iter().enumerate().all(|operand| is_ordinary(lane, operand))
        };
        let lanes: Mask = cx.machine.active().lanes().filter(gives_birth).collect();
        cx.report(Kind::Nan, &lanes, |machine, lane| {
            let operands = machine.operands(step, lane)[..step.operands.len()].to_vec();
            Fault::NotFinite { op, ty, operands, is_nan: result(machine, lane).is_nan() }
        });
    }
}
