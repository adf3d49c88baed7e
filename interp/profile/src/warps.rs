//! The model of a GPU: warps, segments of global memory and banks of local memory.

use std::ops::{AddAssign, Range};

use oclemu_interp::Run;
use serde::{Deserialize, Serialize};

/// Each is a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Model {
    /// Work-items with consecutive linear ids in a group that run in lockstep; at most 64.
    pub warp: u32,
    /// The bytes of global memory that are fetched together.
    pub segment: u32,
    pub banks: u32,
}

impl Model {
    /// The bytes that a bank delivers in one pass.
    pub const BANK_WIDTH: u32 = 4;
}

impl Default for Model {
    fn default() -> Self {
        Self { warp: 32, segment: 32, banks: 32 }
    }
}

/// What accesses cost the warps that made them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cost {
    pub requests: u64,
    pub transactions: u64,
    pub ideal: u64,
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        self.transactions += other.transactions;
        self.ideal += other.ideal;
    }
}

/// How memory serves a warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Service {
    /// One transaction for each segment touched.
    Segments,
    /// Each pass serves one word of every bank, to all the lanes that want it.
    Banks,
    /// Atomics on one word take a pass each.
    AtomicBanks,
}

/// The segments or words that one warp touches, in buckets; for words, a bucket is a bank.
struct Units {
    /// For each bucket, how many units it holds, and the index of the latest plus one.
    buckets: Vec<(u32, u32)>,
    /// Each with the index plus one of the previous in its bucket.
    units: Vec<(u64, u32)>,
    deepest: u32,
}

impl Units {
    #[inline]
    fn add(&mut self, unit: u64, distinct: bool) {
        let mask = self.buckets.len() - 1;
        let (depth, latest) = &mut self.buckets[unit as usize & mask];
        let mut link = if distinct { *latest } else { 0 };
        while link != 0 {
            let known;
            (known, link) = self.units[link as usize - 1];
            if known == unit {
                return;
            }
        }
        self.units.push((unit, *latest));
        (*depth, *latest) = (*depth + 1, self.units.len() as u32);
        self.deepest = self.deepest.max(*depth);
    }

    fn clear(&mut self) {
        self.buckets.fill((0, 0));
        self.units.clear();
        self.deepest = 0;
    }
}

/// The warps of a work-group, whose lanes are its linear ids.
pub(crate) struct Warps {
    model: Model,
    /// The bit of the last lane of each warp in a word.
    tops: u64,
    units: Units,
}

impl Warps {
    pub fn new(model: Model) -> Self {
        let buckets = vec![(0, 0); model.banks as usize];
        Self {
            model,
            tops: (u64::MAX / (u64::MAX >> (64 - model.warp))).rotate_right(1),
            units: Units { buckets, units: Vec::new(), deepest: 0 },
        }
    }

    /// How many warps have a lane among these 64.
    #[inline]
    pub fn count(&self, lanes: u64) -> u64 {
        // Adding ones to the lower bits of a warp carries into its top bit, if any of them is set.
        ((((lanes & !self.tops) + !self.tops) | lanes) & self.tops).count_ones().into()
    }

    /// Moving every offset by a multiple of this leaves the cost as it is.
    pub fn unit(&self, service: Service) -> u32 {
        if service == Service::Segments { self.model.segment } else { Model::BANK_WIDTH }
    }

    /// The runs are in the order of their lanes.
    pub fn cost(&mut self, service: Service, size: u32, runs: &[Run]) -> Cost {
        let (mut cost, mut end, mut lanes) = (Cost::default(), 0, 0);
        for run in runs {
            let mut done = 0;
            while done < run.count {
                if run.lane + done >= end {
                    cost += self.close(service, std::mem::take(&mut lanes) * u64::from(size));
                    end = ((run.lane + done) | (self.model.warp - 1)) + 1;
                }
                let part = done..run.count.min(end - run.lane);
                (done, lanes) = (part.end, lanes + part.len() as u64);
                self.add(service, size, run, part);
            }
        }
        cost += self.close(service, lanes * u64::from(size));
        cost
    }

    #[inline]
    fn add(&mut self, service: Service, size: u32, run: &Run, part: Range<u32>) {
        let (shift, distinct) =
            (self.unit(service).trailing_zeros(), service != Service::AtomicBanks);
        let offset = |index: u32| run.offset + u64::from(index) * u64::from(run.stride);
        let mut add = |first: u32, last: u32| {
            for unit in offset(first) >> shift..((offset(last) + u64::from(size) - 1) >> shift) + 1
            {
                self.units.add(unit, distinct);
            }
        };
        if run.stride <= size && distinct {
            add(part.start, part.end - 1);
        } else {
            part.for_each(|index| add(index, index));
        }
    }

    /// Ends a warp's request for this many bytes.
    fn close(&mut self, service: Service, bytes: u64) -> Cost {
        let units = self.units.units.len() as u64;
        if units == 0 {
            return Cost::default();
        }
        let (transactions, ideal) = match service {
            Service::Segments => (units, units.min(bytes.div_ceil(self.model.segment.into()))),
            _ => (self.units.deepest.into(), units.div_ceil(self.model.banks.into())),
        };
        self.units.clear();
        Cost { requests: 1, transactions, ideal }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warp_counts_once() {
        let lanes = 1 | 1 << 30 | 1 << 31 | 1 << 47 | 1 << 63;
        let count = |warp| Warps::new(Model { warp, ..Model::default() }).count(lanes);
        assert_eq!([1, 4, 32, 64].map(count), [5, 4, 2, 1]);
    }

    #[test]
    fn a_bank_serves_one_word_in_each_pass() {
        let mut warps = Warps::new(Model::default());
        let mut passes = |service, size, stride| {
            let cost = warps.cost(service, size, &[Run { lane: 0, count: 32, offset: 0, stride }]);
            (cost.transactions, cost.ideal)
        };
        assert_eq!(passes(Service::Banks, 4, 0), (1, 1));
        assert_eq!(passes(Service::Banks, 4, 8), (2, 1));
        assert_eq!(passes(Service::Banks, 4, 12), (1, 1));
        assert_eq!(passes(Service::Banks, 16, 16), (4, 4));
        assert_eq!(passes(Service::AtomicBanks, 4, 0), (32, 1));
    }
}
