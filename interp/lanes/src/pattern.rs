//! Works out how an index is spread over the lanes, so that an access needs one bounds check.

use oclemu_arith::{Operand, Scalar};

use crate::isa::{Pack, for_each_isa};
use crate::register::{Lanes, lane_bits};
use crate::{CHUNK, Chunk, Isa, MAX_CHUNKS, MAX_LANES, Place};

/// Each lane's index is `pivot + distances[lane]`. A register holds only the lanes that it needs.
#[derive(Clone)]
#[repr(C, align(64))]
pub struct Pattern {
    pub pivot: i64,
    pub min: i32,
    pub max: i32,
    /// The bits that any distance has.
    pub bits: i32,
    /// False if the indices lie too far apart, or the lanes have changed. Then nothing else counts.
    pub valid: bool,
    /// For each chunk, which runs of eight lanes are consecutive (low bits) or all alike (high bits).
    pub shapes: [u8; MAX_CHUNKS],
    /// Zero for the inactive lanes of an active chunk.
    pub distances: Distances,
}

#[derive(Clone)]
#[repr(C, align(64))]
pub struct Distances(pub [i32; MAX_LANES]);

impl Pattern {
    pub const CONSECUTIVE: u8 = 0x0f;
    pub const ALIKE: u8 = 0xf0;

    /// The size of a register that holds the pattern of this many lanes.
    pub const fn size(lanes: usize) -> usize {
        std::mem::offset_of!(Self, distances) + 4 * lanes
    }

    /// # Safety
    /// `pattern` must have this lane.
    #[inline(always)]
    pub unsafe fn distance(pattern: *const Self, lane: usize) -> i64 {
        // SAFETY: by the caller's promise.
        unsafe { (&raw const (*pattern).distances).cast::<i32>().add(lane).read().into() }
    }
}

/// `(file, varying index, unit, chunks, pattern)`, with at least one chunk.
pub type AnalyzeLoop = unsafe fn(*mut u8, Place, u32, &[Chunk], *mut Pattern);

pub fn analyze_loop(isa: Isa, index: Scalar) -> AnalyzeLoop {
    for_each_isa!(fn select<T: Index> = analyze(file: *mut u8, index: Place, unit: u32, chunks: &[Chunk], pattern: *mut Pattern));
    match index {
        Scalar::I32 => select::<i32>(isa),
        Scalar::U32 => select::<u32>(isa),
        _ => select::<i64>(isa),
    }
}

trait Index: Operand + Into<i64> {
    /// The distance from `pivot`, and bits that are zero if it is exact.
    fn distance(self, pivot: Self) -> (i32, i32);

    /// Whether the distances from `min` to `max` are exact after all.
    fn holds(pivot: Self, min: i32, max: i32) -> bool;
}

macro_rules! narrow_indices {
    ($($ty:ty),*) => {$(
        impl Index for $ty {
            #[inline(always)]
            fn distance(self, pivot: Self) -> (i32, i32) {
                (self.wrapping_sub(pivot) as i32, 0)
            }

            /// A distance that wrapped leads out of the type's range.
            #[inline(always)]
            fn holds(pivot: Self, min: i32, max: i32) -> bool {
                [min, max].iter().all(|&distance| Self::try_from(i64::from(pivot) + i64::from(distance)).is_ok())
            }
        }
    )*};
}

narrow_indices!(i32, u32);

impl Index for i64 {
    #[inline(always)]
    fn distance(self, pivot: Self) -> (i32, i32) {
        let distance = self.wrapping_sub(pivot);
        (distance as i32, (distance >> 32) as i32 ^ (distance as i32 >> 31))
    }

    #[inline(always)]
    fn holds(_: Self, _: i32, _: i32) -> bool {
        true
    }
}

#[inline(always)]
unsafe fn analyze<P: Pack, T: Index>(
    file: *mut u8,
    index: Place,
    unit: u32,
    chunks: &[Chunk],
    pattern: *mut Pattern,
) {
    let index = Lanes::<T>::varying(file, index);
    let steps: [i32; 8] = std::array::from_fn(|lane| lane as i32 * unit as i32);
    let (mut min, mut max, mut bits, mut lost) = ([0; 8], [0; 8], [0; 8], [0; 8]);
    // SAFETY: the index, the pattern and the chunks are in the file.
    unsafe {
        let pivot = index.at(chunks[0]).get(chunks[0].mask.trailing_zeros() as usize);
        for &chunk in chunks {
            let index = index.at(chunk);
            let (mut distances, mut losses) = ([0; CHUNK], [0; CHUNK]);
            for lane in 0..CHUNK {
                let (distance, loss) = index.get(lane).distance(pivot);
                distances[lane] = distance & lane_bits(chunk.mask, lane);
                losses[lane] = loss & lane_bits(chunk.mask, lane);
            }
            let (mut consecutive, mut alike) = ([0; CHUNK], [0; CHUNK]);
            for first in [0, 8, 16, 24] {
                for lane in 0..8 {
                    let distance = distances[first + lane];
                    min[lane] = min[lane].min(distance);
                    max[lane] = max[lane].max(distance);
                    bits[lane] |= distance;
                    lost[lane] |= losses[first + lane];
                    let step = distance.wrapping_sub(distances[first]);
                    consecutive[first + lane] = -i32::from(step == steps[lane]);
                    alike[first + lane] = -i32::from(step == 0);
                }
            }
            (*pattern).shapes[chunk.index()] =
                full_bytes(P::pack(&consecutive)) | full_bytes(P::pack(&alike)) << 4;
            (&raw mut (*pattern).distances)
                .cast::<[i32; CHUNK]>()
                .add(chunk.index())
                .write(distances);
        }
        let (min, max) = (min.into_iter().fold(0, i32::min), max.into_iter().fold(0, i32::max));
        (*pattern).pivot = pivot.into();
        (*pattern).min = min;
        (*pattern).max = max;
        (*pattern).bits = bits.into_iter().fold(0, |all, bits| all | bits);
        (*pattern).valid =
            lost == [0; 8] && T::holds(pivot, min, max) && max.checked_sub(min).is_some();
    }
}

/// A bit for each byte of `word` that is all ones.
#[inline(always)]
fn full_bytes(word: u32) -> u8 {
    let tops = ((word & 0x7f7f_7f7f) + 0x0101_0101) & word & 0x8080_8080;
    (tops.wrapping_mul(0x0020_4081) >> 28) as u8
}
