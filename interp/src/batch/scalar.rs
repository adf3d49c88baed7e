//! Runs chains of uniform steps, and defines the links for moves, jumps, counts and accesses.
//!
//! The context of a link is its batch.

use oclemu_arith::{Operand, Scalar};
use oclemu_ir::Permission;
use oclemu_lanes::{Handler, Link};
use oclemu_plan::{Action, Memory};

use super::Batch;
use crate::memory::{Allocation, Home};
use crate::{Execution, Pointer, Tag, UniformAccess};

/// The most links that run in one go.
const MAX_CHAIN: u32 = 64;

const WINDOWS: usize = 64;

/// The bytes of an allocation that a link may read or write, as no check needs to see that.
#[derive(Clone, Copy)]
struct Window {
    tag: Tag,
    /// The kernel's address of the first byte, and ours.
    address: u64,
    start: *mut u8,
    readable: u64,
    writable: u64,
}

/// A direct-mapped cache. The windows point into the batch, so a clone starts without.
pub struct Windows {
    slots: [Window; WINDOWS],
    /// A bit for each slot that may be open.
    open: u64,
}

impl Windows {
    const CLOSED: Window =
        Window { tag: Tag(0), address: 0, start: std::ptr::null_mut(), readable: 0, writable: 0 };

    #[inline(always)]
    fn slot(address: u64) -> usize {
        let pointer = Pointer(address);
        (if pointer.is_host_address() { (address >> 16) as usize } else { pointer.tag().index() })
            % WINDOWS
    }

    /// Closes the window on a private or local allocation.
    pub fn close(&mut self, tag: Tag) {
        self.slots[tag.index() % WINDOWS] = Self::CLOSED;
    }
}

impl Default for Windows {
    fn default() -> Self {
        Self { slots: [Self::CLOSED; WINDOWS], open: 0 }
    }
}

impl Clone for Windows {
    fn clone(&self) -> Self {
        Self::default()
    }
}

// SAFETY: they point into the batch that holds them, or into storages, which are `Sync`.
unsafe impl Send for Windows {}

impl Batch {
    /// Runs the links from `pc` on that lie before `end`. Returns `pc` if it can run none.
    #[inline(always)]
    pub(super) fn run_chain(&mut self, execution: &Execution, pc: u32, end: u32) -> u32 {
        let links = execution.code.links.as_ptr();
        let limit = end.min(self.strand.next_waiting()).min(pc + MAX_CHAIN);
        // SAFETY: there is a link for each step, made for this file, and none leads past the last.
        unsafe {
            let link = links.add(pc as usize);
            let (file, context) = (self.strand.file(), std::ptr::from_mut(self).cast());
            ((*link).run)(file, link, links.wrapping_add(limit as usize), context)
                .offset_from(links) as u32
        }
    }

    /// Follows a uniform access at this offset that no link could do.
    pub(super) fn open_window(&mut self, tag: Tag, offset: i64) {
        let allocation = self.execution.allocation(tag);
        if !self.has_one_plain_copy(allocation) {
            return;
        }
        let open = self.known_set(tag, allocation);
        let allowed = |forbidden| if allocation.permission == forbidden { 0 } else { open };
        let window = Window {
            tag,
            address: self.execution.address_of(Pointer::new(tag, 0)),
            start: self.bytes_of(allocation).0,
            readable: allowed(Permission::WriteOnly),
            writable: allowed(Permission::ReadOnly),
        };
        let slot = Windows::slot(window.address.wrapping_add_signed(offset));
        self.windows.slots[slot] = window;
        self.windows.open |= 1 << slot;
    }

    pub(super) fn close_windows(&mut self) {
        let Windows { slots, open } = &mut self.windows;
        while *open != 0 {
            slots[open.trailing_zeros() as usize] = Windows::CLOSED;
            *open &= *open - 1;
        }
    }

    fn has_one_plain_copy(&self, allocation: &Allocation) -> bool {
        allocation.race.is_none()
            && allocation.recorded.is_none()
            && match allocation.home {
                Home::Nowhere | Home::Shared { .. } => true,
                Home::Local { .. } => self.execution.shape.pack == 1,
                Home::Private { .. } => {
                    self.execution.private_lanes == 1 && self.ended_lanes(allocation).is_none()
                }
            }
    }
}

pub unsafe fn copy(
    file: *mut u8,
    link: *const Link,
    limit: *const Link,
    context: *mut (),
) -> *const Link {
    // SAFETY: the link was made for this file, and another follows it.
    unsafe {
        let operands = (*link).operands;
        operands.result.slot(file).write(operands.sources[0].slot(file).read());
        Link::follow(file, link.add(1), limit, context)
    }
}

pub unsafe fn jump(
    file: *mut u8,
    link: *const Link,
    limit: *const Link,
    context: *mut (),
) -> *const Link {
    // SAFETY: the target is a link.
    unsafe { Link::follow(file, link.offset((*link).constants[0] as isize), limit, context) }
}

/// The link's first constant is its step.
pub unsafe fn count(
    file: *mut u8,
    link: *const Link,
    limit: *const Link,
    context: *mut (),
) -> *const Link {
    // SAFETY: the context is the batch, which nothing else uses meanwhile, and another link follows.
    unsafe {
        let batch = &mut *context.cast::<Batch>();
        if let (Some(gauge), Some(census)) =
            (&mut batch.gauge.0, batch.strand.active.known_census())
            && gauge.try_count((*link).constants[0] as usize, census)
        {
            return Link::follow(file, link.add(1), limit, context);
        }
        link
    }
}

/// For one value that needs no more than its own alignment. The link's sources are the base, index
/// and addend, its result is the value, and its constants are the scale and the displacement.
pub fn access(memory: &Memory, is_metered: bool) -> Option<Handler> {
    fn by_size<I: Operand + Into<i64>, const STORE: bool, const METERED: bool>(
        bytes: u32,
    ) -> Handler {
        match bytes {
            1 => transfer::<u8, I, STORE, METERED>,
            2 => transfer::<u16, I, STORE, METERED>,
            4 => transfer::<u32, I, STORE, METERED>,
            _ => transfer::<u64, I, STORE, METERED>,
        }
    }
    fn by_index<const STORE: bool, const METERED: bool>(memory: &Memory) -> Handler {
        match memory.index {
            Scalar::I32 => by_size::<i32, STORE, METERED>(memory.bytes()),
            Scalar::U32 => by_size::<u32, STORE, METERED>(memory.bytes()),
            _ => by_size::<i64, STORE, METERED>(memory.bytes()),
        }
    }
    match (memory.action, is_metered) {
        _ if memory.count != 1 || memory.access.align > memory.bytes() => None,
        (Action::Load, false) => Some(by_index::<false, false>(memory)),
        (Action::Load, true) => Some(by_index::<false, true>(memory)),
        (Action::Store, false) => Some(by_index::<true, false>(memory)),
        (Action::Store, true) => Some(by_index::<true, true>(memory)),
        (Action::Atomic { .. }, _) => None,
    }
}

unsafe fn transfer<T: Operand, I: Operand + Into<i64>, const STORE: bool, const METERED: bool>(
    file: *mut u8,
    link: *const Link,
    limit: *const Link,
    context: *mut (),
) -> *const Link {
    // SAFETY: the link was made for this file, the context is the batch, and windows are in bounds.
    unsafe {
        let Link { operands, constants: [scale, displacement], .. } = *link;
        let [base, index, addend] = operands.sources.map(|place| place.slot(file).read());
        let index: i64 = I::from_raw(index.wrapping_add(addend)).into();
        let address =
            base.wrapping_add_signed(index.wrapping_mul(scale).wrapping_add(displacement));
        let batch = &mut *context.cast::<Batch>();
        let window = batch.windows.slots[Windows::slot(address)];
        let (offset, size) = (address.wrapping_sub(window.address), size_of::<T>() as u64);
        if !offset.is_multiple_of(size)
            || offset >= if STORE { window.writable } else { window.readable } & !(size - 1)
        {
            return link;
        }
        if METERED {
            let step = link.offset_from(batch.execution.code.links.as_ptr()) as u32;
            let (Some(gauge), Some(census)) =
                (&mut batch.gauge.0, batch.strand.active.known_census())
            else {
                return link;
            };
            let pointer = Pointer::new(window.tag, offset as i64);
            if !gauge.try_log(UniformAccess { step, census, pointer }) {
                return link;
            }
        }
        let (address, slot) =
            (window.start.add(offset as usize).cast::<T>(), operands.result.slot(file));
        if STORE {
            address.write_unaligned(T::from_raw(slot.read()));
        } else {
            slot.write(address.read_unaligned().to_raw());
        }
        Link::follow(file, link.add(1), limit, context)
    }
}
