//! Growing made-up buffers to fit what the kernel reaches.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::Result;
use oclemu_interp::{Argument, Checks, Kind, Options, Outcome};
use oclemu_report::counted;
use oclemu_source::Span;

use super::draft::{Draft, Recipe};
use super::{Description, Notice, Prepared, capture};
use crate::data::byte_size;

const MAX_BUFFER: u64 = 256 << 20;
const MAX_LOCAL: u64 = 32 << 10;
/// A kernel that reaches further every time is searching for something that is not there.
const MAX_ROUNDS: usize = 8;
/// A bad read can hide the accesses after it, so from this round on a buffer at least doubles.
const FIRST_DOUBLING_ROUND: usize = 2;
/// How long a kernel may delay `diff` or `profile` with each trial.
const TRIAL_TIME: Duration = Duration::from_secs(5);

impl Description {
    /// Like [`Self::prepare`], but `execute` makes the trial runs, and decides how long they take.
    pub fn prepare_with(
        &self,
        execute: impl FnMut(&Prepared) -> Result<Outcome>,
    ) -> Result<Prepared> {
        if let Some(prepared) = capture::open(self)? {
            return Ok(prepared);
        }
        let mut draft = Draft::new(self)?;
        draft.settle(execute)?;
        draft.instantiate()
    }

    /// Builds the program and makes the arguments, with the sizes of made-up buffers settled.
    /// The kernel has not touched the buffers.
    pub fn prepare(&self) -> Result<Prepared> {
        let start = Instant::now();
        self.prepare_with(|Prepared { launch, options, .. }| {
            let timeout = options.timeout.or(Some(TRIAL_TIME));
            // A cancelled trial is the last.
            let is_late = timeout.is_some_and(|limit| start.elapsed() > limit);
            let outcome = oclemu_interp::run(launch, &Options { timeout, ..options.clone() })?;
            options.control.cancel.fetch_or(is_late, Ordering::Relaxed);
            Ok(outcome)
        })
    }
}

impl Draft {
    /// Settles the sizes with trial runs.
    fn settle(&mut self, mut execute: impl FnMut(&Prepared) -> Result<Outcome>) -> Result<()> {
        if !self.can_grow() {
            return Ok(());
        }
        let wanted = self.options.clone();
        self.options.checks = Checks::NONE.with(Kind::Hang);
        self.run_until_fit(&mut |trial| Ok((execute(trial)?, ())))?;
        self.options = wanted;
        Ok(())
    }

    /// The last trial serves as the run itself, unless it found what the user did not ask for.
    pub fn run<T>(
        mut self,
        mut execute: impl FnMut(&Prepared) -> Result<(Outcome, T)>,
    ) -> Result<(Prepared, Outcome, T)> {
        if self.can_grow() {
            let (prepared, mut outcome, extra) = self.run_until_fit(&mut execute)?;
            let (checks, count) = (self.options.checks, outcome.findings.len());
            outcome.findings.retain(|it| it.kind != Kind::OutOfBounds || checks.has(it.kind));
            let is_as_asked = count == outcome.findings.len() && count <= self.options.max_findings;
            if is_as_asked || is_cancelled(&prepared) {
                return Ok((prepared, outcome, extra));
            }
        }
        let prepared = self.instantiate()?;
        let (outcome, extra) = execute(&prepared)?;
        Ok((prepared, outcome, extra))
    }

    fn run_until_fit<T>(
        &mut self,
        execute: &mut impl FnMut(&Prepared) -> Result<(Outcome, T)>,
    ) -> Result<(Prepared, Outcome, T)> {
        let (start, mut grown) = (Instant::now(), BTreeMap::new());
        for round in 0.. {
            let mut trial = self.instantiate()?;
            trial.options.checks = trial.options.checks.with(Kind::OutOfBounds);
            trial.options.max_findings =
                trial.options.max_findings.max(Options::default().max_findings);
            let is_late = self.options.timeout.is_some_and(|limit| start.elapsed() > limit);
            let (outcome, extra) = execute(&trial)?;
            let is_last = round == MAX_ROUNDS || is_late || is_cancelled(&trial);
            if is_last || !self.grow(&outcome, round, &mut grown) {
                self.warn_of_growth(&grown, &outcome);
                trial.options.checks = self.options.checks;
                trial.options.max_findings = self.options.max_findings;
                return Ok((trial, outcome, extra));
            }
        }
        unreachable!("the last round returns")
    }

    fn can_grow(&mut self) -> bool {
        (0..self.arguments.len()).any(|parameter| self.room(parameter).is_some())
    }

    /// The size of a made-up buffer, and its cap.
    fn room(&mut self, parameter: usize) -> Option<(&mut u64, u64)> {
        match self.arguments.get_mut(parameter).filter(|(input, _)| input.made_up)? {
            (_, Recipe::Buffer(contents, _)) => Some((&mut contents.size, MAX_BUFFER)),
            (_, Recipe::Fixed(Argument::Local(size))) => Some((size, MAX_LOCAL)),
            _ => None,
        }
    }

    /// Returns whether anything grew, and notes for each buffer the place that reached furthest.
    fn grow(&mut self, outcome: &Outcome, round: usize, grown: &mut BTreeMap<usize, Span>) -> bool {
        let mut grew = false;
        for (parameter, bytes, span) in overruns(outcome) {
            let needed = bytes.checked_next_multiple_of(self.arguments[parameter].0.element_size());
            if let (Some((size, cap)), Some(needed)) = (self.room(parameter), needed)
                && *size < needed
                && needed <= cap
            {
                let doubled =
                    Some(*size * 2).filter(|&it| round >= FIRST_DOUBLING_ROUND && it <= cap);
                (*size, grew) = (needed.max(doubled.unwrap_or(0)), true);
                grown.insert(parameter, span);
            }
        }
        grew
    }

    fn warn_of_growth(&mut self, grown: &BTreeMap<usize, Span>, last: &Outcome) {
        let mut places = grown.clone();
        let unmet: BTreeMap<_, _> = overruns(last).map(|(index, _, span)| (index, span)).collect();
        places.extend(&unmet);
        for (parameter, span) in places {
            let Some((&mut size, cap)) = self.room(parameter) else { continue };
            let (name, place) =
                (&self.arguments[parameter].0.name, self.module.sources.describe(span));
            let elements = counted(size / self.arguments[parameter].0.element_size(), "element");
            (self.description.tell)(Notice::Warning(if unmet.contains_key(&parameter) {
                format!(
                    "the made-up `{name}` stays at {elements}, though {place} reaches further: \
                     it grows at most {MAX_ROUNDS} times, up to a cap of {}",
                    byte_size(cap)
                )
            } else {
                format!("the made-up `{name}` grew to {elements}, to fit the access at {place}")
            }));
        }
    }
}

fn overruns(outcome: &Outcome) -> impl Iterator<Item = (usize, u64, Span)> {
    outcome.findings.iter().flat_map(|finding| {
        finding.overruns.iter().map(|overrun| (overrun.parameter, overrun.bytes, finding.span))
    })
}

fn is_cancelled(prepared: &Prepared) -> bool {
    prepared.options.control.cancel.load(Ordering::Relaxed)
}
