//! Which work-items are where.

use super::Run;
use crate::protocol::{Crowd, Frame, Id, Progress};
use crate::space::Seat;
use crate::timeline::Groups;

const MAX_RUNS: usize = 4;
const NEIGHBOURS: usize = 4;

/// Consecutive work-items that are at one place.
struct Stretch {
    progress: Progress,
    first: Seat,
    last: Seat,
}

impl Run {
    pub fn threads(&self, visited: &[Id]) -> Vec<Id> {
        let Some(Seat { group, lane }) = self.focus else { return Vec::new() };
        let near =
            lane.saturating_sub(NEIGHBOURS)..(lane + NEIGHBOURS + 1).min(self.space().lanes(group));
        let seats = near
            .map(|lane| Seat { group, lane })
            .chain(visited.iter().filter_map(|&id| self.seat(id).ok()));
        let is_listed = |&seat: &Seat| {
            self.focus == Some(seat)
                || self.view_of(seat).is_some_and(|view| !view.stack().is_empty())
        };
        let mut ids: Vec<_> = seats.filter(is_listed).map(|seat| self.space().id(seat)).collect();
        ids.sort_by_key(|&Id([x, y, z])| [z, y, x]);
        ids.dedup();
        ids
    }

    /// Every work-item of the launch, grouped by line. Those inside the kernel come first.
    pub fn crowds(&self) -> Vec<Crowd> {
        let (space, unstarted) = (self.space(), self.timeline.unstarted());
        let live = self.timeline.current().into_iter().chain(self.timeline.parked());
        let live: Groups = live.map(|group| group.index..group.index + 1).collect();
        let finished = self.machine.groups().without(unstarted).without(&live);

        let mut stretches = Vec::new();
        for (groups, progress) in
            [(unstarted, Progress::NotStarted), (&finished, Progress::Finished)]
        {
            stretches.extend(groups.ranges().iter().map(|range| Stretch {
                progress: progress.clone(),
                first: Seat { group: range.start, lane: 0 },
                last: Seat { group: range.end - 1, lane: space.lanes(range.end - 1) - 1 },
            }));
        }
        for group in live.iter() {
            for seat in (0..space.lanes(group)).map(|lane| Seat { group, lane }) {
                let level = self.view_of(seat).and_then(|view| view.stack().first().copied());
                let progress =
                    level.map_or(Progress::Finished, |level| Progress::At(self.frame(level.spot)));
                stretches.push(Stretch { progress, first: seat, last: seat });
            }
        }
        stretches.sort_by_key(|stretch| space.rank(stretch.first));

        let mut crowds = self.gather(stretches);
        crowds.sort_by_key(|crowd| !matches!(crowd.progress, Progress::At(_)));
        crowds
    }

    /// Joins the stretches, which are in order, that are on the same line.
    fn gather(&self, stretches: Vec<Stretch>) -> Vec<Crowd> {
        let space = self.space();
        // Each crowd, with the rank that would continue its last run.
        let mut crowds = Vec::<(Crowd, u64)>::new();
        for Stretch { progress, first, last } in stretches {
            let known = crowds.iter().position(|(crowd, _)| same_line(&crowd.progress, &progress));
            let index = known.unwrap_or_else(|| {
                let runs = Vec::new();
                crowds.push((
                    Crowd { progress, count: 0, runs, has_more: false, has_chosen: false },
                    0,
                ));
                crowds.len() - 1
            });
            let (crowd, next) = &mut crowds[index];
            match crowd.runs.len() {
                _ if crowd.has_more => {}
                count @ 1.. if space.rank(first) == *next => {
                    crowd.runs[count - 1].1 = space.id(last)
                }
                MAX_RUNS => crowd.has_more = true,
                _ => crowd.runs.push((space.id(first), space.id(last))),
            }
            *next = space.rank(last) + 1;
            crowd.count += *next - space.rank(first);
            crowd.has_chosen |= first == last && self.focus == Some(first);
        }
        crowds.into_iter().map(|(crowd, _)| crowd).collect()
    }
}

fn same_line(a: &Progress, b: &Progress) -> bool {
    let line =
        |frame: &Frame| frame.place.as_ref().map(|place| (place.source.key.clone(), place.line));
    if let (Progress::At(a), Progress::At(b)) = (a, b) { line(a) == line(b) } else { a == b }
}
