//! Where a thread passes between the host's code and ours.
//!
//! Our code runs in the default floating-point mode, and the host's in whichever it has set. A
//! thread starts in the mode of the one that made it, so all of ours have the default.
//!
//! A `fork` waits until no other thread is *busy* in our code, so that the child inherits no lock
//! that is held. The child has its parent's objects but none of its threads: it runs the commands of
//! an inherited queue on the calling thread, and each launch on one thread.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use oclemu_interp::DefaultFloatMode;

use crate::{HostStack, system};

/// A busy thread may need a lock that the forking one holds, so the wait must end.
const LONGEST_WAIT_TO_FORK: Duration = Duration::from_secs(5);

static BUSY_THREADS: AtomicUsize = AtomicUsize::new(0);
static FORKS_UNDER_WAY: AtomicUsize = AtomicUsize::new(0);
static FORKS: AtomicU32 = AtomicU32::new(0);

// None has a destructor, so they can be used in exit handlers.
thread_local! {
    static IS_BUSY: Cell<bool> = const { Cell::new(false) };
    static IS_FORKING: Cell<bool> = const { Cell::new(false) };
    /// Dropping it gives the host its mode back.
    static MODE: Cell<Option<ManuallyDrop<DefaultFloatMode>>> = const { Cell::new(None) };
    static CALL_SITE: Cell<Option<&'static crate::host_stack::Site>> = const { Cell::new(None) };
    static CALL_NAME: Cell<&'static str> = const { Cell::new("") };
    static NUMBER: Cell<u64> = const { Cell::new(0) };
}

/// Runs a call of the host's, or a job of one of our threads.
pub fn enter<T>(work: impl FnOnce() -> T) -> T {
    let outer_mode = MODE.replace(Some(ManuallyDrop::new(DefaultFloatMode::enter())));
    let (outer_site, outer_name) = (CALL_SITE.take(), CALL_NAME.take());
    let result = while_busy_is(true, work);
    CALL_SITE.set(outer_site);
    CALL_NAME.set(outer_name);
    drop(MODE.replace(outer_mode).map(ManuallyDrop::into_inner));
    result
}

/// Runs a function of the host's, such as a callback.
pub fn call_host<T>(function: impl FnOnce() -> T) -> T {
    drop(MODE.take().map(ManuallyDrop::into_inner));
    let result = idle(function);
    MODE.set(Some(ManuallyDrop::new(DefaultFloatMode::enter())));
    result
}

/// Runs something long that holds no lock of the whole process, such as a wait or a kernel.
pub(crate) fn idle<T>(work: impl FnOnce() -> T) -> T {
    while_busy_is(false, work)
}

fn while_busy_is<T>(is_busy: bool, work: impl FnOnce() -> T) -> T {
    struct Restore(bool);

    impl Drop for Restore {
        fn drop(&mut self) {
            set_busy(self.0);
        }
    }

    let _restore = Restore(set_busy(is_busy));
    work()
}

/// Gives what it was before.
fn set_busy(is_busy: bool) -> bool {
    let was_busy = IS_BUSY.replace(is_busy);
    if was_busy && !is_busy {
        BUSY_THREADS.fetch_sub(1, SeqCst);
    } else if is_busy && !was_busy {
        BUSY_THREADS.fetch_add(1, SeqCst);
        while FORKS_UNDER_WAY.load(SeqCst) > 0 && !IS_FORKING.get() {
            BUSY_THREADS.fetch_sub(1, SeqCst);
            std::thread::sleep(Duration::from_micros(200));
            BUSY_THREADS.fetch_add(1, SeqCst);
        }
    }
    was_busy
}

pub(crate) fn name_call(name: &'static str) {
    CALL_NAME.set(name);
}

/// That of the call that this thread is in.
pub(crate) fn call_name() -> &'static str {
    CALL_NAME.get()
}

/// The host's stack at the call that this thread is in. It is taken once for each call.
pub(crate) fn call_site() -> HostStack {
    let stack = CALL_SITE.get().map_or_else(HostStack::capture, HostStack::from);
    CALL_SITE.set(stack.site());
    stack
}

/// This thread's number, from 1. No other thread ever has it.
pub(crate) fn thread() -> u64 {
    static THREADS: AtomicU64 = AtomicU64::new(0);
    if NUMBER.get() == 0 {
        NUMBER.set(THREADS.fetch_add(1, Relaxed) + 1);
    }
    NUMBER.get()
}

/// How many forks lie between this process and the one that loaded the platform.
pub(crate) fn forks() -> u32 {
    FORKS.load(Relaxed)
}

pub(crate) fn install_fork_handlers() {
    extern "C" fn before() {
        IS_FORKING.set(true);
        FORKS_UNDER_WAY.fetch_add(1, SeqCst);
        let start = Instant::now();
        while BUSY_THREADS.load(SeqCst) > IS_BUSY.get().into()
            && start.elapsed() < LONGEST_WAIT_TO_FORK
        {
            std::thread::sleep(Duration::from_micros(50));
        }
    }

    extern "C" fn in_parent() {
        IS_FORKING.set(false);
        FORKS_UNDER_WAY.fetch_sub(1, SeqCst);
    }

    extern "C" fn in_child() {
        IS_FORKING.set(false);
        FORKS_UNDER_WAY.store(0, SeqCst);
        BUSY_THREADS.store(IS_BUSY.get().into(), SeqCst);
        FORKS.fetch_add(1, Relaxed);
        crate::command::forget_runnable();
    }

    system::around_fork(before, in_parent, in_child);
}
