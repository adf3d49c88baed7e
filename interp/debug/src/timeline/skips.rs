//! The stretches of loops that were run at full speed.
//!
//! Nobody has counted their steps, so each is given more ticks than it can have. A group that later
//! steps through one jumps to the same tick at its end, and so all later moments keep their ticks.
//! A skip ends its segment, since no snapshot can undo what it has written.

use oclemu_interp::Finding;

use super::Timeline;
use crate::machine::{Group, Landing, Obstacle, Skip};
use crate::protocol::Result;

const TICKS: u64 = 1 << 42;

#[derive(Clone)]
pub(super) struct Skipped {
    group: u64,
    from: u64,
    skip: Skip,
}

impl Skipped {
    fn to(&self) -> u64 {
        self.from + TICKS
    }
}

/// The tick at which the group's next skip starts, and the end of the one that it is in.
pub(super) fn ahead(skips: &[Skipped], group: &Group) -> (Option<u64>, Option<Landing>) {
    let mut later = skips.iter().filter(|it| it.group == group.index && it.to() > group.tick());
    match later.next() {
        Some(it) if it.from <= group.tick() => {
            (None, Some(Landing { of: it.skip.of, iteration: it.skip.to, tick: it.to() }))
        }
        next => (next.map(|it| it.from), None),
    }
}

impl Timeline {
    /// Skips ahead in the current group. After an obstacle, all is as it was.
    pub fn skip(
        &mut self,
        skip: Skip,
        is_event: &dyn Fn(&Finding) -> bool,
        cancel: &mut dyn FnMut() -> bool,
    ) -> Result<Result<(), Obstacle>> {
        let Some(group) = self.current() else { return Ok(Err(Obstacle::Unable)) };
        let skipped = Skipped { group: group.index, from: group.tick(), skip };
        let result = self.carry_out(&skipped, is_event, cancel);
        if matches!(result, Ok(Ok(()))) {
            self.skips.retain(|old| old.group != skipped.group || old.to() <= skipped.from);
            self.enter(skipped.group)?;
            self.skips.push(skipped);
        }
        result
    }

    fn carry_out(
        &mut self,
        skipped: &Skipped,
        is_event: &dyn Fn(&Finding) -> bool,
        cancel: &mut dyn FnMut() -> bool,
    ) -> Result<Result<(), Obstacle>> {
        let before = self.save()?;
        let Some(group) = &mut self.current else { return Ok(Err(Obstacle::Unable)) };
        let arrival = self.machine.skip(group, &skipped.skip, cancel).and_then(|arrival| {
            if arrival.findings.iter().any(is_event) { Err(Obstacle::Event) } else { Ok(arrival) }
        });
        let result = arrival.map(|arrival| group.land(&self.machine, arrival, skipped.to()));
        if result.is_ok() {
            self.arrive()
        } else {
            before.restore()
        }
        Ok(result)
    }

    /// The tick at which a skip starts, if one of this group ends at `to`.
    pub fn start_of_skip(&self, group: u64, to: u64) -> Option<u64> {
        self.skip_to(group, to).map(|skipped| skipped.from)
    }

    fn skip_to(&self, group: u64, to: u64) -> Option<&Skipped> {
        self.skips.iter().find(|skipped| (skipped.group, skipped.to()) == (group, to))
    }

    /// Takes the last segment to a tick. One that is to stay the last needs its snapshots, and so
    /// steps through its skip.
    pub(super) fn replay_steps(&mut self, to: u64, stays_last: bool) -> Result<()> {
        let skipped = self.current().and_then(|group| self.skip_to(group.index, to)).cloned();
        if let Some(skipped) = skipped.filter(|_| !stays_last) {
            self.seek_tick(skipped.from);
            if self.current().is_some_and(|group| group.tick() == skipped.from) {
                // After an obstacle, stepping gets there.
                let _ = self.carry_out(&skipped, &|_| false, &mut || false)?;
            }
        }
        self.seek_tick(to);
        Ok(())
    }

    pub(super) fn forget_later_skips(&mut self) {
        let mut skips = std::mem::take(&mut self.skips);
        skips.retain(|it| self.has_passed(it.group, it.to()));
        self.skips = skips;
    }

    /// Whether the user has stored something at a tick that the current group has yet to reach.
    pub fn has_later_edit(&self) -> bool {
        let is_later = |group: &Group| {
            self.edits.iter().any(|it| it.work_item.group == group.index && it.tick > group.tick())
        };
        self.current().is_some_and(is_later)
    }
}
