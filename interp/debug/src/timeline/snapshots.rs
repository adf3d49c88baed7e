//! Snapshots of the group that is being stepped: close together near the present, ever sparser
//! before it, and bounded in number and size.

use std::time::{Duration, Instant};

use super::saved::Pages;
use crate::machine::Group;

/// A step back replays about twice this much.
const INTERVAL: Duration = Duration::from_millis(3);
const MAX_COUNT: usize = 64;
const MAX_BYTES: usize = 256 << 20;

struct Snapshot {
    group: Group,
    /// The global memory that changed between this snapshot and the next.
    pages: Pages,
}

#[derive(Default)]
pub(super) struct Snapshots {
    list: Vec<Snapshot>,
    /// How long the group has run since the last one.
    worked: Duration,
    /// How long the last one took to make.
    cost: Duration,
}

impl Snapshots {
    pub fn starting_with(group: &Group) -> Self {
        let mut snapshots = Self::default();
        snapshots.take(group);
        snapshots
    }

    /// Where global memory is saved before it changes.
    pub fn pages(&mut self) -> &mut Pages {
        &mut self.list.last_mut().expect("a group that runs has a snapshot").pages
    }

    /// Notes that the group has run for some time.
    pub fn worked(&mut self, time: Duration, group: &Group) {
        self.worked += time;
        if self.worked >= INTERVAL.max(4 * self.cost) {
            self.take(group);
            self.thin(group);
        }
    }

    fn take(&mut self, group: &Group) {
        let start = Instant::now();
        self.list.push(Snapshot { group: group.clone(), pages: Pages::default() });
        (self.worked, self.cost) = (Duration::ZERO, start.elapsed());
    }

    /// Drops those whose loss leaves the smallest gap for its distance from the present.
    fn thin(&mut self, now: &Group) {
        let bytes = |list: &[Snapshot]| -> usize {
            list.iter().map(|snapshot| now.bytes() + snapshot.pages.bytes()).sum()
        };
        while self.list.len() > MAX_COUNT || self.list.len() > 2 && bytes(&self.list) > MAX_BYTES {
            let tick = |index: usize| self.list[index].group.tick() as f64;
            let loss = |&index: &usize| {
                (tick(index + 1) - tick(index - 1)) / (now.tick() as f64 - tick(index - 1))
            };
            let inner = 1..self.list.len() - 1;
            let Some(index) = inner.min_by(|a, b| loss(a).total_cmp(&loss(b))) else { break };
            let dropped = self.list.remove(index);
            self.list[index - 1].pages.absorb(dropped.pages);
        }
    }

    /// The tick of the last snapshot before `tick`.
    pub fn before(&self, tick: u64) -> Option<u64> {
        self.list.iter().map(|snapshot| snapshot.group.tick()).rfind(|&own| own < tick)
    }

    /// Goes back to the last snapshot that is not after `tick`, and gives the group as it was.
    pub fn rewind(&mut self, tick: u64) -> Group {
        let kept = self.list.partition_point(|snapshot| snapshot.group.tick() <= tick).max(1);
        self.list[kept - 1..].iter_mut().rev().for_each(|snapshot| snapshot.pages.restore());
        self.list.truncate(kept);
        self.worked = Duration::ZERO;
        self.list[kept - 1].group.clone()
    }
}
