//! A type as the flat list of scalars that a user writes for it.

use std::sync::Arc;

use oclemu_ir::{Scalar, Type, TypeId, Types};

/// A larger type is taken as plain bytes.
const MAX_FLATTENED: u64 = 1 << 20;

/// What a parameter holds or points to.
#[derive(Clone, Debug)]
pub struct Element {
    /// In bytes; at least 1.
    pub size: u64,
    /// The scalar type, unless this is a struct or a union.
    pub scalar: Option<Scalar>,
    /// They follow one another without gaps, and repeat until they fill `size`.
    pub slots: Vec<Slot>,
}

#[derive(Clone, Debug)]
pub struct Slot {
    pub scalar: Scalar,
    /// The struct member that it is part of, if any.
    pub member: Arc<str>,
    /// Its index in a vector.
    pub lane: usize,
    /// Padding, or a pointer, for which no value can be made up.
    pub is_padding: bool,
}

impl Element {
    /// `count` scalars.
    pub fn plain(scalar: Scalar, count: u64) -> Self {
        let slots = vec![Slot { scalar, member: Arc::default(), lane: 0, is_padding: false }];
        Self { size: u64::from(scalar.bytes()) * count, scalar: Some(scalar), slots }
    }

    /// The type that a parameter points to, or else its own.
    pub fn of_parameter(ty: TypeId, types: &Types) -> Self {
        Self::of(if let Type::Pointer { to, .. } = types[ty] { to } else { ty }, types)
    }

    pub fn of(ty: TypeId, types: &Types) -> Self {
        let size = types.size(ty);
        if !(1..=MAX_FLATTENED).contains(&size) {
            return Self { scalar: None, ..Self::plain(Scalar::U8, size.max(1)) };
        }
        let mut flat = Flattener { types, slots: Vec::new(), end: 0 };
        flat.add(ty);
        flat.pad_to(size);
        let mut innermost = ty;
        while let Type::Array { element, .. } = types[innermost] {
            innermost = element;
        }
        Self { size, scalar: types.values(innermost).map(|(scalar, _)| scalar), slots: flat.slots }
    }

    /// The type to show it in, and how many of those it has.
    pub fn shown_as(&self) -> (Scalar, u64) {
        let scalar = self.scalar.filter(|&scalar| scalar != Scalar::Bool).unwrap_or(Scalar::U8);
        (scalar, self.size / u64::from(scalar.bytes()))
    }

    /// How many values a user writes for one element, padding included.
    pub fn values(&self) -> u64 {
        let covered: u64 = self.slots.iter().map(|slot| u64::from(slot.scalar.bytes())).sum();
        self.size / covered * self.slots.len() as u64
    }

    /// The byte at which each slot starts.
    pub fn offsets(&self) -> Vec<usize> {
        let sizes = self.slots.iter().map(|slot| slot.scalar.bytes() as usize);
        sizes.scan(0, |end, size| Some(std::mem::replace(end, *end + size))).collect()
    }

    /// The slots of any number of elements.
    pub fn cycle(&self) -> impl Iterator<Item = &Slot> {
        self.slots.iter().cycle()
    }
}

/// Appends the low bytes of `bits`.
#[inline]
pub fn push(bytes: &mut Vec<u8>, scalar: Scalar, bits: u64) {
    match scalar.bytes() {
        4 => bytes.extend((bits as u32).to_le_bytes()),
        size => bytes.extend(&bits.to_le_bytes()[..size as usize]),
    }
}

struct Flattener<'a> {
    types: &'a Types,
    slots: Vec<Slot>,
    end: u64,
}

impl Flattener<'_> {
    /// Walks with a stack of its own, as structs may nest to any depth.
    fn add(&mut self, ty: TypeId) {
        let types = self.types;
        let mut pending: Vec<(TypeId, u64, Arc<str>)> = vec![(ty, 0, Arc::default())];
        while let Some((ty, offset, member)) = pending.pop() {
            match types[ty] {
                _ if types.size(ty) == 0 => {}
                Type::Array { element, length } => {
                    let at =
                        |index| (element, offset + index * types.size(element), member.clone());
                    pending.extend((0..length.unwrap_or(0)).rev().map(at));
                }
                Type::Record(id) => {
                    let record = &types.records[id.index()];
                    let fields =
                        record.fields.iter().take(if record.is_union { 1 } else { usize::MAX });
                    pending.extend(
                        fields.rev().map(|f| (f.ty, offset + f.offset, f.name.as_str().into())),
                    );
                }
                other => {
                    let Some((scalar, lanes)) = types.values(ty) else { continue };
                    self.pad_to(offset);
                    let is_padding = matches!(other, Type::Pointer { .. });
                    for lane in 0..lanes.into() {
                        self.push(Slot { scalar, member: member.clone(), lane, is_padding });
                    }
                }
            }
        }
    }

    /// Padding counts in the type that precedes it, as a `float3` is four floats.
    fn pad_to(&mut self, offset: u64) {
        let gap = offset.saturating_sub(self.end);
        let before = self.slots.last().map(|slot| slot.scalar);
        let scalar = before.filter(|scalar| gap.is_multiple_of(scalar.bytes().into()));
        let scalar = scalar.unwrap_or(Scalar::U8);
        while self.end < offset {
            self.push(Slot { scalar, member: Arc::default(), lane: 0, is_padding: true });
        }
    }

    fn push(&mut self, slot: Slot) {
        self.end += u64::from(slot.scalar.bytes());
        self.slots.push(slot);
    }
}
