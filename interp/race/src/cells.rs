//! The stamps of a page's granules, one by one: for irregular accesses.

use crate::growth;
use crate::stamp::{NONE, Stamp};

/// The upper halves of a page's stamps are mostly equal, and are then kept only once.
#[derive(Debug, Default)]
pub(crate) struct Cells {
    /// Zero where there is no stamp, as is everything past the end.
    low: Vec<u32>,
    /// Empty while every stamp has `common_high`.
    high: Vec<u32>,
    common_high: u32,
}

impl Cells {
    /// Cells are added this many at a time.
    const GROWTH: usize = 256;

    #[inline]
    pub fn get(&self, index: usize) -> Stamp {
        match self.low.get(index) {
            None | Some(0) => NONE,
            Some(&low) => {
                let high = self.high.get(index).copied().unwrap_or(self.common_high);
                u64::from(high) << 32 | u64::from(low)
            }
        }
    }

    #[inline]
    pub fn set(&mut self, index: usize, stamp: Stamp) {
        let high = (stamp >> 32) as u32;
        if index >= self.low.len() || self.high.is_empty() && high != self.common_high {
            self.make_room(index, high);
        }
        self.low[index] = stamp as u32;
        if let Some(cell) = self.high.get_mut(index) {
            *cell = high;
        }
    }

    #[cold]
    fn make_room(&mut self, index: usize, high: u32) {
        if self.low.is_empty() {
            self.common_high = high;
        }
        let len = self.low.len().max((index + 1).next_multiple_of(Self::GROWTH));
        lengthen(&mut self.low, len, 0);
        if high != self.common_high || !self.high.is_empty() {
            lengthen(&mut self.high, len, self.common_high);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.low.is_empty()
    }

    pub fn unset(&mut self, index: usize) {
        if let Some(low) = self.low.get_mut(index) {
            *low = 0;
        }
    }

    pub fn clear(&mut self) {
        self.low.clear();
        self.high.clear();
    }

    /// Turns each of the page's `count` cells into `parts` equal ones.
    pub fn split(&mut self, count: usize, parts: usize) {
        for half in [&mut self.low, &mut self.high] {
            half.truncate(count);
            growth::note(size_of_val(&half[..]) * (parts - 1));
            *half = half.iter().flat_map(|&cell| std::iter::repeat_n(cell, parts)).collect();
        }
    }
}

fn lengthen(half: &mut Vec<u32>, len: usize, value: u32) {
    growth::note(len.saturating_sub(half.capacity()) * size_of::<u32>());
    half.reserve_exact(len - half.len());
    half.resize(len, value);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splitting_leaves_no_cells_past_the_end_of_the_page() {
        let mut cells = Cells::default();
        cells.set(31, 7);
        cells.split(32, 128);
        assert_eq!(cells.low.len(), 4096);
        assert_eq!([3967, 3968, 4095].map(|index| cells.get(index)), [NONE, 7, 7]);
    }
}
