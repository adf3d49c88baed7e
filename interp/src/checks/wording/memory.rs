//! Words the faults of a single access.

use oclemu_ir::{AddressSpace, Trap};
use oclemu_plan::SiteId;

use super::names::Named;
use super::{Description, Scene};
use crate::checks::fault::AccessProblem;
use crate::memory::Absence;
use crate::words::counted;
use crate::{Argument, Execution, FaultyAccess, Pointer, Tag, Touch};

fn verb(touch: Touch) -> &'static str {
    match touch {
        Touch::Read => "reads",
        Touch::Write => "writes",
        Touch::Atomic { .. } => "atomically accesses",
    }
}

impl Scene<'_> {
    fn access(self, touch: Touch) -> FaultyAccess {
        FaultyAccess { span: self.execution.span(self.site), work_item: self.work_item, touch }
    }
}

pub fn access(
    scene: Scene,
    problem: AccessProblem,
    pointer: Pointer,
    bytes: u32,
    touch: Touch,
) -> Description {
    let (execution, offset) = (scene.execution, pointer.offset());
    let (allocation, named) =
        (execution.allocation(pointer.tag()), Named::of(execution, pointer.tag()));
    let (verb, whole, part, source) =
        (verb(touch), named.whole(), named.part(execution, offset), scene.source());
    let through = |target| {
        Description::new(format!("{verb} `{source}` through a pointer {target} ({:#x})", pointer.0))
    };
    let but = |reason: &str| Description::new(format!("{verb} {part}, but {reason}"));
    let mut description = match problem {
        AccessProblem::Null => {
            let arguments = execution.launch.arguments.iter().zip(&execution.module().kernel.parameters);
            let null = arguments.filter(|(argument, _)| matches!(argument, Argument::Null));
            null.fold(Description::new(format!("{verb} `{source}` through a null pointer")), |all, (_, it)| {
                all.help(format!("The argument `{}` is null in this launch.", it.name))
            })
        }
        AccessProblem::Trap(trap) => return reached(trap),
        AccessProblem::Wild if pointer.is_host_address() => through("that leads to no object").help(
            "If it is an address in the host, a kernel can follow it only into shared virtual \
             memory.",
        ),
        AccessProblem::Wild => through("that leads to no object"),
        AccessProblem::Absent(Absence::NotGiven) => through("into a buffer that this launch was not given").help(
            "A device may move or evict a buffer between launches. Pass it as an argument, and \
             keep an offset in place of the pointer.",
        ),
        AccessProblem::Absent(Absence::Released) => through("into a buffer that has been released"),
        AccessProblem::Freed => but("that has been freed"),
        AccessProblem::Unlisted => but("this launch was not told of that allocation").help(
            "Name it to `clSetKernelExecInfo`. A device need not make it reachable otherwise.",
        ),
        AccessProblem::Returned => but(&format!("the function that declared {whole} has returned"))
            .help("A pointer to a private variable is valid only until its function returns."),
        AccessProblem::Outside if allocation.holds(offset, 1) => Description::new(format!(
            "{verb} {} from {part} on, but {whole} has {}",
            counted(bytes.into(), "byte"),
            named.extent()
        )),
        AccessProblem::Outside => but(&format!("{} has {}", named.again(), named.extent())),
        AccessProblem::ReadOnly if allocation.space == AddressSpace::Constant => {
            but(&format!("{whole} is in constant memory"))
        }
        AccessProblem::ReadOnly => but(&format!("{} was created read-only (CL_MEM_READ_ONLY)", named.again())),
        AccessProblem::WriteOnly => {
            let mut description = but(&format!("{} was created write-only (CL_MEM_WRITE_ONLY)", named.again()));
            description.help.extend(touch.writes().then(|| "An atomic operation reads the old value too.".into()));
            description
        }
        AccessProblem::Misaligned { alignment } => Description::new(format!(
            "{verb} `{source}` at byte {offset} of {whole}, but its type must be aligned to {alignment} bytes"
        ))
        .help("`vloadn` and `vstoren` need only the alignment of one element."),
    };
    description.memory = named.fault(offset, Some(bytes), vec![scene.access(touch)]);
    match named.declaration.filter(|_| named.has_name()) {
        Some(span) => description.note(span, format!("{whole} is declared here")),
        None => description,
    }
}

fn reached(trap: Trap) -> Description {
    let ends = "A device may end the launch here. oclemu lets the work-item go on.";
    match trap {
        Trap::Requested => Description::new("reaches a trap").help(ends),
        Trap::FailedAssertion => Description::new("fails an assertion").help(ends),
        Trap::Unreachable => Description::new("reaches code that is marked as unreachable")
            .help("A compiler may remove the tests that lead here, and then anything can happen."),
    }
}

pub fn outside_image(execution: &Execution, image: Tag, at: [i32; 3], touch: Touch) -> Description {
    let size = execution.allocation(image).image.map_or([1; 3], |layout| layout.size);
    let last = size.iter().zip(at).rposition(|(&size, at)| size > 1 || at != 0).unwrap_or(0);
    let at: Vec<_> = at[..=last].iter().map(i32::to_string).collect();
    let size: Vec<_> = size[..=last].iter().map(usize::to_string).collect();
    let image = Named::of(execution, image).whole();
    let mut description = Description::new(format!(
        "{} pixel ({}) of {image}, but {image} has {} pixels",
        verb(touch),
        at.join(","),
        size.join(" x ")
    ));
    let help = "Only a sampler with an addressing mode defines what lies outside an image.";
    description.help.extend(touch.reads().then(|| help.into()));
    description
}

pub fn copy_collision(
    scene: Scene,
    pointer: Pointer,
    bytes: u32,
    touch: Touch,
    copy: SiteId,
    copy_writes: bool,
) -> Description {
    let named = Named::of(scene.execution, pointer.tag());
    let part = named.part(scene.execution, pointer.offset());
    let verb = if touch.writes() { "writes" } else { "reads" };
    let role = if copy_writes { "writing" } else { "reading" };
    let description = Description::new(format!(
        "{verb} {part} while an asynchronous copy may still be {role} it"
    ))
    .note(scene.execution.span(copy), "the copy starts here, and has not been waited for")
    .help("Call `wait_group_events` on its event first; a barrier does not wait for it.");
    Description {
        memory: named.fault(pointer.offset(), Some(bytes), vec![scene.access(touch)]),
        ..description
    }
}
