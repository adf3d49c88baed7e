//! Decides which group runs next, and runs those between at full speed.
//!
//! A group that a breakpoint names goes first, as OpenCL promises no order. A kernel that uses the
//! results of global atomics keeps that of the launch, as does any `--schedule`.

use oclemu_interp::{Checks, Finding, Kind, WorkItem};

use super::survey::Surveyed;
use super::{Movement, Run};
use crate::client::Client;
use crate::code::probe::Probe;
use crate::machine::{PauseConditions, State};
use crate::protocol::{Reason, Result};
use crate::timeline::Segment;

pub(super) enum Scheduled {
    /// A group has been entered, or groups have been run or surveyed.
    Moved,
    Stopped(Reason),
    Ended,
}

impl Run {
    /// The unstarted group that is to be stepped whatever a survey says; the chosen one's first.
    pub(super) fn next_named(&self, client: &Client) -> Option<u64> {
        let edited = self.timeline.edits.iter().map(|edit| edit.work_item.group);
        let named = self.named_groups(client).into_iter().chain(self.watched_groups(client));
        let faulty = self.findings.stop_groups().chain(self.findings.suspects.iter().copied());
        let waiting = named.chain(edited).chain(faulty);
        let chosen = self
            .chosen(client)
            .map(|work_item| work_item.group)
            .filter(|_| !self.machine.is_ordered());
        waiting
            .filter(|&group| self.timeline.unstarted().contains(group))
            .min_by_key(|&group| (Some(group) != chosen, self.machine.order().rank(group)))
    }

    /// Moves on from a group that has finished, or from the start.
    pub(super) fn schedule(
        &mut self,
        client: &mut Client,
        movement: &mut Movement,
    ) -> Result<Scheduled> {
        self.flush(client);
        if let Some(parked) = self.timeline.parked().first() {
            return self.enter(parked.index);
        }
        let first = self.timeline.unstarted().first();
        let named = self.next_named(client);
        let probes = self.probes(client, true);
        let order = self.machine.order();
        if let Some(next) = self.timeline.unstarted().earliest(order).filter(|_| !order.ascends()) {
            // Surveys go by ascending ids, so each group that might stop is stepped.
            let next =
                named.filter(|_| probes.is_empty() && !movement.is_halting()).unwrap_or(next);
            let (between, signals) =
                (self.timeline.unstarted().before(next, order), &client.signals);
            if !between.is_empty() {
                self.timeline.bulk(&between, &mut || signals.is_interrupted())?;
            }
            return self.enter(next);
        }
        let is_surely_hit =
            |probe: &Probe| matches!(probe, Probe::StopPoint { condition: None, .. });
        match (first, named) {
            (Some(first), _) if movement.is_halting() => return self.enter(first),
            (_, Some(named)) if !self.machine.is_ordered() || first == Some(named) => {
                return self.enter(named);
            }
            (Some(first), None)
                if self.timeline.now().is_empty() && probes.iter().any(is_surely_hit) =>
            {
                return self.enter(first);
            }
            _ => {}
        }

        let horizon = named.unwrap_or(u64::MAX);
        let ahead = self.timeline.unstarted().below(horizon);
        let checks = self.checks(client);
        let is_checked = checks == Checks::NONE || self.findings.checked_with == Some(checks);
        let can_check = first.is_some() || self.timeline.edits.is_empty();
        let hit_groups =
            match self.survey.as_ref().and_then(|survey| survey.first_hit(&probes, &ahead)) {
                Some(hit_groups) if hit_groups.or(named).is_some() || is_checked => hit_groups,
                _ if (probes.is_empty() || first.is_none()) && (is_checked || !can_check) => None,
                _ => {
                    if let Surveyed::Interrupted(running) = self.survey(client, &probes, horizon)? {
                        return self.interrupted(client, movement, running);
                    }
                    return Ok(Scheduled::Moved);
                }
            };
        let is_ahead = |finding: &&Finding| {
            self.work_item_of(finding).is_some_and(|work_item| ahead.contains(work_item.group))
        };
        let faulty = self
            .awaited(client)
            .filter(is_ahead)
            .filter_map(|finding| self.work_item_of(finding))
            .map(|work_item| work_item.group);
        let next = faulty.chain(hit_groups).chain(named).min();

        let between = ahead.below(next.unwrap_or(u64::MAX));
        if !between.is_empty()
            && (!self.cannot_finish || next.is_some() && !self.awaits_hang(client))
        {
            let signals = &client.signals;
            let outcome = self.timeline.bulk(&between, &mut || signals.is_wanted())?;
            if between.first().is_some_and(|group| self.timeline.unstarted().contains(group))
                && !outcome.finished
            {
                let running = self.running_group(&outcome);
                return self.interrupted(client, movement, running);
            }
            self.findings.expect(&outcome.findings, Checks::NONE);
            self.findings.abandoned |= !outcome.finished;
        }
        match next {
            Some(group) => self.enter_faulty(client, movement, group),
            None => self.conclude(client),
        }
    }

    fn enter(&mut self, group: u64) -> Result<Scheduled> {
        self.timeline.enter(group).map(|()| Scheduled::Moved)
    }

    /// Steps into a group that was running when the user interrupted. A request only delays.
    fn interrupted(
        &mut self,
        client: &Client,
        movement: &mut Movement,
        running: Option<u64>,
    ) -> Result<Scheduled> {
        if client.signals.check().is_ok() {
            return Ok(Scheduled::Moved);
        }
        movement.halt_soon(None);
        let first = self.timeline.unstarted().first();
        match running.filter(|_| !self.machine.is_ordered()).or(first) {
            Some(group) => self.enter(group),
            None => Ok(Scheduled::Stopped(Reason::Interrupted)),
        }
    }

    /// What a survey found, and is still to stop.
    fn awaited<'a>(&'a self, client: &'a Client) -> impl Iterator<Item = &'a Finding> {
        self.findings.untold().filter(|finding| {
            self.is_wanted(client, finding) && Self::stops_for(client, finding.kind)
        })
    }

    fn awaits_hang(&self, client: &Client) -> bool {
        self.awaited(client).any(|finding| finding.kind == Kind::Hang)
    }

    /// Enters a group, ready for those of its findings that stepping alone would not come upon.
    fn enter_faulty(
        &mut self,
        client: &Client,
        movement: &mut Movement,
        group: u64,
    ) -> Result<Scheduled> {
        self.timeline.enter(group)?;
        let is_here = |finding: &&Finding| {
            self.work_item_of(finding).is_some_and(|work_item| work_item.group == group)
        };
        let here: Vec<_> = self.awaited(client).filter(is_here).cloned().collect();
        if let Some(hang) = here.iter().find(|finding| finding.kind == Kind::Hang) {
            movement.halt_soon(Some(hang.clone()));
        } else if here.iter().any(|finding| finding.kind == Kind::DataRace) {
            let own = self.run_ahead(client);
            let is_foreign = |finding: &Finding| {
                finding.kind == Kind::DataRace
                    && !own.iter().any(|own| self.findings.is_same(own, finding))
            };
            self.foreign_races = here.into_iter().filter(is_foreign).collect();
        }
        Ok(Scheduled::Moved)
    }

    /// Runs the current group to its end and back, for the findings that it gives by itself.
    fn run_ahead(&mut self, client: &Client) -> Vec<Finding> {
        let (conditions, mut found) =
            (PauseConditions { findings: true, ..PauseConditions::default() }, Vec::new());
        // One step and back, so that the run ahead starts as the real run will.
        self.timeline.seek_tick(1);
        self.timeline.seek_tick(0);
        while !client.signals.is_interrupted() {
            let pause = self.timeline.advance(u64::MAX, &conditions);
            for finding in pause.findings {
                if !found.iter().any(|known| self.findings.is_same(known, &finding)) {
                    found.push(finding);
                }
            }
            if pause.state != State::Running {
                break;
            }
        }
        self.timeline.seek_tick(0);
        found
    }

    /// Every group has run. Findings in groups that were passed are visited, or else just told.
    fn conclude(&mut self, client: &mut Client) -> Result<Scheduled> {
        self.findings.abandoned |= self.cannot_finish;
        loop {
            let Some(finding) =
                self.findings.untold().find(|finding| self.is_wanted(client, finding)).cloned()
            else {
                return Ok(Scheduled::Ended);
            };
            let work_item = self
                .work_item_of(&finding)
                .filter(|_| finding.kind != Kind::Hang && Self::stops_for(client, finding.kind));
            let present = self.timeline.now().clone();
            if let Some(reason) = work_item
                .map(|work_item| self.visit(client, &finding, work_item))
                .transpose()?
                .flatten()
            {
                self.resume_from = Some(present);
                return Ok(Scheduled::Stopped(reason));
            }
            self.timeline.seek(&present)?;
            self.tell(client, &finding, None);
        }
    }

    /// Goes back to where a work-item first ran the instruction of a finding.
    fn visit(
        &mut self,
        client: &mut Client,
        finding: &Finding,
        work_item: WorkItem,
    ) -> Result<Option<Reason>> {
        self.bring(client, work_item.group, true)?;
        let is_foreign = finding.kind == Kind::DataRace
            && !self.run_ahead(client).iter().any(|own| self.findings.is_same(own, finding));
        let spans = is_foreign.then_some((finding.span, work_item.local)).into_iter().collect();
        let conditions = PauseConditions { findings: true, spans, ..PauseConditions::default() };
        loop {
            let pause = self.timeline.advance(u64::MAX, &conditions);
            if !pause.spans.is_empty()
                || pause.findings.iter().any(|own| self.findings.is_same(own, finding))
            {
                return Ok(self.meet(client, finding));
            }
            if pause.state != State::Running {
                return Ok(None);
            }
        }
    }

    /// Makes a group the current one: as it was left, or from its start if it has finished or
    /// `from_start` is set.
    pub(super) fn bring(&mut self, client: &Client, group: u64, from_start: bool) -> Result<()> {
        let is_live = self.timeline.live(group).is_some_and(|group| !group.is_finished());
        if is_live && !from_start {
            let is_current = self.timeline.current().is_some_and(|current| current.index == group);
            return if is_current { Ok(()) } else { self.timeline.enter(group) };
        }
        let holds = |segment: &Segment| match segment {
            Segment::Stepped { group: own, .. } => *own == group,
            Segment::Bulk(groups) => groups.contains(group),
        };
        let mut history = self.timeline.now().clone();
        if let Some(index) = history.iter().position(holds) {
            if let Segment::Bulk(groups) = &history.split_off(index)[0] {
                history.extend(Segment::bulk_before(groups, group, self.machine.order()));
            }
        } else if self.machine.is_ordered() {
            self.run_those_before(client, group)?;
            history = self.timeline.now().clone();
        }
        history.push(Segment::Stepped { group, from: 0, to: 0 });
        self.timeline.seek(&history)
    }

    fn run_those_before(&mut self, client: &Client, group: u64) -> Result<()> {
        self.timeline.seek_tick(u64::MAX);
        let before = self.timeline.unstarted().before(group, self.machine.order());
        let signals = &client.signals;
        if !before.is_empty() {
            self.timeline.bulk(&before, &mut || signals.is_interrupted())?;
        }
        signals.check()
    }
}
