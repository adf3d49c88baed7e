//! Warnings that depend on where control can go.

use oclemu_source::{Diagnostic, Span};
use rustc_hash::FxHashMap;

use crate::check::Checker;
use crate::check::nodes::integer_of;
use crate::typed::{ExprKind, FunctionRef, Label, Stmt, VOID};

/// A warning that only counts if the statement at this position can run.
pub(in crate::check) struct Pending {
    position: usize,
    warning: Diagnostic,
}

impl Checker<'_> {
    pub(in crate::check) fn warn_if_reached(
        &mut self,
        code: &'static str,
        span: Span,
        message: impl Into<String>,
    ) {
        match self.flow.function {
            _ if self.is_unevaluated => {}
            None => self.warn(code, span, message),
            Some(_) if self.flow.is_in_plain_code() => {
                let warning = Diagnostic::warning(span, message).with_code(code);
                self.flow.pending.push(Pending { position: self.body.stmts.len(), warning });
            }
            Some(_) => {}
        }
    }

    /// For a function that has been read to its end.
    pub(in crate::check) fn review_function(&mut self, function: FunctionRef) {
        let function = &self.tables[function];
        let never_returns = function.traits.never_returns;
        let must_not_end = (function.returns != VOID || never_returns) && !self.flow.may_not_end;
        if self.errors > 0 || (self.flow.pending.is_empty() && !must_not_end) {
            return;
        }
        let reached = self.reached_positions();
        for Pending { position, warning } in std::mem::take(&mut self.flow.pending) {
            if reached[position] {
                self.add_warning(warning);
            }
        }
        if must_not_end && reached[self.body.stmts.len()] {
            let (code, message) = match never_returns {
                true => ("invalid-noreturn", "this function is `noreturn`, but it returns"),
                false => ("return-type", "this function does not return a value on every path"),
            };
            self.warn(code, self.body.close, message);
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
            Stmt::Evaluate(value) => match self.body[value].kind {
                ExprKind::Call(callee, _) if self.tables[callee].traits.never_returns => Vec::new(),
                _ => return None,
            },
            _ => return None,
        })
    }
}
