//! What orders a host program's commands: events, waits and flushes.
//!
//! These are models over plain data. They know neither the OpenCL objects nor the executor, take no
//! locks and report nothing, so they serve the emulated device and a real one alike.

#![forbid(unsafe_code)]

mod arguments;
mod clock;
mod flushes;
mod hazard;
mod history;
mod rows;

pub use arguments::{ArgumentUse, Intrusion};
pub use clock::{Clock, Order, Stamp};
pub use flushes::{Flushes, Ticket};
pub use hazard::Hazard;
pub use history::History;
pub use rows::Rows;
