//! Events: a command's progress, and whatever waits for it.

use std::sync::Arc;
use std::time::Duration;

use oclemu_interp::Kind;
use oclemu_order::Clock;
use opencl_sys::*;
use parking_lot::{Condvar, Mutex};
use smallvec::SmallVec;

use crate::checks::flushes::{self, Polls};
use crate::checks::waits::{self, Wait};
use crate::checks::{Fault, ordering};
use crate::command::{Command, Origin};
use crate::object::{Handle, Object};
use crate::{
    Context, Error, Info, Platform, Queue, Result, boundary, ensure, error, exit, timeline,
};

/// A wait also covers the event's callbacks, as many programs assume, but only for this long: a
/// callback may itself wait for the event, or for a lock that the waiting thread holds.
pub(crate) const CALLBACK_GRACE: Duration = Duration::from_millis(100);

/// Gets the event, and the status that it was registered for or the error.
pub type Callback = Box<dyn FnOnce(&Arc<Event>, cl_int) + Send>;

pub struct Event {
    handle: Handle,
    pub(crate) context: Arc<Context>,
    /// `None` for a user event.
    pub(crate) queue: Option<Arc<Queue>>,
    /// `None` for a user event.
    pub(crate) origin: Option<Arc<Origin>>,
    command_type: cl_command_type,
    state: Mutex<State>,
    polls: Mutex<Polls>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Falls from `CL_QUEUED` to `CL_COMPLETE`, or to an error code.
    status: cl_int,
    /// When each status was reached, in nanoseconds.
    times: [u64; 4],
    callbacks: Vec<(cl_int, Callback)>,
    is_in_callbacks: bool,
    /// Whether the host has ever set one.
    has_callbacks: bool,
    /// Once it runs, the commands that it follows. Once it has ended, its own too.
    clock: Clock,
    dependents: SmallVec<[Dependent; 1]>,
}

pub(crate) struct Dependent {
    pub command: Arc<Command>,
    /// True for a wait list; the queue's own order passes no failure on.
    pub shares_failure: bool,
}

/// The callbacks that a change of status has made due.
#[must_use]
pub(crate) struct Due<'a> {
    event: &'a Arc<Event>,
    status: cl_int,
    callbacks: Vec<(cl_int, Callback)>,
}

impl Object for Event {
    const NAME: &'static str = "cl_event";
    const INVALID: cl_int = CL_INVALID_EVENT;

    fn handle(&self) -> &Handle {
        &self.handle
    }
}

/// Reading the clock adds to a short command's cost, so only profiling queues do it.
fn now_for(queue: Option<&Queue>) -> u64 {
    if queue.is_some_and(Queue::is_profiling) { Platform::get().nanoseconds() } else { 0 }
}

impl Event {
    pub fn user(context: Arc<Context>) -> Arc<Self> {
        Self::new(context, None, CL_COMMAND_USER, CL_SUBMITTED)
    }

    pub(crate) fn queued(
        queue: &Arc<Queue>,
        command_type: cl_command_type,
        origin: Arc<Origin>,
    ) -> Arc<Self> {
        Self::new(queue.context.clone(), Some((queue.clone(), origin)), command_type, CL_QUEUED)
    }

    fn new(
        context: Arc<Context>,
        command: Option<(Arc<Queue>, Arc<Origin>)>,
        command_type: cl_command_type,
        status: cl_int,
    ) -> Arc<Self> {
        let (queue, origin) = command.unzip();
        let times = [now_for(queue.as_deref()); 4];
        let state = Mutex::new(State { status, times, ..State::default() });
        let (handle, polls, changed) = Default::default();
        Arc::new(Self { handle, context, queue, origin, command_type, state, polls, changed })
    }

    /// Moves to `status`, unless it is already there. A final status wakes those who wait.
    pub(crate) fn advance<'a>(
        self: &'a Arc<Self>,
        status: cl_int,
        clock: &Clock,
    ) -> Option<Due<'a>> {
        let mut state = self.state.lock();
        if state.status <= status.max(CL_COMPLETE) {
            return None;
        }
        let passed = status.max(CL_COMPLETE) as usize..state.status as usize;
        state.times[passed].fill(now_for(self.queue.as_deref()));
        (state.status, state.clock) = (status, clock.clone());
        let callbacks: Vec<_> = state.callbacks.extract_if(.., |(at, _)| *at >= status).collect();
        if status <= CL_COMPLETE {
            state.is_in_callbacks = !callbacks.is_empty();
            let dependents = std::mem::take(&mut state.dependents);
            drop(state);
            dependents.into_iter().for_each(|dependent| dependent.release(status, clock));
            self.changed.notify_all();
        }
        Some(Due { event: self, status, callbacks })
    }

    /// Releases `dependent` once this event has ended, which may be now.
    pub(crate) fn add_dependent(self: &Arc<Self>, dependent: Dependent) {
        let mut state = self.state.lock();
        match state.status {
            status @ ..=CL_COMPLETE => {
                let clock = state.clock.clone();
                drop(state);
                dependent.release(status, &clock);
            }
            _ => {
                state.dependents.push(dependent);
                self.note_awaited();
            }
        }
    }

    /// Call it with the state locked, so that the event cannot end meanwhile.
    fn note_awaited(self: &Arc<Self>) {
        if self.origin.is_none() {
            waits::add_gate(self);
        }
    }

    /// The events of the commands that wait for this one.
    pub(crate) fn dependents(&self) -> Vec<Arc<Self>> {
        self.state.lock().dependents.iter().map(|it| it.command.event.clone()).collect()
    }

    /// Before the host is told a status, which may show that commands have ended. Gives the status.
    fn observe(&self) -> cl_int {
        let state = self.state.lock();
        let (status, clock) = (state.status, state.clock.clone());
        drop(state);
        if status <= CL_RUNNING {
            ordering::observe(&clock);
        }
        status
    }

    /// Whether the host has learnt that it has ended.
    fn is_known(&self) -> bool {
        self.origin.as_ref().is_some_and(|origin| origin.is_in(&ordering::known()))
    }

    /// Gives the final status.
    pub(crate) fn wait(self: &Arc<Self>) -> cl_int {
        let state = self.state.lock();
        let (has_ended, is_in_callbacks) = (state.status <= CL_COMPLETE, state.is_in_callbacks);
        if !has_ended {
            self.note_awaited();
        }
        drop(state);
        if !has_ended || is_in_callbacks {
            let mut wait = Wait::begin();
            while !boundary::idle(|| self.wait_for(waits::TICK)) {
                wait.tick(self);
            }
        }
        self.observe()
    }

    /// Returns whether it has ended.
    fn wait_for(&self, limit: Duration) -> bool {
        let mut state = self.state.lock();
        self.changed.wait_while_for(&mut state, |state| state.status > CL_COMPLETE, limit);
        if state.is_in_callbacks {
            self.changed.wait_while_for(&mut state, |state| state.is_in_callbacks, CALLBACK_GRACE);
        }
        state.status <= CL_COMPLETE
    }

    pub fn wait_for_all(events: &[Arc<Self>]) -> Result<()> {
        for event in events {
            events[0].context.check_owns(&event.context, "one of the events")?;
        }
        exit::resume();
        let (started, origins) =
            (timeline::now(), || events.iter().filter_map(|it| it.origin.as_ref()));
        origins().for_each(|origin| _ = flushes::flush(origin.ticket.queue));
        origins().for_each(|origin| flushes::check_wait(origin.ticket));
        if events.iter().any(|event| event.origin.is_some() && !event.is_known()) {
            waits::before_blocking();
        }
        let worst = events.iter().map(|event| event.wait()).min();
        timeline::wait_ended(started, origins());
        match worst {
            Some(status @ ..CL_COMPLETE) => Err(error!(
                CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
                "an event that it waits for ended with {}",
                crate::names::ERRORS.of(status)
            )),
            _ => Ok(()),
        }
    }

    pub fn set_user_status(self: &Arc<Self>, status: cl_int) -> Result<()> {
        ensure!(self.queue.is_none(), CL_INVALID_EVENT, "`event` is not a user event");
        let is_final = status <= CL_COMPLETE;
        ensure!(is_final, CL_INVALID_VALUE, "`execution_status` must be CL_COMPLETE or negative");
        let due = self.advance(status, &ordering::known());
        waits::remove_gate(self);
        due.ok_or_else(|| error!(CL_INVALID_OPERATION, "the status has already been set"))?.call();
        Ok(())
    }

    pub fn add_callback(self: &Arc<Self>, at: cl_int, callback: Callback) -> Result<()> {
        ensure!(
            (CL_COMPLETE..=CL_SUBMITTED).contains(&at),
            CL_INVALID_VALUE,
            "`command_exec_callback_type` must be CL_SUBMITTED, CL_RUNNING or CL_COMPLETE"
        );
        self.state.lock().has_callbacks = true;
        let event = self.clone();
        let register = move || {
            let mut state = event.state.lock();
            let status = state.status;
            if status > at {
                state.callbacks.push((at, callback));
            } else {
                drop(state);
                event.call(callback, at, status);
            }
        };
        match self.origin.as_ref().filter(|_| at == CL_COMPLETE) {
            Some(origin) => flushes::when_flushed(origin, register),
            None => register(),
        }
        Ok(())
    }

    fn call(self: Arc<Self>, callback: Callback, at: cl_int, status: cl_int) {
        exit::postpone(None, move || {
            if at <= CL_RUNNING {
                self.observe();
            }
            waits::in_callback(|| callback(&self, if status < 0 { status } else { at }));
        });
    }

    fn polled_status(&self) -> cl_int {
        exit::resume();
        let state = self.state.lock();
        let may_hide = !state.has_callbacks && state.status >= CL_COMPLETE;
        drop(state);
        match &self.origin {
            Some(origin) if may_hide && !self.is_known() && flushes::poll(origin, &self.polls) => {
                CL_QUEUED
            }
            _ => self.observe(),
        }
    }

    pub fn info(&self, name: cl_event_info) -> Result<Info> {
        Ok(match name {
            CL_EVENT_COMMAND_QUEUE => Info::object(self.queue.as_ref()),
            CL_EVENT_CONTEXT => Info::object(Some(&self.context)),
            CL_EVENT_COMMAND_TYPE => self.command_type.into(),
            CL_EVENT_COMMAND_EXECUTION_STATUS => self.polled_status().into(),
            CL_EVENT_REFERENCE_COUNT => self.handle.reference_count().into(),
            _ => return Err(Error::unknown_query(name, "an event")),
        })
    }

    pub fn profiling_info(&self, name: cl_profiling_info) -> Result<Info> {
        let status = match name {
            CL_PROFILING_COMMAND_QUEUED => CL_QUEUED,
            CL_PROFILING_COMMAND_SUBMIT => CL_SUBMITTED,
            CL_PROFILING_COMMAND_START => CL_RUNNING,
            CL_PROFILING_COMMAND_END | CL_PROFILING_COMMAND_COMPLETE => CL_COMPLETE,
            _ => return Err(Error::unknown_query(name, "an event's times")),
        };
        let code = CL_PROFILING_INFO_NOT_AVAILABLE;
        let queue = self.queue.as_ref().ok_or_else(|| error!(code, "a user event has no times"))?;
        ensure!(queue.is_profiling(), code, "the queue was made without CL_QUEUE_PROFILING_ENABLE");
        let is_early = !self.is_known();
        if let Some(origin) = self.origin.as_ref().filter(|_| is_early) {
            let message =
                format!("the times of {origin} are asked for before the host has waited for it");
            Fault::new(Kind::EarlyProfiling, "times", boundary::call_site(), message)
                .with_command(origin)
                .help("the call fails unless the command happens to have ended: wait for its event first")
                .report();
        }
        if self.observe() != CL_COMPLETE {
            let is_reported = is_early && Platform::get().checks(Kind::EarlyProfiling);
            return Err(error!(code, "the command has not completed").probe_if(is_reported));
        }
        Ok(self.state.lock().times[status as usize].into())
    }
}

impl Dependent {
    fn release(self, status: cl_int, clock: &Clock) {
        self.command.release(clock, self.shares_failure && status < 0);
    }
}

impl Due<'_> {
    pub(crate) fn call(mut self) {
        if self.callbacks.is_empty() {
            return;
        }
        self.callbacks.sort_by_key(|(at, _)| std::cmp::Reverse(*at));
        for (at, callback) in self.callbacks {
            self.event.clone().call(callback, at, self.status);
        }
        self.event.state.lock().is_in_callbacks = false;
        self.event.changed.notify_all();
    }
}
