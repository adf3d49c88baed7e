//! Shared virtual memory as plain data, with the addresses that the host had it at.

use oclemu_interp::{LaunchError, SharedAllocation};
use oclemu_ir::Permission;
use serde::{Deserialize, Serialize};

use crate::arguments::{Memory, SavedPermission};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SavedAllocation {
    pub address: u64,
    size: u64,
    /// `None` once it has been freed.
    memory: Option<Memory>,
    #[serde(with = "SavedPermission")]
    pub permission: Permission,
    is_listed: bool,
}

impl SavedAllocation {
    pub fn save(allocation: &SharedAllocation) -> Self {
        let &SharedAllocation { address, size, permission, is_listed, .. } = allocation;
        let memory = allocation.storage.as_ref().map(Memory::save);
        Self { address, size, memory, permission, is_listed }
    }

    pub fn restore(&self) -> Result<SharedAllocation, LaunchError> {
        let &Self { address, size, permission, is_listed, .. } = self;
        let storage = self.memory.as_ref().map(Memory::restore).transpose()?;
        Ok(SharedAllocation { address, size, storage, permission, is_listed })
    }

    /// Its memory, if the launch was told of it.
    pub fn listed(&self) -> Option<&Memory> {
        self.memory.as_ref().filter(|_| self.is_listed)
    }
}

/// They must ascend, and each must have as many bytes as it says.
pub(crate) fn validate(all: &[SavedAllocation]) -> Result<(), &'static str> {
    let end = all.iter().try_fold(0, |end, SavedAllocation { address, size, memory, .. }| {
        let is_whole = |memory: &Memory| memory.is_valid() && memory.bytes.len() as u64 == *size;
        address
            .checked_add(*size)
            .filter(|_| *address >= end && memory.as_ref().is_none_or(is_whole))
    });
    end.map(drop).ok_or("its shared virtual memory is impossible")
}
