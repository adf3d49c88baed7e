//! The client's end: starts a launch or a host program, sends requests and receives events.

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use crossbeam::channel::Receiver;

use crate::protocol::{Call, Event, Result};

/// A launch that is ready to run, and the program that it was made from.
pub struct Loaded {
    pub launch: oclemu_interp::Launch,
    pub options: oclemu_interp::Options,
}

pub enum Target {
    /// Makes the launch, at the start and again for each later run.
    Launch(Box<dyn FnMut() -> Result<Loaded> + Send>),
    Host(Host),
    /// A program that was started by the `oclemu exec --wait` with this process id.
    Attach(u32),
}

pub struct Host {
    /// Makes the command, set up to load the emulator as its OpenCL device.
    pub command: Box<dyn FnMut() -> Result<Command> + Send>,
    pub stdin: Stdin,
    /// Whether the program's output arrives as events instead of going to our own streams.
    pub capture_output: bool,
}

pub enum Stdin {
    Empty,
    Inherit,
    File(PathBuf),
}

/// One debugging session. Dropping it ends the launch or the program.
pub struct Session {}

impl Session {
    /// Prepares the target; a `Run` request starts it.
    pub fn new(target: Target) -> Result<Self> {
        todo!()
    }

    /// Sends a request and waits for its answer. Events that came before it are then in the queue.
    pub fn call<C: Call>(&self, call: C) -> Result<C::Answer> {
        todo!()
    }

    pub fn events(&self) -> &Receiver<Event> {
        todo!()
    }

    /// A function for any thread to call, which stops whatever is running.
    pub fn interrupter(&self) -> impl Fn() + Send + Sync + 'static {
        || ()
    }
}
