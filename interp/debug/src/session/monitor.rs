//! Watches one run of a host program: lets its engine connect, and notices its end.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam::channel::{Receiver, RecvTimeoutError, Sender, bounded};
use oclemu_ipc::Listener;

use super::process::{self, Process};
use super::route::Route;
use super::{AfterRun, Host};
use crate::engine::Input;
use crate::protocol::{Channel, Ending, Error, HostCode, Result};
use crate::wire;

const POLL: Duration = Duration::from_millis(4);

/// Dropping it kills the program, or lets go of one that was attached to.
pub(super) struct Monitor {
    pub process_id: u32,
    watcher: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Monitor {
    pub fn start(host: &mut Host, route: &Arc<Route>) -> Result<Self> {
        let socket = Listener::new().map_err(cannot_listen)?;
        let (mut command, after_run) = process::command(host)?;
        command.env(wire::SOCKET_VARIABLE, socket.address());
        let is_held = host.code == HostCode::Gdb;
        Self::watch(socket, route, after_run, move |route| Process::spawn(command, is_held, route))
    }

    pub fn attach(id: u32, route: &Arc<Route>) -> Result<Self> {
        let socket = wire::wait_for_debugger(id).and_then(|(_, address)| Listener::at(address));
        let socket = socket.map_err(cannot_listen)?;
        Self::watch(socket, route, Box::new(|_| {}), move |_| Process::find(id))
    }

    /// The process is started on the watching thread, since it is killed if that thread ends.
    fn watch(
        socket: Listener,
        route: &Arc<Route>,
        after_run: AfterRun,
        start: impl FnOnce(&Arc<Route>) -> Result<Process> + Send + 'static,
    ) -> Result<Self> {
        let route = route.clone();
        let ((keep_going, dropped), (report, started)) = (bounded(0), bounded(1));
        let thread = std::thread::spawn(move || match start(&route) {
            Ok(process) => {
                let _ = report.send(Ok(process.id()));
                supervise(process, &socket, &route, &dropped, after_run);
            }
            Err(error) => drop(report.send(Err(error))),
        });
        let process_id = started.recv().map_err(|_| "The program could not be started.")??;
        Ok(Self { process_id, watcher: Some((keep_going, thread)) })
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        if let Some((keep_going, thread)) = self.watcher.take() {
            drop(keep_going);
            let _ = thread.join();
        }
    }
}

fn supervise(
    mut process: Process,
    socket: &Listener,
    route: &Route,
    dropped: &Receiver<()>,
    after_run: AfterRun,
) {
    let mut reader: Option<JoinHandle<()>> = None;
    let ending = loop {
        if dropped.recv_timeout(POLL) != Err(RecvTimeoutError::Timeout) {
            process.kill();
            break None;
        }
        if let Some(ending) = process.ending() {
            break Some(ending);
        }
        let connection = socket.try_accept();
        if let Some(reader) = reader.take_if(|reader| reader.is_finished()) {
            route.disconnect(reader);
            if process.is_attached() {
                break Some(Ending::Detached);
            }
        }
        match connection {
            Ok(Some(stream)) if reader.is_none() => reader = route.connect(stream).ok(),
            Ok(Some(_)) => route.output(Channel::Notice, SECOND_PROCESS.into()),
            Ok(None) | Err(_) => {}
        }
    };
    if let Some(reader) = reader {
        route.disconnect(reader);
    }
    ending.iter().for_each(|_| process.finish_output());
    after_run(ending.as_ref().unwrap_or(&Ending::Killed));
    if let Some(ending) = ending {
        let _turn = route.lock();
        route.own.send(Input::HostEnded(ending));
    }
}

const SECOND_PROCESS: &str = "Another process has started to use OpenCL. One is debugged at a \
                              time, so breakpoints will not stop its kernels.\n";

fn cannot_listen(error: std::io::Error) -> Error {
    Error(format!("Cannot make the debugger's socket: {error}."))
}
