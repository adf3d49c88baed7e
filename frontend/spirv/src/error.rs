//! Why a module cannot be translated.

use oclemu_source::Span;

#[derive(Clone, Debug)]
pub struct Error {
    pub message: String,
    /// The line of the listing that is at fault.
    pub span: Option<Span>,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Blames an instruction, unless one that it depends on has been blamed.
    pub fn at(self, span: Span) -> Self {
        Self { span: self.span.or(Some(span)), ..self }
    }
}

macro_rules! error {
    ($($format:tt)*) => { $crate::error::Error { message: format!($($format)*), span: None } };
}

macro_rules! ensure {
    ($condition:expr, $($format:tt)*) => {
        if !$condition {
            return Err($crate::error::error!($($format)*));
        }
    };
}

pub(crate) use {ensure, error};
