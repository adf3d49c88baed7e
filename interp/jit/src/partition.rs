//! Decides what becomes of each step, and cuts the plan into segments.

use std::ops::Range;

use oclemu_arith::{Op, Scalar};
use oclemu_plan::{Action, Class, Memory, Register, Step, StepKind};
use rustc_hash::FxHashMap;

use crate::{Layout, Region, Route, Source, Treatment, scalar, vector};

/// A longer loop body would not stay in the processor's cache of decoded instructions.
const MAX_FUSED: usize = 160;
/// Both sides of a branch are run for all lanes if together they cost no more than this.
const MAX_CONDITIONAL_COST: u32 = 28;
/// The largest scale, and the furthest that an access lies from the first of its group.
pub const MAX_STRIDE: i64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Interpreted,
    /// Done once for all lanes.
    Scalar,
    Vector,
}

/// A segment, or one step of the interpreter's.
pub struct Piece {
    pub steps: Range<u32>,
    /// `Vector` if it is fused.
    pub role: Role,
}

pub struct Partition {
    pub pieces: Vec<Piece>,
    pub roles: Vec<Role>,
    /// For each step, whether it is an access whose pattern the interpreter works out.
    pub has_pattern: Vec<bool>,
    /// For each step, whether it lies on one side of a branch within its segment.
    pub is_conditional: Vec<bool>,
    /// For each step, how many are done in its place: none if an earlier access takes it along.
    pub merged: Vec<u8>,
}

impl Partition {
    pub fn of(source: Source) -> Self {
        let mut supported = FxHashMap::default();
        let steps = source.plan.steps.iter().zip(source.treatments);
        let roles = steps.map(|(step, &it)| role(source, step, it, &mut supported)).collect();
        let has_pattern = vec![false; source.plan.steps.len()];
        let (is_conditional, merged) = (has_pattern.clone(), vec![1; has_pattern.len()]);
        let mut partition = Self { pieces: Vec::new(), roles, has_pattern, is_conditional, merged };
        partition.keep_patterns(source);
        partition.cut(source);
        partition
    }

    /// Fused code needs no pattern, and merely voids the register. A pattern is still worked out
    /// where that saves work: out of a loop or a batch, or for several interpreted accesses.
    fn keep_patterns(&mut self, Source { plan, .. }: Source) {
        let mut rises = vec![0; plan.steps.len() + 1];
        for (pc, step) in plan.steps.iter().enumerate() {
            if let StepKind::Repeat { target, .. } = step.kind {
                rises[target as usize] += 1;
                rises[pc + 1] -= 1;
            }
        }
        let depths = rises.iter().scan(0, |depth, rise| {
            *depth += rise;
            Some(*depth)
        });
        let (depths, body): (Vec<i32>, _) = (depths.collect(), plan.body as usize);
        let mut latest = FxHashMap::<Register, (usize, bool)>::default();
        let mut uses = Vec::new();
        for (pc, step) in plan.steps.iter().enumerate() {
            let operand = match step.kind {
                StepKind::Pattern { .. } => {
                    latest.insert(step.results[0], (pc, false));
                    continue;
                }
                StepKind::Memory(_) => step.operands[Memory::PATTERN],
                StepKind::CheckSubscript { .. } if self.roles[pc] == Role::Interpreted => {
                    step.operands[1]
                }
                _ => continue,
            };
            let Some((maker, is_interpreted)) = latest.get_mut(&operand) else { continue };
            let is_hoisted = depths[pc] > depths[*maker] || *maker < body && body <= pc;
            let is_shared =
                self.roles[pc] == Role::Interpreted && std::mem::replace(is_interpreted, true);
            if is_hoisted || is_shared {
                self.roles[*maker] = Role::Interpreted;
            }
            uses.push((pc, *maker));
        }
        for (pc, maker) in uses {
            self.has_pattern[pc] = self.roles[maker] == Role::Interpreted;
        }
    }

    fn cut(&mut self, source: Source) {
        let plan = source.plan;
        // How many ways lead to each step, beside that from the step before.
        let mut ways = vec![0; plan.steps.len()];
        let starts = plan.routines.iter().map(|routine| routine.steps.start).chain([plan.body]);
        let targets = plan.steps.iter().flat_map(|step| step.kind.targets());
        targets.chain(starts).for_each(|target| ways[target as usize] += 1);
        let mut start = 0;
        while start < plan.steps.len() {
            let end = match self.roles[start] {
                Role::Interpreted => start + 1,
                Role::Scalar => self.scalar_end(source, &ways, start),
                Role::Vector => self.fused_end(source, &ways, start),
            };
            // Entering and leaving the code would take longer than a lone operation.
            let is_lone = end == start + 1
                && self.pieces.last().is_none_or(|piece| piece.role == Role::Interpreted)
                && self.roles.get(end) == Some(&Role::Interpreted)
                && self.roles[start] == Role::Scalar
                && matches!(plan.steps[start].kind, StepKind::Op(..) | StepKind::Address(..));
            if is_lone {
                self.roles[start] = Role::Interpreted;
            }
            self.pieces.push(Piece { steps: start as u32..end as u32, role: self.roles[start] });
            start = end;
        }
    }

    fn scalar_end(&self, source: Source, ways: &[usize], start: usize) -> usize {
        let ends_before = |&pc: &usize| {
            ways[pc] > 0
                || self.roles[pc] != Role::Scalar
                || source.plan.steps[pc - 1].kind.is_jump()
        };
        (start + 1..ways.len()).find(ends_before).unwrap_or(ways.len())
    }

    /// A branch is followed if its sides are short and meet again, and else is the last step. So is
    /// a store, which follows no load that it could change for later lanes.
    fn fused_end(&mut self, source: Source, ways: &[usize], start: usize) -> usize {
        let (mut end, mut loaded, mut cost) = (start, Vec::new(), 0);
        let (mut ahead, mut conditional) = (Vec::new(), Vec::new());
        for (pc, step) in source.plan.steps.iter().enumerate().skip(start).take(MAX_FUSED) {
            let (role, arrivals) = (self.roles[pc], ahead.extract_if(.., |it| *it == pc).count());
            let is_conditional = !ahead.is_empty();
            cost = if is_conditional { cost + cost_of(step.kind, role) } else { 0 };
            let is_followed = role == Role::Vector
                || is_conditional && matches!(step.kind, StepKind::Jump { .. });
            if pc > start && arrivals != ways[pc]
                || role == Role::Interpreted
                || step.kind.is_jump() && !is_followed
                || cost > MAX_CONDITIONAL_COST
            {
                break;
            }
            if let (StepKind::Memory(memory), Treatment::Access(route)) =
                (step.kind, source.treatments[pc])
            {
                if memory.action == Action::Store {
                    let is_safe =
                        route.memory == Region::Private || !loaded.contains(&route.memory);
                    if role == Role::Vector && is_safe && !is_conditional {
                        end = pc + self.neighbours(source, ways, pc);
                    }
                    break;
                }
                loaded.push(route.memory);
            }
            ahead.extend(step.kind.targets().map(|target| target as usize));
            conditional.extend(is_conditional.then_some(pc));
            let is_meeting = matches!(step.kind, StepKind::Jump { .. })
                && ahead.iter().all(|&target| target == ahead[0]);
            if role == Role::Vector && !is_conditional || is_meeting {
                end = pc + 1;
            }
            if is_meeting && ahead[0] != end {
                break;
            }
        }
        for pc in conditional.into_iter().filter(|&pc| pc < end) {
            self.is_conditional[pc] = true;
        }
        let mut pc = start;
        while pc < end {
            let count = Some(self.neighbours(source, ways, pc))
                .filter(|count| pc + count <= end)
                .unwrap_or(1);
            self.merged[pc..pc + count].fill(0);
            self.merged[pc] = count as u8;
            pc += count;
        }
        end
    }

    /// How many steps from this one on can be one access. A struct is copied field by field, and
    /// moving up to four fields of a lane at once is much faster.
    fn neighbours(&self, source: Source, ways: &[usize], pc: usize) -> usize {
        let (steps, first) = (&source.plan.steps, &source.plan.steps[pc]);
        let (StepKind::Memory(memory), Role::Vector) = (first.kind, self.roles[pc]) else {
            return 1;
        };
        let (size, address) = (i64::from(memory.bytes()), &first.operands[..Memory::FIRST_VALUE]);
        let follows = |&index: &usize| {
            let (before, step) = (&steps[pc + index - 1], &steps[pc + index]);
            let StepKind::Memory(next) = step.kind else { return false };
            let displacement = memory.displacement + index as i64 * size;
            next == Memory { displacement, access: next.access, ..memory }
                && (next.access.ty.bytes(), next.access.align) == (memory.bytes(), memory.bytes())
                && step.operands[..Memory::FIRST_VALUE] == *address
                && !before.results.iter().any(|it| address.contains(it) || step.results.contains(it))
                && (self.roles[pc + index], ways[pc + index]) == (Role::Vector, 0)
                && source.treatments[pc + index] == source.treatments[pc]
                // Lanes that overlap load faster apart, and would store in another order.
                && (index as i64 + 1) * size <= memory.scale
        };
        let may_merge = memory.count == 1
            && size <= 4
            && memory.access.align == memory.bytes()
            && !matches!(
                source.treatments[pc],
                Treatment::Access(Route { layout: Layout::PerLane { .. }, .. })
            );
        let count =
            1 + (1..4.min(steps.len() - pc)).take_while(|it| may_merge && follows(it)).count();
        1 << count.ilog2()
    }
}

/// In additions.
fn cost_of(kind: StepKind, role: Role) -> u32 {
    match kind {
        _ if role == Role::Scalar => 0,
        StepKind::Op(Op::Div | Op::Rem | Op::Sqrt | Op::Rsqrt, _) => 6,
        StepKind::Memory(memory) => 3 + u32::from(memory.count),
        _ => 1,
    }
}

/// Whether there is code for an operation, by whether it is uniform and whether it is checked.
type Supported = FxHashMap<(Op, Scalar, bool, bool), bool>;

fn role(source: Source, step: &Step, treatment: Treatment, supported: &mut Supported) -> Role {
    let class = |register: &Register| source.plan.registers[register.index()];
    let is_uniform =
        step.operands.iter().chain(&step.results).all(|it| class(it) == Class::Uniform);
    let own = if is_uniform { Role::Scalar } else { Role::Vector };
    let mut has_code = |op, ty, checked| {
        let supports = if is_uniform { scalar::supports } else { vector::supports };
        *supported.entry((op, ty, is_uniform, checked)).or_insert_with(|| supports(op, ty, checked))
    };
    let gives_uniform = step.results.iter().any(|it| class(it) == Class::Uniform);
    let is_compiled = match (step.kind, treatment) {
        (_, Treatment::Interpret) => false,
        _ if gives_uniform && !is_uniform => false,
        (StepKind::Op(op, ty), _) => has_code(op, ty, source.check_arithmetic),
        (StepKind::Address(op, ty) | StepKind::Branch { test: op, ty, .. }, _) => {
            has_code(op, ty, false)
        }
        (StepKind::Pattern { .. }, _) => return Role::Scalar,
        (StepKind::Memory(memory), Treatment::Access(route)) => {
            let is_varying = |index: usize| class(&step.operands[index]) != Class::Uniform;
            if is_varying(0) || is_varying(2) || !is_simple(&memory, route) {
                return Role::Interpreted;
            }
            return match route.layout {
                Layout::Single => own,
                _ if gives_uniform => Role::Interpreted,
                _ => Role::Vector,
            };
        }
        (StepKind::CheckSubscript { length, .. }, _) => (1..1 << 31).contains(&length),
        (StepKind::Repeat { .. }, Treatment::Repeat { .. }) => true,
        (kind, _) => {
            matches!(kind, StepKind::Move { .. } | StepKind::Jump { .. } | StepKind::Statement(_))
        }
    };
    if is_compiled { own } else { Role::Interpreted }
}

fn is_simple(memory: &Memory, route: Route) -> bool {
    let fits_piece = match route.layout {
        Layout::PerLane { shift, .. } => memory.access.ty.bytes() <= 1 << shift,
        _ => true,
    };
    fits_piece
        && matches!(memory.action, Action::Load | Action::Store)
        && (1..=MAX_STRIDE).contains(&memory.scale)
        && memory.displacement.unsigned_abs() < 1 << 30
        && i64::from(memory.access.align) <= MAX_STRIDE
}
