//! Accesses that are checked lane by lane. A bad read gives zero, and a bad write is dropped.

#![forbid(unsafe_code)]

use oclemu_ir::AtomicOp;
use oclemu_lanes::Mask;
use oclemu_plan::{Action, Memory, Step};
use oclemu_race::Run;

use super::{Batch, MaybeObserver, context};
use crate::checks::{bounds, unset};
use crate::code::MemoryInst;
use crate::machine::Shadow;
use crate::memory::{StoredValues, atomic_result};
use crate::{Access, Execution, Pointer, Tag, Touch};

/// The part of a step's access that goes to one allocation. Each run is one lane.
struct Part<'a> {
    step: &'a Step,
    inst: &'a MemoryInst,
    all: Access<'a>,
    /// Without the `spoiled` lanes, whose fault has been reported: what the checkers see.
    judged: Access<'a>,
    spoiled: &'a Mask,
}

impl Part<'_> {
    /// The lane, the index and the address of each value.
    fn values(&self) -> impl Iterator<Item = (usize, usize, Pointer)> {
        self.all.runs.iter().flat_map(move |run| {
            (0..usize::from(self.inst.memory.count)).map(move |index| {
                let offset = run.offset as i64 + index as i64 * i64::from(self.inst.size);
                (run.lane as usize, index, Pointer::new(self.all.tag, offset))
            })
        })
    }
}

impl Batch {
    #[cold]
    pub(super) fn access_each(
        &mut self,
        execution: &Execution,
        inst: &MemoryInst,
        observer: MaybeObserver,
    ) {
        let step = &execution.plan().steps[self.machine.running.pc as usize];
        let cx = &mut self.context(execution);
        let unsure =
            cx.faults.bad_subscripts.take().unwrap_or_default() | unset::check_address(cx, step);
        let (mut sound, mut spoiled): (Vec<(Tag, Run)>, _) = (Vec::new(), unsure);
        let mut faulty = bounds::Faulty::default();
        for lane in cx.machine.active().lanes() {
            let registers = &cx.machine.running.registers;
            let address =
                inst.address(registers.get(inst.base, lane), inst.index_in(registers, lane));
            let pointer = execution.resolve(address);
            let request = bounds::Request {
                misalignment: inst.misalignment,
                is_silent: unsure.has(lane),
                ..bounds::Request::new(pointer, inst.bytes, inst.touch())
            };
            let verdict = faulty.check(cx, lane, request);
            if !verdict.is_clean {
                spoiled.insert(lane);
            }
            if verdict.goes_ahead {
                sound.push((pointer.tag(), Run::single(lane as u32, pointer.offset() as u64)));
            } else {
                step.results.iter().for_each(|&result| cx.machine.set(result, lane, 0));
            }
        }
        faulty.report(cx);
        if self.is_reordered && matches!(inst.memory.action, Action::Atomic { .. }) {
            execution.options.schedule.order_lanes(self.next_turn(), &mut sound);
        }
        sound.sort_by_key(|&(tag, _)| tag);
        for accesses in sound.chunk_by(|a, b| a.0 == b.0) {
            let runs: Vec<_> = accesses.iter().map(|&(_, run)| run).collect();
            let clean: Vec<_> =
                runs.iter().copied().filter(|run| !spoiled.has(run.lane as usize)).collect();
            let all = self.announce_runs(
                execution,
                observer,
                accesses[0].0,
                inst.touch(),
                inst.bytes,
                &runs,
            );
            let part =
                Part { step, inst, all, judged: Access { runs: &clean, ..all }, spoiled: &spoiled };
            match inst.memory.action {
                Action::Load => self.load_each(execution, &part),
                Action::Store => self.store_each(execution, &part),
                Action::Atomic { op, .. } => self.update_each(execution, &part, op),
            }
        }
        self.context(execution).taint_results(&spoiled);
    }

    fn load_each(&mut self, execution: &Execution, part: &Part) {
        self.spin.note_read(execution.allocation(part.all.tag));
        for (lane, index, pointer) in part.values() {
            let value = self.memory.read_value(lane, pointer, part.inst.size);
            self.machine.set_with_shadow(part.step.results[index], lane, value);
        }
        let cx = context!(self, execution);
        if let Some(lanes) = self.checkers.read(cx, &part.judged) {
            cx.taint_results(&lanes);
        }
    }

    fn store_each(&mut self, execution: &Execution, part: &Part) {
        let (inst, registers) = (part.inst, &part.step.operands[Memory::FIRST_VALUE..]);
        // The spin detector must see the old values, which the race check overwrites.
        if self.spin.is_probing() {
            for (lane, index, pointer) in part.values() {
                self.note_write(lane, pointer, inst.size, self.machine.get(registers[index], lane));
            }
        }
        self.checkers.write(context!(self, execution), &part.judged, StoredValues::Registers(inst));
        for (lane, index, pointer) in part.values() {
            let shadow = match self.machine.shadow(registers[index], lane) {
                _ if part.spoiled.has(lane) => Shadow::TAINTED,
                Shadow::SET => Shadow::SET,
                shadow => {
                    let (cx, is_aggregate) =
                        (&mut self.context(execution), inst.memory.access.aggregate);
                    unset::check_stored(cx, &Mask::of(lane), shadow, part.all.tag, is_aggregate)
                }
            };
            let bits = self.machine.get(registers[index], lane);
            self.memory.write_value(execution, lane, pointer, inst.size, (bits, shadow));
        }
    }

    fn update_each(&mut self, execution: &Execution, part: &Part, op: AtomicOp) {
        let (inst, allocation) = (part.inst, execution.allocation(part.all.tag));
        self.spin.note_read(allocation);
        self.checkers.before_atomic(context!(self, execution), &part.judged, inst);
        for (lane, _, pointer) in part.values() {
            let [operand, expected] =
                [0, 1].map(|index| part.step.operands[Memory::FIRST_VALUE + index]);
            let values = [operand, expected].map(|register| self.machine.get(register, lane));
            let new = |old| atomic_result(op, inst.memory.access.ty, [old, values[0], values[1]]);
            let (mut old, old_shadow) = self.memory.read_value(lane, pointer, inst.size);
            let cx = &mut self.context(execution);
            let new_shadow = unset::check_atomic(cx, lane, operand, allocation.tag, op, old_shadow);
            if let Some((storage, start)) = allocation.storage() {
                old = self.memory.update_shared(execution, pointer, inst.size, new);
                self.spin.note_shared_change(new(old) != old);
                if old_shadow != Shadow::SET && op != AtomicOp::Load {
                    let offset = start + pointer.offset() as usize;
                    storage.mark_set(offset..offset + inst.size as usize);
                }
            } else if op != AtomicOp::Load {
                self.write_value(execution, lane, pointer, inst.size, (new(old), new_shadow));
            }
            self.note_atomic(execution, (lane, pointer), op, new(old) != old);
            if let Some(&result) = part.step.results.first() {
                self.machine.set_with_shadow(result, lane, (old, old_shadow));
            }
        }
        self.checkers.after_atomic(context!(self, execution), &part.judged);
    }

    pub(crate) fn write_value(
        &mut self,
        execution: &Execution,
        lane: usize,
        pointer: Pointer,
        size: u32,
        value: (u64, Shadow),
    ) {
        if self.spin.is_probing() {
            self.note_write(lane, pointer, size, value.0);
        }
        self.memory.write_value(execution, lane, pointer, size, value);
    }

    /// Tells the meter, the footprint and the observer of an access by the current step.
    pub(super) fn announce_runs<'a>(
        &mut self,
        execution: &Execution,
        observer: MaybeObserver,
        tag: Tag,
        touch: Touch,
        bytes: u32,
        runs: &'a [Run],
    ) -> Access<'a> {
        let access = Access { tag, site: self.machine.site(), touch, bytes, runs };
        if let Some(counters) = &mut *self.counters {
            counters.access(self.machine.running.pc, &access);
        }
        if execution.recorder.admits(execution.allocation(tag)) {
            self.recording.record(execution, &access);
        }
        if let Some(observer) = observer {
            observer.access(self, &access);
        }
        access
    }
}
