//! The commands that read, write, copy, fill and migrate memory.

use std::sync::Arc;

use oclemu_image::Color;
use opencl_sys::*;

use super::flags::{FORBID_HOST_READ, FORBID_HOST_WRITE};
use super::region::Extent;
use super::{Memory, Place, Rectangle};
use crate::names::MEMORY_FLAGS;
use crate::queue::Runner;
use crate::tools::MemoryEvent;
use crate::{Event, HostStack, Platform, Result, Submission, ensure, error, exit};

/// Moving this many bytes takes about as long as waking the queue's thread.
const SHORT_TRANSFER: usize = 64 << 10;

impl Memory {
    /// Drivers differ in whether they refuse this, so it is a finding as well as an error.
    pub(super) fn check_host_access(&self, reads: bool, writes: bool) -> Result<()> {
        let rules = [(reads, FORBID_HOST_READ, "reads"), (writes, FORBID_HOST_WRITE, "writes")];
        let broken = rules.into_iter().find(|&(does, flags, _)| does && self.flags & flags != 0);
        let Some((_, flags, verb)) = broken else { return Ok(()) };
        let flag = MEMORY_FLAGS.of_bits(self.flags & flags);
        let message = format!("the host {verb} a memory object that was made with {flag}");
        let help = "remove the flag, or go through a copy that the host may access";
        Platform::get().journal.misuse(&HostStack::capture(), &message, help);
        Err(error!(CL_INVALID_OPERATION, "{message}"))
    }
}

impl Submission {
    pub(super) fn check_owns(&self, memory: &Memory) -> Result<()> {
        self.queue.context.check_owns(&memory.context, "the memory object")
    }

    fn runner_for(&self, extent: Extent) -> Runner {
        let is_short = extent.iter().product::<usize>() <= SHORT_TRANSFER;
        if self.is_blocking || is_short { Runner::Caller } else { Runner::Queue }
    }

    pub fn transfer(self, from: Place, to: Place, extent: Extent) -> Result<Arc<Event>> {
        let (source, target) = (from.memory(), to.memory());
        source.into_iter().chain(target).try_for_each(|memory| self.check_owns(memory))?;
        match (source, target) {
            (Some(source), None) => source.check_host_access(true, false)?,
            (None, Some(target)) => target.check_host_access(false, true)?,
            _ => {}
        }
        let overlaps = from.overlaps(extent, &to, extent);
        ensure!(!overlaps, CL_MEM_COPY_OVERLAP, "the source and the destination overlap");
        let runner = self.runner_for(extent);
        self.enqueue(runner, move || {
            let is_for_nobody = to.memory().is_none() && exit::is_under_way();
            if !is_for_nobody && exit::allows_command(from.is_in_host() || to.is_in_host()) {
                from.report_if_mapped(extent, false);
                to.report_if_mapped(extent, true);
                from.copy_to(&to, extent);
            }
            Ok(CL_COMPLETE)
        })
    }

    pub fn copy_rectangle(
        self,
        (source, from): (&Arc<Memory>, Rectangle),
        (target, to): (&Arc<Memory>, Rectangle),
        extent: Extent,
    ) -> Result<Arc<Event>> {
        let (from, to) = (from.in_buffer(source, extent)?, to.in_buffer(target, extent)?);
        ensure!(
            !Arc::ptr_eq(source, target) || (0..2).any(|axis| from.pitch[axis] == to.pitch[axis]),
            CL_INVALID_VALUE,
            "within one buffer, the two row pitches or the two slice pitches must be equal"
        );
        self.transfer(from, to, extent)
    }

    pub fn copy_image(
        self,
        (source, from): (&Arc<Memory>, [usize; 3]),
        (target, to): (&Arc<Memory>, [usize; 3]),
        region: [usize; 3],
    ) -> Result<Arc<Event>> {
        let is_same = source.image_layout()?.format == target.image_layout()?.format;
        ensure!(is_same, CL_IMAGE_FORMAT_MISMATCH, "the two images have different formats");
        let (from, extent) = source.region(from, region)?;
        self.transfer(from, target.region(to, region)?.0, extent)
    }

    pub fn fill_buffer(
        self,
        buffer: &Arc<Memory>,
        pattern: &[u8],
        offset: usize,
        size: usize,
    ) -> Result<Arc<Event>> {
        let (place, unit) = (buffer.span(offset, size)?, pattern.len());
        ensure!(
            offset.is_multiple_of(unit) && size.is_multiple_of(unit),
            CL_INVALID_VALUE,
            "`offset` ({offset}) and `size` ({size}) must be multiples of `pattern_size` ({unit})"
        );
        self.fill(buffer, place, [size, 1, 1], pattern)
    }

    pub fn fill_image(
        self,
        image: &Arc<Memory>,
        color: Color,
        origin: [usize; 3],
        region: [usize; 3],
    ) -> Result<Arc<Event>> {
        let (place, extent) = image.region(origin, region)?;
        let (layout, mut pixel) = (image.image_layout()?, [0; 16]);
        layout.format.encode(color, &mut pixel);
        self.fill(image, place, extent, &pixel[..layout.pitch[0]])
    }

    fn fill(self, memory: &Memory, at: Place, extent: Extent, unit: &[u8]) -> Result<Arc<Event>> {
        self.check_owns(memory)?;
        let (allocation, runner) = (memory.allocation.clone(), self.runner_for(extent));
        let block = unit.repeat(extent[0].min(SHORT_TRANSFER).div_ceil(unit.len()).max(1));
        self.enqueue(runner, move || {
            if exit::allows_command(at.is_in_host()) {
                at.report_if_mapped(extent, true);
                for row in at.rows(extent) {
                    for start in (0..extent[0]).step_by(block.len()) {
                        let size = block.len().min(extent[0] - start);
                        allocation.storage.write(row + start, &block[..size]);
                    }
                }
                allocation.announce(MemoryEvent::WrittenByDevice(at.bounds(extent)));
            }
            Ok(CL_COMPLETE)
        })
    }

    /// The host and the device share their memory, so nothing moves.
    pub fn migrate(self, all: &[Arc<Memory>], flags: cl_mem_migration_flags) -> Result<Arc<Event>> {
        let unknown =
            flags & !(CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED);
        ensure!(unknown == 0, CL_INVALID_VALUE, "`flags` has the unknown bits {unknown:#x}");
        all.iter().try_for_each(|memory| self.check_owns(memory))?;
        self.enqueue(Runner::Caller, || Ok(CL_COMPLETE))
    }
}

impl Place {
    fn is_in_host(&self) -> bool {
        self.memory().is_none_or(|memory| memory.allocation.is_host_memory)
    }
}
