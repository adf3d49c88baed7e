//! The commands on shared virtual memory.

use std::sync::Arc;

use opencl_sys::*;

use super::{Endpoint, Grain, HostPointer, Memory, shared};
use crate::command::{Action, Origin, Performed, Usage};
use crate::{Event, Result, Submission, ensure, error};

impl Submission {
    fn shared(&self, address: usize, size: usize) -> Result<Endpoint> {
        let found = self.queue.context.shared_span(address, size)?;
        let unknown = || error!(CL_INVALID_VALUE, "{address:#x} is not in a shared allocation");
        found.map(|(memory, rows)| Endpoint::Device(memory, rows)).ok_or_else(unknown)
    }

    /// Either end may be the host's own memory.
    pub fn copy_shared(
        self,
        from: HostPointer,
        to: HostPointer,
        size: usize,
    ) -> Result<Arc<Event>> {
        ensure!(from.holds(size) && to.holds(size), CL_INVALID_VALUE, "no memory has {size} bytes");
        self.transfer(Endpoint::host(from, size), Endpoint::host(to, size))
    }

    pub fn fill_shared(self, at: HostPointer, pattern: &[u8], size: usize) -> Result<Arc<Event>> {
        ensure!(at.holds(size), CL_INVALID_VALUE, "no memory has {size} bytes");
        let unit = pattern.len();
        ensure!(
            at.address().is_multiple_of(unit) && size.is_multiple_of(unit),
            CL_INVALID_VALUE,
            "the pointer and `size` ({size}) must be multiples of `pattern_size` ({unit})"
        );
        let at = self.queue.context.resolve(Endpoint::host(at, size))?;
        self.fill(at, pattern)
    }

    pub fn map_shared(
        self,
        address: usize,
        size: usize,
        flags: cl_map_flags,
    ) -> Result<Arc<Event>> {
        super::map::check_request(size, flags)?;
        let at = self.shared(address, size)?;
        match at.allocation().and_then(|allocation| allocation.shared) {
            Some((Grain::Coarse, _)) => self.map(at, flags).map(|(event, _)| event),
            _ => self.enqueue(Action::Nothing),
        }
    }

    pub fn unmap_shared(self, address: usize) -> Result<Arc<Event>> {
        let at = self.shared(address, 0)?;
        match at.memory().filter(|it| matches!(it.allocation.shared, Some((Grain::Coarse, _)))) {
            Some(memory) => self.unmap(memory.clone(), address),
            None => self.enqueue(Action::Nothing),
        }
    }

    /// For a migration or advice. There is one memory, so neither has any effect.
    pub fn migrate_shared(
        self,
        ranges: &[(usize, usize)],
        flags: cl_mem_migration_flags,
    ) -> Result<Arc<Event>> {
        ranges.iter().try_for_each(|&(address, size)| self.shared(address, size).map(drop))?;
        self.migrate(&[], flags)
    }

    pub fn free_shared(self, addresses: &[usize]) -> Result<Arc<Event>> {
        let addresses = addresses.iter().filter(|&&address| address != 0);
        let memories = addresses.map(|&address| self.queue.context.allocation_at(address));
        let memories = memories.collect::<Result<_>>()?;
        self.enqueue(Action::Free(memories))
    }
}

/// It counts as a write of each, so that a command which nothing orders before it is found.
pub(crate) fn perform_free(memories: &[Arc<Memory>], origin: &Origin) -> Performed {
    let free = |memory: &Arc<Memory>| {
        shared::free(memory.allocation.host_address().unwrap_or(0), origin.site.clone());
        Usage::writing(Some(&memory.allocation), memory.range.clone().into())
    };
    Performed::success(memories.iter().map(free).collect())
}
