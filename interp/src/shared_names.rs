//! Gives a name and a type to each shared allocation, by following pointers from the arguments.

use std::collections::VecDeque;

use oclemu_ir::{Type, TypeId, Types, bits_from_bytes};
use rustc_hash::FxHashMap;

use crate::{Argument, Buffer, Launch, SharedAllocation};

/// A shared allocation that a launch may use.
#[derive(Clone)]
pub struct NamedAllocation {
    /// That of the first parameter that points to its start, or else `svm_` and its address.
    pub name: String,
    pub parameter: Option<usize>,
    /// The type of the first pointer that leads to one of its elements.
    pub pointer: Option<TypeId>,
    pub address: u64,
    pub buffer: Buffer,
}

impl SharedAllocation {
    /// Its bytes, if the launch may use them.
    fn listed(&self) -> Option<Buffer> {
        let storage = self.storage.clone().filter(|_| self.is_listed)?;
        let size = storage.len().min(self.size as usize);
        Some(Buffer { storage, offset: 0, size, permission: self.permission })
    }
}

impl Launch {
    /// Those of `shared` that it was told of, in the order of their addresses.
    pub fn name_shared(&self, shared: &[SharedAllocation]) -> Vec<NamedAllocation> {
        let unnamed = |it: &SharedAllocation| {
            let (address, buffer, name) =
                (it.address, it.listed()?, format!("svm_{:x}", it.address));
            Some(NamedAllocation { name, parameter: None, pointer: None, address, buffer })
        };
        let mut all: Vec<_> = shared.iter().filter_map(unnamed).collect();
        if all.is_empty() {
            return all;
        }
        all.sort_by_key(|it| it.address);
        let module = self.kernel.module();
        let (pending, members) = Default::default();
        let mut walk = Walk { types: &module.types, all, pending, members };
        for (index, (parameter, argument)) in
            module.kernel.parameters.iter().zip(&self.arguments).enumerate()
        {
            match (argument, module.types[parameter.ty]) {
                (Argument::Value(bytes), Type::Pointer { .. }) => {
                    let address = bits_from_bytes(bytes);
                    walk.follow(address, parameter.ty);
                    let is_its = |it: &&mut NamedAllocation| it.address == address;
                    if let Some(own) = walk.all.iter_mut().find(is_its)
                        && own.parameter.is_none()
                    {
                        (own.name, own.parameter) = (parameter.name.clone(), Some(index));
                    }
                }
                (Argument::Value(bytes), _) => {
                    walk.scan(parameter.ty, bytes.len(), || bytes.clone())
                }
                (Argument::Buffer(buffer), Type::Pointer { to, .. }) => {
                    walk.pending.push_back((to, buffer.clone()));
                }
                _ => {}
            }
        }
        while let Some((element, buffer)) = walk.pending.pop_front() {
            walk.scan(element, buffer.size, || buffer.to_vec());
        }
        walk.all
    }
}

struct Walk<'a> {
    types: &'a Types,
    all: Vec<NamedAllocation>,
    /// Memory that has yet to be searched for pointers, with the type of its elements.
    pending: VecDeque<(TypeId, Buffer)>,
    /// The offset and the type of each pointer within a type.
    members: FxHashMap<TypeId, Vec<(usize, TypeId)>>,
}

impl Walk<'_> {
    fn follow(&mut self, address: u64, pointer: TypeId) {
        let Type::Pointer { to, .. } = self.types[pointer] else { return };
        let after = self.all.partition_point(|it| it.address <= address);
        let Some(target) = self.all[..after].last_mut() else { return };
        let offset = address - target.address;
        let is_element =
            offset < target.buffer.size as u64 && offset.is_multiple_of(self.types.size(to).max(1));
        if is_element && target.pointer.is_none() {
            target.pointer = Some(pointer);
            self.pending.push_back((to, target.buffer.clone()));
        }
    }

    /// Follows the pointers in `size` bytes, which are read only if the elements have any.
    fn scan(&mut self, element: TypeId, size: usize, read: impl FnOnce() -> Vec<u8>) {
        let stride = self.types.size(element) as usize;
        let members = if stride <= size { self.pointers_in(element) } else { Vec::new() };
        if members.is_empty() {
            return;
        }
        for bytes in read().chunks_exact(stride) {
            for &(offset, pointer) in &members {
                self.follow(bits_from_bytes(&bytes[offset..offset + 8]), pointer);
            }
        }
    }

    /// It does not look into unions.
    fn pointers_in(&mut self, ty: TypeId) -> Vec<(usize, TypeId)> {
        if let Some(known) = self.members.get(&ty) {
            return known.clone();
        }
        let types = self.types;
        let moved = |by: u64| move |(offset, pointer)| (by as usize + offset, pointer);
        let mut found = Vec::new();
        match types[ty] {
            Type::Pointer { .. } => found.push((0, ty)),
            Type::Array { element, length } => {
                let inner = self.pointers_in(element);
                for index in 0..length.filter(|_| !inner.is_empty()).unwrap_or(0) {
                    found.extend(inner.iter().copied().map(moved(index * types.size(element))));
                }
            }
            Type::Record(id) if !types.records[id.index()].is_union => {
                for field in &types.records[id.index()].fields {
                    found.extend(self.pointers_in(field.ty).into_iter().map(moved(field.offset)));
                }
            }
            _ => {}
        }
        self.members.insert(ty, found.clone());
        found
    }
}
