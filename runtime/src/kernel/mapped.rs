//! Finds the arguments that a kernel is given while the host has them mapped.
//!
//! A region that is mapped for writing is closed to kernels. One that is mapped for reading may
//! still be read, so a trial on copies tells whether the kernel writes it.

use std::sync::Arc;

use oclemu_interp::{
    Argument, Checks, Finding, Kernel, Kind, Launch, LaunchError, Options, ProgramMemory,
};
use oclemu_ir::{Parameter, Permission};

use crate::memory::Conflict;
use crate::{HostFrame, Memory, Platform};

pub fn findings(launch: &Launch, options: &Options, all: &[Option<Arc<Memory>>]) -> Vec<Finding> {
    if !Platform::get().checks(Kind::Api) {
        return Vec::new();
    }
    let parameters = &launch.kernel.module().kernel.parameters;
    let check = |(index, memory): (usize, &Option<Arc<Memory>>)| {
        let memory = memory.as_ref()?;
        let conflict = memory.conflict(true)?;
        if conflict.is_for_writing {
            return Some(finding(launch, &parameters[index], &conflict));
        }
        let is_covered = conflict.range.len() >= memory.window().size;
        let write = trial_write(launch, options, index, &conflict, is_covered).ok()??;
        Some(Finding { span: write, ..finding(launch, &parameters[index], &conflict) })
    };
    all.iter().enumerate().filter_map(check).collect()
}

/// Where the kernel writes the mapped part of an argument, if it does. If that part is only some
/// of the argument, a write counts only if it changes a byte there.
fn trial_write(
    launch: &Launch,
    options: &Options,
    index: usize,
    conflict: &Conflict,
    is_covered: bool,
) -> Result<Option<oclemu_source::Span>, LaunchError> {
    let module = launch.kernel.module();
    let mut trial = launch.clone();
    trial.kernel = Kernel::new(module.clone(), ProgramMemory::fresh());
    for (at, argument) in trial.arguments.iter_mut().enumerate() {
        if let Argument::Buffer(buffer) | Argument::Image(buffer, _) = argument {
            let is_watched = at == index && is_covered;
            buffer.storage = buffer.storage.duplicate()?;
            buffer.permission =
                if is_watched { Permission::ReadOnly } else { Permission::ReadWrite };
        }
    }
    let checks = Checks::NONE.with(Kind::ReadOnlyWrite).with(Kind::Hang);
    let options = Options { checks, control: Arc::default(), ..options.clone() };
    let outcome = oclemu_interp::run(&trial, &options)?;
    let write = outcome.findings.iter().find(|finding| finding.kind == Kind::ReadOnlyWrite);
    let has_changed =
        || mapped_bytes(launch, index, conflict) != mapped_bytes(&trial, index, conflict);
    let parameter = module.kernel.parameters[index].span;
    Ok(write.map(|write| write.span).or_else(|| has_changed().then_some(parameter)))
}

fn mapped_bytes(launch: &Launch, index: usize, conflict: &Conflict) -> Vec<u8> {
    let mut bytes = vec![0; conflict.range.len()];
    if let Argument::Buffer(buffer) | Argument::Image(buffer, _) = &launch.arguments[index] {
        buffer.storage.read(conflict.range.start, &mut bytes);
    }
    bytes
}

fn finding(launch: &Launch, parameter: &Parameter, conflict: &Conflict) -> Finding {
    let (verb, purpose) =
        if conflict.is_for_writing { ("is given", "writing") } else { ("writes", "reading") };
    let frames = conflict.mapped_at.frames();
    let origin = HostFrame::call_site(&frames).map(|frame| format!("it was mapped by {frame}"));
    let advice = "enqueue clEnqueueUnmapMemObject before the kernel; until then, a device with \
                  its own memory and the host see different bytes";
    let name = &parameter.name;
    Finding {
        kind: Kind::Api,
        span: parameter.span,
        message: format!("the kernel {verb} `{name}` while the host has it mapped for {purpose}"),
        work_item: launch.range.offset,
        count: 1,
        stack: Vec::new(),
        related: Vec::new(),
        help: origin.into_iter().chain([advice.into()]).collect(),
        overruns: Vec::new(),
        memory: None,
    }
}
