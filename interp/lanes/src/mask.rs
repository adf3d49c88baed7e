//! Sets of lanes.

use std::ops::{BitAnd, BitOr, BitOrAssign, Range, Sub};

use crate::Occupancy;

pub const CHUNK: usize = 32;
pub const MAX_CHUNKS: usize = 32;
pub const MAX_LANES: usize = CHUNK * MAX_CHUNKS;

/// A bit for each lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mask(pub [u32; MAX_CHUNKS]);

impl Mask {
    pub const EMPTY: Self = Self([0; MAX_CHUNKS]);
    pub const ALL: Self = Self([u32::MAX; MAX_CHUNKS]);

    #[inline]
    pub fn of(lane: usize) -> Self {
        [lane].into_iter().collect()
    }

    pub fn range(lanes: Range<usize>) -> Self {
        let below = |end: usize, word: usize| {
            ((1u64 << end.saturating_sub(word * CHUNK).min(CHUNK)) - 1) as u32
        };
        let mut mask = Self::EMPTY;
        for word in lanes.start / CHUNK..lanes.end.div_ceil(CHUNK).min(MAX_CHUNKS) {
            mask.0[word] = below(lanes.end, word) & !below(lanes.start, word);
        }
        mask
    }

    #[inline]
    pub fn has(&self, lane: usize) -> bool {
        self.0[lane / CHUNK] >> (lane % CHUNK) & 1 != 0
    }

    #[inline]
    pub fn insert(&mut self, lane: usize) {
        self.0[lane / CHUNK] |= 1 << (lane % CHUNK);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn first(&self) -> Option<usize> {
        let word = self.0.iter().position(|&word| word != 0)?;
        Some(word * CHUNK + self.0[word].trailing_zeros() as usize)
    }

    pub fn lanes(self) -> impl Iterator<Item = usize> {
        (0..MAX_CHUNKS)
            .flat_map(move |word| Chunk { lane: (word * CHUNK) as u32, mask: self.0[word] }.lanes())
    }
}

impl FromIterator<usize> for Mask {
    fn from_iter<I: IntoIterator<Item = usize>>(lanes: I) -> Self {
        let mut mask = Self::EMPTY;
        lanes.into_iter().for_each(|lane| mask.insert(lane));
        mask
    }
}

impl BitAnd for Mask {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitOr for Mask {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl BitOrAssign for Mask {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl Sub for Mask {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }
}

/// The active ones among 32 lanes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Chunk {
    /// The first of the 32.
    pub lane: u32,
    pub mask: u32,
}

impl Chunk {
    #[inline(always)]
    pub fn first_only(self) -> Self {
        Self { mask: self.mask & self.mask.wrapping_neg(), ..self }
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        self.lane as usize / CHUNK % MAX_CHUNKS
    }

    #[inline(always)]
    pub fn lanes(self) -> impl Iterator<Item = usize> {
        let mut left = self.mask;
        std::iter::from_fn(move || {
            let bit = (left != 0).then(|| left.trailing_zeros())?;
            left &= left - 1;
            Some((self.lane + bit) as usize)
        })
    }
}

/// A set of lanes as the loops take it: the chunks that are not empty, in order.
#[derive(Clone, Copy, Debug, Default)]
pub struct Active {
    chunks: [Chunk; MAX_CHUNKS],
    count: usize,
    /// Zero until it is asked for.
    occupancy: Occupancy,
}

impl Active {
    pub fn of(mask: &Mask) -> Self {
        let mut active = Self::default();
        active.set(mask, MAX_CHUNKS);
        active
    }

    /// `mask` has no lane beyond its first `words` words.
    #[inline]
    pub fn set(&mut self, mask: &Mask, words: usize) {
        let mut count = 0;
        for (word, &mask) in mask.0[..words].iter().enumerate() {
            self.chunks[count % MAX_CHUNKS] = Chunk { lane: (word * CHUNK) as u32, mask };
            count += usize::from(mask != 0);
        }
        (self.count, self.occupancy) = (count, Occupancy::default());
    }

    /// Moves lanes to `leaving`. `sides` has a word for each chunk, and a lane stays where its bit,
    /// flipped by `flip`, is set.
    #[inline]
    pub fn split(&mut self, sides: &[u32; MAX_CHUNKS], flip: u32, leaving: &mut Mask) {
        let mut count = 0;
        for (index, side) in sides[..self.count].iter().enumerate() {
            let chunk = self.chunks[index];
            let mask = chunk.mask & (side ^ flip);
            leaving.0[chunk.index()] |= chunk.mask & !mask;
            self.chunks[count % MAX_CHUNKS] = Chunk { mask, ..chunk };
            count += usize::from(mask != 0);
        }
        (self.count, self.occupancy) = (count, Occupancy::default());
    }

    /// What `take` last said of these chunks. It is asked again only once the set has changed.
    #[inline]
    pub fn occupancy(&mut self, take: impl FnOnce(&[Chunk]) -> Occupancy) -> Occupancy {
        if self.known_occupancy().is_none() {
            self.occupancy = take(self.chunks());
        }
        self.occupancy
    }

    #[inline(always)]
    pub fn known_occupancy(&self) -> Option<Occupancy> {
        (self.occupancy != Occupancy::default()).then_some(self.occupancy)
    }

    #[inline]
    pub fn chunks(&self) -> &[Chunk] {
        &self.chunks[..self.count.min(MAX_CHUNKS)]
    }

    #[inline]
    pub fn add_to(&self, mask: &mut Mask) {
        self.chunks().iter().for_each(|chunk| mask.0[chunk.index()] |= chunk.mask);
    }

    pub fn mask(&self) -> Mask {
        let mut mask = Mask::EMPTY;
        self.add_to(&mut mask);
        mask
    }

    /// The set must not be empty.
    #[inline]
    pub fn first(&self) -> usize {
        (self.chunks[0].lane + self.chunks[0].mask.trailing_zeros()) as usize
    }
}
