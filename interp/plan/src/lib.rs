//! Turns a kernel into one flat list of steps over registers.
//!
//! The executor runs each step for a whole batch of work-items, earliest step first, and a pure
//! step may write garbage to lanes that are not active. The planner makes that safe: loops are
//! contiguous and have one latch, values leave a loop only through a masked move, and a register
//! is held from its first write to its last read in the order of the steps.
//!
//! Nothing that can give a finding is dropped, moved or speculated while its check is on.

#![forbid(unsafe_code)]

mod address;
mod affine;
mod close_loops;
mod declarations;
mod divergence;
mod effects;
mod fold;
mod graph;
mod hoist;
mod inline;
mod normalize;
mod plan;
mod print;
mod promote;
mod registers;
mod schedule;
mod simplify;
mod ssa;
mod tidy;
mod unroll;

pub use plan::*;

use oclemu_ir::{Function, ValidModule};

/// How closely the steps follow the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fidelity {
    /// Every variable stays in memory.
    Debug,
    /// Optimised, except for what takes longer to plan than a small launch takes to run.
    Quick,
    Fast,
    /// As `Fast`, with `Count` steps, and with every access to memory kept.
    Counting,
}

/// All that a plan depends on, beside the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Settings {
    pub fidelity: Fidelity,
    /// Keep the `Statement` markers.
    pub statements: bool,
    /// Keep every memory access, subscript check and declaration.
    pub check_memory: bool,
    /// Keep every integer operation and conversion that can fault.
    pub check_arithmetic: bool,
    /// Keep every floating-point operation.
    pub check_nan: bool,
    /// Whether a group has more than one work-item along each axis.
    pub wide_axes: [bool; 3],
    /// Whether a batch may hold several groups, which are neighbours along the first axis.
    pub packed: bool,
    /// Whether every id and size is below 2^31.
    pub small_ids: bool,
}

impl Settings {
    fn optimizes(&self) -> bool {
        self.fidelity != Fidelity::Debug
    }

    fn unrolls(&self) -> bool {
        matches!(self.fidelity, Fidelity::Fast | Fidelity::Counting)
    }

    fn counts(&self) -> bool {
        self.fidelity == Fidelity::Counting
    }

    fn single_lane(&self) -> bool {
        !self.packed && self.wide_axes == [false; 3]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TooLarge {
    #[error(
        "has more than {} instructions once its calls are inlined, which is the limit",
        Function::MAX_SIZE
    )]
    Instructions,
    #[error(
        "has so many loops, branches and variables that preparing it passes the limit on that work"
    )]
    Work,
}

/// The work that one plan may take, in units of a few nanoseconds.
///
/// No pass is linear for every graph. Each one counts its rounds, and what it visits or makes more
/// than once, against this. Counting, unlike a clock, refuses the same kernels on every machine.
pub const MAX_WORK: usize = 1 << 30;

pub fn plan(module: &ValidModule, settings: Settings, work: usize) -> Result<Plan, TooLarge> {
    let mut graph = inline::inline(module, settings, work)?;
    normalize::make_reducible(&mut graph)?;
    settle(&mut graph)?;
    while settings.unrolls() && unroll::unroll(&mut graph)? {
        settle(&mut graph)?;
    }
    let effects = effects::summarize(&graph);
    address::choose_addressing(&mut graph, &effects)?;
    simplify::simplify(&mut graph)?;

    let cfg = normalize::shape_loops(&mut graph);
    if settings.optimizes() {
        hoist::hoist_out_of_batch(&mut graph, &cfg, &effects)?;
        hoist::hoist_out_of_loops(&mut graph, &cfg);
    }
    close_loops::close_loops(&mut graph, &cfg)?;
    let divergence = divergence::analyze(&graph, &cfg, &effects)?;
    schedule::schedule(graph, &cfg, &divergence, effects)
}

/// Promoting a pointer can reveal that what it points to may be promoted too.
fn settle(graph: &mut graph::Graph) -> Result<(), TooLarge> {
    simplify::simplify(graph)?;
    while graph.settings.optimizes() && promote::promote(graph)? {
        simplify::simplify(graph)?;
    }
    Ok(())
}
