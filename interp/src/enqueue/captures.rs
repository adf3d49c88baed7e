//! Finds the pointers to local and private memory among what a block captures. That memory is gone
//! by the time that the child runs.

use oclemu_ir::{AddressSpace, Type, TypeId, Types};

use super::Family;
use super::wording::Problem;
use crate::{LaunchError, Object, Storage, Tag};

/// A captured variable or member that may point to such memory.
struct Suspect<'a> {
    name: &'a str,
    offset: usize,
    space: AddressSpace,
}

impl Family {
    /// Makes them null, since their tags would name other objects in the child.
    pub(super) fn clear_stray_pointers(
        &self,
        site: usize,
        captures: &Storage,
    ) -> Result<Option<Problem>, LaunchError> {
        let Some(module) = &self.sites()[site].block else { return Ok(None) };
        let parameter = &module.kernel.parameters[self.root.arguments.len()];
        let Type::Pointer { to, .. } = module.types[parameter.ty] else { return Ok(None) };
        let mut problem = None;
        for Suspect { name, offset, space } in suspects(&module.types, to) {
            let mut bytes = [0; 8];
            captures.read(offset, &mut bytes);
            let address = u64::from_le_bytes(bytes);
            if address != 0 && (space != AddressSpace::Generic || self.is_short_lived(address)?) {
                captures.write(offset, &[0; 8]);
                problem.get_or_insert(Problem::StrayPointer { name: name.into(), space });
            }
        }
        Ok(problem)
    }

    /// The members' tables differ only in what comes after the root's arguments: local arguments
    /// and variables.
    fn is_short_lived(&self, address: u64) -> Result<bool, LaunchError> {
        let pointer = self.table()?.resolve(address);
        let allocation = self.table()?.allocation(pointer.tag());
        Ok(match allocation.object {
            Object::None => !pointer.is_host_address() && pointer.tag().0 < Tag::LASTING.start,
            Object::Variable(_) => true,
            _ => allocation.space == AddressSpace::Local,
        })
    }
}

/// It does not look into unions and arrays.
fn suspects(types: &Types, captures: TypeId) -> Vec<Suspect<'_>> {
    let (mut found, mut parts) = (Vec::new(), vec![("", 0, captures)]);
    while let Some((name, offset, ty)) = parts.pop() {
        match types[ty] {
            Type::Pointer { space: AddressSpace::Global | AddressSpace::Constant, .. } => {}
            Type::Pointer { space, .. } => {
                found.push(Suspect { name, offset: offset as usize, space })
            }
            Type::Record(id) if !types.records[id.index()].is_union => {
                let fields = types.records[id.index()].fields.iter().rev();
                parts.extend(fields.map(|field| {
                    (
                        if ty == captures { field.name.as_str() } else { name },
                        offset + field.offset,
                        field.ty,
                    )
                }));
            }
            _ => {}
        }
    }
    found
}
