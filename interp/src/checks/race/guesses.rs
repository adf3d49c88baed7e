//! Finds the plain loads that give a compare-and-swap its expected value.
//!
//! Such a load is the usual way to add floats in OpenCL C 1.2, which has no atomic load. A stale
//! value only makes the exchange fail, so the race check takes the load for an atomic one.

use oclemu_ir::{AddressSpace, AtomicOp, Function, Inst, InstKind, Op, Value, VariableId};
use oclemu_source::Span;
use rustc_hash::{FxHashMap, FxHashSet};

/// The places of those loads.
pub(crate) fn guesses(function: &Function) -> Vec<Span> {
    let is_swap =
        |inst: &&Inst| matches!(inst.kind, InstKind::Atomic { op: AtomicOp::CompareExchange, .. });
    let mut pending: Vec<_> = function.insts().filter(is_swap).map(|it| it.operands[2]).collect();
    if pending.is_empty() {
        return Vec::new();
    }
    let definitions: FxHashMap<Value, &Inst> =
        function.insts().flat_map(|inst| inst.results.iter().map(move |&it| (it, inst))).collect();
    let variable = |mut pointer: Value| -> Option<VariableId> {
        loop {
            let inst = definitions.get(&pointer)?;
            match inst.kind {
                InstKind::VariableAddress(id) => {
                    return (function.variables[id.index()].space == AddressSpace::Private)
                        .then_some(id);
                }
                InstKind::Offset { .. } => pointer = inst.operands[0],
                _ => return None,
            }
        }
    };
    let mut stored = FxHashMap::<VariableId, Vec<Value>>::default();
    for inst in function.insts().filter(|inst| matches!(inst.kind, InstKind::Store(_))) {
        if let Some(id) = variable(inst.operands[0]) {
            stored.entry(id).or_default().extend(&inst.operands[1..]);
        }
    }

    let (mut seen, mut spans) = (FxHashSet::default(), Vec::new());
    while let Some(value) = pending.pop() {
        let Some(inst) = definitions.get(&value).filter(|_| seen.insert(value)) else { continue };
        match inst.kind {
            InstKind::Op(Op::Convert(_), _) => pending.push(inst.operands[0]),
            // A helper that takes one value is most likely a cast between a float and its bits.
            InstKind::Call(_) if inst.operands.len() == 1 => pending.push(inst.operands[0]),
            InstKind::Load(_) => match variable(inst.operands[0]) {
                Some(id) => pending.extend(stored.remove(&id).unwrap_or_default()),
                None => spans.push(inst.span),
            },
            _ => {}
        }
    }
    spans
}
