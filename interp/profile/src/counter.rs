//! Counts what one thread runs of one launch.

use std::sync::Arc;

use oclemu_interp::plan::{SiteId, Step, StepKind};
use oclemu_interp::{Access, Batch, Execution, Flow, Mask, Observer, Run, Tag, Touch};
use oclemu_ir::AddressSpace;

use crate::profiler::Watched;
use crate::resolve::{AccessCounts, AccessKey, BlockCounts, KernelCounts};
use crate::warps::{Cost, Service, Warps};
use crate::{AccessKind, Model};

/// One site's accesses of one kind to one allocation.
struct Stream {
    tag: Tag,
    touch: Touch,
    counts: AccessCounts,
    /// The latest access whose cost was worked out. The next is mostly the same, shifted.
    sample: Vec<Run>,
    sample_cost: Cost,
}

impl Stream {
    fn cost(&mut self, warps: &mut Warps, service: Service, access: &Access) -> Cost {
        let runs = access.runs;
        let shift = runs[0].offset.wrapping_sub(self.sample.first().map_or(0, |run| run.offset));
        let is_shifted = |(old, new): (&Run, &Run)| {
            Run { offset: old.offset.wrapping_add(shift), ..*old } == *new
        };
        if shift & u64::from(warps.unit(service) - 1) != 0
            || runs.len() != self.sample.len()
            || !self.sample.iter().zip(runs).all(is_shifted)
        {
            self.sample_cost = warps.cost(service, access.bytes, runs);
            runs.clone_into(&mut self.sample);
        }
        self.sample_cost
    }
}

#[derive(Default)]
struct Site {
    block: BlockCounts,
    streams: Vec<Stream>,
}

pub(crate) struct Counter<'a> {
    execution: &'a Arc<Execution>,
    warps: Warps,
    /// The words of a mask that a group fills.
    words: usize,
    sites: Vec<Site>,
    /// By tag.
    buffers: &'a [Option<Watched>],
    /// By tag: the bytes read and written in each bin of its heat map.
    heat: Vec<[Vec<u64>; 2]>,
}

impl<'a> Counter<'a> {
    pub fn new(
        execution: &'a Arc<Execution>,
        model: Model,
        buffers: &'a [Option<Watched>],
    ) -> Self {
        let group_size: u64 = execution.launch().range.local.iter().product();
        Self {
            execution,
            warps: Warps::new(model),
            words: 2 * group_size.div_ceil(64) as usize,
            sites: execution.plan().sites.iter().map(|_| Site::default()).collect(),
            buffers,
            heat: vec![Default::default(); buffers.len()],
        }
    }

    /// The lanes of a mask, 64 at a time.
    fn wide(&self, mask: &Mask) -> impl Iterator<Item = u64> {
        let (pairs, _) = mask.0[..self.words].as_chunks();
        pairs.iter().map(|&[low, high]| u64::from(high) << 32 | u64::from(low))
    }

    fn mark_buffer(&mut self, access: &Access, writes: bool) {
        let Some(Watched { traffic, start }) = &self.buffers[access.tag.index()] else { return };
        let bins = &mut self.heat[access.tag.index()][usize::from(writes)];
        if bins.is_empty() {
            bins.resize(traffic.bins(), 0);
        }
        let size = u64::from(access.bytes);
        for run in access.runs {
            let (first, count) = (start + run.offset, u64::from(run.count));
            match u64::from(run.stride) {
                0 => traffic.touch(first..first + size, count, writes, bins),
                stride if stride == size => {
                    traffic.touch(first..first + count * size, 1, writes, bins)
                }
                stride => (0..count)
                    .map(|index| first + index * stride)
                    .for_each(|at| traffic.touch(at..at + size, 1, writes, bins)),
            }
        }
    }

    /// Adds what it has counted to the kernel's counts, and to the buffers' heat.
    pub fn finish(self, sums: &mut KernelCounts) {
        let plan = self.execution.plan();
        for (site, counted) in plan.sites.iter().zip(self.sites) {
            let function = plan.frames[site.frame.index()].function;
            sums.blocks[function.index()][site.block.index()] += counted.block;
            for Stream { tag, touch, counts, .. } in counted.streams {
                let kind = match touch {
                    Touch::Read => AccessKind::Read,
                    Touch::Write => AccessKind::Write,
                    Touch::Atomic { .. } => AccessKind::Atomic,
                };
                let space = self.execution.allocation(tag).space;
                let key = AccessKey { function, span: site.span, space, kind };
                *sums.accesses.entry(key).or_default() += counts;
            }
        }
        for (buffer, [reads, writes]) in self.buffers.iter().zip(self.heat) {
            if let Some(Watched { traffic, .. }) = buffer {
                traffic.add_heat(&reads, false);
                traffic.add_heat(&writes, true);
            }
        }
    }
}

impl Observer for Counter<'_> {
    /// The only statements are those that mark the start of each block.
    fn before_step(&mut self, batch: &Batch, step: &Step) -> Flow {
        if let StepKind::Statement(_) = step.kind {
            let mut counts = BlockCounts::default();
            for lanes in self.wide(&batch.active()) {
                counts.lanes += u64::from(lanes.count_ones());
                counts.warps += self.warps.count(lanes);
            }
            self.sites[step.site.index()].block += counts;
        }
        Flow::Continue
    }

    fn branch(&mut self, batch: &Batch, site: SiteId, taken: &Mask) {
        let mut counts = BlockCounts::default();
        for (lanes, taken) in self.wide(&batch.active()).zip(self.wide(taken)) {
            counts.taken += u64::from(taken.count_ones());
            if taken != 0 && taken != lanes {
                let ways = self.warps.count(taken) + self.warps.count(lanes & !taken);
                counts.divergent_warps += ways - self.warps.count(lanes);
            }
        }
        self.sites[site.index()].block += counts;
    }

    fn access(&mut self, _: &Batch, access: &Access) {
        let &Access { tag, touch, .. } = access;
        let streams = &mut self.sites[access.site.index()].streams;
        let known = streams.iter().position(|it| (it.tag, it.touch) == (tag, touch));
        let index = known.unwrap_or_else(|| {
            let (counts, sample, sample_cost) = Default::default();
            streams.push(Stream { tag, touch, counts, sample, sample_cost });
            streams.len() - 1
        });
        let stream = &mut streams[index];

        let lanes: u32 = access.runs.iter().map(|run| run.count).sum();
        let bytes = u64::from(lanes) * u64::from(access.bytes);
        stream.counts.read += if touch.reads() { bytes } else { 0 };
        stream.counts.written += if touch.writes() { bytes } else { 0 };
        let allocation = self.execution.allocation(tag);
        let service = match (allocation.space, touch) {
            // How an image lies in a GPU's memory is the driver's secret.
            (AddressSpace::Global, _) if allocation.image.is_none() => Some(Service::Segments),
            (AddressSpace::Local, Touch::Atomic { .. }) => Some(Service::AtomicBanks),
            (AddressSpace::Local, _) => Some(Service::Banks),
            _ => None,
        };
        if let Some(service) = service.filter(|_| lanes > 0) {
            let cost = stream.cost(&mut self.warps, service, access);
            stream.counts.cost += cost;
        }
        if touch.reads() {
            self.mark_buffer(access, false);
        }
        if touch.writes() {
            self.mark_buffer(access, true);
        }
    }
}
