//! Which bytes of a buffer were read, written and uploaded, and how often.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::bitmap::{Bitmap, Bits};
use crate::footprint::Position;
use crate::{Buffer, Heat};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Read,
    Write,
}

/// The history of one buffer, shared by the threads that count. No range may be empty.
pub(crate) struct Traffic {
    size: u64,
    /// By direction: touched since the byte's last upload, and before it. A byte that is touched
    /// again is not waiting, so most accesses need look at just one bit.
    touched: [Bitmap; 2],
    touched_earlier: [Bitmap; 2],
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

    /// `None` if there is not enough memory.
    pub fn new(size: u64) -> Option<Self> {
        let bin_size = size.div_ceil(Self::MOST_BINS).next_power_of_two().max(Self::LEAST_BIN_SIZE);
        let heat = Heat { bin_size, ..Heat::default() };
        Some(Self {
            size,
            touched: [Bitmap::new(size)?, Bitmap::new(size)?],
            touched_earlier: [Bitmap::new(size)?, Bitmap::new(size)?],
            waiting: Bitmap::new(size)?,
            overwritten: AtomicU64::new(0),
            bin_shift: bin_size.trailing_zeros(),
            summary: Mutex::new(Buffer { size, heat, ..Buffer::default() }),
        })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// For noting a kernel's accesses. Their heat goes to `bins`, which are one thread's own.
    #[inline(always)]
    pub fn marker<'a>(&'a self, direction: Direction, bins: &'a mut Vec<u64>) -> Marker<'a> {
        if bins.is_empty() {
            *bins = vec![0; self.size.div_ceil(1 << self.bin_shift) as usize];
        }
        Marker {
            bins,
            bin_shift: self.bin_shift,
            touched: self.touched[direction as usize].for_setting(),
            waiting: self.waiting.bits(),
            met_waiting: 0,
            overwritten: (direction == Direction::Write).then_some(&self.overwritten),
        }
    }

    pub fn consume(&self, range: Range<u64>) {
        self.waiting.bits().map(|waiting| waiting.clear(range));
    }

    pub fn overwrite(&self, range: Range<u64>) {
        let lost = self.waiting.bits().map_or(0, |waiting| waiting.clear(range));
        self.overwritten.fetch_add(lost, Relaxed);
    }

    pub fn upload(&self, range: Range<u64>) {
        self.summary.lock().uploaded += range.end - range.start;
        self.overwrite(range.clone());
        for (touched, earlier) in self.touched.iter().zip(&self.touched_earlier) {
            touched.bits().inspect(|touched| touched.move_to(earlier, range.clone()));
        }
        self.waiting.for_setting().set(range);
    }

    /// Takes in the bins that one thread filled.
    pub fn add_heat(&self, direction: Direction, bins: &[u64]) {
        let heat = &mut self.summary.lock().heat;
        let sums = if direction == Direction::Write { &mut heat.writes } else { &mut heat.reads };
        sums.resize(sums.len().max(bins.len()), 0);
        sums.iter_mut().zip(bins).for_each(|(sum, more)| *sum += more);
    }

    pub fn finish(&self) -> Buffer {
        fn count(words: impl Iterator<Item = u64>) -> u64 {
            words.map(|word| u64::from(word.count_ones())).sum()
        }

        let ever = |direction: Direction| {
            let earlier = self.touched_earlier[direction as usize].words();
            self.touched[direction as usize].words().zip(earlier).map(|(a, b)| a | b)
        };
        let (read, written) = (|| ever(Direction::Read), || ever(Direction::Write));
        let summary = self.summary.lock().clone();
        Buffer {
            bytes_read: summary.heat.reads.iter().sum(),
            bytes_written: summary.heat.writes.iter().sum(),
            read: count(read()),
            written: count(written()),
            untouched: self.size - count(read().zip(written()).map(|(a, b)| a | b)),
            uploaded_unused: self.overwritten.load(Relaxed) + count(self.waiting.words()),
            ..summary
        }
    }
}

/// Notes a kernel's reads of one buffer, or its writes.
pub(crate) struct Marker<'a> {
    bins: &'a mut [u64],
    bin_shift: u32,
    touched: Bits<'a>,
    waiting: Option<Bits<'a>>,
    /// The uploaded bytes that it was the first to touch, and where they count if it writes.
    met_waiting: u64,
    overwritten: Option<&'a AtomicU64>,
}

impl Marker<'_> {
    #[inline(always)]
    pub fn bin_size(&self) -> u64 {
        1 << self.bin_shift
    }

    /// The buffer's size, rounded up to whole bins.
    #[inline(always)]
    pub fn binned_bytes(&self) -> u64 {
        (self.bins.len() as u64) << self.bin_shift
    }

    /// Each byte of the range is touched `times` times.
    #[inline(always)]
    pub fn touch(&mut self, range: Range<u64>, times: u64) {
        let Range { start, end } = range;
        let (first, last) = (start >> self.bin_shift, (end - 1) >> self.bin_shift);
        if first == last {
            self.bins[first as usize] += (end - start) * times;
        } else {
            self.bins[first as usize] += (((first + 1) << self.bin_shift) - start) * times;
            self.bins[last as usize] += (end - (last << self.bin_shift)) * times;
            let whole = times << self.bin_shift;
            self.bins[first as usize + 1..last as usize].iter_mut().for_each(|bin| *bin += whole);
        }
        self.set_bits(start..end);
    }

    /// One lane touches the bytes at each of these distances from the pivot.
    #[inline(always)]
    pub fn touch_each(&mut self, distances: &[i32], position: Position) {
        let (offsets, size) = (position.offsets(distances), position.size);
        if !position.is_aligned || size > self.bin_size().min(64) {
            for offset in offsets {
                self.touch(offset..offset + size, 1);
            }
            return;
        }
        // Each access lies in one bin and one word.
        let (bins, shift, touched) = (&mut *self.bins, self.bin_shift, self.touched);
        let (bits, mut known) = (u64::MAX >> (64 - size), u64::MAX);
        for offset in offsets.clone() {
            bins[(offset >> shift) as usize] += size;
            known &= touched.starting_at(offset);
        }
        if known & bits != bits {
            for offset in offsets.filter(|&offset| touched.starting_at(offset) & bits != bits) {
                self.set_bits(offset..offset + size);
            }
        }
    }

    /// So many bytes are touched in the bin of this offset. `set_bits` says which.
    pub fn add_heat(&mut self, offset: u64, bytes: u64) {
        self.bins[(offset >> self.bin_shift) as usize] += bytes;
    }

    #[inline(always)]
    pub fn set_bits(&mut self, range: Range<u64>) {
        if let (true, Some(waiting)) = (self.touched.set(range.clone()), self.waiting) {
            self.met_waiting += waiting.clear(range);
        }
    }
}

impl Drop for Marker<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if let (Some(overwritten), 1..) = (self.overwritten, self.met_waiting) {
            overwritten.fetch_add(self.met_waiting, Relaxed);
        }
    }
}
