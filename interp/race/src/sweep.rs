//! A tight loop for scattered accesses to a page of cells. It stops at the first that may race.

use smallvec::SmallVec;

use crate::Run;
use crate::cells::Cells;
use crate::probe::Actor;
use crate::stamp::{Layout, NEXT_ITEM, NONE};

/// The cells of one page, for accesses of one granule each.
pub(crate) struct Sweep<'a> {
    /// The witnesses of the access's own kind, and whether it can race with those too.
    pub own: [&'a mut Cells; 2],
    pub own_are_rivals: bool,
    pub rivals: SmallVec<[&'a Cells; 8]>,
    /// A granule has `1 << shift` bytes.
    pub shift: u8,
}

impl Sweep<'_> {
    /// Records the lanes of a run whose offset counts from the page's start. Gives false at a lane
    /// that needs a closer look; to visit the whole run again then does no harm.
    #[inline]
    pub fn run(&mut self, run: Run, mut actor: Actor, layout: &Layout) -> bool {
        let [first, second] = &mut self.own;
        for (_, offset) in run.lanes() {
            let cell = (offset >> self.shift) as usize;
            let is_past = |old| old == NONE || actor.follows(old, layout);
            if !self.rivals.iter().all(|cells| is_past(cells.get(cell))) {
                return false;
            }
            let (a, b) = (first.get(cell), second.get(cell));
            if self.own_are_rivals && !(is_past(a) && is_past(b)) {
                return false;
            }
            if is_past(a) {
                first.set(cell, actor.stamp);
            } else if let Some(witness) = actor.replaces(a, b, layout) {
                [&mut *first, &mut *second][witness].set(cell, actor.stamp);
            }
            actor.stamp += NEXT_ITEM;
        }
        true
    }
}
