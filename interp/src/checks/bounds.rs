//! Accesses that leave their object, go through a bad pointer, are misaligned, or are not
//! permitted.

use oclemu_image::Outside;
use oclemu_ir::{AddressSpace, Permission, Scalar, Trap};
use oclemu_lanes::Mask;
use oclemu_plan::Step;

use super::fault::AccessProblem;
use super::race::Separation;
use super::{Context, Fault};
use crate::code::MemoryInst;
use crate::machine::{Machine, Shadow};
use crate::memory::Absence;
use crate::{Allocation, Kind, Object, Overrun, Owner, Pointer, Tag, Touch};

/// One lane's access.
#[derive(Clone, Copy)]
pub struct Request {
    pub pointer: Pointer,
    pub bytes: u32,
    pub touch: Touch,
    /// The bits that an aligned offset lacks.
    pub misalignment: i64,
    /// Whether it follows from another fault, and so is not reported.
    pub is_silent: bool,
}

impl Request {
    pub fn new(pointer: Pointer, bytes: u32, touch: Touch) -> Self {
        Self { pointer, bytes, touch, misalignment: 0, is_silent: false }
    }
}

pub struct Verdict {
    /// Whether the access is carried out.
    pub goes_ahead: bool,
    /// Whether it is free of faults.
    pub is_clean: bool,
}

/// What is wrong with an access, and whether it is carried out all the same.
fn problem(cx: &Context, lane: usize, request: Request) -> Option<(AccessProblem, bool)> {
    let Request { pointer, bytes, touch, misalignment, .. } = request;
    let allocation = cx.execution.allocation(pointer.tag());
    if !allocation.holds(pointer.offset(), bytes.into()) {
        let problem = match allocation.object {
            _ if pointer.is_near_null() => {
                Trap::at(pointer.0).map_or(AccessProblem::Null, AccessProblem::Trap)
            }
            Object::None => {
                Absence::of(pointer.tag()).map_or(AccessProblem::Wild, AccessProblem::Absent)
            }
            Object::Shared(_) if allocation.storage().is_none() => AccessProblem::Freed,
            _ => AccessProblem::Outside,
        };
        return Some((problem, false));
    }
    Some(match allocation.permission {
        _ if cx.memory.ended_lanes(allocation).is_some_and(|ended| ended.has(lane)) => {
            (AccessProblem::Returned, true)
        }
        Permission::ReadOnly if touch.writes() => {
            (AccessProblem::ReadOnly, bears_writing(allocation))
        }
        Permission::WriteOnly if touch.reads() => (AccessProblem::WriteOnly, true),
        _ if !allocation.is_listed && cx.execution.checks(Kind::UnlistedMemory) => {
            (AccessProblem::Unlisted, true)
        }
        _ if pointer.offset() & misalignment != 0 => {
            (AccessProblem::Misaligned { alignment: misalignment + 1 }, true)
        }
        _ => return None,
    })
}

pub fn check_access(cx: &mut Context, lane: usize, request: Request) -> Verdict {
    let mut faulty = Faulty::default();
    let verdict = faulty.check(cx, lane, request);
    faulty.report(cx);
    verdict
}

/// The faulty lanes of one step. Those that follow each other with one problem are reported as one.
#[derive(Default)]
pub struct Faulty {
    problem: Option<AccessProblem>,
    requests: Vec<(usize, Request)>,
}

impl Faulty {
    pub fn check(&mut self, cx: &mut Context, lane: usize, request: Request) -> Verdict {
        let Some((problem, goes_ahead)) = problem(cx, lane, request) else {
            return Verdict { goes_ahead: true, is_clean: true };
        };
        let is_checked = cx.execution.checks(problem.kind());
        if is_checked && !request.is_silent {
            let tag = self.requests.first().map(|(_, first)| first.pointer.tag());
            if (self.problem, tag) != (Some(problem), Some(request.pointer.tag())) {
                self.report(cx);
            }
            self.problem = Some(problem);
            self.requests.push((lane, request));
        }
        Verdict { goes_ahead, is_clean: goes_ahead && !is_checked }
    }

    pub fn report(&mut self, cx: &mut Context) {
        let (Some(problem), [(_, first), ..]) = (self.problem, &self.requests[..]) else { return };
        let (&Request { pointer, bytes, touch, .. }, requests) = (first, &self.requests);
        let (key, lanes) =
            ((problem.kind(), cx.this_line()), requests.iter().map(|it| it.0).collect());
        cx.report_at(cx.machine.site(), key, &lanes, |_, lane| {
            let own = requests.iter().find(|(other, _)| *other == lane);
            Fault::Access { problem, pointer: own.map_or(pointer, |it| it.1.pointer), bytes, touch }
        });
        if problem == AccessProblem::Outside {
            if touch.writes() {
                cx.faults.note_spoiled(key, pointer.tag(), Separation::NoRace);
            }
            let offsets =
                requests.iter().filter_map(|(_, it)| u64::try_from(it.pointer.offset()).ok());
            if let (Object::Argument(parameter), Some(offset)) =
                (cx.execution.allocation(pointer.tag()).object, offsets.max())
            {
                cx.faults
                    .note_overrun(key, Overrun { parameter, bytes: offset + u64::from(bytes) });
            }
        }
        self.requests.clear();
    }
}

/// Devices let a kernel write a read-only buffer. The host's own memory may not bear it.
pub fn bears_writing(allocation: &Allocation) -> bool {
    allocation.space == AddressSpace::Global
        && allocation.storage().is_some_and(|(storage, _)| storage.owner() == Owner::Device)
}

/// Every active lane writes a read-only buffer, and nothing else is wrong.
pub fn report_read_only(cx: &mut Context, inst: &MemoryInst) {
    let execution = cx.execution;
    cx.report(Kind::ReadOnlyWrite, &cx.machine.active(), |machine, lane| {
        let registers = &machine.running.registers;
        let address = inst.address(registers.get(inst.base, lane), inst.index_in(registers, lane));
        let (problem, pointer) = (AccessProblem::ReadOnly, execution.resolve(address));
        Fault::Access { problem, pointer, bytes: inst.bytes, touch: inst.touch() }
    });
}

pub fn check_subscript(cx: &mut Context, step: &Step, ty: Scalar, length: u64) {
    let is_inside = |index: i64| (index as u64) < length;
    let index = |machine: &Machine, lane| ty.extend(machine.get(step.operands[0], lane));
    let are_all_inside = match cx.execution.code.pattern(step.operands[1]) {
        Some(pattern) => {
            let range = cx.machine.running.registers.pattern_range(pattern);
            range.is_some_and(|ends| ends.into_iter().all(is_inside))
        }
        None => cx.machine.is_uniform(step.operands[0]) && is_inside(index(cx.machine, 0)),
    };
    if are_all_inside || !cx.execution.checks(Kind::OutOfBounds) {
        return;
    }
    let is_bad = |&lane: &usize| {
        !is_inside(index(cx.machine, lane))
            && cx.machine.shadow(step.operands[0], lane) == Shadow::SET
    };
    let lanes: Mask = cx.machine.active().lanes().filter(is_bad).collect();
    if !lanes.is_empty() {
        *cx.faults.bad_subscripts.get_or_insert_default() |= lanes;
        cx.report(Kind::OutOfBounds, &lanes, |machine, lane| Fault::Subscript {
            index: index(machine, lane),
            length,
        });
    }
}

/// Returns the shadow of what the access gives, as does `report_no_image`.
pub fn report_outside_image(
    cx: &mut Context,
    lane: usize,
    image: Tag,
    Outside(at): Outside,
    touch: Touch,
) -> Shadow {
    cx.report(Kind::OutOfBounds, &Mask::of(lane), |_, _| Fault::OutsideImage { image, at, touch });
    cx.taint()
}

pub fn report_no_image(cx: &mut Context, lane: usize) -> Shadow {
    cx.report(Kind::NullPointer, &Mask::of(lane), |_, _| Fault::NotAnImage);
    cx.taint()
}
