//! Pointers, loads and stores.

use oclemu_ir::{self as ir, Access, AddressSpace, InstKind, Scalar, Value, Values, VariableId};
use oclemu_source::Span;
use rspirv::spirv::{MemoryAccess, Op, StorageClass};

use super::{Known, Lowerer, Operand, one};
use crate::binary::{Id, Instruction};
use crate::error::{Result, ensure, error};
use crate::types::{Kind, Run, Type, space_of, with_sign};

/// The most subscripts that are checked for one access.
const MAX_SUBSCRIPTS: usize = 8;

/// What the instructions that made a pointer say of its target.
#[derive(Clone, Default)]
pub(super) struct Pointee<'a> {
    /// Its space, where that is known better than the pointer's type says.
    pub space: Option<AddressSpace>,
    /// The largest object that is known to start there.
    pub object: Option<&'a Type>,
    /// The variable that starts there.
    pub variable: Option<VariableId>,
    /// Whether it was reached through a pointer of another type.
    pub is_punned: bool,
    /// Whether it is a part of a struct or an array, whose own length bounds its subscripts.
    is_bounded: bool,
    subscripts: Vec<Subscript>,
}

/// A subscript to check with each access.
#[derive(Clone, Copy)]
struct Subscript {
    index: Value,
    ty: Scalar,
    length: u64,
    span: Span,
}

impl<'a> Pointee<'a> {
    pub fn whole(object: &'a Type, space: AddressSpace) -> Self {
        Self { space: Some(space), object: Some(object), ..Self::default() }
    }

    pub fn of_variable(object: &'a Type, variable: VariableId) -> Self {
        Self { variable: Some(variable), ..Self::whole(object, AddressSpace::Private) }
    }
}

/// A pointer that is about to be accessed.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub pointer: Value,
    pub space: AddressSpace,
    pub align: u64,
    /// Whether unset bytes may be carried along, as when a struct is copied.
    pub is_copy: bool,
}

impl Address {
    pub fn new(pointer: Value, space: AddressSpace, align: u64) -> Self {
        Self { pointer, space, align, is_copy: true }
    }
}

/// The alignment that memory operands give, and the operands after them.
pub(super) fn alignment(operands: &[u32]) -> (Option<u64>, &[u32]) {
    let Some((&mask, rest)) = operands.split_first() else { return (None, operands) };
    let flags = MemoryAccess::from_bits_truncate(mask);
    let plain =
        MemoryAccess::VOLATILE | MemoryAccess::NONTEMPORAL | MemoryAccess::NON_PRIVATE_POINTER;
    let align =
        rest.first().filter(|it| flags.contains(MemoryAccess::ALIGNED) && it.is_power_of_two());
    (
        align.map(|&it| it.into()),
        rest.get((flags - plain).bits().count_ones() as usize..).unwrap_or_default(),
    )
}

impl<'a> Lowerer<'a, '_> {
    pub(super) fn pointee_type(&self, pointer_type: Id) -> Result<&'a Type> {
        match self.ty(pointer_type)?.kind {
            Kind::Pointer(_, to) => self.ty(to),
            _ => Err(error!("{} is not a pointer type", self.unit.listing.name(pointer_type))),
        }
    }

    /// A pointer operand, with its space and the type that it points to.
    pub(super) fn pointer_operand(
        &mut self,
        inst: &Instruction,
        index: usize,
    ) -> Result<(Operand<'a>, AddressSpace, &'a Type)> {
        let operand = self.operand(inst, index)?;
        let Kind::Pointer(space, to) = operand.ty.kind else {
            return Err(self.wrong_type(inst, index));
        };
        let space = operand.pointee.space.unwrap_or(space);
        Ok((operand, space, self.ty(to)?))
    }

    /// Translates an instruction that makes a pointer from another, or copies a value.
    pub(super) fn pointer(&mut self, inst: &Instruction) -> Result<Option<(Values, Pointee<'a>)>> {
        use Op::*;
        Ok(Some(match inst.op {
            AccessChain | InBoundsAccessChain => self.access_chain(inst, false)?,
            PtrAccessChain | InBoundsPtrAccessChain => self.access_chain(inst, true)?,
            CopyObject | ExpectKHR | ArithmeticFenceEXT => {
                let Operand { values, pointee, .. } = self.operand(inst, 0)?;
                (values, pointee)
            }
            PtrCastToGeneric
            | GenericCastToPtr
            | PtrCastToCrossWorkgroupALTERA
            | CrossWorkgroupCastToPtrALTERA => {
                let (Operand { values, pointee, .. }, space, _) = self.pointer_operand(inst, 0)?;
                (
                    values,
                    Pointee {
                        space: Some(space).filter(|&it| it != AddressSpace::Generic),
                        ..pointee
                    },
                )
            }
            Bitcast if matches!(self.ty(inst.ty)?.kind, Kind::Pointer(..)) => {
                let Operand { ty, values, pointee } = self.operand(inst, 0)?;
                let Kind::Pointer(_, to) = ty.kind else { return Ok(None) };
                let object = pointee.object.or(self.ty(to).ok());
                (
                    values,
                    Pointee {
                        object,
                        is_punned: true,
                        is_bounded: false,
                        subscripts: Vec::new(),
                        ..pointee
                    },
                )
            }
            GenericCastToPtrExplicit => {
                let pointer = self.pointer_operand(inst, 0)?.0.values[0];
                let space = StorageClass::from_u32(inst.word(1)?).and_then(space_of);
                let is_inside = self.is_in_space(
                    pointer,
                    space.ok_or_else(|| error!("this storage class is not supported"))?,
                );
                let null = self.constant(Scalar::U64, 0);
                (
                    one(self.op(ir::Op::Select, Scalar::U64, &[is_inside, pointer, null])),
                    Pointee::default(),
                )
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn is_in_space(&mut self, pointer: Value, space: AddressSpace) -> Value {
        self.builder.emit(InstKind::IsInSpace(space), &[pointer], &[Scalar::Bool])[0]
    }

    fn access_chain(
        &mut self,
        inst: &Instruction,
        has_element: bool,
    ) -> Result<(Values, Pointee<'a>)> {
        let (base, _, mut ty) = self.pointer_operand(inst, 0)?;
        let (mut pointer, mut pointee) = (base.values[0], base.pointee);
        pointee.object = pointee.object.or(Some(ty));
        for position in 1..inst.operands.len() {
            let (index, index_type) = self.index(inst, position)?;
            let before = pointer;
            match &ty.kind {
                _ if position == 1 && has_element => {
                    pointer = self.offset(pointer, index, index_type, ty.size);
                    if pointer != before {
                        (pointee.is_bounded, pointee.subscripts) = (true, Vec::new());
                    }
                }
                Kind::Struct(members) => {
                    let number =
                        self.bits(index).map(|it| it as usize).filter(|&it| it < members.len());
                    let number =
                        number.ok_or_else(|| error!("this names no member of its struct"))?;
                    pointer = self.offset_bytes(pointer, members[number].offset);
                    ty = &members[number].ty;
                    // A last member of at most one element is the old way to write a flexible one.
                    pointee.is_bounded =
                        number + 1 < members.len() || !matches!(ty.kind, Kind::Array(_, ..=1));
                }
                Kind::Array(element, length) => {
                    let is_checked = pointee.is_bounded && self.optimised.is_none();
                    if is_checked
                        && self.bits(index).is_none_or(|it| it >= *length)
                        && pointee.subscripts.len() < MAX_SUBSCRIPTS
                    {
                        pointee.subscripts.push(Subscript {
                            index,
                            ty: index_type,
                            length: *length,
                            span: self.builder.span,
                        });
                    }
                    pointer = self.offset(pointer, index, index_type, element.size);
                    (ty, pointee.is_bounded) = (element, true);
                }
                &Kind::Numbers(scalar, 2..) if position + 1 == inst.operands.len() => {
                    pointer = self.offset(pointer, index, index_type, scalar.bytes().into());
                }
                _ => return Err(error!("this has more indices than its type has levels")),
            }
            if pointer != before {
                (pointee.object, pointee.variable) = (Some(ty), None);
            }
        }
        Ok((one(pointer), pointee))
    }

    /// An index is signed. One that was only widened is used as it was, which planning prefers.
    fn index(&mut self, inst: &Instruction, position: usize) -> Result<(Value, Scalar)> {
        let (scalar, values) = self.numbers(inst, position)?;
        if values.len() != 1 || scalar.is_float() || scalar == Scalar::Bool {
            return Err(self.wrong_type(inst, position));
        }
        Ok(self.widened.get(&values[0]).copied().unwrap_or((values[0], with_sign(scalar, true))))
    }

    pub(super) fn offset(&mut self, pointer: Value, index: Value, ty: Scalar, scale: u64) -> Value {
        match self.bits(index) {
            Some(bits) => self.offset_bytes(pointer, (ty.extend(bits) as u64).wrapping_mul(scale)),
            None => self.builder.offset(pointer, index, ty, scale as i64),
        }
    }

    pub(super) fn offset_bytes(&mut self, pointer: Value, bytes: u64) -> Value {
        let moved = self.builder.offset_bytes(pointer, bytes as i64);
        let known = self.known.get(&pointer).map(|known| match *known {
            Known::Bits(bits) => Known::Bits(bits.wrapping_add(bytes)),
            Known::Address(global, offset) => {
                Known::Address(global, offset.wrapping_add(bytes as i64))
            }
        });
        self.known.extend(known.map(|known| (moved, known)));
        moved
    }

    pub(super) fn check_subscripts(&mut self, pointee: &Pointee) {
        let access = self.builder.span;
        for &Subscript { index, ty, length, span } in &pointee.subscripts {
            self.builder.span = span;
            self.builder.emit(InstKind::CheckSubscript { index: ty, length }, &[index], &[]);
        }
        self.builder.span = access;
    }

    /// The first operand of a load or a store, which `memory_operands` are about.
    fn accessed(
        &mut self,
        inst: &Instruction,
        ty: &Type,
        memory_operands: usize,
    ) -> Result<Address> {
        let (operand, space, _) = self.pointer_operand(inst, 0)?;
        self.check_subscripts(&operand.pointee);
        let align = alignment(inst.rest(memory_operands)).0.map_or(ty.align, |it| it.min(ty.align));
        // An optimiser copies a small struct, padding and all, as one number.
        let is_copy = ty.count > 1
            || ty.is_aggregate()
            || self.optimised.is_some() && operand.pointee.is_punned;
        Ok(Address { pointer: operand.values[0], space, align, is_copy })
    }

    pub(super) fn load(&mut self, inst: &Instruction) -> Result<Values> {
        let ty = self.result_type(inst)?;
        let address = self.accessed(inst, ty, 1)?;
        Ok(self.load_value(&address, ty))
    }

    pub(super) fn store(&mut self, inst: &Instruction) -> Result<()> {
        let Operand { ty, mut values, .. } = self.operand(inst, 1)?;
        let address = self.accessed(inst, ty, 2)?;
        // Clang stores a vector of three as one of four, whose last element is undefined.
        if let (Kind::Numbers(scalar, 4), true) =
            (&ty.kind, values.last().is_some_and(|it| self.undefined.contains(it)))
        {
            values.pop();
            let (access, pointer) =
                self.access(&address, Run { offset: 0, scalar: *scalar, count: 3 });
            self.builder.store(access, pointer, &values);
        } else {
            self.store_value(&address, ty, &values);
        }
        Ok(())
    }

    pub(super) fn access(&mut self, address: &Address, run: Run) -> (Access, Value) {
        let natural = u64::from(run.scalar.bytes()) * u64::from(run.count.next_power_of_two());
        let align = 1 << (address.align | run.offset | natural).trailing_zeros();
        let access =
            Access { ty: run.scalar, space: address.space, align, aggregate: address.is_copy };
        (access, self.offset_bytes(address.pointer, run.offset))
    }

    pub(super) fn load_value(&mut self, address: &Address, ty: &Type) -> Values {
        let mut values = Values::new();
        for run in ty.runs() {
            let (access, pointer) = self.access(address, run);
            values.extend(self.builder.load(access, pointer, run.count));
        }
        values
    }

    pub(super) fn store_value(&mut self, address: &Address, ty: &Type, mut values: &[Value]) {
        for run in ty.runs() {
            let (access, pointer) = self.access(address, run);
            self.builder.store(access, pointer, &values[..run.count.into()]);
            values = &values[run.count.into()..];
        }
    }

    /// The address of a new variable without a name.
    pub(super) fn hidden(&mut self, ty: &Type) -> Result<Value> {
        ensure!(!matches!(ty.kind, Kind::Unsized), "this has a type that has no values");
        let variable = self.builder.hidden_variable(ty.ir, ty.align);
        Ok(self.builder.address(variable))
    }

    pub(super) fn load_hidden(&mut self, pointer: Value, ty: &Type) -> Values {
        self.load_value(&Address::new(pointer, AddressSpace::Private, ty.align), ty)
    }

    pub(super) fn store_hidden(&mut self, pointer: Value, ty: &Type, values: &[Value]) {
        self.store_value(&Address::new(pointer, AddressSpace::Private, ty.align), ty, values);
    }
}
