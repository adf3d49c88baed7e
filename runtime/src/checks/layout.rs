//! The scalars and the padding of a kernel's type.

use std::ops::Range;

use oclemu_ir::{Scalar, Type, TypeId, Types};

const LARGEST: u64 = 4096;
/// A member with one of these in its name is padding that the author has written out.
const SPARE_NAMES: [&str; 6] = ["pad", "unused", "reserved", "spare", "dummy", "align"];

pub struct Layout {
    pub name: String,
    pub size: usize,
    pub is_record: bool,
    /// In the order of their offsets.
    pub scalars: Vec<Member>,
}

pub struct Member {
    /// Such as `pos`; empty outside a struct.
    pub name: String,
    pub offset: usize,
    pub scalar: Scalar,
    pub is_spare: bool,
}

impl Member {
    pub fn bytes(&self) -> Range<usize> {
        self.offset..self.offset + self.scalar.bytes() as usize
    }
}

impl Layout {
    /// `None` for a type that is very large or has a union.
    pub fn of(types: &Types, ty: TypeId) -> Option<Self> {
        let size = Some(types.size(ty)).filter(|size| (1..=LARGEST).contains(size))? as usize;
        let is_record = matches!(types[ty], Type::Record(_));
        let mut layout = Self { name: types.name(ty), size, is_record, scalars: Vec::new() };
        layout.add(types, ty, 0, "")?;
        Some(layout)
    }

    fn add(&mut self, types: &Types, ty: TypeId, offset: usize, name: &str) -> Option<()> {
        match types[ty] {
            Type::Array { element, length } => {
                let stride = types.size(element) as usize;
                let mut offsets =
                    (0..length?.min(LARGEST) as usize).map(|index| offset + index * stride);
                offsets.try_for_each(|offset| self.add(types, element, offset, name))
            }
            Type::Record(id) => {
                let record = Some(&types.records[id.index()]).filter(|record| !record.is_union)?;
                record.fields.iter().try_for_each(|field| {
                    let name = if name.is_empty() {
                        field.name.clone()
                    } else {
                        format!("{name}.{}", field.name)
                    };
                    self.add(types, field.ty, offset + field.offset as usize, &name)
                })
            }
            _ => {
                let (scalar, count) = types.values(ty)?;
                let is_spare = SPARE_NAMES.iter().any(|it| name.to_lowercase().contains(it));
                let offsets =
                    (0..count).map(|lane| offset + usize::from(lane) * scalar.bytes() as usize);
                let member = |offset| Member { name: name.into(), offset, scalar, is_spare };
                self.scalars.extend(offsets.map(member));
                Some(())
            }
        }
    }

    /// The size of a host's struct with the same scalars, whose vectors are plain arrays.
    pub fn size_with_arrays(&self) -> usize {
        let sizes = || self.scalars.iter().map(|member| member.scalar.bytes() as usize);
        let end = sizes().fold(0, |end: usize, size| end.next_multiple_of(size) + size);
        end.next_multiple_of(sizes().max().unwrap_or(1))
    }
}
