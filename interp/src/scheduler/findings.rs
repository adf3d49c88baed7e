//! Gathers the faults of all batches, and decides where `max_findings` stops the launch.
//!
//! Threads finish batches in any order. So that they report the same findings, the launch stops at
//! the first group by which there are enough: all earlier groups still run, and what later ones have
//! found is dropped.

use std::collections::BTreeMap;

use crate::Batch;
use crate::checks::tally::{Key, Tally};

/// A group's turn: the number of its batch in the order of starting, and its index in that batch.
type Turn = (u64, usize);

#[derive(Default)]
pub(super) struct Findings {
    all: Tally,
    /// For each fault, the first group that hit it, and what that group's batch saw of it.
    firsts: BTreeMap<Key, (Turn, Tally)>,
    /// The first group by which there are enough findings.
    last_turn: Option<Turn>,
}

impl Findings {
    pub fn add(&mut self, number: u64, batch: &Batch, limit: usize) {
        let (tally, mut has_news) = (batch.faults.tally(), false);
        for (key, lane) in batch.faults.first_lanes() {
            let turn = (number, batch.machine.geometry.group_of(lane));
            if self.firsts.get(&key).is_none_or(|(known, _)| turn < *known) {
                self.firsts.insert(key, (turn, tally.only(key)));
                has_news = true;
            }
        }
        self.all.merge(tally);
        // Several faults may make one finding, but no fault makes two.
        if has_news && self.firsts.len() >= limit {
            let mut turns: Vec<_> = self.firsts.values().map(|&(turn, _)| turn).collect();
            turns.sort_unstable();
            let short = turns.partition_point(|&turn| self.until(turn).len() < limit);
            self.last_turn = turns.get(short).copied().or(self.last_turn);
        }
    }

    /// The last batch that has to run, once there are enough findings.
    pub fn last_batch(&self) -> Option<u64> {
        self.last_turn.map(|(batch, _)| batch)
    }

    /// With enough findings, each counts only the work-items of its first batch.
    pub fn into_tally(self, batch_count: u64) -> Tally {
        match self.last_turn {
            Some(turn) if turn.0 + 1 < batch_count => self.until(turn),
            Some(turn) => self.all.filtered(|key| self.firsts[key].0 <= turn),
            None => self.all,
        }
    }

    fn until(&self, last: Turn) -> Tally {
        let mut sum = Tally::default();
        let early = self.firsts.values().filter(|(turn, _)| *turn <= last);
        early.for_each(|(_, tally)| sum.merge(tally.clone()));
        sum
    }
}
