//! Profiles every launch of this process, and leaves the profile in a folder.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use oclemu_frontend::Program;
use oclemu_interp::Options;
use oclemu_profile::{Model, Profile, Profiler, Transfer};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{HostLaunch, LaunchResult, MemoryEvent, Rest, Tool};
use crate::{Platform, boundary};

/// A process may end without notice, as a pool's workers do. So the profile is saved after each
/// launch, as long as that has taken no more than this, and a twentieth of the process's time.
const TIME_FOR_SAVING: Duration = Duration::from_millis(100);

/// Asks a host program's processes for profiles. It reaches them as JSON, in a variable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProfileRequest {
    pub model: Model,
    /// Whether to list the kernels that are built but never launched.
    pub all_kernels: bool,
    /// Each process leaves one file here.
    pub folder: PathBuf,
}

impl ProfileRequest {
    pub const VARIABLE: &str = "OCLEMU_PROFILE";

    /// The sum of what the processes have left.
    pub fn collect(&self) -> io::Result<Profile> {
        let mut sum = Profile { model: self.model, ..Profile::default() };
        for entry in std::fs::read_dir(&self.folder)? {
            sum.merge(serde_json::from_slice(&std::fs::read(entry?.path())?)?);
        }
        Ok(sum)
    }
}

struct Recorder {
    request: ProfileRequest,
    profiler: Profiler,
    file: PathBuf,
    started: Instant,
    spent_saving: Mutex<Duration>,
}

impl Recorder {
    fn save(&self, spent: &mut Duration) {
        let start = Instant::now();
        let write = || {
            // Half a file would spoil the other processes' profiles.
            let folder = &self.request.folder;
            let mut file = tempfile::NamedTempFile::new_in(folder.parent().unwrap_or(folder))?;
            file.write_all(&serde_json::to_vec(&self.profiler.profile())?)?;
            io::Result::Ok(file.persist(&self.file)?)
        };
        if let Err(error) = write() {
            Platform::get().journal.fail(format!("cannot save the profile: {error}"));
        }
        *spent += start.elapsed();
    }
}

pub(super) fn attach() -> Result<Option<Box<dyn Tool>>, String> {
    let Ok(text) = std::env::var(ProfileRequest::VARIABLE) else { return Ok(None) };
    let request: ProfileRequest = serde_json::from_str(&text)
        .map_err(|error| format!("{}: {error}", ProfileRequest::VARIABLE))?;
    // A process keeps its id across `execve`.
    let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    Ok(Some(Box::new(Recorder {
        profiler: Profiler::new(request.model),
        file: request.folder.join(format!("{}-{time}.json", std::process::id())),
        started: Instant::now(),
        spent_saving: Mutex::default(),
        request,
    })))
}

impl Tool for Recorder {
    fn after_build(&self, program: &Arc<Program>) {
        if self.request.all_kernels {
            for kernel in 0..program.kernels().len() {
                self.profiler.include(&crate::with_large_stack(|| program.module(kernel)));
            }
        }
    }

    fn after_memory_event(&self, memory: u64, event: MemoryEvent) {
        let (transfer, bytes) = match event {
            MemoryEvent::Created(size) => {
                let created = self.profiler.create(memory, size as u64, format!("#{memory}"));
                return created.unwrap_or_else(|it| Platform::get().journal.fail(it.to_string()));
            }
            MemoryEvent::Shared(address) => return self.profiler.share(memory, address as u64),
            MemoryEvent::Released => return self.profiler.release(memory),
            MemoryEvent::Uploaded(bytes) => (Transfer::Upload, bytes),
            MemoryEvent::Downloaded(bytes) => (Transfer::Download, bytes),
            MemoryEvent::ReadByDevice(bytes) => (Transfer::ReadOnDevice, bytes),
            MemoryEvent::WrittenByDevice(bytes) => (Transfer::WriteOnDevice, bytes),
        };
        self.profiler.transfer(memory, transfer, bytes.start as u64..bytes.end as u64);
    }

    fn run(&self, host: &HostLaunch, options: &Options, _: Rest) -> LaunchResult {
        let outcome = self.profiler.run(&host.launch, options, &host.memories)?;
        // A forked child has its parent's counts too.
        if boundary::forks() == 0 {
            let spent = &mut *self.spent_saving.lock();
            if !outcome.finished || *spent < TIME_FOR_SAVING + self.started.elapsed() / 20 {
                // A fork must not catch the profiler locked.
                boundary::enter(|| self.save(spent));
            }
        }
        Ok(outcome)
    }

    fn before_exit(&self) {
        self.save(&mut self.spent_saving.lock());
    }
}
