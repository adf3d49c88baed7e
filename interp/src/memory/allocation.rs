//! The table of all that a launch's pointers can point into.

use std::sync::Arc;

use oclemu_image::Layout;
use oclemu_ir::{AddressSpace, GlobalId, Permission, bits_from_bytes};
use oclemu_plan::{Plan, SlotId};

use super::{Pointer, Storage, Tag};
use crate::{Argument, Buffer, Launch, LaunchError};

/// The most private memory of one work-item, and local memory of one group, in bytes.
const MAX_PRIVATE_BYTES: u64 = 1 << 20;
const MAX_LOCAL_BYTES: u64 = 16 << 20;

/// What an allocation is, in the program's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Object {
    None,
    Global(GlobalId),
    Variable(SlotId),
    /// What the kernel's parameter with this index points to.
    Argument(usize),
}

#[derive(Clone)]
pub struct Allocation {
    pub object: Object,
    pub space: AddressSpace,
    pub size: u64,
    pub permission: Permission,
    pub image: Option<Layout>,
    pub(crate) home: Home,
    /// Whether anything in this launch may write it.
    pub is_written: bool,
    /// Where the race check keeps its state, if it looks at this allocation.
    pub(crate) race: Option<oclemu_race::Memory>,
}

#[derive(Clone)]
pub(crate) enum Home {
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
    fn new(object: Object, space: AddressSpace, size: u64, home: Home) -> Self {
        let permission = if space == AddressSpace::Constant {
            Permission::ReadOnly
        } else {
            Permission::ReadWrite
        };
        Self {
            object,
            space,
            size,
            permission,
            image: None,
            home,
            is_written: permission != Permission::ReadOnly,
            race: None,
        }
    }

    fn nowhere(object: Object) -> Self {
        Self::new(object, AddressSpace::Generic, 0, Home::Nowhere)
    }

    fn shared(object: Object, space: AddressSpace, buffer: &Buffer) -> Self {
        let home = Home::Shared { storage: buffer.storage.clone(), offset: buffer.offset };
        let mut allocation = Self::new(object, space, buffer.size as u64, home);
        if space != AddressSpace::Constant {
            allocation.permission = buffer.permission;
        }
        allocation
    }

    /// The storage of global and constant memory, and the offset in it.
    pub fn storage(&self) -> Option<(&Arc<Storage>, usize)> {
        match &self.home {
            Home::Shared { storage, offset } => Some((storage, *offset)),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn holds(&self, offset: i64, bytes: u64) -> bool {
        offset >= 0 && offset as u64 + bytes <= self.size
    }
}

pub(crate) struct Allocations {
    pub table: Vec<Allocation>,
    first_variable: u32,
    /// The values that the kernel is called with.
    pub values: Vec<u64>,
    /// The pointer to each parameter's allocation, or null.
    pub arguments: Vec<Pointer>,
    pub private_bytes: usize,
    pub local_bytes: usize,
}

impl Allocations {
    pub fn new(launch: &Launch, plan: &Plan) -> Result<Self, LaunchError> {
        let module = launch.kernel.module();
        Tag::check_count(module.globals.len() + plan.slots.len() + launch.arguments.len())?;
        let mut table = vec![Allocation::nowhere(Object::None)];
        for (index, (global, storage)) in
            module.globals.iter().zip(launch.kernel.globals()?.iter()).enumerate()
        {
            table.push(Allocation::shared(
                Object::Global(GlobalId::new(index)),
                global.space,
                &Buffer::whole(storage.clone()),
            ));
        }
        let mut this = Self {
            table,
            first_variable: 0,
            values: Vec::new(),
            arguments: Vec::new(),
            private_bytes: 0,
            local_bytes: 0,
        };
        for index in 0..launch.arguments.len() {
            this.add_argument(launch, plan, index)?;
        }
        this.note_aliased_writes();
        // Variables come last, so that a buffer's address is the same in a kernel with probes.
        this.first_variable = this.table.len() as u32;
        this.add_variables(launch, plan)?;
        Ok(this)
    }

    #[inline(always)]
    pub fn get(&self, tag: Tag) -> &Allocation {
        self.table.get(tag.index()).unwrap_or(&self.table[0])
    }

    pub fn storages(&self) -> impl Iterator<Item = &Storage> {
        self.table.iter().filter_map(Allocation::storage).map(|(storage, _)| &**storage)
    }

    pub fn tag_of(&self, slot: SlotId) -> Tag {
        Tag(self.first_variable + slot.0)
    }

    fn add_variables(&mut self, launch: &Launch, plan: &Plan) -> Result<(), LaunchError> {
        for (index, slot) in plan.slots.iter().enumerate() {
            let object = Object::Variable(SlotId::new(index));
            let name = &launch.kernel.module().functions[slot.function.index()].variables
                [slot.variable.index()]
            .name;
            let home = match slot.space {
                _ if !slot.in_memory => {
                    self.table.push(Allocation::nowhere(object));
                    continue;
                }
                AddressSpace::Local => Home::Local {
                    offset: reserve(
                        &mut self.local_bytes,
                        slot.size,
                        MAX_LOCAL_BYTES,
                        name,
                        "local memory of a work-group",
                    )?,
                },
                _ => Home::Private {
                    offset: reserve(
                        &mut self.private_bytes,
                        slot.size,
                        MAX_PRIVATE_BYTES,
                        name,
                        "private memory of a work-item",
                    )?,
                    shift: slot.granule.ilog2(),
                },
            };
            self.table.push(Allocation::new(object, slot.space, slot.size, home));
        }
        Ok(())
    }

    fn add_argument(
        &mut self,
        launch: &Launch,
        plan: &Plan,
        index: usize,
    ) -> Result<(), LaunchError> {
        let module = launch.kernel.module();
        let (parameter, object) = (&module.kernel.parameters[index], Object::Argument(index));
        let space = match module.types[parameter.ty] {
            oclemu_ir::Type::Pointer { space, .. } => space,
            _ => AddressSpace::Global,
        };
        let mut allocation = match (&launch.arguments[index], module.types.values(parameter.ty)) {
            (Argument::Value(bytes), Some((scalar, count))) => {
                let scalars = bytes.chunks(scalar.bytes() as usize).take(count.into());
                self.values.extend(scalars.map(bits_from_bytes));
                self.arguments.push(Pointer(0));
                return Ok(());
            }
            (Argument::Null, _) => {
                self.values.push(0);
                self.arguments.push(Pointer(0));
                return Ok(());
            }
            (Argument::Value(bytes), None) => Allocation::shared(
                object,
                AddressSpace::Constant,
                &Buffer::whole(Storage::from_bytes(bytes)?),
            ),
            (Argument::Buffer(buffer), _) => Allocation::shared(object, space, buffer),
            (Argument::Image(buffer, layout), _) => {
                Allocation { image: Some(*layout), ..Allocation::shared(object, space, buffer) }
            }
            (&Argument::Local(size), _) => {
                let offset = reserve(
                    &mut self.local_bytes,
                    size,
                    MAX_LOCAL_BYTES,
                    &parameter.name,
                    "local memory of a work-group",
                )?;
                Allocation::new(object, AddressSpace::Local, size, Home::Local { offset })
            }
        };
        if allocation.space == AddressSpace::Global {
            allocation.is_written = plan.effects.writes_argument[self.values.len()];
        }
        let pointer = Pointer::new(self.add_window(allocation), 0);
        self.values.push(pointer.0);
        self.arguments.push(pointer);
        Ok(())
    }

    /// One buffer that is passed twice gets one tag, so that its pointers are equal.
    fn add_window(&mut self, allocation: Allocation) -> Tag {
        let window = |each: &Allocation| {
            each.storage().filter(|_| each.image.is_none()).map(|(storage, offset)| {
                (Arc::as_ptr(storage), offset, each.size, each.space, each.permission)
            })
        };
        let mut earlier = self.arguments.iter().map(|pointer| pointer.tag());
        if let Some(tag) = earlier
            .find(|&tag| window(&allocation).is_some_and(|new| window(self.get(tag)) == Some(new)))
        {
            self.table[tag.index()].is_written |= allocation.is_written;
            return tag;
        }
        self.table.push(allocation);
        Tag::new(self.table.len() - 1)
    }

    fn note_aliased_writes(&mut self) {
        let storage_of = |pointer: &Pointer| {
            self.get(pointer.tag()).storage().map(|(storage, _)| Arc::as_ptr(storage))
        };
        let written: Vec<_> = self
            .arguments
            .iter()
            .filter(|pointer| self.get(pointer.tag()).is_written)
            .filter_map(storage_of)
            .collect();
        let aliases: Vec<_> = self
            .arguments
            .iter()
            .filter(|pointer| storage_of(pointer).is_some_and(|storage| written.contains(&storage)))
            .collect();
        for pointer in aliases {
            self.table[pointer.tag().index()].is_written = true;
        }
    }
}

/// Takes `size` bytes at the end of a memory, and returns their offset.
fn reserve(
    used: &mut usize,
    size: u64,
    limit: u64,
    name: &str,
    memory: &str,
) -> Result<usize, LaunchError> {
    let offset = *used;
    let end = size.saturating_add(offset as u64);
    if end > limit {
        return Err(LaunchError::Limit(format!(
            "with `{name}`, the {memory} comes to {end} bytes, and the limit is {limit}"
        )));
    }
    *used = end.next_multiple_of(8) as usize;
    Ok(offset)
}
