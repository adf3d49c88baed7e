//! One thread's scattered reads of a buffer that the launch does not write.
//!
//! Their order does not matter, so each only changes one word of a small table, which is marked
//! when the launch ends. Marking them one by one takes two cache lines, and locks for new bytes.

use crate::footprint::Position;
use crate::traffic::Marker;

#[derive(Default)]
pub(crate) struct Gathers {
    /// The reads that came before there was a table.
    missed: u64,
    table: Option<Table>,
}

/// Each entry stands for a few elements in one bin of the heat map. Its upper half counts their
/// reads, and its lower half has a bit for each that was read.
struct Table {
    entries: Box<[u32]>,
    /// An element has `1 << size_shift` bytes, and an entry `1 << entry_shift` elements.
    size_shift: u32,
    entry_shift: u32,
    /// Elements that were read. They are entered many at a time, as the kernel's own reads push the
    /// entries out of the cache.
    waiting: Vec<u32>,
}

impl Gathers {
    const MOST_ENTRIES: u64 = 1 << 20;
    /// A table is made once it has no more entries than this for each read so far.
    const ENTRIES_PER_READ: u64 = 8;

    /// Returns false if the reads must be marked at once.
    #[inline(always)]
    pub fn try_add(&mut self, marker: &mut Marker, distances: &[i32], position: Position) -> bool {
        if !position.is_constant || !position.is_aligned || position.size > marker.bin_size() {
            return false;
        }
        if self.table.is_none() {
            self.missed += distances.len() as u64;
            let most = Self::MOST_ENTRIES.min(self.missed * Self::ENTRIES_PER_READ);
            self.table = Table::new(marker, position.size, most);
        }
        let table = self.table.as_mut().filter(|table| 1 << table.size_shift == position.size);
        table.map(|table| table.add(marker, distances, position)).is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.table.is_none()
    }

    pub fn mark(self, marker: &mut Marker) {
        let Some(mut table) = self.table else { return };
        table.enter_waiting(marker);
        for (index, &entry) in table.entries.iter().enumerate().filter(|&(_, &entry)| entry != 0) {
            table.mark(marker, index, entry);
        }
    }
}

impl Table {
    const BITS: u32 = 16;
    const ONE_READ: u32 = 1 << Self::BITS;
    const MOST_WAITING: usize = 1 << 13;

    fn new(marker: &Marker, size: u64, most_entries: u64) -> Option<Self> {
        let size_shift = size.ilog2();
        let entry_shift = (marker.bin_size().ilog2() - size_shift).min(Self::BITS.ilog2());
        let count = u32::try_from(marker.binned_bytes()).ok()? >> (size_shift + entry_shift);
        if u64::from(count) > most_entries {
            return None;
        }
        let entries = bytemuck::try_zeroed_slice_box(count as usize).ok()?;
        Some(Self { entries, size_shift, entry_shift, waiting: Vec::new() })
    }

    #[inline(always)]
    fn add(&mut self, marker: &mut Marker, distances: &[i32], position: Position) {
        // Every offset fits 32 bits, so the higher ones of each term can be left out.
        let (pivot, scale, shift) = (position.pivot as u32, position.scale as i32, self.size_shift);
        let element = |it: &i32| pivot.wrapping_add_signed(it.wrapping_mul(scale)) >> shift;
        self.waiting.extend(distances.iter().map(element));
        if self.waiting.len() >= Self::MOST_WAITING {
            self.enter_waiting(marker);
        }
    }

    #[inline(always)]
    fn enter_waiting(&mut self, marker: &mut Marker) {
        let (mut elements, entry_shift) = (self.waiting.iter(), self.entry_shift);
        loop {
            // The inner loop calls nothing, so that its variables stay in registers.
            let entries = &mut self.entries[..];
            let full = elements.find_map(|&element| {
                let index = (element >> entry_shift) as usize;
                entries[index] = (entries[index] + Self::ONE_READ) | 1 << (element % Self::BITS);
                (entries[index] >= Self::ONE_READ.wrapping_neg()).then_some(index)
            });
            let Some(index) = full else { break };
            let entry = std::mem::take(&mut entries[index]);
            self.mark(marker, index, entry);
        }
        self.waiting.clear();
    }

    #[inline(never)]
    fn mark(&self, marker: &mut Marker, index: usize, entry: u32) {
        let first = (index as u64) << self.entry_shift;
        marker
            .add_heat(first << self.size_shift, u64::from(entry >> Self::BITS) << self.size_shift);
        let (mut bits, mut element) =
            (entry % Self::ONE_READ, first - first % u64::from(Self::BITS));
        while bits != 0 {
            let unread = bits.trailing_zeros();
            let read = (bits >> unread).trailing_ones();
            let start = element + u64::from(unread);
            (bits, element) = (bits >> (unread + read), start + u64::from(read));
            marker.set_bits(start << self.size_shift..element << self.size_shift);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::traffic::{Direction, Traffic};

    #[test]
    fn a_table_marks_what_single_reads_would() {
        let mut rng = fastrand::Rng::with_seed(3);
        for (size, elements) in [(1, 70), (2, 300_001), (4, 20), (4, 50_000), (16, 9000)] {
            // One element is read more often than an entry can count.
            let distances: Vec<_> =
                (0..150_000).map(|index| (index % 2) * rng.i32(-7..elements - 7)).collect();
            let (pivot, scale) = (7 * size, size as i64);
            let position = Position { pivot, scale, size, is_aligned: true, is_constant: true };
            let summary = |uses_table: bool| {
                let (traffic, mut bins) = (Traffic::new(elements as u64 * size).unwrap(), vec![]);
                traffic.upload(0..traffic.size());
                let mut gathers = Gathers::default();
                let mut marker = traffic.marker(Direction::Read, &mut bins);
                for lanes in distances.chunks(1000) {
                    if !(uses_table && gathers.try_add(&mut marker, lanes, position)) {
                        position.offsets(lanes).for_each(|at| marker.touch(at..at + size, 1));
                    }
                }
                assert_eq!(gathers.is_empty(), !uses_table);
                gathers.mark(&mut marker);
                drop(marker);
                let read = traffic.finish().read;
                // What is left over must be the bytes that nothing read.
                position.offsets(&distances).for_each(|at| traffic.consume(at..at + size));
                assert_eq!(traffic.finish().uploaded_unused, traffic.size() - read);
                (bins, read)
            };
            assert!(summary(true) == summary(false), "{elements} elements of {size} bytes");
        }
    }
}
