//! The client's end: starts a launch or a host program, sends requests and receives events.
//!
//! A session always has an engine of its own. That one runs a launch, or keeps the breakpoints
//! while no host is connected; a host has another, and the settings pass between the two.

mod monitor;
mod process;
mod route;

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use crossbeam::channel::Receiver;
use parking_lot::Mutex;

use crate::engine::Input;
use crate::protocol::{Call, Event, Request, Response, Result};
use monitor::Monitor;
use route::Route;

/// A launch that is ready to run, and the program that it was made from.
#[derive(Clone)]
pub struct Loaded {
    pub program: Arc<oclemu_frontend::Program>,
    pub launch: oclemu_interp::Launch,
    pub options: oclemu_interp::Options,
    pub reporter: Reporter,
}

/// Gives the report on a finding, or nothing if the user has silenced it.
pub type Reporter = Arc<dyn Fn(&oclemu_interp::Finding) -> Option<String> + Send + Sync>;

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
pub struct Session {
    // Declared first, so that the host ends before the engine does.
    runs: Mutex<Runs>,
    route: Arc<Route>,
    events: Receiver<Event>,
}

struct Runs {
    target: Target,
    started: bool,
    monitor: Option<Monitor>,
}

impl Session {
    /// Prepares the target; a `Run` request starts it.
    pub fn new(mut target: Target) -> Result<Self> {
        let (route, events) = Route::new()?;
        if let Target::Launch(load) = &mut target {
            route.own.send(Input::Load(Box::new(load()?)));
        }
        let runs = Mutex::new(Runs { target, started: false, monitor: None });
        Ok(Self { runs, route, events })
    }

    /// Sends a request and waits for its answer. Events that came before it are then in the queue.
    pub fn call<C: Call>(&self, call: C) -> Result<C::Answer> {
        let response = match call.into() {
            run @ Request::Run(_) => self.run(run),
            kill @ Request::Kill(_) => self.kill(kill),
            request => self.route.lock().call(request),
        };
        C::answer(response?).ok_or_else(|| "The engine answered another request.".into())
    }

    pub fn events(&self) -> &Receiver<Event> {
        &self.events
    }

    /// A function for any thread to call, which stops whatever is running.
    pub fn interrupter(&self) -> impl Fn() + Send + Sync + 'static {
        let route = Arc::downgrade(&self.route);
        move || route.upgrade().iter().for_each(|route| route.interrupt())
    }

    fn run(&self, request: Request) -> Result<Response> {
        let runs = &mut *self.runs.lock();
        if runs.started && matches!(runs.target, Target::Attach(_)) {
            return Err("A program that was attached to cannot be started again.".into());
        }
        runs.monitor = None;
        let turn = self.route.lock();
        match &mut runs.target {
            Target::Launch(load) if runs.started => {
                self.route.own.send(Input::Load(Box::new(load()?)));
            }
            Target::Launch(_) => {}
            Target::Host(host) => runs.monitor = Some(Monitor::start(host, &self.route)?),
            Target::Attach(id) => runs.monitor = Some(Monitor::attach(*id, &self.route)?),
        }
        runs.started = true;
        turn.call(request)
    }

    fn kill(&self, request: Request) -> Result<Response> {
        self.runs.lock().monitor = None;
        self.route.lock().call(request)
    }
}
