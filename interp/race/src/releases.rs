//! The releases of a launch, and the search for a chain of them from one access to another.
//!
//! Each atomic object has a log of what was released through it. An acquire only notes how long
//! that log was, so synchronising costs the same however many work-items take part.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut, Range};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::stamp::Time;
use crate::{Access, Detector, Memory, Space};

/// A time for each [`Space`].
pub(crate) type Times = [Time; 3];

/// The memory that the logs may take, roughly, in bytes.
const MOST_BYTES: usize = 64 << 20;
/// The steps that all of a launch's searches may take.
const MOST_STEPS: u64 = 200_000_000;

/// What a release passes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Channel {
    object: Option<(Memory, u64)>,
    /// The only group that can acquire from it.
    within: Option<u64>,
}

impl Channel {
    pub fn at(memory: Memory, offset: u64, within: Option<u64>) -> Self {
        Self { object: Some((memory, offset)), within }
    }

    pub fn barrier(group: u64) -> Self {
        Self { object: None, within: Some(group) }
    }
}

/// Hands on the accesses that some work-items, their sub-groups and their group made before
/// these times.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Release {
    pub group: u64,
    pub items: Range<u32>,
    pub own: Times,
    pub sub_group: Times,
    pub whole_group: Times,
    /// For the items' own atomics, the releasing one included.
    pub atomics: Time,
    /// When it was made.
    pub time: Time,
    pub knows: Knowledge,
}

impl Release {
    fn covers(&self, access: &Access, time: Time, space: Space, sub_group_size: u32) -> bool {
        let (item, space) = (access.item.local, space as usize);
        let sub_groups = self.items.start / sub_group_size..=(self.items.end - 1) / sub_group_size;
        let own = self.own[space].max(if access.kind.is_atomic() { self.atomics } else { 0 });
        time < self.whole_group[space]
            || time < self.sub_group[space] && sub_groups.contains(&(item / sub_group_size))
            || time < own && self.items.contains(&item)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub log: u32,
    pub index: u32,
}

/// All that a work-item has acquired: a [`Node`], counted from one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Knowledge(u32);

impl Knowledge {
    pub const NOTHING: Self = Self(0);
    /// Acquired when the logs were full, so it may be anything.
    pub const UNTRACKED: Self = Self(u32::MAX);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Node {
    /// The first `length` releases of a log, and more.
    Prefix {
        log: u32,
        length: u32,
        more: Knowledge,
    },
    Both(Knowledge, Knowledge),
}

#[derive(Debug, Default)]
pub(crate) struct Releases {
    channels: FxHashMap<Channel, u32>,
    logs: Vec<SmallVec<[Release; 1]>>,
    /// In the order of their times.
    by_group: FxHashMap<u64, SmallVec<[Position; 2]>>,
    nodes: Vec<Node>,
    bytes: usize,
    steps: u64,
}

impl Releases {
    pub fn find(&self, channel: Channel) -> Option<u32> {
        self.channels.get(&channel).copied()
    }

    pub fn len(&self, log: u32) -> u32 {
        self.logs[log as usize].len() as u32
    }

    fn get(&self, position: Position) -> &Release {
        &self.logs[position.log as usize][position.index as usize]
    }

    pub fn append(&mut self, channel: Channel, release: Release) -> Position {
        let log = *self.channels.entry(channel).or_insert_with(|| {
            self.bytes += size_of::<Channel>();
            self.logs.push(SmallVec::new());
            self.logs.len() as u32 - 1
        });
        let position = Position { log, index: self.len(log) };
        self.bytes += size_of::<(Release, Position)>();
        self.by_group.entry(release.group).or_default().push(position);
        self.logs[log as usize].push(release);
        position
    }

    /// Whether a release would add nothing to one that its work-items made earlier.
    pub fn repeats(&self, earlier: Position, channel: Channel, release: &Release) -> bool {
        let old = self.get(earlier);
        self.find(channel) == Some(earlier.log)
            && self.beside(old.knows, earlier.log) == self.beside(release.knows, earlier.log)
            && *old == Release { items: old.items.clone(), knows: old.knows, ..*release }
    }

    fn node(&self, knowledge: Knowledge) -> Option<Node> {
        self.nodes.get((knowledge.0 as usize).wrapping_sub(1)).copied()
    }

    /// The knowledge without its latest part, if that came from `log`.
    fn beside(&self, knowledge: Knowledge, log: u32) -> Knowledge {
        match self.node(knowledge) {
            Some(Node::Prefix { log: latest, more, .. }) if latest == log => more,
            _ => knowledge,
        }
    }

    fn add(&mut self, node: Node) -> Knowledge {
        if self.bytes >= MOST_BYTES {
            return Knowledge::UNTRACKED;
        }
        if self.nodes.last() != Some(&node) {
            self.bytes += size_of::<Node>();
            self.nodes.push(node);
        }
        Knowledge(self.nodes.len() as u32)
    }

    pub fn learn(&mut self, known: Knowledge, log: u32, length: u32) -> Knowledge {
        let node = Node::Prefix { log, length, more: self.beside(known, log) };
        if self.node(known) == Some(node) { known } else { self.add(node) }
    }

    pub fn join(&mut self, a: Knowledge, b: Knowledge) -> Knowledge {
        if a == b || a.min(b) == Knowledge::NOTHING { a.max(b) } else { self.add(Node::Both(a, b)) }
    }
}

/// The releases behind their lock, with a size that can be read without it.
#[derive(Debug, Default)]
pub(crate) struct Shared {
    releases: Mutex<Releases>,
    bytes: AtomicUsize,
}

impl Shared {
    pub fn lock(&self) -> Guard<'_> {
        Guard { releases: self.releases.lock(), published: &self.bytes }
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.load(SeqCst) == 0
    }

    pub fn is_full(&self) -> bool {
        self.bytes.load(SeqCst) >= MOST_BYTES
    }
}

pub(crate) struct Guard<'a> {
    releases: MutexGuard<'a, Releases>,
    published: &'a AtomicUsize,
}

impl Deref for Guard<'_> {
    type Target = Releases;

    fn deref(&self) -> &Releases {
        &self.releases
    }
}

impl DerefMut for Guard<'_> {
    fn deref_mut(&mut self) -> &mut Releases {
        &mut self.releases
    }
}

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        self.published.store(self.releases.bytes, SeqCst);
    }
}

#[derive(Clone, Debug)]
enum Step {
    Node(Knowledge),
    /// What the makers of these releases knew.
    Releases(u32, Range<u32>),
}

/// A breadth-first walk back from some knowledge. It goes only as far as a question needs, and
/// the next question about the same knowledge carries on from there.
#[derive(Debug, Default)]
pub(crate) struct Search {
    root: Knowledge,
    /// How much of each log has been reached.
    reached: FxHashMap<u32, u32>,
    visited: FxHashSet<Knowledge>,
    queue: VecDeque<Step>,
    untracked: bool,
    /// For each log, the first release that covers the access in question.
    wanted: FxHashMap<u32, u32>,
}

impl Search {
    /// Whether a work-item with this knowledge has acquired the access.
    pub fn reaches(
        &mut self,
        detector: &Detector,
        knowledge: Knowledge,
        access: &Access,
        time: Time,
        space: Space,
    ) -> bool {
        if knowledge == Knowledge::NOTHING {
            return false;
        }
        if knowledge != self.root {
            *self = Self {
                root: knowledge,
                wanted: std::mem::take(&mut self.wanted),
                ..Self::default()
            };
            self.queue.push_back(Step::Node(knowledge));
        }
        let mut releases = detector.releases.lock();
        if releases.steps < MOST_STEPS {
            let covers = |release: &Release| {
                release.covers(access, time, space, detector.shape.sub_group_size)
            };
            releases.steps += self.want(&releases, access.item.group, time, covers);
            if self.wanted.is_empty() && releases.bytes < MOST_BYTES {
                return false;
            }
            let found = self.walk(&mut releases);
            if found || !self.untracked {
                return found;
            }
        }
        detector.gave_up.store(true, Relaxed);
        true
    }

    /// Finds the group's releases that cover an access at `time`. Gives the steps that it took.
    fn want(
        &mut self,
        releases: &Releases,
        group: u64,
        time: Time,
        covers: impl Fn(&Release) -> bool,
    ) -> u64 {
        self.wanted.clear();
        let all = releases.by_group.get(&group).map_or(&[][..], |all| all);
        let since = &all[all.partition_point(|&at| releases.get(at).time < time)..];
        for &at in since.iter().filter(|&&at| covers(releases.get(at))) {
            self.wanted.entry(at.log).or_insert(at.index);
        }
        since.len() as u64 / 8
    }

    fn walk(&mut self, releases: &mut Releases) -> bool {
        let has = |(log, index): (&u32, &u32)| self.reached.get(log).is_some_and(|end| index < end);
        if self.wanted.iter().any(has) {
            return true;
        }
        while let Some(step) = self.queue.pop_front() {
            releases.steps += 1;
            match step {
                Step::Releases(log, mut rest) => {
                    if let Some(index) = rest.next_back() {
                        self.queue
                            .push_back(Step::Node(releases.get(Position { log, index }).knows));
                        self.queue.push_back(Step::Releases(log, rest));
                    }
                }
                Step::Node(knowledge) => {
                    if self.visit(releases, knowledge) {
                        return true;
                    }
                }
            }
        }
        false
    }

    /// Tells whether the node reaches a wanted release.
    fn visit(&mut self, releases: &Releases, knowledge: Knowledge) -> bool {
        self.untracked |= knowledge == Knowledge::UNTRACKED;
        match releases.node(knowledge).filter(|_| self.visited.insert(knowledge)) {
            None => false,
            Some(Node::Both(a, b)) => {
                self.queue.extend([Step::Node(a), Step::Node(b)]);
                false
            }
            Some(Node::Prefix { log, length, more }) => {
                self.queue.push_back(Step::Node(more));
                let reached = self.reached.entry(log).or_default();
                if length > *reached {
                    self.queue.push_back(Step::Releases(log, *reached..length));
                    *reached = length;
                }
                self.wanted.get(&log).is_some_and(|&index| index < length)
            }
        }
    }
}
