//! Feeds a [`Meter`]. It counts passes itself, and gathers uniform accesses to tell many at once,
//! so that threaded ops never have to call out.

#![forbid(unsafe_code)]

use oclemu_lanes::{Active, Chunk, MAX_CHUNKS, Occupancy, Warps};
use oclemu_plan::Action;
use smallvec::SmallVec;

use super::compact::Owners;
use crate::machine::Machine;
use crate::memory::CheckedAccess;
use crate::meter::{Meter, Passes, UniformAccess};
use crate::{Access, Execution, Pointer};

const LOG_SIZE: usize = 256;

pub(crate) struct Counters {
    meter: Box<dyn Meter>,
    warps: Warps,
    /// One for each step.
    passes: Vec<Passes>,
    log: [UniformAccess; LOG_SIZE],
    logged: usize,
    /// While lanes are compacted: the lane whose work-item stands in each place.
    pub(super) owners: Option<Box<Owners>>,
}

impl Counters {
    pub fn new(meter: Box<dyn Meter>, execution: &Execution) -> Self {
        let unused =
            UniformAccess { step: 0, occupancy: Occupancy::default(), pointer: Pointer(0) };
        Self {
            meter,
            warps: execution.warps,
            passes: vec![Passes::default(); execution.plan().steps.len()],
            log: [unused; LOG_SIZE],
            logged: 0,
            owners: None,
        }
    }

    pub fn finish(mut self) {
        self.flush();
        self.meter.finish(&self.passes);
    }

    fn occupancy(&self, chunks: &[Chunk]) -> Occupancy {
        match &self.owners {
            None => self.warps.occupancy(chunks),
            Some(owners) => self.warps.occupancy(owners.of(chunks.iter().copied()).chunks()),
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

    /// Returns false if there is no such step: a panic would be a call out of the threaded ops.
    #[inline(always)]
    pub(super) fn try_count(&mut self, step: usize, occupancy: Occupancy) -> bool {
        let Some(passes) = self.passes.get_mut(step) else { return false };
        passes.lanes += u64::from(occupancy.lanes);
        passes.warps += u64::from(occupancy.warps);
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

    pub(super) fn count_pass(&mut self, step: u32, active: &mut Active) {
        self.try_count(step as usize, active.occupancy(|chunks| self.occupancy(chunks)));
    }

    /// Comes before the lanes part.
    pub(super) fn count_parting(&mut self, step: u32, chunks: &[Chunk], taken: &[u32; MAX_CHUNKS]) {
        self.passes[step as usize].warps += u64::from(self.parted(chunks, taken));
    }

    pub(super) fn checked_access(&mut self, access: &CheckedAccess, machine: &mut Machine) {
        let step = machine.running.pc;
        let occupancy = machine.running.active.occupancy(|chunks| self.occupancy(chunks));
        match (access.uniform_offset(), access.inst.memory.action) {
            (Some(offset), Action::Load | Action::Store) => {
                let pointer = Pointer::new(access.allocation.tag, offset);
                while !self.try_log(UniformAccess { step, occupancy, pointer }) {
                    self.flush();
                }
            }
            _ => {
                self.flush();
                self.meter.regular_access(step, &access.regular(machine, occupancy));
            }
        }
    }

    pub(super) fn access(&mut self, step: u32, access: &Access) {
        self.flush();
        self.meter.access(step, access);
    }

    #[inline]
    fn flush(&mut self) {
        if self.logged > 0 {
            self.meter.uniform_accesses(&self.log[..std::mem::take(&mut self.logged)]);
        }
    }
}
