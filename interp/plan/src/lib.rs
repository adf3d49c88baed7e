//! Turns a kernel into one flat list of steps over registers.
//!
//! The executor runs each step for a whole batch of work-items, earliest step first, and a pure
//! step may write garbage to lanes that are not active. The planner makes that safe: loops are
//! contiguous and have one latch, values leave a loop only through a masked move, a register is
//! held from its first write to its last read in the order of the steps, and a routine comes before
//! those that call it.
//!
//! Nothing that can give a finding is dropped, moved or speculated while its check is on.

#![forbid(unsafe_code)]

mod address;
mod affine;
mod aliases;
mod cleanup;
mod context;
mod declarations;
mod divergence;
mod effects;
mod expressions;
mod fold;
mod graph;
mod hoist;
mod inlining;
mod interval;
mod lcssa;
mod linker;
mod liveness;
mod loops;
mod plan;
mod print;
mod ranges;
mod registers;
mod routines;
mod schedule;
mod simplify;
mod sroa;
mod ssa;
mod translate;
mod unroll;
mod verify;

pub use liveness::{Liveness, live_in_loops};
pub use plan::*;
pub use verify::Plan;

use oclemu_ir::{Function, InstKind, Module, ValidModule};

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
    /// Inline where it pays. Otherwise every call is a real one, which is for tests.
    pub inlines: bool,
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
    /// Those of a large launch with every check on, in the dimensions that the kernel asks about.
    pub fn typical(module: &Module) -> Self {
        let is_asked_about = |axis: u8| {
            let mut insts = module.functions.iter().flat_map(Function::insts);
            axis == 0 || insts.any(|inst| matches!(inst.kind, InstKind::Query(_, it) if it == axis))
        };
        let required = module.kernel.required_group_size;
        Self {
            fidelity: Fidelity::Fast,
            inlines: true,
            statements: false,
            check_memory: true,
            check_arithmetic: true,
            check_nan: false,
            wide_axes: required
                .map_or_else(|| [0, 1, 2].map(is_asked_about), |size| size.map(|it| it > 1)),
            packed: true,
            small_ids: true,
        }
    }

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
    #[error("has more than {} instructions, which is the limit", Function::MAX_SIZE)]
    Instructions,
    #[error(
        "has so many loops, branches and variables that preparing it passes the limit on that work"
    )]
    Work,
}

/// The most work-items in a group. Plans rely on it to rule out overflow.
pub const MAX_GROUP_SIZE: u64 = 1024;

/// The work that one plan may take, in units of a few nanoseconds.
///
/// No pass is linear for every graph. Each one counts its rounds, and what it visits or makes more
/// than once, against this. Counting, unlike a clock, refuses the same kernels on every machine.
pub const MAX_WORK: usize = 1 << 30;

pub fn plan(module: &ValidModule, settings: Settings, work: usize) -> Result<Plan, TooLarge> {
    if module.functions.iter().any(|function| function.is_too_large) {
        return Err(TooLarge::Instructions);
    }
    let context = context::Context::new(module, settings, work);
    let mut parts = context.empty_plan();
    let graphs = routines::optimize(&context, &mut parts)?;
    let (effects, polls) = effects::summarize(&graphs);
    let routines = routines::lower(graphs, &effects)?;
    parts.effects = effects;
    let mut linker = linker::Linker::new(parts, polls, routines.len());
    for routine in routines.into_iter().rev() {
        schedule::schedule(routine, &mut linker)?;
    }
    let name = &module.kernel.name;
    Ok(linker.parts.verify().unwrap_or_else(|flaw| panic!("invalid plan for `{name}`: {flaw}")))
}
