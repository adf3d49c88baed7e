//! The cheap check of a storage that no two work-items have touched in the same place.
//!
//! Most written buffers are like that. An access then only claims its bytes in a bitmap, and is
//! logged. The first that finds bytes claimed by another ends this for good: the logs are replayed
//! into the pages, which are then as if they had seen everything.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, Once};

use crate::event::repeats_lanes;
use crate::stamp::Stamp;
use crate::{Event, Kind, Run, Store, growth};

/// The words of a bitmap that are made at once.
const BLOCK: usize = 256;
/// How far back a log is searched for runs of the same shape, and for a work-item's own accesses.
const RECENT: usize = 12;

/// A bit for each granule of `1 << shift` bytes, which the first access decides.
struct Bitmap {
    shift: u32,
    blocks: Box<[OnceLock<Box<[AtomicU64; BLOCK]>>]>,
}

pub(crate) struct Claims {
    size: u64,
    bitmap: OnceLock<Bitmap>,
    logs: Mutex<Vec<Arc<Mutex<Log>>>>,
    is_ending: AtomicBool,
    end: Once,
    /// Logs that would take more memory than the pages are not worth keeping.
    logged_bytes: AtomicU64,
}

/// An access whose runs are those of a shape, moved by `start`.
#[derive(Clone)]
pub(crate) struct Entry {
    pub groups: Range<u64>,
    pub kind: Kind,
    pub size: u32,
    pub stamp: Stamp,
    start: u64,
    shape: Range<u32>,
}

/// The accesses of the batches that have run one after another.
#[derive(Default)]
pub(crate) struct Log {
    entries: Vec<Entry>,
    /// The shapes, whose offsets count from that of their first run, and wrap.
    runs: Vec<Run>,
    counted_bytes: usize,
}

impl Claims {
    pub fn new(size: u64) -> Self {
        Self {
            size,
            bitmap: OnceLock::new(),
            logs: Mutex::default(),
            is_ending: false.into(),
            end: Once::new(),
            logged_bytes: 0.into(),
        }
    }

    #[inline]
    pub fn have_ended(&self) -> bool {
        self.end.state().done()
    }

    pub fn new_log(&self) -> Arc<Mutex<Log>> {
        let log = Arc::<Mutex<Log>>::default();
        self.logs.lock().push(log.clone());
        log
    }

    /// Logs and carries out an access by these groups, if each lane is alone with its bytes.
    pub fn admit(
        &self,
        log: &Mutex<Log>,
        groups: Range<u64>,
        (event, kind, stamp): (Event, Kind, Stamp),
        store: &mut impl Store,
    ) -> bool {
        // The lock is held until the values are written, as a page's would be.
        let (mut log, Event { size, runs, .. }) = (log.lock(), event);
        let Some(first) = runs.first() else { return true };
        if self.is_ending.load(SeqCst) {
            return false;
        }
        let bitmap =
            self.bitmap.get_or_init(|| Bitmap::new(self.size, first.offset | u64::from(size)));
        let is_alone = match bitmap.has(first.offset) {
            true => log.has_own(&groups, size, runs),
            false => bitmap.claim_all(size, runs),
        };
        if !is_alone || !self.has_room(&mut log) {
            return false;
        }
        let shape = log.shape_of(runs);
        log.push(Entry { groups, kind, size, stamp, start: first.offset, shape });
        store.write_all(runs);
        true
    }

    fn has_room(&self, log: &mut Log) -> bool {
        let bytes =
            log.entries.capacity() * size_of::<Entry>() + log.runs.capacity() * size_of::<Run>();
        let more = bytes - std::mem::replace(&mut log.counted_bytes, bytes);
        more == 0 || {
            growth::note(more);
            self.logged_bytes.fetch_add(more as u64, Relaxed) < (1 << 20) + self.size / 4
        }
    }

    /// Hands every logged access to `replay`, unless another thread has done that. Waits for it.
    #[cold]
    pub fn end(&self, mut replay: impl FnMut(&Entry, &[Run])) {
        self.end.call_once(|| {
            self.is_ending.store(true, SeqCst);
            let mut runs = Vec::new();
            for log in self.logs.lock().iter() {
                let log = std::mem::take(&mut *log.lock());
                for entry in &log.entries {
                    runs.clear();
                    runs.extend(log.runs_of(entry));
                    replay(entry, &runs);
                }
            }
        });
    }
}

impl Bitmap {
    /// The granule divides every number whose bits are in `bounds`.
    fn new(size: u64, bounds: u64) -> Self {
        let shift = bounds.trailing_zeros().min(2);
        let blocks = (size >> shift).div_ceil(64 * BLOCK as u64) + 1;
        Self { shift, blocks: (0..blocks).map(|_| OnceLock::new()).collect() }
    }

    #[inline]
    fn word(&self, granule: u64) -> &AtomicU64 {
        let index = (granule / 64) as usize;
        &self.blocks[index / BLOCK].get_or_init(|| {
            growth::note(size_of::<[u64; BLOCK]>());
            Box::new([const { AtomicU64::new(0) }; BLOCK])
        })[index % BLOCK]
    }

    fn has(&self, offset: u64) -> bool {
        let granule = offset >> self.shift;
        self.word(granule).load(Relaxed) >> (granule % 64) & 1 != 0
    }

    /// False if some byte was claimed already, or the bytes are not whole granules.
    fn claim_all(&self, size: u32, runs: &[Run]) -> bool {
        let mut claim = Claim { bitmap: self, granule: 0, bits: 0 };
        let claim_run = |run: &Run| {
            let (size, count) = (u64::from(size), u64::from(run.count));
            if count == 1 && size != 1 << self.shift || count > 1 && u64::from(run.stride) == size {
                claim.add(run.offset, count * size) && size.trailing_zeros() >= self.shift
            } else if size == 1 << self.shift
                && (run.offset | u64::from(run.stride)).is_multiple_of(size)
            {
                run.lanes().all(|(_, offset)| claim.add_granule(offset >> self.shift))
            } else {
                run.lanes().all(|(_, offset)| claim.add(offset, size))
            }
        };
        runs.iter().all(claim_run) && claim.finish()
    }
}

/// Gathers the bits of one word, as changing it takes long.
struct Claim<'a> {
    bitmap: &'a Bitmap,
    /// The word's first.
    granule: u64,
    bits: u64,
}

impl Claim<'_> {
    #[inline]
    fn add(&mut self, offset: u64, bytes: u64) -> bool {
        let shift = self.bitmap.shift;
        let (mut at, end) = (offset >> shift, (offset + bytes) >> shift);
        while at < end {
            let (first, count) = (at & !63, (end - at).min(64 - at % 64));
            if first != self.granule && !self.finish() {
                return false;
            }
            let bits = (u64::MAX >> (64 - count)) << (at % 64);
            if self.bits & bits != 0 {
                return false;
            }
            (self.granule, self.bits, at) = (first, self.bits | bits, at + count);
        }
        (offset | bytes).trailing_zeros() >= shift
    }

    #[inline(always)]
    fn add_granule(&mut self, granule: u64) -> bool {
        let (first, bit) = (granule & !63, 1 << (granule % 64));
        let is_free = (first == self.granule || self.finish()) && self.bits & bit == 0;
        (self.granule, self.bits) = (first, self.bits | bit);
        is_free
    }

    #[inline]
    fn finish(&mut self) -> bool {
        let bits = std::mem::take(&mut self.bits);
        bits == 0 || self.bitmap.word(self.granule).fetch_or(bits, Relaxed) & bits == 0
    }
}

impl Log {
    fn runs_of(&self, entry: &Entry) -> impl Iterator<Item = Run> {
        let (shape, start) =
            (&self.runs[entry.shape.start as usize..entry.shape.end as usize], entry.start);
        shape.iter().map(move |run| Run { offset: run.offset.wrapping_add(start), ..*run })
    }

    fn recent(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().rev().take(RECENT)
    }

    /// Whether each lane touches what it has just touched before.
    fn has_own(&self, groups: &Range<u64>, size: u32, runs: &[Run]) -> bool {
        let mut own = self.recent().take_while(|entry| entry.groups == *groups);
        own.any(|entry| entry.size == size && repeats_lanes(self.runs_of(entry), runs))
    }

    fn shape_of(&mut self, runs: &[Run]) -> Range<u32> {
        let relative =
            runs.iter().map(|run| Run { offset: run.offset.wrapping_sub(runs[0].offset), ..*run });
        let is_same = |shape: &Range<u32>| {
            shape.len() == runs.len()
                && relative
                    .clone()
                    .eq(self.runs[shape.start as usize..shape.end as usize].iter().copied())
        };
        let known = self.recent().map(|entry| entry.shape.clone()).find(is_same);
        known.unwrap_or_else(|| {
            self.runs.extend(relative);
            (self.runs.len() - runs.len()) as u32..self.runs.len() as u32
        })
    }

    /// An access takes the place of an earlier one of its kind by the same lanes to the same bytes.
    fn push(&mut self, new: Entry) {
        let is_replaced = |old: &Entry| {
            (old.start, old.kind, old.size, &old.shape)
                == (new.start, new.kind, new.size, &new.shape)
        };
        let replaced =
            self.recent().take_while(|old| old.groups == new.groups).position(is_replaced);
        if let Some(back) = replaced {
            self.entries.remove(self.entries.len() - 1 - back);
        }
        self.entries.push(new);
    }
}
