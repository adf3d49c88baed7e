//! Where a command came from. The checks keep it after the command has ended, to name it.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use oclemu_ir::ValidModule;
use oclemu_order::{Clock, Stamp, Ticket};

use crate::{HostStack, boundary, timeline};

/// Costly checks are made for this many commands from each place, whatever they cost.
const EARLY_VISITS: u64 = 4;

static COMMANDS: AtomicU64 = AtomicU64::new(0);

pub(crate) struct Origin {
    /// Counts the process's commands from 1.
    pub number: u64,
    pub call: &'static str,
    pub site: HostStack,
    /// How many commands were enqueued from there before it.
    visits: u64,
    pub thread: u64,
    /// The system's name for that thread, for an early command.
    pub system_thread: Option<u32>,
    pub ticket: Ticket,
    /// The root device of its queue.
    pub device: usize,
    /// Set when it ends.
    pub stamp: OnceLock<Stamp>,
    /// A launch's number and kernel.
    pub launch: Option<(u64, Arc<ValidModule>)>,
    /// If there is a timeline, when it was enqueued, and when it started and ended.
    pub enqueued: f64,
    pub ran: OnceLock<[f64; 2]>,
}

impl Origin {
    /// For the call that this thread is in.
    pub(super) fn new(
        ticket: Ticket,
        device: usize,
        launch: Option<(u64, Arc<ValidModule>)>,
    ) -> Arc<Self> {
        let site = boundary::call_site();
        let visits = site.count_command();
        Arc::new(Self {
            number: COMMANDS.fetch_add(1, Relaxed) + 1,
            call: boundary::call_name(),
            site,
            visits,
            thread: boundary::thread(),
            system_thread: (visits < EARLY_VISITS).then(crate::system::thread_id),
            ticket,
            device,
            stamp: OnceLock::new(),
            launch,
            enqueued: timeline::now(),
            ran: OnceLock::new(),
        })
    }

    /// How many commands there have been.
    pub fn count() -> u64 {
        COMMANDS.load(Relaxed)
    }

    /// Whether it has ended, and is among these commands.
    pub fn is_in(&self, clock: &Clock) -> bool {
        self.stamp.get().is_some_and(|&stamp| clock.has(stamp))
    }

    /// Whether it is among the first from its place.
    pub fn is_early(&self) -> bool {
        self.visits < EARLY_VISITS
    }

    pub fn would_be_early(site: &HostStack) -> bool {
        site.commands() < EARLY_VISITS
    }

    /// Holds for the early commands from a place, and ever more rarely after them.
    pub fn is_sampled(&self) -> bool {
        self.is_early() || self.visits.is_power_of_two()
    }
}

/// Such as "launch 3 of `blur`", or "clEnqueueReadBuffer".
impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.launch {
            Some((number, module)) => write!(out, "launch {number} of `{}`", module.kernel.name),
            None => out.write_str(self.call),
        }
    }
}
