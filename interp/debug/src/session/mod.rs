//! The client's end: starts a launch or a host program, sends requests and receives events.
//!
//! A session always has an engine of its own. That one runs a launch, or keeps the breakpoints
//! while no host is connected; a host has another, and the settings pass between the two.

mod memory_objects;
mod monitor;
mod process;
mod route;

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use crossbeam::channel::Receiver;
use parking_lot::Mutex;

use crate::activity::{Activity, ProgressSink};
use crate::engine::Input;
use crate::gdb;
use crate::loading::{Loader, load_briefly};
use crate::protocol::{Call, Ending, Event, HostCode, Request, Response, Result};
use monitor::Monitor;
use route::Route;

pub enum Target {
    /// Makes the launch, at the start and again for each later run.
    Launch(Loader),
    Host(Host),
    /// A program that was started by the `oclemu exec --wait` with this process id.
    Attach(u32),
}

/// Is told how a run of the host has ended, before the client is.
pub type AfterRun = Box<dyn FnOnce(&Ending) + Send>;

pub struct Host {
    /// Makes the command of one run, set up to load the emulator as its OpenCL device.
    pub command: Box<dyn FnMut() -> Result<(Command, AfterRun)> + Send>,
    /// The program that the command starts.
    pub program: PathBuf,
    pub code: HostCode,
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
    gdb: Option<gdb::Handle>,
    engines: Arc<Engines>,
    events: Receiver<Event>,
    has_host_values: bool,
}

/// The target, and the engines that run it.
pub(crate) struct Engines {
    // Declared first, so that the host ends before the engine does.
    runs: Mutex<Runs>,
    route: Arc<Route>,
    /// For work that is done outside the engines.
    pub activity: Arc<Activity>,
}

struct Runs {
    target: Target,
    started: bool,
    monitor: Option<Monitor>,
}

impl Session {
    /// Prepares the target; a `Run` request starts it.
    pub fn new(target: Target, progress: ProgressSink) -> Result<Self> {
        let (host_code, program) = match &target {
            Target::Host(host) => (host.code, host.program.clone()),
            _ => Default::default(),
        };
        let (route, mut events) = Route::new(host_code, progress.clone())?;
        let activity = Activity::new(progress).map_err(|error| error.to_string())?;
        if let Target::Launch(loader) = &target {
            route.own.send(load(loader, &activity)?);
        }
        let runs = Mutex::new(Runs { target, started: false, monitor: None });
        let (engines, mut gdb) = (Arc::new(Engines { runs, route, activity }), None);
        if host_code == HostCode::Gdb {
            let start = || gdb::Handle::start(&program, engines.clone(), events);
            let (handle, joined) = engines.activity.during("Starting gdb", start)?;
            (gdb, events) = (Some(handle), joined);
        }
        Ok(Self { gdb, engines, events, has_host_values: host_code != HostCode::Opaque })
    }

    /// Sends a request and waits for its answer. Events that came before it are then in the queue.
    pub fn call<C: Call>(&self, call: C) -> Result<C::Answer> {
        let request = call.into();
        C::answer(if self.has_host_values {
            self.call_with_contents(request)
        } else {
            self.send(request)
        }?)
    }

    fn send(&self, request: Request) -> Result<Response> {
        match &self.gdb {
            Some(gdb) => gdb.call(request),
            None => self.engines.call(request),
        }
    }

    pub fn events(&self) -> &Receiver<Event> {
        &self.events
    }

    /// Whether the host's frames have variables.
    pub fn has_host_values(&self) -> bool {
        self.has_host_values
    }

    /// The process that was to be attached to, for as long as it waits for the first `Run`.
    pub fn waiting_program(&self) -> Option<u32> {
        match *self.engines.runs.lock() {
            Runs { target: Target::Attach(id), started: false, .. } => Some(id),
            _ => None,
        }
    }

    /// A function for any thread to call, which stops whatever is running.
    pub fn interrupter(&self) -> impl Fn() + Send + Sync + 'static {
        let route = Arc::downgrade(&self.engines.route);
        move || route.upgrade().iter().for_each(|route| route.interrupt())
    }
}

fn load(loader: &Loader, activity: &Activity) -> Result<Input> {
    let work = "Building the kernel and making its arguments";
    let (loaded, unsettled) = activity.during(work, || load_briefly(loader))?;
    Ok(Input::Load(Box::new(loaded), unsettled))
}

impl Engines {
    pub fn call(&self, request: Request) -> Result<Response> {
        match request {
            Request::Run(_) => return self.run(request),
            Request::Kill(_) => self.end_program(),
            _ => {}
        }
        self.route.lock().call(request)
    }

    fn run(&self, request: Request) -> Result<Response> {
        let runs = &mut *self.runs.lock();
        if runs.started && matches!(runs.target, Target::Attach(_)) {
            return Err("A program that was attached to cannot be started again.".into());
        }
        runs.monitor = None;
        let turn = self.route.lock();
        match &mut runs.target {
            Target::Launch(loader) if runs.started => {
                self.route.own.send(load(loader, &self.activity)?);
            }
            Target::Launch(_) => {}
            Target::Host(host) => runs.monitor = Some(Monitor::start(host, &self.route)?),
            Target::Attach(id) => runs.monitor = Some(Monitor::attach(*id, &self.route)?),
        }
        runs.started = true;
        turn.call(request)
    }

    pub fn end_program(&self) {
        self.runs.lock().monitor = None;
    }

    pub fn process_id(&self) -> Option<u32> {
        self.runs.lock().monitor.as_ref().map(|monitor| monitor.process_id)
    }
}
