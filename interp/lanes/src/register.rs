//! How values lie in a batch's register file, and moves between registers.
//!
//! A uniform register is one `u64`. Any other has a `u32` or a `u64` for each lane. Values are
//! zero-extended. Every loop demands that its registers lie in the file and have the type's width.

use std::mem::MaybeUninit;

use oclemu_arith::Operand;

use crate::isa::{Pack, for_each_isa};
use crate::{CHUNK, Chunk, Isa};

/// A register's offset in the file, which is a multiple of eight, and its kind in the bits below.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reg(u32);

impl Reg {
    pub fn uniform(offset: u32) -> Self {
        Self(offset)
    }

    pub fn varying(offset: u32, wide: bool) -> Self {
        Self(offset | 1 | u32::from(wide) << 1)
    }

    #[inline(always)]
    pub fn offset(self) -> usize {
        self.0 as usize & !7
    }

    #[inline(always)]
    pub fn is_uniform(self) -> bool {
        self.0 & 1 == 0
    }

    /// Whether it has 64 bits for each lane.
    #[inline(always)]
    pub fn is_wide(self) -> bool {
        self.0 & 2 != 0
    }

    /// The slot of a uniform register.
    #[inline(always)]
    pub fn slot(self, file: *mut u8) -> *mut u64 {
        file.wrapping_add(self.0 as usize).cast()
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Operands {
    pub result: Reg,
    pub sources: [Reg; 3],
}

/// Room to spread a uniform value over one chunk.
#[repr(align(64))]
pub(crate) struct Spare(MaybeUninit<[u64; CHUNK]>);

impl Spare {
    #[inline(always)]
    pub fn new() -> Self {
        Self(MaybeUninit::uninit())
    }
}

/// A register as values of type `T`. Every chunk of a uniform one is the same spare chunk.
#[derive(Clone, Copy)]
pub(crate) struct Lanes<T> {
    start: *mut T,
    lane_mask: u32,
}

impl<T: Operand> Lanes<T> {
    const WIDE: bool = size_of::<T>() == 8;
    const ABSENT: bool = size_of::<T>() == 0;

    #[inline(always)]
    pub fn varying(file: *mut u8, reg: Reg) -> Self {
        Self { start: file.wrapping_add(reg.offset()).cast(), lane_mask: u32::MAX }
    }

    /// # Safety
    /// The register must be in the file, and `spare` must outlive the result.
    #[inline(always)]
    pub unsafe fn of(file: *mut u8, reg: Reg, spare: &mut Spare) -> Self {
        if Self::ABSENT || !reg.is_uniform() {
            return Self::varying(file, reg);
        }
        let lanes = Self { start: spare.0.as_mut_ptr().cast(), lane_mask: 0 };
        // SAFETY: by the caller's promise, and the spare holds a chunk of either width.
        unsafe {
            let bits = reg.slot(file).read();
            if Self::WIDE {
                lanes.start.cast::<[u64; CHUNK]>().write([bits; CHUNK]);
            } else {
                lanes.start.cast::<[u32; CHUNK]>().write([bits as u32; CHUNK]);
            }
        }
        lanes
    }

    /// The same register, with lane 0 at the start of `chunk`.
    #[inline(always)]
    pub fn at(self, chunk: Chunk) -> Self {
        let bytes = (chunk.lane & self.lane_mask) as usize * if Self::WIDE { 8 } else { 4 };
        Self { start: self.start.wrapping_byte_add(bytes), ..self }
    }

    /// # Safety
    /// The register must have this lane, here and in `set`.
    #[inline(always)]
    pub unsafe fn get(self, lane: usize) -> T {
        // SAFETY: by the caller's promise.
        T::from_raw(unsafe {
            match () {
                () if Self::ABSENT => 0,
                () if Self::WIDE => self.start.cast::<u64>().add(lane).read(),
                () => self.start.cast::<u32>().add(lane).read().into(),
            }
        })
    }

    #[inline(always)]
    pub unsafe fn set(self, lane: usize, value: T) {
        // SAFETY: by the caller's promise.
        unsafe {
            if Self::WIDE {
                self.start.cast::<u64>().add(lane).write(value.to_raw());
            } else {
                self.start.cast::<u32>().add(lane).write(value.to_raw() as u32);
            }
        }
    }

    /// The lanes of a narrow register, eight at a time.
    #[inline(always)]
    pub fn eights(self) -> *mut [i32; 8] {
        self.start.cast()
    }

    /// Copies the chunk that starts at lane 0.
    #[inline(always)]
    pub unsafe fn copy_from(self, source: Self) {
        // SAFETY: both have a whole chunk, by the caller's promise.
        unsafe {
            if Self::WIDE {
                self.start.cast::<[u64; CHUNK]>().write(source.start.cast::<[u64; CHUNK]>().read());
            } else {
                self.start.cast::<[u32; CHUNK]>().write(source.start.cast::<[u32; CHUNK]>().read());
            }
        }
    }

    /// One chunk in `spare`. Computing into it first lets a result share a source's register.
    #[inline(always)]
    pub fn temporary(spare: &mut Spare) -> Self {
        Self { start: spare.0.as_mut_ptr().cast(), lane_mask: 0 }
    }
}

/// `(file, to, from, chunks)`
pub type MoveLoop = unsafe fn(*mut u8, Reg, Reg, &[Chunk]);

/// A loop that copies to a varying register. Unless `masked`, it copies whole chunks.
pub fn move_loop(isa: Isa, wide: bool, masked: bool) -> MoveLoop {
    for_each_isa!(fn whole<T: Operand> = copy(file: *mut u8, to: Reg, from: Reg, chunks: &[Chunk]));
    for_each_isa!(fn blended<T: Operand> = blend(file: *mut u8, to: Reg, from: Reg, chunks: &[Chunk]));
    match (wide, masked) {
        (false, false) => whole::<u32>(isa),
        (true, false) => whole::<u64>(isa),
        (false, true) => blended::<u32>(isa),
        (true, true) => blended::<u64>(isa),
    }
}

#[inline(always)]
unsafe fn copy<P: Pack, T: Operand>(file: *mut u8, to: Reg, from: Reg, chunks: &[Chunk]) {
    let mut spare = Spare::new();
    // SAFETY: the registers and chunks are in the file.
    unsafe {
        let (to, from) = (Lanes::<T>::varying(file, to), Lanes::<T>::of(file, from, &mut spare));
        for &chunk in chunks {
            to.at(chunk).copy_from(from.at(chunk));
        }
    }
}

#[inline(always)]
unsafe fn blend<P: Pack, T: Operand>(file: *mut u8, to: Reg, from: Reg, chunks: &[Chunk]) {
    let (mut spare, mut room) = (Spare::new(), Spare::new());
    // SAFETY: the registers and chunks are in the file.
    unsafe {
        let (to, from) = (Lanes::<T>::varying(file, to), Lanes::<T>::of(file, from, &mut spare));
        let mixed = Lanes::<T>::temporary(&mut room);
        // If the compiler saw that both are one register, it would use AVX2's masked store, which
        // takes four times as long on AMD's processors.
        let before = std::hint::black_box(to);
        for &chunk in chunks {
            let (to, before, from) = (to.at(chunk), before.at(chunk), from.at(chunk));
            for lane in 0..CHUNK {
                let (old, new) = (before.get(lane).to_raw(), from.get(lane).to_raw());
                let taken = i64::from(lane_bits(chunk.mask, lane)) as u64;
                mixed.set(lane, T::from_raw(old ^ ((old ^ new) & taken)));
            }
            to.copy_from(mixed);
        }
    }
}

/// All ones if `mask` has this lane, in a form that vectorises.
#[inline(always)]
pub(crate) fn lane_bits(mask: u32, lane: usize) -> i32 {
    (mask << (31 - lane)) as i32 >> 31
}
