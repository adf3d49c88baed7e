//! SPIR-V's types, with the layout that OpenCL gives them.
//!
//! A value of any type is a list of scalars: a struct or an array is flattened.

use std::rc::Rc;

use oclemu_ir::{self as ir, AddressSpace, Field, ImageKind, Permission, Qualifiers, Record};
use oclemu_ir::{RecordId, Scalar, TypeId, Types};
use rspirv::spirv::{AccessQualifier, Decoration, Dim, Op, StorageClass};

use crate::binary::{Id, Instruction};
use crate::error::{Result, ensure, error};
use crate::link::Unit;

/// How deep structs and arrays may lie in one another.
const MAX_DEPTH: u32 = 255;
const MAX_SIZE: u64 = 1 << 40;

#[derive(Debug)]
pub struct Type {
    pub kind: Kind,
    /// Integers are signed in it, as SPIR-V does not say.
    pub ir: TypeId,
    pub size: u64,
    pub align: u64,
    /// How many scalars a value has.
    pub count: u64,
    depth: u32,
}

#[derive(Debug)]
pub enum Kind {
    /// `void`, a function or an opaque struct.
    Unsized,
    /// A scalar or a vector. Integers are unsigned.
    Numbers(Scalar, u8),
    Pointer(AddressSpace, Id),
    /// An image, a sampler, an event, a pipe or a reservation.
    Handle(Scalar),
    Array(Rc<Type>, u64),
    /// A sampled image is a struct of an image and a sampler.
    Struct(Vec<Member>),
}

#[derive(Debug)]
pub struct Member {
    pub ty: Rc<Type>,
    pub offset: u64,
    /// The index of its first scalar.
    pub first: u64,
}

/// Scalars of one type that lie side by side.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub offset: u64,
    pub scalar: Scalar,
    pub count: u8,
}

pub fn space_of(class: StorageClass) -> Option<AddressSpace> {
    use StorageClass::*;
    Some(match class {
        UniformConstant => AddressSpace::Constant,
        Function | Input => AddressSpace::Private,
        Workgroup => AddressSpace::Local,
        CrossWorkgroup | DeviceOnlyALTERA | HostOnlyALTERA => AddressSpace::Global,
        Generic => AddressSpace::Generic,
        _ => return None,
    })
}

pub fn with_sign(scalar: Scalar, is_signed: bool) -> Scalar {
    let is_integer = !scalar.is_float() && scalar != Scalar::Bool;
    if is_integer { Scalar::integer(scalar.bytes(), is_signed) } else { scalar }
}

/// A scalar type if `count` is one, else a vector type.
pub fn numbers(scalar: Scalar, count: u8) -> ir::Type {
    if count == 1 { ir::Type::Scalar(scalar) } else { ir::Type::Vector(scalar, count) }
}

pub fn add_record(types: &mut Types, record: Record) -> TypeId {
    types.records.push(record);
    types.intern(ir::Type::Record(RecordId::new(types.records.len() - 1)))
}

impl Type {
    /// The type and number of its scalars, unless it is a struct or an array, or has no size.
    pub fn shape(&self) -> Option<(Scalar, u8)> {
        match self.kind {
            Kind::Numbers(scalar, count) => Some((scalar, count)),
            Kind::Pointer(..) => Some((Scalar::U64, 1)),
            Kind::Handle(scalar) => Some((scalar, 1)),
            Kind::Unsized | Kind::Array(..) | Kind::Struct(_) => None,
        }
    }

    pub fn is_aggregate(&self) -> bool {
        matches!(self.kind, Kind::Array(..) | Kind::Struct(_))
    }

    /// Where its scalars lie, in order.
    pub fn runs(&self) -> Vec<Run> {
        let mut runs = Vec::new();
        self.add_runs(0, &mut runs);
        runs
    }

    fn add_runs(&self, offset: u64, runs: &mut Vec<Run>) {
        match &self.kind {
            _ if self.count == 0 => {}
            Kind::Array(element, length) => {
                (0..*length)
                    .for_each(|index| element.add_runs(offset + index * element.size, runs));
            }
            Kind::Struct(members) => {
                members.iter().for_each(|member| member.ty.add_runs(offset + member.offset, runs));
            }
            _ => runs.extend(self.shape().map(|(scalar, count)| Run { offset, scalar, count })),
        }
    }

    /// The type of each of its scalars.
    pub fn scalars(&self) -> impl Iterator<Item = Scalar> + use<> {
        self.runs().into_iter().flat_map(|run| std::iter::repeat_n(run.scalar, run.count.into()))
    }

    fn plain(kind: Kind, ty: ir::Type, types: &mut Types) -> Self {
        let ir = types.intern(ty);
        let count = types.values(ir).map_or(0, |(_, count)| count.into());
        Self { kind, ir, size: types.size(ir), align: types.align(ir), count, depth: 0 }
    }

    fn numbers(scalar: Scalar, count: u8, types: &mut Types) -> Self {
        Self::plain(Kind::Numbers(scalar, count), numbers(with_sign(scalar, true), count), types)
    }

    fn sampler(types: &mut Types) -> Self {
        Self::plain(Kind::Handle(Scalar::U32), ir::Type::Sampler, types)
    }
}

impl Unit<'_> {
    pub fn ty(&self, id: Id) -> Result<&Rc<Type>> {
        let ty = self.types.get(&id);
        let ty =
            ty.ok_or_else(|| error!("{} is not a type that is defined", self.listing.name(id)))?;
        ty.as_ref().map_err(Clone::clone)
    }

    /// Lays out the type that `inst` declares. `length` is that of an array.
    pub fn declare_type(&self, inst: &Instruction, length: u64, types: &mut Types) -> Result<Type> {
        let ty = match (inst.op, inst.operands) {
            (Op::TypeVoid | Op::TypeFunction | Op::TypeOpaque, _) => {
                Type::plain(Kind::Unsized, ir::Type::Void, types)
            }
            (Op::TypeBool, _) => Type::numbers(Scalar::Bool, 1, types),
            (Op::TypeInt, &[bits @ (8 | 16 | 32 | 64), _]) => {
                Type::numbers(Scalar::integer(bits / 8, false), 1, types)
            }
            (Op::TypeInt, &[bits, _]) => {
                return Err(error!("integers of {bits} bits are not supported"));
            }
            (Op::TypeFloat, [16]) => Type::numbers(Scalar::F16, 1, types),
            (Op::TypeFloat, [32]) => Type::numbers(Scalar::F32, 1, types),
            (Op::TypeFloat, [64]) => Type::numbers(Scalar::F64, 1, types),
            (Op::TypeVector, &[element, count @ 1..=16]) => match self.ty(element)?.kind {
                Kind::Numbers(scalar, 1) => Type::numbers(scalar, count as u8, types),
                _ => return Err(error!("only vectors of numbers and of `bool` are supported")),
            },
            (Op::TypePointer, &[class, to]) => self.pointer(class, to, types)?,
            (Op::TypeArray, &[element, _]) => array(self.sized(element)?, length, types),
            (Op::TypeStruct, members) => {
                let members = members.iter().map(|&id| self.sized(id)).collect::<Result<_>>()?;
                self.structure(inst.id, members, types)
            }
            (Op::TypeImage, _) => Type::plain(Kind::Handle(Scalar::U64), image(inst)?, types),
            (Op::TypeSampler, _) => Type::sampler(types),
            (Op::TypeSampledImage, &[image]) => {
                let members = vec![self.sized(image)?, Rc::new(Type::sampler(types))];
                self.structure(inst.id, members, types)
            }
            (Op::TypeEvent, _) => Type::plain(Kind::Handle(Scalar::U64), ir::Type::Event, types),
            (Op::TypeReserveId, _) => {
                Type::plain(Kind::Handle(Scalar::U64), ir::Type::Scalar(Scalar::U64), types)
            }
            (Op::TypePipe, &[access]) => {
                let ty = pipe(access, types)?;
                Type::plain(Kind::Handle(Scalar::U64), types[ty], types)
            }
            _ => return Err(error!("this {} is not supported", inst.name())),
        };
        ensure!(ty.depth <= MAX_DEPTH, "this type is nested past the limit of {MAX_DEPTH} levels");
        ensure!(ty.size <= MAX_SIZE, "this type is larger than the limit of 2^40 bytes");
        Ok(ty)
    }

    pub fn sized(&self, id: Id) -> Result<Rc<Type>> {
        let ty = self.ty(id)?;
        ensure!(!matches!(ty.kind, Kind::Unsized), "{} has no size", self.listing.name(id));
        Ok(ty.clone())
    }

    /// One that is declared before what it points to is shown as a pointer to `void`.
    fn pointer(&self, class: u32, to: Id, types: &mut Types) -> Result<Type> {
        let space = StorageClass::from_u32(class).and_then(space_of);
        let space = space.ok_or_else(|| error!("this storage class is not supported"))?;
        let pointee = self.ty(to).ok().filter(|it| it.depth < MAX_DEPTH);
        let shown = pointee.map_or_else(|| types.intern(ir::Type::Void), |it| it.ir);
        let ty = ir::Type::Pointer { to: shown, space, qualifiers: Qualifiers::NONE };
        let depth = pointee.map_or(0, |it| if it.is_aggregate() { 0 } else { it.depth + 1 });
        Ok(Type { depth, ..Type::plain(Kind::Pointer(space, to), ty, types) })
    }

    fn structure(&self, id: Id, parts: Vec<Rc<Type>>, types: &mut Types) -> Type {
        let is_packed = self.annotations.has(id, Decoration::CPacked);
        let (mut size, mut align, mut count, mut depth) = (0u64, 1, 0, 0);
        let (mut members, mut fields) = (Vec::new(), Vec::new());
        for (index, ty) in (0..).zip(parts) {
            let own_align = if is_packed { 1 } else { ty.align };
            let (offset, first) = (size.next_multiple_of(own_align), count);
            (size, count) = (offset + ty.size, count + ty.count);
            (align, depth) = (align.max(own_align), depth.max(ty.depth + 1));
            let name = self.annotations.member_names.get(&(id, index)).cloned();
            let name = name.unwrap_or_else(|| format!("m{index}"));
            fields.push(Field { name, ty: ty.ir, qualifiers: Qualifiers::NONE, offset });
            members.push(Member { ty, offset, first });
        }
        let size = size.next_multiple_of(align);
        let name = match self.annotations.names.get(&id) {
            Some(name) => name.replacen('.', " ", 1),
            None => format!("struct {}", self.listing.name(id)),
        };
        let record = Record { name, is_complete: true, fields, size, align, ..Record::default() };
        Type {
            kind: Kind::Struct(members),
            ir: add_record(types, record),
            size,
            align,
            count,
            depth,
        }
    }
}

fn array(element: Rc<Type>, length: u64, types: &mut Types) -> Type {
    Type {
        ir: types.intern(ir::Type::Array { element: element.ir, length: Some(length) }),
        size: element.size.saturating_mul(length),
        align: element.align,
        count: element.count.saturating_mul(length),
        depth: element.depth + 1,
        kind: Kind::Array(element, length),
    }
}

/// The type does not say what the packets are, so they are shown by their first byte.
fn pipe(access: u32, types: &mut Types) -> Result<TypeId> {
    let permission = match AccessQualifier::from_u32(access) {
        Some(AccessQualifier::ReadOnly) => Permission::ReadOnly,
        Some(AccessQualifier::WriteOnly) => Permission::WriteOnly,
        _ => return Err(error!("a pipe is either read or written")),
    };
    let packet = types.intern(ir::Type::Scalar(Scalar::U8));
    Ok(types.intern_pipe(ir::Pipe { packet, permission }))
}

fn image(inst: &Instruction) -> Result<ir::Type> {
    let [_, dimensions, depth, arrayed, multisampled] = [0, 1, 2, 3, 4].map(|it| inst.operands[it]);
    ensure!(multisampled == 0, "multisampled images are not supported");
    let kind = match (Dim::from_u32(dimensions), arrayed) {
        (Some(Dim::Dim2D), 0) if depth == 1 => ImageKind::D2Depth,
        (Some(Dim::Dim2D), _) if depth == 1 => ImageKind::D2ArrayDepth,
        (Some(Dim::Dim1D), 0) => ImageKind::D1,
        (Some(Dim::Dim1D), _) => ImageKind::D1Array,
        (Some(Dim::DimBuffer), 0) => ImageKind::D1Buffer,
        (Some(Dim::Dim2D), 0) => ImageKind::D2,
        (Some(Dim::Dim2D), _) => ImageKind::D2Array,
        (Some(Dim::Dim3D), 0) => ImageKind::D3,
        _ => return Err(error!("OpenCL has no image of these dimensions")),
    };
    let permission = match inst.operands.get(7).copied().and_then(AccessQualifier::from_u32) {
        Some(AccessQualifier::WriteOnly) => Permission::WriteOnly,
        Some(AccessQualifier::ReadWrite) => Permission::ReadWrite,
        Some(AccessQualifier::ReadOnly) | None => Permission::ReadOnly,
    };
    Ok(ir::Type::Image(kind, permission))
}
