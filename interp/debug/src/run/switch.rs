//! Going to another work-item.

use oclemu_interp::WorkItem;

use super::Run;
use crate::client::Client;
use crate::code::probe::ExecutionPoint;
use crate::machine::{PauseConditions, State, View};
use crate::protocol::Result;

/// The call stack and the iterations of a work-item, without its innermost `skip` frames.
pub(super) fn point(view: &View, skip: usize) -> ExecutionPoint {
    let level = |level: &crate::machine::StackFrame| {
        let loops = view.machine.code[level.stop_point].loops.iter();
        (level.stop_point, loops.map(|&around| view.iteration(around)).collect())
    };
    view.stack().iter().skip(skip).rev().map(level).collect()
}

impl Run {
    /// Shows a work-item where it is, if it is running. Otherwise its group is taken to the point
    /// of the last stop; if it does not get there, to its first line.
    pub fn switch(&mut self, client: &mut Client, work_item: WorkItem) -> Result<()> {
        let is_running = self.view_of(work_item).is_some_and(|view| !view.stack().is_empty());
        if !is_running || self.timeline.current().is_none_or(|group| group.index != work_item.group)
        {
            self.take_to_last_point(client, work_item, !is_running)?;
        }
        let here = self.view_of(work_item).map_or(Vec::new(), |view| self.line_point(&view));
        let stop_points =
            |point: &ExecutionPoint| Vec::from_iter(point.iter().map(|level| level.0));
        if here != self.last_point && stop_points(&here) == stop_points(&self.last_point) {
            let id = self.space().id(work_item);
            client.notice(format_args!("Work-item {id} was left in another iteration than this."));
        }
        self.arrive_at(client, work_item);
        Ok(())
    }

    /// Takes a work-item to the call stack and the iteration of a frame of the one in view.
    pub fn switch_across(
        &mut self,
        client: &mut Client,
        work_item: WorkItem,
        frame: usize,
    ) -> Result<()> {
        let view = self.focus.and_then(|focus| self.view_of(focus));
        let view = view.ok_or("No work-item is stopped in the kernel.")?;
        let wanted = point(&view, frame);
        let is_there = self.view_of(work_item).is_some_and(|other| {
            let skip = other.stack().len().checked_sub(wanted.len());
            other.group.index == view.group.index
                && skip.is_some_and(|it| point(&other, it) == wanted)
        });
        if !is_there {
            self.last_point = if frame == 0 { self.line_point(&view) } else { wanted };
            self.take_to_last_point(client, work_item, true)?;
        }
        self.arrive_at(client, work_item);
        Ok(())
    }

    /// Unless `afresh`, the work-item's group only becomes the current one, where it was left.
    fn take_to_last_point(
        &mut self,
        client: &Client,
        work_item: WorkItem,
        afresh: bool,
    ) -> Result<()> {
        self.try_moving(|run| {
            run.bring(client, work_item.group, afresh)?;
            if afresh {
                run.catch_up(client, work_item)?;
            }
            Ok(((), true))
        })
    }

    /// The user sees the work-item here, so a breakpoint here has nothing more to tell.
    fn arrive_at(&mut self, client: &mut Client, work_item: WorkItem) {
        self.timeline
            .current_mut()
            .into_iter()
            .for_each(|group| group.reported.push(work_item.local));
        self.look_at(client, work_item);
    }

    fn catch_up(&mut self, client: &Client, work_item: WorkItem) -> Result<()> {
        let (wanted, id) = (self.last_point.clone(), self.space().id(work_item));
        let is_there = self.run_to(client, &wanted)?;
        let view = self.view_of(work_item).filter(|view| is_there && !view.stack().is_empty());
        let instead = match view.map(|view| view.is_waiting()) {
            Some(false) => return Ok(()),
            Some(true) => "it waits here for those that do",
            None => {
                self.go_to_start(client, work_item, false).map(|()| "it is at its first line")?
            }
        };
        if !wanted.is_empty() {
            client.notice(format_args!("Work-item {id} does not reach that point, so {instead}."));
        }
        Ok(())
    }

    /// The point of a work-item; in the middle of a line, that of the line's start.
    pub(super) fn line_point(&self, view: &View) -> ExecutionPoint {
        let (mut point, code) = (point(view, 0), self.code());
        if let Some((stop_point, _)) = point
            .last_mut()
            .filter(|(stop_point, _)| code[*stop_point].role == crate::code::Role::Within)
        {
            let place = |stop_point: &crate::code::StopPoint| {
                (
                    stop_point.function,
                    code.original.sources.line(stop_point.span),
                    stop_point.loops.clone(),
                )
            };
            *stop_point = code
                .lines()
                .find(|(_, line)| place(line) == place(&code[*stop_point]))
                .map_or(*stop_point, |(id, _)| id);
        }
        point
    }

    /// Runs the current group until some of its work-items are at a point.
    fn run_to(&mut self, client: &Client, wanted: &ExecutionPoint) -> Result<bool> {
        let Some(&(stop_point, _)) = wanted.last() else { return Ok(false) };
        let conditions = PauseConditions {
            stop_points: [stop_point].into_iter().collect(),
            ..PauseConditions::default()
        };
        loop {
            client.signals.check()?;
            let state = self.timeline.advance(u64::MAX, &conditions).state;
            let group =
                self.timeline.current().filter(|group| group.statement() == Some(stop_point));
            let first = group.and_then(|group| {
                self.view_of(WorkItem { group: group.index, local: group.active().next()? })
            });
            if first.is_some_and(|view| point(&view, 0) == *wanted) {
                return Ok(true);
            }
            if state != State::Running {
                return Ok(false);
            }
        }
    }

    /// Goes to the first line of a work-item. If `of_launch`, no other group has run by then,
    /// unless the order matters.
    pub(super) fn go_to_start(
        &mut self,
        client: &Client,
        work_item: WorkItem,
        of_launch: bool,
    ) -> Result<()> {
        if of_launch && !self.machine.is_ordered() {
            self.timeline.seek(&[crate::timeline::Segment::Stepped {
                group: work_item.group,
                from: 0,
                to: 0,
            }])?;
        } else {
            self.bring(client, work_item.group, true)?;
        }
        let first = self.code().first(self.code().original.entry);
        self.run_to(client, &vec![(first, Vec::new())]).map(drop)
    }
}
