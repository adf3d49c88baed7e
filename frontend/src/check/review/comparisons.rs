//! Comparisons whose result is known before they run.

use std::cmp::Ordering;

use oclemu_ir::{Scalar, Type};
use oclemu_source::Span;
use oclemu_syntax::ast::{self, BinaryOp, UnaryOp};

use crate::check::Checker;
use crate::check::conversions::promoted;
use crate::check::nodes::{integer_of, range_of};

fn holds(op: BinaryOp, ordering: Ordering) -> bool {
    match op {
        BinaryOp::Lt => ordering.is_lt(),
        BinaryOp::Le => ordering.is_le(),
        BinaryOp::Gt => ordering.is_gt(),
        BinaryOp::Ge => ordering.is_ge(),
        BinaryOp::Eq => ordering.is_eq(),
        _ => ordering.is_ne(),
    }
}

impl Checker<'_> {
    pub(super) fn review_comparison(&mut self, op: BinaryOp, [a, b]: [ast::ExprId; 2], span: Span) {
        self.review_range(span, [a, b], |ordering| holds(op, ordering));
        self.review_range(span, [b, a], |ordering| holds(op, ordering.reverse()));
        self.review_names(op, [a, b], span);
        for [one, other] in [[a, b], [b, a]] {
            if matches!(self.bare(one), ast::ExprKind::String(_)) && !self.is_null_at(other) {
                let message = "this compares the address of a string, not its text";
                self.warn_if_reached("string-compare", span, message);
            }
            if matches!(op, BinaryOp::Eq | BinaryOp::Ne) {
                self.review_equality(op, [one, other], span);
            }
        }
        if let [Some(first), Some(second)] = [a, b].map(|it| self.type_at(it))
            && self.are_different_enums(first, second)
        {
            let (first, second) = (self.quote(first), self.quote(second));
            self.warn("enum-compare", span, format!("this compares {first} with {second}"));
        }
    }

    fn is_null_at(&self, expr: ast::ExprId) -> bool {
        self.facts(expr).is_some_and(|facts| self.is_null(facts.typed))
    }

    /// `result` is that of the comparison, given how the variable side compares with the constant.
    fn review_range(
        &mut self,
        span: Span,
        [variable, constant]: [ast::ExprId; 2],
        result: impl Fn(Ordering) -> bool,
    ) -> Option<()> {
        let value = self.integer_at(constant).filter(|_| self.integer_at(variable).is_none())?;
        let ty = self.integer(self.type_at(variable)?)?;
        let common = promoted(ty.max(self.scalar_of(constant)?));
        let is_boolean = self.is_boolean(variable);
        // A negative value that becomes unsigned leaves its range.
        (is_boolean || common.is_signed() || !ty.is_signed()).then_some(())?;
        let [low, high] = range_of(if is_boolean { Scalar::Bool } else { ty });
        let converted = integer_of(common, value as u64 & common.mask());
        let [at_low, at_high] = [low, high].map(|end| result(end.cmp(&converted)));
        let code = if !(low..=high).contains(&converted) {
            "tautological-constant-out-of-range-compare"
        } else if is_boolean && at_low == at_high && self.is_plain_number(constant) {
            "tautological-constant-compare"
        } else {
            return None;
        };
        self.is_strictly_constant(constant).then_some(())?;
        let what = if is_boolean { "a truth value".into() } else { format!("a `{}`", ty.name()) };
        self.warn_if_reached(
            code,
            span,
            format!("comparing {what} with {value} is always {at_low}"),
        );
        Some(())
    }

    fn is_plain_number(&self, expr: ast::ExprId) -> bool {
        matches!(self.bare(expr), ast::ExprKind::Number(_)) && !self.starts_in_macro(expr)
    }

    fn review_names(&mut self, op: BinaryOp, sides: [ast::ExprId; 2], span: Span) {
        let [&ast::ExprKind::Name(first), &ast::ExprKind::Name(second)] =
            sides.map(|it| self.bare(it))
        else {
            return;
        };
        let message = match sides.map(|side| self.kind_at(side)) {
            [Some(Type::Scalar(ty) | Type::Vector(ty, _)), _] if ty.is_float() => return,
            _ if first == second => {
                format!("comparing a variable with itself is always {}", holds(op, Ordering::Equal))
            }
            [Some(Type::Array { .. }), Some(Type::Array { .. })] => {
                "this compares the addresses of two arrays, not their elements".into()
            }
            _ => return,
        };
        if !sides.iter().any(|&side| self.starts_in_macro(side)) {
            self.warn_if_reached("tautological-compare", span, message);
        }
    }

    fn review_equality(&mut self, op: BinaryOp, [one, other]: [ast::ExprId; 2], span: Span) {
        let outcome = op == BinaryOp::Ne;
        if self.is_null_at(other)
            && self.is_address_of_variable(one)
            && !self.is_in_macro_body(span)
        {
            let message =
                format!("a variable's address is never null, so this is always {outcome}");
            self.warn("tautological-pointer-compare", span, message);
        }
        if matches!(self.bare(other), ast::ExprKind::Char(_))
            && self.is_null_at(other)
            && matches!(self.kind_at(one), Some(Type::Pointer { .. }))
        {
            let message = "this compares a pointer with a character; is a `*` missing?";
            self.warn("pointer-compare", span, message);
        }
        if [one, other].map(|it| self.scalar_of(it)) == [Some(Scalar::F32), Some(Scalar::F64)]
            && matches!(self.bare(other), ast::ExprKind::Number(_))
            && let Some(number) = self.facts(other).and_then(|it| it.bits).map(f64::from_bits)
            && f64::from(number as f32) != number
        {
            let message =
                format!("no `float` equals the `double` {number}, so this is always {outcome}");
            self.warn("literal-range", span, message);
        }
    }

    fn is_address_of_variable(&self, expr: ast::ExprId) -> bool {
        match *self.bare(expr) {
            ast::ExprKind::Name(_) => matches!(self.kind_at(expr), Some(Type::Array { .. })),
            ast::ExprKind::Unary(UnaryOp::AddressOf, place) => {
                matches!(self.bare(place), ast::ExprKind::Name(_))
            }
            _ => false,
        }
    }
}
