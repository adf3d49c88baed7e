//! Adds the checks for a program that has promised to have no infinities or NaNs.
//!
//! To test every operation would double the work. Sums and products pass such a value on, so it is
//! enough to test where most are born, at divisions and inexact built-ins, and where they take
//! effect: at stores to shared memory, and at tests for equality such as `x != x`.

use oclemu_ir::{AddressSpace, BlockId, Builder, Function, InstKind, Op, Rewrite, Rule, Scalar};
use rustc_hash::FxHashSet;

pub(crate) fn check_finite(function: Function) -> Function {
    // What a built-in computes on its way to a result is not the program's concern.
    let is_builtin = |kind| matches!(kind, InstKind::Inexact { .. });
    let builtins: FxHashSet<_> =
        function.insts().filter(|inst| is_builtin(inst.kind)).map(|inst| inst.span).collect();
    let mut exempt = FxHashSet::default();
    let mut builder = Builder::resume(function);
    for block in (0..builder.function.blocks.len()).map(BlockId::new) {
        builder.rewrite(block, |builder, _, inst| {
            let Some(inst) = inst else { return };
            let is_own = !builtins.contains(&inst.span);
            let (ty, values) = match inst.kind {
                InstKind::Inexact { ty, .. } => (ty, &inst.results[..]),
                InstKind::Op(Op::Div, ty) if is_own => (ty, &inst.results[..]),
                InstKind::Op(Op::Eq | Op::Ne, ty) if is_own => (ty, &inst.operands[..1]),
                InstKind::Store(access) if access.space != AddressSpace::Private => {
                    (access.ty, &inst.operands[1..])
                }
                _ => (Scalar::Bool, &[][..]),
            };
            let is_copy = matches!(inst.kind, InstKind::Store(_));
            let values: Vec<_> =
                values.iter().copied().filter(|it| !(is_copy && exempt.contains(it))).collect();
            // To copy such a value is no arithmetic.
            if matches!(inst.kind, InstKind::Load(access) if access.space != AddressSpace::Private)
            {
                exempt.extend(inst.results.iter().copied());
            }
            builder.span = inst.span;
            builder.push(inst);
            for value in values.into_iter().filter(|_| matches!(ty, Scalar::F32 | Scalar::F64)) {
                builder.op(Op::Check(Rule::Finite), ty, &[value]);
                exempt.insert(value);
            }
        });
    }
    builder.function
}
