//! A bit for each byte of a buffer, which several threads may change at once.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The words are made when a bit is first set.
pub(crate) struct Bitmap {
    len: u64,
    words: OnceLock<Box<[AtomicU64]>>,
}

impl Bitmap {
    pub fn new(len: u64) -> Self {
        Self { len, words: OnceLock::new() }
    }

    pub fn for_setting(&self) -> Bits<'_> {
        let make = || (0..self.len.div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
        Bits(self.words.get_or_init(make))
    }

    /// `None` while no bit has been set.
    pub fn bits(&self) -> Option<Bits<'_>> {
        self.words.get().map(|words| Bits(words))
    }

    pub fn words(&self) -> impl Iterator<Item = u64> {
        let words = self.words.get().map_or(&[][..], |words| words);
        (0..self.len.div_ceil(64) as usize)
            .map(|index| words.get(index).map_or(0, |word| word.load(Relaxed)))
    }
}

/// Ranges must not be empty. Bits are mostly as they should be already, so each change looks first.
#[derive(Clone, Copy)]
pub(crate) struct Bits<'a>(&'a [AtomicU64]);

impl Bits<'_> {
    #[inline(always)]
    pub fn set(self, range: Range<u64>) {
        self.each_word(range, |word, bits| match word.load(Relaxed) & bits {
            old if old == bits => {}
            _ if bits == u64::MAX => word.store(bits, Relaxed),
            _ => _ = word.fetch_or(bits, Relaxed),
        });
    }

    /// Gives how many of the bits were set.
    #[inline(always)]
    pub fn clear(self, range: Range<u64>) -> u64 {
        let mut cleared = 0;
        self.each_word(range, |word, bits| {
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

    /// Calls `visit` with each word that the range reaches, and the range's bits in it.
    #[inline(always)]
    fn each_word(self, range: Range<u64>, mut visit: impl FnMut(&AtomicU64, u64)) {
        let (first, last) = ((range.start / 64) as usize, ((range.end - 1) / 64) as usize);
        let (head, tail) =
            (u64::MAX << (range.start % 64), u64::MAX >> (63 - (range.end - 1) % 64));
        if first == last {
            return visit(&self.0[first], head & tail);
        }
        visit(&self.0[first], head);
        self.0[first + 1..last].iter().for_each(|word| visit(word, u64::MAX));
        visit(&self.0[last], tail);
    }
}
