//! The checks, a module for each. They decide and word the findings; `tally` counts them.
//!
//! The consequences of a fault are not findings. A value that comes from a fault is *tainted*, and
//! a lane that has branched on one, or whose group has diverged at a barrier, reports nothing more.

mod arithmetic;
pub mod async_copy;
mod bounds;
mod consequences;
mod divergence;
pub mod hang;
mod names;
pub mod race;
pub mod tally;
pub mod unset;
