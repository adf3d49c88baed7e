//! Compares each launch of a host program, which runs on the emulator and waits meanwhile.

use std::ffi::OsString;

use anyhow::{Context, Result, ensure};
use oclemu_capture::{Capture, Inbox};
use oclemu_diff::Verdict;
use oclemu_report::counted;

use super::devices::Devices;
use super::{Args, Compared, compare, json, save, text};
use crate::host::Host;
use crate::{Status, terminal};

/// What came of the launches so far.
#[derive(Default)]
pub struct Tally {
    /// How many launches got each verdict.
    pub verdicts: [u64; 3],
    pub failures: u64,
    /// The first launch with the gravest verdict, and its number.
    pub(super) worst: Option<(u64, Compared)>,
    capture: Option<Capture>,
}

pub(super) fn main(args: &Args, program: &[OsString]) -> Result<Status> {
    let flags = &args.flags;
    let mut settings = args.target.settings();
    ensure!(
        settings.host.capture.is_none(),
        "--capture is for `exec`; --record saves the launch that differs"
    );
    let mut devices = Devices::choose(&flags.device, flags.device_timeout)?;
    let inbox = Inbox::open().context("cannot make a socket for the program")?;
    let words = settings.words(program.iter().cloned());
    settings.host.capture = Some(inbox.address().into());
    let mut host = Host::new(settings, program)?;
    if flags.json {
        host.command.stdout(std::io::stderr());
    }

    let mut tally = Tally::default();
    let ended = std::thread::scope(|scope| {
        let waiter = scope.spawn(|| {
            let ended = host.run();
            inbox.close();
            ended
        });
        inbox.serve(|number, capture| {
            let add = |capture| tally.add(number, capture, &mut devices, args, &words);
            if let Err(error) = capture.map_err(Into::into).and_then(add) {
                tally.failures += 1;
                terminal::error(format_args!("launch {number} was not compared: {error:#}"));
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
        words: &[String],
    ) -> Result<()> {
        let worst = self.worst.as_ref().map(|(_, compared)| compared.verdict());
        let mut prepared = args.target.launch.prepare_capture(&capture)?;
        prepared.words = words.to_vec();
        // Only the first difference is traced.
        let no_trace = args.flags.no_trace || worst == Some(Verdict::Different);
        let flags = super::Flags { no_trace, ..args.flags.clone() };
        let compared = compare(&capture, &prepared, Some(devices), &flags, false)?;
        self.verdicts[compared.verdict() as usize] += 1;
        if Some(compared.verdict()) > worst {
            (self.worst, self.capture) = (Some((number, compared)), Some(capture));
        }
        Ok(())
    }

    fn finish(self, args: &Args, status: Status) -> Result<Status> {
        let is_different = self.verdicts[Verdict::Different as usize] > 0;
        let is_incomplete = self.worst.is_none() || self.failures > 0;
        if let (Some((_, compared)), Some(capture)) = (self.worst, self.capture) {
            save(capture, &compared, &args.flags)?;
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
