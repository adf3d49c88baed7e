//! Enters compiled code, and takes over where it stops.

use std::ops::Range;

use oclemu_jit::{Entry, Frame, Program, Segment, Treatment, Window};
use oclemu_lanes::{CHUNK, Mask};
use oclemu_plan::{Class, StepKind};

use super::dispatch::{CAREFUL, COMPACTED};
use super::{Batch, Exit};
use crate::checks::unset;
use crate::code::Inst;
use crate::compiled::{Compiled, Readiness, Warming, route};
use crate::{Allocation, Execution};

/// A batch's frame, for the program of this stage of its launch.
pub(super) struct Framed {
    stage: usize,
    frame: Frame,
}

pub(super) enum Turn {
    /// The active lanes have come to this step.
    GoOn(u32),
    /// As `GoOn`, and it is for the interpreter.
    Interpret(u32),
}

impl Batch {
    /// Makes a frame for the launch's program, or else times the turn that begins.
    pub(super) fn ready_program<'a>(&mut self, execution: &'a Execution) -> Option<Warming<'a>> {
        match execution.readiness() {
            Readiness::Ready(stage, compiled) => {
                if self.frame.as_ref().is_none_or(|known| known.stage != stage) {
                    *self.frame = Some(Framed { stage, frame: compiled.program.frame() });
                    self.open_windows(execution);
                }
                None
            }
            Readiness::NotYet(warming) => Some(warming),
            Readiness::Never => None,
        }
    }

    fn compiled<'a>(&self, execution: &'a Execution) -> Option<&'a Compiled> {
        execution.tier.compiled(self.frame.as_ref()?.stage)
    }

    /// The one that its frame is for.
    pub(super) fn program<'a>(&self, execution: &'a Execution) -> Option<&'a Program> {
        Some(&self.compiled(execution)?.program)
    }

    /// Gives each access a window on the allocation that it is expected to reach, or an empty one.
    #[cold]
    fn open_windows(&mut self, execution: &Execution) {
        let Some(program) = self.program(execution) else { return };
        for pc in (0..execution.plan().steps.len() as u32).filter(|&pc| program.has_window(pc)) {
            let allocation = execution.destinations().allocation(execution, pc);
            let window = allocation.and_then(|allocation| self.window(execution, pc, allocation));
            self.set_window(program, pc, window.unwrap_or_default());
        }
        self.memory.has_unset_shared = false;
    }

    /// Before the interpreter runs a compiled access, gives that a window on where it goes now.
    #[inline(never)]
    pub(super) fn aim_window(&mut self, execution: &Execution) {
        let lanes = &self.machine.running;
        let (Inst::Memory(inst) | Inst::UniformMemory(inst), Some(program)) =
            (&execution.code.insts[lanes.pc as usize], self.program(execution))
        else {
            return;
        };
        let index = inst.index_in(&lanes.registers, lanes.active.first());
        let pointer = execution.resolve(inst.address(lanes.registers.uniform(inst.base), index));
        if let Some(window) = self.window(execution, lanes.pc, execution.allocation(pointer.tag()))
        {
            self.set_window(program, lanes.pc, window);
        }
    }

    /// `None` unless the allocation has the route that the step was compiled for.
    fn window(&self, execution: &Execution, pc: u32, allocation: &Allocation) -> Option<Window> {
        let StepKind::Memory(memory) = execution.plan().steps[pc as usize].kind else {
            return None;
        };
        let route = route(execution, pc, &memory, allocation)?;
        (self.compiled(execution)?.treatments[pc as usize] == Treatment::Access(route))
            .then(|| self.memory.window(allocation, route.has_marks))
    }

    fn set_window(&mut self, program: &Program, pc: u32, window: Window) {
        if let Some(Framed { frame, .. }) = &mut *self.frame {
            program.set_window(frame, pc, window);
        }
    }

    /// Runs compiled code from `pc` on, if there is any and it may. `program` is the batch's own.
    #[inline(always)]
    pub(super) fn try_compiled<const MODE: u8>(
        &mut self,
        execution: &Execution,
        program: &Program,
        pc: u32,
        end: u32,
    ) -> Result<Turn, Exit> {
        let Some(segment) = program.segment_at(pc) else { return Ok(Turn::Interpret(pc)) };
        let clear = match MODE {
            CAREFUL => self.clear_way(execution, program, segment),
            _ => Some(0..end),
        };
        let Some(clear) = clear else { return Ok(Turn::Interpret(pc)) };
        if self.memory.has_unset_shared {
            self.open_windows(execution);
        }
        let (machine, Some(Framed { frame, .. })) = (&mut self.machine, &mut *self.frame) else {
            unreachable!("a batch has a program only with its frame")
        };
        let entry = Entry {
            file: machine.running.registers.as_ptr(),
            chunks: machine.running.active.chunks(),
            copies: &execution.local_copies,
            steps: clear.start..clear.end.min(machine.running.next_waiting()),
            fuel: &mut machine.fuel,
            iterations: &mut machine.iterations,
        };
        // SAFETY: the program was compiled for this file's code, on a processor that can run it. Its
        // windows are on the batch's own memory and the launch's storages, with the right routes.
        Ok(match unsafe { program.run(segment, frame, entry) } {
            oclemu_jit::Exit::Step(step) => Turn::Interpret(step),
            oclemu_jit::Exit::Jump(target) => Turn::GoOn(machine.running.jump(target)),
            oclemu_jit::Exit::Split(step) => {
                let StepKind::Branch { then, otherwise, .. } =
                    execution.plan().steps[step as usize].kind
                else {
                    unreachable!("only a branch parts lanes")
                };
                Turn::GoOn(machine.running.split(frame.taken(), then, otherwise))
            }
            oclemu_jit::Exit::Partial { step, lane }
                if lane as usize <= machine.running.active.first() =>
            {
                Turn::Interpret(step)
            }
            oclemu_jit::Exit::Partial { step, lane: first_undone } => {
                machine.running.pc = step;
                let end = program.segment_at(step).map_or(step, |segment| segment.steps.end);
                let is_branch = matches!(
                    execution.plan().steps[end as usize - 1].kind,
                    StepKind::Branch { .. }
                );
                let end = end - u32::from(is_branch);
                if MODE == COMPACTED {
                    return Err(Exit::PartlyDone { first_undone, end });
                }
                let undone = machine.active() - Mask::range(0..first_undone as usize);
                self.finish_steps(execution, end, &undone);
                Turn::GoOn(self.go_on::<MODE>(self.machine.running.pc)?)
            }
        })
    }

    /// If a segment can run although the batch needs care, ends the shadows of the registers that it
    /// will overwrite, and returns the steps at which the code may go on.
    #[inline(never)]
    fn clear_way(
        &mut self,
        execution: &Execution,
        program: &Program,
        segment: &Segment,
    ) -> Option<Range<u32>> {
        let lanes = &mut self.machine.running;
        if !lanes.shadows.any() || self.spin.is_probing() || self.faults.bad_subscripts.is_some() {
            return None;
        }
        let clear =
            lanes.shadows.steps_clear_of(segment.steps.start, |pc| program.segment_start(pc));
        if clear.contains(&segment.steps.start) {
            return Some(clear);
        }
        if lanes.shadows.any_in(&segment.reads, &lanes.active) {
            return None;
        }
        segment.steps.clone().for_each(|pc| self.follow_shadows(execution, pc));
        Some(0..0)
    }

    fn follow_shadows(&mut self, execution: &Execution, pc: u32) {
        if self.machine.running.shadows.may_include(execution.code.summaries[pc as usize]) {
            unset::follow(&mut self.context(execution), &execution.plan().steps[pc as usize]);
        }
    }

    /// Takes some of the active lanes from the current step through all before `end`, which the
    /// others have run already.
    #[cold]
    pub(super) fn finish_steps(&mut self, execution: &Execution, end: u32, undone: &Mask) {
        let (code, lanes) = (&execution.code, &mut self.machine.running);
        let (steps, all) = (lanes.pc..end, lanes.active.mask());
        let results = || steps.clone().flat_map(|pc| &code.plan.steps[pc as usize].results);
        let of_class = |wanted: &'static [Class]| {
            results()
                .filter(move |it| wanted.contains(&code.plan.registers[it.index()]))
                .map(|&it| code.reg(it))
        };
        // A step may overwrite all the lanes of a chunk.
        let is_at_risk = |lane: &usize| undone.0[lane / CHUNK] != 0;
        let at_risk: Vec<_> = (all - *undone).lanes().filter(is_at_risk).collect();
        let places = of_class(&[Class::Narrow, Class::Wide])
            .flat_map(|reg| at_risk.iter().map(move |&lane| (reg, lane)));
        let kept: Vec<_> =
            places.map(|(reg, lane)| (reg, lane, lanes.registers.get(reg, lane))).collect();
        let (mut pc, waiting) = (steps.start, lanes.set_aside(undone));
        while pc < end {
            self.machine.running.pc = pc;
            self.follow_shadows(execution, pc);
            if self.program(execution).is_some_and(|program| program.has_window(pc)) {
                self.aim_window(execution);
            }
            let next =
                self.execute::<CAREFUL>(execution, &code.insts[pc as usize], pc, end, &mut None);
            pc = next.expect("no compiled step ends a turn");
        }
        let lanes = &mut self.machine.running;
        lanes.put_back(waiting, &all, pc);
        kept.into_iter().for_each(|(reg, lane, bits)| lanes.registers.set(reg, lane, bits));
        of_class(&[Class::Pattern]).for_each(|reg| lanes.registers.void_pattern(reg));
    }
}
