//! Debugging the host's own code with gdb, behind the same protocol as the engine.
//!
//! One thread takes the client's requests, gives each to gdb or to the engine, and joins the events
//! of both. Whichever side stops, every thread of the host is held, while those of oclemu inside it
//! run on. The engine keeps the one table of breakpoints, and gdb has copies of those in host code.

mod breakpoints;
mod frames;
mod locations;
mod motion;
mod process;
mod record;
mod source;
mod threads;
mod values;

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;

use crossbeam::channel::{Receiver, Sender, bounded, never, select_biased, unbounded};

use crate::protocol::{Call, Channel, Event, Output, Request, Response, Result};
use crate::session::Engines;
use breakpoints::Copies;
use frames::HostFrames;
use motion::{Deferred, Step};
use process::Gdb;
use record::Record;

type Order = (Request, Sender<Result<Response>>);

/// The way to the thread. Dropping it ends the program and gdb.
pub(crate) struct Handle(Option<(Sender<Order>, JoinHandle<()>)>);

impl Handle {
    /// Also gives the events of both sides.
    pub fn start(
        program: &Path,
        engines: Arc<Engines>,
        engine_events: Receiver<Event>,
    ) -> Result<(Self, Receiver<Event>)> {
        let ((orders, inbox), (events, client)) = (unbounded(), unbounded());
        let (gdb, records) = Gdb::start()?;
        let (copies, deferred, variables) = Default::default();
        let mut host = HostDebugger {
            gdb,
            engines,
            engine_events,
            records,
            events,
            state: State::Idle,
            process: 0,
            frames: None,
            step: None,
            last_stop: None,
            copies,
            deferred,
            variables,
        };
        host.load(program)?;
        let thread = std::thread::spawn(move || host.serve_all(&inbox));
        Ok((Self(Some((orders, thread))), client))
    }

    pub fn call(&self, request: Request) -> Result<Response> {
        let (reply, answer) = bounded(1);
        let sent = self.0.as_ref().and_then(|(orders, _)| orders.send((request, reply)).ok());
        sent.and_then(|()| answer.recv().ok()).ok_or("The host's debugger has failed.")?
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if let Some((orders, thread)) = self.0.take() {
            drop(orders);
            let _ = thread.join();
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// There is no process.
    Idle,
    Running,
    /// The engine moves a work-item, and the host's threads are still held.
    SteppingKernel,
    /// The engine has stopped, in a kernel or in an OpenCL call.
    InEngine,
    /// gdb has stopped, in the host's own code.
    InHost,
}

struct HostDebugger {
    gdb: Arc<Gdb>,
    engines: Arc<Engines>,
    engine_events: Receiver<Event>,
    records: Receiver<Record>,
    events: Sender<Event>,
    state: State,
    /// The id of the process that gdb is attached to.
    process: u32,
    /// At a stop, the host's frames that gdb can look into.
    frames: Option<HostFrames>,
    step: Option<Step>,
    /// The thread, the depth and the function of the last stop in the host.
    last_stop: Option<(u32, usize, String)>,
    copies: Copies,
    /// Stops of other threads that came at the same time as the one that was reported.
    deferred: VecDeque<Deferred>,
    variables: values::Objects,
}

impl HostDebugger {
    fn load(&mut self, program: &Path) -> Result<()> {
        for pattern in frames::library_patterns() {
            self.gdb.console("", &format!("skip -gfile {pattern}"))?;
        }
        // A script has no symbols. gdb finds those of its interpreter once that runs.
        let said = self.gdb.load(program).unwrap_or_default();
        if said.contains("No debugging symbols") && !frames::is_interpreter(program) {
            let name = program.display();
            self.notice(format_args!(
                "{name} has no debug information. Build it with -g to step it."
            ));
        }
        Ok(())
    }

    fn serve_all(mut self, orders: &Receiver<Order>) {
        loop {
            let (engine_events, records) = (self.engine_events.clone(), self.records.clone());
            select_biased! {
                recv(records) -> record => match record {
                    Ok(record) => self.guarded(|host| host.take_record(record)),
                    Err(_) => self.lose_gdb(),
                },
                recv(orders) -> order => {
                    let Ok((request, reply)) = order else { break };
                    let activity = self.engines.activity.clone();
                    let answer = self.answer(request).map(|answer| self.explained(answer));
                    activity.set(None);
                    // As in any session, the events that came before an answer are then queued.
                    self.take_engine_events();
                    let _ = reply.send(answer);
                }
                recv(engine_events) -> event => {
                    let Ok(event) = event else { break };
                    self.guarded(|host| host.take_event(event));
                }
            }
        }
        self.engines.end_program();
    }

    fn take_engine_events(&mut self) {
        for _ in 0..self.engine_events.len() {
            if let Ok(event) = self.engine_events.try_recv() {
                self.guarded(|host| host.take_event(event));
            }
        }
    }

    /// A failure here has no request to answer.
    fn guarded(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(error) = work(self) {
            self.notice(error);
        }
    }

    /// The program cannot go on, with gdb's breakpoints in its code and its threads held.
    fn lose_gdb(&mut self) {
        self.records = never();
        self.notice("gdb has ended, so the program cannot be debugged any further.");
        let _ = self.engine(crate::protocol::Kill {});
    }

    fn answer(&mut self, request: Request) -> Result<Response> {
        Ok(match request {
            Request::Run(run) => Response::Run(self.run(run)?),
            Request::Resume(resume) => Response::Resume(self.resume(resume)?),
            Request::AddBreakpoint(add) => Response::AddBreakpoint(self.add_breakpoint(add.spec)?),
            Request::ChangeBreakpoint(change) => {
                Response::ChangeBreakpoint(self.change_breakpoint(change)?)
            }
            Request::DeleteBreakpoint(delete) => {
                self.remove_copy(delete.id);
                self.engines.call(delete.into())?
            }
            Request::Frames(frames) => Response::Frames(self.all_frames(frames.item)?),
            Request::Locate(locate) => Response::Locate(self.locate(locate)?),
            Request::GdbCommand(command) => Response::GdbCommand(self.pass_through(command)?),
            Request::SelectThread(select) => Response::SelectThread(self.select_thread(select.id)?),
            request => self.look(request)?,
        })
    }

    fn explained(&self, mut response: Response) -> Response {
        match &mut response {
            Response::AddBreakpoint(one) | Response::ChangeBreakpoint(one) => self.explain(one),
            Response::Breakpoints(all) => all.iter_mut().for_each(|one| self.explain(one)),
            _ => {}
        }
        response
    }

    fn engine<C: Call>(&self, call: C) -> Result<C::Answer> {
        C::answer(self.engines.call(call.into())?)
    }

    fn emit(&self, event: Event) {
        // A client that has gone wants no events.
        let _ = self.events.send(event);
    }

    fn notice(&self, line: impl std::fmt::Display) {
        self.emit(Event::Output(Output::new(Channel::Notice, format!("{line}\n"), None)));
    }
}
