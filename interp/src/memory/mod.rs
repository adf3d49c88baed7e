//! The memory that kernels see. No access reaches outside its allocation, whatever the checks.

mod allocation;
mod arena;
mod identity;
mod pointer;
mod storage;
mod table;

pub(crate) use allocation::Home;
pub use allocation::{Allocation, Object};
pub(crate) use arena::Arena;
pub(crate) use identity::Absence;
pub use pointer::{Pointer, Tag};
pub(crate) use storage::has_room_for;
pub use storage::{Owner, Storage};
pub(crate) use table::Allocations;

/// The `size` bytes at `address`, zero-extended.
///
/// # Safety
/// They must be readable, and `size` is 1, 2, 4 or 8. Likewise for [`write_bits`].
#[inline(always)]
pub(crate) unsafe fn read_bits(address: *const u8, size: u32) -> u64 {
    // SAFETY: by the caller's promise.
    unsafe {
        match size {
            4 => address.cast::<u32>().read_unaligned().into(),
            8 => address.cast::<u64>().read_unaligned(),
            1 => address.read().into(),
            _ => address.cast::<u16>().read_unaligned().into(),
        }
    }
}

#[inline(always)]
pub(crate) unsafe fn write_bits(address: *mut u8, size: u32, bits: u64) {
    // SAFETY: by the caller's promise.
    unsafe {
        match size {
            4 => address.cast::<u32>().write_unaligned(bits as u32),
            8 => address.cast::<u64>().write_unaligned(bits),
            1 => address.write(bits as u8),
            _ => address.cast::<u16>().write_unaligned(bits as u16),
        }
    }
}
