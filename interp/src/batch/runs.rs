//! Describes an access as runs of lanes with a constant step, for the race check and observers.

use oclemu_lanes::{Active, Pattern, Walk};
use oclemu_race::Run;

use crate::shape::Crew;

/// The runs of a few recent patterns, as loops use the same ones over and over.
#[derive(Default)]
pub struct RunFinder {
    recent: Vec<Recent>,
    oldest: usize,
}

/// Patterns are known by their address, which a clone of the batch does not share.
impl Clone for RunFinder {
    fn clone(&self) -> Self {
        Self::default()
    }
}

#[derive(Default)]
struct Recent {
    /// The pattern's address and version, and the scale.
    key: (usize, u64, i64),
    active: Active,
    /// With offsets that count from the pivot, and wrap.
    runs: Vec<Run>,
}

impl RunFinder {
    const CAPACITY: usize = 8;

    /// The register file or the lanes' groups have changed.
    pub fn forget(&mut self) {
        self.recent.clear();
    }

    /// Each run lies within one group. The walk must cover the active lanes.
    pub fn find(&mut self, walk: &Walk, active: &Active, crew: &Crew, runs: &mut Vec<Run>) {
        // SAFETY: the pattern is in the register file.
        let version = if walk.pattern.is_null() { 0 } else { unsafe { (*walk.pattern).version } };
        let key = (walk.pattern.addr(), version, walk.scale);
        let known = self
            .recent
            .iter()
            .position(|recent| recent.key == key && recent.active.chunks() == active.chunks());
        let index = known.unwrap_or_else(|| {
            self.recent.resize_with(Self::CAPACITY, Recent::default);
            self.oldest = (self.oldest + 1) % Self::CAPACITY;
            let recent = &mut self.recent[self.oldest];
            (recent.key, recent.active) = (key, *active);
            describe(&Walk { start: 0, ..*walk }, active, crew, &mut recent.runs);
            self.oldest
        });
        runs.clear();
        runs.extend(
            self.recent[index]
                .runs
                .iter()
                .map(|run| Run { offset: run.offset.wrapping_add_signed(walk.start), ..*run }),
        );
    }
}

fn describe(walk: &Walk, active: &Active, crew: &Crew, runs: &mut Vec<Run>) {
    let (group_lanes, step) = (crew.stride as u32, u32::try_from(walk.step).ok());
    let whole_eights = group_lanes.is_multiple_of(8) || crew.group_count() == 1;
    // SAFETY: the pattern covers the active chunks.
    let offset = |lane: usize| unsafe { walk.offset(lane) } as u64;
    let mut group_end = 0;
    runs.clear();
    for &chunk in active.chunks() {
        let shape = if walk.pattern.is_null() {
            Pattern::ALIKE
        } else {
            // SAFETY: as above.
            unsafe { (*walk.pattern).shapes[chunk.index()] }
        };
        let mut push = |lane: usize, count: u32, stride: u32| {
            let run = Run { lane: lane as u32, count, offset: offset(lane), stride };
            if run.lane >= group_end {
                group_end = (run.lane / group_lanes + 1) * group_lanes;
            } else if let Some(last) = runs.last_mut().filter(|last| continues(last, &run)) {
                return last.count += count;
            }
            runs.push(run);
        };
        if shape == 0
            && chunk.mask == u32::MAX
            && offset(chunk.lane as usize).wrapping_add_signed(walk.step)
                != offset(chunk.lane as usize + 1)
        {
            let lanes = chunk.lane..chunk.lane + u32::BITS;
            runs.extend(lanes.map(|lane| Run::single(lane, offset(lane as usize))));
            group_end = 0;
            continue;
        }
        for (part, stride) in Pattern::eighths(chunk, shape, step) {
            match stride {
                Some(stride) if part.mask == 0xff && whole_eights => {
                    push(part.lane as usize, 8, stride)
                }
                _ => part.lanes().for_each(|lane| push(lane, 1, stride.or(step).unwrap_or(0))),
            }
        }
    }
}

fn continues(first: &Run, second: &Run) -> bool {
    first.lane + first.count == second.lane
        && first.stride == second.stride
        && first.offset.wrapping_add(u64::from(first.count) * u64::from(first.stride))
            == second.offset
}
