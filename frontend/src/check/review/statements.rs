//! Statements that do not do what their layout suggests, and switches that miss values.

use oclemu_ir::Type;
use oclemu_source::Span;
use oclemu_syntax::ast::{self, StmtId, StmtKind};

use crate::check::Checker;
use crate::check::nodes::range_of;
use crate::check::scopes::Namespace;
use crate::typed::{Case, Entity};

const EMPTY_BODY: &str = "put the `;` on a line of its own if that is meant";

impl Checker<'_> {
    pub(in crate::check) fn review_statement(&mut self, stmt: StmtId) {
        match self.ast[stmt].kind {
            StmtKind::If { condition, then, otherwise: None } => {
                self.review_body("if", condition, then);
                self.review_else(then);
            }
            StmtKind::Switch { value, body } => self.review_body("switch", value, body),
            _ => {}
        }
    }

    /// An empty loop is common, and suspect only if what follows looks like its body.
    pub(in crate::check) fn review_block(&mut self, stmts: &[StmtId]) {
        for pair in stmts.windows(2) {
            let [first, next] = [pair[0], pair[1]].map(|stmt| &self.ast[stmt]);
            let (keyword, last, body) = match first.kind {
                StmtKind::While { condition, body } => ("while", Some(condition), body),
                StmtKind::For { condition, step, body, .. } => ("for", step.or(condition), body),
                _ => continue,
            };
            let column = |span| self.sources.location(span).map(|at| at.column);
            if matches!(self.ast[body].kind, StmtKind::Empty)
                && let Some(last) = last
                && (matches!(next.kind, StmtKind::Block { .. })
                    || column(next.span) > column(first.span))
            {
                self.review_body(keyword, last, body);
            }
        }
    }

    /// `last` is the last expression before the body.
    fn review_body(&mut self, keyword: &str, last: ast::ExprId, body: StmtId) {
        let ast::Stmt { kind: StmtKind::Empty, span } = self.ast[body] else { return };
        let between = self.text_between(self.ast[last].span, span);
        if between.trim_matches([' ', '\t', ';']) == ")"
            && self.sources.snippet(span) == ";"
            && !self.is_expanded(span.start)
        {
            let message = format!("this `;` is the whole body of the `{keyword}`");
            self.warn_with_help("empty-body", span, message, EMPTY_BODY);
        }
    }

    /// For the body of an `if` that has no `else`.
    fn review_else(&mut self, mut body: StmtId) {
        while let StmtKind::While { body: inner, .. } | StmtKind::For { body: inner, .. } =
            self.ast[body].kind
        {
            body = inner;
        }
        if let StmtKind::If { otherwise: Some(otherwise), .. } = self.ast[body].kind {
            let message = "this `else` belongs to the inner `if`".into();
            let help = "put braces around the inner `if`";
            self.warn_with_help("dangling-else", self.ast[otherwise].span, message, help);
        }
    }

    /// The cases are in ascending order.
    pub(in crate::check) fn review_switch(
        &mut self,
        value: ast::ExprId,
        cases: &[Case],
        has_default: bool,
    ) {
        let (Some(ty), span) = (self.type_at(value), self.ast[value].span) else { return };
        let is_handled = |value: i128| {
            let after = cases.partition_point(|case| case.first <= value);
            cases[..after].last().is_some_and(|case| value <= case.last)
        };
        if let Some(constant) = self.integer_at(value) {
            if !has_default && !is_handled(constant) && self.is_strictly_constant(value) {
                self.warn("switch", span, format!("no case matches the constant {constant}"));
            }
            return;
        }
        if self.is_boolean(value) {
            return self.warn("switch-bool", span, "this switch is on a truth value");
        }
        let Type::Enum(id) = self.kind(ty) else { return self.review_narrow_switch(ty, cases) };
        let constants = self.types().enums[id.index()].constants.clone();
        let mut values: Vec<_> = constants.iter().map(|&(_, value)| i128::from(value)).collect();
        values.sort_unstable();
        for case in cases.iter().filter(|case| values.binary_search(&case.first).is_err()) {
            self.warn("switch", case.span, format!("{} has no such value", self.quote(ty)));
        }
        let mut missing = constants.iter().filter(|&&(_, value)| !is_handled(value.into()));
        if !has_default && let Some((name, _)) = missing.next() {
            let others = match missing.count() {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            self.warn("switch", span, format!("this switch has no case for `{name}`{others}"));
        }
    }

    fn review_narrow_switch(&mut self, ty: oclemu_ir::TypeId, cases: &[Case]) {
        let Some(scalar) = self.integer(ty).filter(|it| it.bytes() < 4) else { return };
        let [low, high] = range_of(scalar);
        for case in cases.iter().filter(|case| !(low..=high).contains(&case.first)) {
            self.warn("switch", case.span, format!("a {} is never {}", self.quote(ty), case.first));
        }
    }

    /// For a loop that may follow `#pragma unroll`.
    pub(in crate::check) fn review_unroll_count(&mut self, span: Span) {
        for name in self.ast.pragmas.unroll_names.get(&span.start).into_iter().flatten() {
            let text = &self.names[name.symbol];
            let is_library = crate::check::is_library_type(text, self.dialect.version);
            let problem =
                match self.scopes.find(name.symbol, Namespace::Ordinary).map(|it| it.entity) {
                    Some(Entity::Object { value: None, .. } | Entity::Function(_)) => {
                        "is not a constant"
                    }
                    None if !is_library && !matches!(text, "true" | "false") => "is not declared",
                    _ => continue,
                };
            self.warn_of_refusal(
                name.span,
                format!("`{text}`, in the count to unroll by, {problem}"),
            );
        }
    }
}
