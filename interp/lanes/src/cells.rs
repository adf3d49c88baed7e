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
/// each other share one. Inactive lanes have -1.
pub struct Cells {
    isa: Isa,
    warps: Warps,
    cells: Box<[i32; MARGIN + MAX_LANES]>,
    depths: Box<[i32; MAX_LANES]>,
}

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
    /// Whether all lanes are active, and no cell lies below an earlier one of its warp.
    pub is_sorted: bool,
}

impl Cells {
    /// Every cell must lie below this.
    pub const LIMIT: u64 = 1 << Self::WARP_SHIFT;
    const WARP_SHIFT: u32 = 25;

    pub fn new(isa: Isa, warps: Warps) -> Self {
        Self {
            isa,
            warps,
            cells: Box::new([-1; MARGIN + MAX_LANES]),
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
        let (window, width) = (self.window(chunk), self.warps.width() as usize);
        let earlier = if self.is_second_half(chunk) { CHUNK } else { 0 };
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
        !chunk.lane.is_multiple_of(self.warps.width())
    }
}

#[inline(always)]
unsafe fn fill<P: Pack>(this: &mut Cells, chunks: &[Chunk], distances: &[i32], map: CellMap) {
    let [start, scale] = [P::Eight::all(map.start), P::Eight::all(map.scale)];
    let (offsets, warp_shift) =
        (P::Eight::new([0, 1, 2, 3, 4, 5, 6, 7]), this.warps.width().ilog2());
    let mut end = 0;
    for &chunk in chunks {
        let first = chunk.lane as usize;
        if this.is_second_half(chunk) && end != first {
            this.cells[MARGIN + first - CHUNK..][..CHUNK].fill(-1);
        }
        end = first + CHUNK;
        let distances = distances[first..][..CHUNK].as_chunks().0;
        let cells = this.cells[MARGIN + first..][..CHUNK].as_chunks_mut().0;
        for (lane, (cells, &distances)) in (0..).step_by(8).zip(cells.iter_mut().zip(distances)) {
            let cell = P::Eight::new(distances).mul(scale).add(start).shift_right(map.shift);
            let warp =
                P::Eight::all((chunk.lane + lane) as i32).add(offsets).shift_right(warp_shift);
            let warp = warp.and(P::Eight::all(63)).shift_left(Cells::WARP_SHIFT);
            *cells = cell.or(warp).or(P::Eight::from_bits(!chunk.mask >> lane)).lanes();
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
        let (window, continues) = (this.window(chunk), this.is_second_half(chunk));
        let (mut rises, mut falls) = (0, 0);
        for lane in [0, 8, 16, 24] {
            let cells: P::Eight = eight(window, MARGIN + lane);
            let before = eight(window, MARGIN + lane - 1);
            rises |= cells.above(before).bits() << lane;
            falls |= before.above(cells).bits() << lane;
        }
        let starts = u32::from(!continues);
        if chunk.mask == u32::MAX
            && falls & !starts == 0
            && (!continues || sorted_end == chunk.lane)
        {
            sorted_end = chunk.lane + CHUNK as u32;
            *found = Distinct { firsts: rises | starts, is_sorted: true };
            continue;
        }
        let mut repeats = 0;
        for (eighth, same) in this.look_back(chunk, P::Eight::or).into_iter().enumerate() {
            repeats |= same.bits() << (8 * eighth);
        }
        *found = Distinct { firsts: chunk.mask & !repeats, is_sorted: false };
    }
}

#[inline(always)]
unsafe fn find_depths<P: Pack>(
    this: &mut Cells,
    chunks: &[Chunk],
    served: &[Distinct; MAX_CHUNKS],
    banks: u32,
) {
    let kept = P::Eight::all((banks as i32 - 1) | -1 << Cells::WARP_SHIFT);
    let mut apart = 0u32;
    for (&chunk, served) in chunks.iter().zip(served) {
        let cells = &mut this.cells[MARGIN + chunk.lane as usize..][..CHUNK];
        // Sorted cells that span fewer than the banks all have their own.
        let is_narrow = served.is_sorted && cells[CHUNK - 1] - cells[0] < banks as i32;
        apart |= u32::from(is_narrow && this.warps.width() as usize == CHUNK) << chunk.index();
        for (eighth, cells) in cells.as_chunks_mut().0.iter_mut().enumerate() {
            let unserved = P::Eight::from_bits(!served.firsts >> (8 * eighth));
            *cells = P::Eight::new(*cells).and(kept).or(unserved).lanes();
        }
    }
    for (&chunk, served) in chunks.iter().zip(served) {
        let earlier = match apart >> chunk.index() & 1 {
            0 => this.look_back(chunk, P::Eight::sub),
            _ => [P::Eight::all(0); 4],
        };
        let depths = this.depths[chunk.lane as usize..][..CHUNK].as_chunks_mut().0;
        for (eighth, (depths, earlier)) in depths.iter_mut().zip(earlier).enumerate() {
            let is_served = P::Eight::from_bits(served.firsts >> (8 * eighth));
            *depths = earlier.add(P::Eight::all(1)).and(is_served).lanes();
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
            for _ in 0..40 {
                let spread = 1 << rng.u32(..10);
                let mut distances: Vec<_> = (0..160).map(|_| rng.i32(-spread..spread)).collect();
                distances[..rng.usize(..=160)].sort();
                let mut mask = Mask::EMPTY;
                mask.0[..5].fill_with(|| [0, rng.u32(..), u32::MAX, u32::MAX][rng.usize(..4)]);
                let mut active = Active::default();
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

                let depths = cells.find_depths(active.chunks(), &found, 16);
                for lane in mask.lanes() {
                    let warp =
                        (lane - lane % width as usize..=lane).filter(|&other| mask.has(other));
                    let rivals =
                        warp.filter(is_first).filter(|&other| (cell(other) - cell(lane)) % 16 == 0);
                    assert_eq!(
                        depths[lane] as usize,
                        if is_first(&lane) { rivals.count() } else { 0 }
                    );
                }
            }
        }
    }
}
