//! The trace buffer, and the pairing of one work-item's two traces.
//!
//! The buffer is 64-bit words. Four hold the [`Window`]. Then each traced work-item has two for the
//! number of its events, and two for each event: the site and the value's bits.

use std::collections::HashMap;
use std::ops::Range;

use oclemu_interp::{NdRange, WorkItem};

use super::instrument::Site;
use super::probes::Role;
use crate::Number;
use crate::emulation::group_size;

const HEADER_BYTES: usize = 32;
const EVENT_BYTES: usize = 16;

/// A work-item's place in the trace, which leaves room for a whole group in each.
pub(super) fn position(range: NdRange, global_id: [u64; 3]) -> u64 {
    range.work_item(global_id).map_or(0, |item| item.group * group_size(range) + item.local as u64)
}

/// The inverse of [`position`].
pub(super) fn global_id(range: NdRange, position: u64) -> [u64; 3] {
    let size = group_size(range);
    range.global_id(WorkItem { group: position / size, local: (position % size) as usize })
}

/// The work-items to trace, by position, and how many events of each are kept.
#[derive(Clone, Debug)]
pub(super) struct Window {
    pub items: Range<u64>,
    pub room: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Event {
    pub site: usize,
    pub value: Number,
}

impl Window {
    pub fn slots(&self) -> usize {
        (self.items.end - self.items.start) as usize
    }

    fn slot_bytes(&self) -> usize {
        EVENT_BYTES * (1 + self.room as usize)
    }

    pub fn empty_buffer(&self) -> Vec<u8> {
        let header = [self.items.start, self.slots() as u64, self.room].map(u64::to_le_bytes);
        let mut bytes = vec![0; HEADER_BYTES + self.slots() * self.slot_bytes()];
        bytes[..24].copy_from_slice(header.as_flattened());
        bytes
    }

    /// The offset of an event's value. Its site is in the word before.
    pub fn value_offset(&self, slot: usize, event: usize) -> usize {
        HEADER_BYTES + slot * self.slot_bytes() + EVENT_BYTES * (1 + event) + 8
    }

    /// Whether the word at `offset` is one that counts events.
    pub fn is_counter(&self, offset: usize) -> bool {
        offset.checked_sub(HEADER_BYTES).is_some_and(|rest| rest.is_multiple_of(self.slot_bytes()))
    }

    /// How many events a work-item had, kept or not.
    pub fn count(&self, buffer: &[u8], slot: usize) -> u64 {
        word(buffer, HEADER_BYTES + slot * self.slot_bytes())
    }

    /// The events that were kept. A faulty kernel can overwrite them; they then end early.
    pub fn events(&self, buffer: &[u8], slot: usize, sites: &[Site]) -> Vec<Event> {
        let event = |index| {
            let offset = self.value_offset(slot, index);
            let site = word(buffer, offset - 8) as usize;
            Some(Event { site, value: Number::read(sites.get(site)?.scalar, &buffer[offset..]) })
        };
        (0..self.count(buffer, slot).min(self.room) as usize).map_while(event).collect()
    }
}

fn word(buffer: &[u8], offset: usize) -> u64 {
    Number::read(oclemu_ir::Scalar::U64, &buffer[offset..]).bits
}

/// A point at which two traces disagree.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mismatch {
    /// The index in the emulator's trace of the event, or of the next one if it has none.
    pub index: usize,
    pub site: usize,
    /// Another site if the two come from the branches of an `#if`.
    pub device_site: usize,
    /// Nothing on a side that did not get there.
    pub emulator: Option<Number>,
    pub device: Option<Number>,
}

/// Walks through two traces together.
///
/// Common sites must come in the same order in both. Between two of them, each side may have events
/// of its own, from the branches of an `#ifdef`; those are paired by their labels.
struct Alignment<'a> {
    sites: &'a [Site],
    traces: [&'a [Event]; 2],
    /// For each side, the index of the latest event with each label.
    latest: [HashMap<&'a str, usize>; 2],
    mismatches: Vec<Mismatch>,
}

/// The mismatches in order, up to where the two sides take different paths. `is_cut` says that a
/// trace may end before its work-item did.
pub(super) fn mismatches(traces: [&[Event]; 2], sites: &[Site], is_cut: bool) -> Vec<Mismatch> {
    let mut walk = Alignment { sites, traces, latest: Default::default(), mismatches: Vec::new() };
    let has_own_sites = sites.iter().any(|site| !site.is_common);
    let mut next = [0, 0];
    loop {
        let runs = [0, 1].map(|side| {
            let own = traces[side][next[side]..].iter().take_while(|it| !sites[it.site].is_common);
            next[side]..next[side] + own.count()
        });
        next = runs.clone().map(|run| run.end);
        let heads = [0, 1].map(|side| traces[side].get(next[side]).map(|event| event.site));
        if is_cut && heads.contains(&None) {
            break;
        }
        if !runs.iter().all(Range::is_empty) {
            walk.pair_runs(&runs);
        }
        if heads[0] != heads[1] {
            walk.part(&runs);
        }
        if heads[0] != heads[1] || heads[0].is_none() || walk.pair(next) {
            break;
        }
        if has_own_sites {
            (0..2).for_each(|side| walk.remember(side, next[side]));
        }
        next = next.map(|index| index + 1);
    }
    walk.mismatches
}

impl<'a> Alignment<'a> {
    fn site(&self, side: usize, index: usize) -> &'a Site {
        &self.sites[self.traces[side][index].site]
    }

    fn remember(&mut self, side: usize, index: usize) {
        self.latest[side].insert(&self.site(side, index).label, index);
    }

    /// Compares two events, and says whether they are conditions that went different ways.
    fn pair(&mut self, indices: [usize; 2]) -> bool {
        let [ours, theirs] = [0, 1].map(|side| self.traces[side][indices[side]]);
        if ours.value.scalar != theirs.value.scalar || ours.value.matches(theirs.value) {
            return false;
        }
        // If only the device has a line of its own here, that is the line to show.
        let site = if self.sites[ours.site].is_common { theirs.site } else { ours.site };
        let (emulator, device) = (Some(ours.value), Some(theirs.value));
        self.mismatches.push(Mismatch {
            index: indices[0],
            site,
            device_site: theirs.site,
            emulator,
            device,
        });
        self.sites[site].role == Role::Condition
    }

    fn one_sided(&mut self, side: usize, index: usize, emulator_index: usize) {
        let Event { site, value } = self.traces[side][index];
        let [emulator, device] = [0, 1].map(|each| (each == side).then_some(value));
        self.mismatches.push(Mismatch {
            index: emulator_index,
            site,
            device_site: site,
            emulator,
            device,
        });
    }

    fn pair_runs(&mut self, runs: &[Range<usize>; 2]) {
        let mut by_label = HashMap::<&str, [Vec<usize>; 2]>::new();
        for (side, run) in runs.iter().enumerate() {
            for index in run.clone() {
                by_label.entry(&self.site(side, index).label).or_default()[side].push(index);
                self.remember(side, index);
            }
        }
        let stores = [0, 1]
            .map(|side| runs[side].clone().any(|it| self.site(side, it).role == Role::Shared));
        let first = self.mismatches.len();
        for (label, [ours, theirs]) in by_label {
            let (side, last) =
                ours.last().map_or_else(|| (1, theirs[theirs.len() - 1]), |&it| (0, it));
            let site = self.site(side, last);
            let is_value = site.role != Role::Condition && !label.starts_with("the index");
            match [0, 1].map(|side| self.latest[side].get(label).copied()) {
                _ if ours.len() == theirs.len() => {
                    ours.into_iter().zip(theirs).for_each(|pair| _ = self.pair(pair.into()));
                }
                [Some(ours), Some(theirs)] if is_value => _ = self.pair([ours, theirs]),
                _ if site.role == Role::Shared && !stores[1 - side] => {
                    self.one_sided(side, last, if side == 0 { last } else { runs[0].start });
                }
                _ => {}
            }
        }
        self.mismatches[first..].sort_by_key(|it| (it.index, it.site));
    }

    /// The sides go on to different places. The last thing that only one of them did is to blame.
    fn part(&mut self, runs: &[Range<usize>; 2]) {
        let last_own = (0..2).find_map(|side| Some((side, runs[side].clone().last()?)));
        let next = (0..2)
            .map(|side| (side, runs[side].end))
            .find(|&(side, at)| at < self.traces[side].len());
        if let Some((side, index)) = last_own.or(next) {
            self.one_sided(side, index, runs[0].end);
        }
    }
}

#[cfg(test)]
mod tests {
    use oclemu_ir::Scalar;

    use super::*;

    /// Sites 0 and 1 are common; 2 is the emulator's own `x`, and 3 the device's.
    fn align(ours: &[(usize, u64)], theirs: &[(usize, u64)], is_cut: bool) -> Vec<(usize, usize)> {
        let site = |(label, role, is_common): (&str, _, _)| Site {
            label: label.into(),
            place: Default::default(),
            scalar: Scalar::I32,
            role,
            is_common,
        };
        let (value, condition) = (Role::Private, Role::Condition);
        let sites =
            [("x", value, true), ("if", condition, true), ("x", value, false), ("x", value, false)];
        let event = |&(site, bits): &(usize, u64)| Event {
            site,
            value: Number { scalar: Scalar::I32, bits },
        };
        let [ours, theirs] =
            [ours, theirs].map(|events| events.iter().map(event).collect::<Vec<_>>());
        let found = mismatches([&ours, &theirs], &sites.map(site), is_cut);
        found.iter().map(|it| (it.index, it.site)).collect()
    }

    #[test]
    fn nothing_is_compared_after_a_condition_differs() {
        assert_eq!(
            align(&[(0, 5), (1, 1), (0, 6)], &[(0, 4), (1, 0), (0, 7)], false),
            [(0, 0), (1, 1)]
        );
    }

    #[test]
    fn the_branches_of_an_ifdef_are_paired_by_name() {
        assert_eq!(align(&[(2, 5), (0, 1)], &[(3, 5), (0, 1)], false), []);
        assert_eq!(align(&[(2, 5), (0, 1)], &[(3, 6), (0, 1)], false), [(0, 2)]);
    }

    #[test]
    fn an_extra_assignment_is_compared_with_the_last_value() {
        assert_eq!(align(&[(0, 5)], &[(0, 5), (3, 5)], false), []);
        assert_eq!(align(&[(0, 5)], &[(0, 5), (3, 6)], false), [(0, 3)]);
    }

    #[test]
    fn a_short_trace_is_to_blame_unless_it_was_cut() {
        assert_eq!(align(&[(0, 5), (0, 6)], &[(0, 5)], false), [(1, 0)]);
        assert_eq!(align(&[(0, 5), (0, 6)], &[(0, 5)], true), []);
    }
}
