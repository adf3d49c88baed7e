//! A child made by `fork` has its parent's objects, but none of its threads.
//!
//! So it runs the commands of an inherited queue on the calling thread, and each launch on one
//! thread. Commands that had not ended at the fork never end in the child.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

static GENERATION: AtomicU32 = AtomicU32::new(0);

/// How many forks lie between this process and the one that loaded the platform.
pub(crate) fn generation() -> u32 {
    GENERATION.load(Relaxed)
}

#[cfg(unix)]
pub(crate) fn install_handler() {
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Relaxed);
        crate::command::forget_runnable();
    }
    // SAFETY: the handler only stores to atomics, and this library is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}

/// Other systems have no `fork`.
#[cfg(not(unix))]
pub(crate) fn install_handler() {}
