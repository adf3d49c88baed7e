//! Runs a launch with a progress bar, and lets Ctrl-C stop it.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Once, Weak};
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use oclemu_interp::{Control, LaunchError, Outcome};
use parking_lot::Mutex;

use crate::launch::Prepared;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
static RUNNING: Mutex<Weak<Control>> = Mutex::new(Weak::new());

/// The outcome, and how long the kernel took.
pub fn run(prepared: &Prepared) -> Result<(Outcome, Duration)> {
    run_with(prepared, || oclemu_interp::run(&prepared.launch, &prepared.options))
}

pub fn run_with(
    prepared: &Prepared,
    execute: impl FnOnce() -> Result<Outcome, LaunchError>,
) -> Result<(Outcome, Duration)> {
    stop_on_interrupt(&prepared.options.control);
    std::thread::scope(|scope| {
        let (_running, ended) = mpsc::channel();
        if std::io::stderr().is_terminal() {
            scope.spawn(move || show_progress(prepared, &ended));
        }
        let start = Instant::now();
        let outcome = execute();
        *RUNNING.lock() = Weak::new();
        Ok((outcome?, start.elapsed()))
    })
}

pub fn was_interrupted() -> bool {
    INTERRUPTED.load(Relaxed)
}

/// The first Ctrl-C cancels a running launch. Any other ends the process, as it would by default.
fn stop_on_interrupt(control: &Arc<Control>) {
    static HANDLER: Once = Once::new();
    *RUNNING.lock() = Arc::downgrade(control);
    HANDLER.call_once(|| {
        // Without the handler, Ctrl-C still ends the process.
        let _ = ctrlc::set_handler(|| match RUNNING.lock().upgrade() {
            Some(control) if !INTERRUPTED.swap(true, Relaxed) => {
                control.cancel.store(true, Relaxed)
            }
            _ => std::process::exit(130),
        });
    });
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
