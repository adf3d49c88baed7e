//! Runs a launch again as other devices might, and reports what then changes.
//!
//! Each variation changes one thing before any changes several, so the first that shows a fault is
//! the smallest. All runs use the launch's own memory, which is put back after each.

#![forbid(unsafe_code)]

mod results;
mod variation;

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use self::results::Snapshot;
pub use self::variation::{Freedom, GroupSize};
use crate::{
    Execution, Finding, Kind, Launch, LaunchError, Level, Options, Outcome, Position, Purpose, run,
};

/// Without `--timeout`, a variation counts as a hang once it has taken this much longer than the
/// usual run.
const PATIENCE: (u32, Duration) = (500, Duration::from_secs(20));

#[derive(Debug, Default)]
pub struct Exploration {
    /// What was tried, or why nothing was, as the end of a sentence.
    pub summary: String,
    /// That of the usual run, on one thread.
    usual: Outcome,
    /// What the variations give, and the usual run does not.
    findings: Vec<Finding>,
    /// Where the work-items were, if it was cancelled.
    stopped_at: Option<Vec<Position>>,
}

impl Exploration {
    /// Adds all that was found to the outcome of the launch itself. That may have been stopped before
    /// it got as far, or have run in another order.
    pub fn add_to(self, outcome: &mut Outcome) {
        // A time-out finds each run in another place.
        let is_known = |new: &Finding| {
            let is_hang = |it: &Finding| it.kind == Kind::Hang;
            outcome.findings.iter().any(|it| is_same(it, new) || (is_hang(it) && is_hang(new)))
        };
        let mut missed = Vec::from_iter(self.usual.findings.into_iter().filter(|it| !is_known(it)));
        for finding in missed.iter_mut().filter(|_| outcome.finished) {
            finding.help.insert(0, "This shows with `--threads 1`.".into());
        }
        missed.extend(self.findings.into_iter().filter(|it| !is_known(it)));
        outcome.findings.extend(missed);
        if let Some(positions) = self.stopped_at {
            (outcome.finished, outcome.positions) = (false, positions);
            outcome.printf = self.usual.printf;
        }
    }
}

/// Leaves memory as it was, so the launch itself is still to be run.
pub fn explore(
    launch: &Launch,
    options: &Options,
    freedom: &Freedom,
) -> Result<Exploration, LaunchError> {
    let variations = variation::all(launch, options, freedom);
    if variations.is_empty() {
        let summary = "nothing to vary: it has no atomics, and no size is left open".into();
        return Ok(Exploration { summary, ..Exploration::default() });
    }
    let usual = Options { threads: 1, record: Vec::new(), ..options.clone() };
    let execution = Execution::new(launch, &usual, Purpose::Run)?;
    let initial = Snapshot::of(&execution)?;
    let trial = |launch: &Launch, options: &Options| {
        let ended = run(launch, options).and_then(|it| Ok((it, Snapshot::of(&execution)?)));
        initial.restore();
        options.control.groups_done.store(0, Relaxed);
        ended
    };
    let stopped_at =
        |outcome: &Outcome| options.control.cancel.load(Relaxed).then(|| outcome.positions.clone());
    let started = Instant::now();
    let (first, expected) = trial(launch, &usual)?;
    let mut explored = Exploration {
        summary: variation::summary(&variations),
        stopped_at: stopped_at(&first),
        usual: first,
        findings: Vec::new(),
    };
    if !explored.usual.finished {
        explored.summary = "nothing was varied, as the usual run did not finish".into();
        return Ok(explored);
    }
    let timeout = options.timeout.or(Some(started.elapsed() * PATIENCE.0 + PATIENCE.1));

    for (index, variation) in variations.iter().enumerate() {
        let (launch, options) = variation.apply(launch, &Options { timeout, ..usual.clone() });
        let (outcome, results) = trial(&launch, &options)?;
        let mut found = outcome.findings.clone();
        if has_sound_results(&explored.usual) && has_sound_results(&outcome) {
            found.extend(results.changes(&expected, &launch, &options, &initial)?);
        }
        for mut finding in found {
            let mut known = explored.usual.findings.iter().chain(&explored.findings);
            if !known.any(|known| is_same(known, &finding)) {
                finding.help.insert(0, format!("This shows with {variation}."));
                finding.flags = variation.flags();
                explored.findings.push(finding);
            }
        }
        explored.stopped_at = stopped_at(&outcome);
        if explored.stopped_at.is_some() {
            explored.summary = format!("stopped in run {} of {}", index + 1, explored.summary);
            break;
        }
    }
    Ok(explored)
}

/// After a finding, results that change are only its consequence.
fn has_sound_results(outcome: &Outcome) -> bool {
    let is_harmless =
        |it: &Finding| it.kind.level() == Level::Warning || it.class == Some(Finding::FENCE_FLAG);
    outcome.finished && outcome.findings.iter().all(is_harmless)
}

/// The two sides of a race change places with the order, and a result changes in many variations.
fn is_same(a: &Finding, b: &Finding) -> bool {
    let places = |it: &Finding| [Some(it.span), it.related.first().map(|note| note.span)];
    let (own, [first, second]) = (places(a), places(b));
    a.kind == b.kind && (own[0] == first || own == [second, first])
}
