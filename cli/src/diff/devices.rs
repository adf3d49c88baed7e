//! `oclemu devices`, and the choice of devices for `diff`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use oclemu_diff::{DeviceInfo, Error, Worker};
use oclemu_interp::NdRange;

use crate::Status;
use crate::data::byte_size;
use crate::terminal::{self, BOLD};

/// The hidden command that makes this binary the process that talks to drivers.
pub const WORKER_COMMAND: &str = "device-worker";

const NO_DEVICE: &str = "\
found no OpenCL device

PoCL makes this machine's processor one:
  Debian, Ubuntu  sudo apt install pocl-opencl-icd
  Fedora          sudo dnf install pocl
  conda           conda install -c conda-forge pocl
A GPU needs its vendor's driver, with a file in /etc/OpenCL/vendors.";

#[derive(clap::Args)]
pub struct Args {
    /// Only the device with this index, or with this in its name
    #[arg(long, value_name = "INDEX|TEXT")]
    device: Option<String>,
    /// Write the device's limits, extensions, formats and macros to this TOML file, for --imitate
    #[arg(long, value_name = "FILE")]
    toml: Option<PathBuf>,
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

pub fn main(args: &Args) -> Result<Status> {
    crate::output_files::check(&[("--toml", &args.toml)], [])?;
    let command = if args.toml.is_some() { quiet_worker_command } else { worker_command };
    let mut worker = Worker::new(command, Duration::MAX);
    let all = list(&mut worker)?;
    let shown = match &args.device {
        Some(text) => vec![find(&all, text)?],
        None if args.toml.is_some() => vec![default_device(&all)],
        None => (0..all.len()).collect(),
    };
    if let Some(path) = &args.toml {
        let written = std::fs::write(path, worker.record(shown[0])?);
        written.with_context(|| format!("cannot write {}", path.display()))?;
        terminal::note(format_args!("wrote {}", path.display()));
    }
    if args.json {
        let entry = |&index: &usize| {
            let mut entry = serde_json::json!(all[index]);
            entry["index"] = index.into();
            entry
        };
        let devices: Vec<_> = shown.iter().map(entry).collect();
        terminal::print_json(&serde_json::json!({ "version": 1, "devices": devices }))?;
    } else {
        terminal::print(
            shown.iter().map(|&index| describe(index, &all[index])).collect::<String>(),
        )?;
    }
    Ok(Status::Clean)
}

pub fn serve(address: &Path) -> Result<Status> {
    oclemu_diff::serve(address).context("this command is for oclemu's own use")?;
    Ok(Status::Clean)
}

fn describe(index: usize, device: &DeviceInfo) -> String {
    let DeviceInfo { name, platform, kind, version, driver, compute_units, max_group_size, .. } =
        device;
    let [global, local] = [device.global_mem_size, device.local_mem_size].map(byte_size);
    format!(
        "{index}  {BOLD}{name}{BOLD:#} ({kind})\n   {platform}, {version}, driver {driver}\n   \
         {compute_units} compute units, groups of up to {max_group_size}, {global} global and {local} local memory\n"
    )
}

fn worker_command() -> std::io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    oclemu_runtime::loader::restore(command.arg(WORKER_COMMAND).env_remove("OCLEMU_ON"));
    Ok(command)
}

/// Recording a device tries builds that are meant to fail, and some drivers print their errors.
fn quiet_worker_command() -> std::io::Result<Command> {
    let mut command = worker_command()?;
    command.stderr(Stdio::null());
    Ok(command)
}

fn list(worker: &mut Worker) -> Result<Vec<DeviceInfo>> {
    let devices = worker.devices()?;
    ensure!(!devices.is_empty(), NO_DEVICE);
    Ok(devices)
}

fn default_device(all: &[DeviceInfo]) -> usize {
    all.iter().position(|device| device.kind == "gpu").unwrap_or(0)
}

/// A number that is no index may still be part of a name, such as 4090.
fn find(all: &[DeviceInfo], text: &str) -> Result<usize> {
    let matches = |device: &DeviceInfo| {
        let DeviceInfo { name, platform, vendor, version, kind, .. } = device;
        let is_index = text.len() < 3 && text.parse::<usize>().is_ok();
        let words = format!("{name} {platform} {vendor} {version} {kind}").to_lowercase();
        !is_index && words.contains(&text.to_lowercase())
    };
    let by_index = text.parse().ok().filter(|&index: &usize| index < all.len());
    if let Some(index) = by_index.or_else(|| all.iter().position(matches)) {
        return Ok(index);
    }
    let mut known = String::new();
    for (index, device) in all.iter().enumerate() {
        write!(known, "\n  {index}  {} ({})", device.name, device.platform)?;
    }
    bail!("no device matches `{text}`; there are:{known}")
}

/// The devices to compare with.
pub struct Devices {
    pub chosen: Vec<(usize, DeviceInfo)>,
    pub worker: Worker,
}

impl Devices {
    pub fn choose(texts: &[String], kernel_time: Duration) -> Result<Self> {
        let mut worker = Worker::new(worker_command, kernel_time);
        let all = list(&mut worker)?;
        let mut indices = texts.iter().map(|text| find(&all, text)).collect::<Result<Vec<_>>>()?;
        indices.extend(texts.is_empty().then(|| default_device(&all)));
        let chosen = indices.into_iter().map(|index| (index, all[index].clone())).collect();
        Ok(Self { chosen, worker })
    }

    /// The largest work-group that all of them can run.
    pub fn max_group_size(&self) -> u64 {
        self.chosen.iter().map(|(_, it)| it.max_group_size).fold(NdRange::MAX_GROUP_SIZE, u64::min)
    }
}

/// Words a failure on a device.
pub fn explain(error: Error, device: &DeviceInfo) -> anyhow::Error {
    let hint = match error {
        Error::DeviceHung { .. } => "; --device-timeout sets the limit",
        _ => "",
    };
    anyhow!("on {}, {error}{hint}", device.name)
}
