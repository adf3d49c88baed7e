//! Every path to a step has written the registers that it reads, and no call has overwritten them.
//!
//! Only `Repeat` leads back within a routine, to a start that has been passed, so one pass in the
//! order of the steps finds what all paths have written.
//!
//! Patterns need more, since an access trusts a pattern's bounds for every active lane. The latest
//! write in the order of the steps must lie on every path, and no loop may come back over another.

use std::collections::BTreeMap;

use super::control::Loops;
use super::{Flaw, require};
use crate::{Class, Memory, PlanParts, Register, Routine, Step, StepKind};

/// A set of the registers that steps write.
#[derive(Clone, Default)]
struct Set(Vec<u64>);

impl Set {
    fn has(&self, bit: u32) -> bool {
        self.0.get(bit as usize / 64).is_some_and(|word| word >> (bit % 64) & 1 != 0)
    }

    fn put(&mut self, bit: u32, is_member: bool) {
        let index = bit as usize / 64;
        self.0.resize(self.0.len().max(index + 1), 0);
        self.0[index] = self.0[index] & !(1 << (bit % 64)) | u64::from(is_member) << (bit % 64);
    }

    fn combine(&mut self, other: &Self, op: impl Fn(u64, u64) -> u64) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        let others = other.0.iter().copied().chain(std::iter::repeat(0));
        self.0.iter_mut().zip(others).for_each(|(word, other)| *word = op(*word, other));
    }
}

/// What a call of a routine does to the registers.
struct Summary {
    overwritten: Set,
    /// What is written when it returns; `None` if it never does.
    at_exit: Option<Set>,
}

#[derive(Clone, Copy, Default)]
struct PatternUse {
    written_at: u32,
    /// The end of the last loop that reads it without writing it.
    needed_until: u32,
}

struct Checker<'a> {
    plan: &'a PlanParts,
    loops: &'a Loops,
    /// Each register's place in a set; `None` for an input or a link, which is always written.
    bits: Vec<Option<u32>>,
    patterns: Vec<PatternUse>,
    summaries: Vec<Summary>,
}

pub fn check(plan: &PlanParts, loops: &Loops) -> Result<(), Flaw> {
    let mut bits = vec![Some(0); plan.registers.len()];
    let reserved =
        plan.inputs.iter().map(|(register, _)| register).chain(plan.links.iter().flatten());
    reserved.for_each(|register| bits[register.index()] = None);
    bits.iter_mut().flatten().zip(0..).for_each(|(bit, number)| *bit = number);
    let patterns = vec![PatternUse::default(); plan.registers.len()];
    let mut checker = Checker { plan, loops, bits, patterns, summaries: Vec::new() };
    for routine in &plan.routines {
        let summary = checker.check_routine(routine)?;
        checker.summaries.push(summary);
    }
    Ok(())
}

impl Checker<'_> {
    fn bits_of<'a>(&'a self, registers: &'a [Register]) -> impl Iterator<Item = u32> + 'a {
        registers.iter().filter_map(|register| *self.bits.get(register.index())?)
    }

    /// What these steps may write, themselves or through calls.
    fn overwritten_by(&self, steps: &[Step]) -> Set {
        let mut set = Set::default();
        for step in steps {
            self.bits_of(&step.results).for_each(|bit| set.put(bit, true));
            if let StepKind::Call(id) = step.kind {
                set.combine(&self.summaries[id.index()].overwritten, |a, b| a | b);
            }
        }
        set
    }

    fn check_routine(&mut self, routine: &Routine) -> Result<Summary, Flaw> {
        let plan = self.plan;
        let steps_from = |start: u32| &plan.steps[start as usize..routine.steps.end as usize];
        let mut entry = Set::default();
        self.bits_of(&routine.parameters).for_each(|bit| entry.put(bit, true));
        // What is written on the way to the present step, and to each target that lies ahead.
        let (mut current, mut ahead) = (Some(entry), BTreeMap::new());
        let mut at_exit = None;
        for (pc, step) in routine.steps.clone().zip(steps_from(routine.steps.start)) {
            if let Some(other) = ahead.remove(&pc) {
                meet(&mut current, other);
            }
            let Some(mut written) = current.take() else { continue };
            if pc == plan.body {
                // The next batch starts here, with what the last one has left of the prologue.
                written.combine(&self.overwritten_by(steps_from(pc)), |a, b| a & !b);
            }
            self.check_reads(pc, step, &written)?;
            self.bits_of(&step.results).for_each(|bit| written.put(bit, true));
            if let StepKind::Pattern { .. } = step.kind {
                self.write_pattern(pc, step.results[0], ahead.values_mut())?;
            }
            let mut go_to = |target, written| {
                let mut known = ahead.remove(&target);
                meet(&mut known, written);
                ahead.extend(known.map(|known| (target, known)));
            };
            match step.kind {
                StepKind::Jump { target } => go_to(target, written),
                StepKind::Branch { then, otherwise, .. } => {
                    go_to(then, written.clone());
                    go_to(otherwise, written);
                }
                StepKind::Repeat { .. } | StepKind::Return => {}
                StepKind::Resume => meet(&mut at_exit, written),
                StepKind::Call(id) => current = self.call(pc, id.index(), written)?,
                _ => current = Some(written),
            }
        }
        let overwritten = self.overwritten_by(steps_from(routine.steps.start));
        Ok(Summary { overwritten, at_exit })
    }

    fn call(&self, pc: u32, callee: usize, mut written: Set) -> Result<Option<Set>, Flaw> {
        let mut parameters = self.bits_of(&self.plan.routines[callee].parameters);
        require(parameters.all(|bit| written.has(bit)), pc, "an argument is missing")?;
        let Summary { overwritten, at_exit } = &self.summaries[callee];
        Ok(at_exit.as_ref().map(|at_exit| {
            written.combine(overwritten, |a, b| a & !b);
            written.combine(at_exit, |a, b| a | b);
            written
        }))
    }

    fn check_reads(&mut self, pc: u32, step: &Step, written: &Set) -> Result<(), Flaw> {
        // Where the step has its index and its pattern, and what that pattern must be.
        let expected = match step.kind {
            StepKind::Memory(memory) => Some((1, Memory::PATTERN, memory.index, memory.unit())),
            StepKind::CheckSubscript { index, .. } => Some((0, 1, index, 1)),
            _ => None,
        };
        for (position, &operand) in step.operands.iter().enumerate() {
            let is_pattern = self.plan.registers[operand.index()] == Class::Pattern;
            let is_absent = !is_pattern && expected.is_some_and(|it| it.1 == position);
            let is_written = self.bits[operand.index()].is_none_or(|bit| written.has(bit));
            require(is_absent || is_written, pc, "a register is read before it is written")?;
            if let (Some((index, _, ty, unit)), true) = (expected, is_pattern) {
                let state = &mut self.patterns[operand.index()];
                let source = &self.plan.steps[state.written_at as usize];
                let is_alike = matches!(source.kind, StepKind::Pattern { index, unit: its_unit }
                    if index.bytes() == ty.bytes() && its_unit == unit);
                let is_ours = is_alike && source.operands[0] == step.operands[index];
                require(is_ours, pc, "the pattern is that of another index")?;
                let has_left =
                    self.loops.around(state.written_at).next().is_some_and(|it| !it.contains(&pc));
                require(!has_left, pc, "a pattern is read after its loop")?;
                let around = self.loops.around(pc).take_while(|it| !it.contains(&state.written_at));
                state.needed_until = around.fold(state.needed_until, |end, it| end.max(*it.end()));
            }
        }
        Ok(())
    }

    /// The lanes that wait further ahead lose what the register held.
    fn write_pattern<'s>(
        &mut self,
        pc: u32,
        register: Register,
        ahead: impl Iterator<Item = &'s mut Set>,
    ) -> Result<(), Flaw> {
        let state = &mut self.patterns[register.index()];
        require(
            pc >= state.needed_until,
            pc,
            "a pattern is overwritten that its loop reads again",
        )?;
        state.written_at = pc;
        if let Some(bit) = self.bits[register.index()] {
            ahead.for_each(|written| written.put(bit, false));
        }
        Ok(())
    }
}

/// Keeps what is written on both paths. `None` stands for no path.
fn meet(known: &mut Option<Set>, other: Set) {
    match known {
        Some(known) => known.combine(&other, |a, b| a & b),
        None => *known = Some(other),
    }
}
