//! The OpenCL object model: what each API call means, in safe Rust.
//!
//! It lives inside a host program, behind the C entry points of `oclemu-icd`. The command line
//! shares its [`Settings`], and reads what the host's processes leave in a [`Session`].

pub mod boundary;
pub mod cache;
mod checks;
mod command;
mod context;
pub mod device;
mod device_queue;
mod error;
mod event;
mod exit;
pub mod foreign;
mod host_stack;
mod info;
mod interrupt;
mod journal;
mod kernel;
pub mod loader;
mod memory;
pub mod names;
pub mod object;
mod output;
mod platform;
mod program;
mod queue;
mod sampler;
mod session;
mod settings;
mod timeline;
mod tools;

pub use command::Submission;
pub use context::{Context, Notify};
pub use error::{Error, Result, catch_panic};
pub use event::Event;
use host_stack::{HostFrame, HostStack};
pub use info::{Info, Properties};
pub use kernel::{Expected, Kernel, Value, WorkSize};
pub use memory::{
    Endpoint, Grain, HostPointer, ImageDescription, Memory, Rectangle, Request, supported_formats,
};
pub use oclemu_image::Format;
use oclemu_system as system;
pub use output::Output;
pub use platform::Platform;
pub use program::Program;
pub use queue::Queue;
pub use sampler::Sampler;
pub use session::{Session, Summary};
pub use settings::{BuildFlags, HostFlags, RunFlags, Settings, Trigger, seconds};
pub use timeline::Timeline;
pub use tools::ProfileRequest;

/// Runs the compiler or the executor, which may need more stack than a host's thread has.
fn with_large_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(4 << 20, 16 << 20, work)
}
