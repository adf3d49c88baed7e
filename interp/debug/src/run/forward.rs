//! Moving forwards: `continue`, `step`, `next`, `finish` and `until`.

use std::time::{Duration, Instant};

use oclemu_interp::{Finding, WorkItem};

use super::schedule::Scheduled;
use super::skip::LoopWatch;
use super::{Phase, Run, armed};
use crate::catalog::Catalog;
use crate::client::Client;
use crate::code::{Role, StopPointId};
use crate::machine::{Pause, PauseConditions, StackFrame, State};
use crate::protocol::{Motion, Reason, Result};

/// How long to run before looking for requests.
const TURN: Duration = Duration::from_millis(10);

/// One command's worth of moving.
pub(crate) struct Movement {
    /// The work-item that is followed, and where to. Without it, anything may stop.
    pub(super) followed: Option<(WorkItem, Goal)>,
    motion: Motion,
    remaining: u64,
    pub(super) started: Instant,
    /// When to stop wherever the group is, and the hang to report if the user did not ask for it.
    pub(super) halt: Option<(Instant, Option<Finding>)>,
    /// The groups that have had a turn, one after another, and only waited.
    pub(super) idle_turns: usize,
    /// When next to ask whether the group will ever finish.
    pub(super) next_hang_check: Duration,
    /// Breakpoints that other work-items passed, and how often.
    passed: Vec<(u32, u64)>,
    pub(super) loops: LoopWatch,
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
    /// One of the stop points, or the return to a stack that is shallower than `depth`.
    Return {
        depth: usize,
        stop_points: Vec<StopPointId>,
    },
}

pub(crate) enum Progress {
    Going,
    Stopped(Reason),
    Ended,
}

impl Movement {
    /// One that follows no work-item, as `continue` does.
    pub fn free() -> Self {
        Self {
            followed: None,
            motion: Motion::Continue,
            remaining: 1,
            started: Instant::now(),
            halt: None,
            next_hang_check: super::halt::FIRST_HANG_CHECK,
            idle_turns: 0,
            passed: Vec::new(),
            loops: LoopWatch::default(),
        }
    }
}

impl Run {
    /// Sets out for the first line of the chosen work-item.
    pub fn movement_to_entry(&mut self, client: &Client) -> Result<Movement> {
        let first = self.machine.groups().first().map(|group| WorkItem { group, local: 0 });
        let Some(work_item) = self.chosen(client).or(first) else { return Ok(Movement::free()) };
        self.bring(client, work_item.group, false)?;
        Ok(Movement { followed: Some((work_item, Goal::Entry)), ..Movement::free() })
    }

    pub fn start_movement(
        &mut self,
        client: &Client,
        catalog: &Catalog,
        motion: Motion,
        frame: usize,
        count: u64,
    ) -> Result<Movement> {
        let stack = self.stack();
        let level = self.levels(&stack).nth(frame).map(|level| level.frame);
        let frame = stack.iter().position(|it| Some(it.frame) == level).unwrap_or(frame);
        let work_item = match (self.focus, &motion) {
            (_, Motion::Continue) => return Ok(Movement::free()),
            (_, Motion::Finish) if frame + 1 >= stack.len() => {
                return Err("\"finish\" not meaningful in the outermost frame.".into());
            }
            (None, _) if self.timeline.now().is_empty() => return self.movement_to_entry(client),
            (Some(work_item), _) if !stack.is_empty() => work_item,
            _ => return Ok(Movement::free()),
        };
        let frame = frame.min(stack.len() - 1);
        let goal = match &motion {
            Motion::Advance(location) => Goal::Return {
                depth: stack.len() - frame,
                stop_points: armed::stop_points(self.code(), catalog, location, None)?,
            },
            _ => self.goal(&motion, &stack[frame..]),
        };
        self.watch_hits.clear();
        self.resume_from = None;
        // One that waits for the others is shown at a line that it has yet to enter.
        let is_ahead = matches!(
            (&goal, self.code()[stack[0].stop_point].role),
            (Goal::Line { .. }, Role::Line { .. })
        ) && self.view_of(work_item).is_some_and(|view| view.is_waiting());
        let (goal, remaining) = if is_ahead {
            (self.goal(&Motion::Step, &stack), count.saturating_add(1))
        } else {
            (goal, count)
        };
        Ok(Movement { followed: Some((work_item, goal)), motion, remaining, ..Movement::free() })
    }

    fn goal(&self, motion: &Motion, stack: &[StackFrame]) -> Goal {
        let frames = Some(stack.iter().map(|level| level.frame).collect());
        let in_library = self.is_in_library(stack[0].stop_point);
        match motion {
            Motion::Finish => Goal::Return { depth: stack.len(), stop_points: Vec::new() },
            Motion::Next => Goal::Line { frames, after: 0, in_library },
            Motion::Until => {
                Goal::Line { frames, after: self.line(stack[0].stop_point), in_library }
            }
            _ => Goal::Line { frames: None, after: 0, in_library },
        }
    }

    fn is_in_library(&self, stop_point: StopPointId) -> bool {
        self.code().original.sources.is_library(self.code()[stop_point].span)
    }

    pub(super) fn line(&self, stop_point: StopPointId) -> u32 {
        self.code().original.sources.line(self.code()[stop_point].span).map_or(0, |(_, line)| line)
    }

    /// Runs for a moment.
    pub fn proceed(&mut self, client: &mut Client, movement: &mut Movement) -> Result<Progress> {
        let progress = self.take_turn(client, movement)?;
        self.flush(client);
        if !matches!(progress, Progress::Going) {
            for (id, count) in movement.passed.drain(..) {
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

    fn take_turn(&mut self, client: &mut Client, movement: &mut Movement) -> Result<Progress> {
        self.phase = Phase::Inside;
        if let Some(history) = self.resume_from.take() {
            self.timeline.seek(&history)?;
        }
        if self.findings.abandoned && movement.followed.is_none() {
            return Ok(Progress::Ended);
        }
        self.check_limits(client, movement)?;
        let (start, mut conditions) = (Instant::now(), self.movement_conditions(client, movement));
        loop {
            if let Some(reason) =
                movement.followed.is_none().then(|| self.pending(client)).flatten()
            {
                return Ok(Progress::Stopped(reason));
            }
            if self.timeline.current().is_none_or(|group| group.is_finished()) {
                return Ok(match self.schedule(client, movement)? {
                    Scheduled::Moved => Progress::Going,
                    Scheduled::Stopped(reason) => Progress::Stopped(reason),
                    Scheduled::Ended => Progress::Ended,
                });
            }
            if let Some((_, hang)) =
                movement.halt.take_if(|(deadline, _)| *deadline <= Instant::now())
            {
                return Ok(Progress::Stopped(self.halt(client, movement, hang)));
            }
            if start.elapsed() > TURN || self.has_outgrown_buffers() {
                return Ok(Progress::Going);
            }
            let pause = self.timeline.advance(u64::MAX, &conditions);
            if let Some(reason) = self.react(client, movement, &pause) {
                return Ok(Progress::Stopped(reason));
            }
            if matches!(pause.state, State::Waiting | State::Stuck | State::Hung) {
                self.yield_turn(movement, pause.state)?;
                conditions = self.movement_conditions(client, movement);
            }
            // The group may have given way to another.
            let at_head = pause.loop_head.filter(|_| pause.state == State::Running);
            self.skip_if_long(client, movement, &mut conditions, at_head)?;
        }
    }

    fn movement_conditions(&self, client: &Client, movement: &Movement) -> PauseConditions {
        let mut conditions = self.conditions(client);
        let index = self.timeline.current().map(|group| group.index);
        let lane_of =
            |work_item: WorkItem| Some(work_item.local).filter(|_| Some(work_item.group) == index);
        conditions.lane = movement.followed.as_ref().and_then(|followed| lane_of(followed.0));
        let races = self.foreign_races.iter();
        conditions.spans = races
            .filter_map(|race| Some((race.span, lane_of(self.work_item_of(race)?)?)))
            .collect();
        conditions
    }

    /// A stop that is due at the present tick, for a work-item that has not been reported yet.
    fn pending(&mut self, client: &mut Client) -> Option<Reason> {
        while let Some(watch_hit) = self.watch_hits.pop_front() {
            if let Some(reason) = self.stop_for_watch(client, watch_hit) {
                return Some(reason);
            }
        }
        loop {
            let mut hits = self.hits(client, false).peekable();
            let work_item = hits.peek()?.0;
            let ids: Vec<_> = hits.take_while(|hit| hit.0 == work_item).map(|hit| hit.1).collect();
            if let Some(reason) = self.take_hits(client, work_item, &ids) {
                return Some(reason);
            }
        }
    }

    fn react(
        &mut self,
        client: &mut Client,
        movement: &mut Movement,
        pause: &Pause,
    ) -> Option<Reason> {
        self.log_arrivals(client);
        self.watch_hits = self.watch_hits(client, &pause.touches).into();
        let races: Vec<_> =
            self.foreign_races.extract_if(.., |race| pause.spans.contains(&race.span)).collect();
        let mut stop = None;
        for finding in pause.findings.iter().chain(&races) {
            stop = self.meet(client, finding).or(stop);
        }
        if let Some((work_item, id)) = self.expired_watch(client).filter(|_| stop.is_none()) {
            client.retire(id);
            self.look_at(client, work_item);
            stop = Some(Reason::WatchEnded(id));
        }
        while stop.is_none()
            && let Some(watch_hit) = self.watch_hits.pop_front()
        {
            stop = self.stop_for_watch(client, watch_hit);
        }
        stop.or_else(|| self.follow(client, movement))
    }

    /// Whether the followed work-item has got where it was going, or to a breakpoint of its own.
    fn follow(&mut self, client: &mut Client, movement: &mut Movement) -> Option<Reason> {
        let &(work_item, ref goal) = movement.followed.as_ref()?;
        let mut own = Vec::new();
        for (other, id) in self.hits(client, false) {
            match movement.passed.iter_mut().find(|passed| passed.0 == id) {
                _ if other == work_item => own.push(id),
                Some(passed) => passed.1 += 1,
                None => movement.passed.push((id, 1)),
            }
        }
        let group = self.timeline.current().filter(|group| group.index == work_item.group)?;
        let stack = self.view_of(work_item)?.stack();
        let stop_point = group.statement().filter(|_| group.is_active(work_item.local));
        let arrival =
            stop_point.and_then(|stop_point| self.arrival(work_item, goal, stop_point, &stack));
        if let Some(reason) =
            (!own.is_empty()).then(|| self.take_hits(client, work_item, &own)).flatten()
        {
            self.forget_those_here(client, movement, work_item);
            return Some(reason);
        }
        let reason = if stack.is_empty() { Reason::Finished } else { arrival? };
        movement.remaining -= 1;
        if movement.remaining > 0 && matches!(reason, Reason::Step) {
            movement.followed = Some((work_item, self.goal(&movement.motion, &stack)));
            return None;
        }
        self.timeline.current_mut()?.reported.push(work_item.local);
        self.forget_those_here(client, movement, work_item);
        self.look_at(client, work_item);
        Some(reason)
    }

    /// Those that stand at a breakpoint now have not passed it: `continue` will report them.
    fn forget_those_here(&self, client: &Client, movement: &mut Movement, work_item: WorkItem) {
        for (_, id) in self.hits(client, false).filter(|hit| hit.0 != work_item) {
            movement
                .passed
                .iter_mut()
                .filter(|passed| passed.0 == id)
                .for_each(|passed| passed.1 = passed.1.saturating_sub(1));
        }
        movement.passed.retain(|passed| passed.1 > 0);
    }

    fn arrival(
        &self,
        work_item: WorkItem,
        goal: &Goal,
        stop_point: StopPointId,
        stack: &[StackFrame],
    ) -> Option<Reason> {
        match (goal, self.code()[stop_point].role) {
            (Goal::Entry | Goal::Line { in_library: false, .. }, _)
                if self.is_in_library(stop_point)
                    && self.code().lines().any(|(it, _)| !self.is_in_library(it)) =>
            {
                None
            }
            (Goal::Entry, _) => Some(Reason::Entry),
            (Goal::Line { frames: None, .. }, Role::Line { .. }) => Some(Reason::Step),
            (Goal::Line { frames: Some(frames), after, .. }, Role::Line { .. }) => {
                let position = frames.iter().position(|&frame| frame == stack[0].frame)?;
                (position > 0 || self.line(stop_point) > *after).then_some(Reason::Step)
            }
            (Goal::Return { stop_points, .. }, _) if stop_points.contains(&stop_point) => {
                Some(Reason::Returned(None))
            }
            (Goal::Return { depth, .. }, Role::AfterCall(result)) if stack.len() < *depth => {
                Some(Reason::Returned(
                    result.and_then(|result| self.returned(work_item, stop_point, result)),
                ))
            }
            _ => None,
        }
    }
}
