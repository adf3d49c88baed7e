//! Records the accesses to the storages that a launch was asked about.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use oclemu_plan::SiteId;
use oclemu_source::Span;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::byte_set::{ByteSet, SharedBitmap};
use super::{Accessed, Footprint};
use crate::checks::tally::Line;
use crate::{Access, Allocation, Execution, Storage, Tag, Touch};

/// A storage's index in `Options::record`, whether it is written, and the line that does it.
type Key = (usize, bool, Line);

/// What the batches of a launch share: a bitmap for each storage, direction and line.
pub(crate) struct Recorder {
    lines: Mutex<BTreeMap<Key, (Span, Arc<SharedBitmap>)>>,
    /// How many more steps may access recorded memory, if there is a limit.
    steps_left: Option<AtomicI64>,
}

/// A brief recording ends after about a millisecond's work.
const BRIEF_STEPS: i64 = 1 << 12;

impl Recorder {
    pub fn new(is_brief: bool) -> Self {
        Self { lines: Mutex::default(), steps_left: is_brief.then(|| BRIEF_STEPS.into()) }
    }

    #[inline(always)]
    pub fn has_given_up(&self) -> bool {
        self.steps_left.as_ref().is_some_and(|left| left.load(Relaxed) < 0)
    }

    #[inline(always)]
    pub fn watches(&self, allocation: &Allocation) -> bool {
        allocation.recorded.is_some() && !self.has_given_up()
    }

    /// As `watches`, for a step that is about to access the allocation.
    #[inline(always)]
    pub fn admits(&self, allocation: &Allocation) -> bool {
        self.watches(allocation)
            && self.steps_left.as_ref().is_none_or(|left| left.fetch_sub(1, Relaxed) > 0)
    }

    fn bitmap(&self, key: Key, span: Span, size: usize) -> Arc<SharedBitmap> {
        let mut lines = self.lines.lock();
        let (first, bitmap) =
            lines.entry(key).or_insert_with(|| (span, Arc::new(SharedBitmap::new(size))));
        *first = span.min(*first);
        bitmap.clone()
    }

    pub fn footprints(&self, storages: &[Arc<Storage>]) -> Vec<Footprint> {
        if self.has_given_up() {
            return Vec::new();
        }
        let lines = self.lines.lock();
        let accessed = |storage, writes| {
            let own = lines.range((storage, writes, None)..);
            let (spans, bitmaps): (Vec<_>, Vec<_>) = own
                .take_while(|(key, _)| (key.0, key.1) == (storage, writes))
                .map(|(_, (span, bitmap))| (*span, &**bitmap))
                .unzip();
            let sets = bitmaps.iter().map(|&bitmap| ByteSet::union(&[bitmap]));
            Accessed {
                all: ByteSet::union(&bitmaps),
                by_line: spans.into_iter().zip(sets).collect(),
            }
        };
        let mut firsts = rustc_hash::FxHashMap::default();
        let footprint = |(index, storage): (usize, &Arc<Storage>)| {
            let index = *firsts.entry(Arc::as_ptr(storage)).or_insert(index);
            let [reads, writes] = [false, true].map(|writes| accessed(index, writes));
            Footprint { storage: storage.clone(), reads, writes }
        };
        storages.iter().enumerate().map(footprint).collect()
    }
}

/// A batch's way to the bitmaps, by the site, the allocation and whether it is written.
#[derive(Clone, Default)]
pub(crate) struct Recording(FxHashMap<(SiteId, Tag, bool), Cursor>);

#[derive(Clone)]
struct Cursor {
    bitmap: Arc<SharedBitmap>,
    /// Bytes of the storage that the bitmap is known to have.
    known: Range<usize>,
    /// Accesses that added nothing, yet were not within `known`.
    wasted: u64,
}

fn directions(touch: Touch) -> impl Iterator<Item = bool> {
    touch.reads().then_some(false).into_iter().chain(touch.writes().then_some(true))
}

impl Recording {
    /// Whether no access of a site to these bytes of the storage can add anything. That spares
    /// most of the work for data that is read over and over.
    #[inline]
    pub fn covers(&self, site: SiteId, tag: Tag, touch: Touch, bytes: Range<usize>) -> bool {
        directions(touch).all(|writes| {
            self.0.get(&(site, tag, writes)).is_some_and(|Cursor { known, .. }| {
                known.start <= bytes.start && bytes.end <= known.end
            })
        })
    }

    pub fn record(&mut self, execution: &Execution, access: &Access) {
        let allocation = execution.allocation(access.tag);
        let (Some(index), Some((storage, start)), [first, ..]) =
            (allocation.recorded, allocation.storage(), access.runs)
        else {
            return;
        };
        for writes in directions(access.touch) {
            let cursor = self.0.entry((access.site, access.tag, writes)).or_insert_with(|| {
                let (key, span) =
                    ((index, writes, execution.line(access.site)), execution.span(access.site));
                let bitmap = execution.recorder.bitmap(key, span, storage.len());
                Cursor { bitmap, known: 0..0, wasted: 0 }
            });
            if !cursor.insert(start, access) {
                cursor.wasted += 1;
                // Measuring a stretch takes as long as it is, so it is done ever more rarely.
                if cursor.wasted >= 16 && cursor.wasted.is_power_of_two() {
                    cursor.known = cursor.bitmap.stretch_around(start + first.offset as usize);
                }
            }
        }
    }
}

impl Cursor {
    /// Returns whether any byte is new. The allocation begins at `start`.
    fn insert(&self, start: usize, access: &Access) -> bool {
        let (size, mut is_new) = (access.bytes as usize, false);
        for run in access.runs {
            let first = start + run.offset as usize;
            let (stride, count) = (run.stride as usize, run.count as usize);
            if stride <= size {
                is_new |= self.bitmap.insert(first..first + (count - 1) * stride + size);
            } else {
                for offset in (first..).step_by(stride).take(count) {
                    is_new |= self.bitmap.insert(offset..offset + size);
                }
            }
        }
        is_new
    }
}
