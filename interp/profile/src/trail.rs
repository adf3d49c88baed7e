//! One thread's way through one buffer. Neighbouring accesses are joined before they are marked.
//!
//! Whether uploaded bytes were used depends on which came first, a read or a write. So where a
//! held read and a held write overlap, the read is always the earlier.

use std::ops::Range;
use std::sync::Arc;

use oclemu_lanes::Isa;

use crate::footprint::{Footprint, Position, Streak};
use crate::gathers::Gathers;
use crate::traffic::{Direction, Traffic};

pub(crate) struct Trail {
    pub traffic: Arc<Traffic>,
    /// All three by direction.
    held: [Streak; 2],
    bins: [Vec<u64>; 2],
    has_gone: [bool; 2],
    gathers: Gathers,
}

impl Trail {
    pub fn new(traffic: Arc<Traffic>) -> Self {
        let (held, bins, has_gone, gathers) = Default::default();
        Self { traffic, held, bins, has_gone, gathers }
    }

    /// Whether this is the only direction that it was ever asked about.
    #[inline(always)]
    pub fn keeps_to(&mut self, direction: Direction) -> bool {
        self.has_gone[direction as usize] = true;
        self.has_gone != [true; 2]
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
        let [read, write] = self.held;
        if direction == Direction::Write && read.overlaps(write) {
            self.mark_held(Direction::Read);
        }
        self.mark_held(direction);
        self.held[direction as usize] = streak;
    }

    pub fn mark(
        &mut self,
        isa: Isa,
        direction: Direction,
        footprint: &Footprint,
        position: Position,
    ) {
        self.flush();
        isa.run(
            #[inline(always)]
            || {
                footprint.mark(
                    &mut self.traffic.marker(direction, &mut self.bins[direction as usize]),
                    &mut self.gathers,
                    position,
                )
            },
        );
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
        if !self.gathers.is_empty() {
            let bins = &mut self.bins[Direction::Read as usize];
            self.gathers.mark(&mut self.traffic.marker(Direction::Read, bins));
        }
        self.traffic.add_heat(Direction::Read, &self.bins[Direction::Read as usize]);
        self.traffic.add_heat(Direction::Write, &self.bins[Direction::Write as usize]);
    }
}
