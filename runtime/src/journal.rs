//! What this process has to tell: findings, failed calls and the count of launches.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Write;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use oclemu_interp::{Finding, Kind, Outcome};
use oclemu_ir::Module;
use oclemu_report::{Context, Place, Record, Report, Suppressions, counted};
use opencl_sys::cl_int;
use parking_lot::Mutex;

use crate::names::ERRORS;
use crate::session::Counts;
use crate::{Error, HostFrame, HostStack, Platform, Session, Settings, object};

/// A new finding is saved at once; the counts of known ones, at most this often and at exit.
const SAVE_INTERVAL: Duration = Duration::from_millis(100);
/// A program that probes by trial and error would otherwise bury its own output.
const MAX_EXPLANATIONS_OF_A_FAILURE: usize = 3;
const MAX_FRAMES_SHOWN: usize = 8;

pub(crate) struct Journal {
    /// With this process's number in it. There is none if the program was started directly.
    session: Option<(Session, u64)>,
    own_counts: Counts,
    pub suppressions: Suppressions,
    words: Vec<String>,
    findings: Mutex<(Report, Instant)>,
    /// The places from which each call has failed with each code.
    failures: Mutex<HashMap<(&'static str, cl_int), HashSet<HostStack>>>,
    said: Mutex<HashSet<String>>,
}

impl Journal {
    pub fn open(settings: &Settings) -> Result<Self, String> {
        // A process that outlives `oclemu exec` finds the folder gone, and reports by itself.
        let folder = std::env::var_os(Session::VARIABLE);
        let session = folder.and_then(|folder| Session::open(Path::new(&folder)).ok());
        let words = session.as_ref().and_then(|session| session.words().ok());
        let join = |session: Session| {
            let process = session.counts().processes.fetch_add(1, Relaxed);
            (session, process)
        };
        Ok(Self {
            session: session.map(join),
            own_counts: Counts::default(),
            suppressions: settings.run.read_suppressions().map_err(|error| error.to_string())?,
            words: words.unwrap_or_else(|| settings.words(std::env::args_os())),
            findings: Mutex::new((Report::default(), Instant::now())),
            failures: Mutex::default(),
            said: Mutex::default(),
        })
    }

    fn counts(&self) -> &Counts {
        self.session.as_ref().map_or(&self.own_counts, |(session, _)| session.counts())
    }

    /// Whether this is the first time that the process has this to say.
    pub fn is_news(&self, message: &str) -> bool {
        self.said.lock().insert(message.into())
    }

    pub fn warn_once(&self, message: &str) {
        if self.is_news(message) {
            Platform::get().output.warn(message);
        }
    }

    /// The next launch's number, which no other process of the session gets.
    pub fn number_launch(&self) -> u64 {
        self.counts().enqueued.fetch_add(1, Relaxed) + 1
    }

    pub fn launch_started(&self) {
        self.counts().launches.fetch_add(1, Relaxed);
    }

    pub fn launch_ended(&self, module: &Module, outcome: &Outcome) {
        let kernel = &module.kernel.name;
        if !outcome.printf.is_empty() {
            crate::output::print_from_kernel(&outcome.printf);
        }
        self.add(self.records(module, &outcome.findings), true);
        let cut_short = (!outcome.finished).then_some("it was stopped, so its results are partial");
        for warning in outcome.warnings.iter().map(String::as_str).chain(cut_short) {
            self.warn_once(&format!("kernel `{kernel}`: {warning}"));
        }
    }

    /// For findings that a debugger has shown. They still go into the report and the log.
    pub fn add_shown(&self, module: &Module, findings: &[Finding]) {
        self.add(self.records(module, findings), Platform::get().settings.host.log.is_some());
    }

    fn records(&self, module: &Module, findings: &[Finding]) -> Vec<Record> {
        let (sources, kernel) = (&module.sources, &module.kernel.name);
        let context = Context { sources, kernel, made_up: &[], words: &self.words };
        findings.iter().map(|finding| Record::new(finding, &context)).collect()
    }

    fn add(&self, records: Vec<Record>, show: bool) {
        if records.is_empty() {
            return;
        }
        let (report, saved_at) = &mut *self.findings.lock();
        let known = (report.findings().len(), report.silenced());
        for record in records {
            if let Some(record) = report.add(record, &self.suppressions).filter(|_| show) {
                Platform::get().output.write(&record.text(true));
            }
        }
        if known != (report.findings().len(), report.silenced())
            || saved_at.elapsed() > SAVE_INTERVAL
        {
            self.save(report);
            *saved_at = Instant::now();
        }
    }

    fn save(&self, report: &mut Report) {
        let platform = Platform::get();
        report.launches = self.own_counts.launches.load(Relaxed);
        let saved = match (&self.session, &platform.settings.host.report) {
            (Some((session, process)), _) => session.save(*process, report),
            (None, Some(path)) => std::fs::write(path, report.file_contents(path)),
            (None, None) => Ok(()),
        };
        if let Err(error) = saved {
            self.fail(format!("cannot save the findings: {error}"));
        }
    }

    /// An `api` finding at a call of the host's.
    pub fn misuse(&self, at: &HostStack, message: &str, help: &str) {
        let platform = Platform::get();
        if !platform.checks(Kind::Api) {
            return;
        }
        let frames = at.frames();
        let caller = HostFrame::call_site(&frames);
        let place = caller.and_then(|frame| frame.place.as_ref()).map(|(path, line)| Place {
            file: crate::host_stack::shortened(path).display().to_string(),
            line: *line,
            column: 0,
            path: path.canonicalize().ok(),
        });
        let unplaced = caller
            .filter(|_| place.is_none())
            .map(|frame| format!("the call is from {frame}; compile that with -g to see its line"));
        let cause = format!("{message} {unplaced:?}");
        let help = std::iter::once(help.into()).chain(unplaced).collect();
        let record = Record::api(&cause, message.into(), place, help);
        self.add(vec![record.clone()], true);
        platform.tools.iter().for_each(|tool| tool.after_misuse(&record));
    }

    pub fn call_failed(&self, call: &'static str, error: &Error) {
        let stack = HostStack::capture();
        let mut failures = self.failures.lock();
        let places = failures.entry((call, error.code)).or_default();
        if places.len() == MAX_EXPLANATIONS_OF_A_FAILURE || !places.insert(stack.clone()) {
            return;
        }
        let mut text = format!("{call} failed with {}: {}", ERRORS.of(error.code), error.message);
        for frame in stack.frames().iter().filter(|it| it.is_telling()).take(MAX_FRAMES_SHOWN) {
            let _ = write!(text, "\n    from {frame}");
        }
        if places.len() == MAX_EXPLANATIONS_OF_A_FAILURE {
            text += "\n    (further such failures are shown only by --trace)";
        }
        Platform::get().output.warn(text);
    }

    pub fn command_failed(&self, error: &Error) {
        self.fail(format!("a command ended with {}: {}", ERRORS.of(error.code), error.message));
    }

    /// For what oclemu was asked to do and could not. It gives `exec` the status 2.
    pub fn fail(&self, message: String) {
        self.counts().failures.fetch_add(1, Relaxed);
        if self.is_news(&message) {
            Platform::get().output.error(message);
        }
    }

    fn report_leaks(&self) {
        let mut leaks = BTreeMap::new();
        for leak in object::still_held() {
            *leaks.entry(leak).or_insert(0) += 1;
        }
        for ((kind, created_at), count) in leaks {
            let objects = counted(count, &format!("{kind} object"));
            let verb = if count == 1 { "was" } else { "were" };
            let message = format!("{objects} made here {verb} never released");
            self.misuse(&created_at, &message, "match each create and retain with a release");
        }
    }

    pub fn close(&self) {
        let platform = Platform::get();
        if platform.settings.host.leaks {
            self.report_leaks();
        }
        let (report, _) = &mut *self.findings.lock();
        if self.session.is_none() || !report.findings().is_empty() {
            self.save(report);
        }
        // Programs that merely list the platforms should stay quiet.
        if report.launches > 0 {
            platform.output.note(crate::Summary::line(report));
        }
    }
}
