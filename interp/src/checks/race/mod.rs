//! Feeds a batch's accesses and synchronisation to the race detector.
//!
//! Runs come in with offsets in their allocation. Every function does nothing if there are none.

mod regions;
mod stored;
mod wording;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use oclemu_ir::{AddressSpace, Team, sync};
use oclemu_lanes::Mask;
use oclemu_plan::{Action, Plan, SiteId, Step, StepKind};
use oclemu_race::{
    Atomic, Conflict, Detector, Event, Fence, Memory, Run, Scope, Space, Spaces, Store,
};

pub(crate) use self::regions::safe_steps;
use self::stored::{Stored, Values};
pub use self::wording::Reach;
use super::tally::Cause;
use crate::code::MemoryInst;
use crate::memory::{Allocations, has_room_for};
use crate::shape::Shape;
use crate::{Batch, Execution, Kind, Options, Tag};

/// Chooses the allocations to watch: those that several work-items share, and one may write.
/// The check of asynchronous copies sees the same accesses.
pub(crate) fn prepare(
    allocations: &mut Allocations,
    shape: &Shape,
    plan: &Plan,
    options: &Options,
) -> Option<Arc<Detector>> {
    let same_value = options.checks.has(Kind::SameValueRace);
    let races = (options.checks.has(Kind::DataRace) || same_value) && shape.range.global != [1; 3];
    let copies = options.checks.has(Kind::AsyncCopy) && plan.effects.copies;
    if !races && !copies {
        return None;
    }
    let (mut storages, mut locals) = (Vec::new(), 0);
    for allocation in allocations
        .table
        .iter_mut()
        .filter(|allocation| allocation.is_written && allocation.size > 0)
    {
        allocation.race = match allocation.storage() {
            Some((storage, _)) => {
                let index = storages
                    .iter()
                    .position(|known| Arc::ptr_eq(known, storage))
                    .unwrap_or(storages.len());
                storages.extend((index == storages.len()).then(|| storage.clone()));
                Some(Memory {
                    space: if allocation.image.is_some() { Space::Image } else { Space::Global },
                    index: index as u32,
                })
            }
            None if allocation.space == AddressSpace::Local
                && (copies || shape.range.local != [1; 3]) =>
            {
                locals += 1;
                Some(Memory { space: Space::Local, index: locals - 1 })
            }
            None => None,
        };
    }
    let shape = oclemu_race::Shape {
        groups: shape.group_count(),
        stride: shape.stride as u32,
        sub_group_size: options.sub_group_size,
        sites: plan.sites.len() as u32,
        same_value,
    };
    (races && (locals > 0 || !storages.is_empty())).then(|| {
        Arc::new(Detector::new(shape, storages.iter().map(|storage| storage.len() as u64)))
    })
}

/// A batch's part of the detector. A clone has none: a replay would race with its own first run.
pub(crate) struct Races(Option<Box<oclemu_race::Batch>>);

impl Clone for Races {
    fn clone(&self) -> Self {
        Self(None)
    }
}

impl Races {
    pub fn new(execution: &Execution) -> Self {
        Self(execution.races.clone().map(|detector| Box::new(oclemu_race::Batch::new(detector))))
    }

    pub fn start(&mut self, groups: Range<u64>) {
        if let Some(races) = &mut self.0 {
            races.start(groups);
        }
    }
}

impl Batch {
    /// Moves the runs' offsets to those of the storage.
    fn event<'a>(&self, tag: Tag, size: u32, runs: &'a mut [Run]) -> Option<Event<'a>> {
        let allocation = self.execution.allocation(tag);
        if let Some((_, start @ 1..)) = allocation.storage() {
            runs.iter_mut().for_each(|run| run.offset += start as u64);
        }
        Some(Event {
            memory: allocation.race.filter(|_| !runs.is_empty())?,
            site: self.site().0,
            size,
            runs,
        })
    }

    pub(crate) fn race_load(&mut self, tag: Tag, size: u32, runs: &mut [Run]) {
        if let Some(lanes) = self.race_read(tag, size, runs) {
            self.taint_results(lanes);
        }
    }

    /// Returns the lanes that race, if any do.
    pub(crate) fn race_read(&mut self, tag: Tag, size: u32, runs: &mut [Run]) -> Option<Mask> {
        let in_flight = self.in_flight(tag, size, runs, false);
        let conflicts = match (self.event(tag, size, runs), &mut self.races.0) {
            (Some(event), Some(races)) => races.load(event).to_vec(),
            _ => Vec::new(),
        };
        let racing = self.report_races(tag, &conflicts);
        racing.into_iter().chain(in_flight).reduce(|a, b| a | b)
    }

    /// Returns whether the element that an asynchronous copy reads is meaningless.
    pub(crate) fn race_copy_from(&mut self, tag: Tag, run: Run, size: u32) -> bool {
        let runs = &mut [run];
        let in_flight = self.in_flight(tag, size, runs, false);
        let conflicts = match (self.event(tag, size, runs), &mut self.races.0) {
            (Some(event), Some(races)) => races.copy(event, None::<&mut Stored>).to_vec(),
            _ => Vec::new(),
        };
        self.report_races(tag, &conflicts).or(in_flight).is_some()
    }

    #[inline]
    fn in_flight(&mut self, tag: Tag, size: u32, runs: &[Run], writes: bool) -> Option<Mask> {
        if self.flights.is_empty() {
            return None;
        }
        Some(self.check_flights(tag, size, runs, writes)).filter(|lanes| !lanes.is_empty())
    }

    fn is_copying(&self) -> bool {
        matches!(self.step().kind, StepKind::AsyncCopy { .. })
    }

    /// Also carries the store out.
    pub(crate) fn race_store(&mut self, tag: Tag, inst: &MemoryInst, runs: &mut [Run]) {
        self.race_write(tag, inst.bytes, Values::Registers(inst), runs);
    }

    pub(crate) fn race_store_bytes(&mut self, tag: Tag, run: Run, bytes: &[u8]) {
        self.race_write(tag, bytes.len() as u32, Values::Bytes(bytes), &mut [run]);
    }

    fn race_write(&mut self, tag: Tag, size: u32, values: Values, runs: &mut [Run]) {
        self.in_flight(tag, size, runs, true);
        let Some(event) = self.event(tag, size, runs) else { return };
        let is_copy = matches!(values, Values::Bytes(_)) && self.is_copying();
        let allocation = self.execution.allocation(tag);
        let (start, spread) = self.bytes_of(allocation);
        let start = allocation.storage().map_or(start, |(storage, _)| storage.as_ptr());
        let mut stored = Stored { strand: &self.strand, values, start, spread };
        match &mut self.races.0 {
            Some(races) => {
                let conflicts = match is_copy {
                    true => races.copy(event, Some(&mut stored)).to_vec(),
                    false => races.store(event, &mut stored).to_vec(),
                };
                self.report_races(tag, &conflicts);
            }
            None => event.runs.iter().for_each(|&run| stored.write(run)),
        }
    }

    pub(crate) fn race_before_atomic(&mut self, tag: Tag, inst: &MemoryInst, runs: &mut [Run]) {
        let atomic = self.atomic(inst);
        self.in_flight(tag, inst.bytes, runs, atomic.writes);
        if let (Some(event), Some(races)) = (self.event(tag, inst.bytes, runs), &mut self.races.0) {
            races.before_atomic(event, atomic);
        }
    }

    /// Takes the runs as `race_before_atomic` left them.
    pub(crate) fn race_after_atomic(&mut self, tag: Tag, inst: &MemoryInst, runs: &[Run]) {
        let (atomic, site) = (self.atomic(inst), self.site().0);
        let (Some(memory), Some(races), [_, ..]) =
            (self.execution.allocation(tag).race, &mut self.races.0, runs)
        else {
            return;
        };
        let conflicts =
            races.after_atomic(Event { memory, site, size: inst.bytes, runs }, atomic).to_vec();
        if let Some(lanes) = self.report_races(tag, &conflicts) {
            self.taint_results(lanes);
        }
    }

    fn atomic(&self, inst: &MemoryInst) -> Atomic {
        let [order, scope] =
            [2, 3].map(|index| self.strand.get(inst.values[index], self.strand.active.first()));
        let legacy = matches!(inst.memory.action, Action::Atomic { legacy: true, .. });
        let Fence { scope, acquire, release, .. } =
            fence(0, order, if legacy { sync::SCOPE_DEVICE.into() } else { scope });
        Atomic {
            reads: inst.touch().reads(),
            writes: inst.touch().writes(),
            scope,
            acquire,
            release,
            legacy,
        }
    }

    pub(crate) fn note_fence(&mut self, step: &Step) {
        let ([flags, order, scope], active) =
            (self.operands(step, self.strand.active.first()), self.active());
        if let Some(races) = &mut self.races.0 {
            races.fence(active.lanes().map(|lane| lane as u32), fence(flags, order, scope));
        }
    }

    pub(crate) fn note_barrier(&mut self, step: &Step, team: Team) {
        if self.races.0.is_none() {
            return;
        }
        let ([flags, scope, _], active) =
            (self.operands(step, self.strand.active.first()), self.active());
        let Fence { spaces, scope, .. } = fence(flags, 0, scope);
        let present = self
            .teams(team)
            .enumerate()
            .filter(|(_, lanes)| lanes.clone().any(|lane| active.has(lane)));
        match (&mut self.races.0, team) {
            (None, _) => {}
            (Some(races), Team::Group) => {
                let groups: smallvec::SmallVec<[u32; 8]> =
                    present.map(|(index, _)| index as u32).collect();
                races.barrier(&groups, step.site.0, spaces, scope);
            }
            (Some(races), Team::SubGroup) => present.for_each(|(_, lanes)| {
                races.sub_group_barrier(lanes.start as u32..lanes.end as u32, spaces, scope)
            }),
        }
    }

    /// Returns the lanes that race, if any do.
    #[inline]
    fn report_races(&mut self, tag: Tag, conflicts: &[Conflict]) -> Option<Mask> {
        if oclemu_race::has_grown() {
            self.check_room_for_races();
        }
        if conflicts.is_empty() { None } else { self.report_conflicts(tag, conflicts) }
    }

    /// The shadows are made of small allocations, and one that failed would end the process.
    #[cold]
    fn check_room_for_races(&mut self) {
        /// glibc asks for this much when it extends a thread's heap.
        const SPARE: usize = 128 << 20;
        let threads = Execution::threads(&self.execution.options);
        if !has_room_for(SPARE + 2 * threads * oclemu_race::GROWTH_STEP) {
            self.execution.races_overflowed.store(true, Relaxed);
            self.races.0 = None;
        }
    }

    #[cold]
    fn report_conflicts(&mut self, tag: Tag, conflicts: &[Conflict]) -> Option<Mask> {
        let pair = |conflict: &Conflict| (conflict.earlier.site, conflict.same_value);
        let mut conflicts = conflicts.to_vec();
        conflicts.sort_by_key(pair);
        let mut racing = None;
        for alike in conflicts.chunk_by(|a, b| pair(a) == pair(b)) {
            let Conflict { earlier, later, same_value, .. } = alike[0];
            let kind = if same_value { Kind::SameValueRace } else { Kind::DataRace };
            let [a, b] = [earlier, later].map(|access| self.execution.line(SiteId(access.site)));
            let cause = Cause::Lines(a.min(b), a.max(b));
            let lanes = alike.iter().map(|conflict| conflict.lane as usize).collect();
            self.report(kind, cause, lanes, |batch, lane| {
                let own = alike.iter().find(|conflict| conflict.lane as usize == lane);
                wording::describe(
                    &batch.execution,
                    tag,
                    own.unwrap_or(&alike[0]),
                    batch.is_copying(),
                )
            });
            let reach = alike.iter().map(|conflict| Reach::of(&self.execution, conflict)).max();
            self.faults.note_spoiled((kind, cause), tag, reach.unwrap_or_default());
            if self.execution.checks(kind) {
                *racing.get_or_insert(Mask::EMPTY) |= lanes;
            }
        }
        racing
    }
}

fn fence(flags: u64, order: u64, scope: u64) -> Fence {
    let scope = match scope as u32 {
        sync::SCOPE_WORK_ITEM | sync::SCOPE_SUB_GROUP => Scope::SubGroup,
        sync::SCOPE_WORK_GROUP => Scope::Group,
        _ => Scope::Device,
    };
    let acquire = matches!(order as u32, sync::ACQUIRE | sync::ACQ_REL | sync::SEQ_CST);
    let release = matches!(order as u32, sync::RELEASE | sync::ACQ_REL | sync::SEQ_CST);
    Fence { spaces: Spaces(flags as u32), scope, acquire, release }
}
