//! Stopping a kernel that does not stop by itself: interrupts, time-outs, waits and hangs.

use std::time::{Duration, Instant};

use oclemu_interp::{Checks, Finding, Kind};

use super::{Run, Travel};
use crate::client::Client;
use crate::machine::{Level, Sensors, State};
use crate::protocol::{Id, Reason, Result};
use crate::space::Seat;
use crate::timeline::Groups;

/// How long a group is stepped, to get to where it was when a run at full speed was stopped.
const CATCH_UP: Duration = Duration::from_millis(100);
/// How long a group is stepped before it is suspected of hanging.
pub(super) const FIRST_DOUBT: Duration = Duration::from_millis(800);

impl Travel {
    pub(super) fn is_halting(&self) -> bool {
        self.halt.is_some()
    }

    pub(super) fn halt_soon(&mut self, hang: Option<Finding>) {
        self.halt = Some((Instant::now() + CATCH_UP, hang));
    }
}

impl Run {
    pub(super) fn watch_the_clock(&mut self, client: &Client, travel: &mut Travel) -> Result<()> {
        let timeout =
            self.machine.options.timeout.filter(|&limit| travel.started.elapsed() > limit);
        let is_stepping = self.timeline.current().is_some_and(|group| !group.is_finished());
        if is_stepping && client.signals.check().is_err() {
            travel.halt = Some((Instant::now(), None));
        } else if let (Some(limit), true, None) = (timeout, is_stepping, &travel.halt) {
            let message = format!("the kernel is still running after {limit:?}");
            travel.halt = Some((Instant::now(), self.hang(message)));
        } else if is_stepping && !travel.is_halting() && travel.started.elapsed() > travel.doubt {
            self.look_for_hang(client, travel)?;
            travel.doubt = 4 * travel.started.elapsed();
        }
        Ok(())
    }

    /// The iteration counters of the debug plan hide from the executor that a loop repeats itself,
    /// so the kernel is run as it was written: first the groups that have started, then all.
    fn look_for_hang(&mut self, client: &Client, travel: &mut Travel) -> Result<()> {
        if !self.timeline.edits.is_empty() {
            return Ok(());
        }
        let (all, present) = (self.machine.groups(), self.timeline.save()?);
        let (started, budget) = (all.without(self.timeline.unstarted()), travel.doubt / 4);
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
            Some(hang) => travel.halt = Some((Instant::now(), Some(hang))),
            None => self.yield_turn(travel, State::Waiting)?,
        }
        Ok(())
    }

    /// Lets another group run while the current one waits for it. When all only wait, it is a hang.
    pub(super) fn yield_turn(&mut self, travel: &mut Travel, state: State) -> Result<()> {
        travel.idle_turns = if state == State::Stuck { travel.idle_turns + 1 } else { 0 };
        let parked = self.timeline.parked();
        let next = match self.timeline.unstarted().first() {
            _ if travel.is_halting() => None,
            Some(unstarted) if state != State::Hung => Some(unstarted),
            _ if state == State::Hung || travel.idle_turns > 2 * parked.len() + 2 => {
                let message = "this loop can never end: each iteration leaves everything as it was";
                travel.halt = Some((Instant::now(), self.hang(message.into())));
                None
            }
            _ => parked.first().map(|group| group.index),
        };
        next.map_or(Ok(()), |group| self.timeline.enter(group))
    }

    /// A hang at the place where the current group is running.
    fn hang(&self, message: String) -> Option<Finding> {
        let group = self.timeline.current()?;
        let seat = Seat { group: group.index, lane: group.active().next()? };
        let place = |level: Level| {
            (self.code().function(level.spot).name.clone(), self.code()[level.spot].span)
        };
        let stack: Vec<_> = self.view_of(seat)?.stack().into_iter().map(place).collect();
        let (span, Id(work_item), count) =
            (stack.first()?.1, self.space().id(seat), group.active().count() as u64);
        Some(Finding {
            kind: Kind::Hang,
            span,
            message,
            work_item,
            count,
            stack,
            related: Vec::new(),
            help: Vec::new(),
            overruns: Vec::new(),
            memory: None,
        })
    }

    /// Stops where the group is, in the work-item that the user cares about if that is running.
    pub(super) fn halt(
        &mut self,
        client: &mut Client,
        travel: &Travel,
        hang: Option<Finding>,
    ) -> Reason {
        let Some(group) = self.timeline.current() else { return Reason::Interrupted };
        let wanted = [
            hang.as_ref().and_then(|hang| self.seat_of(hang)),
            travel.followed.as_ref().map(|followed| followed.0),
            self.chosen(client),
        ];
        let wanted = wanted
            .into_iter()
            .flatten()
            .find(|seat| seat.group == group.index && group.is_active(seat.lane));
        let seat =
            wanted.unwrap_or(Seat { group: group.index, lane: group.active().next().unwrap_or(0) });
        let (sensors, limit) =
            (Sensors { lane: Some(seat.lane), ..Sensors::default() }, group.tick() + 1000);
        while self.timeline.current().is_some_and(|group| {
            let is_at_line = group.statement().is_some() && group.is_active(seat.lane);
            !is_at_line && group.tick() < limit && !group.is_finished()
        }) {
            self.timeline.advance(limit, &sensors);
        }
        self.look_at(client, seat);
        let Some(hang) = hang else { return Reason::Interrupted };
        self.tell(client, &hang, None);
        self.findings.abandoned = true;
        Reason::Finding { kind: Kind::Hang, message: hang.message }
    }
}
