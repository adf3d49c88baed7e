//! Says which two accesses race, and what would order them.

use std::sync::Arc;

use oclemu_ir::AddressSpace;
use oclemu_plan::SiteId;
use oclemu_race::{Access, Conflict, Kind};

use super::Description;
use super::names::Named;
use crate::checks::race::{Repair, Separation};
use crate::words::work_item;
use crate::{Allocation, Execution, FaultyAccess, Note, Tag, Touch, WorkItem};

pub const SECOND_BARRIER: &str = "They also race the other way round, from one iteration to the \
    next. That takes a second barrier, at the end of the loop.";

pub const BARRIER_FOR_EACH_STEP: &str =
    "The steps after it race in the same way, and each needs a barrier before it too.";

/// What to add to a finding whose races reach no further than this.
pub fn lockstep_help(separation: Separation) -> Option<String> {
    let Separation::Lockstep(width) = separation else { return None };
    Some(format!(
        "This may work where warps of {width} work-items run in lockstep, but OpenCL does not \
         promise that, even for `volatile` memory."
    ))
}

fn facts(execution: &Execution, access: Access) -> FaultyAccess {
    let item = WorkItem { group: access.item.group, local: access.item.local as usize };
    let touch = match access.kind {
        Kind::Read => Touch::Read,
        Kind::Write => Touch::Write,
        kind => Touch::Atomic { reads: true, writes: kind.writes() },
    };
    FaultyAccess {
        span: span(execution, access),
        work_item: execution.launch.range.global_id(item),
        touch,
    }
}

fn span(execution: &Execution, access: Access) -> oclemu_source::Span {
    execution.span(SiteId(access.site))
}

fn verb(access: Access) -> &'static str {
    match access.kind {
        Kind::Read => "reads",
        Kind::Write => "writes",
        Kind::AtomicRead => "atomically reads",
        Kind::AtomicWrite | Kind::GroupAtomicWrite => "atomically updates",
    }
}

fn fence_flag(allocation: &Allocation) -> &'static str {
    match allocation.space {
        AddressSpace::Local => "CLK_LOCAL_MEM_FENCE",
        _ if allocation.image.is_some() => "CLK_IMAGE_MEM_FENCE",
        _ => "CLK_GLOBAL_MEM_FENCE",
    }
}

pub fn describe(
    execution: &Execution,
    tag: Tag,
    conflict: &Conflict,
    is_copy: bool,
) -> Description {
    let (&Conflict { earlier, later, .. }, allocation) = (conflict, execution.allocation(tag));
    let start = allocation.storage().map_or(0, |(_, start)| start);
    let (named, offset) = (Named::of(execution, tag), conflict.offset as i64 - start as i64);
    let accesses = [later, earlier].map(|access| facts(execution, access));
    let (part, other) = (named.part(execution, offset), work_item(accesses[1].work_item));
    let also = if verb(earlier) == verb(later) { "also " } else { "" };
    let value = if conflict.same_value { " with the same value" } else { "" };
    let (reason, mut help) = diagnose(execution, allocation, conflict, is_copy);
    help.extend(aliases(execution, tag));

    let mut related = vec![Note {
        span: span(execution, earlier),
        message: format!("{other} {} it here", verb(earlier)),
    }];
    related.extend(conflict.barrier.map(|site| Note {
        span: execution.span(SiteId(site)),
        message: format!("this barrier lacks `{}`", fence_flag(allocation)),
    }));
    let message =
        format!("{} {part}, which {other} {also}{}{value}{reason}", verb(later), verb(earlier));
    Description { message, related, help, memory: named.fault(offset, None, accesses.into()) }
}

/// The end of the title, and the remedies.
fn diagnose(
    execution: &Execution,
    allocation: &Allocation,
    conflict: &Conflict,
    is_copy: bool,
) -> (&'static str, Vec<String>) {
    let (Conflict { earlier, later, .. }, flag) = (conflict, fence_flag(allocation));
    let across = earlier.item.group != later.item.group;
    let is_mixed = earlier.kind.is_atomic() != later.kind.is_atomic();
    // A SYCL kernel has the mangled name of a type.
    let barrier = match execution.module().kernel.name.starts_with("_ZTS") {
        true => "sycl::group_barrier".into(),
        false => format!("barrier({flag})"),
    };
    let (reason, remedy) = match Repair::of(execution, conflict, is_copy) {
        Repair::Scope => {
            let remedy = "An atomic that several work-groups share needs `memory_scope_device`.";
            return (", from a work-group outside the atomic's scope", vec![remedy.into()]);
        }
        Repair::FenceFlag => {
            let reason = ", and the barrier between them does not cover that memory";
            return (reason, vec![format!("Add `{flag}` to the barrier's flags.")]);
        }
        // To make the store atomic would silence the race, and still lose the updates before it.
        Repair::AcrossGroups if is_mixed && [earlier.kind, later.kind].contains(&Kind::Write) => (
            ", and one of the two is not atomic",
            "No barrier orders different work-groups. Set the value before the launch, or in a \
             launch of its own."
                .into(),
        ),
        Repair::AcrossGroups if is_mixed => (
            ", and one of the two is not atomic",
            "Make both atomic; `atomic_or(p, 0)` is an atomic read. No barrier orders different \
             work-groups, so for the final value, read it in a later launch."
                .into(),
        ),
        Repair::AcrossGroups => (
            " from another work-group",
            "No barrier orders different work-groups. Give each its own elements, use atomics, or \
             split the work into two launches."
                .into(),
        ),
        Repair::OwnElement => (
            " at the same time",
            "Give each work-item its own element, let only one of them write, or update it with an \
             atomic such as `atomic_add`."
                .into(),
        ),
        Repair::Barrier if is_mixed => (
            ", and one of the two is not atomic",
            format!("Put a `{barrier}` between the two, or make both atomic."),
        ),
        Repair::Barrier => (
            ", with no barrier between them",
            format!("A `{barrier}` between the two, which the whole group reaches, would order them."),
        ),
    };
    let mut help = vec![remedy];
    let frames = [earlier, later].map(|access| execution.plan().sites[access.site as usize].frame);
    let lines = [earlier, later].map(|access| execution.line(SiteId(access.site)));
    if !across && lines[0] > lines[1] && frames[0] == frames[1] {
        help.push(
            "The other access comes first, in an earlier iteration, so the barrier belongs after it."
                .into(),
        );
    }
    if is_copy && !across {
        help.push("An asynchronous copy does not wait for the group's earlier accesses.".into());
    }
    if execution.plan().effects.uses_atomic_results && !earlier.kind.is_atomic() {
        help.push(format!(
            "A lock or a flag orders them only if the access is followed by `mem_fence({flag})`, \
             or a release, and then by the atomic that the other work-item acquires."
        ));
    }
    (reason, help)
}

/// Names two of the arguments that overlap this allocation, if there are several.
fn aliases(execution: &Execution, tag: Tag) -> Option<String> {
    let bytes = |tag| {
        let allocation = execution.allocation(tag);
        let (storage, start) = allocation.storage()?;
        Some((storage, start..start + allocation.size as usize))
    };
    let (storage, own) = bytes(tag)?;
    let overlaps = |index| {
        bytes(execution.argument_address(index).tag()).is_some_and(|(its_storage, its)| {
            Arc::ptr_eq(storage, its_storage) && its.start < own.end && own.start < its.end
        })
    };
    let parameters = execution.module().kernel.parameters.iter().enumerate();
    let mut names = parameters.filter(|&(index, _)| overlaps(index)).map(|(_, it)| &it.name);
    Some(format!("In this launch, `{}` and `{}` share their memory.", names.next()?, names.next()?))
}
