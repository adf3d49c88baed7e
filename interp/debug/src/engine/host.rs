//! The calls of a host program: its builds, its launches, and the calls that are caught.

use std::cell::LazyCell;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use crossbeam::channel::{Sender, bounded};
use oclemu_frontend::Program;
use oclemu_interp::{Argument, Buffer, Kind, Outcome, Storage};
use rustc_hash::FxHashMap;

use super::Engine;
use super::memory_objects::LastUses;
use crate::catalog::Catalog;
use crate::link::{HostAccess, Question};
use crate::loading::Loaded;
use crate::protocol::{Frame, Reason, Result, Spec, Trigger, Variable};
use crate::run::{Run, Watched};

/// A program that builds for ever would otherwise keep them all.
const MAX_PROGRAMS: usize = 256;

type Frames = Box<dyn FnOnce() -> Vec<Frame> + Send>;

/// A thread of the host, which waits until it gets an outcome or the channel closes.
pub(crate) struct HostCall {
    pub visit: CallKind,
    pub frames: Frames,
    /// The system's id for it.
    pub thread: u32,
    pub reply: Sender<Reply>,
}

pub(crate) enum Reply {
    /// Something that only this thread can do. It goes on waiting afterwards.
    Task(Box<dyn FnOnce() + Send>),
    Outcome(Result<Outcome>),
}

pub(crate) enum CallKind {
    Built(Arc<Program>),
    Launch(Box<Loaded>, u64),
    Call(&'static str),
    /// A finding or a warning at a call, with its message.
    Fault(Kind, String),
}

#[derive(Default)]
pub(super) struct Host {
    pub access: Option<Arc<dyn HostAccess>>,
    pub waiting: Option<Waiting>,
    /// The frame of the host in which the present move is to stop, if it leaves the launch.
    pub return_to: Option<usize>,
    pub last_uses: LastUses,
    /// The thread that is to go on at [`Self::release`], with its outcome if it gets one.
    leaving: Option<(Waiting, Option<Result<Outcome>>)>,
    launches_of_kernel: FxHashMap<String, u64>,
    last_launch: Option<Rc<LastLaunch>>,
    /// The watchpoints on buffers, between launches.
    pub watched: Vec<(u32, Watched)>,
}

pub(super) struct Waiting {
    pub thread: u32,
    frames: LazyCell<Vec<Frame>, Frames>,
    reply: Sender<Reply>,
    is_launching: bool,
}

/// It does not keep its buffers alive, since the host may free the memory of one that it releases.
pub(super) struct LastLaunch {
    loaded: Loaded,
    pub numbers: [u64; 2],
    storages: Vec<Weak<Storage>>,
}

impl Host {
    pub fn frames(&self) -> &[Frame] {
        self.waiting.as_ref().map_or(&[], |waiting| &waiting.frames)
    }

    pub fn is_launching(&self) -> bool {
        self.waiting.as_ref().is_some_and(|waiting| waiting.is_launching)
    }

    /// Has the waiting thread look into one of its frames. Nothing unless that is a script's.
    pub fn ask(&self, index: usize, question: Question) -> Option<Result<Vec<Variable>>> {
        let (access, waiting) = (self.access.clone()?, self.waiting.as_ref()?);
        let frame = waiting.frames.get(index).filter(|frame| access.is_script(frame))?.clone();
        let twins = waiting.frames[..index].iter().filter(|inner| **inner == frame).count();
        let (reply, answer) = bounded(1);
        let task = move || drop(reply.send(access.ask(&frame, twins, &question)));
        waiting.reply.send(Reply::Task(Box::new(task))).ok()?;
        answer.recv().ok()
    }

    fn dismiss(&mut self, outcome: Option<Result<Outcome>>) {
        self.leaving = self.waiting.take().map(|waiting| (waiting, outcome));
    }

    /// Comes after the reports, since the host may exit at once and take the engine with it.
    pub fn release(&mut self) {
        if let Some((waiting, Some(outcome))) = self.leaving.take() {
            let _ = waiting.reply.send(Reply::Outcome(outcome));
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
        loaded.options.record.clear();
        let empty = Storage::zeroed(0)?;
        let forget = |buffer: &mut Buffer| {
            Arc::downgrade(&std::mem::replace(&mut buffer.storage, empty.clone()))
        };
        Ok(Self { storages: buffers(&mut loaded).map(forget).collect(), loaded, numbers })
    }

    pub fn argument(&self, index: usize) -> &Argument {
        &self.loaded.launch.arguments[index]
    }

    pub fn has_live(&self, storage: *const Storage) -> bool {
        self.storages.iter().any(|own| own.as_ptr() == storage && own.strong_count() > 0)
    }

    /// A buffer that has been released is empty.
    pub fn revive(&self) -> Loaded {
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
        let Some(HostCall { visit, frames, thread, reply }) = self.host_calls.pop_front() else {
            return Ok(());
        };
        let is_launching = matches!(visit, CallKind::Launch(..));
        self.host.waiting =
            Some(Waiting { thread, frames: LazyCell::new(frames), reply, is_launching });
        let reason = match visit {
            CallKind::Built(program) => {
                self.add_program(program);
                None
            }
            CallKind::Launch(loaded, number) => return self.launch(*loaded, number),
            CallKind::Call(name) => {
                let id =
                    self.catch(|spec| matches!(&spec.trigger, Trigger::Call(own) if own == name));
                id.map(|id| Reason::Caught { id, what: format!("call to {name}") })
            }
            CallKind::Fault(kind, message) => Run::stops_for(&self.client, kind)
                .then(|| Run::reason_for(&mut self.client, kind, message))
                .flatten(),
        };
        match reason {
            Some(reason) => {
                let last = self.host.last_launch.as_ref().map(|last| (last.revive(), last.numbers));
                self.visited.clear();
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
        self.client.settings.stop_at_entry |= self.client.breakpoints.is_empty()
            && self.client.signals.stops_at_launches.load(std::sync::atomic::Ordering::Relaxed);
        let last = Rc::new(LastLaunch::new(loaded.clone(), numbers)?);
        self.host.last_uses.note(&loaded.launch.arguments, &last);
        self.host.last_launch = Some(last);
        self.run = Some(self.open_root(loaded, numbers)?);
        self.begin_launch()
    }

    /// Arms a launch that has not started, and sets it going unless it is caught.
    pub(super) fn begin_launch(&mut self) -> Result<()> {
        self.visited.clear();
        let watched = std::mem::take(&mut self.host.watched);
        self.stopped()?.0.armed.watched.extend(watched);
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
        let meant: Vec<_> = client
            .breakpoints
            .enabled()
            .map(|breakpoint| &breakpoint.spec)
            .filter(is_meant)
            .cloned()
            .collect();
        match self.catch(|spec| meant.contains(spec)) {
            Some(id) => self.stop(Reason::Caught { id, what }),
            None => self.start_launch()?,
        }
        Ok(())
    }

    /// Counts a hit of each catchpoint that is meant, and gives the first that stops.
    fn catch(&mut self, is_meant: impl Fn(&Spec) -> bool) -> Option<u32> {
        let ids: Vec<_> = self
            .client
            .breakpoints
            .enabled()
            .filter(|found| is_meant(&found.spec))
            .map(|found| found.id)
            .collect();
        ids.into_iter().filter_map(|id| Some(self.client.hit(id)?.id)).min()
    }

    /// Lets the host go on, with the outcome of its launch if it waits for one.
    pub(super) fn return_to_host(&mut self, outcome: Result<Outcome>) {
        self.client.settings.is_held = false;
        self.children = None;
        self.put_launch_away();
        self.hand_over_to_host();
        self.host.dismiss(Some(outcome));
        self.wake();
    }

    /// Keeps the watchpoints on buffers for the next launch.
    pub(super) fn put_launch_away(&mut self) {
        self.drop_local_watches();
        for (id, watched) in self.run.take().into_iter().flat_map(|run| run.armed.watched) {
            self.host.watched.retain(|known| known.0 != id);
            self.host.watched.extend(watched.carried().map(|watched| (id, watched)));
        }
    }

    /// The client has gone. Without an answer, a host that waits for a launch runs it itself.
    pub(super) fn let_host_go(&mut self) {
        if let Some(run) = self.run.as_mut().filter(|_| self.host.is_launching()) {
            let _ = run.undo();
            if !run.parents.is_empty() {
                let outcome = self.finish_children();
                self.host.dismiss(outcome);
                self.host.release();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crossbeam::channel::{Receiver, TryRecvError, unbounded};

    use super::*;
    use crate::engine::{Handle, Input};
    use crate::protocol::{self, AddBreakpoint, Event, Motion, Resume};
    use crate::wire::{Order, Report};

    const CALL: &str = "clFinish";

    fn call(engine: &Handle, name: &'static str, reply: Sender<Reply>) {
        let (visit, frames) = (CallKind::Call(name), Box::new(Vec::new));
        engine.send(Input::Host(HostCall { visit, frames, thread: 0, reply }));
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
            Report::Breakpoints(changes) => Some(changes.first()?.1.as_ref()?.hits),
            _ => None,
        });
        assert_eq!(hits.last(), Some(1));
    }
}
