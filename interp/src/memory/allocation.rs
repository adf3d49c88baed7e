//! What a pointer can point into.

use std::sync::Arc;

use oclemu_image::Layout;
use oclemu_ir::{AddressSpace, GlobalId, Permission};
use oclemu_plan::SlotId;

use super::{Storage, Tag};
use crate::Buffer;

/// What an allocation is, in the program's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Object {
    None,
    Global(GlobalId),
    Variable(SlotId),
    /// What the kernel's parameter with this index points to.
    Argument(usize),
    /// An entry of `Options::shared` that no argument points to the start of.
    Shared(usize),
}

#[derive(Clone)]
pub struct Allocation {
    pub tag: Tag,
    pub object: Object,
    pub space: AddressSpace,
    pub size: u64,
    pub permission: Permission,
    pub image: Option<Layout>,
    pub(crate) backing: Backing,
    /// Whether anything in this launch may write it.
    pub is_written: bool,
    /// Where the race check keeps its state, if it looks at this allocation.
    pub(crate) race: Option<oclemu_race::Memory>,
    /// The index of its storage in `Options::record`.
    pub(crate) recorded: Option<usize>,
    /// False for shared virtual memory that the launch was not told of.
    pub(crate) is_listed: bool,
}

#[derive(Clone)]
pub(crate) enum Backing {
    /// Its size is zero, so nothing is ever accessed.
    Nowhere,
    Shared {
        storage: Arc<Storage>,
        offset: usize,
    },
    /// The offset in a group's local memory.
    Local {
        offset: usize,
    },
    /// The offset for one work-item. Lanes are interleaved in pieces of `1 << shift` bytes.
    Private {
        offset: usize,
        shift: u32,
    },
}

impl Allocation {
    pub(super) fn new(object: Object, space: AddressSpace, size: u64, backing: Backing) -> Self {
        let permission = if space == AddressSpace::Constant {
            Permission::ReadOnly
        } else {
            Permission::ReadWrite
        };
        Self {
            tag: Tag(0),
            object,
            space,
            size,
            permission,
            image: None,
            backing,
            is_written: permission != Permission::ReadOnly,
            race: None,
            recorded: None,
            is_listed: true,
        }
    }

    pub(super) fn nowhere(object: Object) -> Self {
        Self::new(object, AddressSpace::Generic, 0, Backing::Nowhere)
    }

    pub(super) fn shared(object: Object, space: AddressSpace, buffer: &Buffer) -> Self {
        let backing = Backing::Shared { storage: buffer.storage.clone(), offset: buffer.offset };
        let mut allocation = Self::new(object, space, buffer.size as u64, backing);
        if space != AddressSpace::Constant {
            allocation.permission =
                if buffer.storage.is_writable() { buffer.permission } else { Permission::ReadOnly };
        }
        allocation
    }

    /// The storage of global and constant memory, and the offset in it.
    pub fn storage(&self) -> Option<(&Arc<Storage>, usize)> {
        match &self.backing {
            Backing::Shared { storage, offset } => Some((storage, *offset)),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn holds(&self, offset: i64, bytes: u64) -> bool {
        offset >= 0 && offset as u64 + bytes <= self.size
    }
}
