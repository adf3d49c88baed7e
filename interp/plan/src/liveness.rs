//! Finds the registers that the active lanes may still read after each block of the plan.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use crate::{Class, PlanParts, Register, Step, StepKind};

/// Steps that are entered only at the first, and left only at the last.
type Block = Range<u32>;

pub struct Liveness {
    /// Each has a set of `words` words for each block.
    before: Vec<u64>,
    after: Vec<u64>,
    words: usize,
}

fn bit(register: Register) -> (usize, u64) {
    (register.index() / 64, 1 << (register.index() % 64))
}

impl Liveness {
    /// The blocks cover the plan, in order. `is_conditional` marks the steps that lie on one side of
    /// a branch within their block.
    pub fn of(plan: &PlanParts, blocks: &[Block], is_conditional: &[bool]) -> Self {
        let (words, successors) = (plan.registers.len().div_ceil(64), successors(plan, blocks));
        let (mut before, mut after) =
            (vec![0; words * blocks.len()], vec![0; words * blocks.len()]);
        let (mut live, mut has_changed) = (vec![0; words], true);
        while std::mem::take(&mut has_changed) {
            for (index, block) in blocks.iter().enumerate().rev() {
                live.fill(0);
                for &next in &successors[index] {
                    live.iter_mut().zip(&before[next * words..]).for_each(|(all, new)| *all |= new);
                }
                after[index * words..][..words].copy_from_slice(&live);
                for (step, results) in steps_of(plan, block, is_conditional).rev() {
                    results.iter().map(|&it| bit(it)).for_each(|(at, bit)| live[at] &= !bit);
                    step.operands.iter().map(|&it| bit(it)).for_each(|(at, bit)| live[at] |= bit);
                }
                let known = &mut before[index * words..][..words];
                has_changed |= *known != *live;
                known.copy_from_slice(&live);
            }
        }
        Self { before, after, words }
    }

    /// The registers that a block reads before it overwrites them.
    pub fn reads(plan: &PlanParts, block: &Block, is_conditional: &[bool]) -> Box<[Register]> {
        let (mut reads, mut seen) = (Vec::new(), FxHashSet::default());
        for (step, overwritten) in steps_of(plan, block, is_conditional) {
            let used = step.operands.iter().chain(&step.results[overwritten.len()..]);
            reads.extend(used.filter(|&&register| seen.insert(register)));
            seen.extend(overwritten.iter().copied());
        }
        reads.into()
    }

    pub fn is_live_after(&self, block: usize, register: Register) -> bool {
        let (word, bit) = bit(register);
        self.after[block * self.words + word] & bit != 0
    }
}

/// For the first step of each loop, the registers that may still be read. Compiled code leaves stale
/// values in the others.
pub fn live_in_loops(plan: &PlanParts) -> FxHashMap<u32, Box<[Register]>> {
    let mut starts = vec![0, plan.body];
    starts.extend(plan.routines.iter().map(|routine| routine.steps.start));
    for (step, next) in plan.steps.iter().zip(1..) {
        starts.extend(step.kind.targets().flat_map(|target| [target, next]));
        let leaves = matches!(step.kind, StepKind::Call(_) | StepKind::Resume | StepKind::Return);
        starts.extend(leaves.then_some(next));
    }
    starts.sort_unstable();
    starts.dedup();
    let blocks: Vec<_> = starts.windows(2).map(|ends| ends[0]..ends[1]).collect();
    let Liveness { before, words, .. } =
        Liveness::of(plan, &blocks, &vec![false; plan.steps.len()]);
    let of_loop = |step: &Step| {
        let StepKind::Repeat { target, .. } = step.kind else { return None };
        let live = &before[starts.partition_point(|&start| start < target) * words..];
        let registers = (0..plan.registers.len()).map(Register::new);
        Some((target, registers.filter(|&it| live[bit(it).0] & bit(it).1 != 0).collect()))
    };
    plan.steps.iter().filter_map(of_loop).collect()
}

/// Each step with the registers that it overwrites. A move on one side of a branch keeps the values
/// of the lanes on the other.
fn steps_of<'a>(
    plan: &'a PlanParts,
    block: &Block,
    is_conditional: &'a [bool],
) -> impl DoubleEndedIterator<Item = (&'a Step, &'a [Register])> + use<'a> {
    block.clone().map(|pc| {
        let step = &plan.steps[pc as usize];
        let is_partial = is_conditional[pc as usize]
            && step.kind == StepKind::Move { masked: true }
            && plan.registers[step.results[0].index()] != Class::Uniform;
        (step, if is_partial { &[] } else { &step.results[..] })
    })
}

fn successors(plan: &PlanParts, blocks: &[Block]) -> Vec<SmallVec<[usize; 2]>> {
    let at = |pc: u32| blocks.partition_point(|block| block.end <= pc);
    let mut returns = vec![SmallVec::new(); plan.routines.len()];
    for (step, next) in plan.steps.iter().zip(1..) {
        if let StepKind::Call(routine) = step.kind {
            returns[routine.index()].push(at(next));
        }
    }
    let of = |&Range { end, .. }: &Block| {
        match plan.steps[end as usize - 1].kind {
            kind if kind.is_jump() => kind.targets().map(at).collect(),
            StepKind::Call(routine) => {
                smallvec![at(plan.routines[routine.index()].steps.start), at(end)]
            }
            StepKind::Resume => returns[plan.routine_at(end - 1).index()].clone(),
            // The next batch needs what the first one has worked out for all.
            StepKind::Return => smallvec![at(plan.body)],
            _ => smallvec![at(end)],
        }
    };
    blocks.iter().map(of).collect()
}
