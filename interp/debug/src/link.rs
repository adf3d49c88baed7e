//! The host program's end: an engine that serves a debugger over its socket.

use std::io::{self, BufReader};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use oclemu_frontend::Program;
use oclemu_interp::Outcome;
use oclemu_ipc::Stream;
use oclemu_source::SourceFile;

use crate::catalog;
use crate::engine::{Handle, Input, Visit, Visitor};
use crate::protocol::{Frame, Result};
use crate::session::Loaded;
use crate::system;
use crate::wire::{self, Order};

/// The connection to a debugger. Each method returns when the debugger lets the host go on.
pub struct Link {
    engine: Arc<Handle>,
    /// A forked child has the link, but not the engine's thread.
    process: u32,
}

/// Gives the host's frames, innermost first, if the debugger asks for them.
pub trait Stack: FnOnce() -> Vec<Frame> + Send + 'static {}

impl<F: FnOnce() -> Vec<Frame> + Send + 'static> Stack for F {}

impl Link {
    /// Connects to the debugger that [`crate::SOCKET_VARIABLE`] names. There is none if the variable
    /// is not set, or the debugger is busy with another process.
    pub fn connect() -> io::Result<Option<Self>> {
        let Some(path) = std::env::var_os(wire::SOCKET_VARIABLE) else { return Ok(None) };
        let is_awaited =
            Path::new(&path).extension().is_some_and(|extension| extension == wire::AWAITED);
        let socket = loop {
            match Stream::connect(&path) {
                Err(error) if is_awaited && is_unattended(&error) => {
                    std::thread::sleep(Duration::from_millis(50))
                }
                connected => break connected?,
            }
        };
        let mut reader = BufReader::new(socket.try_clone()?);
        let Ok(configuration) = oclemu_ipc::receive::<Order>(&mut reader) else { return Ok(None) };
        let Order::Configure(settings) = &configuration else {
            return Err(io::Error::other("the debugger did not send its settings"));
        };
        let engine =
            Handle::spawn(Box::new(move |report| drop(oclemu_ipc::send(&socket, &report))));
        let engine = Arc::new(engine.map_err(io::Error::other)?);
        // Set here, since the host's first call may come before the engine has started.
        engine.signals.catches_calls.store(settings.catches_calls(), Relaxed);
        engine.order(configuration);
        let link = Self { engine: engine.clone(), process: std::process::id() };
        std::thread::Builder::new().spawn(move || relay(reader, &engine, is_awaited))?;
        Ok(Some(link))
    }

    fn visit(&self, visit: Visit, frames: impl Stack) -> Option<Result<Outcome>> {
        if std::process::id() != self.process {
            return None;
        }
        let (reply, answer) = crossbeam::channel::bounded(1);
        self.engine.send(Input::Host(Visitor { visit, frames: Box::new(frames), reply }));
        answer.recv().ok()
    }

    pub fn built(&self, program: Arc<Program>) {
        self.visit(Visit::Built(program), Vec::new);
    }

    /// Whether [`Self::call`] is wanted.
    pub fn catches_calls(&self) -> bool {
        self.engine.signals.catches_calls.load(Relaxed)
    }

    pub fn call(&self, name: &'static str, frames: impl Stack) {
        self.visit(Visit::Call(name), frames);
    }

    pub fn misuse(&self, message: String, frames: impl Stack) {
        self.visit(Visit::Misuse(message), frames);
    }

    /// Runs a launch under the debugger, which shows its findings and output. Gives nothing, and
    /// has changed nothing, if the debugger has gone.
    pub fn launch(
        &self,
        loaded: Loaded,
        number: u64,
        frames: impl Stack,
    ) -> Option<Result<Outcome>> {
        self.visit(Visit::Launch(Box::new(loaded), number), frames)
    }
}

/// Whether a socket only lacks its debugger, so that waiting can help.
fn is_unattended(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused)
}

/// A program that the debugger started ends with it; one that it attached to goes on.
fn relay(mut reader: BufReader<Stream>, engine: &Handle, was_attached_to: bool) {
    while let Ok(order) = oclemu_ipc::receive(&mut reader) {
        engine.order(order);
    }
    if was_attached_to { engine.close() } else { system::kill_self() }
}

impl Frame {
    /// A frame of the host, with its line's text if the file can be read.
    pub fn of_host(function: String, module: String, place: Option<(&Path, u32)>) -> Self {
        let place = place.map(|(path, line)| {
            let file = SourceFile::read(path)
                .unwrap_or_else(|_| SourceFile::new(path.to_string_lossy(), ""));
            catalog::place_in(&file, line, 1)
        });
        Self { function, place, host_module: Some(module) }
    }
}
