//! Sends each request to the engine that serves now: the host's, or else the session's own.

use std::io::BufReader;
use std::net::Shutdown;
use std::sync::Arc;
use std::thread::JoinHandle;

use crossbeam::channel::{Receiver, Sender, bounded, unbounded};
use parking_lot::{Mutex, MutexGuard};

use crate::client::Settings;
use crate::engine::Handle;
use crate::protocol::{Channel, Event, Output, Request, Response, Result};
use crate::system::Stream;
use crate::wire::{Order, Report};

type Answers = Receiver<Result<Response>>;

pub(super) struct Route {
    pub own: Handle,
    own_answers: Answers,
    host: Mutex<Option<(Stream, Answers)>>,
    /// Held from a request to its answer, and while the engines change over.
    turn: Mutex<()>,
    settings: Arc<Mutex<Settings>>,
    events: Sender<Event>,
}

pub(super) struct Turn<'a> {
    route: &'a Route,
    _guard: MutexGuard<'a, ()>,
}

impl Route {
    pub fn new() -> Result<(Arc<Self>, Receiver<Event>)> {
        let (events, client) = unbounded();
        let settings = Arc::default();
        let (deliver, own_answers) = receiver(&settings, &events);
        let own = Handle::spawn(Box::new(deliver))?;
        let (host, turn) = Default::default();
        Ok((Arc::new(Self { own, own_answers, host, turn, settings, events }), client))
    }

    pub fn lock(&self) -> Turn<'_> {
        Turn { route: self, _guard: self.turn.lock() }
    }

    pub fn interrupt(&self) {
        if self.send_to_host(&Order::Interrupt).is_none() {
            self.own.order(Order::Interrupt);
        }
    }

    pub fn output(&self, channel: Channel, text: String) {
        // A client that has gone wants no events.
        let _ = self.events.send(Event::Output(Output { channel, text, place: None }));
    }

    /// Makes the engine behind `socket` the one that serves. The thread ends when it hangs up.
    pub fn connect(&self, socket: Stream) -> std::io::Result<JoinHandle<()>> {
        let _turn = self.lock();
        let mut reader = BufReader::new(socket.try_clone()?);
        oclemu_ipc::send(&socket, &Order::Configure(self.settings.lock().clone()))?;
        let (deliver, answers) = receiver(&self.settings, &self.events);
        *self.host.lock() = Some((socket, answers));
        Ok(std::thread::spawn(move || {
            while let Ok(report) = oclemu_ipc::receive(&mut reader) {
                deliver(report);
            }
        }))
    }

    /// Takes in what the host's engine has sent, and goes back to our own.
    pub fn disconnect(&self, reader: JoinHandle<()>) {
        if let Some((socket, _)) = &*self.host.lock() {
            // It fails only if the host has already hung up.
            let _ = socket.shutdown(Shutdown::Both);
        }
        let _ = reader.join();
        let _turn = self.lock();
        *self.host.lock() = None;
        self.own.order(Order::Configure(self.settings.lock().clone()));
    }

    fn send_to_host(&self, order: &Order) -> Option<Answers> {
        let host = self.host.lock();
        let (socket, answers) = host.as_ref()?;
        // If the host has died, its channel of answers closes.
        let _ = oclemu_ipc::send(socket, order);
        Some(answers.clone())
    }
}

impl Turn<'_> {
    pub fn call(&self, request: Request) -> Result<Response> {
        let order = Order::Call(request);
        let answer = match self.route.send_to_host(&order) {
            Some(answers) => answers.recv().map_err(|_| "The program has ended."),
            None => {
                self.route.own.order(order);
                self.route.own_answers.recv().map_err(|_| "The debug engine has failed.")
            }
        };
        answer?
    }
}

/// A function that sorts one engine's reports, and the channel that gets its answers.
fn receiver(
    settings: &Arc<Mutex<Settings>>,
    events: &Sender<Event>,
) -> (impl Fn(Report) + Send + use<>, Answers) {
    let (settings, events) = (settings.clone(), events.clone());
    let (answers, client) = bounded(1);
    let deliver = move |report| match report {
        Report::Answer(answer) => drop(answers.send(*answer)),
        Report::Event(event) => drop(events.send(event)),
        Report::Settings(latest) => *settings.lock() = latest,
    };
    (deliver, client)
}
