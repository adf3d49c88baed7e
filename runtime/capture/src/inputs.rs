//! All the memory that a launch starts with, for those who run it again and again.

use std::sync::Arc;

use oclemu_interp::{Argument, LaunchError, SharedAllocation, Storage};
use serde::{Deserialize, Serialize};

use crate::{Arguments, Capture, Window};

/// A *slot* is the index of an argument or, after the arguments, of a shared allocation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inputs {
    /// Its memories include those of `shared`, as a [`Recording`](crate::Recording)'s do.
    pub arguments: Arguments,
    /// The shared allocations that the launch was told of, by ascending address.
    pub shared: Vec<(u64, Window)>,
}

/// Fresh copies of [`Inputs`].
pub struct Restored {
    pub arguments: Vec<Argument>,
    pub shared: Vec<SharedAllocation>,
    /// One for each memory.
    pub storages: Vec<Arc<Storage>>,
}

impl Capture {
    pub fn inputs(&self) -> Inputs {
        let mut inputs = Inputs { arguments: self.arguments.clone(), shared: Vec::new() };
        for (saved, contents) in self.listed() {
            let (memories, permission) = (&mut inputs.arguments.memories, saved.permission);
            let (memory, size) = (memories.len(), contents.bytes.len());
            inputs.shared.push((saved.address, Window { memory, offset: 0, size, permission }));
            memories.push(contents.clone());
        }
        inputs
    }
}

impl Inputs {
    pub fn window(&self, slot: usize) -> Option<Window> {
        let list = &self.arguments.list;
        match slot.checked_sub(list.len()) {
            Some(index) => Some(self.shared[index].1),
            None => list[slot].window(),
        }
    }

    pub fn restore(&self) -> Result<Restored, LaunchError> {
        let storages = self.arguments.storages()?;
        let allocation = |&(address, window): &(u64, Window)| SharedAllocation {
            address,
            size: window.size as u64,
            storage: Some(storages[window.memory].clone()),
            permission: window.permission,
            is_listed: true,
        };
        let shared = self.shared.iter().map(allocation).collect();
        Ok(Restored { arguments: self.arguments.over(&storages), shared, storages })
    }
}
