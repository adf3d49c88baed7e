//! Barriers and collectives: the steps that a work-group or a sub-group takes together.
//!
//! Lanes run in lockstep and meet again as early as they can, so a barrier has nothing to wait for.
//! If part of a team is missing there, it has gone another way or is in another iteration.

#![forbid(unsafe_code)]

use oclemu_arith::{Op, Scalar, evaluate};
use oclemu_ir::{Collective, Team};
use oclemu_lanes::Mask;
use oclemu_plan::Step;

use super::{Batch, Exit};
use crate::Execution;
use crate::checks::divergence;
use crate::machine::Shadow;

impl Batch {
    /// All that there is to a barrier, or to the wait for a copy that has been done already.
    pub(super) fn meet_alike(
        &mut self,
        execution: &Execution,
        step: &Step,
        team: Team,
    ) -> Result<(), Exit> {
        self.meet(execution, team)?;
        divergence::check_alike(&mut self.context(execution), team, &step.operands);
        Ok(())
    }

    /// Makes sure that each team is here whole or not at all, or reports that it is not.
    fn meet(&mut self, execution: &Execution, team: Team) -> Result<(), Exit> {
        if !self.machine.running.has_waiting()
            && self.machine.parked.is_empty()
            && !self.machine.has_finishers
        {
            return Ok(());
        }
        let mut partial = self.partial_teams(team);
        while let Some(index) = self.find_blocked_part(&partial) {
            let mut other = self.machine.parked.remove(index).expect("it was just found");
            self.machine.running.absorb(&mut other, &self.execution.code);
            self.machine.parked.extend(Some(other).filter(|rest| !rest.active.chunks().is_empty()));
            partial = self.partial_teams(team);
        }
        if partial.is_empty() || self.machine.parked.iter().all(|set| set.is_blocked) {
            partial
                .into_iter()
                .for_each(|lanes| divergence::report(&mut self.context(execution), team, lanes));
            return Ok(());
        }
        // Whole teams go on, as the lanes that spin may be waiting for them.
        let whole = partial.iter().fold(self.machine.active(), |rest, &lanes| rest - lanes);
        if whole.is_empty() {
            return Err(Exit::Blocked);
        }
        let blocked = self.machine.running.block_all_but(&whole);
        self.machine.parked.push_back(blocked);
        self.note_progress();
        Ok(())
    }

    /// The teams of which some lanes are active, but not all.
    fn partial_teams(&self, team: Team) -> Vec<Mask> {
        let active = self.machine.active();
        let is_partial =
            |lanes: &Mask| !(*lanes & active).is_empty() && !(*lanes - active).is_empty();
        self.machine.geometry.teams(team).map(Mask::range).filter(is_partial).collect()
    }

    /// A set that waits here with lanes of these teams. Other teams that wait here may be in
    /// another iteration, with other uniform values.
    fn find_blocked_part(&self, teams: &[Mask]) -> Option<usize> {
        self.machine.parked.iter().position(|other| {
            let lanes = other.active.mask();
            other.is_blocked
                && other.is_at_same_step(&self.machine.running, &self.execution.code)
                && teams.iter().any(|&team| !(team & lanes).is_empty())
        })
    }

    pub(super) fn collective(
        &mut self,
        execution: &Execution,
        step: &Step,
        team: Team,
        kind: Collective,
        ty: Scalar,
        convergent: bool,
    ) -> Result<(), Exit> {
        if convergent {
            self.meet(execution, team)?;
        }
        if (team, kind) == (Team::Group, Collective::Read) {
            divergence::check_alike(&mut self.context(execution), team, &step.operands[1..]);
        }
        let active = self.machine.active();
        for lanes in self.machine.geometry.teams(team) {
            let members: Vec<_> = lanes.clone().filter(|&lane| active.has(lane)).collect();
            let Some(&first) = members.first() else { continue };
            match kind {
                Collective::Reduce(op) => {
                    let cluster = Some(self.machine.get(step.operands[1], first) as usize)
                        .filter(|&size| size > 0)
                        .unwrap_or(usize::MAX);
                    for members in members
                        .chunk_by(|a, b| (a - lanes.start) / cluster == (b - lanes.start) / cluster)
                    {
                        let total =
                            self.scan(step, op, ty, members).last().copied().unwrap_or_default();
                        members.iter().for_each(|&lane| self.give(step, lane, total));
                    }
                }
                Collective::InclusiveScan(op) => members
                    .iter()
                    .zip(self.scan(step, op, ty, &members))
                    .for_each(|(&lane, sum)| self.give(step, lane, sum)),
                Collective::ExclusiveScan(op) => {
                    let sums = [(self.machine.get(step.operands[1], first), Shadow::SET)]
                        .into_iter()
                        .chain(self.scan(step, op, ty, &members));
                    members.iter().zip(sums).for_each(|(&lane, sum)| self.give(step, lane, sum));
                }
                Collective::Read => {
                    for &lane in &members {
                        let source = lanes
                            .clone()
                            .nth(self.machine.get(step.operands[1], lane) as usize)
                            .filter(|&source| active.has(source));
                        self.give(
                            step,
                            lane,
                            source.map_or((0, Shadow::ABSENT), |source| {
                                self.contribution(step, source)
                            }),
                        );
                    }
                }
            }
        }
        Ok(())
    }

    /// The running totals over these lanes.
    fn scan(&self, step: &Step, op: Op, ty: Scalar, lanes: &[usize]) -> Vec<(u64, Shadow)> {
        let mut totals: Vec<(u64, Shadow)> = Vec::with_capacity(lanes.len());
        for (bits, shadow) in lanes.iter().map(|&lane| self.contribution(step, lane)) {
            totals.push(totals.last().map_or((bits, shadow), |&(total, so_far)| {
                (evaluate(op, ty, [total, bits, 0]).0, so_far.join(shadow).computed())
            }));
        }
        totals
    }

    fn contribution(&self, step: &Step, lane: usize) -> (u64, Shadow) {
        (self.machine.get(step.operands[0], lane), self.machine.shadow(step.operands[0], lane))
    }

    fn give(&mut self, step: &Step, lane: usize, value: (u64, Shadow)) {
        self.machine.set_with_shadow(step.results[0], lane, value);
    }
}
