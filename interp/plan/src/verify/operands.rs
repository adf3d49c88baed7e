//! Each step by itself: its handles, and the number, class and width of its registers.

use oclemu_ir::Scalar;

use super::{Flaw, require};
use crate::{Action, Class, Input, Memory, PlanParts, Register, Step, StepKind};

pub fn check(plan: &PlanParts) -> Result<(), Flaw> {
    let class = |register: Register| plan.registers.get(register.index()).copied();
    // Inputs and links: no ordinary step may write these.
    let mut is_reserved = vec![false; plan.registers.len()];
    for &(register, input) in &plan.inputs {
        let fits = match (input, class(register)) {
            (_, None | Some(Class::Pattern)) => false,
            (Input::Query(_, axis), _) => axis < 3,
            (Input::Column, _) => true,
            (_, Some(Class::Narrow | Class::Wide)) => false,
            (Input::Slot(slot, _), _) => {
                plan.slots.get(slot.index()).is_some_and(|it| it.in_memory)
            }
            _ => true,
        };
        require(fits, 0, "an input has the wrong register")?;
        is_reserved[register.index()] = true;
    }
    for &link in plan.links.iter().flatten() {
        let is_own = class(link) == Some(Class::Uniform) && !is_reserved[link.index()];
        require(is_own, 0, "a link is no uniform register of its own")?;
        is_reserved[link.index()] = true;
    }
    for (pc, step) in (0..).zip(&plan.steps) {
        let mut registers = step.operands.iter().chain(&step.results);
        require(registers.all(|&it| class(it).is_some()), pc, "a register does not exist")?;
        require(step.site.index() < plan.sites.len(), pc, "the site does not exist")?;
        let may_write = matches!(step.kind, StepKind::Call(_))
            || step.results.iter().all(|result| !is_reserved[result.index()]);
        require(may_write, pc, "an input or a link is overwritten")?;
        require(Classes(plan).fit(step), pc, "the registers do not fit the step")?;
    }
    Ok(())
}

struct Classes<'a>(&'a PlanParts);

impl Classes<'_> {
    fn of(&self, register: Register) -> Class {
        self.0.registers[register.index()]
    }

    fn holds(&self, register: Register, ty: Scalar) -> bool {
        let varying = if ty.bytes() == 8 { Class::Wide } else { Class::Narrow };
        [Class::Uniform, varying].contains(&self.of(register))
    }

    fn are_uniform(&self, registers: &[Register]) -> bool {
        registers.iter().all(|&register| self.of(register) == Class::Uniform)
    }

    /// A uniform register stands for no pattern.
    fn is_pattern_of(&self, pattern: Register, index: Register) -> bool {
        match self.of(pattern) {
            Class::Pattern => self.of(index) != Class::Uniform,
            class => class == Class::Uniform,
        }
    }

    fn fit(&self, step: &Step) -> bool {
        let (plan, operands, results) = (self.0, &step.operands[..], &step.results[..]);
        let is_bare = operands.is_empty() && results.is_empty();
        match (step.kind, operands, results) {
            (StepKind::Op(op, ty) | StepKind::Address(op, ty), [_, ..], &[result]) => {
                operands.len() <= 3
                    && (0..).zip(operands).all(|(index, &it)| self.holds(it, op.operand(ty, index)))
                    && self.holds(result, op.result(ty))
                    && self.are_uniform(results) == self.are_uniform(operands)
            }
            (StepKind::Pattern { index, .. }, &[value], &[pattern]) => {
                self.holds(value, index)
                    && !self.are_uniform(operands)
                    && self.of(pattern) == Class::Pattern
            }
            (StepKind::Memory(memory), ..) => self.fit_access(memory, operands, results),
            (StepKind::CheckSubscript { index, .. }, &[value, pattern], []) => {
                self.holds(value, index) && self.is_pattern_of(pattern, value)
            }
            (StepKind::Move { .. }, &[from], &[to]) => {
                self.of(to) != Class::Pattern
                    && [Class::Uniform, self.of(to)].contains(&self.of(from))
            }
            (StepKind::Branch { ty, .. }, &[a, b], []) => self.holds(a, ty) && self.holds(b, ty),
            (StepKind::Op(..) | StepKind::Address(..) | StepKind::Pattern { .. }, ..)
            | (
                StepKind::CheckSubscript { .. } | StepKind::Move { .. } | StepKind::Branch { .. },
                ..,
            ) => false,
            (StepKind::Declare(slot), ..) => {
                is_bare && plan.slots.get(slot.index()).is_some_and(|slot| slot.in_memory)
            }
            (StepKind::Count(index), ..) => is_bare && (index as usize) < plan.marks.len(),
            (StepKind::Printf(index), ..) if index as usize >= plan.printf_arguments.len() => false,
            // The other steps reach their registers lane by lane, at whatever width they have.
            _ => operands.iter().chain(results).all(|&it| self.of(it) != Class::Pattern),
        }
    }

    fn fit_access(&self, memory: Memory, operands: &[Register], results: &[Register]) -> bool {
        let &[base, index, addend, pattern, ref given @ ..] = operands else { return false };
        let (count, ty) = (usize::from(memory.count), memory.access.ty);
        let all_hold = |values: &[Register]| values.iter().all(|&value| self.holds(value, ty));
        let values_fit = match memory.action {
            Action::Load => given.is_empty() && results.len() == count,
            Action::Store => results.is_empty() && given.len() == count && all_hold(given),
            Action::Atomic { .. } => {
                count == 1 && results.len() <= 1 && given.len() == 4 && all_hold(&given[..2])
            }
        };
        let has_uniform_result = results.iter().any(|&it| self.of(it) == Class::Uniform);
        count > 0
            && values_fit
            && all_hold(results)
            && memory.index.bytes() >= 4
            && self.holds(base, Scalar::U64)
            && self.holds(index, memory.index)
            && self.holds(addend, memory.index)
            && self.is_pattern_of(pattern, index)
            && (!has_uniform_result
                || self.are_uniform(results) && self.are_uniform(&[base, index, addend]))
    }
}
