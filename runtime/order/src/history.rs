//! The recent uses of one piece of memory, among which to look for one that nothing orders.

use std::collections::VecDeque;

use crate::{Clock, Stamp};

/// It keeps only the uses that a later command may still be unordered with, and of those the latest.
#[derive(Debug)]
pub struct History<Use> {
    uses: VecDeque<(Stamp, Use)>,
    capacity: usize,
}

impl<Use> History<Use> {
    pub const fn new(capacity: usize) -> Self {
        Self { uses: VecDeque::new(), capacity }
    }

    /// The uses that a command with this clock does not follow, latest first.
    pub fn unordered<'a>(&'a self, clock: &'a Clock) -> impl Iterator<Item = &'a Use> {
        self.uses.iter().rev().filter(|(stamp, _)| !clock.has(*stamp)).map(|(_, it)| it)
    }

    /// `settled` is [`Order::settled`](crate::Order::settled).
    pub fn record(&mut self, stamp: Stamp, new: Use, settled: &Clock) {
        while self.uses.front().is_some_and(|(oldest, _)| settled.has(*oldest))
            || self.uses.len() >= self.capacity.max(1)
        {
            self.uses.pop_front();
        }
        self.uses.push_back((stamp, new));
    }
}
