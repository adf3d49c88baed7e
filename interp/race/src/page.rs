//! The shadow of one page of memory: checks an access against its witnesses, then records it.

use crate::layer::{Grain, Layer};
use crate::probe::{Actor, Probe, Verdict};
use crate::spans::Span;
use crate::stamp::{Distance, NONE};
use crate::sweep::Sweep;
use crate::{Kind, Store, growth};

pub(crate) const PAGE_SIZE: u64 = 4096;

/// The two witnesses of each byte for one kind of access.
type Witnesses = [Layer; 2];

#[derive(Debug)]
pub(crate) struct Page {
    kinds: [Option<Box<Witnesses>>; Kind::ALL.len()],
    /// The bits of the kinds that have a witness.
    present: u8,
    grain: Grain,
}

/// The kinds whose bits are set.
fn kinds(mut bits: u8) -> impl Iterator<Item = Kind> {
    std::iter::from_fn(move || {
        let kind = Kind::ALL.get(bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(*kind)
    })
}

impl Page {
    pub fn new(transient: bool) -> Self {
        Self { kinds: Default::default(), present: 0, grain: Grain { shift: 7, transient } }
    }

    pub fn clear(&mut self) {
        for kind in kinds(std::mem::take(&mut self.present)) {
            self.witnesses(kind).iter_mut().for_each(Layer::clear);
        }
    }

    /// Makes the granule divide every number whose bits are in `bounds`.
    #[inline]
    pub fn fit(&mut self, bounds: u16) {
        if bounds & (self.grain.size() - 1) != 0 {
            self.refine(bounds.trailing_zeros() as u8);
        }
    }

    #[cold]
    fn refine(&mut self, shift: u8) {
        for layer in self.kinds.iter_mut().flatten().flat_map(|layers| layers.iter_mut()) {
            layer.refine(self.grain, 1 << (self.grain.shift - shift));
        }
        self.grain.shift = shift;
    }

    #[inline]
    fn witnesses(&mut self, kind: Kind) -> &mut Witnesses {
        self.kinds[kind as usize].get_or_insert_with(|| {
            growth::note(size_of::<Witnesses>());
            Box::default()
        })
    }

    /// Checks and records one work-item's access to some bytes.
    #[inline]
    pub fn visit(&mut self, start: u16, end: u16, actor: &Actor, probe: &mut Probe<impl Store>) {
        self.fit(start | end);
        let rivals = self.present & probe.kind.rivals();
        self.present |= probe.kind.bit();
        let mut byte = start;
        while byte < end {
            if rivals != 0 {
                self.check(byte, rivals, actor, probe);
            }
            self.record(byte, actor, probe);
            byte += self.grain.size();
        }
    }

    #[inline]
    fn check(&mut self, byte: u16, rivals: u8, actor: &Actor, probe: &mut Probe<impl Store>) {
        let grain = self.grain;
        for kind in kinds(rivals) {
            for layer in self.witnesses(kind) {
                let old = layer.get(byte, grain);
                if old != NONE
                    && !actor.follows(old, &probe.layout)
                    && probe.judge(old, kind, byte, grain.size(), actor) == Verdict::Released
                    && probe.kind == Kind::Write
                {
                    // Whatever races with it races with this store, and the chain grows no longer.
                    layer.unset(byte, grain);
                }
            }
        }
    }

    /// Of the two witnesses and the new access, keeps those that are furthest apart and not yet
    /// superseded.
    #[inline]
    fn record(&mut self, byte: u16, actor: &Actor, probe: &Probe<impl Store>) {
        let (grain, layout) = (self.grain, &probe.layout);
        let [first, second] = self.witnesses(probe.kind);
        let a = first.get(byte, grain);
        if a == NONE || actor.follows(a, layout) {
            if a != actor.stamp {
                first.set(byte, actor.stamp, grain, layout);
            }
            return;
        }
        let b = second.get(byte, grain);
        if let Some(witness) = actor.replaces(a, b, layout).filter(|_| b != actor.stamp) {
            [first, second][witness].set(byte, actor.stamp, grain, layout);
        } else {
            first.note_search(grain);
        }
    }

    /// Whether the first witnesses of a kind are held as cells.
    #[inline]
    pub fn is_irregular(&self, kind: Kind) -> bool {
        self.kinds[kind as usize].as_ref().is_some_and(|layers| layers[0].spans().is_none())
    }

    /// Readies the page for accesses of one granule each, unless its granules are smaller.
    pub fn sweep(&mut self, kind: Kind, size: u16) -> Option<Sweep<'_>> {
        self.fit(size);
        let (grain, rivals) = (self.grain, self.present & kind.rivals());
        if grain.size() != size {
            return None;
        }
        self.present |= kind.bit();
        self.witnesses(kind);
        let (mut own, mut others) = (None, smallvec::SmallVec::new());
        for (each, layers) in Kind::ALL.into_iter().zip(&mut self.kinds) {
            let Some(layers) = layers.as_deref_mut() else { continue };
            if each == kind {
                own = Some(layers.each_mut().map(|layer| layer.cells(grain)));
            } else if rivals & each.bit() != 0 {
                let cells = layers.iter_mut().map(|layer| &*layer.cells(grain));
                others.extend(cells.filter(|cells| !cells.is_empty()));
            }
        }
        let own_are_rivals = kind.rivals() & kind.bit() != 0;
        Some(Sweep { own: own?, own_are_rivals, rivals: others, shift: grain.shift })
    }

    /// Checks and records a whole span at once, if it plainly races with nothing. If it gives
    /// false, the bytes must still be visited.
    pub fn try_span(&mut self, new: Span, actor: &Actor, probe: &Probe<impl Store>) -> bool {
        let layout = &probe.layout;
        let superseded = |old: &Span| {
            let byte = old.start.max(new.start);
            match layout.distance(old.at(byte), new.at(byte)) {
                Distance::Launch => false,
                Distance::Item if old.is_parallel(&new) && !actor.is_copy => true,
                _ => old.first() < actor.after_barrier,
            }
        };
        let is_clear = |layer: &Layer| {
            layer.spans().is_some_and(|spans| spans.overlapping(new.start, new.end).all(superseded))
        };
        let rivals = self.present & probe.kind.rivals();
        if !kinds(rivals).all(|kind| self.witnesses(kind).iter().all(is_clear)) {
            return false;
        }

        let (grain, fresh) = (self.grain, self.present & probe.kind.bit() == 0);
        self.present |= probe.kind.bit();
        let [first, second] = self.witnesses(probe.kind);
        if fresh {
            first.set_span(new, grain, layout);
            return true;
        }
        let mut start = new.start;
        while start < new.end {
            let Some(spans) = first.spans() else { return false };
            let old = spans.overlapping(start, new.end).next().copied();
            let (layer, end) = match old {
                None => (&mut *first, new.end),
                Some(old) if old.start > start => (&mut *first, old.start),
                Some(old) if superseded(&old) => (&mut *first, old.end),
                Some(old) if layout.distance(old.first(), actor.stamp) == Distance::Launch => {
                    (&mut *second, old.end)
                }
                Some(_) => return false,
            };
            let end = end.min(new.end);
            layer.set_span(new.part(start, end), grain, layout);
            start = end;
        }
        true
    }
}
