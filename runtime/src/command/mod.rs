//! A command on its way from the enqueueing call to its end.
//!
//! A command is data: an [`Action`], its [`Origin`], and the events that it waits for. Whoever ends
//! the last of those sends it to its queue's thread.

mod action;
mod origin;
mod submission;
mod usage;

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use oclemu_order::Clock;
use opencl_sys::*;
use parking_lot::Mutex;

pub(crate) use self::action::{Action, Performed};
pub(crate) use self::origin::Origin;
pub use self::submission::Submission;
pub(crate) use self::usage::{Bytes, Usage};
use crate::checks::ordering;
use crate::event::{Dependent, Due};
use crate::{Event, Platform, Queue, catch_panic, exit, timeline};

/// Commands of every queue that are running, or need only their turn.
static RUNNABLE: AtomicUsize = AtomicUsize::new(0);

static PERFORMING: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_RUNNING: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is inside a command or its callbacks, which other commands may wait for.
pub(crate) fn is_running_here() -> bool {
    IS_RUNNING.get()
}

pub(crate) fn runnable() -> usize {
    RUNNABLE.load(SeqCst)
}

pub(crate) fn is_any_performing() -> bool {
    PERFORMING.load(SeqCst) > 0
}

pub(crate) fn forget_runnable() {
    PERFORMING.store(0, SeqCst);
    RUNNABLE.store(0, SeqCst);
}

pub(crate) struct Command {
    pub event: Arc<Event>,
    origin: Arc<Origin>,
    queue: Arc<Queue>,
    /// Its place in the queue.
    sequence: u64,
    /// The commands of its wait list, if there is a timeline to show them.
    listed: Vec<Arc<Origin>>,
    /// The events that have not ended, and one more until [`Self::arm`].
    waiting_for: AtomicUsize,
    /// The commands that it follows.
    clock: Mutex<Clock>,
    has_failed: AtomicBool,
    action: Mutex<Option<Action>>,
}

impl Command {
    fn wait_for(self: &Arc<Self>, event: &Arc<Event>, shares_failure: bool) {
        self.waiting_for.fetch_add(1, SeqCst);
        event.add_dependent(Dependent { command: self.clone(), shares_failure });
    }

    /// Ends the listing of events. If none is left to wait for, the caller must dispatch or run it.
    #[must_use]
    fn arm(&self) -> bool {
        let is_ready = self.waiting_for.fetch_sub(1, SeqCst) == 1;
        if is_ready {
            RUNNABLE.fetch_add(1, SeqCst);
        }
        is_ready
    }

    /// One of the events has ended, with this clock.
    pub fn release(self: Arc<Self>, clock: &Clock, has_failed: bool) {
        self.clock.lock().join(clock);
        self.has_failed.fetch_or(has_failed, SeqCst);
        if self.arm() {
            self.dispatch();
        }
    }

    fn dispatch(self: Arc<Self>) {
        self.queue.clone().send(self);
    }

    pub fn run(self: Arc<Self>) {
        let Some(action) = self.action.lock().take() else { return };
        if exit::is_under_way() && action.needs_host() {
            return self.postpone(action);
        }
        let was_running = IS_RUNNING.replace(true);
        let started = timeline::now();
        let Performed { status, usages } = self.perform(&action);
        timeline::command_ended(&self.origin, started, &self.listed);
        let mut clock = self.clock.lock().clone();
        ordering::command_ended(&self.origin, &mut clock, usages, &action.memories());
        // The objects that it holds are destroyed before its event ends.
        drop(action);
        let due = self.event.advance(status, &clock);
        self.queue.retire(self.sequence, &clock);
        // Before the callbacks, as one of them may call `exit`, which waits for this count.
        RUNNABLE.fetch_sub(1, SeqCst);
        due.into_iter().for_each(Due::call);
        IS_RUNNING.set(was_running);
    }

    fn postpone(self: Arc<Self>, action: Action) {
        *self.action.lock() = Some(action);
        exit::postpone(Some(self.origin.clone()), move || {
            RUNNABLE.fetch_add(1, SeqCst);
            self.dispatch();
        });
        RUNNABLE.fetch_sub(1, SeqCst);
    }

    fn perform(&self, action: &Action) -> Performed {
        if self.has_failed.load(SeqCst) {
            return Performed::failure(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        }
        let clock = self.clock.lock().clone();
        self.event.advance(CL_RUNNING, &clock).into_iter().for_each(Due::call);
        PERFORMING.fetch_add(1, SeqCst);
        let performed = catch_panic(|| action.perform(&self.origin, &clock));
        PERFORMING.fetch_sub(1, SeqCst);
        performed.unwrap_or_else(|error| {
            Platform::get().journal.command_failed(&error);
            self.queue.context.notify(&error.message);
            Performed::failure(error.code)
        })
    }
}
