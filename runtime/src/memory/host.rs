//! The host's own memory.

use std::ptr::NonNull;
use std::sync::Arc;

use oclemu_interp::Storage;

/// The start of host memory that was handed to a call. The offsets and sizes that its methods get
/// come from that call's other arguments, and do not overflow.
#[derive(Clone, Copy, Debug)]
pub struct HostPointer(NonNull<u8>);

// SAFETY: OpenCL lets the implementation use the memory from any thread.
unsafe impl Send for HostPointer {}

impl HostPointer {
    /// # Safety
    /// The memory must be valid over the extent that the call's other arguments describe, for as
    /// long as the command or the memory object that is given it lasts.
    pub unsafe fn new(start: *mut u8) -> Option<Self> {
        NonNull::new(start).map(Self)
    }

    pub(super) fn as_storage(self, size: usize, is_read_only: bool) -> Arc<Storage> {
        let over = if is_read_only { Storage::from_host_read_only } else { Storage::from_host };
        // SAFETY: by the contract of `new`.
        unsafe { over(self.0.as_ptr(), size) }
    }

    /// Copies from the host. The two may overlap, as a buffer may live in the host's memory.
    pub(super) fn upload(self, from: usize, storage: &Storage, to: usize, size: usize) {
        storage.mark_set(to..to + size);
        // SAFETY: `mark_set` has checked the storage's range; the host's is valid by `new`.
        unsafe { self.0.as_ptr().add(from).copy_to(storage.as_ptr().add(to), size) }
    }

    pub(super) fn download(self, to: usize, storage: &Storage, from: usize, size: usize) {
        assert!(size <= storage.len() && from <= storage.len() - size, "range outside the storage");
        // SAFETY: the storage's range is checked above; the host's is valid by `new`.
        unsafe { self.0.as_ptr().add(to).copy_from(storage.as_ptr().add(from), size) }
    }
}
