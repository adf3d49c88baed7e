//! The count of launches, and what each has found.

use std::sync::atomic::Ordering::Relaxed;

use oclemu_interp::{Finding, Kind, Outcome};
use oclemu_report::{Context, HostFault, Identity, Record, Report};

use super::places::records_at;
use super::{Journal, in_full, silently};
use crate::names::ERRORS;
use crate::tools::HostLaunch;
use crate::{Error, Platform, Session};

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
        if is_chosen {
            self.note_chosen(name);
        } else {
            self.counts().unchecked.fetch_add(1, Relaxed);
        }
        is_chosen
    }

    /// Lets `exec` tell which names of `--kernels` matched nothing.
    pub fn note_chosen(&self, kernel: &str) {
        if !Platform::get().settings.host.kernels.is_empty() {
            let log = &mut *self.log.lock();
            if log.report.chosen_kernels.insert(kernel.into()) {
                self.save(log);
            }
        }
    }

    /// For a launch that was started, and that the executor could not run.
    pub fn launch_refused(&self, host: &HostLaunch, error: &Error) {
        self.counts().started.fetch_sub(1, Relaxed);
        self.counts().refused_launches.fetch_add(1, Relaxed);
        let message = format!("launch {} was refused: {}", host.number, error.message);
        let fault = self.fault_at(&host.stack, Kind::FailedCall, &error.message, message);
        // The command's failure is printed.
        self.add(vec![HostFault { launch: Some(host.number), ..fault }.into()], silently);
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

    /// Saves a finding that a debugger is showing, with those `kept` before it, as the user may quit
    /// before the launch ends. It takes no lock, since gdb may be holding a thread that has one.
    pub fn keep_until_end(&self, host: &HostLaunch, finding: &Finding, kept: &mut Report) {
        let (flags, sources) =
            (&Platform::get().settings.host, &host.launch.kernel.module().sources);
        let is_wanted = flags.report.is_some() || flags.write_baseline.is_some();
        if is_wanted && !kept.has(&Identity::of_finding(finding, sources)) {
            for record in self.records_of(host, &[finding]) {
                kept.add(record, &self.suppressions);
            }
            kept.launches = 1;
            self.save_kept(host, kept);
        }
    }

    /// The launch has ended, and reports its findings itself.
    pub fn drop_kept(&self, host: &HostLaunch, kept: &Report) {
        if kept.launches > 0 {
            self.save_kept(host, &Report::default());
        }
    }

    fn save_kept(&self, host: &HostLaunch, kept: &Report) {
        // It passes for the report of a process, under a number that none has.
        let save = |(session, _): &(Session, u64)| session.save(u64::MAX - host.number, kept);
        if self.session.as_ref().is_some_and(|it| save(it).is_err()) {
            self.counts().failed_saves.fetch_add(1, Relaxed);
        }
    }

    fn records_of(&self, host: &HostLaunch, findings: &[&Finding]) -> Vec<Record> {
        let module = host.launch.kernel.module();
        records_at(&host.stack, &module.sources, &module.kernel.name, |context| {
            let launch = Some((&host.launch, host.number));
            let context = Context { words: &self.words, launch, ..context };
            findings.iter().map(|finding| Record::new(finding, &context)).collect()
        })
    }

    fn add_findings(&self, host: &HostLaunch, findings: &[Finding], show: bool) {
        let module = host.launch.kernel.module();
        let is_new = |finding: &&Finding| {
            let identity = Identity::of_finding(finding, &module.sources);
            !self.count_again(&identity, &module.kernel.name, finding.count, 1)
        };
        let new: Vec<_> = findings.iter().filter(is_new).collect();
        if !new.is_empty() {
            self.add(self.records_of(host, &new), if show { in_full } else { silently });
        }
    }

    pub fn command_failed(&self, error: &Error) {
        self.fail(format!("a command ended with {}: {}", ERRORS.of(error.code), error.message));
    }
}
