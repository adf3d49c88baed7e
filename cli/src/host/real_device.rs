//! The command line's part of `--on`: choosing the device, and what a program that died has left.

use std::path::Path;
use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use oclemu_forward::{Interrupted, Request};
use oclemu_interp::Options;
use oclemu_report::{Context, HostFault, Record, Report};
use oclemu_runtime::{Output, Settings, Trigger};

use super::Host;
use crate::diff::devices::Devices;
use crate::run::watch;

/// For the launch that a process has left, unless `--timeout` is given.
const TIME_TO_CHECK: Duration = Duration::from_secs(600);
/// The same if the user has asked the program to end, most likely as that launch hangs.
const TIME_AFTER_INTERRUPT: Duration = Duration::from_secs(3);

/// Refuses what cannot take effect, and switches on the checks that the triggers report through.
pub fn complete(settings: &mut Settings) -> Result<()> {
    let flags = &settings.host;
    if flags.on.is_none() {
        ensure!(flags.trigger.is_empty(), "--trigger watches a real device, so it needs --on");
        return Ok(());
    }
    let mut emulators = Settings { device: settings.device.clone(), ..Settings::default() };
    emulators.host.timeline = flags.timeline.clone();
    emulators.host.devices = flags.devices;
    emulators.host.trace = flags.trace;
    if let Some(flag) = emulators.given().first() {
        anyhow::bail!("{flag} is for the emulated device, so it cannot take effect with --on");
    }
    if flags.open_group_size.is_some() {
        crate::terminal::warn("--open-group-size has no effect on a real device");
    }
    flags.trigger.iter().for_each(|trigger| settings.run.include(trigger.kind()));
    Ok(())
}

/// Has the command's processes use the device that `text` names.
pub fn request(command: &mut Command, text: &str, folder: &Path, output: &Output) -> Result<()> {
    let Devices { mut chosen, mut worker } = Devices::choose(&[text.into()], Duration::MAX)?;
    let (index, device) = chosen.swap_remove(0);
    let address = worker.locate(index).with_context(|| format!("cannot use {}", device.name))?;
    output.explain(format_args!("running on {}", device.name));
    let working_folder = std::env::current_dir()?;
    let request = Request { address, device, folder: folder.into(), working_folder };
    command.env(Request::VARIABLE, serde_json::to_string(&request)?);
    command.envs(Request::NO_CACHES.iter().copied());
    Ok(())
}

/// Saves and checks the launch that was running on the device when its process ended, if any was.
pub fn recover(host: &Host, report: &mut Report) -> Result<()> {
    let (folder, Host { settings, output, control, .. }) = (host.folder(), host);
    let left =
        oclemu_forward::interrupted(folder).context("cannot read the launch that was running")?;
    let Some(Interrupted { number, capture }) = left.into_iter().next() else { return Ok(()) };
    let target = settings.host.capture.as_deref().filter(|it| !oclemu_capture::Inbox::is_at(it));
    let target = target.unwrap_or(Path::new(""));
    let saved = oclemu_capture::deliver(&capture, number, target);
    let path = saved.with_context(|| format!("cannot save launch {number}"))?.unwrap_or_default();
    let suppressions = settings.run.read_suppressions()?;
    let add = |report: &mut Report, record| {
        report.add(record, &suppressions).inspect(|record| output.write(&record.text(true)));
    };
    add(
        report,
        Record::from(HostFault {
            kind: Trigger::Failure.kind(),
            class: None,
            cause: "trigger".into(),
            message: format!(
                "launch {number} of `{}` was running on the device when its process ended",
                capture.kernel
            ),
            call_site: Default::default(),
            frames: Vec::new(),
            related: Vec::new(),
            help: vec![oclemu_forward::saved_as(&path)],
            launch: Some(number),
        }),
    );

    report.launches += 1;
    report.chosen_kernels.insert(capture.kernel.clone());
    // The check may outlast the patience of whoever waits for the report.
    let flags = &settings.host;
    report.save(flags.report.as_deref().filter(|path| path.is_file()), None)?;
    output.note(format_args!("checking launch {number} on the emulator; Ctrl-C stops that"));
    let (program, launch) = capture.open()?;
    let limit = if control.cancel.load(Relaxed) { TIME_AFTER_INTERRUPT } else { TIME_TO_CHECK };
    let timeout = settings.run.timeout.or(Some(limit));
    let options =
        Options { sub_group_size: capture.sub_group_size, timeout, ..settings.run.options() };
    watch::stop_on_interrupt(&options.control);
    let outcome = oclemu_interp::run(&launch, &options)?;
    let words: Vec<_> =
        [path.display().to_string()].into_iter().chain(settings.run.words()).collect();
    let sources = flags.save_sources.clone().or_else(oclemu_runtime::cache::source_folder);
    let context = Context {
        words: &words,
        source_folder: sources.as_deref(),
        ..Context::new(program.sources(), &capture.kernel)
    };
    for finding in &outcome.findings {
        let mut record = Record::new(finding, &context);
        record.launch = Some(number);
        add(report, record);
    }
    if !outcome.finished {
        report.cut_short.get_or_insert_with(|| format!("the check of launch {number} was stopped"));
    }
    Ok(())
}
