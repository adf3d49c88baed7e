//! Puts faults into words, in the user's own names. Nothing else in the executor words a finding.

mod image;
mod memory;
mod names;
mod portability;
mod race;

use oclemu_arith::{Op, Scalar};
use oclemu_ir::{AddressSpace, Team};
use oclemu_plan::SiteId;

pub(crate) use self::names::{Named, number};
pub(super) use self::race::{BARRIER_FOR_EACH_STEP, SECOND_BARRIER, lockstep_help};
use super::fault::{Fault, TeamStep, Usage, Whereabouts};
use crate::words::{counted, work_item};
use crate::{Execution, MemoryFault, Note, Object, Tag};

#[derive(Default)]
pub(super) struct Description {
    pub message: String,
    pub related: Vec<Note>,
    pub help: Vec<String>,
    pub memory: Option<MemoryFault>,
}

impl Description {
    fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    fn help(mut self, help: impl Into<String>) -> Self {
        self.help.push(help.into());
        self
    }

    fn note(mut self, span: oclemu_source::Span, message: impl Into<String>) -> Self {
        self.related.push(Note { span, message: message.into() });
        self
    }
}

/// A fault's place and work-item.
#[derive(Clone, Copy)]
pub(super) struct Scene<'a> {
    pub execution: &'a Execution,
    pub site: SiteId,
    pub work_item: [u64; 3],
}

impl Scene<'_> {
    /// The source text of the step.
    fn source(self) -> String {
        self.execution.module().sources.snippet(self.execution.span(self.site)).to_string()
    }
}

pub(super) fn describe(scene: Scene, fault: &Fault) -> Description {
    let execution = scene.execution;
    match *fault {
        Fault::Access { problem, pointer, bytes, touch } => {
            memory::access(scene, problem, pointer, bytes, touch)
        }
        Fault::Subscript { index, length } => Description::new(format!(
            "subscripts `{}` with {index}, but that array has {}",
            scene.source(),
            counted(length, "element")
        )),
        Fault::OutsideImage { image, at, touch } => {
            memory::outside_image(execution, image, at, touch)
        }
        Fault::ImagePairing { image, op, mismatch } => {
            image::pairing(execution, image, op, mismatch)
        }
        Fault::NotAnImage => Description::new("uses a value that is not an image as one"),
        Fault::Arithmetic { fault, op, ty, operands } => arithmetic(scene, fault, op, ty, operands),
        Fault::NotFinite { op, ty, ref operands, is_nan } => Description::new(format!(
            "`{}` makes {} from finite values: {}",
            scene.source(),
            if is_nan { "a NaN" } else { "an infinity" },
            spell(op, ty, operands)
        )),
        Fault::PartialTeam { team, step, present, members, absent } => {
            partial_team(execution, team, step, (present, members), absent)
        }
        Fault::UnequalArguments { team, step, first } => {
            let ((what, arguments), first) = (step_words(step), work_item(first));
            Description::new(format!("gives this {what} other {arguments} than {first} does")).help(
                format!("All work-items of a {} must give it the same {arguments}.", noun(team)),
            )
        }
        Fault::Unset { origin, usage } => unset(execution, origin, usage),
        Fault::Race { tag, ref conflict, is_copy } => {
            race::describe(execution, tag, conflict, is_copy)
        }
        Fault::CopyCollision { pointer, bytes, touch, copy, copy_writes } => {
            memory::copy_collision(scene, pointer, bytes, touch, copy, copy_writes)
        }
        Fault::CopyNotAwaited { target } => {
            let target = Named::of(execution, target).whole();
            Description::new(format!("the kernel ends without waiting for this copy to {target}"))
                .help("Pass its event to `wait_group_events`, or the copy may never complete.")
        }
        Fault::UnknownEvent => Description::new("waits for an event that no copy has returned")
            .help("Wait only where a copy has been started. Zero is no event."),
        Fault::NeedsProgress(awaited) => portability::needs_progress(scene, awaited),
        Fault::Format(ref fault) => Description::new(format!("in this format, {fault}"))
            .help("Devices print different things for it, or nothing."),
        Fault::EndlessLoop { has_unstarted_groups } => {
            endless_loop(execution, has_unstarted_groups)
        }
        Fault::TimedOut(timeout) => Description::new(format!(
            "still running here when the time limit of {timeout:?} was reached"
        ))
        .help("If the kernel is only slow, raise --timeout."),
    }
}

fn arithmetic(
    scene: Scene,
    fault: oclemu_arith::Fault,
    op: Op,
    ty: Scalar,
    operands: [u64; 3],
) -> Description {
    let (source, sum, to) = (scene.source(), spell(op, ty, operands), op.result(ty).name());
    match fault {
        oclemu_arith::Fault::BrokenRule => {
            let Op::Check(rule) = op else { unreachable!("only a check has a rule") };
            portability::broken_rule(scene, rule, ty, operands)
        }
        oclemu_arith::Fault::DivisionByZero => {
            Description::new(format!("`{source}` divides by zero: {sum}"))
                .help("Devices differ in what an integer division by zero gives.")
        }
        oclemu_arith::Fault::SignedOverflow => {
            Description::new(format!("`{source}` overflows: {sum} does not fit in `{to}`")).help(
                "Signed overflow is undefined. Compute in a wider type, or in an unsigned one to \
                 wrap around.",
            )
        }
        oclemu_arith::Fault::FloatToInt => {
            let value = number(ty, operands[0]);
            Description::new(format!("`{source}` converts {value} to `{to}`, which cannot hold it"))
                .help(format!(
                    "Devices differ in what that gives. `convert_{to}_sat` clamps, and turns NaN \
                     into 0."
                ))
        }
    }
}

fn noun(team: Team) -> &'static str {
    if team == Team::Group { "work-group" } else { "sub-group" }
}

/// What to call a step, and its arguments.
fn step_words(step: TeamStep) -> (&'static str, &'static str) {
    match step {
        TeamStep::Barrier => ("barrier", "flags or scopes"),
        TeamStep::Collective => ("collective function", "ids"),
        TeamStep::AsyncCopy => ("asynchronous copy", "arguments"),
        TeamStep::Wait => ("wait", "events"),
    }
}

fn partial_team(
    execution: &Execution,
    team: Team,
    step: TeamStep,
    (present, members): (usize, usize),
    (absent, whereabouts): ([u64; 3], Whereabouts),
) -> Description {
    let (noun, (what, _), members) =
        (noun(team), step_words(step), counted(members as u64, "work-item"));
    let verb = if present == 1 { "reaches" } else { "reach" };
    let (span, state) = match whereabouts {
        Whereabouts::Finished => {
            (execution.module().kernel.span, "has already finished the kernel")
        }
        Whereabouts::Parted(site) => (execution.span(site), "went another way here"),
        Whereabouts::At(site) => (execution.span(site), "is here instead"),
    };
    Description::new(format!("only {present} of the {noun}'s {members} {verb} this {what}"))
        .note(span, format!("{} {state}", work_item(absent)))
        .help(format!(
            "All work-items of a {noun} must reach the same {what}, through the same calls and in \
             the same iteration of every loop."
        ))
}

fn unset(execution: &Execution, origin: Tag, usage: Usage) -> Description {
    let (allocation, named) = (execution.allocation(origin), Named::of(execution, origin));
    let name = named.whole();
    let usage = match usage {
        Usage::Branch => "decides a branch",
        Usage::Address => "decides an address",
        Usage::ImagePosition => "decides a position in an image",
        Usage::AsyncCopy => "decides an asynchronous copy",
        Usage::Printed => "is printed",
        Usage::StoredIn(target) => {
            &format!("is stored in {}", Named::of(execution, target).whole())
        }
        Usage::AtomicUpdate => "is updated by an atomic operation",
    };
    let (source, birth) = match (allocation.object, allocation.space) {
        (Object::None, _) => ("a work-item that took no part in the exchange", String::new()),
        (Object::Variable(_), _) if !named.has_name() => {
            ("a function that returned no value", "the value is born here".into())
        }
        (_, AddressSpace::Global | AddressSpace::Constant) => {
            (&*name, format!("neither the host nor a kernel has set that part of {name}"))
        }
        (_, AddressSpace::Local) => {
            (&*name, format!("local memory starts unset, and nothing had set that part of {name}"))
        }
        _ => (&*name, format!("{name} is declared here, and was read before it was set")),
    };
    let description = Description::new(format!("an uninitialised value from {source} {usage}"));
    match named.declaration {
        Some(span) => description.note(span, birth),
        None => description,
    }
}

fn endless_loop(execution: &Execution, has_unstarted_groups: bool) -> Description {
    let description =
        Description::new("this loop can never end: each iteration leaves everything as it was");
    match (execution.plan().effects.may_spin, has_unstarted_groups) {
        (false, _) => description,
        (true, false) => description.help(
            "Every other work-item has had its turn, and none changes what the loop waits for.",
        ),
        (true, true) => description.help(
            "Not every work-group has started. A device, too, runs only some at a time, so groups \
             must not wait for later ones.",
        ),
    }
}

/// An operation with its values, such as `7 / 0`.
fn spell(op: Op, ty: Scalar, operands: impl AsRef<[u64]>) -> String {
    let values: Vec<_> = operands
        .as_ref()
        .iter()
        .enumerate()
        .map(|(index, &bits)| number(op.operand(ty, index), bits))
        .collect();
    match (op, &values[..]) {
        (Op::Add, [a, b, ..]) => format!("{a} + {b}"),
        (Op::Sub, [a, b, ..]) => format!("{a} - {b}"),
        (Op::Mul, [a, b, ..]) => format!("{a} * {b}"),
        (Op::Div, [a, b, ..]) => format!("{a} / {b}"),
        (Op::Rem, [a, b, ..]) => format!("{a} % {b}"),
        (Op::Neg, [a, ..]) => format!("-({a})"),
        (Op::MulAdd | Op::Fma, [a, b, c]) => format!("{a} * {b} + {c}"),
        (Op::Convert(conversion), [a, ..]) => format!("({}){a}", conversion.to.name()),
        _ => format!("{}({})", format!("{op:?}").to_lowercase(), values.join(", ")),
    }
}
