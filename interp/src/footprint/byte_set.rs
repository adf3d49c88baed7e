//! Sets of byte offsets as bitmaps: one that threads fill together, and a compact one to keep.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The bytes that one word of a bitmap stands for.
const WORD: usize = 64;
const PAGE_WORDS: usize = 256;

/// The bits of a word that stand for bytes in this range, which must overlap the word.
#[inline(always)]
fn bits_within(word: usize, bytes: &Range<usize>) -> u64 {
    let (start, end) = (word * WORD, (word + 1) * WORD);
    u64::MAX << bytes.start.saturating_sub(start) & u64::MAX >> end.saturating_sub(bytes.end)
}

/// Pages are made as they are touched, so a small launch on a large buffer stays cheap.
pub(super) struct SharedBitmap(Box<[OnceLock<Box<[AtomicU64; PAGE_WORDS]>>]>);

impl SharedBitmap {
    pub fn new(bytes: usize) -> Self {
        Self((0..bytes.div_ceil(WORD * PAGE_WORDS)).map(|_| OnceLock::new()).collect())
    }

    /// Returns whether any of the bytes is new. The range must not be empty.
    #[inline(always)]
    pub fn insert(&self, bytes: Range<usize>) -> bool {
        let mut is_new = false;
        for index in bytes.start / WORD..bytes.end.div_ceil(WORD) {
            let page = self.0[index / PAGE_WORDS]
                .get_or_init(|| Box::new([const { AtomicU64::new(0) }; PAGE_WORDS]));
            let (word, bits) = (&page[index % PAGE_WORDS], bits_within(index, &bytes));
            let old = word.load(Relaxed);
            if old | bits != old {
                is_new = true;
                // A full word cannot lose another thread's bits, and a store is much cheaper.
                if old | bits == u64::MAX {
                    word.store(u64::MAX, Relaxed);
                } else {
                    word.fetch_or(bits, Relaxed);
                }
            }
        }
        is_new
    }

    fn word(&self, index: usize) -> u64 {
        let page = self.0.get(index / PAGE_WORDS).and_then(OnceLock::get);
        page.map_or(0, |page| page[index % PAGE_WORDS].load(Relaxed))
    }

    /// The longest range of members around a word that is full; empty if it is not.
    pub fn stretch_around(&self, offset: usize) -> Range<usize> {
        let (is_full, word) = (|&index: &usize| self.word(index) == u64::MAX, offset / WORD);
        let end = word + (word..).take_while(is_full).count();
        let start = word - (0..word).rev().take_while(is_full).count();
        let below = start.checked_sub(1).map_or(0, |before| self.word(before).leading_ones());
        start * WORD - below as usize..end * WORD + self.word(end).trailing_ones() as usize
    }
}

/// Words in a row that have the same bits are kept once, so dense and strided accesses take next
/// to no room.
#[derive(Clone, Debug, Default)]
pub(super) struct ByteSet(Vec<Repeat>);

#[derive(Clone, Debug)]
struct Repeat {
    words: Range<usize>,
    /// Never zero.
    bits: u64,
}

impl ByteSet {
    /// The bitmaps must have one size.
    pub fn union(bitmaps: &[&SharedBitmap]) -> Self {
        let mut repeats: Vec<Repeat> = Vec::new();
        for page in 0..bitmaps.first().map_or(0, |bitmap| bitmap.0.len()) {
            let pages: Vec<_> = bitmaps.iter().filter_map(|bitmap| bitmap.0[page].get()).collect();
            for index in 0..if pages.is_empty() { 0 } else { PAGE_WORDS } {
                let bits = pages.iter().fold(0, |bits, page| bits | page[index].load(Relaxed));
                let word = page * PAGE_WORDS + index;
                match repeats.last_mut() {
                    Some(last) if (last.words.end, last.bits) == (word, bits) => {
                        last.words.end += 1
                    }
                    _ if bits != 0 => repeats.push(Repeat { words: word..word + 1, bits }),
                    _ => {}
                }
            }
        }
        Self(repeats)
    }

    pub fn first_in(&self, bytes: Range<usize>) -> Option<usize> {
        let words = bytes.start / WORD..if bytes.is_empty() { 0 } else { bytes.end.div_ceil(WORD) };
        let later = &self.0[self.0.partition_point(|repeat| repeat.words.end <= words.start)..];
        later.iter().take_while(|repeat| repeat.words.start < words.end).find_map(|repeat| {
            let common = repeat.words.start.max(words.start)..repeat.words.end.min(words.end);
            common.into_iter().find_map(|word| first(word, repeat.bits & bits_within(word, &bytes)))
        })
    }

    pub fn first_shared(&self, other: &Self) -> Option<usize> {
        let (mut ours, mut theirs) = (&self.0[..], &other.0[..]);
        while let ([a, ..], [b, ..]) = (ours, theirs) {
            let word = a.words.start.max(b.words.start);
            if word < a.words.end.min(b.words.end) && a.bits & b.bits != 0 {
                return first(word, a.bits & b.bits);
            }
            if a.words.end <= b.words.end { ours = &ours[1..] } else { theirs = &theirs[1..] }
        }
        None
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        let mut pieces = self.0.iter().flat_map(Repeat::ranges).peekable();
        std::iter::from_fn(move || {
            let mut range = pieces.next()?;
            while let Some(next) = pieces.next_if(|next| next.start == range.end) {
                range.end = next.end;
            }
            Some(range)
        })
    }
}

impl Repeat {
    fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        let (mut next, end) = (self.words.start * WORD, self.words.end * WORD);
        std::iter::from_fn(move || {
            let from = |offset: usize| self.bits.rotate_right((offset % WORD) as u32);
            let start = next + from(next).trailing_zeros() as usize;
            let length = if self.bits == u64::MAX { end } else { from(start).trailing_ones() as _ };
            next = end.min(start + length);
            (start < end).then_some(start..next)
        })
    }
}

fn first(word: usize, bits: u64) -> Option<usize> {
    (bits != 0).then(|| word * WORD + bits.trailing_zeros() as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIZE: usize = 40_000;

    fn random_set(rng: &mut fastrand::Rng) -> (ByteSet, Vec<bool>) {
        let (bitmap, mut plain) = (SharedBitmap::new(SIZE), vec![false; SIZE]);
        for _ in 0..rng.usize(..4) {
            let (size, stride) = (rng.usize(1..200), 1 << rng.usize(2..9));
            let starts = (rng.usize(..SIZE)..SIZE - size).step_by(stride).take(rng.usize(..300));
            for start in starts {
                assert_eq!(
                    bitmap.insert(start..start + size),
                    plain[start..][..size].contains(&false)
                );
                plain[start..][..size].fill(true);
            }
        }
        assert!(!plain[bitmap.stretch_around(rng.usize(..SIZE))].contains(&false));
        (ByteSet::union(&[&bitmap]), plain)
    }

    #[test]
    fn a_set_answers_as_an_array_of_flags_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..40 {
            let ((a, plain_a), (b, plain_b)) = (random_set(&mut rng), random_set(&mut rng));
            assert!(a.ranges().flatten().eq((0..SIZE).filter(|&at| plain_a[at])));
            assert!(a.ranges().all(|range| plain_a.get(range.end) != Some(&true)));
            assert_eq!(a.first_shared(&b), (0..SIZE).find(|&at| plain_a[at] && plain_b[at]));
            let range = rng.usize(..SIZE)..rng.usize(..SIZE);
            assert_eq!(a.first_in(range.clone()), range.into_iter().find(|&at| plain_a[at]));
        }
    }
}
