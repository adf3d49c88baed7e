//! Tells a host that waits for ever what it is waiting for.

use std::cell::Cell;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use oclemu_interp::Kind;
use opencl_sys::*;
use parking_lot::Mutex;

use super::{Fault, flushes, is_on};
use crate::object::{self, Object};
use crate::{Event, boundary, command, system};

/// How often a wait looks up.
pub const TICK: Duration = Duration::from_millis(500);
/// After so many with nothing running, a wait is long, though another thread may yet end it.
const TICKS_OF_A_LONG_WAIT: u32 = 10;
/// After so many, the commands behind a callback run without it.
const TICKS_OF_A_STUCK_CALLBACK: u32 = 4;

static WAITING_THREADS: AtomicUsize = AtomicUsize::new(0);
static CALLBACKS: AtomicUsize = AtomicUsize::new(0);
/// A thread that a callback has started bears the name of ours, and so is not counted as the host's.
static HAS_CALLED_BACK: AtomicBool = AtomicBool::new(false);
/// The user events that are not set and that something waits for, by their addresses.
static GATES: Mutex<BTreeMap<usize, Arc<Event>>> = Mutex::new(BTreeMap::new());

thread_local! {
    static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

pub fn is_in_callback() -> bool {
    IS_IN_CALLBACK.get()
}

/// At a call that may block until commands have ended.
pub fn before_blocking() {
    if !is_in_callback() {
        return super::sharing::let_others_enqueue();
    }
    let message = format!("{} blocks in a callback, which is undefined", boundary::call_name());
    Fault::new(Kind::ToleratedCall, "callback", boundary::call_site(), message)
        .help("a driver may deadlock: enqueue without blocking, or wake another thread to wait")
        .report();
}

pub fn is_any_thread_waiting() -> bool {
    WAITING_THREADS.load(SeqCst) > 0
}

/// A callback that is running may yet set a user event.
pub fn in_callback(callback: impl FnOnce()) {
    HAS_CALLED_BACK.store(true, SeqCst);
    CALLBACKS.fetch_add(1, SeqCst);
    let was_in_callback = IS_IN_CALLBACK.replace(true);
    callback();
    IS_IN_CALLBACK.set(was_in_callback);
    CALLBACKS.fetch_sub(1, SeqCst);
}

pub fn add_gate(event: &Arc<Event>) {
    GATES.lock().entry(Arc::as_ptr(event).addr()).or_insert_with(|| event.clone());
}

pub fn remove_gate(event: &Arc<Event>) {
    let _dropped_after_unlocking = GATES.lock().remove(&Arc::as_ptr(event).addr());
}

/// One thread's wait for an event that has not ended.
pub struct Wait {
    /// For how long nothing has run.
    idle_ticks: u32,
    /// For how long only callbacks have.
    callback_ticks: u32,
    calls: u64,
}

impl Wait {
    pub fn begin() -> Self {
        WAITING_THREADS.fetch_add(1, SeqCst);
        Self { idle_ticks: 0, callback_ticks: 0, calls: flushes::calls() }
    }

    pub fn tick(&mut self, event: &Arc<Event>) {
        let is_in_callback = command::is_running_here();
        let is_any_in_callback = is_in_callback || CALLBACKS.load(SeqCst) > 0;
        self.callback_ticks = if is_any_in_callback && !command::is_any_performing() {
            self.callback_ticks + 1
        } else {
            0
        };
        let relieved =
            || event.context.live_queues().iter().filter(|queue| queue.relieve()).count();
        let was_held_up = self.callback_ticks >= TICKS_OF_A_STUCK_CALLBACK && relieved() > 0;
        if was_held_up || self.callback_ticks == TICKS_OF_A_LONG_WAIT {
            report_callback(is_in_callback);
        }
        let is_idle = command::runnable() == 0 && !is_any_in_callback;
        self.idle_ticks = if is_idle { self.idle_ticks + 1 } else { 0 };
        let is_quiet = std::mem::replace(&mut self.calls, flushes::calls()) == self.calls;
        let is_worth_a_look = self.idle_ticks > 1
            && (self.idle_ticks <= TICKS_OF_A_LONG_WAIT || self.idle_ticks.is_power_of_two());
        let Some(gate) = is_worth_a_look.then(|| gate_before(event)).flatten() else { return };
        let is_all =
            |threads| threads <= WAITING_THREADS.load(SeqCst) && !HAS_CALLED_BACK.load(SeqCst);
        let reason = if gate.handle().reference_count() == 0 {
            "the host has released it"
        } else if is_quiet && system::host_threads().is_some_and(is_all) {
            "no thread is left to set it"
        } else {
            if self.idle_ticks == TICKS_OF_A_LONG_WAIT {
                let seconds = (TICK * TICKS_OF_A_LONG_WAIT).as_secs();
                describe(Kind::LongWait, event, &gate, &format!("has waited {seconds} s"), "")
                    .report();
            }
            return;
        };
        if is_on(Kind::Hang) {
            let fault =
                describe(Kind::Hang, event, &gate, "waits for ever", &format!(": {reason}"));
            fault
                .help("oclemu ends the user event with an error, so that the program goes on")
                .report();
            let _ = gate.set_user_status(CL_OUT_OF_RESOURCES);
        }
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        WAITING_THREADS.fetch_sub(1, SeqCst);
    }
}

/// A user event without which this event cannot end.
fn gate_before(awaited: &Arc<Event>) -> Option<Arc<Event>> {
    let gates: Vec<_> = GATES.lock().values().cloned().collect();
    let mut seen = HashSet::new();
    gates.into_iter().find(|gate| {
        let mut to_visit = vec![gate.clone()];
        while let Some(event) = to_visit.pop() {
            if Arc::ptr_eq(&event, awaited) {
                return true;
            }
            to_visit
                .extend(event.dependents().into_iter().filter(|it| seen.insert(Arc::as_ptr(it))));
        }
        false
    })
}

fn describe(kind: Kind, awaited: &Event, gate: &Event, verb: &str, reason: &str) -> Fault {
    let through = awaited.origin.as_ref().map(|origin| format!("{origin}, which needs "));
    let (call, through) = (boundary::call_name(), through.unwrap_or_default());
    let message = format!("{call} {verb} on {through}a user event that is not set{reason}");
    let fault = Fault::new(kind, "user-event", boundary::call_site(), message)
        .with_call(&object::created_at(gate), "the user event is made here")
        .help("call clSetUserEventStatus before this wait, or from another thread");
    awaited.origin.iter().fold(fault, Fault::with_command)
}

fn report_callback(is_own: bool) {
    let reason = if is_own {
        "blocks in a callback"
    } else {
        "waits behind a callback that has not returned"
    };
    let message = format!("{} {reason}", boundary::call_name());
    Fault::new(Kind::LongWait, "callback", boundary::call_site(), message)
        .help("a driver may hold a queue's later commands back during its callbacks, so these must neither block nor need a lock that the waiting thread holds")
        .report();
}
