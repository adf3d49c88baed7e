//! Finds the lanes of each warp that touch different cells of memory, and those that meet in a bank.

use crate::eight::Eight;
use crate::isa::{Pack, for_each_isa};
use crate::{CHUNK, Chunk, Isa, MAX_CHUNKS, MAX_LANES, Warps};

/// Lanes look back this far for an equal cell, eight at a time.
const MARGIN: usize = CHUNK + 8;

/// A lane's cell is `(start + distance * scale) >> shift`.
#[derive(Clone, Copy, Debug)]
pub struct CellMap {
    pub start: i32,
    pub scale: i32,
    pub shift: u32,
}

/// The cell of each lane, with the number of its warp in the top bits, so that no two warps near
/// each other share one. An inactive lane repeats the lane before it, or has -1 at a chunk's start.
pub struct Cells {
    isa: Isa,
    warps: Warps,
    cells: Box<[i32; MARGIN + MAX_LANES]>,
    /// Those top bits.
    tags: Box<[i32; MAX_LANES]>,
    banks: Box<[BankRow; MAX_CHUNKS]>,
    depths: Box<[i32; MAX_LANES]>,
}

/// 32 bytes of -1, then a byte for each lane of a chunk: its bank if it is served, or else -1.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct BankRow([[i32; 8]; 2]);

type Window = [i32; MARGIN + CHUNK];

#[inline(always)]
fn eight<E: Eight>(cells: &[i32], at: usize) -> E {
    E::new(*cells[at..].first_chunk().expect("eight lanes follow"))
}

/// What sets the lanes of a chunk apart.
#[derive(Clone, Copy, Debug, Default)]
pub struct Distinct {
    /// The active lanes whose cell no earlier lane of their warp has.
    pub firsts: u32,
    /// If so, no cell lies below an earlier one of its warp.
    pub is_sorted: bool,
}

impl Cells {
    /// Every cell must lie below this.
    pub const LIMIT: u64 = 1 << Self::WARP_SHIFT;
    const WARP_SHIFT: u32 = 25;

    pub fn new(isa: Isa, warps: Warps) -> Self {
        Self {
            // AVX-512 would compare into mask registers, which takes twice as long.
            isa: isa.below_avx512(),
            warps,
            cells: Box::new([-1; MARGIN + MAX_LANES]),
            tags: Box::new(std::array::from_fn(|lane| {
                ((lane as u32 / warps.width() % 64) << Self::WARP_SHIFT) as i32
            })),
            banks: Box::new([BankRow([[-1; 8]; 2]); MAX_CHUNKS]),
            depths: Box::new([0; MAX_LANES]),
        }
    }

    pub fn fill(&mut self, chunks: &[Chunk], distances: &[i32], map: CellMap) {
        for_each_isa!(fn select<> = fill(cells: &mut Cells, chunks: &[Chunk], distances: &[i32], map: CellMap));
        // SAFETY: the loop asks for nothing but the instruction set.
        unsafe { select(self.isa)(self, chunks, distances, map) }
    }

    /// Takes the chunks that were filled, and gives an entry for each.
    pub fn find_distinct(&self, chunks: &[Chunk], found: &mut [Distinct; MAX_CHUNKS]) {
        for_each_isa!(fn select<> = find_distinct(cells: &Cells, chunks: &[Chunk], found: &mut [Distinct; MAX_CHUNKS]));
        // SAFETY: as in `fill`.
        unsafe { select(self.isa)(self, chunks, found) }
    }

    /// For each lane of these chunks, one more than the earlier served lanes of its warp whose cell
    /// is in the same one of `banks`; zero if it is not served itself. The cells are used up.
    pub fn find_depths(
        &mut self,
        chunks: &[Chunk],
        served: &[Distinct; MAX_CHUNKS],
        banks: u32,
    ) -> &[i32] {
        for_each_isa!(fn select<> = find_depths(cells: &mut Cells, chunks: &[Chunk], served: &[Distinct; MAX_CHUNKS], banks: u32));
        // SAFETY: as in `fill`.
        unsafe { select(self.isa)(self, chunks, served, banks) };
        &self.depths[..]
    }

    /// A chunk's cells, after those that its lanes may look back at.
    #[inline(always)]
    fn window(&self, chunk: Chunk) -> &Window {
        self.cells[chunk.lane as usize..].first_chunk().expect("the chunk is one of a batch")
    }

    /// Folds each lane of a chunk with the earlier lanes of its warp, given as
    /// all ones where they have its cell.
    #[inline(always)]
    fn look_back<E: Eight>(&self, chunk: Chunk, fold: impl Fn(E, E) -> E) -> [E; 4] {
        let (window, earlier) =
            (self.window(chunk), CHUNK * usize::from(self.is_second_half(chunk)));
        match self.warps.width() as usize {
            // With constants, the usual width gets straight code.
            CHUNK => Self::fold_window(window, CHUNK, 0, fold),
            width => Self::fold_window(window, width, earlier, fold),
        }
    }

    /// The warp has `earlier` lanes before the chunk.
    #[inline(always)]
    fn fold_window<E: Eight>(
        window: &Window,
        width: usize,
        earlier: usize,
        fold: impl Fn(E, E) -> E,
    ) -> [E; 4] {
        let mut sums = [E::all(0); 4];
        for (sum, lane) in sums.iter_mut().zip([0, 8, 16, 24]) {
            let cells: E = eight(window, MARGIN + lane);
            // Eight steps at a time. Those that go too far meet other warps, which never match.
            for round in 0..width.min(earlier + lane + 8).div_ceil(8) {
                let before: &[i32; 15] =
                    window[MARGIN + lane - 8 * (round + 1)..].first_chunk().expect("it is as long");
                for back in 0..8 {
                    *sum = fold(*sum, cells.same(eight(before, back)));
                }
            }
        }
        sums
    }

    /// Whether a warp starts in the chunk before this one.
    #[inline(always)]
    fn is_second_half(&self, chunk: Chunk) -> bool {
        chunk.lane & (self.warps.width() - 1) != 0
    }
}

#[inline(always)]
unsafe fn fill<P: Pack>(this: &mut Cells, chunks: &[Chunk], distances: &[i32], map: CellMap) {
    let [start, scale] = [P::Eight::all(map.start), P::Eight::all(map.scale)];
    let mut end = 0;
    for &chunk in chunks {
        let first = chunk.lane as usize;
        if this.is_second_half(chunk) && end != first {
            this.cells[MARGIN + first - CHUNK..][..CHUNK].fill(-1);
        }
        end = first + CHUNK;
        let (distances, tags) = (&distances[first..][..CHUNK], &this.tags[first..][..CHUNK]);
        let cells = this.cells[MARGIN + first..][..CHUNK].as_chunks_mut().0;
        let mut latest = P::Eight::all(-1);
        for (lane, cells) in (0..).step_by(8).zip(cells) {
            let offset = eight::<P::Eight>(distances, lane).mul(scale).add(start);
            let own = offset.shift_right(map.shift).or(eight(tags, lane));
            latest = match chunk.mask {
                u32::MAX => own,
                mask => own.fill_gaps((mask >> lane) as u8, latest),
            };
            *cells = latest.lanes();
        }
    }
}

#[inline(always)]
unsafe fn find_distinct<P: Pack>(
    this: &Cells,
    chunks: &[Chunk],
    found: &mut [Distinct; MAX_CHUNKS],
) {
    let mut sorted_end = 0;
    for (&chunk, found) in chunks.iter().zip(found) {
        let is_second_half = this.is_second_half(chunk);
        if (!is_second_half || sorted_end == chunk.lane)
            && let Some(rises) = rises::<P::Eight>(this.window(chunk), is_second_half)
        {
            sorted_end = chunk.lane + CHUNK as u32;
            *found = Distinct { firsts: chunk.mask & rises, is_sorted: true };
            continue;
        }
        let mut repeats = 0;
        for (eighth, sum) in this.look_back(chunk, P::Eight::add).into_iter().enumerate() {
            repeats |= sum.bits() << (8 * eighth);
        }
        *found = Distinct { firsts: chunk.mask & !repeats, is_sorted: false };
    }
}

/// The lanes of a chunk whose cell lies above that of the lane before, unless one lies below.
#[inline(always)]
fn rises<E: Eight>(window: &Window, is_second_half: bool) -> Option<u32> {
    let starts = u32::from(!is_second_half);
    let mut rises = starts;
    for lane in [0, 8, 16, 24] {
        let (cells, before): (E, E) =
            (eight(window, MARGIN + lane), eight(window, MARGIN + lane - 1));
        if before.above(cells).bits() << lane & !starts != 0 {
            return None;
        }
        rises |= cells.above(before).bits() << lane;
    }
    Some(rises)
}

#[inline(always)]
unsafe fn find_depths<P: Pack>(
    this: &mut Cells,
    chunks: &[Chunk],
    served: &[Distinct; MAX_CHUNKS],
    banks: u32,
) {
    if this.warps.width() as usize == CHUNK && i8::try_from(banks - 1).is_ok() {
        return find_depths_in_bytes::<P::Eight>(this, chunks, served, banks);
    }
    let kept = P::Eight::all((banks as i32 - 1) | -1 << Cells::WARP_SHIFT);
    for (&chunk, served) in chunks.iter().zip(served) {
        let cells = &mut this.cells[MARGIN + chunk.lane as usize..][..CHUNK];
        for (eighth, cells) in cells.as_chunks_mut().0.iter_mut().enumerate() {
            let unserved = P::Eight::from_bits(!served.firsts >> (8 * eighth));
            *cells = P::Eight::new(*cells).and(kept).or(unserved).lanes();
        }
    }
    for (&chunk, served) in chunks.iter().zip(served) {
        let earlier = this.look_back(chunk, P::Eight::sub);
        let depths = this.depths[chunk.lane as usize..][..CHUNK].as_chunks_mut().0;
        for (eighth, (depths, earlier)) in depths.iter_mut().zip(earlier).enumerate() {
            let is_served = P::Eight::from_bits(served.firsts >> (8 * eighth));
            *depths = earlier.add(P::Eight::all(1)).and(is_served).lanes();
        }
    }
}

/// Where each chunk is one warp, all its banks fit one vector of bytes.
#[inline(always)]
fn find_depths_in_bytes<E: Eight>(
    this: &mut Cells,
    chunks: &[Chunk],
    served: &[Distinct],
    banks: u32,
) {
    let mut crowded = 0u32;
    for (&chunk, served) in chunks.iter().zip(served) {
        let cells = &this.cells[MARGIN + chunk.lane as usize..][..CHUNK];
        let depths = this.depths[chunk.lane as usize..][..CHUNK].as_chunks_mut().0;
        let mut row = [E::all(0); 4];
        for (eighth, (row, depths)) in row.iter_mut().zip(depths).enumerate() {
            let unserved = E::from_bits(!served.firsts >> (8 * eighth));
            *depths = unserved.add(E::all(1)).lanes();
            *row = eight::<E>(cells, 8 * eighth).and(E::all(banks as i32 - 1)).or(unserved);
        }
        // Sorted cells that span fewer than the banks all have their own.
        let lowest = cells[chunk.mask.trailing_zeros() as usize % CHUNK];
        if !served.is_sorted || cells[CHUNK - 1] - lowest >= banks as i32 {
            crowded |= 1 << chunk.index();
            this.banks[chunk.index()].0[1] = E::narrow(row).lanes();
        }
    }
    while crowded != 0 {
        let index = crowded.trailing_zeros() as usize;
        crowded &= crowded - 1;
        let row: &[u8; 2 * CHUNK] = bytemuck::cast_ref(&this.banks[index].0);
        let (own, mut counts) = (E::new(this.banks[index].0[1]), E::all(0));
        for round in 0..4 {
            let before: &[u8; CHUNK + 7] =
                row[1 + 8 * round..].first_chunk().expect("it is as long");
            for start in 0..8 {
                let earlier = E::new(bytemuck::pod_read_unaligned(&before[start..start + CHUNK]));
                counts = counts.add(own.same_bytes(earlier));
            }
        }
        let counts: [u8; CHUNK] = bytemuck::cast(counts.lanes());
        for (depth, count) in this.depths[index * CHUNK..][..CHUNK].iter_mut().zip(counts) {
            *depth = -*depth & i32::from(count);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Active, Mask};

    #[test]
    fn firsts_and_depths_are_those_of_a_plain_search() {
        let mut rng = fastrand::Rng::with_seed(1);
        let widths = [1, 2, 4, 8, 16, 32, 64];
        for (isa, width) in Isa::available().into_iter().flat_map(|isa| widths.map(|it| (isa, it)))
        {
            let mut cells = Cells::new(isa, Warps::new(width));
            for _ in 0..100 {
                let spread = 1 << rng.u32(..10);
                let mut distances: Vec<_> = (0..160).map(|_| rng.i32(-spread..spread)).collect();
                distances[..rng.usize(..=160)].sort();
                for (lane, distance) in
                    (0..).zip(&mut distances[..rng.usize(..=160) * rng.usize(..2)])
                {
                    *distance = 3 * lane;
                }
                let mut mask = Mask::EMPTY;
                let part = u32::MAX >> rng.u32(..32);
                mask.0[..5].fill_with(|| [0, rng.u32(..), part, !part, !0, !0][rng.usize(..6)]);
                let mut active = Active::default();
                // What an inactive lane holds does not count.
                for lane in (0..160).filter(|&lane| !mask.has(lane) && spread < 16) {
                    distances[lane] = rng.i32(..);
                }
                active.set(&mask, 5);

                let mut found = [Distinct::default(); MAX_CHUNKS];
                cells.fill(
                    active.chunks(),
                    &distances,
                    CellMap { start: 8192, scale: 12, shift: 5 },
                );
                cells.find_distinct(active.chunks(), &mut found);

                let cell = |lane: usize| (8192 + distances[lane] * 12) >> 5;
                let is_first = |&lane: &usize| {
                    let mut earlier = lane - lane % width as usize..lane;
                    earlier.all(|other| !mask.has(other) || cell(other) != cell(lane))
                };
                let firsts = active.chunks().iter().zip(found);
                let firsts =
                    firsts.flat_map(|(chunk, it)| Chunk { mask: it.firsts, ..*chunk }.lanes());
                assert_eq!(Vec::from_iter(firsts), Vec::from_iter(mask.lanes().filter(is_first)));

                let banks = 1 << rng.u32(..10);
                let depths = cells.find_depths(active.chunks(), &found, banks as u32);
                for lane in mask.lanes() {
                    let warp =
                        (lane - lane % width as usize..=lane).filter(|&other| mask.has(other));
                    let rivals = warp
                        .filter(is_first)
                        .filter(|&other| (cell(other) - cell(lane)) % banks == 0);
                    assert_eq!(
                        depths[lane] as usize,
                        if is_first(&lane) { rivals.count() } else { 0 }
                    );
                }
            }
        }
    }
}
