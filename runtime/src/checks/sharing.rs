//! Finds a kernel object or a buffer that several threads use with no lock.
//!
//! A call is too short for another thread to fall into it by chance. So the first few launches of a
//! kernel that threads may share pause inside the call, and so do each thread's first waits. Under a
//! lock that is harmless.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Duration;

use oclemu_interp::Kind;
use oclemu_order::{ArgumentUse, Intrusion};
use parking_lot::Mutex;

use super::{Fault, is_on, waits};
use crate::{HostStack, boundary, system};

const MOST_PAUSES_OF_A_KERNEL: usize = 8;
/// In milliseconds: of one pause, of one for a thread that is new, and of all.
const PAUSE: usize = 4;
const PAUSE_FOR_A_NEW_THREAD: usize = 40;
const ALL_PAUSES: usize = 200;
/// Counting threads takes tens of microseconds.
const MOST_KERNELS_WITH_A_COUNT: usize = 64;

/// How many waits of a thread pause, how many of all threads, and for how long.
const PAUSED_WAITS_OF_A_THREAD: u8 = 2;
const PAUSED_WAITS: usize = 12;
const PAUSE_OF_A_WAIT: Duration = Duration::from_millis(15);

static HAS_SEVERAL_CALLERS: AtomicBool = AtomicBool::new(false);

/// At each call of the host's.
pub fn before_call() {
    static FIRST_CALLER: AtomicU64 = AtomicU64::new(0);
    if !waits::is_in_callback() && FIRST_CALLER.load(Relaxed) != boundary::thread() {
        let first = FIRST_CALLER.compare_exchange(0, boundary::thread(), Relaxed, Relaxed);
        HAS_SEVERAL_CALLERS.fetch_or(first.is_err(), Relaxed);
    }
}

/// Before a wait. What one thread has waited for counts as known to all, so a command of another
/// thread is seen to be unordered only if it is enqueued before the wait returns.
pub(super) fn let_others_enqueue() {
    thread_local! {
        static OWN_PAUSES: Cell<u8> = const { Cell::new(0) };
    }
    static PAUSES: AtomicUsize = AtomicUsize::new(0);
    if HAS_SEVERAL_CALLERS.load(Relaxed)
        && is_on(Kind::UnorderedCommands)
        && OWN_PAUSES.replace(OWN_PAUSES.get().saturating_add(1)) < PAUSED_WAITS_OF_A_THREAD
        && PAUSES.fetch_add(1, Relaxed) < PAUSED_WAITS
    {
        boundary::idle(|| std::thread::sleep(PAUSE_OF_A_WAIT));
    }
}

pub struct Sharing {
    arguments: Mutex<ArgumentUse<HostStack>>,
    pauses: AtomicUsize,
    /// The host's when the kernel was made, until its first launch. Zero if they were not counted.
    threads: AtomicUsize,
}

impl Sharing {
    pub fn new(parameters: usize) -> Self {
        static KERNELS: AtomicUsize = AtomicUsize::new(0);
        let is_counted =
            is_on(Kind::SharedKernel) && KERNELS.fetch_add(1, Relaxed) < MOST_KERNELS_WITH_A_COUNT;
        Self {
            arguments: ArgumentUse::new(parameters, boundary::thread()).into(),
            pauses: 0.into(),
            threads: is_counted.then(system::host_threads).flatten().unwrap_or(0).into(),
        }
    }

    pub fn set_argument(&self, argument: usize) {
        let thread = boundary::thread();
        let wronged = {
            let mut arguments = self.arguments.lock();
            arguments.mend(argument, thread);
            arguments.set(argument, thread)
        };
        if let Some(wronged) = wronged {
            let site = boundary::call_site();
            self.arguments.lock().intrude(wronged, Intrusion { argument, site });
        }
    }

    /// `collect` takes the arguments for a launch of the kernel with this name.
    pub fn launch<T>(&self, name: &str, collect: impl FnOnce() -> T) -> T {
        let thread = boundary::thread();
        self.arguments.lock().begin_launch(thread);
        let collected = collect();
        self.pause(thread);
        let intrusion = self.arguments.lock().end_launch(thread);
        if let Some(Intrusion { argument, site }) = intrusion {
            let message = format!(
                "another thread sets argument {argument} of `{name}` while this one is launching it"
            );
            Fault::new(Kind::SharedKernel, "arguments", boundary::call_site(), message)
                .with_call(&site, "the other thread sets it here")
                .help("give each thread a kernel object of its own, or hold one lock from clSetKernelArg to the launch")
                .report();
            self.pauses.store(MOST_PAUSES_OF_A_KERNEL, Relaxed);
        }
        collected
    }

    fn pause(&self, thread: u64) {
        static PAUSED: AtomicUsize = AtomicUsize::new(0);
        let threads_before = self.threads.swap(0, Relaxed);
        let is_shared = self.arguments.lock().is_shared() && is_on(Kind::SharedKernel);
        let length = if threads_before > 0 && system::host_threads() > Some(threads_before) {
            PAUSE_FOR_A_NEW_THREAD
        } else if is_shared && self.pauses.fetch_add(1, Relaxed) < MOST_PAUSES_OF_A_KERNEL {
            PAUSE
        } else {
            0
        };
        for _ in 0..length {
            if self.arguments.lock().is_wronged(thread)
                || PAUSED.fetch_add(1, Relaxed) >= ALL_PAUSES
            {
                break;
            }
            boundary::idle(|| std::thread::sleep(Duration::from_millis(1)));
        }
    }
}
