//! Says which steps compiled code may run, and which allocations it may reach unwatched.

use oclemu_arith::Op;
use oclemu_ir::{AddressSpace, FunctionId};
use oclemu_jit::{Layout, Region, Route, Treatment, Window};
use oclemu_plan::{Action, Input, Memory, Plan, StepKind};
use rustc_hash::FxHashSet;

use crate::batch::compact;
use crate::code::Inst;
use crate::memory::Backing;
use crate::{Allocation, Execution, Object, Tag};

/// A window has marks for all its bytes, which a large buffer would rather do without.
const MAX_MARKED_BYTES: u64 = 16 << 20;

/// Where each access is likely to go. A wrong guess costs only time, as its window does not fit.
pub(crate) struct Destinations {
    inputs: Vec<Option<Input>>,
    /// The functions whose variables can end before the kernel does.
    ending: FxHashSet<FunctionId>,
}

impl Destinations {
    pub(super) fn of(execution: &Execution) -> Self {
        let plan = execution.plan();
        let mut held = vec![None; plan.registers.len()];
        for &(register, input) in &plan.inputs {
            held[register.index()] = allocation_of(execution, input).map(|_| input);
        }
        let origin = |step: &oclemu_plan::Step| {
            let first = step.operands.iter().find_map(|operand| held[operand.index()]);
            let (passed, accessed) = match step.kind {
                StepKind::Op(op, _) | StepKind::Address(op, _) => {
                    (first.filter(|_| matches!(op, Op::Add | Op::Select | Op::Convert(_))), None)
                }
                StepKind::Move { .. } => (first, None),
                StepKind::Memory(_) => {
                    (None, step.operands[..2].iter().find_map(|it| held[it.index()]))
                }
                _ => (None, None),
            };
            step.results.iter().for_each(|result| held[result.index()] = passed);
            accessed
        };
        let leaving = plan.steps.iter().filter(|step| step.kind == StepKind::Leave);
        Self {
            inputs: plan.steps.iter().map(origin).collect(),
            ending: leaving.map(|step| plan.function_at(step.site)).collect(),
        }
    }

    pub fn allocation<'a>(&self, execution: &'a Execution, pc: u32) -> Option<&'a Allocation> {
        allocation_of(execution, self.inputs[pc as usize]?)
    }

    /// Whether a private variable is sure to exist in every lane that comes to a step.
    fn is_alive(&self, plan: &Plan, allocation: &Allocation, pc: u32) -> bool {
        let Object::Variable(slot) = allocation.object else { return false };
        let (function, site) = (plan.slots[slot.index()].function, plan.steps[pc as usize].site);
        let frame_of =
            |site: oclemu_plan::SiteId| plan.frames[plan.sites[site.index()].frame.index()];
        let mut frames =
            std::iter::successors(Some(frame_of(site)), |frame| frame.call.map(frame_of));
        !self.ending.contains(&function) || frames.any(|frame| frame.function == function)
    }
}

fn allocation_of(execution: &Execution, input: Input) -> Option<&Allocation> {
    let tag = match input {
        Input::Argument(index) => {
            execution.resolve(execution.allocations.values[index as usize]).tag()
        }
        Input::Slot(slot, _) => execution.allocations.tag_of(slot),
        Input::Global(global, _) => Tag::of_global(global),
        _ => return None,
    };
    Some(execution.allocation(tag)).filter(|allocation| allocation.size > 0)
}

pub(super) fn treatments(execution: &Execution, destinations: &Destinations) -> Vec<Treatment> {
    let treatment = |(inst, pc): (&Inst, u32)| match inst {
        Inst::Inspected(_) => Treatment::Interpret,
        Inst::Memory(inst) | Inst::UniformMemory(inst) => {
            let route = match destinations.allocation(execution, pc) {
                Some(allocation) => route(execution, pc, &inst.memory, allocation),
                None => common_route(execution, pc, &inst.memory),
            };
            route.map_or(Treatment::Interpret, Treatment::Access)
        }
        &Inst::Repeat { cost, ref compactable, .. } => {
            Treatment::Repeat { cost, period: compactable.is_some().then_some(compact::PERIOD) }
        }
        _ => Treatment::Compile,
    };
    execution.code.insts.iter().zip(0..).map(treatment).collect()
}

/// For a pointer of unknown origin: the route of the arguments in its address space, if they agree.
fn common_route(execution: &Execution, pc: u32, memory: &Memory) -> Option<Route> {
    let arguments = execution.allocations.arguments.iter().map(|it| execution.allocation(it.tag()));
    let space = Some(memory.access.space).filter(|&space| space != AddressSpace::Private)?;
    let mut routes =
        arguments.filter(|it| it.space == space).map(|it| route(execution, pc, memory, it));
    let first = routes.next()?;
    first.filter(|_| routes.all(|other| other == first))
}

/// `None` if the interpreter must see this step's accesses to the allocation.
pub(crate) fn route(
    execution: &Execution,
    pc: u32,
    memory: &Memory,
    allocation: &Allocation,
) -> Option<Route> {
    let may_race = execution.code.may_race[pc as usize];
    if matches!(memory.action, Action::Atomic { .. })
        || may_race && allocation.race.is_some()
        || execution.recorder.watches(allocation)
        || !allocation.is_listed
        || !memory.action.is_allowed_by(allocation.permission)
    {
        return None;
    }
    let (lanes, mut has_marks) = (execution.private_lanes, execution.checks_unset);
    let (memory, layout) = match allocation.backing {
        Backing::Nowhere => return None,
        Backing::Shared { ref storage, offset } => {
            has_marks &= storage.set_prefix() < offset + allocation.size as usize;
            // Another batch could make bytes unset without this one's hearing of it.
            let may_change = allocation.is_written && execution.batch_count() > 1;
            if execution.checks_unset && may_change
                || has_marks && allocation.size > MAX_MARKED_BYTES
            {
                return None;
            }
            let is_written = allocation.is_written || memory.action == Action::Store;
            (if is_written { Region::Global } else { Region::ReadOnly }, Layout::Single)
        }
        Backing::Local { .. } if execution.shape.pack == 1 => (Region::Local, Layout::Single),
        Backing::Local { .. } => (Region::Local, Layout::PerChunk),
        Backing::Private { .. }
            if !execution.destinations().is_alive(execution.plan(), allocation, pc) =>
        {
            return None;
        }
        Backing::Private { .. } if allocation.size * u64::from(lanes) > Window::REACH => {
            return None;
        }
        Backing::Private { .. } if lanes == 1 => (Region::Private, Layout::Single),
        Backing::Private { shift, .. } => (Region::Private, Layout::PerLane { shift, lanes }),
    };
    Some(Route { memory, layout, has_marks, may_race })
}
