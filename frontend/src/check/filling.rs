//! The values of an initialiser, where a later designator may override an earlier one.

use std::collections::BTreeMap;

use oclemu_ir::RecordId;
use rustc_hash::FxHashMap;

use crate::typed::{ExprId, Initializer};

#[derive(Clone, Copy)]
enum Step {
    Put(ExprId),
    /// Drops the earlier values that start within this many bytes.
    Clear(u64),
}

#[derive(Default)]
pub(super) struct Filling {
    /// Whether the values leave a part of the object out.
    pub zero_first: bool,
    /// Each with its offset, in the order of the source.
    steps: Vec<(u64, Step)>,
    /// The largest offset that has a value.
    reached: Option<u64>,
    /// The member that was last chosen of the union at each offset.
    members: FxHashMap<(u64, RecordId), u64>,
}

impl Filling {
    pub fn put(&mut self, offset: u64, value: ExprId) {
        self.reached = self.reached.max(Some(offset));
        self.steps.push((offset, Step::Put(value)));
    }

    /// Forgets what a part has been given so far.
    pub fn clear(&mut self, offset: u64, size: u64) {
        if self.reached >= Some(offset) {
            self.steps.push((offset, Step::Clear(size)));
        }
    }

    /// Clears a union if another of its members was being filled.
    pub fn choose_member(&mut self, offset: u64, union: RecordId, size: u64, member: u64) {
        if self.members.insert((offset, union), member).is_some_and(|other| other != member) {
            self.clear(offset, size);
        }
    }

    /// Whether a value has been given at this offset already.
    pub fn has_value(&self, offset: u64) -> bool {
        /// How far back to look, which keeps the work linear.
        const SEARCH: usize = 1024;
        let is_put = |&(at, step): &(u64, Step)| match step {
            Step::Put(_) => (at == offset).then_some(true),
            Step::Clear(size) => (at..at + size).contains(&offset).then_some(false),
        };
        self.reached >= Some(offset)
            && self.steps.iter().rev().take(SEARCH).find_map(is_put) == Some(true)
    }

    pub fn step_count(&self) -> usize {
        self.steps.len()
    }

    /// Does the steps from number `start` on again, for each of `copies` further elements.
    pub fn repeat(&mut self, start: usize, copies: u64, stride: u64) {
        let end = self.steps.len();
        for copy in 1..=copies {
            for index in start..end {
                match self.steps[index] {
                    (offset, Step::Put(value)) => self.put(offset + copy * stride, value),
                    (offset, Step::Clear(size)) => self.clear(offset + copy * stride, size),
                }
            }
        }
    }

    /// The values that nothing overrides.
    pub fn finish(self) -> Initializer {
        let mut cleared = Stretches::default();
        let mut values = Vec::with_capacity(self.steps.len());
        for (offset, step) in self.steps.into_iter().rev() {
            match step {
                Step::Put(_) if cleared.contains(offset) => {}
                Step::Put(value) => values.push((offset, value)),
                Step::Clear(size) => cleared.insert(offset, offset + size),
            }
        }
        values.reverse();
        Initializer { zero_first: self.zero_first, values }
    }
}

/// A set of offsets, as the start and end of each stretch. No two overlap.
#[derive(Default)]
struct Stretches(BTreeMap<u64, u64>);

impl Stretches {
    fn contains(&self, offset: u64) -> bool {
        self.0.range(..=offset).next_back().is_some_and(|(_, &end)| offset < end)
    }

    fn insert(&mut self, mut start: u64, mut end: u64) {
        while let Some((&from, &to)) = self.0.range(..=end).next_back()
            && to >= start
        {
            self.0.remove(&from);
            (start, end) = (start.min(from), end.max(to));
        }
        self.0.insert(start, end);
    }
}
