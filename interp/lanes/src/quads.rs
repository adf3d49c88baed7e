//! Loads and stores of four 32-bit values for each lane, such as a `float4`.
//!
//! A lane's values are moved together and transposed in vector registers, which takes a quarter of
//! the accesses that four gathers would.

use crate::eight::Eight;
use crate::isa::{Pack, for_each_isa};
use crate::register::{Lanes, Spare};
use crate::{Addressing, CHUNK, Chunk, Copies, Isa, Pattern, Reg};

/// As a [`Transfer`](crate::Transfer), for an addressing with a pattern and a copy for each chunk.
#[derive(Clone, Copy)]
pub struct QuadTransfer {
    pub load: unsafe fn(*mut u8, &Addressing, &[Chunk], *mut u8, &[Reg; 4]),
    pub store: unsafe fn(*mut u8, &Addressing, &[Chunk], *mut u8, &[Reg; 4]),
}

pub fn quad_loops(isa: Isa) -> QuadTransfer {
    for_each_isa!(fn loads<> = load(memory: *mut u8, addressing: &Addressing, chunks: &[Chunk], file: *mut u8, to: &[Reg; 4]));
    for_each_isa!(fn stores<> = store(memory: *mut u8, addressing: &Addressing, chunks: &[Chunk], file: *mut u8, from: &[Reg; 4]));
    QuadTransfer { load: loads(isa), store: stores(isa) }
}

/// # Safety
/// Sixteen bytes must be readable at each offset from `start`.
#[inline]
pub unsafe fn gather_quads(
    isa: Isa,
    start: *const u8,
    offsets: &[usize; CHUNK],
    words: &mut [[u32; CHUNK]; 4],
) {
    #[inline(always)]
    unsafe fn body<P: Pack>(
        start: *const u8,
        offsets: &[usize; CHUNK],
        words: &mut [[u32; CHUNK]; 4],
    ) {
        let to = words.each_mut().map(|words| words.as_mut_ptr().cast());
        // SAFETY: by the caller's promise, and each array holds a chunk.
        unsafe { gather::<P::Eight>(u32::MAX, |lane| start.add(offsets[lane]), to) }
    }
    for_each_isa!(fn select<> = body(start: *const u8, offsets: &[usize; CHUNK], words: &mut [[u32; CHUNK]; 4]));
    // SAFETY: by the caller's promise.
    unsafe { select(isa)(start, offsets, words) }
}

/// Also reads for the inactive lanes among eight that have an active one.
#[inline(always)]
unsafe fn gather<E: Eight>(
    mask: u32,
    address: impl Fn(usize) -> *const u8,
    to: [*mut [i32; 8]; 4],
) {
    for eighth in (0..4).filter(|eighth| mask >> (8 * eighth) & 0xff != 0) {
        // SAFETY: by the caller's promise.
        unsafe {
            let quad = |lane| address(8 * eighth + lane).cast::<[i32; 4]>().read_unaligned();
            let mut rows = [E::all(0); 4];
            for (lane, row) in rows.iter_mut().enumerate() {
                *row = E::from_quads([quad(lane), quad(lane + 4)]);
            }
            for (to, values) in to.into_iter().zip(E::transpose(rows)) {
                to.add(eighth).write(values.lanes());
            }
        }
    }
}

/// The address of each lane of a chunk, by its index in the chunk.
#[inline(always)]
unsafe fn addresses(
    memory: *mut u8,
    addressing: &Addressing,
    chunk: Chunk,
) -> impl Fn(usize) -> *mut u8 {
    let Addressing { start, pattern, scale, copies, .. } = *addressing;
    debug_assert!(!pattern.is_null() && matches!(copies, Copies::Chunks(_)));
    // SAFETY: the table of copies is still there, and the pattern covers the chunk.
    unsafe {
        let pivot = memory.wrapping_add(copies.position(chunk.lane as usize, start as usize));
        move |lane| {
            pivot.wrapping_offset(
                (Pattern::distance(pattern, chunk.lane as usize + lane) * scale) as isize,
            )
        }
    }
}

#[inline(always)]
unsafe fn load<P: Pack>(
    memory: *mut u8,
    addressing: &Addressing,
    chunks: &[Chunk],
    file: *mut u8,
    to: &[Reg; 4],
) {
    for &chunk in chunks {
        // SAFETY: every lane of these chunks is in bounds, and the registers are narrow and varying.
        unsafe {
            let (address, to) = (
                addresses(memory, addressing, chunk),
                to.map(|reg| Lanes::<u32>::varying(file, reg).at(chunk).eights()),
            );
            gather::<P::Eight>(chunk.mask, |lane| address(lane).cast_const(), to);
        }
    }
}

#[inline(always)]
unsafe fn store<P: Pack>(
    memory: *mut u8,
    addressing: &Addressing,
    chunks: &[Chunk],
    file: *mut u8,
    from: &[Reg; 4],
) {
    let mut spares = [Spare::new(), Spare::new(), Spare::new(), Spare::new()];
    // SAFETY: every active lane is in bounds, and the registers are narrow or uniform.
    unsafe {
        let mut sources = [Lanes::<u32>::varying(file, from[0]); 4];
        for ((source, &reg), spare) in sources.iter_mut().zip(from).zip(&mut spares) {
            *source = Lanes::of(file, reg, spare);
        }
        for &chunk in chunks {
            let mut quads = [[0; 4]; CHUNK];
            for eighth in 0..4 {
                let mut columns = [P::Eight::all(0); 4];
                for (column, source) in columns.iter_mut().zip(sources) {
                    *column = P::Eight::new(source.at(chunk).eights().add(eighth).read());
                }
                for (lane, row) in P::Eight::transpose(columns).into_iter().enumerate() {
                    [quads[8 * eighth + lane], quads[8 * eighth + lane + 4]] =
                        bytemuck::cast(row.lanes());
                }
            }
            let address = addresses(memory, addressing, chunk);
            for lane in (Chunk { lane: 0, ..chunk }).lanes() {
                address(lane).cast::<[i32; 4]>().write_unaligned(quads[lane % CHUNK]);
            }
        }
    }
}
