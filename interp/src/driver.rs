//! Spreads a launch's batches over threads, and notices when none of them can go on.
//!
//! A worker runs one batch to its end, unless that batch waits for memory to change. Then the
//! worker gives its other batches a turn, and starts a new one.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::batch::Gauge;
use crate::checks::hang::{self, Halt};
use crate::checks::tally::Tally;
use crate::{
    Batch, DefaultFloatMode, Execution, Launch, LaunchError, Meter, Observer, Options, Outcome,
    Purpose, Stop,
};

/// The most bytes that a launch may print.
pub(crate) const MAX_PRINTED: usize = 64 << 20;
/// The memory that waiting batches may take. Beyond it, no more groups start.
const MAX_WAITING_BYTES: usize = 512 << 20;
/// A launch that is over sooner than this does not repay waking other threads.
const SOLO_TIME: Duration = Duration::from_micros(40);
/// Nor does one with fewer work-items times steps start with them.
const SOLO_WORK: u64 = 1 << 18;

/// Claims stay small enough for the threads to finish together.
const CLAIMS_PER_THREAD: u64 = 64;
const MAX_CLAIM: u64 = 16;

/// Runs a launch to its end, or until it is cancelled or times out.
pub fn run(launch: &Launch, options: &Options) -> Result<Outcome, LaunchError> {
    Driver::run(&Execution::new(launch, options, Purpose::Run)?, &Onlookers::default)
}

/// Runs an execution with one observer for each thread.
pub fn run_observed<O: Observer>(
    execution: &Arc<Execution>,
    observer: &(dyn Fn() -> O + Sync),
) -> Result<Outcome, LaunchError> {
    Driver::run(execution, &|| Onlookers { observer: Some(Box::new(observer())), gauge: None })
}

/// Runs an execution whose purpose is to count, with one meter for each thread.
pub fn run_metered(
    execution: &Arc<Execution>,
    meter: &(dyn Fn() -> Box<dyn Meter> + Sync),
) -> Result<Outcome, LaunchError> {
    let gauge = || Some(Box::new(Gauge::new(meter(), execution)));
    Driver::run(execution, &|| Onlookers { observer: None, gauge: gauge() })
}

/// Those who follow the batches of one worker.
#[derive(Default)]
struct Onlookers<'a> {
    observer: Option<Box<dyn Observer + 'a>>,
    gauge: Option<Box<Gauge>>,
}

impl Onlookers<'_> {
    fn run(&mut self, batch: &mut Batch) -> Stop {
        batch.gauge.0 = self.gauge.take();
        let stop = batch.run(self.observer.as_deref_mut().map(|observer| observer as _));
        self.gauge = batch.gauge.0.take();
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

struct Driver<'a> {
    execution: &'a Arc<Execution>,
    started: Instant,
    next_batch: AtomicU64,
    waiting_batches: AtomicUsize,
    halted: AtomicBool,
    /// Rises whenever memory that a waiting batch reads may have changed.
    progress: AtomicU64,
    /// For each worker at work, the progress since which all of its batches have been stuck.
    stuck_since: Mutex<Vec<Option<u64>>>,
    results: Mutex<Results>,
}

#[derive(Default)]
struct Results {
    tally: Tally,
    printed: Vec<(u64, Vec<u8>)>,
    printed_bytes: usize,
    warnings: Vec<String>,
    halt: Option<Halt>,
    unfinished: Vec<Batch>,
    /// Batches that were claimed and never started.
    abandoned: u64,
}

impl<'a> Driver<'a> {
    /// What a worker that has left counts as in `stuck_since`.
    const GONE: Option<u64> = Some(u64::MAX);

    fn run<'o>(
        execution: &'a Arc<Execution>,
        onlookers: &(dyn Fn() -> Onlookers<'o> + Sync),
    ) -> Result<Outcome, LaunchError> {
        let driver = Driver {
            execution,
            started: Instant::now(),
            next_batch: 0.into(),
            waiting_batches: 0.into(),
            halted: false.into(),
            progress: 0.into(),
            stuck_since: Mutex::default(),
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
        let mut first = Worker::join(&driver, onlookers());
        if helpers > 0
            && (size > SOLO_WORK || !first.work(Some(SOLO_TIME)))
            && let Some(pool) = pool(Execution::threads(&execution.options) - 1)
        {
            pool.in_place_scope(|scope| {
                (0..helpers)
                    .for_each(|_| scope.spawn(|_| Worker::join(&driver, onlookers()).finish()));
                first.finish();
            });
        } else {
            first.finish();
        }
        driver.outcome()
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

    fn collect(&self, batch: &mut Batch) {
        if batch.faults.is_empty() && batch.printed.is_empty() && batch.warnings.is_empty() {
            return;
        }
        let mut results = self.results.lock();
        results.tally.merge(batch.faults.tally());
        results.printed_bytes += batch.printed.len();
        results.printed.push((batch.crew.groups.start, std::mem::take(&mut batch.printed)));
        for warning in batch.warnings.drain(..) {
            if !results.warnings.contains(&warning) {
                results.warnings.push(warning);
            }
        }
        let (findings, printed) = (results.tally.len(), results.printed_bytes);
        drop(results);
        if printed > MAX_PRINTED {
            self.halt(Halt::PrintedTooMuch);
        } else if findings >= self.execution.options.max_findings {
            self.halt(Halt::EnoughFindings);
        }
    }

    fn outcome(&self) -> Result<Outcome, LaunchError> {
        let execution = self.execution;
        execution.check_shortage()?;
        let mut unfinished = std::mem::take(&mut self.results.lock().unfinished);
        unfinished.iter_mut().for_each(|batch| self.collect(batch));
        let mut results = std::mem::take(&mut *self.results.lock());
        let unstarted = execution.batch_count().saturating_sub(self.next_batch.load(Relaxed))
            + results.abandoned;
        let finished = unfinished.is_empty() && unstarted == 0;
        if results.halt == Some(Halt::PrintedTooMuch) {
            return Err(LaunchError::Limit(format!(
                "kernel `{}` has printed more than {} MB in one launch, which is the limit",
                execution.module().kernel.name,
                MAX_PRINTED >> 20
            )));
        }
        let mut findings = results.tally.finish(execution);
        findings.truncate(execution.options.max_findings);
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
        results.printed.sort_by_key(|&(group, _)| group);
        let printf = results.printed.into_iter().flat_map(|(_, bytes)| bytes).collect();
        Ok(Outcome {
            findings,
            printf,
            finished,
            positions: hang::positions(&unfinished),
            warnings: results.warnings,
            footprints: execution.recorder.footprints(&execution.options.record),
        })
    }
}

struct Worker<'a> {
    driver: &'a Driver<'a>,
    /// Its place in `stuck_since`.
    seat: usize,
    onlookers: Onlookers<'a>,
    /// The first is the one that runs.
    batches: VecDeque<Box<Batch>>,
    finished: Option<Box<Batch>>,
    /// The batches that it will start next.
    claimed: Range<u64>,
    /// Not yet added to the count that others can see.
    groups_done: u64,
    /// Those that it has started.
    work_items: u64,
    /// How many batches in a row were stuck, and the progress before the first of them.
    stuck: (usize, u64),
}

impl<'a> Worker<'a> {
    fn join(driver: &'a Driver<'a>, onlookers: Onlookers<'a>) -> Self {
        let mut seats = driver.stuck_since.lock();
        seats.push(None);
        Self {
            driver,
            seat: seats.len() - 1,
            onlookers,
            batches: VecDeque::new(),
            finished: None,
            claimed: 0..0,
            groups_done: 0,
            work_items: 0,
            stuck: (0, 0),
        }
    }

    /// Returns false if the launch has lasted `until` and there is more to do.
    fn work(&mut self, until: Option<Duration>) -> bool {
        let _mode = DefaultFloatMode::enter();
        // Starting comes first, so that a launch halted between batches has a place to report.
        while (!self.batches.is_empty() || self.start_batch()) && !self.driver.must_stop() {
            if until.is_some_and(|until| self.driver.started.elapsed() > until) {
                return false;
            }
            self.turn();
        }
        true
    }

    fn turn(&mut self) {
        let driver = self.driver;
        if self.stuck.0 == 0 {
            self.stuck.1 = driver.progress.load(SeqCst);
        }
        let batch = &mut self.batches[0];
        let stop = self.onlookers.run(batch);
        if batch.printed.len() > MAX_PRINTED {
            driver.halt(Halt::PrintedTooMuch);
        }
        if stop != Stop::Stuck {
            self.stuck.0 = 0;
            if driver.waiting_batches.load(SeqCst) > 0 {
                driver.progress.fetch_add(1, SeqCst);
            }
        }
        match stop {
            Stop::Yielded | Stop::Paused => {}
            Stop::Hung => driver.halt(Halt::Hung),
            Stop::Finished => self.retire(),
            Stop::Waiting => {
                self.rotate();
            }
            Stop::Stuck => {
                self.stuck.0 += 1;
                if self.rotate() {
                    self.stuck.0 = 0;
                } else if self.stuck.0 >= self.batches.len() {
                    self.declare_stuck();
                }
            }
        }
    }

    fn retire(&mut self) {
        self.finished = self.batches.pop_front();
        if let Some(batch) = &mut self.finished {
            self.groups_done += batch.crew.group_count() as u64;
            if std::mem::take(&mut batch.has_waited) {
                self.driver.waiting_batches.fetch_sub(1, SeqCst);
            }
            self.driver.collect(batch);
        }
    }

    /// Lets the running batch wait behind the others. Returns whether a new one started.
    fn rotate(&mut self) -> bool {
        let batch = &mut self.batches[0];
        let is_new = !std::mem::replace(&mut batch.has_waited, true);
        let waiting = self.driver.waiting_batches.fetch_add(usize::from(is_new), SeqCst);
        let has_room = waiting * batch.footprint() < MAX_WAITING_BYTES;
        self.batches.rotate_left(1);
        has_room && self.start_batch()
    }

    fn declare_stuck(&mut self) {
        let mut seats = self.driver.stuck_since.lock();
        seats[self.seat] = Some(self.stuck.1);
        let now = Some(self.driver.progress.load(SeqCst));
        if seats.iter().all(|&since| since == now || since == Driver::GONE) {
            self.driver.halt(Halt::Hung);
        }
        drop(seats);
        self.stuck.0 = 0;
        std::thread::yield_now();
    }

    fn start_batch(&mut self) -> bool {
        if self.claimed.is_empty() {
            self.show_progress();
            self.claimed = self.driver.claim();
        }
        let Some(index) = self.claimed.next() else { return false };
        let fresh = || Box::new(Batch::new(self.driver.execution.clone()));
        let mut batch = self.finished.take().unwrap_or_else(fresh);
        batch.start(index);
        self.work_items += batch.everyone.count() as u64;
        self.batches.push_back(batch);
        true
    }

    fn show_progress(&mut self) {
        let control = &self.driver.execution.options.control;
        control.groups_done.fetch_add(std::mem::take(&mut self.groups_done), Relaxed);
    }

    /// Works until nothing is left for it, and leaves.
    fn finish(mut self) {
        self.work(None);
        self.show_progress();
        self.driver.execution.work_items_started.fetch_add(self.work_items, Relaxed);
        self.driver.progress.fetch_add(1, SeqCst);
        self.driver.stuck_since.lock()[self.seat] = Driver::GONE;
        let mut results = self.driver.results.lock();
        results.abandoned += self.claimed.end - self.claimed.start;
        results.unfinished.extend(self.batches.into_iter().map(|batch| *batch));
        drop(results);
        if let Some(gauge) = self.onlookers.gauge {
            gauge.finish();
        }
    }
}
