//! Runs a capture in this process, as an ordinary host program would. Benchmarks time that.

use std::rc::Rc;
use std::sync::Arc;

use cl3::device::{CL_DEVICE_TYPE_ALL, get_device_ids};
use cl3::platform::get_platform_ids;
use oclemu_capture::Capture;

use super::launch::Ready;
use super::opencl::{Built, Failure, Session, failed};
use super::{Job, units_of};

/// A capture's program, built for the loader's first device, which may be oclemu's own.
pub struct Replay {
    program: Built,
    session: Rc<Session>,
    job: Arc<Job>,
}

impl Replay {
    pub fn new(capture: &Capture) -> Result<Self, Failure> {
        if capture.has_changed_variables() {
            return Err(crate::Error::ProgramVariables.to_string());
        }
        if capture.has_stored_pointers() {
            return Err(crate::Error::StoredPointers.to_string());
        }
        let (program, launch) = capture.open().map_err(|error| error.to_string())?;
        let (units, module) = (units_of(&program), launch.kernel.module());
        let job = Job::new(0, units, capture, module, capture.inputs().into());
        let platforms = get_platform_ids().map_err(failed("clGetPlatformIDs"))?.into_iter();
        let mut devices = platforms.flat_map(|it| get_device_ids(it, CL_DEVICE_TYPE_ALL)).flatten();
        let session = Session::on(String::new(), devices.next().ok_or("there is no device")?)?;
        Ok(Self {
            program: session.build(&job.units)?,
            session: Rc::new(session),
            job: Arc::new(job),
        })
    }

    /// Runs the launch on fresh copies of its memory. Gives what `clock` read just before the
    /// kernel was enqueued, and just after it had finished.
    pub fn run<T>(&self, clock: impl Fn() -> T) -> Result<[T; 2], Failure> {
        let ready = Ready::new(self.session.clone(), &self.program, self.job.clone())?;
        let start = clock();
        let running = ready.enqueue()?;
        running.finish()?;
        Ok([start, clock()])
    }
}
