//! What the engine keeps for its client: the breakpoints, and the ways to and from it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

use crate::activity::Activity;
use crate::protocol::{Breakpoint, Channel, Event, HostCode, Id, Output, Result, SourcePosition};
use crate::table::BreakpointTable;
use crate::wire::Report;

/// All that passes from one engine to the next, beside the breakpoints.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub last_id: u32,
    /// The work-item that the user named.
    pub preferred: Option<Id>,
    /// That one, or the one that last stopped.
    pub chosen: Option<Id>,
    /// The kinds of finding that stop, if not all that are checked but the warnings.
    pub stop_on: Option<Vec<String>>,
    pub stop_at_entry: bool,
    pub stop_at_end: bool,
    pub host_code: HostCode,
    pub is_running: bool,
    /// Whether the host is to wait at its next build or launch.
    pub is_held: bool,
}

/// Set from other threads.
#[derive(Default)]
pub(crate) struct Signals {
    pub interrupt: AtomicBool,
    pub waiting_requests: AtomicUsize,
    /// Whether there is a catchpoint on an OpenCL call, so that the host must announce each.
    pub catches_calls: AtomicBool,
    /// Whether each launch stops at its first line while there is no breakpoint.
    pub stops_at_launches: AtomicBool,
}

impl Signals {
    pub fn is_interrupted(&self) -> bool {
        self.interrupt.load(Relaxed)
    }

    /// Fails if the user has asked to stop what is being worked out.
    pub fn check(&self) -> Result<()> {
        if self.interrupt.swap(false, Relaxed) { Err("Quit".into()) } else { Ok(()) }
    }

    /// Whether something long should be given up, to be started again later.
    pub fn is_wanted(&self) -> bool {
        self.is_interrupted() || self.waiting_requests.load(Relaxed) > 0
    }
}

pub(crate) struct Client {
    pub settings: Settings,
    pub breakpoints: BreakpointTable,
    pub signals: Arc<Signals>,
    pub activity: Arc<Activity>,
    pub report: Box<dyn Fn(Report) + Send>,
}

impl Client {
    pub fn event(&self, event: Event) {
        (self.report)(Report::Event(event));
    }

    pub fn output(&self, channel: Channel, text: String, place: Option<SourcePosition>) {
        if !text.is_empty() {
            self.event(Event::Output(Output::new(channel, text, place)));
        }
    }

    pub fn notice(&self, line: impl std::fmt::Display) {
        self.output(Channel::Notice, format!("{line}\n"), None);
    }

    /// Counts a hit, and gives the breakpoint if it is to act.
    pub fn hit(&mut self, id: u32) -> Option<Breakpoint> {
        let breakpoint = self.breakpoints.get_mut(id).ok()?;
        breakpoint.hits += 1;
        breakpoint.missed = None;
        if !breakpoint.spec.hits.includes(breakpoint.hits) {
            return None;
        }
        if breakpoint.spec.ignore > 0 {
            breakpoint.spec.ignore -= 1;
            return None;
        }
        let breakpoint = breakpoint.clone();
        if breakpoint.spec.temporary {
            self.retire(id);
        }
        Some(breakpoint)
    }

    pub fn retire(&mut self, id: u32) {
        if self.breakpoints.remove(id).is_ok() {
            self.event(Event::BreakpointDeleted(id));
        }
    }
}
