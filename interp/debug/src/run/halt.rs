//! Stopping a kernel that does not stop by itself: interrupts, time-outs, waits and hangs.

use std::time::{Duration, Instant};

use oclemu_interp::{Checks, Finding, Kind, WorkItem};

use super::{Movement, Run};
use crate::client::Client;
use crate::machine::{PauseConditions, StackFrame, State};
use crate::protocol::{Id, Reason, Result};
use crate::timeline::Groups;

/// How long a group is stepped, to get to where it was when a run at full speed was stopped.
const CATCH_UP: Duration = Duration::from_millis(100);
/// How long a group is stepped before it is suspected of hanging.
pub(super) const FIRST_HANG_CHECK: Duration = Duration::from_millis(800);

impl Movement {
    pub(super) fn is_halting(&self) -> bool {
        self.halt.is_some()
    }

    pub(super) fn halt_soon(&mut self, hang: Option<Finding>) {
        self.halt = Some((Instant::now() + CATCH_UP, hang));
    }
}

impl Run {
    pub(super) fn check_limits(&mut self, client: &Client, movement: &mut Movement) -> Result<()> {
        let timeout =
            self.machine.options.timeout.filter(|&limit| movement.started.elapsed() > limit);
        let is_stepping = self.timeline.current().is_some_and(|group| !group.is_finished());
        if is_stepping && client.signals.check().is_err() {
            movement.halt = Some((Instant::now(), None));
        } else if let (Some(limit), true, None) = (timeout, is_stepping, &movement.halt) {
            let message = format!("the kernel is still running after {limit:?}");
            movement.halt = Some((Instant::now(), self.hang(message)));
        } else if is_stepping
            && !movement.is_halting()
            && movement.started.elapsed() > movement.next_hang_check
        {
            self.look_for_hang(client, movement)?;
            movement.next_hang_check = 4 * movement.started.elapsed();
        }
        Ok(())
    }

    /// The iteration counters of the debug plan hide from the executor that a loop repeats itself,
    /// so the kernel is run as it was written: first the groups that have started, then all.
    fn look_for_hang(&mut self, client: &Client, movement: &mut Movement) -> Result<()> {
        if !self.timeline.edits.is_empty() {
            return Ok(());
        }
        let (all, present) = (self.machine.groups(), self.timeline.save()?);
        let (started, budget) =
            (all.without(self.timeline.unstarted()), movement.next_hang_check / 4);
        let mut hang_in = |groups: &Groups| -> Result<Option<Finding>> {
            self.timeline.origin()?.restore();
            let (start, signals) = (Instant::now(), &client.signals);
            let scan = self.scan(&[], groups, Checks::NONE, &mut |_| {
                start.elapsed() > budget || signals.is_wanted()
            });
            present.restore();
            Ok(scan?.outcome.findings.into_iter().find(|finding| finding.kind == Kind::Hang))
        };
        if hang_in(&started)?.is_none() {
            return Ok(());
        }
        match hang_in(&all)? {
            Some(hang) => movement.halt = Some((Instant::now(), Some(hang))),
            None => self.yield_turn(movement, State::Waiting)?,
        }
        Ok(())
    }

    /// Lets another group run while the current one waits for it. When all only wait, it is a hang.
    pub(super) fn yield_turn(&mut self, movement: &mut Movement, state: State) -> Result<()> {
        movement.idle_turns = if state == State::Stuck { movement.idle_turns + 1 } else { 0 };
        let parked = self.timeline.parked();
        let next = match self.timeline.unstarted().first() {
            _ if movement.is_halting() => None,
            Some(unstarted) if state != State::Hung => Some(unstarted),
            _ if state == State::Hung || movement.idle_turns > 2 * parked.len() + 2 => {
                let message = "this loop can never end: each iteration leaves everything as it was";
                movement.halt = Some((Instant::now(), self.hang(message.into())));
                None
            }
            _ => parked.first().map(|group| group.index),
        };
        next.map_or(Ok(()), |group| self.timeline.enter(group))
    }

    /// A hang at the place where the current group is running.
    fn hang(&self, message: String) -> Option<Finding> {
        let group = self.timeline.current()?;
        let work_item = WorkItem { group: group.index, local: group.active().next()? };
        let place = |level: StackFrame| {
            (
                self.code().function(level.stop_point).name.clone(),
                self.code()[level.stop_point].span,
            )
        };
        let stack: Vec<_> = self.view_of(work_item)?.stack().into_iter().map(place).collect();
        let (span, Id(work_item), count) =
            (stack.first()?.1, self.space().id(work_item), group.active().count() as u64);
        Some(Finding {
            kind: Kind::Hang,
            span,
            message,
            work_item,
            count,
            stack,
            related: Vec::new(),
            help: Vec::new(),
            class: None,
            flags: Vec::new(),
            overruns: Vec::new(),
            memory: None,
        })
    }

    /// Stops where the group is, in the work-item that the user cares about if that is running.
    pub(super) fn halt(
        &mut self,
        client: &mut Client,
        movement: &Movement,
        hang: Option<Finding>,
    ) -> Reason {
        let Some(group) = self.timeline.current() else { return Reason::Interrupted };
        let wanted = [
            hang.as_ref().and_then(|hang| self.work_item_of(hang)),
            movement.followed.as_ref().map(|followed| followed.0),
            self.chosen(client),
        ];
        let wanted = wanted
            .into_iter()
            .flatten()
            .find(|work_item| work_item.group == group.index && group.is_active(work_item.local));
        let work_item = wanted
            .unwrap_or(WorkItem { group: group.index, local: group.active().next().unwrap_or(0) });
        let (conditions, limit) = (
            PauseConditions { lane: Some(work_item.local), ..PauseConditions::default() },
            group.tick() + 1000,
        );
        while self.timeline.current().is_some_and(|group| {
            let is_at_line = group.statement().is_some() && group.is_active(work_item.local);
            !is_at_line && group.tick() < limit && !group.is_finished()
        }) {
            self.timeline.advance(limit, &conditions);
        }
        self.look_at(client, work_item);
        let Some(hang) = hang else { return Reason::Interrupted };
        self.tell(client, &hang, None);
        self.findings.abandoned = true;
        Reason::Finding { kind: Kind::Hang, message: hang.message }
    }
}
