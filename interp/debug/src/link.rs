//! The host program's end: an engine that serves a debugger over its socket.

use std::io::{self, BufReader};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crossbeam::channel::{Sender, bounded, unbounded};
use oclemu_frontend::Program;
use oclemu_interp::{Argument, Kind, Outcome};
use oclemu_ipc::Stream;
use oclemu_source::SourceFile;

use crate::catalog;
use crate::engine::{CallKind, Handle, HostCall, Input, Reply};
use crate::loading::Loaded;
use crate::protocol::{Frame, HostCode, Result, Variable};
use crate::system;
use crate::wire::{self, Order};

/// The connection to a debugger. Each method returns when the debugger lets the host go on.
pub struct Link {
    engine: Arc<Handle>,
    /// A thread of ours passes these on. gdb may hold a thread of the host while that has a channel's
    /// lock, and the engine must still be able to take requests.
    calls: Sender<HostCall>,
    /// A forked child has the link, but not the engine's thread.
    process: u32,
    /// Set if a script's debugger runs in the host, and needs the interpreter while a thread waits.
    script: Option<Arc<dyn HostAccess>>,
}

/// Gives the host's frames, innermost first, if the debugger asks for them.
pub trait Stack: FnOnce() -> Vec<Frame> + Send + 'static {}

impl<F: FnOnce() -> Vec<Frame> + Send + 'static> Stack for F {}

/// What only the OpenCL library can tell of its host.
pub trait HostAccess: Send + Sync {
    /// The buffer or the image behind a `cl_mem`.
    fn memory_object(&self, handle: u64) -> Option<Argument>;

    /// Whether a frame is one of a script, which [`Self::ask`] can look into.
    fn is_script(&self, frame: &Frame) -> bool;

    /// Lets the other threads of a script run while this one waits.
    fn yield_interpreter(&self, wait: &mut dyn FnMut());

    /// It is called on the frame's own thread. `twins` is how many frames with the same function
    /// and line lie inside it.
    fn ask(&self, frame: &Frame, twins: usize, question: &Question) -> Result<Vec<Variable>>;
}

/// Something to find out or to do in a frame of a script.
#[derive(Clone, serde::Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Question {
    Locals,
    Arguments,
    /// The answer is one variable.
    Evaluate {
        expression: String,
        effects: bool,
    },
    Children {
        expression: String,
        start: u64,
        count: u64,
    },
    /// Has the script's own debugger stop at the frame's next line.
    Pause,
}

impl Link {
    /// Connects to the debugger that [`crate::SOCKET_VARIABLE`] names. There is none if the variable
    /// is not set, or the debugger is busy with another process.
    pub fn connect(access: Arc<dyn HostAccess>) -> io::Result<Option<Self>> {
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
        let Order::Configure(settings, breakpoints) = &configuration else {
            return Err(io::Error::other("the debugger did not send its settings"));
        };
        let engine =
            Handle::spawn(Box::new(move |report| drop(oclemu_ipc::send(&socket, &report))));
        let engine = Arc::new(engine.map_err(io::Error::other)?);
        // Set here, since the host's first call may come before the engine has started.
        engine.signals.catches_calls.store(breakpoints.catches_calls(), Relaxed);
        let script = (settings.host_code == HostCode::Script).then(|| access.clone());
        engine.order(configuration);
        engine.send(Input::Access(access));
        let ((calls, waiting), inbox) = (unbounded(), engine.clone());
        crate::own_thread()
            .spawn(move || waiting.into_iter().for_each(|call| inbox.send(Input::Host(call))))?;
        let link = Self { engine: engine.clone(), calls, process: std::process::id(), script };
        crate::own_thread().spawn(move || relay(reader, &engine, is_awaited))?;
        Ok(Some(link))
    }

    fn visit(&self, visit: CallKind, frames: impl Stack) -> Option<Result<Outcome>> {
        if std::process::id() != self.process {
            return None;
        }
        let (reply, answer) = bounded(1);
        let (frames, thread) = (Box::new(frames), system::thread_id());
        self.calls.send(HostCall { visit, frames, thread, reply }).ok()?;
        let mut result = None;
        let mut wait = || {
            for reply in &answer {
                match reply {
                    Reply::Task(task) => task(),
                    Reply::Outcome(outcome) => result = Some(outcome),
                }
            }
        };
        match &self.script {
            Some(script) => script.yield_interpreter(&mut wait),
            None => wait(),
        }
        result
    }

    /// For a host that shows the debugger only the launches that the user has named.
    pub fn stop_at_launches(&self) {
        self.engine.signals.stops_at_launches.store(true, Relaxed);
    }

    pub fn built(&self, program: Arc<Program>) {
        self.visit(CallKind::Built(program), Vec::new);
    }

    /// Whether [`Self::call`] is wanted.
    pub fn catches_calls(&self) -> bool {
        self.engine.signals.catches_calls.load(Relaxed)
    }

    pub fn call(&self, name: &'static str, frames: impl Stack) {
        self.visit(CallKind::Call(name), frames);
    }

    /// After a finding or a warning at a call of the host's has been reported.
    pub fn fault(&self, kind: Kind, message: String, frames: impl Stack) {
        self.visit(CallKind::Fault(kind, message), frames);
    }

    /// Runs a launch under the debugger, which shows its findings and output. Gives nothing, and
    /// has changed nothing, if the debugger has gone.
    pub fn launch(
        &self,
        loaded: Loaded,
        number: u64,
        frames: impl Stack,
    ) -> Option<Result<Outcome>> {
        self.visit(CallKind::Launch(Box::new(loaded), number), frames)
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
