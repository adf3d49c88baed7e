//! Runs and checks kernel launches.
//!
//! [`run`] does all of a launch. An [`Execution`] is a launch made ready, whose [`Batch`]es a
//! debugger can run itself, under an [`Observer`]. A [`Meter`] counts a launch as it runs.

mod batch;
mod checks;
mod code;
mod driver;
mod execution;
mod finding;
mod float_mode;
mod footprint;
mod inspect;
mod kernel;
mod kind;
mod launch;
mod memory;
mod meter;
mod observer;
mod shape;
mod validate;
pub mod words;

pub use batch::{Batch, Stop};
pub use driver::{run, run_metered, run_observed};
pub use execution::{Execution, Purpose};
pub use finding::{Finding, Note, Overrun};
pub use float_mode::DefaultFloatMode;
pub use footprint::{Accessed, Footprint};
pub use kernel::{Kernel, ProgramMemory};
pub use kind::{Checks, Kind, Level};
pub use launch::{
    Argument, Buffer, Control, Launch, LaunchError, NdRange, Options, Outcome, Position,
    SharedAllocation,
};
pub use memory::{Allocation, Object, Owner, Pointer, Storage, Tag};
pub use meter::{Meter, Passes, RegularAccess, UniformAccess};
pub use observer::{Access, Flow, Observer, Touch};
pub use oclemu_lanes::Mask;
pub use oclemu_plan as plan;
pub use oclemu_race::Run;
