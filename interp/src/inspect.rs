//! Looking at a batch that is not running, and changing its memory.

#![forbid(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use oclemu_ir::Query;
use oclemu_lanes::Mask;
use oclemu_plan::{SiteId, Step};

use crate::machine::{LaneSet, Shadow};
use crate::{Batch, Execution, Finding, Pointer};

impl Batch {
    pub fn execution(&self) -> &Arc<Execution> {
        &self.execution
    }

    /// The linear ids of its groups.
    pub fn groups(&self) -> Range<u64> {
        self.machine.geometry.groups.clone()
    }

    /// The lanes that have a work-item. In a batch of one group, a lane is a linear local id.
    pub fn lanes(&self) -> Mask {
        self.machine.everyone
    }

    /// The lanes that run the next step.
    pub fn active(&self) -> Mask {
        self.machine.active()
    }

    pub fn global_id(&self, lane: usize) -> [u64; 3] {
        self.machine.geometry.global_id(lane)
    }

    pub fn query(&self, query: Query, axis: u8, lane: usize) -> u64 {
        self.machine.answer(query, axis.into(), lane)
    }

    /// The step that each set of lanes runs next, the active ones first. The others have finished.
    pub fn positions(&self) -> impl Iterator<Item = (&Step, Mask)> {
        self.machine
            .lane_sets()
            .flat_map(LaneSet::positions)
            .map(|(pc, lanes)| (&self.execution.plan().steps[pc as usize], lanes))
    }

    /// `site`, and then each call that led a lane there. The lane must be in that site's call.
    pub fn stack(&self, site: SiteId, lane: usize) -> Vec<SiteId> {
        self.machine.stack(site, lane)
    }

    /// What a lane sees at `pointer`: each byte, and whether it is set. `None` if it is out of bounds.
    pub fn read(&self, lane: usize, pointer: Pointer, size: usize) -> Option<Vec<(u8, bool)>> {
        self.execution.allocation(pointer.tag()).holds(pointer.offset(), size as u64).then(|| {
            let bytes = (0..size)
                .map(|index| self.memory.read_value(lane, Pointer(pointer.0 + index as u64), 1));
            bytes.map(|(bits, shadow)| (bits as u8, !shadow.is_unset())).collect()
        })
    }

    /// Writes set bytes for a lane, unseen by the checks. Returns false if they are out of bounds,
    /// or in memory that the host has lent for reading.
    pub fn write(&mut self, lane: usize, pointer: Pointer, bytes: &[u8]) -> bool {
        let allocation = self.execution.allocation(pointer.tag());
        let is_inside = allocation.holds(pointer.offset(), bytes.len() as u64)
            && allocation.storage().is_none_or(|(storage, _)| storage.is_writable());
        let execution = self.execution.clone();
        for (index, &byte) in bytes.iter().enumerate().filter(|_| is_inside) {
            self.write_value(
                &execution,
                lane,
                Pointer(pointer.0 + index as u64),
                1,
                (byte.into(), Shadow::SET),
            );
        }
        is_inside
    }

    /// All that it has found since it started.
    pub fn findings(&self) -> Vec<Finding> {
        self.faults.tally().finish(&self.execution)
    }

    /// All that its first group has printed since it started.
    pub fn printed(&self) -> &[u8] {
        self.output.printed.first().map_or(&[], Vec::as_slice)
    }
}
