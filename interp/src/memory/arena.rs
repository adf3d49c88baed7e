//! Aligned bytes that belong to one batch.

use std::cell::UnsafeCell;

#[repr(align(64))]
struct Line(UnsafeCell<[u8; 64]>);

/// Reached through a raw pointer, like the shared memory that the same loops work on.
pub struct Arena(Box<[Line]>);

impl Arena {
    pub fn zeroed(bytes: usize) -> Self {
        // SAFETY: zeros are a valid line.
        Self(unsafe { Box::new_zeroed_slice(bytes.div_ceil(64)).assume_init() })
    }

    #[inline(always)]
    pub fn start(&self) -> *mut u8 {
        UnsafeCell::raw_get(self.0.as_ptr().cast::<UnsafeCell<u8>>())
    }

    pub fn len(&self) -> usize {
        self.0.len() * 64
    }

    pub fn fill(&mut self, byte: u8) {
        self.0.iter_mut().for_each(|line| *line.0.get_mut() = [byte; 64]);
    }
}

impl Clone for Arena {
    fn clone(&self) -> Self {
        let copy = Self::zeroed(self.len());
        // SAFETY: both have this length.
        unsafe { copy.start().copy_from_nonoverlapping(self.start(), self.len()) };
        copy
    }
}
