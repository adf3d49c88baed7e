//! The end of the host process.
//!
//! A program may exit, or crash, with kernels still queued. Those that can run are given the time
//! to, so that their output and their findings are not lost. By then the host's memory and its
//! callbacks may be gone, so nothing more touches them.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use crate::{Platform, boundary, command};

const QUIET_WAIT_AT_EXIT: Duration = Duration::from_secs(2);

static IS_UNDER_WAY: AtomicBool = AtomicBool::new(false);
static IS_ABANDONED: AtomicBool = AtomicBool::new(false);

pub(crate) fn is_under_way() -> bool {
    IS_UNDER_WAY.load(SeqCst)
}

/// Whether a command may still run. Once one cannot, the later ones would lack its results.
pub(crate) fn allows_command(needs_host_memory: bool) -> bool {
    if is_under_way() && needs_host_memory && !IS_ABANDONED.swap(true, SeqCst) {
        Platform::get().output.warn(
            "the program ended before commands that use its memory had run, so they and all \
             later ones are dropped; call clFinish first",
        );
    }
    !IS_ABANDONED.load(SeqCst)
}

/// Returns whether the queues came to rest in time. It is safe in a signal handler.
fn drain(limit: Duration) -> bool {
    let start = Instant::now();
    while command::runnable() > 0 {
        if start.elapsed() > limit {
            return false;
        }
        std::thread::sleep(Duration::from_micros(100));
    }
    true
}

fn begin() -> bool {
    !IS_UNDER_WAY.swap(true, SeqCst)
}

extern "C" fn at_exit() {
    if !begin() {
        return;
    }
    let _ = std::panic::catch_unwind(|| {
        let platform = Platform::get();
        match drain(QUIET_WAIT_AT_EXIT) {
            true => {}
            // Its own queue can go no further, so the wait would never end.
            false if command::is_running_here() => platform.output.warn(
                "the program exited from a callback, so the commands that had not ended are dropped",
            ),
            false => {
                platform.output.note("the program has exited; waiting for its remaining kernels");
                drain(Duration::MAX);
            }
        }
        // A forked child holds copies of its parent's objects and totals, which are not its own.
        if boundary::forks() == 0 {
            platform.tools.iter().for_each(|tool| tool.before_exit());
            platform.journal.close();
        }
    });
}

pub(crate) fn install_handlers() {
    // SAFETY: the function does not unwind, and this library is never unloaded.
    unsafe { libc::atexit(at_exit) };
    #[cfg(unix)]
    [libc::SIGABRT, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGSEGV]
        .into_iter()
        .for_each(crash::catch);
}

#[cfg(unix)]
mod crash {
    use std::time::Duration;

    /// The crashed thread may hold a lock that the queues need, so this wait must end.
    const WAIT_AFTER_CRASH: Duration = Duration::from_secs(5);

    extern "C" fn on_signal(signal: libc::c_int) {
        if super::begin() {
            super::drain(WAIT_AFTER_CRASH);
        }
        // SAFETY: both calls are allowed in a handler. The signal ends the process on return.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }

    /// Leaves alone a signal that the host handles itself.
    pub fn catch(signal: libc::c_int) {
        // SAFETY: zeroes are a valid `sigaction`, and the handler only sleeps and reads atomics.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            if action.sa_sigaction == libc::SIG_DFL {
                action.sa_sigaction = on_signal as *const () as usize;
                libc::sigaction(signal, &action, std::ptr::null_mut());
            }
        }
    }
}
