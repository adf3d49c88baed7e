//! The steps that have no vector loop, and operations whose loop has met an unusual operand.

#![forbid(unsafe_code)]

use oclemu_arith::evaluate;
use oclemu_ir::{AddressSpace, Team};
use oclemu_lanes::{CHUNK, MAX_CHUNKS, Mask};
use oclemu_plan::{RoutineId, Step, StepKind};

use super::{Batch, Exit, MaybeObserver};
use crate::Execution;
use crate::checks::{arithmetic, bounds};
use crate::machine::VectorOp;

/// The calls that a batch may make before it yields.
const CALLS_IN_A_TURN: u64 = 1 << 11;

impl Batch {
    /// Returns the next step.
    #[inline(never)]
    pub(super) fn execute_rare(
        &mut self,
        execution: &Execution,
        observer: MaybeObserver,
    ) -> Result<u32, Exit> {
        let (plan, machine) = (execution.plan(), &mut self.machine);
        let pc = machine.running.pc;
        let step = &plan.steps[pc as usize];
        match step.kind {
            StepKind::Return => {
                machine.has_finishers = true;
                return machine.running.resume().ok_or(Exit::Done);
            }
            StepKind::Call(routine) => return self.call(execution, step, routine),
            StepKind::Resume => {
                let next = machine.get(step.operands[0], 0) as u32;
                return Ok(machine.running.jump(next));
            }
            StepKind::Branch { test, ty, then, otherwise } => {
                let holds = |&lane: &usize| evaluate(test, ty, machine.operands(step, lane)).0 != 0;
                let (mut taken, mut sides) = ([0; MAX_CHUNKS], (false, false));
                for (chunk, taken) in machine.running.active.chunks().iter().zip(&mut taken) {
                    *taken = chunk.lanes().filter(holds).map(|lane| 1 << (lane % CHUNK)).sum();
                    sides = (sides.0 || *taken != 0, sides.1 || *taken != chunk.mask);
                }
                return Ok(self.branch(pc, sides, &taken, then, otherwise));
            }
            StepKind::Op(..) | StepKind::Address(..) => {
                let active = machine.running.active;
                self.evaluate_lanes(
                    execution,
                    active.chunks().iter().flat_map(|chunk| chunk.lanes()),
                )
            }
            StepKind::IsInSpace(space) => {
                for lane in machine.active().lanes() {
                    let pointer = execution.resolve(machine.get(step.operands[0], lane));
                    let actual = execution.allocation(pointer.tag()).space;
                    let is_in_space = actual == space && actual != AddressSpace::Generic;
                    machine.set(step.results[0], lane, is_in_space.into());
                }
            }
            StepKind::CheckSubscript { index, length } => {
                bounds::check_subscript(&mut self.context(execution), step, index, length)
            }
            StepKind::Barrier(team) => {
                self.meet_alike(execution, step, team)?;
                self.memory.survey_local_memory(execution);
            }
            StepKind::Collective { team, kind, ty, convergent } => {
                self.collective(execution, step, team, kind, ty, convergent)?
            }
            StepKind::AsyncCopy { element_size } => {
                self.async_copy(execution, step, element_size, observer)?
            }
            StepKind::WaitEvent => self.meet_alike(execution, step, Team::Group)?,
            StepKind::Image(op) => self.image(execution, step, op, observer),
            StepKind::Printf(arguments) => self.printf(execution, step, arguments),
            StepKind::Declare(slot) => {
                let work = self.memory.declare(execution, slot, &mut machine.running);
                machine.burn(work);
            }
            StepKind::Enter | StepKind::Leave => {
                let function = plan.function_at(step.site);
                self.memory.note_call(function, machine.active(), step.kind == StepKind::Leave);
            }
            StepKind::Count(_) => {
                if let Some(counters) = &mut *self.counters {
                    counters.count_pass(pc, &mut machine.running.active);
                }
            }
            // These are reached if a checker inspects them, which takes away their threaded op.
            StepKind::Jump { target } => return Ok(machine.running.jump(target)),
            StepKind::Move { .. } => {
                machine.set(step.results[0], 0, machine.get(step.operands[0], 0))
            }
            StepKind::Fence | StepKind::Statement(_) => {}
            StepKind::Pattern { .. } | StepKind::Memory(_) | StepKind::Repeat { .. } => {
                unreachable!("linking gives these an instruction")
            }
        }
        Ok(pc + 1)
    }

    /// Calls count apart from fuel, which runs out only in a loop: calls alone can take for ever.
    fn call(
        &mut self,
        execution: &Execution,
        step: &Step,
        routine: RoutineId,
    ) -> Result<u32, Exit> {
        let (machine, steps) =
            (&mut self.machine, &execution.plan().routines[routine.index()].steps);
        machine.set(step.results[0], 0, u64::from(machine.running.pc) + 1);
        machine.burn(steps.len() as u64);
        machine.running.pc = steps.start;
        machine.calls += 1;
        if machine.calls.is_multiple_of(CALLS_IN_A_TURN) {
            Err(Exit::Yielded)
        } else {
            Ok(steps.start)
        }
    }

    /// Goes on with an operation whose loop has stopped after `done` chunks.
    #[inline(never)]
    pub(super) fn finish_op(&mut self, execution: &Execution, op: &VectorOp, mut done: usize) {
        while let Some(chunk) = self.machine.running.active.chunks().get(done) {
            self.evaluate_lanes(execution, chunk.lanes());
            let lanes = &mut self.machine.running;
            done += 1 + lanes.registers.apply(op, &lanes.active.chunks()[done + 1..]);
        }
    }

    /// Does the current operation by its scalar definition, and reports its faults.
    #[inline(never)]
    pub(super) fn evaluate_lanes(
        &mut self,
        execution: &Execution,
        lanes: impl Iterator<Item = usize>,
    ) {
        let step = &execution.plan().steps[self.machine.running.pc as usize];
        let (StepKind::Op(op, ty) | StepKind::Address(op, ty)) = step.kind else { return };
        let result = execution.code.reg(step.results[0]);
        let sources = [0, 1, 2].map(|index| {
            execution.code.reg(*step.operands.get(index).unwrap_or(&step.operands[0]))
        });
        for lane in lanes.take(if result.is_uniform() { 1 } else { usize::MAX }) {
            let registers = &mut self.machine.running.registers;
            let operands = sources.map(|reg| registers.get(reg, lane));
            let (bits, fault) = evaluate(op, ty, operands);
            registers.set(result, lane, bits);
            if let (Some(fault), StepKind::Op(..)) = (fault, step.kind) {
                let lanes =
                    if result.is_uniform() { self.machine.active() } else { Mask::of(lane) };
                arithmetic::report(&mut self.context(execution), step, fault, &lanes, operands);
            }
        }
    }
}
