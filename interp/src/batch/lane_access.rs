//! Accesses that are checked lane by lane. A bad read gives zero, and a bad write is dropped.

use oclemu_lanes::Mask;
use oclemu_plan::{Action, Memory};
use oclemu_race::Run;

use super::Batch;
use crate::checks::unset::Shadow;
use crate::code::MemoryInst;
use crate::observer::Watcher;
use crate::{Access, Execution, Pointer, Tag, Touch};

impl Batch {
    #[cold]
    pub(super) fn access_each(
        &mut self,
        execution: &Execution,
        inst: &MemoryInst,
        watcher: Watcher,
    ) {
        let (step, active) = (&execution.plan().steps[self.strand.pc as usize], self.active());
        let strayed = self.strayed.take().unwrap_or_default();
        let unsure = self.check_address_is_set(step) | strayed;
        let mut sound: Vec<(Tag, Run)> = Vec::new();
        let mut spoiled = unsure;
        for lane in active.lanes() {
            let pointer = execution
                .resolve(inst.address(self.strand.get(inst.base, lane), self.index(inst, lane)));
            let verdict = self.check_access(
                lane,
                pointer,
                inst.bytes,
                inst.misalignment,
                inst.touch(),
                !unsure.has(lane),
            );
            if !verdict.is_clean {
                spoiled.insert(lane);
            }
            if verdict.goes_ahead {
                sound.push((pointer.tag(), Run::single(lane as u32, pointer.offset() as u64)));
            } else {
                step.results.iter().for_each(|&result| self.set(result, lane, 0));
            }
        }
        sound.sort_by_key(|&(tag, _)| tag);
        for accesses in sound.chunk_by(|a, b| a.0 == b.0) {
            let runs: Vec<_> = accesses.iter().map(|&(_, run)| run).collect();
            self.tell_access(watcher, accesses[0].0, inst.touch(), inst.bytes, &runs);
            self.access_allocation(execution, inst, accesses[0].0, &runs, spoiled);
        }
        self.taint_results(spoiled);
    }

    /// The race check does not see the `spoiled` lanes, whose fault has been reported.
    fn access_allocation(
        &mut self,
        execution: &Execution,
        inst: &MemoryInst,
        tag: Tag,
        runs: &[Run],
        spoiled: Mask,
    ) {
        let step = &execution.plan().steps[self.strand.pc as usize];
        let is_judged =
            |run: &Run| execution.allocation(tag).race.is_some() && !spoiled.has(run.lane as usize);
        let mut judged: Vec<_> = runs.iter().copied().filter(is_judged).collect();
        let values = |run: Run| {
            (0..usize::from(inst.memory.count)).map(move |index| {
                (index, Pointer::new(tag, run.offset as i64 + index as i64 * i64::from(inst.size)))
            })
        };
        match inst.memory.action {
            Action::Load => {
                self.spin.note_read(execution.allocation(tag));
                for (lane, (index, pointer)) in runs
                    .iter()
                    .flat_map(|&run| values(run).map(move |value| (run.lane as usize, value)))
                {
                    let (bits, shadow) = self.read_value(lane, pointer, inst.size);
                    self.set(step.results[index], lane, bits);
                    self.strand.shadows.set(step.results[index], lane, shadow);
                }
                self.race_load(tag, inst.bytes, &mut judged);
            }
            Action::Store => {
                let each_value = || {
                    runs.iter()
                        .flat_map(|&run| values(run).map(move |value| (run.lane as usize, value)))
                };
                for (lane, (index, pointer)) in each_value().filter(|_| !judged.is_empty()) {
                    self.note_write(
                        lane,
                        pointer,
                        inst.size,
                        self.strand.get(inst.values[index], lane),
                    );
                }
                self.race_store(tag, inst, &mut judged);
                for (lane, (index, pointer)) in each_value() {
                    let register = step.operands[Memory::FIRST_VALUE + index];
                    let shadow = if spoiled.has(lane) {
                        Shadow::TAINTED
                    } else {
                        self.check_stored_value(lane, register, tag, inst.memory.access.aggregate)
                    };
                    self.write_value(lane, pointer, inst.size, self.get(register, lane), shadow);
                }
            }
            Action::Atomic { .. } => self.atomic_for_each(execution, inst, tag, runs, &mut judged),
        }
    }

    pub(super) fn tell_access(
        &mut self,
        watcher: Watcher,
        tag: Tag,
        touch: Touch,
        bytes: u32,
        runs: &[Run],
    ) {
        let access = Access { tag, site: self.site(), touch, bytes, runs };
        self.meter_access(&access);
        self.recording.record(&self.execution, &access);
        if let Some(observer) = watcher {
            observer.access(self, &access);
        }
    }
}
