//! The engine: one thread that takes a client's requests and a host's calls, and runs launches.
//!
//! A launch moves in short turns, between which requests are served.

mod breakpoints;
mod children;
mod host;
mod host_code;
mod look;
mod memory_objects;
mod motion;
mod sources;

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam::channel::{Receiver, Sender, unbounded};

pub(crate) use host::{CallKind, HostCall, Reply};

use crate::activity::Activity;
use crate::catalog::Catalog;
use crate::client::{Client, Settings, Signals};
use crate::link::HostAccess;
use crate::loading::{Loaded, Unsettled};
use crate::machine::Prepared;
use crate::protocol::{Ending, Error, Id, Request, Result, Resume};
use crate::run::{Movement, Run};
use crate::table::BreakpointTable;
use crate::wire::{Order, Report};

/// The front end recurses over expressions.
const STACK_BYTES: usize = 64 << 20;

pub(crate) enum Input {
    Call(Request),
    /// The interrupt flag has been set.
    Wake,
    Configure(Settings, BreakpointTable),
    /// The launch that is debugged without a host.
    Load(Box<Loaded>, Option<Unsettled>),
    Access(Arc<dyn HostAccess>),
    Host(HostCall),
    HostEnded(Ending),
    Close,
}

/// The way to an engine. Dropping it ends the engine, and lets the host go on.
pub(crate) struct Handle {
    inbox: Sender<Input>,
    pub signals: Arc<Signals>,
}

impl Handle {
    pub fn spawn(report: Box<dyn Fn(Report) + Send>) -> Result<Self> {
        let ((inbox, inputs), signals) = (unbounded(), Arc::<Signals>::default());
        let cannot_start = |error| format!("Cannot start the debug engine: {error}.");
        let report = Arc::new(parking_lot::Mutex::new(report));
        let for_progress = report.clone();
        let activity =
            Activity::new(Arc::new(move |line| for_progress.lock()(Report::Progress(line))));
        let activity = activity.map_err(cannot_start)?;
        let client = Client {
            settings: Settings::default(),
            breakpoints: BreakpointTable::default(),
            signals: signals.clone(),
            activity: activity.clone(),
            report: Box::new(move |latest| {
                activity.break_silence();
                report.lock()(latest)
            }),
        };
        let thread = crate::own_thread().stack_size(STACK_BYTES);
        thread.spawn(move || Engine::new(client).serve_all(&inputs)).map_err(cannot_start)?;
        Ok(Self { inbox, signals })
    }

    pub fn send(&self, input: Input) {
        // An engine that has ended drops the input, and with it any channel for the answer.
        let _ = self.inbox.send(input);
    }

    pub fn order(&self, order: Order) {
        self.send(match order {
            Order::Configure(settings, breakpoints) => Input::Configure(settings, breakpoints),
            Order::Call(request) => {
                self.signals.waiting_requests.fetch_add(1, Relaxed);
                Input::Call(request)
            }
            Order::Interrupt => {
                self.signals.interrupt.store(true, Relaxed);
                Input::Wake
            }
        });
    }

    pub fn close(&self) {
        self.signals.waiting_requests.fetch_add(1, Relaxed);
        self.send(Input::Close);
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.close();
    }
}

struct Engine {
    client: Client,
    /// The settings as the client last got them.
    reported: Settings,
    /// The programs built so far, oldest first.
    catalogs: Vec<Rc<Catalog>>,
    kernels: Vec<Rc<Prepared>>,
    /// Set if there is no host.
    loaded: Option<Loaded>,
    unsettled: Option<Unsettled>,
    /// A launch that does nothing, once it has been needed.
    blank: Option<Loaded>,
    run: Option<Run>,
    /// Set while a launch that can enqueue others, or one of those, is running.
    children: Option<children::Children>,
    movement: Option<Movement>,
    /// The work-items that the user has chosen in this launch.
    visited: Vec<Id>,
    host: host::Host,
    /// Calls of the host's threads that wait their turn.
    host_calls: VecDeque<HostCall>,
}

impl Engine {
    fn new(client: Client) -> Self {
        Self {
            client,
            reported: Settings::default(),
            catalogs: Vec::new(),
            kernels: Vec::new(),
            loaded: None,
            unsettled: None,
            blank: None,
            run: None,
            children: None,
            movement: None,
            visited: Vec::new(),
            host: host::Host::default(),
            host_calls: VecDeque::new(),
        }
    }

    fn serve_all(mut self, inputs: &Receiver<Input>) {
        loop {
            let is_busy =
                self.movement.is_some() || self.can_receive() && !self.host_calls.is_empty();
            let input = if is_busy {
                inputs.try_recv().ok()
            } else {
                self.client.activity.set(None);
                Some(inputs.recv().unwrap_or(Input::Close))
            };
            self.client.activity.set(Some(work_of(input.as_ref())));
            match input {
                Some(Input::Close) => return self.let_host_go(),
                Some(Input::Call(request)) => self.answer(request),
                Some(input) => self.guarded(|engine| engine.take(input)),
                None if self.movement.is_some() => self.guarded(Self::proceed),
                None => self.guarded(Self::receive),
            }
            if self.movement.is_none() {
                self.publish();
                self.host.release();
            }
        }
    }

    fn take(&mut self, input: Input) -> Result<()> {
        match input {
            Input::Wake => self.wake(),
            Input::Configure(settings, breakpoints) => {
                self.reported = settings.clone();
                (self.client.settings, self.client.breakpoints) = (settings, breakpoints);
                self.rearm();
            }
            Input::Load(loaded, unsettled) => self.load(*loaded, unsettled),
            Input::Access(access) => self.host.access = Some(access),
            Input::Host(host_call) => self.host_calls.push_back(host_call),
            Input::HostEnded(ending) => self.exit(ending),
            Input::Call(_) | Input::Close => {}
        }
        Ok(())
    }

    fn answer(&mut self, request: Request) {
        self.client.signals.waiting_requests.fetch_sub(1, Relaxed);
        let answer = catch_unwind(AssertUnwindSafe(|| request.dispatch(self)))
            .unwrap_or_else(|_| Err(own_fault()));
        self.publish();
        (self.client.report)(Report::Answer(Box::new(answer)));
    }

    /// A failure here has no request to answer, and ends the launch.
    fn guarded(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(error) =
            catch_unwind(AssertUnwindSafe(|| work(self))).unwrap_or_else(|_| Err(own_fault()))
        {
            self.fail(error);
        }
    }

    fn publish(&mut self) {
        let changes = self.client.breakpoints.take_changes();
        if !changes.is_empty() {
            (self.client.report)(Report::Breakpoints(changes));
        }
        if self.reported != self.client.settings {
            self.reported = self.client.settings.clone();
            (self.client.report)(Report::Settings(self.reported.clone()));
        }
    }

    /// The launch, which must not be moving.
    fn stopped(&mut self) -> Result<(&mut Run, &mut Client)> {
        match (&mut self.run, &self.movement) {
            (_, Some(_)) => Err("The kernel is running. Interrupt it first.".into()),
            (Some(run), None) => Ok((run, &mut self.client)),
            (None, None) if self.client.settings.is_running => Err("No kernel is running.".into()),
            (None, None) => Err("The program is not being run.".into()),
        }
    }
}

/// What to tell a user who waits.
fn work_of(input: Option<&Input>) -> &'static str {
    match input {
        None => "Running the kernel",
        Some(Input::Call(Request::Resume(Resume { backwards: true, .. }))) => "Going backwards",
        Some(Input::Call(Request::Why(_))) => "Searching for the write",
        Some(Input::Call(Request::Across(_))) => "Running the other groups",
        Some(Input::Call(Request::Choose(_) | Request::ChooseAcross(_))) => {
            "Going to the work-item"
        }
        Some(Input::Load(..)) => "Preparing the kernel",
        Some(_) => "Working",
    }
}

fn own_fault() -> Error {
    "This is a fault in oclemu itself, not in your input.".into()
}
