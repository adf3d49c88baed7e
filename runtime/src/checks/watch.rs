//! Sees the host's own code read memory that a device may not have filled yet.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use oclemu_interp::Kind;

use crate::HostStack;
use crate::command::Origin;
use crate::host_stack::is_of_host;
use crate::system::{Watchpoint, module_of};

/// Each costs tens of microseconds, and the first some milliseconds.
const MOST_WATCHES: usize = 256;
/// The C library's string functions read this far beyond the object that they are given.
const OVERREAD: usize = 256;

/// On the first, the middle and the last byte of a range, for the thread that enqueued a command.
#[derive(Default)]
pub struct Watch(Vec<(Watchpoint, bool)>);

impl Watch {
    /// It watches nothing unless the command is among the first from its place.
    pub fn new(origin: &Origin, addresses: Range<usize>) -> Self {
        static WATCHES: AtomicUsize = AtomicUsize::new(0);
        let is_wanted = |_: &u32| {
            !addresses.is_empty()
                && super::is_on(Kind::StaleRead)
                && WATCHES.fetch_add(1, Relaxed) < MOST_WATCHES
        };
        let Some(thread) = origin.system_thread.filter(is_wanted) else { return Self::default() };
        let Range { start, end } = addresses;
        let middle = (start.midpoint(end), end - start > 2 * OVERREAD);
        let bytes = [(start, false), middle, (end - 1, false)].into_iter();
        Self(
            bytes
                .map_while(|(at, is_deep)| Some((Watchpoint::new(thread, at)?, is_deep)))
                .collect(),
        )
    }

    /// From now on, the C library's accesses may be made on our behalf.
    pub fn ignore_c_library(&mut self) {
        self.0.iter_mut().for_each(|(_, is_deep)| *is_deep = false);
    }

    /// Where the host has touched one of the bytes.
    pub fn into_hit(self) -> Option<HostStack> {
        self.0.into_iter().find_map(|(watchpoint, is_deep)| {
            let counts = |&address: &usize| {
                let module = module_of(address);
                is_of_host(&module) || (is_deep && module.starts_with("libc."))
            };
            watchpoint.into_hits().into_iter().find(counts).map(HostStack::before)
        })
    }
}
