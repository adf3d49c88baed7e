//! What the planner hands to the executor.

use std::ops::Range;

use oclemu_ir::{
    Access, AddressSpace, AtomicOp, BlockId, Collective, FunctionId, GlobalId, ImageOp, Op,
    Permission, Query, Scalar, ScopeId, Team, VariableId,
};
use oclemu_source::Span;
use smallvec::SmallVec;

oclemu_ir::handles!(
    /// A routine, or one call that was inlined into it. Frame 0 is the kernel.
    FrameId,
    Register,
    RoutineId,
    /// A place in the source, in one frame.
    SiteId,
    /// A variable of any function. The frames of a function share its slots.
    SlotId,
);

/// The contents of a [`Plan`](crate::Plan).
#[derive(Clone, Debug, Default)]
pub struct PlanParts {
    pub steps: Vec<Step>,
    /// The steps before this one need not run again for the next batch of the same size.
    pub body: u32,
    /// In the order of their steps: each before those that call it, and the kernel last. If there
    /// are several, step 0 jumps to the kernel.
    pub routines: Vec<Routine>,
    pub registers: Vec<Class>,
    /// Registers that are filled before a batch starts and never written again.
    pub inputs: Vec<(Register, Input)>,
    /// For each function, if it is called as a routine: the uniform register that holds the step to
    /// return to.
    pub links: Vec<Option<Register>>,
    pub sites: Vec<Site>,
    pub frames: Vec<Frame>,
    pub slots: Vec<Slot>,
    /// The slot of each function's first variable.
    pub first_slots: Vec<SlotId>,
    /// For each `Printf`, the type of each argument and how many values it takes.
    pub printf_arguments: Vec<Vec<(Scalar, u8)>>,
    /// For each `Count`, the places that it stands for.
    pub marks: Vec<Vec<(Mark, SiteId)>>,
    pub effects: Effects,
}

impl PlanParts {
    /// Whether it has `Count` steps.
    pub fn counts(&self) -> bool {
        !self.marks.is_empty()
    }

    pub fn slot_of(&self, function: FunctionId, variable: VariableId) -> SlotId {
        SlotId(self.first_slots[function.index()].0 + variable.0)
    }

    pub fn function_at(&self, site: SiteId) -> FunctionId {
        self.frames[self.sites[site.index()].frame.index()].function
    }

    /// The routine that has this step, which is not the jump to the kernel.
    pub fn routine_at(&self, pc: u32) -> RoutineId {
        RoutineId::new(self.routines.partition_point(|routine| routine.steps.end <= pc))
    }

    /// The `Call` step that last entered a function's routine. `read` gives a uniform register.
    pub fn caller(&self, function: FunctionId, read: impl Fn(Register) -> u64) -> Option<u32> {
        (read(self.links[function.index()]?) as u32).checked_sub(1)
    }

    /// `site`, and then each call that led there, whether it was inlined or not.
    pub fn stack(&self, site: SiteId, read: impl Fn(Register) -> u64) -> Vec<SiteId> {
        let outer = |site: &SiteId| {
            let Frame { function, call } = self.frames[self.sites[site.index()].frame.index()];
            call.or_else(|| Some(self.steps[self.caller(function, &read)? as usize].site))
        };
        std::iter::successors(Some(site), outer).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub span: Span,
    pub frame: FrameId,
    /// The instruction in the frame's function. One past a block's last is its terminator.
    pub block: BlockId,
    pub inst: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub function: FunctionId,
    /// Where it was inlined; `None` for the function of a routine.
    pub call: Option<SiteId>,
}

/// The steps of the kernel, or of a function that is not inlined.
#[derive(Clone, Debug)]
pub struct Routine {
    pub function: FunctionId,
    pub steps: Range<u32>,
    /// The registers that a caller fills.
    pub parameters: Vec<Register>,
}

#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub function: FunctionId,
    pub variable: VariableId,
    pub space: AddressSpace,
    pub size: u64,
    /// The size of its largest scalar.
    pub granule: u32,
    /// False if it lives in registers alone.
    pub in_memory: bool,
}

/// What happens at a site whenever a `Count` step runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mark {
    /// Its block starts.
    Block,
    /// Its branch is taken.
    Taken,
    /// It reads this many bytes of a `constant` table, which the planner has looked up already.
    TableRead(u32),
}

/// What a kernel may do, whatever its arguments.
#[derive(Clone, Debug, Default)]
pub struct Effects {
    /// For each value that the kernel is called with, whether it may write through it.
    pub writes_argument: Vec<bool>,
    /// Whether it uses the result of an atomic, so that the order of work-items can show.
    pub uses_atomic_results: bool,
    /// Whether such an atomic is in a loop, so that work-items may wait for each other.
    pub may_spin: bool,
    pub has_atomics: bool,
    pub has_fences: bool,
    /// Whether it has barriers, collectives or asynchronous copies.
    pub synchronizes: bool,
    /// Whether it has asynchronous copies.
    pub copies: bool,
}

/// What a register holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// One value for all active lanes.
    Uniform,
    /// Up to 32 bits for each lane.
    Narrow,
    /// 64 bits for each lane.
    Wide,
    /// How an index is spread over the lanes.
    Pattern,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    Const(u64),
    /// One of the values that the kernel is called with.
    Argument(u32),
    Query(Query, u8),
    /// The global id of the batch's first lane.
    Origin(u8),
    /// The global id along the first axis, less the origin.
    Column,
    /// The address of a variable, plus an offset.
    Slot(SlotId, i64),
    Global(GlobalId, i64),
    /// Zero, read from a variable that nothing has set.
    Unset(SlotId),
}

#[derive(Clone, Debug)]
pub struct Step {
    pub kind: StepKind,
    pub operands: SmallVec<[Register; 4]>,
    pub results: SmallVec<[Register; 4]>,
    pub site: SiteId,
}

/// Variants without a comment take the operands of the IR instruction of that name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StepKind {
    Op(Op, Scalar),
    /// An `Op` that the source does not spell out, for an address or an id. It never faults.
    Address(Op, Scalar),
    /// `(index) -> pattern`. Neighbouring lanes count as consecutive if they differ by `unit`.
    Pattern {
        index: Scalar,
        unit: u32,
    },
    /// `(base, index, addend, pattern, the instruction's other operands)`. A pattern that is not of the
    /// class `Pattern` is absent, here and in `CheckSubscript`.
    Memory(Memory),
    /// `(index, pattern)`
    CheckSubscript {
        index: Scalar,
        length: u64,
    },
    IsInSpace(AddressSpace),
    Barrier(Team),
    Fence,
    Collective {
        team: Team,
        kind: Collective,
        ty: Scalar,
        convergent: bool,
    },
    AsyncCopy {
        element_size: u32,
    },
    WaitEvent,
    Image(ImageOp),
    /// `(format, values)`, with an index into [`Plan::printf_arguments`].
    Printf(u32),
    Declare(SlotId),
    /// A call of the site's function starts or ends. Left out if it has no variable in memory.
    Enter,
    Leave,
    Statement(ScopeId),
    /// Counts the active lanes, with an index into [`Plan::marks`].
    Count(u32),

    /// `(value) -> value`. Unless `masked`, inactive lanes may change.
    Move {
        masked: bool,
    },
    Jump {
        target: u32,
    },
    /// The jump from the end of a loop to its start. If it `may_spin`, it polls an atomic.
    Repeat {
        target: u32,
        may_spin: bool,
    },
    /// `(a, b)`: goes to `then` where the comparison holds. Both targets lie ahead.
    Branch {
        test: Op,
        ty: Scalar,
        then: u32,
        otherwise: u32,
    },
    /// `() -> link`: goes back to the start of a routine, and leaves the next step in its link
    /// register. The lanes that wait in the caller lie ahead, so they stay until it has returned.
    /// Arguments and results are passed by moves.
    Call(RoutineId),
    /// `(link)`: the end of a routine, which goes ahead to the step in its link register.
    Resume,
    /// The end of the kernel.
    Return,
}

impl StepKind {
    /// Where a jump or a branch leads. Calls are not counted.
    pub fn targets(self) -> impl Iterator<Item = u32> {
        let targets = match self {
            Self::Jump { target } | Self::Repeat { target, .. } => [Some(target), None],
            Self::Branch { then, otherwise, .. } => [Some(then), Some(otherwise)],
            _ => [None; 2],
        };
        targets.into_iter().flatten()
    }

    /// Whether it has [targets](Self::targets), and so does not just go on to the next step.
    pub fn is_jump(self) -> bool {
        self.targets().next().is_some()
    }
}

/// An access at `base + (index + addend) * scale + displacement`. The inner sum wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Memory {
    pub action: Action,
    pub access: Access,
    /// The number of consecutive values.
    pub count: u8,
    /// A 32- or 64-bit type, from which the index is extended.
    pub index: Scalar,
    pub scale: i64,
    pub displacement: i64,
}

impl Memory {
    /// The position of the first operand that is no part of the address.
    pub const FIRST_VALUE: usize = 4;
    pub const PATTERN: usize = 3;

    pub fn bytes(&self) -> u32 {
        self.access.ty.bytes() * u32::from(self.count)
    }

    /// The difference in the index between neighbouring elements.
    pub fn unit(&self) -> u32 {
        if self.scale == 1 { self.bytes() } else { 1 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Load,
    Store,
    Atomic { op: AtomicOp, legacy: bool },
}

impl Action {
    /// An atomic operation counts as a read and a write.
    #[inline(always)]
    pub fn is_allowed_by(self, permission: Permission) -> bool {
        match permission {
            Permission::ReadOnly => self == Self::Load,
            Permission::WriteOnly => self == Self::Store,
            Permission::ReadWrite => true,
        }
    }
}
