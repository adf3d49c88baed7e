//! Counts what one thread runs of one launch.

use std::sync::Arc;

use oclemu_interp::{Access, Execution, Meter, Passes, RegularAccess, Touch, UniformAccess};
use parking_lot::Mutex;

use crate::Model;
use crate::footprint::Footprint;
use crate::resolve::KernelCounts;
use crate::stream::{Stream, Streams};
use crate::totals::Totals;
use crate::traffic::{Direction, Traffic};
use crate::trail::Trail;
use crate::warps::Warps;

pub(crate) struct Counter {
    streams: Streams,
    warps: Warps,
    footprint: Footprint,
    sums: Arc<Mutex<KernelCounts>>,
}

impl Counter {
    /// `buffers` has the traffic of each argument. What it counts goes there and to `sums`.
    pub fn new(
        execution: &Arc<Execution>,
        model: Model,
        buffers: &[Option<Arc<Traffic>>],
        sums: &Arc<Mutex<KernelCounts>>,
    ) -> Self {
        Self {
            streams: Streams::new(execution.clone(), buffers),
            warps: Warps::new(Model { warp: execution.warp_width(), ..model }, execution.isa()),
            footprint: Footprint::default(),
            sums: sums.clone(),
        }
    }
}

/// An atomic may hand bytes over to another thread, which must find them marked.
fn flush_before_atomic(stream: &Stream, trails: &mut [Trail]) {
    if matches!(stream.touch, Touch::Atomic { .. }) {
        trails.iter_mut().for_each(Trail::flush);
    }
}

impl Meter for Counter {
    fn uniform_accesses(&mut self, accesses: &[UniformAccess]) {
        for &UniformAccess { step, census, pointer } in accesses {
            let (stream, trails) = self.streams.of_memory_step(step, pointer.tag());
            let (offset, size) = (pointer.offset() as u64, u64::from(stream.size));
            stream.add_uniform(&self.warps.model, offset, census);
            if let Some((trail, base)) = stream.trail {
                let direction =
                    if stream.touch == Touch::Read { Direction::Read } else { Direction::Write };
                trails[trail].touch(
                    direction,
                    base + offset..base + offset + size,
                    census.lanes.into(),
                );
            }
        }
    }

    fn regular_access(&mut self, step: u32, access: &RegularAccess) {
        let (stream, trails) = self.streams.of_memory_step(step, access.tag);
        stream.add_regular(&mut self.warps, access);
        if let Some((trail, base)) = stream.trail {
            flush_before_atomic(stream, trails);
            let (footprint, isa) = (&mut self.footprint, self.warps.isa);
            isa.run(
                #[inline(always)]
                || footprint.trace(access, base, stream.size),
            );
            stream.directions().for_each(|direction| trails[trail].mark(isa, direction, footprint));
        }
    }

    fn access(&mut self, step: u32, access: &Access) {
        let (stream, trails) = self.streams.of_access(step, access);
        let size = u64::from(access.bytes);
        stream.add_runs(&mut self.warps, access.bytes, access.runs);
        if let Some((trail, base)) = stream.trail {
            flush_before_atomic(stream, trails);
            for direction in stream.directions() {
                for (_, offset) in access.runs.iter().flat_map(|run| run.lanes()) {
                    trails[trail].touch(direction, base + offset..base + offset + size, 1);
                }
            }
        }
    }

    fn finish(self: Box<Self>, passes: &[Passes]) {
        let Streams { execution, by_step, trails, .. } = self.streams;
        let mut totals = Totals { execution: &execution, sums: &mut self.sums.lock() };
        for ((step, &passes), streams) in execution.plan().steps.iter().zip(passes).zip(by_step) {
            totals.add_passes(step.kind, step.site, passes);
            streams
                .iter()
                .for_each(|stream| totals.add_stream(step.site, stream, &self.warps.model));
        }
        trails.into_iter().for_each(Trail::finish);
    }
}
