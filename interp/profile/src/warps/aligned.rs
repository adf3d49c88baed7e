//! The cost of an access whose size is a power of two, and whose offsets are multiples of it.
//!
//! Memory then falls into *cells*, of that size or of one segment or word, whichever is larger, and
//! each lane touches just one.

use oclemu_interp::RegularAccess;
use oclemu_lanes::{CHUNK, CellMap, Cells, Distinct, Isa, MAX_CHUNKS};

use crate::Model;
use crate::model::{Cost, Request, Service};

/// Offsets are made small by taking off a multiple of this, which moves no cell to another bank.
const BASE_ALIGNMENT: u64 = 1 << 16;

/// `None` if the access is not of this kind, or spans too much.
pub(super) fn cost(
    isa: Isa,
    cells: &mut Cells,
    model: &Model,
    service: Service,
    size: u32,
    access: &RegularAccess,
) -> Option<Cost> {
    let (base, unit) = (access.bytes.start & !(BASE_ALIGNMENT - 1), model.unit(service));
    let (shift, span) = (size.max(unit).ilog2(), access.bytes.end - base);
    let units = 1 << (shift - unit.ilog2());
    if !access.is_aligned(size)
        || span >= (Cells::LIMIT << shift).min(1 << 31)
        || (service != Service::Segments && units > model.banks)
    {
        return None;
    }
    let map =
        CellMap { start: (access.start - base as i64) as i32, scale: access.scale as i32, shift };
    cells.fill(access.chunks, access.distances, map);
    let mut distinct = [Distinct::default(); MAX_CHUNKS];
    if service == Service::AtomicBanks {
        distinct
            .iter_mut()
            .zip(access.chunks)
            .for_each(|(served, chunk)| served.firsts = chunk.mask);
    } else {
        cells.find_distinct(access.chunks, &mut distinct);
    }
    let depths = match service {
        Service::Segments => None,
        _ => Some(cells.find_depths(access.chunks, &distinct, model.banks >> units.ilog2())),
    };
    let requests = Requests { model: *model, service, size, units, depths };
    let mut cost = Cost::default();
    isa.run(
        #[inline(always)]
        || cost = requests.cost(access, &distinct),
    );
    Some(cost)
}

struct Requests<'a> {
    model: Model,
    service: Service,
    size: u32,
    /// The segments or words in a cell.
    units: u32,
    /// By lane, for local memory.
    depths: Option<&'a [i32]>,
}

/// The lanes of a chunk, or of the two that make up a wide warp.
#[derive(Clone, Copy)]
struct Lanes {
    first: usize,
    active: u64,
    /// Those whose cell has to be served.
    served: u64,
}

impl Requests<'_> {
    #[inline(always)]
    fn cost(&self, access: &RegularAccess, distinct: &[Distinct]) -> Cost {
        let (width, mut cost) = (self.model.warp as usize, Cost::default());
        let chunks = access.chunks.iter().zip(distinct).map(|(chunk, distinct)| Lanes {
            first: chunk.lane as usize,
            active: chunk.mask.into(),
            served: distinct.firsts.into(),
        });
        if width == CHUNK {
            for lanes in chunks {
                cost += self.cost_of_warp(lanes);
            }
        } else if width < CHUNK {
            for lanes in chunks {
                for skipped in (0..CHUNK).step_by(width) {
                    cost += self.cost_of_warp(lanes.part(skipped, width));
                }
            }
        } else {
            let mut chunks = chunks.peekable();
            while let Some(lanes) = chunks.next() {
                let upper = chunks.next_if(|upper| upper.first / width == lanes.first / width);
                cost += self.cost_of_warp(upper.map_or(lanes, |upper| lanes.below(upper)));
            }
        }
        cost
    }

    #[inline(always)]
    fn cost_of_warp(&self, lanes: Lanes) -> Cost {
        if lanes.active == 0 {
            return Cost::default();
        }
        let request = Request {
            bytes: (lanes.active.count_ones() * self.size).into(),
            units: (lanes.served.count_ones() * self.units).into(),
            deepest: self.deepest(lanes),
        };
        self.model.cost(self.service, request)
    }

    /// The most of the served cells that meet in one bank.
    #[inline(always)]
    fn deepest(&self, lanes: Lanes) -> u64 {
        let Some(depths) = self.depths else { return 1 };
        let depths = &depths[lanes.first..];
        let most = |depths: &[i32]| depths.iter().fold(0, |most, &depth| depth.max(most)) as u64;
        match self.model.warp as usize {
            CHUNK => most(&depths[..CHUNK]),
            _ => most(&depths[..=lanes.active.ilog2() as usize]),
        }
    }
}

impl Lanes {
    #[inline(always)]
    fn part(self, skipped: usize, width: usize) -> Self {
        let part = |lanes: u64| lanes >> skipped & ((1 << width) - 1);
        Self { first: self.first + skipped, active: part(self.active), served: part(self.served) }
    }

    #[inline(always)]
    fn below(self, upper: Self) -> Self {
        Self {
            first: self.first,
            active: self.active | upper.active << CHUNK,
            served: self.served | upper.served << CHUNK,
        }
    }
}
