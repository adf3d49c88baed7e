//! Finds a host that waits for a command which it has not flushed.
//!
//! Commands run at once here, flushed or not. So that a wait for them can be seen, the first polls
//! of an unflushed command say that it is still queued, and its callback is held back for a while.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use crossbeam::channel::{self, Receiver, RecvTimeoutError, Sender};
use oclemu_interp::Kind;
use oclemu_order::{Flushes, Ticket};
use parking_lot::Mutex;

use super::{Fault, is_on, waits};
use crate::command::{self, Origin};
use crate::event::CALLBACK_GRACE;
use crate::queue::STACK_SIZE;
use crate::{HostStack, Platform, boundary};

/// So many polls from one place, with no command enqueued between them, are a wait.
const POLLS_OF_A_WAIT: u8 = 3;
const CALLBACK_HELD_FOR: Duration = Duration::from_millis(350);
/// A host that was silent while a callback was held, and calls this soon after, was waiting for it.
const PROMPTLY: Duration = Duration::from_millis(100);
const MOST_CALLBACKS_HELD: usize = 64;
const MOST_HELD_TO_THE_END: usize = 3;

const HELP: &str =
    "a driver need not start a command until its queue is flushed: call clFlush first";

static FLUSHES: LazyLock<Mutex<Flushes<Arc<Origin>>>> = LazyLock::new(Mutex::default);
static HELD: Mutex<Vec<Held>> = Mutex::new(Vec::new());
static CALLS: AtomicU64 = AtomicU64::new(0);
static HAS_SUSPECT: AtomicBool = AtomicBool::new(false);
/// The command whose callback was last let go unflushed, and when that callback returned.
static SUSPECT: Mutex<Option<(Arc<Origin>, Option<Instant>)>> = Mutex::new(None);

struct Held {
    queue: u64,
    /// Dropping it lets the callback go.
    release: Sender<()>,
    done: Receiver<()>,
}

/// `listed` are the commands of the wait list.
pub(crate) fn enqueue<'a>(queue: u64, listed: impl Iterator<Item = &'a Arc<Origin>>) -> Ticket {
    let mut flushes = FLUSHES.lock();
    let ticket = flushes.enqueue(queue);
    listed.for_each(|awaited| flushes.depend(ticket, awaited.ticket, || awaited.clone()));
    ticket
}

/// Gives the queue's last command.
pub fn flush(queue: u64) -> Ticket {
    let last = FLUSHES.lock().flush(queue);
    let released: Vec<_> = HELD.lock().extract_if(.., |held| held.queue == queue).collect();
    for Held { release, done, .. } in released {
        drop(release);
        let _ = boundary::idle(|| done.recv_timeout(CALLBACK_GRACE));
    }
    last
}

pub fn forget(queue: u64) {
    FLUSHES.lock().forget(queue);
}

/// The unflushed command of another queue that this one needs. What another thread has enqueued, it
/// may be about to flush.
fn missing_for(ticket: Ticket) -> Option<Arc<Origin>> {
    let missing = FLUSHES.lock().missing_for(ticket).map(|(_, origin)| origin.clone());
    missing.filter(|origin| origin.thread == boundary::thread())
}

/// Before the host blocks on a command whose own queue has been flushed.
pub fn check_wait(ticket: Ticket) {
    if let Some(missing) = missing_for(ticket) {
        let call = boundary::call_name();
        let message =
            format!("{call} waits for {missing} on another queue, which was never flushed");
        let fault = Fault::new(Kind::MissingFlush, "other-queue", boundary::call_site(), message);
        fault.with_command(&missing).help(HELP).report();
        flush(missing.ticket.queue);
    }
}

/// The queries of one event's status while it was not flushed.
#[derive(Default)]
pub struct Polls {
    count: u8,
    /// The place of the last, and how many commands there had been.
    last: Option<(HostStack, u64)>,
    repeats: u8,
}

/// Returns whether to answer that the command is still queued.
pub(crate) fn poll(origin: &Arc<Origin>, polls: &Mutex<Polls>) -> bool {
    let is_flushed = FLUSHES.lock().is_flushed(origin.ticket);
    let own = (!is_flushed && origin.thread == boundary::thread()).then(|| origin.clone());
    let missing = own.or_else(|| missing_for(origin.ticket)).filter(|_| is_on(Kind::MissingFlush));
    let Some(missing) = missing else { return false };
    let now = Some((boundary::call_site(), Origin::count()));
    let mut polls = polls.lock();
    if polls.count > 2 * POLLS_OF_A_WAIT {
        return false;
    }
    polls.repeats = if polls.last == now { polls.repeats + 1 } else { 1 };
    (polls.count, polls.last) = (polls.count + 1, now);
    if polls.repeats < POLLS_OF_A_WAIT {
        return true;
    }
    polls.count = u8::MAX;
    drop(polls);
    let message = format!("the host polls for {missing}, which was never flushed");
    let fault = Fault::new(Kind::MissingFlush, "polling", boundary::call_site(), message);
    fault.with_command(&missing).help(HELP).report();
    flush(missing.ticket.queue);
    false
}

/// Runs `register`, which sets a callback for the command's end, once it is flushed or a while later.
pub(crate) fn when_flushed(origin: &Arc<Origin>, register: impl FnOnce() + Send + 'static) {
    static STARTED: AtomicUsize = AtomicUsize::new(0);
    static TIMED_OUT: AtomicUsize = AtomicUsize::new(0);
    let mut all_held = HELD.lock();
    let is_held = origin.is_early()
        && is_on(Kind::MissingFlush)
        && !Platform::get().is_followed()
        && !FLUSHES.lock().is_flushed(origin.ticket)
        && TIMED_OUT.load(Relaxed) < MOST_HELD_TO_THE_END
        && STARTED.fetch_add(1, Relaxed) < MOST_CALLBACKS_HELD;
    if !is_held {
        drop(all_held);
        return register();
    }
    let ((send, work), (release, released)) = (channel::bounded(1), channel::bounded(0));
    let (finished, done) = channel::bounded::<()>(0);
    let hold = {
        let origin = origin.clone();
        move || {
            let Ok(register) = work.recv() else { return };
            let times_out =
                || released.recv_timeout(CALLBACK_HELD_FOR / 2) == Err(RecvTimeoutError::Timeout);
            // The host may make a few more calls before it begins to wait.
            let calls_midway = times_out().then(calls);
            let is_late = times_out();
            TIMED_OUT.fetch_add(is_late.into(), Relaxed);
            let is_silent = is_late && calls_midway == Some(calls());
            boundary::enter(|| let_go(&origin, is_silent, register));
            drop(finished);
        }
    };
    let builder = std::thread::Builder::new().name("oclemu callback".into());
    if builder.stack_size(STACK_SIZE).spawn(hold).is_err() {
        drop(all_held);
        return register();
    }
    all_held.push(Held { queue: origin.ticket.queue, release, done });
    let _ = send.send(register);
}

fn let_go(origin: &Arc<Origin>, is_silent: bool, register: impl FnOnce()) {
    if is_silent && waits::is_any_thread_waiting() && command::runnable() == 0 {
        report_callback(origin);
    } else if is_silent {
        *SUSPECT.lock() = Some((origin.clone(), None));
        HAS_SUSPECT.store(true, Relaxed);
    }
    register();
    if let Some((_, returned)) = &mut *SUSPECT.lock() {
        returned.get_or_insert_with(Instant::now);
    }
}

fn report_callback(origin: &Arc<Origin>) {
    let message = format!("the host waits for a callback of {origin}, which was never flushed");
    Fault::of(Kind::MissingFlush, "callback", origin, message).help(HELP).report();
}

/// At each call of the host's, and at its end.
pub fn before_call() {
    CALLS.fetch_add(1, Relaxed);
    if HAS_SUSPECT.load(Relaxed) {
        let suspect = SUSPECT.lock().take_if(|(origin, _)| origin.thread == boundary::thread());
        if let Some((origin, returned)) = suspect {
            HAS_SUSPECT.store(false, Relaxed);
            if returned.is_none_or(|returned| returned.elapsed() < PROMPTLY) {
                report_callback(&origin);
            }
        }
    }
}

/// How many calls the host has made.
pub fn calls() -> u64 {
    CALLS.load(Relaxed)
}
