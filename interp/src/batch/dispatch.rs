//! The two loops that run steps: a plain one, and a careful one that also tracks unset values and
//! calls the observer. Both run each step through `execute`.

use oclemu_lanes::MAX_CHUNKS;

use super::{Batch, Exit, compact};
use crate::code::Inst;
use crate::observer::Watcher;
use crate::{Execution, Flow, Kind};

impl Batch {
    pub(super) fn needs_care(&self) -> bool {
        self.strand.shadows.any()
            || self.spin.is_probing()
            || self.strayed.is_some()
            || self.execution.checks(Kind::Nan)
    }

    pub(super) fn run_plainly(&mut self, execution: &Execution) -> Exit {
        let (insts, file) = (&execution.code.insts[..], self.strand.file());
        let mut pc = self.strand.pc;
        loop {
            match self.execute::<false>(execution, &insts[pc as usize], pc, file, &mut None) {
                Ok(next) => pc = next,
                Err(exit) => return exit,
            }
        }
    }

    pub(super) fn run_carefully(&mut self, execution: &Execution, watcher: Watcher) -> Exit {
        let checks_nan = execution.checks(Kind::Nan);
        self.faults.remember_recent(watcher.is_some());
        loop {
            let pc = self.strand.pc;
            let step = &execution.plan().steps[pc as usize];
            if let Some(observer) = watcher {
                if !std::mem::take(&mut self.is_paused)
                    && observer.before_step(self, step) == Flow::Pause
                {
                    self.is_paused = true;
                    return Exit::Paused;
                }
            } else if !self.needs_care() {
                return Exit::ChangeLoop;
            }
            if checks_nan {
                self.check_nan(step);
            }
            if self.strand.shadows.touch(step) {
                self.follow_unset(step);
            }
            let next = self.execute::<true>(
                execution,
                &execution.code.insts[pc as usize],
                pc,
                self.strand.file(),
                watcher,
            );
            if let Some(observer) = watcher {
                for (kind, site, lanes) in self.faults.take_recent() {
                    observer.fault(self, kind, site, &lanes);
                }
            }
            match next {
                Ok(next) => self.strand.pc = next,
                Err(exit) => return exit,
            }
        }
    }

    /// Runs one step, and returns the next. Before an exit, it stores that in the strand.
    #[inline(always)]
    fn execute<const CAREFUL: bool>(
        &mut self,
        execution: &Execution,
        inst: &Inst,
        pc: u32,
        file: *mut u8,
        watcher: Watcher,
    ) -> Result<u32, Exit> {
        // SAFETY: every place was made for this file, with the width that its loop expects, and the
        // active chunks lie within the batch's lanes.
        unsafe {
            match inst {
                Inst::Scalar | Inst::ScalarMemory(_)
                    if (!CAREFUL || matches!(inst, Inst::Scalar))
                        && let next = self.run_chain(
                            execution,
                            pc,
                            if CAREFUL { pc + 1 } else { u32::MAX },
                        )
                        && next != pc =>
                {
                    return Ok(self.strand.jump(next));
                }
                Inst::Vector(run, operands) => {
                    let mut done = run(file, operands, self.strand.active.chunks());
                    if done < self.strand.active.chunks().len() {
                        return self.slowly::<CAREFUL>(pc, |batch| {
                            while done < batch.strand.active.chunks().len() {
                                batch.evaluate_chunks(execution, done..done + 1);
                                done += 1 + run(
                                    file,
                                    operands,
                                    &batch.strand.active.chunks()[done + 1..],
                                );
                            }
                        });
                    }
                }
                Inst::VectorMove { run, to, from } => {
                    run(file, *to, *from, self.strand.active.chunks())
                }
                Inst::Pattern { run, index, unit, to } => {
                    run(file, *index, *unit, self.strand.active.chunks(), self.strand.pattern(*to))
                }
                Inst::ScalarMemory(inst) | Inst::Memory(inst) => {
                    return self
                        .slowly::<CAREFUL>(pc, |batch| batch.access(execution, inst, watcher));
                }
                &Inst::Repeat { target, cost, ref compactable } => {
                    if self.fuel > cost {
                        self.fuel -= cost;
                        if let Some(body) = compactable.as_ref().filter(|_| !CAREFUL) {
                            self.iterations += 1;
                            if self.iterations >= compact::PERIOD {
                                self.iterations = 0;
                                if self.is_sparse() {
                                    self.strand.pc = self.run_compacted(execution, body);
                                    return Err(Exit::ChangeLoop);
                                }
                            }
                        }
                        return Ok(target);
                    }
                    self.spin.latch = pc;
                    self.strand.pc = target;
                    return Err(Exit::OutOfFuel);
                }
                &Inst::VectorBranch { test, ref operands, then, otherwise } => {
                    let mut taken = [0; MAX_CHUNKS];
                    let sides = test(file, operands, self.strand.active.chunks(), &mut taken);
                    return Ok(self.branch(pc, sides, &taken, then, otherwise));
                }
                Inst::Scalar | Inst::Rare => {
                    self.strand.pc = pc;
                    self.strand.pc = self.execute_rare(execution, watcher)?;
                    return if CAREFUL || !self.needs_care() {
                        Ok(self.strand.pc)
                    } else {
                        Err(Exit::ChangeLoop)
                    };
                }
            }
        }
        Ok(pc + 1)
    }

    /// Runs a step that may report a fault or make a register unset.
    #[inline(always)]
    fn slowly<const CAREFUL: bool>(
        &mut self,
        pc: u32,
        step: impl FnOnce(&mut Self),
    ) -> Result<u32, Exit> {
        self.strand.pc = pc;
        step(self);
        if CAREFUL || !self.strand.shadows.any() {
            return Ok(pc + 1);
        }
        self.strand.pc = pc + 1;
        Err(Exit::ChangeLoop)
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
        match sides {
            (true, true) => {
                self.count_parting(pc, taken);
                self.strand.split(taken, then, otherwise)
            }
            (true, false) => self.strand.jump(then),
            (false, _) => self.strand.jump(otherwise),
        }
    }
}
