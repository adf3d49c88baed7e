//! What a client and the engine say to each other.
//!
//! A client sends requests, each with its own type of answer, and receives events. Everything
//! here is plain data, so that it can cross a socket to an engine inside a host program.

mod breakpoint;
mod event;
mod request;
mod view;

pub use breakpoint::*;
pub use event::*;
pub use request::*;
pub use view::*;

use serde::{Deserialize, Serialize};

/// The global id of a work-item, or the id of a group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Id(pub [u64; 3]);

impl std::fmt::Display for Id {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [x, y, z] = self.0;
        write!(f, "({x},{y},{z})")
    }
}

impl std::str::FromStr for Id {
    type Err = Error;

    /// Reads `X[,Y[,Z]]`, with or without parentheses; spaces may stand for the commas.
    fn from_str(text: &str) -> Result<Self> {
        let inner = text.trim().trim_start_matches('(').trim_end_matches(')');
        let words = inner.split([',', ' ', '\t']).filter(|word| !word.is_empty());
        let number = |word: &str| match word.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => word.parse(),
        };
        match words.map(number).collect::<Result<Vec<u64>, _>>() {
            Ok(numbers) if (1..=3).contains(&numbers.len()) => {
                Ok(Self(std::array::from_fn(|axis| numbers.get(axis).copied().unwrap_or(0))))
            }
            _ => Err(format!("\"{text}\" is no id: give one to three numbers, as in 3,4.").into()),
        }
    }
}

/// Why a request failed, as a sentence for the user.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self(message)
    }
}

impl From<&str> for Error {
    fn from(message: &str) -> Self {
        Self(message.into())
    }
}

impl From<oclemu_interp::LaunchError> for Error {
    fn from(error: oclemu_interp::LaunchError) -> Self {
        Self(error.to_string())
    }
}
