//! Addresses, members and subscripts.

use oclemu_ir::{AddressSpace, Field, Qualifiers, RecordId, Scalar, Type, TypeId};
use oclemu_source::{Diagnostic, Span};
use oclemu_syntax::ast::{self, Designator, Name};

use super::expressions::{Object, Operand};
use super::scopes::suggest;
use super::{Checked, Checker};
use crate::typed::{ExprId, ExprKind};

/// The place of a value that had to be put in memory.
const TEMPORARY: Object = Object {
    space: AddressSpace::Private,
    qualifiers: Qualifiers::NONE,
    is_lvalue: false,
    value: None,
};

impl Checker<'_> {
    pub(super) fn dereference(&mut self, pointer: ExprId, span: Span) -> Checked<Operand> {
        let ty = self.type_of(pointer);
        let Type::Pointer { to, space, qualifiers } = self.kind(ty) else {
            return self
                .fail(span, format!("indirection requires a pointer, not {}", self.quote(ty)));
        };
        Ok(Operand::lvalue(self.add(ExprKind::Deref(pointer), to, span), space, qualifiers))
    }

    pub(super) fn address_of(&mut self, expr: ast::ExprId, span: Span) -> Checked<ExprId> {
        let Operand { id, object } = self.operand(expr)?;
        let ty = self.type_of(id);
        let Some(object) = object.filter(|object| object.is_lvalue) else {
            return self.fail(
                span,
                format!("cannot take the address of a value of type {}", self.quote(ty)),
            );
        };
        let is_lane = match self.body[id].kind {
            ExprKind::Element { base, .. } => {
                matches!(self.kind(self.type_of(base)), Type::Vector(..))
            }
            ref kind => matches!(kind, ExprKind::LanesOfPlace(..)),
        };
        if is_lane {
            return self.fail(span, "cannot take the address of a vector's component");
        }
        self.require_element(ty, span)?;
        let pointer = self.pointer_to(ty, object.space, object.qualifiers);
        Ok(self.add(ExprKind::AddressOf(id), pointer, span))
    }

    /// Applies the subscript or member access of `expr` to an operand.
    pub(super) fn postfix(
        &mut self,
        base: Operand,
        expr: ast::ExprId,
        span: Span,
    ) -> Checked<Operand> {
        match self.ast[expr].kind {
            ast::ExprKind::Index(_, index) => {
                let index = self.operand(index)?;
                let is_reversed = self.integer(self.type_of(base.id)).is_some();
                let (base, index) = if is_reversed { (index, base) } else { (base, index) };
                let index = self.load(index)?;
                self.subscript(base, index, span)
            }
            ast::ExprKind::Member { name, arrow: true, .. } => {
                let pointer = self.load(base)?;
                let ty = self.type_of(pointer);
                if !matches!(self.kind(ty), Type::Pointer { .. }) {
                    let message = format!("{} is not a pointer", self.quote(ty));
                    return self.fail_with_help(span, message, "use `.` instead of `->`");
                }
                let base = self.dereference(pointer, self.span_of(pointer))?;
                self.member(base, name, span)
            }
            ast::ExprKind::Member { name, .. } => self.member(base, name, span),
            _ => unreachable!("only subscripts and members come here"),
        }
    }

    fn subscript(&mut self, base: Operand, index: ExprId, span: Span) -> Checked<Operand> {
        let kind = self.kind(self.type_of(base.id));
        if !matches!(kind, Type::Array { .. } | Type::Vector(..) | Type::Pointer { .. }) {
            let ty = self.quote(self.type_of(base.id));
            return self.fail(span, format!("{ty} is not an array, a pointer or a vector"));
        }
        let index = self.require_integer(index, "a subscript").map(|index| self.promote(index))?;
        let (base, element, length) = match kind {
            Type::Array { element, length } => {
                (base, element, length.filter(|&it| self.is_bounded(base.id, it)))
            }
            Type::Vector(scalar, count) => {
                if let Some(lane) = self.bits(index).filter(|&lane| lane < count.into()) {
                    return Ok(self.pick_lanes(base, &[lane as u8], span));
                }
                (self.in_memory(base)?, self.shaped(scalar, 1), Some(count.into()))
            }
            _ => {
                let pointer = self.load(base)?;
                let pointer = self.offset(pointer, index, false, span)?;
                return self.dereference(pointer, span);
            }
        };
        let id = self.add(ExprKind::Element { base: base.id, index, length }, element, span);
        Ok(Operand { id, object: base.object })
    }

    /// Whether an array's own length has to be checked, since it is not a whole allocation. A last
    /// member of at most one element is the old way to write a flexible one.
    fn is_bounded(&self, array: ExprId, length: u64) -> bool {
        match self.body[array].kind {
            ExprKind::Variable(_) | ExprKind::Global(_) | ExprKind::Temporary(..) => false,
            ExprKind::Field { base, offset } if length <= 1 => {
                let Type::Record(id) = self.kind(self.type_of(base)) else { return true };
                self.types().records[id.index()].fields.iter().any(|field| field.offset > offset)
            }
            _ => true,
        }
    }

    /// A vector as a place whose lanes are in order.
    fn in_memory(&mut self, vector: Operand) -> Checked<Operand> {
        if vector.object.is_some()
            && !matches!(self.body[vector.id].kind, ExprKind::LanesOfPlace(..))
        {
            return Ok(vector);
        }
        let value = self.load(vector)?;
        Ok(Operand { id: self.spill(value).0, object: Some(TEMPORARY) })
    }

    fn member(&mut self, base: Operand, name: Name, span: Span) -> Checked<Operand> {
        let ty = self.type_of(base.id);
        match self.kind(ty) {
            Type::Vector(_, count) => return self.swizzle(base, count, name, span),
            Type::Pointer { .. } => {
                let message = format!("{} is a pointer", self.quote(ty));
                return self.fail_with_help(span, message, "use `->` instead of `.`");
            }
            _ => {}
        }
        let (mut id, mut object) = (base.id, base.object.unwrap_or(TEMPORARY));
        for (record, index) in self.member_path(ty, name)? {
            let Field { ty, qualifiers, offset, .. } = *self.field_at(record, index);
            object.qualifiers = object.qualifiers.union(qualifiers);
            id = self.add(ExprKind::Field { base: id, offset }, ty, span);
        }
        Ok(Operand { id, object: Some(object) })
    }

    pub(super) fn field_at(&self, record: RecordId, index: usize) -> &Field {
        &self.types().records[record.index()].fields[index]
    }

    /// The way to a member through any anonymous structs and unions.
    pub(super) fn member_path(
        &mut self,
        ty: TypeId,
        name: Name,
    ) -> Checked<Vec<(RecordId, usize)>> {
        let text = &self.names[name.symbol];
        let Type::Record(record) = self.kind(ty) else {
            let message = format!(
                "{} has no member `{text}`: it is not a struct, a union or a vector",
                self.quote(ty)
            );
            return self.fail(name.span, message);
        };
        self.require_complete(ty, name.span, "the object of this member")?;
        self.find_member(record, name).ok_or_else(|| {
            let error = Diagnostic::error(
                name.span,
                format!("no member named `{text}` in {}", self.quote(ty)),
            );
            self.report(suggest(error, text, self.member_names(record).iter().map(String::as_str)))
        })
    }

    fn find_member(&self, mut record: RecordId, name: Name) -> Option<Vec<(RecordId, usize)>> {
        let mut path = Vec::new();
        loop {
            let &(index, _) = self.tables.records.get(&record)?.members.get(&name.symbol)?;
            path.push((record, index));
            let field = self.field_at(record, index);
            match self.kind(field.ty) {
                Type::Record(inner) if field.name.is_empty() => record = inner,
                _ => return Some(path),
            }
        }
    }

    pub(super) fn offset_of(
        &mut self,
        ty: ast::TypeNameId,
        path: &[Designator],
        span: Span,
    ) -> Checked<ExprId> {
        let (mut ty, mut offset) = (self.type_name(ty)?.ty, 0_u64);
        for &designator in path {
            match (designator, self.kind(ty)) {
                (Designator::Field(name), _) => {
                    for (record, index) in self.member_path(ty, name)? {
                        let field = self.field_at(record, index);
                        (ty, offset) = (field.ty, offset.wrapping_add(field.offset));
                    }
                }
                (Designator::Index(index), Type::Array { element, .. }) => {
                    let bytes = (self.integer_constant(index)? as u64)
                        .wrapping_mul(self.types().size(element));
                    (ty, offset) = (element, offset.wrapping_add(bytes));
                }
                _ => {
                    return self
                        .fail(span, format!("{} cannot be subscripted here", self.quote(ty)));
                }
            }
        }
        Ok(self.constant(Scalar::U64, offset, span))
    }
}
