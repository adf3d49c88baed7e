//! Where the debugger, the profiler and the comparison with a device attach to a host program.

mod capture;
mod debugger;
mod explore;
mod feed;
mod profile;

use std::ops::Range;
use std::sync::Arc;

use oclemu_frontend::Program;
use oclemu_interp::{Launch, LaunchError, Options, Outcome};

pub use self::profile::ProfileRequest;
use crate::{HostStack, Settings};

/// The tools that this process's settings and variables ask for, outermost first.
pub(crate) fn attach(settings: &Settings) -> Result<Vec<Box<dyn Tool>>, String> {
    let tools: [Option<Box<dyn Tool>>; _] = [
        capture::attach(settings)?,
        explore::attach(settings),
        debugger::attach(settings)?,
        profile::attach()?,
        feed::attach()?,
    ];
    Ok(tools.into_iter().flatten().collect())
}

/// Each method may be called from any thread, and from several at once.
pub(crate) trait Tool: Send + Sync {
    /// Whether launches carry the host's call stack, and every command runs inside its
    /// enqueueing call, unless it waits for a user event.
    fn follows_host(&self) -> bool {
        false
    }

    /// On the host's thread, before the call does anything.
    fn before_call(&self, _name: &'static str) -> crate::Result<()> {
        Ok(())
    }

    /// Whether this thread's calls are made for the tool, and are not the program's own.
    fn is_calling(&self) -> bool {
        false
    }

    /// On the host's thread, after a build or link that gave an executable.
    fn after_build(&self, _program: &Arc<Program>) {}

    /// `memory` numbers the buffers and images from 1. A sub-buffer, or an image over a buffer,
    /// goes by the number of that buffer.
    fn after_memory_event(&self, _memory: u64, _event: MemoryEvent) {}

    /// `rest` is the remaining tools and then the executor: look before and
    /// after calling it, pass it other options, or take the launch over and never call it. The
    /// outcome's findings and `printf` output are delivered afterwards.
    fn run(&self, launch: &HostLaunch, options: &Options, rest: Rest) -> LaunchResult {
        let _ = launch;
        rest(options)
    }

    /// After an `api` finding at a call of the host's has been reported.
    fn after_misuse(&self, _finding: &oclemu_report::Record) {}

    /// Each time that a fault is met and not silenced, with its first record. The journal is locked.
    fn after_record(&self, _record: &oclemu_report::Record) {}

    /// Whether it brings those records before the user by a way of its own.
    fn shows_records(&self) -> bool {
        false
    }

    /// At a normal exit, after the queues have drained.
    fn before_exit(&self) {}
}

pub(crate) type LaunchResult = Result<Outcome, LaunchError>;
pub(crate) type Rest<'a> = &'a dyn Fn(&Options) -> LaunchResult;

/// A launch, with what the host program knows about it.
#[derive(Clone)]
pub(crate) struct HostLaunch {
    pub launch: Launch,
    pub program: Arc<Program>,
    /// Whether the host has left the group size to the device.
    pub is_group_size_open: bool,
    /// Counts the launches of all the program's processes from 1, in the order of their enqueueing.
    pub number: u64,
    /// For each argument, the number of its memory object.
    pub memories: Vec<Option<u64>>,
    /// Empty unless a tool follows the host.
    pub stack: HostStack,
}

/// Each range is of bytes in the whole storage, and spans the rows of a rectangle.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum MemoryEvent {
    /// Followed by `Uploaded` if it starts with the host's data.
    Created(usize),
    /// It is shared virtual memory, at this address.
    Shared(usize),
    /// By a write, or by unmapping what was mapped for writing.
    Uploaded(Range<usize>),
    /// By a read, or by mapping for reading.
    Downloaded(Range<usize>),
    /// As the source of a copy.
    ReadByDevice(Range<usize>),
    /// By a copy or a fill.
    WrittenByDevice(Range<usize>),
    Released,
}

/// Runs a launch through `tools`, and then through the executor.
pub(crate) fn run(tools: &[Box<dyn Tool>], launch: &HostLaunch, options: &Options) -> LaunchResult {
    match tools {
        [] => oclemu_interp::run(&launch.launch, options),
        [first, rest @ ..] => first.run(launch, options, &|options| run(rest, launch, options)),
    }
}
