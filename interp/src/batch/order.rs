//! What an unusual schedule changes within a batch, and the waits that rely on others running.

#![forbid(unsafe_code)]

use oclemu_ir::AtomicOp;
use oclemu_lanes::Mask;
use oclemu_plan::{Action, Memory, Step, StepKind};

use super::Batch;
use crate::checks::progress::{self, Awaited, Poll};
use crate::{Execution, Pointer};

impl Batch {
    /// Whether the lanes of an atomic must be taken one by one.
    #[inline(always)]
    pub(super) fn follows_atomics(&self) -> bool {
        self.is_reordered || !self.machine.parked.is_empty() && self.has_stuck_lanes()
    }

    pub(crate) fn has_stuck_lanes(&self) -> bool {
        self.machine.lane_sets().any(|set| set.is_stuck)
    }

    /// What a random schedule draws its next choice from.
    pub(super) fn next_turn(&mut self) -> [u64; 2] {
        self.spin.turns += 1;
        [self.machine.geometry.groups.start, self.spin.turns]
    }

    /// Whether the active lanes are to let the others go before this step.
    pub(super) fn must_give_way(&mut self, execution: &Execution, step: &Step) -> bool {
        matches!(step.kind, StepKind::Memory(Memory { action: Action::Atomic { .. }, .. }))
            && self.machine.running.has_waiting()
            && !self.spin.is_probing()
            && execution.options.schedule.gives_way(self.next_turn())
    }

    /// One lane has carried out an atomic.
    pub(super) fn note_atomic(
        &mut self,
        execution: &Execution,
        (lane, pointer): (usize, Pointer),
        op: AtomicOp,
        has_changed: bool,
    ) {
        let takes_lock = matches!(op, AtomicOp::Exchange | AtomicOp::CompareExchange);
        self.spin.note_poll(Poll { lane, pointer, site: self.machine.site(), takes_lock });
        if has_changed && !self.machine.parked.is_empty() {
            let stuck = self.machine.parked.iter().filter(|set| set.is_stuck);
            let stuck = stuck.fold(Mask::EMPTY, |all, set| all | set.active.mask());
            let is_ended = |poll: &mut Poll| poll.pointer == pointer && stuck.has(poll.lane);
            let ended: Vec<_> = self.spin.polls.extract_if(.., is_ended).collect();
            progress::check_release(&mut self.context(execution), &ended, lane, pointer);
        }
    }

    /// Every running group is stuck, and only starting more has let the launch go on.
    pub(crate) fn report_wait_for_unstarted(&mut self, execution: &Execution) {
        let stuck: Vec<_> = self.machine.lane_sets().filter(|set| set.is_stuck).collect();
        let waits: Vec<_> = stuck.iter().map(|set| (set.pc, set.active.mask())).collect();
        for (pc, lanes) in waits {
            let poll = self.spin.polls.iter().find(|poll| lanes.has(poll.lane));
            let site = poll.map_or(execution.plan().steps[pc as usize].site, |poll| poll.site);
            progress::report(&mut self.context(execution), site, &lanes, Awaited::Unstarted);
        }
    }
}
