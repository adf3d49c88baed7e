//! Turns the abort that follows a failed allocation into a message and the status 2.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// Only notes a failure, since the caller may have a better answer to it than an abort.
#[global_allocator]
static ALLOCATOR: Noting = Noting;

struct Noting;

#[inline(always)]
fn noted(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        HAS_FAILED.store(true, Relaxed);
    }
    block
}

// SAFETY: each method is the system allocator's, with the same contract.
unsafe impl GlobalAlloc for Noting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        noted(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        noted(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        noted(unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

pub fn handle() {
    // It does not allocate, and the lock of standard error is reentrant.
    oclemu_system::on_own_abort(|| {
        HAS_FAILED.load(Relaxed).then(|| {
            let message = "error: out of memory; allow the process more, or try a smaller input\n";
            let _ = std::io::stderr().write_all(message.as_bytes());
            2
        })
    });
}
