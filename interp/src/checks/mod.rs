//! The checks, a module for each. A check hands a [`Fault`] to [`Context::report`]; `tally` counts
//! the faults, and `wording` puts them into words.
//!
//! There are two sorts. `arithmetic`, `bounds`, `divergence` and `unset` have no state: the
//! executor must notice their cases anyway, and calls them from its slow paths. The others are
//! [`Checker`]s, which name the steps that they want to see.
//!
//! The consequences of a fault are not findings. A value that comes from a fault is *tainted*, and
//! a lane that has branched on one, or whose group has diverged at a barrier, reports nothing more.

#![forbid(unsafe_code)]

pub mod arithmetic;
pub mod async_copy;
pub mod bounds;
mod consequences;
pub mod divergence;
mod fault;
pub mod hang;
mod image;
mod nan;
pub mod progress;
pub mod race;
pub mod tally;
pub mod unset;
mod wording;

use oclemu_lanes::Mask;
use oclemu_plan::{Plan, Step};

use self::fault::Fault;
pub(crate) use self::tally::Faults;
pub(crate) use self::wording::{Named, number};
use crate::code::MemoryInst;
use crate::machine::{Machine, Shadow};
use crate::memory::{CheckedAccess, MemoryView, StoredValues};
use crate::shape::Geometry;
use crate::{Access, Checks, Execution};

/// What a check sees of a batch.
pub(crate) struct Context<'a> {
    pub execution: &'a Execution,
    pub machine: &'a mut Machine,
    pub memory: &'a MemoryView,
    pub faults: &'a mut Faults,
}

impl Context<'_> {
    /// The shadow of a value that comes from a fault.
    pub fn taint(&self) -> Shadow {
        if self.execution.options.checks == Checks::NONE { Shadow::SET } else { Shadow::TAINTED }
    }

    /// The current step is a `printf` with a directive that OpenCL C leaves undefined.
    pub fn report_format(&mut self, fault: String) {
        self.report(crate::Kind::Printf, &self.machine.active(), |_, _| Fault::Format(fault));
    }

    /// Marks what the current step gives these lanes as coming from a fault.
    pub fn taint_results(&mut self, lanes: &Mask) {
        if self.taint() != Shadow::SET {
            for &result in &self.execution.plan().steps[self.machine.running.pc as usize].results {
                self.machine.running.shadows.set_lanes(result, lanes, Shadow::TAINTED);
            }
        }
    }
}

/// A check with hooks, and whatever state it keeps for one batch.
///
/// A step that any checker inspects is shown to all of them, so a hook must test for itself
/// whether the step is one of its own and whether its kind is on. Other steps cost nothing.
#[allow(unused_variables, reason = "the names document the hooks")]
trait Checker: Clone + Default {
    /// Asked once for each step, when the plan is linked.
    fn inspects(checks: Checks, plan: &Plan, step: &Step) -> bool;

    fn new(execution: &Execution) -> Self {
        Self::default()
    }

    /// The batch begins anew, with these groups.
    fn start(&mut self, geometry: &Geometry) {
        *self = Self::default();
    }

    /// A step that has to wait for other lanes comes here again.
    fn before_step(&mut self, cx: &mut Context, step: &Step) {}

    /// Not after a branch or a return, which change the active lanes. A result may have taken an
    /// operand's register.
    fn after_step(&mut self, cx: &mut Context, step: &Step) {}

    /// The lanes in bounds of an inspected access, or of one to memory that the race check
    /// watches. Returns those that have read something meaningless.
    fn access(&mut self, cx: &mut Context, access: &Access) -> Option<Mask> {
        None
    }
}

macro_rules! checkers {
    ($($name:ident: $checker:ty,)*) => {
        #[derive(Clone)]
        pub(crate) struct Checkers { $($name: $checker,)* }

        impl Checkers {
            pub fn inspect(checks: Checks, plan: &Plan, step: &Step) -> bool {
                $(<$checker>::inspects(checks, plan, step))||*
            }

            pub fn new(execution: &Execution) -> Self {
                Self { $($name: Checker::new(execution),)* }
            }

            pub fn start(&mut self, geometry: &Geometry) {
                $(self.$name.start(geometry);)*
            }

            pub fn before_step(&mut self, cx: &mut Context, step: &Step) {
                $(self.$name.before_step(cx, step);)*
            }

            pub fn after_step(&mut self, cx: &mut Context, step: &Step) {
                $(self.$name.after_step(cx, step);)*
            }

            #[inline(always)]
            fn access(&mut self, cx: &mut Context, access: &Access) -> Option<Mask> {
                let lanes = None;
                $(let lanes = either(lanes, self.$name.access(cx, access));)*
                lanes
            }
        }
    };
}

checkers! {
    copies: async_copy::PendingCopies,
    images: image::Pairings,
    nan: nan::NotFinite,
    races: race::Races,
}

#[inline(always)]
fn either(a: Option<Mask>, b: Option<Mask>) -> Option<Mask> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a | b),
        (a, b) => a.or(b),
    }
}

/// The race check needs more than [`Checker::access`] gives: it carries out a store while it holds
/// those bytes, and it sees both sides of an atomic.
impl Checkers {
    /// Whether an access that the race check watches is known to be harmless, and has been noted.
    #[inline(always)]
    pub fn recall(&mut self, cx: &mut Context, access: &CheckedAccess) -> bool {
        !access.inst.is_inspected
            && !cx.execution.plan().effects.copies
            && self.races.recall(cx, access)
    }

    /// Returns the lanes that have read something meaningless.
    pub fn read(&mut self, cx: &mut Context, access: &Access) -> Option<Mask> {
        either(self.access(cx, access), self.races.read(cx, access))
    }

    /// Returns whether the values have been stored.
    pub fn write(&mut self, cx: &mut Context, access: &Access, values: StoredValues) -> bool {
        self.access(cx, access);
        self.races.write(cx, access, values)
    }

    pub fn before_atomic(&mut self, cx: &mut Context, access: &Access, inst: &MemoryInst) {
        self.access(cx, access);
        self.races.before_atomic(cx, access, inst);
    }

    pub fn after_atomic(&mut self, cx: &mut Context, access: &Access) {
        self.races.after_atomic(cx, access);
    }
}
