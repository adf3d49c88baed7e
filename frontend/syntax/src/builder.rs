//! What the grammar's actions do: they add nodes to the tree, and names to the scopes.

use std::cell::RefCell;

use oclemu_source::{Diagnostic, Interner, Span, Symbol};
use smallvec::SmallVec;

use crate::ast::*;
use crate::input::Lexeme;
use crate::scopes::{Mark, Meaning, Scopes};
use crate::terminal::Terminal;

/// The attributes that keywords stand for, and the name of every block.
#[derive(Clone, Copy)]
pub(crate) struct Words {
    pub aligned: Symbol,
    pub noreturn: Symbol,
    pub block: Symbol,
}

/// One attempt to parse. The parser and its source of terminals share it, hence the cells.
pub(crate) struct Builder<'a> {
    pub lexemes: &'a [Lexeme],
    pub names: &'a Interner,
    pub words: Words,
    pub is_predefined_type: &'a dyn Fn(Symbol) -> bool,
    pub ast: RefCell<Ast>,
    pub scopes: RefCell<Scopes>,
    /// Errors that do not stop the parser.
    pub errors: RefCell<Vec<Diagnostic>>,
}

/// Operands that wait for their right sides, each with an operator stronger than the one before.
pub(crate) type Chain = SmallVec<[(ExprId, BinaryOp); 4]>;

/// A statement, but for the statement that ends it.
pub(crate) enum Head {
    Label(Name),
    Case(ExprId, Option<ExprId>),
    Default,
    Switch(ExprId),
    While(ExprId),
    For { scope: Mark, init: Option<StmtId>, condition: Option<ExprId>, step: Option<ExprId> },
}

pub(crate) fn push<T>(mut list: Vec<T>, item: T) -> Vec<T> {
    list.push(item);
    list
}

pub(crate) fn concat<T>(mut list: Vec<T>, more: Vec<T>) -> Vec<T> {
    list.extend(more);
    list
}

/// Terminals and nodes.
impl Builder<'_> {
    /// The terminals for the parser. Each is chosen only when the parser asks for it.
    pub fn terminals(&self, first: Terminal) -> impl Iterator<Item = (u32, Terminal, u32)> {
        let mut next = 0;
        let mut name = None;
        let mut contracts = true;
        let rest = std::iter::from_fn(move || {
            if let Some(name) = name.take() {
                let is_type = self.meaning(name) == Meaning::Type;
                return Some((
                    next - 1,
                    if is_type { Terminal::Type } else { Terminal::Variable },
                    next,
                ));
            }
            let lexeme = self.lexemes.get(next as usize)?;
            next += 1;
            name = (lexeme.terminal == Terminal::Name).then_some(lexeme.symbol);
            if std::mem::replace(&mut contracts, lexeme.contracts) != contracts {
                let ast = &mut *self.ast.borrow_mut();
                let from = ExprId(ast.exprs.len() as u32);
                ast.contraction.pop_if(|(earlier, _)| *earlier == from);
                ast.contraction.push((from, contracts));
            }
            Some((next - 1, lexeme.terminal, next))
        });
        std::iter::once((0, first, 0)).chain(rest)
    }

    pub fn meaning(&self, name: Symbol) -> Meaning {
        self.scopes.borrow_mut().meaning(name, || (self.is_predefined_type)(name))
    }

    pub fn span(&self, from: u32, to: u32) -> Span {
        self.lexemes[from as usize].span.to(self.lexemes[to as usize - 1].span)
    }

    pub fn symbol(&self, at: u32) -> Symbol {
        self.lexemes[at as usize].symbol
    }

    pub fn name(&self, at: u32) -> Name {
        Name { symbol: self.symbol(at), span: self.span(at, at + 1) }
    }

    pub fn warn(&self, code: &'static str, at: u32, message: &str) {
        let warning = Diagnostic::warning(self.span(at, at + 1), message);
        self.ast.borrow_mut().warnings.push(warning.with_code(code));
    }

    pub fn add<N: Node>(&self, node: N) -> N::Id {
        self.ast.borrow_mut().add(node)
    }
}

/// Expressions.
impl Builder<'_> {
    pub fn expr(&self, from: u32, kind: ExprKind, to: u32) -> ExprId {
        self.add(Expr { kind, span: self.span(from, to) })
    }

    pub fn binary(&self, op: BinaryOp, left: ExprId, right: ExprId) -> ExprId {
        let mut ast = self.ast.borrow_mut();
        let span = ast[left].span.to(ast[right].span);
        ast.add(Expr { kind: ExprKind::Binary(op, left, right), span })
    }

    pub fn old_designators(
        &self,
        at: u32,
        designators: Vec<Designator>,
        value: ExprId,
    ) -> ListItem {
        let message = "this designator is an old GNU form; write `.member =` or `[index] =`";
        self.warn("gnu-designator", at, message);
        ListItem { designators, value }
    }

    pub fn extend_chain(&self, mut chain: Chain, mut operand: ExprId, next: BinaryOp) -> Chain {
        while let Some(&(left, op)) = chain.last().filter(|(_, op)| strength(*op) >= strength(next))
        {
            chain.pop();
            operand = self.binary(op, left, operand);
        }
        chain.push((operand, next));
        chain
    }

    pub fn finish_chain(&self, chain: Chain, last: ExprId) -> ExprId {
        chain.into_iter().rfold(last, |right, (left, op)| self.binary(op, left, right))
    }
}

fn strength(op: BinaryOp) -> u8 {
    use BinaryOp::*;
    match op {
        Comma => 0,
        Or => 1,
        And => 2,
        BitOr => 3,
        BitXor => 4,
        BitAnd => 5,
        Eq | Ne => 6,
        Lt | Gt | Le | Ge => 7,
        Shl | Shr => 8,
        Add | Sub => 9,
        Mul | Div | Rem => 10,
    }
}

/// Declarations.
impl Builder<'_> {
    pub fn item(&self, item: Item) {
        self.ast.borrow_mut().items.push(item);
    }

    pub fn as_attribute(&self, symbol: Symbol, at: u32, arguments: Vec<Argument>) -> SpecifierKind {
        let span = self.span(at, at + 1);
        SpecifierKind::Attributes(vec![Attribute { name: Name { symbol, span }, arguments, span }])
    }

    pub fn only_qualifiers(&self, specifiers: Specifiers) -> Specifiers {
        self.require(&specifiers, "only qualifiers can follow `*`", |kind| {
            matches!(kind, SpecifierKind::Qualifier(_) | SpecifierKind::Attributes(_))
        });
        specifiers
    }

    pub fn only_attributes(&self, specifiers: &[Specifier]) {
        self.require(specifiers, "expected a type and a name after this", |kind| {
            matches!(kind, SpecifierKind::Attributes(_))
        });
    }

    fn require(
        &self,
        specifiers: &[Specifier],
        message: &str,
        allowed: fn(&SpecifierKind) -> bool,
    ) {
        let wrong = specifiers.iter().rfind(|specifier| !allowed(&specifier.kind));
        self.errors.borrow_mut().extend(wrong.map(|wrong| Diagnostic::error(wrong.span, message)));
    }

    pub fn enumerator(&self, name: Name, value: Option<ExprId>) -> Enumerator {
        self.declare(Some(name), Meaning::Object);
        Enumerator { name, value }
    }

    pub fn derive(&self, from: u32, inner: Declarator, outer: Derived, to: u32) -> Declarator {
        Declarator { derived: push(inner.derived, outer), span: self.span(from, to), ..inner }
    }

    pub fn parameters(&self, list: Vec<TypeName>, is_variadic: bool) -> ParametersId {
        self.add(Parameters { list, is_variadic })
    }

    pub fn first_declarator(&self, specifiers: Specifiers, declarator: Declarator) -> Declaration {
        let declaration = Declaration { specifiers, declarators: Vec::new(), span: Span::NONE };
        self.next_declarator(declaration, Vec::new(), declarator)
    }

    pub fn next_declarator(
        &self,
        mut declaration: Declaration,
        attributes: Vec<Attribute>,
        mut declarator: Declarator,
    ) -> Declaration {
        let mut kinds = declaration.specifiers.iter().map(|specifier| &specifier.kind);
        let is_typedef = kinds.any(|kind| matches!(kind, SpecifierKind::Storage(Storage::Typedef)));
        self.declare(declarator.name, if is_typedef { Meaning::Type } else { Meaning::Object });
        declarator.attributes.extend(attributes);
        declaration.declarators.push(InitDeclarator { declarator, initializer: None });
        declaration
    }

    pub fn initialize(&self, mut declaration: Declaration, value: ExprId) -> Declaration {
        if let Some(last) = declaration.declarators.last_mut() {
            last.initializer = Some(value);
        }
        declaration
    }

    /// Declares a function, and opens the scope of its parameters.
    pub fn function_head(&self, specifiers: Specifiers, declarator: Declarator) -> FunctionHead {
        self.declare(declarator.name, Meaning::Object);
        let scope = self.open_scope();
        if let Some(&Derived::Function(parameters)) = declarator.derived.first() {
            self.declare_parameters(parameters);
        } else {
            let message =
                "this is not a function, so it cannot have a body; is `=` or `;` missing?";
            self.errors.borrow_mut().push(Diagnostic::error(declarator.span, message));
        }
        Box::new((specifiers, declarator, scope))
    }

    #[allow(clippy::boxed_local, reason = "the box comes from the parser's stack")]
    pub fn function(&self, from: u32, head: FunctionHead, body: StmtId, to: u32) -> Item {
        let (specifiers, declarator, scope) = *head;
        self.scopes.borrow_mut().close(scope);
        Item::Function(FunctionDefinition {
            specifiers,
            declarator,
            body,
            span: self.span(from, to),
        })
    }

    /// Opens the scope of a block's parameters.
    pub fn block_head(
        &self,
        at: u32,
        returns: Option<Specifiers>,
        parameters: Option<ParametersId>,
    ) -> BlockHead {
        let parameters = parameters.unwrap_or_else(|| self.parameters(Vec::new(), false));
        let scope = self.open_scope();
        self.declare_parameters(parameters);
        let name = Name { symbol: self.words.block, ..self.name(at) };
        let first = ExprId(self.ast.borrow().exprs.len() as u32);
        let (returns, body) = (returns.unwrap_or_default(), StmtId(0));
        (Box::new(BlockLiteral { name, returns, parameters, first, body }), scope)
    }

    pub fn block_literal(&self, (mut literal, scope): BlockHead, body: StmtId) -> ExprKind {
        self.scopes.borrow_mut().close(scope);
        literal.body = body;
        ExprKind::Block(literal)
    }

    fn declare_parameters(&self, parameters: ParametersId) {
        for parameter in &self.ast.borrow()[parameters].list {
            self.declare(parameter.declarator.name, Meaning::Object);
        }
    }

    fn declare(&self, name: Option<Name>, meaning: Meaning) {
        if let Some(name) = name {
            self.scopes.borrow_mut().declare(name.symbol, meaning);
        }
    }
}

/// Boxed, since the largest value of any rule sets the size of every entry of the parser's stack.
pub(crate) type FunctionHead = Box<(Specifiers, Declarator, Mark)>;

/// A literal whose body is still to come.
pub(crate) type BlockHead = (Box<BlockLiteral>, Mark);

/// Statements.
impl Builder<'_> {
    pub fn stmt(&self, from: u32, kind: StmtKind, to: u32) -> StmtId {
        self.add(Stmt { kind, span: self.span(from, to) })
    }

    pub fn open_scope(&self) -> Mark {
        self.scopes.borrow().open()
    }

    pub fn block(&self, from: u32, scope: Mark, body: Vec<StmtId>, to: u32) -> StmtId {
        self.scopes.borrow_mut().close(scope);
        self.stmt(from, StmtKind::Block { body, close: self.span(to - 1, to) }, to)
    }

    pub fn headed(&self, from: u32, head: Head, body: StmtId, to: u32) -> StmtId {
        let kind = match head {
            Head::Label(name) => StmtKind::Label(name, body),
            Head::Case(value, last) => StmtKind::Case { value, last, body },
            Head::Default => StmtKind::Default(body),
            Head::Switch(value) => StmtKind::Switch { value, body },
            Head::While(condition) => StmtKind::While { condition, body },
            Head::For { scope, init, condition, step } => {
                self.scopes.borrow_mut().close(scope);
                StmtKind::For { init, condition, step, body }
            }
        };
        self.stmt(from, kind, to)
    }
}
