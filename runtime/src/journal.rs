//! What this process has to tell: findings, warnings, and the counts of launches and failures.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use oclemu_interp::{Finding, Kind, Outcome};
use oclemu_report::{Context, Frame, HostFault, Identity, Record, Report, Suppressions, counted};
use oclemu_source::{Diagnostic, SourceMap};
use opencl_sys::*;
use parking_lot::Mutex;

use crate::names::ERRORS;
use crate::session::Counts;
use crate::tools::HostLaunch;
use crate::{Error, HostFrame, HostStack, Platform, Session, Settings, object};

/// A new record is saved at once; the counts of known ones, at most this often and at exit.
const SAVE_INTERVAL: Duration = Duration::from_millis(100);
/// How many failures of one call, and how many compiler warnings, are printed. More would bury the
/// program's own output. The report has them all.
const MAX_SHOWN_ALIKE: usize = 3;

pub(crate) struct Journal {
    /// With this process's number in it. There is none if the program was started directly.
    session: Option<(Session, u64)>,
    own_counts: Counts,
    pub suppressions: Suppressions,
    words: Vec<String>,
    findings: Mutex<(Report, Instant)>,
    /// The record of each call that has failed with a code from a place, whose frames are slow to name.
    failures: Mutex<HashMap<(&'static str, cl_int, HostStack), Identity>>,
    said: Mutex<HashSet<String>>,
}

impl Journal {
    pub fn open(settings: &Settings) -> Result<Self, String> {
        let session = Session::of_this_process();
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

    /// For what oclemu was asked to do and could not. It gives `exec` the status 2.
    pub fn fail(&self, message: String) {
        self.counts().failures.fetch_add(1, Relaxed);
        if self.is_news(&message) {
            Platform::get().output.error(message);
        }
    }

    /// Adds the records, and prints the new ones that `show` accepts, given the report so far.
    /// Returns whether any is new and not silenced.
    fn add(&self, records: Vec<Record>, show: impl Fn(&Record, &Report) -> bool) -> bool {
        let (report, saved_at) = &mut *self.findings.lock();
        let (silenced, mut is_news) = (report.silenced(), false);
        let (mut text, mut identities) = (String::new(), Vec::new());
        for record in records {
            let is_shown = show(&record, report);
            identities.push(record.identity().clone());
            if let Some(record) = report.add(record, &self.suppressions) {
                is_news = true;
                if is_shown {
                    text += &record.text(true);
                }
            }
        }
        if is_news || silenced != report.silenced() || saved_at.elapsed() > SAVE_INTERVAL {
            self.save(report);
            *saved_at = Instant::now();
        }
        // After saving, as a closed pipe ends the process.
        if !text.is_empty() {
            Platform::get().output.write(&text);
        }
        identities.iter().for_each(|identity| tell_tools(report, identity));
        is_news
    }

    /// As [`Report::count_again`].
    pub fn count_again(&self, fault: &Identity, kernel: &str, count: u64, launches: u64) -> bool {
        let (report, _) = &mut *self.findings.lock();
        tell_tools(report, fault);
        report.count_again(fault, kernel, count, launches)
    }

    fn save(&self, report: &mut Report) {
        let flags = &Platform::get().settings.host;
        let saved = match &self.session {
            Some((session, process)) => session.save(*process, report),
            None => {
                self.own_counts.copy_to(report);
                report.save(flags.report.as_deref(), flags.write_baseline.as_deref())
            }
        };
        if let Err(error) = saved {
            self.fail(format!("cannot save the findings: {error}"));
        }
    }

    pub fn close(&self) {
        let platform = Platform::get();
        if platform.settings.host.leaks {
            self.report_leaks();
        }
        let (report, _) = &mut *self.findings.lock();
        // Programs that merely list the platforms should stay quiet, and `exec` sums up for itself.
        let sums_up = self.own_counts.has_any();
        if sums_up {
            for record in report.add_unused_rules(&self.suppressions, platform.options.checks) {
                platform.output.write(&record.text(true));
            }
        }
        if self.session.is_none() || report.records().next().is_some() {
            self.save(report);
        }
        if sums_up {
            platform.output.note(report.summary());
        }
    }
}

/// Builds.
impl Journal {
    /// A warning about a kernel's source, from something other than the compiler.
    pub fn report_in_source(&self, kind: Kind, diagnostic: &Diagnostic, sources: &SourceMap) {
        if Platform::get().checks(kind) {
            let (host, folder) = (frames_of(&HostStack::capture()).1, source_folder());
            let source_folder = folder.as_deref();
            let context = Context { host: &host, source_folder, ..Context::new(sources, "") };
            self.add(vec![Record::of_kind(kind, diagnostic, &context)], |_, _| true);
        }
    }

    /// Errors and warnings go to the user too, as hosts seldom show the log.
    pub fn build_ended(&self, diagnostics: &[Diagnostic], sources: &SourceMap) {
        if diagnostics.is_empty() {
            return;
        }
        let platform = Platform::get();
        let (host, folder) = (frames_of(&HostStack::capture()).1, source_folder());
        let context =
            Context { host: &host, source_folder: folder.as_deref(), ..Context::new(sources, "") };
        let mut errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
        let Some(first_error) = errors.next() else {
            let wanted =
                diagnostics.iter().filter(|_| !platform.settings.run.excludes(Kind::Compiler));
            let records = wanted.map(|diagnostic| Record::of_diagnostic(diagnostic, &context));
            self.add(records.collect(), |record, report| {
                record.class.as_deref() == Some(oclemu_preprocess::INCLUDE_WARNING)
                    || self.has_room("compiler warnings", report, |it| it.kind == Kind::Compiler)
            });
            return;
        };
        let record = Record::of_diagnostic(first_error, &context);
        if self.add(vec![record], |_, _| true) {
            let others = diagnostics.iter().filter(|&diagnostic| diagnostic != first_error);
            for text in others.map(|diagnostic| diagnostic.render(sources, true)) {
                platform.output.write(&format!("{}\n\n", text.trim_end()));
            }
        }
        let lacking = diagnostics.iter().find(|it| it.is_error() && it.code == Some("unsupported"));
        if let Some(Diagnostic { message, .. }) = lacking {
            self.fail(format!("a build failed for a feature that oclemu lacks: {message}"));
        }
    }

    /// Whether to print one more of the warnings that are `alike`. Says so at the first that is not.
    fn has_room(&self, plural: &str, report: &Report, alike: impl Fn(&Record) -> bool) -> bool {
        let platform = Platform::get();
        let mut shown = report.warnings().iter().filter(|record| alike(record));
        let has_room = platform.settings.host.verbose || shown.nth(MAX_SHOWN_ALIKE - 1).is_none();
        let notice = format!("further {plural} are only in the report; -v prints them");
        if !has_room && self.is_news(&notice) {
            platform.output.note(notice);
        }
        has_room
    }
}

/// Launches.
impl Journal {
    /// How often `oclemu exec` has been interrupted.
    pub fn interrupts(&self) -> u64 {
        self.counts().interrupts.load(Relaxed)
    }

    /// The next launch's number, which no other process of the session gets.
    pub fn number_launch(&self) -> u64 {
        self.counts().enqueued.fetch_add(1, Relaxed) + 1
    }

    /// Returns whether `--kernels` and `--launches` choose it.
    pub fn launch_started(&self, host: &HostLaunch) -> bool {
        let (flags, name) =
            (&Platform::get().settings.host, &host.launch.kernel.module().kernel.name);
        let is_chosen = flags.chooses(name, host.number);
        self.counts().started.fetch_add(1, Relaxed);
        if !is_chosen {
            self.counts().unchecked.fetch_add(1, Relaxed);
        } else if !flags.kernels.is_empty() {
            let (report, _) = &mut *self.findings.lock();
            if report.chosen_kernels.insert(name.clone()) {
                self.save(report);
            }
        }
        is_chosen
    }

    /// For a launch that was started, and that the executor could not run.
    pub fn launch_refused(&self, host: &HostLaunch, error: &Error) {
        self.counts().started.fetch_sub(1, Relaxed);
        self.counts().refused_launches.fetch_add(1, Relaxed);
        let message = format!("launch {} was refused: {}", host.number, error.message);
        let fault = self.fault_at(&host.stack, Kind::FailedCall, &error.message, message);
        // The command's failure is printed.
        self.add(vec![HostFault { launch: Some(host.number), ..fault }.into()], |_, _| false);
    }

    pub fn launch_ended(&self, host: &HostLaunch, outcome: &Outcome) {
        let kernel = &host.launch.kernel.module().kernel.name;
        self.add_findings(host, &outcome.findings, true);
        self.counts().ended.fetch_add(1, Relaxed);
        if !outcome.printf.is_empty() {
            crate::output::print_from_kernel(&outcome.printf);
        }
        let cut_short = (!outcome.finished).then_some("it was stopped, so its results are partial");
        for warning in outcome.warnings.iter().map(String::as_str).chain(cut_short) {
            self.warn_once(&format!("kernel `{kernel}`: {warning}"));
        }
    }

    /// For findings that a debugger has shown. They still go into the report and the log.
    pub fn add_shown(&self, host: &HostLaunch, findings: &[Finding]) {
        self.add_findings(host, findings, Platform::get().settings.host.log.is_some());
    }

    fn add_findings(&self, host: &HostLaunch, findings: &[Finding], show: bool) {
        if findings.is_empty() {
            return;
        }
        let module = host.launch.kernel.module();
        let is_new = |finding: &&Finding| {
            let identity = Identity::of_finding(finding, &module.sources);
            !self.count_again(&identity, &module.kernel.name, finding.count, 1)
        };
        let new: Vec<_> = findings.iter().filter(is_new).collect();
        let (frames, folder) = match new.is_empty() {
            true => Default::default(),
            false => (frames_of(&host.stack).1, source_folder()),
        };
        let context = Context {
            words: &self.words,
            launch: Some((&host.launch, host.number)),
            host: &frames,
            source_folder: folder.as_deref(),
            ..Context::new(&module.sources, &module.kernel.name)
        };
        self.add(new.iter().map(|finding| Record::new(finding, &context)).collect(), |_, _| show);
    }

    pub fn command_failed(&self, error: &Error) {
        self.fail(format!("a command ended with {}: {}", ERRORS.of(error.code), error.message));
    }
}

/// The host's own faults.
impl Journal {
    /// A fault at a call of the host's, to be completed and given to [`Self::report`]. It names the
    /// frames, which takes milliseconds.
    pub fn fault_at(&self, at: &HostStack, kind: Kind, cause: &str, message: String) -> HostFault {
        let ((call_site, frames), cause) = (frames_of(at), cause.into());
        let (related, help) = (Vec::new(), Vec::new());
        HostFault {
            kind,
            class: None,
            cause,
            message,
            call_site,
            frames,
            related,
            help,
            launch: None,
        }
    }

    /// Reports a fault if its check is on, and tells the tools of it unless it is silenced.
    pub fn report(&self, fault: HostFault) -> Option<Identity> {
        let platform = Platform::get();
        let record = platform.checks(fault.kind).then(|| Record::from(fault))?;
        self.add(vec![record.clone()], |_, _| true);
        if self.findings.lock().0.has(record.identity()) {
            platform.tools.iter().for_each(|tool| tool.after_misuse(&record));
        }
        Some(record.identity().clone())
    }

    /// An `api` finding at a call of the host's.
    pub fn misuse(&self, at: &HostStack, message: &str, help: &str) {
        if Platform::get().checks(Kind::Api) {
            let fault = self.fault_at(at, Kind::Api, message, message.into());
            self.report(HostFault { help: vec![help.into()], ..fault });
        }
    }

    pub fn call_failed(&self, call: &'static str, error: &Error) {
        match call {
            "clBuildProgram" | "clCompileProgram" | "clLinkProgram" => {
                self.counts().failed_builds.fetch_add(1, Relaxed)
            }
            "clEnqueueNDRangeKernel" | "clEnqueueTask" => {
                self.counts().refused_launches.fetch_add(1, Relaxed)
            }
            _ => 0,
        };
        let failed_build =
            [CL_BUILD_PROGRAM_FAILURE, CL_COMPILE_PROGRAM_FAILURE, CL_LINK_PROGRAM_FAILURE];
        if failed_build.contains(&error.code)
            || Platform::get().settings.run.excludes(Kind::FailedCall)
        {
            return;
        }
        let key = (call, error.code, HostStack::capture());
        let known = self.failures.lock().get(&key).cloned();
        if known.is_some_and(|identity| self.count_again(&identity, "", 1, 0)) {
            return;
        }
        let cause = format!("{call} failed with {}", ERRORS.of(error.code));
        let message = format!("{cause}: {}", error.message);
        let fault = self.fault_at(&key.2, Kind::FailedCall, &cause, message);
        let record = Record::from(HostFault { class: Some(call.into()), ..fault });
        self.failures.lock().insert(key, record.identity().clone());
        let plural = format!("failures of {call} with {}", ERRORS.of(error.code));
        self.add(vec![record], |record, report| {
            report.has(record.identity())
                || self.has_room(&plural, report, |it| it.message.starts_with(&cause))
        });
    }

    #[expect(clippy::mutable_key_type, reason = "a stack is ordered by what never changes in it")]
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
}

fn tell_tools(report: &Report, fault: &Identity) {
    if let Some(record) = report.get(fault) {
        Platform::get().tools.iter().for_each(|tool| tool.after_record(record));
    }
}

/// The frame that stands for a call, and all of its frames.
pub(crate) fn frames_of(stack: &HostStack) -> (Frame, Vec<Frame>) {
    let convert = |frame: &HostFrame| Frame {
        function: frame.function.clone(),
        place: match &frame.place {
            Some((path, line)) => place_in_host(path, *line),
            None => oclemu_report::Place { file: frame.module.clone(), ..Default::default() },
        },
    };
    let frames = stack.frames();
    let call_site = HostFrame::call_site(&frames).map(convert).unwrap_or_default();
    (call_site, frames.iter().map(convert).collect())
}

fn place_in_host(path: &Path, line: u32) -> oclemu_report::Place {
    let file = crate::host_stack::shortened(path).display().to_string();
    oclemu_report::Place { file, line, column: 0, path: path.canonicalize().ok() }
}

fn source_folder() -> Option<PathBuf> {
    Platform::get().settings.host.save_sources.clone().or_else(crate::cache::source_folder)
}
