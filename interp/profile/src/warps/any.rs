//! The cost of any access, from a list of the segments or words that each warp touches.

use std::ops::Range;

use oclemu_interp::Run;

use crate::Model;
use crate::model::{Cost, Request, Service};

/// The segments or words that one warp touches, in buckets; for words, a bucket is a bank.
pub(super) struct Units {
    /// For each bucket, how many units it holds, and the index of the latest plus one.
    buckets: Vec<(u32, u32)>,
    /// Each with the index plus one of the previous in its bucket.
    units: Vec<(u64, u32)>,
    deepest: u32,
    bytes: u64,
    /// The offset of the warp's first lane, and whether any lane has another.
    first: Option<u64>,
    is_spread: bool,
}

impl Units {
    pub fn new(banks: u32) -> Self {
        let buckets = vec![(0, 0); banks as usize];
        Self { buckets, units: Vec::new(), deepest: 0, bytes: 0, first: None, is_spread: false }
    }

    pub fn cost(&mut self, model: &Model, service: Service, size: u32, runs: &[Run]) -> Cost {
        let (mut cost, mut warp_end) = (Cost::default(), 0);
        for run in runs {
            let mut done = 0;
            while done < run.count {
                if run.lane + done >= warp_end {
                    cost += self.close(model, service, size);
                    warp_end = ((run.lane + done) | (model.warp - 1)) + 1;
                }
                let part = done..run.count.min(warp_end - run.lane);
                done = part.end;
                self.add_lanes(model, service, size, run, part);
            }
        }
        cost += self.close(model, service, size);
        cost
    }

    #[inline]
    fn add_lanes(
        &mut self,
        model: &Model,
        service: Service,
        size: u32,
        run: &Run,
        part: Range<u32>,
    ) {
        self.bytes += part.len() as u64 * u64::from(size);
        let (shift, distinct) = (model.unit(service).ilog2(), service != Service::AtomicBanks);
        let offset = |index: u32| run.offset + u64::from(index) * u64::from(run.stride);
        let ends = [offset(part.start), offset(part.end - 1)];
        self.is_spread |= ends != [*self.first.get_or_insert(ends[0]); 2];
        let mut add = |first: u32, last: u32| {
            for unit in offset(first) >> shift..=(offset(last) + u64::from(size) - 1) >> shift {
                self.add(unit, distinct);
            }
        };
        if run.stride <= size && distinct {
            add(part.start, part.end - 1);
        } else {
            part.for_each(|index| add(index, index));
        }
    }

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

    /// Ends a warp's request.
    fn close(&mut self, model: &Model, service: Service, size: u32) -> Cost {
        if self.units.is_empty() {
            return Cost::default();
        }
        let (units, deepest) = (self.units.len() as u64, self.deepest.into());
        let bytes = if self.is_spread { self.bytes } else { size.into() };
        let cost = model.cost(service, Request { bytes, units, deepest });
        self.buckets.fill((0, 0));
        self.units.clear();
        (self.deepest, self.bytes, self.first, self.is_spread) = (0, 0, None, false);
        cost
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lanes_with_one_address_ask_for_its_bytes_once() {
        let (model, lanes) =
            (Model::default(), Vec::from_iter((0..32).map(|lane| Run::single(lane, 24))));
        let cost = Cost { requests: 1, transactions: 2, ideal: 1 };
        assert_eq!(Units::new(32).cost(&model, Service::Segments, 16, &lanes), cost);
        assert_eq!(model.broadcast_cost(Service::Segments, 24, 16), cost);
    }

    #[test]
    fn a_bank_serves_one_word_in_each_pass() {
        let passes = |service, size, stride| {
            let run = Run { lane: 0, count: 32, offset: 0, stride };
            let cost = Units::new(32).cost(&Model::default(), service, size, &[run]);
            (cost.transactions, cost.ideal)
        };
        assert_eq!(passes(Service::Banks, 4, 0), (1, 1));
        assert_eq!(passes(Service::Banks, 4, 8), (2, 1));
        assert_eq!(passes(Service::Banks, 4, 12), (1, 1));
        assert_eq!(passes(Service::Banks, 16, 16), (4, 4));
        assert_eq!(passes(Service::AtomicBanks, 4, 0), (32, 1));
    }
}
