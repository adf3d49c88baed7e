//! The checks of a host program that need no emulation.
//!
//! They run while the objects are locked, and collect their faults, which are reported afterwards.

mod lifetime;
mod memory;
mod schedule;
mod sites;

use std::sync::LazyLock;

use oclemu_interp::Kind;
use oclemu_runtime::Platform;
use oclemu_runtime::foreign::{self, HostStack};

use crate::objects::{self, Objects};
pub use lifetime::{released, report_leaks};
pub use memory::{Memory, Region, Touch};
pub use schedule::{Command, Event, HostUse, Queue, Role, Schedule};
pub use sites::site;

/// The makings of a [`foreign::Fault`]. Its place can be taken only once the objects are unlocked.
pub struct Fault {
    pub kind: Kind,
    /// The emulator's name for the same fault, so that one rule silences both.
    pub class: &'static str,
    pub message: String,
    /// Other calls, and what each did.
    pub related: Vec<(HostStack, String)>,
    pub help: &'static str,
}

/// What one call of the program's has done wrong.
pub struct Faults {
    /// Where the program makes that call, if that was taken.
    pub site: HostStack,
    list: Vec<(HostStack, Fault)>,
}

impl Faults {
    pub fn add(&mut self, fault: Fault) {
        self.list.push((self.site.clone(), fault));
    }

    /// For a fault of an earlier call, which shows only now.
    pub fn add_at(&mut self, site: HostStack, fault: Fault) {
        self.list.push((site, fault));
    }
}

fn is_on(kind: Kind) -> bool {
    Platform::get().settings.run.options().checks.has(kind)
}

/// Whether any of these checks is wanted.
pub fn are_on() -> bool {
    const KINDS: [Kind; 7] = [
        Kind::Api,
        Kind::UnorderedCommands,
        Kind::InFlight,
        Kind::ReleasedObject,
        Kind::MissingFlush,
        Kind::EarlyProfiling,
        Kind::SharedKernel,
    ];
    static ARE_ON: LazyLock<bool> = LazyLock::new(|| KINDS.into_iter().any(is_on));
    *ARE_ON
}

pub fn keeps_released_objects() -> bool {
    static KEEPS: LazyLock<bool> = LazyLock::new(|| is_on(Kind::ReleasedObject));
    *KEEPS
}

/// Runs `check` on the objects, for the call at `site`, and then reports what it has found.
pub fn run<T>(site: &HostStack, check: impl FnOnce(&mut Objects, &mut Faults) -> T) -> T {
    let mut faults = Faults { site: site.clone(), list: Vec::new() };
    let result = check(&mut objects::lock(), &mut faults);
    faults.list.into_iter().for_each(|(site, fault)| report(site, fault));
    result
}

fn report(site: HostStack, Fault { kind, class, message, related, help }: Fault) {
    let is_known = |site: &HostStack| *site != HostStack::default();
    let site = if is_known(&site) { site } else { HostStack::capture() };
    let fault = foreign::Fault::new(kind, class, site, message).help(help);
    let related = related.into_iter().filter(|(at, _)| is_known(at));
    let _ = crate::code::guarded(|| {
        related.fold(fault, |fault, (at, what)| fault.with_call(&at, what)).report();
        Ok(())
    });
}
