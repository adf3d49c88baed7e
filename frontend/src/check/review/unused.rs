//! Results that nothing uses.

use oclemu_syntax::ast::{self, BinaryOp, StmtKind, UnaryOp};

use super::is_comparison;
use crate::check::Checker;
use crate::typed::{ExprKind, VOID, deeper};

/// Built-ins that read something or branch, and still have no effect, by how their names start.
const READERS: &[&str] = &["distance", "get_", "length", "normalize", "read_image", "vload"];

impl Checker<'_> {
    /// For an expression whose value is dropped. `message` is for the plain case.
    pub(in crate::check) fn review_dropped(&mut self, expr: ast::ExprId, message: &str) {
        let Some(culprit) = self.idle_part(expr) else { return };
        let ast::Expr { ref kind, span } = self.ast[culprit];
        let must_be_used = self.facts(culprit).is_some_and(|facts| {
            matches!(self.body[facts.typed].kind, ExprKind::Call(it, _) if self.tables[it].traits.must_be_used)
        });
        let (code, message) = match *kind {
            _ if must_be_used => ("unused-result", "the result of this function must be used"),
            _ if self.is_in_macro_body(span) => return,
            ast::ExprKind::Binary(BinaryOp::Eq, ..) => {
                ("unused-comparison", "comparison result unused; `=` would assign")
            }
            ast::ExprKind::Binary(op, ..) if is_comparison(op) => {
                ("unused-comparison", "comparison result unused")
            }
            ast::ExprKind::Call(callee, _) if self.is_in_macro_body(self.ast[callee].span) => {
                return;
            }
            ast::ExprKind::Call(..) => {
                ("unused-value", "this call only gives a result, which is unused")
            }
            _ => ("unused-value", message),
        };
        self.warn_if_reached(code, span, message);
    }

    /// The part that works out a value for nothing.
    fn idle_part(&self, expr: ast::ExprId) -> Option<ast::ExprId> {
        use ast::ExprKind::*;
        let (expr, facts) = (self.unparenthesized(expr), self.facts(expr)?);
        let is_idle = |part| deeper(|| self.idle_part(part)).is_some();
        let is_idle = match self.ast[expr].kind {
            Binary(BinaryOp::Comma, _, last) => {
                // `(x = y, 0)` is the usual way to hide a result.
                let is_zero =
                    matches!(self.bare(last), Number(_)) && self.integer_at(last) == Some(0);
                return deeper(|| self.idle_part(last)).filter(|_| !is_zero);
            }
            Statements(_) if self.starts_in_macro(expr) => false,
            Statements(block) => {
                let StmtKind::Block { body, .. } = &self.ast[block].kind else { return None };
                let StmtKind::Expr(last) = self.ast[*body.last()?].kind else { return None };
                return deeper(|| self.idle_part(last));
            }
            Binary(BinaryOp::And | BinaryOp::Or, left, right) => is_idle(right) && is_idle(left),
            Conditional { then, otherwise, .. } => is_idle(otherwise) && then.is_none_or(is_idle),
            Unary(UnaryOp::PreIncrement | UnaryOp::PreDecrement, _)
            | Unary(UnaryOp::PostIncrement | UnaryOp::PostDecrement, _)
            | Assign(..)
            | Generic(..) => false,
            Call(callee, _) => self.only_gives_result(callee, facts.typed),
            Cast(..) => self.type_of(facts.typed) != VOID,
            _ => !facts.is_volatile,
        };
        is_idle.then_some(expr)
    }

    fn only_gives_result(&self, callee: ast::ExprId, call: crate::typed::ExprId) -> bool {
        let ast::ExprKind::Name(name) = *self.bare(callee) else { return false };
        let name = &self.names[name];
        match &self.body[call].kind {
            _ if self.type_of(call) == VOID || name.starts_with("as_") => false,
            &ExprKind::Call(function, _) => {
                let traits = self.tables[function].traits;
                traits.is_pure || traits.must_be_used
            }
            ExprKind::Builtin(builtin) => {
                builtin.call.is_pure() || READERS.iter().any(|start| name.starts_with(start))
            }
            _ => false,
        }
    }
}
