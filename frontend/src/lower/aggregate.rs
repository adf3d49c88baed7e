//! Copying, clearing and initialising structs, unions and arrays.
//!
//! The work goes member by member, so padding is never touched and the planner can keep small
//! objects in registers. A union goes as plain words.

use oclemu_ir::{AddressSpace, Op, Scalar, Terminator, Type, TypeId, Value};
use rustc_hash::FxHashMap;

use super::{Lowerer, Lvalue};
use crate::typed::{ExprId, ExprKind, Initializer, deeper, scalar_type};

/// The most scalars that one load or store takes.
const WIDEST_ACCESS: u64 = 16;
/// Arrays of more bytes are handled in a loop.
const UNROLLED_BYTES: u64 = 512;
/// After this many members, the rest of one copy goes as plain words.
const MEMBER_BUDGET: u32 = 4096;

/// A copy, or with no source a fill with zeros.
#[derive(Clone)]
struct Transfer {
    to: Lvalue,
    from: Option<Lvalue>,
}

impl Transfer {
    fn map(&self, mut narrow: impl FnMut(&Lvalue) -> Lvalue) -> Self {
        Self { to: narrow(&self.to), from: self.from.as_ref().map(narrow) }
    }
}

impl Lowerer<'_> {
    /// Evaluates an expression of any type into a place.
    pub(super) fn evaluate_into(&mut self, place: &Lvalue, value: ExprId) {
        if self.types.values(self.body[value].ty).is_some() {
            let values = self.value(value);
            self.store(place, &values);
        } else {
            let source = self.place(value);
            self.copy(place, &source);
        }
    }

    pub(super) fn initialize(&mut self, place: &Lvalue, initializer: &Initializer) {
        if initializer.zero_first {
            let fill = Transfer { to: place.as_part_of_aggregate(), from: None };
            self.transfer(&fill, &mut { MEMBER_BUDGET });
        }
        // The elements of a range share one expression, which is evaluated once, as in GCC.
        let (mut lanes, mut records) = (FxHashMap::default(), FxHashMap::default());
        let (types, body) = (self.types, self.body);
        let is_next = |&(offset, value): &(u64, ExprId), next: &(u64, ExprId)| {
            *next == (offset + types.size(body[value].ty), value)
        };
        for range in initializer.values.chunk_by(is_next) {
            if self.is_too_large() {
                return;
            }
            let (first, value) = range[0];
            let (ty, count) = (body[value].ty, range.len() as u64);
            let first = self.part(place, first, ty);
            if self.is_record(ty) {
                let source = records.entry(value).or_insert_with(|| self.place(value));
                self.for_each_element(&first, count, |this, part| this.copy(part, source));
            } else {
                let values = lanes.entry(value).or_insert_with(|| self.value(value));
                self.for_each_element(&first, count, |this, part| this.store(part, values));
            }
        }
    }

    /// Visits `count` consecutive elements, in a loop if they are many.
    fn for_each_element(&mut self, first: &Lvalue, count: u64, visit: impl Fn(&mut Self, &Lvalue)) {
        let size = self.types.size(first.ty);
        if count > 1 && size * count > UNROLLED_BYTES {
            return self.repeat(count, |this, index| {
                let element = this.element(first, (index, Scalar::U64), first.ty);
                visit(this, &element);
            });
        }
        for index in 0..count {
            let element = self.part(first, index * size, first.ty);
            visit(self, &element);
        }
    }

    /// Evaluates a struct or union that no lvalue names.
    pub(super) fn record(&mut self, id: ExprId) -> Lvalue {
        let expr = &self.body[id];
        match expr.kind {
            ExprKind::Assign { place, value } => {
                let source = self.place(value);
                let target = self.place(place);
                self.copy(&target, &source);
                source
            }
            ExprKind::Comma(first, second) => {
                self.effect(first);
                self.place(second)
            }
            ExprKind::Statements(ref stmts, Some(last)) => {
                self.statements(stmts);
                self.private_copy(last)
            }
            ExprKind::Conditional { condition, then, otherwise } => {
                let result = self.temporary(expr.ty);
                self.choose(Some(&result), condition, [then, otherwise]);
                result
            }
            ExprKind::Call(function, ref arguments) => {
                let result = self.temporary(expr.ty);
                self.call(function, Some(result.pointer), arguments, expr.span);
                result
            }
            ExprKind::Builtin(ref call) => {
                let (pointer, align) =
                    (self.builtin(call, expr.span)[0], self.types.align(expr.ty));
                Lvalue::new(pointer, AddressSpace::Private, align, expr.ty, expr.span)
            }
            _ => unreachable!("no other expression gives a struct or union"),
        }
    }

    /// The address of a struct or union to pass. One outside private memory is read here, so that
    /// a finding points at the argument.
    pub(super) fn record_argument(&mut self, id: ExprId) -> Value {
        let place = self.place(id);
        let is_whole = matches!(
            self.body[id].kind,
            ExprKind::Variable(_)
                | ExprKind::Temporary(..)
                | ExprKind::Call(..)
                | ExprKind::Builtin(_)
        );
        if is_whole && place.space == AddressSpace::Private {
            return place.pointer;
        }
        let copy = self.temporary(place.ty);
        self.copy(&copy, &place);
        copy.pointer
    }

    fn private_copy(&mut self, id: ExprId) -> Lvalue {
        let copy = self.temporary(self.body[id].ty);
        self.evaluate_into(&copy, id);
        copy
    }

    pub(super) fn copy(&mut self, to: &Lvalue, from: &Lvalue) {
        let copy = Transfer { to: to.clone(), from: Some(from.clone()) };
        self.transfer(&copy.map(Lvalue::as_part_of_aggregate), &mut { MEMBER_BUDGET });
    }

    fn transfer(&mut self, transfer: &Transfer, budget: &mut u32) {
        let (types, ty) = (self.types, transfer.to.ty);
        if types.size(ty) == 0 || self.is_too_large() {
            return;
        }
        *budget = budget.saturating_sub(1);
        match types[ty] {
            Type::Record(id) if !types.records[id.index()].is_union && *budget > 0 => {
                for field in &types.records[id.index()].fields {
                    let member = transfer.map(|place| self.part(place, field.offset, field.ty));
                    deeper(|| self.transfer(&member, budget));
                }
            }
            Type::Record(_) => {
                let word = Scalar::integer(types.align(ty).min(4) as u32, false);
                self.transfer_scalars(transfer, word, types.size(ty) / u64::from(word.bytes()));
            }
            Type::Array { element, length } => {
                self.transfer_array(transfer, element, length.unwrap_or(0), budget);
            }
            _ => {
                let (scalar, count) = self.shape(ty);
                self.transfer_run(transfer, scalar, 0, count);
            }
        }
    }

    fn transfer_array(&mut self, array: &Transfer, element: TypeId, length: u64, budget: &mut u32) {
        let size = self.types.size(element);
        match self.types.values(element) {
            Some((scalar, count)) if count != 3 => {
                self.transfer_scalars(array, scalar, length * u64::from(count));
            }
            _ if size * length <= UNROLLED_BYTES => {
                for index in 0..length {
                    let one = array.map(|place| self.part(place, index * size, element));
                    deeper(|| self.transfer(&one, budget));
                }
            }
            _ => self.repeat(length, |this, index| {
                let one = array.map(|place| this.element(place, (index, Scalar::U64), element));
                deeper(|| this.transfer(&one, budget));
            }),
        }
    }

    fn transfer_scalars(&mut self, transfer: &Transfer, scalar: Scalar, count: u64) {
        let mut first = 0;
        if count * u64::from(scalar.bytes()) > UNROLLED_BYTES {
            let stride = WIDEST_ACCESS * u64::from(scalar.bytes());
            self.repeat(count / WIDEST_ACCESS, |this, index| {
                let (index, ty) = ((index, Scalar::U64), scalar_type(scalar));
                let run = transfer.map(|place| this.strided(place, index, stride, ty));
                this.transfer_run(&run, scalar, 0, WIDEST_ACCESS as u8);
            });
            first = count - count % WIDEST_ACCESS;
        }
        for first in (first..count).step_by(WIDEST_ACCESS as usize) {
            self.transfer_run(transfer, scalar, first, (count - first).min(WIDEST_ACCESS) as u8);
        }
    }

    fn transfer_run(&mut self, transfer: &Transfer, scalar: Scalar, first: u64, count: u8) {
        let values = if let Some(from) = &transfer.from {
            let (access, pointer) = self.access(from, scalar, first);
            self.builder.load(access, pointer, count)
        } else {
            std::iter::repeat_n(self.builder.constant(scalar, 0), count.into()).collect()
        };
        let (access, pointer) = self.access(&transfer.to, scalar, first);
        self.builder.store(access, pointer, &values);
    }

    /// A loop that runs `count` times, which is at least once.
    fn repeat(&mut self, count: u64, round: impl FnOnce(&mut Self, Value)) {
        let counter = self.temporary(scalar_type(Scalar::U64));
        let [zero, one, count] = [0, 1, count].map(|bits| self.builder.constant(Scalar::U64, bits));
        self.store(&counter, &[zero]);
        let (again, done) = (self.builder.new_block(), self.builder.new_block());
        self.continue_in(again);
        let index = self.load(&counter)[0];
        round(self, index);
        let next = self.builder.op(Op::Add, Scalar::U64, &[index, one]);
        self.store(&counter, &[next]);
        let condition = self.builder.op(Op::Lt, Scalar::U64, &[next, count]);
        self.builder.terminate(Terminator::Branch { condition, then: again, otherwise: done });
        self.start(done);
    }
}
