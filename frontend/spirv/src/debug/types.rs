//! The source language's types, which give a debugger and messages the names and signs that
//! SPIR-V's own types lack.

use oclemu_ir::{
    AddressSpace, Enum, EnumId, Field, Qualifiers, Record, Scalar, Type, TypeId, Types,
};
use rspirv::spirv::StorageClass;
use rustc_hash::FxHashMap;

use super::{Debug, DebugOp, Entry, MAX_CHAIN};
use crate::annotations::DebugSet;
use crate::binary::Id;
use crate::link::{Output, Symbol, Unit};
use crate::types::{add_record, numbers, space_of};

const UNNAMED: &str = "(unnamed)";
/// Flags of members and pointers.
const STATIC_MEMBER: u32 = 0x200;
const REFERENCE: u32 = 0x800 | 0x1000;

/// The types that have been converted.
#[derive(Default)]
pub struct DebugTypes {
    known: FxHashMap<Symbol, Option<TypeId>>,
    /// Records whose members are still to be read.
    pending: FxHashMap<TypeId, Id>,
}

impl Output<'_> {
    /// The type to show for an object whose own type is `stored`: the declared one, if it fits.
    pub fn shown_type(
        &mut self,
        (unit, module): (usize, &Unit),
        declared: Id,
        stored: TypeId,
    ) -> TypeId {
        let Some(declared) = self.declared_type((unit, module), declared) else { return stored };
        let types = &mut *self.types;
        let shape = |ty| types.values(ty).map(|(scalar, count)| (scalar.bytes(), count));
        match (types[stored], types[declared]) {
            (Type::Pointer { space, .. }, Type::Pointer { to, qualifiers, .. }) => {
                types.intern(Type::Pointer { to, space, qualifiers })
            }
            (Type::Pointer { .. } | Type::Image(..) | Type::Sampler | Type::Event, _)
            | (_, Type::Pointer { .. }) => stored,
            _ if types.size(stored) == types.size(declared) && shape(stored) == shape(declared) => {
                declared
            }
            _ => stored,
        }
    }

    /// The type to show for a pointer that stands for the declared object, as one does for a class
    /// that is passed by value.
    pub fn shown_reference(
        &mut self,
        unit: (usize, &Unit),
        declared: Id,
        stored: TypeId,
    ) -> Option<TypeId> {
        let Type::Pointer { space, .. } = self.types[stored] else { return None };
        let to = self.declared_type(unit, declared)?;
        let qualifiers = Qualifiers { is_reference: true, ..Qualifiers::NONE };
        Some(self.types.intern(Type::Pointer { to, space, qualifiers }))
    }

    pub fn declared_type(&mut self, (unit, module): (usize, &Unit), id: Id) -> Option<TypeId> {
        let (types, state) = (&mut *self.types, &mut self.debug_types);
        let mut converter = Converter { debug: module.debug(), unit, types, state, depth: 0 };
        let ty = converter.convert(id);
        while let Some(&record) = converter.state.pending.keys().next() {
            converter.complete(record);
        }
        ty.filter(|&ty| self.types.size(ty) > 0)
    }
}

struct Converter<'a> {
    debug: Debug<'a>,
    unit: usize,
    types: &'a mut Types,
    state: &'a mut DebugTypes,
    depth: usize,
}

impl Converter<'_> {
    fn convert(&mut self, id: Id) -> Option<TypeId> {
        let symbol = Symbol { unit: self.unit, id };
        if let Some(&known) = self.state.known.get(&symbol) {
            return known;
        }
        let entry = self.debug.entry(id).filter(|_| self.depth < MAX_CHAIN)?;
        self.state.known.insert(symbol, None);
        self.depth += 1;
        let ty = self.convert_entry(id, entry);
        self.depth -= 1;
        self.state.known.insert(symbol, ty);
        ty
    }

    fn convert_entry(&mut self, id: Id, entry: Entry) -> Option<TypeId> {
        let ty = match entry.op {
            DebugOp::DebugTypeBasic => Type::Scalar(self.scalar(entry)?),
            DebugOp::DebugTypeQualifier | DebugOp::DebugTypeTemplate => {
                return self.convert(entry.id(0)?);
            }
            DebugOp::DebugTypedef => return self.typedef(entry),
            DebugOp::DebugTypePointer => self.pointer(entry)?,
            DebugOp::DebugTypeVector => {
                let element = self.convert(entry.id(0)?)?;
                let Type::Scalar(scalar) = self.types[element] else { return None };
                numbers(
                    scalar,
                    self.debug.number(entry, 1).filter(|it| (1..=16).contains(it))? as u8,
                )
            }
            DebugOp::DebugTypeArray => return self.array(entry),
            DebugOp::DebugTypeEnum => self.enumeration(entry)?,
            DebugOp::DebugTypeComposite => return self.record(id, entry),
            _ => return None,
        };
        Some(self.types.intern(ty))
    }

    /// An operand that counts bits.
    fn bytes(&self, entry: Entry, index: usize) -> Option<u64> {
        self.debug.constant(entry.id(index)?).filter(|bits| bits % 8 == 0).map(|bits| bits / 8)
    }

    fn scalar(&self, entry: Entry) -> Option<Scalar> {
        Some(match (self.debug.number(entry, 2)?, self.bytes(entry, 1)?) {
            (2, 1) => Scalar::Bool,
            (3, 2) => Scalar::F16,
            (3, 4) => Scalar::F32,
            (3, 8) => Scalar::F64,
            (encoding, bytes @ (1 | 2 | 4 | 8)) => {
                Scalar::integer(bytes as u32, matches!(encoding, 4 | 5))
            }
            _ => return None,
        })
    }

    fn typedef(&mut self, entry: Entry) -> Option<TypeId> {
        let ty = self.convert(entry.id(1)?)?;
        if let Type::Record(id) = self.types[ty]
            && self.types.records[id.index()].name == UNNAMED
        {
            self.types.records[id.index()].name = self.debug.string(entry, 0)?;
        }
        Some(ty)
    }

    fn pointer(&mut self, entry: Entry) -> Option<Type> {
        let qualifier =
            self.debug.entry(entry.id(0)?).filter(|it| it.op == DebugOp::DebugTypeQualifier);
        let is_const = qualifier.is_some_and(|it| self.debug.number(it, 1) == Some(0));
        let to = self.convert(entry.id(0)?).unwrap_or_else(|| self.types.intern(Type::Void));
        let space = self.debug.number(entry, 1).and_then(StorageClass::from_u32).and_then(space_of);
        // Compilers write `Function` for a pointer that has no address space in the source.
        let space =
            space.filter(|&it| it != AddressSpace::Private).unwrap_or(AddressSpace::Generic);
        let is_reference = self.debug.number(entry, 2).is_some_and(|flags| flags & REFERENCE != 0);
        Some(Type::Pointer {
            to,
            space,
            qualifiers: Qualifiers { is_const, is_reference, ..Qualifiers::NONE },
        })
    }

    /// Lengths are constants, or ranges that hold one. Lower bounds, which are zero, may follow.
    fn array(&mut self, entry: Entry) -> Option<TypeId> {
        let debug = self.debug;
        let length = |&id: &Id| debug.constant(id).filter(|&it| it > 0);
        let in_range = |&id: &Id| debug.binary.definition(id)?.rest(2).iter().find_map(length);
        let lengths =
            entry.operands.get(1..)?.iter().filter_map(|id| length(id).or_else(|| in_range(id)));
        let lengths: Vec<_> = lengths.take(8).collect();
        let element = self.convert(entry.id(0)?).filter(|_| !lengths.is_empty())?;
        let wrap = |element, &length: &u64| {
            self.types.intern(Type::Array { element, length: Some(length) })
        };
        Some(lengths.iter().rev().fold(element, wrap))
    }

    fn enumeration(&mut self, entry: Entry) -> Option<Type> {
        let bytes = self.bytes(entry, 6).filter(|it| matches!(it, 1 | 2 | 4 | 8))?;
        let underlying = self.convert(entry.id(1)?).and_then(|ty| self.types.values(ty));
        let scalar = Scalar::integer(bytes as u32, underlying.is_none_or(|(it, _)| it.is_signed()));
        let constant = |pair: &[Id]| {
            let value = scalar.extend(self.debug.constant(pair[0])? & scalar.mask());
            Some((self.debug.binary.string(pair[1])?, value))
        };
        let constants: Vec<_> =
            entry.operands.get(8..)?.chunks_exact(2).filter_map(constant).collect();
        if constants.is_empty() {
            return Some(Type::Scalar(scalar));
        }
        self.types.enums.push(Enum { name: self.name(entry)?, scalar, constants });
        Some(Type::Enum(EnumId::new(self.types.enums.len() - 1)))
    }

    fn name(&self, entry: Entry) -> Option<String> {
        Some(match self.debug.string(entry, 0)? {
            name if name.is_empty() => UNNAMED.into(),
            name => self.debug.qualifier(entry.id(5)?) + &crate::names::demangle(&name),
        })
    }

    fn record(&mut self, id: Id, entry: Entry) -> Option<TypeId> {
        let record = Record {
            name: self.name(entry)?,
            is_union: self.debug.number(entry, 1) == Some(2),
            size: self.bytes(entry, 7).unwrap_or(0),
            align: 1,
            ..Record::default()
        };
        let ty = add_record(self.types, record);
        self.state.pending.insert(ty, id);
        Some(ty)
    }

    /// Reads the members of a record, or of an array's elements. Returns false for one that is
    /// being read, and so would hold itself.
    fn complete(&mut self, ty: TypeId) -> bool {
        let record = match self.types[ty] {
            Type::Array { element, .. } => return self.complete(element),
            Type::Record(record) => record.index(),
            _ => return true,
        };
        if self.depth < MAX_CHAIN
            && let Some(id) = self.state.pending.remove(&ty)
        {
            let members =
                self.debug.entry(id).and_then(|it| it.operands.get(9..)).unwrap_or_default();
            let size = self.types.records[record].size;
            self.depth += 1;
            let fields: Vec<_> = members.iter().filter_map(|&it| self.field(it, size)).collect();
            self.depth -= 1;
            let aligns = fields.iter().map(|field| self.types.align(field.ty));
            let align = aligns.filter(|&align| size.is_multiple_of(align)).max().unwrap_or(1);
            let record = &mut self.types.records[record];
            (record.fields, record.align, record.is_complete) = (fields, align, true);
        }
        self.types.records[record].is_complete
    }

    /// A base class is an anonymous member. Bit-fields and empty classes are left out.
    fn field(&mut self, id: Id, record_size: u64) -> Option<Field> {
        let entry = self.debug.entry(id)?;
        let (name, ty, offset) = match entry.op {
            DebugOp::DebugTypeMember => {
                let first = if entry.set == DebugSet::OpenCl100 { 6 } else { 5 };
                self.debug.number(entry, first + 2).filter(|flags| flags & STATIC_MEMBER == 0)?;
                let ty = self.convert(entry.id(1)?)?;
                self.bytes(entry, first + 1).filter(|&size| size == self.types.size(ty))?;
                (self.debug.string(entry, 0)?, ty, self.bytes(entry, first)?)
            }
            DebugOp::DebugTypeInheritance => {
                let first = entry.operands.len().checked_sub(4)?;
                (String::new(), self.convert(entry.id(first)?)?, self.bytes(entry, first + 1)?)
            }
            _ => return None,
        };
        let fits = offset.saturating_add(self.types.size(ty)) <= record_size && self.complete(ty);
        let has_members = matches!(self.types[ty], Type::Record(id) if !self.types.records[id.index()].fields.is_empty());
        (fits && (has_members || !name.is_empty())).then_some(Field {
            name,
            ty,
            qualifiers: Qualifiers::NONE,
            offset,
        })
    }
}
