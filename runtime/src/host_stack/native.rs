//! Return addresses. Unwinding costs about a microsecond for each frame, so a stack that has been
//! seen before is recognised by the words that hold them.

use std::cell::Cell;
use std::ops::Range;
use std::sync::LazyLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{MAX_DEPTH, Site};
use crate::{boundary, system};

const MAX_KNOWN: usize = 4096;
const MAX_KNOWN_AT_ONE_DEPTH: usize = 64;

/// By the thread, and the depth of its stack.
type Known = FxHashMap<(u64, usize), Vec<Layout>>;

static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);

struct Layout {
    /// Where each return address lay and what it was, innermost first.
    slots: Vec<(usize, usize)>,
    site: &'static Site,
}

/// The slots must lie in this thread's own stack, outside the caller's frame.
fn is_on_the_stack(slots: &[(usize, usize)]) -> bool {
    // SAFETY: that part of the stack is in use, and so is mapped.
    slots
        .iter()
        .all(|&(slot, address)| unsafe { (slot as *const usize).read_volatile() } == address)
}

#[inline(never)]
pub fn site() -> &'static Site {
    let marker = 0_u8;
    let depth = std::ptr::from_ref(std::hint::black_box(&marker)).addr();
    let key = (boundary::thread(), depth);
    if let Some(layouts) = KNOWN.lock().get(&key)
        && let Some(layout) = layouts.iter().find(|layout| is_on_the_stack(&layout.slots))
    {
        return layout.site;
    }
    let mut slots = Vec::new();
    backtrace::trace(|frame| {
        slots.push((frame.sp().addr().saturating_sub(size_of::<usize>()), frame.ip().addr()));
        slots.len() < MAX_DEPTH
    });
    slots.retain(|&(_, address)| address != 0);
    let site = Site::intern(slots.iter().map(|slot| slot.1).collect(), Vec::new());
    // Only here does a call leave its return address just below the caller's stack pointer.
    if cfg!(target_arch = "x86_64") {
        slots.retain(|&(slot, _)| slot > depth);
        // A stack that was switched to, a coroutine's or one of ours, may be gone by the next call.
        let stack = own_stack();
        let is_own = stack.contains(&depth) && slots.iter().all(|(slot, _)| stack.contains(slot));
        if is_own && !slots.is_empty() && is_on_the_stack(&slots) {
            remember(key, Layout { slots, site });
        }
    }
    site
}

fn own_stack() -> Range<usize> {
    thread_local! {
        static BOUNDS: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
    }
    let (start, end) = BOUNDS.get().unwrap_or_else(|| {
        let stack = system::thread_stack().unwrap_or_default();
        (stack.start, stack.end)
    });
    BOUNDS.set(Some((start, end)));
    start..end
}

fn remember(key: (u64, usize), layout: Layout) {
    let mut known = KNOWN.lock();
    if known.len() == MAX_KNOWN {
        known.clear();
    }
    let layouts = known.entry(key).or_default();
    layouts.truncate(MAX_KNOWN_AT_ONE_DEPTH - 1);
    layouts.insert(0, layout);
}
