//! Surveys: a run at full speed that says in which groups something will happen.
//!
//! A survey runs in the launch's own memory, and puts back what was there. If it finds nothing to
//! stop for, that is not needed: it was the rest of the launch.

use std::time::{Duration, Instant};

use oclemu_interp::{Checks, Finding, Kind, Outcome, Storage};
use oclemu_source::Span;
use rustc_hash::FxHashMap;

use super::Run;
use crate::client::Client;
use crate::code::probe::Probe;
use crate::protocol::Result;
use crate::timeline::{FullCopy, Groups};

/// After this long, a survey that has an early answer is cut short.
const PATIENCE: Duration = Duration::from_millis(300);

/// A run tells its findings only when it ends. So one that is far from its end is cut short after
/// this long, and then each time after ten times as long.
pub(super) const FIRST_GLANCE: Duration = Duration::from_millis(700);

pub(super) struct Survey {
    covered: Groups,
    /// For each probe, the groups that set it off.
    hit_groups: FxHashMap<Probe, Groups>,
}

pub(super) enum Surveyed {
    Done,
    /// The user or a request cut it short, with this group running.
    Interrupted(Option<u64>),
}

impl Survey {
    /// If this survey can tell, the first of `groups` that sets off any of the probes, or none.
    pub fn first_hit(&self, probes: &[Probe], groups: &Groups) -> Option<Option<u64>> {
        let sets = probes.iter().map(|it| self.hit_groups.get(it)).collect::<Option<Vec<_>>>()?;
        let first = sets.iter().filter_map(|set| set.first_also_in(groups)).min();
        let needed = groups.below(first.unwrap_or(u64::MAX));
        needed.without(&self.covered).is_empty().then_some(first)
    }
}

/// What one run with probes gave.
pub(super) struct Scan {
    pub outcome: Outcome,
    pub hit_groups: Vec<Groups>,
}

impl Run {
    /// Runs `groups` with probes, in the memory as it is. `cancel` is asked now and then, with
    /// the flags so far.
    pub(super) fn scan(
        &self,
        probes: &[Probe],
        groups: &Groups,
        checks: Checks,
        cancel: &mut (dyn FnMut(&Storage) -> bool + Send),
    ) -> Result<Scan> {
        let flags = Storage::zeroed(self.space().0.group_count() as usize * probes.len())?;
        let launch = match probes.is_empty() {
            true => self.machine.launch.clone(),
            false => self.machine.with_probes(probes, &flags),
        };
        let outcome =
            self.machine.run_fast(&launch, &self.timeline.options(groups, checks), &mut || {
                cancel(&flags)
            })?;
        Ok(Scan { outcome, hit_groups: read_flags(&flags, probes.len()) })
    }

    /// Surveys the groups below `horizon`.
    pub(super) fn survey(
        &mut self,
        client: &Client,
        probes: &[Probe],
        horizon: u64,
    ) -> Result<Surveyed> {
        let (unstarted, is_fresh) =
            (self.timeline.unstarted().clone(), self.timeline.now().is_empty());
        // Races with the groups that have been stepped show only in a run from the start.
        let from_start = self.timeline.edits.is_empty();
        let everything = if from_start { self.machine.groups() } else { unstarted.clone() };
        let groups = everything.below(horizon);
        let checks =
            Some(self.checks(client)).filter(|&checks| self.findings.checked_with != Some(checks));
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
        let scan = self.scan(probes, &groups, checks.unwrap_or(Checks::NONE), &mut |flags| {
            if start.elapsed() > PATIENCE && early.is_none() {
                let hit_groups = read_flags(flags, probes.len());
                early = hit_groups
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
            None => run.timeline.origin().map(FullCopy::restore),
        };
        let Scan { outcome, hit_groups } = scan.or_else(|error| restore(self).and(Err(error)))?;
        if !outcome.finished && (early.is_some() || signals.is_wanted()) {
            restore(self)?;
            return match early.filter(|_| !signals.is_wanted()) {
                Some(first) => self.survey(client, probes, first + 1),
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
            self.findings.checked_with = checks;
            self.findings.warnings.clone_from(&outcome.warnings);
            self.findings.footprints.extend(outcome.footprints.iter().cloned());
        }
        let hit_groups = probes.iter().cloned().zip(hit_groups).collect();
        let survey = Survey { covered: groups, hit_groups };
        let is_uneventful = survey.first_hit(probes, &unstarted) == Some(None)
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
        let work_items =
            partial.findings.iter().filter(stops).filter_map(|it| self.work_item_of(it));
        self.findings.suspects = work_items.map(|work_item| work_item.group).collect();
    }

    /// The group of the lowest work-item that was running when a run was cancelled.
    pub(super) fn running_group(&self, outcome: &Outcome) -> Option<u64> {
        let work_items = outcome
            .positions
            .iter()
            .filter_map(|position| self.work_item(crate::protocol::Id(position.work_item)).ok());
        work_items
            .map(|work_item| work_item.group)
            .filter(|&group| self.timeline.unstarted().contains(group))
            .min()
    }
}

fn read_flags(flags: &Storage, count: usize) -> Vec<Groups> {
    let mut bytes = vec![0; flags.len()];
    flags.read(0, &mut bytes);
    let hit_groups = |index: usize| {
        let own = (0..).zip(bytes.iter().skip(index).step_by(count));
        own.filter(|(_, flag)| **flag != 0).map(|(group, _)| group..group + 1).collect()
    };
    (0..count).map(hit_groups).collect()
}
