//! Counts a kernel's operations and memory traffic, and models how a GPU would feel them.
//!
//! A [`Profiler`] runs any number of launches, and gives a [`Profile`]: plain data that needs
//! no program, passes between processes and merges with others.
//!
//! While a kernel runs, only entries to the source's blocks, branches and accesses are counted.
//! Operations follow from the IR afterwards, so the counts are of the source as written, whatever
//! the planner made of it.

#![forbid(unsafe_code)]

mod bitmap;
mod counter;
mod counts;
mod data;
mod footprint;
mod gathers;
mod model;
mod profiler;
mod resolve;
mod stream;
mod timeline;
mod totals;
mod traffic;
mod trail;
mod uniform;
mod warps;

pub use counts::Counts;
pub use data::{
    Access, AccessKind, Branch, Buffer, File, Function, Heat, KernelRuns, Line, Profile,
    SourcePosition,
};
pub use model::Model;
pub use profiler::{Profiler, Transfer};
pub use timeline::{Sample, Timeline};
