//! What the engine says unasked.

use oclemu_interp::Kind;
use serde::{Deserialize, Serialize};

use super::{Breakpoint, Frame, Id, SourcePosition, Value};

/// Each accepted `Run` or `Resume` ends in one `Stopped` or `Exited`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    Stopped(Box<Stop>),
    Exited(Exit),
    Output(Output),
    /// A pending breakpoint has bound, or it has moved or lost its place in an edited source.
    BreakpointChanged(Box<Breakpoint>),
    /// The engine deleted a temporary breakpoint, or a watchpoint whose variable is gone.
    BreakpointDeleted(u32),
    /// A move has left the launch, and gdb is to stop in this frame of the host. No client sees it.
    LeftKernel(usize),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stop {
    pub reason: Reason,
    /// The chosen work-item; none in the host's code.
    pub item: Option<Id>,
    /// The innermost frame; none if the work-item has finished or the host has no known place.
    pub frame: Option<Frame>,
    /// Whether the work-item and its call stack are those of the previous stop.
    pub same_frame: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reason {
    /// The first statement of the kernel, or of the host's `main`.
    Entry,
    Breakpoint {
        id: u32,
        temporary: bool,
    },
    Step,
    /// The end of a `finish`, with the value that the function gave, if any.
    Returned(Option<Value>),
    /// `old` is given for a write.
    Watch {
        breakpoint: Box<Breakpoint>,
        old: Option<String>,
        new: String,
    },
    /// The function of a watched variable has returned.
    WatchEnded(u32),
    /// Or a warning. The whole report has come as output.
    Finding {
        kind: Kind,
        message: String,
    },
    /// The host is inside an OpenCL call. `what` reads like `launch 2 of reverse`.
    Caught {
        id: u32,
        what: String,
    },
    Interrupted,
    /// The host has received a signal, such as `SIGSEGV, Segmentation fault`.
    Signal(String),
    /// The user chose another work-item, or went to a write that `Why` found.
    Switched,
    /// The chosen work-item has returned from the kernel.
    Finished,
    /// Every work-item has, and `StopAtEnd` asked for this.
    Ended,
    /// Going backwards reached the start of the launch, or of the work-item.
    HistoryStart,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exit {
    pub ending: Ending,
    /// The breakpoints that never bound or were never hit; `missed` says why.
    pub missed: Vec<Breakpoint>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// A launch without a host has ended. It can still be examined, and run backwards.
    Launch {
        kernel: String,
        findings: usize,
        finished: bool,
    },
    Status(i32),
    /// The name of the signal that ended the host, such as `SIGSEGV, Segmentation fault`.
    Signal(String),
    Killed,
    /// A program that was attached to has ended.
    Detached,
    /// The launch could not go on, for this reason.
    Failed(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Output {
    pub channel: Channel,
    /// Exact text, with its newlines. A finding may hold colour codes.
    pub text: String,
    pub place: Option<SourcePosition>,
    /// What the text reports, if it is a finding or a warning.
    pub finding: Option<Box<Finding>>,
}

impl Output {
    pub(crate) fn new(channel: Channel, text: String, place: Option<SourcePosition>) -> Self {
        Self { channel, text, place, finding: None }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Kind,
    pub message: String,
    pub related: Vec<(SourcePosition, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Channel {
    /// The host's own output, if it is captured.
    Stdout,
    Stderr,
    /// The kernel's `printf`.
    Printf,
    /// A breakpoint's message.
    Log,
    Finding,
    /// Something that the debugger wants the user to know.
    Notice,
}
