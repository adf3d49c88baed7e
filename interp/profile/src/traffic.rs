//! Which bytes of a buffer were read, written and uploaded, and how often.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::{Buffer, Heat};

/// A bit for each byte of a buffer. The words are made when a bit is first set.
struct Bitmap {
    len: u64,
    words: OnceLock<Box<[AtomicU64]>>,
}

/// Calls `visit` with each word that the range reaches, and the range's bits in it.
#[inline]
fn each_word(words: &[AtomicU64], range: Range<u64>, mut visit: impl FnMut(&AtomicU64, u64)) {
    let (first, last) = ((range.start / 64) as usize, ((range.end - 1) / 64) as usize);
    let (head, tail) = (u64::MAX << (range.start % 64), u64::MAX >> (63 - (range.end - 1) % 64));
    if first == last {
        return visit(&words[first], head & tail);
    }
    visit(&words[first], head);
    words[first + 1..last].iter().for_each(|word| visit(word, u64::MAX));
    visit(&words[last], tail);
}

impl Bitmap {
    fn new(len: u64) -> Self {
        Self { len, words: OnceLock::new() }
    }

    #[inline]
    fn set(&self, range: Range<u64>) {
        let make = || (0..self.len.div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
        each_word(self.words.get_or_init(make), range, |word, bits| {
            if bits == u64::MAX {
                word.store(bits, Relaxed);
            } else if word.load(Relaxed) & bits != bits {
                word.fetch_or(bits, Relaxed);
            }
        });
    }

    /// Gives how many of the bits were set.
    #[inline]
    fn clear(&self, range: Range<u64>) -> u64 {
        let mut cleared = 0;
        if let Some(words) = self.words.get() {
            each_word(words, range, |word, bits| {
                if word.load(Relaxed) & bits != 0 {
                    cleared += (word.fetch_and(!bits, Relaxed) & bits).count_ones() as u64;
                }
            });
        }
        cleared
    }

    fn word(&self, index: u64) -> u64 {
        self.words.get().map_or(0, |words| words[index as usize].load(Relaxed))
    }
}

/// The history of one buffer, shared by the threads that count.
pub(crate) struct Traffic {
    read: Bitmap,
    written: Bitmap,
    /// Uploaded, and since then neither read nor overwritten.
    waiting: Bitmap,
    overwritten: AtomicU64,
    /// A bin of the heat map has `1 << bin_shift` bytes.
    bin_shift: u32,
    pub summary: Mutex<Buffer>,
}

impl Traffic {
    const MOST_BINS: u64 = 4096;
    const LEAST_BIN_SIZE: u64 = 4;

    pub fn new(size: u64) -> Self {
        let bin_size = size.div_ceil(Self::MOST_BINS).next_power_of_two().max(Self::LEAST_BIN_SIZE);
        let heat = Heat { bin_size, ..Heat::default() };
        Self {
            read: Bitmap::new(size),
            written: Bitmap::new(size),
            waiting: Bitmap::new(size),
            overwritten: AtomicU64::new(0),
            bin_shift: bin_size.trailing_zeros(),
            summary: Mutex::new(Buffer { size, heat, ..Buffer::default() }),
        }
    }

    pub fn size(&self) -> u64 {
        self.read.len
    }

    pub fn bins(&self) -> usize {
        self.size().div_ceil(1 << self.bin_shift) as usize
    }

    /// A kernel reads or writes each byte of a range `times` times. The range is not empty, here
    /// and below.
    #[inline]
    pub fn touch(&self, range: Range<u64>, times: u64, writes: bool, bins: &mut [u64]) {
        let mut start = range.start;
        while start < range.end {
            let bin = start >> self.bin_shift;
            let end = range.end.min((bin + 1) << self.bin_shift);
            bins[bin as usize] += (end - start) * times;
            start = end;
        }
        if writes {
            self.written.set(range.clone());
            self.overwrite(range);
        } else {
            self.read.set(range.clone());
            self.consume(range);
        }
    }

    #[inline]
    pub fn consume(&self, range: Range<u64>) {
        self.waiting.clear(range);
    }

    #[inline]
    pub fn overwrite(&self, range: Range<u64>) {
        let lost = self.waiting.clear(range);
        if lost > 0 {
            self.overwritten.fetch_add(lost, Relaxed);
        }
    }

    pub fn upload(&self, range: Range<u64>) {
        self.summary.lock().uploaded += range.end - range.start;
        self.overwrite(range.clone());
        self.waiting.set(range);
    }

    /// Takes in the bins that one thread filled.
    pub fn add_heat(&self, bins: &[u64], writes: bool) {
        let heat = &mut self.summary.lock().heat;
        let sums = if writes { &mut heat.writes } else { &mut heat.reads };
        sums.resize(sums.len().max(bins.len()), 0);
        sums.iter_mut().zip(bins).for_each(|(sum, more)| *sum += more);
    }

    pub fn finish(&self) -> Buffer {
        let count = |bits: &dyn Fn(u64) -> u64| -> u64 {
            (0..self.size().div_ceil(64)).map(|word| u64::from(bits(word).count_ones())).sum()
        };
        let summary = self.summary.lock().clone();
        Buffer {
            bytes_read: summary.heat.reads.iter().sum(),
            bytes_written: summary.heat.writes.iter().sum(),
            read: count(&|word| self.read.word(word)),
            written: count(&|word| self.written.word(word)),
            untouched: self.size() - count(&|word| self.read.word(word) | self.written.word(word)),
            uploaded_unused: self.overwritten.load(Relaxed)
                + count(&|word| self.waiting.word(word)),
            ..summary
        }
    }
}
