//! Asynchronous copies between global and local memory. Each is done at once, by its group's first lane.

use oclemu_ir::Team;
use oclemu_plan::Step;
use oclemu_race::Run;

use super::{Batch, Exit};
use crate::checks::unset::Shadow;
use crate::observer::Watcher;
use crate::{Execution, Pointer, Touch};

impl Batch {
    pub(super) fn async_copy(
        &mut self,
        execution: &Execution,
        step: &Step,
        element_size: u32,
        watcher: Watcher,
    ) -> Result<(), Exit> {
        self.meet(Team::Group)?;
        let active = self.active();
        self.next_event += 1;
        for group in self.teams(Team::Group) {
            let mut members = group.filter(|&lane| active.has(lane)).peekable();
            let Some(&lane) = members.peek() else { continue };
            let [to, from, count, to_stride, from_stride, event] =
                std::array::from_fn(|index| self.get(step.operands[index], lane));
            let element = |start: u64, stride: u64, index: u64| {
                Pointer(
                    start
                        .wrapping_add(index.wrapping_mul(stride).wrapping_mul(element_size.into())),
                )
            };
            for index in 0..count {
                if !self.copy_element(
                    execution,
                    lane,
                    element(to, to_stride, index),
                    element(from, from_stride, index),
                    element_size,
                    watcher,
                ) {
                    break;
                }
            }
            let event = if event == 0 { self.next_event } else { event };
            members.for_each(|lane| self.set(step.results[0], lane, event));
        }
        Ok(())
    }

    /// Returns false if the element cannot be written.
    fn copy_element(
        &mut self,
        _: &Execution,
        lane: usize,
        to: Pointer,
        from: Pointer,
        size: u32,
        watcher: Watcher,
    ) -> bool {
        let [reads, writes] = [(from, Touch::Read), (to, Touch::Write)].map(|(pointer, touch)| {
            let goes_ahead = self.check_access(lane, pointer, size, 0, touch, true).goes_ahead;
            if goes_ahead {
                self.tell_access(
                    watcher,
                    pointer.tag(),
                    touch,
                    size,
                    &[Run::single(lane as u32, pointer.offset() as u64)],
                );
            }
            goes_ahead
        });
        let piece = 1 << size.trailing_zeros().min(3);
        for offset in (0..u64::from(size)).step_by(piece as usize).filter(|_| writes) {
            let (bits, shadow) = if reads {
                self.read_value(lane, Pointer(from.0 + offset), piece)
            } else {
                (0, Shadow::TAINTED)
            };
            self.write_value(lane, Pointer(to.0 + offset), piece, bits, shadow);
        }
        writes
    }

    pub(super) fn wait_event(&mut self, _: &Step) -> Result<(), Exit> {
        self.meet(Team::Group)
    }

    /// The active lanes are about to finish.
    pub(super) fn check_return(&mut self) {}
}
