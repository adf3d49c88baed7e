//! How a launch's work-groups are dealt into batches, and where each work-item's lane is.

#![forbid(unsafe_code)]

use std::ops::Range;

use oclemu_ir::Team;
use oclemu_lanes::{CHUNK, MAX_LANES, Mask};

use crate::{NdRange, Schedule};

/// The cut of a launch into batches.
#[derive(Clone, Debug)]
pub struct Shape {
    pub range: NdRange,
    pub groups: [u64; 3],
    /// The most groups in a batch.
    pub pack: u64,
    /// The lanes from the start of one group to the next.
    pub stride: usize,
    /// The only groups to run, as disjoint ranges in order. Then there is no packing.
    selection: Option<Vec<Range<u64>>>,
}

impl Shape {
    /// One group to a batch.
    pub fn new(range: NdRange, wanted: &[Range<u64>]) -> Self {
        let groups = range.groups();
        let selection = (!wanted.is_empty()).then(|| {
            let mut ranges = wanted.to_vec();
            ranges.sort_by_key(|range| range.start);
            let mut done = 0;
            for range in &mut ranges {
                *range = range.start.max(done)..range.end.min(groups.iter().product());
                done = done.max(range.end);
            }
            ranges.retain(|range| !range.is_empty());
            ranges
        });
        Self {
            range,
            groups,
            pack: 1,
            stride: range.local.iter().product::<u64>() as usize,
            selection,
        }
    }

    /// Packs groups into batches of up to `lanes`, as long as `batches` of them remain. Each
    /// group starts at a multiple of `align`.
    pub fn packed(&self, lanes: usize, batches: u64, align: usize) -> Self {
        let stride = self.stride.next_multiple_of(align);
        let room = (lanes.min(MAX_LANES) / stride) as u64;
        let spread = (self.group_count() / batches).max((CHUNK / stride) as u64);
        match room.min(spread).min(self.whole_groups()) {
            pack if pack > 1 && self.selection.is_none() => Self { pack, stride, ..self.clone() },
            _ => self.clone(),
        }
    }

    pub fn group_count(&self) -> u64 {
        self.groups.iter().product()
    }

    /// The lanes of the widest batch, in whole chunks.
    pub fn lanes(&self) -> usize {
        (self.pack as usize * self.stride).next_multiple_of(CHUNK)
    }

    /// The groups in a row that have the full size. A smaller one may follow, in its own batch.
    fn whole_groups(&self) -> u64 {
        self.range.global[0] / self.range.local[0]
    }

    fn batches_in_row(&self) -> u64 {
        self.whole_groups().div_ceil(self.pack) + (self.groups[0] - self.whole_groups())
    }

    pub fn batch_count(&self) -> u64 {
        match &self.selection {
            Some(ranges) => ranges.iter().map(|range| range.end - range.start).sum(),
            None => self.batches_in_row() * self.groups[1] * self.groups[2],
        }
    }

    /// The index of the batch that has this place in a schedule. Only the usual one packs groups.
    pub fn scheduled(&self, rank: u64, schedule: Schedule) -> u64 {
        if schedule == Schedule::USUAL {
            return rank;
        }
        let below = |id: u64| match &self.selection {
            Some(ranges) => ranges.iter().map(|it| it.end.min(id).saturating_sub(it.start)).sum(),
            None => id,
        };
        schedule.groups(self.group_count()).index(rank, self.batch_count(), below)
    }

    /// The linear ids of a batch's groups.
    pub fn batch(&self, mut index: u64) -> Range<u64> {
        for range in self.selection.iter().flatten() {
            if index < range.end - range.start {
                return range.start + index..range.start + index + 1;
            }
            index -= range.end - range.start;
        }
        let (row, column) = (index / self.batches_in_row(), index % self.batches_in_row());
        let (first, whole) = (column * self.pack, self.whole_groups());
        let columns =
            if first < whole { first..whole.min(first + self.pack) } else { whole..whole + 1 };
        row * self.groups[0] + columns.start..row * self.groups[0] + columns.end
    }

    pub fn geometry(&self, groups: Range<u64>, sub_group_size: u32) -> Geometry {
        let first = NdRange::coordinates(groups.start, self.groups);
        let (size, origin) = (self.range.group_size(first), self.range.group_origin(first));
        Geometry {
            groups,
            first,
            size,
            origin,
            members: size.iter().product::<u64>() as usize,
            sub_group_size: sub_group_size as usize,
            stride: self.stride,
        }
    }
}

/// The work-items of one batch: groups of one size, side by side along the first axis.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Geometry {
    /// Their linear ids.
    pub groups: Range<u64>,
    /// The first group's id.
    pub first: [u64; 3],
    pub size: [u64; 3],
    /// The global id of lane 0.
    pub origin: [u64; 3],
    /// The work-items in each group.
    pub members: usize,
    pub sub_group_size: usize,
    pub stride: usize,
}

impl Geometry {
    pub fn group_count(&self) -> usize {
        (self.groups.end - self.groups.start) as usize
    }

    /// The lanes of the batch's group with this index.
    pub fn group(&self, index: usize) -> Range<usize> {
        index * self.stride..index * self.stride + self.members
    }

    pub fn group_of(&self, lane: usize) -> usize {
        lane / self.stride
    }

    /// The lanes of each group, or of each sub-group.
    pub fn teams(&self, team: Team) -> impl Iterator<Item = Range<usize>> + use<> {
        let (this, size) =
            (self.clone(), if team == Team::Group { self.members } else { self.sub_group_size });
        (0..this.group_count()).flat_map(move |index| {
            let group = this.group(index);
            group.clone().step_by(size).map(move |start| start..group.end.min(start + size))
        })
    }

    pub fn mask(&self) -> Mask {
        if self.members == self.stride {
            return Mask::range(0..self.group_count() * self.stride);
        }
        (0..self.group_count()).flat_map(|index| self.group(index)).collect()
    }

    pub fn linear_local_id(&self, lane: usize) -> usize {
        lane % self.stride
    }

    pub fn local_id(&self, lane: usize) -> [u64; 3] {
        NdRange::coordinates(self.linear_local_id(lane) as u64, self.size)
    }

    /// The global id less that of lane 0.
    pub fn relative_id(&self, lane: usize) -> [u64; 3] {
        let [x, y, z] = self.local_id(lane);
        [x + self.group_of(lane) as u64 * self.size[0], y, z]
    }

    pub fn global_id(&self, lane: usize) -> [u64; 3] {
        let relative = self.relative_id(lane);
        std::array::from_fn(|axis| self.origin[axis] + relative[axis])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_work_item_has_exactly_one_lane() {
        let range =
            NdRange { dimensions: 2, global: [23, 5, 1], local: [4, 2, 1], offset: [100, 7, 0] };
        for align in [1, 16, CHUNK] {
            let shape = Shape::new(range, &[]).packed(64, 1, align);
            assert!(shape.pack > 1);
            let geometries =
                (0..shape.batch_count()).map(|index| shape.geometry(shape.batch(index), 32));
            let mut ids: Vec<_> = geometries
                .flat_map(|geometry| {
                    geometry.mask().lanes().map(move |lane| geometry.global_id(lane))
                })
                .collect();
            ids.sort();
            assert_eq!(
                ids,
                (100..123).flat_map(|x| (7..12).map(move |y| [x, y, 0])).collect::<Vec<_>>()
            );
        }
    }

    #[test]
    fn overlapping_selections_run_each_group_once() {
        let range = NdRange { dimensions: 1, global: [40, 1, 1], local: [4, 1, 1], offset: [0; 3] };
        let shape = Shape::new(range, &[8..20, 1..3, 2..4]);
        let groups: Vec<_> =
            (0..shape.batch_count()).flat_map(|index| shape.batch(index)).collect();
        assert_eq!(groups, [1, 2, 3, 8, 9]);
    }
}
