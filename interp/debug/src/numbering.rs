//! The executor's numbering of groups and work-items, in the ids and the words of the protocol.

use std::array::from_fn;

use oclemu_interp::{NdRange, WorkItem};

use crate::protocol::{Error, Id, Result};

#[derive(Clone, Copy)]
pub(crate) struct Numbering(pub NdRange);

impl Numbering {
    pub fn group(&self, id: Id) -> Result<u64> {
        let last = Id(self.0.groups().map(|count| count.saturating_sub(1)));
        let outside = || Error(format!("There is no group {id}: the last is {last}."));
        NdRange::linear(id.0, self.0.groups()).ok_or_else(outside)
    }

    pub fn group_size(&self, group: u64) -> [u64; 3] {
        self.0.group_size(self.0.group_id(group))
    }

    pub fn lanes(&self, group: u64) -> usize {
        self.group_size(group).iter().product::<u64>() as usize
    }

    pub fn id(&self, item: WorkItem) -> Id {
        Id(self.0.global_id(item))
    }

    pub fn work_item(&self, id: Id) -> Result<WorkItem> {
        let NdRange { global, offset, .. } = self.0;
        let last = Id(from_fn(|axis| (offset[axis] + global[axis]).saturating_sub(1)));
        self.0.work_item(id.0).ok_or_else(|| {
            Error(format!("There is no work-item {id}: the launch has {} to {last}.", Id(offset)))
        })
    }
}
