//! Real devices. Their drivers run in a worker process, where a crash or a hang harms nothing.

mod launch;
mod opencl;
mod record;
mod replay;
mod shared;
mod sources;
mod worker;

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use oclemu_capture::{Capture, Inputs, Recording};
use oclemu_interp::NdRange;
use oclemu_ipc::{Listener, Stream, receive, send};
use oclemu_ir::{AddressSpace, Module, Opaque, Parameter, Type};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::Error;
pub use replay::Replay;
pub(crate) use sources::{Unit, units_of};
pub use worker::serve;

/// Whatever is not the kernel itself may take this long, such as listing devices or compiling.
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

impl DeviceInfo {
    pub fn recording(&self, results: Results, varies: bool) -> Recording {
        let Self { name: device, platform, driver, denormals, .. } = self.clone();
        Recording { device, platform, driver, denormals, results, varies }
    }
}

/// How a process reaches a device without the loader.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeviceAddress {
    /// The driver's library, if it is an ICD. Otherwise the system's OpenCL library is called.
    pub library: Option<PathBuf>,
    pub platform: String,
    /// Among all the devices of that platform.
    pub index: usize,
}

/// A launch, and the program to build for it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    /// Its index in [`Worker::devices`].
    pub device: usize,
    pub units: Vec<Unit>,
    pub kernel: String,
    pub range: NdRange,
    pub inputs: Arc<Inputs>,
    /// One for each of the kernel's own parameters.
    pub meanings: Vec<Meaning>,
    pub needs_device_queue: bool,
    /// Whether the program has variables that a launch can change.
    pub has_variables: bool,
}

/// What the bytes of an argument stand for, if it is given by value.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Meaning {
    Data,
    Sampler,
    Queue,
    /// In shared virtual memory.
    Address,
}

impl Job {
    /// The launch of `capture`, whose kernel is `module`, with these sources and arguments.
    pub fn new(
        device: usize,
        units: Vec<Unit>,
        capture: &Capture,
        module: &Module,
        inputs: Arc<Inputs>,
    ) -> Self {
        let meaning = |parameter: &Parameter| match module.types[parameter.ty] {
            _ if module.types.opaque(parameter.ty) == Some(Opaque::Queue) => Meaning::Queue,
            Type::Sampler => Meaning::Sampler,
            Type::Pointer { .. } => Meaning::Address,
            _ => Meaning::Data,
        };
        let meanings: Vec<_> = module.kernel.parameters.iter().map(meaning).collect();
        let needs_device_queue = module.enqueues.is_some() || meanings.contains(&Meaning::Queue);
        let (kernel, range) = (capture.kernel.clone(), capture.range);
        let has_variables = module.globals.iter().any(|it| it.space == AddressSpace::Global);
        Self { device, units, kernel, range, inputs, meanings, needs_device_queue, has_variables }
    }
}

/// For each memory, its final bytes, unless they are the initial ones.
pub(crate) type Results = Vec<Option<ByteBuf>>;

#[derive(Serialize, Deserialize)]
enum Request {
    List,
    Locate(usize),
    Record(usize),
    /// Builds the job's program.
    Load(Arc<Job>),
    /// Enqueues the loaded job, from its initial memory, and is answered when the kernel runs.
    Start,
    /// Waits for that kernel.
    Finish,
    /// Fetches its results.
    Read,
}

/// Talks to the drivers, through a process that is started when it is needed.
pub struct Worker {
    command: fn() -> io::Result<Command>,
    kernel_time: Duration,
    process: Option<Process>,
}

struct Process {
    child: Child,
    stream: Stream,
    job: Option<Arc<Job>>,
}

impl Worker {
    /// `command` gets one more argument, which it must pass to [`serve`]. Each kernel has
    /// `kernel_time` to finish.
    pub fn new(command: fn() -> io::Result<Command>, kernel_time: Duration) -> Self {
        Self { command, kernel_time, process: None }
    }

    /// Every device of every platform, but for oclemu's own.
    pub fn devices(&mut self) -> Result<Vec<DeviceInfo>, Error> {
        self.process()?.ask(&Request::List, SETUP_TIME, "listing the devices")
    }

    /// The text of a file for `--imitate`.
    pub fn record(&mut self, device: usize) -> Result<String, Error> {
        self.process()?.ask(&Request::Record(device), SETUP_TIME, "trying its compiler")
    }

    pub fn locate(&mut self, device: usize) -> Result<DeviceAddress, Error> {
        self.process()?.ask(&Request::Locate(device), SETUP_TIME, "listing the devices")
    }

    pub(crate) fn run(&mut self, job: &Arc<Job>) -> Result<Results, Error> {
        let kernel_time = self.kernel_time;
        let results = self.process()?.run(job, kernel_time);
        // A driver's state is doubtful after a failure. And only a new process is sure to reset
        // program-scope variables: some drivers share them among all builds of one source.
        if results.is_err() || job.has_variables {
            self.process = None;
        }
        results
    }

    fn process(&mut self) -> Result<&mut Process, Error> {
        let process = self.process.take().map_or_else(|| Process::start((self.command)()?), Ok)?;
        Ok(self.process.insert(process))
    }
}

impl Process {
    fn start(mut command: Command) -> Result<Self, Error> {
        let listener = Listener::new()?;
        command.arg(listener.address()).stdin(Stdio::null()).stdout(Stdio::null());
        let mut child = oclemu_system::spawn_helper(&mut command)?;
        loop {
            if let Some(stream) = listener.try_accept()? {
                return Ok(Self { child, stream, job: None });
            }
            if let Some(status) = child.try_wait()? {
                return Err(Error::DeviceCrashed { doing: "starting", status });
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn run(&mut self, job: &Arc<Job>, kernel_time: Duration) -> Result<Results, Error> {
        let setup_time = SETUP_TIME.max(kernel_time);
        if !self.job.as_ref().is_some_and(|loaded| Arc::ptr_eq(loaded, job)) {
            self.ask::<()>(&Request::Load(job.clone()), setup_time, "building the program")?;
            self.job = Some(job.clone());
        }
        self.ask::<()>(&Request::Start, setup_time, "starting the kernel")?;
        self.ask::<()>(&Request::Finish, kernel_time, "running the kernel")?;
        self.ask(&Request::Read, setup_time, "reading the results")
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

impl Drop for Process {
    fn drop(&mut self) {
        // Some drivers hang as they unload, so the worker gets no chance to.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
