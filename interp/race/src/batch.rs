//! The detector as one batch of work-groups sees it.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::claims::Log;
use crate::order::Order;
use crate::probe::{NoStore, Probe};
use crate::releases::Search;
use crate::stamp::Stamp;
use crate::{
    Atomic, Conflict, Detector, Event, Fence, Kind, Memory, Scope, Space, Spaces, Store, local,
};

/// Follows whole groups that run together. Each access gives the conflicts that it completes.
pub struct Batch {
    context: Context,
    locals: Vec<local::Shadow>,
    /// Its log for each storage, and the ids of its groups if those can be logged.
    logs: Vec<Option<Arc<Mutex<Log>>>>,
    groups: Option<Range<u64>>,
}

/// What a [`Probe`] borrows.
struct Context {
    detector: Arc<Detector>,
    order: Order,
    search: Search,
    conflicts: Vec<Conflict>,
}

impl Context {
    fn new(detector: Arc<Detector>) -> Self {
        let order = Order::new(&detector);
        Self { detector, order, search: Search::default(), conflicts: Vec::new() }
    }

    fn probe<'a, S>(
        &'a mut self,
        space: Space,
        kind: Kind,
        size: u32,
        stamp: Stamp,
        store: &'a mut S,
    ) -> Probe<'a, S> {
        let layout = self.detector.layout;
        Probe {
            detector: &self.detector,
            layout,
            order: &self.order,
            search: &mut self.search,
            conflicts: &mut self.conflicts,
            store,
            space,
            kind,
            size,
            stamp,
            is_copy: layout.time(stamp) == Batch::COPY_TIME,
            page_start: 0,
            doubts: 0,
        }
    }

    fn flush(&mut self, shadow: &mut local::Shadow) {
        for (event, runs) in shadow.backlog.events() {
            self.probe(Space::Local, event.kind, event.size, event.stamp, &mut NoStore)
                .run_all(runs, &mut shadow.pages);
        }
        shadow.backlog.clear();
    }
}

impl Batch {
    /// Before the clock starts, so that all that the group does later follows the copy.
    const COPY_TIME: u32 = 0;

    pub fn new(detector: Arc<Detector>) -> Self {
        crate::growth::forget();
        let logs = vec![None; detector.storages.len()];
        Self { context: Context::new(detector), locals: Vec::new(), logs, groups: None }
    }

    /// Begins anew, with the groups of these linear ids.
    pub fn start(&mut self, groups: impl IntoIterator<Item = u64>) {
        self.context.order.start(groups);
        self.groups = self.context.order.group_ids();
        self.locals.iter_mut().for_each(local::Shadow::clear);
    }

    pub fn load(&mut self, event: Event) -> &[Conflict] {
        self.access(event, Kind::Read, &mut NoStore)
    }

    /// Whether [`Self::recall`] is worth a try for this memory.
    #[inline]
    pub fn may_recall(&self, memory: Memory) -> bool {
        memory.space == Space::Local
            && self.locals.get(memory.index as usize).is_some_and(|it| it.memo.is_on_track())
    }

    /// Takes the place of a load or a store, if that is known to be harmless. Otherwise the access
    /// must be the next event. Two accesses have the same key only if they have the same runs.
    pub fn recall(&mut self, event: Event, kind: Kind, key: &[u32]) -> bool {
        let time = self.context.order.note_access(Space::Local, kind);
        let stamp = self.context.detector.layout.event(time, event.site);
        let shadow = &mut self.locals[event.memory.index as usize];
        shadow.seen |= kind.bit();
        shadow.memo.recall(kind, event.size, stamp, key)
    }

    /// Also carries the store out.
    pub fn store(&mut self, event: Event, store: &mut impl Store) -> &[Conflict] {
        self.access(event, Kind::Write, store)
    }

    /// One side of an async copy, with any lane of the group standing for all of it. It races with
    /// other groups, and with what its own group did since the last barrier. What the group does
    /// before it has waited for the copy is not judged here.
    pub fn copy(&mut self, event: Event, store: Option<&mut impl Store>) -> &[Conflict] {
        let stamp = self.context.detector.layout.event(Self::COPY_TIME, event.site);
        self.context.order.note_access(event.memory.space, Kind::Write);
        match store {
            Some(store) => self.stamped(event, Kind::Write, stamp, store),
            None => self.stamped(event, Kind::Read, stamp, &mut NoStore),
        }
    }

    /// Comes before the operation, so that its release is logged before anyone can see its value.
    pub fn before_atomic(&mut self, event: Event, atomic: Atomic) {
        self.context.order.release(&self.context.detector, event, atomic);
    }

    /// Comes after the operation, and no other event of the batch comes between the two.
    pub fn after_atomic(&mut self, event: Event, atomic: Atomic) -> &[Conflict] {
        self.access(event, atomic.kind(event.memory.space), &mut NoStore);
        self.context.order.acquire(&self.context.detector, event, atomic);
        &self.context.conflicts
    }

    /// Takes the place of [`Self::after_atomic`]. The lanes that failed have only read.
    pub fn after_compare_exchange(
        &mut self,
        event: Event,
        atomic: Atomic,
        has_failed: impl Fn(u32) -> bool,
    ) -> &[Conflict] {
        let mut parts = [Vec::new(), Vec::new()];
        for run in event.runs {
            let mut start = 0;
            for end in 1..=run.count {
                let failed = has_failed(run.lane + start);
                if end == run.count || has_failed(run.lane + end) != failed {
                    parts[usize::from(failed)].push(run.part(start..end));
                    start = end;
                }
            }
        }
        let mut conflicts = Vec::new();
        for (runs, kind) in parts.iter().zip([atomic.kind(event.memory.space), Kind::AtomicRead]) {
            conflicts.extend(self.access(Event { runs, ..event }, kind, &mut NoStore));
        }
        self.context.conflicts = conflicts;
        self.context.order.acquire(&self.context.detector, event, atomic);
        &self.context.conflicts
    }

    /// A plain load whose value a compare-and-swap goes on to confirm. A stale value costs only a
    /// retry, so it does not race with atomics.
    pub fn guess(&mut self, event: Event) -> &[Conflict] {
        self.access(event, Kind::AtomicRead, &mut NoStore)
    }

    /// The groups at these indices in the batch, in ascending order, pass a barrier.
    pub fn barrier(&mut self, groups: &[u32], site: u32, spaces: Spaces, scope: Scope) {
        let Context { detector, order, .. } = &mut self.context;
        order.barrier(detector, groups, site, spaces, scope);
        if !spaces.has(Space::Local) {
            return;
        }
        for shadow in &mut self.locals {
            if groups.len() == order.group_count() {
                shadow.clear();
            } else {
                shadow.clear_groups(groups, detector.shape.stride);
            }
        }
    }

    /// The sub-group with these lanes passes a barrier.
    pub fn sub_group_barrier(&mut self, lanes: Range<u32>, spaces: Spaces, scope: Scope) {
        self.context.order.sub_group_barrier(&self.context.detector, lanes, spaces, scope);
    }

    pub fn fence(&mut self, lanes: impl IntoIterator<Item = u32>, fence: Fence) {
        self.context.order.fence(&self.context.detector, lanes, fence);
    }

    fn access(&mut self, event: Event, kind: Kind, store: &mut impl Store) -> &[Conflict] {
        let time = self.context.order.note_access(event.memory.space, kind);
        let stamp = self.context.detector.layout.event(time, event.site);
        self.stamped(event, kind, stamp, store)
    }

    fn stamped(
        &mut self,
        event: Event,
        kind: Kind,
        stamp: Stamp,
        store: &mut impl Store,
    ) -> &[Conflict] {
        let Event { memory, size, runs, .. } = event;
        let (context, index) = (&mut self.context, memory.index as usize);
        let is_plain = !kind.is_atomic() && context.detector.layout.time(stamp) != Self::COPY_TIME;
        context.conflicts.clear();
        if memory.space != Space::Local {
            let claims = &context.detector.storages[index].claims;
            if !claims.have_ended() {
                if let Some(groups) = self.groups.clone().filter(|_| is_plain) {
                    let log = self.logs[index].get_or_insert_with(|| claims.new_log());
                    if claims.admit(log, groups, (event, kind, stamp), store) {
                        return &context.conflicts;
                    }
                }
                end_claims(&context.detector, memory);
            }
            let mut probe = context.probe(memory.space, kind, size, stamp, store);
            let detector = probe.detector;
            probe.run_all(runs, &mut detector.storages[index].cursor());
            return &context.conflicts;
        }

        if index >= self.locals.len() {
            self.locals.resize_with(index + 1, Default::default);
        }
        let shadow = &mut self.locals[index];
        shadow.seen |= kind.bit();
        shadow.memo.catch_up(&mut shadow.backlog);
        let mut is_harmless = !context.order.has_sub_barriers();
        if is_plain
            && !shadow.backlog.is_full()
            && shadow.memo.is_own(size, runs, context.detector.shape.stride)
        {
            shadow.backlog.push(kind, size, stamp, runs);
            store.write_all(runs);
            return &context.conflicts;
        }
        if shadow.seen & kind.rivals() == 0 && !shadow.backlog.is_full() {
            shadow.backlog.push(kind, size, stamp, runs);
        } else {
            context.flush(shadow);
            let mut probe = context.probe(Space::Local, kind, size, stamp, store);
            probe.run_all(runs, &mut shadow.pages);
            is_harmless &= probe.doubts == 0;
        }
        shadow.memo.learn(kind, size, runs, is_harmless);
        &context.conflicts
    }
}

/// Gives the pages of a storage the accesses that were only logged. None of those race.
#[cold]
fn end_claims(detector: &Arc<Detector>, memory: Memory) {
    let (shadow, mut context) =
        (&detector.storages[memory.index as usize], Context::new(detector.clone()));
    shadow.claims.end(|entry, runs| {
        context.order.start(entry.groups.clone());
        context
            .probe(memory.space, entry.kind, entry.size, entry.stamp, &mut NoStore)
            .run_all(runs, &mut shadow.cursor());
    });
}
