//! Warnings about code that builds, but is probably wrong.
//!
//! Each expression and statement is reviewed just after it has been checked, when both its syntax
//! and the types of its parts are known. A warning with clang's name must fire only where clang's
//! does, since `-Werror` makes it an error; the odd conditions on macros come from that.

mod comparisons;
mod constants;
mod declarations;
mod format;
mod long_long;
mod operators;
mod pointers;
mod reach;
mod statements;
mod unused;

use oclemu_ir::{Scalar, Type, TypeId};
use oclemu_preprocess::REFUSED_BY_DRIVERS;
use oclemu_source::{Diagnostic, Span};
use oclemu_syntax::ast::{self, BinaryOp, UnaryOp};
use rustc_hash::FxHashMap;

pub(super) use self::declarations::STORAGE_CLASSES;
use self::long_long::LongLongs;
pub(super) use self::reach::Pending;
use super::Checker;
use super::expressions::Operand;
use super::nodes::integer_of;
use crate::typed::{ExprId, ExprKind, deeper};

/// How many warnings of one kind a unit gives.
const MOST_ALIKE: usize = 100;
/// How far back to look for the syntax of a typed expression.
const SYNTAX_SEARCH: usize = 4096;

#[derive(Default)]
pub(super) struct Review {
    /// For each expression of the syntax tree, what checking made of it.
    facts: Vec<Option<Facts>>,
    latest: usize,
    counts: FxHashMap<Option<&'static str>, usize>,
    has_misplaced_half: bool,
    pub long_longs: LongLongs,
}

#[derive(Clone, Copy)]
struct Facts {
    /// Valid only within the function or declaration being checked.
    typed: ExprId,
    bits: Option<u64>,
    is_volatile: bool,
    is_assignable: bool,
    /// Set if clang gives it the type `long long`: how many bits its value can need.
    long_long_bits: Option<u8>,
}

fn is_comparison(op: BinaryOp) -> bool {
    use BinaryOp::*;
    matches!(op, Lt | Gt | Le | Ge | Eq | Ne)
}

impl Checker<'_> {
    pub(super) fn add_warning(&mut self, warning: Diagnostic) {
        let count = self.review.counts.entry(warning.code).or_default();
        *count += 1;
        if *count <= MOST_ALIKE && !self.has_given_up() {
            self.diagnostics.push(warning);
        }
    }

    pub(super) fn warn(&mut self, code: &'static str, span: Span, message: impl Into<String>) {
        self.add_warning(Diagnostic::warning(span, message).with_code(code));
    }

    fn warn_with_help(&mut self, code: &'static str, span: Span, message: String, help: &str) {
        self.add_warning(Diagnostic::warning(span, message).with_code(code).with_help(help));
    }

    /// For what we build and clang does not.
    pub(super) fn warn_of_refusal(&mut self, span: Span, message: impl Into<String>) {
        let warning = Diagnostic::warning(span, message).with_code(REFUSED_BY_DRIVERS);
        self.add_warning(warning.with_note("drivers built on clang refuse this"));
    }

    pub(super) fn review_expression(&mut self, expr: ast::ExprId, operand: Operand) {
        if self.is_fragment {
            return;
        }
        let object = operand.object;
        let facts = Facts {
            typed: operand.id,
            bits: self.bits(operand.id).or(object.and_then(|it| it.value)),
            is_volatile: object.is_some_and(|it| it.qualifiers.is_volatile),
            is_assignable: object.is_some_and(|it| it.is_lvalue && !it.qualifiers.is_const),
            long_long_bits: self.review_long_long(expr),
        };
        self.review.facts.resize(self.ast.exprs.len(), None);
        self.review.latest = expr.0 as usize;
        self.review.facts[self.review.latest] = Some(facts);

        let span = self.ast[expr].span;
        match self.ast[expr].kind {
            ast::ExprKind::Binary(op, left, right) => {
                self.review_operator(op, [left, right], span);
                self.review_arithmetic(op, operand.id);
                if is_comparison(op) {
                    self.review_comparison(op, [left, right], span);
                }
            }
            ast::ExprKind::Assign(None, place, value) => self.review_assignment(place, value),
            ast::ExprKind::Conditional { condition, .. } => self.review_choice(condition),
            ast::ExprKind::Call(callee, ref arguments) => {
                self.review_call(callee, arguments, operand.id);
            }
            ast::ExprKind::Cast(_, value) => self.review_cast(value, operand.id),
            ast::ExprKind::Measure(ast::Measure::Size, ast::Argument::Expr(value)) => {
                self.review_sizeof(value);
            }
            ast::ExprKind::Unary(UnaryOp::AddressOf, place) => self.review_address(place),
            _ => {}
        }
    }

    fn review_call(&mut self, callee: ast::ExprId, arguments: &[ast::ExprId], call: ExprId) {
        let ast::ExprKind::Name(name) = *self.bare(callee) else { return };
        let (name, span) = (&self.names[name], self.span_of(call));
        match self.body[call].kind {
            ExprKind::Call(function, _) => return self.review_callee(function, span),
            ExprKind::Builtin(_) if name.ends_with("printf") => self.review_printf(arguments, span),
            ExprKind::Builtin(_) | ExprKind::Const(_) => {}
            _ => return,
        }
        self.uses_intel_sub_groups |= name.starts_with("intel_sub_group_");
        self.review_finite_math(Some(name), call);
        self.review_long_long_call(name, arguments, span);
        if self.is_static && !self.is_unevaluated && !name.starts_with("__builtin_") {
            self.warn_of_refusal(span, format!("`{name}` does not give a constant"));
        }
        if name == "__builtin_abs"
            && let Some(ty) = self.scalar_of(arguments[0]).filter(|it| it.is_float())
        {
            let message = format!("this converts a `{}` to an integer; use `fabs`", ty.name());
            self.warn("absolute-value", span, message);
        }
    }
}

/// Questions about the syntax.
impl<'a> Checker<'a> {
    /// What an expression is within its parentheses.
    fn bare(&self, expr: ast::ExprId) -> &'a ast::ExprKind {
        &self.ast[self.unparenthesized(expr)].kind
    }

    fn facts(&self, expr: ast::ExprId) -> Option<Facts> {
        *self.review.facts.get(expr.0 as usize)?
    }

    /// Its type before any conversion.
    fn type_at(&self, expr: ast::ExprId) -> Option<TypeId> {
        Some(self.type_of(self.facts(expr)?.typed))
    }

    fn kind_at(&self, expr: ast::ExprId) -> Option<Type> {
        Some(self.kind(self.type_at(expr)?))
    }

    fn scalar_of(&self, expr: ast::ExprId) -> Option<Scalar> {
        self.arithmetic(self.type_at(expr)?)
    }

    fn integer_at(&self, expr: ast::ExprId) -> Option<i128> {
        Some(integer_of(self.integer(self.type_at(expr)?)?, self.facts(expr)?.bits?))
    }

    /// The expression that was written for a typed one that has just been made.
    fn syntax_of(&self, value: ExprId) -> Option<ast::ExprId> {
        let mut recent = (0..=self.review.latest).rev().take(SYNTAX_SEARCH);
        let span = self.span_of(value);
        let found =
            recent.find(|&index| self.ast.exprs.get(index).is_some_and(|it| it.span == span));
        found.map(|index| ast::ExprId(index as u32))
    }

    /// Whether a constant is one by the rules of C, which a `const` variable is not.
    fn is_strictly_constant(&self, expr: ast::ExprId) -> bool {
        use ast::ExprKind::*;
        deeper(|| match self.ast[expr].kind {
            Number(_) | Char(_) | Measure(..) => true,
            Name(_) => self.facts(expr).is_some_and(|it| self.bits(it.typed).is_some()),
            Paren(inner) | Unary(_, inner) | Cast(_, inner) => self.is_strictly_constant(inner),
            Binary(_, left, right) => {
                self.is_strictly_constant(left) && self.is_strictly_constant(right)
            }
            _ => false,
        })
    }

    /// Whether it can only be 0 or 1.
    fn is_boolean(&self, expr: ast::ExprId) -> bool {
        use ast::ExprKind::*;
        let both = |a, b| deeper(|| self.is_boolean(b) && self.is_boolean(a));
        match (self.scalar_of(expr), self.bare(expr)) {
            (None, _) => false,
            (Some(Scalar::Bool), _) | (_, Unary(UnaryOp::Not, _)) => true,
            (_, &Binary(BinaryOp::BitAnd | BinaryOp::BitOr | BinaryOp::BitXor, a, b)) => both(a, b),
            (_, &Binary(op, ..)) => is_comparison(op) || matches!(op, BinaryOp::And | BinaryOp::Or),
            (_, &Conditional { then: Some(then), otherwise, .. }) => both(then, otherwise),
            _ => false,
        }
    }

    /// Whether the token at a position came out of a macro, from its body or its arguments.
    fn is_expanded(&self, position: u32) -> bool {
        let token = Span { start: position, end: position + 1 };
        self.sources.written(token) != token
    }

    fn starts_in_macro(&self, expr: ast::ExprId) -> bool {
        self.is_expanded(self.ast[expr].span.start)
    }

    /// Whether the operator between two operands may have come out of a macro.
    fn is_joined_by_macro(&self, [left, right]: [ast::ExprId; 2]) -> bool {
        self.is_expanded(self.ast[left].span.end - 1) && self.starts_in_macro(right)
    }

    fn is_in_macro_body(&self, span: Span) -> bool {
        !self.sources.macro_chain(span).is_empty()
    }

    /// The text that the user wrote between two pieces of syntax.
    fn text_between(&self, first: Span, second: Span) -> &'a str {
        let (start, end) = (self.sources.written(first).end, self.sources.written(second).start);
        if start < end { self.sources.snippet(Span { start, end }) } else { "" }
    }
}
