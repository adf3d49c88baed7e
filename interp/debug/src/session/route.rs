//! Sends each request to the engine that serves now: the host's, or else the session's own.

use std::io::BufReader;
use std::sync::Arc;
use std::thread::JoinHandle;

use crossbeam::channel::{Receiver, Sender, bounded, unbounded};
use oclemu_ipc::Stream;
use parking_lot::{Mutex, MutexGuard};

use crate::activity::ProgressSink;
use crate::client::Settings;
use crate::engine::Handle;
use crate::protocol::{Breakpoints, Channel, Event, HostCode, Output, Request, Response, Result};
use crate::table::BreakpointTable;
use crate::wire::{Order, Report};

type Answers = Receiver<Result<Response>>;
/// What the engine that serves has last reported, to be handed to the next.
type Handover = Arc<Mutex<(Settings, BreakpointTable)>>;

pub(super) struct Route {
    pub own: Handle,
    own_answers: Answers,
    host: Mutex<Option<(Stream, Answers)>>,
    /// Held from a request to its answer, and while the engines change over.
    turn: Mutex<()>,
    handover: Handover,
    events: Sender<Event>,
    progress: ProgressSink,
}

pub(super) struct Turn<'a> {
    route: &'a Route,
    _guard: MutexGuard<'a, ()>,
}

impl Route {
    pub fn new(
        host_code: HostCode,
        progress: ProgressSink,
    ) -> Result<(Arc<Self>, Receiver<Event>)> {
        let (events, client) = unbounded();
        let first = Settings { host_code, ..Settings::default() };
        let handover = Arc::new(Mutex::new((first, BreakpointTable::default())));
        let (deliver, own_answers) = receiver(&handover, &events, &progress);
        let own = Handle::spawn(Box::new(deliver))?;
        own.order(configuration(&handover));
        let (host, turn) = Default::default();
        Ok((Arc::new(Self { own, own_answers, host, turn, handover, events, progress }), client))
    }

    pub fn lock(&self) -> Turn<'_> {
        Turn { route: self, _guard: self.turn.lock() }
    }

    pub fn interrupt(&self) {
        self.send(Order::Interrupt);
    }

    pub fn output(&self, channel: Channel, text: String) {
        // A client that has gone wants no events.
        let _ = self.events.send(Event::Output(Output::new(channel, text, None)));
    }

    /// Makes the engine behind `socket` the one that serves. The thread ends when it hangs up.
    pub fn connect(&self, socket: Stream) -> std::io::Result<JoinHandle<()>> {
        let (_turn, mut host) = (self.lock(), self.host.lock());
        // Once our engine has answered, the settings show any interrupt that it was sent.
        self.own.order(Order::Call(Breakpoints::ALL.into()));
        let _ = self.own_answers.recv();
        let mut reader = BufReader::new(socket.try_clone()?);
        oclemu_ipc::send(&socket, &configuration(&self.handover))?;
        let (deliver, answers) = receiver(&self.handover, &self.events, &self.progress);
        *host = Some((socket, answers));
        Ok(std::thread::spawn(move || {
            while let Ok(report) = oclemu_ipc::receive(&mut reader) {
                deliver(report);
            }
        }))
    }

    /// Takes in what the host's engine has sent, and goes back to our own.
    pub fn disconnect(&self, reader: JoinHandle<()>) {
        if let Some((socket, _)) = &*self.host.lock() {
            socket.hang_up();
        }
        let _ = reader.join();
        (self.progress)(None);
        let _turn = self.lock();
        *self.host.lock() = None;
        self.own.order(configuration(&self.handover));
    }

    /// Gives the host's channel of answers, unless the order went to our own engine.
    fn send(&self, order: Order) -> Option<Answers> {
        let host = self.host.lock();
        let Some((socket, answers)) = &*host else {
            self.own.order(order);
            return None;
        };
        // If the host has died, its channel of answers closes.
        let _ = oclemu_ipc::send(socket, &order);
        Some(answers.clone())
    }
}

impl Turn<'_> {
    pub fn call(&self, request: Request) -> Result<Response> {
        let answer = match self.route.send(Order::Call(request)) {
            Some(answers) => answers.recv().map_err(|_| "The program has ended."),
            None => self.route.own_answers.recv().map_err(|_| "The debug engine has failed."),
        };
        answer?
    }
}

fn configuration(handover: &Handover) -> Order {
    let (settings, breakpoints) = handover.lock().clone();
    Order::Configure(settings, breakpoints)
}

/// A function that sorts one engine's reports, and the channel that gets its answers.
fn receiver(
    handover: &Handover,
    events: &Sender<Event>,
    progress: &ProgressSink,
) -> (impl Fn(Report) + Send + use<>, Answers) {
    let (handover, events, progress) = (handover.clone(), events.clone(), progress.clone());
    let (answers, client) = bounded(1);
    let deliver = move |report| match report {
        Report::Answer(answer) => drop(answers.send(*answer)),
        Report::Event(event) => drop(events.send(event)),
        Report::Progress(line) => progress(line),
        Report::Settings(latest) => handover.lock().0 = latest,
        Report::Breakpoints(changes) => handover.lock().1.apply(changes),
    };
    (deliver, client)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::protocol::Run;

    #[test]
    fn an_interrupt_holds_a_host_that_connects_right_after_it() {
        let (route, _events) = Route::new(HostCode::Opaque, Arc::new(drop)).unwrap();
        let listener = oclemu_ipc::Listener::new().unwrap();
        let hosts = Stream::connect(listener.address()).unwrap();
        let ours = listener.accept().unwrap();
        route.lock().call(Run { stop_at_entry: false }.into()).unwrap();
        route.interrupt();
        route.connect(ours).unwrap();
        let first = oclemu_ipc::receive(&hosts).unwrap();
        assert!(matches!(first, Order::Configure(Settings { is_held: true, .. }, _)));
    }
}
