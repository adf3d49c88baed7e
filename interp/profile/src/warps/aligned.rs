//! The cost of an access whose size is a power of two, and whose offsets are multiples of it.
//!
//! Memory then falls into *cells*, of that size or of one segment or word, whichever is larger, and
//! each lane touches just one. The loops have fixed lengths, so that the compiler vectorises them.

use oclemu_interp::{Chunk, Isa, RegularAccess};

use crate::Model;
use crate::model::{Cost, Request, Service};

/// Offsets are made small by taking off a multiple of this, which moves no cell to another bank.
const BASE_ALIGNMENT: u64 = 1 << 16;
const MAX_SPAN: u64 = 1 << 30;

/// `None` if the access is not of this kind.
pub(super) fn cost(
    isa: Isa,
    model: &Model,
    service: Service,
    size: u32,
    access: &RegularAccess,
) -> Option<Cost> {
    let base = access.bytes.start & !(BASE_ALIGNMENT - 1);
    let unit = model.unit(service);
    let units = (size / unit).max(1);
    let fits = size.is_power_of_two()
        && access.low_bits & u64::from(size - 1) == 0
        && access.bytes.end - base <= MAX_SPAN
        && (service == Service::Segments || units <= model.banks);
    let cells = Cells {
        model,
        service,
        access,
        size,
        units,
        start: (access.start - base as i64) as i32,
        shift: size.max(unit).ilog2(),
    };
    fits.then(|| match model.warp {
        1 => cells.cost::<1>(isa),
        2 => cells.cost::<2>(isa),
        4 => cells.cost::<4>(isa),
        8 => cells.cost::<8>(isa),
        16 => cells.cost::<16>(isa),
        32 => cells.cost::<32>(isa),
        _ => cells.cost::<64>(isa),
    })
}

struct Cells<'a> {
    model: &'a Model,
    service: Service,
    access: &'a RegularAccess<'a>,
    size: u32,
    /// The segments or words in a cell.
    units: u32,
    start: i32,
    /// A cell has `1 << shift` bytes.
    shift: u32,
}

impl Cells<'_> {
    fn cost<const WIDTH: usize>(&self, isa: Isa) -> Cost {
        let mut cost = Cost::default();
        isa.run(
            #[inline(always)]
            || cost = self.sum::<WIDTH>(),
        );
        cost
    }

    #[inline(always)]
    fn sum<const WIDTH: usize>(&self) -> Cost {
        // The lanes are taken a chunk or a warp at a time, whichever is wider.
        let span = (WIDTH as u32).max(u32::BITS);
        let mut cost = Cost::default();
        for chunks in self.access.chunks.chunk_by(|a, b| a.lane / span == b.lane / span) {
            let bits = |chunk: &Chunk| u64::from(chunk.mask) << (chunk.lane % span);
            let lanes = chunks.iter().fold(0, |lanes, chunk| lanes | bits(chunk));
            let first = (chunks[0].lane / span * span) as usize;
            for skipped in (0..span as usize).step_by(WIDTH) {
                let active = lanes >> skipped & u64::MAX >> (64 - WIDTH);
                if active != 0 {
                    let request = self.request(&self.of_warp::<WIDTH>(first + skipped), active);
                    cost += self.model.cost(self.service, request);
                }
            }
        }
        cost
    }

    /// The cell of each lane. Those of inactive lanes mean nothing.
    #[inline(always)]
    fn of_warp<const WIDTH: usize>(&self, first: usize) -> [i32; WIDTH] {
        let rest = &self.access.distances[first..];
        let mut cells = rest
            .first_chunk()
            .copied()
            .unwrap_or_else(|| std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(0)));
        for cell in &mut cells {
            *cell =
                cell.wrapping_mul(self.access.scale as i32).wrapping_add(self.start) >> self.shift;
        }
        cells
    }

    #[inline(always)]
    fn request<const WIDTH: usize>(&self, cells: &[i32; WIDTH], active: u64) -> Request {
        let (lanes, banks) = (active.count_ones(), self.model.banks / self.units);
        let (count, deepest) = if self.service == Service::AtomicBanks {
            (lanes, deepest(cells, &flags(active), banks))
        } else if let Some(count) = count_if_sorted(cells).filter(|_| lanes as usize == WIDTH)
            && (self.service == Service::Segments || cells[WIDTH - 1] - cells[0] < banks as i32)
        {
            (count, 1)
        } else {
            let firsts = firsts(cells, active);
            let count = firsts.iter().sum::<i32>() as u32;
            (count, if self.service == Service::Banks { deepest(cells, &firsts, banks) } else { 1 })
        };
        Request {
            bytes: (lanes * self.size).into(),
            units: (count * self.units).into(),
            deepest: deepest.into(),
        }
    }
}

/// How many different cells there are, if they never fall from one lane to the next.
#[inline(always)]
fn count_if_sorted<const WIDTH: usize>(cells: &[i32; WIDTH]) -> Option<u32> {
    let mut before = *cells;
    before[1..].copy_from_slice(&cells[..WIDTH - 1]);
    let (mut rises, mut falls) = (1, 0);
    for (cell, before) in cells.iter().zip(&before) {
        rises += u32::from(cell > before);
        falls |= u32::from(cell < before);
    }
    (falls == 0).then_some(rises)
}

/// One for each active lane, and zero for the others.
#[inline(always)]
fn flags<const WIDTH: usize>(active: u64) -> [i32; WIDTH] {
    let mut flags = [0; WIDTH];
    for (half, flags) in flags.chunks_mut(32).enumerate() {
        let bits = (active >> (32 * half)) as u32;
        for (lane, flag) in flags.iter_mut().enumerate() {
            *flag = (bits >> lane & 1) as i32;
        }
    }
    flags
}

/// One for each active lane whose cell no earlier one has.
#[inline(always)]
fn firsts<const WIDTH: usize>(cells: &[i32; WIDTH], active: u64) -> [i32; WIDTH] {
    const BLOCK: usize = 8;

    // Inactive lanes, and those before the first, have the cell -1.
    let mut firsts = flags::<WIDTH>(active);
    let mut padded = [-1; BLOCK + Model::MAX_WARP as usize];
    for lane in 0..WIDTH {
        padded[BLOCK + lane] = cells[lane] | (firsts[lane] - 1);
    }
    for (block, firsts) in firsts.chunks_mut(BLOCK).enumerate() {
        let start = BLOCK * (block + 1);
        let mut repeats = [0; BLOCK];
        for earlier in 1..start {
            for lane in 0..BLOCK {
                repeats[lane] |= -i32::from(padded[earlier + lane] == padded[start + lane]);
            }
        }
        firsts.iter_mut().zip(repeats).for_each(|(first, repeat)| *first &= !repeat);
    }
    firsts
}

/// The most of the counted lanes that meet in one bank.
#[inline(always)]
fn deepest<const WIDTH: usize>(cells: &[i32; WIDTH], counted: &[i32; WIDTH], banks: u32) -> u32 {
    let mut depths = [0u8; Model::MAX_BANKS as usize];
    for (&cell, &count) in cells.iter().zip(counted) {
        depths[usize::from(cell as u8 & (banks - 1) as u8)] += count as u8;
    }
    depths.into_iter().fold(0, u8::max).into()
}
