//! Counts the memory that this thread's shadows take, so that a launch can end before it runs out.

use std::cell::Cell;

/// [`has_grown`] is true once for every so many bytes.
pub const GROWTH_STEP: usize = 8 << 20;

thread_local! {
    static GROWN: Cell<usize> = const { Cell::new(0) };
}

pub(crate) fn note(bytes: usize) {
    GROWN.set(GROWN.get() + bytes);
}

pub(crate) fn forget() {
    GROWN.set(0);
}

/// Whether this thread's shadows have taken another [`GROWTH_STEP`] bytes since it last said so.
#[inline]
pub fn has_grown() -> bool {
    let has_grown = GROWN.get() >= GROWTH_STEP;
    if has_grown {
        forget();
    }
    has_grown
}
