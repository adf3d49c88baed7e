//! The index space of a launch, and the one numbering of its groups and work-items.
//!
//! Linear ids count along the first axis fastest. A group at a far edge is smaller if the group
//! size does not divide the global size, and its work-items are numbered within its own size.

#![forbid(unsafe_code)]

use std::array::from_fn;

/// Unused dimensions have sizes of one and an offset of zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct NdRange {
    pub dimensions: u32,
    pub global: [u64; 3],
    pub local: [u64; 3],
    pub offset: [u64; 3],
}

/// A work-item, as the linear id of its group and its linear id in that group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WorkItem {
    pub group: u64,
    pub local: usize,
}

impl NdRange {
    /// The most work-items that a group can have.
    pub const MAX_GROUP_SIZE: u64 = oclemu_plan::MAX_GROUP_SIZE;
    pub const MAX_WORK_ITEMS: u64 = 1 << 40;

    /// A group size of up to `limit` work-items, in sizes that divide the global ones.
    pub fn choose_local(global: [u64; 3], limit: u64) -> [u64; 3] {
        let mut room = limit;
        global.map(|size| {
            let local =
                (1..=room.min(size)).rev().find(|&local| size.is_multiple_of(local)).unwrap_or(1);
            room /= local;
            local
        })
    }

    /// The linear id of a point in a box, if it lies inside.
    pub fn linear(at: [u64; 3], size: [u64; 3]) -> Option<u64> {
        (0..3).rev().try_fold(0, |outer, axis| {
            (at[axis] < size[axis]).then(|| outer * size[axis] + at[axis])
        })
    }

    /// The inverse of [`Self::linear`].
    pub fn coordinates(linear: u64, [width, height, _]: [u64; 3]) -> [u64; 3] {
        [linear % width, linear / width % height, linear / width / height]
    }

    /// How many groups there are along each axis.
    pub fn groups(&self) -> [u64; 3] {
        from_fn(|axis| self.global[axis].div_ceil(self.local[axis]))
    }

    pub fn group_count(&self) -> u64 {
        self.groups().iter().product()
    }

    pub fn work_item_count(&self) -> u64 {
        self.global.iter().product()
    }

    pub fn group_id(&self, group: u64) -> [u64; 3] {
        Self::coordinates(group, self.groups())
    }

    /// The size of the group with this id.
    pub fn group_size(&self, id: [u64; 3]) -> [u64; 3] {
        from_fn(|axis| self.local[axis].min(self.global[axis] - id[axis] * self.local[axis]))
    }

    /// The global id of the first work-item of the group with this id.
    pub fn group_origin(&self, id: [u64; 3]) -> [u64; 3] {
        from_fn(|axis| self.offset[axis] + id[axis] * self.local[axis])
    }

    pub fn global_id(&self, item: WorkItem) -> [u64; 3] {
        let id = self.group_id(item.group);
        let local = Self::coordinates(item.local as u64, self.group_size(id));
        from_fn(|axis| self.group_origin(id)[axis] + local[axis])
    }

    /// The inverse of [`Self::global_id`]; `None` if the launch has no such work-item.
    pub fn work_item(&self, global_id: [u64; 3]) -> Option<WorkItem> {
        let at: [u64; 3] = from_fn(|axis| global_id[axis].wrapping_sub(self.offset[axis]));
        Self::linear(at, self.global)?;
        let id = from_fn(|axis| at[axis] / self.local[axis]);
        let local = Self::linear(from_fn(|axis| at[axis] % self.local[axis]), self.group_size(id))?;
        Some(WorkItem { group: Self::linear(id, self.groups())?, local: local as usize })
    }

    /// How many work-items come before this one, group by group.
    pub fn rank(&self, item: WorkItem) -> u64 {
        let (id, [width, height, _]) = (self.group_id(item.group), self.global);
        let [_, rows, layers] = self.group_size(id);
        let [x, y, z]: [u64; 3] = from_fn(|axis| id[axis] * self.local[axis]);
        z * height * width + layers * (y * width + rows * x) + item.local as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_work_items_of_uneven_groups_are_numbered_once_each() {
        let range = NdRange { dimensions: 3, global: [5, 7, 3], local: [2, 3, 2], offset: [1; 3] };
        let items = (0..range.group_count()).flat_map(|group| {
            let count = range.group_size(range.group_id(group)).iter().product::<u64>();
            (0..count as usize).map(move |local| WorkItem { group, local })
        });
        assert!(items.clone().map(|item| range.rank(item)).eq(0..5 * 7 * 3));
        assert!(items.into_iter().all(|item| range.work_item(range.global_id(item)) == Some(item)));
        assert_eq!(range.global_id(WorkItem { group: 2, local: 1 }), [5, 2, 1]);
        assert_eq!(range.work_item([6, 1, 1]), None);
    }
}
