//! Moving backwards, and `why`: both search the past for the last time that something happened.

use std::ops::Range;

use oclemu_interp::{Checks, WorkItem};

use super::watch::{WatchHit, Watched};
use super::{Phase, Run};
use crate::client::Client;
use crate::code::Role;
use crate::code::probe::Probe;
use crate::machine::{Pause, PauseConditions, StackFrame};
use crate::protocol::{Access, Context, Format, Motion, Origin, Reason, Result, Writer};
use crate::timeline::{Groups, Segment};

/// What to look for in the past.
struct Search<'a, T> {
    /// The groups that are searched in any case.
    groups: Vec<u64>,
    /// Other groups are searched if there are probes, and those run in bulk if they set one off.
    probes: Vec<Probe>,
    conditions: &'a dyn Fn(&Run, u64) -> PauseConditions,
    /// Asked at each pause.
    test: &'a dyn Fn(&Run, &Pause) -> Option<T>,
}

enum Event {
    /// If it is the goal of a step too, it stops even if the breakpoints are ignored.
    Breakpoint {
        work_item: WorkItem,
        ids: Vec<u32>,
        is_goal: bool,
    },
    Watch(WatchHit),
    Finding,
    Arrival(WorkItem),
}

impl Run {
    /// Goes to the last tick up to `limit` at which the search's test holds; else to the start.
    fn search_back<T>(
        &mut self,
        client: &Client,
        search: &Search<T>,
        mut limit: u64,
    ) -> Result<Option<T>> {
        let mut history = self.timeline.now().clone();
        while let Some(segment) = history.pop() {
            client.signals.check()?;
            match segment {
                Segment::Stepped { group, from, to } => {
                    if search.groups.contains(&group) || !search.probes.is_empty() {
                        self.step_through(client, &history, group, from..to)?;
                        if let Some(found) = self.search_segment(client, search, group, limit)? {
                            return Ok(Some(found));
                        }
                    }
                }
                Segment::Bulk(groups) => {
                    let named =
                        search.groups.iter().copied().filter(|&group| groups.contains(group));
                    let mut last = named.max();
                    if !search.probes.is_empty() {
                        self.timeline.seek(&history)?;
                        let present = self.timeline.save()?;
                        let signals = &client.signals;
                        let scan = self.scan(&search.probes, &groups, Checks::NONE, &mut |_| {
                            signals.is_interrupted()
                        });
                        present.restore();
                        let hit_groups = scan?.hit_groups;
                        last = last.max(hit_groups.iter().filter_map(Groups::last).max());
                    }
                    if let Some(group) = last {
                        history.extend(Segment::bulk_before(&groups, group, self.machine.order()));
                        history.push(Segment::Stepped { group, from: 0, to: u64::MAX });
                    }
                }
            }
            limit = u64::MAX;
        }
        Ok(None)
    }

    /// Goes to the end of a segment that follows `history`. Stepping through a skip takes long.
    fn step_through(
        &mut self,
        client: &Client,
        history: &[Segment],
        group: u64,
        Range { start: from, end }: Range<u64>,
    ) -> Result<()> {
        let until = |to| [history, &[Segment::Stepped { group, from, to }]].concat();
        let is_there = *self.timeline.now() == until(end);
        if let Some(start) =
            self.timeline.start_of_skip(group, end).filter(|&it| it >= from && !is_there)
        {
            self.timeline.seek(&until(start))?;
            while self.timeline.current().is_some_and(|it| it.tick() < end && !it.is_finished()) {
                client.signals.check()?;
                self.timeline.advance(end, &PauseConditions::default());
            }
        }
        self.timeline.seek(&until(end))
    }

    /// Replays the last segment in stretches, from its end to its start.
    fn search_segment<T>(
        &mut self,
        client: &Client,
        search: &Search<T>,
        group: u64,
        limit: u64,
    ) -> Result<Option<T>> {
        let conditions = (search.conditions)(self, group);
        let tick = |run: &Self| run.timeline.current().map_or(0, |group| group.tick());
        let mut end = limit.min(tick(self));
        while let Some(start) = self.timeline.snapshot_before(end) {
            self.timeline.seek_tick(start);
            let mut last = None;
            while tick(self) < end {
                client.signals.check()?;
                let pause = self.timeline.advance(end, &conditions);
                last = (search.test)(self, &pause).map(|found| (tick(self), found)).or(last);
            }
            if let Some((at, found)) = last {
                self.timeline.seek_tick(at);
                return Ok(Some(found));
            }
            end = start;
        }
        Ok(None)
    }

    /// Does something that moves through the past, and comes back if it fails or asks to.
    pub(super) fn try_moving<T>(
        &mut self,
        go: impl FnOnce(&mut Self) -> Result<(T, bool)>,
    ) -> Result<T> {
        let history = self.timeline.now().clone();
        let marks =
            self.timeline.current().map(|group| (group.reported.clone(), group.shows_next_step));
        let result = go(self);
        if !matches!(result, Ok((_, true))) {
            self.timeline.seek(&history)?;
            if let Some((group, marks)) = self.timeline.current_mut().zip(marks) {
                (group.reported, group.shows_next_step) = marks;
            }
        } else {
            (self.resume_from, self.findings.abandoned) = (None, false);
            self.watch_hits.clear();
        }
        result.map(|(value, _)| value)
    }

    pub fn reverse(
        &mut self,
        client: &mut Client,
        motion: &Motion,
        frame: usize,
        count: u64,
    ) -> Result<Reason> {
        if *motion == Motion::Finish && frame + 1 >= self.stack().len() {
            return Err("\"finish\" not meaningful in the outermost frame.".into());
        }
        if self.phase == Phase::Before {
            return Err(
                "The launch has not started, and an earlier one cannot be run backwards.".into()
            );
        }
        self.try_moving(|run| {
            let mut reason = run.reverse_once(client, motion, frame)?;
            for _ in 1..count {
                if !matches!(
                    (&reason, motion),
                    (Reason::Step, _) | (Reason::Breakpoint { .. }, Motion::Continue)
                ) {
                    break;
                }
                reason = run.reverse_once(client, motion, 0)?;
            }
            Ok((reason, true))
        })
    }

    fn reverse_once(
        &mut self,
        client: &mut Client,
        motion: &Motion,
        frame: usize,
    ) -> Result<Reason> {
        let home = self.focus.or(self.chosen(client));
        let home = home
            .or(self.machine.groups().first().map(|group| WorkItem { group, local: 0 }))
            .ok_or("The launch is empty.")?;
        let followed = Some(home).filter(|_| *motion != Motion::Continue);
        let stack = self.stack();
        let stack = stack.get(frame..).unwrap_or_default();
        loop {
            self.timeline.current_mut().into_iter().for_each(|group| group.reported.clear());
            // Those that arrived together are met in the reverse order of their ids.
            let is_earlier =
                |work_item: WorkItem| self.focus.is_some_and(|focus| work_item.local < focus.local);
            let event = match self
                .last_hit(client, |work_item| followed.is_none() && is_earlier(work_item))
            {
                Some((work_item, ids)) => {
                    Some(Event::Breakpoint { work_item, ids, is_goal: false })
                }
                None => self.previous_event(client, followed, motion, stack)?,
            };
            let Some(event) = event else {
                self.go_to_start(client, home, followed.is_none())?;
                return Ok(self.settle(client, home, Reason::HistoryStart));
            };
            if let Some(reason) = self.stop_for(client, event) {
                return Ok(reason);
            }
        }
    }

    /// Gives nothing if an ignore count lets the search go on, from the work-item of the event.
    fn stop_for(&mut self, client: &mut Client, event: Event) -> Option<Reason> {
        match event {
            Event::Breakpoint { work_item, ids, is_goal } => {
                self.focus = Some(work_item);
                self.timeline.current_mut()?.reported.extend(0..work_item.local);
                let reason = self.take_hits(client, work_item, &ids);
                reason.or_else(|| is_goal.then(|| self.settle(client, work_item, Reason::Step)))
            }
            Event::Watch(WatchHit { work_item, id, old, new }) => {
                self.focus = Some(work_item);
                self.undo_step();
                // As in gdb, the values are old and new in the direction of travel.
                let (old, new) = old.map_or((None, new.clone()), |old| (Some(new), old));
                self.stop_for_watch(client, WatchHit { work_item, id, old, new })
            }
            Event::Finding => {
                let finding = self.stopped_here()?.clone();
                self.focus = self.work_item_of(&finding).or(self.focus);
                self.meet(client, &finding)
            }
            Event::Arrival(work_item) => Some(self.settle(client, work_item, Reason::Step)),
        }
    }

    /// Stops at the present tick, whose breakpoints count as reported for this work-item.
    fn settle(&mut self, client: &mut Client, work_item: WorkItem, reason: Reason) -> Reason {
        let is_start = matches!(reason, Reason::HistoryStart);
        self.timeline.current_mut().into_iter().for_each(|group| {
            group.reported =
                if is_start { vec![work_item.local] } else { (0..=work_item.local).collect() }
        });
        self.look_at(client, work_item);
        reason
    }

    /// Goes to just before the last step, which is then the one in view.
    fn undo_step(&mut self) {
        let tick = self.timeline.current().map_or(0, |group| group.tick());
        self.timeline.seek_tick(tick.saturating_sub(1));
        self.timeline.current_mut().into_iter().for_each(|group| group.shows_next_step = true);
    }

    /// The last work-item at the present tick that is wanted and at a breakpoint, with their numbers.
    fn last_hit(
        &self,
        client: &Client,
        is_wanted: impl Fn(WorkItem) -> bool,
    ) -> Option<(WorkItem, Vec<u32>)> {
        let hits: Vec<_> = self.hits(client, false).filter(|hit| is_wanted(hit.0)).collect();
        let work_item = hits.last()?.0;
        Some((work_item, hits.iter().filter(|hit| hit.0 == work_item).map(|hit| hit.1).collect()))
    }

    fn previous_event(
        &mut self,
        client: &Client,
        followed: Option<WorkItem>,
        motion: &Motion,
        stack: &[StackFrame],
    ) -> Result<Option<Event>> {
        let arrives = |run: &Self, work_item: WorkItem| {
            let group = run.timeline.current().filter(|group| {
                group.index == work_item.group && group.is_active(work_item.local)
            })?;
            let (role, frame) = (
                run.code()[group.statement()?].role,
                run.view_of(work_item)?.stack().first()?.frame,
            );
            let is_outer = |skip: usize| stack.iter().skip(skip).any(|level| level.frame == frame);
            Some(match (motion, role) {
                (Motion::Finish, _) => role == Role::BeforeCall && is_outer(1),
                (Motion::Step, Role::Line { .. }) => true,
                (_, Role::Line { .. }) => is_outer(0) || stack.is_empty(),
                _ => false,
            })
        };
        let test = |run: &Self, pause: &Pause| {
            let arrival = || {
                followed
                    .filter(|&work_item| arrives(run, work_item) == Some(true))
                    .map(Event::Arrival)
            };
            let hit = || {
                let (work_item, ids) =
                    run.last_hit(client, |work_item| followed.is_none_or(|own| own == work_item))?;
                Some(Event::Breakpoint { work_item, ids, is_goal: arrival().is_some() })
            };
            let finding =
                || run.stopped_here().filter(|_| followed.is_none()).map(|_| Event::Finding);
            run.watch_hits(client, &pause.touches)
                .pop()
                .map(Event::Watch)
                .or_else(finding)
                .or_else(hit)
                .or_else(arrival)
        };
        let conditions = |run: &Self, group: u64| {
            let lane = followed
                .filter(|work_item| work_item.group == group)
                .map(|work_item| work_item.local);
            PauseConditions {
                lane,
                findings: false,
                ticks: run.findings.stop_ticks(group),
                ..run.conditions(client)
            }
        };
        let (groups, probes) = match followed {
            None => {
                let named =
                    self.named_groups(client).into_iter().chain(self.watched_groups(client));
                (named.chain(self.findings.stop_groups()).collect(), self.probes(client, false))
            }
            Some(work_item) => (vec![work_item.group], Vec::new()),
        };
        // Just before a step, the present tick lies in the past too.
        let limit = self.timeline.current().filter(|_| self.focus.is_some());
        let limit = limit
            .map_or(u64::MAX, |group| group.tick().saturating_sub((!group.shows_next_step).into()));
        self.search_back(
            client,
            &Search { groups, probes, conditions: &conditions, test: &test },
            limit,
        )
    }

    /// Finds the last write to what an expression names. If `go`, stays just before it.
    pub fn why(
        &mut self,
        client: &mut Client,
        context: Context,
        text: &str,
        go: bool,
    ) -> Result<(Origin, bool)> {
        let watched = self.locate(context, text)?;
        let (view, stop_point) = self.scope_of(context)?;
        let datum = self.datum(&view, stop_point, text)?;
        let (value, is_set) =
            (datum.text(&view, Format::Natural)?, datum.read(&view, 1 << 20)?.set.contains(&true));
        if !is_set {
            return Ok((Origin { value, writer: Writer::Nobody { is_set } }, false));
        }
        self.try_moving(|run| {
            let found = run.last_write(client, &watched)?;
            let goes = go && matches!(found, Some((_, Writer::Item { .. })));
            if let (Some((work_item, _)), true) = (&found, goes) {
                run.undo_step();
                run.look_at(client, *work_item);
            }
            let writer = found.map_or(Writer::Nobody { is_set }, |(_, writer)| writer);
            Ok(((Origin { value, writer }, goes), goes))
        })
    }

    fn last_write(
        &mut self,
        client: &Client,
        watched: &Watched,
    ) -> Result<Option<(WorkItem, Writer)>> {
        let conditions = |run: &Self, group| PauseConditions {
            areas: run.areas(0, watched, Access::Write, group),
            ..PauseConditions::default()
        };
        let test = |run: &Self, pause: &Pause| {
            let group = run.timeline.current()?;
            let mut edits =
                run.timeline.edits.iter().filter(|edit| {
                    (edit.work_item.group, edit.tick) == (group.index, group.tick())
                });
            let edit = edits.find(|edit| {
                let areas = run.areas(0, watched, Access::Write, group.index);
                edit.stores.iter().any(|(at, stored)| {
                    areas.iter().any(|area| area.meets(edit.work_item.local, *at, stored.len()))
                })
            });
            if let Some(edit) = edit {
                return Some((edit.work_item, Writer::User));
            }
            let touch = pause.touches.iter().rfind(|touch| touch.is_write)?;
            let work_item = WorkItem { group: group.index, local: touch.lane };
            let view = run.view_of(work_item)?;
            let (frame, (old, _)) = (
                run.frame(view.stack().first()?.stop_point),
                run.change(&view, watched, &pause.touches, touch),
            );
            Some((work_item, Writer::Item { item: view.id(), frame, old }))
        };
        let probes = match watched.group() {
            None => {
                vec![Probe::Memory { addresses: self.addresses(watched), access: Access::Write }]
            }
            Some(_) => Vec::new(),
        };
        let search = Search {
            groups: watched.group().into_iter().collect(),
            probes,
            conditions: &conditions,
            test: &test,
        };
        self.search_back(client, &search, u64::MAX)
    }
}
