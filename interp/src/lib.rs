//! Runs and checks kernel launches.

mod finding;
mod launch;
mod storage;

pub use finding::{Checks, Finding, Kind, Note, Overrun};
pub use launch::{
    Argument, Buffer, Control, Kernel, Launch, LaunchError, NdRange, Options, Outcome, Position,
    ProgramMemory,
};
pub use storage::Storage;

/// Runs a launch to its end, or until it is cancelled or times out.
pub fn run(launch: &Launch, options: &Options) -> Result<Outcome, LaunchError> {
    let _ = options;
    Err(LaunchError::Limit(format!("no executor for {}", launch.kernel.module().kernel.name)))
}
