//! Hooks for counting a launch at full speed. They see the optimised plan, and cannot pause it.
//!
//! Accesses come in the order in which they happen, before memory changes or soon after, and only
//! for the lanes that are in bounds. Offsets count from the start of the allocation.

use std::ops::Range;

use oclemu_lanes::{Chunk, MAX_CHUNKS, Occupancy, Pattern};
use oclemu_race::Run;

use crate::{Access, Pointer, Tag};

/// Counts what one thread runs. A step is named by its index in the plan.
pub trait Meter: Send {
    /// Loads and stores in which all active lanes have one address.
    fn uniform_accesses(&mut self, accesses: &[UniformAccess]);

    fn regular_access(&mut self, step: u32, access: &RegularAccess);

    /// Any other access: a faulty step, an image or an asynchronous copy.
    fn access(&mut self, step: u32, access: &Access);

    /// Takes the passes over each step.
    fn finish(self: Box<Self>, passes: &[Passes]);
}

/// How often lanes and warps ran a `Count` step, and how often a `Branch` parted a warp.
#[derive(Clone, Copy, Debug, Default)]
pub struct Passes {
    pub lanes: u64,
    pub warps: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct UniformAccess {
    pub step: u32,
    pub occupancy: Occupancy,
    pub pointer: Pointer,
}

/// An access to one allocation, at `start + distances[lane] * scale` for each active lane.
#[derive(Clone, Debug)]
pub struct RegularAccess<'a> {
    pub tag: Tag,
    pub occupancy: Occupancy,
    pub chunks: &'a [Chunk],
    pub start: i64,
    pub scale: i64,
    /// One for each lane of the batch.
    pub distances: &'a [i32],
    /// Two accesses with the same identity have the same distances.
    pub identity: (u64, usize, u64),
    /// No lane touches a byte outside these.
    pub bytes: Range<u64>,
    /// No lane's offset is less aligned than this.
    pub(crate) low_bits: u64,
    /// As in a [`Pattern`].
    pub shapes: &'a [u8; MAX_CHUNKS],
    /// The bytes between lanes that the shapes call consecutive.
    pub stride: i64,
}

impl RegularAccess<'_> {
    /// Whether `size` is a power of two, and every lane's offset is a multiple of it.
    #[inline(always)]
    pub fn is_aligned(&self, size: u32) -> bool {
        size.is_power_of_two() && self.low_bits & u64::from(size - 1) == 0
    }

    /// The active lanes in order, eight at a time where their offsets have a constant step.
    pub fn runs(&self, runs: &mut Vec<Run>) {
        let offset =
            |lane: usize| (self.start + i64::from(self.distances[lane]) * self.scale) as u64;
        runs.clear();
        for &chunk in self.chunks {
            let (shape, stride) = (self.shapes[chunk.index()], self.stride.try_into().ok());
            for (part, stride) in Pattern::eighths(chunk, shape, stride) {
                if let (Some(stride), 0xff) = (stride, part.mask) {
                    runs.push(Run {
                        lane: part.lane,
                        count: 8,
                        offset: offset(part.lane as usize),
                        stride,
                    });
                } else {
                    runs.extend(part.lanes().map(|lane| Run::single(lane as u32, offset(lane))));
                }
            }
        }
    }
}
