//! Counts the accesses in which all lanes have one address. A loop makes very many, and mostly
//! walks from each element to the next, so such walks are followed first and counted afterwards.

use oclemu_interp::{Pointer, Touch, UniformAccess};
use oclemu_lanes::Occupancy;

use crate::Model;
use crate::stream::Streams;
use crate::traffic::Direction;

/// One step's accesses to the elements from `start` up to `next`, which are not counted yet.
#[derive(Clone, Copy, Default)]
struct Walk {
    start: u64,
    next: u64,
    size: u32,
    /// Zero if the step has no walk.
    occupancy: Occupancy,
}

pub(crate) struct Walks {
    by_step: Vec<Walk>,
    /// The steps that have one.
    open: Vec<u32>,
}

impl Walks {
    pub fn new(steps: usize) -> Self {
        Self { by_step: vec![Walk::default(); steps], open: Vec::new() }
    }

    pub fn count(&mut self, streams: &mut Streams, model: &Model, accesses: &[UniformAccess]) {
        for access in accesses {
            let walk = &mut self.by_step[access.step as usize];
            if (walk.next, walk.occupancy) == (access.pointer.0, access.occupancy) {
                walk.next += u64::from(walk.size);
            } else {
                self.begin(streams, model, *access);
            }
        }
        self.end_all(streams, model);
    }

    #[inline(never)]
    fn begin(&mut self, streams: &mut Streams, model: &Model, access: UniformAccess) {
        let UniformAccess { step, occupancy, pointer } = access;
        let (stream, trails) = streams.of_memory_step(step, pointer.tag());
        // Walks lose the order between steps, which matters where one reads what another writes.
        let is_free =
            stream.trail.is_none_or(|(trail, _)| trails[trail].keeps_to(direction(stream.touch)));
        let size = stream.size;
        if is_free && stream.is_aligned(pointer.offset() as u64) {
            let walk =
                Walk { start: pointer.0, next: pointer.0 + u64::from(size), size, occupancy };
            match std::mem::replace(&mut self.by_step[step as usize], walk) {
                Walk { size: 0, .. } => self.open.push(step),
                old => old.count(streams, model, step),
            }
        } else {
            self.end_all(streams, model);
            count(streams, model, access, 1);
        }
    }

    #[inline]
    fn end_all(&mut self, streams: &mut Streams, model: &Model) {
        while let Some(step) = self.open.pop() {
            std::mem::take(&mut self.by_step[step as usize]).count(streams, model, step);
        }
    }
}

impl Walk {
    #[inline(always)]
    fn count(self, streams: &mut Streams, model: &Model, step: u32) {
        let first = UniformAccess { step, occupancy: self.occupancy, pointer: Pointer(self.start) };
        count(streams, model, first, (self.next - self.start) >> self.size.trailing_zeros());
    }
}

fn direction(touch: Touch) -> Direction {
    if touch.writes() { Direction::Write } else { Direction::Read }
}

/// Counts `first` and the accesses to the elements that follow it, `elements` in all.
#[inline(always)]
fn count(streams: &mut Streams, model: &Model, first: UniformAccess, elements: u64) {
    let (stream, trails) = streams.of_memory_step(first.step, first.pointer.tag());
    let offset = first.pointer.offset() as u64;
    stream.add_uniform(model, offset, first.occupancy, elements);
    if let Some((trail, base)) = stream.trail {
        let bytes = base + offset..base + offset + elements * u64::from(stream.size);
        trails[trail].touch(direction(stream.touch), bytes, first.occupancy.lanes.into());
    }
}
