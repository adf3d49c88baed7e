//! The course of one launch, which can be taken again to any moment of it.
//!
//! A history is a list of segments: a stretch of one group, stepped on the debug plan, or many
//! groups run at full speed. Both are deterministic, so a history names a moment. Within the last
//! segment, going back starts from a snapshot; further back, from the memory of the launch's start.

mod groups;
mod saved;
mod skips;
mod snapshots;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use oclemu_interp::{Checks, Options, Outcome, Storage, WorkItem};
use rustc_hash::FxHashMap;

pub(crate) use groups::Groups;
pub(crate) use saved::{FullCopy, Pages};
use snapshots::Snapshots;

use crate::machine::{Group, Machine, Pause, PauseConditions, State};
use crate::protocol::Result;
use crate::value::Store;

/// The most steps between two looks at the clock.
const SLICE: u64 = 2048;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Segment {
    /// The ticks count the steps that the group has run.
    Stepped {
        group: u64,
        from: u64,
        to: u64,
    },
    Bulk(Groups),
}

impl Segment {
    /// What a bulk of `groups` ran before `group`, if anything.
    pub fn bulk_before(
        groups: &Groups,
        group: u64,
        order: oclemu_interp::GroupOrder,
    ) -> Option<Self> {
        Some(groups.before(group, order)).filter(|before| !before.is_empty()).map(Self::Bulk)
    }
}

pub(crate) type History = Vec<Segment>;

/// What the user stored, which is stored again whenever that tick is reached.
pub(crate) struct Edit {
    pub work_item: WorkItem,
    pub tick: u64,
    pub stores: Vec<Store>,
}

pub(crate) struct Timeline {
    pub machine: Rc<Machine>,
    /// Whether groups must run on one thread to give the same result twice.
    pub in_order: bool,
    pub edits: Vec<Edit>,
    skips: Vec<skips::Skipped>,
    history: History,
    /// The group of the last segment, unless that is a bulk.
    current: Option<Group>,
    /// Those that were left unfinished.
    parked: Vec<Group>,
    unstarted: Groups,
    /// The storages that the kernel or the user writes.
    changing: Vec<Arc<Storage>>,
    origin: Option<FullCopy>,
    snapshots: Snapshots,
    output: Output,
}

/// The output of `printf`, and how much of it the user has seen, so that a replay repeats none.
#[derive(Default)]
struct Output {
    new: Vec<u8>,
    seen_whole: Groups,
    seen_bytes: FxHashMap<u64, usize>,
}

impl Timeline {
    pub fn new(machine: Rc<Machine>) -> Self {
        Self {
            in_order: machine.is_ordered(),
            edits: Vec::new(),
            skips: Vec::new(),
            history: History::new(),
            current: None,
            parked: Vec::new(),
            unstarted: machine.groups(),
            changing: machine.writable(),
            origin: None,
            snapshots: Snapshots::default(),
            output: Output::default(),
            machine,
        }
    }

    pub fn now(&self) -> &History {
        &self.history
    }

    pub fn current(&self) -> Option<&Group> {
        self.current.as_ref()
    }

    pub fn current_mut(&mut self) -> Option<&mut Group> {
        self.current.as_mut()
    }

    pub fn parked(&self) -> &[Group] {
        &self.parked
    }

    pub fn unstarted(&self) -> &Groups {
        &self.unstarted
    }

    /// A group that is current or parked.
    pub fn live(&self, index: u64) -> Option<&Group> {
        self.current.iter().chain(&self.parked).find(|group| group.index == index)
    }

    /// The memory of the launch's start. It must first be asked for before anything has run.
    pub fn origin(&mut self) -> Result<&FullCopy> {
        Ok(match &mut self.origin {
            Some(origin) => origin,
            none => none.insert(FullCopy::of(&self.changing)?),
        })
    }

    /// A copy of the memory as it is now.
    pub fn save(&self) -> Result<FullCopy> {
        FullCopy::of(&self.changing)
    }

    /// Stores into global memory before the launch starts.
    pub fn edit_origin(&mut self, stand_in: &mut Group, lane: usize, stores: &[Store]) {
        self.origin = None;
        stores
            .iter()
            .for_each(|store| stand_in.write(&self.machine, lane, store, &mut Pages::default()));
    }

    /// Starts a segment of a group that has not finished.
    pub fn enter(&mut self, index: u64) -> Result<()> {
        self.origin()?;
        self.leave();
        let group = match self.parked.iter().position(|group| group.index == index) {
            Some(position) => self.parked.remove(position),
            None => self.machine.start(index)?,
        };
        self.unstarted.remove(&(index..index + 1));
        self.history.push(Segment::Stepped { group: index, from: group.tick(), to: group.tick() });
        self.snapshots = Snapshots::starting_with(&group);
        self.current = Some(group);
        Ok(())
    }

    fn leave(&mut self) {
        self.collect_output();
        self.snapshots = Snapshots::default();
        self.parked.extend(self.current.take().filter(|group| !group.is_finished()));
    }

    /// Runs the current group for a while, at most to the tick `limit`.
    pub fn advance(&mut self, limit: u64, conditions: &PauseConditions) -> Pause {
        let Some(group) = &mut self.current else { return Pause::default() };
        let later = |edit: &&Edit| edit.work_item.group == group.index && edit.tick > group.tick();
        let edits = self.edits.iter().filter(later).map(|edit| edit.tick);
        let wanted = conditions.ticks.iter().copied().filter(|&tick| tick > group.tick());
        let (next_skip, landing) = skips::ahead(&self.skips, group);
        let limits = edits.chain(wanted).chain(next_skip);
        let limit = limits.fold(limit.min(group.tick() + SLICE), u64::min);
        let start = Instant::now();
        let pause = group.run(&self.machine, limit, conditions, landing, self.snapshots.pages());
        self.snapshots.worked(start.elapsed(), group);
        self.arrive();
        pause
    }

    /// Brings the history, and the user's edits, up to the current group's tick.
    fn arrive(&mut self) {
        let (Some(group), Some(Segment::Stepped { to, .. })) =
            (&mut self.current, self.history.last_mut())
        else {
            return;
        };
        *to = group.tick();
        let index = group.index;
        for edit in
            self.edits.iter().filter(|edit| (edit.work_item.group, edit.tick) == (index, *to))
        {
            for store in &edit.stores {
                group.write(&self.machine, edit.work_item.local, store, self.snapshots.pages());
            }
        }
    }

    /// Stores for a lane of the current group. What was to come will now be different.
    pub fn edit(&mut self, lane: usize, stores: Vec<Store>) -> Result<()> {
        let (group, tick) = self
            .current()
            .map(|group| (group.index, group.tick()))
            .ok_or("No group is running.")?;
        for (storage, _) in stores.iter().filter_map(|(address, _)| self.machine.backing(*address))
        {
            if !self.changing.iter().any(|known| Arc::ptr_eq(known, &storage)) {
                self.origin.as_mut().map_or(Ok(()), |origin| origin.include(&storage))?;
                self.changing.push(storage);
            }
        }
        self.collect_output();
        let mut edits = std::mem::take(&mut self.edits);
        edits.retain(|edit| self.has_passed(edit.work_item.group, edit.tick));
        edits.push(Edit { work_item: WorkItem { group, local: lane }, tick, stores });
        self.edits = edits;
        self.forget_later_skips();
        self.output.seen_whole = self.output.seen_whole.without(&self.unstarted);
        self.output.seen_bytes.retain(|&group, _| !self.unstarted.contains(group));
        for group in self.current.iter().chain(&self.parked) {
            self.output.seen_whole.remove(&(group.index..group.index + 1));
            self.output.seen_bytes.insert(group.index, group.printed);
        }
        self.arrive();
        Ok(())
    }

    fn has_passed(&self, group: u64, tick: u64) -> bool {
        !self.unstarted.contains(group) && self.live(group).is_none_or(|group| tick <= group.tick())
    }

    pub fn options(&self, groups: &Groups, checks: Checks) -> Options {
        let options = self.machine.options_for(groups, checks);
        Options { threads: if self.in_order { 1 } else { options.threads }, ..options }
    }

    /// Runs groups that have not started, at full speed and unchecked. If `cancel` says so, it
    /// returns to the present instead, with where the work-items were.
    pub fn bulk(
        &mut self,
        groups: &Groups,
        cancel: &mut (dyn FnMut() -> bool + Send),
    ) -> Result<Outcome> {
        self.origin()?;
        let before = self.history.len();
        let mut outcome = Outcome { finished: true, ..Outcome::default() };
        for (part, seen) in self.output.split(groups) {
            let mut cancelled = false;
            let options = self.options(&part, Checks::NONE);
            outcome = self.machine.run_fast(&self.machine.launch, &options, &mut || {
                cancelled |= cancel();
                cancelled
            })?;
            if cancelled && !outcome.finished {
                let present = self.history[..before].to_vec();
                self.restart()?;
                self.seek(&present)?;
                return Ok(outcome);
            }
            self.adopt(part, outcome.printf.get(seen..).unwrap_or_default());
        }
        Ok(Outcome { positions: Vec::new(), ..outcome })
    }

    /// Records that groups have run, and have printed this.
    pub fn adopt(&mut self, groups: Groups, printed: &[u8]) {
        self.leave();
        self.unstarted = self.unstarted.without(&groups);
        self.output.new.extend(printed);
        groups.ranges().iter().for_each(|range| self.output.seen_whole.insert(range.clone()));
        self.history.push(Segment::Bulk(groups));
    }

    /// Whether the user has seen any output of these groups.
    pub fn has_printed(&self, groups: &Groups) -> bool {
        self.output.split(groups).iter().any(|&(_, seen)| seen > 0)
    }

    fn restart(&mut self) -> Result<()> {
        self.origin()?.restore();
        (self.history, self.current, self.parked) = Default::default();
        self.unstarted = self.machine.groups();
        self.machine.forget_accesses();
        Ok(())
    }

    /// Goes to a moment, pausing for nothing on the way.
    pub fn seek(&mut self, history: &[Segment]) -> Result<()> {
        let shared =
            self.history.iter().zip(history).take_while(|(own, other)| own == other).count();
        let next = match (&self.history[shared..], history.get(shared)) {
            ([], _) => shared,
            (
                [Segment::Stepped { group, .. }],
                Some(&Segment::Stepped { group: wanted, to, .. }),
            ) if *group == wanted => {
                self.replay_steps(to, shared + 1 == history.len())?;
                shared + 1
            }
            _ => self.restart().map(|()| 0)?,
        };
        for (index, segment) in history.iter().enumerate().skip(next) {
            match segment {
                &Segment::Stepped { group, to, .. } => {
                    self.enter(group)?;
                    self.replay_steps(to, index + 1 == history.len())?;
                }
                Segment::Bulk(groups) => self.replay_bulk(groups)?,
            }
        }
        Ok(())
    }

    /// Unlike `bulk`, it makes one segment whatever has been printed since.
    fn replay_bulk(&mut self, groups: &Groups) -> Result<()> {
        let before = self.history.len();
        self.bulk(groups, &mut || false)?;
        self.history.splice(before.., [Segment::Bulk(groups.clone())]);
        Ok(())
    }

    /// Goes to a tick of the last segment, or past it; at most to the end of the group.
    pub fn seek_tick(&mut self, tick: u64) {
        if self.current().is_some_and(|group| tick < group.tick()) {
            let group = self.snapshots.rewind(tick);
            self.machine.forget_accesses();
            // Unlike a snapshot, a group that starts anew looks for races.
            let fresh =
                (tick == 0 && group.tick() == 0).then(|| self.machine.start(group.index).ok());
            self.current = Some(fresh.flatten().unwrap_or(group));
            self.arrive();
        }
        while self.current().is_some_and(|group| group.tick() < tick && !group.is_finished()) {
            if self.advance(tick, &PauseConditions::default()).state != State::Running
                && tick == u64::MAX
            {
                break;
            }
        }
    }

    /// A tick of the last segment, before `tick`, to which going back is quick.
    pub fn snapshot_before(&self, tick: u64) -> Option<u64> {
        self.snapshots.before(tick)
    }

    /// What `printf` has given since the last call, and had never given before.
    pub fn take_output(&mut self) -> Vec<u8> {
        self.collect_output();
        std::mem::take(&mut self.output.new)
    }

    fn collect_output(&mut self) {
        let Some(group) = &mut self.current else { return };
        let (index, start) = (group.index, group.printed);
        let bytes = group.take_output();
        if !bytes.is_empty() && !self.output.seen_whole.contains(index) {
            let seen = self.output.seen_bytes.entry(index).or_default();
            self.output.new.extend(bytes.get(seen.saturating_sub(start)..).unwrap_or_default());
            *seen = (start + bytes.len()).max(*seen);
        }
    }
}

impl Output {
    /// Cuts groups, in their order, into parts, each with the number of its bytes that were seen.
    fn split(&self, groups: &Groups) -> Vec<(Groups, usize)> {
        let mut parts = Vec::new();
        let mut rest = groups.without(&self.seen_whole);
        let seen = groups.without(&rest);
        for (&group, &bytes) in self.seen_bytes.iter().filter(|(group, _)| rest.contains(**group)) {
            parts.push((Groups::only(group..group + 1), bytes));
        }
        parts.iter().for_each(|(part, _)| rest = rest.without(part));
        parts.extend(rest.ranges().iter().map(|range| (Groups::only(range.clone()), 0)));
        parts.extend(seen.ranges().iter().map(|range| (Groups::only(range.clone()), usize::MAX)));
        parts.sort_by_key(|(part, _)| part.first());
        parts
    }
}
