//! Surveys: a run at full speed that says in which groups something will happen.
//!
//! A survey runs in the launch's own memory, and puts back what was there. If it finds nothing to
//! stop for, that is not needed: it was the rest of the launch.

use std::time::{Duration, Instant};

use oclemu_interp::{Checks, Finding, Kind, Outcome, Storage};
use oclemu_source::Span;

use super::Run;
use crate::client::Client;
use crate::code::probe::Tripwire;
use crate::protocol::Result;
use crate::timeline::{Groups, Whole};

/// After this long, a survey that has an early answer is cut short.
const PATIENCE: Duration = Duration::from_millis(300);

/// A run tells its findings only when it ends. So one that is far from its end is cut short after
/// this long, and then each time after ten times as long.
pub(super) const FIRST_GLANCE: Duration = Duration::from_millis(700);

pub(super) struct Survey {
    tripwires: Vec<Tripwire>,
    covered: Groups,
    /// For each tripwire, the groups that set it off.
    tripped: Vec<Groups>,
}

pub(super) enum Surveyed {
    Done,
    /// The user or a request cut it short, with this group running.
    Interrupted(Option<u64>),
}

impl Survey {
    /// If this survey can tell, the first of `groups` that sets off any of the tripwires, or none.
    pub fn first_tripped(&self, tripwires: &[Tripwire], groups: &Groups) -> Option<Option<u64>> {
        let own =
            |tripwire| Some(&self.tripped[self.tripwires.iter().position(|own| own == tripwire)?]);
        let sets = tripwires.iter().map(own).collect::<Option<Vec<_>>>()?;
        let first = sets.iter().filter_map(|set| set.first_also_in(groups)).min();
        let needed = groups.below(first.unwrap_or(u64::MAX));
        needed.without(&self.covered).is_empty().then_some(first)
    }
}

/// What one run with tripwires gave.
pub(super) struct Scan {
    pub outcome: Outcome,
    pub tripped: Vec<Groups>,
}

impl Run {
    /// Runs `groups` with tripwires, in the memory as it is. `cancel` is asked now and then, with
    /// the flags so far.
    pub(super) fn scan(
        &self,
        tripwires: &[Tripwire],
        groups: &Groups,
        checks: Checks,
        cancel: &mut (dyn FnMut(&Storage) -> bool + Send),
    ) -> Result<Scan> {
        let flags = Storage::zeroed(self.space().group_count() as usize * tripwires.len())?;
        let launch = match tripwires.is_empty() {
            true => self.machine.launch.clone(),
            false => self.machine.with_tripwires(tripwires, &flags),
        };
        let outcome =
            self.machine.run_fast(&launch, &self.timeline.options(groups, checks), &mut || {
                cancel(&flags)
            })?;
        Ok(Scan { outcome, tripped: read_flags(&flags, tripwires.len()) })
    }

    /// Surveys the groups below `horizon`.
    pub(super) fn survey(
        &mut self,
        client: &Client,
        tripwires: &[Tripwire],
        horizon: u64,
    ) -> Result<Surveyed> {
        let (unstarted, is_fresh) =
            (self.timeline.unstarted().clone(), self.timeline.now().is_empty());
        // Races with the groups that have been stepped show only in a run from the start.
        let from_start = self.timeline.edits.is_empty();
        let everything = if from_start { self.machine.groups() } else { unstarted.clone() };
        let groups = everything.below(horizon);
        let checks =
            Some(self.checks(client)).filter(|&checks| self.findings.audited != Some(checks));
        let present = (!is_fresh).then(|| self.timeline.save()).transpose()?;
        let origin = self.timeline.origin()?;
        if from_start && !is_fresh {
            origin.restore();
        }

        let (start, signals, mut early) = (Instant::now(), &client.signals, None);
        let soon =
            unstarted.iter().nth((groups.count() / 4) as usize).filter(|_| horizon == u64::MAX);
        let activity = &client.activity;
        let (glance, mut is_glanced_at) =
            (checks.filter(|&it| it != Checks::NONE).map(|_| self.next_glance), false);
        let scan = self.scan(tripwires, &groups, checks.unwrap_or(Checks::NONE), &mut |flags| {
            if start.elapsed() > PATIENCE && early.is_none() {
                let tripped = read_flags(flags, tripwires.len());
                early = tripped
                    .iter()
                    .filter_map(|set| set.first_also_in(&unstarted))
                    .min()
                    .filter(|&first| Some(first) < soon);
            }
            is_glanced_at |=
                glance.is_some_and(|time| start.elapsed() > time) && activity.share_done() < 0.3;
            early.is_some() || is_glanced_at || signals.is_wanted()
        });
        let restore = |run: &mut Self| match &present {
            Some(present) => {
                present.restore();
                Ok(())
            }
            None => run.timeline.origin().map(Whole::restore),
        };
        let Scan { outcome, tripped } = scan.or_else(|error| restore(self).and(Err(error)))?;
        if !outcome.finished && (early.is_some() || signals.is_wanted()) {
            restore(self)?;
            return match early.filter(|_| !signals.is_wanted()) {
                Some(first) => self.survey(client, tripwires, first + 1),
                None => Ok(Surveyed::Interrupted(self.running_group(&outcome))),
            };
        }

        if !outcome.finished && is_glanced_at {
            self.next_glance *= 10;
            self.note_suspects(client, &outcome);
            return restore(self).map(|()| Surveyed::Done);
        }

        self.findings.expect(&outcome.findings, checks.unwrap_or(Checks::NONE));
        self.timeline.in_order |= self.findings.has_race();
        let is_whole = groups == everything;
        if is_whole && checks.is_some() {
            self.findings.audited = checks;
            self.findings.warnings.clone_from(&outcome.warnings);
            self.findings.footprints.extend(outcome.footprints.iter().cloned());
        }
        let survey = Survey { tripwires: tripwires.into(), covered: groups, tripped };
        let is_uneventful = survey.first_tripped(tripwires, &unstarted) == Some(None)
            && self.findings.untold().next().is_none()
            && self.next_named(client).is_none();
        // What the user saw of the stepped groups must stand.
        let agrees = !self.timeline.has_printed(&unstarted)
            && (is_fresh || !from_start || !self.timeline.in_order && outcome.printf.is_empty());
        if is_whole && is_uneventful && agrees && outcome.finished && !unstarted.is_empty() {
            self.timeline.adopt(unstarted, &outcome.printf);
        } else {
            restore(self)?;
        }
        self.survey = Some(survey);
        self.cannot_finish = !outcome.finished;
        Ok(Surveyed::Done)
    }

    /// Has the groups stepped in which something is known to stop. A race may need other groups.
    fn note_suspects(&mut self, client: &Client, partial: &Outcome) {
        let stops = |finding: &&Finding| {
            !matches!(finding.kind, Kind::Hang | Kind::DataRace)
                && finding.span != Span::NONE
                && self.is_wanted(client, finding)
                && Self::stops_for(client, finding.kind)
                && self.findings.is_news(finding)
        };
        let seats = partial.findings.iter().filter(stops).filter_map(|it| self.seat_of(it));
        self.findings.suspects = seats.map(|seat| seat.group).collect();
    }

    /// The group of the lowest work-item that was running when a run was cancelled.
    pub(super) fn running_group(&self, outcome: &Outcome) -> Option<u64> {
        let seats = outcome
            .positions
            .iter()
            .filter_map(|position| self.seat(crate::protocol::Id(position.work_item)).ok());
        seats
            .map(|seat| seat.group)
            .filter(|&group| self.timeline.unstarted().contains(group))
            .min()
    }
}

fn read_flags(flags: &Storage, count: usize) -> Vec<Groups> {
    let mut bytes = vec![0; flags.len()];
    flags.read(0, &mut bytes);
    let tripped = |index: usize| {
        let own = (0..).zip(bytes.iter().skip(index).step_by(count));
        own.filter(|(_, flag)| **flag != 0).map(|(group, _)| group..group + 1).collect()
    };
    (0..count).map(tripped).collect()
}
