//! The steps that have no lane loop, and operations whose loop has met an odd operand.

use std::ops::Range;

use oclemu_arith::evaluate;
use oclemu_ir::AddressSpace;
use oclemu_lanes::{Active, CHUNK, MAX_CHUNKS, Mask};
use oclemu_plan::{Step, StepKind};

use super::{Batch, Exit};
use crate::Execution;
use crate::observer::Watcher;

impl Batch {
    /// Returns the next step.
    #[inline(never)]
    pub(super) fn execute_rare(
        &mut self,
        execution: &Execution,
        watcher: Watcher,
    ) -> Result<u32, Exit> {
        let step = &execution.plan().steps[self.strand.pc as usize];
        match step.kind {
            StepKind::Return => {
                self.check_return();
                self.has_finishers = true;
                return self.strand.resume().ok_or(Exit::Done);
            }
            StepKind::Branch { test, ty, then, otherwise } => {
                let holds = |&lane: &usize| evaluate(test, ty, self.operands(step, lane)).0 != 0;
                let (mut taken, mut sides) = ([0; MAX_CHUNKS], (false, false));
                for (chunk, taken) in self.strand.active.chunks().iter().zip(&mut taken) {
                    *taken = chunk.lanes().filter(holds).map(|lane| 1 << (lane % CHUNK)).sum();
                    sides = (sides.0 || *taken != 0, sides.1 || *taken != chunk.mask);
                }
                return Ok(self.branch(self.strand.pc, sides, &taken, then, otherwise));
            }
            StepKind::Op(..) | StepKind::Address(..) => {
                self.evaluate_chunks(execution, 0..MAX_CHUNKS)
            }
            StepKind::IsInSpace(space) => {
                for lane in self.active().lanes() {
                    let actual = execution
                        .allocation(execution.resolve(self.get(step.operands[0], lane)).tag())
                        .space;
                    self.set(
                        step.results[0],
                        lane,
                        (actual == space && actual != AddressSpace::Generic).into(),
                    );
                }
            }
            StepKind::CheckSubscript { index, length } => self.check_subscript(step, index, length),
            StepKind::Barrier(team) => self.barrier(step, team)?,
            StepKind::Fence => self.note_fence(step),
            StepKind::Collective { team, kind, ty, convergent } => {
                self.collective(step, team, kind, ty, convergent)?
            }
            StepKind::AsyncCopy { element_size } => self.async_copy(step, element_size, watcher)?,
            StepKind::WaitEvent => self.wait_event(step)?,
            StepKind::Image(op) => self.image(execution, step, op, watcher),
            StepKind::Printf(arguments) => self.printf(execution, step, arguments),
            StepKind::Declare(slot) => self.declare(execution, slot),
            StepKind::Enter | StepKind::Leave => self.note_call(step),
            StepKind::Statement(_) => {}
            StepKind::Count(_) => self.count_pass(),
            StepKind::Pattern { .. }
            | StepKind::Memory(_)
            | StepKind::Move { .. }
            | StepKind::Jump { .. }
            | StepKind::Repeat { .. } => {
                unreachable!("linking gives these an instruction")
            }
        }
        Ok(self.strand.pc + 1)
    }

    /// Does the current operation lane by lane, for these of the active chunks.
    pub(super) fn evaluate_chunks(&mut self, execution: &Execution, chunks: Range<usize>) {
        let active: Active = self.strand.active;
        let chunks = active.chunks().iter().take(chunks.end).skip(chunks.start);
        self.evaluate_lanes(execution, chunks.flat_map(|chunk| chunk.lanes()));
    }

    #[inline(never)]
    pub(super) fn evaluate_lanes(
        &mut self,
        execution: &Execution,
        lanes: impl Iterator<Item = usize>,
    ) {
        let step = &execution.plan().steps[self.strand.pc as usize];
        let (StepKind::Op(op, ty) | StepKind::Address(op, ty)) = step.kind else { return };
        let result = execution.code.place(step.results[0]);
        let sources = [0, 1, 2].map(|index| {
            execution.code.place(*step.operands.get(index).unwrap_or(&step.operands[0]))
        });
        for lane in lanes.take(if result.is_uniform() { 1 } else { usize::MAX }) {
            let operands = sources.map(|place| self.strand.get(place, lane));
            let (bits, fault) = evaluate(op, ty, operands);
            self.strand.set(result, lane, bits);
            if let (Some(fault), StepKind::Op(..)) = (fault, step.kind) {
                let lanes = if result.is_uniform() { self.active() } else { Mask::of(lane) };
                self.report_arithmetic(step, fault, lanes, operands);
            }
        }
    }

    pub(crate) fn operands(&self, step: &Step, lane: usize) -> [u64; 3] {
        [0, 1, 2]
            .map(|index| step.operands.get(index).map_or(0, |&register| self.get(register, lane)))
    }

    fn note_call(&mut self, step: &Step) {
        let plan = self.execution.plan();
        let function = plan.frames[plan.sites[step.site.index()].frame.index()].function.index();
        if self.returned.len() <= function {
            self.returned.resize(function + 1, Mask::EMPTY);
        }
        if self.execution.private_lanes == 1 {
            self.close_windows();
        }
        let (returned, active) = (self.returned[function], self.active());
        self.returned[function] =
            if step.kind == StepKind::Leave { returned | active } else { returned - active };
    }
}
