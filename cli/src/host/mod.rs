//! Starts a host program with oclemu as its only OpenCL platform, and sums up what happened.

pub mod library;
mod real_device;

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, ensure};
use oclemu_debug::protocol::Ending;
use oclemu_interp::Control;
use oclemu_report::{Report, counted, grouped};
use oclemu_runtime::{Output, Session, Settings, Summary, Timeline, loader};
use tempfile::TempDir;

use crate::{Status, output_files, system};

/// A pool's workers end a moment after their parent.
const WAIT_FOR_OTHER_PROCESSES: Duration = Duration::from_secs(2);

/// A host program that is ready to start. Keep it for as long as the program runs.
pub struct Host {
    /// Add variables or redirect its streams, then spawn it or call [`Self::run`].
    pub command: Command,
    /// Standard error, or the `--log` file.
    pub output: Output,
    /// It is cancelled when a signal asks this process to end.
    pub control: Arc<Control>,
    settings: Settings,
    session: Session,
    folder: TempDir,
}

impl Host {
    /// Faults in the settings are found here, before the program has started.
    pub fn new(mut settings: Settings, program: &[OsString]) -> Result<Self> {
        let (outputs, inputs) =
            (output_files::of_host(&settings.host), program.iter().map(Path::new));
        output_files::check_with_flags(&outputs, inputs, &settings.run, &settings.device)?;
        Report::save_unfinished(settings.host.report.as_deref())?;
        output_files::check_writable(settings.host.write_baseline.as_deref())?;
        real_device::complete(&mut settings)?;
        check(&settings)?;
        let folder = private_folder()?;
        let session = Session::create(folder.path(), &settings.words(program.iter().cloned()))
            .with_context(|| {
                format!("cannot write into the temporary folder {}", folder.path().display())
            })?;
        let (name, arguments) = program.split_first().context("no program is given")?;
        let mut command = Command::new(system::program_named(name));
        command.args(arguments).env(Session::VARIABLE, folder.path());
        for (variable, value) in settings.variables() {
            match value {
                Some(value) => command.env(variable, value),
                None => command.env_remove(variable),
            };
        }
        // PyOpenCL's cached binaries would keep the lines and options of an earlier run.
        command.env("PYOPENCL_NO_CACHE", "1");
        let driver = library::unpack(folder.path())?;
        loader::redirect(&mut command, &driver);
        if settings.host.interpose || system::needs_interposing(name) {
            system::interpose(&mut command, &driver.library)?;
        }
        if let Some(log) = &settings.host.log {
            fs::write(log, "").with_context(|| format!("cannot write {}", log.display()))?;
        }
        if let Some(path) = &settings.host.timeline {
            Timeline::create(path).with_context(|| format!("cannot write {}", path.display()))?;
        }
        let output = Output::open(&settings.host).map_err(Error::msg)?;
        if let Some(device) = &settings.host.on {
            real_device::request(&mut command, device, folder.path(), &output)?;
        }
        Ok(Self { command, output, control: Arc::default(), settings, session, folder })
    }

    /// A folder of the user's alone, which lasts as long as this value.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Runs the program to its end, passing signals on to it.
    pub fn run(&mut self) -> Result<ExitStatus> {
        let name = self.command.get_program().to_owned();
        let on_interrupt = || {
            self.control.cancel.store(true, Relaxed);
            self.session.note_interrupt();
        };
        system::run(&mut self.command, on_interrupt).map_err(|error| {
            let (path, here) = (Path::new(&name), Path::new(".").join(&name));
            let is_here = error.kind() == std::io::ErrorKind::NotFound
                && path.parent() == Some("".as_ref())
                && path.is_file();
            let hint = if crate::usage::is_launch_file(path) {
                format!(" (did you mean `oclemu run {}`?)", path.display())
            } else if is_here {
                format!(" (did you mean {}?)", here.display())
            } else {
                String::new()
            };
            Error::new(error).context(format!("cannot start {}{hint}", name.display()))
        })
    }

    /// Returns whether all the processes that use OpenCL have ended in time.
    fn wait_for_other_processes(&self) -> bool {
        let start = Instant::now();
        while self.session.is_in_use() {
            if start.elapsed() > WAIT_FOR_OTHER_PROCESSES {
                return false;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        true
    }

    /// Gathers what the program's processes have left, and writes the report and the baseline.
    fn sum_up(
        &self,
        ended_by: Option<&str>,
        has_failed: bool,
        is_outlived: bool,
    ) -> Result<Summary> {
        let mut summary = self.session.summary().context("cannot read what the program found")?;
        let (report, Settings { run, host, .. }) = (&mut summary.report, &self.settings);
        if let Some(name) = ended_by {
            let launches = report.cut_short.iter().map(|cause| format!(", and {cause}"));
            report.cut_short =
                Some(format!("the program was ended by {name}{}", String::from_iter(launches)));
        } else if self.control.cancel.load(Relaxed) {
            report.cut_short.get_or_insert_with(|| "the program was interrupted".into());
        } else if is_outlived {
            report.cut_short = Some("the program left a process running that uses OpenCL".into());
        }
        if host.on.is_some() {
            real_device::recover(self, report)?;
        }
        report.has_gaps = has_failed || host.quick || !run.groups.is_empty();
        report.checks = run.options().checks;
        for record in report.add_unused_rules(&run.read_suppressions()?) {
            self.output.write(&record.text(true));
        }
        report.name_files_from(&std::env::current_dir().unwrap_or_default());
        report.save(host.report.as_deref(), host.write_baseline.as_deref())?;
        if let Some(path) = &host.timeline {
            Timeline::finish(path).with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(summary)
    }

    /// Writes the report and the summary line. The status is the program's own unless that is 0.
    pub fn conclude(&self, ended: ExitStatus) -> Result<(Status, Report)> {
        let (death, is_outlived) = (system::death(ended), !self.wait_for_other_processes());
        let Summary { report, processes, failures, may_be_unseen } =
            self.sum_up(death.as_ref().map(|it| &*it.name), !ended.success(), is_outlived)?;
        if may_be_unseen {
            self.repeat_failing_records(&report);
        }
        if report.launches == 0 {
            let is_unused = processes == 0 && failures == 0;
            let reason = if is_unused { format!(": {}", system::NEVER_LOADED) } else { "".into() };
            self.output.warn(format_args!("no kernel ran{reason}"));
        } else {
            self.warn_of_unmet_choices(&report);
        }
        self.output.note(report.summary());
        let status = match ended.code().or(death.map(|it| it.status)) {
            Some(code) if code != 0 => Status::Other(code),
            _ if failures > 0 => Status::Failed,
            _ if self.settings.host.strict && report.cut_short.is_some() => Status::Failed,
            _ => Status::of_report(&report, self.settings.host.strict),
        };
        Ok((status, report))
    }

    /// Writes the report of a run in the debugger, which has shown the findings and the ending.
    /// Returns whether there is anything that gives status 1.
    pub fn conclude_debugging(&self, ending: &Ending) -> Result<bool> {
        let ended_by = match ending {
            Ending::Status(_) => None,
            Ending::Signal(signal) => signal.split(',').next(),
            _ => Some("the debugger"),
        };
        let is_outlived = ended_by.is_none() && !self.wait_for_other_processes();
        let Summary { report, .. } =
            self.sum_up(ended_by, *ending != Ending::Status(0), is_outlived)?;
        if ended_by.is_none() && report.launches > 0 {
            self.warn_of_unmet_choices(&report);
            if report.unchecked_launches > 0 {
                self.output.note(format_args!(
                    "the debugger saw {} of {}; --launches and --kernels choose which",
                    grouped(report.launches.saturating_sub(report.unchecked_launches)),
                    counted(report.launches, "launch")
                ));
            }
        }
        Ok(Status::of_report(&report, self.settings.host.strict) == Status::Found)
    }

    fn repeat_failing_records(&self, report: &Report) {
        let failing = report.records().filter(|it| self.settings.host.strict || !it.is_warning());
        let text = String::from_iter(failing.map(|record| record.text(true)));
        if !text.is_empty() {
            self.output.note("the program redirected its standard error; this is what was found:");
            self.output.write(&text);
        }
    }

    fn warn_of_unmet_choices(&self, report: &Report) {
        let flags = &self.settings.host;
        if report.unchecked_launches == report.launches && flags.on.is_some() {
            match flags.trigger.is_empty() {
                true => self.output.warn("no launch was emulated"),
                false => self.output.note("no trigger fired"),
            }
        }
        let verb = if flags.trigger.is_empty() { "checked" } else { "watched" };
        for name in flags.kernels.iter().filter(|it| !report.chosen_kernels.contains(it.trim())) {
            self.output.warn(format_args!("--kernels: no launch of `{name}` was {verb}"));
        }
        let made = report.launches + report.refused_launches;
        for range in flags.launches.iter().filter(|range| range.start > made || range.end <= 1) {
            let first = range.start;
            self.output.warn(format_args!(
                "--launches: there is no launch {first}; the program's are numbered from 1 to {made}"
            ));
        }
    }
}

/// A temporary folder that only the user can enter.
pub fn private_folder() -> Result<TempDir> {
    system::private_temporary_folder().context("cannot make a folder for the host program")
}

fn check(settings: &Settings) -> Result<()> {
    settings.device.describe().map_err(Error::msg)?;
    settings.run.read_suppressions()?;
    oclemu_frontend::BuildOptions::parse(&settings.build.text())?;
    let flags = &settings.host;
    let chooses = !flags.capture_kernel.is_empty() || !flags.capture_launches.is_empty();
    ensure!(!chooses || flags.capture.is_some(), "launches are chosen, but --capture is not given");
    let checks_api = settings.run.options().checks.has(oclemu_interp::Kind::Api);
    ensure!(!flags.leaks || checks_api, "--leaks needs the check `api`, which --check leaves out");
    for folder in &settings.host.source_dir {
        fs::read_dir(folder).with_context(|| format!("--source-dir {}", folder.display()))?;
    }
    Ok(())
}
