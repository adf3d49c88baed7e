//! What the compiler says of a host program's sources.

use oclemu_interp::Kind;
use oclemu_report::Record;
use oclemu_source::{Diagnostic, SourceMap};
use oclemu_syntax::UNSUPPORTED;

use super::places::records_at;
use super::{Journal, in_full};
use crate::{HostStack, Platform};

impl Journal {
    /// A warning about a kernel's source, from something other than the compiler.
    pub fn report_in_source(&self, kind: Kind, diagnostic: &Diagnostic, sources: &SourceMap) {
        if Platform::get().checks(kind) {
            let records = records_at(&HostStack::capture(), sources, "", |context| {
                vec![Record::of_kind(kind, diagnostic, &context)]
            });
            self.add(records, in_full);
        }
    }

    /// Errors and warnings go to the user too, as hosts seldom show the log.
    pub fn build_ended(&self, diagnostics: &[Diagnostic], sources: &SourceMap) {
        let is_silent = Platform::get().settings.run.excludes(Kind::Compiler);
        match diagnostics.iter().find(|diagnostic| diagnostic.is_error()) {
            Some(first_error) => self.build_failed(first_error, diagnostics, sources),
            None if diagnostics.is_empty() || is_silent => {}
            None => {
                self.add(records_of(diagnostics, sources), |record, report| {
                    if record.class.as_deref() == Some(oclemu_preprocess::INCLUDE_WARNING) {
                        return record.text(true);
                    }
                    let is_alike = |other: &Record| other.kind == Kind::Compiler;
                    self.unless_many((record, report), "compiler warnings", is_alike)
                });
            }
        }
    }

    fn build_failed(&self, first_error: &Diagnostic, all: &[Diagnostic], sources: &SourceMap) {
        if self.add(records_of(std::slice::from_ref(first_error), sources), in_full) {
            let others = all.iter().filter(|&diagnostic| diagnostic != first_error);
            for text in others.map(|diagnostic| diagnostic.render(sources, true)) {
                Platform::get().output.write(&format!("{}\n\n", text.trim_end()));
            }
        }
        let lacking = all.iter().find(|it| it.is_error() && it.code == Some(UNSUPPORTED));
        if let Some(Diagnostic { message, .. }) = lacking {
            self.fail(format!("a build failed for a feature that oclemu lacks: {message}"));
        }
    }
}

fn records_of(diagnostics: &[Diagnostic], sources: &SourceMap) -> Vec<Record> {
    records_at(&HostStack::capture(), sources, "", |context| {
        diagnostics.iter().map(|diagnostic| Record::of_diagnostic(diagnostic, &context)).collect()
    })
}
