//! Finds the arguments that a kernel is given while the host has them mapped.
//!
//! A region that is mapped for writing is closed to kernels. One that is mapped for reading may
//! still be read.

use std::sync::Arc;

use oclemu_interp::{Finding, Kind, Launch};

use crate::command::Usage;
use crate::memory::Conflict;
use crate::{HostFrame, Memory, checks};

pub struct MappedArgument<'a> {
    /// `None` for shared virtual memory that the kernel reaches indirectly.
    parameter: Option<usize>,
    pub memory: &'a Memory,
    conflicts: Vec<Conflict>,
}

/// Before the launch.
pub fn conflicts<'a>(
    memories: &'a [Option<Arc<Memory>>],
    indirect: &'a [Arc<Memory>],
) -> Vec<MappedArgument<'a>> {
    let given = memories.iter().enumerate().filter_map(|(at, it)| Some((Some(at), it.as_deref()?)));
    let given = given.chain(indirect.iter().map(|memory| (None, &**memory)));
    let arguments = given.map(|(parameter, memory)| {
        let conflicts = memory.allocation.conflicts(memory.range.clone().into(), true);
        MappedArgument { parameter, memory, conflicts }
    });
    arguments.filter(|argument| !argument.conflicts.is_empty()).collect()
}

impl MappedArgument<'_> {
    /// After the launch.
    pub fn settle(&self, launch: &Launch, usages: &[Usage]) -> Option<Finding> {
        let allocation = &self.memory.allocation;
        let usage = usages.iter().find(|usage| usage.is_of(allocation))?;
        let kernel = &launch.kernel.module().kernel;
        let parameter = self.parameter.map(|index| &kernel.parameters[index]);
        let mut write = None;
        for conflict in &self.conflicts {
            if let Some((_, Some(span))) = usage.writes.first_in_rows(&conflict.rows) {
                allocation.refresh_mappings(conflict.rows);
                write = Some((conflict, span, "writes", "reading"));
            }
        }
        // A pointer does not say how much of its allocation the kernel is given.
        let is_given = |conflict: &&Conflict| {
            allocation.shared.is_none()
                || usage
                    .reads
                    .first_in_rows(&conflict.rows)
                    .or(usage.writes.first_in_rows(&conflict.rows))
                    .is_some()
        };
        let for_writing = self.conflicts.iter().filter(is_given).find(|it| it.is_for_writing);
        let declared = parameter.map_or(kernel.span, |parameter| parameter.span);
        let given = for_writing.map(|conflict| (conflict, declared, "is given", "writing"));
        let (conflict, span, verb, purpose) =
            given.or(write).filter(|_| checks::is_on(Kind::Api))?;

        let frames = conflict.mapped_at.frames();
        let origin = HostFrame::call_site(&frames).map(|frame| format!("it was mapped by {frame}"));
        let advice = "unmap it before the kernel; until then, a device with \
                      its own memory and the host see different bytes";
        let name = parameter.map_or_else(|| allocation.to_string(), |it| format!("`{}`", it.name));
        let message =
            format!("the kernel {verb} {name} while the host has it mapped for {purpose}");
        let help = origin.into_iter().chain([advice.into()]).collect();
        Some(Finding { help, ..Finding::new(Kind::Api, span, message, launch.range.offset) })
    }
}
