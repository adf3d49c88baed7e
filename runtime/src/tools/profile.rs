//! Profiles every launch of this process, and leaves the profile in a folder at exit.

use std::path::PathBuf;
use std::sync::Arc;

use oclemu_frontend::Program;
use oclemu_interp::Options;
use oclemu_profile::{Model, Profile, Profiler, Transfer};
use serde::{Deserialize, Serialize};

use super::{HostLaunch, LaunchResult, MemoryEvent, Rest, Tool};
use crate::Platform;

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
    pub fn collect(&self) -> std::io::Result<Profile> {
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
}

pub(super) fn attach() -> Result<Option<Box<dyn Tool>>, String> {
    let Ok(text) = std::env::var(ProfileRequest::VARIABLE) else { return Ok(None) };
    let request: ProfileRequest = serde_json::from_str(&text)
        .map_err(|error| format!("{}: {error}", ProfileRequest::VARIABLE))?;
    Ok(Some(Box::new(Recorder { profiler: Profiler::new(request.model), request })))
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
        self.profiler.run(&host.launch, options, &host.memories)
    }

    fn before_exit(&self) {
        let path = self.request.folder.join(format!("{}.json", std::process::id()));
        let text = serde_json::to_vec(&self.profiler.profile()).map_err(std::io::Error::from);
        if let Err(error) = text.and_then(|text| std::fs::write(&path, text)) {
            // Half a file would spoil the other processes' profiles.
            let _ = std::fs::remove_file(path);
            Platform::get().journal.fail(format!("cannot save the profile: {error}"));
        }
    }
}
