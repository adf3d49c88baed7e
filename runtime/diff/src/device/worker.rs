//! The worker process's side of the conversation.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use oclemu_ipc::{Stream, receive, send};

use super::launch::Running;
use super::opencl::{self, Built, Failure, Session};
use super::{Job, Request, Unit};

/// A host program may take turns between a few programs; building each once is enough.
const KEPT_PROGRAMS: usize = 16;

#[derive(Default)]
struct State {
    running: Option<Running>,
    /// That of the loaded job is at the end.
    programs: Vec<(usize, Vec<Unit>, Built)>,
    sessions: Vec<(usize, Rc<Session>)>,
    job: Option<Arc<Job>>,
}

/// Answers a [`Worker`](super::Worker) at its address, until it hangs up.
pub fn serve(address: &Path) -> io::Result<()> {
    let stream = Stream::connect(address)?;
    let mut state = State::default();
    let idle = || Failure::from("no kernel has been started");
    loop {
        match receive(&stream) {
            Ok(Request::List) => send(&stream, &opencl::describe_devices())?,
            Ok(Request::Locate(device)) => send(&stream, &opencl::locate(device))?,
            Ok(Request::Record(device)) => send(&stream, &super::record::record(device))?,
            Ok(Request::Load(job)) => send(&stream, &state.load(job))?,
            Ok(Request::Start) => send(&stream, &state.start())?,
            Ok(Request::Finish) => {
                send(&stream, &state.running.as_ref().ok_or_else(idle).and_then(Running::finish))?
            }
            Ok(Request::Read) => {
                send(&stream, &state.running.take().ok_or_else(idle).and_then(Running::results))?
            }
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(()),
            Err(error) => return Err(error),
        }
    }
}

impl State {
    fn session(&mut self, device: usize) -> Result<Rc<Session>, Failure> {
        if let Some((_, session)) = self.sessions.iter().find(|(index, _)| *index == device) {
            return Ok(session.clone());
        }
        Ok(self.sessions.push_mut((device, Rc::new(Session::open(device)?))).1.clone())
    }

    fn load(&mut self, job: Arc<Job>) -> Result<(), Failure> {
        self.session(job.device)?.check_features(&job)?;
        let known = self.programs.iter().position(|it| it.0 == job.device && it.1 == job.units);
        let built = match known {
            Some(index) => self.programs.remove(index).2,
            None => self.session(job.device)?.build(&job.units)?,
        };
        if self.programs.len() == KEPT_PROGRAMS {
            self.programs.remove(0);
        }
        self.programs.push((job.device, job.units.clone(), built));
        self.job = Some(job);
        Ok(())
    }

    fn start(&mut self) -> Result<(), Failure> {
        let job = self.job.clone().ok_or("no launch is loaded")?;
        let session = self.session(job.device)?;
        let (.., program) = self.programs.last().ok_or("no program is built")?;
        self.running = Some(Running::start(session, program, job)?);
        Ok(())
    }
}
