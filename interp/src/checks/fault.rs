//! What a check has found, as data about one work-item at one step.

use std::time::Duration;

use oclemu_arith::{Op, Scalar};
use oclemu_ir::{Team, Trap};
use oclemu_plan::SiteId;
use oclemu_race::Conflict;

use crate::memory::Absence;
use crate::{Kind, Pointer, Tag, Touch};

#[derive(Clone, Debug)]
pub(crate) enum Fault {
    Access {
        problem: AccessProblem,
        pointer: Pointer,
        bytes: u32,
        touch: Touch,
    },
    Subscript {
        index: i64,
        length: u64,
    },
    OutsideImage {
        image: Tag,
        at: [i32; 3],
        touch: Touch,
    },
    NotAnImage,
    ImagePairing {
        image: Tag,
        op: oclemu_ir::ImageOp,
        mismatch: oclemu_image::Mismatch,
    },
    Arithmetic {
        fault: oclemu_arith::Fault,
        op: Op,
        ty: Scalar,
        operands: [u64; 3],
    },
    /// Finite operands give a NaN or an infinity.
    NotFinite {
        op: Op,
        ty: Scalar,
        operands: Vec<u64>,
        is_nan: bool,
    },
    /// Only some members of a team are here. `absent` is the lowest of the others.
    PartialTeam {
        team: Team,
        step: TeamStep,
        present: usize,
        members: usize,
        absent: ([u64; 3], Whereabouts),
    },
    /// The work-item gives the step other arguments than the team's `first` does.
    UnequalArguments {
        team: Team,
        step: TeamStep,
        first: [u64; 3],
    },
    Unset {
        origin: Tag,
        usage: Usage,
    },
    Race {
        tag: Tag,
        conflict: Conflict,
        is_copy: bool,
    },
    /// An access to a byte of an asynchronous copy that has not been waited for.
    CopyCollision {
        pointer: Pointer,
        bytes: u32,
        touch: Touch,
        copy: SiteId,
        copy_writes: bool,
    },
    CopyNotAwaited {
        target: Tag,
    },
    /// A wait for an event that no copy has given.
    UnknownEvent,
    NeedsProgress(super::progress::Awaited),
    /// What is undefined in the format of a `printf`.
    Format(String),
    EndlessLoop {
        has_unstarted_groups: bool,
    },
    TimedOut(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AccessProblem {
    Null,
    Trap(Trap),
    /// The pointer leads to no allocation that there has ever been.
    Wild,
    Outside,
    /// The variable's function has returned.
    Returned,
    Absent(Absence),
    Freed,
    Unlisted,
    ReadOnly,
    WriteOnly,
    Misaligned {
        alignment: i64,
    },
}

impl AccessProblem {
    pub fn kind(self) -> Kind {
        match self {
            Self::Null => Kind::NullPointer,
            Self::Trap(_) => Kind::Trap,
            Self::Wild | Self::Outside | Self::Returned => Kind::OutOfBounds,
            Self::Freed | Self::Absent(Absence::Released) => Kind::UseAfterFree,
            Self::Unlisted | Self::Absent(Absence::NotGiven) => Kind::UnlistedMemory,
            Self::ReadOnly => Kind::ReadOnlyWrite,
            Self::WriteOnly => Kind::WriteOnlyRead,
            Self::Misaligned { .. } => Kind::Misaligned,
        }
    }
}

/// A step that a whole team must take together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TeamStep {
    Barrier,
    Collective,
    AsyncCopy,
    Wait,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Whereabouts {
    Finished,
    /// It took the other side of this branch.
    Parted(SiteId),
    At(SiteId),
}

/// What is done with an unset value.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Usage {
    Branch,
    Address,
    ImagePosition,
    AsyncCopy,
    Printed,
    StoredIn(Tag),
    AtomicUpdate,
}
