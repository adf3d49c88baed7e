//! The shape of a tree: its nodes in prefix order, as words that another parser can give too.

use oclemu_source::Interner;
use oclemu_syntax::ast::*;

struct Shape<'a> {
    ast: &'a Ast,
    names: &'a Interner,
    words: Vec<String>,
}

/// The shape of the body of the last function in a text.
#[track_caller]
pub fn of_last_function(text: &str) -> String {
    let (ast, names) = crate::parse(text).unwrap_or_else(|errors| panic!("{errors}"));
    let Some(Item::Function(function)) = ast.items.last() else { panic!("no function in {text}") };
    let mut shape = Shape { ast: &ast, names: &names, words: Vec::new() };
    shape.stmt(function.body);
    shape.words.join(" ")
}

impl Shape<'_> {
    fn node(&mut self, word: impl ToString, exprs: &[ExprId], stmts: &[StmtId]) {
        self.words.push(word.to_string());
        exprs.iter().for_each(|&expr| self.expr(expr));
        stmts.iter().for_each(|&stmt| self.stmt(stmt));
    }

    fn stmt(&mut self, id: StmtId) {
        match &self.ast[id].kind {
            StmtKind::Expr(value) => self.expr(*value),
            StmtKind::Block { body, .. } => self.node(format!("block/{}", body.len()), &[], body),
            &StmtKind::If { condition, then, otherwise: None } => {
                self.node("if", &[condition], &[then])
            }
            &StmtKind::If { condition, then, otherwise: Some(otherwise) } => {
                self.node("if-else", &[condition], &[then, otherwise]);
            }
            &StmtKind::While { condition, body } => self.node("while", &[condition], &[body]),
            &StmtKind::For { body, .. } => self.node("for", &[], &[body]),
            &StmtKind::Label(_, body) => self.node("label", &[], &[body]),
            StmtKind::Declaration(_) => self.node("declaration", &[], &[]),
            other => panic!("no word for {other:?}"),
        }
    }

    fn expr(&mut self, id: ExprId) {
        match self.ast[id].kind {
            ExprKind::Name(name) => self.node(&self.names[name], &[], &[]),
            ExprKind::Paren(inner) => self.expr(inner),
            ExprKind::Unary(op, value) => self.node(format!("{op:?}"), &[value], &[]),
            ExprKind::Binary(op, left, right) => self.node(format!("{op:?}"), &[left, right], &[]),
            ExprKind::Assign(_, left, right) => self.node("assign", &[left, right], &[]),
            ExprKind::Index(base, index) => self.node("index", &[base, index], &[]),
            ExprKind::Cast(_, value) => self.node("cast", &[value], &[]),
            ExprKind::Member { base, .. } => self.node("member", &[base], &[]),
            ExprKind::Call(callee, ref rest) => {
                self.node("call", &[&[callee], &rest[..]].concat(), &[])
            }
            ExprKind::Conditional { condition, then: Some(then), otherwise } => {
                self.node("choice", &[condition, then, otherwise], &[]);
            }
            ref other => panic!("no word for {other:?}"),
        }
    }
}
