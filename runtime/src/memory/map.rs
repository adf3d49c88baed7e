//! Mapping, and its misuse.
//!
//! A mapping is a pointer into the object's own bytes, so misuse does no harm here. On a device
//! with separate memory it gives stale data, which is why it is reported.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use oclemu_interp::{Kind, Storage};
use opencl_sys::*;

use super::region::{Extent, rows_overlap};
use super::{Allocation, Memory, Place};
use crate::names::MAP_FLAGS;
use crate::queue::Runner;
use crate::tools::MemoryEvent;
use crate::{Event, HostStack, Platform, Result, Submission, ensure, error};

const WRITING: cl_map_flags = CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION;

static MAPPINGS: AtomicU64 = AtomicU64::new(0);

pub(super) struct Mapping {
    number: u64,
    /// The address of the memory object. A reference would keep it alive.
    owner: usize,
    /// The offset of each row in the allocation.
    rows: Vec<usize>,
    width: usize,
    flags: cl_map_flags,
    mapped_at: HostStack,
    /// The map command has run, and the unmap command has not.
    is_active: bool,
    is_unmap_enqueued: bool,
    /// Of a region that nothing may change while it is mapped.
    checksum: Option<u32>,
}

/// A mapping that forbids the device to write a region, and perhaps to read it too.
pub(crate) struct Conflict {
    pub is_for_writing: bool,
    pub mapped_at: HostStack,
    /// In the allocation.
    pub range: Range<usize>,
}

impl Mapping {
    fn is_for_writing(&self) -> bool {
        self.flags & WRITING != 0
    }

    fn bounds(&self) -> Range<usize> {
        self.rows[0]..self.rows[self.rows.len() - 1] + self.width
    }

    fn checksum(&self, storage: &Storage) -> u32 {
        let (mut hasher, mut block) = (crc32fast::Hasher::new(), vec![0; self.width.min(1 << 16)]);
        for &row in &self.rows {
            for start in (0..self.width).step_by(block.len()) {
                let size = block.len().min(self.width - start);
                storage.read(row + start, &mut block[..size]);
                hasher.update(&block[..size]);
            }
        }
        hasher.finalize()
    }

    fn is_open_on(&self, memory: &Memory) -> bool {
        self.owner == std::ptr::from_ref(memory).addr() && !self.is_unmap_enqueued
    }
}

impl Allocation {
    fn activate(&self, number: u64) {
        let mut mappings = self.mappings.lock();
        let has_writer = mappings.iter().any(Mapping::is_for_writing);
        mappings.iter_mut().filter(|_| has_writer).for_each(|other| other.checksum = None);
        let Some(mapping) = mappings.iter_mut().find(|it| it.number == number) else { return };
        mapping.is_active = true;
        if mapping.is_for_writing() {
            mapping.rows.iter().for_each(|&row| self.storage.mark_set(row..row + mapping.width));
        } else if !has_writer && Platform::get().checks(Kind::Api) && !self.is_staging(mapping) {
            mapping.checksum = Some(mapping.checksum(&self.storage));
        }
        if mapping.flags & CL_MAP_WRITE_INVALIDATE_REGION == 0 {
            self.announce(MemoryEvent::Downloaded(mapping.bounds()));
        }
    }

    /// Programs map a fresh buffer for reading only to get pinned memory that transfers then fill.
    fn is_staging(&self, mapping: &Mapping) -> bool {
        let start = mapping.rows[0];
        self.storage.first_unset(start..start + 1).is_some()
    }

    fn take_mapping(&self, number: u64) -> Option<Mapping> {
        self.mappings.lock().extract_if(.., |mapping| mapping.number == number).next()
    }

    fn deactivate(&self, number: u64) {
        let Some(mapping) = self.take_mapping(number) else { return };
        if mapping.is_for_writing() {
            self.announce(MemoryEvent::Uploaded(mapping.bounds()));
        } else if mapping.checksum.is_some_and(|before| before != mapping.checksum(&self.storage)) {
            Platform::get().journal.misuse(
                &mapping.mapped_at,
                "the host wrote to a region that it had mapped only for reading",
                "map it with CL_MAP_WRITE, or a device with its own memory drops the changes",
            );
        }
    }

    /// The active mapping, one for writing first, that shares a byte with these rows. If the device
    /// may write them, a later change is no longer blamed on the host.
    fn conflict<Rows: Iterator<Item = usize>>(
        &self,
        rows: impl Fn() -> Rows,
        width: usize,
        may_write: bool,
    ) -> Option<Conflict> {
        let mut mappings = self.mappings.lock();
        let touched = mappings.iter_mut().filter(|mapping| {
            mapping.is_active
                && (may_write || mapping.is_for_writing())
                && rows_overlap(rows(), width, mapping.rows.iter().copied(), mapping.width)
        });
        let conflicts = touched.map(|mapping| {
            mapping.checksum = None;
            Conflict {
                is_for_writing: mapping.is_for_writing(),
                mapped_at: mapping.mapped_at.clone(),
                range: mapping.bounds(),
            }
        });
        conflicts.max_by_key(|conflict| conflict.is_for_writing)
    }
}

impl Memory {
    pub(super) fn map_count(&self) -> cl_uint {
        self.allocation.mappings.lock().iter().filter(|it| it.is_open_on(self)).count() as cl_uint
    }

    /// The mapping that stands in the way of a kernel that is given this object.
    pub(crate) fn conflict(&self, may_write: bool) -> Option<Conflict> {
        self.allocation.conflict(|| std::iter::once(self.range.start), self.range.len(), may_write)
    }
}

impl Place {
    /// For a transfer that is about to read or write this block.
    pub(super) fn report_if_mapped(&self, extent: Extent, writes: bool) {
        let conflict = |memory: &Arc<Memory>| {
            memory.allocation.conflict(|| self.rows(extent), extent[0], writes)
        };
        if let Some(conflict) = self.memory().and_then(conflict) {
            let verb = if writes { "writes" } else { "reads" };
            Platform::get().journal.misuse(
                &conflict.mapped_at,
                &format!("a command {verb} a region that is still mapped from here"),
                "enqueue clEnqueueUnmapMemObject before that command",
            );
        }
    }
}

impl Submission {
    /// Gives the mapped address too.
    pub fn map(
        self,
        at: Place,
        extent: Extent,
        flags: cl_map_flags,
    ) -> Result<(Arc<Event>, usize)> {
        let memory = at.memory().expect("only memory objects are mapped").clone();
        self.check_owns(&memory)?;
        ensure!(extent[0] > 0, CL_INVALID_VALUE, "`size` is 0");
        ensure!(
            flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0 || flags == CL_MAP_WRITE_INVALIDATE_REGION,
            CL_INVALID_VALUE,
            "`map_flags` may not be {}",
            MAP_FLAGS.of_bits(flags)
        );
        memory.check_host_access(flags & CL_MAP_READ != 0, flags & WRITING != 0)?;
        let (allocation, number) = (memory.allocation.clone(), MAPPINGS.fetch_add(1, Relaxed));
        let address = memory.address(at.offset - memory.range.start);
        let mapped_at = HostStack::capture();
        allocation.mappings.lock().push(Mapping {
            number,
            owner: Arc::as_ptr(&memory).addr(),
            rows: at.rows(extent).collect(),
            width: extent[0],
            flags: if flags == 0 { CL_MAP_READ | CL_MAP_WRITE } else { flags },
            mapped_at,
            is_active: false,
            is_unmap_enqueued: false,
            checksum: None,
        });
        let event = self.enqueue(Runner::Caller, move || {
            if !crate::exit::is_under_way() {
                memory.allocation.activate(number);
            }
            Ok(CL_COMPLETE)
        });
        Ok((event.inspect_err(|_| drop(allocation.take_mapping(number)))?, address))
    }

    pub fn unmap(self, memory: Arc<Memory>, address: usize) -> Result<Arc<Event>> {
        self.check_owns(&memory)?;
        let offset = address.wrapping_sub(memory.allocation.storage.as_ptr().addr());
        let mut mappings = memory.allocation.mappings.lock();
        let mapping = mappings.iter_mut().find(|it| it.is_open_on(&memory) && it.rows[0] == offset);
        let mapping = mapping.ok_or_else(|| {
            error!(CL_INVALID_VALUE, "`mapped_ptr` is not a mapping of `memobj` that is still open")
        })?;
        mapping.is_unmap_enqueued = true;
        let number = mapping.number;
        drop(mappings);
        self.enqueue(Runner::Caller, move || {
            if crate::exit::allows_command(memory.allocation.is_host_memory) {
                memory.allocation.deactivate(number);
            }
            Ok(CL_COMPLETE)
        })
    }
}
