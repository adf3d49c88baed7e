//! The memory that kernels see. No access reaches outside its allocation, whatever the checks.
//!
//! # Racing accesses
//!
//! Groups on several threads share a storage. A faulty kernel races on it, and so may a correct
//! one, as a vector load also reads for inactive lanes. Only atomic operations use Rust's atomics.
//! The other accesses are plain ones through raw pointers, and a race between those is undefined
//! behaviour by the letter of Rust's memory model, which has no racy vector access to offer.
//!
//! What limits the harm: no reference to a storage's bytes or marks is formed while a kernel runs,
//! and a loaded value is written to the batch's own registers before anything depends on it. So
//! no bounds check is ever made on one read of a value and relied on for another.

mod allocation;
mod arena;
mod atomic;
mod block;
mod bounds_cache;
mod checked;
mod identity;
mod marks;
mod pixels;
mod pointer;
mod runs;
mod storage;
mod stored;
mod table;
mod view;

pub(crate) use allocation::Backing;
pub use allocation::{Allocation, Object};
pub(crate) use arena::Arena;
pub(crate) use atomic::atomic_result;
pub(crate) use block::has_room_for;
pub(crate) use checked::CheckedAccess;
pub(crate) use identity::Absence;
pub(crate) use pixels::Pixels;
pub use pointer::{Pointer, Tag};
pub(crate) use runs::RunFinder;
pub use storage::{Owner, Storage};
pub(crate) use stored::{PendingStore, StoredValues};
pub(crate) use table::Allocations;
pub(crate) use view::MemoryView;

/// Cuts `size` bytes into values of one size, as large as can be. Gives that and their addresses.
pub(crate) fn values_in(start: Pointer, size: u32) -> (u32, impl Iterator<Item = Pointer>) {
    let each = 1 << size.trailing_zeros().min(3);
    let offsets = (0..size).step_by(each as usize);
    (each, offsets.map(move |offset| Pointer(start.0.wrapping_add(offset.into()))))
}

/// How many bytes at the start are zero.
fn leading_zeros(bytes: &[u8]) -> usize {
    let is_zero = |block: &&[u8]| block.iter().fold(0, |any, byte| any | byte) == 0;
    let whole = 64 * bytes.chunks_exact(64).take_while(is_zero).count();
    whole + bytes[whole..].iter().take_while(|&&byte| byte == 0).count()
}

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
