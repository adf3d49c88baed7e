//! Finds data races by the memory model: accesses go in, conflicts come out.
//!
//! Two accesses to one byte conflict if one of them writes, unless both are atomic. They race
//! unless one *happens before* the other: through program order, a barrier whose flags cover that
//! memory, or a chain of releases and acquires. The order in which they happened to run plays no
//! part.
//!
//! For each byte and [`Kind`] of access the shadow keeps two witnesses: the two unordered accesses
//! that lie furthest apart in the hierarchy of work-item, sub-group, group and launch. Whatever
//! barriers order after both is ordered after all the others, so with barriers alone every racing
//! access is found. Releases and acquires are only logged, and the logs are searched when an
//! access would otherwise race. Among equally distant accesses the witnesses are those since the
//! last barrier, whatever its flags, so a race that lacks only a flag hides no graver one.
//!
//! An atomic is judged before it acquires: had it run first, it would have acquired nothing.
//!
//! Blind spots: a race with a third concurrent access is missed when releases order both
//! witnesses, and a store is exempt if it repeats the value that is in memory, whatever the other
//! work-item stored there before.

#![forbid(unsafe_code)]

mod batch;
mod cells;
mod claims;
mod event;
mod global;
mod growth;
mod layer;
mod local;
mod memo;
mod order;
mod page;
mod probe;
mod releases;
mod spans;
mod stamp;
mod sweep;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use batch::Batch;
pub use event::{
    Access, Atomic, Conflict, Event, Fence, Item, Kind, Memory, Run, Scope, Space, Spaces, Store,
};
pub use growth::{GROWTH_STEP, has_grown};

/// What the detector must know of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub groups: u64,
    /// Group `k` of a batch starts at lane `k * stride`. A batch has at most 1,024 lanes.
    pub stride: u32,
    /// A power of two. One is best for a kernel without sub-group barriers, as the witnesses then
    /// need not lie in different sub-groups.
    pub sub_group_size: u32,
    /// Every site is below this.
    pub sites: u32,
    /// Whether two stores of one value conflict.
    pub same_value: bool,
}

/// The state that the batches of one launch share.
pub struct Detector {
    shape: Shape,
    layout: stamp::Layout,
    storages: Vec<global::Shadow>,
    releases: releases::Shared,
    gave_up: AtomicBool,
}

impl Detector {
    /// `storages` gives the size in bytes of each one that a [`Memory`] can name.
    pub fn new(shape: Shape, storages: impl IntoIterator<Item = u64>) -> Self {
        Self {
            shape,
            layout: stamp::Layout::new(&shape),
            storages: storages.into_iter().map(global::Shadow::new).collect(),
            releases: releases::Shared::default(),
            gave_up: AtomicBool::new(false),
        }
    }

    /// Whether accesses were taken to be ordered because there was too much synchronisation to
    /// follow.
    pub fn gave_up(&self) -> bool {
        self.gave_up.load(Relaxed)
    }
}
