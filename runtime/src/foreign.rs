//! What a program on a real device needs of the runtime: its compiler, its tools and its journal.
//!
//! Under `--on` the objects are the driver's, so none of this crate's exist.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use oclemu_frontend::{Build, BuildOptions, Disk, MemoryFiles, Program, WithHeaders};
use oclemu_interp::{Footprint, Kind, Launch, Options, Outcome, Storage};
use oclemu_report::HostFault;
use opencl_sys::cl_int;

pub use crate::checks::Fault;
pub use crate::host_stack::HostStack;
use crate::interrupt::Interruptible;
use crate::tools::{self, HostLaunch};
use crate::{Platform, boundary, error};

/// Compiles a host's text, and links it unless it `is_object`.
pub fn compile(
    text: &[u8],
    options: &BuildOptions,
    is_object: bool,
    headers: &[(String, Arc<[u8]>)],
) -> Build {
    let headers: MemoryFiles =
        headers.iter().map(|(name, it)| (name.clone(), it.to_vec())).collect();
    let source = crate::program::source_of(&[text.to_vec()], options);
    let step = if is_object { Program::compile } else { Program::build };
    step(source, options, &mut WithHeaders { headers, others: Disk })
}

pub fn with_large_stack<T>(work: impl FnOnce() -> T) -> T {
    crate::with_large_stack(work)
}

/// Runs a launch through the tools, and reports what is found. Gives the footprint in each of the
/// `followed` storages, unless a tool has run the launch itself.
pub fn emulate(
    launch: Launch,
    program: Arc<Program>,
    number: u64,
    stack: HostStack,
    sub_group_size: u32,
    followed: Vec<Arc<Storage>>,
) -> Result<Vec<Footprint>, String> {
    let platform = Platform::get();
    let (name, usual) =
        (&launch.kernel.module().kernel.name, crate::kernel::options_for(&launch.range));
    platform.output.explain(format_args!("launch {number}: `{name}` is emulated"));
    let options = Options { sub_group_size, record: followed, ..usual };
    let host = HostLaunch {
        memories: vec![None; launch.arguments.len()],
        launch,
        program,
        number,
        stack,
        is_group_size_open: false,
    };
    let run = || {
        let _interruptible = Interruptible::new(&options.control);
        platform.journal.launch_started(&host);
        let outcome = tools::run(&platform.tools, &host, &options).map_err(|error| {
            platform.journal.counts().started.fetch_sub(1, Relaxed);
            error.to_string()
        })?;
        // The device prints for itself.
        let outcome = Outcome { printf: Vec::new(), ..outcome };
        platform.journal.launch_ended(&host, &outcome);
        Ok(outcome.footprints)
    };
    if platform.is_followed() {
        return run();
    }
    // A signal's handler waits for the launch to stop, and most likely runs on the host's thread.
    let ended = std::thread::scope(|scope| scope.spawn(|| with_large_stack(run)).join());
    ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// For a launch that the flags choose, though it may never be emulated.
pub fn note_chosen(kernel: &str) {
    Platform::get().journal.note_chosen(kernel);
}

pub fn number_launch() -> u64 {
    Platform::get().journal.number_launch()
}

/// For a launch that the driver has refused, unless a later one has its number already.
pub fn take_number_back(number: u64) {
    let enqueued = &Platform::get().journal.counts().enqueued;
    let _ = enqueued.compare_exchange(number, number - 1, Relaxed, Relaxed);
}

pub fn count_unchecked_launch() {
    let counts = Platform::get().journal.counts();
    for count in [&counts.started, &counts.unchecked, &counts.ended] {
        count.fetch_add(1, Relaxed);
    }
}

pub fn is_news(message: &str) -> bool {
    Platform::get().journal.is_news(message)
}

pub fn warn_once(message: &str) {
    Platform::get().journal.warn_once(message);
}

/// For what oclemu was asked to do and could not.
pub fn fail(message: String) {
    Platform::get().journal.fail(message);
}

pub fn call_failed(call: &'static str, code: cl_int, device: &str) {
    let error = error!(code, "{device} refused it");
    let _ = crate::catch_panic(|| {
        crate::with_large_stack(|| Platform::get().journal.call_failed(call, &error));
        Ok(())
    });
}

pub fn fault_at(at: &HostStack, kind: Kind, cause: &str, message: String) -> HostFault {
    Platform::get().journal.fault_at(at, kind, cause, message)
}

/// Takes the type of each object that was never released, and where it was made.
pub fn report_leaks(objects: Vec<(&'static str, HostStack)>) {
    Platform::get().journal.report_leaks(objects);
}

pub fn report(fault: HostFault) {
    Platform::get().journal.report(fault);
}

/// This thread's number, which no other thread ever has.
pub fn thread() -> u64 {
    boundary::thread()
}
