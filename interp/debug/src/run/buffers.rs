//! The kernel's buffers, images and local memory, as lists.

use oclemu_interp::Argument;
use oclemu_ir::{AddressSpace, Permission, Type, VariableId};

use super::Run;
use super::look::variable;
use crate::code::StopPointId;
use crate::machine::View;
use crate::protocol::{BufferInfo, Context, Format, Memory, Result, Variable};
use crate::value::{Residence, TypedValue};

impl Run {
    /// What the kernel's pointer arguments point to, and its `local` variables.
    fn allocations(&self, view: &View) -> Vec<(String, AddressSpace, TypedValue)> {
        let (module, types) = (&self.code().original, &self.code().original.types);
        let arguments =
            module.kernel.parameters.iter().enumerate().filter_map(|(index, parameter)| {
                let Type::Pointer { space, .. } = types[parameter.ty] else { return None };
                (parameter.name != oclemu_ir::enqueue::CAPTURES).then_some(())?;
                let pointer = Memory {
                    bytes: self.machine.argument(index)?.to_le_bytes().into(),
                    set: vec![true; 8],
                };
                let pointer = TypedValue {
                    types: types.clone(),
                    ty: parameter.ty,
                    home: Residence::Held(pointer),
                };
                Some((parameter.name.clone(), space, pointer.pointees(view)?))
            });
        let variables =
            (0..).map(VariableId).zip(&module.functions[module.entry.index()].variables);
        let locals = variables.filter(|(_, variable)| variable.space == AddressSpace::Local).map(
            |(id, variable)| {
                (
                    variable.name.clone(),
                    variable.space,
                    self.variable_datum(view, self.code().first(module.entry), id, variable.ty),
                )
            },
        );
        arguments.chain(locals).collect()
    }

    /// Each goes by its name if that leads to it here, and otherwise by its address.
    pub(super) fn arrays(
        &self,
        view: &View,
        stop_point: StopPointId,
        local: bool,
        format: Format,
    ) -> Vec<Variable> {
        let array = |(name, space, datum): (String, AddressSpace, TypedValue)| {
            let (ty, lengths) = datum.dimensions();
            let inner: String =
                lengths.iter().skip(1).map(|length| format!("[{length}]")).collect();
            let pointer = if inner.is_empty() { "*".into() } else { format!("(*){inner}") };
            let first = format!(
                "*({} {} {pointer}){:#x}ul",
                space.name(),
                datum.types.name(ty),
                datum.address().unwrap_or(0)
            );
            let count = lengths.first().map_or(String::new(), |length| format!("@{length}"));
            let is_it = |text: &String| {
                let found = self.datum(view, stop_point, text);
                found.is_ok_and(|it| (it.address(), it.size()) == (datum.address(), datum.size()))
            };
            let named = [name.clone(), format!("{name}[0]{count}")].into_iter().find(is_it);
            let expression = named.unwrap_or(first + &count);
            variable(view, name, expression, &datum, format)
        };
        self.allocations(view)
            .into_iter()
            .filter(|(_, space, _)| (*space == AddressSpace::Local) == local)
            .map(array)
            .collect()
    }

    pub fn buffers(&self) -> Result<Vec<BufferInfo>> {
        let (view, _) = self.scope_of(Context::default())?;
        let parameters = &self.code().original.kernel.parameters;
        let mut buffers: Vec<_> = self
            .allocations(&view)
            .into_iter()
            .map(|(name, space, datum)| {
                let element =
                    if let Type::Array { element, .. } = datum.kind() { element } else { datum.ty };
                let (bytes, index) =
                    (datum.size(), parameters.iter().position(|parameter| parameter.name == name));
                BufferInfo {
                    type_name: format!("{} {}", space.name(), datum.types.name(element)),
                    elements: bytes / datum.types.size(element).max(1),
                    address: datum.address().unwrap_or(0),
                    remarks: index.map_or(Vec::new(), |index| self.remarks(index)),
                    name,
                    bytes,
                }
            })
            .collect();
        for (index, (parameter, argument)) in
            parameters.iter().zip(&self.machine.launch.arguments).enumerate()
        {
            let Argument::Image(buffer, layout) = argument else { continue };
            let [x, y, z] = layout.size;
            buffers.push(BufferInfo {
                name: parameter.name.clone(),
                type_name: format!("{} of {x}x{y}x{z}", layout.kind.name()),
                elements: (x * y * z) as u64,
                bytes: buffer.size as u64,
                address: self.machine.argument(index).unwrap_or(0),
                remarks: self.remarks(index),
            });
        }
        Ok(buffers)
    }

    fn remarks(&self, index: usize) -> Vec<String> {
        let arguments = &self.machine.launch.arguments;
        let (Argument::Buffer(own) | Argument::Image(own, _)) = &arguments[index] else {
            return Vec::new();
        };
        let permission = match own.permission {
            Permission::ReadOnly => Some("read-only"),
            Permission::WriteOnly => Some("write-only"),
            Permission::ReadWrite => None,
        };
        let unset = own
            .storage
            .first_unset(own.offset..own.offset + own.size)
            .map(|at| format!("unset at byte {}", at - own.offset));
        let overlaps = |other: &Argument| match other {
            Argument::Buffer(other) | Argument::Image(other, _) => {
                std::sync::Arc::ptr_eq(&other.storage, &own.storage)
                    && other.offset < own.offset + own.size
                    && own.offset < other.offset + other.size
            }
            _ => false,
        };
        let others = self.code().original.kernel.parameters.iter().zip(arguments).enumerate();
        let aliases = others.filter(|&(other, (_, argument))| other != index && overlaps(argument));
        permission
            .map(String::from)
            .into_iter()
            .chain(unset)
            .chain(aliases.map(|(_, (parameter, _))| format!("overlaps {}", parameter.name)))
            .collect()
    }
}
