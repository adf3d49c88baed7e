//! Compares each launch of a host program, which runs on the emulator and waits meanwhile.

use std::ffi::OsString;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, ensure};
use oclemu_capture::{Capture, Inbox};
use oclemu_diff::Verdict;
use oclemu_interp::Control;
use oclemu_report::counted;

use super::devices::Devices;
use super::{Args, Compared, Source, compare, json, save, text};
use crate::host::Host;
use crate::{Status, terminal};

/// Of this many kernels, the first launch that is different is traced and shown in full.
const MOST_DETAILED: usize = 10;

/// A launch with the verdict `different`.
pub struct Different {
    pub number: u64,
    pub kernel: String,
    /// The arguments with wrong values.
    pub buffers: Vec<String>,
}

/// What came of the launches so far.
#[derive(Default)]
pub struct Tally {
    /// How many launches got each verdict.
    pub verdicts: [u64; 3],
    pub failures: u64,
    pub different: Vec<Different>,
    /// With their numbers, the launches to show in full: the first with the gravest verdict, and
    /// then the first different one of each other kernel.
    pub(super) detailed: Vec<(u64, Compared)>,
    /// That of the first of those.
    capture: Option<Capture>,
}

pub(super) fn main(args: &Args, program: &[OsString]) -> Result<Status> {
    let flags = &args.flags;
    let mut settings = args.target.settings();
    ensure!(
        settings.host.capture.is_none(),
        "--capture is for `exec`; --record saves the launch that differs"
    );
    let on = Vec::from_iter(settings.host.on.clone());
    ensure!(
        on.is_empty() || flags.device.is_empty(),
        "--on names the device to compare with; drop --device"
    );
    let mut devices =
        Devices::choose(if on.is_empty() { &flags.device } else { &on }, flags.device_timeout)?;
    let inbox = Inbox::open().context("cannot make a socket for the program")?;
    // Where the program leaves the group size to the device, it must fit the real ones.
    let limit = settings.device.describe().map_err(anyhow::Error::msg)?.max_group_size;
    if on.is_empty() && devices.max_group_size() < limit {
        settings.device.max_group_size = NonZeroU32::new(devices.max_group_size() as u32);
    }
    let words = settings.words(program.iter().cloned());
    settings.host.capture = Some(inbox.address().into());
    let mut host = Host::new(settings, program)?;
    if flags.json {
        host.command.stdout(std::io::stderr());
    }

    let (mut tally, control) = (Tally::default(), host.control.clone());
    let ended = std::thread::scope(|scope| {
        let waiter = scope.spawn(|| {
            let ended = host.run();
            inbox.close();
            ended
        });
        inbox.serve(|number, capture| {
            let add = |capture| tally.add(number, capture, &mut devices, args, (&words, &control));
            if let Err(error) = capture.map_err(Into::into).and_then(add) {
                tally.failures += 1;
                if !control.cancel.load(Relaxed) {
                    terminal::error(format_args!("launch {number} was not compared: {error:#}"));
                }
            }
        });
        waiter.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    let (status, report) = host.conclude(ended)?;
    if flags.json {
        terminal::print_json(&json::host(&tally, &report))?;
    } else {
        terminal::print(text::host(&tally))?;
    }
    tally.finish(args, status)
}

impl Tally {
    fn add(
        &mut self,
        number: u64,
        capture: Capture,
        devices: &mut Devices,
        args: &Args,
        (words, control): (&[String], &Arc<Control>),
    ) -> Result<()> {
        // A program may handle the signal and make many more launches, which must not hold it up.
        ensure!(!control.cancel.load(Relaxed), "interrupted");
        let worst = self.detailed.first().map(|(_, compared)| compared.verdict());
        let mut prepared = args.target.launch.prepare_capture(&capture)?;
        prepared.words = [&["--launches".into(), number.to_string()], words].concat();
        prepared.options.control = control.clone();
        let is_first = worst != Some(Verdict::Different)
            || self.detailed.len() < MOST_DETAILED
                && self.detailed.iter().all(|(_, other)| other.kernel != capture.kernel);
        let no_trace = args.flags.no_trace || !is_first;
        let flags = super::Flags { no_trace, ..args.flags.clone() };
        let source = match capture.recordings.is_empty() {
            true => Source::Live(devices),
            false => Source::Recorded(Some(devices)),
        };
        let outcome = oclemu_interp::run(&prepared.launch, &prepared.options)?;
        let compared = compare(&capture, (&prepared, &outcome), source, &flags)?;
        ensure!(!control.cancel.load(Relaxed), "interrupted");
        let verdict = compared.verdict();
        self.verdicts[verdict as usize] += 1;
        if verdict == Verdict::Different {
            let buffers = compared.worst().into_iter().flat_map(|it| &it.comparison.buffers);
            let wrong = buffers.filter(|buffer| buffer.verdict() == Verdict::Different);
            let buffers = wrong.map(|buffer| buffer.name.clone()).collect();
            self.different.push(Different { number, kernel: capture.kernel.clone(), buffers });
        }
        if Some(verdict) > worst {
            (self.detailed, self.capture) = (vec![(number, compared)], Some(capture));
        } else if verdict == Verdict::Different && is_first {
            self.detailed.push((number, compared));
        }
        Ok(())
    }

    fn finish(self, args: &Args, status: Status) -> Result<Status> {
        let is_different = self.verdicts[Verdict::Different as usize] > 0;
        let is_incomplete = self.detailed.is_empty() || self.failures > 0;
        if let (Some((_, compared)), Some(capture)) = (self.detailed.first(), self.capture) {
            save(capture, compared, &args.flags)?;
        }
        if self.failures > 0 {
            terminal::warn(format_args!(
                "{} could not be compared",
                counted(self.failures, "launch")
            ));
        }
        Ok(match status {
            Status::Clean if is_different => Status::Found,
            Status::Clean if is_incomplete => Status::Failed,
            other => other,
        })
    }
}
