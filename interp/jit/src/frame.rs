//! The memory through which the executor and compiled code talk: a header, a window for each access,
//! and room for temporaries.

use std::mem::offset_of;

use oclemu_lanes::{Chunk, MAX_CHUNKS};

use crate::assembler::{FRAME, Mem};

#[repr(C, align(32))]
pub(crate) struct Header {
    pub chunks: *const Chunk,
    pub chunks_end: *const Chunk,
    pub copies: *const [u32; MAX_CHUNKS],
    pub floor: u32,
    pub limit: u32,
    pub fuel: u32,
    pub iterations: u32,
    /// The first of the lanes that a loop is at, and a bit for each that is active.
    pub lane: u32,
    pub mask: u32,
    /// For each active chunk, where the comparison of a branch holds.
    pub taken: [u32; MAX_CHUNKS],
}

/// The leading bytes of an allocation that one access may reach. The default has none.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Window {
    /// The kernel's address of the first byte, and ours.
    address: u64,
    start: usize,
    size: u64,
    /// What to add to the address of a byte to reach its mark.
    to_marks: usize,
    /// The address of the count of leading bytes that are set.
    set: usize,
}

impl Window {
    /// Offsets within a window, and the distance to it, are safe to add in 32 bits.
    pub const REACH: u64 = (1 << 30) - (1 << 22);

    /// `marks` counts only on a route that has them, and `set` only if that is to local memory. It
    /// points to how many leading bytes are set, in every copy.
    pub fn new(address: u64, start: *mut u8, size: u64, marks: *mut u8, set: *const u64) -> Self {
        let start = start.expose_provenance();
        let to_marks = marks.expose_provenance().wrapping_sub(start);
        Self { address, start, size: size.min(Self::REACH), to_marks, set: set.expose_provenance() }
    }
}

/// A field of the header, as code addresses it.
macro_rules! header {
    ($field:ident) => {
        $crate::assembler::Mem::at(
            $crate::assembler::FRAME,
            std::mem::offset_of!($crate::frame::Header, $field),
        )
    };
}
pub(crate) use header;

/// The fields of a window, as code addresses them.
#[derive(Clone, Copy)]
pub(crate) struct WindowPlace {
    pub address: Mem,
    pub start: Mem,
    pub size: Mem,
    pub to_marks: Mem,
    pub set: Mem,
}

fn window_offset(index: u32) -> usize {
    size_of::<Header>() + index as usize * size_of::<Window>()
}

impl WindowPlace {
    pub fn new(index: u32) -> Self {
        let field = |offset| Mem::at(FRAME, window_offset(index) + offset);
        Self {
            address: field(offset_of!(Window, address)),
            start: field(offset_of!(Window, start)),
            size: field(offset_of!(Window, size)),
            to_marks: field(offset_of!(Window, to_marks)),
            set: field(offset_of!(Window, set)),
        }
    }
}

/// Hands out the room after the windows. Each segment starts afresh.
pub(crate) struct Temporaries {
    first: usize,
    next: usize,
    pub frame_bytes: usize,
}

impl Temporaries {
    pub fn after_windows(count: u32) -> Self {
        let first = window_offset(count);
        Self { first, next: first, frame_bytes: first }
    }

    pub fn reset(&mut self) {
        self.next = self.first;
    }

    /// `bytes` is 8 or a multiple of 32.
    pub fn take(&mut self, bytes: usize) -> Mem {
        let offset = self.next.next_multiple_of(bytes.min(32));
        self.next = offset + bytes;
        self.frame_bytes = self.frame_bytes.max(self.next);
        Mem::at(FRAME, offset)
    }
}

#[derive(Clone, Copy)]
#[repr(C, align(32))]
struct Block([u8; 32]);

/// Each batch has its own.
pub struct Frame {
    blocks: Box<[Block]>,
    windows: u32,
}

impl Frame {
    pub(crate) fn new(bytes: usize, windows: u32) -> Self {
        assert!(bytes >= window_offset(windows));
        Self { blocks: vec![Block([0; _]); bytes.div_ceil(size_of::<Block>())].into(), windows }
    }

    #[inline(always)]
    pub(crate) fn as_ptr(&mut self) -> *mut Header {
        self.blocks.as_mut_ptr().cast()
    }

    #[inline(always)]
    pub(crate) fn header(&self) -> &Header {
        // SAFETY: the frame starts with a header, and any bits are one.
        unsafe { &*self.blocks.as_ptr().cast() }
    }

    /// After [`Exit::Split`](crate::Exit::Split), a word for each active chunk. The bits of its
    /// inactive lanes mean nothing.
    #[inline(always)]
    pub fn taken(&self) -> &[u32; MAX_CHUNKS] {
        &self.header().taken
    }

    pub(crate) fn set_window(&mut self, index: u32, window: Window) {
        assert!(index < self.windows);
        // SAFETY: the frame has room for this window.
        unsafe { self.as_ptr().byte_add(window_offset(index)).cast::<Window>().write(window) }
    }
}
