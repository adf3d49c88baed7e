//! Addresses, subscripts and `sizeof`.

use oclemu_ir::{Scalar, Type, TypeId};
use oclemu_source::Span;
use oclemu_syntax::ast::{self, Argument, BinaryOp, Measure, UnaryOp};

use crate::check::Checker;
use crate::check::nodes::integer_of;
use crate::typed::{ExprId, ExprKind};

impl Checker<'_> {
    /// For a place that is read or written.
    pub(in crate::check) fn review_access(&mut self, place: ExprId) {
        self.review_subscripts(place, 0);
        if let ExprKind::Deref(pointer) = self.body[place].kind
            && self.bits(pointer) == Some(0)
            && matches!(self.kind(self.type_of(pointer)), Type::Pointer { qualifiers, .. } if !qualifiers.is_volatile)
        {
            let message = "this goes through a null pointer, so a compiler may drop it";
            self.warn_if_reached("null-dereference", self.span_of(place), message);
        }
    }

    pub(in crate::check) fn review_load(&mut self, place: ExprId) {
        let message = match (&self.body[place].kind, self.kind(self.type_of(place))) {
            _ if self.is_unevaluated => return,
            (_, Type::Atomic(_)) => "an atomic object must be read with `atomic_load`",
            (ExprKind::Element { .. } | ExprKind::Field { .. }, _) if self.is_static => {
                "an element or a member of another object is not a constant"
            }
            _ => return,
        };
        self.warn_of_refusal(self.span_of(place), message);
    }

    /// An address may be one past the end.
    pub(super) fn review_address(&mut self, place: ast::ExprId) {
        if let Some(facts) = self.facts(place) {
            self.review_subscripts(facts.typed, 1);
        }
    }

    fn review_subscripts(&mut self, mut place: ExprId, slack: u64) {
        while let ExprKind::Element { base, index, length: checked } = self.body[place].kind {
            let is_member = matches!(self.body[base].kind, ExprKind::Field { .. });
            if let Type::Array { length: Some(length @ 1..), .. } = self.kind(self.type_of(base))
                && (checked.is_some() || !is_member)
                && let Some(index) =
                    self.bits(index).map(|bits| integer_of(self.shape(index).0, bits))
                && !(0..(length + slack).into()).contains(&index)
            {
                let side = if index < 0 { "before the start" } else { "past the end" };
                let plural = if length == 1 { "" } else { "s" };
                let message =
                    format!("index {index} is {side} of an array of {length} element{plural}");
                self.warn_if_reached("array-bounds", self.span_of(place), message);
            }
            place = base;
        }
    }

    pub(in crate::check) fn review_returned(&mut self, value: ExprId) {
        if !matches!(self.kind(self.type_of(value)), Type::Pointer { .. }) {
            return;
        }
        let mut part = value;
        let variable = loop {
            part = match self.body[part].kind {
                ExprKind::Retype(inner) | ExprKind::AddressOf(inner) | ExprKind::Deref(inner) => {
                    inner
                }
                ExprKind::Offset { pointer: base, .. }
                | ExprKind::Element { base, .. }
                | ExprKind::Field { base, .. } => base,
                ExprKind::Variable(variable) => break &self.body.variables[variable.index()],
                _ => return,
            };
        };
        let message =
            format!("this returns the address of `{}`, which then no longer exists", variable.name);
        self.warn("return-stack-address", self.span_of(value), message);
    }

    pub(super) fn review_cast(&mut self, value: ast::ExprId, result: ExprId) {
        let Some(from) = self.type_at(value) else { return };
        let (to, span) = (self.type_of(result), self.span_of(result));
        let is_narrow = |ty| matches!(ty, Type::Scalar(it) if it != Scalar::Bool && it.bytes() < 8);
        let (code, problem) = match (self.kind(from), self.kind(to)) {
            (Type::Pointer { .. } | Type::Array { .. }, integer) if is_narrow(integer) => {
                ("pointer-to-int-cast", self.quote(to))
            }
            (integer, Type::Pointer { .. })
                if is_narrow(integer) && self.bits(result).is_none() =>
            {
                ("int-to-pointer-cast", self.quote(from))
            }
            _ => return,
        };
        self.warn(code, span, format!("{problem} is too small to hold a pointer"));
    }

    pub(super) fn review_pointer_conversion(&mut self, value: ExprId, to: TypeId) {
        let (ExprKind::AddressOf(place), span) = (&self.body[value].kind, self.span_of(value))
        else {
            return;
        };
        if self.kind(to) == Type::Scalar(Scalar::Bool)
            && matches!(self.body[*place].kind, ExprKind::Variable(_) | ExprKind::Global(_))
            && !self.is_in_macro_body(span)
        {
            self.warn("pointer-bool-conversion", span, "a variable's address is always true");
        }
    }

    /// For a pointer that is converted implicitly, even to its own type.
    pub(in crate::check) fn review_packed_address(&mut self, value: ExprId, to: TypeId) {
        if let ExprKind::AddressOf(place) = self.body[value].kind
            && let ExprKind::Field { base, .. } = self.body[place].kind
            && let Type::Pointer { to, qualifiers, .. } = self.kind(to)
            && self.ast.pragmas.packing.is_empty()
            && self.span_of(value) != self.span_of(place)
            && qualifiers.lowered_align.is_none()
            && self.types().align(self.type_of(base)) < self.types().align(to)
        {
            let message = "this member is packed, so the pointer may be misaligned";
            self.warn("address-of-packed-member", self.span_of(value), message);
        }
    }

    pub(super) fn review_sum(&mut self, [a, b]: [ast::ExprId; 2], span: Span) {
        if [a, b].iter().any(|&side| matches!(self.ast[side].kind, ast::ExprKind::String(_))) {
            let message = "this moves along the string, and appends nothing".into();
            self.warn_with_help(
                "string-plus-int",
                span,
                message,
                "write `&\"…\"[index]` if that is meant",
            );
        }
    }

    pub(super) fn review_sizeof(&mut self, operand: ast::ExprId) {
        let span = self.ast[operand].span;
        let is_array = |expr| matches!(self.kind_at(expr), Some(Type::Array { .. }));
        let (code, message) = match *self.bare(operand) {
            ast::ExprKind::Name(_) if self.is_array_parameter(operand) => {
                ("sizeof-array-argument", "this parameter is a pointer, so `sizeof` gives 8")
            }
            ast::ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, a, b)
                if is_array(a) != is_array(b) =>
            {
                ("sizeof-array-decay", "this is a pointer, so `sizeof` gives 8")
            }
            ast::ExprKind::Assign(..)
            | ast::ExprKind::Unary(UnaryOp::PreIncrement | UnaryOp::PostIncrement, _)
            | ast::ExprKind::Unary(UnaryOp::PreDecrement | UnaryOp::PostDecrement, _)
                if !self.starts_in_macro(operand) =>
            {
                ("unevaluated-expression", "`sizeof` does not evaluate this, so it changes nothing")
            }
            _ => return,
        };
        self.warn(code, span, message);
    }

    fn is_array_parameter(&self, expr: ast::ExprId) -> bool {
        let kind = self.facts(expr).map(|facts| &self.body[facts.typed].kind);
        matches!(kind, Some(ExprKind::Variable(it)) if self.flow.array_parameters.contains(it))
    }

    /// For a division, which may be `sizeof array / sizeof element`.
    pub(super) fn review_element_count(&mut self, [whole, part]: [ast::ExprId; 2], span: Span) {
        let (&ast::ExprKind::Measure(Measure::Size, Argument::Expr(whole)), true) = (
            &self.ast[whole].kind,
            matches!(self.ast[part].kind, ast::ExprKind::Measure(Measure::Size, _)),
        ) else {
            return;
        };
        let is_size_of = |ty| self.integer_at(part) == Some(self.types().size(ty).into());
        let (code, message) = match self.kind_at(whole) {
            Some(Type::Pointer { to, .. })
                if is_size_of(to) && !matches!(self.kind(to), Type::Pointer { .. }) =>
            {
                ("sizeof-pointer-div", "this divides the size of a pointer, not of an array")
            }
            Some(Type::Array { element, .. })
                if !is_size_of(element)
                    && self.types().size(element) > 1
                    && !matches!(self.kind(element), Type::Array { .. }) =>
            {
                ("sizeof-array-div", "this does not divide by the size of the array's elements")
            }
            _ => return,
        };
        self.warn(code, span, message);
    }
}
