//! Accesses that leave their object, go through null or a dead variable, are misaligned, or are
//! not permitted.

use oclemu_image::{Layout, Outside};
use oclemu_ir::{AddressSpace, Permission, Scalar};
use oclemu_lanes::Mask;
use oclemu_plan::Step;

use super::names::Named;
use super::race::Reach;
use super::tally::Description;
use super::unset::Shadow;
use crate::memory::Absence;
use crate::words::counted;
use crate::{Argument, Batch, Kind, Note, Object, Overrun, Owner, Pointer, Tag, Touch};

pub struct Verdict {
    /// Whether the access is carried out.
    pub goes_ahead: bool,
    /// Whether it is free of faults.
    pub is_clean: bool,
}

fn verb(touch: Touch) -> &'static str {
    match touch {
        Touch::Read => "reads",
        Touch::Write => "writes",
        Touch::Atomic { .. } => "atomically accesses",
    }
}

impl Batch {
    /// Judges one lane's access. Unless `reports`, it follows from another fault and stays silent.
    pub(crate) fn check_access(
        &mut self,
        lane: usize,
        pointer: Pointer,
        bytes: u32,
        misalignment: i64,
        touch: Touch,
        reports: bool,
    ) -> Verdict {
        let allocation = self.execution.allocation(pointer.tag());
        let is_inside = allocation.holds(pointer.offset(), bytes.into());
        let (kind, goes_ahead) = match allocation.permission {
            _ if !is_inside && pointer.is_near_null() => (Kind::NullPointer, false),
            _ if !is_inside => (Kind::OutOfBounds, false),
            _ if self.ended_lanes(allocation).is_some_and(|ended| ended.has(lane)) => {
                (Kind::OutOfBounds, true)
            }
            // Devices let a kernel write a read-only buffer. The host's own memory may not bear it.
            Permission::ReadOnly if touch.writes() => (
                Kind::ReadOnlyWrite,
                allocation.space == AddressSpace::Global
                    && allocation
                        .storage()
                        .is_some_and(|(storage, _)| storage.owner() == Owner::Device),
            ),
            Permission::WriteOnly if touch.reads() => (Kind::WriteOnlyRead, true),
            _ if !allocation.is_listed => (Kind::OutOfBounds, true),
            _ if pointer.offset() & misalignment != 0 => (Kind::Misaligned, true),
            _ => return Verdict { goes_ahead: true, is_clean: true },
        };
        if reports && self.execution.checks(kind) {
            let (object, cause) = (allocation.object, self.this_line());
            self.report(kind, cause, Mask::of(lane), |batch, _| {
                batch.describe_access(kind, pointer, bytes, misalignment + 1, touch)
            });
            if !is_inside && touch.writes() {
                self.faults.note_spoiled((kind, cause), pointer.tag(), Reach::NoRace);
            }
            if let (Object::Argument(parameter), Ok(offset), false) =
                (object, u64::try_from(pointer.offset()), is_inside)
            {
                self.faults.note_overrun(
                    (kind, cause),
                    Overrun { parameter, bytes: offset + u64::from(bytes) },
                );
            }
        }
        Verdict { goes_ahead, is_clean: goes_ahead && !self.execution.checks(kind) }
    }

    fn describe_access(
        &self,
        kind: Kind,
        pointer: Pointer,
        bytes: u32,
        alignment: i64,
        touch: Touch,
    ) -> Description {
        let execution = &*self.execution;
        let (allocation, named) =
            (execution.allocation(pointer.tag()), Named::of(execution, pointer.tag()));
        let (verb, whole, offset) = (verb(touch), named.whole(), pointer.offset());
        let part = named.part(execution, offset);
        let source = execution.module().sources.snippet(execution.span(self.site()));
        let mut help = Vec::new();
        let message = match kind {
            Kind::NullPointer => {
                let arguments =
                    execution.launch.arguments.iter().zip(&execution.module().kernel.parameters);
                let null = arguments.filter(|(argument, _)| matches!(argument, Argument::Null));
                help.extend(null.map(|(_, parameter)| {
                    format!("The argument `{}` is null in this launch.", parameter.name)
                }));
                format!("{verb} `{source}` through a null pointer")
            }
            Kind::OutOfBounds if allocation.object == Object::None => {
                let target = match Absence::of(pointer.tag()) {
                    Some(Absence::NotGiven) => "a buffer which this launch was not given",
                    Some(Absence::Released) => "a buffer which has been released",
                    None => "no object",
                };
                format!(
                    "{verb} `{source}` through a pointer that leads to {target} ({:#x})",
                    pointer.0
                )
            }
            Kind::OutOfBounds
                if matches!(allocation.object, Object::Shared(_))
                    && allocation.storage().is_none() =>
            {
                format!("{verb} {part}, which has been freed")
            }
            Kind::OutOfBounds
                if !allocation.is_listed && allocation.holds(offset, bytes.into()) =>
            {
                format!("{verb} {part}, which this launch was not told of")
            }
            Kind::OutOfBounds if allocation.holds(offset, bytes.into()) => {
                help.push(
                    "A pointer to a private variable is valid only until its function returns."
                        .into(),
                );
                format!("{verb} {part}, but the function that declared {whole} has returned")
            }
            Kind::OutOfBounds if allocation.holds(offset, 1) => {
                format!(
                    "{verb} {} from {part} on, but {whole} has {}",
                    counted(bytes.into(), "byte"),
                    named.extent()
                )
            }
            Kind::OutOfBounds => format!("{verb} {part}, but {whole} has {}", named.extent()),
            Kind::ReadOnlyWrite if allocation.space == AddressSpace::Constant => {
                format!("{verb} {part}, but {whole} is in constant memory")
            }
            Kind::ReadOnlyWrite => {
                format!("{verb} {part}, but {whole} was created read-only (CL_MEM_READ_ONLY)")
            }
            Kind::WriteOnlyRead => {
                help.extend(
                    touch.writes().then(|| "An atomic operation reads the old value too.".into()),
                );
                format!("{verb} {part}, but {whole} was created write-only (CL_MEM_WRITE_ONLY)")
            }
            _ => {
                help.push("`vloadn` and `vstoren` need only the alignment of one element.".into());
                format!(
                    "{verb} `{source}` at byte {offset} of {whole}, but its type must be aligned to {alignment} bytes"
                )
            }
        };
        let related = named
            .declaration
            .filter(|_| named.has_name())
            .map(|span| Note { span, message: format!("{whole} is declared here") });
        Description { message, related: related.into_iter().collect(), help }
    }

    pub(crate) fn check_subscript(&mut self, step: &Step, ty: Scalar, length: u64) {
        let is_inside = |index: i64| (index as u64) < length;
        if let Some(place) = self.execution.code.pattern(step.operands[1]) {
            let pattern = self.strand.pattern(place);
            // SAFETY: the pattern is in the register file.
            let (valid, pivot, ends) =
                unsafe { ((*pattern).valid, (*pattern).pivot, [(*pattern).min, (*pattern).max]) };
            if valid && ends.iter().all(|&distance| is_inside(pivot.wrapping_add(distance.into())))
            {
                return;
            }
        } else if self.execution.code.place(step.operands[0]).is_uniform()
            && is_inside(ty.extend(self.get(step.operands[0], 0)))
        {
            return;
        }
        let index = |batch: &Self, lane| ty.extend(batch.get(step.operands[0], lane));
        let is_bad = |&lane: &usize| {
            !is_inside(index(self, lane))
                && self.strand.shadows.get(step.operands[0], lane) == Shadow::SET
        };
        let lanes: Mask = self.active().lanes().filter(is_bad).collect();
        if lanes.is_empty() || !self.execution.checks(Kind::OutOfBounds) {
            return;
        }
        *self.strayed.get_or_insert_default() |= lanes;
        self.report(Kind::OutOfBounds, self.this_line(), lanes, |batch, lane| {
            let array = batch.execution.module().sources.snippet(batch.execution.span(step.site));
            let message = format!(
                "subscripts `{array}` with {}, but that array has {}",
                index(batch, lane),
                counted(length, "element")
            );
            Description { message, ..Description::default() }
        });
    }

    /// Returns the shadow of what the access gives, as does `report_no_image`.
    pub(crate) fn report_outside_image(
        &mut self,
        lane: usize,
        tag: Tag,
        layout: &Layout,
        Outside(at): Outside,
        touch: Touch,
    ) -> Shadow {
        self.report(Kind::OutOfBounds, self.this_line(), Mask::of(lane), |batch, _| {
            let axes = layout
                .size
                .iter()
                .zip(at)
                .rposition(|(&size, at)| size > 1 || at != 0)
                .map_or(1, |last| last + 1);
            let at: Vec<_> = at[..axes].iter().map(i32::to_string).collect();
            let size: Vec<_> = layout.size[..axes].iter().map(usize::to_string).collect();
            let image = Named::of(&batch.execution, tag).whole();
            let message = format!(
                "{} pixel ({}) of {image}, but {image} has {} pixels",
                verb(touch),
                at.join(","),
                size.join(" x ")
            );
            let help = touch.reads().then(|| {
                "Only a sampler with an addressing mode defines what lies outside an image.".into()
            });
            Description { message, help: help.into_iter().collect(), ..Description::default() }
        });
        self.taint()
    }

    pub(crate) fn report_no_image(&mut self, lane: usize) -> Shadow {
        self.report(Kind::NullPointer, self.this_line(), Mask::of(lane), |_, _| Description {
            message: "uses a value that is not an image as one".into(),
            ..Description::default()
        });
        self.taint()
    }
}
