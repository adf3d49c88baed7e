//! The checks of the host program. `docs/host-checks.md` says what each cannot see.
//!
//! None changes the protection of a page or handles a signal, so a correct program cannot tell that
//! they are there. They compare copies, hold results back, and ask the system what was touched.

pub mod aliases;
mod budget;
pub mod contents;
mod fault;
pub mod flushes;
pub mod in_flight;
mod layout;
pub mod lent;
pub mod ordering;
pub mod pipes;
pub mod sharing;
pub mod unwritten;
pub mod waits;
mod watch;

use oclemu_interp::Kind;

pub(crate) use self::budget::{affords, affords_at, affords_recording};
pub use self::fault::Fault;
use crate::{Platform, boundary};

pub fn is_on(kind: Kind) -> bool {
    Platform::get().checks(kind)
}

/// For a call that the specification refuses, and that many drivers accept.
pub fn tolerated(class: &'static str, code: &str, reason: &str) -> Fault {
    let message = format!("{} may fail with {code}: {reason}", boundary::call_name());
    let help = "the specification refuses this call, though oclemu and some drivers accept it";
    Fault::new(Kind::ToleratedCall, class, boundary::call_site(), message).help(help)
}

/// What can be told only once the host has ended.
pub fn at_exit() {
    in_flight::at_exit();
    crate::memory::check_at_exit();
}
