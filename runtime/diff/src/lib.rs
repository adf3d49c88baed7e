//! Compares a launch on the emulator with the same launch on a real device.
//!
//! A [`Subject`] is a launch that the emulator has run. A [`Worker`] runs it on a device, which
//! gives a recording. The subject judges a recording, and traces what is wrong to its first line.

mod accesses;
mod addresses;
mod compare;
mod device;
mod elements;
mod emulation;
mod freedom;
mod judge;
mod non_finite;
mod number;
mod stored;
mod subject;
mod trace;

use std::time::Duration;

pub use accesses::Writer;
pub use compare::{BufferComparison, Comparison, Difference, Verdict, WrongElement};
pub use device::{DeviceAddress, DeviceInfo, Replay, Worker, serve};
pub use freedom::Cause;
pub use judge::Tolerance;
pub use non_finite::NonFiniteScanner;
pub use number::Number;
pub use subject::Subject;
pub use trace::{Divergence, Trace};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Refused(String),
    #[error("the driver crashed while {doing} ({status})")]
    DeviceCrashed { doing: &'static str, status: std::process::ExitStatus },
    #[error("the driver was still {doing} after {limit:?}, and was stopped")]
    DeviceHung { doing: &'static str, limit: Duration },
    #[error("the launch did not finish on the emulator, so there is nothing to compare")]
    Unfinished,
    #[error("earlier launches changed program-scope variables, which cannot be set on a device")]
    ProgramVariables,
    #[error(
        "the launch's memory holds pointers to buffers, which an earlier launch stored and a device \
         could not follow; use --launches to leave it out"
    )]
    StoredPointers,
    #[error("`{0}` is a pipe, whose packets a host can neither set nor read on a device")]
    Pipe(String),
    #[error(transparent)]
    Launch(#[from] oclemu_interp::LaunchError),
    #[error("cannot reach the process that talks to the drivers: {0}")]
    Io(#[from] std::io::Error),
}
