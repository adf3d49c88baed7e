//! Finds the accesses to local memory that cannot race, so that the race check need not see them.
//!
//! Barriers cut the steps into regions. Two work-items can meet only within one region, so a load
//! is safe if its region writes no local memory, and an atomic if the region has only atomics.

use oclemu_ir::{AddressSpace, Team, sync};
use oclemu_plan::{Action, Input, Plan, RoutineId, Step, StepKind};
use rustc_hash::FxHashSet;

/// What a region may do to local memory.
#[derive(Clone, Copy, Default)]
struct Uses {
    loads: bool,
    stores: bool,
    atomics: bool,
}

/// Disjoint sets of steps, each named by one of its steps.
struct Regions(Vec<u32>);

impl Regions {
    fn of(plan: &Plan) -> Self {
        let is_local_fence =
            |input| matches!(input, Input::Const(flags) if flags as u32 & sync::LOCAL_FENCE != 0);
        let fences: FxHashSet<_> =
            plan.inputs.iter().filter(|(_, input)| is_local_fence(*input)).map(|it| it.0).collect();
        // The end of each routine counts as a step, which leads back to all its callers.
        let end_of = |routine: RoutineId| plan.steps.len() as u32 + routine.0;
        let mut regions = Self((0..end_of(RoutineId::new(plan.routines.len()))).collect());
        for (pc, step) in (0..).zip(&plan.steps) {
            match step.kind {
                StepKind::Barrier(Team::Group) if fences.contains(&step.operands[0]) => {}
                StepKind::Return => {}
                StepKind::Call(routine) => {
                    regions.join(pc, plan.routines[routine.index()].steps.start);
                    regions.join(end_of(routine), pc + 1);
                }
                StepKind::Resume => regions.join(pc, end_of(plan.routine_at(pc))),
                kind if kind.is_jump() => kind.targets().for_each(|it| regions.join(pc, it)),
                _ => regions.join(pc, pc + 1),
            }
        }
        regions
    }

    fn find(&mut self, mut pc: u32) -> usize {
        while self.0[pc as usize] != pc {
            self.0[pc as usize] = self.0[self.0[pc as usize] as usize];
            pc = self.0[pc as usize];
        }
        pc as usize
    }

    fn join(&mut self, a: u32, b: u32) {
        let (a, b) = (self.find(a), self.find(b));
        self.0[a.max(b)] = a.min(b) as u32;
    }
}

fn action_in(step: &Step, spaces: &[AddressSpace]) -> Option<Action> {
    let StepKind::Memory(memory) = step.kind else { return None };
    spaces.contains(&memory.access.space).then_some(memory.action)
}

/// For each step, whether it is an access that can neither race nor order others.
pub(crate) fn safe_steps(plan: &Plan) -> Vec<bool> {
    let mut regions = Regions::of(plan);
    let mut uses = vec![Uses::default(); plan.steps.len()];
    for (pc, step) in (0..).zip(&plan.steps) {
        let uses = &mut uses[regions.find(pc)];
        match action_in(step, &[AddressSpace::Local, AddressSpace::Generic]) {
            Some(Action::Load) => uses.loads = true,
            Some(Action::Store) => uses.stores = true,
            Some(Action::Atomic { .. }) => uses.atomics = true,
            None => {}
        }
    }
    let effects = &plan.effects;
    let is_safe = |(pc, step)| {
        let Uses { loads, stores, atomics } = uses[regions.find(pc)];
        match action_in(step, &[AddressSpace::Local]) {
            _ if effects.copies => false,
            Some(Action::Load) => !stores && !atomics,
            Some(Action::Atomic { legacy, .. }) => {
                !stores && !loads && (!effects.uses_atomic_results || legacy && !effects.has_fences)
            }
            _ => false,
        }
    };
    (0..).zip(&plan.steps).map(is_safe).collect()
}
