//! Takes one event through the pages that it touches.

use std::ops::Range;

use crate::order::Order;
use crate::page::{PAGE_SIZE, Page};
use crate::releases::Search;
use crate::spans::Span;
use crate::stamp::{Distance, Layout, NEXT_ITEM, NONE, Stamp};
use crate::{Access, Conflict, Detector, Kind, Run, Space, Store};

/// The pages of one memory.
pub(crate) trait Pages {
    /// The page as the batch's group `group` sees it.
    fn page(&mut self, group: u32, index: u64) -> &mut Page;
}

/// One lane's access, with what barriers have ordered before it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Actor {
    pub lane: u32,
    /// The index of its group in the batch.
    pub group: u32,
    pub offset: u64,
    pub stamp: Stamp,
    /// The group's stamps below this are ordered before it.
    pub after_barrier: Stamp,
    /// As are the sub-group's below this.
    pub after_sub_barrier: Stamp,
    /// The group's stamps below this come before a barrier, whatever its flags.
    pub after_any_barrier: Stamp,
    /// An async copy is made by the whole group, and so follows no work-item's program order.
    pub is_copy: bool,
}

impl Actor {
    /// Whether program order or a barrier puts `old` first.
    #[inline]
    pub fn follows(&self, old: Stamp, layout: &Layout) -> bool {
        match layout.distance(old, self.stamp) {
            Distance::Launch => false,
            _ if old < self.after_barrier => true,
            Distance::Group => false,
            Distance::SubGroup => old < self.after_sub_barrier && !self.is_copy,
            Distance::Item => !self.is_copy,
        }
    }

    /// Which of two witnesses it should replace, if any. It does not follow the first.
    #[inline]
    pub fn replaces(&self, first: Stamp, second: Stamp, layout: &Layout) -> Option<usize> {
        let apart = layout.distance(first, second);
        let is_stale_beside = |old: Stamp, kept: Stamp| {
            old < self.after_any_barrier
                && layout.distance(old, self.stamp) != Distance::Launch
                && layout.distance(kept, self.stamp) >= apart
        };
        let is_better_second = second == NONE
            || self.follows(second, layout)
            || layout.distance(first, self.stamp) > apart
            || is_stale_beside(second, first);
        if is_better_second { Some(1) } else { is_stale_beside(first, second).then_some(0) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// A release and an acquire order the two.
    Released,
    Unordered,
}

/// The values of an access that is no plain store.
pub(crate) struct NoStore;

impl Store for NoStore {
    fn changes(&self, _: u32, _: u64, _: Range<u64>) -> bool {
        true
    }

    fn write(&mut self, _: Run) {}
}

pub(crate) struct Probe<'a, S> {
    pub detector: &'a Detector,
    pub layout: Layout,
    pub order: &'a Order,
    pub search: &'a mut Search,
    pub conflicts: &'a mut Vec<Conflict>,
    pub store: &'a mut S,
    pub space: Space,
    pub kind: Kind,
    pub size: u32,
    /// The time and the site.
    pub stamp: Stamp,
    pub is_copy: bool,
    /// The offset of the page being visited.
    pub page_start: u64,
    /// How often barriers alone have failed to order an access.
    pub doubts: usize,
}

impl<S: Store> Probe<'_, S> {
    pub fn run_all(&mut self, mut runs: &[Run], pages: &mut impl Pages) {
        while let Some(&run) = runs.first() {
            let swept = self.sweep(runs, pages);
            if swept == 0 {
                self.run(run, pages);
            }
            runs = &runs[swept.max(1)..];
        }
    }

    fn run(&mut self, run: Run, pages: &mut impl Pages) {
        if run.count == 1 {
            self.lane(run.lane, run.offset, pages);
        } else if run.stride == self.size && self.has_elements(run) {
            self.series(run, pages);
        } else if run.stride == 0 && self.kind != Kind::Write {
            self.broadcast(run, pages);
        } else if run.stride == 0 && run.count > 3 && self.store.are_alike(run) {
            self.write_alike(run, pages);
        } else if run.stride > self.size
            && run.offset_of(run.count - 1) / PAGE_SIZE > run.offset / PAGE_SIZE
        {
            self.by_page(run, pages);
        } else {
            self.each(run, pages);
        }
    }

    /// Whether each lane has an aligned element of its own.
    #[inline]
    fn has_elements(&self, run: Run) -> bool {
        self.size.is_power_of_two()
            && u64::from(self.size) <= PAGE_SIZE
            && (run.offset as u32 | run.stride) & (self.size - 1) == 0
            && (run.count == 1 || run.stride != 0)
    }

    /// Takes the first runs through the loop for scattered accesses, as far as they stay with one
    /// group and one page. Gives how many are done.
    #[inline]
    fn sweep(&mut self, runs: &[Run], pages: &mut impl Pages) -> usize {
        /// Fewer lanes do not repay the setting up, and shorter runs do not repay spans.
        const FEW: u32 = 8;
        let first = runs[0];
        let index = first.offset / PAGE_SIZE;
        let fits = |run: Run| {
            run.offset / PAGE_SIZE == index
                && run.offset_of(run.count - 1) / PAGE_SIZE == index
                && self.has_elements(run)
        };
        let is_scattered = match first.count {
            ..FEW if !runs.get(FEW as usize).is_some_and(|&later| fits(later)) => return 0,
            ..FEW => true,
            _ => first.stride != self.size,
        };
        if !fits(first) || self.order.has_sub_barriers() {
            return 0;
        }
        let actor = self.actor(first.lane, first.offset);
        let page = pages.page(actor.group, index);
        if !(page.is_irregular(self.kind) || is_scattered && self.space == Space::Local) {
            return 0;
        }
        let Some(mut sweep) = page.sweep(self.kind, self.size as u16) else { return 0 };
        let lanes = self.order.lanes_of(actor.group);
        let is_done = |&&run: &&Run| {
            let stamp = actor.stamp.wrapping_add_signed(
                (i64::from(run.lane) - i64::from(first.lane)) * NEXT_ITEM as i64,
            );
            let in_page = Run { offset: run.offset % PAGE_SIZE, ..run };
            lanes.contains(&run.lane)
                && fits(run)
                && sweep.run(in_page, Actor { stamp, ..actor }, &self.layout)
        };
        let done = runs.iter().take_while(is_done).count();
        runs[..done].iter().for_each(|&run| self.store.write(run));
        done
    }

    #[inline]
    fn actor(&self, lane: u32, offset: u64) -> Actor {
        let (group, item) = self.order.locate(lane);
        let (barrier, sub_barrier) = self.order.barriers(group, lane, self.space);
        Actor {
            lane,
            group,
            offset,
            stamp: self.stamp | item,
            after_barrier: self.layout.threshold(barrier),
            after_sub_barrier: self.layout.threshold(sub_barrier),
            after_any_barrier: self.layout.threshold(self.order.latest_barrier(group)),
            is_copy: self.is_copy,
        }
    }

    fn each(&mut self, run: Run, pages: &mut impl Pages) {
        for (lane, offset) in run.lanes() {
            self.lane(lane, offset, pages);
        }
    }

    /// Cuts a run where it crosses to another page, so that its parts can be swept.
    fn by_page(&mut self, run: Run, pages: &mut impl Pages) {
        let mut done = 0;
        while done < run.count {
            let room = (PAGE_SIZE - run.offset_of(done) % PAGE_SIZE) as u32;
            let part = run.part(done..run.count.min(done + room.div_ceil(run.stride)));
            if self.sweep(&[part], pages) == 0 {
                self.each(part, pages);
            }
            done += part.count;
        }
    }

    /// Lanes that touch the same bytes: the outermost two stand for the rest.
    fn broadcast(&mut self, run: Run, pages: &mut impl Pages) {
        let doubts = self.doubts;
        self.lane(run.lane, run.offset, pages);
        self.lane(run.lane + run.count - 1, run.offset, pages);
        if self.doubts > doubts {
            self.each(Run { lane: run.lane + 1, count: run.count - 2, ..run }, pages);
        }
    }

    /// Lanes that write one value to the same bytes. Unless those race, a few stand for the rest.
    fn write_alike(&mut self, run: Run, pages: &mut impl Pages) {
        let (conflicts, last) = (self.conflicts.len(), run.count - 1);
        self.each(run.part(0..2), pages);
        let is_harmless = self.conflicts.len() == conflicts && !self.order.has_lanes_of_their_own();
        self.each(run.part(if is_harmless { last } else { 2 }..run.count), pages);
    }

    /// Lanes that touch consecutive, aligned elements.
    fn series(&mut self, mut run: Run, pages: &mut impl Pages) {
        let shift = self.size.trailing_zeros();
        while run.count > 0 {
            let start = run.offset % PAGE_SIZE;
            let count = run.count.min(((PAGE_SIZE - start) >> shift) as u32);
            let part = Run { count, ..run };
            let (start, end) = (start as u16, start as u16 + (count << shift) as u16);
            let actor = self.actor(run.lane, run.offset);
            let page = pages.page(actor.group, run.offset / PAGE_SIZE);
            page.fit(start | self.size as u16);
            let span = Span::series(start, end, actor.stamp, NEXT_ITEM as i16, shift as u8);
            if page.try_span(span, &actor, self) {
                self.store.write(part);
            } else {
                self.each(part, pages);
            }
            (run.lane, run.offset) = (run.lane + count, run.offset_of(count));
            run.count -= count;
        }
    }

    #[inline]
    fn lane(&mut self, lane: u32, offset: u64, pages: &mut impl Pages) {
        /// Longer accesses have enough granules to be worth a span.
        const SHORT: u16 = 16;
        let actor = self.actor(lane, offset);
        let (mut at, limit) = (offset, offset + u64::from(self.size));
        while at < limit {
            self.page_start = at & !(PAGE_SIZE - 1);
            let start = (at - self.page_start) as u16;
            let end = (limit - self.page_start).min(PAGE_SIZE) as u16;
            let page = pages.page(actor.group, at / PAGE_SIZE);
            let done = end - start > SHORT && {
                page.fit(start | end);
                page.try_span(Span::constant(start, end, actor.stamp), &actor, self)
            };
            if !done {
                page.visit(start, end, &actor, self);
            }
            at = self.page_start + PAGE_SIZE;
        }
        self.store.write(Run::single(lane, offset));
    }

    /// Decides on an earlier access that no barrier orders, and notes the conflict if it is one.
    #[cold]
    pub fn judge(&mut self, old: Stamp, kind: Kind, byte: u16, size: u16, by: &Actor) -> Verdict {
        let in_group = self.layout.distance(old, by.stamp) != Distance::Launch;
        if in_group && kind.is_atomic() && self.kind.is_atomic() {
            return Verdict::Unordered;
        }
        self.doubts += 1;
        let access = |stamp, kind| Access {
            item: self.layout.item(stamp),
            site: self.layout.site(stamp),
            kind,
        };
        let (earlier, later) = (access(old, kind), access(by.stamp, self.kind));
        let time = self.layout.time(old);
        let knowledge = self.order.knowledge(by.lane);
        if self.search.reaches(self.detector, knowledge, &earlier, time, self.space) {
            return Verdict::Released;
        }

        let offset = self.page_start + u64::from(byte);
        let same_value = (kind, self.kind) == (Kind::Write, Kind::Write)
            && !self.store.changes(by.lane, by.offset, offset..offset + u64::from(size));
        let repeats = |known: &Conflict| {
            (known.earlier.site, known.earlier.kind) == (earlier.site, kind)
                && known.earlier.item == earlier.item
                && known.same_value == same_value
        };
        let mut of_lane = self.conflicts.iter().rev().take_while(|known| known.lane == by.lane);
        if (!same_value || self.detector.shape.same_value) && !of_lane.by_ref().take(8).any(repeats)
        {
            let barrier = self.order.barrier_since(by.group, time).filter(|_| in_group);
            let lane = by.lane;
            self.conflicts.push(Conflict { lane, offset, earlier, later, barrier, same_value });
        }
        Verdict::Unordered
    }
}
