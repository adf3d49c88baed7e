//! Steps on uniform registers, threaded: each one calls the next without returning in between.
//!
//! The optimiser turns those calls into jumps. Ops only lead forwards and stop at a limit, so the
//! stack is bounded even where it does not.

use crate::Operands;

/// `(file, op, limit, context)`. Returns the first op that it did not run: one at or past the
/// limit, or one that needs more than an op can do.
pub type Handler =
    unsafe fn(*mut u8, *const ThreadedOp, *const ThreadedOp, *mut ()) -> *const ThreadedOp;

#[derive(Clone, Copy)]
pub struct ThreadedOp {
    pub run: Handler,
    pub operands: Operands,
    /// For a branch, how many ops ahead its two targets lie. Free for other uses.
    pub constants: [i64; 2],
}

impl ThreadedOp {
    /// Stands for a step that is not uniform.
    pub fn end() -> Self {
        Self { run: |_, op, _, _| op, operands: Operands::default(), constants: [0; 2] }
    }

    /// Goes on at `op`.
    ///
    /// # Safety
    /// The ops up to `limit` must be valid for this file and context.
    #[inline(always)]
    pub unsafe fn follow(
        file: *mut u8,
        op: *const Self,
        limit: *const Self,
        context: *mut (),
    ) -> *const Self {
        // SAFETY: by the caller's promise.
        if op < limit { unsafe { ((*op).run)(file, op, limit, context) } } else { op }
    }
}
