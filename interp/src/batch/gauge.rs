//! Feeds a [`Meter`]. It counts passes itself, and gathers uniform accesses to tell many at once,
//! so that a chain of links never has to call out.

use oclemu_lanes::{Census, Chunk, MAX_CHUNKS, MAX_LANES, Pattern, Warps};
use oclemu_plan::Action;
use smallvec::SmallVec;

use super::compact::Owners;
use super::{Batch, Reach};
use crate::code::MemoryInst;
use crate::meter::{Meter, Passes, RegularAccess, UniformAccess};
use crate::{Access, Execution, Pointer};

const LOG_SIZE: usize = 256;

/// The pattern of lanes that all have one address.
static NO_DISTANCES: [i32; MAX_LANES] = [0; MAX_LANES];
static ALL_ALIKE: [u8; MAX_CHUNKS] = [Pattern::ALIKE; MAX_CHUNKS];

pub(crate) struct Gauge {
    meter: Box<dyn Meter>,
    warps: Warps,
    /// One for each step.
    passes: Vec<Passes>,
    log: [UniformAccess; LOG_SIZE],
    logged: usize,
    /// Rises whenever a pattern's address may have come to mean another register.
    epoch: u64,
    /// While lanes are compacted: the lane whose work-item stands in each place.
    pub(super) owners: Option<Box<Owners>>,
}

impl Gauge {
    pub fn new(meter: Box<dyn Meter>, execution: &Execution) -> Self {
        let unused = UniformAccess { step: 0, census: Census::default(), pointer: Pointer(0) };
        Self {
            meter,
            warps: execution.warps,
            passes: vec![Passes::default(); execution.plan().steps.len()],
            log: [unused; LOG_SIZE],
            logged: 0,
            epoch: 0,
            owners: None,
        }
    }

    pub fn finish(mut self) {
        self.flush();
        self.meter.finish(&self.passes);
    }

    fn census(&self, chunks: &[Chunk]) -> Census {
        match &self.owners {
            None => self.warps.census(chunks),
            Some(owners) => self.warps.census(owners.of(chunks.iter().copied()).chunks()),
        }
    }

    /// How many warps have lanes on both sides of a branch.
    fn parted(&self, chunks: &[Chunk], taken: &[u32; MAX_CHUNKS]) -> u32 {
        let Some(owners) = &self.owners else { return self.warps.parted(chunks, taken) };
        let sides = chunks
            .iter()
            .zip(taken)
            .map(|(chunk, taken)| Chunk { mask: chunk.mask & taken, ..*chunk });
        let (all, taken) = (owners.of(chunks.iter().copied()), owners.of(sides).mask());
        let taken: SmallVec<[u32; MAX_CHUNKS]> =
            all.chunks().iter().map(|chunk| taken.0[chunk.index()]).collect();
        self.warps.parted(all.chunks(), &taken)
    }

    /// Returns false if there is no such step: a panic would be a call out of the chain.
    #[inline(always)]
    pub(super) fn try_count(&mut self, step: usize, census: Census) -> bool {
        let Some(passes) = self.passes.get_mut(step) else { return false };
        passes.lanes += u64::from(census.lanes);
        passes.warps += u64::from(census.warps);
        true
    }

    /// Returns false if the log is full.
    #[inline(always)]
    pub(super) fn try_log(&mut self, access: UniformAccess) -> bool {
        let Some(entry) = self.log.get_mut(self.logged) else { return false };
        *entry = access;
        self.logged += 1;
        true
    }

    #[inline]
    fn flush(&mut self) {
        if self.logged > 0 {
            self.meter.uniform_accesses(&self.log[..std::mem::take(&mut self.logged)]);
        }
    }
}

/// The gauge that a worker lends to the batch that it runs. A clone of the batch has none.
#[derive(Default)]
pub(crate) struct Loan(pub Option<Box<Gauge>>);

impl Clone for Loan {
    fn clone(&self) -> Self {
        Self(None)
    }
}

impl Batch {
    pub(super) fn count_pass(&mut self) {
        if let Some(gauge) = &mut self.gauge.0 {
            let census = self.strand.active.census(|chunks| gauge.census(chunks));
            gauge.try_count(self.strand.pc as usize, census);
        }
    }

    /// Comes before the lanes part.
    #[inline(always)]
    pub(super) fn count_parting(&mut self, step: u32, taken: &[u32; MAX_CHUNKS]) {
        if let Some(gauge) = &mut self.gauge.0 {
            let parted = gauge.parted(self.strand.active.chunks(), taken);
            gauge.passes[step as usize].warps += u64::from(parted);
        }
    }

    #[inline(never)]
    pub(super) fn meter_reach(&mut self, inst: &MemoryInst, reach: &Reach) {
        let Some(gauge) = &mut self.gauge.0 else { return };
        let (step, walk) = (self.strand.pc, &reach.walk);
        let census = self.strand.active.census(|chunks| gauge.census(chunks));
        if walk.pattern.is_null() && matches!(inst.memory.action, Action::Load | Action::Store) {
            let access =
                UniformAccess { step, census, pointer: Pointer::new(reach.tag, walk.start) };
            while !gauge.try_log(access) {
                gauge.flush();
            }
            return;
        }
        let (distances, shapes, version) = if walk.pattern.is_null() {
            (&NO_DISTANCES[..], &ALL_ALIKE, 0)
        } else {
            // SAFETY: the pattern is in the register file, which has this many lanes and which
            // nothing writes while the meter looks.
            unsafe {
                let distances = Pattern::distances(walk.pattern, self.execution.shape.lanes());
                (distances, &(*walk.pattern).shapes, (*walk.pattern).version)
            }
        };
        gauge.epoch += u64::from(std::mem::take(&mut self.has_new_registers));
        gauge.flush();
        let access = RegularAccess {
            tag: reach.tag,
            census,
            chunks: self.strand.active.chunks(),
            start: walk.start,
            scale: walk.scale,
            distances,
            identity: (gauge.epoch, walk.pattern.addr(), version),
            bytes: reach.lowest..reach.end,
            low_bits: reach.low_bits as u64,
            shapes,
            stride: walk.step,
        };
        gauge.meter.regular_access(step, &access);
    }

    pub(super) fn meter_access(&mut self, access: &Access) {
        if let Some(gauge) = &mut self.gauge.0 {
            gauge.flush();
            gauge.meter.access(self.strand.pc, access);
        }
    }
}
