//! Remembers the sequences of accesses to a local allocation that raced with nothing.
//!
//! Most kernels use local memory in the same few ways in every group and every iteration. Between
//! two barriers the verdict depends only on the accesses, so a sequence that is known needs no check.

use std::cell::LazyCell;
use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::event::repeats_lanes;
use crate::local::Backlog;
use crate::stamp::Stamp;
use crate::{Kind, Run};

/// An access, after those that lead to it from a barrier.
#[derive(Debug)]
struct Node {
    parent: u32,
    key: Range<usize>,
    runs: Range<usize>,
    kind: Kind,
    size: u32,
    /// How many others have been seen to follow it.
    children: u32,
    /// The node that was last recalled after it, with or without a barrier between.
    next: u32,
    /// Whether no two work-items touch the same byte up to here, once that has been asked.
    is_exclusive: Option<bool>,
}

/// How the accesses since the barrier relate to the nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Track {
    /// They are those up to the latest node.
    #[default]
    On,
    /// As `On`, and after those the work-items have only gone back to bytes of their own.
    Beside,
    Lost,
}

#[derive(Debug, Default)]
pub(crate) struct Memo {
    /// Node `n` has the number `n + 1`, and the barrier has zero.
    nodes: Vec<Node>,
    by_hash: FxHashMap<u64, u32>,
    keys: Vec<u32>,
    runs: Vec<Run>,
    latest: u32,
    /// The last node that was recalled, in any sequence.
    recalled: u32,
    track: Track,
    /// The accesses that were recalled, and have reached no backlog yet.
    skipped: Vec<(u32, Stamp)>,
    /// The hash and the key of the access that was not recalled, and is about to be checked.
    pending: Option<(u64, Range<usize>)>,
}

impl Memo {
    /// Data can decide the accesses, and then no sequence comes again.
    const MOST_BYTES: usize = 1 << 20;

    #[inline]
    pub fn is_on_track(&self) -> bool {
        self.track == Track::On
    }

    /// Whether the access with this key is known to be harmless here. If so, it counts as made.
    pub fn recall(&mut self, kind: Kind, size: u32, stamp: Stamp, key: &[u32]) -> bool {
        let is_same = |&number: &u32| {
            number.checked_sub(1).map(|index| &self.nodes[index as usize]).is_some_and(|node| {
                (node.parent, node.kind, node.size) == (self.latest, kind, size)
                    && self.keys[node.key.clone()] == *key
            })
        };
        let hash = LazyCell::new(|| FxBuildHasher.hash_one((self.latest, checksum(key))));
        let previous = (self.recalled as usize).checked_sub(1);
        let likely = previous.map(|index| self.nodes[index].next).filter(is_same);
        if let Some(number) = likely.or_else(|| self.by_hash.get(&*hash).copied().filter(is_same)) {
            previous.into_iter().for_each(|index| self.nodes[index].next = number);
            self.skipped.push((number, stamp));
            (self.latest, self.recalled) = (number, number);
            return true;
        }
        let hash = *hash;
        if size_of_val(&self.keys[..]) + size_of_val(&self.runs[..]) < Self::MOST_BYTES {
            self.pending = Some((hash, self.keys.len()..self.keys.len() + key.len()));
            self.keys.extend_from_slice(key);
        }
        false
    }

    /// Comes before any access is checked, which must be against all those before it.
    pub fn catch_up(&mut self, backlog: &mut Backlog) {
        for (number, stamp) in self.skipped.drain(..) {
            let node = &self.nodes[number as usize - 1];
            backlog.push(node.kind, node.size, stamp, &self.runs[node.runs.clone()]);
        }
    }

    /// Follows the check of an access.
    pub fn learn(&mut self, kind: Kind, size: u32, runs: &[Run], is_harmless: bool) {
        match self.pending.take() {
            Some((hash, key)) if is_harmless => {
                let (parent, start) = (self.latest, self.runs.len());
                self.runs.extend_from_slice(runs);
                let runs = start..self.runs.len();
                self.nodes.push(Node {
                    parent,
                    key,
                    runs,
                    kind,
                    size,
                    children: 0,
                    next: 0,
                    is_exclusive: None,
                });
                if let Some(index) = parent.checked_sub(1) {
                    self.nodes[index as usize].children += 1;
                }
                self.latest = self.nodes.len() as u32;
                self.by_hash.insert(hash, self.latest);
            }
            pending => {
                self.pending = pending;
                self.leave(Track::Lost);
            }
        }
    }

    fn leave(&mut self, track: Track) {
        if let Some((_, key)) = self.pending.take() {
            self.keys.truncate(key.start);
        }
        self.track = track;
    }

    /// Whether each lane goes back to bytes that it alone has touched. That is asked only where
    /// data seems to decide which lanes take part, as in a sort.
    pub fn is_own(&mut self, size: u32, runs: &[Run], group_stride: u32) -> bool {
        const USUAL_CHILDREN: u32 = 2;
        let Some(index) = (self.latest as usize).checked_sub(1) else { return false };
        let is_full = self.pending.is_none();
        if self.track == Track::Lost || self.nodes[index].children < USUAL_CHILDREN && !is_full {
            return false;
        }
        if self.nodes[index].is_exclusive.is_none() {
            self.nodes[index].is_exclusive = Some(self.is_exclusive(group_stride));
        }
        let is_repeated = |node: &Node| {
            node.size == size && repeats_lanes(self.runs[node.runs.clone()].iter().copied(), runs)
        };
        let is_own = self.nodes[index].is_exclusive == Some(true) && self.path().any(is_repeated);
        if is_own {
            self.leave(Track::Beside);
        }
        is_own
    }

    /// From the latest node back to the barrier.
    fn path(&self) -> impl Iterator<Item = &Node> {
        let node = |number: u32| Some(&self.nodes[number.checked_sub(1)? as usize]);
        std::iter::successors(node(self.latest), move |last| node(last.parent))
    }

    fn is_exclusive(&self, group_stride: u32) -> bool {
        const LONGEST: usize = 16;
        if self.path().nth(LONGEST).is_some() {
            return false;
        }
        let touches = self.path().flat_map(|node| {
            let lanes = self.runs[node.runs.clone()].iter().flat_map(|run| run.lanes());
            lanes.map(|(lane, offset)| {
                (lane / group_stride, offset, offset + u64::from(node.size), lane)
            })
        });
        let mut touches: Vec<_> = touches.collect();
        touches.sort_unstable();
        touches.dedup();
        touches.is_sorted_by(|a, b| a.0 != b.0 || a.2 <= b.1)
    }

    /// Only some of the groups have passed a barrier.
    pub fn lose(&mut self) {
        self.leave(Track::Lost);
    }

    /// All groups have passed a barrier.
    pub fn restart(&mut self) {
        self.leave(Track::On);
        self.latest = 0;
        self.skipped.clear();
    }
}

/// Sums in eight columns, which vectorises, and in which the order of the rows counts.
fn checksum(key: &[u32]) -> ([u32; 8], [u32; 8], &[u32]) {
    let (rows, rest) = key.as_chunks::<8>();
    let (mut sums, mut sums_of_sums) = ([0u32; 8], [0u32; 8]);
    for row in rows {
        for column in 0..8 {
            sums[column] = sums[column].wrapping_add(row[column]);
            sums_of_sums[column] = sums_of_sums[column].wrapping_add(sums[column]);
        }
    }
    (sums, sums_of_sums, rest)
}
