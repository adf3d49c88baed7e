//! `oclemu diff`: compares a launch, or each launch of a host program, with real devices.

pub mod devices;
mod host;
mod json;
mod map;
mod text;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use oclemu_capture::{Capture, Recording};
use oclemu_diff::{Comparison, DeviceInfo, Subject, Tolerance, Trace, Verdict, Worker};
use oclemu_interp::{Kind, NdRange, Outcome};
use oclemu_report::{Place, Report};
use oclemu_runtime::seconds;
use oclemu_source::SourceMap;

use crate::launch::{Prepared, Target};
use crate::run::{self, watch};
use crate::{Status, output_files, terminal};
use devices::Devices;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Comparing")]
#[group(skip)]
struct Flags {
    /// A device's index or part of its name; may be repeated [default: the results recorded in a
    /// capture, else the first GPU, else the first device]
    #[arg(long, value_name = "INDEX|TEXT")]
    device: Vec<String>,
    /// Stop a kernel that runs longer than this on the device
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    device_timeout: Duration,
    /// Allow floats that are up to N ULP apart, instead of judging by the specification
    #[arg(long, value_name = "N")]
    ulp: Option<u64>,
    /// Allow a difference of up to X times the emulator's value, likewise
    #[arg(long, value_name = "X", value_parser = not_negative)]
    rtol: Option<f64>,
    /// Allow a difference of up to X, likewise
    #[arg(long, value_name = "X", value_parser = not_negative)]
    atol: Option<f64>,
    /// Do not look for the first divergence
    #[arg(long)]
    no_trace: bool,
    /// Save the launch with the devices' results, to compare with later on any machine
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Save a map of each buffer's differences in this folder, as NAME.png
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the verdicts and the findings as one JSON object
    #[arg(long)]
    json: bool,
}

const EXAMPLES: &str = "\
Examples:
  oclemu diff nbody.cl --global 4096 --device nvidia
  oclemu diff nbody.cl --global 4096 --record nbody.oclcap
  oclemu diff nbody.oclcap
  oclemu diff -- ./my_program

Exit status: 0 if every buffer is identical or allowed, 1 after a finding or a difference that the
specification does not allow, 2 if the comparison could not be made.";

fn not_negative(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number| (0.0..f64::INFINITY).contains(number));
    number.ok_or("expected a number that is zero or more, such as 1e-5")
}

impl Flags {
    fn tolerance(&self) -> Option<Tolerance> {
        (self.ulp.is_some() || self.rtol.is_some() || self.atol.is_some()).then(|| Tolerance {
            ulps: self.ulp.unwrap_or(0),
            relative: self.rtol.unwrap_or(0.0),
            absolute: self.atol.unwrap_or(0.0),
        })
    }
}

/// How one launch compares with one device.
struct Judged {
    recording: Recording,
    /// Whether the device is at hand.
    is_live: bool,
    comparison: Comparison,
    /// Nothing unless it is different and was traced.
    trace: Option<Trace>,
}

/// How one launch compares with each device.
struct Compared {
    kernel: String,
    sources: Arc<SourceMap>,
    report: Report,
    /// What follows `oclemu debug` to make the launch again.
    words: Vec<String>,
    devices: Vec<Judged>,
    /// Whether the results came with the capture.
    was_recorded: bool,
}

impl Compared {
    /// The first device with the gravest verdict.
    fn worst(&self) -> Option<&Judged> {
        self.devices.iter().rev().max_by_key(|judged| judged.comparison.verdict())
    }

    fn source_line(&self, place: &Place) -> Option<&str> {
        self.sources.files().find(|(_, file)| file.name == place.file)?.1.line(place.line)
    }

    fn verdict(&self) -> Verdict {
        self.worst().map(|judged| judged.comparison.verdict()).unwrap_or_default()
    }
}

pub fn main(args: &Args) -> Result<Status> {
    let (flags, launch) = (&args.flags, &args.target.launch);
    ensure!(launch.run.groups.is_empty(), "--groups cannot take effect: a device runs every group");
    // A capture may get more results.
    let record =
        flags.record.clone().filter(|path| !(path.is_file() && oclemu_capture::is_capture(path)));
    args.target.check_outputs(&[("--record", &record)])?;
    output_files::make_folder(flags.out.as_deref())?;
    if let Some(program) = args.target.host_program()? {
        return host::main(args, program);
    }
    let mut prepared = launch.prepare()?;
    output_files::check_sources(&[("--record", &record)], &prepared)?;
    let file = launch.file.as_deref().filter(|path| oclemu_capture::is_capture(path));
    let recordings = file.map(Capture::load).transpose()?.map_or(Vec::new(), |it| it.recordings);
    let is_live = recordings.is_empty() || !flags.device.is_empty();
    let mut devices =
        is_live.then(|| Devices::choose(&flags.device, flags.device_timeout)).transpose()?;
    // A group size that nobody asked for must fit the devices.
    let limit = devices.as_ref().map_or(u64::MAX, Devices::max_group_size);
    let (range, kernel) = (prepared.launch.range, &prepared.module().kernel);
    let is_free = launch.local.is_none() && kernel.required_group_size.is_none();
    if is_free && file.is_none() && !launch.is_sim() && range.local.iter().product::<u64>() > limit
    {
        let mut fitting = launch.clone();
        let sizes = NdRange::choose_local(range.global, limit).map(|size| size.to_string());
        fitting.local = sizes[..range.dimensions as usize].join(",").parse().ok();
        prepared = fitting.prepare()?;
    }
    let mut capture =
        Capture::new(&prepared.program, &prepared.launch, prepared.options.sub_group_size)
            .with_shared_memory(&prepared.options.shared);
    capture.recordings = recordings;
    let source = devices.as_mut().map_or(Source::Recorded(None), Source::Live);
    let outcome = watch::run(&prepared)?;
    run::tell_findings(&prepared, &outcome, &prepared.report(&outcome.findings));
    if watch::was_interrupted() {
        return Ok(Status::cut_short());
    }
    let compared = compare(&capture, (&prepared, &outcome), source, flags)?;
    if flags.json {
        terminal::print_json(&json::launch(&compared))?;
    } else {
        terminal::print(text::launch(&compared))?;
    }
    if let Some(folder) = &flags.out {
        launch.back_up_data_files(folder, &prepared, |_| &["png"])?;
    }
    save(capture, &compared, flags)?;
    let has_findings = !compared.report.findings().is_empty();
    Ok(Status::found_if(has_findings || compared.verdict() == Verdict::Different))
}

/// Where the devices' results come from.
enum Source<'a> {
    Live(&'a mut Devices),
    /// From the capture. The device that made them may be at hand, to trace a difference.
    Recorded(Option<&'a mut Devices>),
}

/// `prepared` is the launch in the capture, and `outcome` that of its checked run.
fn compare(
    capture: &Capture,
    (prepared, outcome): (&Prepared, &Outcome),
    source: Source,
    flags: &Flags,
) -> Result<Compared> {
    let hung = outcome.findings.iter().any(|it| it.kind == Kind::Hang);
    ensure!(!hung, oclemu_diff::Error::Unfinished);
    let named: Vec<_> = prepared.inputs.iter().map(|input| input.element).collect();
    let built = (&*prepared.program, &prepared.launch);
    let subject = Subject::new(
        capture,
        built,
        &named,
        &prepared.options,
        &outcome.findings,
        flags.tolerance(),
    )?;
    let was_recorded = matches!(source, Source::Recorded(_));
    let devices = match source {
        Source::Live(Devices { chosen, worker }) => {
            let judge = |device: &(usize, DeviceInfo)| {
                let recording = subject.record(worker, device.0, &device.1);
                let recording = recording.map_err(|error| devices::explain(error, &device.1))?;
                judge(&subject, recording, Some((worker, device)), flags)
            };
            chosen.iter().map(judge).collect::<Result<_>>()?
        }
        Source::Recorded(mut devices) => {
            let judge = |recording: &Recording| {
                let device = devices.as_mut().map(|it| (&mut it.worker, &it.chosen[0]));
                judge(&subject, recording.clone(), device, flags)
            };
            capture.recordings.iter().map(judge).collect::<Result<_>>()?
        }
    };
    let sources = prepared.program.sources().clone();
    Ok(Compared {
        kernel: capture.kernel.clone(),
        sources,
        report: prepared.report(&outcome.findings),
        words: prepared.words.clone(),
        devices,
        was_recorded,
    })
}

fn judge(
    subject: &Subject,
    recording: Recording,
    device: Option<(&mut Worker, &(usize, DeviceInfo))>,
    flags: &Flags,
) -> Result<Judged> {
    let (comparison, is_live) = (subject.compare(&recording)?, device.is_some());
    let wrong = comparison.first_wrong().filter(|_| !flags.no_trace);
    let trace = wrong.zip(device).map(|(wrong, (worker, (index, info)))| {
        // The verdict stands, whatever became of the traced copy.
        let failed = |error| Trace::Impossible(format!("{:#}", devices::explain(error, info)));
        subject.trace(wrong, &recording, worker, *index).unwrap_or_else(failed)
    });
    Ok(Judged { recording, is_live, comparison, trace })
}

/// Writes the files of `--out` and `--record`.
fn save(mut capture: Capture, compared: &Compared, flags: &Flags) -> Result<()> {
    if let Some(folder) = &flags.out {
        map::write(folder, &compared.devices)?;
    }
    let Some(path) = &flags.record else { return Ok(()) };
    let new: Vec<_> = compared.devices.iter().map(|judged| judged.recording.clone()).collect();
    capture.recordings.retain(|old| new.iter().all(|it| it.device != old.device));
    capture.recordings.extend(new);
    capture.save(path).with_context(|| format!("cannot write {}", path.display()))
}
