//! Going to another work-item.

use oclemu_ir::bits_from_bytes;

use super::Run;
use crate::client::Client;
use crate::code::probe::Point;
use crate::machine::{Sensors, State, View};
use crate::protocol::Result;
use crate::space::Seat;

/// The call stack and the iterations of a work-item, without its innermost `skip` frames.
pub(super) fn point(view: &View, skip: usize) -> Point {
    let level = |level: &crate::machine::Level| {
        let spot = &view.machine.code[level.spot];
        let count = |&counter| {
            bits_from_bytes(&view.read(view.variable(spot.function, counter), 4).bytes) as u32
        };
        (level.spot, spot.counters.iter().map(count).collect())
    };
    view.stack().iter().skip(skip).rev().map(level).collect()
}

impl Run {
    /// Shows a work-item where it is, if it is running. Otherwise its group is taken to the point
    /// of the last stop; if it does not get there, to its first line.
    pub fn switch(&mut self, client: &mut Client, seat: Seat) -> Result<()> {
        let is_running = self.view_of(seat).is_some_and(|view| !view.stack().is_empty());
        if !is_running || self.timeline.current().is_none_or(|group| group.index != seat.group) {
            self.take_to_last_point(client, seat, !is_running)?;
        }
        let here = self.view_of(seat).map_or(Vec::new(), |view| self.line_point(&view));
        let spots = |point: &Point| Vec::from_iter(point.iter().map(|level| level.0));
        if here != self.last_point && spots(&here) == spots(&self.last_point) {
            let id = self.space().id(seat);
            client.notice(format_args!("Work-item {id} was left in another iteration than this."));
        }
        self.arrive_at(client, seat);
        Ok(())
    }

    /// Takes a work-item to the call stack and the iteration of a frame of the one in view.
    pub fn switch_across(&mut self, client: &mut Client, seat: Seat, frame: usize) -> Result<()> {
        let view = self.focus.and_then(|focus| self.view_of(focus));
        let view = view.ok_or("No work-item is stopped in the kernel.")?;
        let wanted = point(&view, frame);
        let is_there = self.view_of(seat).is_some_and(|other| {
            let skip = other.stack().len().checked_sub(wanted.len());
            other.group.index == view.group.index
                && skip.is_some_and(|it| point(&other, it) == wanted)
        });
        if !is_there {
            self.last_point = if frame == 0 { self.line_point(&view) } else { wanted };
            self.take_to_last_point(client, seat, true)?;
        }
        self.arrive_at(client, seat);
        Ok(())
    }

    /// Unless `afresh`, the work-item's group only becomes the current one, where it was left.
    fn take_to_last_point(&mut self, client: &Client, seat: Seat, afresh: bool) -> Result<()> {
        self.excursion(|run| {
            run.bring(client, seat.group, afresh)?;
            if afresh {
                run.catch_up(client, seat)?;
            }
            Ok(((), true))
        })
    }

    /// The user sees the work-item here, so a breakpoint here has nothing more to tell.
    fn arrive_at(&mut self, client: &mut Client, seat: Seat) {
        self.timeline.current_mut().into_iter().for_each(|group| group.reported.push(seat.lane));
        self.look_at(client, seat);
    }

    fn catch_up(&mut self, client: &Client, seat: Seat) -> Result<()> {
        let (wanted, id) = (self.last_point.clone(), self.space().id(seat));
        let is_there = self.run_to(client, &wanted)?;
        let view = self.view_of(seat).filter(|view| is_there && !view.stack().is_empty());
        let instead = match view.map(|view| view.is_waiting()) {
            Some(false) => return Ok(()),
            Some(true) => "it waits here for those that do",
            None => self.go_to_start(client, seat, false).map(|()| "it is at its first line")?,
        };
        if !wanted.is_empty() {
            client.notice(format_args!("Work-item {id} does not reach that point, so {instead}."));
        }
        Ok(())
    }

    /// The point of a work-item; in the middle of a line, that of the line's start.
    pub(super) fn line_point(&self, view: &View) -> Point {
        let (mut point, code) = (point(view, 0), self.code());
        if let Some((spot, _)) =
            point.last_mut().filter(|(spot, _)| code[*spot].role == crate::code::Role::Within)
        {
            let place = |spot: &crate::code::Spot| {
                (spot.function, code.original.sources.line(spot.span), spot.counters.clone())
            };
            *spot = code
                .lines()
                .find(|(_, line)| place(line) == place(&code[*spot]))
                .map_or(*spot, |(id, _)| id);
        }
        point
    }

    /// Runs the current group until some of its work-items are at a point.
    fn run_to(&mut self, client: &Client, wanted: &Point) -> Result<bool> {
        let Some(&(spot, _)) = wanted.last() else { return Ok(false) };
        let sensors = Sensors { spots: [spot].into_iter().collect(), ..Sensors::default() };
        loop {
            client.signals.check()?;
            let state = self.timeline.advance(u64::MAX, &sensors).state;
            let group = self.timeline.current().filter(|group| group.statement() == Some(spot));
            let first = group.and_then(|group| {
                self.view_of(Seat { group: group.index, lane: group.active().next()? })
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
        seat: Seat,
        of_launch: bool,
    ) -> Result<()> {
        if of_launch && !self.machine.is_ordered() {
            self.timeline.seek(&[crate::timeline::Segment::Stepped {
                group: seat.group,
                from: 0,
                to: 0,
            }])?;
        } else {
            self.bring(client, seat.group, true)?;
        }
        let first = self.code().first(self.code().original.entry);
        self.run_to(client, &vec![(first, Vec::new())]).map(drop)
    }
}
