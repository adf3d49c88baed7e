//! Instructions. Each variant's comment gives `(operands) -> results`.

use oclemu_arith::{Op, Scalar};
use oclemu_source::Span;
use smallvec::SmallVec;

use crate::{AddressSpace, BlockId, FunctionId, GlobalId, ScopeId, Value, VariableId};

pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Debug)]
pub struct Inst {
    pub kind: InstKind,
    pub operands: Values,
    pub results: Values,
    /// Of the whole expression; for a load or a store, of the lvalue.
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InstKind {
    /// `() -> bits`
    Const(u64),
    /// `(up to three) -> result`
    Op(Op, Scalar),
    /// `(result) -> result`: marks what a built-in gave, where a device may be less exact.
    Inexact { builtin: &'static str, ty: Scalar, accuracy: Accuracy },
    /// `() -> answer`, of the type [`Query::result`]. The dimension is below 3.
    Query(Query, u8),

    /// `() -> pointer`
    VariableAddress(VariableId),
    /// `() -> pointer`
    GlobalAddress(GlobalId),
    /// `(pointer, index) -> pointer + index * scale`, with the index extended from the type `index`.
    Offset { index: Scalar, scale: i64 },
    /// `(pointer) -> bool`: whether it points into that space.
    IsInSpace(AddressSpace),
    /// `(index)`: comes just before the load, store or atomic whose lvalue subscripts an array
    /// inside a struct or inside another array. The span is that of the array.
    CheckSubscript { index: Scalar, length: u64 },
    /// `(pointer) -> consecutive values`
    Load(Access),
    /// `(pointer, consecutive values)`
    Store(Access),
    /// `(pointer, operand, expected, order, scope) -> old value`, with zero for what is unused.
    /// `legacy` marks the functions of OpenCL C 1.2, which have no order of their own.
    Atomic { op: AtomicOp, ty: Scalar, space: AddressSpace, legacy: bool },

    /// `(fence flags, scope)`
    Barrier(Team),
    /// `(fence flags, order, scope)`
    Fence,
    /// See [`Collective`]. If `convergent`, the whole team must take part; else only active items do.
    Collective { team: Team, kind: Collective, ty: Scalar, convergent: bool },
    /// `(to, from, count, stride of to, stride of from, event) -> event`, all 64 bits wide.
    /// Strides count elements.
    AsyncCopy { element_size: u32 },
    /// `(event)`
    WaitEvent,
    /// See [`ImageOp`].
    Image(ImageOp),
    /// `(format pointer, then for each argument a constant count and that many values) -> int`.
    /// The type of an argument is the one that its values were made with.
    Printf,
    /// `(arguments) -> returned values`
    Call(FunctionId),

    /// `()`: a private variable's declaration is reached, so that its contents are unset again.
    /// Variables also start unset with each call.
    Declare(VariableId),
    /// `()`: a place where a debugger stops. One comes before each statement and initialised
    /// declaration, each clause of a `for`, each test of a loop, and the function's closing brace.
    Statement(ScopeId),
}

#[derive(Clone, Debug)]
pub enum Terminator {
    Jump(BlockId),
    /// The condition is a `Bool`. A `switch` is a tree of these.
    Branch {
        condition: Value,
        then: BlockId,
        otherwise: BlockId,
    },
    Return(Values),
}

impl Terminator {
    pub fn successors(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        let targets = match *self {
            Self::Jump(to) => [Some(to), None],
            Self::Branch { then, otherwise, .. } => [Some(then), Some(otherwise)],
            Self::Return(_) => [None, None],
        };
        targets.into_iter().flatten()
    }

    /// Replaces each target by its entry in `numbers`.
    pub fn renumber(&mut self, numbers: &[BlockId]) {
        match self {
            Self::Jump(to) => *to = numbers[to.index()],
            Self::Branch { then, otherwise, .. } => {
                (*then, *otherwise) = (numbers[then.index()], numbers[otherwise.index()]);
            }
            Self::Return(_) => {}
        }
    }

    pub fn operands(&self) -> &[Value] {
        match self {
            Self::Jump(_) => &[],
            Self::Branch { condition, .. } => std::slice::from_ref(condition),
            Self::Return(values) => values,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub ty: Scalar,
    pub space: AddressSpace,
    /// The alignment in bytes that the language demands of the pointer.
    pub align: u32,
    /// Part of a whole vector, struct or union, which may carry unset bytes along.
    pub aggregate: bool,
}

/// How far a device's result may lie from the exact one. Each field adds to the bound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Accuracy {
    pub ulps: u32,
    /// An absolute error of two to this power.
    pub absolute_log2: Option<i8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Query {
    WorkDim,
    GlobalId,
    LocalId,
    GroupId,
    GlobalSize,
    LocalSize,
    EnqueuedLocalSize,
    NumGroups,
    GlobalOffset,
    MaxSubGroupSize,
    SubGroupSize,
    SubGroupId,
    SubGroupLocalId,
    NumSubGroups,
    EnqueuedNumSubGroups,
}

impl Query {
    pub const fn result(self) -> Scalar {
        use Query::*;
        match self {
            GlobalId | LocalId | GroupId | GlobalOffset => Scalar::U64,
            GlobalSize | LocalSize | EnqueuedLocalSize | NumGroups => Scalar::U64,
            _ => Scalar::U32,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    Load,
    /// Gives no result.
    Store,
    Exchange,
    /// Compares bits.
    CompareExchange,
    /// Stores `op(old, operand)`; integers wrap.
    Update(Op),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Team {
    Group,
    SubGroup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Collective {
    /// `(value, uint cluster size) -> result`; a cluster size of zero means the whole team.
    Reduce(Op),
    /// `(value) -> result`
    InclusiveScan(Op),
    /// `(value, identity) -> result`
    ExclusiveScan(Op),
    /// `(value, uint linear id in the team) -> that item's value`, which is unset if it is absent.
    Read,
}

/// An image comes first. There are always three coordinates, `x`, then `y` or the layer, then `z`
/// or the layer, with zero for those that the image lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageOp {
    /// `(image, sampler, coordinates) -> four channels`, of type `F32`, `I32` or `U32`.
    Sample { coordinate: Scalar, channel: Scalar },
    /// `(image, int coordinates) -> four channels`
    Read { channel: Scalar },
    /// `(image, int coordinates, four channels)`
    Write { channel: Scalar },
    /// `(image, int coordinates) -> uint`: these many bytes of a row, whatever the format. `x`
    /// counts bytes, and what lies outside the image repeats its edge.
    ReadBytes(u8),
    /// `(image, int coordinates, uint)`: likewise, and what lies outside is dropped.
    WriteBytes(u8),
    /// `(image) -> int`
    Query(ImageQuery),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageQuery {
    Width,
    Height,
    Depth,
    ArraySize,
    ChannelOrder,
    ChannelType,
}

/// The `uint` operands of barriers, fences and atomics, with the values that clang gives them.
pub mod sync {
    pub const LOCAL_FENCE: u32 = 1;
    pub const GLOBAL_FENCE: u32 = 2;
    pub const IMAGE_FENCE: u32 = 4;

    /// Set in the operand of a `WaitEvent` that is no event, but the number of those that follow.
    /// The whole group must agree on that too.
    pub const EVENT_COUNT: u64 = 1 << 63;

    pub const RELAXED: u32 = 0;
    pub const ACQUIRE: u32 = 2;
    pub const RELEASE: u32 = 3;
    pub const ACQ_REL: u32 = 4;
    pub const SEQ_CST: u32 = 5;

    pub const SCOPE_WORK_ITEM: u32 = 0;
    pub const SCOPE_WORK_GROUP: u32 = 1;
    pub const SCOPE_DEVICE: u32 = 2;
    pub const SCOPE_ALL_DEVICES: u32 = 3;
    pub const SCOPE_SUB_GROUP: u32 = 4;
}
