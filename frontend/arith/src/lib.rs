//! The one definition of each scalar operation, shared by constant folding and execution.
//!
//! A value is its raw bits, zero-extended to `u64`; a `Bool` is 0 or 1. Every operation is total:
//! whatever the operands, it returns some bits, the same on every host, and never panics.

mod op;
mod scalar;

pub use op::{Conversion, Fault, Op, Rounding};
pub use scalar::{Operand, Scalar};

/// Applies `op` at type `ty`. Unused operands are ignored.
pub fn evaluate(op: Op, ty: Scalar, operands: [u64; 3]) -> (u64, Option<Fault>) {
    unimplemented!("{op:?} {ty:?} {operands:?}")
}

/// Receives the branch-free definition of an operation, to build a vector loop around it.
pub trait Visitor {
    type Output;

    /// `definition` captures nothing, and takes `()` for an operand that the operation lacks.
    /// When its flag is true the result is void, and the caller must ask [`evaluate`].
    fn visit<A: Operand, B: Operand, C: Operand, R: Operand>(
        self,
        definition: impl Fn(A, B, C) -> (R, bool) + Copy + 'static,
    ) -> Self::Output;
}

/// Hands `visitor` the definition of `op` at `ty`, or returns `None` for an operation too rare to
/// deserve a vector loop. If `checked`, the flag is also raised for operands that give a [`Fault`].
pub fn dispatch<V: Visitor>(op: Op, ty: Scalar, checked: bool, visitor: V) -> Option<V::Output> {
    let _ = (op, ty, checked, visitor);
    None
}
