//! Asynchronous copies between global and local memory. Each is done at once, by its group's first lane.

use std::ops::Range;

use oclemu_ir::Team;
use oclemu_lanes::Mask;
use oclemu_plan::Step;
use oclemu_race::Run;
use smallvec::SmallVec;

use super::view::values_in;
use super::{Batch, Exit};
use crate::checks::async_copy::{Elements, Flight};
use crate::checks::unset::Shadow;
use crate::observer::Watcher;
use crate::{Kind, Pointer, Touch};

/// Dense elements are copied this many bytes at a time: as much as the largest vector.
const BLOCK: u64 = 128;

impl Batch {
    pub(super) fn async_copy(
        &mut self,
        step: &Step,
        element_size: u32,
        watcher: Watcher,
    ) -> Result<(), Exit> {
        self.meet(Team::Group)?;
        self.check_alike(Team::Group, &step.operands, "arguments");
        self.next_event += 1;
        for (group, lanes) in self.teams(Team::Group).enumerate() {
            let members = self.active_among(lanes);
            let Some(lane) = members.first() else { continue };
            let [to, from, count, to_stride, from_stride, event] =
                std::array::from_fn(|index| self.get(step.operands[index], lane));
            let [to, from] = [(to, to_stride), (from, from_stride)].map(|(start, stride)| {
                let stride = stride.wrapping_mul(element_size.into());
                Elements { start: self.execution.resolve(start), stride, size: element_size, count }
            });
            self.copy_elements(lane, to, from, watcher);
            let event = if event == 0 { self.next_event } else { event };
            members.lanes().for_each(|lane| self.set(step.results[0], lane, event));
            if self.execution.checks(Kind::AsyncCopy) {
                self.flights.start(Flight { group, event, site: step.site, from, to });
            }
        }
        Ok(())
    }

    fn active_among(&self, lanes: Range<usize>) -> Mask {
        Mask::range(lanes) & self.active()
    }

    fn copy_elements(&mut self, lane: usize, to: Elements, from: Elements, watcher: Watcher) {
        if let Some(bytes) = self.dense_bytes(to).and(self.dense_bytes(from)) {
            for done in (0..bytes).step_by(BLOCK as usize) {
                let [to, from] = [to, from].map(|side| Pointer(side.start.0 + done));
                self.copy_element(lane, to, from, BLOCK.min(bytes - done) as u32, watcher);
            }
            return;
        }
        // With a stride of zero, a copy of any length stays inside its target.
        let past_source = self.execution.allocation(from.start.tag()).size + 1;
        let count = if to.stride == 0 { to.count.min(past_source) } else { to.count };
        let mut copy =
            |index| self.copy_element(lane, to.at(index), from.at(index), to.size, watcher);
        if !(0..count).all(&mut copy) || count < to.count {
            // The last element tells how large the objects would have to be.
            for (side, touch) in [(from, Touch::Read), (to, Touch::Write)] {
                self.check_access(lane, side.at(side.count - 1), side.size, 0, touch, true);
            }
        }
    }

    /// The size of these elements, if they are all in bounds and have no gaps.
    fn dense_bytes(&self, elements: Elements) -> Option<u64> {
        let allocation = self.execution.allocation(elements.start.tag());
        let bytes = elements
            .count
            .checked_mul(elements.stride)
            .filter(|&bytes| bytes <= allocation.size)?;
        (elements.stride == u64::from(elements.size)
            && allocation.holds(elements.start.offset(), bytes))
        .then_some(bytes)
    }

    /// Returns false if the element cannot be written.
    fn copy_element(
        &mut self,
        lane: usize,
        to: Pointer,
        from: Pointer,
        size: u32,
        watcher: Watcher,
    ) -> bool {
        self.burn(size.into());
        let run = |pointer: Pointer| Run::single(lane as u32, pointer.offset() as u64);
        let [reads, writes] = [(from, Touch::Read), (to, Touch::Write)].map(|(pointer, touch)| {
            let goes_ahead = self.check_access(lane, pointer, size, 0, touch, true).goes_ahead;
            if goes_ahead {
                self.tell_access(watcher, pointer.tag(), touch, size, &[run(pointer)]);
            }
            goes_ahead
        });
        if !writes {
            return false;
        }
        let is_clean = reads && !self.race_copy_from(from.tag(), run(from), size);
        let ((piece, sources), (_, targets)) = (values_in(from, size), values_in(to, size));
        let read =
            |source| if reads { self.read_value(lane, source, piece) } else { (0, Shadow::SET) };
        let values: SmallVec<[_; 16]> = sources.map(read).collect();
        let bytes =
            values.iter().flat_map(|(bits, _)| bits.to_le_bytes().into_iter().take(piece as usize));
        self.race_store_bytes(to.tag(), run(to), &bytes.collect::<SmallVec<[u8; 128]>>());
        for (target, (bits, shadow)) in targets.zip(values) {
            let shadow = if is_clean { shadow } else { self.taint() };
            self.write_value(lane, target, piece, bits, shadow);
        }
        true
    }

    pub(super) fn wait_event(&mut self, step: &Step) -> Result<(), Exit> {
        self.meet(Team::Group)?;
        self.check_alike(Team::Group, &step.operands, "events");
        for (group, lanes) in self.teams(Team::Group).enumerate() {
            if let Some(lane) = self.active_among(lanes).first() {
                self.flights.land(group, self.get(step.operands[0], lane));
            }
        }
        Ok(())
    }
}
