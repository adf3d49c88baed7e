//! Steps on uniform registers, threaded: each one calls the next without returning in between.
//!
//! The optimiser turns those calls into jumps. Links only lead forwards and stop at a limit, so the
//! stack is bounded even where it does not.

use crate::Operands;

/// `(file, link, limit, context)`. Returns the first link that it did not run: one at or past the
/// limit, or one that needs more than a link can do.
pub type Handler = unsafe fn(*mut u8, *const Link, *const Link, *mut ()) -> *const Link;

#[derive(Clone, Copy)]
pub struct Link {
    pub run: Handler,
    pub operands: Operands,
    /// For a branch, how many links ahead its two targets lie. Free for other uses.
    pub constants: [i64; 2],
}

impl Link {
    /// Stands for a step that is not uniform.
    pub fn end() -> Self {
        Self { run: |_, link, _, _| link, operands: Operands::default(), constants: [0; 2] }
    }

    /// Goes on at `link`.
    ///
    /// # Safety
    /// The links up to `limit` must be valid for this file and context.
    #[inline(always)]
    pub unsafe fn follow(
        file: *mut u8,
        link: *const Self,
        limit: *const Self,
        context: *mut (),
    ) -> *const Self {
        // SAFETY: by the caller's promise.
        if link < limit { unsafe { ((*link).run)(file, link, limit, context) } } else { link }
    }
}
