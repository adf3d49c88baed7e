//! Stops the running launches when the program is interrupted, so that what they have found, and
//! where their work-items were, reaches the report.
//!
//! A signal that is about to end the process stops them at once. One that the host handles itself,
//! as Python does, is known only from `oclemu exec`. The host may then be waiting for a launch, or
//! ending in its own time, so the launch gets a while to end by itself.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use oclemu_interp::{Control, Kind, Outcome};
use oclemu_report::counted;
use parking_lot::Mutex;

use crate::checks::Fault;
use crate::command::Origin;
use crate::{Platform, boundary, system};

const TICK: Duration = Duration::from_millis(100);
const GRACE: Duration = Duration::from_secs(2);
/// The interrupted thread may hold a lock that a launch needs, so this wait must end.
const WAIT_BEFORE_DYING: Duration = Duration::from_secs(5);
const MOST_POSITIONS: usize = 10;

static IS_DYING: AtomicBool = AtomicBool::new(false);
/// The length of [`WATCHED`], for the signal handler.
static RUNNING: AtomicUsize = AtomicUsize::new(0);
static WATCHED: Mutex<Vec<Watched>> = Mutex::new(Vec::new());

struct Watched {
    control: Arc<Control>,
    /// How many interrupts there had been when it started, and when another was noticed.
    interrupts: u64,
    interrupted_at: Option<Instant>,
}

/// Keep it from the start of a launch until its findings have been saved.
pub(crate) struct Interruptible(Arc<Control>);

impl Interruptible {
    pub fn new(control: &Arc<Control>) -> Self {
        static WATCHER: Once = Once::new();
        WATCHER.call_once(|| {
            // Without it, an interrupt loses the launch. The signal's handler waits for its work.
            let thread = std::thread::Builder::new().name("oclemu signals".into());
            let _ = system::apart_from_termination(|| thread.spawn(watch));
        });
        let (control, interrupts) = (control.clone(), Platform::get().journal.interrupts());
        WATCHED.lock().push(Watched { control: control.clone(), interrupts, interrupted_at: None });
        RUNNING.fetch_add(1, SeqCst);
        Self(control)
    }

    /// Says where the work-items were, if it was stopped.
    pub fn report(&self, origin: &Arc<Origin>, outcome: &Outcome) {
        if outcome.finished || !self.0.cancel.load(Relaxed) {
            return;
        }
        let message = format!("{origin} was stopped, as the program was interrupted");
        let mut fault = Fault::of(Kind::Interrupted, "launch", origin, message);
        for position in outcome.positions.iter().take(MOST_POSITIONS) {
            let (items, [x, y, z]) = (counted(position.count, "work-item"), position.work_item);
            fault = fault.in_kernel(
                origin,
                position.span,
                format!("{items} from ({x},{y},{z}) stopped here"),
            );
        }
        fault.report();
    }
}

impl Drop for Interruptible {
    fn drop(&mut self) {
        WATCHED.lock().retain(|watched| !Arc::ptr_eq(&watched.control, &self.0));
        RUNNING.fetch_sub(1, SeqCst);
        // The host must not go on with what a stopped launch has left, nor start another.
        while IS_DYING.load(SeqCst) {
            std::thread::sleep(TICK);
        }
    }
}

fn watch() {
    loop {
        std::thread::sleep(TICK);
        boundary::enter(|| {
            let interrupts = Platform::get().journal.interrupts();
            for watched in WATCHED.lock().iter_mut() {
                let is_late = watched.interrupts != interrupts
                    && watched.interrupted_at.get_or_insert_with(Instant::now).elapsed() > GRACE;
                watched.control.cancel.fetch_or(is_late || IS_DYING.load(SeqCst), Relaxed);
            }
        });
    }
}

/// Returns whether this thread is to end the process. Another may be about to.
fn before_dying() -> bool {
    // A forked child does not have the thread that stops launches.
    if boundary::forks() > 0 {
        return true;
    }
    if IS_DYING.swap(true, SeqCst) {
        return false;
    }
    let start = Instant::now();
    while RUNNING.load(SeqCst) > 0 && start.elapsed() < WAIT_BEFORE_DYING {
        std::thread::sleep(Duration::from_millis(1));
    }
    true
}

/// A debugger has its own use for interrupts.
pub(crate) fn install_handlers(platform: &Platform) {
    if !platform.is_followed() {
        system::on_termination(before_dying);
    }
}
