//! The scalars in a buffer or an image: where each lies, and what it is called.

use std::cell::LazyCell;
use std::sync::Arc;

use cl3::memory::*;
use oclemu_capture::{Image, SavedArgument};
use oclemu_image::{Format, Layout};
use oclemu_ir::{Module, Parameter, Scalar, Type, TypeId, Types};

use crate::stored::stored_types;

/// How one channel of a pixel is stored. A packed pixel counts as one channel.
pub(crate) struct Channel {
    pub scalar: Scalar,
    /// The distance between the floats that it can hold, if that is fixed, and otherwise zero.
    pub step: f64,
}

impl Channel {
    pub fn of(format: Format) -> Self {
        let (scalar, largest) = match format.channel_type {
            CL_SNORM_INT8 => (Scalar::I8, 127),
            CL_SNORM_INT16 => (Scalar::I16, 32767),
            CL_UNORM_INT8 => (Scalar::U8, 255),
            CL_UNORM_INT16 => (Scalar::U16, 65535),
            CL_UNORM_SHORT_565 | CL_UNORM_SHORT_555 => (Scalar::U16, 31),
            CL_UNORM_INT_101010 => (Scalar::U32, 1023),
            CL_SIGNED_INT8 => (Scalar::I8, 0),
            CL_SIGNED_INT16 => (Scalar::I16, 0),
            CL_SIGNED_INT32 => (Scalar::I32, 0),
            CL_UNSIGNED_INT8 => (Scalar::U8, 0),
            CL_UNSIGNED_INT16 => (Scalar::U16, 0),
            CL_HALF_FLOAT => (Scalar::F16, 0),
            CL_FLOAT => (Scalar::F32, 0),
            _ => (Scalar::U32, 0),
        };
        Self { scalar, step: if largest == 0 { 0.0 } else { 1.0 / f64::from(largest) } }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Plain(Scalar),
    Typed(Arc<Types>, TypeId),
    Image(Layout),
}

/// The scalar that holds some byte.
pub(crate) struct Element {
    pub offset: usize,
    pub scalar: Scalar,
}

impl Shape {
    /// The shape of each argument. Of a buffer of `void` or `char`, more is said by the type that
    /// the launch names in `named`, or else by what the kernel stores there.
    pub fn of_arguments(module: &Module, list: &[SavedArgument], named: &[Scalar]) -> Vec<Self> {
        let (types, stored) = (&module.types, LazyCell::new(|| stored_types(module)));
        let shape = |(index, (parameter, argument)): (usize, (&Parameter, &SavedArgument))| {
            if let SavedArgument::Image(_, Image(layout)) = *argument {
                return Self::Image(layout);
            }
            let named = named.get(index).copied();
            let wide = || named.filter(|it| it.bytes() > 1).or_else(|| stored[index]).or(named);
            Self::behind(Some(parameter.ty), types, wide)
        };
        module.kernel.parameters.iter().zip(list).enumerate().map(shape).collect()
    }

    /// That of what a pointer of this type leads to. `wide` may know better for `void` and `char`.
    pub fn behind(
        pointer: Option<TypeId>,
        types: &Arc<Types>,
        wide: impl FnOnce() -> Option<Scalar>,
    ) -> Self {
        let Some(Type::Pointer { to, .. }) = pointer.map(|ty| types[ty]) else {
            return Self::Plain(Scalar::U8);
        };
        match types[to] {
            Type::Void => Self::Plain(wide().unwrap_or(Scalar::U8)),
            Type::Scalar(own @ (Scalar::I8 | Scalar::U8)) => Self::Plain(wide().unwrap_or(own)),
            Type::Scalar(scalar) => Self::Plain(scalar),
            _ if types.size(to) == 0 => Self::Plain(Scalar::U8),
            _ => Self::Typed(types.clone(), to),
        }
    }

    /// The bytes of one thing pointed to, or of one pixel.
    pub fn stride(&self) -> usize {
        match self {
            Self::Plain(scalar) => scalar.bytes() as usize,
            Self::Typed(types, ty) => types.size(*ty) as usize,
            Self::Image(layout) => layout.pitch[0],
        }
    }

    /// How many things or pixels lie in `size` bytes.
    pub fn length(&self, size: usize) -> usize {
        match self {
            Self::Image(layout) => layout.size.iter().product(),
            _ => size.div_ceil(self.stride()),
        }
    }

    /// Which of those holds the byte at `offset`.
    pub fn position(&self, offset: usize) -> usize {
        let Self::Image(layout) = self else { return offset / self.stride() };
        let ([x, y, z], _) = locate(layout, offset);
        (z * layout.size[1] + y) * layout.size[0] + x
    }

    /// Nothing for padding, and for a pointer, which has other bits on every device.
    pub fn element(&self, offset: usize) -> Option<Element> {
        let (scalar, within) = match self {
            Self::Plain(scalar) => (*scalar, offset),
            Self::Typed(types, ty) => {
                descend(types, *ty, (offset % self.stride()) as u64, &mut None)?
            }
            Self::Image(layout) => {
                let (at, within) = locate(layout, offset);
                (0..3).all(|axis| at[axis] < layout.size[axis]).then_some(())?;
                (Channel::of(layout.format).scalar, within)
            }
        };
        Some(Element { offset: offset - within % scalar.bytes() as usize, scalar })
    }

    /// The scalars in the first `size` bytes.
    pub fn elements(&self, size: usize) -> impl Iterator<Item = Element> {
        let after = move |start: usize| (start..size).find_map(|offset| self.element(offset));
        std::iter::successors(after(0), move |last| {
            after(last.offset + last.scalar.bytes() as usize)
        })
    }

    /// How many scalars lie in `size` bytes.
    pub fn scalars(&self, size: usize) -> usize {
        self.length(size) * self.elements(self.stride().min(size)).count()
    }

    /// What follows the argument's name for the element at `offset`, such as `[7].position.x`.
    pub fn path(&self, offset: usize) -> String {
        let mut path = Some(format!("[{}]", offset / self.stride()));
        match self {
            Self::Plain(_) => {}
            Self::Typed(types, ty) => {
                _ = descend(types, *ty, (offset % self.stride()) as u64, &mut path)
            }
            Self::Image(layout) => {
                let (at, within) = locate(layout, offset);
                let axes = layout.size.iter().rposition(|&size| size > 1).unwrap_or(0);
                let at: Vec<_> = at[..=axes].iter().map(usize::to_string).collect();
                let channel = within / Channel::of(layout.format).scalar.bytes() as usize;
                return format!("({})[{channel}]", at.join(","));
            }
        }
        path.unwrap_or_default()
    }
}

/// The coordinates of the pixel that holds a byte, and the byte's place in it.
fn locate(layout: &Layout, mut offset: usize) -> ([usize; 3], usize) {
    let mut at = [0; 3];
    for axis in (0..3).rev().filter(|&axis| axis == 0 || layout.size[axis] > 1) {
        (at[axis], offset) = (offset / layout.pitch[axis], offset % layout.pitch[axis]);
    }
    (at, offset)
}

/// The scalar at `offset` in a `ty`, and the byte's place in it. Extends `path`, if there is one.
fn descend(
    types: &Types,
    ty: TypeId,
    offset: u64,
    path: &mut Option<String>,
) -> Option<(Scalar, usize)> {
    let mut step = |text: &dyn Fn() -> String| path.iter_mut().for_each(|path| *path += &text());
    match types[ty] {
        Type::Array { element, .. } => {
            let index = offset.checked_div(types.size(element))?;
            step(&|| format!("[{index}]"));
            descend(types, element, offset % types.size(element), path)
        }
        Type::Record(id) => {
            // Of a union, this is the first member that reaches so far.
            let mut fields = types.records[id.index()].fields.iter();
            let field =
                fields.find(|it| (it.offset..it.offset + types.size(it.ty)).contains(&offset))?;
            step(&|| {
                if field.name.is_empty() { String::new() } else { format!(".{}", field.name) }
            });
            descend(types, field.ty, offset - field.offset, path)
        }
        Type::Pointer { .. } => None,
        _ => {
            let (scalar, count) = types.values(ty)?;
            let lane = (offset / u64::from(scalar.bytes())) as u8;
            (lane < count).then_some(())?;
            step(&|| component(lane, count));
            Some((scalar, offset as usize))
        }
    }
}

/// The suffix that picks a lane of a vector; nothing for a scalar.
pub(crate) fn component(lane: u8, count: u8) -> String {
    match count {
        1 => String::new(),
        2..=4 => format!(".{}", ["x", "y", "z", "w"][usize::from(lane) % 4]),
        _ => format!(".s{lane:x}"),
    }
}
