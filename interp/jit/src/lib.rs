//! Compiles the steps of a hot plan to x86-64 code with AVX2.
//!
//! The code works on the interpreter's own registers and keeps its lockstep, so the two can take
//! turns at any step. It does only what is sound and unremarkable. A fault, an unset value, a step
//! that some check watches and lanes that part are all left to the interpreter, through an [`Exit`].
//!
//! The plan is cut into *segments*. One of uniform steps becomes scalar code. Any other is *fused*:
//! one loop takes sixteen or 32 lanes at a time through all its steps, with their values in vector
//! registers. It changes nothing that it has read until it knows that all is well in those lanes.

mod assembler;
mod control;
mod frame;
mod fused;
mod partition;
mod program;
mod scalar;
mod vector;

#[cfg(test)]
mod tests;

use oclemu_lanes::Reg;
use oclemu_plan::PlanParts;

pub use frame::{Frame, Window};
pub use program::{Entry, Exit, Program, Segment, is_available};

/// What is compiled.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub plan: &'a PlanParts,
    /// Where each of the plan's registers lies in the file.
    pub regs: &'a [Reg],
    pub check_arithmetic: bool,
    /// One for each step.
    pub treatments: &'a [Treatment],
}

/// What the executor allows compiled code to do with a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    Interpret,
    /// Anything but the two below, if there is code for it.
    Compile,
    /// A load or a store.
    Access(Route),
    /// It takes this much fuel, and may be one in a `period` of iterations that the interpreter sees.
    Repeat {
        cost: u32,
        period: Option<u32>,
    },
}

/// What is true of every [`Window`] that an access is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Route {
    pub memory: Region,
    pub layout: Layout,
    /// Whether a load must test the marks of unset bytes, and a store must clear them.
    pub has_marks: bool,
    /// Accesses share a window only if they agree in this too.
    pub may_race: bool,
}

/// A store in one region cannot change a load from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Region {
    ReadOnly,
    Global,
    Local,
    Private,
}

/// How the lanes' copies of an allocation lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    Single,
    /// Each chunk adds its entry in [`Entry::copies`].
    PerChunk,
    /// Interleaved in pieces of `1 << shift` bytes.
    PerLane {
        shift: u32,
        lanes: u32,
    },
}
