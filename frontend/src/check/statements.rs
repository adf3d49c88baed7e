//! Statements, which become a flat list of labels and jumps.

mod skipped;

use oclemu_ir::{Scalar, ScopeId, Type, VariableId};
use oclemu_source::{Diagnostic, Span, Symbol};
use oclemu_syntax::ast::{self, Name, StmtId, StmtKind};
use rustc_hash::FxHashMap;

use self::skipped::Skipped;
use super::conversions::Context;
use super::nodes::integer_of;
use super::review::Pending;
use super::scopes::suggest;
use super::{Checked, Checker};
use crate::typed::{Case, ExprId, ExprKind, FunctionRef, Label, Stmt, VOID};

/// Where checking stands within a function.
#[derive(Default)]
pub(super) struct Flow {
    pub function: Option<FunctionRef>,
    pub scope: ScopeId,
    pub pending: Vec<Pending>,
    /// Whether there is something that clang trusts to end a path, such as a switch on an enum.
    pub may_not_end: bool,
    /// In a block, until its first `return` gives the type of its result.
    pub infers_result: bool,
    pub array_parameters: Vec<VariableId>,
    /// The expression that gives the innermost statement expression its value.
    result: Option<ast::ExprId>,
    label_count: usize,
    break_to: Option<Label>,
    continue_to: Option<Label>,
    switch: Option<Switch>,
    labels: FxHashMap<LabelKey, NamedLabel>,
    /// For each name, the `__label__`s of the open blocks that declare it.
    local_labels: FxHashMap<Symbol, Vec<StmtId>>,
    /// Each `goto`, with its place among the statement expressions.
    gotos: Vec<(Name, LabelKey, Vec<StmtId>)>,
    /// The statement expressions that are open, outermost first.
    nest: Vec<StmtId>,
    skipped: Skipped,
}

impl Flow {
    pub fn in_function(function: FunctionRef) -> Self {
        Self { function: Some(function), ..Self::default() }
    }

    /// Whether this is in a function, and not in a statement expression.
    pub fn is_in_plain_code(&self) -> bool {
        self.function.is_some() && self.nest.is_empty()
    }

    fn new_label(&mut self) -> Label {
        self.label_count += 1;
        Label::new(self.label_count - 1)
    }

    fn key(&self, name: Symbol) -> LabelKey {
        (name, self.local_labels.get(&name).and_then(|it| it.last().copied()))
    }

    fn named(&mut self, name: Symbol) -> &mut NamedLabel {
        let label = self.new_label();
        self.labels.entry(self.key(name)).or_insert(NamedLabel { label, definition: None })
    }
}

/// The name of a label, and the `__label__` that declared it.
type LabelKey = (Symbol, Option<StmtId>);

struct NamedLabel {
    label: Label,
    /// Where it is, and the innermost statement expression around it.
    definition: Option<(Span, Option<StmtId>)>,
}

struct Switch {
    ty: Scalar,
    first_variable: usize,
    cases: Vec<Case>,
    default: Option<(Label, Span)>,
}

struct Loop {
    condition: Option<ast::ExprId>,
    step: Option<ast::ExprId>,
    body: StmtId,
    tests_first: bool,
    span: Span,
}

impl Checker<'_> {
    pub(super) fn statement(&mut self, id: StmtId) {
        let _ = self.nested(self.ast[id].span, |this| this.statement_unguarded(id));
        self.review_statement(id);
    }

    /// The statements of a block.
    pub(super) fn statements(&mut self, stmts: &[StmtId]) {
        let first_variable = self.body.variables.len();
        stmts.iter().for_each(|&stmt| self.statement(stmt));
        self.flow.skipped.end_block(first_variable);
        for &stmt in stmts {
            if let StmtKind::LocalLabels(names) = &self.ast[stmt].kind {
                for name in names {
                    self.flow.local_labels.entry(name.symbol).or_default().pop();
                }
            }
        }
        self.review_block(stmts);
    }

    fn statement_unguarded(&mut self, id: StmtId) -> Checked<()> {
        let span = self.ast[id].span;
        match self.ast[id].kind {
            StmtKind::Empty => {}
            StmtKind::Expr(expr) => self.expression_statement(expr, span)?,
            StmtKind::Declaration(ref declaration) => self.declaration_statement(declaration),
            StmtKind::StaticAssert(ref assertion) => self.static_assert(assertion)?,
            StmtKind::Block { ref body, .. } => {
                self.in_scope(span, |this| this.statements(body));
            }
            StmtKind::If { condition, then, otherwise } => {
                self.if_statement(condition, then, otherwise, span)
            }
            StmtKind::Switch { value, body } => self.switch_statement(value, body, span)?,
            StmtKind::Case { value, last, body } => {
                let _ = self.case_label(value, last, span);
                self.statement(body);
            }
            StmtKind::Default(body) => {
                let _ = self.default_label(span);
                self.statement(body);
            }
            StmtKind::While { condition, body } => {
                self.loop_statement(Loop {
                    condition: Some(condition),
                    step: None,
                    body,
                    tests_first: true,
                    span,
                });
            }
            StmtKind::DoWhile { body, condition } => {
                self.loop_statement(Loop {
                    condition: Some(condition),
                    step: None,
                    body,
                    tests_first: false,
                    span,
                });
            }
            StmtKind::For { init, condition, step, body } => self.in_scope(span, |this| {
                init.inspect(|&init| this.statement(init));
                this.loop_statement(Loop { condition, step, body, tests_first: true, span });
            }),
            StmtKind::Label(name, body) => {
                let _ = self.named_label(name);
                self.statement(body);
            }
            StmtKind::LocalLabels(ref names) => {
                for name in names {
                    self.flow.local_labels.entry(name.symbol).or_default().push(id);
                }
            }
            StmtKind::Assembly => self.body.assembly = self.body.assembly.or(Some(span)),
            StmtKind::Goto(name) => {
                let label = self.flow.named(name.symbol).label;
                self.flow.gotos.push((name, self.flow.key(name.symbol), self.flow.nest.clone()));
                self.jump(label, span);
            }
            StmtKind::Continue => match self.flow.continue_to {
                Some(label) => self.jump(label, span),
                None => return self.fail(span, "`continue` is not in a loop"),
            },
            StmtKind::Break => match self.flow.break_to {
                Some(label) => self.jump(label, span),
                None => return self.fail(span, "`break` is not in a loop or a switch"),
            },
            StmtKind::Return(value) => self.return_statement(value, span)?,
        }
        Ok(())
    }

    fn emit(&mut self, stmt: Stmt) {
        self.body.stmts.push(stmt);
    }

    fn stop(&mut self, span: Span) {
        self.emit(Stmt::Stop(self.flow.scope, span));
    }

    fn expression_statement(&mut self, expr: ast::ExprId, span: Span) -> Checked<()> {
        self.stop(span);
        let value = self.value(expr)?;
        if self.flow.result != Some(expr) {
            self.review_dropped(expr, "the result of this expression is unused");
        }
        self.emit(Stmt::Evaluate(value));
        Ok(())
    }

    fn declaration_statement(&mut self, declaration: &ast::Declaration) {
        let start = self.body.stmts.len();
        self.declaration(declaration);
        self.flow.skipped.note_declarations(&self.body.stmts[start..]);
        if self.body.stmts[start..].iter().any(|stmt| matches!(stmt, Stmt::Initialize(..))) {
            self.body.stmts.insert(start, Stmt::Stop(self.flow.scope, declaration.span));
        }
    }

    /// Falls through if the condition holds.
    fn test(&mut self, condition: ast::ExprId, otherwise: Label) {
        let truth = self.value(condition).and_then(|value| self.truth(value));
        self.review_condition(condition);
        if let Ok(condition) = truth {
            let then = self.flow.new_label();
            self.emit(Stmt::Branch { condition, then, otherwise });
            self.emit(Stmt::Label(then));
        }
    }

    fn if_statement(
        &mut self,
        condition: ast::ExprId,
        then: StmtId,
        otherwise: Option<StmtId>,
        span: Span,
    ) {
        let mut after = self.flow.new_label();
        self.stop(span);
        self.test(condition, after);
        self.statement(then);
        if let Some(otherwise) = otherwise {
            let start = std::mem::replace(&mut after, self.flow.new_label());
            self.emit(Stmt::Goto(after, span));
            self.emit(Stmt::Label(start));
            self.statement(otherwise);
        }
        self.emit(Stmt::Label(after));
    }

    fn loop_statement(&mut self, Loop { condition, step, body, tests_first, span }: Loop) {
        self.review_unroll_count(span);
        let [start, next, after] = [(); 3].map(|()| self.flow.new_label());
        let test = |this: &mut Self| {
            this.stop(condition.map_or(span, |condition| this.ast[condition].span));
            condition.inspect(|&condition| this.test(condition, after));
        };
        self.emit(Stmt::Label(start));
        if tests_first {
            test(self);
        }
        let outer = (self.flow.break_to.replace(after), self.flow.continue_to.replace(next));
        let (position, first_variable) = (self.body.stmts.len(), self.body.variables.len());
        self.statement(body);
        let skipped = self.flow.skipped.end_loop(first_variable).into_iter();
        self.body.stmts.splice(position..position, skipped.map(|it| Stmt::Declare(it, span)));
        (self.flow.break_to, self.flow.continue_to) = outer;
        self.emit(Stmt::Label(next));
        if let Some(step) = step {
            let _ = self.expression_statement(step, self.ast[step].span);
        }
        if !tests_first {
            test(self);
        }
        self.emit(Stmt::Goto(start, span));
        self.emit(Stmt::Label(after));
    }

    fn switch_statement(&mut self, expr: ast::ExprId, body: StmtId, span: Span) -> Checked<()> {
        self.stop(span);
        let value =
            self.value(expr).and_then(|value| self.require_integer(value, "the value of a switch"));
        self.flow.may_not_end |=
            value.is_ok_and(|it| matches!(self.kind(self.type_of(it)), Type::Enum(_)));
        let value = value.map(|value| self.promote(value));
        let ty =
            value.ok().and_then(|value| self.integer(self.type_of(value))).unwrap_or(Scalar::I64);
        let (position, after) = (self.body.stmts.len(), self.flow.new_label());
        // Holds the place of the jump, whose targets are not yet known.
        self.emit(Stmt::Goto(after, span));

        let first_variable = self.body.variables.len();
        let switch = Switch { ty, first_variable, cases: Vec::new(), default: None };
        let outer = self.flow.switch.replace(switch);
        let outer_break = self.flow.break_to.replace(after);
        self.statement(body);
        self.flow.break_to = outer_break;
        let Some(Switch { mut cases, default, .. }) =
            std::mem::replace(&mut self.flow.switch, outer)
        else {
            unreachable!("inner statements restore the switch")
        };
        self.emit(Stmt::Label(after));

        cases.sort_by_key(|case| case.first);
        if let Some(pair) = cases.windows(2).find(|pair| pair[1].first <= pair[0].last) {
            return self.clash(
                pair[1].span,
                format!("duplicate case value {}", pair[1].first),
                pair[0].span,
            );
        }
        self.review_switch(expr, &cases, default.is_some());
        let default = default.map_or(after, |(label, _)| label);
        self.body.stmts[position] = Stmt::Switch { value: value?, cases, default };
        Ok(())
    }

    fn case_label(
        &mut self,
        value: ast::ExprId,
        last: Option<ast::ExprId>,
        span: Span,
    ) -> Checked<()> {
        let first = self.integer_constant(value)?;
        let last = last.map_or(Ok(first), |last| self.integer_constant(last))?;
        let label = self.flow.new_label();
        let Some(switch) = &mut self.flow.switch else {
            return self.fail(span, "`case` is not in a switch");
        };
        self.flow.skipped.note_label(switch.first_variable);
        let (is_too_wide, span) =
            (first.unsigned_abs() > switch.ty.mask().into(), self.ast[value].span);
        let [first, last] =
            [first, last].map(|it| integer_of(switch.ty, it as u64 & switch.ty.mask()));
        if first <= last {
            switch.cases.push(Case { first, last, label, span });
        } else {
            self.warn("switch", span, "this range is empty");
        }
        if is_too_wide {
            self.warn(
                "switch",
                span,
                format!("this overflows the type of the switch, and becomes {first}"),
            );
        }
        self.emit(Stmt::Label(label));
        Ok(())
    }

    fn default_label(&mut self, span: Span) -> Checked<()> {
        let label = self.flow.new_label();
        let Some(switch) = &mut self.flow.switch else {
            return self.fail(span, "`default` is not in a switch");
        };
        self.flow.skipped.note_label(switch.first_variable);
        if let Some((_, previous)) = switch.default.replace((label, span)) {
            return self.clash(span, "multiple default labels in one switch".into(), previous);
        }
        self.emit(Stmt::Label(label));
        Ok(())
    }

    fn named_label(&mut self, name: Name) -> Checked<()> {
        self.flow.skipped.note_label(0);
        let around = self.flow.nest.last().copied();
        let named = self.flow.named(name.symbol);
        let label = named.label;
        if let Some((previous, _)) = named.definition.replace((name.span, around)) {
            return self.redefinition(name, previous);
        }
        self.emit(Stmt::Label(label));
        Ok(())
    }

    fn jump(&mut self, target: Label, span: Span) {
        self.stop(span);
        self.emit(Stmt::Goto(target, span));
    }

    /// Checks each `goto` of a function that has been read to its end.
    pub(super) fn check_jumps(&mut self) {
        for (name, key, nest) in std::mem::take(&mut self.flow.gotos) {
            let text = &self.names[name.symbol];
            match self.flow.labels[&key].definition {
                Some((_, Some(around))) if !nest.contains(&around) => {
                    self.error(name.span, "cannot jump into a statement expression");
                }
                None if !self.has_given_up() => {
                    let defined = self.flow.labels.iter().filter(|(_, it)| it.definition.is_some());
                    let error =
                        Diagnostic::error(name.span, format!("use of undeclared label `{text}`"));
                    self.report(suggest(
                        error,
                        text,
                        defined.map(|(&(name, _), _)| &self.names[name]),
                    ));
                }
                _ => {}
            }
        }
    }

    fn return_statement(&mut self, value: Option<ast::ExprId>, span: Span) -> Checked<()> {
        let Some(function) = self.flow.function else {
            return self.fail(span, "`return` is not in a function");
        };
        self.stop(span);
        let value = value.map(|value| self.value(value)).transpose()?;
        if std::mem::take(&mut self.flow.infers_result) {
            self.tables.functions[function.index()].returns =
                value.map_or(VOID, |it| self.type_of(it));
        }
        let (returns, name) =
            (self.tables[function].returns, &self.names[self.tables[function].name]);
        let value = match value {
            Some(value) if returns != VOID => {
                self.review_returned(value);
                Some(self.convert_implicitly(value, returns, Context::Returning)?)
            }
            Some(value) if self.type_of(value) != VOID => {
                return self
                    .fail(span, format!("void function `{name}` should not return a value"));
            }
            None if returns != VOID => {
                return self
                    .fail(span, format!("non-void function `{name}` should return a value"));
            }
            value => value,
        };
        self.emit(Stmt::Return(value, span));
        Ok(())
    }

    /// The expression of an expression statement, which may have labels.
    fn expression_of(&self, mut stmt: StmtId) -> Option<ast::ExprId> {
        while let StmtKind::Label(_, inner) = self.ast[stmt].kind {
            stmt = inner;
        }
        if let StmtKind::Expr(expr) = self.ast[stmt].kind { Some(expr) } else { None }
    }

    /// `({ … })`, whose value is that of its last statement.
    pub(super) fn statement_expression(&mut self, block: StmtId, span: Span) -> Checked<ExprId> {
        let (StmtKind::Block { body, .. }, Some(_)) = (&self.ast[block].kind, self.flow.function)
        else {
            return self.fail(span, "a statement expression is only allowed in a function");
        };
        let errors = self.errors;
        self.flow.may_not_end = true;
        let (outer, switch) = (std::mem::take(&mut self.body.stmts), self.flow.switch.take());
        let result = body.last().and_then(|&last| self.expression_of(last));
        let outer_result = std::mem::replace(&mut self.flow.result, result);
        self.flow.nest.push(block);
        self.in_scope(span, |this| this.statements(body));
        self.flow.nest.pop();
        (self.flow.switch, self.flow.result) = (switch, outer_result);
        let mut stmts = std::mem::replace(&mut self.body.stmts, outer);
        if self.errors > errors {
            return Err(super::Reported);
        }

        let last = match stmts.pop_if(|_| result.is_some()) {
            Some(Stmt::Evaluate(last)) => Some(last),
            _ => None,
        };
        let ty = last.map_or(VOID, |last| self.type_of(last));
        Ok(self.add(ExprKind::Statements(stmts, last), ty, span))
    }
}
