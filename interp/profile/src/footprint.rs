//! The bytes that one access touches, in the form that is quickest to mark.

use std::ops::Range;

use oclemu_interp::RegularAccess;
use oclemu_lanes::{CHUNK, Pattern};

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

#[derive(Default)]
pub(crate) struct Footprint {
    streaks: Vec<Streak>,
    /// The offsets of the lanes that are in no streak.
    scattered: Vec<u64>,
    /// The bytes of each lane, and whether every offset is a multiple of that power of two.
    size: u64,
    is_aligned: bool,
}

impl Footprint {
    /// Each lane touches `size` bytes, in an allocation that starts at `base`.
    #[inline(always)]
    pub fn trace(&mut self, access: &RegularAccess, base: u64, size: u32) {
        self.streaks.clear();
        self.scattered.clear();
        self.is_aligned = access.is_aligned(size) && base & u64::from(size - 1) == 0;
        self.size = size.into();
        let (start, scale, size) = (base as i64 + access.start, access.scale, self.size);
        let offset = |distance: i32| (start + i64::from(distance) * scale) as u64;
        let is_dense = access.stride == size as i64;
        let mut held = Streak::default();
        let mut add = |streak| {
            if !held.join(streak) {
                self.streaks.push(std::mem::replace(&mut held, streak));
            }
        };
        for &chunk in access.chunks {
            let distances = &access.distances[chunk.lane as usize..][..CHUNK];
            let (shape, is_full) = (access.shapes[chunk.index()], chunk.mask == u32::MAX);
            if is_full && is_dense && shape == Pattern::CONSECUTIVE {
                for lane in [0, 16] {
                    let (first, second) = (offset(distances[lane]), offset(distances[lane + 8]));
                    if second == first + 8 * size {
                        add(Streak::new(first..first + 16 * size, 1));
                    } else {
                        add(Streak::new(first..first + 8 * size, 1));
                        add(Streak::new(second..second + 8 * size, 1));
                    }
                }
            } else if is_full && shape == 0 {
                self.scattered.extend(distances.iter().map(|&distance| offset(distance)));
            } else {
                for (part, stride) in Pattern::eighths(chunk, shape, is_dense.then_some(1)) {
                    let first = offset(distances[part.lane as usize % CHUNK]);
                    match stride {
                        _ if part.mask == 0 => {}
                        Some(0) => {
                            add(Streak::new(first..first + size, part.mask.count_ones().into()))
                        }
                        Some(_) if part.mask == 0xff => {
                            add(Streak::new(first..first + 8 * size, 1))
                        }
                        _ => {
                            for lane in part.lanes() {
                                self.scattered.push(offset(distances[lane % CHUNK]));
                            }
                        }
                    }
                }
            }
        }
        self.streaks.push(held);
    }

    #[inline(always)]
    pub fn mark(&self, marker: &mut Marker) {
        for streak in &self.streaks {
            streak.mark(marker);
        }
        marker.touch_each(&self.scattered, self.size, self.is_aligned);
    }
}
