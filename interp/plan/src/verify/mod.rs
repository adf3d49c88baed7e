//! Checks a plan before the executor, whose `unsafe` code trusts it, may see it.
//!
//! | what | is checked in |
//! |---|---|
//! | handles are in range; registers have the class and width that their steps take | `operands` |
//! | jumps stay in their routine and go forwards; loops nest and have one entry | `control` |
//! | a register is written before it is read; a pattern is current and covers the lanes | `liveness` |
//!
//! It does not prove that values which share a register are kept apart. A mistake there gives a
//! wrong value, but every access is still bounded.

mod control;
mod liveness;
mod operands;
#[cfg(test)]
mod tests;

use std::fmt;
use std::ops::Deref;

use crate::PlanParts;

/// A plan that has passed the verifier, which alone makes one. It cannot be changed.
#[derive(Debug)]
pub struct Plan(PlanParts);

impl Deref for Plan {
    type Target = PlanParts;

    fn deref(&self) -> &PlanParts {
        &self.0
    }
}

/// Why a plan is refused.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Flaw {
    step: u32,
    problem: &'static str,
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "at step {}, {}", self.step, self.problem)
    }
}

fn require(holds: bool, step: u32, problem: &'static str) -> Result<(), Flaw> {
    if holds { Ok(()) } else { Err(Flaw { step, problem }) }
}

impl PlanParts {
    pub(crate) fn verify(self) -> Result<Plan, Flaw> {
        operands::check(&self)?;
        let loops = control::check(&self)?;
        liveness::check(&self, &loops)?;
        Ok(Plan(self))
    }
}
