//! Feeds a batch's accesses and synchronisation to the race detector, and words what it finds.
//!
//! Runs come in with offsets in their allocation. Every function does nothing if there are none.

use std::ops::Range;
use std::sync::Arc;

use oclemu_ir::{AddressSpace, Team, sync};
use oclemu_lanes::Mask;
use oclemu_plan::{Action, Plan, SiteId, Step};
use oclemu_race::{
    Atomic, Conflict, Detector, Event, Fence, Memory, Run, Scope, Space, Spaces, Store,
};

use super::names::{Named, work_item};
use super::tally::{Cause, Description};
use crate::batch::Strand;
use crate::code::MemoryInst;
use crate::memory::{Allocations, write_bits};
use crate::shape::Shape;
use crate::{Batch, Execution, Kind, Note, Options, Tag};

/// Chooses the allocations to watch: those that several work-items share, and one may write.
pub(crate) fn prepare(
    allocations: &mut Allocations,
    shape: &Shape,
    plan: &Plan,
    options: &Options,
) -> Option<Arc<Detector>> {
    let same_value = options.checks.has(Kind::SameValueRace);
    if !options.checks.has(Kind::DataRace) && !same_value || shape.range.global == [1; 3] {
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
            None if allocation.space == AddressSpace::Local && shape.range.local != [1; 3] => {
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
    (locals > 0 || !storages.is_empty()).then(|| {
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

/// A store's values, and where the detector's offsets lead.
struct Stored<'a> {
    strand: &'a Strand,
    values: Values<'a>,
    start: *mut u8,
    spread: oclemu_lanes::Spread,
}

enum Values<'a> {
    Registers(&'a MemoryInst),
    Bytes(&'a [u8]),
}

impl Stored<'_> {
    fn address(&self, lane: u32, offset: u64) -> *mut u8 {
        // SAFETY: the table of copies is the execution's.
        self.start.wrapping_add(unsafe { self.spread.position(lane as usize, offset as usize) })
    }
}

impl Store for Stored<'_> {
    fn changes(&self, lane: u32, offset: u64, mut bytes: Range<u64>) -> bool {
        bytes.any(|at| {
            let index = (at - offset) as usize;
            let new = match self.values {
                Values::Bytes(bytes) => bytes[index],
                Values::Registers(inst) => {
                    (self.strand.get(inst.values[index / inst.size as usize], lane as usize)
                        >> (index % inst.size as usize * 8)) as u8
                }
            };
            // SAFETY: the bytes are those of an access that is in bounds.
            unsafe { self.address(lane, at).read() != new }
        })
    }

    fn write(&mut self, run: Run) {
        let start = self.address(run.lane, run.offset);
        // SAFETY: the run is in bounds, and its lanes are active.
        unsafe {
            match self.values {
                Values::Bytes(bytes) => start.copy_from(bytes.as_ptr(), bytes.len()),
                Values::Registers(inst)
                    if inst.size >= 4
                        && run.stride == inst.size
                        && inst.values.len() == 1
                        && !inst.values[0].is_uniform() =>
                {
                    let lanes = self
                        .strand
                        .file()
                        .add(inst.values[0].offset() + (run.lane * inst.size) as usize);
                    start.copy_from_nonoverlapping(lanes, (run.count * inst.size) as usize);
                }
                Values::Registers(inst) => {
                    for (lane, offset) in run.lanes() {
                        for (index, &value) in inst.values.iter().enumerate() {
                            let address = start
                                .add((offset - run.offset) as usize + index * inst.size as usize);
                            write_bits(address, inst.size, self.strand.get(value, lane as usize));
                        }
                    }
                }
            }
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
        let event = self.event(tag, size, runs)?;
        let conflicts = self.races.0.as_mut()?.load(event).to_vec();
        self.report_races(tag, &conflicts)
    }

    /// Also carries the store out.
    pub(crate) fn race_store(&mut self, tag: Tag, inst: &MemoryInst, runs: &mut [Run]) {
        self.race_write(tag, inst.bytes, Values::Registers(inst), runs);
    }

    pub(crate) fn race_store_bytes(&mut self, tag: Tag, run: Run, bytes: &[u8]) {
        self.race_write(tag, bytes.len() as u32, Values::Bytes(bytes), &mut [run]);
    }

    fn race_write(&mut self, tag: Tag, size: u32, values: Values, runs: &mut [Run]) {
        let Some(event) = self.event(tag, size, runs) else { return };
        let allocation = self.execution.allocation(tag);
        let (start, spread) = self.bytes_of(allocation);
        let start = allocation.storage().map_or(start, |(storage, _)| storage.as_ptr());
        let mut stored = Stored { strand: &self.strand, values, start, spread };
        match &mut self.races.0 {
            Some(races) => {
                let conflicts = races.store(event, &mut stored).to_vec();
                self.report_races(tag, &conflicts);
            }
            None => event.runs.iter().for_each(|&run| stored.write(run)),
        }
    }

    pub(crate) fn race_before_atomic(&mut self, tag: Tag, inst: &MemoryInst, runs: &mut [Run]) {
        let atomic = self.atomic(inst);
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

    #[inline]
    fn report_races(&mut self, tag: Tag, conflicts: &[Conflict]) -> Option<Mask> {
        for conflict in conflicts {
            let kind = if conflict.same_value { Kind::SameValueRace } else { Kind::DataRace };
            let lines = [conflict.earlier, conflict.later]
                .map(|access| self.execution.line(SiteId(access.site)));
            let cause = Cause::Lines(lines[0].min(lines[1]), lines[0].max(lines[1]));
            self.report(kind, cause, Mask::of(conflict.lane as usize), |batch, _| {
                describe(&batch.execution, tag, conflict)
            });
        }
        (!conflicts.is_empty())
            .then(|| conflicts.iter().map(|conflict| conflict.lane as usize).collect())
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

fn describe(execution: &Execution, tag: Tag, conflict: &Conflict) -> Description {
    let start = execution.allocation(tag).storage().map_or(0, |(_, start)| start);
    let part = Named::of(execution, tag).part(execution, conflict.offset as i64 - start as i64);
    let [earlier, later] = [conflict.earlier, conflict.later]
        .map(|access| if access.kind.writes() { "writes" } else { "reads" });
    let other = work_item(
        execution
            .shape
            .work_item(conflict.earlier.item.group, conflict.earlier.item.local as usize),
    );
    let related = Note {
        span: execution.span(SiteId(conflict.earlier.site)),
        message: format!("{other} {earlier} it here"),
    };
    Description {
        message: format!("{later} {part} while {other} {earlier} it, and nothing orders the two"),
        related: vec![related],
        help: Vec::new(),
    }
}
