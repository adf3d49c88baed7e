//! Follows the memory that the host has lent with `CL_MEM_USE_HOST_PTR`.
//!
//! Commands work on that memory itself. A copy stands for what a device with its own memory would
//! hold: only commands and unmapping change it. Where the two differ, the host has written.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use oclemu_interp::Kind;
use parking_lot::Mutex;

use super::in_flight::{self, Access, Role};
use super::watch::Watch;
use super::{Fault, affords, is_on};
use crate::Memory;
use crate::command::{Bytes, Origin, Usage};
use crate::memory::{Allocation, HostBlock};

/// Only so much of the start of the memory is copied.
const MOST_COPIED: usize = 64 << 20;
const MOST_CHANGES: usize = 256;
/// A new loan is compared with so many of those that start before its end.
const MOST_NEIGHBOURS: usize = 8;

/// By the address and the allocation's number.
static LOANS: Mutex<BTreeMap<(usize, u64), Weak<Allocation>>> = Mutex::new(BTreeMap::new());

pub(crate) struct Loan {
    block: HostBlock,
    number: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Absent while keeping it costs too much.
    copy: Option<Vec<u8>>,
    visits: usize,
    overlaps: Vec<Overlap>,
    /// The last launch that wrote it, unless a command has read it since.
    unfetched: Option<(Arc<Origin>, Watch)>,
    was_ever_fetched: bool,
}

/// Bytes that another memory object was lent too.
struct Overlap {
    other: Weak<Allocation>,
    bytes: Range<usize>,
    /// Which of the two have been used since both exist, and whether either has written.
    uses: Arc<AtomicU8>,
    own_bit: u8,
}

const WRITTEN: u8 = 4;
const BOTH_USED_AND_WRITTEN: u8 = 7;

impl Loan {
    pub fn new(block: HostBlock, number: u64) -> Self {
        let is_wanted = is_on(Kind::LentMemory) && block.is_mapped();
        let is_paid = is_wanted && affords(None, block.bytes().min(MOST_COPIED));
        let copy = is_paid.then(|| block.read(MOST_COPIED));
        Self { block, number, state: Mutex::new(State { copy, ..State::default() }) }
    }

    /// Links it with the loans that it overlaps.
    pub fn register(&self, allocation: &Arc<Allocation>) {
        let ours = self.block.bounds();
        let neighbours: Vec<_> = {
            let mut loans = LOANS.lock();
            let before_end = loans.range(..(ours.end, 0)).rev().take(MOST_NEIGHBOURS);
            let neighbours = before_end.map(|(_, other)| other.clone()).collect();
            loans.insert((ours.start, self.number), Arc::downgrade(allocation));
            neighbours
        };
        for other in neighbours.iter().filter_map(Weak::upgrade) {
            let Some(loan) = &other.loan else { continue };
            let theirs = loan.block.bounds();
            let (shared, uses) =
                (ours.start.max(theirs.start)..ours.end.min(theirs.end), Arc::default());
            if !shared.is_empty() {
                self.link(&other, &shared, &uses, 1);
                loan.link(allocation, &shared, &uses, 2);
            }
        }
    }

    fn link(
        &self,
        other: &Arc<Allocation>,
        shared: &Range<usize>,
        uses: &Arc<AtomicU8>,
        own_bit: u8,
    ) {
        let (start, overlaps) = (self.block.bounds().start, &mut self.state.lock().overlaps);
        overlaps.retain(|overlap| overlap.other.strong_count() > 0);
        overlaps.truncate(MOST_NEIGHBOURS);
        let (other, bytes) = (Arc::downgrade(other), shared.start - start..shared.end - start);
        overlaps.insert(0, Overlap { other, bytes, uses: uses.clone(), own_bit });
    }

    /// When the memory object is destroyed, or the host has ended.
    pub fn close(&self, allocation: &Allocation) {
        LOANS.lock().remove(&(self.block.bounds().start, self.number));
        let mut state = self.state.lock();
        // SYCL's runtime fetches what its program can see, and has scratch buffers of its own.
        let unfetched =
            state.unfetched.take().filter(|_| !state.was_ever_fetched && !crate::device::is_sycl());
        drop(state);
        if let Some((origin, _)) = unfetched {
            let message = format!(
                "{origin} writes {allocation} that the host has lent, and the host never maps or reads it"
            );
            let fault = Fault::of(Kind::StaleRead, "never-mapped", &origin, message);
            allocation.placed(fault).help(READ_HELP).report();
        }
    }
}

const READ_HELP: &str = "a device may keep its results in its own memory: map the object before \
                         the host reads the memory that it lent";

/// One command's use of lent memory.
pub(crate) struct Visit<'a> {
    pub allocation: &'a Arc<Allocation>,
    loan: &'a Loan,
    origin: &'a Arc<Origin>,
    is_mapping: bool,
    /// Where the host had written when the command started.
    changes: Vec<Range<usize>>,
    /// Whether it matters which bytes the command touches.
    pub wants_footprint: bool,
    access: Access,
}

impl<'a> Visit<'a> {
    /// `None` if some of the memory is gone, so that the command cannot run.
    pub fn begin_all(
        memories: &[&'a Arc<Memory>],
        origin: &'a Arc<Origin>,
        is_mapping: bool,
    ) -> Option<Vec<Self>> {
        let mut visits: Vec<Self> = Vec::new();
        for allocation in memories.iter().map(|memory| &memory.allocation) {
            if let Some(loan) = &allocation.loan
                && !visits.iter().any(|visit| Arc::ptr_eq(visit.allocation, allocation))
            {
                let bytes = allocation.covered_by(memories)?;
                visits.push(Self::begin(allocation, loan, bytes, origin, is_mapping)?);
            }
        }
        Some(visits)
    }

    fn begin(
        allocation: &'a Arc<Allocation>,
        loan: &'a Loan,
        bytes: Range<usize>,
        origin: &'a Arc<Origin>,
        is_mapping: bool,
    ) -> Option<Self> {
        let block = loan.block.part(bytes.clone());
        if is_on(Kind::LentMemory) && !block.is_mapped() {
            let message = format!("{origin} uses {allocation} whose memory the host has freed");
            allocation
                .placed(Fault::of(Kind::LentMemory, "freed", origin, message))
                .help(FREE_HELP)
                .report();
            return None;
        }
        let access = Access::begin(origin, block, true);
        let mut state = loan.state.lock();
        let watched = state.unfetched.as_mut().map(|(by, it)| (by.clone(), std::mem::take(it)));
        let hit = watched.and_then(|(writer, watch)| Some((writer, watch.into_hit()?)));
        let is_paid =
            is_on(Kind::LentMemory) && affords(Some(origin), 2 * bytes.len().min(MOST_COPIED));
        let is_alone = state.visits == 0;
        state.visits += 1;
        let changes = match &state.copy {
            _ if !is_paid => {
                state.copy = None;
                Vec::new()
            }
            Some(copy) if is_alone && !is_mapping => loan.block.changes(copy, bytes, MOST_CHANGES),
            None if loan.block.is_mapped()
                && affords(None, loan.block.bytes().min(MOST_COPIED)) =>
            {
                state.copy = Some(loan.block.read(MOST_COPIED));
                Vec::new()
            }
            _ => Vec::new(),
        };
        let wants_footprint = !changes.is_empty()
            || !state.overlaps.is_empty()
            || (state.copy.is_some() && origin.is_early());
        drop(state);
        if let Some((writer, hit)) = hit.filter(|_| changes.is_empty()) {
            let message = format!(
                "the host uses what {writer} wrote to {allocation} that it has lent, without mapping it"
            );
            let fault = Fault::of(Kind::StaleRead, "not-mapped", &writer, message);
            allocation
                .placed(fault.with_call(&hit, "the memory is used here"))
                .help(READ_HELP)
                .report();
        }
        Some(Self { allocation, loan, origin, is_mapping, changes, wants_footprint, access })
    }

    pub fn end(self, usages: &[Usage]) {
        let is_own = |usage: &&Usage| usage.is_of(self.allocation);
        let mut used =
            usages.iter().filter(is_own).flat_map(|it| [&it.reads, &it.writes]).find_map(|bytes| {
                match bytes {
                    Bytes::OfKernel(accessed) if self.origin.is_early() => accessed.ranges().next(),
                    _ => None,
                }
            });
        for usage in usages.iter().filter(is_own) {
            let mut state = self.loan.state.lock();
            let lent_twice = self.check_overlaps(&state.overlaps, usage);
            let changed = self.changes.iter().find_map(|bytes| usage.reads.first_in(bytes.clone()));
            self.update(&mut state, usage, lent_twice.is_some() || changed.is_some());
            drop(state);
            let fault = match (lent_twice, changed) {
                (Some(other), _) => other.upgrade().map(|other| self.lent_twice(&other)),
                (_, Some((at, _))) if self.allocation.is_mapped_for_writing(at) => None,
                (_, changed) => changed
                    .map(|(at, span)| self.changed(at).with_access(self.origin, span, "reads")),
            };
            used = used
                .filter(|it| fault.is_none() && !self.allocation.is_mapped_for_writing(it.start));
            fault.into_iter().for_each(|fault| self.allocation.placed(fault).report());
        }
        // A device may run the launch at any time until the host has waited for it.
        let (origin, loan) = (self.origin, self.loan);
        drop(self);
        if let Some(bytes) = used {
            // The memory is about to be copied and compared.
            loan.state.lock().unfetched.iter_mut().for_each(|(_, watch)| watch.ignore_c_library());
            in_flight::watch(origin, loan.block.part(bytes), Role::Lent);
        }
    }

    fn check_overlaps(&self, overlaps: &[Overlap], usage: &Usage) -> Option<Weak<Allocation>> {
        let conflicts = overlaps.iter().filter(|Overlap { bytes, uses, own_bit, .. }| {
            let [reads, writes] =
                [&usage.reads, &usage.writes].map(|it| it.first_in(bytes.clone()));
            let bits =
                if writes.is_some() { own_bit | WRITTEN } else { reads.map_or(0, |_| *own_bit) };
            bits != 0 && uses.fetch_or(bits, Relaxed) | bits == BOTH_USED_AND_WRITTEN
        });
        // Every overlap must be marked, not only the one that is named.
        conflicts.reduce(|_, last| last).map(|overlap| overlap.other.clone())
    }

    /// Brings the copy up to date with the command, or wholly after a fault.
    fn update(&self, state: &mut State, usage: &Usage, is_faulty: bool) {
        let block = &self.loan.block;
        if let Some(copy) = &mut state.copy {
            let whole = self.access.block().bounds();
            let whole = whole.start - block.bounds().start..whole.end - block.bounds().start;
            let changed = if is_faulty { &Bytes::Unknown } else { &usage.writes };
            changed.for_each_range(whole.clone(), |bytes| block.refresh(copy, bytes));
            if self.is_mapping {
                usage.reads.for_each_range(whole, |bytes| block.refresh(copy, bytes));
            }
        }
        // A launch that updates it in place does not bring it to the host.
        let is_launch = self.origin.launch.is_some();
        if let (true, Bytes::OfKernel(written)) = (is_launch, &usage.writes) {
            let first = block.part(written.ranges().next().unwrap_or_default());
            state.unfetched = Some((self.origin.clone(), Watch::new(self.origin, first.bounds())));
        } else if self.is_mapping || usage.reads.has_any() {
            state.was_ever_fetched |= state.unfetched.take().is_some();
        }
    }

    fn changed(&self, offset: usize) -> Fault {
        let (origin, allocation) = (self.origin, self.allocation);
        let message = format!(
            "{origin} reads byte {offset} of {allocation}, which the host has changed or freed \
             since it lent the memory, without mapping it"
        );
        Fault::of(Kind::LentMemory, "changed", origin, message)
            .help("a device may work on its own copy: write between clEnqueueMapBuffer and clEnqueueUnmapMemObject")
            .help(FREE_HELP)
    }

    fn lent_twice(&self, other: &Allocation) -> Fault {
        let (origin, allocation) = (self.origin, self.allocation);
        let message = format!(
            "{origin} uses {allocation} whose memory is also lent to another object, and one of \
             the two is written"
        );
        Fault::of(Kind::LentMemory, "lent-twice", origin, message)
            .with_call(&other.created_at, "the other object is made here")
            .help("a device may keep a copy for each: use one buffer, or sub-buffers of one")
    }
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        self.loan.state.lock().visits -= 1;
    }
}

pub(super) fn changed_in_flight(origin: &Arc<Origin>) -> Fault {
    let message = format!(
        "the host changes or frees memory that it has lent to {origin}, before it has waited for it"
    );
    Fault::of(Kind::LentMemory, "in-flight", origin, message)
        .help("wait for the launch first, even if the object has been released")
        .help(FREE_HELP)
}

const FREE_HELP: &str = "memory given with CL_MEM_USE_HOST_PTR must last as long as its object; \
                         CL_MEM_COPY_HOST_PTR copies it instead";
