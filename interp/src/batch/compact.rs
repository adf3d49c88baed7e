//! Gathers the few lanes that are left in a long loop into as few chunks as can hold them.
//!
//! The lanes swap places in the registers that the loop touches, and swap back when they leave it
//! or meet anything that depends on who they are, such as a fault.

use oclemu_lanes::{Active, CHUNK, Chunk, MAX_CHUNKS, MAX_LANES, Mask, Place};
use oclemu_plan::{Action, Class, StepKind};

use super::Batch;
use crate::Execution;
use crate::code::{Code, Inst};

/// Iterations between two looks at the lanes. Swapping costs about as much as this many save.
pub const PERIOD: u32 = 32;
const MAX_REGISTERS: usize = 64;

/// A loop that only computes and loads.
pub struct Compactable {
    steps: std::ops::RangeInclusive<u32>,
    registers: Vec<Place>,
    patterns: Vec<Place>,
}

impl Compactable {
    pub fn of(code: &Code, start: u32, latch: u32) -> Option<Box<Self>> {
        let (mut registers, mut patterns) = (Vec::new(), Vec::new());
        for step in &code.plan.steps[start as usize..=latch as usize] {
            match step.kind {
                StepKind::Pattern { .. } => patterns.push(code.place(step.results[0])),
                // A meter must know which lane makes an access.
                StepKind::Memory(memory)
                    if memory.action == Action::Load && !code.plan.counts() => {}
                StepKind::Count(_) => {}
                StepKind::Op(..) | StepKind::Address(..) | StepKind::Move { .. } => {}
                StepKind::Jump { .. } | StepKind::Branch { .. } | StepKind::Repeat { .. } => {}
                _ => return None,
            }
            for &register in step.operands.iter().chain(&step.results) {
                let place = code.place(register);
                match code.plan.registers[register.index()] {
                    Class::Pattern if !patterns.contains(&place) => return None,
                    Class::Narrow | Class::Wide if !registers.contains(&place) => {
                        registers.push(place)
                    }
                    _ if registers.len() > MAX_REGISTERS => return None,
                    _ => {}
                }
            }
        }
        (1..=MAX_REGISTERS)
            .contains(&registers.len())
            .then(|| Box::new(Self { steps: start..=latch, registers, patterns }))
    }
}

/// The lane whose work-item stands in each place.
#[derive(Clone)]
pub(super) struct Owners([u16; MAX_LANES]);

impl Owners {
    fn after(swaps: &[(usize, usize)]) -> Self {
        let mut owners = std::array::from_fn(|lane| lane as u16);
        swaps.iter().for_each(|&(place, owner)| owners[place] = owner as u16);
        Self(owners)
    }

    fn lane(&self, place: usize) -> usize {
        self.0[place].into()
    }

    pub fn of(&self, places: impl Iterator<Item = Chunk>) -> Active {
        let lanes = places.flat_map(Chunk::lanes).map(|place| self.lane(place)).collect();
        let mut active = Active::default();
        active.set(&lanes, MAX_CHUNKS);
        active
    }
}

impl Batch {
    pub(super) fn is_sparse(&self) -> bool {
        let chunks = self.strand.active.chunks();
        let lanes: u32 = chunks.iter().map(|chunk| chunk.mask.count_ones()).sum();
        5 * (lanes as usize).div_ceil(CHUNK) <= 2 * chunks.len()
    }

    /// Runs the loop from its start for as long as it can. Returns the next step.
    #[inline(never)]
    pub(super) fn run_compacted(&mut self, execution: &Execution, body: &Compactable) -> u32 {
        let active = self.active();
        let front = Mask::range(0..active.count());
        let swaps: Vec<_> = (front - active).lanes().zip((active - front).lanes()).collect();
        self.swap_lanes(body, &swaps);
        let outside = self.strand.set_aside(&front);
        let owners = Owners::after(&swaps);
        self.show_owners(Some(&owners));
        let undone = self.run_in_front(execution, body);
        self.show_owners(None);
        self.swap_lanes(body, &swaps);

        let restore = |places: Mask| places.lanes().map(|place| owners.lane(place)).collect();
        let pc = self.strand.take_back(outside, restore);
        let Some(undone) = undone else { return pc };
        self.evaluate_lanes(execution, restore(undone).lanes());
        pc + 1
    }

    fn show_owners(&mut self, owners: Option<&Owners>) {
        if let Some(gauge) = &mut self.gauge.0 {
            gauge.owners = owners.cloned().map(Box::new);
        }
    }

    fn swap_lanes(&mut self, body: &Compactable, swaps: &[(usize, usize)]) {
        for &place in &body.registers {
            for &(a, b) in swaps {
                let (first, second) = (self.strand.get(place, a), self.strand.get(place, b));
                self.strand.set(place, a, second);
                self.strand.set(place, b, first);
            }
        }
        body.patterns.iter().for_each(|&place| self.strand.void_pattern(place));
    }

    /// Stops before a step, or in the middle of an operation: then it returns the lanes that are left.
    fn run_in_front(&mut self, execution: &Execution, body: &Compactable) -> Option<Mask> {
        let (file, mut pc, mut iterations) = (self.strand.file(), *body.steps.start(), 0u32);
        while body.steps.contains(&pc) {
            self.strand.pc = pc;
            // SAFETY: as in `execute`.
            pc = unsafe {
                match &execution.code.insts[pc as usize] {
                    Inst::Scalar | Inst::ScalarMemory(_)
                        if let next = self.run_chain(execution, pc, body.steps.end() + 1)
                            && next != pc =>
                    {
                        self.strand.jump(next)
                    }
                    Inst::Scalar if matches!(self.step().kind, StepKind::Count(_)) => {
                        self.count_pass();
                        pc + 1
                    }
                    Inst::Vector(run, operands) => match &self.strand.active.chunks()
                        [run(file, operands, self.strand.active.chunks())..]
                    {
                        [] => pc + 1,
                        undone => {
                            return Some(undone.iter().flat_map(|chunk| chunk.lanes()).collect());
                        }
                    },
                    &Inst::VectorMove { run, to, from } => {
                        run(file, to, from, self.strand.active.chunks());
                        pc + 1
                    }
                    &Inst::Pattern { run, index, unit, to } => {
                        run(
                            file,
                            index,
                            unit,
                            self.strand.active.chunks(),
                            self.strand.pattern(to),
                        );
                        pc + 1
                    }
                    Inst::ScalarMemory(inst) | Inst::Memory(inst)
                        if self.load_unwatched(execution, inst) =>
                    {
                        pc + 1
                    }
                    &Inst::VectorBranch { test, ref operands, then, otherwise } => {
                        let mut taken = [0; MAX_CHUNKS];
                        let sides = test(file, operands, self.strand.active.chunks(), &mut taken);
                        self.branch(pc, sides, &taken, then, otherwise)
                    }
                    &Inst::Repeat { target, cost, .. }
                        if self.fuel > cost
                            && (iterations % PERIOD != PERIOD - 1 || !self.is_sparse()) =>
                    {
                        self.fuel -= cost;
                        iterations += 1;
                        target
                    }
                    _ => return None,
                }
            };
        }
        self.strand.pc = pc;
        None
    }
}
