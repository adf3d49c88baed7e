//! One work-group on the debug plan, whose time is in ticks: one for each step that it has run.

use std::ops::Range;

use oclemu_interp::plan::{SiteId, Step, StepKind};
use oclemu_interp::{Batch, DefaultFloatMode, Finding, Flow, Kind, Mask, Observer, Pointer, Stop};
use oclemu_ir::bits_from_bytes;
use oclemu_source::Span;
use rustc_hash::FxHashSet;

use super::Machine;
use super::skip::Arrival;
use crate::code::{Loop, StopPointId};
use crate::protocol::{Access, Memory};
use crate::timeline::Pages;
use crate::value::Store;

/// A clone is a snapshot, and does not look for races.
#[derive(Clone)]
pub(crate) struct Group {
    pub index: u64,
    /// The lanes whose breakpoints at the present tick have been dealt with.
    pub reported: Vec<usize>,
    /// Whether the active lanes are shown at their next step, and not at their last.
    pub shows_next_step: bool,
    /// How many bytes of its `printf` output have been taken.
    pub printed: usize,
    /// Whether it only stands in for a group, to give expressions a scope while none is in view.
    pub is_stand_in: bool,
    pub(super) batch: Batch,
    clock: Clock,
    /// Whether the executor has announced the next step already.
    is_paused: bool,
    is_finished: bool,
}

#[derive(Clone, Default)]
struct Clock {
    tick: u64,
    last: Option<Last>,
    /// Only the first of each pauses, or a loop would pause at every turn.
    faults: Vec<(Kind, SiteId)>,
}

/// The step that a pause came after.
#[derive(Clone, Copy)]
pub(super) struct Last {
    pub site: SiteId,
    pub mark: Mark,
    pub lanes: Mask,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mark {
    Statement(StopPointId),
    Return,
    Other,
}

impl Mark {
    pub fn of(step: &Step) -> Self {
        match step.kind {
            StepKind::Statement(stop_point) => Self::Statement(StopPointId(stop_point.0)),
            StepKind::Return => Self::Return,
            _ => Self::Other,
        }
    }
}

/// What a group pauses after.
#[derive(Default)]
pub(crate) struct PauseConditions {
    pub stop_points: FxHashSet<StopPointId>,
    /// Each stop point that this lane reaches, and its return from the kernel.
    pub lane: Option<usize>,
    pub areas: Vec<Area>,
    /// An access to global memory by the instruction with this span, in this lane.
    pub spans: Vec<(Span, usize)>,
    pub ticks: Vec<u64>,
    pub findings: bool,
    /// The start of each iteration of these.
    pub loop_heads: Vec<Loop>,
}

/// The end of a skip. A group that steps there gets the tick that the skip gave it.
#[derive(Clone, Copy)]
pub(crate) struct Landing {
    pub of: Loop,
    pub iteration: u32,
    pub tick: u64,
}

/// Memory that a watchpoint covers.
pub(crate) struct Area {
    pub id: u32,
    pub addresses: Range<u64>,
    /// Whose private memory it is.
    pub lane: Option<usize>,
    pub access: Access,
}

impl Area {
    pub fn meets(&self, lane: usize, address: u64, size: u64) -> bool {
        self.lane.is_none_or(|own| own == lane)
            && address < self.addresses.end
            && self.addresses.start < address + size
    }
}

pub(crate) struct Touch {
    pub id: u32,
    pub lane: usize,
    pub address: u64,
    pub is_write: bool,
    /// What the bytes were before.
    pub old: Memory,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum State {
    Running,
    /// It has done something, but now waits for another group.
    Waiting,
    /// It can do nothing until global memory changes.
    Stuck,
    /// It will never finish.
    Hung,
    #[default]
    Finished,
}

/// What the last step did, of all that was met.
#[derive(Default)]
pub(crate) struct Pause {
    pub state: State,
    pub touches: Vec<Touch>,
    pub spans: Vec<Span>,
    pub findings: Vec<Finding>,
    pub loop_head: Option<Loop>,
}

impl Group {
    pub(super) fn new(index: u64, batch: Batch) -> Self {
        let (reported, shows_next_step, printed, clock, is_paused, is_finished) =
            Default::default();
        Self {
            index,
            reported,
            shows_next_step,
            printed,
            is_stand_in: false,
            batch,
            clock,
            is_paused,
            is_finished,
        }
    }

    pub fn tick(&self) -> u64 {
        self.clock.tick
    }

    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    pub fn bytes(&self) -> usize {
        self.batch.footprint() + self.batch.printed().len()
    }

    pub(super) fn last(&self) -> Option<&Last> {
        self.clock.last.as_ref().filter(|_| !self.shows_next_step)
    }

    fn active_lanes(&self) -> Mask {
        self.last().map_or_else(|| self.batch.active(), |last| last.lanes)
    }

    pub fn active(&self) -> impl Iterator<Item = usize> + use<> {
        self.active_lanes().lanes()
    }

    pub fn is_active(&self, lane: usize) -> bool {
        self.active_lanes().has(lane)
    }

    /// The stop point, if the last step was a `Statement`.
    pub fn statement(&self) -> Option<StopPointId> {
        if let Mark::Statement(stop_point) = self.last()?.mark { Some(stop_point) } else { None }
    }

    pub fn take_output(&mut self) -> &[u8] {
        let all = self.batch.printed();
        &all[std::mem::replace(&mut self.printed, all.len())..]
    }

    /// Runs at least one step, unless it has finished, and at most to the tick `limit`.
    pub fn run(
        &mut self,
        machine: &Machine,
        limit: u64,
        conditions: &PauseConditions,
        landing: Option<Landing>,
        pages: &mut Pages,
    ) -> Pause {
        if self.is_finished {
            return Pause::default();
        }
        self.reported.clear();
        self.shows_next_step = false;
        let (pause, faults) = Default::default();
        let mut observer = StepObserver {
            clock: &mut self.clock,
            limit,
            conditions,
            landing,
            pages,
            pause,
            faults,
            is_due: false,
        };
        if let Some((step, _)) = self.batch.positions().next().filter(|_| self.is_paused) {
            observer.before_step(&self.batch, step);
        }
        let _mode = DefaultFloatMode::enter();
        let stop = std::iter::repeat_with(|| self.batch.run(Some(&mut observer)))
            .find(|&stop| stop != Stop::Yielded);
        let StepObserver { mut pause, faults, .. } = observer;
        pause.state = match stop {
            Some(Stop::Finished) => State::Finished,
            Some(Stop::Waiting) => State::Waiting,
            Some(Stop::Stuck) => State::Stuck,
            Some(Stop::Hung) => State::Hung,
            _ => State::Running,
        };
        (self.is_paused, self.is_finished) =
            (pause.state == State::Running, pause.state == State::Finished);
        if !faults.is_empty() {
            let line = |span| machine.code.original.sources.line(span);
            let sites = &machine.execution.plan().sites;
            let is_new = |finding: &Finding| {
                faults.iter().any(|&(kind, site)| {
                    kind == finding.kind && line(sites[site.index()].span) == line(finding.span)
                })
            };
            pause.findings = self.batch.findings().into_iter().filter(is_new).collect();
        }
        pause
    }

    /// Takes over the variables and the local memory that a skip has left.
    pub fn land(&mut self, machine: &Machine, arrival: Arrival, tick: u64) {
        for (lane, store) in &arrival.stores {
            self.write(machine, *lane, store, &mut Pages::default());
        }
        if arrival.synchronises {
            // The race check has missed barriers, so it is left to a survey.
            self.batch = self.batch.clone();
        }
        self.clock.tick = tick;
    }

    /// Stores the bytes that are set, unseen by the checks.
    pub fn write(
        &mut self,
        machine: &Machine,
        lane: usize,
        (address, memory): &Store,
        pages: &mut Pages,
    ) {
        if let Some((storage, offset)) = machine.backing(*address) {
            pages.save(&storage, offset..offset + memory.bytes.len());
        }
        for (at, (byte, _)) in
            (*address..).zip(memory.bytes.iter().zip(&memory.set)).filter(|(_, (_, set))| **set)
        {
            self.batch.write(lane, Pointer(at), &[*byte]);
        }
    }
}

struct StepObserver<'a> {
    clock: &'a mut Clock,
    limit: u64,
    conditions: &'a PauseConditions,
    landing: Option<Landing>,
    pages: &'a mut Pages,
    pause: Pause,
    faults: Vec<(Kind, SiteId)>,
    /// Whether to pause before the next step.
    is_due: bool,
}

impl StepObserver<'_> {
    fn pause_after(&mut self, site: SiteId, mark: Mark, lanes: Mask) {
        self.clock.last.get_or_insert(Last { site, mark, lanes });
        self.is_due = true;
    }

    fn note_loop_head(&mut self, batch: &Batch, access: &oclemu_interp::Access) {
        let execution = batch.execution();
        let address = |of: Loop, variable| {
            execution.variable_address(execution.plan().slot_of(of.function, variable))
        };
        let is_here = |of: &Loop| address(*of, of.marker).tag() == access.tag;
        let iteration = |of: Loop| {
            let bytes = batch.read(batch.active().first()?, address(of, of.counter), 4)?;
            Some(bits_from_bytes(&Vec::from_iter(bytes.iter().map(|byte| byte.0))) as u32)
        };
        self.pause.loop_head = self.conditions.loop_heads.iter().copied().find(is_here);
        let landing =
            self.landing.take_if(|it| is_here(&it.of) && iteration(it.of) == Some(it.iteration));
        if let Some(landing) = landing {
            self.clock.tick = landing.tick;
        }
        if landing.is_some() || self.pause.loop_head.is_some() {
            self.pause_after(access.site, Mark::Other, batch.active());
        }
    }

    fn note_touches(&mut self, batch: &Batch, access: &oclemu_interp::Access) {
        let (size, is_write) = (u64::from(access.bytes), access.touch.writes());
        let is_wanted = |area: &&Area| {
            let is_kind = is_write && area.access != Access::Read
                || access.touch.reads() && area.access != Access::Write;
            is_kind && Pointer(area.addresses.start).tag() == access.tag
        };
        for area in self.conditions.areas.iter().filter(is_wanted) {
            for (lane, offset) in access.runs.iter().flat_map(|run| run.lanes()) {
                let (lane, pointer) = (lane as usize, Pointer::new(access.tag, offset as i64));
                if area.meets(lane, pointer.0, size) {
                    let (bytes, set) = batch
                        .read(lane, pointer, size as usize)
                        .unwrap_or_default()
                        .into_iter()
                        .unzip();
                    self.pause.touches.push(Touch {
                        id: area.id,
                        lane,
                        address: pointer.0,
                        is_write,
                        old: Memory { bytes, set },
                    });
                }
            }
        }
    }
}

impl Observer for StepObserver<'_> {
    fn before_step(&mut self, batch: &Batch, step: &Step) -> Flow {
        if self.is_due {
            return Flow::Pause;
        }
        self.clock.tick += 1;
        self.clock.last = None;
        let is_followed = || self.conditions.lane.is_some_and(|lane| batch.active().has(lane));
        let is_met = match Mark::of(step) {
            Mark::Statement(stop_point) => {
                self.conditions.stop_points.contains(&stop_point) || is_followed()
            }
            Mark::Return => is_followed(),
            Mark::Other => false,
        };
        if is_met || self.clock.tick >= self.limit {
            self.pause_after(step.site, Mark::of(step), batch.active());
        }
        Flow::Continue
    }

    fn access(&mut self, batch: &Batch, access: &oclemu_interp::Access) {
        let execution = batch.execution();
        if let Some((storage, start)) = execution.allocation(access.tag).storage() {
            for run in access.runs.iter().filter(|_| access.touch.writes()) {
                let bytes = |offset: u64, size: u64| {
                    start + offset as usize..start + (offset + size) as usize
                };
                match run.stride <= access.bytes {
                    true => self.pages.save(
                        storage,
                        bytes(run.offset, u64::from((run.count - 1) * run.stride + access.bytes)),
                    ),
                    false => run.lanes().for_each(|(_, offset)| {
                        self.pages.save(storage, bytes(offset, access.bytes.into()))
                    }),
                }
            }
            let span = execution.plan().sites[access.site.index()].span;
            let is_met = |&(own, lane): &(Span, usize)| own == span && batch.active().has(lane);
            self.pause.spans.extend(self.conditions.spans.iter().any(is_met).then_some(span));
        }
        self.note_touches(batch, access);
        self.note_loop_head(batch, access);
        if !self.pause.touches.is_empty() || !self.pause.spans.is_empty() {
            self.pause_after(access.site, Mark::Other, batch.active());
        }
    }

    fn fault(&mut self, _: &Batch, kind: Kind, site: SiteId, lanes: &Mask) {
        if self.clock.faults.contains(&(kind, site)) {
            return;
        }
        self.clock.faults.push((kind, site));
        if self.conditions.findings {
            self.faults.push((kind, site));
            self.pause_after(site, Mark::Other, *lanes);
        }
    }
}
