//! Findings and warnings as text, JSON and SARIF.
//!
//! A [`Record`] is a finding or a warning with its places resolved, so that it outlives its program
//! and can pass between processes. A [`Report`] gathers records: it merges those of one fault, and
//! leaves out those that the user has silenced. Nothing here prints.

#![forbid(unsafe_code)]

mod baseline;
mod debugger;
mod host;
mod kernel;
mod place;
mod record;
mod report;
mod sarif;
mod shell;
mod shown;
mod silence;
mod text;

pub use debugger::debugger_text;
pub use host::HostFault;
pub use kernel::{Context, debug_command};
pub use oclemu_interp::words::{counted, grouped, work_item};
pub use place::{Frame, Place, Related};
pub use record::{Identity, LaunchFacts, Record};
pub use report::Report;
pub use shell::{command_line, quote};
pub use shown::Shown;
pub use silence::{Suppressions, SuppressionsError};
pub use text::listed;

#[cfg(test)]
mod tests;
