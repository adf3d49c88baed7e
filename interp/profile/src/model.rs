//! The model of a GPU: warps, segments of global memory and banks of local memory.

use std::ops::{AddAssign, Mul};

use serde::{Deserialize, Serialize};

/// Each is a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Model {
    /// Work-items with consecutive linear ids in a group that run in lockstep.
    pub warp: u32,
    /// The bytes of global memory that are fetched together.
    pub segment: u32,
    pub banks: u32,
}

impl Model {
    pub const MAX_WARP: u32 = oclemu_lanes::Warps::MAX_WIDTH;
    pub const MAX_SEGMENT: u32 = 4096;
    pub const MAX_BANKS: u32 = 256;
    /// The bytes that a bank delivers in one pass.
    pub const BANK_WIDTH: u32 = 4;

    /// The size of a segment or a word. Moving an access by a multiple of it keeps its cost.
    #[inline(always)]
    pub(crate) fn unit(&self, service: Service) -> u32 {
        if service == Service::Segments { self.segment } else { Self::BANK_WIDTH }
    }

    #[inline(always)]
    pub(crate) fn cost(&self, service: Service, request: Request) -> Cost {
        let Request { bytes, units, deepest } = request;
        let at_least = |amount: u64, room: u32| (amount + u64::from(room) - 1) >> room.ilog2();
        let (transactions, ideal) = match service {
            Service::Segments => (units, units.min(at_least(bytes, self.segment))),
            Service::Banks | Service::AtomicBanks => (deepest, at_least(units, self.banks)),
        };
        Cost { requests: 1, transactions, ideal }
    }

    /// The cost for a warp whose lanes all load or store the same `size` bytes.
    #[inline(always)]
    pub(crate) fn broadcast_cost(&self, service: Service, offset: u64, size: u64) -> Cost {
        let shift = self.unit(service).trailing_zeros();
        let units = ((offset + size - 1) >> shift) - (offset >> shift) + 1;
        let deepest = ((units - 1) >> self.banks.trailing_zeros()) + 1;
        self.cost(service, Request { bytes: size, units, deepest })
    }
}

impl Default for Model {
    fn default() -> Self {
        Self { warp: 32, segment: 32, banks: 32 }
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

/// What one warp asks for in one access.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    pub bytes: u64,
    /// The segments or words. One that several lanes want counts once, except for atomics.
    pub units: u64,
    /// The most of those words that one bank has.
    pub deepest: u64,
}

/// What accesses cost the warps that made them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cost {
    pub requests: u64,
    pub transactions: u64,
    pub ideal: u64,
}

impl AddAssign for Cost {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        self.transactions += other.transactions;
        self.ideal += other.ideal;
    }
}

impl Mul<u64> for Cost {
    type Output = Self;

    #[inline(always)]
    fn mul(self, times: u64) -> Self {
        let Self { requests, transactions, ideal } = self;
        Self {
            requests: requests * times,
            transactions: transactions * times,
            ideal: ideal * times,
        }
    }
}
