//! Tells what an optimiser may have moved, so that it gives no false finding.
//!
//! To LLVM a signed overflow is only a fault if its result is used, so it computes sums and
//! conversions ahead of the tests that guard them. In an optimised function they are checked only
//! if the result is certain to be used: it reaches an address or a store in the same block.

use std::ops::Range;

use rspirv::spirv::{FunctionControl, MemoryAccess, Op};
use rustc_hash::FxHashSet;

use crate::binary::{Id, Instruction};
use crate::link::Unit;

pub(super) struct Optimised {
    /// The results that are certain to be used.
    pub used: FxHashSet<Id>,
    /// The results that are computed only where a selection takes them.
    pub deferred: FxHashSet<Id>,
}

impl Optimised {
    /// `None` if the function was not optimised.
    pub fn of(unit: &Unit, function: Range<usize>) -> Option<Self> {
        let insts = unit.binary.range(function).filter(|it| !unit.annotations.is_description(it));
        let insts: Vec<_> = insts.collect();
        let control = FunctionControl::from_bits_truncate(insts[0].operands[0]);
        if control.contains(FunctionControl::OPT_NONE_EXT) || has_plain_variable(unit, &insts) {
            return None;
        }
        let mut used = FxHashSet::default();
        for block in insts.split(|inst| inst.op == Op::Label) {
            let mut needed = FxHashSet::<Id>::default();
            for inst in block.iter().rev() {
                let is_needed = needed.contains(&inst.id);
                used.extend(is_needed.then_some(inst.id));
                needed.extend(needed_operands(inst, is_needed));
            }
        }
        Some(Self { used, deferred: super::speculation::deferred(unit, &insts) })
    }
}

/// The operands whose being undefined would make the program wrong.
fn needed_operands<'a>(inst: &Instruction<'a>, is_needed: bool) -> &'a [Id] {
    use Op::*;
    match inst.op {
        Load => &inst.operands[..1],
        Store => &inst.operands[..2],
        IAdd
        | ISub
        | IMul
        | SNegate
        | SDiv
        | SRem
        | ShiftLeftLogical
        | SConvert
        | UConvert
        | ConvertSToF
        | ConvertFToS
        | ConvertFToU
        | FAdd
        | FSub
        | FMul
        | FDiv
        | Bitcast
        | AccessChain
        | InBoundsAccessChain
        | PtrAccessChain
        | InBoundsPtrAccessChain
        | PtrCastToGeneric
            if is_needed =>
        {
            inst.operands
        }
        _ => &[],
    }
}

/// Whether a variable is only loaded and stored as a whole. Any optimiser would have removed it.
fn has_plain_variable(unit: &Unit, insts: &[Instruction]) -> bool {
    let variable = |id: Id| {
        let inst = unit.binary.definition(id)?;
        let inst = if inst.op == Op::PtrCastToGeneric {
            unit.binary.definition(inst.operands[0])?
        } else {
            inst
        };
        (inst.op == Op::Variable && inst.index > insts[0].index).then_some(inst.id)
    };
    let (mut stored, mut escaping) = (FxHashSet::default(), FxHashSet::default());
    for inst in insts {
        let is_volatile =
            |index: usize| inst.word(index).is_ok_and(|it| it & MemoryAccess::VOLATILE.bits() != 0);
        let mentioned = match inst.op {
            Op::Store if !is_volatile(2) => {
                stored.extend(variable(inst.operands[0]));
                &inst.operands[1..2]
            }
            Op::Load if !is_volatile(1) => &[],
            Op::PtrCastToGeneric | Op::Variable | Op::LifetimeStart | Op::LifetimeStop => &[],
            _ => inst.operands,
        };
        escaping.extend(mentioned.iter().copied().filter_map(variable));
    }
    !stored.is_subset(&escaping)
}
