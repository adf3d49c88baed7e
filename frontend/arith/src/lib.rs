//! The one definition of each scalar operation, shared by constant folding and execution.
//!
//! A value is its raw bits, zero-extended to `u64`; a `Bool` is 0 or 1. Every operation is total:
//! whatever the operands, it returns some bits, the same on every host, and never panics. The one
//! thing left to the host is the sign and payload of a NaN from an arithmetic instruction.
//!
//! Most operations are a branch-free closure in a table, which [`dispatch`] hands to a vector loop
//! and [`evaluate`] calls once. The operations and operands that the tables leave out are in `rare`.

#[macro_use]
mod table;

mod check;
mod convert;
mod elementary;
mod float;
mod format;
mod half;
mod integer;
mod op;
mod rare;
mod scalar;

pub use op::{Conversion, Fault, Op, Rounding, Rule};
pub use scalar::{Operand, Scalar, bits_from_bytes};

/// Applies `op` at type `ty`. Unused operands are ignored.
///
/// After a fault the bits are still defined: division by zero gives 0, overflow wraps, and a float
/// saturates, with NaN giving 0. An operation that the type lacks, such as `Sin` at `int`, gives 0.
pub fn evaluate(op: Op, ty: Scalar, operands: [u64; 3]) -> (u64, Option<Fault>) {
    match table::look_up::<_, true>(op, ty, true, Apply(operands)) {
        Some((bits, false)) => (bits, None),
        Some((bits, true)) if !op.faults(ty).is_empty() => (bits, Some(fault(op, operands))),
        _ => rare::evaluate(op, ty, operands),
    }
}

fn fault(op: Op, operands: [u64; 3]) -> Fault {
    match op {
        Op::Check(_) => Fault::BrokenRule,
        Op::Convert(_) => Fault::FloatToInt,
        Op::Div | Op::Rem if operands[1] == 0 => Fault::DivisionByZero,
        _ => Fault::SignedOverflow,
    }
}

/// Receives the branch-free definition of an operation, to build a vector loop around it.
pub trait Visitor {
    type Output;

    /// `definition` captures nothing, and takes `()` for an operand that the operation lacks.
    /// When its flag is true the result is void, and the caller must ask [`evaluate`].
    ///
    /// Types share a definition where they can, so `A` may be `u32` for a `float` or a `uchar`.
    /// It is `bool` only for a `bool`, and 64 bits wide only for a 64-bit type.
    fn visit<A: Operand, B: Operand, C: Operand, R: Operand>(
        self,
        definition: impl Fn(A, B, C) -> (R, bool) + Copy + 'static,
    ) -> Self::Output;
}

/// Hands `visitor` the definition of `op` at `ty`, or returns `None` for an operation too rare to
/// deserve a vector loop. If `checked`, the flag is also raised for operands that give a [`Fault`].
pub fn dispatch<V: Visitor>(op: Op, ty: Scalar, checked: bool, visitor: V) -> Option<V::Output> {
    table::look_up::<V, false>(op, ty, checked, visitor)
}

/// Calls a definition on one set of operands.
struct Apply([u64; 3]);

impl Visitor for Apply {
    type Output = (u64, bool);

    fn visit<A: Operand, B: Operand, C: Operand, R: Operand>(
        self,
        definition: impl Fn(A, B, C) -> (R, bool) + Copy + 'static,
    ) -> Self::Output {
        let [a, b, c] = self.0;
        let (result, flag) = definition(A::from_raw(a), B::from_raw(b), C::from_raw(c));
        (result.to_raw(), flag)
    }
}
