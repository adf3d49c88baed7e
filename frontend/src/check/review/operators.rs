//! Operators that were probably meant to be others, or to bind differently.

use oclemu_ir::{Scalar, Type};
use oclemu_source::Span;
use oclemu_syntax::ast::ExprKind::{Assign, Binary, Number, Paren, Unary};
use oclemu_syntax::ast::{self, BinaryOp, UnaryOp};

use super::is_comparison;
use crate::check::Checker;

const ADD_PARENTHESES: &str = "put parentheses around the part that is to come first";

fn is_bitwise(op: BinaryOp) -> bool {
    matches!(op, BinaryOp::BitAnd | BinaryOp::BitOr | BinaryOp::BitXor)
}

impl Checker<'_> {
    pub(super) fn review_operator(&mut self, op: BinaryOp, operands: [ast::ExprId; 2], span: Span) {
        match op {
            BinaryOp::Comma => {
                self.review_dropped(operands[0], "the left side of this comma has no effect");
            }
            BinaryOp::And | BinaryOp::Or => self.review_logical(op, operands),
            BinaryOp::Shl | BinaryOp::Shr => self.review_shift(op, operands),
            BinaryOp::Add => self.review_sum(operands, span),
            BinaryOp::Div => self.review_element_count(operands, span),
            _ if is_bitwise(op) => self.review_bitwise(op, operands, span),
            _ => {}
        }
        if is_comparison(op) || op == BinaryOp::BitAnd {
            self.review_negation(operands);
        }
    }

    /// The operator of an expression that is not in parentheses.
    fn open_operator(&self, expr: ast::ExprId) -> Option<BinaryOp> {
        if let Binary(op, ..) = self.ast[expr].kind { Some(op) } else { None }
    }

    fn warn_of_precedence(&mut self, code: &'static str, first: ast::ExprId, outer: &str) {
        let Some(inner) = self.open_operator(first) else { return };
        let message = format!("`{}` is evaluated before `{outer}`", inner.text());
        self.warn_with_help(code, self.ast[first].span, message, ADD_PARENTHESES);
    }

    fn review_bitwise(&mut self, op: BinaryOp, operands: [ast::ExprId; 2], span: Span) {
        let inner = operands.map(|operand| self.open_operator(operand));
        let compares = inner.map(|op| op.is_some_and(is_comparison));
        // `a == b & c == d` uses `&` for `&&` on purpose.
        if compares[0] != compares[1] && !inner.into_iter().flatten().any(is_bitwise) {
            self.warn_of_precedence("parentheses", operands[usize::from(compares[1])], op.text());
        }
        let decimal = |operand: ast::ExprId| match self.ast[operand].kind {
            Number(digits) if !self.starts_in_macro(operand) => {
                Some(&self.names[digits]).filter(|it| !it.starts_with('0'))?.parse::<u32>().ok()
            }
            _ => None,
        };
        if op == BinaryOp::BitXor
            && let [Some(base @ (2 | 10)), Some(power)] = operands.map(decimal)
        {
            let meant = if base == 2 { format!("1 << {power}") } else { format!("1e{power}") };
            let message =
                format!("`{base} ^ {power}` is {}; did you mean `{meant}`?", base ^ power);
            self.warn("xor-used-as-pow", span, message);
        }
    }

    fn review_shift(&mut self, op: BinaryOp, operands: [ast::ExprId; 2]) {
        for operand in operands {
            if matches!(self.open_operator(operand), Some(BinaryOp::Add | BinaryOp::Sub))
                && (op == BinaryOp::Shr || self.scalar_of(operands[0]).is_some())
            {
                self.warn_of_precedence("shift-op-parentheses", operand, op.text());
            }
        }
    }

    fn review_negation(&mut self, [left, right]: [ast::ExprId; 2]) {
        if let Unary(UnaryOp::Not, negated) = self.ast[left].kind
            && !self.is_boolean(right)
            && !self.is_boolean(negated)
        {
            let message = "this `!` applies to the left operand alone".into();
            let span = self.ast[left].span;
            self.warn_with_help("logical-not-parentheses", span, message, ADD_PARENTHESES);
        }
    }

    fn review_logical(&mut self, op: BinaryOp, operands @ [left, right]: [ast::ExprId; 2]) {
        let Some(value) = self.integer_at(right) else { return };
        let is_number =
            |expr| self.scalar_of(expr).is_some_and(|it| it != Scalar::Bool && !it.is_float());
        let is_from_macro = match self.ast[right].kind {
            Binary(_, a, b) => self.is_joined_by_macro([a, b]),
            _ => self.starts_in_macro(right),
        };
        let may_be_meant = matches!(value, 0 | 1) && is_from_macro;
        if is_number(left)
            && is_number(right)
            && !may_be_meant
            && !self.is_joined_by_macro(operands)
        {
            let (text, truth) = (op.text(), value != 0);
            let message = format!("this operand of `{text}` is always {truth}");
            let help = format!("`{}` would work on its bits", &text[..1]);
            self.warn_with_help("constant-logical-operand", self.ast[right].span, message, &help);
        }
    }

    /// The condition of `?:`.
    pub(super) fn review_choice(&mut self, condition: ast::ExprId) {
        use BinaryOp::*;
        let Binary(op, _, right) = self.ast[condition].kind else { return };
        let code = match op {
            Mul | Div | Rem | Add | Sub | Shl | Shr => "parentheses",
            BitAnd | BitOr => "bitwise-conditional-parentheses",
            _ => return,
        };
        let looks_boolean = match *self.bare(right) {
            Binary(op, ..) => is_comparison(op) || matches!(op, And | Or),
            Unary(UnaryOp::Not, _) => true,
            _ => matches!(
                self.kind_at(right),
                Some(Type::Scalar(Scalar::Bool) | Type::Pointer { .. })
            ),
        };
        if looks_boolean {
            self.warn_of_precedence(code, condition, "?:");
        }
    }

    pub(super) fn review_assignment(&mut self, place: ast::ExprId, value: ast::ExprId) {
        let Unary(UnaryOp::Plus | UnaryOp::Minus, operand) = self.ast[value].kind else { return };
        let between = self.text_between(self.ast[place].span, self.ast[operand].span);
        if let Some(sign) =
            ["+", "-"].iter().find(|sign| between.trim_start() == format!("={sign} "))
            && !self.starts_in_macro(value)
        {
            let message = format!("`={sign}` assigns; did you mean `{sign}=`?");
            self.warn("reversed-assignment", self.ast[value].span, message);
        }
    }

    /// The condition of `if` or of a loop.
    pub(in crate::check) fn review_condition(&mut self, expr: ast::ExprId) {
        let span = self.ast[expr].span;
        match (&self.ast[expr].kind, self.bare(expr)) {
            (Assign(None, ..), _) => {
                let message = "an assignment is used as a condition; `==` would compare";
                self.warn("parentheses", span, message);
            }
            (Assign(Some(BinaryOp::BitOr), ..), _) => {
                let message = "an assignment is used as a condition; `!=` would compare";
                self.warn("parentheses", span, message);
            }
            (Paren(_), &Binary(BinaryOp::Eq, left, _))
                if self.facts(left).is_some_and(|it| it.is_assignable && it.bits.is_none())
                    && !matches!(self.kind_at(left), Some(Type::Array { .. }))
                    && !self.starts_in_macro(expr) =>
            {
                let message = "these extra parentheses suggest `=`, but this compares";
                self.warn("parentheses-equality", span, message);
            }
            _ => {}
        }
    }
}
