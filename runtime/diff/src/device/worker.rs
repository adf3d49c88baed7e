//! The worker process's side of the conversation.

use std::io::{self, ErrorKind};
use std::path::Path;

use oclemu_ipc::{Stream, receive, send};

use super::opencl::{self, Built, Failure, Session};
use super::{Job, Request, Results, Unit, system};

/// A host program may take turns between a few programs; building each once is enough.
const KEPT_PROGRAMS: usize = 16;

#[derive(Default)]
struct State {
    /// The one built last is at the end.
    programs: Vec<(usize, Vec<Unit>, Built)>,
    sessions: Vec<(usize, Session)>,
    job: Option<Job>,
}

/// Answers a [`Worker`](super::Worker) at its address, until it hangs up.
pub fn serve(address: &Path) -> io::Result<()> {
    system::end_with_parent()?;
    let stream = Stream::connect(address)?;
    let mut state = State::default();
    loop {
        match receive(&stream) {
            Ok(Request::List) => send(&stream, &opencl::describe_devices())?,
            Ok(Request::Build { device, units }) => send(&stream, &state.build(device, units))?,
            Ok(Request::Load(job)) => {
                state.job = Some(job);
                send(&stream, &Ok::<(), Failure>(()))?;
            }
            Ok(Request::Run) => send(&stream, &state.run())?,
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(()),
            Err(error) => return Err(error),
        }
    }
}

impl State {
    fn session(&self, device: usize) -> Option<&Session> {
        self.sessions.iter().find(|(index, _)| *index == device).map(|(_, session)| session)
    }

    fn build(&mut self, device: usize, units: Vec<Unit>) -> Result<(), Failure> {
        if self.session(device).is_none() {
            self.sessions.push((device, Session::open(device)?));
        }
        let known = self.programs.iter().position(|it| it.0 == device && it.1 == units);
        let built = match known {
            Some(index) => self.programs.remove(index).2,
            None => self.session(device).ok_or("the device is not open")?.build(&units)?,
        };
        if self.programs.len() == KEPT_PROGRAMS {
            self.programs.remove(0);
        }
        self.programs.push((device, units, built));
        Ok(())
    }

    fn run(&self) -> Result<Results, Failure> {
        let (device, _, program) = self.programs.last().ok_or("no program is built")?;
        let job = self.job.as_ref().ok_or("no launch is loaded")?;
        self.session(*device).ok_or("the device is not open")?.run(program, job)
    }
}
