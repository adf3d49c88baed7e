//! The flags that several commands share.

pub use oclemu_launch::Triple;
pub use oclemu_runtime::{BuildFlags, RunFlags};
