//! The count of launches, and what each has found.

use std::sync::atomic::Ordering::Relaxed;

use oclemu_interp::{Finding, Kind, Outcome};
use oclemu_report::{Context, HostFault, Identity, Record};

use super::places::records_at;
use super::{Journal, in_full, silently};
use crate::names::ERRORS;
use crate::tools::HostLaunch;
use crate::{Error, Platform};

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
            let log = &mut *self.log.lock();
            if log.report.chosen_kernels.insert(name.clone()) {
                self.save(log);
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

    fn add_findings(&self, host: &HostLaunch, findings: &[Finding], show: bool) {
        let module = host.launch.kernel.module();
        let is_new = |finding: &&Finding| {
            let identity = Identity::of_finding(finding, &module.sources);
            !self.count_again(&identity, &module.kernel.name, finding.count, 1)
        };
        let new: Vec<_> = findings.iter().filter(is_new).collect();
        if new.is_empty() {
            return;
        }
        let records = records_at(&host.stack, &module.sources, &module.kernel.name, |context| {
            let launch = Some((&host.launch, host.number));
            let context = Context { words: &self.words, launch, ..context };
            new.iter().map(|finding| Record::new(finding, &context)).collect()
        });
        self.add(records, if show { in_full } else { silently });
    }

    pub fn command_failed(&self, error: &Error) {
        self.fail(format!("a command ended with {}: {}", ERRORS.of(error.code), error.message));
    }
}
