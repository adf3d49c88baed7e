//! Addresses, loads and stores.

use oclemu_ir::{
    Access, AddressSpace, InstKind, Scalar, Type, TypeId, Value, Values, Variable, VariableId,
};
use oclemu_source::Span;

use super::Lowerer;
use crate::typed::{ABSENT_LANE, ExprId, ExprKind, Lanes, deeper};

/// An object in memory, or some lanes of one.
#[derive(Clone, Debug)]
pub(super) struct Lvalue {
    pub pointer: Value,
    pub space: AddressSpace,
    /// What the language promises of the pointer.
    pub align: u64,
    pub ty: TypeId,
    pub span: Span,
    in_aggregate: bool,
    lanes: Option<Lanes>,
    subscripts: Vec<Subscript>,
}

/// A subscript to check with each access.
#[derive(Clone, Copy, Debug)]
struct Subscript {
    index: Value,
    ty: Scalar,
    length: u64,
    array: Span,
}

impl Lvalue {
    pub fn new(pointer: Value, space: AddressSpace, align: u64, ty: TypeId, span: Span) -> Self {
        let subscripts = Vec::new();
        Self { pointer, space, align, ty, span, in_aggregate: false, lanes: None, subscripts }
    }

    pub fn at(self, span: Span) -> Self {
        Self { span, ..self }
    }

    pub fn as_part_of_aggregate(&self) -> Self {
        Self { in_aggregate: true, ..self.clone() }
    }
}

/// The alignment that is left after moving by any multiple of `step`.
fn align_after(align: u64, step: u64) -> u64 {
    1 << (align | step).trailing_zeros()
}

impl Lowerer<'_> {
    /// Evaluates an expression that is a place, or of a struct or union type.
    pub(super) fn place(&mut self, id: ExprId) -> Lvalue {
        deeper(|| self.place_unguarded(id)).at(self.body[id].span)
    }

    fn place_unguarded(&mut self, id: ExprId) -> Lvalue {
        let expr = &self.body[id];
        let (ty, span) = (expr.ty, expr.span);
        self.builder.span = span;
        match expr.kind {
            ExprKind::Variable(variable) => self.variable(variable, span),
            ExprKind::Global(id) => {
                let global = &self.tables.globals[id.index()];
                let pointer = self.builder.emit(InstKind::GlobalAddress(id), &[], &[Scalar::U64]);
                Lvalue::new(
                    pointer[0],
                    global.space,
                    global.align.min(self.types.align(ty)),
                    ty,
                    span,
                )
            }
            ExprKind::Deref(pointer) => {
                let Type::Pointer { space, qualifiers, .. } = self.types[self.body[pointer].ty]
                else {
                    unreachable!("only pointers are dereferenced")
                };
                let align = qualifiers.lowered_align.map_or(self.types.align(ty), u64::from);
                Lvalue::new(self.scalar(pointer), space, align, ty, span)
            }
            ExprKind::Field { base, offset } => {
                let base = self.place(base).at(span);
                self.part(&base, offset, ty)
            }
            ExprKind::Element { base, index, length } => {
                let array = self.place(base);
                let (index_type, _) = self.shape(self.body[index].ty);
                let index = self.scalar(index);
                let subscript =
                    |length| Subscript { index, ty: index_type, length, array: array.span };
                let subscript = length.map(subscript);
                let mut element = self.element(&array.at(span), (index, index_type), ty);
                element.subscripts.extend(subscript);
                element
            }
            ExprKind::LanesOfPlace(base, lanes) => {
                Lvalue { lanes: Some(lanes), ty, ..self.place(base) }
            }
            ExprKind::Temporary(variable, ref initializer) => {
                let place = self.variable(variable, span);
                self.initialize(&place, initializer);
                place
            }
            _ => self.record(id),
        }
    }

    pub(super) fn variable(&mut self, id: VariableId, span: Span) -> Lvalue {
        self.builder.span = span;
        let Variable { ty, space, align, .. } = self.body.variables[id.index()];
        let pointer = match self.own(id) {
            Some(own) => self.builder.emit(InstKind::VariableAddress(own), &[], &[Scalar::U64])[0],
            None => self.borrow(id),
        };
        Lvalue::new(pointer, space, align.min(self.types.align(ty)), ty, span)
    }

    pub(super) fn declare(&mut self, id: VariableId) {
        if let Some(own) = self.own(id) {
            self.builder.emit(InstKind::Declare(own), &[], &[]);
        }
    }

    /// The number that a variable of the body has in the function being made, if it is there.
    fn own(&self, id: VariableId) -> Option<VariableId> {
        id.index().checked_sub(self.outer.unwrap_or(0)).map(VariableId::new)
    }

    fn borrow(&mut self, id: VariableId) -> Value {
        if let Some(&(_, address)) = self.borrowed.iter().find(|(variable, _)| *variable == id) {
            return address;
        }
        let address = self.builder.new_value(Scalar::U64);
        self.borrowed.push((id, address));
        address
    }

    /// A new variable, which is unset from here on.
    pub(super) fn temporary(&mut self, ty: TypeId) -> Lvalue {
        let pointer = self.builder.temporary(ty, self.types);
        Lvalue::new(pointer, AddressSpace::Private, self.types.align(ty), ty, self.builder.span)
    }

    /// The object of type `ty` that starts `offset` bytes into another.
    pub(super) fn part(&mut self, whole: &Lvalue, offset: u64, ty: TypeId) -> Lvalue {
        self.builder.span = whole.span;
        let pointer = self.builder.offset_bytes(whole.pointer, offset as i64);
        let align = align_after(whole.align, offset).min(self.types.align(ty));
        Lvalue { pointer, align, ty, ..whole.clone() }
    }

    pub(super) fn element(&mut self, array: &Lvalue, index: (Value, Scalar), ty: TypeId) -> Lvalue {
        self.strided(array, index, self.types.size(ty), ty)
    }

    pub(super) fn strided(
        &mut self,
        array: &Lvalue,
        (index, index_type): (Value, Scalar),
        stride: u64,
        ty: TypeId,
    ) -> Lvalue {
        self.builder.span = array.span;
        let pointer = self.builder.offset(array.pointer, index, index_type, stride as i64);
        let align = align_after(array.align, stride).min(self.types.align(ty));
        Lvalue { pointer, align, ty, ..array.clone() }
    }

    /// The address of a place, or of the first lane that it picks.
    pub(super) fn first_address(&mut self, place: &Lvalue) -> Value {
        let lane = place.lanes.map_or(0, |lanes| lanes[0]);
        let size = self.types.values(place.ty).map_or(0, |(scalar, _)| scalar.bytes());
        self.builder.offset_bytes(place.pointer, i64::from(lane) * i64::from(size))
    }

    pub(super) fn check_subscripts(&mut self, place: &Lvalue) {
        for &Subscript { index, ty, length, array } in &place.subscripts {
            self.builder.span = array;
            self.builder.emit(InstKind::CheckSubscript { index: ty, length }, &[index], &[]);
        }
        self.builder.span = place.span;
    }

    /// Readies an access to scalars of type `ty` from the one numbered `first`.
    pub(super) fn access(&mut self, place: &Lvalue, ty: Scalar, first: u64) -> (Access, Value) {
        self.builder.span = place.span;
        let offset = first * u64::from(ty.bytes());
        let pointer = self.builder.offset_bytes(place.pointer, offset as i64);
        self.check_subscripts(place);
        let aggregate = place.in_aggregate || matches!(self.types[place.ty], Type::Vector(..));
        let align = align_after(place.align.min(self.types.align(place.ty)), offset) as u32;
        (Access { ty, space: place.space, align, aggregate }, pointer)
    }

    pub(super) fn load(&mut self, place: &Lvalue) -> Values {
        let (ty, count) = self.shape(place.ty);
        let Some(lanes) = place.lanes else {
            let (access, pointer) = self.access(place, ty, 0);
            return self.builder.load(access, pointer, count);
        };
        let mut values = Values::new();
        for run in runs(&lanes[..count.into()]) {
            if run[0] == ABSENT_LANE {
                values.push(self.builder.constant(ty, 0));
            } else {
                let (access, pointer) = self.access(place, ty, run[0].into());
                values.extend(self.builder.load(access, pointer, run.len() as u8));
            }
        }
        values
    }

    pub(super) fn store(&mut self, place: &Lvalue, values: &[Value]) {
        let (ty, _) = self.shape(place.ty);
        let lanes = place.lanes.unwrap_or(std::array::from_fn(|lane| lane as u8));
        let mut rest = values;
        for run in runs(&lanes[..values.len()]) {
            let values;
            (values, rest) = rest.split_at(run.len());
            if run[0] != ABSENT_LANE {
                let (access, pointer) = self.access(place, ty, run[0].into());
                self.builder.store(access, pointer, values);
            }
        }
    }
}

/// Splits lanes into stretches that lie side by side in memory.
fn runs(lanes: &[u8]) -> impl Iterator<Item = &[u8]> {
    lanes.chunk_by(|&a, &b| a.checked_add(1) == Some(b))
}
