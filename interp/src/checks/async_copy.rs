//! Asynchronous copies that are touched while they are pending, or that nobody waits for.
//!
//! A copy is pending from its call to the wait for its event, although it is done at once.

use oclemu_ir::sync;
use oclemu_lanes::Mask;
use oclemu_plan::{Plan, SiteId, Step, StepKind};
use oclemu_race::Memory;

use super::tally::Cause;
use super::{Checker, Context, Fault};
use crate::machine::Machine;
use crate::{Access, Checks, Execution, Kind, Pointer, Tag};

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
    /// The target and the source that a lane gives a copy.
    pub fn of(
        execution: &Execution,
        machine: &Machine,
        step: &Step,
        size: u32,
        lane: usize,
    ) -> [Self; 2] {
        let [to, from, count, to_stride, from_stride] =
            std::array::from_fn(|index| machine.get(step.operands[index], lane));
        [(to, to_stride), (from, from_stride)].map(|(start, stride)| Self {
            start: execution.resolve(start),
            stride: stride.wrapping_mul(size.into()),
            size,
            count,
        })
    }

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

#[derive(Clone, Copy, Debug)]
struct PendingCopy {
    /// The index of its group in the batch.
    group: usize,
    event: u64,
    site: SiteId,
    from: Elements,
    to: Elements,
    is_reported: bool,
}

/// The copies of a batch that have not been waited for.
#[derive(Clone, Default)]
pub struct PendingCopies {
    copies: Vec<PendingCopy>,
    /// Those of the current step, which must not collide with themselves.
    starting: Vec<PendingCopy>,
}

/// Beyond this many copies, a kernel that never waits would take time that grows with the square.
const MAX_PENDING: usize = 4096;

impl Checker for PendingCopies {
    fn inspects(checks: Checks, plan: &Plan, step: &Step) -> bool {
        checks.has(Kind::AsyncCopy)
            && match step.kind {
                StepKind::AsyncCopy { .. } | StepKind::WaitEvent => true,
                StepKind::Return => plan.effects.copies,
                _ => false,
            }
    }

    fn before_step(&mut self, cx: &mut Context, step: &Step) {
        match step.kind {
            StepKind::AsyncCopy { element_size } => {
                let copy = |(group, lane)| {
                    let [to, from] =
                        Elements::of(cx.execution, cx.machine, step, element_size, lane);
                    PendingCopy {
                        group,
                        event: 0,
                        site: cx.machine.site(),
                        from,
                        to,
                        is_reported: false,
                    }
                };
                self.starting = cx.machine.group_leaders().map(copy).collect();
            }
            StepKind::Return => self.report_unawaited(cx),
            _ => {}
        }
    }

    fn after_step(&mut self, cx: &mut Context, step: &Step) {
        if !matches!(step.kind, StepKind::AsyncCopy { .. } | StepKind::WaitEvent) {
            return;
        }
        for (group, lane) in cx.machine.group_leaders() {
            if step.kind == StepKind::WaitEvent {
                let event = cx.machine.get(step.operands[0], lane);
                if event < sync::EVENT_COUNT && !(1..=cx.machine.last_event).contains(&event) {
                    let lanes = Mask::range(cx.machine.geometry.group(group)) & cx.machine.active();
                    cx.report(Kind::AsyncCopy, &lanes, |_, _| Fault::UnknownEvent);
                }
                self.copies.retain(|copy| (copy.group, copy.event) != (group, event));
            } else if self.copies.len() < MAX_PENDING {
                let own = self.starting.iter().find(|copy| copy.group == group);
                self.copies.extend(own.map(|&copy| PendingCopy {
                    event: cx.machine.get(step.results[0], lane),
                    ..copy
                }));
            }
        }
    }

    #[inline(always)]
    fn access(&mut self, cx: &mut Context, access: &Access) -> Option<Mask> {
        if self.copies.is_empty() { None } else { self.report_collisions(cx, access) }
    }
}

impl PendingCopies {
    /// Gives the lanes whose access collides with a copy of their group.
    fn report_collisions(&mut self, cx: &mut Context, access: &Access) -> Option<Mask> {
        let (&Access { tag, site, touch, bytes, runs }, mut all) = (access, None);
        for copy in &mut self.copies {
            let sides = [(copy.to, true), (copy.from, false)];
            for (side, copy_writes) in sides.into_iter().take(1 + usize::from(touch.writes())) {
                let Some(start) = start_within(cx.execution, tag, side.start) else { continue };
                let own = runs
                    .iter()
                    .filter(|run| cx.machine.geometry.group_of(run.lane as usize) == copy.group);
                let hit = |(lane, offset): (u32, u64)| {
                    Some((lane as usize, start + side.overlap(offset as i64 - start, bytes)?))
                };
                let hits: Vec<_> = own.flat_map(|run| run.lanes()).filter_map(hit).collect();
                if hits.is_empty() {
                    continue;
                }
                let lanes = hits.iter().map(|&(lane, _)| lane).collect();
                let key = (Kind::AsyncCopy, Cause::Line(cx.execution.line(copy.site)));
                cx.report_at(site, key, &lanes, |_, lane| {
                    let offset = hits.iter().find(|hit| hit.0 == lane).map_or(0, |hit| hit.1);
                    let pointer = Pointer::new(tag, offset);
                    Fault::CopyCollision { pointer, bytes, touch, copy: copy.site, copy_writes }
                });
                copy.is_reported = true;
                *all.get_or_insert(Mask::EMPTY) |= lanes;
            }
        }
        all
    }

    /// The active lanes are about to finish.
    fn report_unawaited(&self, cx: &mut Context) {
        for &PendingCopy { group, site, to, .. } in
            self.copies.iter().filter(|copy| !copy.is_reported)
        {
            let lanes = Mask::range(cx.machine.geometry.group(group)) & cx.machine.active();
            let key = (Kind::AsyncCopy, Cause::Line(cx.execution.line(site)));
            cx.report_at(site, key, &lanes, |_, _| Fault::CopyNotAwaited {
                target: to.start.tag(),
            });
        }
    }
}

/// The offset from the start of `tag` to a pointer, if both lead into the same memory.
fn start_within(execution: &Execution, tag: Tag, pointer: Pointer) -> Option<i64> {
    let place = |tag| -> Option<(Memory, i64)> {
        let allocation = execution.allocation(tag);
        Some((allocation.race?, allocation.storage().map_or(0, |(_, start)| start as i64)))
    };
    let ((memory, start), (other, other_start)) = (place(tag)?, place(pointer.tag())?);
    (memory == other).then(|| other_start + pointer.offset() - start)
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
