//! The shadow of a local allocation, which lasts from one barrier to the next.
//!
//! Most such intervals only read an allocation, or only update it atomically. So those accesses
//! are merely listed, and reach the pages only once an access arrives that could race with them.

use crate::memo::Memo;
use crate::page::Page;
use crate::probe::Pages;
use crate::stamp::Stamp;
use crate::{Kind, Run};

/// A listed event.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Deferred {
    pub kind: Kind,
    pub size: u32,
    pub stamp: Stamp,
    runs: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Backlog {
    events: Vec<Deferred>,
    runs: Vec<Run>,
}

impl Backlog {
    /// Bounds the memory of an interval, however long it is.
    const MOST_RUNS: usize = 1 << 15;

    pub fn push(&mut self, kind: Kind, size: u32, stamp: Stamp, runs: &[Run]) {
        self.events.push(Deferred { kind, size, stamp, runs: runs.len() });
        self.runs.extend_from_slice(runs);
    }

    pub fn is_full(&self) -> bool {
        self.runs.len() >= Self::MOST_RUNS
    }

    pub fn events(&self) -> impl Iterator<Item = (Deferred, &[Run])> {
        let mut rest = self.runs.as_slice();
        self.events.iter().map(move |&event| {
            let runs;
            (runs, rest) = rest.split_at(event.runs);
            (event, runs)
        })
    }

    pub fn clear(&mut self) {
        self.events.clear();
        self.runs.clear();
    }

    fn retain(&mut self, keep: impl Fn(&Run) -> bool) {
        let mut runs = self.runs.iter();
        self.events.retain_mut(|event| {
            event.runs = runs.by_ref().take(event.runs).filter(|run| keep(run)).count();
            event.runs > 0
        });
        self.runs.retain(keep);
    }
}

/// The pages of each group of the batch.
#[derive(Debug, Default)]
pub(crate) struct GroupPages(Vec<Vec<Page>>);

impl GroupPages {
    #[cold]
    fn grow(&mut self, group: usize, index: usize) {
        self.0.resize_with(self.0.len().max(group + 1), Vec::new);
        self.0[group].resize_with(index + 1, || Page::new(true));
    }
}

impl Pages for GroupPages {
    #[inline]
    fn page(&mut self, group: u32, index: u64) -> &mut Page {
        let (group, index) = (group as usize, index as usize);
        if self.0.get(group).is_none_or(|pages| pages.len() <= index) {
            self.grow(group, index);
        }
        &mut self.0[group][index]
    }
}

#[derive(Debug, Default)]
pub(crate) struct Shadow {
    pub pages: GroupPages,
    pub backlog: Backlog,
    pub memo: Memo,
    /// The bits of the kinds in the pages or the backlog.
    pub seen: u8,
}

impl Shadow {
    pub fn clear(&mut self) {
        self.memo.restart();
        if std::mem::take(&mut self.seen) != 0 {
            self.backlog.clear();
            self.pages.0.iter_mut().flatten().for_each(Page::clear);
        }
    }

    /// Forgets the accesses of some groups, given in ascending order.
    pub fn clear_groups(&mut self, groups: &[u32], stride: u32) {
        self.memo.catch_up(&mut self.backlog);
        self.memo.lose();
        self.backlog.retain(|run| groups.binary_search(&(run.lane / stride)).is_err());
        for &group in groups {
            self.pages.0.get_mut(group as usize).into_iter().flatten().for_each(Page::clear);
        }
    }
}
