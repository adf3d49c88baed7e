//! Moves the pixels of a chunk's lanes between an image and arrays of words.

use oclemu_image::Words;
use oclemu_lanes::{CHUNK, Chunk};

use super::{Allocation, MemoryView, read_bits, write_bits};
use crate::Execution;

/// An image whose every pixel lies within its allocation.
pub(crate) struct Pixels<'a> {
    execution: &'a Execution,
    allocation: &'a Allocation,
    start: *mut u8,
    /// The bytes of one pixel: a power of two, up to 16.
    pub size: usize,
}

impl<'a> Pixels<'a> {
    pub fn of(execution: &'a Execution, allocation: &'a Allocation) -> Option<Self> {
        let (layout, (storage, offset)) = (allocation.image.as_ref()?, allocation.storage()?);
        let size = layout.format.pixel_size().filter(|size| size.is_power_of_two())?;
        let last = layout.offset(layout.size.map(|size| size as i32 - 1)).ok()?;
        let start = storage.as_ptr().wrapping_add(offset);
        allocation.holds(last as i64, size as u64).then_some(Self {
            execution,
            allocation,
            start,
            size,
        })
    }

    /// The end of the furthest pixel. Panics if that is out of bounds.
    #[inline(always)]
    pub fn end(&self, offsets: &[usize; CHUNK]) -> u64 {
        let furthest = offsets.iter().fold(0, |furthest, &offset| furthest.max(offset));
        assert!(furthest as u64 <= self.allocation.size - self.size as u64);
        (furthest + self.size) as u64
    }

    /// Also says whether all of these pixels are known to be set.
    #[inline(always)]
    pub fn load(&self, memory: &MemoryView, offsets: &[usize; CHUNK]) -> (Words<CHUNK>, bool) {
        let is_set = self.end(offsets) <= memory.known_set(self.allocation);
        // SAFETY: `end` has checked every offset.
        (unsafe { self.gather(self.start, offsets) }, is_set)
    }

    /// Those of these lanes whose pixel has a byte that is not set.
    pub fn unset_lanes(&self, memory: &MemoryView, offsets: &[usize; CHUNK], lanes: u32) -> u32 {
        let Some(marks) = memory.marks_of(self.allocation, 0..self.end(offsets)) else { return 0 };
        // SAFETY: `end` has checked every offset, and marks lie like the bytes.
        let marks = unsafe { self.gather(marks, offsets) };
        let is_unset = |lane: usize| marks.iter().any(|words| words[lane] != 0);
        lanes & (0..CHUNK).fold(0, |unset, lane| unset | u32::from(is_unset(lane)) << lane)
    }

    /// # Safety
    /// A pixel must be readable at each offset from `start`.
    #[inline(always)]
    unsafe fn gather(&self, start: *const u8, offsets: &[usize; CHUNK]) -> Words<CHUNK> {
        let mut words = [[0; CHUNK]; 4];
        // SAFETY: by the caller's promise.
        unsafe {
            macro_rules! gather {
                ($word:literal, $size:literal) => {
                    for (word, offset) in words[$word].iter_mut().zip(offsets) {
                        *word = read_bits(start.add(offset + 4 * $word), $size) as u32;
                    }
                };
            }
            match self.size {
                1 => gather!(0, 1),
                2 => gather!(0, 2),
                4 => gather!(0, 4),
                8 => {
                    gather!(0, 4);
                    gather!(1, 4);
                }
                _ => {
                    oclemu_lanes::gather_quads(self.execution.code.isa, start, offsets, &mut words)
                }
            }
        }
        words
    }

    /// Marks the pixels of these lanes as set.
    #[inline(always)]
    pub fn mark_set(&self, memory: &MemoryView, offsets: &[usize; CHUNK], lanes: u32) {
        let end = self.end(offsets);
        if end > memory.known_set(self.allocation)
            && let Some(marks) = memory.marks_of(self.allocation, 0..end)
        {
            // SAFETY: `end` has checked every offset, and marks lie like the bytes.
            unsafe { self.scatter(marks, offsets, lanes, &[[0; CHUNK]; 4]) }
        }
    }

    #[inline(always)]
    pub fn store(&self, offsets: &[usize; CHUNK], lanes: u32, words: &Words<CHUNK>) {
        self.end(offsets);
        // SAFETY: `end` has checked every offset.
        unsafe { self.scatter(self.start, offsets, lanes, words) }
    }

    /// # Safety
    /// A pixel must be writable at each offset from `start`.
    #[inline(always)]
    unsafe fn scatter(
        &self,
        start: *mut u8,
        offsets: &[usize; CHUNK],
        lanes: u32,
        words: &Words<CHUNK>,
    ) {
        for lane in (Chunk { lane: 0, mask: lanes }).lanes() {
            // SAFETY: by the caller's promise.
            unsafe { write_pixel(start.add(offsets[lane]), self.size, words, lane) }
        }
    }
}

/// # Safety
/// `address` must be valid for `size` bytes, which is a power of two up to 16.
#[inline(always)]
pub(super) unsafe fn write_pixel(address: *mut u8, size: usize, words: &Words<CHUNK>, lane: usize) {
    let word = |index: usize| words[index][lane % CHUNK];
    // SAFETY: by the caller's promise.
    unsafe {
        match size {
            16 => address.cast::<[u32; 4]>().write_unaligned([word(0), word(1), word(2), word(3)]),
            _ => write_bits(address, size as u32, u64::from(word(0)) | u64::from(word(1)) << 32),
        }
    }
}
