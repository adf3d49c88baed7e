//! Works out how an index is spread over the lanes, so that an access needs one bounds check.

use oclemu_arith::{Operand, Scalar};

use crate::eight::Eight;
use crate::isa::{Pack, for_each_isa};
use crate::register::Lanes;
use crate::{CHUNK, Chunk, Isa, MAX_CHUNKS, MAX_LANES, Reg};

/// Each lane's index is `pivot + distances[lane]`, wrapping at the index's width. A register holds
/// only the lanes that it needs.
#[derive(Clone)]
#[repr(C, align(64))]
pub struct Pattern {
    pub pivot: i64,
    /// Rises each time that the pattern is worked out.
    pub version: u64,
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

    /// The index at the pivot once `addend` is added in the type `index`, unless the pattern is void
    /// or some lane's index wraps around.
    ///
    /// # Safety
    /// `pattern` must point to a pattern.
    #[inline(always)]
    pub unsafe fn shifted_pivot(pattern: *const Self, addend: u64, index: Scalar) -> Option<i64> {
        // SAFETY: by the caller's promise.
        let (valid, pivot, min, max) =
            unsafe { ((*pattern).valid, (*pattern).pivot, (*pattern).min, (*pattern).max) };
        let sum = pivot.wrapping_add_unsigned(addend);
        let (pivot, lowest, highest) = match index {
            Scalar::I32 => ((sum as i32).into(), i32::MIN.into(), i32::MAX.into()),
            Scalar::U32 => ((sum as u32).into(), 0, u32::MAX.into()),
            _ => return valid.then_some(sum),
        };
        (valid && pivot + i64::from(min) >= lowest && pivot + i64::from(max) <= highest)
            .then_some(pivot)
    }

    /// Each run of eight lanes in a chunk, with the bytes between its lanes if that is constant.
    /// Lanes that `shape` calls consecutive are `stride` apart.
    #[inline(always)]
    pub fn eighths(
        chunk: Chunk,
        shape: u8,
        stride: Option<u32>,
    ) -> impl Iterator<Item = (Chunk, Option<u32>)> {
        (0..4).map(move |eighth| {
            let part =
                Chunk { lane: chunk.lane + 8 * eighth, mask: chunk.mask >> (8 * eighth) & 0xff };
            let is_alike = shape >> (4 + eighth) & 1 != 0;
            (part, if is_alike { Some(0) } else { stride.filter(|_| shape >> eighth & 1 != 0) })
        })
    }

    /// # Safety
    /// `pattern` must have this many lanes, and stay as it is while they are borrowed.
    #[inline(always)]
    pub unsafe fn distances<'a>(pattern: *const Self, lanes: usize) -> &'a [i32] {
        // SAFETY: by the caller's promise.
        unsafe { std::slice::from_raw_parts((&raw const (*pattern).distances).cast(), lanes) }
    }

    /// # Safety
    /// `pattern` must have this lane.
    #[inline(always)]
    pub unsafe fn distance(pattern: *const Self, lane: usize) -> i64 {
        // SAFETY: by the caller's promise.
        unsafe { (&raw const (*pattern).distances).cast::<i32>().add(lane).read().into() }
    }
}

/// Replaces `packed` with the distances of the lanes of these chunks, in their order.
pub fn pack_distances(isa: Isa, chunks: &[Chunk], distances: &[i32], packed: &mut Vec<i32>) {
    for_each_isa!(fn select<> = pack(chunks: &[Chunk], distances: &[i32], packed: &mut Vec<i32>));
    // SAFETY: the loop asks for nothing but the instruction set.
    unsafe { select(isa)(chunks, distances, packed) }
}

#[inline(always)]
unsafe fn pack<P: Pack>(chunks: &[Chunk], distances: &[i32], packed: &mut Vec<i32>) {
    packed.resize(chunks.len() * CHUNK, 0);
    let (room, mut count) = (&mut packed[..], 0);
    for chunk in chunks {
        let distances = &distances[chunk.lane as usize..][..CHUNK];
        if chunk.mask == u32::MAX {
            room[count..][..CHUNK].copy_from_slice(distances);
            count += CHUNK;
            continue;
        }
        for (&eighth, bits) in distances.as_chunks().0.iter().zip(chunk.mask.to_le_bytes()) {
            room[count..][..8].copy_from_slice(&P::Eight::new(eighth).close_gaps(bits).lanes());
            count += bits.count_ones() as usize;
        }
    }
    packed.truncate(count);
}

/// `(file, varying index, unit, chunks, pattern)`, with at least one chunk.
pub type AnalyzeLoop = unsafe fn(*mut u8, Reg, u32, &[Chunk], *mut Pattern);

pub fn analyze_loop(isa: Isa, index: Scalar) -> AnalyzeLoop {
    for_each_isa!(fn select<T: Operand> = analyze(file: *mut u8, index: Reg, unit: u32, chunks: &[Chunk], pattern: *mut Pattern));
    if index.bytes() == 8 { select::<u64>(isa) } else { select::<u32>(isa) }
}

#[inline(always)]
unsafe fn analyze<P: Pack, T: Operand>(
    file: *mut u8,
    index: Reg,
    unit: u32,
    chunks: &[Chunk],
    pattern: *mut Pattern,
) {
    let zero = P::Eight::all(0);
    let steps = P::Eight::new(std::array::from_fn(|lane| lane as i32 * unit as i32));
    let (mut min, mut max, mut bits, mut lost) = (zero, zero, zero, zero);
    // SAFETY: the index, the pattern and the chunks are in the file.
    unsafe {
        let pivot = Lanes::<T>::varying(file, index)
            .at(chunks[0])
            .get(chunks[0].mask.trailing_zeros() as usize)
            .to_raw() as i64;
        let (indices, distances) =
            (file.add(index.offset()), (&raw mut (*pattern).distances).cast::<[i32; 8]>());
        for &chunk in chunks {
            let mut shape = 0;
            for eighth in 0..4 {
                let (at, active) = (
                    chunk.lane as usize / 8 + eighth,
                    P::Eight::from_bits(chunk.mask >> (8 * eighth)),
                );
                let distance = active.and(if size_of::<T>() == 8 {
                    let (low, high) =
                        P::Eight::halves(indices.cast::<[i64; 8]>().add(at).read(), pivot);
                    lost = lost.or(high.sub(low.signs()).and(active));
                    low
                } else {
                    P::Eight::new(indices.cast::<[i32; 8]>().add(at).read())
                        .sub(P::Eight::all(pivot as i32))
                });
                distances.add(at).write(distance.lanes());
                (min, max, bits) = (min.min(distance), max.max(distance), bits.or(distance));
                let rise = distance.sub(distance.first());
                shape |=
                    (u8::from(rise.equals(steps)) | u8::from(rise.equals(zero)) << 4) << eighth;
            }
            (*pattern).shapes[chunk.index()] = shape;
        }
        let (min, max) =
            (min.lanes().into_iter().fold(0, i32::min), max.lanes().into_iter().fold(0, i32::max));
        (*pattern).pivot = pivot;
        (*pattern).version = (*pattern).version.wrapping_add(1);
        (*pattern).min = min;
        (*pattern).max = max;
        (*pattern).bits = bits.lanes().into_iter().fold(0, |all, bits| all | bits);
        (*pattern).valid = lost.equals(zero) && max.checked_sub(min).is_some();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packed_distances_are_those_of_the_active_lanes() {
        let distances = Vec::from_iter(-50..50);
        for isa in Isa::available() {
            let mut packed = Vec::new();
            for bits in 1..=255 {
                let mask = u32::from_le_bytes([bits, !bits, bits / 3, bits]);
                let chunks = [Chunk { lane: 0, mask }, Chunk { lane: 64, mask: u32::MAX }];
                pack_distances(isa, &chunks, &distances, &mut packed);
                let lanes = chunks.iter().flat_map(|chunk| chunk.lanes());
                assert_eq!(packed, Vec::from_iter(lanes.map(|lane| distances[lane])));
            }
        }
    }
}
