//! Follows unset values through registers and memory, byte by byte.
//!
//! Copying one, or computing on it, is no fault. It becomes a finding when it decides a branch or
//! an address, or when it lands in global memory as a scalar or as the result of a computation.

mod rules;

use oclemu_arith::{Op, Scalar};
use oclemu_ir::{AddressSpace, AtomicOp};
use oclemu_lanes::Mask;
use oclemu_plan::{Memory, Register, Step, StepKind};

use super::fault::Usage;
use super::tally::Cause;
use super::{Context, Fault};
use crate::machine::{Machine, Partition, Shadow};
use crate::{Kind, Tag};

/// Comes before a step that may read or overwrite a shadow. Accesses and collectives see to their
/// own operands.
#[inline(never)]
pub fn follow(cx: &mut Context, step: &Step) {
    let shadows = &mut cx.machine.running.shadows;
    if !step.operands.iter().any(|&operand| shadows.has(operand)) {
        return match step.kind {
            StepKind::Move { masked: true } if shadows.has(step.results[0]) => {
                let active = cx.machine.running.active.mask();
                shadows.set_lanes(step.results[0], &active, Shadow::SET)
            }
            _ => step.results.iter().for_each(|&result| shadows.reset(result)),
        };
    }
    let active = cx.machine.active();
    let derived = match step.kind {
        StepKind::Op(op, ty) | StepKind::Address(op, ty) => derive(cx, step, op, ty, &active),
        StepKind::Move { .. } | StepKind::IsInSpace(_) => {
            cx.machine.running.shadows.joined(&step.operands[..1], &active)
        }
        kind => {
            let usage = match kind {
                StepKind::Branch { .. } => Some(Usage::Branch),
                StepKind::AsyncCopy { .. } | StepKind::WaitEvent => Some(Usage::AsyncCopy),
                StepKind::Printf(_) => Some(Usage::Printed),
                _ => None,
            };
            match usage.map(|usage| (usage, check_use(cx, &active, &step.operands, usage))) {
                None | Some((Usage::Printed, _)) => {}
                Some((_, lanes)) => cx.faults.mute(lanes),
            }
            Partition::new()
        }
    };
    let shadows = &mut cx.machine.running.shadows;
    if step.kind != (StepKind::Move { masked: true }) {
        step.results.iter().for_each(|&result| shadows.reset(result));
    }
    if let Some(&result) = step.results.first() {
        shadows.copy_lanes(result, &active, &derived);
    }
}

/// The shadows of an operation's result. Lanes are taken singly only where their values matter.
fn derive(cx: &Context, step: &Step, op: Op, ty: Scalar, active: &Mask) -> Partition {
    let machine: &Machine = cx.machine;
    let gather = |all: &mut [Shadow; 3], index: usize, shadow| all[index] = shadow;
    let mut derived = Partition::new();
    let mut add = |shadow, lanes: Mask| match derived.iter_mut().find(|(other, _)| *other == shadow)
    {
        Some((_, others)) => *others |= lanes,
        None => derived.push((shadow, lanes)),
    };
    for (shadows, mut lanes) in machine.running.shadows.partition(&step.operands, active, gather) {
        let deciding = rules::deciding_operands(op, ty, shadows);
        while let Some(lane) = lanes.first() {
            let values = machine.operands(step, lane);
            let mut alike = lanes;
            for index in deciding.clone().filter(|&index| !machine.is_uniform(step.operands[index]))
            {
                // A condition has two values. Other operands may have as many as there are lanes.
                alike = if op == Op::Select {
                    let reg = cx.execution.code.reg(step.operands[index]);
                    machine.running.registers.lanes_equal(reg, values[index], &alike)
                } else {
                    Mask::of(lane)
                };
            }
            add(
                rules::result(op, ty, std::array::from_fn(|index| (values[index], shadows[index]))),
                alike,
            );
            lanes = lanes - alike;
        }
    }
    derived
}

/// Reports the unset values in these registers. Returns the lanes that have an unset or tainted one.
fn check_use(cx: &mut Context, lanes: &Mask, registers: &[Register], usage: Usage) -> Mask {
    let mut doubtful = Mask::EMPTY;
    for (shadow, lanes) in cx.machine.running.shadows.joined(registers, lanes) {
        if shadow.is_tainted() || cx.execution.checks(Kind::Uninitialized) {
            doubtful |= lanes;
            report(cx, &lanes, shadow, usage);
        }
    }
    doubtful
}

/// Returns the lanes whose address is not to be trusted.
pub fn check_address(cx: &mut Context, step: &Step) -> Mask {
    check_use(cx, &cx.machine.active(), &step.operands[..Memory::PATTERN], Usage::Address)
}

/// Returns the lanes whose position in an image is not to be trusted.
pub fn check_coordinates(cx: &mut Context, coordinates: &[Register]) -> Mask {
    check_use(cx, &cx.machine.active(), coordinates, Usage::ImagePosition)
}

/// These lanes store a value with this shadow. Returns the shadow that it takes along.
pub fn check_stored(
    cx: &mut Context,
    lanes: &Mask,
    shadow: Shadow,
    target: Tag,
    is_aggregate: bool,
) -> Shadow {
    if cx.execution.allocation(target).space != AddressSpace::Global
        || !shadow.is_unset()
        || is_aggregate && !shadow.is_computed()
    {
        return shadow;
    }
    report(cx, lanes, shadow, Usage::StoredIn(target));
    if cx.execution.checks(Kind::Uninitialized) { Shadow::TAINTED } else { shadow }
}

/// Returns the shadow of what an atomic leaves in memory.
pub fn check_atomic(
    cx: &mut Context,
    lane: usize,
    operand: Register,
    target: Tag,
    op: AtomicOp,
    old: Shadow,
) -> Shadow {
    let lanes = Mask::of(lane);
    let new = check_stored(cx, &lanes, cx.machine.shadow(operand, lane), target, false);
    if !matches!(op, AtomicOp::Update(_) | AtomicOp::CompareExchange) {
        return new;
    }
    if cx.execution.allocation(target).space == AddressSpace::Global {
        report(cx, &lanes, old, Usage::AtomicUpdate);
    }
    new.join(old).computed()
}

fn report(cx: &mut Context, lanes: &Mask, shadow: Shadow, usage: Usage) {
    if shadow.is_unset() {
        let origin = shadow.origin();
        let key = (Kind::Uninitialized, Cause::Origin(origin));
        cx.report_at(cx.machine.site(), key, lanes, |_, _| Fault::Unset { origin, usage });
    }
}
