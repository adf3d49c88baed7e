//! Loads and stores for all active lanes, once the caller has proved that they are in bounds.
//!
//! Work-groups on other threads may touch the same memory, so it is reached through raw pointers
//! alone. A load may also read for the inactive lanes of a chunk, at addresses that are as safe.

use oclemu_arith::Operand;

use crate::isa::{Pack, for_each_isa};
use crate::register::{Lanes, Spare, lane_bits};
use crate::{CHUNK, Chunk, Isa, MAX_CHUNKS, Pattern, Reg};

/// Where each lane's bytes lie in a memory.
#[derive(Clone, Copy)]
pub struct Addressing {
    /// The offset in the allocation, for a lane at the pattern's pivot.
    pub start: i64,
    /// Null if every lane has that offset. Else lanes add their distance times `scale`.
    pub pattern: *const Pattern,
    pub scale: i64,
    /// The bytes between lanes that the pattern calls consecutive.
    pub step: i64,
    pub copies: Copies,
}

/// How the lanes' copies of an allocation are laid out.
#[derive(Clone, Copy)]
pub enum Copies {
    /// One copy for each chunk, at these offsets: the same for all, or for a work-group.
    Chunks(*const [u32; MAX_CHUNKS]),
    /// One for each of `lanes`, which is one or a whole number of chunks. They are interleaved in
    /// pieces of `1 << shift` bytes, which no value crosses.
    Lanes { shift: u32, lanes: u32 },
}

impl Addressing {
    /// The offset in the allocation.
    ///
    /// # Safety
    /// The pattern must cover the lane.
    #[inline(always)]
    pub unsafe fn offset(&self, lane: usize) -> i64 {
        if self.pattern.is_null() {
            self.start
        } else {
            // SAFETY: by the caller's promise.
            self.start + unsafe { Pattern::distance(self.pattern, lane) } * self.scale
        }
    }
}

impl Copies {
    /// Where a lane finds the byte at this offset in the allocation.
    ///
    /// # Safety
    /// The table of `Chunks` must still be there.
    #[inline(always)]
    pub unsafe fn position(self, lane: usize, offset: usize) -> usize {
        match self {
            // SAFETY: by the caller's promise.
            Self::Chunks(table) => offset + unsafe { (*table)[lane / CHUNK % MAX_CHUNKS] } as usize,
            Self::Lanes { shift, lanes } => interleaved(shift, lanes, lane, offset),
        }
    }
}

#[inline(always)]
fn interleaved(shift: u32, lanes: u32, lane: usize, offset: usize) -> usize {
    (((offset >> shift) * lanes as usize + lane) << shift) + (offset & ((1 << shift) - 1))
}

/// Each takes `(memory, addressing, chunks, file, register)`. A load needs a varying register.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub load: unsafe fn(*mut u8, &Addressing, &[Chunk], *mut u8, Reg),
    pub store: unsafe fn(*mut u8, &Addressing, &[Chunk], *mut u8, Reg),
}

/// The loops for values of 1, 2, 4 or 8 bytes.
pub fn transfer_loops(isa: Isa, bytes: u32) -> Transfer {
    for_each_isa!(fn loads<T: Operand> = load(memory: *mut u8, addressing: &Addressing, chunks: &[Chunk], file: *mut u8, to: Reg));
    for_each_isa!(fn stores<T: Operand> = store(memory: *mut u8, addressing: &Addressing, chunks: &[Chunk], file: *mut u8, from: Reg));
    match bytes {
        1 => Transfer { load: loads::<u8>(isa), store: stores::<u8>(isa) },
        2 => Transfer { load: loads::<u16>(isa), store: stores::<u16>(isa) },
        4 => Transfer { load: loads::<u32>(isa), store: stores::<u32>(isa) },
        _ => Transfer { load: loads::<u64>(isa), store: stores::<u64>(isa) },
    }
}

/// With fewer active lanes than this, a chunk is loaded lane by lane.
const SPARSE: u32 = 12;

#[inline(always)]
unsafe fn load<P: Pack, T: Operand>(
    memory: *mut u8,
    addressing: &Addressing,
    chunks: &[Chunk],
    file: *mut u8,
    to: Reg,
) {
    let (addressing, to) = (*addressing, Lanes::<T>::varying(file, to));
    let is_dense = addressing.step == size_of::<T>() as i64;
    // SAFETY: every lane of these chunks is in bounds, and the register has them.
    unsafe {
        match addressing.copies {
            Copies::Chunks(table) if addressing.pattern.is_null() => {
                for &chunk in chunks {
                    let value = memory
                        .add((*table)[chunk.index()] as usize)
                        .offset(addressing.start as isize)
                        .cast::<T>()
                        .read_unaligned();
                    (0..CHUNK).for_each(|lane| to.at(chunk).set(lane, value));
                }
            }
            Copies::Chunks(table) => {
                for &chunk in chunks {
                    let pivot = memory
                        .add((*table)[chunk.index()] as usize)
                        .wrapping_offset(addressing.start as isize);
                    let address = |lane| {
                        pivot
                            .wrapping_offset(
                                (Pattern::distance(addressing.pattern, chunk.lane as usize + lane)
                                    * addressing.scale) as isize,
                            )
                            .cast::<T>()
                    };
                    let (to, shape) = (to.at(chunk), (*addressing.pattern).shapes[chunk.index()]);
                    if is_dense && shape & Pattern::CONSECUTIVE == Pattern::CONSECUTIVE {
                        for first in [0, 8, 16, 24] {
                            let values = address(first).cast::<[T; 8]>().read_unaligned();
                            (0..8).for_each(|lane| to.set(first + lane, values[lane]));
                        }
                    } else if shape & Pattern::ALIKE == Pattern::ALIKE {
                        for first in [0, 8, 16, 24] {
                            let value = address(first).read_unaligned();
                            (0..8).for_each(|lane| to.set(first + lane, value));
                        }
                    } else if chunk.mask.count_ones() < SPARSE {
                        Chunk { lane: 0, ..chunk }
                            .lanes()
                            .for_each(|lane| to.set(lane, address(lane).read_unaligned()));
                    } else {
                        (0..CHUNK).for_each(|lane| to.set(lane, address(lane).read_unaligned()));
                    }
                }
            }
            Copies::Lanes { shift, lanes }
                if addressing.pattern.is_null() && 1 << shift == size_of::<T>() && lanes > 1 =>
            {
                let row =
                    memory.add(interleaved(shift, lanes, 0, addressing.start as usize)).cast::<T>();
                for &chunk in chunks {
                    let values = row.add(chunk.lane as usize).cast::<[T; CHUNK]>().read_unaligned();
                    (0..CHUNK).for_each(|lane| to.at(chunk).set(lane, values[lane]));
                }
            }
            Copies::Lanes { shift, lanes } => {
                for &chunk in chunks {
                    let (to, positions) =
                        (to.at(chunk), private_positions(&addressing, shift, lanes, chunk));
                    let load = |lane: usize| {
                        to.set(
                            lane,
                            memory
                                .add(positions[lane % CHUNK] as usize)
                                .cast::<T>()
                                .read_unaligned(),
                        )
                    };
                    if lanes == 1 || chunk.mask.count_ones() < SPARSE {
                        Chunk { lane: 0, ..chunk }.lanes().for_each(load);
                    } else {
                        (0..CHUNK).for_each(load);
                    }
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn store<P: Pack, T: Operand>(
    memory: *mut u8,
    addressing: &Addressing,
    chunks: &[Chunk],
    file: *mut u8,
    from: Reg,
) {
    let (addressing, mut spare) = (*addressing, Spare::new());
    let is_dense = !addressing.pattern.is_null() && addressing.step == size_of::<T>() as i64;
    // SAFETY: every active lane is in bounds, and the register has them.
    unsafe {
        let from = Lanes::<T>::of(file, from, &mut spare);
        for &chunk in chunks {
            let (from, base) = (from.at(chunk), chunk.lane as usize);
            let lanes = Chunk { lane: 0, ..chunk }.lanes();
            match addressing.copies {
                Copies::Chunks(table) => {
                    let copy = memory.add((*table)[chunk.index()] as usize);
                    let address =
                        |lane| copy.offset(addressing.offset(base + lane) as isize).cast::<T>();
                    if is_dense
                        && chunk.mask == u32::MAX
                        && (*addressing.pattern).shapes[chunk.index()] & Pattern::CONSECUTIVE
                            == Pattern::CONSECUTIVE
                    {
                        for first in [0, 8, 16, 24] {
                            address(first).cast::<[T; 8]>().write_unaligned(std::array::from_fn(
                                |lane| from.get(first + lane),
                            ));
                        }
                    } else if addressing.pattern.is_null() {
                        // The last lane's value is the one that stays.
                        let last = chunk.mask.ilog2() as usize;
                        address(last).write_unaligned(from.get(last));
                    } else {
                        lanes.for_each(|lane| address(lane).write_unaligned(from.get(lane)));
                    }
                }
                Copies::Lanes { shift, lanes: count }
                    if addressing.pattern.is_null()
                        && 1 << shift == size_of::<T>()
                        && count > 1 =>
                {
                    // Private memory is the batch's own, so inactive lanes can be written back.
                    let row = memory
                        .add(interleaved(shift, count, base, addressing.start as usize))
                        .cast::<[T; CHUNK]>();
                    let mut values = row.read_unaligned();
                    for (lane, value) in values.iter_mut().enumerate() {
                        let (old, taken) =
                            (value.to_raw(), i64::from(lane_bits(chunk.mask, lane)) as u64);
                        *value = T::from_raw(old ^ ((old ^ from.get(lane).to_raw()) & taken));
                    }
                    row.write_unaligned(values);
                }
                Copies::Lanes { shift, lanes: count } => {
                    let positions = private_positions(&addressing, shift, count, chunk);
                    for lane in lanes {
                        memory
                            .add(positions[lane % CHUNK] as usize)
                            .cast::<T>()
                            .write_unaligned(from.get(lane));
                    }
                }
            }
        }
    }
}

/// Where each lane of a chunk finds its value in interleaved memory, which is smaller than 4 GiB.
///
/// # Safety
/// The pattern, if there is one, must cover the chunk.
#[inline(always)]
unsafe fn private_positions(
    addressing: &Addressing,
    shift: u32,
    lanes: u32,
    chunk: Chunk,
) -> [u32; CHUNK] {
    let Addressing { start, pattern, scale, .. } = *addressing;
    let mut positions = [start as u32; CHUNK];
    if !pattern.is_null() {
        for (lane, offset) in positions.iter_mut().enumerate() {
            // SAFETY: by the caller's promise.
            let distance = unsafe { Pattern::distance(pattern, chunk.lane as usize + lane) };
            *offset = offset.wrapping_add((distance as u32).wrapping_mul(scale as u32));
        }
    }
    for (lane, position) in (chunk.lane..).zip(&mut positions) {
        let piece = (*position >> shift).wrapping_mul(lanes).wrapping_add(lane);
        *position = (piece << shift) + (*position & ((1 << shift) - 1));
    }
    positions
}
