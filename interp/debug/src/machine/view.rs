//! One work-item of a paused group: where it is, and what its memory holds.

use std::hash::BuildHasher;

use oclemu_interp::plan::{SiteId, Step, StepKind};
use oclemu_interp::{Object, Pointer};
use oclemu_ir::{AddressSpace, FunctionId, Query, VariableId, bits_from_bytes};
use rustc_hash::FxBuildHasher;

use super::group::Mark;
use super::{Group, Machine};
use crate::code::{Loop, StopPointId};
use crate::protocol::{Id, Memory};

#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub machine: &'a Machine,
    pub group: &'a Group,
    pub lane: usize,
}

/// One frame of a call stack.
#[derive(Clone, Copy)]
pub(crate) struct StackFrame {
    pub stop_point: StopPointId,
    /// A hash of the chain of calls that leads to it.
    pub frame: u64,
}

/// An allocation.
pub(crate) struct Region<'a> {
    pub name: &'a str,
    pub start: u64,
    pub size: u64,
    pub space: AddressSpace,
    /// The function that has it as a variable.
    pub function: Option<FunctionId>,
}

impl<'a> View<'a> {
    pub fn id(&self) -> Id {
        Id(self.group.batch.global_id(self.lane))
    }

    pub fn query(&self, query: Query, axis: u8) -> u64 {
        self.group.batch.query(query, axis, self.lane)
    }

    /// Innermost first; empty if the work-item has finished.
    pub fn stack(&self) -> Vec<StackFrame> {
        let Some((site, innermost)) = self.position() else { return Vec::new() };
        let sites = self.group.batch.stack(site, self.lane);
        let callers = sites[1..].iter().map_while(|&call| self.stop_point_of(call));
        let level = |(depth, stop_point)| StackFrame {
            stop_point,
            frame: FxBuildHasher.hash_one(&sites[depth + 1..]),
        };
        std::iter::once(innermost).chain(callers).enumerate().map(level).collect()
    }

    /// Whether it is shown at a line that it has not yet been seen to enter.
    pub fn is_waiting(&self) -> bool {
        self.group.last().is_none_or(|last| !last.lanes.has(self.lane))
    }

    fn stop_point_of(&self, site: SiteId) -> Option<StopPointId> {
        let plan = self.machine.execution.plan();
        self.machine.code.stop_point_at(plan.function_at(site), plan.sites[site.index()].span)
    }

    /// The step that it has just run, if it was active; else the next that the source spells out.
    fn position(&self) -> Option<(SiteId, StopPointId)> {
        match self
            .group
            .last()
            .filter(|last| last.lanes.has(self.lane))
            .map(|last| (last.site, last.mark))
        {
            Some((site, Mark::Statement(stop_point))) => return Some((site, stop_point)),
            Some((_, Mark::Return)) => return None,
            Some((site, Mark::Other)) if self.stop_point_of(site).is_some() => {
                return Some(site).zip(self.stop_point_of(site));
            }
            _ => {}
        }
        let steps = &self.machine.execution.plan().steps;
        let (next, _) = self.group.batch.positions().find(|(_, lanes)| lanes.has(self.lane))?;
        let after = |&index: &usize| match steps[index].kind {
            StepKind::Jump { target } | StepKind::Repeat { target, .. } => Some(target as usize),
            StepKind::Branch { then, .. } => Some(then as usize),
            StepKind::Return | StepKind::Resume => None,
            _ => Some(index + 1),
        };
        let shown = |step: &Step| match step.kind {
            StepKind::Statement(stop_point) => Some((step.site, StopPointId(stop_point.0))),
            StepKind::Jump { .. }
            | StepKind::Repeat { .. }
            | StepKind::Move { .. }
            | StepKind::Return => None,
            StepKind::Enter | StepKind::Leave | StepKind::Declare(_) => None,
            _ => Some(step.site).zip(self.stop_point_of(step.site)),
        };
        let ahead = std::iter::successors(steps.element_offset(next), after).take(steps.len());
        // In a loop that has no statement, the jump is all there is to show.
        let repeats = |step: &&Step| matches!(step.kind, StepKind::Repeat { .. });
        let mut ahead = ahead.map(|index| &steps[index]);
        ahead.clone().find_map(shown).or_else(|| {
            let site = ahead.find(repeats)?.site;
            Some(site).zip(self.stop_point_of(site))
        })
    }

    pub fn variable(&self, function: FunctionId, id: VariableId) -> u64 {
        let execution = &self.machine.execution;
        match self.machine.code.module.functions[function.index()].variables[id.index()].global {
            Some(global) => self.machine.global(global),
            None => execution.variable_address(execution.plan().slot_of(function, id)).0,
        }
    }

    pub fn iteration(&self, of: Loop) -> u32 {
        bits_from_bytes(&self.read(self.variable(of.function, of.counter), 4).bytes) as u32
    }

    /// The allocation that an address belongs to, even if it lies outside it.
    pub fn region(&self, address: u64) -> Option<Region<'a>> {
        let (execution, module, tag) = (
            &self.machine.execution,
            &self.machine.code.module,
            self.machine.execution.resolve(address).tag(),
        );
        let allocation = execution.allocation(tag);
        static UNNAMED: String = String::new();
        let (name, function) = match allocation.object {
            Object::None => return None,
            Object::Shared(_) => (&UNNAMED, None),
            Object::Global(id) => (&module.globals[id.index()].name, None),
            Object::Argument(index) => (&module.kernel.parameters[index].name, None),
            Object::Variable(slot) => {
                let slot = execution.plan().slots[slot.index()];
                (
                    &module.functions[slot.function.index()].variables[slot.variable.index()].name,
                    Some(slot.function),
                )
            }
        };
        let name = if name.is_empty() { "unnamed" } else { name };
        Some(Region {
            name,
            start: execution.address_of(Pointer::new(tag, 0)),
            size: allocation.size,
            space: allocation.space,
            function,
        })
    }

    /// As many of the bytes as lie in the allocation.
    pub fn read(&self, address: u64, size: u64) -> Memory {
        let pointer = self.machine.execution.resolve(address);
        let allocation = self.machine.execution.allocation(pointer.tag());
        if self.group.is_stand_in && allocation.space == AddressSpace::Local {
            return Memory::default();
        }
        let Ok(offset) = u64::try_from(pointer.offset()) else { return Memory::default() };
        let size = size.min(allocation.size.saturating_sub(offset)) as usize;
        if let Some((storage, start)) = allocation.storage().filter(|_| size > 0) {
            let start = start + offset as usize;
            if storage.first_unset(start..start + size).is_none() {
                let mut bytes = vec![0; size];
                storage.read(start, &mut bytes);
                return Memory { bytes, set: vec![true; size] };
            }
        }
        let (bytes, set) =
            self.group.batch.read(self.lane, pointer, size).unwrap_or_default().into_iter().unzip();
        Memory { bytes, set }
    }
}
