//! Hooks for those who watch a batch run. Each is called once for all active lanes.

use oclemu_ir::AtomicOp;
use oclemu_lanes::Mask;
use oclemu_plan::{Action, SiteId, Step};
use oclemu_race::Run;

use crate::{Batch, Kind, Tag};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Continue,
    Pause,
}

#[allow(unused_variables, reason = "the names document the hooks")]
pub trait Observer {
    /// A pause leaves `step` to run next, without asking again. To stop right after an access or a
    /// fault, note it and pause here.
    fn before_step(&mut self, batch: &Batch, step: &Step) -> Flow {
        Flow::Continue
    }

    /// Comes before memory changes, and only for the lanes that are in bounds.
    fn access(&mut self, batch: &Batch, access: &Access) {}

    /// Comes after the step. [`Batch::findings`] has the details.
    fn fault(&mut self, batch: &Batch, kind: Kind, site: SiteId, lanes: &Mask) {}
}

/// One step's accesses to one allocation.
#[derive(Clone, Copy, Debug)]
pub struct Access<'a> {
    pub tag: Tag,
    pub site: SiteId,
    pub touch: Touch,
    /// For each lane.
    pub bytes: u32,
    /// Offsets count from the start of the allocation.
    pub runs: &'a [Run],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    Read,
    Write,
    Atomic { reads: bool, writes: bool },
}

impl From<Action> for Touch {
    fn from(action: Action) -> Self {
        match action {
            Action::Load => Self::Read,
            Action::Store => Self::Write,
            Action::Atomic { op, .. } => {
                Self::Atomic { reads: op != AtomicOp::Store, writes: op != AtomicOp::Load }
            }
        }
    }
}

impl Touch {
    pub fn reads(self) -> bool {
        matches!(self, Self::Read | Self::Atomic { reads: true, .. })
    }

    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Atomic { writes: true, .. })
    }
}
