//! A barrier or a collective that only part of its team reaches, or that it reaches with different
//! arguments.

use oclemu_ir::Team;
use oclemu_lanes::Mask;
use oclemu_plan::{Register, SiteId, StepKind};

use super::tally::Description;
use crate::words::{counted, work_item};
use crate::{Batch, Kind, Note};

fn noun(team: Team) -> &'static str {
    if team == Team::Group { "work-group" } else { "sub-group" }
}

impl Batch {
    /// `members` are the lanes of a team of which only some are active.
    pub(crate) fn report_divergence(&mut self, team: Team, members: Mask) {
        let (present, absent) = (members & self.active(), members - self.active());
        let (kind, what) = self.team_step();
        // A lane that branched on a bad value may be absent for that reason alone.
        if self.faults.unmuted(members) == members {
            self.report(kind, self.this_line(), present, |batch, _| {
                let noun = noun(team);
                let verb = if present.count() == 1 { "reaches" } else { "reach" };
                let message = format!(
                    "only {} of the {noun}'s {} {verb} this {what}",
                    present.count(),
                    counted(members.count() as u64, "work-item")
                );
                let help = format!(
                    "All work-items of a {noun} must reach the same {what}, through the same \
                     calls and in the same iteration of every loop."
                );
                Description { message, related: batch.whereabouts(absent), help: vec![help] }
            });
        }
        self.mute_group(kind, members);
    }

    /// The kind of finding that the current step gives, and what to call the step.
    fn team_step(&self) -> (Kind, &'static str) {
        match self.step().kind {
            StepKind::Barrier(_) => (Kind::BarrierDivergence, "barrier"),
            StepKind::AsyncCopy { .. } => (Kind::AsyncCopy, "asynchronous copy"),
            StepKind::WaitEvent => (Kind::AsyncCopy, "wait"),
            _ => (Kind::BarrierDivergence, "collective function"),
        }
    }

    fn mute_group(&mut self, kind: Kind, members: Mask) {
        if self.execution.checks(kind) {
            let group = members.first().map(|lane| self.crew.group(self.crew.group_of(lane)));
            self.faults.mute(Mask::range(group.unwrap_or_default()));
        }
    }

    /// Reports each team whose active lanes differ in these operands of the current step.
    pub(crate) fn check_alike(&mut self, team: Team, operands: &[Register], name: &str) {
        if operands.iter().all(|&operand| self.execution.code.place(operand).is_uniform()) {
            return;
        }
        let (kind, what) = self.team_step();
        for lanes in self.teams(team) {
            let members = Mask::range(lanes) & self.active();
            let Some(first) = members.first() else { continue };
            let differs = |&lane: &usize| {
                operands.iter().any(|&operand| self.get(operand, lane) != self.get(operand, first))
            };
            let others: Mask = members.lanes().filter(differs).collect();
            if others.is_empty() {
                continue;
            }
            if self.faults.unmuted(members) == members {
                self.report(kind, self.this_line(), others, |batch, _| {
                    let first = work_item(batch.crew.global_id(first));
                    Description {
                        message: format!("gives this {what} other {name} than {first} does"),
                        related: Vec::new(),
                        help: vec![format!(
                            "All work-items of a {} must give it the same {name}.",
                            noun(team)
                        )],
                    }
                });
            }
            self.mute_group(kind, members);
        }
    }

    /// Where the lowest of the absent lanes is bound.
    fn whereabouts(&self, absent: Mask) -> Vec<Note> {
        let Some(lane) = absent.first() else { return Vec::new() };
        let (who, steps) = (work_item(self.crew.global_id(lane)), &self.execution.plan().steps);
        let mut positions =
            [&self.strand].into_iter().chain(&self.parked).flat_map(|strand| strand.positions());
        let note = |site: SiteId, message: &str| {
            vec![Note { span: self.execution.span(site), message: format!("{who} {message}") }]
        };
        let Some((mut pc, _)) = positions.find(|(_, lanes)| lanes.has(lane)) else {
            return vec![Note {
                span: self.execution.module().kernel.span,
                message: format!("{who} has already finished the kernel"),
            }];
        };
        let parting = steps[..self.strand.pc as usize].iter().rev().find(|step| matches!(step.kind, StepKind::Branch { then, otherwise, .. } if then.max(otherwise) > self.strand.pc || then == pc || otherwise == pc));
        if let Some(branch) = parting {
            return note(branch.site, "went another way here");
        }
        while let StepKind::Jump { target } = steps[pc as usize].kind {
            pc = target;
        }
        note(steps[pc as usize].site, "is here instead")
    }
}
