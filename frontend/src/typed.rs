//! The typed program: what checking makes and lowering reads.
//!
//! Every conversion is explicit, and control flow is already labels and jumps, so lowering cannot
//! fail and has no rule of the language left to apply.

use std::ops::Index;
use std::sync::Arc;

use oclemu_ir::enqueue::Action;
use oclemu_ir::{
    AddressSpace, Global, GlobalId, KernelInfo, Op, Qualifiers, RecordId, Scalar, Scope, ScopeId,
    Type, TypeId, Types, Variable, VariableId,
};
use oclemu_preprocess::Symbol;
use oclemu_source::Span;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

oclemu_ir::handles!(ExprId, FunctionRef, Label);

/// What all the units of a program share.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tables {
    pub types: Arc<Types>,
    pub globals: Vec<Global>,
    pub global_states: Vec<GlobalState>,
    /// The size of those that are defined.
    pub global_bytes: u64,
    pub external_globals: FxHashMap<Symbol, GlobalId>,
    pub functions: Vec<Function>,
    /// The functions that have bodies, in the order of the source.
    pub definitions: Vec<FunctionRef>,
    pub records: FxHashMap<RecordId, Arc<RecordIndex>>,
    pub blocks: FxHashMap<TypeId, BlockType>,
    /// The calls that append to the log of device-side enqueue, and that log.
    pub device_calls: Vec<DeviceCall>,
    pub device_log: Option<GlobalId>,
    /// The values that ranges and strings have added to initialisers.
    pub spelt_out: u64,
    /// In all functions.
    pub variable_count: usize,
}

/// The type of a block, which is a struct. That of a literal holds the variables that it captures.
#[derive(Clone, Debug)]
pub(crate) struct BlockType {
    pub returns: TypeId,
    pub parameters: Vec<TypeId>,
    /// The code of a literal. It takes the struct, and then the parameters.
    pub function: Option<FunctionRef>,
}

#[derive(Clone, Debug)]
pub(crate) struct DeviceCall {
    pub action: Action,
    pub span: Span,
    /// The one that it is in.
    pub function: FunctionRef,
    pub block: Option<EnqueuedBlock>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct EnqueuedBlock {
    pub function: FunctionRef,
    /// A `constant` pointer to its struct.
    pub captures: TypeId,
    pub uniform_groups: bool,
}

/// What checking keeps of a complete struct or union, so that it need not walk the members again.
#[derive(Debug, Default)]
pub(crate) struct RecordIndex {
    /// How deep structs, unions and arrays lie in it.
    pub depth: usize,
    /// That of a member, however deep it lies.
    pub alias: Option<Alias>,
    /// For each name, the index and place of its member, or of the anonymous one that holds it.
    pub members: FxHashMap<Symbol, (usize, Span)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct GlobalState {
    pub is_defined: bool,
    pub has_initializer: bool,
    /// Whether its bytes are known and never change.
    pub is_fixed: bool,
    pub first_use: Option<Span>,
}

pub(crate) const VOID: TypeId = TypeId(0);

/// The scalar types are interned first, so that their ids are known.
pub(crate) const fn scalar_type(scalar: Scalar) -> TypeId {
    TypeId(1 + scalar as u32)
}

pub(crate) const SCALARS: [Scalar; 12] = {
    use Scalar::*;
    [Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64]
};

impl Tables {
    pub fn new() -> Self {
        let mut types = Types::default();
        types.intern(Type::Void);
        for scalar in SCALARS {
            let id = types.intern(Type::Scalar(scalar));
            debug_assert_eq!(id, scalar_type(scalar));
        }
        Self { types: Arc::new(types), ..Self::default() }
    }
}

impl Index<FunctionRef> for Tables {
    type Output = Function;

    fn index(&self, function: FunctionRef) -> &Function {
        &self.functions[function.index()]
    }
}

/// A type with all that a declaration can add to it. An array has the qualifiers of its elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Qualified {
    pub ty: TypeId,
    pub qualifiers: Qualifiers,
    pub space: Option<AddressSpace>,
    /// The alignment that an attribute of a typedef set.
    pub align: Option<u32>,
    pub alias: Option<Alias>,
}

/// A spelling of `long` or `ulong` that is another type to a driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Alias {
    LongLong,
    /// `size_t` or one of its relatives.
    DeviceSize,
}

impl From<TypeId> for Qualified {
    fn from(ty: TypeId) -> Self {
        Self { ty, qualifiers: Qualifiers::default(), space: None, align: None, alias: None }
    }
}

/// What an ordinary identifier or a tag means.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Entity {
    /// `value` is that of a `const` scalar whose initialiser is constant.
    Object {
        storage: Storage,
        ty: Qualified,
        value: Option<u64>,
    },
    /// The last overload that was declared.
    Function(FunctionRef),
    Typedef(Qualified),
    Constant(Scalar, u64),
    Tag(TypeId),
    /// Its declaration had an error, so its uses report nothing more.
    Invalid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    Variable(VariableId),
    Global(GlobalId),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Declared {
    pub name: Symbol,
    pub span: Span,
    pub entity: Entity,
}

/// One function as one unit declares it.
#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub name: Symbol,
    pub span: Span,
    pub unit: usize,
    pub returns: TypeId,
    pub parameters: Vec<TypeId>,
    pub is_static: bool,
    pub is_inline: bool,
    pub is_overloadable: bool,
    pub traits: Traits,
    pub previous_overload: Option<FunctionRef>,
    pub kernel: Option<KernelInfo>,
    pub body: Option<Arc<Body>>,
    /// The function that has the body: this one, or after linking one in another unit.
    pub definition: Option<FunctionRef>,
}

/// What the declarations of a function say that only warnings depend on.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Traits {
    /// Whether a declaration is `extern`, or is not `inline`.
    pub has_external_definition: bool,
    pub is_always_inlined: bool,
    pub is_never_inlined: bool,
    pub is_deprecated: bool,
    pub is_unavailable: bool,
    pub is_pure: bool,
    pub must_be_used: bool,
    pub never_returns: bool,
}

impl Traits {
    pub fn union(self, other: Self) -> Self {
        Self {
            has_external_definition: self.has_external_definition || other.has_external_definition,
            is_always_inlined: self.is_always_inlined || other.is_always_inlined,
            is_never_inlined: self.is_never_inlined || other.is_never_inlined,
            is_deprecated: self.is_deprecated || other.is_deprecated,
            is_unavailable: self.is_unavailable || other.is_unavailable,
            is_pure: self.is_pure || other.is_pure,
            must_be_used: self.must_be_used || other.must_be_used,
            never_returns: self.never_returns || other.never_returns,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Body {
    pub exprs: Vec<Expr>,
    pub stmts: Vec<Stmt>,
    /// The parameters come first.
    pub variables: Vec<Variable>,
    pub scopes: Vec<Scope>,
    /// Every declaration, in order, for expressions that a debugger adds later.
    pub declared: Vec<(ScopeId, Declared)>,
    pub calls: Vec<(FunctionRef, Span)>,
    /// Indices into [`Tables::device_calls`].
    pub device_calls: Vec<usize>,
    pub span: Span,
    /// The closing brace.
    pub close: Span,
    /// The first inline assembly, which is an error only if a kernel reaches the function.
    pub assembly: Option<Span>,
}

impl Body {
    /// With those in statement expressions.
    pub fn all_statements(&self) -> impl Iterator<Item = &Stmt> {
        let nested = self.exprs.iter().flat_map(|expr| match &expr.kind {
            ExprKind::Statements(stmts, _) => stmts.as_slice(),
            _ => &[],
        });
        self.stmts.iter().chain(nested)
    }
}

impl Index<ExprId> for Body {
    type Output = Expr;

    fn index(&self, id: ExprId) -> &Expr {
        &self.exprs[id.index()]
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Stmt {
    /// A debugger may stop here.
    Stop(ScopeId, Span),
    Evaluate(ExprId),
    Declare(VariableId, Span),
    Initialize(VariableId, Initializer),
    Label(Label),
    Goto(Label, Span),
    Branch {
        condition: ExprId,
        then: Label,
        otherwise: Label,
    },
    /// The cases are in ascending order and do not overlap.
    Switch {
        value: ExprId,
        cases: Vec<Case>,
        default: Label,
    },
    Return(Option<ExprId>, Span),
}

impl Stmt {
    pub fn operands(&self) -> Operands {
        match *self {
            Self::Evaluate(value)
            | Self::Branch { condition: value, .. }
            | Self::Switch { value, .. }
            | Self::Return(Some(value), _) => smallvec![value],
            Self::Initialize(_, ref initializer) => initializer.operands(),
            _ => Operands::new(),
        }
    }
}

pub(crate) type Operands = SmallVec<[ExprId; 4]>;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Case {
    pub first: i128,
    pub last: i128,
    pub label: Label,
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Initializer {
    /// Whether the values leave a part of the object out.
    pub zero_first: bool,
    /// Each with its offset, in the order of evaluation. A range repeats one expression.
    pub values: Vec<(u64, ExprId)>,
}

impl Initializer {
    /// A range counts once.
    fn operands(&self) -> Operands {
        let mut values: Operands = self.values.iter().map(|&(_, value)| value).collect();
        values.sort_unstable();
        values.dedup();
        values
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Expr {
    pub kind: ExprKind,
    pub ty: TypeId,
    pub span: Span,
}

/// For each component of a swizzle, the lane that it names.
pub(crate) type Lanes = [u8; 16];

/// The lane that `.hi` and `.odd` find after the last of a 3-vector.
pub(crate) const ABSENT_LANE: u8 = u8::MAX;

/// An expression is a place or a value. A struct or union is always a place.
#[derive(Clone, Debug)]
pub(crate) enum ExprKind {
    Variable(VariableId),
    Global(GlobalId),
    Deref(ExprId),
    Field {
        base: ExprId,
        offset: u64,
    },
    /// Of an array or a vector that is a place. `length` is set if the subscript is to be checked.
    Element {
        base: ExprId,
        index: ExprId,
        length: Option<u64>,
    },
    LanesOfPlace(ExprId, Lanes),
    /// A variable without a name, which is initialised each time that this is evaluated.
    Temporary(VariableId, Box<Initializer>),

    Const(u64),
    Load(ExprId),
    AddressOf(ExprId),
    /// The same bits at another type.
    Retype(ExprId),
    /// Applied to each lane. Operand `first` is evaluated first, and the others in order.
    Op {
        op: Op,
        ty: Scalar,
        operands: SmallVec<[ExprId; 3]>,
        first: u8,
    },
    /// The lanes of each part in turn; a single value fills them all.
    Vector(Vec<ExprId>),
    LanesOfValue(ExprId, Lanes),
    Offset {
        pointer: ExprId,
        index: ExprId,
        scale: i64,
    },
    /// `&&` or `||` of two `bool`s.
    Logical {
        is_and: bool,
        left: ExprId,
        right: ExprId,
    },
    Conditional {
        condition: ExprId,
        then: ExprId,
        otherwise: ExprId,
    },
    Comma(ExprId, ExprId),
    Assign {
        place: ExprId,
        value: ExprId,
    },
    /// Stores `value` in the place of the [`ExprKind::Current`] that `value` evaluates last.
    Update {
        value: ExprId,
        gives_old: bool,
    },
    /// Loads the place that an [`ExprKind::Update`] changes.
    Current(ExprId),
    Call(FunctionRef, Vec<ExprId>),
    Builtin(Box<BuiltinCall>),
    Statements(Vec<Stmt>, Option<ExprId>),
}

impl ExprKind {
    /// Each was made before this one. The statements of a statement expression are not among them.
    pub fn operands(&self) -> Operands {
        match *self {
            Self::Variable(_) | Self::Global(_) | Self::Const(_) | Self::Statements(..) => {
                Operands::new()
            }
            Self::Deref(only)
            | Self::Field { base: only, .. }
            | Self::LanesOfPlace(only, _)
            | Self::Load(only)
            | Self::AddressOf(only)
            | Self::Retype(only)
            | Self::LanesOfValue(only, _)
            | Self::Update { value: only, .. }
            | Self::Current(only) => smallvec![only],
            Self::Element { base: first, index: second, .. }
            | Self::Offset { pointer: first, index: second, .. }
            | Self::Logical { left: first, right: second, .. }
            | Self::Comma(first, second)
            | Self::Assign { place: first, value: second } => smallvec![first, second],
            Self::Conditional { condition, then, otherwise } => {
                smallvec![condition, then, otherwise]
            }
            Self::Temporary(_, ref initializer) => initializer.operands(),
            Self::Op { ref operands, .. } => operands[..].into(),
            Self::Vector(ref list) | Self::Call(_, ref list) => list[..].into(),
            Self::Builtin(ref builtin) => builtin.arguments[..].into(),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct BuiltinCall {
    pub call: oclemu_builtins::Call,
    pub arguments: Vec<ExprId>,
    /// Whether it accesses just what its first argument points to.
    pub is_atomic: bool,
}

impl BuiltinCall {
    /// Whether it takes a pointer or an image that it could write through.
    pub fn may_write(&self, types: &Types) -> bool {
        let is_writable = |&ty: &TypeId| match types[ty] {
            Type::Pointer { qualifiers, .. } => !qualifiers.is_const,
            Type::Image(_, permission) => permission != oclemu_ir::Permission::ReadOnly,
            _ => false,
        };
        self.call.parameters.iter().any(is_writable)
    }
}

/// Runs a step of a recursion whose depth the input decides, on a new stack if need be.
pub(crate) fn deeper<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 4 << 20, step)
}
