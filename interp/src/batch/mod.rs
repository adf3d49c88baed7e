//! A batch: whole work-groups that run in lockstep, one step at a time for all active lanes.
//!
//! It is deterministic, and it can stop and go on between any two steps. A clone is a snapshot of
//! all but global memory, and does not look for races.

mod access;
mod async_copy;
mod atomic;
pub(crate) mod compact;
mod dispatch;
mod gauge;
mod image;
mod inputs;
mod lane_access;
mod printf;
mod rare;
mod runs;
pub(crate) mod scalar;
mod spin;
mod strand;
mod team;
mod view;

use std::collections::VecDeque;
use std::sync::Arc;

use oclemu_lanes::Mask;
use oclemu_plan::{Register, SiteId, Step};
use oclemu_race::Run;

pub(crate) use self::access::Reach;
pub(crate) use self::gauge::Gauge;
pub(crate) use self::strand::Strand;
use crate::checks::async_copy::Flights;
use crate::checks::race::Races;
use crate::checks::tally::Faults;
use crate::checks::unset::Origins;
use crate::footprint::Recording;
use crate::memory::{Allocation, Arena, Home, Storage};
use crate::shape::Crew;
use crate::{Execution, Observer};

/// Why a batch has returned to its caller. It can run on after any but `Finished`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Finished,
    /// The observer asked for it.
    Paused,
    /// It has run for a while, and lets the caller look up.
    Yielded,
    /// It seems to wait for another group, which should get a turn.
    Waiting,
    /// It has changed nothing in this turn, and will not until global memory changes.
    Stuck,
    /// It will never finish, whatever other groups do.
    Hung,
}

/// Why the steps of a strand have come to a halt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    /// All of its lanes have returned.
    Done,
    Paused,
    OutOfFuel,
    /// At a barrier, for lanes of another strand.
    Blocked,
    /// A register may have become unset, or the last such has been set: the other loop may take over.
    ChangeLoop,
}

/// Memory that belongs to the batch, and a mark for each of its bytes if unset ones are tracked.
#[derive(Clone)]
struct OwnMemory {
    bytes: Arena,
    marks: Arena,
}

impl OwnMemory {
    fn new(size: usize, has_marks: bool) -> Self {
        Self { bytes: Arena::zeroed(size), marks: Arena::zeroed(if has_marks { size } else { 0 }) }
    }
}

#[derive(Clone)]
pub struct Batch {
    pub(crate) execution: Arc<Execution>,
    pub(crate) crew: Crew,
    pub(crate) everyone: Mask,
    /// The lanes that run, and those that were set aside while they spin or wait at a barrier.
    pub(crate) strand: Strand,
    pub(crate) parked: VecDeque<Strand>,
    fuel: u32,
    /// Of loops that could be compacted, since their lanes were last looked at.
    iterations: u32,
    spin: spin::Watch,
    /// Whether the observer has already seen the next step.
    is_paused: bool,
    ids: inputs::Ids,

    private: OwnMemory,
    local: OwnMemory,
    /// For each private and local allocation, by tag: all bytes before this are set, in every copy.
    set_prefixes: Vec<u64>,
    /// For each function, the lanes that have returned from it.
    pub(crate) returned: Vec<Mask>,
    /// Lanes whose next access follows a bad subscript.
    pub(crate) strayed: Option<Mask>,
    runs: Vec<Run>,
    run_finder: runs::RunFinder,
    /// Whether the registers or the lanes' groups have changed since the meter last saw a pattern.
    has_new_registers: bool,
    windows: scalar::Windows,
    pub(crate) gauge: gauge::Loan,
    /// Whether any lane has finished.
    has_finishers: bool,
    next_event: u64,

    recording: Recording,
    pub(crate) faults: Faults,
    pub(crate) origins: Origins,
    pub(crate) races: Races,
    pub(crate) flights: Flights,
    pub(crate) printed: Vec<u8>,
    pub(crate) warnings: Vec<String>,
    pub(crate) has_waited: bool,
}

impl Batch {
    pub(crate) fn new(execution: Arc<Execution>) -> Self {
        let allocations = &execution.allocations;
        let is_own = |it: &Allocation| matches!(it.home, Home::Private { .. } | Home::Local { .. });
        let has_own_memory = allocations.table.iter().any(is_own);
        let mut batch = Self {
            crew: Crew::default(),
            everyone: Mask::EMPTY,
            strand: Strand::new(&execution),
            parked: VecDeque::new(),
            fuel: 0,
            iterations: 0,
            spin: spin::Watch::default(),
            is_paused: false,
            ids: inputs::Ids::default(),
            private: OwnMemory::new(
                allocations.private_bytes * execution.private_lanes as usize,
                execution.checks_unset,
            ),
            local: OwnMemory::new(
                allocations.local_bytes * execution.shape.pack as usize,
                execution.checks_unset,
            ),
            set_prefixes: vec![0; if has_own_memory { allocations.table.len() } else { 0 }],
            returned: Vec::new(),
            strayed: None,
            runs: Vec::new(),
            run_finder: runs::RunFinder::default(),
            has_new_registers: true,
            windows: scalar::Windows::default(),
            gauge: gauge::Loan::default(),
            has_finishers: false,
            next_event: 0,
            recording: Recording::default(),
            faults: Faults::default(),
            origins: Origins::default(),
            races: Races::new(&execution),
            flights: Flights::default(),
            printed: Vec::new(),
            warnings: Vec::new(),
            has_waited: false,
            execution,
        };
        batch.fill_launch_inputs();
        batch
    }

    /// Begins anew as the batch with this index. Nothing of its last run can show.
    pub(crate) fn start(&mut self, index: u64) {
        let shape = &self.execution.shape;
        let crew = shape.crew(shape.batch(index));
        let is_alike = (crew.size, crew.group_count()) == (self.crew.size, self.crew.group_count());
        if !is_alike {
            self.everyone = crew.mask();
            self.ids = inputs::Ids::default();
            self.forget_patterns();
        }
        self.crew = crew;
        self.strand.start(if is_alike { self.execution.plan().body } else { 0 }, &self.everyone);
        self.has_finishers = false;
        if self.execution.checks_unset && !self.set_prefixes.is_empty() {
            self.close_windows();
        }
        self.spin = spin::Watch::default();
        (self.fuel, self.iterations) = (crate::code::FUEL, 0);
        self.private.bytes.fill(0);
        self.private.marks.fill(0);
        self.local.bytes.fill(0);
        self.local.marks.fill(Storage::NEVER_WRITTEN);
        self.set_prefixes.fill(0);
        self.returned.clear();
        self.strayed = None;
        self.next_event = 0;
        self.flights.clear();
        self.faults.clear();
        self.origins = Origins::default();
        self.races.start(self.crew.groups.clone());
        self.fill_batch_inputs(!is_alike);
    }

    pub fn run(&mut self, mut observer: Option<&mut dyn Observer>) -> Stop {
        // The steps borrow the execution while they change the batch, which never lets go of it.
        // SAFETY: `self.execution` keeps it alive and is not assigned to.
        let execution = unsafe { &*Arc::as_ptr(&self.execution) };
        loop {
            let exit = if self.strand.active.chunks().is_empty() {
                Exit::Done
            } else if observer.is_some() || self.needs_care() {
                self.run_carefully(execution, &mut observer)
            } else {
                self.run_plainly(execution)
            };
            let stop = match exit {
                Exit::ChangeLoop => None,
                Exit::Paused => Some(Stop::Paused),
                Exit::Done => self.after_strand(),
                Exit::Blocked => self.after_blocking(),
                Exit::OutOfFuel => self.after_fuel(),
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
            + self.execution.code.bytes * self.parked.len()
    }

    /// Counts slow work as this many more steps, so that a loop of it still heeds a time limit.
    pub(crate) fn burn(&mut self, steps: u64) {
        self.fuel = u64::from(self.fuel).saturating_sub(steps) as u32;
    }

    /// Patterns are known by their address, which may now mean something else.
    fn forget_patterns(&mut self) {
        self.run_finder.forget();
        self.has_new_registers = true;
    }

    pub(crate) fn step(&self) -> &Step {
        &self.execution.plan().steps[self.strand.pc as usize]
    }

    pub(crate) fn site(&self) -> SiteId {
        self.step().site
    }

    pub(crate) fn get(&self, register: Register, lane: usize) -> u64 {
        self.strand.get(self.execution.code.place(register), lane)
    }

    pub(crate) fn set(&mut self, register: Register, lane: usize, bits: u64) {
        self.strand.set(self.execution.code.place(register), lane, bits);
    }
}
