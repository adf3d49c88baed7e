//! A batch: whole work-groups that run in lockstep, one step at a time for all active lanes.
//!
//! Its state is in parts that each reset themselves: the machine, memory, the checkers and the
//! faults that they have found. The modules here carry out the steps, and are the only code that
//! sees all the parts.
//!
//! A batch is deterministic, and it can stop and go on between any two steps. A clone is a snapshot
//! of all but global memory, and does not look for races.

mod access;
mod async_copy;
pub(crate) mod compact;
mod compiled;
mod counters;
mod dispatch;
mod image;
mod image_chunks;
mod lane_access;
mod order;
mod printf;
mod rare;
mod spin;
mod team;
pub(crate) mod uniform;

use std::sync::Arc;

pub(crate) use self::counters::Counters;
use self::dispatch::{CAREFUL, PLAIN};
pub(crate) use self::printf::Output;
use crate::checks::{Checkers, Context, Faults};
use crate::footprint::Recording;
use crate::machine::Machine;
use crate::memory::{MemoryView, RunFinder};
use crate::{Execution, NotCloned, Observer};

/// Why a batch has returned to its caller. It can run on after any but `Finished`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Finished,
    /// The observer asked for it.
    Paused,
    /// It has run for a while, and lets the caller check for a time-out or a cancellation.
    Yielded,
    /// It seems to wait for another group, which should get a turn.
    Waiting,
    /// It has changed nothing in this turn, and will not until global memory changes.
    Stuck,
    /// It will never finish, whatever other groups do.
    Hung,
}

/// Why the dispatch loop has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    /// All lanes of the running set have returned.
    Done,
    Paused,
    OutOfFuel,
    /// It has made many calls.
    Yielded,
    /// At a barrier, for lanes of another set.
    Blocked,
    /// The schedule lets the lanes of other branches go first.
    GivesWay,
    /// The next step may need another mode of the loop.
    ChangeMode,
    /// Some compacted lanes have gone on to the step `end`, and those from this one have not.
    PartlyDone {
        first_undone: u32,
        end: u32,
    },
}

type MaybeObserver<'a, 'o> = &'a mut Option<&'o mut dyn Observer>;

#[derive(Clone)]
pub struct Batch {
    pub(crate) execution: Arc<Execution>,
    pub(crate) machine: Machine,
    pub(crate) memory: MemoryView,
    checkers: Checkers,
    pub(crate) faults: Faults,
    pub(crate) output: Output,
    spin: spin::SpinDetector,
    run_finder: NotCloned<RunFinder>,
    recording: Recording,
    frame: NotCloned<Option<compiled::Framed>>,
    /// Lent by the worker that runs the batch, if the launch has a meter.
    pub(crate) counters: NotCloned<Option<Box<Counters>>>,
    /// Whether the observer has already seen the next step.
    is_paused: bool,
    /// Whether the schedule changes the order of its lanes.
    is_reordered: bool,
}

/// Borrows what a check may see of a batch, and leaves its other fields free.
macro_rules! context {
    ($batch:ident, $execution:expr) => {
        &mut crate::checks::Context {
            execution: $execution,
            machine: &mut $batch.machine,
            memory: &$batch.memory,
            faults: &mut $batch.faults,
        }
    };
}
use context;

impl Batch {
    pub(crate) fn new(execution: Arc<Execution>) -> Self {
        Self {
            machine: Machine::new(execution.clone()),
            memory: MemoryView::new(execution.clone()),
            checkers: Checkers::new(&execution),
            faults: Faults::default(),
            output: Output::default(),
            spin: spin::SpinDetector::default(),
            run_finder: NotCloned::default(),
            recording: Recording::default(),
            frame: NotCloned::default(),
            counters: NotCloned::default(),
            is_paused: false,
            is_reordered: execution.options.schedule.reorders_lanes(),
            execution,
        }
    }

    /// Begins anew as the batch with this index. Nothing of its last run can show.
    pub(crate) fn start(&mut self, index: u64) {
        let Execution { shape, options, .. } = &*self.execution;
        self.machine.start(shape.geometry(shape.batch(index), options.sub_group_size));
        self.memory.start(self.machine.geometry.group_count());
        self.checkers.start(&self.machine.geometry);
        self.faults.clear();
        self.spin = spin::SpinDetector::default();
    }

    pub fn run(&mut self, observer: Option<&mut dyn Observer>) -> Stop {
        self.run_in(&self.execution.clone(), observer)
    }

    /// `execution` is its own. The steps borrow it while they change the batch.
    pub(crate) fn run_in(
        &mut self,
        execution: &Execution,
        mut observer: Option<&mut dyn Observer>,
    ) -> Stop {
        assert!(std::ptr::eq(execution, &*self.execution));
        self.faults.remember_recent(observer.is_some());
        let may_compile = observer.is_none() && !self.is_reordered;
        let _warming = may_compile.then(|| self.ready_program(execution));
        let program = self.program(execution).filter(|_| may_compile);
        loop {
            let exit = if self.machine.running.active.chunks().is_empty() {
                Exit::Done
            } else if observer.is_some() || self.needs_care() {
                self.dispatch::<CAREFUL>(execution, program, u32::MAX, &mut observer)
            } else {
                self.dispatch::<PLAIN>(execution, program, u32::MAX, &mut None)
            };
            let stop = match exit {
                Exit::ChangeMode => None,
                Exit::GivesWay => {
                    self.give_way();
                    None
                }
                Exit::Paused => Some(Stop::Paused),
                Exit::Yielded => Some(Stop::Yielded),
                Exit::Done => self.after_lane_set(),
                Exit::Blocked => self.after_blocking(),
                Exit::OutOfFuel => self.after_fuel(),
                Exit::PartlyDone { .. } => unreachable!("compaction finishes its own operations"),
            };
            if let Some(stop) = stop {
                return stop;
            }
        }
    }

    /// Roughly the bytes that it takes.
    pub fn footprint(&self) -> usize {
        size_of::<Self>()
            + self.execution.batch_bytes()
            + self.execution.code.bytes * self.machine.parked.len()
    }

    fn context<'a>(&'a mut self, execution: &'a Execution) -> Context<'a> {
        Context {
            execution,
            machine: &mut self.machine,
            memory: &self.memory,
            faults: &mut self.faults,
        }
    }
}
