//! The host's own faults, and its calls that fail.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use oclemu_interp::Kind;
use oclemu_report::{HostFault, Identity, Record, counted};
use opencl_sys::*;

use super::{Journal, frames_of, in_full};
use crate::names::ERRORS;
use crate::{Error, HostStack, Platform};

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
        self.add(vec![record.clone()], in_full);
        if self.log.lock().report.has(record.identity()) {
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
            self.unless_many((record, report), &plural, |it| it.message.starts_with(&cause))
        });
    }

    /// Takes the type of each object that was never released, and where it was made.
    #[expect(clippy::mutable_key_type, reason = "a stack is ordered by what never changes in it")]
    pub fn report_leaks(&self, objects: Vec<(&'static str, HostStack)>) {
        let mut leaks = BTreeMap::new();
        for leak in objects {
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
