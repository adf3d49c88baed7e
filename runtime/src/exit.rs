//! The end of the host process.
//!
//! A program may exit, or crash, with commands still queued. Those that can run are given the time
//! to, so that their output and their findings are not lost. By then the host's memory and its
//! callbacks may be gone, so whatever needs them is postponed. If a later exit handler of the host's
//! enqueues or waits, the host is evidently still there, and they go ahead. Otherwise they are
//! dropped, and their events never end.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use oclemu_interp::Kind;
use parking_lot::Mutex;

use crate::checks::{self, Fault, in_flight, waits};
use crate::command::{self, Origin};
use crate::{Platform, boundary, system};

const QUIET_WAIT_AT_EXIT: Duration = Duration::from_secs(2);
/// The crashed thread may hold a lock that the queues need, so this wait must end.
const WAIT_AFTER_CRASH: Duration = Duration::from_secs(5);

type Postponed = (Option<Arc<Origin>>, Box<dyn FnOnce() + Send>);

static IS_UNDER_WAY: AtomicBool = AtomicBool::new(false);
static HAS_CRASHED: AtomicBool = AtomicBool::new(false);
static POSTPONED: Mutex<Vec<Postponed>> = Mutex::new(Vec::new());

/// Whether the host's memory and code must be left alone.
pub(crate) fn is_under_way() -> bool {
    IS_UNDER_WAY.load(SeqCst)
}

/// Runs `work` as soon as the host is known to be there, which is at once unless it is exiting.
/// `command` is the one that will be dropped if it never is.
pub(crate) fn postpone(command: Option<Arc<Origin>>, work: impl FnOnce() + Send + 'static) {
    if is_under_way() {
        let mut postponed = POSTPONED.lock();
        if is_under_way() {
            return postponed.push((command, Box::new(work)));
        }
    }
    work();
}

/// The host is enqueueing or waiting.
pub(crate) fn resume() {
    if is_under_way() && !HAS_CRASHED.load(SeqCst) {
        let postponed = {
            let mut postponed = POSTPONED.lock();
            IS_UNDER_WAY.store(false, SeqCst);
            std::mem::take(&mut *postponed)
        };
        postponed.into_iter().for_each(|(_, work)| work());
    }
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

fn finish_commands() {
    static IS_STUCK: AtomicBool = AtomicBool::new(false);
    let output = &Platform::get().output;
    if IS_STUCK.load(SeqCst) || boundary::idle(|| drain(QUIET_WAIT_AT_EXIT)) {
        return;
    }
    // Its own queue can go no further, so the wait would never end.
    if command::is_running_here() {
        IS_STUCK.store(true, SeqCst);
        output.warn(
            "the program exited from a callback, so the commands that had not ended are dropped",
        );
    } else {
        output.note("the program has exited; waiting for its remaining kernels");
        boundary::idle(|| drain(Duration::MAX));
    }
}

fn guarded(work: fn()) {
    let _ = boundary::enter(|| std::panic::catch_unwind(work));
}

extern "C" fn before_later_handlers() {
    guarded(|| {
        checks::flushes::before_call();
        // A later handler may join a thread that is waiting.
        IS_UNDER_WAY.store(!waits::is_any_thread_waiting(), SeqCst);
        finish_commands();
    });
}

extern "C" fn after_all_handlers() {
    guarded(|| {
        let platform = Platform::get();
        IS_UNDER_WAY.store(true, SeqCst);
        finish_commands();
        // A forked child holds copies of its parent's objects and totals, which are not its own.
        if boundary::forks() > 0 {
            return;
        }
        let dropped = POSTPONED.lock().iter().find_map(|(command, _)| command.clone());
        if let Some(origin) = dropped {
            let message =
                format!("the program ended before {origin}, which uses its memory, had run");
            let help = "that command and those after it are dropped; call clFinish first";
            Fault::of(Kind::ToleratedCall, "exit", &origin, message).help(help).report();
        }
        checks::at_exit();
        platform.close();
    });
}

fn on_crash(address: Option<usize>) {
    IS_UNDER_WAY.store(true, SeqCst);
    if HAS_CRASHED.swap(true, SeqCst) {
        return;
    }
    // The fault is then in one of our own copies or loops, which holds no lock.
    if let Some(origin) = address.and_then(in_flight::user_of) {
        let message = format!(
            "{origin} crashed on the host's memory, which is freed, too short or read-only"
        );
        let help = "memory that a command is given must last until the host has waited for it";
        return Fault::of(Kind::InFlight, "crash", &origin, message).help(help).report();
    }
    drain(WAIT_AFTER_CRASH);
}

pub(crate) fn install_handlers() {
    system::around_exit(before_later_handlers, after_all_handlers);
    system::on_crash(on_crash);
}
