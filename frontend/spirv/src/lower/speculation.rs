//! Finds the loads that an optimiser has moved out of a conditional, so that they race with nothing.
//!
//! LLVM reads a variable at a known address ahead of the test that guards the read, and then selects.
//! If a selection is the value's only use, and nothing can write in between, the load and what is
//! computed from it are put off until the selection, and made only if it takes that side.

use rspirv::spirv::{Op, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::control::targets;
use crate::binary::{Id, Instruction};
use crate::link::Unit;

/// The most loads of one function that are followed, and the most results that depend on each.
const MAX_LOADS: usize = 64;
const MAX_DEPENDENTS: usize = 8;

/// The results to put off. `insts` are those of one function.
pub(super) fn deferred(unit: &Unit, insts: &[Instruction]) -> FxHashSet<Id> {
    let loads = insts.iter().enumerate().filter(|(_, inst)| inst.op == Op::Load);
    let loads =
        loads.filter_map(|(at, load)| Some((at, shared_variable(unit, load.operands[0], 0)?)));
    let mut deferred = FxHashSet::default();
    for (at, class) in loads.take(MAX_LOADS) {
        let Some((results, selections)) = selections_of(insts, at) else { continue };
        let late = after_a_write(unit, insts, at, class);
        if selections.iter().all(|selection| !late.contains(selection)) {
            deferred.extend(results);
        }
    }
    deferred
}

/// The storage class of a constant address in a variable that work-items share.
fn shared_variable(unit: &Unit, pointer: Id, depth: usize) -> Option<u32> {
    let inst = unit.binary.definition(pointer).filter(|_| depth < 4)?;
    let is_constant = |&id: &Id| unit.binary.definition(id).is_some_and(|it| it.op.is_constant());
    match inst.op {
        Op::Variable if unit.annotations.import(inst.id).is_none() => {
            let shared = [StorageClass::Workgroup as u32, StorageClass::CrossWorkgroup as u32];
            Some(inst.operands[0]).filter(|class| shared.contains(class))
        }
        Op::Bitcast | Op::PtrAccessChain | Op::InBoundsPtrAccessChain
            if inst.rest(1).iter().all(is_constant) =>
        {
            shared_variable(unit, inst.operands[0], depth + 1)
        }
        Op::SpecConstantOp => shared_variable(unit, *inst.operands.get(1)?, depth + 1),
        _ => None,
    }
}

/// The load's result and those computed from it, and the selections that alone use them.
fn selections_of(insts: &[Instruction], load: usize) -> Option<(Vec<Id>, Vec<usize>)> {
    use Op::*;
    let (mut results, mut selections, mut next) = (vec![insts[load].id], Vec::new(), 0);
    while let Some(&id) = results.get(next) {
        for (at, user) in insts.iter().enumerate().filter(|(_, it)| it.operands.contains(&id)) {
            match user.op {
                Select if user.operands[0] != id => selections.push(at),
                IAdd | ISub | IMul | FAdd | FSub | FMul | FDiv | SConvert | UConvert
                | ConvertSToF | IEqual | INotEqual | SLessThan | SGreaterThan | ULessThan
                | UGreaterThan | FOrdLessThan | FOrdGreaterThan
                    if results.len() < MAX_DEPENDENTS =>
                {
                    results.push(user.id);
                }
                _ => return None,
            }
        }
        next += 1;
    }
    (!selections.is_empty()).then_some((results, selections))
}

/// The instructions that can run after one that may change what the load read, and before the load
/// runs again.
fn after_a_write(unit: &Unit, insts: &[Instruction], load: usize, class: u32) -> FxHashSet<usize> {
    let labels = insts.iter().enumerate().filter(|(_, inst)| inst.op == Op::Label);
    let labels: FxHashMap<Id, usize> = labels.map(|(at, label)| (label.id, at)).collect();
    let (mut seen, mut pending) = (FxHashSet::default(), vec![(load + 1, false)]);
    while let Some((at, is_late)) = pending.pop() {
        let Some(inst) = insts.get(at).filter(|_| at != load && seen.insert((at, is_late))) else {
            continue;
        };
        match targets(unit.binary, inst) {
            Some(next) => {
                pending.extend(next.iter().filter_map(|it| Some((*labels.get(it)?, is_late))))
            }
            None => pending.push((at + 1, is_late || may_write(unit, inst, class))),
        }
    }
    seen.into_iter().filter_map(|(at, is_late)| is_late.then_some(at)).collect()
}

/// Whether an instruction may write memory of this storage class, or let another work-item do so.
fn may_write(unit: &Unit, inst: &Instruction, class: u32) -> bool {
    use Op::*;
    let class_of = |&id: &Id| {
        let ty = unit.binary.definition(unit.binary.definition(id)?.ty)?;
        (ty.op == TypePointer).then(|| ty.operands[0])
    };
    match inst.op {
        Load | Phi | Select | Bitcast | PtrAccessChain | InBoundsPtrAccessChain => false,
        Store => class_of(&inst.operands[0])
            .is_none_or(|it| it == class || it == StorageClass::Generic as u32),
        FunctionCall | ControlBarrier | MemoryBarrier => true,
        _ => inst.operands.iter().any(|id| class_of(id).is_some()),
    }
}
