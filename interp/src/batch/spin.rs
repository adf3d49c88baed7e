//! Lets lanes that spin give way, and recognises lanes that can never leave their loop.
//!
//! Now and then a lane set is *probed*: it is stuck if it comes back to the same step with the same
//! registers and memory. Probes grow rarer as a loop runs on, and depend on counts alone.

#![forbid(unsafe_code)]

use oclemu_lanes::Mask;
use oclemu_plan::StepKind;
use rustc_hash::FxHashMap;

use super::{Batch, Stop};
use crate::Pointer;
use crate::checks::progress::Poll;
use crate::machine::{FUEL, LaneSet};
use crate::memory::Allocation;

/// After this many ticks of polling an atomic, lanes give way within the batch, and then beyond it.
const PATIENCE: u64 = 4;
const LONG_PATIENCE: u64 = 256;
/// Enough for each lane to poll a few places.
const MAX_POLLS: usize = 4096;

#[derive(Clone, Default)]
pub struct SpinDetector {
    /// The `Repeat` step at which the fuel last ran out.
    pub latch: u32,
    /// How often it has run out with the same lanes active.
    ticks: u64,
    lanes: Option<Box<Mask>>,
    probe: Option<Box<Probe>>,
    /// The sets in a row that were still stuck, and whether any of them reads global memory.
    idle_sets: usize,
    reads_shared: bool,
    /// Whether anything has happened since the batch last returned to its caller.
    has_progressed: bool,
    /// What each lane polled when it was last found stuck.
    pub polls: Vec<Poll>,
    /// How many choices the schedule has made.
    pub turns: u64,
}

#[derive(Clone)]
struct Probe {
    start: LaneSet,
    iterations_left: u64,
    /// What each value of private or local memory was before its first write, by lane and address.
    originals: FxHashMap<(usize, u64, u32), u64>,
    changed_shared: bool,
    reads_shared: bool,
    reads_local: bool,
    polls: Vec<Poll>,
}

impl SpinDetector {
    #[inline(always)]
    pub fn is_probing(&self) -> bool {
        self.probe.is_some()
    }

    pub fn watches_loads(&self) -> bool {
        self.probe.as_ref().is_some_and(|probe| !probe.reads_shared)
    }

    pub fn note_read(&mut self, allocation: &Allocation) {
        if let Some(probe) = &mut self.probe
            && allocation.is_written
        {
            probe.reads_shared |= allocation.storage().is_some();
            probe.reads_local |= allocation.space == oclemu_ir::AddressSpace::Local;
        }
    }

    pub fn note_poll(&mut self, poll: Poll) {
        if let Some(probe) = self.probe.as_mut().filter(|probe| probe.polls.len() < MAX_POLLS) {
            probe.polls.push(poll);
        }
    }

    pub fn note_shared_change(&mut self, changed: bool) {
        if let Some(probe) = &mut self.probe {
            probe.changed_shared |= changed;
        }
    }
}

impl Batch {
    /// Comes before the write, during a probe.
    pub(super) fn note_write(&mut self, lane: usize, pointer: Pointer, size: u32, bits: u64) {
        let (old, _) = self.memory.read_value(lane, pointer, size);
        if self.execution.allocation(pointer.tag()).storage().is_some() {
            self.spin.note_shared_change(old != bits);
        } else if let Some(probe) = &mut self.spin.probe {
            probe.originals.entry((lane, pointer.0, size)).or_insert(old);
        }
    }

    /// The set is at the start of a loop.
    pub(super) fn after_fuel(&mut self) -> Option<Stop> {
        self.machine.fuel = FUEL;
        if let Some(probe) = self.spin.probe.take() {
            return self.continue_probe(probe);
        }
        let lanes = self.machine.active();
        let is_polling = self.is_polling();
        if is_polling && self.spin.lanes.as_deref() != Some(&lanes) {
            (self.spin.ticks, self.spin.lanes) = (0, Some(Box::new(lanes)));
            return Some(Stop::Yielded);
        }
        self.spin.ticks += 1;
        let ticks = self.spin.ticks;
        if ticks.is_power_of_two() && (is_polling || ticks >= 4) || ticks.is_multiple_of(4096) {
            self.start_probe((ticks / 2).clamp(4, 256));
            return Some(Stop::Yielded);
        }
        if is_polling && ticks > PATIENCE {
            // It may count its attempts, and so never repeat itself.
            let stop = if (ticks + 1).is_multiple_of(LONG_PATIENCE) {
                Stop::Waiting
            } else {
                Stop::Yielded
            };
            self.give_way();
            return Some(stop);
        }
        Some(Stop::Yielded)
    }

    fn is_polling(&self) -> bool {
        matches!(
            self.execution.plan().steps[self.spin.latch as usize].kind,
            StepKind::Repeat { may_spin: true, .. }
        )
    }

    fn start_probe(&mut self, iterations_left: u64) {
        let start = self.machine.running.clone();
        self.spin.probe = Some(Box::new(Probe {
            start,
            iterations_left,
            originals: FxHashMap::default(),
            changed_shared: false,
            reads_shared: false,
            reads_local: false,
            polls: Vec::new(),
        }));
        self.machine.fuel = 0;
    }

    fn continue_probe(&mut self, mut probe: Box<Probe>) -> Option<Stop> {
        let is_unchanged = |(&(lane, pointer, size), &old): (&(usize, u64, u32), &u64)| {
            self.memory.read_value(lane, Pointer(pointer), size).0 == old
        };
        if !probe.changed_shared
            && self.machine.running.repeats(&probe.start, &self.execution.code)
            && probe.originals.iter().all(is_unchanged)
        {
            return self.after_stuck(&probe);
        }
        probe.iterations_left -= 1;
        if probe.iterations_left > 0 && !probe.changed_shared {
            (self.spin.probe, self.machine.fuel) = (Some(probe), 0);
            return None;
        }
        self.note_progress();
        Some(Stop::Yielded)
    }

    fn after_stuck(&mut self, probe: &Probe) -> Option<Stop> {
        let is_alone = !self.machine.running.has_waiting()
            && self.machine.parked.iter().all(|set| set.is_blocked);
        if !probe.reads_shared
            && (is_alone || !probe.reads_local && !self.execution.plan().effects.synchronizes)
        {
            self.machine.running.is_stuck = true;
            return Some(Stop::Hung);
        }
        if !self.machine.running.is_stuck || self.machine.running.has_waiting() {
            self.note_progress();
        }
        self.machine.running.is_stuck = true;
        let lanes = self.machine.active();
        self.spin.polls.retain(|poll| !lanes.has(poll.lane));
        self.spin.polls.extend(&probe.polls);
        self.spin.idle_sets += 1;
        self.spin.reads_shared |= probe.reads_shared;
        self.give_way();
        if self.spin.idle_sets <= self.machine.parked.iter().filter(|set| !set.is_blocked).count() {
            return None;
        }
        self.spin.idle_sets = 0;
        Some(
            match (
                std::mem::take(&mut self.spin.has_progressed),
                std::mem::take(&mut self.spin.reads_shared),
            ) {
                (true, true) => Stop::Waiting,
                (true, false) => Stop::Yielded,
                (false, true) => Stop::Stuck,
                (false, false) => Stop::Hung,
            },
        )
    }

    pub(super) fn note_progress(&mut self) {
        self.machine.running.is_stuck = false;
        (self.spin.idle_sets, self.spin.has_progressed) = (0, true);
    }

    /// Lets other lanes of the batch run, if there are any that can.
    pub(super) fn give_way(&mut self) {
        if self.machine.running.has_waiting() {
            let spinning = self.machine.running.split_off();
            self.machine.parked.push_back(spinning);
        } else if let Some(next) = self.take_parked(|set| !set.is_blocked) {
            self.machine.parked.push_back(std::mem::replace(&mut self.machine.running, next));
        }
        self.begin_turn();
    }

    pub(super) fn after_lane_set(&mut self) -> Option<Stop> {
        // If only blocked sets are left, they must learn that nobody else will come.
        let Some(next) =
            self.take_parked(|set| !set.is_blocked).or_else(|| self.machine.parked.pop_front())
        else {
            return Some(Stop::Finished);
        };
        self.note_progress();
        self.machine.running = next;
        self.begin_turn();
        None
    }

    pub(super) fn after_blocking(&mut self) -> Option<Stop> {
        self.note_progress();
        self.machine.running.is_blocked = true;
        self.give_way();
        None
    }

    fn take_parked(&mut self, wanted: impl Fn(&LaneSet) -> bool) -> Option<LaneSet> {
        self.machine.parked.remove(self.machine.parked.iter().position(wanted)?)
    }

    fn begin_turn(&mut self) {
        self.machine.forget_patterns();
        (self.spin.probe, self.machine.fuel) = (None, FUEL);
        self.machine.running.is_blocked = false;
        if self.machine.running.is_stuck {
            self.start_probe(256);
        }
    }
}
