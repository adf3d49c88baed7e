//! The messages between a session and an engine, and where their socket lies.
//!
//! Both ends are the same release, since the binary carries the library that the host loads.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::client::Settings;
use crate::protocol::{Event, Request, Response, Result};
use crate::table::{BreakpointTable, Change};

/// Holds the path of the debugger's socket, in a host program that is to be debugged.
pub const SOCKET_VARIABLE: &str = "OCLEMU_DEBUG_SOCKET";

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Call(Request),
    /// Overtakes the requests that are waiting.
    Interrupt,
    /// Hands over the breakpoints of the engine that served before.
    Configure(Settings, BreakpointTable),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    Answer(Box<Result<Response>>),
    Event(Event),
    Progress(Option<String>),
    /// These two are sent after each change, so that they outlive a host that dies.
    Settings(Settings),
    Breakpoints(Vec<Change>),
}

/// The extension of a socket that the host waits for, since no debugger listens there yet.
pub(crate) const AWAITED: &str = "wait";

/// The variable that makes a host wait until a debugger attaches to the process `id`.
pub fn wait_for_debugger(id: u32) -> io::Result<(&'static str, PathBuf)> {
    Ok((SOCKET_VARIABLE, oclemu_ipc::named_address(&format!("{id}.{AWAITED}"))?))
}
