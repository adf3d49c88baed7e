//! Which work-items are where.

use oclemu_interp::WorkItem;

use super::Run;
use crate::protocol::{Frame, Id, ItemsAtLine, Progress};
use crate::timeline::Groups;

const MAX_RUNS: usize = 4;
const NEIGHBOURS: usize = 4;

/// Consecutive work-items that are at one place.
struct Stretch {
    progress: Progress,
    first: WorkItem,
    last: WorkItem,
}

impl Run {
    pub fn threads(&self, visited: &[Id]) -> Vec<Id> {
        let Some(WorkItem { group, local: lane }) = self.focus else { return Vec::new() };
        let near =
            lane.saturating_sub(NEIGHBOURS)..(lane + NEIGHBOURS + 1).min(self.space().lanes(group));
        let work_items = near
            .map(|lane| WorkItem { group, local: lane })
            .chain(visited.iter().filter_map(|&id| self.work_item(id).ok()));
        let is_listed = |&work_item: &WorkItem| {
            self.focus == Some(work_item)
                || self.view_of(work_item).is_some_and(|view| !view.stack().is_empty())
        };
        let mut ids: Vec<_> =
            work_items.filter(is_listed).map(|work_item| self.space().id(work_item)).collect();
        ids.sort_by_key(|&Id([x, y, z])| [z, y, x]);
        ids.dedup();
        ids
    }

    /// Every work-item of the launch, grouped by line. Those inside the kernel come first.
    pub fn items_by_line(&self) -> Vec<ItemsAtLine> {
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
                first: WorkItem { group: range.start, local: 0 },
                last: WorkItem { group: range.end - 1, local: space.lanes(range.end - 1) - 1 },
            }));
        }
        for group in live.iter() {
            for work_item in (0..space.lanes(group)).map(|lane| WorkItem { group, local: lane }) {
                let level = self.view_of(work_item).and_then(|view| view.stack().first().copied());
                let progress = level
                    .map_or(Progress::Finished, |level| Progress::At(self.frame(level.stop_point)));
                stretches.push(Stretch { progress, first: work_item, last: work_item });
            }
        }
        stretches.sort_by_key(|stretch| space.0.rank(stretch.first));

        let mut lines = self.gather(stretches);
        lines.sort_by_key(|line| !matches!(line.progress, Progress::At(_)));
        lines
    }

    /// Joins the stretches, which are in order, that are on the same line.
    fn gather(&self, stretches: Vec<Stretch>) -> Vec<ItemsAtLine> {
        let space = self.space();
        // Each line, with the rank that would continue its last run.
        let mut lines = Vec::<(ItemsAtLine, u64)>::new();
        for Stretch { progress, first, last } in stretches {
            let known = lines.iter().position(|(line, _)| same_line(&line.progress, &progress));
            let index = known.unwrap_or_else(|| {
                let runs = Vec::new();
                lines.push((
                    ItemsAtLine { progress, count: 0, runs, has_more: false, has_chosen: false },
                    0,
                ));
                lines.len() - 1
            });
            let (line, next) = &mut lines[index];
            match line.runs.len() {
                _ if line.has_more => {}
                count @ 1.. if space.0.rank(first) == *next => {
                    line.runs[count - 1].1 = space.id(last)
                }
                MAX_RUNS => line.has_more = true,
                _ => line.runs.push((space.id(first), space.id(last))),
            }
            *next = space.0.rank(last) + 1;
            line.count += *next - space.0.rank(first);
            line.has_chosen |= first == last && self.focus == Some(first);
        }
        lines.into_iter().map(|(line, _)| line).collect()
    }
}

fn same_line(a: &Progress, b: &Progress) -> bool {
    let line =
        |frame: &Frame| frame.place.as_ref().map(|place| (place.source.key.clone(), place.line));
    if let (Progress::At(a), Progress::At(b)) = (a, b) { line(a) == line(b) } else { a == b }
}
