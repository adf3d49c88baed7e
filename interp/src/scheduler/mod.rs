//! Spreads a launch's batches over threads, and notices when none of them can go on.

#![forbid(unsafe_code)]

mod findings;
mod worker;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

use self::findings::Findings;
use self::worker::{Status, Worker};
use crate::batch::{Counters, Output};
use crate::checks::hang::{self, Halt};
use crate::{Batch, Execution, Launch, LaunchError, Meter, Observer, Options, Outcome, Stop, heat};

/// A launch that is over sooner than this does not repay waking other threads.
const SOLO_TIME: Duration = Duration::from_micros(40);
/// A launch whose work-items times steps are fewer than this starts on one thread.
const SOLO_WORK: u64 = 1 << 18;

/// Claims stay small enough for the threads to finish together.
const CLAIMS_PER_THREAD: u64 = 64;
const MAX_CLAIM: u64 = 16;

/// Runs a launch to its end, or until it is cancelled or times out.
pub fn run(launch: &Launch, options: &Options) -> Result<Outcome, LaunchError> {
    heat::with_execution(launch, options, |execution| Scheduler::run(execution, &Hooks::default))
}

/// Runs an execution with one observer for each thread.
pub fn run_observed<O: Observer>(
    execution: &Arc<Execution>,
    observer: &(dyn Fn() -> O + Sync),
) -> Result<Outcome, LaunchError> {
    Scheduler::run(execution, &|| Hooks { observer: Some(Box::new(observer())), counters: None })
}

/// Runs an execution whose purpose is to count, with one meter for each thread.
pub fn run_metered(
    execution: &Arc<Execution>,
    meter: &(dyn Fn() -> Box<dyn Meter> + Sync),
) -> Result<Outcome, LaunchError> {
    let counters = || Some(Box::new(Counters::new(meter(), execution)));
    Scheduler::run(execution, &|| Hooks { observer: None, counters: counters() })
}

/// What follows the batches of one worker.
#[derive(Default)]
struct Hooks<'a> {
    observer: Option<Box<dyn Observer + 'a>>,
    counters: Option<Box<Counters>>,
}

impl Hooks<'_> {
    fn run(&mut self, execution: &Execution, batch: &mut Batch) -> Stop {
        batch.counters.0 = self.counters.take();
        let stop =
            batch.run_in(execution, self.observer.as_deref_mut().map(|observer| observer as _));
        self.counters = batch.counters.0.take();
        stop
    }
}

/// Threads that help the calling one. They are kept for later launches.
fn pool(helpers: usize) -> Option<Arc<ThreadPool>> {
    static POOLS: Mutex<Vec<(usize, Arc<ThreadPool>)>> = Mutex::new(Vec::new());

    let mut pools = POOLS.lock();
    if !pools.iter().any(|&(size, _)| size == helpers) {
        let builder = ThreadPoolBuilder::new()
            .num_threads(helpers)
            .thread_name(|index| format!("oclemu worker {index}"));
        pools.push((helpers, Arc::new(builder.build().ok()?)));
    }
    pools.iter().find(|&&(size, _)| size == helpers).map(|(_, pool)| pool.clone())
}

struct Scheduler<'a> {
    execution: &'a Arc<Execution>,
    started: Instant,
    next_batch: AtomicU64,
    /// Later batches need not run, as the launch has enough findings without them.
    last_batch: AtomicU64,
    waiting_batches: AtomicUsize,
    halted: AtomicBool,
    /// Whether the running groups have been found to wait for groups that had not started.
    needs_later_groups: AtomicBool,
    /// Rises whenever memory that a waiting batch reads may have changed.
    progress: AtomicU64,
    /// Rises with each batch that finishes while some wait.
    finished_batches: AtomicU64,
    workers: Mutex<Vec<Status>>,
    results: Mutex<Results>,
}

#[derive(Default)]
struct Results {
    findings: Findings,
    /// Each group, its batch and its output.
    printed: Vec<(u64, u64, Vec<u8>)>,
    printed_bytes: usize,
    warnings: Vec<String>,
    halt: Option<Halt>,
    unfinished: Vec<Batch>,
    /// Batches that were claimed and never started.
    abandoned: u64,
}

impl<'a> Scheduler<'a> {
    fn run<'o>(
        execution: &'a Arc<Execution>,
        hooks: &(dyn Fn() -> Hooks<'o> + Sync),
    ) -> Result<Outcome, LaunchError> {
        let scheduler = Scheduler {
            execution,
            started: Instant::now(),
            next_batch: 0.into(),
            last_batch: u64::MAX.into(),
            waiting_batches: 0.into(),
            halted: false.into(),
            needs_later_groups: false.into(),
            progress: 0.into(),
            finished_batches: 0.into(),
            workers: Mutex::default(),
            results: Mutex::default(),
        };
        let helpers = (Execution::threads(&execution.options) as u64)
            .min(execution.batch_count())
            .saturating_sub(1);
        let size = execution
            .launch
            .range
            .global
            .iter()
            .product::<u64>()
            .saturating_mul(execution.plan().steps.len() as u64);
        let mut first = Worker::join(&scheduler, hooks());
        if helpers > 0
            && (size > SOLO_WORK || !first.work(Some(SOLO_TIME)))
            && let Some(pool) = pool(Execution::threads(&execution.options) - 1)
        {
            pool.in_place_scope(|scope| {
                (0..helpers)
                    .for_each(|_| scope.spawn(|_| Worker::join(&scheduler, hooks()).finish()));
                first.finish();
            });
        } else {
            first.finish();
        }
        scheduler.outcome()
    }

    /// The next batches for one worker. Taking several keeps short ones from contending for the counter.
    fn claim(&self) -> Range<u64> {
        let (execution, count) = (self.execution, self.execution.batch_count());
        let share = count / (CLAIMS_PER_THREAD * Execution::threads(&execution.options) as u64);
        let size = if execution.launch.kernel.shows_order { 1 } else { share.clamp(1, MAX_CLAIM) };
        let first = self.next_batch.fetch_add(size, Relaxed);
        first.min(count)..(first + size).min(count)
    }

    fn halt(&self, reason: Halt) {
        self.results.lock().halt.get_or_insert(reason);
        self.halted.store(true, Relaxed);
    }

    fn must_stop(&self) -> bool {
        let options = &self.execution.options;
        if options.control.cancel.load(Relaxed) || self.execution.races_overflowed.load(Relaxed) {
            self.halt(Halt::Cancelled);
        } else if let Some(timeout) =
            options.timeout.filter(|&timeout| self.started.elapsed() > timeout)
        {
            self.halt(Halt::TimedOut(timeout));
        }
        self.halted.load(Relaxed)
    }

    fn is_needed(&self, batch: u64) -> bool {
        batch <= self.last_batch.load(Relaxed)
    }

    fn has_enough_findings(&self) -> bool {
        !self.is_needed(u64::MAX)
    }

    /// Takes what a batch has found and printed. Batches are numbered in the order of their claims.
    fn collect(&self, number: u64, batch: &mut Batch) {
        let output = &batch.output;
        if batch.faults.is_empty() && output.printed.is_empty() && output.warnings.is_empty() {
            return;
        }
        let Output { printed, printed_bytes, warnings } = std::mem::take(&mut batch.output);
        let mut results = self.results.lock();
        results.findings.add(number, batch, self.execution.options.max_findings);
        if let Some(last) = results.findings.last_batch() {
            results.halt.get_or_insert(Halt::EnoughFindings);
            self.last_batch.store(last, Relaxed);
        }
        results.printed_bytes += printed_bytes;
        let groups = batch.machine.geometry.groups.clone();
        results.printed.extend(groups.zip(printed).map(|(group, bytes)| (group, number, bytes)));
        for warning in warnings {
            if !results.warnings.contains(&warning) {
                results.warnings.push(warning);
            }
        }
        let printed = results.printed_bytes;
        drop(results);
        if printed > Output::MAX_PRINTED {
            self.halt(Halt::PrintedTooMuch);
        }
    }

    fn outcome(&self) -> Result<Outcome, LaunchError> {
        let execution = self.execution;
        let mut results = std::mem::take(&mut *self.results.lock());
        let mut unfinished = results.unfinished;
        let unstarted = execution.batch_count().saturating_sub(self.next_batch.load(Relaxed))
            + results.abandoned;
        // Whether the batches that were not needed have run is a matter of timing.
        let is_all_needed = self.is_needed(execution.batch_count().saturating_sub(1));
        let finished = unfinished.is_empty() && unstarted == 0 && is_all_needed;
        unfinished.retain(|_| !self.has_enough_findings() || self.halted.load(Relaxed));
        let mut error = execution.check_shortage().err();
        if results.halt == Some(Halt::PrintedTooMuch) {
            results.printed.clear();
            error.get_or_insert(LaunchError::Limit(format!(
                "kernel `{}` has printed more than {} MB in one launch, which is the limit",
                execution.module().kernel.name,
                Output::MAX_PRINTED >> 20
            )));
        }
        let mut tally = results.findings.into_tally(execution.batch_count());
        if results.halt == Some(Halt::Hung) {
            tally = tally.filtered(|&(kind, _)| kind != crate::Kind::Progress);
        }
        let (mut findings, mut count) = (tally.finish(execution), 0);
        findings.retain(|finding| {
            count += usize::from(finding.kind.level() == crate::Level::Finding);
            count <= execution.options.max_findings
        });
        findings.extend(results.halt.and_then(|halt| hang::finding(halt, &unfinished, unstarted)));
        if execution.races.as_ref().is_some_and(|races| races.gave_up()) {
            let warning = "there was too much synchronisation to follow, so the race check may \
                           have missed a race";
            results.warnings.push(warning.into());
        }
        if !execution.checks_unset {
            // Nothing kept track, so all that the kernel may have written counts as set.
            for allocation in
                execution.allocations().iter().filter(|allocation| allocation.is_written)
            {
                allocation.storage().inspect(|(storage, offset)| {
                    storage.mark_set(*offset..offset + allocation.size as usize)
                });
            }
        }
        results.printed.retain(|&(_, batch, _)| self.is_needed(batch));
        results.printed.sort_by_key(|&(group, ..)| group);
        let printf = results.printed.into_iter().flat_map(|(.., bytes)| bytes).collect();
        let mut outcome = Outcome {
            findings,
            printf,
            finished,
            positions: hang::positions(&unfinished),
            warnings: results.warnings,
            footprints: execution.recorder.footprints(&execution.options.record),
        };
        if let Some(error) = error {
            outcome.end_with(error)?;
        }
        Ok(outcome)
    }
}
