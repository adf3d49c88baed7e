//! A bit for each byte of a buffer, which several threads may change at once.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

pub(crate) struct Bitmap {
    /// They take no real memory until they are written.
    words: Box<[AtomicU64]>,
    is_used: AtomicBool,
}

impl Bitmap {
    /// `None` if there is not enough memory.
    pub fn new(len: u64) -> Option<Self> {
        let words = bytemuck::try_zeroed_slice_box(len.div_ceil(64) as usize).ok()?;
        Some(Self { words, is_used: false.into() })
    }

    pub fn for_setting(&self) -> Bits<'_> {
        if !self.is_used.load(Relaxed) {
            self.is_used.store(true, Relaxed);
        }
        Bits(&self.words)
    }

    /// `None` while no bit has been set.
    pub fn bits(&self) -> Option<Bits<'_>> {
        self.is_used.load(Relaxed).then_some(Bits(&self.words))
    }

    pub fn words(&self) -> impl Iterator<Item = u64> {
        let is_used = self.is_used.load(Relaxed);
        self.words.iter().map(move |word| if is_used { word.load(Relaxed) } else { 0 })
    }
}

/// Ranges must not be empty. Bits are mostly as they should be already, so each change looks first.
#[derive(Clone, Copy)]
pub(crate) struct Bits<'a>(&'a [AtomicU64]);

impl Bits<'_> {
    /// The bits from `first` to the end of its word.
    #[inline(always)]
    pub fn starting_at(self, first: u64) -> u64 {
        self.0[(first / 64) as usize].load(Relaxed) >> (first % 64)
    }

    /// Gives whether any bit was not set.
    #[inline(always)]
    pub fn set(self, range: Range<u64>) -> bool {
        let mut is_new = false;
        self.each_word(range, |index, bits| {
            let word = &self.0[index];
            if word.load(Relaxed) & bits != bits {
                is_new = true;
                match bits {
                    u64::MAX => word.store(bits, Relaxed),
                    _ => _ = word.fetch_or(bits, Relaxed),
                }
            }
        });
        is_new
    }

    /// Clears the bits, and sets those that were set in `other`.
    pub fn move_to(self, other: &Bitmap, range: Range<u64>) {
        self.each_word(range.clone(), |index, bits| {
            let old = self.0[index].load(Relaxed) & bits;
            if old != 0 {
                other.for_setting().0[index].fetch_or(old, Relaxed);
            }
        });
        self.clear(range);
    }

    /// Gives how many of the bits were set.
    #[inline(always)]
    pub fn clear(self, range: Range<u64>) -> u64 {
        let mut cleared = 0;
        self.each_word(range, |index, bits| {
            let word = &self.0[index];
            let old = word.load(Relaxed) & bits;
            if old != 0 && bits == u64::MAX {
                word.store(0, Relaxed);
                cleared += u64::from(old.count_ones());
            } else if old != 0 {
                cleared += u64::from((word.fetch_and(!bits, Relaxed) & bits).count_ones());
            }
        });
        cleared
    }

    /// Calls `visit` with the index of each word that the range reaches, and the range's bits in it.
    #[inline(always)]
    fn each_word(self, range: Range<u64>, mut visit: impl FnMut(usize, u64)) {
        let (first, last) = ((range.start / 64) as usize, ((range.end - 1) / 64) as usize);
        let (head, tail) =
            (u64::MAX << (range.start % 64), u64::MAX >> (63 - (range.end - 1) % 64));
        if first == last {
            return visit(first, head & tail);
        }
        visit(first, head);
        for index in first + 1..last {
            visit(index, u64::MAX);
        }
        visit(last, tail);
    }
}
