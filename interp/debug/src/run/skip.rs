//! Notices that a move spends its time in a loop, and skips the iterations in which nothing happens.
//!
//! Stepping is about a hundred times slower than a run. So the loop is tried at full speed, for ever
//! more iterations, until a work-item leaves it or something would stop. The last ones are stepped.

use std::time::{Duration, Instant};

use oclemu_interp::{Finding, Schedule, WorkItem};

use super::forward::Goal;
use super::switch::point;
use super::{Movement, Run};
use crate::client::Client;
use crate::code::Loop;
use crate::code::probe::Probe;
use crate::machine::{Obstacle, PauseConditions, Skip, View};
use crate::protocol::Result;

/// How many steps lie between two looks at the loops' counters, until a skip fails.
const FIRST_INTERVAL: u64 = 1 << 14;
/// How many intervals the first try covers.
const FIRST_STRIDE: u32 = 64;
/// The try that meets the loop's end is wasted. So the next is twice as long only if the last took
/// less than one in this many parts of the move's time.
const PARTS: u32 = 8;
/// A move goes back to stepping at least this often, to look for a hang or a time-out.
const SHORTEST_SPELL: Duration = Duration::from_millis(500);

pub(super) struct LoopWatch {
    interval: u64,
    /// The group and the tick of the last look, and the iteration of each loop then.
    last_look: Option<(u64, u64)>,
    iterations: Vec<(Loop, u32)>,
    /// The loops to try at their next iteration, each with its iterations in one interval.
    busy: Vec<(Loop, u32)>,
}

impl Default for LoopWatch {
    fn default() -> Self {
        Self { interval: FIRST_INTERVAL, last_look: None, iterations: Vec::new(), busy: Vec::new() }
    }
}

impl Run {
    /// Call it after each pause that does not stop. `at_head` is the loop that the pause was for.
    pub(super) fn skip_if_long(
        &mut self,
        client: &Client,
        movement: &mut Movement,
        conditions: &mut PauseConditions,
        at_head: Option<Loop>,
    ) -> Result<()> {
        let Some(group) = self.timeline.current() else { return Ok(()) };
        let (index, tick, loops) = (group.index, group.tick(), &mut movement.loops);
        let is_ruled_out = !conditions.areas.is_empty()
            || !conditions.spans.is_empty()
            || self.machine.options.schedule != Schedule::USUAL;
        if loops.last_look.is_none_or(|(known, _)| known != index) || is_ruled_out {
            *loops = LoopWatch { last_look: Some((index, tick)), ..LoopWatch::default() };
        } else if let Some(position) = loops.busy.iter().position(|it| Some(it.0) == at_head) {
            let (of, pace) = loops.busy.remove(position);
            if !self.skip(client, movement, of, pace)? {
                movement.loops.busy.clear();
                movement.loops.interval *= 2;
            }
            movement.loops.last_look = self.timeline.current().map(|it| (index, it.tick()));
        } else if loops.last_look.is_some_and(|(_, last)| tick >= last + self.interval(loops)) {
            let now = self.iterations();
            let mut pairs = loops.iterations.iter().zip(&now).take_while(|(a, b)| a.0 == b.0);
            let outermost = pairs.find(|(before, now)| now.1 != before.1);
            if let Some((before, &(of, now))) = outermost.filter(|(before, now)| now.1 > before.1) {
                loops.busy.retain(|known| known.0 != of);
                loops.busy.push((of, now - before.1));
            }
            (loops.last_look, loops.iterations) = (Some((index, tick)), now);
        }
        conditions.loop_heads.clear();
        conditions.loop_heads.extend(movement.loops.busy.iter().map(|busy| busy.0));
        Ok(())
    }

    /// A large kernel takes longer to plan, and so is stepped for longer first.
    fn interval(&self, loops: &LoopWatch) -> u64 {
        loops.interval.max(100 * self.machine.step_count())
    }

    fn first_active(&self) -> Option<View<'_>> {
        let group = self.timeline.current()?;
        self.view_of(WorkItem { group: group.index, local: group.active().next()? })
    }

    /// The loops around the running work-items, outermost first, each with its iteration.
    fn iterations(&self) -> Vec<(Loop, u32)> {
        let levels = self.first_active().map_or(Vec::new(), |view| point(&view, 0));
        let of_level = |(stop_point, counts): (_, Vec<u32>)| {
            self.code()[stop_point].loops.iter().copied().zip(counts)
        };
        levels.into_iter().flat_map(of_level).collect()
    }

    /// Says whether it got anywhere.
    fn skip(&mut self, client: &Client, movement: &Movement, of: Loop, pace: u32) -> Result<bool> {
        let Some((view, probes)) = self.first_active().zip(self.skip_probes(client, movement))
        else {
            return Ok(false);
        };
        let (first, tick) = (view.iteration(of), view.group.tick());
        // What is due at a later tick would be missed if the ticks were counted otherwise.
        let is_due_later = self.findings.stop_ticks(view.group.index).iter().any(|&at| at > tick);
        if is_due_later || self.timeline.has_later_edit() || movement.is_halting() {
            return Ok(false);
        }
        let spell = movement.started.elapsed().max(SHORTEST_SPELL);
        let (start, checks) = (Instant::now(), self.checks(client));
        let mut cancel = || client.signals.is_wanted() || start.elapsed() > 2 * spell;
        let (findings, timeline) = (&self.findings, &mut self.timeline);
        let is_event = |it: &Finding| checks.has(it.kind) && findings.would_be_told(it);
        let (mut now, mut stride, mut end) = (first, pace.saturating_mul(FIRST_STRIDE), u32::MAX);
        // Whether something happens before `end`, at an iteration that is not known.
        let mut is_searching = false;
        while end - now > 2 * pace && start.elapsed() < spell {
            let wanted = if is_searching { (end - now) / 2 } else { stride.min(end - now - pace) };
            let skip = Skip { of, to: now + wanted, probes: probes.clone(), checks };
            let began = Instant::now();
            match timeline.skip(skip, &is_event, &mut cancel)? {
                Ok(()) => now += wanted,
                Err(Obstacle::Exit(iteration)) => {
                    (end, is_searching) = (iteration.clamp(now, now + wanted), false)
                }
                Err(Obstacle::Event) => (end, is_searching) = (now + wanted, true),
                Err(Obstacle::Unable) => break,
            }
            if began.elapsed() * PARTS < movement.started.elapsed() {
                stride = stride.saturating_mul(2);
            }
        }
        Ok(now > first)
    }

    /// All that the move may stop for; nothing if that is any line.
    fn skip_probes(&self, client: &Client, movement: &Movement) -> Option<Vec<Probe>> {
        let (group, code) = (self.timeline.current()?, self.code());
        let runs =
            |it: &&(WorkItem, Goal)| it.0.group == group.index && group.is_active(it.0.local);
        let stop_points = match movement.followed.as_ref().filter(runs) {
            None => Vec::new(),
            Some((_, Goal::Entry | Goal::Line { frames: None, .. })) => return None,
            Some((_, Goal::Return { stop_points, .. })) => stop_points.clone(),
            Some((work_item, Goal::Line { frames: Some(frames), after, .. })) => {
                // A loop returns to no caller, so only the move's own function matters.
                let stack = self.view_of(*work_item)?.stack();
                let level = stack.iter().find(|level| frames.contains(&level.frame))?;
                let after = if level.frame == frames[0] { *after } else { 0 };
                let function = code[level.stop_point].function;
                let own = code.lines().filter(|(_, line)| line.function == function);
                own.map(|(id, _)| id).filter(|&id| self.line(id) > after).collect()
            }
        };
        let mut probes = self.breakpoint_probes(client, group.index);
        probes.push(Probe::StopPoint { stop_points, condition: None });
        Some(probes)
    }
}
