//! Moving forwards: `continue`, `step`, `next`, `finish` and `until`.

use std::time::{Duration, Instant};

use oclemu_interp::Finding;

use super::schedule::Scheduled;
use super::{Phase, Run, traps};
use crate::catalog::Catalog;
use crate::client::Client;
use crate::code::{Role, SpotId};
use crate::machine::{Level, Pause, Sensors, State};
use crate::protocol::{Motion, Reason, Result};
use crate::space::Seat;

/// How long to run before looking for requests.
const TURN: Duration = Duration::from_millis(10);

/// One command's worth of moving.
pub(crate) struct Travel {
    /// The work-item that is followed, and where to. Without it, anything may stop.
    pub(super) followed: Option<(Seat, Goal)>,
    motion: Motion,
    remaining: u64,
    pub(super) started: Instant,
    /// When to stop wherever the group is, and the hang to report if the user did not ask for it.
    pub(super) halt: Option<(Instant, Option<Finding>)>,
    /// The groups that have had a turn, one after another, and only waited.
    pub(super) idle_turns: usize,
    /// When next to ask whether the group will ever finish.
    pub(super) doubt: Duration,
    /// Breakpoints that other work-items passed, and how often.
    passed: Vec<(u32, u64)>,
}

pub(super) enum Goal {
    Entry,
    /// A line of one of these frames, or of any; in the first, only one after `after`.
    Line {
        frames: Option<Vec<u64>>,
        after: u32,
        /// Whether lines in a library's headers count, as they do for a step that starts in one.
        in_library: bool,
    },
    /// One of the spots, or the return to a stack that is shallower than `depth`.
    Return {
        depth: usize,
        spots: Vec<SpotId>,
    },
}

pub(crate) enum Progress {
    Going,
    Stopped(Reason),
    Ended,
}

impl Travel {
    /// One that follows no work-item, as `continue` does.
    pub fn free() -> Self {
        Self {
            followed: None,
            motion: Motion::Continue,
            remaining: 1,
            started: Instant::now(),
            halt: None,
            doubt: super::halt::FIRST_DOUBT,
            idle_turns: 0,
            passed: Vec::new(),
        }
    }
}

impl Run {
    /// Sets out for the first line of the chosen work-item.
    pub fn depart_for_entry(&mut self, client: &Client) -> Result<Travel> {
        let first = self.machine.groups().first().map(|group| Seat { group, lane: 0 });
        let Some(seat) = self.chosen(client).or(first) else { return Ok(Travel::free()) };
        self.bring(client, seat.group, false)?;
        Ok(Travel { followed: Some((seat, Goal::Entry)), ..Travel::free() })
    }

    pub fn depart(
        &mut self,
        client: &Client,
        catalog: &Catalog,
        motion: Motion,
        frame: usize,
        count: u64,
    ) -> Result<Travel> {
        let stack = self.stack();
        let level = self.levels(&stack).nth(frame).map(|level| level.frame);
        let frame = stack.iter().position(|it| Some(it.frame) == level).unwrap_or(frame);
        let seat = match (self.focus, &motion) {
            (_, Motion::Continue) => return Ok(Travel::free()),
            (_, Motion::Finish) if frame + 1 >= stack.len() => {
                return Err("\"finish\" not meaningful in the outermost frame.".into());
            }
            (None, _) if self.timeline.now().is_empty() => return self.depart_for_entry(client),
            (Some(seat), _) if !stack.is_empty() => seat,
            _ => return Ok(Travel::free()),
        };
        let frame = frame.min(stack.len() - 1);
        let goal = match &motion {
            Motion::Advance(location) => Goal::Return {
                depth: stack.len() - frame,
                spots: traps::spots(self.code(), catalog, location, None)?,
            },
            _ => self.goal(&motion, &stack[frame..]),
        };
        self.alarms.clear();
        self.detour = None;
        // One that waits for the others is shown at a line that it has yet to enter.
        let is_ahead = matches!(
            (&goal, self.code()[stack[0].spot].role),
            (Goal::Line { .. }, Role::Line { .. })
        ) && self.view_of(seat).is_some_and(|view| view.is_waiting());
        let (goal, remaining) = if is_ahead {
            (self.goal(&Motion::Step, &stack), count.saturating_add(1))
        } else {
            (goal, count)
        };
        Ok(Travel { followed: Some((seat, goal)), motion, remaining, ..Travel::free() })
    }

    fn goal(&self, motion: &Motion, stack: &[Level]) -> Goal {
        let frames = Some(stack.iter().map(|level| level.frame).collect());
        let in_library = self.is_in_library(stack[0].spot);
        match motion {
            Motion::Finish => Goal::Return { depth: stack.len(), spots: Vec::new() },
            Motion::Next => Goal::Line { frames, after: 0, in_library },
            Motion::Until => Goal::Line { frames, after: self.line(stack[0].spot), in_library },
            _ => Goal::Line { frames: None, after: 0, in_library },
        }
    }

    fn is_in_library(&self, spot: SpotId) -> bool {
        self.code().original.sources.is_library(self.code()[spot].span)
    }

    fn line(&self, spot: SpotId) -> u32 {
        self.code().original.sources.line(self.code()[spot].span).map_or(0, |(_, line)| line)
    }

    /// Runs for a moment.
    pub fn proceed(&mut self, client: &mut Client, travel: &mut Travel) -> Result<Progress> {
        let progress = self.take_turn(client, travel)?;
        self.flush(client);
        if !matches!(progress, Progress::Going) {
            for (id, count) in travel.passed.drain(..) {
                let times = if count == 1 { "once".into() } else { format!("{count} times") };
                client.notice(format_args!(
                    "[On the way, other work-items passed breakpoint {id} {times}]"
                ));
            }
        }
        if matches!(progress, Progress::Ended) {
            (self.phase, self.focus) = (Phase::Ended, None);
            self.explain_misses(client);
        }
        Ok(progress)
    }

    fn take_turn(&mut self, client: &mut Client, travel: &mut Travel) -> Result<Progress> {
        self.phase = Phase::Inside;
        if let Some(moment) = self.detour.take() {
            self.timeline.seek(&moment)?;
        }
        if self.findings.abandoned && travel.followed.is_none() {
            return Ok(Progress::Ended);
        }
        self.watch_the_clock(client, travel)?;
        let (start, mut sensors) = (Instant::now(), self.travel_sensors(client, travel));
        loop {
            if let Some(reason) = travel.followed.is_none().then(|| self.pending(client)).flatten()
            {
                return Ok(Progress::Stopped(reason));
            }
            if self.timeline.current().is_none_or(|group| group.is_finished()) {
                return Ok(match self.schedule(client, travel)? {
                    Scheduled::Moved => Progress::Going,
                    Scheduled::Stopped(reason) => Progress::Stopped(reason),
                    Scheduled::Ended => Progress::Ended,
                });
            }
            if let Some((_, hang)) =
                travel.halt.take_if(|(deadline, _)| *deadline <= Instant::now())
            {
                return Ok(Progress::Stopped(self.halt(client, travel, hang)));
            }
            if start.elapsed() > TURN {
                return Ok(Progress::Going);
            }
            let pause = self.timeline.advance(u64::MAX, &sensors);
            if let Some(reason) = self.react(client, travel, &pause) {
                return Ok(Progress::Stopped(reason));
            }
            if matches!(pause.state, State::Waiting | State::Stuck | State::Hung) {
                self.yield_turn(travel, pause.state)?;
                sensors = self.travel_sensors(client, travel);
            }
        }
    }

    fn travel_sensors(&self, client: &Client, travel: &Travel) -> Sensors {
        let mut sensors = self.sensors(client);
        let index = self.timeline.current().map(|group| group.index);
        let lane_of = |seat: Seat| Some(seat.lane).filter(|_| Some(seat.group) == index);
        sensors.lane = travel.followed.as_ref().and_then(|followed| lane_of(followed.0));
        let races = self.foreign_races.iter();
        sensors.spans =
            races.filter_map(|race| Some((race.span, lane_of(self.seat_of(race)?)?))).collect();
        sensors
    }

    /// A stop that is due at the present tick, for a work-item that has not been reported yet.
    fn pending(&mut self, client: &mut Client) -> Option<Reason> {
        while let Some(alarm) = self.alarms.pop_front() {
            if let Some(reason) = self.sound(client, alarm) {
                return Some(reason);
            }
        }
        loop {
            let mut hits = self.hits(client, false).peekable();
            let seat = hits.peek()?.0;
            let ids: Vec<_> = hits.take_while(|hit| hit.0 == seat).map(|hit| hit.1).collect();
            if let Some(reason) = self.take_hits(client, seat, &ids) {
                return Some(reason);
            }
        }
    }

    fn react(&mut self, client: &mut Client, travel: &mut Travel, pause: &Pause) -> Option<Reason> {
        self.log_arrivals(client);
        self.alarms = self.alarms(client, &pause.touches).into();
        let races: Vec<_> =
            self.foreign_races.extract_if(.., |race| pause.spans.contains(&race.span)).collect();
        let mut stop = None;
        for finding in pause.findings.iter().chain(&races) {
            stop = self.meet(client, finding).or(stop);
        }
        if let Some((seat, id)) = self.expired_watch(client).filter(|_| stop.is_none()) {
            client.retire(id);
            self.look_at(client, seat);
            stop = Some(Reason::WatchEnded(id));
        }
        while stop.is_none()
            && let Some(alarm) = self.alarms.pop_front()
        {
            stop = self.sound(client, alarm);
        }
        stop.or_else(|| self.follow(client, travel))
    }

    /// Whether the followed work-item has got where it was going, or to a breakpoint of its own.
    fn follow(&mut self, client: &mut Client, travel: &mut Travel) -> Option<Reason> {
        let &(seat, ref goal) = travel.followed.as_ref()?;
        let mut own = Vec::new();
        for (other, id) in self.hits(client, false) {
            match travel.passed.iter_mut().find(|passed| passed.0 == id) {
                _ if other == seat => own.push(id),
                Some(passed) => passed.1 += 1,
                None => travel.passed.push((id, 1)),
            }
        }
        let group = self.timeline.current().filter(|group| group.index == seat.group)?;
        let stack = self.view_of(seat)?.stack();
        let spot = group.statement().filter(|_| group.is_active(seat.lane));
        let arrival = spot.and_then(|spot| self.arrival(seat, goal, spot, &stack));
        if let Some(reason) =
            (!own.is_empty()).then(|| self.take_hits(client, seat, &own)).flatten()
        {
            self.forget_those_here(client, travel, seat);
            return Some(reason);
        }
        let reason = if stack.is_empty() { Reason::Finished } else { arrival? };
        travel.remaining -= 1;
        if travel.remaining > 0 && matches!(reason, Reason::Step) {
            travel.followed = Some((seat, self.goal(&travel.motion, &stack)));
            return None;
        }
        self.timeline.current_mut()?.reported.push(seat.lane);
        self.forget_those_here(client, travel, seat);
        self.look_at(client, seat);
        Some(reason)
    }

    /// Those that stand at a breakpoint now have not passed it: `continue` will report them.
    fn forget_those_here(&self, client: &Client, travel: &mut Travel, seat: Seat) {
        for (_, id) in self.hits(client, false).filter(|hit| hit.0 != seat) {
            travel
                .passed
                .iter_mut()
                .filter(|passed| passed.0 == id)
                .for_each(|passed| passed.1 = passed.1.saturating_sub(1));
        }
        travel.passed.retain(|passed| passed.1 > 0);
    }

    fn arrival(&self, seat: Seat, goal: &Goal, spot: SpotId, stack: &[Level]) -> Option<Reason> {
        match (goal, self.code()[spot].role) {
            (Goal::Entry | Goal::Line { in_library: false, .. }, _)
                if self.is_in_library(spot)
                    && self.code().lines().any(|(it, _)| !self.is_in_library(it)) =>
            {
                None
            }
            (Goal::Entry, _) => Some(Reason::Entry),
            (Goal::Line { frames: None, .. }, Role::Line { .. }) => Some(Reason::Step),
            (Goal::Line { frames: Some(frames), after, .. }, Role::Line { .. }) => {
                let position = frames.iter().position(|&frame| frame == stack[0].frame)?;
                (position > 0 || self.line(spot) > *after).then_some(Reason::Step)
            }
            (Goal::Return { spots, .. }, _) if spots.contains(&spot) => {
                Some(Reason::Returned(None))
            }
            (Goal::Return { depth, .. }, Role::AfterCall(result)) if stack.len() < *depth => {
                Some(Reason::Returned(result.and_then(|result| self.returned(seat, spot, result))))
            }
            _ => None,
        }
    }
}
