//! The bytes that one access touches, in the form that is quickest to mark.

use std::ops::Range;

use oclemu_interp::RegularAccess;
use oclemu_lanes::{CHUNK, Chunk, Isa, Pattern, pack_distances};

use crate::gathers::Gathers;
use crate::traffic::Marker;

/// Bytes that were each touched `times` times.
#[derive(Clone, Copy, Default)]
pub(crate) struct Streak {
    start: u64,
    end: u64,
    pub times: u64,
}

impl Streak {
    pub fn new(bytes: Range<u64>, times: u64) -> Self {
        Self { start: bytes.start, end: bytes.end, times }
    }

    /// Returns false if the two do not make one streak.
    #[inline(always)]
    pub fn join(&mut self, next: Self) -> bool {
        if (self.end, self.times) == (next.start, next.times) {
            self.end = next.end;
        } else if (self.start, self.end) == (next.start, next.end) {
            self.times += next.times;
        } else {
            return false;
        }
        true
    }

    #[inline(always)]
    pub fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    #[inline(always)]
    pub fn mark(self, marker: &mut Marker) {
        if self.times > 0 {
            marker.touch(self.start..self.end, self.times);
        }
    }
}

/// Offsets count from that of the access's pivot, and wrap, so it also serves for the same access
/// in another place.
#[derive(Clone, Default)]
pub(crate) struct Footprint {
    streaks: Vec<Streak>,
    /// The lanes that are in no streak, and their distances.
    rests: Vec<Chunk>,
    scattered: Vec<i32>,
}

/// Where a footprint falls in a buffer.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub pivot: u64,
    /// Turns a distance into bytes.
    pub scale: i64,
    /// The bytes of each lane, and whether that is a power of two that divides every offset.
    pub size: u64,
    pub is_aligned: bool,
    /// Whether nothing in the launch writes the buffer.
    pub is_constant: bool,
}

impl Position {
    #[inline(always)]
    pub fn offsets(self, distances: &[i32]) -> impl Iterator<Item = u64> + Clone {
        distances.iter().map(move |&it| self.pivot.wrapping_add_signed(i64::from(it) * self.scale))
    }
}

impl Footprint {
    /// Each lane touches `size` bytes.
    #[inline(always)]
    pub fn trace(&mut self, isa: Isa, access: &RegularAccess, size: u64) {
        let offset = |distance: i32| (i64::from(distance) * access.scale) as u64;
        let is_dense = access.stride == size as i64;
        self.streaks.clear();
        self.rests.clear();
        let mut held = Streak::default();
        let mut add = |start: u64, elements: u64, times: u32| {
            let streak = Streak::new(start..start.wrapping_add(elements * size), times.into());
            if !held.join(streak) {
                self.streaks.push(std::mem::replace(&mut held, streak));
            }
        };
        for &chunk in access.chunks {
            let distances: &[i32; CHUNK] =
                access.distances[chunk.lane as usize..].first_chunk().expect("chunks are whole");
            let (shape, mut rest) = (access.shapes[chunk.index()], chunk.mask);
            if rest == u32::MAX && is_dense && shape == Pattern::CONSECUTIVE {
                for lane in [0, 16] {
                    let (first, second) = (offset(distances[lane]), offset(distances[lane + 8]));
                    if second == first.wrapping_add(8 * size) {
                        add(first, 16, 1);
                    } else {
                        add(first, 8, 1);
                        add(second, 8, 1);
                    }
                }
                continue;
            }
            if shape != 0 {
                for (part, stride) in Pattern::eighths(chunk, shape, is_dense.then_some(1)) {
                    let lane = part.lane as usize % CHUNK;
                    match (stride, part.mask) {
                        (Some(0), 1..) => add(offset(distances[lane]), 1, part.mask.count_ones()),
                        (Some(_), 0xff) => add(offset(distances[lane]), 8, 1),
                        _ => continue,
                    }
                    rest &= !(0xff << lane);
                }
            }
            if rest != 0 {
                self.rests.push(Chunk { mask: rest, ..chunk });
            }
        }
        pack_distances(isa, &self.rests, access.distances, &mut self.scattered);
        self.streaks.push(held);
    }

    #[inline(always)]
    pub fn mark(&self, marker: &mut Marker, gathers: &mut Gathers, position: Position) {
        for &Streak { start, end, times } in &self.streaks {
            let [start, end] = [start, end].map(|offset| offset.wrapping_add(position.pivot));
            Streak { start, end, times }.mark(marker);
        }
        if !self.scattered.is_empty() && !gathers.try_add(marker, &self.scattered, position) {
            marker.touch_each(&self.scattered, position);
        }
    }
}
