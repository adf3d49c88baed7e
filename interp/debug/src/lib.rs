//! The debug engine and its protocol.
//!
//! A client holds a [`Session`], and speaks the [`protocol`] with an engine: one on a thread of
//! its own for a launch, or the one behind a host program's [`Link`].
//!
//! From the outside in: `engine` serves requests, `run` moves and examines one launch, `timeline`
//! takes that launch to any of its moments, and `machine` drives the executor on the `code` that
//! has been rewritten for stepping. With `--host`, `gdb` stands between the client and the engine.

#![forbid(unsafe_code)]

mod activity;
mod catalog;
mod client;
mod code;
mod engine;
mod gdb;
mod grid;
mod link;
mod loading;
mod machine;
pub mod number;
mod numbering;
pub mod protocol;
mod run;
mod session;
mod table;
mod text;
mod timeline;
mod value;
mod wire;

pub use activity::ProgressSink;
pub use link::{HostAccess, Link, Question, Stack};
pub use loading::{Loaded, Reporter};
use oclemu_system as system;
pub use session::{AfterRun, Host, Session, Stdin, Target};
pub use text::unquoted;
pub use wire::{SOCKET_VARIABLE, wait_for_debugger};

/// gdb stops every thread of a host but those with this name, and the executor's workers.
const THREAD_NAME: &str = "oclemu debug";

fn own_thread() -> std::thread::Builder {
    std::thread::Builder::new().name(THREAD_NAME.into())
}
