//! Which work-items are where.

use super::Run;
use crate::protocol::{Crowd, Frame, Id, Progress};
use crate::space::Seat;
use crate::timeline::Groups;

const MAX_RUNS: usize = 4;
const NEIGHBOURS: usize = 4;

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

    pub fn crowds(&self) -> Vec<Crowd> {
        let (space, mut crowds) = (self.space(), Vec::<(Crowd, Seat)>::new());
        let mut add = |progress: Progress, first: Seat, last: Seat, count: u64| {
            let index = crowds
                .iter()
                .position(|(crowd, _)| same_line(&crowd.progress, &progress))
                .unwrap_or_else(|| {
                    crowds.push((
                        Crowd {
                            progress,
                            count: 0,
                            runs: Vec::new(),
                            has_more: false,
                            has_chosen: false,
                        },
                        last,
                    ));
                    crowds.len() - 1
                });
            let (crowd, end) = &mut crowds[index];
            let follows = first
                == if end.lane + 1 < space.lanes(end.group) {
                    Seat { lane: end.lane + 1, ..*end }
                } else {
                    Seat { group: end.group + 1, lane: 0 }
                };
            match crowd.runs.len() {
                _ if crowd.has_more => {}
                count @ 1.. if follows => crowd.runs[count - 1].1 = space.id(last),
                MAX_RUNS => crowd.has_more = true,
                _ => crowd.runs.push((space.id(first), space.id(last))),
            }
            crowd.count += count;
            crowd.has_chosen |= first == last && self.focus == Some(first);
            *end = last;
        };
        let live = self.timeline.current().into_iter().chain(self.timeline.parked());
        let live: Groups = live.map(|group| group.index..group.index + 1).collect();
        let finished = self.machine.groups().without(self.timeline.unstarted()).without(&live);
        let whole = |groups: &Groups, progress: Progress| {
            groups
                .ranges()
                .iter()
                .map(|range| (range.clone(), Some(progress.clone())))
                .collect::<Vec<_>>()
        };
        let mut parts = [
            whole(self.timeline.unstarted(), Progress::NotStarted),
            whole(&finished, Progress::Finished),
        ]
        .concat();
        parts.extend(live.iter().map(|group| (group..group + 1, None)));
        parts.sort_by_key(|(range, _)| range.start);
        for (range, progress) in parts {
            let last = Seat { group: range.end - 1, lane: space.lanes(range.end - 1) - 1 };
            let Some(progress) = progress else {
                for seat in (0..=last.lane).map(|lane| Seat { lane, ..last }) {
                    let level = self.view_of(seat).and_then(|view| view.stack().first().copied());
                    add(
                        level.map_or(Progress::Finished, |level| {
                            Progress::At(self.frame(level.spot))
                        }),
                        seat,
                        seat,
                        1,
                    );
                }
                continue;
            };
            add(
                progress,
                Seat { group: range.start, lane: 0 },
                last,
                range.map(|group| space.lanes(group) as u64).sum(),
            );
        }
        crowds.sort_by_key(|(crowd, _)| !matches!(crowd.progress, Progress::At(_)));
        crowds.into_iter().map(|(crowd, _)| crowd).collect()
    }
}

fn same_line(a: &Progress, b: &Progress) -> bool {
    let line =
        |frame: &Frame| frame.place.as_ref().map(|place| (place.source.key.clone(), place.line));
    if let (Progress::At(a), Progress::At(b)) = (a, b) { line(a) == line(b) } else { a == b }
}
