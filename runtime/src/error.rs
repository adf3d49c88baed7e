//! Why a call failed: the code for the program, and the words for its author.

use oclemu_interp::LaunchError;
use opencl_sys::*;

/// The values that the core specification uses for queries.
const CORE_NAMES: std::ops::Range<cl_uint> = CL_PLATFORM_PROFILE..0x2000;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub code: cl_int,
    /// Names the argument and the rule.
    pub message: String,
    /// Correct programs make this call to learn what exists, so only `--verbose` explains it.
    pub is_probe: bool,
}

/// An [`Error`] with a formatted message.
#[macro_export]
macro_rules! error {
    ($code:expr, $($message:tt)+) => {
        $crate::Error { code: $code, message: format!($($message)+), is_probe: false }
    };
}

/// Returns an [`Error`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::error!($($error)+));
        }
    };
}

impl Error {
    /// For a `param_name` that is no query about `subject`.
    pub(crate) fn unknown_query(name: cl_uint, subject: &str) -> Self {
        let is_of_an_extension = !CORE_NAMES.contains(&name);
        let name = crate::names::CONSTANTS.of(name);
        error!(CL_INVALID_VALUE, "`param_name` is {name}, which is not a query about {subject}")
            .probe_if(is_of_an_extension)
    }

    pub(crate) fn probe_if(self, is_probe: bool) -> Self {
        Self { is_probe, ..self }
    }

    /// For an optional feature that the device does not have.
    pub fn unsupported(feature: &str) -> Self {
        error!(CL_INVALID_OPERATION, "oclemu does not support {feature}")
    }

    pub fn with_code(self, code: cl_int) -> Self {
        Self { code, ..self }
    }
}

/// Turns a panic, whose own message has been printed, into an error.
pub fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(error!(CL_OUT_OF_RESOURCES, "this is a fault in oclemu itself, not in your program"))
    })
}

impl From<LaunchError> for Error {
    fn from(error: LaunchError) -> Self {
        match error {
            LaunchError::Invalid(message) => error!(CL_INVALID_KERNEL_ARGS, "{message}"),
            LaunchError::Limit(message) => error!(CL_OUT_OF_RESOURCES, "{message}"),
        }
    }
}
