//! Runs a launch with a progress bar, and lets Ctrl-C or a signal stop it.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Once, Weak};
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use oclemu_interp::{Control, Outcome};
use parking_lot::Mutex;

use crate::launch::Prepared;

/// Signals that come closer together are one: `timeout` sends its own twice.
const SAME_INTERRUPT: Duration = Duration::from_secs(1);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
/// The launch that is running, and when it was interrupted.
static RUNNING: Mutex<(Weak<Control>, Option<Instant>)> = Mutex::new((Weak::new(), None));

pub fn run(prepared: &Prepared) -> Result<Outcome> {
    during(prepared, || Ok(oclemu_interp::run(&prepared.launch, &prepared.options)?))
}

/// `execute` runs the launch, once or several times.
pub fn during<T>(prepared: &Prepared, execute: impl FnOnce() -> Result<T>) -> Result<T> {
    stop_on_interrupt(&prepared.options.control);
    std::thread::scope(|scope| {
        let (_running, ended) = mpsc::channel();
        if std::io::stderr().is_terminal() {
            scope.spawn(move || show_progress(prepared, &ended));
        }
        let result = execute();
        RUNNING.lock().0 = Weak::new();
        result
    })
}

pub fn was_interrupted() -> bool {
    INTERRUPTED.load(Relaxed)
}

pub fn stop_on_interrupt(control: &Arc<Control>) {
    static HANDLERS: Once = Once::new();
    RUNNING.lock().0 = Arc::downgrade(control);
    HANDLERS.call_once(|| {
        // Without the handler, Ctrl-C still ends the process.
        let _ = ctrlc::set_handler(|| {
            if interrupt() {
                std::process::exit(130);
            }
        });
        crate::system::on_termination(interrupt);
    });
}

/// The first interrupt cancels a running launch, so that what it has found is reported. Returns
/// whether this is any other, which ends the process. A signal handler calls it, so it never waits.
fn interrupt() -> bool {
    let Some(mut running) = RUNNING.try_lock() else { return !was_interrupted() };
    if let Some(first) = running.1 {
        return first.elapsed() > SAME_INTERRUPT;
    }
    let Some(control) = running.0.upgrade() else { return true };
    running.1 = Some(Instant::now());
    INTERRUPTED.store(true, Relaxed);
    control.cancel.store(true, Relaxed);
    false
}

fn show_progress(prepared: &Prepared, ended: &Receiver<()>) {
    let is_running_after = |wait| ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
    if !is_running_after(Duration::from_secs(1)) {
        return;
    }
    let template = "{prefix} {wide_bar} {human_pos}/{human_len} groups, {elapsed}, {eta} left";
    let bar = ProgressBar::new(super::summary::groups_run(prepared))
        .with_style(ProgressStyle::with_template(template).expect("the template is valid"))
        .with_prefix(prepared.module().kernel.name.clone())
        .with_elapsed(Duration::from_secs(1));
    while is_running_after(Duration::from_millis(100)) {
        bar.set_position(prepared.options.control.groups_done.load(Relaxed));
        bar.tick();
    }
    bar.finish_and_clear();
}
