//! Findings as text, JSON and SARIF.
//!
//! A [`Record`] is a finding with its places resolved, so that it outlives its program and can
//! pass between processes. A [`Report`] gathers records: it merges those of one fault, and leaves
//! out those that the user has silenced. Nothing here prints.

mod debugger;
mod record;
mod report;
mod sarif;
mod shell;
mod silence;
mod text;

pub use debugger::debugger_text;
pub use oclemu_interp::words::{counted, grouped, work_item};
pub use record::{Context, Place, Record, debug_command};
pub use report::Report;
pub use shell::{command_line, quote};
pub use silence::{Suppressions, SuppressionsError};
pub use text::listed;

#[cfg(test)]
mod tests;
