//! A command on its way from the enqueueing call to its end.
//!
//! A command counts the events that it still waits for. Whoever ends the last of them sends it to
//! its queue's thread.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use opencl_sys::*;
use parking_lot::Mutex;

use crate::event::{Dependent, Due};
use crate::{Event, Platform, Queue, Result, catch_panic};

/// Commands of every queue that are running, or need only their turn.
static RUNNABLE: AtomicUsize = AtomicUsize::new(0);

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

pub(crate) fn forget_runnable() {
    RUNNABLE.store(0, SeqCst);
}

/// Gives the event's final status, or an error that has not yet been reported.
pub(crate) type Work = Box<dyn FnOnce() -> Result<cl_int> + Send>;

pub(crate) struct Command {
    pub event: Arc<Event>,
    queue: Arc<Queue>,
    /// Its place in the queue.
    sequence: u64,
    /// The events that have not ended, and one more until [`Self::arm`].
    waiting_for: AtomicUsize,
    has_failed: AtomicBool,
    work: Mutex<Option<Work>>,
}

impl Command {
    pub fn new(queue: &Arc<Queue>, event: Arc<Event>, sequence: u64, work: Work) -> Arc<Self> {
        Arc::new(Self {
            event,
            queue: queue.clone(),
            sequence,
            waiting_for: 1.into(),
            has_failed: false.into(),
            work: Some(work).into(),
        })
    }

    pub fn wait_for(self: &Arc<Self>, event: &Event, shares_failure: bool) {
        self.waiting_for.fetch_add(1, SeqCst);
        event.add_dependent(Dependent { command: self.clone(), shares_failure });
    }

    /// Ends the listing of events. If none is left to wait for, the caller must dispatch or run it.
    #[must_use]
    pub fn arm(&self) -> bool {
        let is_ready = self.waiting_for.fetch_sub(1, SeqCst) == 1;
        if is_ready {
            RUNNABLE.fetch_add(1, SeqCst);
        }
        is_ready
    }

    /// One of the events has ended.
    pub fn release(self: Arc<Self>, has_failed: bool) {
        self.has_failed.fetch_or(has_failed, SeqCst);
        if self.arm() {
            self.dispatch();
        }
    }

    pub fn dispatch(self: Arc<Self>) {
        self.queue.clone().send(self);
    }

    pub fn run(&self) {
        let was_running = IS_RUNNING.replace(true);
        let status = self.perform();
        let due = self.event.advance(status);
        self.queue.retire(self.sequence);
        // Before the callbacks, as one of them may call `exit`, which waits for this count.
        RUNNABLE.fetch_sub(1, SeqCst);
        due.into_iter().for_each(Due::call);
        IS_RUNNING.set(was_running);
    }

    /// The work is dropped here, so the objects that it holds are destroyed before the event ends.
    fn perform(&self) -> cl_int {
        let work = self.work.lock().take().filter(|_| !self.has_failed.load(SeqCst));
        let Some(work) = work else { return CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST };
        self.event.advance(CL_RUNNING).into_iter().for_each(Due::call);
        catch_panic(work).unwrap_or_else(|error| {
            Platform::get().journal.command_failed(&error);
            self.queue.context.notify(&error.message);
            error.code
        })
    }
}
