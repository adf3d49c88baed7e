//! Makes one finding of one fault, however many work-items hit it.

use std::collections::{BTreeMap, BTreeSet};

use oclemu_lanes::Mask;
use oclemu_plan::SiteId;
use oclemu_source::{FileId, Span};

use super::consequences;
use super::race::Reach;
use crate::{Batch, Execution, Finding, Kind, Note, Overrun, Tag};

/// What tells one fault from another of its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Line(Line),
    /// The two lines of a race, in order.
    Lines(Line, Line),
    /// What an unset value came from.
    Origin(Tag),
}

pub(super) type Key = (Kind, Cause);

pub type Line = Option<(FileId, u32)>;

#[derive(Clone, Default)]
pub struct Description {
    pub message: String,
    pub related: Vec<Note>,
    pub help: Vec<String>,
}

/// The lowest work-item that hit a fault at one place.
#[derive(Clone)]
struct Example {
    /// The global id, with the slowest axis first.
    order: [u64; 3],
    site: SiteId,
    description: Description,
}

#[derive(Clone, Default)]
pub(super) struct Entry {
    count: u64,
    examples: BTreeMap<Span, Example>,
    /// The bytes that each parameter would need.
    overruns: BTreeMap<usize, u64>,
    /// The objects whose contents it has made meaningless.
    pub spoiled: BTreeSet<Tag>,
    reach: Reach,
}

impl Entry {
    /// Takes in all but the count.
    fn absorb(&mut self, other: Self) {
        for (span, example) in other.examples {
            if self.examples.get(&span).is_none_or(|known| example.order < known.order) {
                self.examples.insert(span, example);
            }
        }
        other.overruns.into_iter().for_each(|(parameter, bytes)| self.overrun(parameter, bytes));
        self.spoiled.extend(other.spoiled);
        self.reach = self.reach.max(other.reach);
    }

    fn overrun(&mut self, parameter: usize, bytes: u64) {
        let most = self.overruns.entry(parameter).or_default();
        *most = bytes.max(*most);
    }
}

#[derive(Clone, Default)]
pub struct Tally(BTreeMap<Key, Entry>);

/// What one batch has found.
#[derive(Clone, Default)]
pub struct Faults {
    entries: BTreeMap<Key, (Mask, Entry)>,
    muted: Option<Box<Mask>>,
    /// What the observer has not been told yet; `None` if there is no observer.
    recent: Option<Vec<(Kind, SiteId, Mask)>>,
}

impl Faults {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.muted = None;
    }

    /// These lanes report nothing more.
    pub fn mute(&mut self, lanes: Mask) {
        **self.muted.get_or_insert_default() |= lanes;
    }

    pub fn unmuted(&self, lanes: Mask) -> Mask {
        self.muted.as_ref().map_or(lanes, |muted| lanes - **muted)
    }

    pub fn remember_recent(&mut self, wanted: bool) {
        self.recent = wanted.then(Vec::new);
    }

    pub fn take_recent(&mut self) -> Vec<(Kind, SiteId, Mask)> {
        self.recent.as_mut().map(std::mem::take).unwrap_or_default()
    }

    pub fn note_overrun(&mut self, key: Key, Overrun { parameter, bytes }: Overrun) {
        if let Some((_, entry)) = self.entries.get_mut(&key) {
            entry.overrun(parameter, bytes);
        }
    }

    pub fn note_spoiled(&mut self, key: Key, tag: Tag, reach: Reach) {
        if let Some((_, entry)) = self.entries.get_mut(&key) {
            entry.spoiled.insert(tag);
            entry.reach = entry.reach.max(reach);
        }
    }

    pub fn tally(&self) -> Tally {
        Tally(
            self.entries
                .iter()
                .map(|(&key, (lanes, entry))| {
                    (key, Entry { count: lanes.count() as u64, ..entry.clone() })
                })
                .collect(),
        )
    }
}

impl Execution {
    pub(crate) fn span(&self, site: SiteId) -> Span {
        self.plan().sites[site.index()].span
    }

    pub(crate) fn line(&self, site: SiteId) -> Line {
        self.module().sources.line(self.span(site))
    }

    pub(crate) fn stack(&self, site: SiteId) -> Vec<(String, Span)> {
        self.plan()
            .stack(site)
            .map(|(function, span)| (self.module().functions[function.index()].name.clone(), span))
            .collect()
    }
}

impl Batch {
    pub(crate) fn this_line(&self) -> Cause {
        Cause::Line(self.execution.line(self.site()))
    }

    /// Reports a fault of the current step.
    pub(crate) fn report(
        &mut self,
        kind: Kind,
        cause: Cause,
        lanes: Mask,
        describe: impl FnOnce(&Self, usize) -> Description,
    ) {
        self.report_at(self.site(), kind, cause, lanes, describe);
    }

    /// `describe` words it for the lowest lane, and is called only if that may become the example.
    pub(crate) fn report_at(
        &mut self,
        site: SiteId,
        kind: Kind,
        cause: Cause,
        lanes: Mask,
        describe: impl FnOnce(&Self, usize) -> Description,
    ) {
        self.burn(lanes.count() as u64);
        let lanes = self.faults.unmuted(lanes);
        let ordered = lanes.lanes().map(|lane| (slowest_first(self.crew.global_id(lane)), lane));
        let Some((order, lane)) = ordered.min().filter(|_| self.execution.checks(kind)) else {
            return;
        };
        let span = self.execution.span(site);
        let known = self
            .faults
            .entries
            .get(&(kind, cause))
            .and_then(|(_, entry)| entry.examples.get(&span));
        let example = known.is_none_or(|known| order < known.order).then(|| Example {
            order,
            site,
            description: describe(self, lane),
        });
        let (hit, entry) = self.faults.entries.entry((kind, cause)).or_default();
        *hit |= lanes;
        entry.examples.extend(example.map(|example| (span, example)));
        if let Some(recent) = &mut self.faults.recent {
            match recent.iter_mut().find(|(other, ..)| *other == kind) {
                Some((.., others)) => *others |= lanes,
                None => recent.push((kind, site, lanes)),
            }
        }
    }
}

pub fn slowest_first([x, y, z]: [u64; 3]) -> [u64; 3] {
    [z, y, x]
}

impl Tally {
    /// Other places of the same fault that a finding shows.
    const MAX_OTHER_PLACES: usize = 4;

    /// How many findings it makes.
    pub fn len(&self) -> usize {
        consequences::findings(self.0.iter()).len()
    }

    pub fn merge(&mut self, other: Self) {
        for (key, other) in other.0 {
            let entry = self.0.entry(key).or_default();
            entry.count += other.count;
            entry.absorb(other);
        }
    }

    /// In the order of the source.
    pub fn finish(self, execution: &Execution) -> Vec<Finding> {
        let caveat = self.order_caveat(execution);
        let unite = |keys: Vec<&Key>| {
            let mut all = Entry::default();
            for entry in keys.iter().map(|&key| self.0[key].clone()) {
                // The same work-items mostly hit them all.
                all.count = all.count.max(entry.count);
                all.absorb(entry);
            }
            let mut finding = finding(execution, *keys[0], all)?;
            finding.help.extend(caveat.clone());
            Some(finding)
        };
        let mut findings: Vec<_> =
            consequences::findings(self.0.iter()).into_iter().filter_map(unite).collect();
        findings.sort_by_cached_key(|finding| {
            let line = execution.module().sources.line(finding.span);
            (line, finding.span, finding.kind, slowest_first(finding.work_item))
        });
        // One use may meet unset values of several origins.
        findings.dedup_by(|later, kept| {
            let is_same = (later.span, later.kind) == (kept.span, kept.kind);
            if is_same {
                kept.count += later.count;
                kept.related.append(&mut later.related);
            }
            is_same
        });
        findings
    }

    /// For a launch whose groups communicate.
    fn order_caveat(&self, execution: &Execution) -> Option<String> {
        let reason = if self.0.values().any(|entry| entry.reach == Reach::Launch) {
            "they race"
        } else if execution.launch.kernel.shows_order
            && execution.plan().effects.uses_atomic_results
            && execution.shape.group_count() > 1
        {
            "they use the results of atomics"
        } else {
            return None;
        };
        Some(format!(
            "What is reported may depend on the order in which the work-groups run, as {reason}."
        ))
    }
}

fn finding(execution: &Execution, (kind, cause): Key, entry: Entry) -> Option<Finding> {
    let mut examples: Vec<_> = entry.examples.into_values().collect();
    examples.sort_by_key(|example| (example.order, example.site));
    let mut examples = examples.into_iter();
    let Example { order, site, description: Description { message, mut related, mut help } } =
        examples.next()?;
    let (span, stack) = (execution.span(site), execution.stack(site));
    let other_place = |other: Example| {
        let its_span = execution.span(other.site);
        let message = match cause {
            _ if its_span == span || related.iter().any(|note| note.span == its_span) => None,
            Cause::Line(_) => Some(other.description.message).filter(|its| *its != message),
            Cause::Lines(..) => Some("this access races too".into()),
            Cause::Origin(_) => Some("it is used here too".into()),
        };
        Some(Note { span: its_span, message: message? })
    };
    let others: Vec<_> = examples.filter_map(other_place).take(Tally::MAX_OTHER_PLACES).collect();
    related.extend(others);
    help.extend(entry.reach.help());
    let overruns =
        entry.overruns.into_iter().map(|(parameter, bytes)| Overrun { parameter, bytes }).collect();
    Some(Finding {
        kind,
        span,
        message,
        work_item: slowest_first(order),
        count: entry.count,
        stack,
        related,
        help,
        overruns,
    })
}
