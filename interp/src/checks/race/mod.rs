//! Feeds a batch's accesses and synchronisation to the race detector.

mod guesses;
mod regions;
mod repair;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use oclemu_ir::{AddressSpace, AtomicOp, Team, sync};
use oclemu_lanes::Mask;
use oclemu_plan::{Action, Plan, SiteId, Step, StepKind};
use oclemu_race::{Atomic, Conflict, Detector, Event, Fence, Memory, Run, Scope, Space, Spaces};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(crate) use self::guesses::guesses;
pub(crate) use self::regions::safe_steps;
pub(super) use self::repair::{Pair, Repair, cluster, forms_steps, goes_both_ways};
use super::tally::Cause;
use super::{Checker, Context, Fault};
use crate::code::MemoryInst;
use crate::memory::{Allocations, CheckedAccess, PendingStore, StoredValues, has_room_for};
use crate::shape::{Geometry, Shape};
use crate::{Access, Checks, Execution, Kind, NotCloned, Options, Tag};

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
    let (mut storages, mut indices, mut locals) = (Vec::new(), FxHashMap::default(), 0);
    for allocation in allocations
        .table
        .iter_mut()
        .filter(|allocation| allocation.is_written && allocation.size > 0)
    {
        allocation.race = match allocation.storage() {
            Some((storage, _)) => {
                let index = *indices.entry(Arc::as_ptr(storage)).or_insert_with(|| {
                    storages.push(storage.clone());
                    storages.len() - 1
                });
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
    let is_sub_group_barrier = |step: &Step| step.kind == StepKind::Barrier(Team::SubGroup);
    let has_sub_group_barriers = plan.steps.iter().any(is_sub_group_barrier);
    let shape = oclemu_race::Shape {
        groups: shape.group_count(),
        stride: shape.stride as u32,
        sub_group_size: if has_sub_group_barriers { options.sub_group_size } else { 1 },
        sites: plan.sites.len() as u32,
        same_value,
    };
    (races && (locals > 0 || !storages.is_empty())).then(|| {
        Arc::new(Detector::new(shape, storages.iter().map(|storage| storage.len() as u64)))
    })
}

/// How far apart the work-items of a race are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Separation {
    #[default]
    NoRace,
    /// They are in one warp of this width, whose lockstep would order the accesses.
    Lockstep(u32),
    Group,
    Launch,
}

impl Separation {
    fn of(execution: &Execution, conflict: &Conflict) -> Self {
        let Conflict { earlier, later, .. } = conflict;
        let needs_only_order = conflict.barrier.is_none()
            && !is_one_place(execution, conflict)
            && earlier.kind.is_atomic() == later.kind.is_atomic();
        match earlier.item.local ^ later.item.local {
            _ if earlier.item.group != later.item.group => Self::Launch,
            0..32 if needs_only_order => Self::Lockstep(32),
            32..64 if needs_only_order => Self::Lockstep(64),
            _ => Self::Group,
        }
    }
}

pub(super) fn is_one_place(execution: &Execution, conflict: &Conflict) -> bool {
    execution.span(SiteId(conflict.earlier.site)) == execution.span(SiteId(conflict.later.site))
}

#[derive(Clone, Default)]
pub struct Races {
    /// The batch's part of the detector. A clone has none: a replay would race with its first run.
    detector: NotCloned<Option<Box<oclemu_race::Batch>>>,
    /// The runs of an access to a sub-buffer, with the offsets of its storage.
    shifted: Vec<Run>,
    /// What `before_atomic` has seen. The result may take an operand's register meanwhile.
    atomic: Option<Atomic>,
    /// Likewise, what each lane of a compare-and-swap expects. Empty for other atomics.
    expected: Vec<u64>,
    /// Room for what the detector knows an access by.
    key: Vec<u32>,
}

impl Checker for Races {
    fn inspects(checks: Checks, _: &Plan, step: &Step) -> bool {
        (checks.has(Kind::DataRace) || checks.has(Kind::SameValueRace))
            && matches!(step.kind, StepKind::Barrier(_) | StepKind::Fence)
    }

    fn new(execution: &Execution) -> Self {
        let detector = execution.races.clone().map(|it| Box::new(oclemu_race::Batch::new(it)));
        Self { detector: NotCloned(detector), ..Self::default() }
    }

    fn start(&mut self, geometry: &Geometry) {
        if let Some(detector) = &mut *self.detector {
            detector.start(geometry.groups.clone());
        }
    }

    fn after_step(&mut self, cx: &mut Context, step: &Step) {
        let (Some(detector), StepKind::Barrier(_) | StepKind::Fence) =
            (&mut *self.detector, step.kind)
        else {
            return;
        };
        let operands = cx.machine.operands(step, cx.machine.running.active.first());
        if step.kind == StepKind::Barrier(Team::Group) && cx.machine.geometry.group_count() == 1 {
            let Fence { spaces, scope, .. } = fence(operands[0], 0, operands[1]);
            return detector.barrier(&[0], cx.machine.site().0, spaces, scope);
        }
        let active = cx.machine.active();
        let StepKind::Barrier(team) = step.kind else {
            let [flags, order, scope] = operands;
            return detector
                .fence(active.lanes().map(|lane| lane as u32), fence(flags, order, scope));
        };
        let Fence { spaces, scope, .. } = fence(operands[0], 0, operands[1]);
        let teams = cx.machine.geometry.teams(team).enumerate();
        let present = teams.filter(|(_, lanes)| lanes.clone().any(|lane| active.has(lane)));
        match team {
            Team::Group => {
                let groups: SmallVec<[u32; 8]> = present.map(|(index, _)| index as u32).collect();
                detector.barrier(&groups, cx.machine.site().0, spaces, scope);
            }
            Team::SubGroup => present.for_each(|(_, lanes)| {
                detector.sub_group_barrier(lanes.start as u32..lanes.end as u32, spaces, scope)
            }),
        }
    }
}

impl Races {
    /// `None` if the detector need not see this access.
    #[inline(always)]
    fn event<'a>(
        &'a mut self,
        cx: &Context,
        access: &Access<'a>,
    ) -> Option<(&'a mut oclemu_race::Batch, Event<'a>)> {
        let allocation = cx.execution.allocation(access.tag);
        let may_race = cx.execution.code.may_race[cx.machine.running.pc as usize];
        let memory = allocation.race.filter(|_| may_race && !access.runs.is_empty())?;
        let mut runs = access.runs;
        if let Some((_, start @ 1..)) = allocation.storage() {
            self.shifted.clear();
            self.shifted
                .extend(runs.iter().map(|run| Run { offset: run.offset + start as u64, ..*run }));
            runs = &self.shifted;
        }
        Some((
            self.detector.as_deref_mut()?,
            Event { memory, site: access.site.0, size: access.bytes, runs },
        ))
    }

    /// Whether a load or a store of local memory is known to race with nothing, and needs no more.
    #[inline(always)]
    pub(super) fn recall(&mut self, cx: &Context, access: &CheckedAccess) -> bool {
        let (Some(detector), Some(memory)) = (self.detector.as_deref_mut(), access.allocation.race)
        else {
            return false;
        };
        let kind = match access.inst.memory.action {
            _ if !detector.may_recall(memory) || !access.inst.may_race => return false,
            Action::Load if !is_guess(cx) => oclemu_race::Kind::Read,
            Action::Store => oclemu_race::Kind::Write,
            _ => return false,
        };
        access.write_key(cx.machine, &mut self.key);
        let event = Event { memory, site: cx.machine.site().0, size: access.inst.bytes, runs: &[] };
        detector.recall(event, kind, &self.key)
    }

    /// Returns the lanes that race, if any do.
    pub(super) fn read(&mut self, cx: &mut Context, access: &Access) -> Option<Mask> {
        let (detector, event) = self.event(cx, access)?;
        let conflicts = if is_copying(cx) {
            detector.copy(event, None::<&mut PendingStore>)
        } else if is_guess(cx) {
            detector.guess(event)
        } else {
            detector.load(event)
        };
        let lanes = report(cx, access.tag, conflicts);
        self.check_room(cx.execution);
        lanes
    }

    /// Returns whether it has carried the store out.
    pub(super) fn write(
        &mut self,
        cx: &mut Context,
        access: &Access,
        values: StoredValues,
    ) -> bool {
        let Some((detector, event)) = self.event(cx, access) else { return false };
        let allocation = cx.execution.allocation(access.tag);
        let store = &mut cx.memory.pending_store(allocation, &cx.machine.running, values);
        let conflicts = if is_copying(cx) {
            detector.copy(event, Some(store))
        } else {
            detector.store(event, store)
        };
        report(cx, access.tag, conflicts);
        self.check_room(cx.execution);
        true
    }

    pub(super) fn before_atomic(&mut self, cx: &mut Context, access: &Access, inst: &MemoryInst) {
        let lanes = &cx.machine.running;
        let [order, scope] =
            [2, 3].map(|index| lanes.registers.get(inst.values[index], lanes.active.first()));
        let legacy = matches!(inst.memory.action, Action::Atomic { legacy: true, .. });
        let Fence { scope, acquire, release, .. } =
            fence(0, order, if legacy { sync::SCOPE_DEVICE.into() } else { scope });
        let writes = access.touch.writes();
        let reads = access.touch.reads() && (!writes || !cx.machine.step().results.is_empty());
        self.expected.clear();
        if matches!(inst.memory.action, Action::Atomic { op: AtomicOp::CompareExchange, .. }) {
            for (lane, _) in access.runs.iter().flat_map(|run| run.lanes()) {
                self.expected.resize(self.expected.len().max(lane as usize + 1), 0);
                self.expected[lane as usize] = lanes.registers.get(inst.values[1], lane as usize);
            }
        }
        let atomic = *self.atomic.insert(Atomic { reads, writes, scope, acquire, release, legacy });
        if let Some((detector, event)) = self.event(cx, access) {
            detector.before_atomic(event, atomic);
        }
    }

    pub(super) fn after_atomic(&mut self, cx: &mut Context, access: &Access) {
        let expected = std::mem::take(&mut self.expected);
        if let (Some(atomic), Some((detector, event))) =
            (self.atomic.take(), self.event(cx, access))
        {
            let conflicts = match cx.machine.step().results.first() {
                Some(&old) if !expected.is_empty() => {
                    let has_failed =
                        |lane| cx.machine.get(old, lane as usize) != expected[lane as usize];
                    detector.after_compare_exchange(event, atomic, has_failed)
                }
                _ => detector.after_atomic(event, atomic),
            };
            if let Some(lanes) = report(cx, access.tag, conflicts) {
                cx.taint_results(&lanes);
            }
        }
        self.expected = expected;
        self.check_room(cx.execution);
    }

    /// The detector makes many small allocations, and one that failed would end the process.
    #[inline(always)]
    fn check_room(&mut self, execution: &Execution) {
        /// glibc asks for this much when it extends a thread's heap.
        const SPARE: usize = 128 << 20;
        if oclemu_race::has_grown()
            && !has_room_for(
                SPARE + 2 * Execution::threads(&execution.options) * oclemu_race::GROWTH_STEP,
            )
        {
            execution.races_overflowed.store(true, Relaxed);
            *self.detector = None;
        }
    }
}

#[inline(always)]
fn is_guess(cx: &Context) -> bool {
    let guesses = &cx.execution.launch.kernel.guesses;
    !guesses.is_empty() && guesses.contains(&cx.execution.span(cx.machine.site()))
}

fn is_copying(cx: &Context) -> bool {
    matches!(cx.machine.step().kind, StepKind::AsyncCopy { .. })
}

/// Returns the lanes that race, if any do.
#[inline(always)]
fn report(cx: &mut Context, tag: Tag, conflicts: &[Conflict]) -> Option<Mask> {
    if conflicts.is_empty() { None } else { report_conflicts(cx, tag, conflicts.to_vec()) }
}

#[cold]
fn report_conflicts(cx: &mut Context, tag: Tag, mut conflicts: Vec<Conflict>) -> Option<Mask> {
    let pair = |&Conflict { earlier, later, barrier, same_value, .. }: &Conflict| {
        (earlier.site, earlier.item.group == later.item.group, barrier, same_value)
    };
    conflicts.sort_by_key(pair);
    let (mut racing, is_copy) = (None, is_copying(cx));
    for alike in conflicts.chunk_by(|a, b| pair(a) == pair(b)) {
        let kind = if alike[0].same_value { Kind::SameValueRace } else { Kind::DataRace };
        let pair = Pair::of(cx.execution, tag, &alike[0], is_copy);
        let key = (kind, Cause::Race(pair));
        let lanes = alike.iter().map(|conflict| conflict.lane as usize).collect();
        cx.report_at(cx.machine.site(), key, &lanes, |_, lane| {
            let own = alike.iter().find(|conflict| conflict.lane as usize == lane);
            Fault::Race { tag, conflict: *own.unwrap_or(&alike[0]), is_copy }
        });
        let separation = alike.iter().map(|conflict| Separation::of(cx.execution, conflict)).max();
        cx.faults.note_spoiled(key, tag, separation.unwrap_or_default());
        if cx.execution.checks(kind) && pair.repair != Repair::FenceFlag {
            *racing.get_or_insert(Mask::EMPTY) |= lanes;
        }
    }
    racing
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
