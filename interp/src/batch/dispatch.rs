//! The loop that runs steps. It is compiled once for each of three modes.

#![forbid(unsafe_code)]

use oclemu_jit::Program;
use oclemu_lanes::MAX_CHUNKS;
use oclemu_plan::StepKind;

use super::compiled::Turn;
use super::{Batch, Exit, MaybeObserver, compact, context};
use crate::checks::unset;
use crate::code::Inst;
use crate::{Execution, Flow};

/// No register has a shadow, and nobody watches.
pub(super) const PLAIN: u8 = 0;
/// Follows shadows, and calls the observer and the spin detector.
pub(super) const CAREFUL: u8 = 1;
/// As `PLAIN`, while lanes have swapped places. It exits before anything that names a lane.
pub(super) const COMPACTED: u8 = 2;

impl Batch {
    pub(super) fn needs_care(&self) -> bool {
        self.machine.running.shadows.any()
            || self.spin.is_probing()
            || self.faults.bad_subscripts.is_some()
            || self.is_reordered
    }

    /// Runs steps until there is a reason to exit. Compacted lanes also exit at the step `end`.
    #[inline(never)]
    pub(super) fn dispatch<const MODE: u8>(
        &mut self,
        execution: &Execution,
        program: Option<&Program>,
        end: u32,
        observer: MaybeObserver,
    ) -> Exit {
        let (insts, mut pc) = (&execution.code.insts[..], self.machine.running.pc);
        loop {
            if MODE != PLAIN {
                self.machine.running.pc = pc;
            }
            if MODE == COMPACTED && pc >= end {
                return Exit::ChangeMode;
            }
            let mut chain_end = end;
            if let Some(program) = program {
                match self.try_compiled::<MODE>(execution, program, pc, end) {
                    Ok(Turn::GoOn(next)) => {
                        pc = next;
                        continue;
                    }
                    Ok(Turn::Interpret(step)) => pc = step,
                    Err(exit) => return exit,
                }
                (self.machine.running.pc, chain_end) = (pc, pc + 1);
                if program.has_window(pc) {
                    self.aim_window(execution);
                }
            }
            if MODE == CAREFUL
                && let Err(exit) = self.before_step(execution, pc, observer)
            {
                return exit;
            }
            let next =
                self.execute::<MODE>(execution, &insts[pc as usize], pc, chain_end, observer);
            if MODE == CAREFUL
                && let Some(observer) = observer
            {
                for (kind, site, lanes) in self.faults.take_recent() {
                    observer.fault(self, kind, site, &lanes);
                }
            }
            match next {
                Ok(next) => pc = next,
                Err(exit) => return exit,
            }
        }
    }

    #[inline(always)]
    fn before_step(
        &mut self,
        execution: &Execution,
        pc: u32,
        observer: MaybeObserver,
    ) -> Result<(), Exit> {
        let step = || &execution.plan().steps[pc as usize];
        if self.is_reordered && !self.is_paused && self.must_give_way(execution, step()) {
            return Err(Exit::GivesWay);
        }
        if let Some(observer) = observer {
            if !std::mem::take(&mut self.is_paused)
                && observer.before_step(self, step()) == Flow::Pause
            {
                self.is_paused = true;
                return Err(Exit::Paused);
            }
        } else if !self.needs_care() {
            return Err(Exit::ChangeMode);
        }
        if self.machine.running.shadows.may_include(execution.code.summaries[pc as usize])
            && !matches!(execution.code.insts[pc as usize], Inst::Inspected(_))
        {
            unset::follow(&mut self.context(execution), step());
        }
        Ok(())
    }

    /// Runs one step, and returns the next. Before an exit, it stores that in the lane set.
    #[inline(always)]
    pub(super) fn execute<const MODE: u8>(
        &mut self,
        execution: &Execution,
        inst: &Inst,
        pc: u32,
        end: u32,
        observer: MaybeObserver,
    ) -> Result<u32, Exit> {
        let lanes = &mut self.machine.running;
        match inst {
            Inst::Uniform | Inst::UniformMemory(_) => {
                if MODE != CAREFUL || matches!(inst, Inst::Uniform) {
                    let next = self.run_threaded(
                        execution,
                        pc,
                        if MODE == CAREFUL { pc + 1 } else { end },
                    );
                    if next != pc {
                        return Ok(self.machine.running.jump(next));
                    }
                }
                return self.execute_slow::<MODE>(execution, inst, pc, observer);
            }
            Inst::Vector(op) => {
                let done = lanes.registers.apply(op, lanes.active.chunks());
                if done < lanes.active.chunks().len() {
                    if MODE == COMPACTED {
                        let first_undone = lanes.active.chunks()[done].lane;
                        return Err(Exit::PartlyDone { first_undone, end: pc + 1 });
                    }
                    lanes.pc = pc;
                    self.finish_op(execution, op, done);
                    return self.go_on::<MODE>(pc + 1);
                }
            }
            Inst::VectorMove(copy) => lanes.registers.copy(copy, lanes.active.chunks()),
            Inst::Pattern(analysis) => lanes.registers.analyze(analysis, lanes.active.chunks()),
            &Inst::VectorBranch { ref test, then, otherwise } => {
                let mut taken = [0; MAX_CHUNKS];
                let sides = lanes.registers.test(test, lanes.active.chunks(), &mut taken);
                return Ok(self.branch(pc, sides, &taken, then, otherwise));
            }
            &Inst::Repeat { target, cost, ref compactable } => {
                return self.repeat::<MODE>(execution, pc, target, cost, compactable.as_deref());
            }
            Inst::Memory(_) | Inst::Rare | Inst::Inspected(_) => {
                return self.execute_slow::<MODE>(execution, inst, pc, observer);
            }
        }
        Ok(pc + 1)
    }

    /// Runs a step that may report a fault or give a register a shadow.
    #[inline(always)]
    fn execute_slow<const MODE: u8>(
        &mut self,
        execution: &Execution,
        inst: &Inst,
        pc: u32,
        observer: MaybeObserver,
    ) -> Result<u32, Exit> {
        self.machine.running.pc = pc;
        let next = match inst {
            Inst::UniformMemory(inst) | Inst::Memory(inst) if MODE == COMPACTED => {
                return self
                    .load_unwatched(execution, inst)
                    .then_some(pc + 1)
                    .ok_or(Exit::ChangeMode);
            }
            Inst::UniformMemory(inst) | Inst::Memory(inst) => {
                self.access(execution, inst, observer);
                pc + 1
            }
            _ if MODE == COMPACTED && !matches!(self.machine.step().kind, StepKind::Count(_)) => {
                return Err(Exit::ChangeMode);
            }
            Inst::Inspected(inst) => self.execute_inspected(execution, inst, pc, observer)?,
            _ => self.execute_rare(execution, observer)?,
        };
        self.go_on::<MODE>(next)
    }

    #[inline(never)]
    fn execute_inspected(
        &mut self,
        execution: &Execution,
        inst: &Inst,
        pc: u32,
        observer: MaybeObserver,
    ) -> Result<u32, Exit> {
        let step = &execution.plan().steps[pc as usize];
        self.checkers.before_step(context!(self, execution), step);
        if self.machine.running.shadows.may_include(execution.code.summaries[pc as usize]) {
            unset::follow(&mut self.context(execution), step);
        }
        let next = self.execute::<CAREFUL>(execution, inst, pc, u32::MAX, observer)?;
        if !matches!(step.kind, StepKind::Return | StepKind::Branch { .. }) {
            self.checkers.after_step(context!(self, execution), step);
        }
        Ok(next)
    }

    #[inline(always)]
    pub(super) fn go_on<const MODE: u8>(&mut self, next: u32) -> Result<u32, Exit> {
        if MODE != PLAIN || !self.needs_care() {
            return Ok(next);
        }
        self.machine.running.pc = next;
        Err(Exit::ChangeMode)
    }

    #[inline(always)]
    fn repeat<const MODE: u8>(
        &mut self,
        execution: &Execution,
        pc: u32,
        target: u32,
        cost: u32,
        compactable: Option<&compact::Compactable>,
    ) -> Result<u32, Exit> {
        let machine = &mut self.machine;
        if machine.fuel <= cost {
            if MODE == COMPACTED {
                return Err(Exit::ChangeMode);
            }
            (self.spin.latch, machine.running.pc) = (pc, target);
            return Err(Exit::OutOfFuel);
        }
        machine.fuel -= cost;
        if MODE != CAREFUL
            && let Some(body) = compactable
        {
            machine.iterations += 1;
            if machine.iterations >= compact::PERIOD {
                machine.iterations = 0;
                if compact::is_sparse(&machine.running.active) {
                    machine.running.pc = target;
                    if MODE == PLAIN {
                        self.run_compacted(execution, body);
                    } else {
                        // The lanes go back to their places, and are gathered afresh at once.
                        machine.iterations = compact::PERIOD;
                    }
                    return Err(Exit::ChangeMode);
                }
            }
        }
        Ok(target)
    }

    #[inline(always)]
    pub(super) fn branch(
        &mut self,
        pc: u32,
        sides: (bool, bool),
        taken: &[u32; MAX_CHUNKS],
        then: u32,
        otherwise: u32,
    ) -> u32 {
        let lanes = &mut self.machine.running;
        match sides {
            (true, true) => {
                if let Some(counters) = &mut *self.counters {
                    counters.count_parting(pc, lanes.active.chunks(), taken);
                }
                lanes.split(taken, then, otherwise)
            }
            (true, false) => lanes.jump(then),
            (false, _) => lanes.jump(otherwise),
        }
    }
}
