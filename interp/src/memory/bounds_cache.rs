//! The bounds that threaded ops test, so that a uniform access needs no look-up and no check.

use super::{Pointer, Tag};

const SLOTS: usize = u64::BITS as usize;

/// The leading bytes of an allocation that may be read or written unseen by any check.
#[derive(Clone, Copy)]
pub(crate) struct CachedBounds {
    pub tag: Tag,
    /// The kernel's address of the first byte, and ours.
    pub address: u64,
    pub start: *mut u8,
    pub readable: u64,
    pub writable: u64,
}

/// Direct-mapped. An entry for another allocation does no harm: the address is out of its bounds.
pub(crate) struct BoundsCache {
    slots: [CachedBounds; SLOTS],
    /// A bit for each slot that may be in use.
    used: u64,
}

// SAFETY: the entries point into the batch that holds them, or into storages, which are `Sync`.
unsafe impl Send for BoundsCache {}

impl Default for BoundsCache {
    fn default() -> Self {
        Self { slots: [Self::EMPTY; SLOTS], used: 0 }
    }
}

impl BoundsCache {
    const EMPTY: CachedBounds = CachedBounds {
        tag: Tag(0),
        address: 0,
        start: std::ptr::null_mut(),
        readable: 0,
        writable: 0,
    };

    #[inline(always)]
    fn slot(address: u64) -> usize {
        let pointer = Pointer(address);
        let key = if pointer.is_host_address() { address >> 16 } else { pointer.tag().0.into() };
        key as usize % SLOTS
    }

    #[inline(always)]
    pub fn get(&self, address: u64) -> &CachedBounds {
        &self.slots[Self::slot(address)]
    }

    /// `offset` is that of the access which missed.
    pub(super) fn insert(&mut self, offset: i64, bounds: CachedBounds) {
        let slot = Self::slot(bounds.address.wrapping_add_signed(offset));
        self.slots[slot] = bounds;
        self.used |= 1 << slot;
    }

    /// For a private or local allocation.
    pub(super) fn remove(&mut self, tag: Tag) {
        self.slots[tag.index() % SLOTS] = Self::EMPTY;
    }

    pub(super) fn clear(&mut self) {
        while self.used != 0 {
            self.slots[self.used.trailing_zeros() as usize] = Self::EMPTY;
            self.used &= self.used - 1;
        }
    }
}
