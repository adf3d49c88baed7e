//! Asynchronous copies that are touched in flight, or that nobody waits for.
//!
//! A copy is in flight from its call to the wait for its event, although it is done at once.

use oclemu_lanes::Mask;
use oclemu_plan::SiteId;
use oclemu_race::{Memory, Run};

use super::names::Named;
use super::tally::{Cause, Description};
use crate::{Batch, Kind, Note, Pointer, Tag};

/// The elements that a copy reads or writes.
#[derive(Clone, Copy, Debug)]
pub struct Elements {
    pub start: Pointer,
    /// In bytes, as is the size.
    pub stride: u64,
    pub size: u32,
    pub count: u64,
}

impl Elements {
    pub fn at(&self, index: u64) -> Pointer {
        Pointer(self.start.0.wrapping_add(index.wrapping_mul(self.stride)))
    }

    /// The first of `size` bytes at `offset` from the start that belongs to an element.
    fn overlap(&self, offset: i64, size: u32) -> Option<i64> {
        let stride = i64::try_from(self.stride.max(1)).ok()?;
        // The first element that ends after the offset.
        let index = ((offset - i64::from(self.size)).div_euclid(stride) + 1).max(0);
        let start = index.checked_mul(stride)?;
        let count = if self.stride == 0 { self.count.min(1) } else { self.count };
        ((index as u64) < count && start < offset + i64::from(size)).then_some(start.max(offset))
    }
}

#[derive(Clone, Debug)]
pub struct Flight {
    /// The index of its group in the batch.
    pub group: usize,
    pub event: u64,
    pub site: SiteId,
    pub from: Elements,
    pub to: Elements,
}

/// The copies of a batch that are in flight, each with whether it has been reported.
#[derive(Clone, Default)]
pub struct Flights(Vec<(Flight, bool)>);

impl Flights {
    /// Beyond this, a kernel that never waits would take time that grows with the square.
    const MOST: usize = 4096;

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn start(&mut self, flight: Flight) {
        if self.0.len() < Self::MOST {
            self.0.push((flight, false));
        }
    }

    pub fn land(&mut self, group: usize, event: u64) {
        self.0.retain(|(flight, _)| (flight.group, flight.event) != (group, event));
    }
}

impl Batch {
    /// Reports and gives the lanes whose access collides with a copy of their group. Offsets count
    /// from the start of the allocation.
    pub(crate) fn check_flights(
        &mut self,
        tag: Tag,
        size: u32,
        runs: &[Run],
        writes: bool,
    ) -> Mask {
        let mut all = Mask::EMPTY;
        for index in 0..self.flights.0.len() {
            let Flight { group, site, from, to, .. } = self.flights.0[index].0;
            for (side, role) in
                [(to, "writing"), (from, "reading")].into_iter().take(1 + usize::from(writes))
            {
                let Some(start) = self.start_within(tag, side.start) else { continue };
                let own = runs.iter().filter(|run| self.crew.group_of(run.lane as usize) == group);
                let hit = |(lane, offset): (u32, u64)| {
                    Some((lane as usize, start + side.overlap(offset as i64 - start, size)?))
                };
                let hits: Vec<_> = own.flat_map(|run| run.lanes()).filter_map(hit).collect();
                if !hits.is_empty() {
                    self.flights.0[index].1 = true;
                    all |= self.report_collision(tag, site, &hits, writes, role);
                }
            }
        }
        all
    }

    /// The offset from the start of `tag` to a pointer, if both lead into the same memory.
    fn start_within(&self, tag: Tag, pointer: Pointer) -> Option<i64> {
        let place = |tag| -> Option<(Memory, i64)> {
            let allocation = self.execution.allocation(tag);
            Some((allocation.race?, allocation.storage().map_or(0, |(_, start)| start as i64)))
        };
        let ((memory, start), (other, other_start)) = (place(tag)?, place(pointer.tag())?);
        (memory == other).then(|| other_start + pointer.offset() - start)
    }

    fn report_collision(
        &mut self,
        tag: Tag,
        copy: SiteId,
        hits: &[(usize, i64)],
        writes: bool,
        role: &str,
    ) -> Mask {
        let lanes = hits.iter().map(|&(lane, _)| lane).collect();
        let cause = Cause::Line(self.execution.line(copy));
        self.report(Kind::AsyncCopy, cause, lanes, |batch, lane| {
            let execution = &batch.execution;
            let offset = hits.iter().find(|hit| hit.0 == lane).map_or(0, |hit| hit.1);
            let part = Named::of(execution, tag).part(execution, offset);
            let verb = if writes { "writes" } else { "reads" };
            let message = "the copy starts here, and has not been waited for".into();
            Description {
                message: format!("{verb} {part} while an asynchronous copy may still be {role} it"),
                related: vec![Note { span: execution.span(copy), message }],
                help: vec![
                    "Call `wait_group_events` on its event first; a barrier does not wait for it."
                        .into(),
                ],
            }
        });
        lanes
    }

    /// The active lanes are about to finish.
    pub(crate) fn check_return(&mut self) {
        for index in 0..self.flights.0.len() {
            let (Flight { group, site, to, .. }, false) = self.flights.0[index] else { continue };
            let lanes = Mask::range(self.crew.group(group)) & self.active();
            let cause = Cause::Line(self.execution.line(site));
            self.report_at(site, Kind::AsyncCopy, cause, lanes, |batch, _| {
                let target = Named::of(&batch.execution, to.start.tag()).whole();
                Description {
                    message: format!("the kernel ends without waiting for this copy to {target}"),
                    related: Vec::new(),
                    help: vec![
                        "Pass its event to `wait_group_events`, or the copy may never complete."
                            .into(),
                    ],
                }
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_elements_of_a_strided_copy_overlap() {
        let elements = Elements { start: Pointer(0), stride: 12, size: 4, count: 3 };
        let bytes = (-4..40).filter(|&offset| elements.overlap(offset, 1).is_some());
        assert_eq!(Vec::from_iter(bytes), [0, 1, 2, 3, 12, 13, 14, 15, 24, 25, 26, 27]);
        assert_eq!(elements.overlap(4, 8), None);
        assert_eq!(elements.overlap(4, 9), Some(12));
    }
}
