//! Runs a launch again as other devices might, and reports what then changes.
//!
//! Each variation changes one thing before any changes several, so the first that shows a fault is
//! the smallest. All runs use the launch's own memory, which is put back after each.

#![forbid(unsafe_code)]

mod results;
mod variation;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use self::results::Snapshot;
pub use self::variation::{Freedom, GroupSize};
use crate::{
    Control, Execution, Finding, Launch, LaunchError, Level, Options, Outcome, Purpose, run,
};

/// Without `--timeout`, a variation counts as a hang once it has taken this much longer than the
/// usual run.
const PATIENCE: (u32, Duration) = (500, Duration::from_secs(20));

#[derive(Debug, Default)]
pub struct Exploration {
    /// Those that the usual run does not give.
    pub findings: Vec<Finding>,
    /// What was tried, or why nothing was, as the end of a sentence.
    pub summary: String,
}

/// Leaves memory as it was, so the launch itself is still to be run.
pub fn explore(
    launch: &Launch,
    options: &Options,
    freedom: &Freedom,
) -> Result<Exploration, LaunchError> {
    let variations = variation::all(launch, options, freedom);
    let nothing = |reason: &str| Exploration { summary: reason.into(), ..Exploration::default() };
    if variations.is_empty() {
        return Ok(nothing("nothing to vary: it has no atomics, and no size is left open"));
    }
    let usual = Options { threads: 1, record: Vec::new(), ..options.clone() };
    let execution = Execution::new(launch, &usual, Purpose::Run)?;
    let initial = Snapshot::of(&execution)?;
    let trial = |launch: &Launch, options: &Options| {
        let ended = run(launch, options).and_then(|it| Ok((it, Snapshot::of(&execution)?)));
        initial.restore();
        ended
    };
    let started = Instant::now();
    let (first, expected) = trial(launch, &usual)?;
    if !first.finished {
        return Ok(nothing("nothing was varied, as the usual run does not finish"));
    }
    let timeout = options.timeout.or(Some(started.elapsed() * PATIENCE.0 + PATIENCE.1));

    let mut findings: Vec<Finding> = Vec::new();
    for variation in variations.iter().take_while(|_| !is_cancelled(&options.control)) {
        let (launch, options) = variation.apply(launch, &Options { timeout, ..usual.clone() });
        let (outcome, results) = trial(&launch, &options)?;
        let mut found = outcome.findings.clone();
        if has_sound_results(&first) && has_sound_results(&outcome) {
            found.extend(results.changes(&expected, &launch, &options, &initial)?);
        }
        for mut finding in found {
            if !first.findings.iter().chain(&findings).any(|known| is_same(known, &finding)) {
                finding.help.insert(0, format!("This shows with {variation}."));
                finding.flags = variation.flags();
                findings.push(finding);
            }
        }
    }
    options.control.groups_done.store(0, Relaxed);
    Ok(Exploration { findings, summary: variation::summary(&variations) })
}

fn is_cancelled(control: &Arc<Control>) -> bool {
    control.cancel.load(Relaxed)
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
