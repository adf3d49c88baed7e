//! The commands that read, write, copy, fill and migrate memory.

use std::sync::Arc;

use oclemu_image::Color;
use opencl_sys::*;

use super::flags::{FORBID_HOST_READ, FORBID_HOST_WRITE};
use super::region::Extent;
use super::{Endpoint, Memory, Rectangle};
use crate::checks::in_flight::{self, Access, Role};
use crate::checks::{self, unwritten};
use crate::command::{Action, Origin, Performed, Usage};
use crate::names::MEMORY_FLAGS;
use crate::tools::MemoryEvent;
use crate::{Event, Platform, Result, Submission, boundary, ensure, error};

const SAME_PITCHES: &str = "within one buffer, the row pitches and the slice pitches must be equal";

pub(crate) struct Transfer {
    pub from: Endpoint,
    pub to: Endpoint,
    is_blocking: bool,
}

pub(crate) struct Fill {
    pub at: Endpoint,
    pattern: Vec<u8>,
}

impl Memory {
    /// Drivers differ in whether they refuse this, so it is a finding as well as an error.
    pub(super) fn check_host_access(&self, reads: bool, writes: bool) -> Result<()> {
        let rules = [(reads, FORBID_HOST_READ, "reads"), (writes, FORBID_HOST_WRITE, "writes")];
        let broken = rules.into_iter().find(|&(does, flags, _)| does && self.flags & flags != 0);
        let Some((_, flags, verb)) = broken else { return Ok(()) };
        let flag = MEMORY_FLAGS.of_bits(self.flags & flags);
        let message = format!("the host {verb} a memory object that was made with {flag}");
        let help = "remove the flag, or go through a copy that the host may access";
        Platform::get().journal.misuse(&boundary::call_site(), &message, help);
        Err(error!(CL_INVALID_OPERATION, "{message}"))
    }
}

impl Submission {
    pub fn transfer(self, from: Endpoint, to: Endpoint) -> Result<Arc<Event>> {
        let (source, target) = (from.memory(), to.memory());
        source.into_iter().chain(target).try_for_each(|memory| self.check_owns(memory))?;
        match (source, target) {
            (Some(source), None) => source.check_host_access(true, false)?,
            (None, Some(target)) => target.check_host_access(false, true)?,
            _ => {}
        }
        let is_lent_to_itself = source.is_some() != target.is_some();
        let (from, to) = (self.queue.context.resolve(from)?, self.queue.context.resolve(to)?);
        if is_lent_to_itself && from.overlaps(&to) && from.rows() == to.rows() {
            return self.enqueue(Action::Nothing);
        }
        ensure!(!from.overlaps(&to), CL_MEM_COPY_OVERLAP, "the source and the destination overlap");
        let is_blocking = self.is_blocking;
        self.enqueue(Action::Transfer(Transfer { from, to, is_blocking }))
    }

    pub fn copy_rectangle(
        self,
        (source, from): (&Arc<Memory>, Rectangle),
        (target, to): (&Arc<Memory>, Rectangle),
        extent: Extent,
    ) -> Result<Arc<Event>> {
        let (from, to) = (from.in_buffer(source, extent)?, to.in_buffer(target, extent)?);
        let differences = (0..2).filter(|&axis| from.rows().pitch[axis] != to.rows().pitch[axis]);
        match differences.count() {
            _ if !Arc::ptr_eq(source, target) => {}
            0 => {}
            // OpenCL 1.2 refuses it only if both differ.
            1 => checks::tolerated("pitches", "CL_INVALID_VALUE", SAME_PITCHES).report(),
            _ => return Err(error!(CL_INVALID_VALUE, "{SAME_PITCHES}")),
        }
        self.transfer(from, to)
    }

    pub fn copy_image(
        self,
        (source, from): (&Arc<Memory>, [usize; 3]),
        (target, to): (&Arc<Memory>, [usize; 3]),
        region: [usize; 3],
    ) -> Result<Arc<Event>> {
        let is_same = source.image_layout()?.format == target.image_layout()?.format;
        ensure!(is_same, CL_IMAGE_FORMAT_MISMATCH, "the two images have different formats");
        self.transfer(source.region(from, region)?, target.region(to, region)?)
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
        self.fill(place, pattern)
    }

    /// `read_color` gets the number of values that the host has to give.
    pub fn fill_image(
        self,
        image: &Arc<Memory>,
        read_color: impl FnOnce(usize) -> Result<Vec<u32>>,
        origin: [usize; 3],
        region: [usize; 3],
    ) -> Result<Arc<Event>> {
        let place = image.region(origin, region)?;
        let (layout, mut pixel) = (image.image_layout()?, [0; 16]);
        let mut color = Color::default();
        let count = if layout.format.order == CL_DEPTH { 1 } else { color.len() };
        color[..count].copy_from_slice(&read_color(count)?);
        layout.format.encode(color, &mut pixel);
        self.fill(place, &pixel[..layout.pitch[0]])
    }

    pub(super) fn fill(self, at: Endpoint, pattern: &[u8]) -> Result<Arc<Event>> {
        at.memory().into_iter().try_for_each(|memory| self.check_owns(memory))?;
        self.enqueue(Action::Fill(Fill { at, pattern: pattern.into() }))
    }

    /// The host and the device share their memory, so nothing moves.
    pub fn migrate(self, all: &[Arc<Memory>], flags: cl_mem_migration_flags) -> Result<Arc<Event>> {
        let unknown =
            flags & !(CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED);
        ensure!(unknown == 0, CL_INVALID_VALUE, "`flags` has the unknown bits {unknown:#x}");
        all.iter().try_for_each(|memory| self.check_owns(memory))?;
        self.enqueue(Action::Nothing)
    }
}

impl Endpoint {
    /// Runs `work`, which reads or writes this block, and reports a mapping that it disturbs.
    fn while_unmapped(&self, writes: bool, work: impl FnOnce()) {
        let Self::Device(memory, rows) = self else { return work() };
        let conflicts = memory.allocation.conflicts(*rows, writes);
        work();
        if let Some(conflict) = conflicts.iter().max_by_key(|conflict| conflict.is_for_writing) {
            if writes {
                memory.allocation.refresh_mappings(*rows);
            }
            let verb = if writes { "writes" } else { "reads" };
            Platform::get().journal.misuse(
                &conflict.mapped_at,
                &format!("a command {verb} a region that is still mapped from here"),
                "enqueue clEnqueueUnmapMemObject before that command",
            );
        }
    }
}

impl Transfer {
    /// Whether it is between lent memory and the object that it was lent to, which moves nothing.
    fn is_in_place(&self) -> bool {
        let addresses = |end: &Endpoint| {
            end.rows().shifted(end.allocation().map_or(0, |it| it.storage.as_ptr().addr()))
        };
        addresses(&self.from).first_shared(&addresses(&self.to)).is_some()
    }

    /// For one that does not block.
    pub fn watch(&self, origin: &Arc<Origin>) {
        if self.is_in_place() {
            return;
        }
        if let Endpoint::Host(block) = self.from {
            in_flight::watch(origin, block, Role::Source);
        } else if let Endpoint::Host(block) = self.to {
            in_flight::watch(origin, block, Role::target());
        }
    }

    pub fn perform(&self, origin: &Arc<Origin>) -> Performed {
        let Self { from, to, .. } = self;
        for (end, noun) in [(from, "source"), (to, "target")] {
            if let Endpoint::Host(block) = end
                && !(self.is_blocking || crate::exit::is_under_way() || block.is_mapped())
            {
                in_flight::freed(origin, noun).report();
                return Performed::failure(CL_OUT_OF_RESOURCES);
            }
        }
        from.while_unmapped(false, || to.while_unmapped(true, || self.copy(origin)));
        match (from, to) {
            (Endpoint::Device(memory, rows), Endpoint::Host(_)) => {
                unwritten::check(origin, memory, *rows, false);
            }
            (Endpoint::Host(_), Endpoint::Device(memory, _)) => {
                *memory.allocation.uploaded_at.lock() = Some(origin.site.clone());
            }
            _ => {}
        }
        let read = Usage::reading(from.allocation(), from.rows());
        Performed::success(vec![read, Usage::writing(to.allocation(), to.rows())])
    }

    fn copy(&self, origin: &Arc<Origin>) {
        if let (Endpoint::Device(memory, rows), Endpoint::Host(block)) = (&self.from, &self.to)
            && !self.is_blocking
            && in_flight::hold_result(origin, *block, || memory.allocation.read(rows))
        {
            return memory.allocation.announce(MemoryEvent::Downloaded(rows.bounds()));
        }
        let _accesses = [(&self.from, false), (&self.to, true)].map(|(end, writes)| match end {
            Endpoint::Host(block) => Some(Access::begin(origin, *block, writes)),
            Endpoint::Device(..) => None,
        });
        boundary::idle(|| self.from.copy_to(&self.to));
    }
}

impl Fill {
    pub fn perform(&self, origin: &Arc<Origin>) -> Performed {
        const LONGEST_BLOCK: usize = 64 << 10;
        let (Self { at, pattern }, rows) = (self, self.at.rows().merged());
        let block =
            pattern.repeat(rows.extent[0].min(LONGEST_BLOCK).div_ceil(pattern.len()).max(1));
        let allocation = match at {
            Endpoint::Device(memory, _) => &memory.allocation,
            Endpoint::Host(host) => {
                let _access = Access::begin(origin, *host, true);
                for start in (0..host.bytes()).step_by(block.len()) {
                    host.part(start..host.bytes().min(start + block.len())).write(&block);
                }
                return Performed::success(vec![Usage::writing(None, rows)]);
            }
        };
        at.while_unmapped(true, || {
            for row in rows.iter() {
                for start in row.clone().step_by(block.len()) {
                    allocation.storage.write(start, &block[..block.len().min(row.end - start)]);
                }
            }
        });
        allocation.announce(MemoryEvent::WrittenByDevice(rows.bounds()));
        *allocation.uploaded_at.lock() = Some(origin.site.clone());
        Performed::success(vec![Usage::writing(Some(allocation), rows)])
    }
}
