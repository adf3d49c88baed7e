//! Gathers the few lanes that are left in a long loop into as few chunks as can hold them.
//!
//! The lanes swap places in the registers that the loop touches, and swap back when they leave it
//! or meet anything that depends on who they are, such as a fault.

#![forbid(unsafe_code)]

use oclemu_ir::AddressSpace;
use oclemu_lanes::{Active, CHUNK, Chunk, MAX_LANES, Mask, Reg};
use oclemu_plan::{Action, Class, StepKind};

use super::dispatch::COMPACTED;
use super::{Batch, Exit};
use crate::Execution;
use crate::code::{Code, Target};

/// Iterations between two looks at the lanes. Swapping costs about as much as this many save.
pub const PERIOD: u32 = 32;
const MAX_REGISTERS: usize = 64;

/// A loop that only computes and loads.
pub struct Compactable {
    /// The step after its last.
    end: u32,
    registers: Vec<Reg>,
    patterns: Vec<Reg>,
    /// Whether no load depends on which lane makes it, so that compiled code may run it.
    is_anonymous: bool,
}

impl Compactable {
    pub fn of(code: &Code, start: u32, latch: u32, target: Target) -> Option<Box<Self>> {
        let (mut registers, mut patterns) = (Vec::new(), Vec::new());
        let steps = &code.plan.steps[start as usize..=latch as usize];
        for step in steps {
            match step.kind {
                _ if code.is_inspected(step, target) => return None,
                StepKind::Pattern { .. } => patterns.push(code.reg(step.results[0])),
                // A meter must know which lane makes an access.
                StepKind::Memory(memory)
                    if memory.action == Action::Load && !code.plan.counts() => {}
                StepKind::Count(_) => {}
                StepKind::Op(..) | StepKind::Address(..) | StepKind::Move { .. } => {}
                StepKind::Jump { .. } | StepKind::Branch { .. } | StepKind::Repeat { .. } => {}
                _ => return None,
            }
            for &register in step.operands.iter().chain(&step.results) {
                let reg = code.reg(register);
                match code.plan.registers[register.index()] {
                    Class::Pattern if !patterns.contains(&reg) => return None,
                    Class::Narrow | Class::Wide if !registers.contains(&reg) => registers.push(reg),
                    _ if registers.len() > MAX_REGISTERS => return None,
                    _ => {}
                }
            }
        }
        let is_anonymous = steps.iter().all(|step| match step.kind {
            StepKind::Memory(memory) => {
                matches!(memory.access.space, AddressSpace::Global | AddressSpace::Constant)
            }
            _ => true,
        });
        (1..=MAX_REGISTERS)
            .contains(&registers.len())
            .then(|| Box::new(Self { end: latch + 1, registers, patterns, is_anonymous }))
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
        Active::of(&places.flat_map(Chunk::lanes).map(|place| self.lane(place)).collect())
    }
}

/// Whether the lanes would fit into much fewer chunks.
pub(super) fn is_sparse(active: &Active) -> bool {
    let lanes: u32 = active.chunks().iter().map(|chunk| chunk.mask.count_ones()).sum();
    5 * (lanes as usize).div_ceil(CHUNK) <= 2 * active.chunks().len()
}

impl Batch {
    /// Runs the loop from its start for as long as it can.
    #[inline(never)]
    pub(super) fn run_compacted(&mut self, execution: &Execution, body: &Compactable) {
        let active = self.machine.active();
        let front = Mask::range(0..active.count());
        let swaps: Vec<_> = (front - active).lanes().zip((active - front).lanes()).collect();
        self.swap_lanes(body, &swaps);
        let outside = self.machine.running.set_aside(&front);
        let owners = Owners::after(&swaps);
        self.show_owners(Some(&owners));
        let program = self.program(execution).filter(|_| body.is_anonymous);
        let exit = self.dispatch::<COMPACTED>(execution, program, body.end, &mut None);
        let places = self.machine.active();
        self.show_owners(None);
        self.swap_lanes(body, &swaps);

        let restore = |places: Mask| places.lanes().map(|place| owners.lane(place)).collect();
        self.machine.running.take_back(outside, restore);
        if let Exit::PartlyDone { first_undone, end } = exit {
            let undone = restore(places - Mask::range(0..first_undone as usize));
            self.finish_steps(execution, end, &undone);
        }
    }

    fn show_owners(&mut self, owners: Option<&Owners>) {
        if let Some(counters) = &mut *self.counters {
            counters.owners = owners.cloned().map(Box::new);
        }
    }

    fn swap_lanes(&mut self, body: &Compactable, swaps: &[(usize, usize)]) {
        let registers = &mut self.machine.running.registers;
        for &reg in &body.registers {
            for &(a, b) in swaps {
                let (first, second) = (registers.get(reg, a), registers.get(reg, b));
                registers.set(reg, a, second);
                registers.set(reg, b, first);
            }
        }
        body.patterns.iter().for_each(|&reg| registers.void_pattern(reg));
    }
}
