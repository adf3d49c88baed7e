//! Counts what one thread runs of one launch.

use std::sync::Arc;

use oclemu_interp::{Access, Execution, Meter, Passes, RegularAccess, Touch, UniformAccess};
use parking_lot::Mutex;

use crate::Model;
use crate::footprint::{Footprint, Position};
use crate::resolve::KernelCounts;
use crate::stream::{Stream, Streams, Watched};
use crate::totals::Totals;
use crate::trail::Trail;
use crate::uniform::Walks;
use crate::warps::Warps;

pub(crate) struct Counter {
    streams: Streams,
    walks: Walks,
    warps: Warps,
    footprint: Footprint,
    sums: Arc<Mutex<KernelCounts>>,
}

impl Counter {
    /// What it counts goes to `buffers` and to `sums`.
    pub fn new(
        execution: &Arc<Execution>,
        model: Model,
        buffers: &Watched,
        sums: &Arc<Mutex<KernelCounts>>,
    ) -> Self {
        Self {
            streams: Streams::new(execution.clone(), buffers),
            warps: Warps::new(Model { warp: execution.warp_width(), ..model }, execution.isa()),
            walks: Walks::new(execution.plan().steps.len()),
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
        self.walks.count(&mut self.streams, &self.warps.model, accesses);
    }

    fn regular_access(&mut self, step: u32, access: &RegularAccess) {
        let (stream, trails) = self.streams.of_memory_step(step, access.tag);
        let repeats = stream.add_regular(&mut self.warps, access);
        let Some((trail, base)) = stream.trail else { return };
        flush_before_atomic(stream, trails);
        let position = Position {
            pivot: base + access.start as u64,
            scale: access.scale,
            size: stream.size.into(),
            is_aligned: access.is_aligned(stream.size) && stream.is_aligned(base),
            is_constant: stream.is_constant,
        };
        let (directions, isa) = (stream.directions(), self.warps.isa);
        let footprint = stream.footprint(isa, access, repeats, &mut self.footprint);
        directions.for_each(|direction| trails[trail].mark(isa, direction, footprint, position));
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
        // Before the lock is taken, so that the threads do this side by side.
        trails.into_iter().for_each(Trail::finish);
        let mut totals = Totals { execution: &execution, sums: &mut self.sums.lock() };
        for ((step, &passes), streams) in execution.plan().steps.iter().zip(passes).zip(by_step) {
            totals.add_passes(step.kind, step.site, passes);
            streams
                .iter()
                .for_each(|stream| totals.add_stream(step.site, stream, &self.warps.model));
        }
    }
}
