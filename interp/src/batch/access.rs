//! A load, a store or an atomic that is sound in every active lane, and who is told of it.
//!
//! Anything else, such as a fault or lanes in different allocations, goes to `lane_access`.

#![forbid(unsafe_code)]

use oclemu_ir::AtomicOp;
use oclemu_plan::{Action, Memory};

use super::{Batch, MaybeObserver, context};
use crate::checks::{bounds, unset};
use crate::code::MemoryInst;
use crate::memory::{CheckedAccess, StoredValues};
use crate::{Access, Execution, Kind};

/// The access as runs of lanes, once the run finder has seen it.
macro_rules! described {
    ($batch:ident, $checked:ident) => {
        &Access {
            tag: $checked.allocation.tag,
            site: $batch.machine.site(),
            touch: $checked.inst.touch(),
            bytes: $checked.inst.bytes,
            runs: $batch.run_finder.runs(),
        }
    };
}

impl Batch {
    #[inline(never)]
    pub(super) fn access(
        &mut self,
        execution: &Execution,
        inst: &MemoryInst,
        observer: MaybeObserver,
    ) {
        let checked = if self.needs_care() && self.needs_each_lane(inst)
            || matches!(inst.memory.action, Action::Atomic { .. }) && self.follows_atomics()
        {
            None
        } else {
            self.memory.check(execution, inst, &mut self.machine.running)
        };
        let Some(checked) = checked.as_ref().filter(|checked| !self.is_unset_atomic(checked))
        else {
            return self.access_each(execution, inst, observer);
        };
        if !checked.is_permitted && execution.checks(Kind::ReadOnlyWrite) {
            return self.store_read_only(execution, checked, observer);
        }
        let allocation = checked.allocation;
        let is_judged = (inst.may_race && allocation.race.is_some() || inst.is_inspected)
            && !self.checkers.recall(context!(self, execution), checked);
        if is_judged
            || observer.is_some()
            || execution.recorder.watches(allocation)
            || self.counters.is_some()
        {
            self.announce(execution, checked, is_judged, observer);
        }
        match inst.memory.action {
            Action::Load => self.load(execution, checked, is_judged),
            Action::Store => self.store(execution, checked, is_judged),
            Action::Atomic { op, .. } => self.update(execution, checked, op, is_judged),
        }
        if inst.index.is_uniform() && inst.values[0].is_uniform() && observer.is_none() {
            self.memory.cache_bounds(allocation, checked.bytes.start as i64);
        }
    }

    /// Some programs clear all their read-only buffers with a kernel, so this is worth its own way.
    #[cold]
    fn store_read_only(
        &mut self,
        execution: &Execution,
        checked: &CheckedAccess,
        observer: MaybeObserver,
    ) {
        bounds::report_read_only(&mut self.context(execution), checked.inst);
        self.announce(execution, checked, false, observer);
        self.memory.mark_set(checked, &self.machine.running);
        checked.store(&self.machine.running);
    }

    /// Does a load if no check needs to know which lane is which. Returns whether it did.
    pub(super) fn load_unwatched(&mut self, execution: &Execution, inst: &MemoryInst) -> bool {
        let checked =
            self.memory.check(execution, inst, &mut self.machine.running).filter(|checked| {
                checked.allocation.storage().is_some()
                    && checked.allocation.race.is_none()
                    && !execution.recorder.watches(checked.allocation)
                    && self.memory.is_known_set(checked)
            });
        checked.map(|checked| checked.load(&mut self.machine.running)).is_some()
    }

    fn needs_each_lane(&self, inst: &MemoryInst) -> bool {
        let (operands, lanes) = (&self.machine.step().operands[..], &self.machine.running);
        let deciding = if inst.memory.action == Action::Store {
            &operands[..Memory::FIRST_VALUE]
        } else {
            operands
        };
        self.spin.is_probing() && (inst.memory.action != Action::Load || self.spin.watches_loads())
            || self.faults.bad_subscripts.is_some()
            || lanes.shadows.any_in(deciding, &lanes.active)
    }

    /// Whether an access is an atomic that reads an unset byte, which each lane must check.
    #[inline(always)]
    fn is_unset_atomic(&mut self, checked: &CheckedAccess) -> bool {
        matches!(checked.inst.memory.action, Action::Atomic { .. })
            && self.memory.reaches_unset(checked, &mut self.machine.running)
    }

    /// Tells the meter, the footprint and the observer, and finds the runs for the checkers.
    #[inline(never)]
    fn announce(
        &mut self,
        execution: &Execution,
        checked: &CheckedAccess,
        is_judged: bool,
        observer: MaybeObserver,
    ) {
        if let Some(counters) = &mut *self.counters {
            counters.checked_access(checked, &mut self.machine);
        }
        let allocation = checked.allocation;
        let is_recorded = execution.recorder.admits(allocation) && {
            let start = allocation.storage().map_or(0, |(_, start)| start);
            let bytes = start + checked.bytes.start as usize..start + checked.bytes.end as usize;
            !self.recording.covers(self.machine.site(), allocation.tag, checked.inst.touch(), bytes)
        };
        if is_judged || is_recorded || observer.is_some() {
            self.run_finder.find(checked, &self.machine);
        }
        if is_recorded {
            self.recording.record(execution, described!(self, checked));
        }
        if let Some(observer) = observer {
            observer.access(self, described!(self, checked));
        }
    }

    #[inline(always)]
    fn load(&mut self, execution: &Execution, checked: &CheckedAccess, is_judged: bool) {
        let lanes = &mut self.machine.running;
        checked.load(lanes);
        if !self.memory.is_known_set(checked) {
            self.memory.load_shadows(
                checked,
                &execution.plan().steps[lanes.pc as usize].results,
                lanes,
            );
        }
        if is_judged {
            let access = described!(self, checked);
            let cx = context!(self, execution);
            if let Some(lanes) = self.checkers.read(cx, access) {
                cx.taint_results(&lanes);
            }
        }
    }

    #[inline(always)]
    fn store(&mut self, execution: &Execution, checked: &CheckedAccess, is_judged: bool) {
        self.memory.mark_set(checked, &self.machine.running);
        if self.machine.running.shadows.any() {
            self.store_shadows(execution, checked);
        }
        let is_done = is_judged && {
            let (access, values) = (described!(self, checked), StoredValues::Checked(checked));
            self.checkers.write(context!(self, execution), access, values)
        };
        if !is_done {
            checked.store(&self.machine.running);
        }
    }

    #[inline(never)]
    fn store_shadows(&mut self, execution: &Execution, checked: &CheckedAccess) {
        let step = &execution.plan().steps[self.machine.running.pc as usize];
        let (tag, is_aggregate) = (checked.allocation.tag, checked.inst.memory.access.aggregate);
        for (index, &value) in step.operands[Memory::FIRST_VALUE..].iter().enumerate() {
            if !self.machine.running.shadows.has(value) {
                continue;
            }
            for (shadow, lanes) in
                self.machine.running.shadows.joined(&[value], &self.machine.active())
            {
                let shadow = unset::check_stored(
                    &mut self.context(execution),
                    &lanes,
                    shadow,
                    tag,
                    is_aggregate,
                );
                self.memory.store_shadow(
                    checked,
                    index,
                    (shadow, &lanes),
                    &mut self.machine.running,
                );
            }
        }
    }

    #[inline(never)]
    fn update(
        &mut self,
        execution: &Execution,
        checked: &CheckedAccess,
        op: AtomicOp,
        is_judged: bool,
    ) {
        if is_judged {
            let access = described!(self, checked);
            self.checkers.before_atomic(context!(self, execution), access, checked.inst);
        }
        let result = self.machine.step().results.first().map(|&result| execution.code.reg(result));
        checked.update(op, &mut self.machine.running, result);
        if is_judged {
            let access = described!(self, checked);
            self.checkers.after_atomic(context!(self, execution), access);
        }
    }
}
