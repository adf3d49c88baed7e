//! Follows unset values through registers and memory, byte by byte.
//!
//! Copying one, or computing on it, is no fault. It becomes a finding when it decides a branch or
//! an address, or when it lands in global memory as a scalar or as the result of a computation.

mod rules;
mod shadow;

use oclemu_ir::{AddressSpace, AtomicOp};
use oclemu_lanes::Mask;
use oclemu_plan::{Register, Step, StepKind};

pub use self::shadow::{Origins, Shadow, Shadows};
use super::names::Named;
use super::tally::{Cause, Description};
use crate::{Batch, Checks, Kind, Note, Object, Tag};

impl Batch {
    /// Comes before a step that reads or overwrites a shadow. Accesses and collectives see to their own.
    pub(crate) fn follow_unset(&mut self, step: &Step) {
        let active = self.active();
        match step.kind {
            StepKind::Op(op, ty) | StepKind::Address(op, ty) => self.derive(step, |batch, lane| {
                let operand = |index| {
                    step.operands.get(index).map_or((0, Shadow::SET), |&register| {
                        (batch.get(register, lane), batch.shadow(register, lane))
                    })
                };
                rules::result(op, ty, [0, 1, 2].map(operand))
            }),
            StepKind::Move { masked: false } | StepKind::IsInSpace(_) => {
                self.derive(step, |batch, lane| batch.shadow(step.operands[0], lane))
            }
            StepKind::Move { masked: true } => {
                active.lanes().for_each(|lane| {
                    self.strand.shadows.set(
                        step.results[0],
                        lane,
                        self.shadow(step.operands[0], lane),
                    )
                });
            }
            StepKind::Branch { .. } => {
                let lanes = self.check_use(active, &step.operands, "decides a branch");
                self.faults.mute(lanes);
            }
            kind => {
                match kind {
                    StepKind::Printf(_) => _ = self.check_use(active, &step.operands, "is printed"),
                    StepKind::AsyncCopy { .. } | StepKind::WaitEvent => {
                        let role = "decides an asynchronous copy";
                        let lanes = self.check_use(active, &step.operands, role);
                        self.faults.mute(lanes);
                    }
                    _ => {}
                }
                step.results.iter().for_each(|&result| self.strand.shadows.reset(result));
            }
        }
    }

    fn shadow(&self, register: Register, lane: usize) -> Shadow {
        self.strand.shadows.get(register, lane)
    }

    /// Replaces the shadow of the step's result, which may share a register with an operand.
    fn derive(&mut self, step: &Step, rule: impl Fn(&Self, usize) -> Shadow) {
        let result = step.results[0];
        let count = match () {
            () if !step.operands.iter().any(|&operand| self.strand.shadows.has(operand)) => 0,
            () if self.execution.code.place(result).is_uniform() => 1,
            () => usize::MAX,
        };
        let lanes = self.strand.active.chunks().iter().flat_map(|chunk| chunk.lanes()).take(count);
        let is_touched = |&lane: &usize| {
            step.operands.iter().any(|&operand| self.shadow(operand, lane) != Shadow::SET)
        };
        let shadows: Vec<_> =
            lanes.filter(is_touched).map(|lane| (lane, rule(self, lane))).collect();
        self.strand.shadows.reset(result);
        shadows
            .into_iter()
            .for_each(|(lane, shadow)| self.strand.shadows.set(result, lane, shadow));
    }

    /// Reports the unset values in these registers. Returns the lanes that have an unset or tainted one.
    fn check_use(&mut self, lanes: Mask, registers: &[Register], role: &str) -> Mask {
        let mut doubtful = Mask::EMPTY;
        if !registers.iter().any(|&register| self.strand.shadows.has(register)) {
            return doubtful;
        }
        for lane in lanes.lanes() {
            let shadow = registers
                .iter()
                .fold(Shadow::SET, |shadow, &register| shadow.join(self.shadow(register, lane)));
            if shadow.is_tainted()
                || shadow.is_unset() && self.execution.checks(Kind::Uninitialized)
            {
                doubtful.insert(lane);
                self.report_unset(lane, shadow, |_| role.into());
            }
        }
        doubtful
    }

    /// Returns the lanes whose address is not to be trusted.
    pub(crate) fn check_address_is_set(&mut self, step: &Step) -> Mask {
        self.check_use(
            self.active(),
            &step.operands[..oclemu_plan::Memory::PATTERN],
            "decides an address",
        )
    }

    pub(crate) fn check_coordinates_are_set(
        &mut self,
        lane: usize,
        coordinates: &[Register],
    ) -> bool {
        !self.strand.shadows.any()
            || self
                .check_use(Mask::of(lane), coordinates, "decides a position in an image")
                .is_empty()
    }

    /// Returns the shadow that the stored value takes along.
    pub(crate) fn check_stored_value(
        &mut self,
        lane: usize,
        value: Register,
        target: Tag,
        is_aggregate: bool,
    ) -> Shadow {
        let shadow = self.shadow(value, lane);
        if self.execution.allocation(target).space != AddressSpace::Global
            || !shadow.is_unset()
            || is_aggregate && !shadow.is_computed()
        {
            return shadow;
        }
        self.report_unset(lane, shadow, |batch| {
            format!("is stored in {}", Named::of(&batch.execution, target).whole())
        });
        if self.execution.checks(Kind::Uninitialized) { Shadow::TAINTED } else { shadow }
    }

    /// Returns the shadow of what an atomic leaves in memory.
    pub(crate) fn check_atomic_values(
        &mut self,
        lane: usize,
        operand: Register,
        target: Tag,
        op: AtomicOp,
        old: Shadow,
    ) -> Shadow {
        let new = self.check_stored_value(lane, operand, target, false);
        if !matches!(op, AtomicOp::Update(_) | AtomicOp::CompareExchange) {
            return new;
        }
        if self.execution.allocation(target).space == AddressSpace::Global {
            self.report_unset(lane, old, |_| "is updated by an atomic operation".into());
        }
        new.join(old).computed()
    }

    fn report_unset(&mut self, lane: usize, shadow: Shadow, role: impl FnOnce(&Self) -> String) {
        if !shadow.is_unset() {
            return;
        }
        self.report(
            Kind::Uninitialized,
            Cause::Origin(shadow.origin()),
            Mask::of(lane),
            |batch, _| {
                let (allocation, named) = (
                    batch.execution.allocation(shadow.origin()),
                    Named::of(&batch.execution, shadow.origin()),
                );
                let (name, role) = (named.whole(), role(batch));
                let (source, birth) = match (allocation.object, allocation.space) {
                    (Object::None, _) => {
                        ("a work-item that took no part in the exchange".into(), String::new())
                    }
                    (Object::Variable(_), _) if !named.has_name() => (
                        "a function that returned no value".into(),
                        "the value is born here".into(),
                    ),
                    (_, AddressSpace::Global | AddressSpace::Constant) => (
                        name.clone(),
                        format!("neither the host nor a kernel has set that part of {name}"),
                    ),
                    (_, AddressSpace::Local) => (
                        name.clone(),
                        format!(
                            "local memory starts unset, and nothing had set that part of {name}"
                        ),
                    ),
                    _ => (
                        name.clone(),
                        format!("{name} is declared here, and was read before it was set"),
                    ),
                };
                let related = named.declaration.map(|span| Note { span, message: birth });
                Description {
                    message: format!("an uninitialised value from {source} {role}"),
                    related: related.into_iter().collect(),
                    help: Vec::new(),
                }
            },
        );
    }

    /// The shadow of a value that comes from a fault.
    pub(crate) fn taint(&self) -> Shadow {
        if self.execution.options.checks == Checks::NONE { Shadow::SET } else { Shadow::TAINTED }
    }

    pub(crate) fn taint_results(&mut self, lanes: Mask) {
        if self.taint() != Shadow::SET && !lanes.is_empty() {
            for result in self.step().results.clone() {
                lanes
                    .lanes()
                    .for_each(|lane| self.strand.shadows.set(result, lane, Shadow::TAINTED));
            }
        }
    }
}
