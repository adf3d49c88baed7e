//! Finds a kernel object that several threads use with no lock.
//!
//! A launch's call is too short for another thread to fall into it by chance. So the first few
//! launches of a kernel that threads may share pause inside the call, which under a lock is harmless.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use oclemu_interp::Kind;
use oclemu_order::{ArgumentUse, Intrusion};
use parking_lot::Mutex;

use super::{Fault, is_on};
use crate::{HostStack, boundary, system};

const MOST_PAUSES_OF_A_KERNEL: usize = 8;
/// In milliseconds: of one pause, of one for a thread that is new, and of all.
const PAUSE: usize = 4;
const PAUSE_FOR_A_NEW_THREAD: usize = 40;
const ALL_PAUSES: usize = 200;
/// Counting threads takes tens of microseconds.
const MOST_KERNELS_WITH_A_COUNT: usize = 64;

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
