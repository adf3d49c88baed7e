//! Shared virtual memory, and Intel's unified shared memory: allocations that the host and kernels
//! reach by the same addresses.
//!
//! Each is a buffer that the host has no handle for, so the commands on buffers serve it too.

use std::collections::BTreeMap;
use std::sync::Arc;

use oclemu_interp::{Kind, SharedAllocation};
use oclemu_order::Rows;
use opencl_sys::*;
use parking_lot::Mutex;

use super::allocation::Backing;
use super::{Allocation, Endpoint, Memory, check_allocation_size, flags};
use crate::checks::{self, Fault, ordering};
use crate::command::Origin;
use crate::device::LogicalDevice;
use crate::{Context, Error, HostStack, Info, Properties, Result, boundary, ensure, error, system};

/// A launch learns of so many allocations that it was not told of, to name them in its findings.
const MOST_UNLISTED: usize = 1024;

/// By their addresses. One that is freed stays for as long as its addresses are not used again.
static SHARED: Mutex<BTreeMap<usize, Entry>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grain {
    Coarse,
    Fine,
    FineWithAtomics,
    /// The three types of unified shared memory.
    Host,
    Device,
    Shared,
}

#[derive(Clone)]
struct Entry {
    size: usize,
    grain: Grain,
    /// `CL_MEM_ALLOC_FLAGS_INTEL`.
    unified_flags: u64,
    device: Option<LogicalDevice>,
    created_at: HostStack,
    /// Or else where it was freed.
    memory: std::result::Result<Arc<Memory>, HostStack>,
    /// The last command of each queue that was given it.
    users: Vec<Arc<Origin>>,
}

impl Entry {
    fn for_launch(&self, address: usize, is_listed: bool) -> SharedAllocation {
        let memory = self.memory.as_ref().ok();
        SharedAllocation {
            address: address as u64,
            size: self.size as u64,
            storage: memory.map(|memory| memory.allocation.storage.clone()),
            permission: oclemu_device::codes::permission(memory.map_or(0, |memory| memory.flags)),
            is_listed,
        }
    }
}

impl Grain {
    /// Whether the host may touch it at any time.
    pub(super) fn is_open_to_host(self) -> bool {
        !matches!(self, Self::Coarse | Self::Device)
    }

    pub(super) fn noun(self) -> &'static str {
        match self {
            Self::Coarse => "a coarse-grained allocation",
            Self::Fine | Self::FineWithAtomics => "a fine-grained allocation",
            Self::Host => "a host allocation",
            Self::Device => "a device allocation",
            Self::Shared => "a shared allocation",
        }
    }
}

/// The allocation that holds an address, or ends at it, and its start.
fn entry_at(address: usize) -> Option<(usize, Entry)> {
    let shared = SHARED.lock();
    let (&start, entry) = shared.range(..=address).next_back()?;
    (address - start <= entry.size).then(|| (start, Entry { users: Vec::new(), ..entry.clone() }))
}

/// When the addresses of a freed allocation go back to the system.
pub(super) fn forget(address: usize) {
    let _dropped_after_unlocking = SHARED.lock().remove(&address);
}

impl Context {
    /// `clSVMAlloc`.
    pub fn allocate_shared(
        self: &Arc<Self>,
        flags: cl_mem_flags,
        size: usize,
        alignment: u32,
    ) -> Result<usize> {
        let sharing = flags & (CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS);
        let grain = match sharing {
            0 => Grain::Coarse,
            CL_MEM_SVM_FINE_GRAIN_BUFFER => Grain::Fine,
            CL_MEM_SVM_ATOMICS => {
                return Err(error!(
                    CL_INVALID_VALUE,
                    "CL_MEM_SVM_ATOMICS needs CL_MEM_SVM_FINE_GRAIN_BUFFER"
                ));
            }
            _ => Grain::FineWithAtomics,
        };
        flags::check_kernel_access(flags & !sharing)?;
        crate::device::enforce(crate::Platform::get().device.check_shared_memory(flags))?;
        self.allocate(grain, flags & !sharing, (size, alignment), (0, None))
    }

    /// `clHostMemAllocINTEL` and its like.
    pub fn allocate_unified(
        self: &Arc<Self>,
        grain: Grain,
        device: Option<LogicalDevice>,
        properties: &Properties,
        size_and_alignment: (usize, u32),
    ) -> Result<usize> {
        const PLACEMENTS: u64 =
            CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL | CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL;
        device.map(|device| self.check_has(device)).transpose()?;
        properties.allow(&[CL_MEM_ALLOC_FLAGS_INTEL as cl_uint], CL_INVALID_PROPERTY)?;
        let flags = properties.get(CL_MEM_ALLOC_FLAGS_INTEL).unwrap_or(0);
        let allowed =
            CL_MEM_ALLOC_WRITE_COMBINED_INTEL | if grain == Grain::Shared { PLACEMENTS } else { 0 };
        let is_valid = flags & !allowed == 0 && flags & PLACEMENTS != PLACEMENTS;
        ensure!(
            is_valid,
            CL_INVALID_PROPERTY,
            "CL_MEM_ALLOC_FLAGS_INTEL may not be {flags:#x} here"
        );
        self.allocate(grain, 0, size_and_alignment, (flags, device))
    }

    fn allocate(
        self: &Arc<Self>,
        grain: Grain,
        flags: cl_mem_flags,
        (size, alignment): (usize, u32),
        (unified_flags, device): (u64, Option<LogicalDevice>),
    ) -> Result<usize> {
        ensure!(size > 0, CL_INVALID_BUFFER_SIZE, "`size` is 0");
        check_allocation_size(size, CL_INVALID_BUFFER_SIZE)?;
        let page = system::page_size();
        let is_valid =
            alignment == 0 || (alignment.is_power_of_two() && alignment as usize <= page);
        ensure!(
            is_valid,
            CL_INVALID_VALUE,
            "`alignment` must be 0 or a power of two, up to {page}"
        );
        let allocation = Allocation::new(grain.noun(), size, Backing::Shared(grain))?;
        let (address, created_at) = (allocation.host_address().unwrap_or(0), boundary::call_site());
        let memory = Ok(Memory::over(allocation, self.clone(), flags, Properties::default(), None));
        let entry =
            Entry { size, grain, unified_flags, device, created_at, memory, users: Vec::new() };
        SHARED.lock().insert(address, entry);
        Ok(address)
    }

    /// `clSVMFree` and `clMemFreeINTEL`. With `waits`, it first waits for the commands that use it.
    pub fn free_shared(&self, address: usize, waits: bool) -> Result<()> {
        if address == 0 {
            return Ok(());
        }
        let memory = self.allocation_at(address)?;
        if waits {
            self.finish();
        }
        let (users, known) = (free(address, boundary::call_site()), ordering::known());
        let user = users.into_iter().find(|it| !it.is_in(&known));
        if let Some(user) = user.or_else(|| ordering::unobserved_user(&memory.allocation, &known)) {
            let (call, allocation) = (boundary::call_name(), &memory.allocation);
            let message = format!(
                "{call} frees {allocation} before the host has waited for {user}, which uses it"
            );
            let fault = Fault::new(Kind::InFlight, "shared", boundary::call_site(), message);
            allocation
                .placed(fault.with_command(&user))
                .help("the call does not wait: call clFinish first, or use clEnqueueSVMFree or clMemBlockingFreeINTEL")
                .report();
        }
        Ok(())
    }

    /// The allocation that starts at an address.
    pub(crate) fn allocation_at(&self, address: usize) -> Result<Arc<Memory>> {
        let found = self.shared_span(address, 0)?.filter(|(_, rows)| rows.offset == 0);
        let unknown =
            || error!(CL_INVALID_VALUE, "{address:#x} is not the start of a shared allocation");
        found.map(|(memory, _)| memory).ok_or_else(unknown)
    }

    /// The shared allocation that holds these bytes, and their offsets in it; `None` for the host's own.
    pub(crate) fn shared_span(
        &self,
        address: usize,
        size: usize,
    ) -> Result<Option<(Arc<Memory>, Rows)>> {
        let Some((start, entry)) = entry_at(address) else { return Ok(None) };
        let (call, noun, offset) = (boundary::call_name(), entry.grain.noun(), address - start);
        let report = |fault: Fault| fault.with_call(&entry.created_at, "it is made here").report();
        let memory = entry.memory.clone().map_err(|freed_at| {
            let message = format!("{call} is given {noun} that has been freed");
            let fault = Fault::new(Kind::ReleasedObject, "shared", boundary::call_site(), message);
            report(fault.with_call(&freed_at, "it is freed here"));
            error!(CL_INVALID_VALUE, "the memory has been freed")
                .probe_if(checks::is_on(Kind::ReleasedObject))
        })?;
        self.check_owns(&memory.context, "the shared allocation")?;
        if size > entry.size - offset {
            let end = offset.saturating_add(size);
            let reason = format!("it covers bytes {offset} to {end} of {}", memory.allocation);
            let message = format!("{call} goes out of bounds: {reason}");
            report(Fault::new(Kind::OutOfBounds, "shared", boundary::call_site(), message));
            return Err(
                error!(CL_INVALID_VALUE, "{reason}").probe_if(checks::is_on(Kind::OutOfBounds))
            );
        }
        Ok(Some((memory, (offset..offset + size).into())))
    }

    /// An end of a transfer that lies in a shared allocation is the device's, unless it is mapped.
    pub(super) fn resolve(&self, end: Endpoint) -> Result<Endpoint> {
        let Endpoint::Host(block) = end else { return Ok(end) };
        let Some((memory, span)) = self.shared_span(block.offset, block.bounds().len())? else {
            return Ok(end);
        };
        let rows = Rows { offset: span.offset, ..*block };
        Ok(if memory.allocation.will_be_mapped(rows) {
            end
        } else {
            Endpoint::Device(memory, rows)
        })
    }

    /// `clGetMemAllocInfoINTEL`.
    pub fn allocation_info(&self, address: usize, name: cl_uint) -> Result<Info> {
        let is_ours = |(start, entry): &(usize, Entry)| {
            let is_unified = matches!(entry.grain, Grain::Host | Grain::Device | Grain::Shared);
            let is_own = entry.memory.as_ref().is_ok_and(|it| std::ptr::eq(&*it.context, self));
            is_unified && is_own && address < start + entry.size
        };
        let (start, entry) = entry_at(address).filter(is_ours).unzip();
        Ok(match name {
            CL_MEM_ALLOC_TYPE_INTEL => match entry.map(|entry| entry.grain) {
                Some(Grain::Host) => CL_MEM_TYPE_HOST_INTEL,
                Some(Grain::Device) => CL_MEM_TYPE_DEVICE_INTEL,
                Some(_) => CL_MEM_TYPE_SHARED_INTEL,
                None => CL_MEM_TYPE_UNKNOWN_INTEL,
            }
            .into(),
            CL_MEM_ALLOC_BASE_PTR_INTEL => start.unwrap_or(0).into(),
            CL_MEM_ALLOC_SIZE_INTEL => entry.map_or(0, |entry| entry.size).into(),
            CL_MEM_ALLOC_DEVICE_INTEL => {
                Info::Objects(vec![entry.and_then(|entry| entry.device).map(LogicalDevice::id)])
            }
            _ if u64::from(name) == CL_MEM_ALLOC_FLAGS_INTEL => {
                entry.map_or(0, |it| it.unified_flags).into()
            }
            _ => return Err(Error::unknown_query(name, "an allocation")),
        })
    }

    /// What a launch that starts now can reach, and the allocations behind those that it may use.
    /// Listing the others takes time, so it is done only for a launch that `may_stray` into them.
    pub(crate) fn shared_for_launch(
        &self,
        named: &[&Arc<Memory>],
        indirect: &[Grain],
        may_stray: bool,
    ) -> (Vec<SharedAllocation>, Vec<Arc<Allocation>>) {
        let shared = SHARED.lock();
        if shared.is_empty() {
            return Default::default();
        }
        let addresses = named.iter().filter_map(|memory| Some(memory.allocation.shared?.1));
        let mut listed: BTreeMap<_, _> =
            addresses.filter_map(|address| shared.get_key_value(&address)).collect();
        if !indirect.is_empty() {
            listed.extend(shared.iter().filter(|(_, entry)| indirect.contains(&entry.grain)));
        }
        let count = listed.len();
        listed.retain(|_, it| it.memory.as_ref().is_ok_and(|it| std::ptr::eq(&*it.context, self)));
        let most = if may_stray || listed.len() < count { MOST_UNLISTED } else { 0 };
        let unlisted = shared.iter().filter(|(address, _)| !listed.contains_key(address));
        let mut all: Vec<_> =
            unlisted.take(most).map(|(&at, entry)| entry.for_launch(at, false)).collect();
        all.extend(listed.iter().map(|(&&at, entry)| entry.for_launch(at, true)));
        all.sort_by_key(|allocation| allocation.address);
        let memories = listed.values().filter_map(|entry| entry.memory.as_ref().ok());
        (all, memories.map(|memory| memory.allocation.clone()).collect())
    }
}

/// Where each allocation that has not been freed was made.
pub(crate) fn still_allocated() -> Vec<(&'static str, HostStack)> {
    let shared = SHARED.lock();
    let live = shared.values().filter(|entry| entry.memory.is_ok());
    live.map(|entry| ("shared memory", entry.created_at.clone())).collect()
}

/// The allocation that a kernel's pointer leads to. The launch itself reports one that leads nowhere.
pub(crate) fn memory_at(address: usize) -> Option<Arc<Memory>> {
    entry_at(address)?.1.memory.ok()
}

/// Notes that a command has been given this memory.
pub(crate) fn note_user(memory: &Memory, origin: &Arc<Origin>) {
    let Some(address) = memory.allocation.shared.map(|(_, address)| address) else { return };
    if let Some(Entry { users, .. }) = SHARED.lock().get_mut(&address) {
        const MOST_QUEUES: usize = 16;
        users.retain(|user| user.ticket.queue != origin.ticket.queue);
        users.truncate(MOST_QUEUES - 1);
        users.insert(0, origin.clone());
    }
}

/// Gives the commands that were last given it. Its bytes last as long as those that have not ended.
pub(crate) fn free(address: usize, at: HostStack) -> Vec<Arc<Origin>> {
    let take = |entry: &mut Entry| {
        (std::mem::replace(&mut entry.memory, Err(at.clone())), std::mem::take(&mut entry.users))
    };
    let taken = SHARED.lock().get_mut(&address).map(take);
    let Some((Ok(memory), users)) = taken else { return Vec::new() };
    memory.allocation.mappings.lock().note_freed(at);
    users
}
