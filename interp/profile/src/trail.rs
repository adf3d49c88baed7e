//! One thread's way through one buffer. Neighbouring accesses are joined before they are marked.
//!
//! Whether uploaded bytes were used depends on which came first, a read or a write. So where a
//! held read and a held write overlap, the read is always the earlier.

use std::ops::Range;
use std::sync::Arc;

use oclemu_interp::{RegularAccess, Run};

use crate::traffic::{Direction, Marker, Traffic};

/// Bytes that were each touched `times` times, and are not marked yet.
#[derive(Clone, Copy, Default)]
struct Streak {
    start: u64,
    end: u64,
    times: u64,
}

impl Streak {
    fn new(bytes: Range<u64>, times: u64) -> Self {
        Self { start: bytes.start, end: bytes.end, times }
    }

    /// Returns false if the two do not make one streak.
    #[inline(always)]
    fn join(&mut self, next: Self) -> bool {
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
    fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    #[inline(always)]
    fn mark(self, marker: &mut Marker) {
        if self.times > 0 {
            marker.touch(self.start..self.end, self.times);
        }
    }
}

pub(crate) struct Trail {
    pub traffic: Arc<Traffic>,
    /// Both by direction.
    held: [Streak; 2],
    bins: [Vec<u64>; 2],
}

impl Trail {
    pub fn new(traffic: Arc<Traffic>) -> Self {
        Self { traffic, held: Default::default(), bins: Default::default() }
    }

    /// `lanes` lanes touch the same bytes.
    #[inline(always)]
    pub fn touch(&mut self, direction: Direction, bytes: Range<u64>, lanes: u64) {
        let streak = Streak::new(bytes, lanes);
        if direction == Direction::Read && streak.overlaps(self.held[Direction::Write as usize]) {
            self.flush();
        }
        if !self.held[direction as usize].join(streak) {
            self.restart(direction, streak);
        }
    }

    #[inline(never)]
    fn restart(&mut self, direction: Direction, streak: Streak) {
        if direction == Direction::Write && self.held[0].overlaps(self.held[1]) {
            self.mark_held(Direction::Read);
        }
        self.mark_held(direction);
        self.held[direction as usize] = streak;
    }

    /// Each lane touches `size` bytes, in an allocation that starts at `base`.
    #[inline(always)]
    pub fn sweep(&mut self, direction: Direction, base: u64, size: u64, access: &RegularAccess) {
        self.flush();
        let mut marker = self.traffic.marker(direction, &mut self.bins[direction as usize]);
        let mut held = Streak::default();
        access.for_each_run(
            #[inline(always)]
            |run| {
                let (first, count) = (base + run.offset, u64::from(run.count));
                let streak = match u64::from(run.stride) {
                    _ if count == 1 => return marker.touch(first..first + size, 1),
                    0 => Streak::new(first..first + size, count),
                    stride if stride == size => Streak::new(first..first + count * size, 1),
                    _ => return mark_lanes(&mut marker, base, size, run),
                };
                if !held.join(streak) {
                    std::mem::replace(&mut held, streak).mark(&mut marker);
                }
            },
        );
        held.mark(&mut marker);
    }

    #[inline(always)]
    pub fn flush(&mut self) {
        for direction in [Direction::Read, Direction::Write] {
            if self.held[direction as usize].times > 0 {
                self.mark_held(direction);
            }
        }
    }

    fn mark_held(&mut self, direction: Direction) {
        let held = std::mem::take(&mut self.held[direction as usize]);
        if held.times > 0 {
            held.mark(&mut self.traffic.marker(direction, &mut self.bins[direction as usize]));
        }
    }

    pub fn finish(mut self) {
        self.flush();
        self.traffic.add_heat(Direction::Read, &self.bins[Direction::Read as usize]);
        self.traffic.add_heat(Direction::Write, &self.bins[Direction::Write as usize]);
    }
}

#[inline(always)]
fn mark_lanes(marker: &mut Marker, base: u64, size: u64, run: Run) {
    for (_, offset) in run.lanes() {
        marker.touch(base + offset..base + offset + size, 1);
    }
}
