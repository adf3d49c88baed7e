//! Counts the warps in a set of lanes.

use crate::{CHUNK, Chunk};

/// Cuts the lanes into aligned runs of one width, which is a power of two up to 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Warps {
    width: u32,
    /// The bit of the last lane of each warp in a chunk.
    tops: u32,
}

/// How many lanes a set has, and how many warps have one of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Occupancy {
    pub lanes: u16,
    pub warps: u16,
}

impl Warps {
    pub const MAX_WIDTH: u32 = 64;

    pub fn new(width: u32) -> Self {
        assert!(width.is_power_of_two() && width <= Self::MAX_WIDTH);
        let ones = u32::MAX >> u32::BITS.saturating_sub(width);
        Self { width, tops: (u32::MAX / ones).rotate_right(1) }
    }

    pub fn width(self) -> u32 {
        self.width
    }

    pub fn occupancy(self, chunks: &[Chunk]) -> Occupancy {
        let lanes: u32 = chunks.iter().map(|chunk| chunk.mask.count_ones()).sum();
        Occupancy { lanes: lanes as u16, warps: self.count(chunks.iter().copied()) as u16 }
    }

    /// How many warps have lanes on both sides. `sides` has a word for each chunk.
    pub fn parted(self, chunks: &[Chunk], sides: &[u32]) -> u32 {
        let side = |flip: u32| {
            let part = move |(chunk, side): (&Chunk, &u32)| Chunk {
                mask: chunk.mask & (side ^ flip),
                ..*chunk
            };
            self.count(chunks.iter().zip(sides).map(part))
        };
        side(0) + side(u32::MAX) - self.count(chunks.iter().copied())
    }

    #[inline(always)]
    fn count(self, chunks: impl Iterator<Item = Chunk>) -> u32 {
        match self.width as usize {
            CHUNK => chunks.map(|chunk| u32::from(chunk.mask != 0)).sum(),
            ..CHUNK => {
                // Adding ones to a warp's lower bits carries into its top bit, if any is set.
                let tops = |lanes: u32| (((lanes & !self.tops) + !self.tops) | lanes) & self.tops;
                chunks.map(|chunk| tops(chunk.mask).count_ones()).sum()
            }
            _ => {
                let bit = |chunk: Chunk| u32::from(chunk.mask != 0) << (chunk.index() / 2);
                chunks.fold(0, |warps, chunk| warps | bit(chunk)).count_ones()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHUNKS: [Chunk; 3] = [
        Chunk { lane: 0, mask: 1 | 1 << 30 | 1 << 31 },
        Chunk { lane: 32, mask: 1 << 15 | 1 << 31 },
        Chunk { lane: 96, mask: 1 },
    ];

    #[test]
    fn a_warp_counts_once() {
        let warps = |width| Warps::new(width).occupancy(&CHUNKS).warps;
        assert_eq!([1, 4, 32, 64].map(warps), [6, 5, 3, 2]);
    }

    #[test]
    fn a_warp_parts_if_it_has_lanes_on_both_sides() {
        let parted = |width| Warps::new(width).parted(&CHUNKS, &[1, u32::MAX, 0]);
        assert_eq!([1, 4, 32, 64].map(parted), [0, 0, 1, 1]);
    }
}
