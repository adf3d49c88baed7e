//! Pairings of an image function, a format and a sampler whose result is undefined.

use oclemu_image::{Mismatch, Sampler};
use oclemu_ir::{ImageOp, Scalar};
use oclemu_lanes::Mask;
use oclemu_plan::{Plan, Step, StepKind};

use super::{Checker, Context, Fault};
use crate::machine::{Machine, Shadow};
use crate::{Checks, Kind, Pointer};

#[derive(Clone, Default)]
pub struct Pairings;

impl Checker for Pairings {
    fn inspects(checks: Checks, _: &Plan, step: &Step) -> bool {
        checks.has(Kind::UndefinedImageUse)
            && matches!(step.kind, StepKind::Image(op) if !matches!(op, ImageOp::Query(_)))
    }

    fn before_step(&mut self, cx: &mut Context, step: &Step) {
        let execution = cx.execution;
        let (StepKind::Image(op), true) =
            (step.kind, Self::inspects(execution.options.checks, execution.plan(), step))
        else {
            return;
        };
        let (channel, coordinate) = match op {
            ImageOp::Sample { coordinate, channel } => (channel, Some(coordinate)),
            ImageOp::Read { channel } | ImageOp::Write { channel } => (channel, None),
            ImageOp::Query(_) | ImageOp::ReadBytes(_) | ImageOp::WriteBytes(_) => return,
        };
        let inputs = &step.operands[..1 + usize::from(coordinate.is_some())];
        let fault = |machine: &Machine, lane| {
            let image = Pointer(machine.get(inputs[0], lane)).tag();
            let sampled = |ty| (Sampler(machine.get(inputs[1], lane) as u32), ty == Scalar::F32);
            let format = execution.allocation(image).image?.format;
            let mismatch = Mismatch::find(format, channel, coordinate.map(sampled))?;
            let is_sure = inputs.iter().all(|&input| machine.shadow(input, lane) == Shadow::SET);
            is_sure.then_some(Fault::ImagePairing { image, op, mismatch })
        };
        let active = cx.machine.active();
        let lanes: Mask = if inputs.iter().all(|&input| cx.machine.is_uniform(input)) {
            if active.lanes().next().and_then(|lane| fault(cx.machine, lane)).is_none() {
                return;
            }
            active
        } else {
            active.lanes().filter(|&lane| fault(cx.machine, lane).is_some()).collect()
        };
        cx.report(Kind::UndefinedImageUse, &lanes, |machine, lane| {
            fault(machine, lane).unwrap_or(Fault::NotAnImage)
        });
    }
}
