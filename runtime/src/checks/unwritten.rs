//! Finds bytes that the host reads back though nothing has written them.
//!
//! Correct programs read such bytes too, and ignore them. So it passes over padding, the room after
//! the last written byte, and the room at the end of each row or block.

use std::ops::Range;
use std::sync::Arc;

use oclemu_interp::Kind;
use oclemu_order::Rows;

use super::layout::Layout;
use super::{Fault, affords, is_on};
use crate::command::Origin;
use crate::{Memory, Platform};

/// Written stretches whose starts are multiples of so many bytes, and of so many elements, are rows.
const SHORTEST_ROW: (usize, usize) = (32, 8);

/// `may_be_staging` is for a map, by which a fresh buffer may serve as pinned memory.
pub(crate) fn check(origin: &Arc<Origin>, memory: &Memory, rows: Rows, may_be_staging: bool) {
    let (allocation, bounds) = (&memory.allocation, rows.bounds());
    let platform = Platform::get();
    let runs_every_group = !platform.settings.host.quick && platform.options.groups.is_empty();
    let is_wanted = is_on(Kind::UnwrittenRead) && is_on(Kind::Uninitialized) && runs_every_group;
    if !is_wanted
        || !origin.is_sampled()
        || allocation.storage.first_unset(bounds.clone()).is_none()
    {
        return;
    }
    if !affords(Some(origin), allocation.storage.len()) {
        return;
    }
    let set = allocation.storage.set_ranges();
    let element = allocation.element.lock().clone();
    let message = if set.is_empty() && element.is_none() && !may_be_staging {
        format!("{origin} reads {allocation} that nothing has written")
    } else if rows.bytes() == bounds.len()
        && let Some((types, ty)) = element
        && let Some(layout) = Layout::of(&types, ty)
        && let Some((first, count)) = holes(&set, bounds, memory, &layout)
    {
        format!(
            "{origin} reads {count} bytes of {allocation} that nothing has written, among others \
             that a kernel has; the first is byte {first}"
        )
    } else {
        return;
    };
    let help = "a device leaves whatever was there before: fill it first with clEnqueueFillBuffer, \
                or have the kernel write every element";
    allocation.placed(Fault::of(Kind::UnwrittenRead, "holes", origin, message)).help(help).report();
}

/// The first of the unwritten bytes that seem to matter, and their number.
fn holes(
    set: &[Range<usize>],
    read: Range<usize>,
    memory: &Memory,
    layout: &Layout,
) -> Option<(usize, usize)> {
    let mut matters = vec![memory.layout.is_some(); layout.size];
    for member in layout.scalars.iter().filter(|member| !member.is_spare) {
        matters[member.bytes()].fill(true);
    }
    let matters = |&offset: &usize| matters[(offset - memory.range.start) % layout.size];
    let written = set.iter().map(|it| it.start.max(read.start)..it.end.min(read.end));
    let (mut end, mut first, mut count, mut pitch) = (read.start, None, 0, 0);
    for stretch in written.filter(|it| !it.is_empty()) {
        let mut hole = (end..stretch.start).filter(matters).peekable();
        if let Some(&start) = hole.peek() {
            let is_at_the_start = end == read.start;
            pitch = if is_at_the_start { 1 } else { gcd(pitch, stretch.start - read.start) };
            (first, count) = (first.or(Some(start)), count + hole.count());
        }
        end = stretch.end;
    }
    let is_in_rows = pitch >= SHORTEST_ROW.0.max(SHORTEST_ROW.1 * layout.size);
    first.filter(|_| !is_in_rows).map(|first| (first, count))
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
