//! Runs and checks kernel launches.
//!
//! [`run`] does all of a launch. An [`Execution`] is a launch made ready, whose [`Batch`]es a
//! debugger can run itself, under an [`Observer`]. A [`Meter`] counts a launch as it runs.

mod batch;
mod checks;
mod code;
mod compiled;
mod enqueue;
mod execution;
mod explore;
mod finding;
mod float_mode;
mod footprint;
mod heat;
mod inspect;
mod kernel;
mod kind;
mod launch;
mod machine;
mod memory;
mod meter;
mod not_cloned;
mod observer;
mod range;
mod schedule;
mod scheduler;
mod shape;
mod shared_names;
mod validate;
pub mod words;

pub use batch::{Batch, Stop};
pub use enqueue::{DeviceQueues, Family, Parent, run, run_with_children};
pub use execution::{Execution, Purpose};
pub use explore::{Exploration, Freedom, GroupSize, explore};
pub use finding::{FaultyAccess, Finding, MemoryFault, Note, Overrun};
pub use float_mode::DefaultFloatMode;
pub use footprint::{Accessed, Footprint};
pub use kernel::{Kernel, ProgramMemory};
pub use kind::{Checks, Kind, Level};
pub use launch::{
    Argument, Buffer, Control, Launch, LaunchError, Options, Outcome, Position, SharedAllocation,
};
pub use memory::{Allocation, Object, Owner, Pointer, Storage, Tag};
pub use meter::{Meter, Passes, RegularAccess, UniformAccess};
use not_cloned::NotCloned;
pub use observer::{Access, Flow, Observer, Touch};
pub use oclemu_lanes::Mask;
pub use oclemu_plan as plan;
pub use oclemu_race::Run;
pub use range::{NdRange, WorkItem};
pub use schedule::{GroupOrder, Schedule};
pub use scheduler::{run_metered, run_observed};
pub use shared_names::NamedAllocation;
