//! Turns the counts of a plan's steps into those of the kernel's blocks and accesses.

use oclemu_interp::plan::{Mark, Site, SiteId, StepKind};
use oclemu_interp::{Execution, Object, Passes, Touch};
use oclemu_ir::{AddressSpace, FunctionId};

use crate::resolve::{AccessCounts, AccessKey, BlockCounts, KernelCounts};
use crate::stream::Stream;
use crate::{AccessKind, Model};

pub(crate) struct Totals<'a> {
    pub execution: &'a Execution,
    pub sums: &'a mut KernelCounts,
}

impl Totals<'_> {
    pub fn add_passes(&mut self, kind: StepKind, site: SiteId, Passes { lanes, warps }: Passes) {
        match kind {
            StepKind::Branch { .. } if warps > 0 => self.block(site).divergent_warps += warps,
            StepKind::Count(index) if lanes > 0 => {
                for &(mark, site) in &self.execution.plan().marks[index as usize] {
                    match mark {
                        Mark::Block => {
                            let block = self.block(site);
                            (block.lanes, block.warps) = (block.lanes + lanes, block.warps + warps);
                        }
                        Mark::Taken => self.block(site).taken += lanes,
                        Mark::TableRead(bytes) => {
                            let counts =
                                self.access(site, AddressSpace::Constant, AccessKind::Read);
                            counts.read += lanes * u64::from(bytes);
                        }
                    }
                }
            }
            _ => {}
        }
    }

    pub fn add_stream(&mut self, site: SiteId, stream: &Stream, model: &Model) {
        // A device keeps its queues elsewhere.
        let log = self.execution.module().enqueues.as_ref().map(|it| Object::Global(it.log));
        if log == Some(self.execution.allocation(stream.tag).object) {
            return;
        }
        let kind = match stream.touch {
            Touch::Read => AccessKind::Read,
            Touch::Write => AccessKind::Write,
            Touch::Atomic { .. } => AccessKind::Atomic,
        };
        let counts = self.access(site, self.execution.allocation(stream.tag).space, kind);
        counts.read += if stream.touch.reads() { stream.bytes } else { 0 };
        counts.written += if stream.touch.writes() { stream.bytes } else { 0 };
        counts.cost += stream.cost(model);
    }

    fn place(&self, site: SiteId) -> (FunctionId, Site) {
        let plan = self.execution.plan();
        let site = plan.sites[site.index()];
        (plan.frames[site.frame.index()].function, site)
    }

    fn block(&mut self, site: SiteId) -> &mut BlockCounts {
        let (function, site) = self.place(site);
        &mut self.sums.blocks[function.index()][site.block.index()]
    }

    fn access(&mut self, site: SiteId, space: AddressSpace, kind: AccessKind) -> &mut AccessCounts {
        let (function, Site { span, .. }) = self.place(site);
        self.sums.accesses.entry(AccessKey { function, span, space, kind }).or_default()
    }
}
