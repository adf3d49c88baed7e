//! Which bytes of a storage are set: a mark for each byte, zero where it is.
//!
//! Marks take memory only where set and unset bytes lie near each other. A page of them is filled
//! in when it is first needed, and is given back to the system once all of it is set.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::*};

use parking_lot::Mutex;

use super::Storage;
use super::block::Block;

const PAGE: usize = 64 << 10;

pub(super) struct Marks {
    block: Block,
    len: usize,
    /// A bit for each page whose bytes are all unset, although its marks are still zero.
    blank: Box<[AtomicU64]>,
    blank_count: AtomicUsize,
    /// One is held while a page stops being blank. Threads fill neighbouring pages at the same time.
    filling: [Mutex<()>; 64],
}

fn pages(bytes: &Range<usize>) -> Range<usize> {
    bytes.start / PAGE..if bytes.is_empty() { 0 } else { bytes.end.div_ceil(PAGE) }
}

impl Marks {
    /// For `len` bytes, of which the first `set` are set. `None` if there is no memory for them.
    pub fn new(len: usize, set: usize) -> Option<Self> {
        let count = len.div_ceil(PAGE);
        let blank =
            (0..count.div_ceil(64)).map(|word| u64::MAX >> (64 * (word + 1)).saturating_sub(count));
        let marks = Self {
            block: Block::zeroed(len).ok()?,
            len,
            blank: blank.map(AtomicU64::new).collect(),
            blank_count: count.into(),
            filling: [const { Mutex::new(()) }; _],
        };
        marks.set(0..set);
        Some(marks)
    }

    fn is_blank(&self, page: usize) -> bool {
        self.blank[page / 64].load(Acquire) >> (page % 64) & 1 != 0
    }

    /// Ends the blankness of a page, if it is blank, and says whether it was.
    fn settle(&self, page: usize, is_set: bool) -> bool {
        let _guard = self.filling[page % self.filling.len()].lock();
        let was_blank = self.is_blank(page);
        if was_blank {
            if !is_set {
                let size = PAGE.min(self.len - page * PAGE);
                // SAFETY: the page lies in the block.
                unsafe {
                    self.block.start().add(page * PAGE).write_bytes(Storage::NEVER_WRITTEN, size)
                };
            }
            self.blank[page / 64].fetch_and(!(1 << (page % 64)), Release);
            self.blank_count.fetch_sub(1, Release);
        }
        was_blank
    }

    /// The address of the first mark. Only those of `bytes` are sure to be true.
    #[inline]
    pub fn start(&self, bytes: Range<usize>) -> *mut u8 {
        if self.blank_count.load(Acquire) > 0 {
            let Range { start: mut page, end } = pages(&bytes);
            while page < end {
                match self.blank[page / 64].load(Acquire) >> (page % 64) {
                    0 => page = (page + 1).next_multiple_of(64),
                    bits if bits & 1 == 0 => page += bits.trailing_zeros() as usize,
                    _ => _ = self.settle(page, false),
                }
            }
        }
        self.block.start()
    }

    pub fn set(&self, bytes: Range<usize>) {
        assert!(bytes.end <= self.len);
        for page in pages(&bytes) {
            let whole = page * PAGE..self.len.min((page + 1) * PAGE);
            let part = whole.start.max(bytes.start)..whole.end.min(bytes.end);
            if self.is_blank(page) && self.settle(page, part == whole) && part == whole {
                continue;
            }
            // Writing zeros over zeros would bring back a page that the system has taken.
            if let Some(first) = self.first(part.clone(), false) {
                // SAFETY: the range lies in the block.
                unsafe { self.block.start().add(first).write_bytes(0, part.end - first) };
            }
        }
    }

    /// The first of these bytes that is set, or that is unset.
    pub fn first(&self, bytes: Range<usize>, is_set: bool) -> Option<usize> {
        assert!(bytes.end <= self.len);
        let other = if is_set { u64::from_ne_bytes([Storage::NEVER_WRITTEN; 8]) } else { 0 };
        pages(&bytes).find_map(|page| {
            let mut part = (page * PAGE).max(bytes.start)..((page + 1) * PAGE).min(bytes.end);
            if self.is_blank(page) {
                return (!is_set).then_some(part.start);
            }
            let start = self.block.start();
            // SAFETY: the range lies in the block.
            unsafe {
                while part.len() >= 64
                    && start.add(part.start).cast::<[u64; 8]>().read_unaligned() == [other; 8]
                {
                    part.start += 64;
                }
                part.find(|&at| (start.add(at).read() == 0) == is_set)
            }
        })
    }

    pub fn expect_writes(&self, bytes: Range<usize>) {
        assert!(bytes.end <= self.len);
        // SAFETY: the range lies in the block.
        unsafe { oclemu_system::expect_writes(self.block.start().add(bytes.start), bytes.len()) }
    }

    /// Gives back the memory of the marks of these bytes, which are all set, as are those before.
    pub fn release(&self, bytes: Range<usize>) {
        assert!(bytes.end <= self.len);
        let (start, end) = (bytes.start / PAGE * PAGE, bytes.end / PAGE * PAGE);
        // SAFETY: the range lies in the block, which is private memory, and holds only zeros.
        unsafe {
            oclemu_system::discard_zeros(self.block.start().add(start), end.saturating_sub(start))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_storage_knows_its_set_bytes_across_pages() {
        const LEN: usize = 3 * PAGE + 100;
        let mut rng = fastrand::Rng::with_seed(1);
        let mut offset = move || (rng.usize(..4) * PAGE + [0, 0, 1, 77][rng.usize(..4)]).min(LEN);
        for _ in 0..12 {
            let (storage, mut plain) = (Storage::unset(LEN).unwrap(), vec![false; LEN]);
            for _ in 0..3 {
                let (a, b) = (offset(), offset());
                storage.mark_set(a.min(b)..a.max(b));
                plain[a.min(b)..a.max(b)].fill(true);
                let (from, to) = (offset().min(LEN - 90), offset().min(LEN - 90));
                storage.copy_from(to, &storage, from, 90);
                plain.copy_within(from..from + 90, to);
                Storage::prepare_marks([&*storage].into_iter()).unwrap();
            }
            for storage in [storage.duplicate().unwrap(), storage] {
                let mut set = vec![false; LEN];
                storage.set_ranges().into_iter().for_each(|range| set[range].fill(true));
                assert!(set == plain);
            }
        }
    }
}
