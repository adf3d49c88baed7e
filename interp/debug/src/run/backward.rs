//! Moving backwards, and `why`: both search the past for the last time that something happened.

use oclemu_interp::Checks;

use super::watch::{Alarm, Watched};
use super::{Phase, Run};
use crate::client::Client;
use crate::code::Role;
use crate::code::probe::Tripwire;
use crate::machine::{Level, Pause, Sensors};
use crate::protocol::{Access, Context, Format, Motion, Origin, Reason, Result, Writer};
use crate::space::Seat;
use crate::timeline::{Groups, Segment};

/// What to look for in the past.
struct Quarry<'a, T> {
    /// The groups that are searched in any case.
    groups: Vec<u64>,
    /// Other groups are searched if there are tripwires, and those run in bulk if they set one off.
    tripwires: Vec<Tripwire>,
    sensors: &'a dyn Fn(&Run, u64) -> Sensors,
    /// Asked at each pause.
    test: &'a dyn Fn(&Run, &Pause) -> Option<T>,
}

enum Event {
    /// If it is the goal of a step too, it stops even if the breakpoints are ignored.
    Breakpoint {
        seat: Seat,
        ids: Vec<u32>,
        is_goal: bool,
    },
    Watch(Alarm),
    Finding,
    Arrival(Seat),
}

impl Run {
    /// Goes to the last tick up to `limit` at which the quarry's test holds; else to the start.
    fn search_back<T>(
        &mut self,
        client: &Client,
        quarry: &Quarry<T>,
        mut limit: u64,
    ) -> Result<Option<T>> {
        let mut moment = self.timeline.now().clone();
        while let Some(segment) = moment.pop() {
            client.signals.check()?;
            match segment {
                Segment::Stepped { group, from, to } => {
                    if quarry.groups.contains(&group) || !quarry.tripwires.is_empty() {
                        self.timeline.seek(
                            &[&moment[..], &[Segment::Stepped { group, from, to }]].concat(),
                        )?;
                        if let Some(found) = self.search_segment(client, quarry, group, limit)? {
                            return Ok(Some(found));
                        }
                    }
                }
                Segment::Bulk(groups) => {
                    let named =
                        quarry.groups.iter().copied().filter(|&group| groups.contains(group));
                    let mut last = named.max();
                    if !quarry.tripwires.is_empty() {
                        self.timeline.seek(&moment)?;
                        let present = self.timeline.save()?;
                        let signals = &client.signals;
                        let scan = self.scan(&quarry.tripwires, &groups, Checks::NONE, &mut |_| {
                            signals.is_interrupted()
                        });
                        present.restore();
                        let tripped = scan?.tripped;
                        last = last.max(tripped.iter().filter_map(Groups::last).max());
                    }
                    if let Some(group) = last {
                        moment.extend(Segment::bulk_before(&groups, group));
                        moment.push(Segment::Stepped { group, from: 0, to: u64::MAX });
                    }
                }
            }
            limit = u64::MAX;
        }
        Ok(None)
    }

    /// Replays the last segment in stretches, from its end to its start.
    fn search_segment<T>(
        &mut self,
        client: &Client,
        quarry: &Quarry<T>,
        group: u64,
        limit: u64,
    ) -> Result<Option<T>> {
        let sensors = (quarry.sensors)(self, group);
        let tick = |run: &Self| run.timeline.current().map_or(0, |group| group.tick());
        let mut end = limit.min(tick(self));
        while let Some(start) = self.timeline.landmark_before(end) {
            self.timeline.seek_tick(start);
            let mut last = None;
            while tick(self) < end {
                client.signals.check()?;
                let pause = self.timeline.advance(end, &sensors);
                last = (quarry.test)(self, &pause).map(|found| (tick(self), found)).or(last);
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
    pub(super) fn excursion<T>(
        &mut self,
        go: impl FnOnce(&mut Self) -> Result<(T, bool)>,
    ) -> Result<T> {
        let moment = self.timeline.now().clone();
        let marks = self.timeline.current().map(|group| (group.reported.clone(), group.faces_next));
        let result = go(self);
        if !matches!(result, Ok((_, true))) {
            self.timeline.seek(&moment)?;
            if let Some((group, marks)) = self.timeline.current_mut().zip(marks) {
                (group.reported, group.faces_next) = marks;
            }
        } else {
            (self.detour, self.findings.abandoned) = (None, false);
            self.alarms.clear();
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
        self.excursion(|run| {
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
            .or(self.machine.groups().first().map(|group| Seat { group, lane: 0 }))
            .ok_or("The launch is empty.")?;
        let followed = Some(home).filter(|_| *motion != Motion::Continue);
        let stack = self.stack();
        let stack = stack.get(frame..).unwrap_or_default();
        loop {
            self.timeline.current_mut().into_iter().for_each(|group| group.reported.clear());
            // Those that arrived together are met in the reverse order of their ids.
            let is_earlier = |seat: Seat| self.focus.is_some_and(|focus| seat.lane < focus.lane);
            let event = match self.last_hit(client, |seat| followed.is_none() && is_earlier(seat)) {
                Some((seat, ids)) => Some(Event::Breakpoint { seat, ids, is_goal: false }),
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
            Event::Breakpoint { seat, ids, is_goal } => {
                self.focus = Some(seat);
                self.timeline.current_mut()?.reported.extend(0..seat.lane);
                let reason = self.take_hits(client, seat, &ids);
                reason.or_else(|| is_goal.then(|| self.settle(client, seat, Reason::Step)))
            }
            Event::Watch(Alarm { seat, id, old, new }) => {
                self.focus = Some(seat);
                self.undo_step();
                // As in gdb, the values are old and new in the direction of travel.
                let (old, new) = old.map_or((None, new.clone()), |old| (Some(new), old));
                self.sound(client, Alarm { seat, id, old, new })
            }
            Event::Finding => {
                let finding = self.stopped_here()?.clone();
                self.focus = self.seat_of(&finding).or(self.focus);
                self.meet(client, &finding)
            }
            Event::Arrival(seat) => Some(self.settle(client, seat, Reason::Step)),
        }
    }

    /// Stops at the present tick, whose breakpoints count as reported for this work-item.
    fn settle(&mut self, client: &mut Client, seat: Seat, reason: Reason) -> Reason {
        let is_start = matches!(reason, Reason::HistoryStart);
        self.timeline.current_mut().into_iter().for_each(|group| {
            group.reported = if is_start { vec![seat.lane] } else { (0..=seat.lane).collect() }
        });
        self.look_at(client, seat);
        reason
    }

    /// Goes to just before the last step, which is then the one in view.
    fn undo_step(&mut self) {
        let tick = self.timeline.current().map_or(0, |group| group.tick());
        self.timeline.seek_tick(tick.saturating_sub(1));
        self.timeline.current_mut().into_iter().for_each(|group| group.faces_next = true);
    }

    /// The last work-item at the present tick that is wanted and at a breakpoint, with their numbers.
    fn last_hit(
        &self,
        client: &Client,
        is_wanted: impl Fn(Seat) -> bool,
    ) -> Option<(Seat, Vec<u32>)> {
        let hits: Vec<_> = self.hits(client, false).filter(|hit| is_wanted(hit.0)).collect();
        let seat = hits.last()?.0;
        Some((seat, hits.iter().filter(|hit| hit.0 == seat).map(|hit| hit.1).collect()))
    }

    fn previous_event(
        &mut self,
        client: &Client,
        followed: Option<Seat>,
        motion: &Motion,
        stack: &[Level],
    ) -> Result<Option<Event>> {
        let arrives = |run: &Self, seat: Seat| {
            let group = run
                .timeline
                .current()
                .filter(|group| group.index == seat.group && group.is_active(seat.lane))?;
            let (role, frame) =
                (run.code()[group.statement()?].role, run.view_of(seat)?.stack().first()?.frame);
            let is_outer = |skip: usize| stack.iter().skip(skip).any(|level| level.frame == frame);
            Some(match (motion, role) {
                (Motion::Finish, _) => role == Role::BeforeCall && is_outer(1),
                (Motion::Step, Role::Line { .. }) => true,
                (_, Role::Line { .. }) => is_outer(0) || stack.is_empty(),
                _ => false,
            })
        };
        let test = |run: &Self, pause: &Pause| {
            let arrival =
                || followed.filter(|&seat| arrives(run, seat) == Some(true)).map(Event::Arrival);
            let hit = || {
                let (seat, ids) =
                    run.last_hit(client, |seat| followed.is_none_or(|own| own == seat))?;
                Some(Event::Breakpoint { seat, ids, is_goal: arrival().is_some() })
            };
            let finding =
                || run.stopped_here().filter(|_| followed.is_none()).map(|_| Event::Finding);
            run.alarms(client, &pause.touches)
                .pop()
                .map(Event::Watch)
                .or_else(finding)
                .or_else(hit)
                .or_else(arrival)
        };
        let sensors = |run: &Self, group: u64| {
            let lane = followed.filter(|seat| seat.group == group).map(|seat| seat.lane);
            Sensors {
                lane,
                findings: false,
                ticks: run.findings.stop_ticks(group),
                ..run.sensors(client)
            }
        };
        let (groups, tripwires) = match followed {
            None => {
                let named =
                    self.named_groups(client).into_iter().chain(self.watched_groups(client));
                (named.chain(self.findings.stop_groups()).collect(), self.tripwires(client, false))
            }
            Some(seat) => (vec![seat.group], Vec::new()),
        };
        // Just before a step, the present tick lies in the past too.
        let limit = self.timeline.current().filter(|_| self.focus.is_some());
        let limit =
            limit.map_or(u64::MAX, |group| group.tick().saturating_sub((!group.faces_next).into()));
        self.search_back(
            client,
            &Quarry { groups, tripwires, sensors: &sensors, test: &test },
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
        let (view, spot) = self.scene(context)?;
        let datum = self.datum(&view, spot, text)?;
        let (value, is_set) =
            (datum.text(&view, Format::Natural)?, datum.read(&view, 1 << 20)?.set.contains(&true));
        if !is_set {
            return Ok((Origin { value, writer: Writer::Nobody { is_set } }, false));
        }
        self.excursion(|run| {
            let found = run.last_write(client, &watched)?;
            let goes = go && matches!(found, Some((_, Writer::Item { .. })));
            if let (Some((seat, _)), true) = (&found, goes) {
                run.undo_step();
                run.look_at(client, *seat);
            }
            let writer = found.map_or(Writer::Nobody { is_set }, |(_, writer)| writer);
            Ok(((Origin { value, writer }, goes), goes))
        })
    }

    fn last_write(&mut self, client: &Client, watched: &Watched) -> Result<Option<(Seat, Writer)>> {
        let sensors = |run: &Self, group| Sensors {
            areas: run.areas(0, watched, Access::Write, group),
            ..Sensors::default()
        };
        let test = |run: &Self, pause: &Pause| {
            let group = run.timeline.current()?;
            let mut edits = run
                .timeline
                .edits
                .iter()
                .filter(|edit| (edit.seat.group, edit.tick) == (group.index, group.tick()));
            let edit = edits.find(|edit| {
                let areas = run.areas(0, watched, Access::Write, group.index);
                edit.stores.iter().any(|(at, stored)| {
                    areas.iter().any(|area| area.meets(edit.seat.lane, *at, stored.len()))
                })
            });
            if let Some(edit) = edit {
                return Some((edit.seat, Writer::User));
            }
            let touch = pause.touches.iter().rfind(|touch| touch.is_write)?;
            let seat = Seat { group: group.index, lane: touch.lane };
            let view = run.view_of(seat)?;
            let (frame, (old, _)) = (
                run.frame(view.stack().first()?.spot),
                run.change(&view, watched, &pause.touches, touch),
            );
            Some((seat, Writer::Item { item: view.id(), frame, old }))
        };
        let tripwires = match watched.group() {
            None => {
                vec![Tripwire::Memory { addresses: self.addresses(watched), access: Access::Write }]
            }
            Some(_) => Vec::new(),
        };
        let quarry = Quarry {
            groups: watched.group().into_iter().collect(),
            tripwires,
            sensors: &sensors,
            test: &test,
        };
        self.search_back(client, &quarry, u64::MAX)
    }
}
