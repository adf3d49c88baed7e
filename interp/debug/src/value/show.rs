//! Values and types as text, in the manner of gdb.

use oclemu_ir::pipe::{self, Packets};
use oclemu_ir::{Scalar, Type, TypeId, Types, bits_from_bytes};

use super::TypedValue;
use crate::machine::View;
use crate::number::{self, UNSET};
use crate::protocol::{Format, Memory, Result};

/// gdb's `print elements` and `print repeats`.
const MAX_ELEMENTS: usize = 200;
const MIN_REPEATS: u64 = 10;
/// How much of an array is searched for repeats.
const MAX_BYTES: u64 = 1 << 20;

impl TypedValue {
    pub fn text(&self, view: &View, format: Format) -> Result<String> {
        let memory = self.read(view, MAX_BYTES)?;
        if let (Some(address), true) = (self.address(), memory.len() < self.size()) {
            self.at_end(view, address)?;
        }
        let mut writer =
            Writer { view, types: &self.types, memory: &memory, format, room: MAX_ELEMENTS };
        let text = writer.value(self.ty, 0);
        Ok(match self.kind() {
            _ if text == UNSET || format != Format::Natural => text,
            Type::Pointer { .. } => format!("({}) {text}", self.types.name(self.ty)),
            Type::Scalar(scalar @ (Scalar::I8 | Scalar::U8)) => {
                number::text(scalar, memory.bytes[0].into(), Format::Char)
            }
            _ => text,
        })
    }

    /// Checks that the last byte can be read too.
    fn at_end(&self, view: &View, address: u64) -> Result<()> {
        let last = address.saturating_add(self.size() - 1);
        let same = view.region(last).map(|region| region.start)
            == view.region(address).map(|region| region.start);
        if same && view.read(last, 1).len() == 1 {
            Ok(())
        } else {
            Err(super::inaccessible(view, last))
        }
    }
}

struct Writer<'a> {
    view: &'a View<'a>,
    types: &'a Types,
    memory: &'a Memory,
    format: Format,
    /// How many more elements of arrays may be written.
    room: usize,
}

impl Writer<'_> {
    fn value(&mut self, ty: TypeId, at: u64) -> String {
        match self.types[ty] {
            Type::Void => "void".into(),
            Type::Array { element, length } => self.array(element, length.unwrap_or(0), at),
            Type::Record(id) => {
                let fields = self.types.records[id.index()].fields.iter().map(|field| {
                    let value = self.value(field.ty, at + field.offset);
                    if field.name.is_empty() { value } else { format!("{} = {value}", field.name) }
                });
                braced(fields.collect())
            }
            Type::Vector(scalar, count) => {
                let offsets =
                    (0..count.into()).map(|index: u64| at + index * u64::from(scalar.bytes()));
                braced(offsets.map(|at| self.scalar(scalar, at, |_| None)).collect())
            }
            Type::Scalar(scalar) | Type::Atomic(scalar) => self.scalar(scalar, at, |_| None),
            Type::Enum(id) => {
                let definition = &self.types.enums[id.index()];
                self.scalar(definition.scalar, at, |bits| {
                    let value = definition.scalar.extend(bits);
                    definition
                        .constants
                        .iter()
                        .find(|constant| constant.1 == value)
                        .map(|c| c.0.clone())
                })
            }
            Type::Pointer { .. } => self.scalar(Scalar::U64, at, |bits| {
                self.pipe(ty, bits).or_else(|| Some(self.pointer(bits)))
            }),
            Type::Image(kind, _) => self.scalar(Scalar::U64, at, |bits| {
                let [x, y, z] = self.view.machine.image(bits)?.1.size;
                let depth = if z > 1 { format!("x{z}") } else { String::new() };
                Some(format!("<{} of {x}x{y}{depth} pixels>", kind.name()))
            }),
            Type::Sampler => {
                self.scalar(Scalar::U32, at, |bits| Some(format!("<sampler {bits:#x}>")))
            }
            Type::Event => self.scalar(Scalar::U64, at, |bits| Some(format!("<event {bits}>"))),
        }
    }

    /// `named` gives the natural text of a value that is more than a number.
    fn scalar(&self, scalar: Scalar, at: u64, named: impl FnOnce(u64) -> Option<String>) -> String {
        match self.bytes(at, scalar.bytes().into()) {
            None => "...".into(),
            Some((_, set)) if set.contains(&false) => UNSET.into(),
            Some((bytes, _)) => {
                let bits = bits_from_bytes(bytes);
                let name = (self.format == Format::Natural).then(|| named(bits)).flatten();
                name.unwrap_or_else(|| number::text(scalar, bits, self.format))
            }
        }
    }

    fn bytes(&self, at: u64, size: u64) -> Option<(&[u8], &[bool])> {
        let range = at as usize..at.checked_add(size)? as usize;
        self.memory.bytes.get(range.clone()).zip(self.memory.set.get(range))
    }

    fn pointer(&self, address: u64) -> String {
        let symbol = self.view.region(address).map(|region| {
            match address.wrapping_sub(region.start) as i64 {
                0 => format!(" <{}>", region.name),
                offset => format!(" <{}{offset:+}>", region.name),
            }
        });
        format!("{address:#x}{}", symbol.unwrap_or_default())
    }

    /// The packets that wait in a pipe, if this is one.
    fn pipe(&self, ty: TypeId, address: u64) -> Option<String> {
        let packet = self.types.pipe(ty)?.packet;
        let header = self.view.read(address, pipe::HEADER_BYTES as u64);
        let packets = Packets::of(&header.bytes, self.view.region(address)?.size)?;
        let (size, mut memory) = (self.types.size(packet), Memory::unset(0));
        for offset in packets.offsets().take((MAX_BYTES / size.max(1)) as usize) {
            let Memory { bytes, set } = self.view.read(address + offset, size);
            memory.bytes.extend(bytes);
            memory.set.extend(set);
        }
        let values = Writer { memory: &memory, ..*self }.array(packet, packets.count, 0);
        Some(format!("<{} of {} packets> {values}", packets.count, packets.capacity))
    }

    fn array(&mut self, element: TypeId, length: u64, at: u64) -> String {
        let size = self.types.size(element);
        let (mut texts, mut index) = (Vec::new(), 0);
        while index < length && self.room > 0 && at + index * size < self.memory.len() {
            let own = self.bytes(at + index * size, size);
            let is_same = |&next: &u64| match (own, self.bytes(at + next * size, size)) {
                (Some(a), Some(b)) => a.1 == b.1 && (a.0 == b.0 || !a.1.contains(&true)),
                _ => false,
            };
            let repeats = (index..length).take_while(is_same).count() as u64;
            let text = self.value(element, at + index * size);
            self.room = self.room.saturating_sub(1);
            if repeats >= MIN_REPEATS {
                texts.push(format!("{text} <repeats {repeats} times>"));
                index += repeats;
            } else {
                texts.push(text);
                index += 1;
            }
        }
        format!("{{{}{}}}", texts.join(", "), if index < length { "..." } else { "" })
    }
}

fn braced(parts: Vec<String>) -> String {
    format!("{{{}}}", parts.join(", "))
}

/// A type's name, with the members of the struct, union or enumeration that it is built on.
pub(crate) fn type_definition(types: &Types, ty: TypeId) -> String {
    let inner = |&ty: &TypeId| match types[ty] {
        Type::Pointer { to: inner, .. } | Type::Array { element: inner, .. } => Some(inner),
        _ => None,
    };
    let core = std::iter::successors(Some(ty), inner).last().unwrap_or(ty);
    let (name, core_name) = (types.name(ty), types.name(core));
    match name.rfind(&core_name) {
        Some(at) => format!(
            "{}{}{}",
            &name[..at],
            with_members(types, core, 0),
            &name[at + core_name.len()..]
        ),
        None => name,
    }
}

fn with_members(types: &Types, ty: TypeId, depth: usize) -> String {
    let tagged = |keyword: &str| {
        Some(types.name(ty)).filter(|name| name.starts_with(keyword)).unwrap_or(keyword.into())
    };
    match types[ty] {
        Type::Record(id) => {
            let (record, indent) = (&types.records[id.index()], "    ".repeat(depth));
            let member = |field: &oclemu_ir::Field| {
                let name = if field.name.is_empty() {
                    with_members(types, field.ty, depth + 1)
                } else {
                    types.name(field.ty)
                };
                let (base, lengths) = name.split_at(
                    name.find('[').filter(|_| !field.name.is_empty()).unwrap_or(name.len()),
                );
                let space = if base.ends_with('*') || field.name.is_empty() { "" } else { " " };
                format!("{indent}    {base}{space}{}{lengths};\n", field.name)
            };
            let members: String = record.fields.iter().map(member).collect();
            format!(
                "{} {{\n{members}{indent}}}",
                tagged(if record.is_union { "union" } else { "struct" })
            )
        }
        Type::Enum(id) => {
            let mut next = 0;
            let constants = types.enums[id.index()].constants.iter().map(|(name, value)| {
                let is_implied = std::mem::replace(&mut next, value.wrapping_add(1)) == *value;
                if is_implied { name.clone() } else { format!("{name} = {value}") }
            });
            format!("{} {}", tagged("enum"), braced(constants.collect()))
        }
        _ => types.name(ty),
    }
}
