//! Large allocations, whose failure is an error and not the end of the process.

use std::ptr::NonNull;

use crate::LaunchError;

/// Zeroed heap memory. `calloc` maps large blocks lazily, which an aligned allocation would not.
pub(super) struct Block {
    allocation: NonNull<u8>,
    start: *mut u8,
}

impl Block {
    /// The size of a `long16`.
    const ALIGN: usize = 128;

    pub fn start(&self) -> *mut u8 {
        self.start
    }

    pub fn zeroed(size: usize) -> Result<Self, LaunchError> {
        // SAFETY: `calloc` takes any size.
        let allocation = unsafe { libc::calloc(size.saturating_add(Self::ALIGN), 1) };
        let allocation = NonNull::new(allocation.cast::<u8>()).ok_or_else(|| {
            LaunchError::Limit(format!("not enough memory for a buffer of {size} bytes"))
        })?;
        let start = allocation.as_ptr().wrapping_add(allocation.align_offset(Self::ALIGN));
        Ok(Self { allocation, start })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: it came from `calloc`, and is freed only here.
        unsafe { libc::free(self.allocation.as_ptr().cast()) }
    }
}

/// Whether so many bytes could be had now. Most allocations that fail would end the process.
pub(crate) fn has_room_for(size: usize) -> bool {
    const WORTH_ASKING: usize = 64 << 20;
    size < WORTH_ASKING || std::hint::black_box(Block::zeroed(size)).is_ok()
}
