//! Typed values: what an expression gives, its parts, and its text.

mod evaluate;
mod printf;
mod show;

use std::sync::Arc;

use oclemu_ir::{AddressSpace, Scalar, Type, TypeId, Types, bits_from_bytes};

pub(crate) use evaluate::{Evaluated, Store, evaluate};
pub(crate) use printf::Message;
pub(crate) use show::type_definition;

use crate::machine::View;
use crate::protocol::{Error, Format, Memory, Result, Value};

/// The bytes of the largest struct or array that is written as a literal.
const MAX_LITERAL: u64 = 1024;

#[derive(Clone)]
pub(crate) struct TypedValue {
    pub types: Arc<Types>,
    pub ty: TypeId,
    pub home: Residence,
}

#[derive(Clone)]
pub(crate) enum Residence {
    At(u64),
    Held(Memory),
}

/// A member, component or element.
pub(crate) struct Part {
    pub name: String,
    /// What follows the whole's expression to give this part.
    pub suffix: String,
    pub datum: TypedValue,
}

impl Memory {
    pub(crate) fn unset(size: u64) -> Self {
        Self { bytes: vec![0; size as usize], set: vec![false; size as usize] }
    }

    pub(crate) fn len(&self) -> u64 {
        self.bytes.len() as u64
    }

    /// The bits of each whole number of `size` bytes, or nothing for one that is unset.
    pub fn numbers(&self, size: usize) -> impl Iterator<Item = Option<u64>> {
        let parts = self.bytes.chunks_exact(size).zip(self.set.chunks_exact(size));
        parts.map(|(bytes, set)| (!set.contains(&false)).then(|| bits_from_bytes(bytes)))
    }

    /// As much of a range as there is.
    pub(crate) fn part(&self, offset: u64, size: u64) -> Self {
        let range =
            offset.min(self.len()) as usize..offset.saturating_add(size).min(self.len()) as usize;
        Self { bytes: self.bytes[range.clone()].into(), set: self.set[range].into() }
    }

    /// Copies in those bytes of `other`, which starts at `offset`, that fall inside.
    pub(crate) fn overlay(&mut self, offset: i64, other: &Self) {
        let end = offset.saturating_add(other.len() as i64).min(self.len() as i64);
        for at in offset.max(0)..end {
            self.bytes[at as usize] = other.bytes[(at - offset) as usize];
            self.set[at as usize] = other.set[(at - offset) as usize];
        }
    }
}

pub(crate) fn inaccessible(view: &View, address: u64) -> Error {
    let detail = match view.region(address) {
        Some(region) if region.space == AddressSpace::Local && view.group.is_stand_in => {
            format!(": {} is local memory, which exists only while its group runs", region.name)
        }
        Some(region) => {
            let offset = address.wrapping_sub(region.start) as i64;
            format!(": that is byte {offset} of {}, which has {} bytes", region.name, region.size)
        }
        None => String::new(),
    };
    Error(format!("Cannot access memory at address {address:#x}{detail}"))
}

impl TypedValue {
    pub fn kind(&self) -> Type {
        self.types[self.ty]
    }

    pub fn size(&self) -> u64 {
        self.types.size(self.ty)
    }

    /// The type inside any arrays, and their lengths, outermost first.
    pub fn dimensions(&self) -> (TypeId, Vec<u64>) {
        let (mut ty, mut lengths) = (self.ty, Vec::new());
        while let Type::Array { element, length } = self.types[ty] {
            lengths.push(length.unwrap_or(0));
            ty = element;
        }
        (ty, lengths)
    }

    pub fn address(&self) -> Option<u64> {
        if let Residence::At(address) = self.home { Some(address) } else { None }
    }

    /// The first bytes, up to `limit`.
    pub fn read(&self, view: &View, limit: u64) -> Result<Memory> {
        let size = self.size().min(limit);
        match &self.home {
            Residence::Held(memory) => Ok(memory.part(0, size)),
            &Residence::At(address) => match view.read(address, size) {
                memory if memory.len() == size => Ok(memory),
                memory => Err(inaccessible(view, address.wrapping_add(memory.len()))),
            },
        }
    }

    /// The components of a number, pointer or vector; each is nothing if it is unset.
    pub fn components(&self, view: &View) -> Result<(Scalar, Vec<Option<u64>>)> {
        let no_number =
            || format!("A value of type {} is no number or vector.", self.types.name(self.ty));
        let (scalar, count) = self.types.values(self.ty).ok_or_else(no_number)?;
        let memory = self.read(view, u64::from(scalar.bytes()) * u64::from(count))?;
        Ok((scalar, memory.numbers(scalar.bytes() as usize).collect()))
    }

    /// The value of an integer or a pointer, if it is set.
    pub fn integer(&self, view: &View) -> Result<Option<i64>> {
        match self.components(view)? {
            (scalar, components) if !scalar.is_float() && components.len() == 1 => {
                Ok(components[0].map(|bits| scalar.extend(bits)))
            }
            _ => Err(Error(format!("A value of type {} is no integer.", self.types.name(self.ty)))),
        }
    }

    /// The array of `length` values of type `element` at an address.
    pub fn array(types: &Arc<Types>, element: TypeId, length: u64, address: u64) -> Self {
        let mut types = types.clone();
        let ty = Arc::make_mut(&mut types).intern(Type::Array { element, length: Some(length) });
        Self { types, ty, home: Residence::At(address) }
    }

    /// For a pointer, the array from its target to the end of that allocation.
    pub fn pointees(&self, view: &View) -> Option<Self> {
        let Type::Pointer { mut to, .. } = self.kind() else { return None };
        let mut types = self.types.clone();
        if types.size(to) == 0 {
            to = Arc::make_mut(&mut types).intern(Type::Scalar(Scalar::U8));
        }
        let address = self.integer(view).ok()?? as u64;
        let region = view.region(address)?;
        let left = region.size.checked_sub(address.wrapping_sub(region.start))?;
        Some(Self::array(&types, to, left / types.size(to), address))
    }

    fn at(&self, ty: TypeId, offset: u64) -> Self {
        let home = match &self.home {
            Residence::At(address) => Residence::At(address.wrapping_add(offset)),
            Residence::Held(memory) => Residence::Held(memory.part(offset, self.types.size(ty))),
        };
        Self { types: self.types.clone(), ty, home }
    }

    pub fn part_count(&self, view: &View) -> u64 {
        match self.kind() {
            Type::Vector(_, count) => count.into(),
            Type::Array { length, .. } => length.unwrap_or(0),
            Type::Record(_) => self.members().len() as u64,
            _ => self.pointees(view).map_or(0, |array| array.part_count(view)),
        }
    }

    pub fn parts(&self, view: &View, start: u64, count: u64) -> Vec<Part> {
        let range = start..start.saturating_add(count).min(self.part_count(view));
        match self.kind() {
            Type::Vector(scalar, length) => {
                let mut whole = self.clone();
                let ty = Arc::make_mut(&mut whole.types).intern(Type::Scalar(scalar));
                let component = |index: u64| {
                    let name = if length <= 4 {
                        "xyzw"[index as usize..][..1].into()
                    } else {
                        format!("s{index:x}")
                    };
                    Part {
                        suffix: format!(".{name}"),
                        name,
                        datum: whole.at(ty, index * u64::from(scalar.bytes())),
                    }
                };
                range.map(component).collect()
            }
            Type::Array { element, .. } => {
                let size = self.types.size(element);
                let part = |index: u64| Part {
                    name: format!("[{index}]"),
                    suffix: format!("[{index}]"),
                    datum: self.at(element, index.wrapping_mul(size)),
                };
                range.map(part).collect()
            }
            Type::Record(_) => {
                self.members().into_iter().skip(start as usize).take(range.count()).collect()
            }
            _ => self.pointees(view).map_or(Vec::new(), |array| array.parts(view, start, count)),
        }
    }

    /// Those of an anonymous member count as the record's own.
    fn members(&self) -> Vec<Part> {
        let Type::Record(id) = self.kind() else { return Vec::new() };
        let member = |field: &oclemu_ir::Field| match self.at(field.ty, field.offset) {
            datum if field.name.is_empty() => datum.members(),
            datum => {
                vec![Part { name: field.name.clone(), suffix: format!(".{}", field.name), datum }]
            }
        };
        self.types.records[id.index()].fields.iter().flat_map(member).collect()
    }

    /// Fails if the memory cannot be read.
    pub fn value(&self, view: &View, expression: String, format: Format) -> Result<Value> {
        let is_pointer = matches!(self.kind(), Type::Pointer { .. });
        let target =
            if is_pointer { self.integer(view)?.map(|bits| bits as u64) } else { self.address() };
        Ok(Value {
            text: self.text(view, format)?,
            type_name: self.types.name(self.ty),
            expression,
            children: self.part_count(view),
            indexed: is_pointer || matches!(self.kind(), Type::Array { .. }),
            address: target,
            assignable: self.address().is_some() && !matches!(self.kind(), Type::Array { .. }),
            literal: self.literal(view),
            memory_object: None,
        })
    }

    fn initializer(&self, view: &View) -> Option<String> {
        let is_listable = match self.kind() {
            Type::Array { .. } => self.size() <= MAX_LITERAL,
            Type::Record(id) => {
                let record = &self.types.records[id.index()];
                !record.is_union && record.fields.iter().all(|field| !field.name.is_empty())
            }
            _ => return self.types.values(self.ty).and_then(|_| self.literal(view)),
        };
        let parts = is_listable.then(|| self.parts(view, 0, MAX_LITERAL))?;
        let texts: Option<Vec<_>> = parts.iter().map(|part| part.datum.initializer(view)).collect();
        Some(format!("{{{}}}", texts?.join(", ")))
    }

    /// An expression that gives exactly these bits.
    fn literal(&self, view: &View) -> Option<String> {
        if self.types.values(self.ty).is_none() {
            let list = self.initializer(view).filter(|_| self.size() <= MAX_LITERAL)?;
            return Some(format!("({}){list}", self.types.name(self.ty)));
        }
        let (scalar, components) = self.components(view).ok()?;
        let component = |bits: Option<u64>| match (scalar, bits?) {
            (Scalar::F16 | Scalar::F32 | Scalar::F64, bits) => {
                let unsigned = scalar.unsigned().name();
                Some(format!("as_{}(({unsigned}){bits}ul)", scalar.name()))
            }
            (_, bits) => Some(format!("({}){bits}ul", scalar.name())),
        };
        let components = components.into_iter().map(component).collect::<Option<Vec<_>>>()?;
        match self.kind() {
            Type::Scalar(_) | Type::Enum(_) | Type::Atomic(_) => Some(components.concat()),
            Type::Vector(..) | Type::Pointer { .. } => {
                Some(format!("({})({})", self.types.name(self.ty), components.join(", ")))
            }
            _ => None,
        }
    }
}

/// The characters outside brackets and literals, with their offsets.
fn top_level(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut depth = 0;
    crate::text::unquoted(text).filter(move |&(_, c)| {
        depth += i32::from("([{".contains(c)) - i32::from(")]}".contains(c));
        depth == 0
    })
}

/// Splits `a[i]@n` at its `@`.
pub(crate) fn split_repeat(text: &str) -> (&str, Option<&str>) {
    let bare = text.trim().strip_prefix('(').and_then(|text| text.strip_suffix(')'));
    let is_wrapped = top_level(text.trim()).count() == 1;
    let text = bare.filter(|bare| is_wrapped && bare.contains('@')).unwrap_or(text);
    match top_level(text).find(|&(_, c)| c == '@') {
        Some((at, _)) => (&text[..at], Some(&text[at + 1..])),
        None => (text, None),
    }
}

/// The expression for a part of what `whole` gives.
pub(crate) fn part_expression(whole: &str, suffix: &str) -> String {
    let is_postfix = |text: &str| {
        !text.starts_with('(')
            && top_level(text).all(|(_, c)| c.is_alphanumeric() || "_.)]".contains(c))
    };
    match split_repeat(whole) {
        (first, Some(_)) => match first.strip_suffix("[0]").filter(|text| is_postfix(text)) {
            Some(pointer) => format!("{pointer}{suffix}"),
            None => format!("(&({first})){suffix}"),
        },
        _ if is_postfix(whole) => format!("{whole}{suffix}"),
        _ => format!("({whole}){suffix}"),
    }
}
