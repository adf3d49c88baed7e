//! The calls of a host program: its builds, its launches, and the calls that are caught.

use std::cell::LazyCell;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use crossbeam::channel::Sender;
use oclemu_frontend::Program;
use oclemu_interp::{Argument, Buffer, Kind, Outcome, Storage};
use rustc_hash::FxHashMap;

use super::Engine;
use crate::catalog::Catalog;
use crate::protocol::{Frame, Reason, Result, Spec, Trigger};
use crate::run::{Run, Watched};
use crate::session::Loaded;

/// A program that builds for ever would otherwise keep them all.
const MAX_PROGRAMS: usize = 256;

type Frames = Box<dyn FnOnce() -> Vec<Frame> + Send>;

/// A thread of the host, which waits until it gets an outcome or the channel closes.
pub(crate) struct Visitor {
    pub visit: Visit,
    pub frames: Frames,
    pub reply: Sender<Result<Outcome>>,
}

pub(crate) enum Visit {
    Built(Arc<Program>),
    Launch(Box<Loaded>, u64),
    Call(&'static str),
    /// An `api` finding, with its message.
    Misuse(String),
}

#[derive(Default)]
pub(super) struct Host {
    waiting: Option<Waiting>,
    /// The thread that is to go on at [`Self::release`], with its outcome if it gets one.
    leaving: Option<(Waiting, Option<Result<Outcome>>)>,
    launches_of_kernel: FxHashMap<String, u64>,
    last_launch: Option<LastLaunch>,
    /// The watchpoints on buffers, between launches.
    watched: Vec<(u32, Watched)>,
}

struct Waiting {
    frames: LazyCell<Vec<Frame>, Frames>,
    reply: Sender<Result<Outcome>>,
    is_launching: bool,
}

/// It does not keep its buffers alive, since the host may free the memory of one that it releases.
struct LastLaunch {
    loaded: Loaded,
    numbers: [u64; 2],
    storages: Vec<Weak<Storage>>,
}

impl Host {
    pub fn frames(&self) -> &[Frame] {
        self.waiting.as_ref().map_or(&[], |waiting| &waiting.frames)
    }

    pub fn is_launching(&self) -> bool {
        self.waiting.as_ref().is_some_and(|waiting| waiting.is_launching)
    }

    fn dismiss(&mut self, outcome: Option<Result<Outcome>>) {
        self.leaving = self.waiting.take().map(|waiting| (waiting, outcome));
    }

    /// Comes after the reports, since the host may exit at once and take the engine with it.
    pub fn release(&mut self) {
        if let Some((waiting, Some(outcome))) = self.leaving.take() {
            let _ = waiting.reply.send(outcome);
        }
    }
}

fn buffers(loaded: &mut Loaded) -> impl Iterator<Item = &mut Buffer> {
    loaded.launch.arguments.iter_mut().filter_map(|argument| match argument {
        Argument::Buffer(buffer) | Argument::Image(buffer, _) => Some(buffer),
        _ => None,
    })
}

impl LastLaunch {
    fn new(mut loaded: Loaded, numbers: [u64; 2]) -> Result<Self> {
        let empty = Storage::zeroed(0)?;
        let forget = |buffer: &mut Buffer| {
            Arc::downgrade(&std::mem::replace(&mut buffer.storage, empty.clone()))
        };
        Ok(Self { storages: buffers(&mut loaded).map(forget).collect(), loaded, numbers })
    }

    /// A buffer that has been released is empty.
    fn revive(&self) -> Loaded {
        let mut loaded = self.loaded.clone();
        for (buffer, storage) in buffers(&mut loaded).zip(&self.storages) {
            match storage.upgrade() {
                Some(storage) => buffer.storage = storage,
                None => (buffer.offset, buffer.size) = (0, 0),
            }
        }
        loaded
    }
}

impl Engine {
    /// Whether a host is in its own code, and free to go on.
    pub(super) fn is_host_running(&self) -> bool {
        self.loaded.is_none() && self.client.settings.is_running && self.can_receive()
    }

    pub(super) fn can_receive(&self) -> bool {
        self.host.waiting.is_none() && !self.client.settings.is_held
    }

    pub(super) fn receive(&mut self) -> Result<()> {
        let Some(Visitor { visit, frames, reply }) = self.visitors.pop_front() else {
            return Ok(());
        };
        let is_launching = matches!(visit, Visit::Launch(..));
        self.host.waiting = Some(Waiting { frames: LazyCell::new(frames), reply, is_launching });
        let reason = match visit {
            Visit::Built(program) => {
                self.add_program(program);
                None
            }
            Visit::Launch(loaded, number) => return self.launch(*loaded, number),
            Visit::Call(name) => {
                let id =
                    self.catch(|spec| matches!(&spec.trigger, Trigger::Call(own) if own == name));
                id.map(|id| Reason::Caught { id, what: format!("call to {name}") })
            }
            Visit::Misuse(message) => Run::stops_for(&self.client, Kind::Api)
                .then(|| Reason::Finding { kind: Kind::Api.name().into(), message }),
        };
        match reason {
            Some(reason) => {
                let last = self.host.last_launch.as_ref().map(|last| (last.revive(), last.numbers));
                self.run = last.and_then(|(loaded, numbers)| self.open(loaded, numbers).ok());
                self.stop(reason);
            }
            None => self.host.dismiss(None),
        }
        Ok(())
    }

    fn add_program(&mut self, program: Arc<Program>) {
        if self.catalogs.len() == MAX_PROGRAMS {
            self.catalogs.remove(0);
        }
        self.catalogs.push(Rc::new(Catalog::new(program)));
        self.bind_pending();
    }

    fn launch(&mut self, loaded: Loaded, number: u64) -> Result<()> {
        if !self.catalogs.iter().any(|catalog| Arc::ptr_eq(&catalog.program, &loaded.program)) {
            self.add_program(loaded.program.clone());
        }
        let count = self
            .host
            .launches_of_kernel
            .entry(loaded.launch.kernel.module().kernel.name.clone())
            .or_default();
        *count += 1;
        let numbers = [number, *count];
        self.host.last_launch = Some(LastLaunch::new(loaded.clone(), numbers)?);
        self.run = Some(self.open(loaded, numbers)?);
        self.begin_launch()
    }

    /// Arms a launch that has not started, and sets it going unless it is caught.
    pub(super) fn begin_launch(&mut self) -> Result<()> {
        let watched = std::mem::take(&mut self.host.watched);
        self.stopped()?.0.traps.watched.extend(watched);
        self.rearm();
        let (run, client) = self.stopped()?;
        run.keep_choice(client);
        let what = format!("launch {} of {}", run.number, run.name());
        let is_meant = |spec: &&Spec| {
            let Trigger::Launch(name) = &spec.trigger else { return false };
            name.as_ref().is_none_or(|name| name == run.name())
                && spec.launch.is_none_or(|number| run.is_launch(number, spec))
                && run.holds_at_launch(client, spec)
        };
        let meant: Vec<_> =
            client.enabled().map(|breakpoint| &breakpoint.spec).filter(is_meant).cloned().collect();
        match self.catch(|spec| meant.contains(spec)) {
            Some(id) => self.stop(Reason::Caught { id, what }),
            None => self.set_out()?,
        }
        Ok(())
    }

    /// Counts a hit of each catchpoint that is meant, and gives the first that stops.
    fn catch(&mut self, is_meant: impl Fn(&Spec) -> bool) -> Option<u32> {
        let ids: Vec<_> = self
            .client
            .enabled()
            .filter(|found| is_meant(&found.spec))
            .map(|found| found.id)
            .collect();
        ids.into_iter().filter_map(|id| Some(self.client.hit(id)?.id)).min()
    }

    /// Lets the host go on, with the outcome of its launch if it waits for one.
    pub(super) fn return_to_host(&mut self, outcome: Result<Outcome>) {
        self.client.settings.is_held = false;
        self.drop_local_watches();
        for (id, watched) in self.run.take().into_iter().flat_map(|run| run.traps.watched) {
            self.host.watched.retain(|known| known.0 != id);
            self.host.watched.extend(watched.carried().map(|watched| (id, watched)));
        }
        self.host.dismiss(Some(outcome));
        self.wake();
    }

    /// The client has gone. Without an answer, a host that waits for a launch runs it itself.
    pub(super) fn let_host_go(&mut self) {
        if let Some(run) = self.run.as_mut().filter(|_| self.host.is_launching()) {
            let _ = run.undo();
        }
    }
}

#[cfg(test)]
mod tests {
    use crossbeam::channel::{Receiver, TryRecvError, bounded, unbounded};

    use super::*;
    use crate::engine::{Handle, Input};
    use crate::protocol::{self, AddBreakpoint, Event, Motion, Resume};
    use crate::wire::{Order, Report};

    const CALL: &str = "clFinish";

    fn call(engine: &Handle, name: &'static str, reply: Sender<Result<Outcome>>) {
        let (visit, frames) = (Visit::Call(name), Box::new(Vec::new));
        engine.send(Input::Host(Visitor { visit, frames, reply }));
    }

    /// An engine at a caught call, and those of its reports that a host which exits as soon as it
    /// may would still send.
    fn visited(ignore: u64) -> (Handle, Receiver<Report>) {
        let ((reply, answer), (report, reports)) = (bounded(1), unbounded());
        let engine = Handle::spawn(Box::new(move |latest| {
            if matches!(answer.try_recv(), Err(TryRecvError::Empty)) {
                report.send(latest).unwrap();
            }
        }));
        let engine = engine.unwrap();
        let spec = Spec { ignore, ..Trigger::Call(CALL.into()).into() };
        engine.order(Order::Call(protocol::Run { stop_at_entry: false }.into()));
        engine.order(Order::Call(AddBreakpoint { spec }.into()));
        call(&engine, CALL, reply);
        (engine, reports)
    }

    #[test]
    fn a_move_is_answered_before_the_host_goes_on() {
        let (engine, reports) = visited(0);
        reports.iter().find(|report| matches!(report, Report::Event(Event::Stopped(_)))).unwrap();
        let resume = Resume { motion: Motion::Continue, backwards: false, frame: 0, count: 1 };
        engine.order(Order::Call(resume.into()));
        drop(engine);
        assert!(reports.iter().any(|report| matches!(report, Report::Answer(ok) if ok.is_ok())));
    }

    #[test]
    fn a_hit_that_does_not_stop_is_told_before_the_host_goes_on() {
        let (engine, reports) = visited(1);
        // Calls are received in order, so the first is over when this one is.
        let (reply, answer) = bounded(1);
        call(&engine, "clFlush", reply);
        let _ = answer.recv();
        drop(engine);
        let hits = reports.iter().filter_map(|report| match report {
            Report::Settings(settings) => Some(settings.breakpoints.first()?.hits),
            _ => None,
        });
        assert_eq!(hits.last(), Some(1));
    }
}
