//! The state of a batch's work-items: where each one is in the plan, and what its registers hold.

mod inputs;
mod lane_set;
mod registers;
mod shadow;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use oclemu_ir::Team;
use oclemu_lanes::Mask;
use oclemu_plan::{Register, SiteId, Step};

pub(crate) use self::lane_set::LaneSet;
pub(crate) use self::registers::{Analysis, RegisterFile, VectorMove, VectorOp, VectorTest};
pub(crate) use self::shadow::{Origins, Partition, Shadow, Shadows};
use crate::Execution;
use crate::shape::Geometry;

/// The steps that a batch may run before it returns to its caller.
pub(crate) const FUEL: u32 = 1 << 16;

#[derive(Clone)]
pub(crate) struct Machine {
    execution: Arc<Execution>,
    pub geometry: Geometry,
    /// The lanes that have a work-item.
    pub everyone: Mask,
    pub running: LaneSet,
    /// The sets that were put aside while they spin or wait at a barrier.
    pub parked: VecDeque<LaneSet>,
    pub fuel: u32,
    /// Iterations of loops that could be compacted, since their lanes were last counted.
    pub iterations: u32,
    /// The `Call` steps that it has run.
    pub calls: u64,
    /// Whether any lane has finished.
    pub has_finishers: bool,
    /// The event of the latest asynchronous copy.
    pub last_event: u64,
    /// Caches know a pattern by its address. This changes whenever that address may have come to
    /// mean another register, or other groups.
    pub pattern_epoch: u64,
    id_steps: inputs::IdSteps,
}

impl Machine {
    pub fn new(execution: Arc<Execution>) -> Self {
        let mut machine = Self {
            geometry: Geometry::default(),
            everyone: Mask::EMPTY,
            running: LaneSet::new(&execution),
            parked: VecDeque::new(),
            fuel: 0,
            iterations: 0,
            calls: 0,
            has_finishers: false,
            last_event: 0,
            pattern_epoch: 0,
            id_steps: inputs::IdSteps::default(),
            execution,
        };
        machine.fill_launch_inputs();
        machine
    }

    /// Begins anew with these groups. What depends only on their size and number is kept.
    pub fn start(&mut self, geometry: Geometry) {
        let is_alike = (geometry.size, geometry.group_count())
            == (self.geometry.size, self.geometry.group_count());
        if !is_alike {
            self.everyone = geometry.mask();
            self.id_steps = inputs::IdSteps::default();
            self.forget_patterns();
        }
        self.geometry = geometry;
        self.running.start(if is_alike { self.execution.plan().body } else { 0 }, &self.everyone);
        (self.fuel, self.iterations, self.has_finishers, self.last_event) = (FUEL, 0, false, 0);
        self.calls = 0;
        self.fill_batch_inputs(!is_alike);
    }

    pub fn forget_patterns(&mut self) {
        static EPOCHS: AtomicU64 = AtomicU64::new(1);
        self.pattern_epoch = EPOCHS.fetch_add(1, Relaxed);
    }

    /// Counts slow work as this many more steps, so that a loop of it still heeds a time limit.
    pub fn burn(&mut self, steps: u64) {
        self.fuel = u64::from(self.fuel).saturating_sub(steps) as u32;
    }

    pub fn lane_sets(&self) -> impl Iterator<Item = &LaneSet> {
        [&self.running].into_iter().chain(&self.parked)
    }

    /// The lanes that run the current step.
    pub fn active(&self) -> Mask {
        self.running.active.mask()
    }

    /// The index of each group that has active lanes, and the first of them.
    pub fn group_leaders(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let (active, groups) = (self.active(), self.geometry.teams(Team::Group).enumerate());
        groups.filter_map(move |(index, mut lanes)| {
            Some((index, lanes.find(|&lane| active.has(lane))?))
        })
    }

    pub fn step(&self) -> &Step {
        &self.execution.plan().steps[self.running.pc as usize]
    }

    /// Findings, races and footprints name the current step by this.
    pub fn site(&self) -> SiteId {
        self.step().site
    }

    /// `site`, and then each call that led a lane there.
    pub fn stack(&self, site: SiteId, lane: usize) -> Vec<SiteId> {
        let has_lane = |set: &&LaneSet| set.positions().any(|(_, lanes)| lanes.has(lane));
        let (set, code) =
            (self.lane_sets().find(has_lane).unwrap_or(&self.running), &self.execution.code);
        code.plan.stack(site, |link| set.registers.get(code.reg(link), 0))
    }

    pub fn is_uniform(&self, register: Register) -> bool {
        self.execution.code.reg(register).is_uniform()
    }

    pub fn get(&self, register: Register, lane: usize) -> u64 {
        self.running.registers.get(self.execution.code.reg(register), lane)
    }

    pub fn set(&mut self, register: Register, lane: usize, bits: u64) {
        self.running.registers.set(self.execution.code.reg(register), lane, bits);
    }

    pub fn shadow(&self, register: Register, lane: usize) -> Shadow {
        self.running.shadows.get(register, lane)
    }

    pub fn set_with_shadow(
        &mut self,
        register: Register,
        lane: usize,
        (bits, shadow): (u64, Shadow),
    ) {
        self.set(register, lane, bits);
        self.running.shadows.set(register, lane, shadow);
    }

    /// A step's first three operands. Absent ones are zero.
    pub fn operands(&self, step: &Step, lane: usize) -> [u64; 3] {
        [0, 1, 2].map(|index| step.operands.get(index).map_or(0, |&it| self.get(it, lane)))
    }
}
