//! Describes an access to those who follow it: as runs of lanes with a constant step, or as its
//! pattern.

use oclemu_lanes::{Active, Addressing, CHUNK, MAX_CHUNKS, MAX_LANES, Occupancy, Pattern};
use oclemu_race::Run;

use super::CheckedAccess;
use crate::RegularAccess;
use crate::machine::Machine;
use crate::shape::Geometry;

/// Keeps the runs of a few recent patterns, as loops use the same ones over and over.
#[derive(Default)]
pub(crate) struct RunFinder {
    recent: Vec<Recent>,
    oldest: usize,
    /// Those of the latest access.
    runs: Vec<Run>,
}

#[derive(Default)]
struct Recent {
    /// The pattern's identity, and the scale.
    key: ((u64, usize, u64), i64),
    active: Active,
    /// With offsets that count from the pivot, and wrap.
    runs: Vec<Run>,
}

impl RunFinder {
    const CAPACITY: usize = 8;

    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// Each run lies within one group.
    pub fn find(&mut self, access: &CheckedAccess, machine: &Machine) {
        let (addressing, active) = (&access.addressing, &machine.running.active);
        let key = (access.pattern_identity(machine), addressing.scale);
        let known = self
            .recent
            .iter()
            .position(|recent| recent.key == key && recent.active.chunks() == active.chunks());
        let index = known.unwrap_or_else(|| {
            self.recent.resize_with(Self::CAPACITY, Recent::default);
            self.oldest = (self.oldest + 1) % Self::CAPACITY;
            let recent = &mut self.recent[self.oldest];
            (recent.key, recent.active) = (key, *active);
            describe(
                &Addressing { start: 0, ..*addressing },
                active,
                &machine.geometry,
                &mut recent.runs,
            );
            self.oldest
        });
        self.runs.clear();
        self.runs.extend(
            self.recent[index].runs.iter().map(|run| Run {
                offset: run.offset.wrapping_add_signed(addressing.start),
                ..*run
            }),
        );
    }
}

impl CheckedAccess<'_> {
    /// Two accesses with the same identity have the same distances.
    fn pattern_identity(&self, machine: &Machine) -> (u64, usize, u64) {
        let pattern = self.addressing.pattern;
        // SAFETY: the pattern is in the register file.
        let version = if pattern.is_null() { 0 } else { unsafe { (*pattern).version } };
        (machine.pattern_epoch, pattern.addr(), version)
    }

    /// Replaces `key` with words that determine the offset of each active lane, in a small memory.
    pub fn write_key(&self, machine: &Machine, key: &mut Vec<u32>) {
        let Addressing { start, pattern, scale, .. } = self.addressing;
        let (chunks, lanes) = (machine.running.active.chunks(), machine.running.registers.lanes());
        key.clear();
        key.extend([start as u32, if pattern.is_null() { 0 } else { scale as u32 }]);
        key.extend([chunks.len() as u32, (scale >> 32) as u32]);
        chunks.iter().for_each(|chunk| key.extend([chunk.lane, chunk.mask]));
        let lasting = self.inst.pattern.filter(|_| self.inst.has_lasting_pattern);
        if lasting.is_some_and(|reg| machine.running.registers.pattern(reg).cast_const() == pattern)
        {
            let (epoch, address, version) = self.pattern_identity(machine);
            key.extend(
                [epoch, address as u64, version]
                    .into_iter()
                    .flat_map(|it| [it as u32, (it >> 32) as u32]),
            );
        } else if !pattern.is_null() {
            // SAFETY: the pattern is in the machine's register file, which stays borrowed.
            let distances = unsafe { Pattern::distances(pattern, lanes) }.as_chunks::<CHUNK>().0;
            for chunk in chunks {
                key.extend(
                    distances[chunk.index()].iter().map(|distance| distance.cast_unsigned()),
                );
            }
        }
    }

    /// The access as a meter sees it.
    pub fn regular<'a>(&self, machine: &'a Machine, occupancy: Occupancy) -> RegularAccess<'a> {
        static NO_DISTANCES: [i32; MAX_LANES] = [0; MAX_LANES];
        static ALL_ALIKE: [u8; MAX_CHUNKS] = [Pattern::ALIKE; MAX_CHUNKS];

        let Addressing { start, pattern, scale, step, .. } = self.addressing;
        let (distances, shapes) = if pattern.is_null() {
            (&NO_DISTANCES[..], &ALL_ALIKE)
        } else {
            // SAFETY: the pattern is in the machine's register file, which stays borrowed.
            unsafe {
                (Pattern::distances(pattern, machine.running.registers.lanes()), &(*pattern).shapes)
            }
        };
        RegularAccess {
            tag: self.allocation.tag,
            occupancy,
            chunks: machine.running.active.chunks(),
            start,
            scale,
            distances,
            identity: self.pattern_identity(machine),
            bytes: self.bytes.clone(),
            low_bits: self.low_bits as u64,
            shapes,
            stride: step,
        }
    }
}

fn describe(addressing: &Addressing, active: &Active, geometry: &Geometry, runs: &mut Vec<Run>) {
    let (group_lanes, step) = (geometry.stride as u32, u32::try_from(addressing.step).ok());
    let whole_eights = group_lanes.is_multiple_of(8) || geometry.group_count() == 1;
    // SAFETY: the pattern covers the active chunks.
    let offset = |lane: usize| unsafe { addressing.offset(lane) } as u64;
    let mut group_end = 0;
    runs.clear();
    for &chunk in active.chunks() {
        let shape = if addressing.pattern.is_null() {
            Pattern::ALIKE
        } else {
            // SAFETY: as above.
            unsafe { (*addressing.pattern).shapes[chunk.index()] }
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
        // The bytes between eight lanes, if that is constant.
        let stride_of = |first: usize| {
            let stride = offset(first + 1).wrapping_sub(offset(first));
            let is_next = |lane: usize| offset(lane).wrapping_sub(offset(lane - 1)) == stride;
            u32::try_from(stride).ok().filter(|_| (first + 2..first + 8).all(is_next))
        };
        // Lanes that data has picked have few neighbours, and looking for those is hard to predict.
        if (chunk.mask & !(chunk.mask << 1)).count_ones() > 4 {
            runs.extend(chunk.lanes().map(|lane| Run::single(lane as u32, offset(lane))));
            group_end = 0;
            continue;
        }
        if shape == 0
            && chunk.mask == u32::MAX
            && offset(chunk.lane as usize).wrapping_add_signed(addressing.step)
                != offset(chunk.lane as usize + 1)
            && stride_of(chunk.lane as usize).is_none()
        {
            let lanes = chunk.lane..chunk.lane + u32::BITS;
            runs.extend(lanes.map(|lane| Run::single(lane, offset(lane as usize))));
            group_end = 0;
            continue;
        }
        for (part, stride) in Pattern::eighths(chunk, shape, step) {
            let stride = stride.or_else(|| {
                (part.mask == 0xff && whole_eights).then(|| stride_of(part.lane as usize))?
            });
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
