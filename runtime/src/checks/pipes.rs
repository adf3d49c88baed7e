//! Finds a launch that leaves a reservation in a pipe uncommitted.

use std::sync::Arc;

use oclemu_interp::Kind;
use oclemu_ir::{Module, pipe};

use super::Fault;
use crate::Memory;
use crate::command::Origin;

/// The arguments that are pipes, each with how many of its packets are reserved.
pub(crate) fn reservations(memories: &[Option<Arc<Memory>>]) -> Vec<(usize, &Memory, i64)> {
    let given = memories.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_deref()?)));
    given.filter(|(_, it)| it.pipe.is_some()).map(|(at, it)| (at, it, reserved(it))).collect()
}

fn reserved(memory: &Memory) -> i64 {
    let mut header = [0; pipe::HEADER_BYTES];
    memory.allocation.storage.read(0, &mut header);
    pipe::reserved(&header)
}

/// After a launch during which no other has used its pipes.
pub(crate) fn check(origin: &Arc<Origin>, module: &Module, before: &[(usize, &Memory, i64)]) {
    for &(parameter, memory, before) in before {
        let (name, left) = (&module.kernel.parameters[parameter].name, reserved(memory) - before);
        let packets = oclemu_report::counted(left.unsigned_abs(), "packet");
        let (class, problem) = match left {
            0 => continue,
            1.. => ("uncommitted", format!("reserves {packets} in `{name}` that it never commits")),
            _ => (
                "overcommitted",
                format!("commits {packets} more in `{name}` than it has reserved"),
            ),
        };
        let fault = Fault::of(Kind::Api, class, origin, format!("{origin} {problem}"));
        memory.allocation.placed(fault).help("commit each valid reservation exactly once").report();
    }
}
