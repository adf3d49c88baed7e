//! Real devices. Their drivers run in a worker process, where a crash or a hang harms nothing.

mod launch;
mod opencl;
mod sources;
mod system;
mod worker;

use std::io::{self, ErrorKind};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use oclemu_capture::Arguments;
use oclemu_interp::NdRange;
use oclemu_ipc::{Listener, Stream, receive, send};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::Error;
pub(crate) use sources::{Unit, units_of};
pub use worker::serve;

/// Building and listing devices may always take this long, whatever the limit for a kernel.
const SETUP_TIME: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeviceInfo {
    pub name: String,
    pub platform: String,
    pub vendor: String,
    pub version: String,
    pub driver: String,
    /// `gpu`, `cpu` or `accelerator`.
    pub kind: String,
    pub compute_units: u32,
    pub max_group_size: u64,
    pub global_mem_size: u64,
    pub max_alloc_size: u64,
    pub local_mem_size: u64,
    pub constant_mem_size: u64,
    /// Whether it keeps `float` denormals.
    pub denormals: bool,
}

/// A launch of the program that was built last.
#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    pub kernel: String,
    pub range: NdRange,
    pub arguments: Arguments,
    /// For each argument, whether its value is a sampler's flags.
    pub samplers: Vec<bool>,
}

/// For each memory, its final bytes, unless they are the initial ones.
pub(crate) type Results = Vec<Option<ByteBuf>>;

#[derive(Serialize, Deserialize)]
enum Request {
    List,
    Build {
        device: usize,
        units: Vec<Unit>,
    },
    Load(Job),
    /// Runs the job that was loaded last, from its initial memory.
    Run,
}

/// The process that talks to the drivers.
pub struct Worker {
    child: Child,
    stream: Stream,
    kernel_time: Duration,
}

impl Worker {
    /// Starts `command` with one more argument, which it must pass to [`serve`]. Each kernel gets
    /// `kernel_time` to finish.
    pub fn start(mut command: Command, kernel_time: Duration) -> Result<Self, Error> {
        let listener = Listener::new()?;
        command.arg(listener.address()).stdin(Stdio::null()).stdout(Stdio::null());
        let mut child = command.spawn()?;
        loop {
            if let Some(stream) = listener.try_accept()? {
                return Ok(Self { child, stream, kernel_time });
            }
            if let Some(status) = child.try_wait()? {
                return Err(Error::DeviceCrashed { doing: "starting", status });
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// Every device of every platform, but for oclemu's own.
    pub fn devices(&mut self) -> Result<Vec<DeviceInfo>, Error> {
        self.ask(&Request::List, SETUP_TIME, "listing the devices")
    }

    pub(crate) fn build(&mut self, device: usize, units: Vec<Unit>) -> Result<(), Error> {
        let limit = SETUP_TIME.max(self.kernel_time);
        self.ask(&Request::Build { device, units }, limit, "building the program")
    }

    pub(crate) fn load(&mut self, job: Job) -> Result<(), Error> {
        self.ask(&Request::Load(job), SETUP_TIME, "receiving the launch")
    }

    pub(crate) fn run(&mut self) -> Result<Results, Error> {
        self.ask(&Request::Run, self.kernel_time, "running the kernel")
    }

    fn ask<T: DeserializeOwned>(
        &mut self,
        request: &Request,
        limit: Duration,
        doing: &'static str,
    ) -> Result<T, Error> {
        self.stream.set_timeout(limit)?;
        let answer: io::Result<Result<T, String>> =
            send(&self.stream, request).and_then(|()| receive(&self.stream));
        let error = match answer {
            Ok(answer) => return answer.map_err(Error::Refused),
            Err(error) => error,
        };
        self.child.kill()?;
        let status = self.child.wait()?;
        Err(match error.kind() {
            ErrorKind::TimedOut => Error::DeviceHung { doing, limit },
            _ => Error::DeviceCrashed { doing, status },
        })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Some drivers hang as they unload, so the worker gets no chance to.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
