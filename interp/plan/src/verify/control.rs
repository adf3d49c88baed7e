//! Where steps lead. Only a `Repeat` or a `Call` goes back, and nothing runs off the end.

use std::ops::RangeInclusive;

use super::{Flaw, require};
use crate::{PlanParts, Routine, StepKind};

/// The loops of a plan, as ranges of steps.
pub struct Loops {
    /// Each with the loop around it.
    loops: Vec<(RangeInclusive<u32>, Option<u32>)>,
    /// For each step.
    innermost: Vec<Option<u32>>,
}

impl Loops {
    fn of(plan: &PlanParts) -> Result<Self, Flaw> {
        let mut this = Self { loops: Vec::new(), innermost: vec![None; plan.steps.len()] };
        let mut open: Option<u32> = None;
        for (pc, step) in plan.steps.iter().enumerate().rev().map(|(pc, step)| (pc as u32, step)) {
            let start = |id: u32| *this.loops[id as usize].0.start();
            while let Some(id) = open.filter(|&id| start(id) > pc) {
                open = this.loops[id as usize].1;
            }
            if let StepKind::Repeat { target, .. } = step.kind {
                require(target <= pc, pc, "a loop starts after its end")?;
                require(open.is_none_or(|id| start(id) <= target), pc, "two loops overlap")?;
                this.loops.push((target..=pc, open));
                open = Some(this.loops.len() as u32 - 1);
            }
            this.innermost[pc as usize] = open;
        }
        Ok(this)
    }

    /// Innermost first.
    pub fn around(&self, pc: u32) -> impl Iterator<Item = &RangeInclusive<u32>> {
        let ids =
            std::iter::successors(self.innermost[pc as usize], |&id| self.loops[id as usize].1);
        ids.map(|id| &self.loops[id as usize].0)
    }
}

pub fn check(plan: &PlanParts) -> Result<Loops, Flaw> {
    let loops = Loops::of(plan)?;
    let kernel = plan.routines.last().map_or(0..0, |kernel| kernel.steps.clone());
    require(
        kernel.end as usize == plan.steps.len() && !kernel.is_empty(),
        0,
        "the kernel is not last",
    )?;
    let mut next = u32::from(kernel.start > 0);
    let is_entered = next == 0 || plan.steps[0].kind == StepKind::Jump { target: kernel.start };
    require(is_entered, 0, "the first step does not lead to the kernel")?;
    let is_straight = kernel.contains(&plan.body)
        && plan.steps[kernel.start as usize..plan.body as usize].iter().all(|step| {
            matches!(
                step.kind,
                StepKind::Op(..)
                    | StepKind::Address(..)
                    | StepKind::Pattern { .. }
                    | StepKind::IsInSpace(_)
            )
        });
    require(plan.body == 0 || is_straight, plan.body, "the prologue does more than compute")?;
    for routine in &plan.routines {
        let steps = &routine.steps;
        let follows = steps.start == next && !steps.is_empty() && steps.end <= kernel.end;
        require(follows, next, "the routines do not follow each other")?;
        check_routine(plan, routine, &loops, *steps == kernel)?;
        next = steps.end;
    }
    Ok(loops)
}

fn check_routine(
    plan: &PlanParts,
    routine: &Routine,
    loops: &Loops,
    is_kernel: bool,
) -> Result<(), Flaw> {
    let link_of = |routine: &Routine| plan.links.get(routine.function.index()).copied().flatten();
    for pc in routine.steps.clone() {
        let step = &plan.steps[pc as usize];
        let goes_to = |target: u32| {
            require(
                pc < target && target < routine.steps.end,
                pc,
                "a target is not ahead in the routine",
            )?;
            let mut entered = loops.around(target).take_while(|it| !it.contains(&pc));
            require(entered.all(|it| *it.start() == target), pc, "a loop is entered in the middle")
        };
        match step.kind {
            StepKind::Jump { target } => goes_to(target)?,
            StepKind::Branch { then, otherwise, .. } => goes_to(then).and(goes_to(otherwise))?,
            StepKind::Repeat { target, .. } => {
                require(routine.steps.contains(&target), pc, "a loop starts in another routine")?
            }
            StepKind::Return => require(is_kernel, pc, "a routine ends the kernel")?,
            StepKind::Resume => {
                let is_own = link_of(routine).is_some_and(|link| step.operands[..] == [link]);
                require(
                    is_own && !is_kernel && step.results.is_empty(),
                    pc,
                    "it returns through the wrong link",
                )?
            }
            StepKind::Call(id) => {
                let callee =
                    plan.routines.get(id.index()).filter(|it| it.steps.end <= routine.steps.start);
                let is_linked =
                    callee.and_then(link_of).is_some_and(|link| step.results[..] == [link]);
                require(is_linked, pc, "the callee is no earlier routine with this link")?;
                goes_to(pc + 1)?
            }
            _ => require(pc + 1 < routine.steps.end, pc, "the routine runs off its end")?,
        }
    }
    Ok(())
}
