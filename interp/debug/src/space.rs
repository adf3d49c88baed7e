//! Work-items and groups: from ids to linear numbers, and back.

use std::array::from_fn;

use oclemu_interp::NdRange;

use crate::protocol::{Error, Id, Result};

#[derive(Clone, Copy)]
pub(crate) struct Space(pub NdRange);

/// A work-item, as the linear id of its group and its linear id in that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Seat {
    pub group: u64,
    pub lane: usize,
}

/// The position of `at` in a box, with x running fastest.
pub(crate) fn linear(at: [u64; 3], size: [u64; 3]) -> Option<u64> {
    (0..3)
        .rev()
        .try_fold(0, |outer, axis| (at[axis] < size[axis]).then(|| outer * size[axis] + at[axis]))
}

pub(crate) fn coordinates(linear: u64, [width, height, _]: [u64; 3]) -> [u64; 3] {
    [linear % width, linear / width % height, linear / width / height]
}

impl Space {
    pub fn group_count(&self) -> u64 {
        self.0.groups().iter().product()
    }

    fn group_id(&self, group: u64) -> [u64; 3] {
        coordinates(group, self.0.groups())
    }

    pub fn group(&self, id: Id) -> Result<u64> {
        let last = Id(self.0.groups().map(|count| count.saturating_sub(1)));
        let outside = || Error(format!("There is no group {id}: the last is {last}."));
        linear(id.0, self.0.groups()).ok_or_else(outside)
    }

    /// Smaller at the far edges, if the group size does not divide the global one.
    pub fn group_size(&self, group: u64) -> [u64; 3] {
        let (NdRange { global, local, .. }, id) = (self.0, self.group_id(group));
        from_fn(|axis| local[axis].min(global[axis] - id[axis] * local[axis]))
    }

    pub fn lanes(&self, group: u64) -> usize {
        self.group_size(group).iter().product::<u64>() as usize
    }

    /// How many work-items come before this one, group by group.
    pub fn rank(&self, seat: Seat) -> u64 {
        let NdRange { global: [width, height, _], local, .. } = self.0;
        let (id, [_, rows, layers]) = (self.group_id(seat.group), self.group_size(seat.group));
        let [x, y, z]: [u64; 3] = from_fn(|axis| id[axis] * local[axis]);
        z * height * width + layers * (y * width + rows * x) + seat.lane as u64
    }

    fn local_id(&self, seat: Seat) -> [u64; 3] {
        coordinates(seat.lane as u64, self.group_size(seat.group))
    }

    pub fn id(&self, seat: Seat) -> Id {
        let (group, local) = (self.group_id(seat.group), self.local_id(seat));
        Id(from_fn(|axis| self.0.offset[axis] + group[axis] * self.0.local[axis] + local[axis]))
    }

    pub fn first(&self) -> Id {
        Id(self.0.offset)
    }

    fn last(&self) -> Id {
        Id(from_fn(|axis| (self.0.offset[axis] + self.0.global[axis]).saturating_sub(1)))
    }

    pub fn seat(&self, id: Id) -> Result<Seat> {
        let NdRange { global, local, offset, .. } = self.0;
        let at: [u64; 3] = from_fn(|axis| id.0[axis].wrapping_sub(offset[axis]));
        let seat = linear(at, global).and_then(|_| {
            let group = linear(from_fn(|axis| at[axis] / local[axis]), self.0.groups())?;
            let lane = linear(from_fn(|axis| at[axis] % local[axis]), self.group_size(group))?;
            Some(Seat { group, lane: lane as usize })
        });
        let (first, last) = (self.first(), self.last());
        seat.ok_or_else(|| {
            Error(format!("There is no work-item {id}: the launch has {first} to {last}."))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_count_the_work_items_of_uneven_groups() {
        let space =
            Space(NdRange { dimensions: 3, global: [5, 7, 3], local: [2, 3, 2], offset: [1; 3] });
        let seats = (0..space.group_count())
            .flat_map(|group| (0..space.lanes(group)).map(move |lane| Seat { group, lane }));
        assert!(seats.map(|seat| space.rank(seat)).eq(0..5 * 7 * 3));
    }
}
