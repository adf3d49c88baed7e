//! Says what memory and numbers are in the user's own terms.

use oclemu_arith::Scalar;
use oclemu_ir::{Type, TypeId};
use oclemu_source::Span;

use crate::words::counted;
use crate::{Execution, FaultyAccess, MemoryFault, Object, SharedAllocation, Tag};

/// An allocation as the source knows it.
pub struct Named {
    /// Empty if it has no name.
    name: String,
    whole: String,
    pub declaration: Option<Span>,
    /// The type and size of an element, for an array or a buffer.
    element: Option<(TypeId, u64)>,
    size: u64,
    object: Object,
}

impl Named {
    pub fn of(execution: &Execution, tag: Tag) -> Self {
        let (module, allocation) = (execution.module(), execution.allocation(tag));
        let object = allocation.object;
        let (name, ty, span) = match object {
            Object::None => {
                let whole = "no object".into();
                return Self {
                    whole,
                    name: String::new(),
                    declaration: None,
                    element: None,
                    size: 0,
                    object,
                };
            }
            Object::Shared(index) => {
                let SharedAllocation { address, size, .. } = execution.options.shared[index];
                let whole = format!("the shared allocation at {address:#x}");
                return Self {
                    whole,
                    name: String::new(),
                    declaration: None,
                    element: None,
                    size,
                    object,
                };
            }
            Object::Global(id) => {
                let global = execution.launch.kernel.global(id);
                (&global.name, global.ty, global.span)
            }
            Object::Variable(slot) => {
                let slot = &execution.plan().slots[slot.index()];
                let variable =
                    &module.functions[slot.function.index()].variables[slot.variable.index()];
                (&variable.name, variable.ty, variable.span)
            }
            Object::Argument(index) => {
                let parameter = &module.kernel.parameters[index];
                (&parameter.name, parameter.ty, parameter.span)
            }
        };
        let element = match (module.types[ty], allocation.object) {
            (Type::Array { element, .. }, _)
            | (Type::Pointer { to: element, .. }, Object::Argument(_)) => Some(element),
            _ => None,
        };
        let element = element
            .map(|element| (element, module.types.size(element)))
            .filter(|&(_, size)| size > 0);
        let whole = if name.is_empty() { "a temporary value".into() } else { format!("`{name}`") };
        Self {
            whole,
            name: name.clone(),
            declaration: Some(span),
            element,
            size: allocation.size,
            object,
        }
    }

    pub fn has_name(&self) -> bool {
        !self.name.is_empty()
    }

    /// Such as `` `in` ``.
    pub fn whole(&self) -> String {
        self.whole.clone()
    }

    /// For a second mention in one sentence.
    pub fn again(&self) -> &str {
        if matches!(self.object, Object::Shared(_)) { "it" } else { &self.whole }
    }

    pub fn fault(
        &self,
        offset: i64,
        size: Option<u32>,
        accesses: Vec<FaultyAccess>,
    ) -> Option<MemoryFault> {
        let parameter = match self.object {
            Object::None => return None,
            Object::Argument(index) => Some(index),
            _ => None,
        };
        Some(MemoryFault {
            object: self.name.clone(),
            parameter,
            object_size: self.size,
            offset,
            size,
            accesses,
        })
    }

    /// What holds the byte at `offset`, such as `` `tile[3][15]` ``.
    pub fn part(&self, execution: &Execution, mut offset: i64) -> String {
        let types = &execution.module().types;
        let (mut path, mut element) = (self.name.clone(), self.element);
        if !self.has_name() || element.is_none() {
            return if self.declaration.is_some() && (0..self.size as i64).contains(&offset) {
                self.whole()
            } else {
                format!("byte {offset} of {}", self.whole())
            };
        }
        while let Some((ty, size)) = element.filter(|&(_, size)| size > 0) {
            path += &format!("[{}]", offset.div_euclid(size as i64));
            offset = offset.rem_euclid(size as i64);
            element = match types[ty] {
                Type::Array { element, .. } => Some((element, types.size(element))),
                _ => None,
            };
        }
        format!("`{path}`")
    }

    /// The type of its values, or bytes if they have several, and the size of an element.
    pub fn scalars(&self, execution: &Execution) -> (Scalar, usize) {
        let types = &execution.module().types;
        let Some((mut ty, size)) = self.element else { return (Scalar::U8, 1) };
        while let Type::Array { element, .. } = types[ty] {
            ty = element;
        }
        (types.values(ty).map_or(Scalar::U8, |(scalar, _)| scalar), size as usize)
    }

    /// Such as "1,000 elements".
    pub fn extent(&self) -> String {
        match self.element {
            Some((_, size)) if self.size.is_multiple_of(size) => {
                counted(self.size / size, "element")
            }
            Some((_, size)) => format!(
                "{}, which is {} of {size} bytes and {} more",
                counted(self.size, "byte"),
                counted(self.size / size, "element"),
                self.size % size
            ),
            None => counted(self.size, "byte"),
        }
    }
}

pub fn number(ty: Scalar, bits: u64) -> String {
    match ty {
        Scalar::F64 => format!("{:?}", f64::from_bits(bits)),
        Scalar::F16 | Scalar::F32 => format!("{:?}", ty.to_f64(bits) as f32),
        _ if ty.is_signed() => ty.extend(bits).to_string(),
        _ => bits.to_string(),
    }
}
