//! The table of all that a launch's pointers can point into.

use std::ops::Range;
use std::sync::Arc;

use oclemu_ir::{AddressSpace, GlobalId, Type, bits_from_bytes};
use oclemu_plan::{Plan, SlotId};
use rustc_hash::FxHashMap;

use super::{Allocation, Backing, Object, Pointer, Storage, Tag};
use crate::{Argument, Buffer, Launch, LaunchError, Options, SharedAllocation};

/// The most private memory of one work-item, and local memory of one group, in bytes.
const MAX_PRIVATE_BYTES: u64 = 1 << 20;
const MAX_LOCAL_BYTES: u64 = 16 << 20;
/// A host address this near a shared allocation counts as an overrun of it, not as a wild pointer.
const MAX_OVERRUN: u64 = 1 << 20;
const HINTS: usize = 64;

pub(crate) struct Allocations {
    /// First those whose tag is their position, then those with a lasting tag.
    pub table: Vec<Allocation>,
    positional: usize,
    /// By the low bits of a lasting tag, where in the table it probably is.
    hints: [u32; HINTS],
    /// The host addresses of each shared allocation, in order.
    shared: Vec<(Range<u64>, Tag)>,
    first_variable: usize,
    /// The values that the kernel is called with.
    pub values: Vec<u64>,
    /// The pointer to each parameter's allocation, or null.
    pub arguments: Vec<Pointer>,
    pub private_bytes: usize,
    pub local_bytes: usize,
    /// Those in local memory.
    pub local: Vec<Tag>,
}

impl Allocations {
    pub fn new(launch: &Launch, options: &Options, plan: &Plan) -> Result<Self, LaunchError> {
        let module = launch.kernel.module();
        Tag::check_count(
            module.globals.len() + plan.slots.len() + launch.arguments.len() + options.shared.len(),
        )?;
        let mut this = Self {
            table: vec![Allocation::nowhere(Object::None)],
            positional: 1,
            hints: [0; HINTS],
            shared: Vec::new(),
            first_variable: 0,
            values: Vec::new(),
            arguments: Vec::new(),
            private_bytes: 0,
            local_bytes: 0,
            local: Vec::new(),
        };
        let storages = launch.kernel.globals()?;
        for (index, (global, storage)) in module.globals.iter().zip(storages.iter()).enumerate() {
            let id = GlobalId::new(index);
            let is_log = module.enqueues.as_ref().is_some_and(|enqueues| enqueues.log == id);
            let storage = options.device_queues.log.as_ref().filter(|_| is_log).unwrap_or(storage);
            let buffer = Buffer::whole(storage.clone());
            this.add(Allocation::shared(Object::Global(id), global.space, &buffer));
        }
        this.add_shared(&options.shared, plan);
        for index in 0..launch.arguments.len() {
            this.add_argument(launch, plan, index)?;
        }
        // Whoever undoes the launch must undo its children too, which may write any global memory.
        if module.blocks().next().is_some() {
            for allocation in this.table.iter_mut().filter(|it| it.space == AddressSpace::Global) {
                allocation.is_written |= allocation.storage().is_some();
            }
        }
        this.note_writes(plan);
        // Variables come last, so that a buffer's address is the same in a kernel with probes.
        this.first_variable = this.positional;
        this.add_variables(launch, plan)?;
        let recorded = options.record.iter().map(Arc::as_ptr).enumerate().rev();
        let recorded: FxHashMap<_, _> = recorded.map(|(index, storage)| (storage, index)).collect();
        for (position, allocation) in this.table.iter_mut().enumerate() {
            allocation.recorded =
                allocation.storage().and_then(|(it, _)| recorded.get(&Arc::as_ptr(it)).copied());
            if position >= this.positional {
                this.hints[allocation.tag.index() % HINTS] = position as u32;
            }
        }
        Ok(this)
    }

    /// One of size zero if the tag names none.
    #[inline(always)]
    pub fn get(&self, tag: Tag) -> &Allocation {
        let position = match tag.position() {
            position if position < self.positional => position,
            _ => self.hints[tag.index() % HINTS] as usize,
        };
        match self.table.get(position) {
            Some(allocation) if allocation.tag == tag => allocation,
            _ => &self.table[self.search(tag)],
        }
    }

    #[cold]
    fn search(&self, tag: Tag) -> usize {
        if tag.position() < self.positional {
            return tag.position();
        }
        (self.positional..self.table.len()).find(|&at| self.table[at].tag == tag).unwrap_or(0)
    }

    /// The allocation and the offset that a kernel's pointer value stands for.
    #[inline(always)]
    pub fn resolve(&self, address: u64) -> Pointer {
        match Pointer(address) {
            pointer if pointer.is_host_address() => self.resolve_shared(address).unwrap_or(pointer),
            pointer => pointer,
        }
    }

    fn resolve_shared(&self, address: u64) -> Option<Pointer> {
        let after = self.shared.partition_point(|(addresses, _)| addresses.start <= address);
        let distance = |addresses: &Range<u64>| {
            addresses.start.saturating_sub(address) + (address + 1).saturating_sub(addresses.end)
        };
        let neighbours = self.shared[after.saturating_sub(1)..].iter().take(2);
        let (addresses, tag) = neighbours.min_by_key(|(addresses, _)| distance(addresses))?;
        (distance(addresses) <= MAX_OVERRUN)
            .then(|| Pointer::new(*tag, address.wrapping_sub(addresses.start) as i64))
    }

    /// The inverse of `resolve`.
    pub fn address_of(&self, pointer: Pointer) -> u64 {
        let shared = self.shared.iter().find(|&&(_, tag)| tag == pointer.tag());
        shared.map_or(pointer.0, |(addresses, _)| {
            addresses.start.wrapping_add_signed(pointer.offset())
        })
    }

    pub fn storages(&self) -> impl Iterator<Item = &Storage> {
        self.table.iter().filter_map(Allocation::storage).map(|(storage, _)| &**storage)
    }

    pub fn tag_of(&self, slot: SlotId) -> Tag {
        Tag::at_position(self.first_variable + slot.index())
    }

    fn add(&mut self, allocation: Allocation) -> Tag {
        let tag = Tag::at_position(self.positional);
        self.local.extend(matches!(allocation.backing, Backing::Local { .. }).then_some(tag));
        self.table.insert(self.positional, Allocation { tag, ..allocation });
        self.positional += 1;
        tag
    }

    fn add_shared(&mut self, all: &[SharedAllocation], plan: &Plan) {
        // The planner says so if it cannot trace some written pointer to an argument.
        let may_write_any = !plan.effects.writes_argument.contains(&false);
        for (index, shared) in all.iter().enumerate() {
            let object = Object::Shared(index);
            let allocation =
                shared.storage.clone().map_or(Allocation::nowhere(object), |storage| {
                    let size = storage.len().min(shared.size as usize);
                    let buffer = Buffer { storage, offset: 0, size, permission: shared.permission };
                    Allocation::shared(object, AddressSpace::Global, &buffer)
                });
            let tag = self.add(Allocation {
                is_written: may_write_any,
                is_listed: shared.is_listed,
                ..allocation
            });
            self.shared.push((shared.address..shared.address.saturating_add(shared.size), tag));
        }
        self.shared.sort_by_key(|(addresses, _)| addresses.start);
    }

    fn add_variables(&mut self, launch: &Launch, plan: &Plan) -> Result<(), LaunchError> {
        for (index, slot) in plan.slots.iter().enumerate() {
            let object = Object::Variable(SlotId::new(index));
            let function = &launch.kernel.module().functions[slot.function.index()];
            let name = &function.variables[slot.variable.index()].name;
            let backing = match slot.space {
                _ if !slot.in_memory => {
                    self.add(Allocation::nowhere(object));
                    continue;
                }
                AddressSpace::Local => self.reserve_local(slot.size, name)?,
                _ => Backing::Private {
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
            self.add(Allocation::new(object, slot.space, slot.size, backing));
        }
        Ok(())
    }

    fn reserve_local(&mut self, size: u64, name: &str) -> Result<Backing, LaunchError> {
        let memory = "local memory of a work-group";
        Ok(Backing::Local {
            offset: reserve(&mut self.local_bytes, size, MAX_LOCAL_BYTES, name, memory)?,
        })
    }

    fn add_argument(
        &mut self,
        launch: &Launch,
        plan: &Plan,
        index: usize,
    ) -> Result<(), LaunchError> {
        let module = launch.kernel.module();
        let (parameter, object) = (&module.kernel.parameters[index], Object::Argument(index));
        let pointer_space = match module.types[parameter.ty] {
            Type::Pointer { space, .. } => Some(space),
            _ => None,
        };
        let space = pointer_space.unwrap_or(AddressSpace::Global);
        let mut allocation = match (&launch.arguments[index], module.types.values(parameter.ty)) {
            (Argument::Value(bytes), _) if pointer_space.is_some() => {
                self.add_address(bits_from_bytes(bytes), object);
                return Ok(());
            }
            (Argument::Value(bytes), Some((scalar, count))) => {
                let scalars = bytes.chunks(scalar.bytes() as usize).take(count.into());
                self.values.extend(scalars.map(bits_from_bytes));
                self.arguments.push(Pointer(0));
                return Ok(());
            }
            (Argument::Null, _) => {
                self.add_address(0, object);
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
                let backing = self.reserve_local(size, &parameter.name)?;
                Allocation::new(object, AddressSpace::Local, size, backing)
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

    /// Passes a host address. A shared allocation that starts there takes the parameter's name.
    fn add_address(&mut self, address: u64, object: Object) {
        let pointer = self.resolve_shared(address).unwrap_or(Pointer(0));
        let position = self.search(pointer.tag());
        let allocation = &mut self.table[position];
        if pointer.offset() == 0
            && allocation.size > 0
            && matches!(allocation.object, Object::Shared(_))
        {
            allocation.object = object;
        }
        self.values.push(address);
        self.arguments.push(pointer);
    }

    /// One buffer that is passed twice gets one tag, so that its pointers are equal.
    fn add_window(&mut self, allocation: Allocation) -> Tag {
        let window = |each: &Allocation| {
            each.storage().filter(|_| each.image.is_none()).map(|(storage, offset)| {
                (Arc::as_ptr(storage), offset, each.size, each.space, each.permission)
            })
        };
        let Some(new) = window(&allocation) else { return self.add(allocation) };
        let mut earlier = self.arguments.iter().map(|pointer| self.search(pointer.tag()));
        if let Some(position) = earlier.find(|&at| window(&self.table[at]) == Some(new)) {
            self.table[position].is_written |= allocation.is_written;
            return self.table[position].tag;
        }
        let lasting = allocation
            .storage()
            .and_then(|(storage, offset)| storage.tag(offset..offset + allocation.size as usize));
        // The tag is taken if the buffer is passed both as `global` and as `constant`.
        match lasting.filter(|&tag| self.search(tag) == 0) {
            Some(tag) => {
                self.table.push(Allocation { tag, ..allocation });
                tag
            }
            None => self.add(allocation),
        }
    }

    /// Settles which allocations may be written, now that all arguments are known.
    fn note_writes(&mut self, plan: &Plan) {
        for (&value, &is_written) in self.values.iter().zip(&plan.effects.writes_argument) {
            if let Some(pointer) = self.resolve_shared(value).filter(|_| is_written) {
                self.table[pointer.tag().position()].is_written = true;
            }
        }
        let storage_of = |allocation: &Allocation| Some(Arc::as_ptr(allocation.storage()?.0));
        let written = self.table.iter().filter(|allocation| allocation.is_written);
        let written: rustc_hash::FxHashSet<_> = written.filter_map(storage_of).collect();
        for allocation in &mut self.table {
            if let Some((storage, _)) = allocation.storage() {
                allocation.is_written =
                    storage.is_writable() && written.contains(&Arc::as_ptr(storage));
            }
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
