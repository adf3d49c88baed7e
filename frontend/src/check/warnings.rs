//! Warnings about valid code that is probably wrong.
//!
//! Each is one that clang gives by default, so `-Werror` fails no program that clang builds.

use oclemu_ir::{Op, Scalar, Type, TypeId};
use oclemu_source::{Span, Symbol};
use oclemu_syntax::ast::{self, BinaryOp};
use rustc_hash::FxHashMap;

use super::Checker;
use super::nodes::integer_of;
use crate::typed::{ExprId, Label, Stmt, VOID};

/// A warning that only counts if the statement at this position can run.
pub(super) struct Pending {
    position: usize,
    span: Span,
    message: String,
}

impl Checker<'_> {
    fn warn_if_reached(&mut self, span: Span, message: String) {
        if !self.is_unevaluated && self.flow.is_in_plain_code() {
            self.flow.pending.push(Pending { position: self.body.stmts.len(), span, message });
        }
    }

    pub(super) fn review_extensions(&mut self) {
        for extension in &self.ast.extensions {
            let name = &self.names[extension.symbol];
            if name != "all" && !oclemu_builtins::EXTENSIONS.contains(&name) {
                self.warn(
                    extension.span,
                    format!("the extension `{name}` is not supported, so this is ignored"),
                );
            }
        }
    }

    /// Reading a source puts U+FFFD in place of bytes that are not UTF-8.
    pub(super) fn review_encoding(&mut self, literal: Symbol, span: Span) {
        if self.names[literal].contains(char::REPLACEMENT_CHARACTER) {
            let message = "bytes of this literal are not UTF-8, and become U+FFFD; \
                           save the file as UTF-8, or write them as in `\\xe9`";
            self.warn(span, message);
        }
    }

    pub(super) fn review_divisor(&mut self, op: Op, divisor: ExprId, span: Span) {
        let is_integer_zero = self.bits(divisor) == Some(0) && !self.shape(divisor).0.is_float();
        if matches!(op, Op::Div | Op::Rem) && is_integer_zero {
            self.warn_if_reached(span, "division by zero is undefined".into());
        }
    }

    pub(super) fn review_narrowing(&mut self, value: ExprId, to: TypeId) {
        let (Some(bits), Some(from), Some(target)) =
            (self.bits(value), self.integer(self.type_of(value)), self.integer(to))
        else {
            return;
        };
        let (number, span) = (integer_of(from, bits), i128::from(target.mask()) + 1);
        if target != Scalar::Bool && !(-span / 2..span).contains(&number) {
            let result = integer_of(target, bits & target.mask());
            let message =
                format!("converting {number} to {} changes its value to {result}", self.quote(to));
            self.warn_if_reached(self.span_of(value), message);
        }
    }

    /// An address may be one past the end, so this is for elements that are read or written.
    pub(super) fn review_access(&mut self, place: ExprId) {
        let crate::typed::ExprKind::Element { base, index, .. } = self.body[place].kind else {
            return;
        };
        if let Type::Array { length: Some(length @ 2..), .. } = self.kind(self.type_of(base))
            && let Some(index) = self.bits(index).map(|bits| integer_of(self.shape(index).0, bits))
            && !(0..length.into()).contains(&index)
        {
            let side = if index < 0 { "before the start" } else { "past the end" };
            let message = format!("index {index} is {side} of an array of {length} elements");
            self.warn_if_reached(self.span_of(place), message);
        }
    }

    pub(super) fn review_statement(&mut self, expr: ast::ExprId) {
        if let ast::ExprKind::Binary(BinaryOp::Eq, ..) = self.ast[expr].kind {
            self.warn_if_reached(
                self.ast[expr].span,
                "comparison result unused; `=` would assign".into(),
            );
        }
    }

    pub(super) fn review_condition(&mut self, expr: ast::ExprId) {
        if let ast::ExprKind::Assign(None, ..) = self.ast[expr].kind {
            self.warn(
                self.ast[expr].span,
                "an assignment is used as a condition; `==` would compare",
            );
        }
    }

    /// Gives the warnings that depend on the flow of a function that has been read to its end.
    pub(super) fn review_function(&mut self, returns: TypeId) {
        let needs_value = returns != VOID && !self.flow.may_not_end;
        if self.errors > 0 || (self.flow.pending.is_empty() && !needs_value) {
            return;
        }
        let reached = self.reached_positions();
        for Pending { position, span, message } in std::mem::take(&mut self.flow.pending) {
            if reached[position] {
                self.warn(span, message);
            }
        }
        if needs_value && reached[self.body.stmts.len()] {
            self.warn(self.body.close, "this function does not return a value on every path");
        }
    }

    /// For each statement, and for the end, whether control can get there.
    fn reached_positions(&self) -> Vec<bool> {
        let stmts = &self.body.stmts;
        let label = |(position, stmt): (usize, &Stmt)| match *stmt {
            Stmt::Label(label) => Some((label, position)),
            _ => None,
        };
        let positions: FxHashMap<Label, usize> =
            stmts.iter().enumerate().filter_map(label).collect();
        let (mut reached, mut pending) = (vec![false; stmts.len() + 1], vec![0]);
        while let Some(position) = pending.pop() {
            if std::mem::replace(&mut reached[position], true) {
                continue;
            }
            match stmts.get(position).and_then(|stmt| self.targets(stmt)) {
                Some(labels) => pending.extend(labels.iter().filter_map(|it| positions.get(it))),
                None => pending.push(stmts.len().min(position + 1)),
            }
        }
        reached
    }

    /// Where a statement goes, unless that is simply the next one.
    fn targets(&self, stmt: &Stmt) -> Option<Vec<Label>> {
        Some(match *stmt {
            Stmt::Goto(label, _) => vec![label],
            Stmt::Branch { condition, then, otherwise } => match self.bits(condition) {
                Some(bits) => vec![if bits == 0 { otherwise } else { then }],
                None => vec![then, otherwise],
            },
            Stmt::Switch { value, ref cases, default } => match self.bits(value) {
                Some(bits) => {
                    let value = integer_of(self.shape(value).0, bits);
                    let case = cases.iter().find(|case| (case.first..=case.last).contains(&value));
                    vec![case.map_or(default, |case| case.label)]
                }
                None => cases.iter().map(|case| case.label).chain([default]).collect(),
            },
            Stmt::Return(..) => Vec::new(),
            _ => return None,
        })
    }
}
