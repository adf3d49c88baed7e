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
    parameter: usize,
    pub memory: &'a Memory,
    conflicts: Vec<Conflict>,
}

/// Before the launch.
pub fn conflicts(memories: &[Option<Arc<Memory>>]) -> Vec<MappedArgument<'_>> {
    let given = memories.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_deref()?)));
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
        let parameter = &launch.kernel.module().kernel.parameters[self.parameter];
        let mut write = None;
        for conflict in &self.conflicts {
            if let Some((_, Some(span))) = usage.writes.first_in_rows(&conflict.rows) {
                allocation.refresh_mappings(conflict.rows);
                write = Some((conflict, span, "writes", "reading"));
            }
        }
        let for_writing = self.conflicts.iter().find(|conflict| conflict.is_for_writing);
        let given = for_writing.map(|conflict| (conflict, parameter.span, "is given", "writing"));
        let (conflict, span, verb, purpose) =
            given.or(write).filter(|_| checks::is_on(Kind::Api))?;

        let frames = conflict.mapped_at.frames();
        let origin = HostFrame::call_site(&frames).map(|frame| format!("it was mapped by {frame}"));
        let advice = "enqueue clEnqueueUnmapMemObject before the kernel; until then, a device with \
                      its own memory and the host see different bytes";
        let name = &parameter.name;
        let message =
            format!("the kernel {verb} `{name}` while the host has it mapped for {purpose}");
        let help = origin.into_iter().chain([advice.into()]).collect();
        Some(Finding { help, ..Finding::new(Kind::Api, span, message, launch.range.offset) })
    }
}
