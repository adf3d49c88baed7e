//! The commands that map and unmap, and the misuse of a mapping.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use oclemu_interp::Kind;
use oclemu_order::Rows;
use opencl_sys::*;

use super::mappings::{MapKey, Mapping, WRITING};
use super::{Allocation, Endpoint, Memory};
use crate::checks::in_flight::{self, Access, Role};
use crate::checks::{self, Fault, is_on, unwritten};
use crate::command::{Action, Origin, Performed, Usage};
use crate::names::MAP_FLAGS;
use crate::tools::MemoryEvent;
use crate::{Event, HostStack, Platform, Result, Submission, boundary, ensure, error};

/// A mapping that forbids the device to write a region, and perhaps to read it too.
pub(crate) struct Conflict {
    pub is_for_writing: bool,
    pub mapped_at: HostStack,
    pub rows: Rows,
}

pub(super) fn check_request(size: usize, flags: cl_map_flags) -> Result<()> {
    ensure!(size > 0, CL_INVALID_VALUE, "`size` is 0");
    ensure!(
        flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0 || flags == CL_MAP_WRITE_INVALIDATE_REGION,
        CL_INVALID_VALUE,
        "`map_flags` may not be {}",
        MAP_FLAGS.of_bits(flags)
    );
    Ok(())
}

impl Submission {
    /// Gives the mapped address too.
    pub fn map(self, at: Endpoint, flags: cl_map_flags) -> Result<(Arc<Event>, usize)> {
        let Endpoint::Device(memory, rows) = at else {
            unreachable!("only memory objects are mapped")
        };
        self.check_owns(&memory)?;
        check_request(rows.bytes(), flags)?;
        memory.check_host_access(flags & CL_MAP_READ != 0, flags & WRITING != 0)?;
        let flags = if flags == 0 { CL_MAP_READ | CL_MAP_WRITE } else { flags };
        let (key, address) = memory.open_mapping(rows, flags);
        let event = self.enqueue(Action::Map(memory.clone(), key)).inspect_err(|_| {
            memory.map_count.fetch_sub(1, Relaxed);
            memory.allocation.mappings.lock().close(key, None);
        });
        Ok((event?, address))
    }

    pub fn unmap(self, memory: Arc<Memory>, address: usize) -> Result<Arc<Event>> {
        self.check_owns(&memory)?;
        let mut mappings = memory.allocation.mappings.lock();
        let (key, mapping) = mappings.find(&memory, address).ok_or_else(|| {
            error!(
                CL_INVALID_VALUE,
                "{address:#x} is not the start of a mapping that is still open"
            )
        })?;
        mapping.is_unmap_enqueued = true;
        drop(mappings);
        memory.map_count.fetch_sub(1, Relaxed);
        self.enqueue(Action::Unmap(memory, key))
    }
}

impl Memory {
    fn open_mapping(&self, rows: Rows, flags: cl_map_flags) -> (MapKey, usize) {
        let (allocation, site) = (&self.allocation, boundary::call_site());
        let wants_window = || {
            // Each page is faulted in and copied twice, and the whole window is looked over.
            let cost = (128 << 10) + 8 * rows.bytes() + allocation.storage.len() / 64;
            allocation.loan.is_none()
                && is_on(Kind::MappedPointer)
                && checks::affords_at(&site, cost)
        };
        let mut mappings = allocation.mappings.lock();
        let fault = mappings.check_window();
        let is_rival =
            |it: &&mut Mapping| !it.is_unmap_enqueued && (it.flags | flags) & WRITING != 0;
        let rival = mappings.overlapping(rows).find(is_rival).map(|it| it.mapped_at.clone());
        let opened =
            mappings.open((self, &allocation.storage), rows, (flags, site.clone()), wants_window);
        drop(mappings);
        self.map_count.fetch_add(1, Relaxed);
        allocation.note_exposed();
        fault.into_iter().for_each(Fault::report);
        if let Some(rival) = rival {
            let reason =
                "the region overlaps one that is still mapped, and one of the two is for writing";
            checks::tolerated("overlapping-maps", "CL_INVALID_OPERATION", reason)
                .with_call(&rival, "the other is mapped here")
                .report();
        }
        opened
    }
}

impl Allocation {
    /// For a map that does not block.
    pub(crate) fn watch_mapping(self: &Arc<Self>, key: MapKey, origin: &Arc<Origin>) {
        let mut mappings = self.mappings.lock();
        let is_in_window = mappings.window_of_one().is_some();
        let Some(block) = mappings.get(key).map(|mapping| mapping.block) else { return };
        drop(mappings);
        if is_in_window {
            let role = Role::Mapping { allocation: Arc::downgrade(self), key, is_due: false };
            return in_flight::watch(origin, block, role);
        }
        let access = Access::begin(origin, block, true);
        if let Some(mapping) = self.mappings.lock().get(key) {
            mapping.until_mapped = Some(access);
        }
    }

    /// When the host has waited for such a map. What it has written too early is kept.
    pub(crate) fn check_untouched(&self, key: MapKey, origin: &Arc<Origin>) -> Option<Fault> {
        let mut mappings = self.mappings.lock();
        mappings.window_of_one().filter(|window| window.is_touched())?;
        let mapping = mappings.get(key)?;
        mapping.is_filled = mapping.flags == CL_MAP_WRITE_INVALIDATE_REGION;
        let message = format!(
            "the host uses the pointer from a non-blocking {origin} before it has waited for it"
        );
        let help = "wait for the map's event first, or make the call blocking";
        Some(Fault::of(Kind::InFlight, "mapped-pointer", origin, message).help(help))
    }

    pub(crate) fn map(
        self: &Arc<Self>,
        memory: &Memory,
        key: MapKey,
        origin: &Arc<Origin>,
    ) -> Performed {
        let mut mappings = self.mappings.lock();
        let Some(mapping) = mappings.get(key) else { return Performed::success(Vec::new()) };
        let (rows, block, flags) = (mapping.rows, mapping.block, mapping.flags);
        mapping.origin = Some(origin.clone());
        let _access = mapping.until_mapped.take();
        mapping.is_staging = self.storage.first_unset(rows.offset..rows.offset + 1).is_some();
        drop(mappings);
        if flags == CL_MAP_READ {
            unwritten::check(origin, memory, rows, true);
        }
        if flags != CL_MAP_WRITE_INVALIDATE_REGION {
            self.announce(MemoryEvent::Downloaded(rows.bounds()));
        }
        if !in_flight::hold_mapping(origin) {
            let _access = Access::begin(origin, block, true);
            self.fill_mapping(key);
        }
        let usage = if flags & WRITING != 0 { Usage::writing } else { Usage::reading };
        Performed::success(vec![usage(Some(self), rows)])
    }

    /// Gives the host the mapped bytes.
    pub(crate) fn fill_mapping(&self, key: MapKey) {
        let mut mappings = self.mappings.lock();
        let Some(&mut Mapping { rows, block, flags, is_filled, .. }) = mappings.get(key) else {
            return;
        };
        let mut has_writer = flags & WRITING != 0;
        let mut is_shown = is_filled;
        for other in mappings.overlapping(rows).filter(|other| other.is_filled) {
            if other.has_hosts_bytes() {
                other.block.upload(&self.storage, &other.rows);
            }
            has_writer |= other.is_for_writing();
            is_shown |= other.rows == rows;
            other.checksum = other.checksum.filter(|_| flags & WRITING == 0);
        }
        // Programs do write only some of what they have invalidated, and most drivers keep the rest.
        if !is_shown && !self.is_blank.load(Relaxed) {
            block.download(&self.storage, &rows);
        }
        mappings.window_of_one().inspect(|window| window.set_fences(&rows.bounds()));
        let Some(mapping) = mappings.get(key) else { return };
        mapping.is_filled = true;
        if !has_writer && !mapping.is_staging && is_on(Kind::Api) {
            mapping.checksum = Some(block.checksum());
        }
    }

    pub(crate) fn unmap(self: &Arc<Self>, key: MapKey, origin: &Arc<Origin>) -> Performed {
        let found = self.mappings.lock().get(key).map(|it| (it.block, it.until_mapped.take()));
        let Some((block, _)) = found else { return Performed::success(Vec::new()) };
        let _access = Access::begin(origin, block, true);
        let mut mappings = self.mappings.lock();
        let Some(mapping) = mappings.get(key) else { return Performed::success(Vec::new()) };
        let (rows, mapped_at, is_filled) =
            (mapping.rows, mapping.mapped_at.clone(), mapping.is_filled);
        let is_changed = mapping.checksum.is_some_and(|before| before != block.checksum());
        let is_written = mapping.is_for_writing();
        if is_changed || (mapping.has_hosts_bytes() && is_written) {
            block.upload(&self.storage, &rows);
            self.announce(MemoryEvent::Uploaded(rows.bounds()));
            *self.uploaded_at.lock() = Some(origin.site.clone());
        } else if mapping.has_hosts_bytes() {
            block.upload_unmarked(&self.storage, &rows);
            self.is_blank.store(false, Relaxed);
        }
        let strayed = mappings
            .window_of_one()
            .filter(|_| is_filled)
            .and_then(|it| it.check_fences(&rows.bounds()));
        mappings.close(key, Some(origin));
        drop(mappings);
        if is_changed {
            Platform::get().journal.misuse(
                &mapped_at,
                "the host wrote to a region that it had mapped only for reading",
                "map it with CL_MAP_WRITE, or a device with its own memory drops the changes",
            );
        }
        if let Some(side) = strayed {
            let message = format!(
                "the host goes {side} of the {} bytes that are mapped here",
                rows.bounds().len()
            );
            Fault::new(Kind::MappedPointer, "outside", mapped_at, message)
                .with_command(origin)
                .help("the pointer is to the first mapped byte, and the offset and the size are in bytes")
                .report();
        }
        let usage = if is_written { Usage::writing } else { Usage::reading };
        Performed::success(vec![usage(Some(self), rows)])
    }

    /// Before a command that uses this allocation.
    pub(crate) fn check_window(&self) {
        let fault = self.mappings.lock().glance_at_window();
        fault.into_iter().for_each(Fault::report);
    }

    /// Whether some of these rows are mapped once the commands enqueued so far have run.
    pub(super) fn will_be_mapped(&self, rows: Rows) -> bool {
        self.mappings.lock().overlapping(rows).any(|mapping| !mapping.is_unmap_enqueued)
    }

    pub(crate) fn is_mapped_for_writing(&self, offset: usize) -> bool {
        self.mappings.lock().overlapping((offset..offset + 1).into()).any(|it| it.is_for_writing())
    }

    /// The active mappings that a command on these rows may disturb. It is given what the host has
    /// written there, as on a device that shares its memory, so that a faulty program still works.
    pub(crate) fn conflicts(&self, rows: Rows, may_write: bool) -> Vec<Conflict> {
        let mut mappings = self.mappings.lock();
        if mappings.is_empty() {
            return Vec::new();
        }
        let active = mappings.overlapping(rows).filter(|mapping| mapping.origin.is_some());
        let conflicts = active.filter_map(|mapping| {
            if mapping.has_hosts_bytes() {
                mapping.block.upload(&self.storage, &mapping.rows);
            }
            let Mapping { rows, mapped_at, .. } = &*mapping;
            let is_for_writing = mapping.is_for_writing();
            (may_write || is_for_writing).then(|| Conflict {
                is_for_writing,
                mapped_at: mapped_at.clone(),
                rows: *rows,
            })
        });
        conflicts.collect()
    }

    /// After a command has written mapped rows. The change is not blamed on the host.
    pub(crate) fn refresh_mappings(&self, rows: Rows) {
        for mapping in self.mappings.lock().overlapping(rows).filter(|mapping| mapping.is_filled) {
            mapping.block.download(&self.storage, &mapping.rows);
            mapping.checksum = None;
        }
    }
}
