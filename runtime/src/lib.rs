//! The OpenCL object model.

// Until the objects have landed.
#![allow(dead_code)]

mod device;
mod flags;
mod host_stack;
mod settings;

pub use flags::{BuildFlags, RunFlags};
pub use host_stack::{HostFrame, HostStack};
pub use settings::{HostFlags, Settings};
