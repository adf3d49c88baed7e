//! The open mappings of one allocation.
//!
//! While checks can afford it, the host gets a pointer into a [`Window`], and bytes are copied at
//! the map and the unmap. Otherwise it gets a pointer to the allocation's own bytes.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use oclemu_interp::Storage;
use oclemu_order::Rows;
use opencl_sys::*;

use super::window::{Shared, Window};
use super::{HostBlock, HostPointer};
use crate::checks::in_flight::Access;
use crate::checks::{self, Fault};
use crate::command::Origin;
use crate::{HostStack, Memory};

pub(super) const WRITING: cl_map_flags = CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION;
/// A look at a closed window costs a system call, so only so many commands take one.
const LOOKS_AFTER_CLOSING: u8 = 4;

/// The offset of a mapping's first byte, and a number that no other has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct MapKey(usize, u64);

#[derive(Default)]
pub(super) struct Mappings {
    open: BTreeMap<MapKey, Mapping>,
    count: u64,
    /// No open mapping spans more.
    widest: usize,
    pub window: Option<Window>,
    /// Whether the mappings that are open lie in the window.
    uses_window: bool,
    /// Whether there has been only one since none was open.
    is_alone: bool,
    looks_left: u8,
}

pub(super) struct Mapping {
    /// The address of the memory object. A reference would keep it alive.
    owner: usize,
    pub rows: Rows,
    /// Where the host sees them.
    pub block: HostBlock,
    pub flags: cl_map_flags,
    pub mapped_at: HostStack,
    /// The map command, once it has run.
    pub origin: Option<Arc<Origin>>,
    /// Earlier commands may change what the pointer leads to, so no transfer through it is watched.
    /// Drop it only with the mappings unlocked.
    pub until_mapped: Option<Access>,
    /// Whether the host has been given the bytes.
    pub is_filled: bool,
    /// It is for reading, but of fresh bytes. Programs do that to get pinned memory for transfers.
    pub is_staging: bool,
    pub is_unmap_enqueued: bool,
    /// Of a region that nothing may change while it is mapped.
    pub checksum: Option<u32>,
}

impl Mapping {
    pub fn is_for_writing(&self) -> bool {
        self.flags & WRITING != 0
    }

    /// Whether what the host writes there is meant for the device.
    pub fn has_hosts_bytes(&self) -> bool {
        self.is_filled && (self.is_for_writing() || self.is_staging)
    }
}

impl Mappings {
    pub fn with_window(window: Option<Window>) -> Self {
        Self { window, ..Self::default() }
    }

    fn shared(&mut self) -> Option<&mut Shared> {
        self.window.as_mut()?.shared.as_mut()
    }

    pub fn note_freed(&mut self, at: HostStack) {
        if let Some(shared) = self.shared() {
            shared.freed_at = Some(at);
        }
    }

    /// `wants_window` is asked if no mapping is open.
    pub fn open(
        &mut self,
        (memory, storage): (&Memory, &Storage),
        rows: Rows,
        (flags, mapped_at): (cl_map_flags, HostStack),
        wants_window: impl FnOnce() -> bool,
    ) -> (MapKey, usize) {
        self.is_alone = self.open.is_empty();
        if self.is_alone {
            self.uses_window = self.shared().map_or_else(wants_window, |it| !it.is_direct);
            if self.uses_window && self.window.is_none() {
                self.window = Window::new(storage.len());
            }
            self.widest = 0;
        }
        let block = match self.window.as_mut().filter(|_| self.uses_window) {
            Some(window) => {
                window.open();
                window.block(rows)
            }
            // SAFETY: the rows lie in the storage, which outlasts its mappings.
            None => unsafe { HostPointer::new(storage.as_ptr()) }.expect("not null").block(rows),
        };
        (self.count, self.widest) = (self.count + 1, self.widest.max(rows.bounds().len()));
        let key = MapKey(rows.offset, self.count);
        let mapping = Mapping {
            owner: std::ptr::from_ref(memory).addr(),
            rows,
            block,
            flags,
            mapped_at,
            origin: None,
            until_mapped: None,
            is_filled: false,
            is_staging: false,
            is_unmap_enqueued: false,
            checksum: None,
        };
        self.open.insert(key, mapping);
        (key, block.offset)
    }

    pub fn get(&mut self, key: MapKey) -> Option<&mut Mapping> {
        self.open.get_mut(&key)
    }

    /// `unmap` is absent if the mapping was never given to the host.
    pub fn close(&mut self, key: MapKey, unmap: Option<&Arc<Origin>>) {
        let map = self.open.remove(&key).and_then(|mapping| mapping.origin);
        if let Some(window) =
            self.window.as_mut().filter(|_| self.uses_window && self.open.is_empty())
        {
            window.close(map.zip(unmap.cloned()).map(Into::into));
            self.looks_left = LOOKS_AFTER_CLOSING;
        }
    }

    /// The mapping of this object whose pointer the host is giving back.
    pub fn find(&mut self, memory: &Memory, address: usize) -> Option<(MapKey, &mut Mapping)> {
        let (&MapKey(first, _), any) = self.open.first_key_value()?;
        let offset = address.wrapping_sub(any.block.offset - first);
        let candidates = self.open.range_mut(MapKey(offset, 0)..=MapKey(offset, u64::MAX));
        let owner = std::ptr::from_ref(memory).addr();
        candidates
            .map(|(key, it)| (*key, it))
            .find(|(_, it)| it.owner == owner && !it.is_unmap_enqueued)
    }

    /// Those that share a byte with these rows.
    pub fn overlapping(&mut self, rows: Rows) -> impl Iterator<Item = &mut Mapping> {
        let Range { start, end } = rows.bounds();
        let near =
            self.open.range_mut(MapKey(start.saturating_sub(self.widest), 0)..MapKey(end, 0));
        near.map(|(_, it)| it).filter(move |it| it.rows.first_shared(&rows).is_some())
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// The window, if there has been only one mapping in it since it was last closed.
    pub fn window_of_one(&self) -> Option<&Window> {
        self.window.as_ref().filter(|_| self.uses_window && self.is_alone)
    }

    pub fn check_window(&mut self) -> Option<Fault> {
        self.window.as_mut()?.check_closed()
    }

    /// As [`Self::check_window`], for the commands that come soon after an unmap, or that use shared
    /// virtual memory.
    pub fn glance_at_window(&mut self) -> Option<Fault> {
        let window = self.window.as_ref()?;
        if window
            .shared
            .as_ref()
            .is_none_or(|it| it.is_direct || !checks::affords(None, window.len() / 64))
        {
            self.looks_left = self.looks_left.checked_sub(1)?;
        }
        self.check_window()
    }

    pub fn retire_window(&mut self) {
        if let Some(window) = self.window.take() {
            window.retire(self.open.values().find_map(|mapping| mapping.origin.clone()));
        }
    }
}
