//! One thread's share of a launch.
//!
//! A worker runs one batch to its end, unless that batch waits for memory to change. Then its other
//! batches get a turn. It starts more only once the batches of all workers wait: until then, what
//! is awaited is most likely on its way, and a new batch would only join the queue.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use super::{Hooks, Scheduler};
use crate::batch::Output;
use crate::checks::hang::Halt;
use crate::{Batch, DefaultFloatMode, Stop};

/// The memory that waiting batches may take. Beyond it, no more groups start.
const MAX_WAITING_BYTES: usize = 512 << 20;
/// Rounds in which all of a worker's batches wait: after the first number it naps between them,
/// and after the second it starts more batches although other workers still run.
const BUSY_ROUNDS: u32 = 64;
const MAX_ROUNDS: u32 = 4096;
const NAP: Duration = Duration::from_micros(50);
/// A helper that has waited this often, and for most of its time, leaves the launch to the others.
const MAX_WAITS: u32 = 4;

/// What the other workers know of one.
#[derive(Clone, Copy, Default)]
pub(super) struct Status {
    has_left: bool,
    /// The count of finished batches since which all of its own have waited.
    waiting_since: Option<u64>,
    /// The progress since which all of its batches have been stuck, with no more to start.
    stuck_since: Option<u64>,
}

/// Turns in a row, and the value of a counter before the first of them.
#[derive(Clone, Copy, Default)]
struct Streak {
    turns: usize,
    since: u64,
}

/// A batch that has started.
struct Running {
    batch: Box<Batch>,
    number: u64,
    has_waited: bool,
}

pub(super) struct Worker<'a> {
    scheduler: &'a Scheduler<'a>,
    /// That of its `Status`. The calling thread has index zero.
    index: usize,
    hooks: Hooks<'a>,
    /// The first is the one that runs.
    batches: VecDeque<Running>,
    /// Kept for the next batch to reuse.
    finished: Option<Box<Batch>>,
    /// The batches that it will start next.
    claimed: Range<u64>,
    /// Not yet added to the count that others can see.
    groups_done: u64,
    /// Those that it has started.
    work_items: u64,
    stuck: Streak,
    waiting: Streak,
    /// Rounds of waiting since a batch of its own last started or finished.
    rounds: u32,
    /// When the present wait began, and the number and the length of the earlier ones.
    wait_began: Option<Instant>,
    waits: (u32, Duration),
}

impl<'a> Worker<'a> {
    pub fn join(scheduler: &'a Scheduler<'a>, hooks: Hooks<'a>) -> Self {
        let mut workers = scheduler.workers.lock();
        workers.push(Status::default());
        Self {
            scheduler,
            index: workers.len() - 1,
            hooks,
            batches: VecDeque::new(),
            finished: None,
            claimed: 0..0,
            groups_done: 0,
            work_items: 0,
            stuck: Streak::default(),
            waiting: Streak::default(),
            rounds: 0,
            wait_began: None,
            waits: (0, Duration::ZERO),
        }
    }

    /// Returns false if the launch has lasted `until` and there is more to do.
    pub fn work(&mut self, until: Option<Duration>) -> bool {
        let _mode = DefaultFloatMode::enter();
        // Starting comes first, so that a launch halted between batches has a place to report.
        while (!self.batches.is_empty() || !self.is_in_the_way() && self.start_batch())
            && !self.scheduler.must_stop()
            && self.batches.iter().any(|it| self.scheduler.is_needed(it.number))
        {
            if until.is_some_and(|until| self.scheduler.started.elapsed() > until) {
                return false;
            }
            self.turn();
        }
        true
    }

    /// Groups that each wait for the one before run fastest on one thread.
    fn is_in_the_way(&self) -> bool {
        let (count, time) = self.waits;
        self.index > 0
            && self.claimed.is_empty()
            && count >= MAX_WAITS
            && 2 * time > self.scheduler.started.elapsed()
    }

    fn turn(&mut self) {
        let scheduler = self.scheduler;
        if self.stuck.turns == 0 {
            self.stuck.since = scheduler.progress.load(SeqCst);
        }
        if self.waiting.turns == 0 {
            self.waiting.since = scheduler.finished_batches.load(SeqCst);
        }
        let batch = &mut self.batches[0].batch;
        let stop = self.hooks.run(scheduler.execution, batch);
        if batch.output.printed_bytes > Output::MAX_PRINTED {
            scheduler.halt(Halt::PrintedTooMuch);
        }
        if stop != Stop::Stuck {
            self.stuck.turns = 0;
            if scheduler.waiting_batches.load(SeqCst) > 0 {
                scheduler.progress.fetch_add(1, SeqCst);
            }
        }
        match stop {
            Stop::Yielded | Stop::Paused => {}
            Stop::Hung => scheduler.halt(Halt::Hung),
            Stop::Finished => self.retire(),
            // It may wait for a batch that will now never start.
            Stop::Waiting | Stop::Stuck if scheduler.has_enough_findings() => {
                scheduler.halt(Halt::EnoughFindings)
            }
            Stop::Waiting | Stop::Stuck => {
                self.stuck.turns += usize::from(stop == Stop::Stuck);
                self.wait();
            }
        }
    }

    fn retire(&mut self) {
        let Some(Running { mut batch, number, has_waited }) = self.batches.pop_front() else {
            return;
        };
        let scheduler = self.scheduler;
        self.groups_done += batch.machine.geometry.group_count() as u64;
        if scheduler.waiting_batches.load(SeqCst) > 0 {
            scheduler.finished_batches.fetch_add(1, SeqCst);
            scheduler.waiting_batches.fetch_sub(usize::from(has_waited), SeqCst);
        }
        if let Some(began) = self.wait_began.take() {
            self.waits = (self.waits.0 + 1, self.waits.1 + began.elapsed());
        }
        (self.waiting.turns, self.rounds) = (0, 0);
        scheduler.collect(number, &mut batch);
        self.finished = Some(batch);
    }

    /// Lets the running batch wait behind the others.
    fn wait(&mut self) {
        let scheduler = self.scheduler;
        if !std::mem::replace(&mut self.batches[0].has_waited, true) {
            scheduler.waiting_batches.fetch_add(1, SeqCst);
        }
        self.wait_began.get_or_insert_with(Instant::now);
        self.batches.rotate_left(1);
        self.waiting.turns += 1;
        if self.waiting.turns < self.batches.len() {
            return;
        }
        (self.waiting.turns, self.rounds) = (0, self.rounds.saturating_add(1));
        let now = Some(scheduler.finished_batches.load(SeqCst));
        let all_wait = self.publish(
            |status| status.waiting_since = Some(self.waiting.since),
            |it| it.waiting_since == now,
        );
        if (all_wait || self.rounds >= MAX_ROUNDS) && self.unblock() {
            return;
        }
        if self.rounds < BUSY_ROUNDS || self.batches.len() > 1 {
            std::thread::yield_now();
        } else if !all_wait {
            std::thread::sleep(NAP);
        }
    }

    /// Changes its own status, and returns whether that of every worker at work passes a test.
    fn publish(&self, change: impl FnOnce(&mut Status), test: impl Fn(&Status) -> bool) -> bool {
        let mut workers = self.scheduler.workers.lock();
        change(&mut workers[self.index]);
        workers.iter().all(|status| status.has_left || test(status))
    }

    /// Doubles its batches, so that groups which all wait for each other start in a few rounds.
    /// Returns whether any has started.
    fn start_more(&mut self) -> bool {
        let (own, waiting) = (self.batches.len(), self.scheduler.waiting_batches.load(SeqCst));
        let room =
            (MAX_WAITING_BYTES / self.batches[0].batch.footprint() + 1).saturating_sub(waiting);
        let started = (0..own.min(room)).take_while(|_| self.start_batch()).count();
        if started > 0 {
            self.batches.rotate_right(started);
            (self.stuck.turns, self.rounds) = (0, 0);
            self.publish(|status| *status = Status::default(), |_| false);
        }
        started > 0
    }

    /// Starts more batches, or ends a launch that hangs. Returns whether any has started.
    ///
    /// The first time, stuck batches wait until all others are sure to be stuck too. That proves
    /// that the kernel needs groups which have not started.
    fn unblock(&mut self) -> bool {
        let scheduler = self.scheduler;
        let wants_proof = !scheduler.needs_later_groups.load(Relaxed)
            && self.rounds < MAX_ROUNDS
            && self.batches.iter().all(|it| it.batch.has_stuck_lanes());
        if !wants_proof && self.start_more() {
            return true;
        }
        if self.stuck.turns < self.batches.len() || !self.declare_stuck() {
            return false;
        }
        if !wants_proof || !self.start_more() {
            scheduler.halt(Halt::Hung);
            return false;
        }
        scheduler.needs_later_groups.store(true, Relaxed);
        for Running { batch, .. } in &mut self.batches {
            batch.report_wait_for_unstarted(scheduler.execution);
        }
        true
    }

    /// Returns whether every worker is stuck.
    fn declare_stuck(&mut self) -> bool {
        let now = || Some(self.scheduler.progress.load(SeqCst));
        self.stuck.turns = 0;
        self.publish(
            |status| status.stuck_since = Some(self.stuck.since),
            |it| it.stuck_since == now(),
        )
    }

    fn start_batch(&mut self) -> bool {
        if self.claimed.is_empty() {
            self.show_progress();
            self.claimed = self.scheduler.claim();
        }
        let Some(number) = self.claimed.next() else { return false };
        let fresh = || Box::new(Batch::new(self.scheduler.execution.clone()));
        let mut batch = self.finished.take().unwrap_or_else(fresh);
        let execution = self.scheduler.execution;
        batch.start(execution.shape.scheduled(number, execution.options.schedule));
        self.work_items += batch.machine.everyone.count() as u64;
        self.batches.push_back(Running { batch, number, has_waited: false });
        true
    }

    fn show_progress(&mut self) {
        let control = &self.scheduler.execution.options.control;
        control.groups_done.fetch_add(std::mem::take(&mut self.groups_done), Relaxed);
    }

    /// Works until nothing is left for it, and leaves.
    pub fn finish(mut self) {
        self.work(None);
        self.show_progress();
        self.scheduler.execution.work_items_started.fetch_add(self.work_items, Relaxed);
        self.scheduler.progress.fetch_add(1, SeqCst);
        self.scheduler.workers.lock()[self.index].has_left = true;
        self.batches.iter_mut().for_each(|it| self.scheduler.collect(it.number, &mut it.batch));
        let mut results = self.scheduler.results.lock();
        results.abandoned += self.claimed.end - self.claimed.start;
        results.unfinished.extend(self.batches.into_iter().map(|it| *it.batch));
        drop(results);
        if let Some(counters) = self.hooks.counters {
            counters.finish();
        }
    }
}
