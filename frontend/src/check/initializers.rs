//! Initialisers, with designators and left-out braces (C99 6.7.8).

use oclemu_ir::{Scalar, Type, TypeId};
use oclemu_source::Span;
use oclemu_syntax::ast::{self, Designator, ListItem};

use super::conversions::Context;
use super::filling::Filling;
use super::{Checked, Checker};
use crate::typed::{ExprId, ExprKind, Initializer, deeper};

/// How many values the ranges and strings in all of a program's initialisers may come to.
const MOST_VALUES: u64 = 1 << 24;

/// An object within the one being initialised.
#[derive(Clone, Copy)]
struct Part {
    ty: TypeId,
    offset: u64,
}

/// An array, struct or union that is being filled.
struct Cursor {
    whole: Part,
    next: u64,
}

impl Checker<'_> {
    /// Also gives the type, which an array without a length now has.
    pub(super) fn initializer(
        &mut self,
        ty: TypeId,
        expr: ast::ExprId,
    ) -> Checked<(TypeId, Initializer)> {
        let (mut filling, span) = (Filling::default(), self.ast[expr].span);
        let (whole, kind) = (Part { ty, offset: 0 }, self.kind(ty));
        if !matches!(kind, Type::Array { .. }) {
            self.require_complete(ty, span, "this variable")?;
        }
        let length = match self.fill_whole(whole, expr, &mut filling)? {
            Some(length) => length,
            None if matches!(kind, Type::Array { .. }) => {
                return self.fail(span, "an array must be initialized with a list in braces");
            }
            None => {
                let value = self.value(expr)?;
                self.fill_value(whole, value, Context::Initializing, &mut filling).map(|()| 1)?
            }
        };
        let ty = match kind {
            Type::Array { element, length: None } => {
                self.array_type(element, Some(length), span)?
            }
            _ => ty,
        };
        Ok((ty, filling.finish()))
    }

    /// Fills a part from braces or a string, if `expr` is one, and gives the number of elements.
    fn fill_whole(
        &mut self,
        part: Part,
        expr: ast::ExprId,
        filling: &mut Filling,
    ) -> Checked<Option<u64>> {
        let ast::Expr { kind: ast::ExprKind::List(items), span } = &self.ast[expr] else {
            return self.fill_string(part, expr, filling);
        };
        if let [ListItem { designators, value }] = &items[..]
            && designators.is_empty()
            && let Some(length) = self.fill_string(part, *value, filling)?
        {
            return Ok(Some(length));
        }
        deeper(|| match self.kind(part.ty) {
            Type::Array { .. } | Type::Record(_) => self.fill_aggregate(part, items, filling),
            _ => self.fill_braced_value(part, items, *span, filling).map(|()| 1),
        })
        .map(Some)
    }

    fn fill_string(
        &mut self,
        part: Part,
        expr: ast::ExprId,
        filling: &mut Filling,
    ) -> Checked<Option<u64>> {
        let Type::Array { element, length } = self.kind(part.ty) else { return Ok(None) };
        let Type::Scalar(scalar @ (Scalar::I8 | Scalar::U8)) = self.kind(element) else {
            return Ok(None);
        };
        let Some(mut bytes) = self.string_bytes(expr).transpose()? else { return Ok(None) };
        let (span, length) = (self.ast[expr].span, length.unwrap_or(bytes.len() as u64 + 1));
        if bytes.len() as u64 > length {
            self.warn("excess-initializers", span, "this string is too long for its array");
        }
        self.spell_out(length.min(bytes.len() as u64), span)?;
        bytes.push(0);
        filling.clear(part.offset, length);
        filling.zero_first |= (bytes.len() as u64) < length;
        for (index, byte) in (0..length).zip(bytes) {
            filling.put(part.offset + index, self.constant(scalar, byte.into(), span));
        }
        Ok(Some(length))
    }

    fn fill_value(
        &mut self,
        part: Part,
        value: ExprId,
        context: Context,
        filling: &mut Filling,
    ) -> Checked<()> {
        let value = match self.kind(part.ty) {
            Type::Atomic(scalar) => {
                let plain = self.shaped(scalar, 1);
                let value = self.convert_implicitly(value, plain, context)?;
                self.retype(value, part.ty)
            }
            _ => self.convert_implicitly(value, part.ty, context)?,
        };
        if filling.has_value(part.offset) {
            self.warn(
                "initializer-overrides",
                self.span_of(value),
                "this replaces an earlier initializer",
            );
        }
        filling.put(part.offset, value);
        Ok(())
    }

    /// Braces around a scalar, or around the components of a vector.
    fn fill_braced_value(
        &mut self,
        part: Part,
        items: &[ListItem],
        span: Span,
        filling: &mut Filling,
    ) -> Checked<()> {
        if items.iter().any(|item| !item.designators.is_empty()) {
            return self.fail(
                span,
                format!("{} cannot be initialized with designators", self.quote(part.ty)),
            );
        }
        let value = match (self.kind(part.ty), items) {
            (Type::Vector(scalar, count), []) => {
                let zero = self.constant(scalar, 0, span);
                self.splat(zero, count)
            }
            (_, []) => {
                self.warn_of_refusal(span, "the braces around a scalar cannot be empty");
                self.add(ExprKind::Const(0), part.ty, span)
            }
            (Type::Vector(..), _) => {
                let parts =
                    items.iter().map(|item| self.value(item.value)).collect::<Checked<_>>()?;
                self.vector_literal(part.ty, parts, span)?
            }
            (_, [first, rest @ ..]) => {
                rest.first().inspect(|excess| self.warn_of_excess(excess));
                if self.fill_whole(part, first.value, filling)?.is_some() {
                    self.warn(
                        "many-braces-around-scalar-init",
                        span,
                        "too many braces around a scalar",
                    );
                    return Ok(());
                }
                let value = self.value(first.value)?;
                return self.fill_value(part, value, Context::Listing, filling);
            }
        };
        filling.put(part.offset, value);
        Ok(())
    }

    fn warn_of_excess(&mut self, item: &ListItem) {
        self.warn(
            "excess-initializers",
            self.ast[item.value].span,
            "excess elements in initializer",
        );
    }

    fn fill_aggregate(
        &mut self,
        whole: Part,
        items: &[ListItem],
        filling: &mut Filling,
    ) -> Checked<u64> {
        filling.clear(whole.offset, self.types().size(whole.ty));
        // The outermost cursor is that of the braces, and the others those of braces left out.
        let mut cursors = vec![Cursor { whole, next: 0 }];
        let (mut length, mut has_warned) = (0, false);
        for item in items {
            let mut copies = 0;
            if item.designators.is_empty() {
                while cursors.len() > 1 && cursors.last().is_some_and(|it| self.is_full(it)) {
                    cursors.pop();
                }
                if cursors.len() == 1 && self.is_full(&cursors[0]) {
                    if !std::mem::replace(&mut has_warned, true) {
                        self.warn_of_excess(item);
                    }
                    continue;
                }
            } else {
                filling.zero_first = true;
                cursors.truncate(1);
                copies = self.designate(&mut cursors, item, filling)?;
            }
            let (depth, start) = (cursors.len() - 1, filling.step_count());
            self.fill_next(&mut cursors, item.value, filling)?;
            self.repeat_values(&mut cursors[depth], start, copies, item, filling)?;
            length = length.max(cursors[0].next);
        }
        let is_open =
            |it: &Cursor| matches!(self.kind(it.whole.ty), Type::Array { length: None, .. });
        filling.zero_first |= cursors.iter().any(|it| !self.is_full(it) && !is_open(it));
        Ok(length)
    }

    /// Gives an item to the next part, or to the first part within it that can take it.
    fn fill_next(
        &mut self,
        cursors: &mut Vec<Cursor>,
        expr: ast::ExprId,
        filling: &mut Filling,
    ) -> Checked<()> {
        let (mut checked, span) = (None, self.ast[expr].span);
        loop {
            let part = self.advance(cursors, span, filling)?;
            if self.fill_whole(part, expr, filling)?.is_some() {
                if self.arithmetic(part.ty).is_some() {
                    self.warn("braced-scalar-init", span, "these braces hold a scalar");
                }
                return Ok(());
            }
            if !matches!(self.kind(part.ty), Type::Array { .. }) {
                let value = *checked.insert(checked.map_or_else(|| self.value(expr), Ok)?);
                if !matches!(self.kind(part.ty), Type::Record(_)) || self.type_of(value) == part.ty
                {
                    return self.fill_value(part, value, Context::Listing, filling);
                }
            }
            cursors.push(Cursor { whole: part, next: 0 });
        }
    }

    fn is_full(&self, cursor: &Cursor) -> bool {
        match self.kind(cursor.whole.ty) {
            Type::Array { length, .. } => length.is_some_and(|length| cursor.next >= length),
            Type::Record(id) => cursor.next >= self.types().records[id.index()].fields.len() as u64,
            _ => true,
        }
    }

    /// Takes the next part from the innermost cursor.
    fn advance(
        &mut self,
        cursors: &mut [Cursor],
        span: Span,
        filling: &mut Filling,
    ) -> Checked<Part> {
        let Some(cursor) = cursors.last_mut().filter(|cursor| !self.is_full(cursor)) else {
            return self.fail(span, "there is no element here to initialize");
        };
        let (Part { ty, offset }, index) = (cursor.whole, cursor.next);
        cursor.next += 1;
        let part = match self.kind(ty) {
            Type::Array { element, .. } => {
                Part { ty: element, offset: offset + index * self.types().size(element) }
            }
            Type::Record(id) => {
                let record = &self.types().records[id.index()];
                let field = &record.fields[index as usize];
                if record.is_union {
                    cursor.next = u64::MAX;
                    filling.choose_member(offset, id, record.size, index);
                    filling.zero_first |= self.types().size(field.ty) < record.size;
                }
                Part { ty: field.ty, offset: offset + field.offset }
            }
            _ => unreachable!("any other cursor is full"),
        };
        self.require_complete(part.ty, span, "the member that this initializes").map(|()| part)
    }

    /// Points the cursors at what an item designates, and gives how many more parts its range covers.
    fn designate(
        &mut self,
        cursors: &mut Vec<Cursor>,
        item: &ListItem,
        filling: &mut Filling,
    ) -> Checked<u64> {
        let (span, mut copies) = (self.ast[item.value].span, 0);
        let mut is_first = true;
        for &designator in &item.designators {
            if copies > 0 {
                return self.unsupported(span, "a range is only supported as the last designator");
            }
            let mut enter = |this: &mut Self, cursors: &mut Vec<Cursor>| {
                if !std::mem::take(&mut is_first) {
                    let whole = this.advance(cursors, span, filling)?;
                    cursors.push(Cursor { whole, next: 0 });
                }
                Ok(cursors.len() - 1)
            };
            let mut top = enter(self, cursors)?;
            let ty = cursors[top].whole.ty;
            let (first, last) = match designator {
                Designator::Index(index) => (index, index),
                Designator::Range(first, last) => (first, last),
                Designator::Field(name) => {
                    for (step, (_, index)) in self.member_path(ty, name)?.into_iter().enumerate() {
                        if step > 0 {
                            top = enter(self, cursors)?;
                        }
                        cursors[top].next = index as u64;
                    }
                    continue;
                }
            };
            cursors[top].next = self.designated_index(ty, first)?;
            let further = self.designated_index(ty, last)?.checked_sub(cursors[top].next);
            copies =
                further.ok_or_else(|| self.error(self.ast[last].span, "this range is empty"))?;
        }
        Ok(copies)
    }

    fn designated_index(&mut self, array: TypeId, expr: ast::ExprId) -> Checked<u64> {
        let (index, span) = (self.integer_constant(expr)?, self.ast[expr].span);
        match (self.kind(array), u64::try_from(index)) {
            (Type::Array { element, length }, Ok(index))
                if length.is_none_or(|length| index < length) =>
            {
                self.array_type(element, Some(index.saturating_add(1)), span).map(|_| index)
            }
            _ => self.fail(span, format!("{} has no element {index}", self.quote(array))),
        }
    }

    /// Gives the values from step `start` on to the further elements of a range.
    fn repeat_values(
        &mut self,
        cursor: &mut Cursor,
        start: usize,
        copies: u64,
        item: &ListItem,
        filling: &mut Filling,
    ) -> Checked<()> {
        let (Type::Array { element, .. }, true) = (self.kind(cursor.whole.ty), copies > 0) else {
            return Ok(());
        };
        let each = (filling.step_count() - start).max(1) as u64;
        self.spell_out(copies.saturating_mul(each), self.ast[item.value].span)?;
        filling.repeat(start, copies, self.types().size(element));
        cursor.next += copies;
        Ok(())
    }

    /// Counts values that take memory, though the source has no token for each.
    fn spell_out(&mut self, values: u64, span: Span) -> Checked<()> {
        if values > MOST_VALUES - self.tables.spelt_out {
            let message = format!(
                "the ranges and strings in the program's initializers exceed the limit of \
                 {MOST_VALUES} values"
            );
            return self.fail(span, message);
        }
        self.tables.spelt_out += values;
        Ok(())
    }
}
