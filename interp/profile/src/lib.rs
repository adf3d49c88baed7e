//! Counts a kernel's operations and memory traffic, and models how a GPU would feel them.
//!
//! A [`Profiler`] observes any number of launches, and gives a [`Profile`]: plain data that needs
//! no program, passes between processes and merges with others.
//!
//! While a kernel runs, only entries to blocks, branches and accesses are counted. Operations
//! follow from the IR afterwards, so the counts are of the source as written, whatever the planner
//! made of it.

mod counter;
mod counts;
mod data;
mod profiler;
mod resolve;
mod timeline;
mod traffic;
mod warps;

pub use counts::Counts;
pub use data::{
    Access, AccessKind, Branch, Buffer, File, Function, Heat, KernelRuns, Line, Place, Profile,
};
pub use profiler::{Profiler, Transfer};
pub use timeline::{Sample, Timeline};
pub use warps::Model;
