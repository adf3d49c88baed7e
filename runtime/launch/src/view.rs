//! A launch's arguments as the user is shown them. A pipe is its packets, and a pointer to the start
//! of a shared allocation is that allocation.

use oclemu_interp::{Argument, Buffer, NamedAllocation, Storage};
use oclemu_ir::pipe::{self, Packets};
use oclemu_ir::{AddressSpace, Parameter, Permission, Scalar, Type, TypeId, Types};

use super::{Element, Input, Prepared};

pub struct ArgumentView {
    pub input: Input,
    /// The parameter's, or else that of a pointer to it.
    pub ty: Type,
    /// As the source spells it.
    pub type_name: String,
    pub element: Element,
    pub argument: Argument,
}

impl ArgumentView {
    pub fn buffer(&self) -> Option<&Buffer> {
        match &self.argument {
            Argument::Buffer(buffer) | Argument::Image(buffer, _) => Some(buffer),
            _ => None,
        }
    }

    /// Whether it is memory that its type lets the kernel change.
    pub fn is_writable(&self) -> bool {
        self.buffer().is_some()
            && match self.ty {
                Type::Pointer { space, qualifiers, .. } => {
                    space != AddressSpace::Constant && !qualifiers.is_const
                }
                Type::Image(_, permission) => permission != Permission::ReadOnly,
                _ => true,
            }
    }

    fn of_parameter(
        parameter: &Parameter,
        input: &Input,
        argument: &Argument,
        types: &Types,
    ) -> Self {
        let (ty, type_name) = (types[parameter.ty], parameter.type_name.clone());
        if let (Some(pipe), Argument::Buffer(buffer)) = (types.pipe(parameter.ty), argument)
            && let Some(packets) = packets(buffer, types.size(pipe.packet) as usize)
        {
            let element = Element::of(pipe.packet, types);
            let (input, argument) =
                (Input::new(&parameter.name, &element), Argument::Buffer(packets));
            return Self { input, ty, type_name: format!("pipe {type_name}"), element, argument };
        }
        let element = match ty {
            Type::Image(..) => Element::plain(input.element, input.width),
            _ => Element::of_parameter(parameter.ty, types),
        };
        Self { input: input.clone(), ty, type_name, element, argument: argument.clone() }
    }

    fn of_shared(
        NamedAllocation { name, pointer, buffer, .. }: NamedAllocation,
        types: &Types,
    ) -> Self {
        let pointee =
            |ty: TypeId| if let Type::Pointer { to, .. } = types[ty] { Some(to) } else { None };
        let (element, type_name) = match pointer.and_then(pointee) {
            Some(to) => (Element::of(to, types), types.name(to)),
            None => (Element::plain(Scalar::U8, 1), "uchar".into()),
        };
        let (input, ty) = (Input::new(&name, &element), pointer.map_or(Type::Void, |ty| types[ty]));
        Self { input, ty, type_name, element, argument: Argument::Buffer(buffer) }
    }
}

impl Prepared {
    /// One for each parameter, and then one for each shared allocation that none points to.
    pub fn views(&self) -> Vec<ArgumentView> {
        let (parameters, types) = (&self.module().kernel.parameters, &self.module().types);
        let arguments = parameters.iter().zip(&self.inputs).zip(&self.launch.arguments);
        let mut views: Vec<_> = arguments
            .map(|((parameter, input), it)| ArgumentView::of_parameter(parameter, input, it, types))
            .collect();
        for shared in self.shared.iter().cloned() {
            match shared.parameter {
                Some(index) => views[index].argument = Argument::Buffer(shared.buffer),
                None => views.push(ArgumentView::of_shared(shared, types)),
            }
        }
        views
    }
}

/// A copy of the first `size` bytes of each packet that waits in a pipe.
fn packets(pipe: &Buffer, size: usize) -> Option<Buffer> {
    let header = Buffer { size: pipe.size.min(pipe::HEADER_BYTES), ..pipe.clone() }.to_vec();
    let packets = Packets::of(&header, pipe.size as u64)?;
    let copy = Storage::unset((packets.count as usize).checked_mul(size)?).ok()?;
    for (index, offset) in packets.offsets().map(|it| it as usize).enumerate() {
        (offset + size <= pipe.size).then_some(())?;
        copy.copy_from(index * size, &pipe.storage, pipe.offset + offset, size);
    }
    Some(Buffer::whole(copy))
}
