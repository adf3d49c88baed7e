//! Runs a launch or a host program under the profiler.

use std::ffi::OsString;
use std::sync::Arc;

use anyhow::{Context, Result};
use oclemu_forward::DeviceTime;
use oclemu_interp::Storage;
use oclemu_profile::{Model, Profile, Profiler, Transfer};
use oclemu_report::{Report, counted};
use oclemu_runtime::ProfileRequest;

use super::Args;
use crate::host::Host;
use crate::launch::Prepared;
use crate::run::{self, watch};
use crate::{Status, output_files, terminal};

pub struct Recorded {
    pub profile: Profile,
    pub report: Report,
    /// What a lone launch printed.
    pub printf: Vec<u8>,
    pub status: Status,
    /// Under `--on`, what the device has measured for each kernel.
    pub device_times: Vec<(String, DeviceTime)>,
}

pub fn launch(args: &Args) -> Result<Recorded> {
    let (prepared, outcome, profiler) = args.target.launch.describe()?.run(|prepared| {
        output_files::check_sources(&args.outputs(), prepared)?;
        let profiler = Profiler::new(args.model.model());
        let buffers = add_buffers(&profiler, prepared)?;
        let execute = || Ok(profiler.run(&prepared.launch, &prepared.options, &buffers)?);
        Ok((watch::during(prepared, execute)?, profiler))
    })?;
    if args.lcov.is_some() {
        let program = &prepared.program;
        (0..program.kernels().len()).for_each(|kernel| profiler.include(&program.module(kernel)));
    }
    let report = run::report_of(&prepared, &outcome);
    run::tell_findings(&prepared, &outcome, &report);
    if let made_up @ [_, ..] = &prepared.made_up()[..] {
        terminal::note(format_args!("made up, as no --arg gives them: {}", made_up.join(", ")));
    }
    Ok(Recorded {
        profile: Profile { memory: None, ..profiler.profile() },
        status: run::status(&outcome, &report),
        report,
        printf: outcome.printf,
        device_times: Vec::new(),
    })
}

/// Gives each argument's buffer the index of the first argument with that storage as its number.
/// Shared allocations get the numbers after those.
fn add_buffers(profiler: &Profiler, prepared: &Prepared) -> Result<Vec<Option<u64>>> {
    let mut numbers = vec![None; prepared.inputs.len()];
    for (index, input, buffer) in prepared.buffers() {
        let storage = &buffer.storage;
        let alias = prepared.buffers().find(|(.., other)| Arc::ptr_eq(&other.storage, storage));
        let number = alias.map_or(index, |(first, ..)| first) as u64;
        if number == index as u64 {
            add_buffer(profiler, number, storage, input.name.clone())?;
        }
        numbers[index] = Some(number);
    }
    for (number, shared) in (numbers.len() as u64..).zip(&prepared.shared) {
        add_buffer(profiler, number, &shared.buffer.storage, shared.name.clone())?;
        profiler.share(number, shared.address);
        shared.parameter.into_iter().for_each(|index| numbers[index] = Some(number));
    }
    Ok(numbers)
}

/// What is set of it counts as uploaded.
fn add_buffer(profiler: &Profiler, number: u64, storage: &Storage, name: String) -> Result<()> {
    let set = storage.first_unset(0..storage.len()).unwrap_or(storage.len());
    profiler.create(number, storage.len() as u64, name)?;
    profiler.transfer(number, Transfer::Upload, 0..set as u64);
    Ok(())
}

pub fn host_program(args: &Args, program: &[OsString]) -> Result<Recorded> {
    let mut host = Host::new(args.target.settings(), program)?;
    let recording = Recording::start(&mut host, args.model.model(), args.lcov.is_some())?;
    if args.json {
        host.command.stdout(std::io::stderr());
    }
    let ended = host.run()?;
    let (status, report) = host.conclude(ended)?;
    let mut profile = recording.finish(&report)?;
    // The memory of a real device is not followed.
    profile.memory.take_if(|_| args.target.settings().host.on.is_some());
    let device_times =
        oclemu_forward::device_times(host.folder()).context("cannot read the device's times")?;
    Ok(Recorded { profile, report, printf: Vec::new(), status, device_times })
}

/// The profiling of a host program.
pub struct Recording(ProfileRequest);

impl Recording {
    /// Comes before the program starts.
    pub fn start(host: &mut Host, model: Model, all_kernels: bool) -> Result<Self> {
        let request = ProfileRequest { model, all_kernels, folder: host.folder().join("profiles") };
        std::fs::create_dir(&request.folder).context("cannot make a temporary folder")?;
        host.command.env(ProfileRequest::VARIABLE, serde_json::to_string(&request)?);
        Ok(Self(request))
    }

    pub fn finish(self, report: &Report) -> Result<Profile> {
        let profile = self.0.collect().context("cannot read the program's profile")?;
        let launches: u64 = profile.kernels.iter().map(|kernel| kernel.launches).sum();
        let chosen = report.launches - report.unchecked_launches;
        if launches < chosen {
            terminal::warn(format_args!(
                "the profile lacks {}, as a process ended abruptly, or was forked after it had used OpenCL",
                counted(chosen - launches, "launch")
            ));
        }
        Ok(profile)
    }
}
