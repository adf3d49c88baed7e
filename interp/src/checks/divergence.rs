//! A barrier or a collective that only part of its team reaches, or that it reaches with different
//! arguments.

use oclemu_ir::Team;
use oclemu_lanes::Mask;
use oclemu_plan::{Register, Step, StepKind};

use super::fault::{TeamStep, Whereabouts};
use super::{Context, Fault};
use crate::Kind;
use crate::code::Code;
use crate::machine::{LaneSet, Machine};

/// `members` are the lanes of a team of which only some are active.
pub fn report(cx: &mut Context, team: Team, members: Mask) {
    let (present, code) = (members & cx.machine.active(), &*cx.execution.code);
    let Some(absent) = (members - present).first() else { return };
    report_team(cx, members, present, |machine, step| Fault::PartialTeam {
        team,
        step,
        present: present.count(),
        members: members.count(),
        absent: (machine.geometry.global_id(absent), whereabouts(code, machine, absent)),
    });
}

/// Reports each team whose active lanes differ in these operands of the current step.
pub fn check_alike(cx: &mut Context, team: Team, operands: &[Register]) {
    if operands.iter().all(|&operand| cx.machine.is_uniform(operand)) {
        return;
    }
    for lanes in cx.machine.geometry.teams(team) {
        let members = Mask::range(lanes) & cx.machine.active();
        let Some(first) = members.first() else { continue };
        let alike = operands.iter().fold(members, |alike, &operand| {
            let (reg, registers) = (cx.execution.code.reg(operand), &cx.machine.running.registers);
            registers.lanes_equal(reg, registers.get(reg, first), &alike)
        });
        if alike != members {
            report_team(cx, members, members - alike, |machine, step| Fault::UnequalArguments {
                team,
                step,
                first: machine.geometry.global_id(first),
            });
        }
    }
}

/// Reports these lanes of a team, after which its group reports nothing more.
fn report_team(
    cx: &mut Context,
    members: Mask,
    lanes: Mask,
    fault: impl FnOnce(&Machine, TeamStep) -> Fault,
) {
    let (kind, step) = match cx.machine.step().kind {
        StepKind::Barrier(_) => (Kind::BarrierDivergence, TeamStep::Barrier),
        StepKind::AsyncCopy { .. } => (Kind::AsyncCopy, TeamStep::AsyncCopy),
        StepKind::WaitEvent => (Kind::AsyncCopy, TeamStep::Wait),
        _ => (Kind::BarrierDivergence, TeamStep::Collective),
    };
    // A lane that branched on a bad value may be absent for that reason alone.
    if cx.faults.unmuted(members) == members {
        cx.report(kind, &lanes, |machine, _| fault(machine, step));
    }
    if let (Some(lane), true) = (members.first(), cx.execution.checks(kind)) {
        let geometry = &cx.machine.geometry;
        cx.faults.mute(Mask::range(geometry.group(geometry.group_of(lane))));
    }
}

fn whereabouts(code: &Code, machine: &Machine, lane: usize) -> Whereabouts {
    let plan = &code.plan;
    let mut positions = machine.lane_sets().flat_map(LaneSet::positions);
    let Some((mut pc, _)) = positions.find(|(_, lanes)| lanes.has(lane)) else {
        return Whereabouts::Finished;
    };
    // The last branch that leads past the barrier, or past a call that led to it.
    let parting = machine.running.call_chain(code).find_map(|here| {
        let leads_away = |step: &&Step| match step.kind {
            StepKind::Branch { then, otherwise, .. } => {
                then.max(otherwise) > here || then == pc || otherwise == pc
            }
            _ => false,
        };
        let start = plan.routines[plan.routine_at(here).index()].steps.start;
        plan.steps[start as usize..here as usize].iter().rfind(leads_away)
    });
    if let Some(branch) = parting {
        return Whereabouts::Parted(branch.site);
    }
    while let StepKind::Jump { target } = plan.steps[pc as usize].kind {
        pc = target;
    }
    Whereabouts::At(plan.steps[pc as usize].site)
}
