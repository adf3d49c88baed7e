//! A program's request for more than the device has.

use std::sync::Arc;

use oclemu_source::{Diagnostic, Severity, SourceMap, Span};
use opencl_sys::cl_int;

#[derive(Clone, Debug)]
pub struct Breach {
    /// The error that the device gives.
    pub code: cl_int,
    /// An error if the request is to fail. Otherwise a warning, and the request goes ahead.
    pub diagnostic: Diagnostic,
    /// What the diagnostic's span refers to, if it has one.
    pub sources: Option<Arc<SourceMap>>,
}

impl Breach {
    pub(crate) fn new(is_refused: bool, code: cl_int, message: String) -> Self {
        let severity = if is_refused { Severity::Error } else { Severity::Warning };
        let diagnostic = Diagnostic::new(severity, Span::NONE, message);
        Self { code, diagnostic, sources: None }
    }

    pub(crate) fn at(mut self, span: Span, sources: &Arc<SourceMap>) -> Self {
        (self.diagnostic.span, self.sources) = (span, Some(sources.clone()));
        self
    }

    pub(crate) fn with_help(self, help: impl Into<String>) -> Self {
        Self { diagnostic: self.diagnostic.with_help(help), ..self }
    }

    pub fn is_refused(&self) -> bool {
        self.diagnostic.is_error()
    }
}
