//! The syntax tree. It says what was written; typing decides what that means and whether it is valid.
//!
//! Everything that can nest lives in an arena of the [`Ast`], so that a tree of any depth is
//! dropped without recursion.

use std::ops::Index;

use oclemu_source::{Diagnostic, Span, Symbol};
use rustc_hash::FxHashMap;

/// One translation unit, or one expression given to a debugger.
#[derive(Clone, Debug, Default)]
pub struct Ast {
    pub items: Vec<Item>,
    pub exprs: Vec<Expr>,
    pub stmts: Vec<Stmt>,
    pub type_names: Vec<TypeName>,
    pub records: Vec<Record>,
    pub parameter_lists: Vec<Parameters>,
    /// Whether `FP_CONTRACT` is on, from each of these expressions onwards, in ascending order.
    /// It is on at the start, and the end of a block restores the state of its beginning.
    pub contraction: Vec<(ExprId, bool)>,
    pub pragmas: Pragmas,
    pub warnings: Vec<Diagnostic>,
}

/// What the pragmas of a unit say.
#[derive(Clone, Debug, Default)]
pub struct Pragmas {
    /// Each `#pragma OPENCL EXTENSION`, in order, and whether it enables.
    pub extensions: Vec<(Name, bool)>,
    /// The names in the count of a `#pragma unroll`, by where its loop starts.
    pub unroll_names: FxHashMap<u32, Vec<Name>>,
    /// The alignment that `#pragma pack` allows members, by where their record's keyword starts.
    pub packing: FxHashMap<u32, u32>,
}

/// A kind of node that has an arena.
pub trait Node {
    type Id;

    fn add_to(self, ast: &mut Ast) -> Self::Id;
}

impl Ast {
    pub fn add<N: Node>(&mut self, node: N) -> N::Id {
        node.add_to(self)
    }
}

macro_rules! arenas {
    ($($id:ident: $node:ident in $arena:ident),* $(,)?) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $id(pub u32);

        impl Node for $node {
            type Id = $id;

            fn add_to(self, ast: &mut Ast) -> $id {
                ast.$arena.push(self);
                $id(ast.$arena.len() as u32 - 1)
            }
        }

        impl Index<$id> for Ast {
            type Output = $node;

            fn index(&self, id: $id) -> &$node {
                &self.$arena[id.0 as usize]
            }
        }
    )*};
}

arenas!(
    ExprId: Expr in exprs,
    StmtId: Stmt in stmts,
    TypeNameId: TypeName in type_names,
    RecordId: Record in records,
    ParametersId: Parameters in parameter_lists,
);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name {
    pub symbol: Symbol,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Item {
    Declaration(Declaration),
    Function(FunctionDefinition),
    StaticAssert(StaticAssert),
}

#[derive(Clone, Debug)]
pub struct FunctionDefinition {
    pub specifiers: Specifiers,
    pub declarator: Declarator,
    /// A [`StmtKind::Block`].
    pub body: StmtId,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct StaticAssert {
    pub condition: ExprId,
    /// An [`ExprKind::String`].
    pub message: Option<ExprId>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Declaration {
    pub specifiers: Specifiers,
    pub declarators: Vec<InitDeclarator>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct InitDeclarator {
    pub declarator: Declarator,
    /// Braces make an [`ExprKind::List`].
    pub initializer: Option<ExprId>,
}

/// In the order written.
pub type Specifiers = Vec<Specifier>;

#[derive(Clone, Debug)]
pub struct Specifier {
    pub kind: SpecifierKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum SpecifierKind {
    Storage(Storage),
    Qualifier(Qualifier),
    Primitive(Primitive),
    /// A typedef, or a type that OpenCL C predefines, such as `uint`, `float4` or `image2d_t`.
    Named(Symbol),
    Record(RecordId),
    Enum(Box<Enum>),
    TypeofExpr(ExprId),
    TypeofType(TypeNameId),
    /// `_Atomic(type)`
    Atomic(TypeNameId),
    Inline,
    Kernel,
    /// One `__attribute__((…))`. `_Alignas(n)` and `_Noreturn` may be given as the attributes
    /// `aligned(n)` and `noreturn`.
    Attributes(Vec<Attribute>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Typedef,
    Extern,
    Static,
    Auto,
    Register,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Qualifier {
    Const,
    Volatile,
    Restrict,
    Global,
    Local,
    Constant,
    Private,
    Generic,
    ReadOnly,
    WriteOnly,
    ReadWrite,
    Pipe,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Primitive {
    /// `__auto_type`
    Auto,
    Void,
    Bool,
    Char,
    Short,
    Int,
    Long,
    Half,
    Float,
    Double,
    Signed,
    Unsigned,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    /// As written, with any surrounding underscores.
    pub name: Name,
    pub arguments: Vec<Argument>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub enum Argument {
    Expr(ExprId),
    Type(TypeNameId),
}

/// A `struct` or `union` specifier. Attributes after its closing brace may be left to follow it
/// among the specifiers, as they may for an [`Enum`].
#[derive(Clone, Debug)]
pub struct Record {
    pub is_union: bool,
    pub attributes: Vec<Attribute>,
    pub tag: Option<Name>,
    pub members: Option<Vec<Member>>,
}

#[derive(Clone, Debug)]
pub enum Member {
    /// Has no fields if it is an anonymous struct or union.
    Fields {
        specifiers: Specifiers,
        fields: Vec<Field>,
        span: Span,
    },
    StaticAssert(StaticAssert),
}

#[derive(Clone, Debug)]
pub struct Field {
    pub declarator: Declarator,
    pub bit_width: Option<ExprId>,
}

#[derive(Clone, Debug)]
pub struct Enum {
    pub attributes: Vec<Attribute>,
    pub tag: Option<Name>,
    /// The type after the colon in `enum flag : uchar { … }`, or nothing.
    pub base: Specifiers,
    pub enumerators: Option<Vec<Enumerator>>,
}

#[derive(Clone, Debug)]
pub struct Enumerator {
    pub name: Name,
    pub value: Option<ExprId>,
}

/// An abstract declarator has no name, and an absent one is the default.
#[derive(Clone, Debug, Default)]
pub struct Declarator {
    pub name: Option<Name>,
    /// From the name outwards: `*a[2]` is an array, then a pointer.
    pub derived: Vec<Derived>,
    pub attributes: Vec<Attribute>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Derived {
    /// With the qualifiers and attributes that follow the `*`.
    Pointer(Specifiers),
    /// With the qualifiers and any `static` between the brackets.
    Array(Specifiers, Option<ExprId>),
    Function(ParametersId),
    /// `^`, which a [`Derived::Function`] follows.
    Block,
}

/// `(void)` is one parameter, and `()` none.
#[derive(Clone, Debug, Default)]
pub struct Parameters {
    pub list: Vec<TypeName>,
    pub is_variadic: bool,
}

/// A type name, or a parameter, whose declarator may have a name.
#[derive(Clone, Debug)]
pub struct TypeName {
    pub specifiers: Specifiers,
    pub declarator: Declarator,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

/// Attributes of statements, such as `opencl_unroll_hint`, change no result and are dropped.
#[derive(Clone, Debug)]
pub enum StmtKind {
    Empty,
    Expr(ExprId),
    Declaration(Declaration),
    StaticAssert(StaticAssert),
    /// `close` is the closing brace.
    Block {
        body: Vec<StmtId>,
        close: Span,
    },
    If {
        condition: ExprId,
        then: StmtId,
        otherwise: Option<StmtId>,
    },
    Switch {
        value: ExprId,
        body: StmtId,
    },
    /// `last` ends a GNU range, `case 1 ... 5:`.
    Case {
        value: ExprId,
        last: Option<ExprId>,
        body: StmtId,
    },
    Default(StmtId),
    While {
        condition: ExprId,
        body: StmtId,
    },
    DoWhile {
        body: StmtId,
        condition: ExprId,
    },
    /// `init` is a declaration or an expression statement.
    For {
        init: Option<StmtId>,
        condition: Option<ExprId>,
        step: Option<ExprId>,
        body: StmtId,
    },
    Label(Name, StmtId),
    /// `__label__ a, b;`
    LocalLabels(Vec<Name>),
    /// `__asm__(…);` with some instruction in it. One without is [`StmtKind::Empty`].
    Assembly,
    Goto(Name),
    Continue,
    Break,
    Return(Option<ExprId>),
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

/// Literals keep their spelling, with quotes, prefixes and suffixes.
#[derive(Clone, Debug)]
pub enum ExprKind {
    /// Also `true`, `false` and `__func__`.
    Name(Symbol),
    Number(Symbol),
    Char(Symbol),
    /// Adjacent literals.
    String(Vec<Symbol>),
    /// Kept, since `(float2)(a, b)` is a vector literal and `(float2)((a, b))` is not.
    Paren(ExprId),
    Unary(UnaryOp, ExprId),
    Binary(BinaryOp, ExprId, ExprId),
    /// `a = b`, or `a += b` and the like.
    Assign(Option<BinaryOp>, ExprId, ExprId),
    /// GNU C lets `then` be left out.
    Conditional {
        condition: ExprId,
        then: Option<ExprId>,
        otherwise: ExprId,
    },
    /// Also a vector literal, with whatever postfix operators follow it.
    Cast(TypeNameId, ExprId),
    Call(ExprId, Vec<ExprId>),
    Index(ExprId, ExprId),
    Member {
        base: ExprId,
        name: Name,
        arrow: bool,
    },
    /// The expression is a [`ExprKind::List`].
    CompoundLiteral(TypeNameId, ExprId),
    /// An initialiser in braces.
    List(Vec<ListItem>),
    Measure(Measure, Argument),
    /// `({ … })`, which holds a [`StmtKind::Block`].
    Statements(StmtId),
    Block(Box<BlockLiteral>),
    /// `__builtin_offsetof(type, a.b[1])`, whose first designator is a field.
    OffsetOf(TypeNameId, Vec<Designator>),
    /// `__builtin_astype(value, type)` and `__builtin_bit_cast(type, value)`
    AsType(ExprId, TypeNameId),
    /// `__builtin_convertvector(value, type)`
    ConvertVector(ExprId, TypeNameId),
    /// `__builtin_types_compatible_p(a, b)`
    TypesCompatible(TypeNameId, TypeNameId),
    /// `_Generic`, where `default` has no type.
    Generic(ExprId, Vec<(Option<TypeNameId>, ExprId)>),
}

/// `^ type (parameters) { … }`
#[derive(Clone, Debug)]
pub struct BlockLiteral {
    /// What its function is called, at the `^`.
    pub name: Name,
    /// Empty if the first `return` decides.
    pub returns: Specifiers,
    pub parameters: ParametersId,
    /// The expressions within it are those from this one to itself.
    pub first: ExprId,
    /// A [`StmtKind::Block`].
    pub body: StmtId,
}

#[derive(Clone, Debug)]
pub struct ListItem {
    pub designators: Vec<Designator>,
    pub value: ExprId,
}

#[derive(Clone, Copy, Debug)]
pub enum Designator {
    Field(Name),
    Index(ExprId),
    /// `[first ... last]`
    Range(ExprId, ExprId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Size,
    Align,
    VecStep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Plus,
    Minus,
    /// `~`
    Complement,
    /// `!`
    Not,
    /// `__real__` and `__imag__`
    Real,
    Imaginary,
    Deref,
    AddressOf,
    PreIncrement,
    PreDecrement,
    PostIncrement,
    PostDecrement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Mul,
    Div,
    Rem,
    Add,
    Sub,
    Shl,
    Shr,
    Lt,
    Gt,
    Le,
    Ge,
    Eq,
    Ne,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
    Comma,
}

impl BinaryOp {
    pub fn text(self) -> &'static str {
        const TEXTS: [&str; 19] = [
            "*", "/", "%", "+", "-", "<<", ">>", "<", ">", "<=", ">=", "==", "!=", "&", "^", "|",
            "&&", "||", ",",
        ];
        TEXTS[self as usize]
    }
}
