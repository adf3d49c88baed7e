//! Asynchronous copies between global and local memory. Each is done at once, by its group's first lane.

#![forbid(unsafe_code)]

use oclemu_ir::Team;
use oclemu_lanes::Mask;
use oclemu_plan::Step;
use oclemu_race::Run;
use smallvec::SmallVec;

use super::{Batch, Exit, MaybeObserver, context};
use crate::checks::async_copy::Elements;
use crate::checks::bounds::{self, Request};
use crate::machine::Shadow;
use crate::memory::{StoredValues, values_in};
use crate::{Execution, Pointer, Touch};

/// Dense elements are copied this many bytes at a time: as much as the largest vector.
const BLOCK: u64 = 128;

impl Batch {
    pub(super) fn async_copy(
        &mut self,
        execution: &Execution,
        step: &Step,
        element_size: u32,
        observer: MaybeObserver,
    ) -> Result<(), Exit> {
        self.meet_alike(execution, step, Team::Group)?;
        self.machine.last_event += 1;
        for (group, lane) in self.machine.group_leaders() {
            let [to, from] = Elements::of(execution, &self.machine, step, element_size, lane);
            let event = match self.machine.get(step.operands[5], lane) {
                0 => self.machine.last_event,
                given => given,
            };
            self.copy_elements(execution, lane, to, from, observer);
            let members = Mask::range(self.machine.geometry.group(group)) & self.machine.active();
            members.lanes().for_each(|lane| self.machine.set(step.results[0], lane, event));
        }
        Ok(())
    }

    fn copy_elements(
        &mut self,
        execution: &Execution,
        lane: usize,
        to: Elements,
        from: Elements,
        observer: MaybeObserver,
    ) {
        if let Some(bytes) = dense_bytes(execution, to).and(dense_bytes(execution, from)) {
            for done in (0..bytes).step_by(BLOCK as usize) {
                let [to, from] = [to, from].map(|side| Pointer(side.start.0 + done));
                self.copy_element(
                    execution,
                    lane,
                    to,
                    from,
                    BLOCK.min(bytes - done) as u32,
                    observer,
                );
            }
            return;
        }
        // With a stride of zero, a copy of any length stays inside its target.
        let past_source = execution.allocation(from.start.tag()).size + 1;
        let count = if to.stride == 0 { to.count.min(past_source) } else { to.count };
        let mut copy = |index| {
            self.copy_element(execution, lane, to.at(index), from.at(index), to.size, observer)
        };
        if !(0..count).all(&mut copy) || count < to.count {
            // The last element tells how large the objects would have to be.
            for (side, touch) in [(from, Touch::Read), (to, Touch::Write)] {
                let last = Request::new(side.at(side.count - 1), side.size, touch);
                bounds::check_access(&mut self.context(execution), lane, last);
            }
        }
    }

    /// Returns false if the element cannot be written.
    fn copy_element(
        &mut self,
        execution: &Execution,
        lane: usize,
        to: Pointer,
        from: Pointer,
        size: u32,
        observer: MaybeObserver,
    ) -> bool {
        self.machine.burn(size.into());
        let runs = [from, to].map(|pointer| [Run::single(lane as u32, pointer.offset() as u64)]);
        let [read, write] = [(from, Touch::Read, &runs[0]), (to, Touch::Write, &runs[1])].map(
            |(pointer, touch, runs)| {
                let verdict = bounds::check_access(
                    &mut self.context(execution),
                    lane,
                    Request::new(pointer, size, touch),
                );
                verdict.goes_ahead.then(|| {
                    self.announce_runs(execution, observer, pointer.tag(), touch, size, runs)
                })
            },
        );
        let Some(write) = write else { return false };
        let cx = context!(self, execution);
        let is_clean = read.is_some_and(|read| self.checkers.read(cx, &read).is_none());
        let ((piece, sources), (_, targets)) = (values_in(from, size), values_in(to, size));
        let value =
            |source| read.map_or((0, Shadow::SET), |_| cx.memory.read_value(lane, source, piece));
        let values: SmallVec<[_; 16]> = sources.map(value).collect();
        let bytes =
            values.iter().flat_map(|(bits, _)| bits.to_le_bytes().into_iter().take(piece as usize));
        self.checkers.write(
            cx,
            &write,
            StoredValues::Bytes(&bytes.collect::<SmallVec<[u8; 128]>>()),
        );
        let taint = cx.taint();
        for (target, (bits, shadow)) in targets.zip(values) {
            self.write_value(
                execution,
                lane,
                target,
                piece,
                (bits, if is_clean { shadow } else { taint }),
            );
        }
        true
    }
}

/// The size of these elements, if they are all in bounds and have no gaps.
fn dense_bytes(execution: &Execution, elements: Elements) -> Option<u64> {
    let allocation = execution.allocation(elements.start.tag());
    let bytes =
        elements.count.checked_mul(elements.stride).filter(|&bytes| bytes <= allocation.size)?;
    let is_dense = elements.stride == u64::from(elements.size);
    (is_dense && allocation.holds(elements.start.offset(), bytes)).then_some(bytes)
}
