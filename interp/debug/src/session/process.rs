//! The host program as a process: its streams, its end, and killing it.

use std::io::Read;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use crossbeam::channel::{Receiver, Sender, bounded};

use super::route::Route;
use super::{AfterRun, Host, Stdin};
use crate::protocol::{Channel, Ending, Error, Result};
use crate::system;

pub(super) enum Process {
    Child { child: Child, output_ends: Receiver<()> },
    Attached(u32),
}

pub(super) fn command(host: &mut Host) -> Result<(Command, AfterRun)> {
    let (mut command, after_run) = (host.command)()?;
    command.stdin(match &host.stdin {
        Stdin::Empty => Stdio::null(),
        Stdin::Inherit => Stdio::inherit(),
        Stdin::File(path) => std::fs::File::open(path)
            .map_err(|error| format!("Cannot read {}: {error}.", path.display()))?
            .into(),
    });
    if host.capture_output {
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
    }
    Ok((command, after_run))
}

impl Process {
    /// If `is_held`, it waits for gdb before its first instruction.
    pub fn spawn(mut command: Command, is_held: bool, route: &Arc<Route>) -> Result<Self> {
        let spawn = if is_held { system::spawn_stopped } else { system::spawn };
        let mut child = spawn(&mut command).map_err(|error| {
            Error(format!("Cannot start {}: {error}.", command.get_program().display()))
        })?;
        let (open, output_ends) = bounded(0);
        if let Some((stdout, stderr)) = child.stdout.take().zip(child.stderr.take()) {
            forward(stdout, Channel::Stdout, route.clone(), open.clone());
            forward(stderr, Channel::Stderr, route.clone(), open);
        }
        Ok(Self::Child { child, output_ends })
    }

    pub fn find(id: u32) -> Result<Self> {
        let found = system::exists(id).then_some(Self::Attached(id));
        found.ok_or_else(|| Error(format!("You have no process {id}.")))
    }

    pub fn id(&self) -> u32 {
        match self {
            Self::Child { child, .. } => child.id(),
            Self::Attached(id) => *id,
        }
    }

    pub fn is_attached(&self) -> bool {
        matches!(self, Self::Attached(_))
    }

    pub fn ending(&mut self) -> Option<Ending> {
        match self {
            Self::Attached(id) => (!system::exists(*id)).then_some(Ending::Detached),
            Self::Child { child, .. } => {
                let status = child.try_wait().ok()??;
                let killed = system::death(status).map(|death| match death.description {
                    "" => death.name,
                    description => format!("{}, {description}", death.name),
                });
                killed.map(Ending::Signal).or(status.code().map(Ending::Status))
            }
        }
    }

    /// Waits for the last output, though not for a background process that holds the pipes.
    pub fn finish_output(&self) {
        if let Self::Child { output_ends, .. } = self {
            let _ = output_ends.recv_timeout(Duration::from_millis(500));
        }
    }

    pub fn kill(&mut self) {
        if let Self::Child { child, .. } = self {
            system::kill(child);
            let _ = child.wait();
        }
    }
}

fn forward(mut pipe: impl Read + Send + 'static, to: Channel, route: Arc<Route>, open: Sender<()>) {
    let route = Arc::downgrade(&route);
    std::thread::spawn(move || {
        // A decoder, since a read can end in the middle of a character.
        let mut decoder = encoding_rs::UTF_8.new_decoder_without_bom_handling();
        let mut bytes = [0; 8192];
        while let (Ok(count @ 1..), Some(route)) = (pipe.read(&mut bytes), route.upgrade()) {
            let mut text = String::with_capacity(3 * count + 8);
            let _ = decoder.decode_to_string(&bytes[..count], &mut text, false);
            route.output(to, text);
        }
        drop(open);
    });
}
