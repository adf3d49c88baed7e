//! Makes one finding of one fault, however many work-items hit it.

use std::collections::{BTreeMap, BTreeSet};

use oclemu_lanes::Mask;
use oclemu_plan::SiteId;
use oclemu_source::{FileId, Span};

use super::race::{Pair, Repair, Separation, forms_steps, goes_both_ways};
use super::wording::{self, Description, Scene};
use super::{Context, Fault, consequences};
use crate::machine::Machine;
use crate::{Execution, Finding, Kind, Level, Note, Overrun, Tag};

/// The fuel that a report takes, in steps.
const REPORT_COST: u64 = 16;

/// What tells one fault from another of its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Line(Line),
    Race(Pair),
    /// What an unset value came from.
    Origin(Tag),
}

impl Cause {
    pub(super) fn pair(self) -> Option<Pair> {
        if let Self::Race(pair) = self { Some(pair) } else { None }
    }
}

pub type Key = (Kind, Cause);

pub type Line = Option<(FileId, u32)>;
pub type Place = (Span, Line);

/// The lowest work-item that hit a fault at one place.
#[derive(Clone)]
struct Example {
    /// The global id, with the slowest axis first.
    order: [u64; 3],
    site: SiteId,
    /// The site, and then each call that led there.
    stack: Vec<SiteId>,
    fault: Fault,
}

#[derive(Clone, Default)]
pub(super) struct Entry {
    count: u64,
    examples: BTreeMap<Span, Example>,
    /// The bytes that each parameter would need.
    overruns: BTreeMap<usize, u64>,
    /// The objects whose contents it has made meaningless.
    pub spoiled: BTreeSet<Tag>,
    separation: Separation,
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
        self.separation = self.separation.max(other.separation);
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
    /// Lanes whose next access follows a bad subscript, which has been reported.
    pub bad_subscripts: Option<Mask>,
    /// Lanes that have had an infinity or a NaN under finite math.
    pub not_finite: Option<Box<Mask>>,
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
        self.bad_subscripts = None;
        self.not_finite = None;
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

    pub fn note_spoiled(&mut self, key: Key, tag: Tag, separation: Separation) {
        if let Some((_, entry)) = self.entries.get_mut(&key) {
            // A missing flag leaves the values right.
            let is_harmless =
                matches!(key.1, Cause::Race(pair) if pair.repair == Repair::FenceFlag);
            entry.spoiled.extend((!is_harmless).then_some(tag));
            entry.separation = entry.separation.max(separation);
        }
    }

    /// Each fault, with the lowest lane that hit it.
    pub fn first_lanes(&self) -> impl Iterator<Item = (Key, usize)> {
        self.entries.iter().filter_map(|(&key, (lanes, _))| Some((key, lanes.first()?)))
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
    /// For a step in a library's header, this is the user's call that leads to it.
    pub(crate) fn span(&self, site: SiteId) -> Span {
        self.place(site).0
    }

    pub(crate) fn line(&self, site: SiteId) -> Line {
        self.place(site).1
    }

    fn place(&self, site: SiteId) -> Place {
        let (plan, sources) = (self.plan(), &self.module().sources);
        let unknown = || plan.sites.iter().map(|_| Default::default()).collect();
        *self.code.places.get_or_init(unknown)[site.index()].get_or_init(|| {
            let inlined = plan.stack(site, |_| 0).into_iter();
            let span = sources.users_place(inlined.map(|site| plan.sites[site.index()].span));
            (span, sources.line(span))
        })
    }
}

impl Context<'_> {
    pub(super) fn this_line(&self) -> Cause {
        Cause::Line(self.execution.line(self.machine.site()))
    }

    /// Reports a fault of the current step in these lanes, if there are any and its kind is on.
    /// `fault` gives the details for one lane, and is called only for a new lowest work-item.
    pub(super) fn report(
        &mut self,
        kind: Kind,
        lanes: &Mask,
        fault: impl FnOnce(&Machine, usize) -> Fault,
    ) {
        if !lanes.is_empty() {
            self.report_at(self.machine.site(), (kind, self.this_line()), lanes, fault);
        }
    }

    /// As `report`, for a fault that is shown at another site, or has another cause than its line.
    pub(super) fn report_at(
        &mut self,
        site: SiteId,
        key: Key,
        lanes: &Mask,
        fault: impl FnOnce(&Machine, usize) -> Fault,
    ) {
        self.machine.burn(REPORT_COST);
        let (lanes, geometry) = (self.faults.unmuted(*lanes), &self.machine.geometry);
        if lanes.is_empty() || !self.execution.checks(key.0) {
            return;
        }
        let (hit, entry) = self.faults.entries.entry(key).or_default();
        *hit |= lanes;
        // Within a group, the first lane is the lowest work-item.
        let (span, mut left) = (self.execution.span(site), lanes);
        let firsts = std::iter::from_fn(|| {
            let lane = left.first()?;
            left = left - Mask::range(geometry.group(geometry.group_of(lane)));
            Some((slowest_first(geometry.global_id(lane)), lane))
        });
        if let Some((order, lane)) = firsts.min()
            && entry.examples.get(&span).is_none_or(|known| order < known.order)
        {
            let (stack, fault) = (self.machine.stack(site, lane), fault(self.machine, lane));
            entry.examples.insert(span, Example { order, site, stack, fault });
        }
        if let Some(recent) = &mut self.faults.recent {
            match recent.iter_mut().find(|(other, ..)| *other == key.0) {
                Some((.., others)) => *others |= lanes,
                None => recent.push((key.0, site, lanes)),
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

    /// How many findings it makes, without the warnings.
    pub fn len(&self) -> usize {
        let all = consequences::findings(self.0.iter());
        all.iter().filter(|keys| keys[0].0.level() == Level::Finding).count()
    }

    pub fn only(&self, key: Key) -> Self {
        Self(self.0.get(&key).map(|entry| (key, entry.clone())).into_iter().collect())
    }

    pub fn filtered(mut self, keep: impl Fn(&Key) -> bool) -> Self {
        self.0.retain(|key, _| keep(key));
        self
    }

    pub fn merge(&mut self, other: Self) {
        for (key, other) in other.0 {
            let entry = self.0.entry(key).or_default();
            entry.count += other.count;
            entry.absorb(other);
        }
    }

    /// In the order of the source, except that graver races come before the others.
    pub fn finish(self, execution: &Execution) -> Vec<Finding> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let caveat = self.order_caveat(execution);
        let unite = |keys: Vec<Key>| {
            let mut all = Entry::default();
            for entry in keys.iter().map(|key| self.0[key].clone()) {
                // The same work-items mostly hit them all.
                all.count = all.count.max(entry.count);
                all.absorb(entry);
            }
            let mut finding = finding(execution, keys[0], all)?;
            let pairs: Vec<_> = keys.iter().filter_map(|key| key.1.pair()).collect();
            if goes_both_ways(&pairs, &pairs) {
                finding.help.insert(1, wording::SECOND_BARRIER.into());
            } else if forms_steps(&pairs, &pairs) {
                finding.help.insert(1, wording::BARRIER_FOR_EACH_STEP.into());
            }
            finding.help.extend(caveat.clone().filter(|_| finding.kind.level() == Level::Finding));
            Some((pairs.first().map(|pair| pair.repair), finding))
        };
        let mut findings: Vec<_> =
            consequences::findings(self.0.iter()).into_iter().filter_map(unite).collect();
        findings.sort_by_cached_key(|(_, finding)| {
            let line = execution.module().sources.line(finding.span);
            (line, finding.span, finding.kind, slowest_first(finding.work_item))
        });
        // One use may meet unset values of several origins.
        findings.dedup_by(|(repair, later), (_, kept)| {
            let is_same = (later.span, later.kind) == (kept.span, kept.kind) && repair.is_none();
            if is_same {
                kept.count += later.count;
                kept.related.append(&mut later.related);
            }
            is_same
        });
        let mut races: Vec<_> = findings.iter().filter(|it| it.0.is_some()).cloned().collect();
        races.sort_by_key(|race| race.0);
        let mut races = races.into_iter();
        findings.into_iter().map(|it| it.0.and_then(|_| races.next()).unwrap_or(it).1).collect()
    }

    /// For a launch whose groups communicate.
    fn order_caveat(&self, execution: &Execution) -> Option<String> {
        let reason = if self.0.values().any(|entry| entry.separation == Separation::Launch) {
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

/// Words a fault, as a finding of one work-item.
pub(super) fn worded(scene: Scene, stack: &[SiteId], kind: Kind, fault: &Fault) -> Finding {
    let Description { message, related, help, memory } = wording::describe(scene, fault);
    let execution = scene.execution;
    let (plan, module) = (execution.plan(), execution.module());
    let sites = || stack.iter().map(|site| plan.sites[site.index()]);
    let frames = sites().flat_map(|site| {
        let function = plan.frames[site.frame.index()].function;
        module.sources.frames(&module.functions[function.index()].name, site.span)
    });
    let span = module.sources.users_place(sites().map(|site| site.span));
    let stack = frames.map(|(name, span)| (name.to_owned(), span)).collect();
    Finding { stack, related, help, memory, ..Finding::new(kind, span, message, scene.work_item) }
}

fn finding(execution: &Execution, (kind, cause): Key, entry: Entry) -> Option<Finding> {
    let mut examples: Vec<_> = entry.examples.into_values().collect();
    examples.sort_by_key(|example| (example.order, example.site));
    let scene =
        |it: &Example| Scene { execution, site: it.site, work_item: slowest_first(it.order) };
    let (first, others) = examples.split_first()?;
    let mut finding = worded(scene(first), &first.stack, kind, &first.fault);
    let other_place = |other: &Example| {
        let span = execution.span(other.site);
        let message = match cause {
            _ if span == finding.span || finding.related.iter().any(|note| note.span == span) => {
                None
            }
            Cause::Line(_) => Some(wording::describe(scene(other), &other.fault).message)
                .filter(|it| *it != finding.message),
            Cause::Race(_) => Some("this access races too".into()),
            Cause::Origin(_) => Some("it is used here too".into()),
        };
        Some(Note { span, message: message? })
    };
    let others: Vec<_> =
        others.iter().filter_map(other_place).take(Tally::MAX_OTHER_PLACES).collect();
    finding.related.extend(others);
    finding.class =
        cause.pair().filter(|it| it.repair == Repair::FenceFlag).map(|_| Finding::FENCE_FLAG);
    finding.help.extend(wording::lockstep_help(entry.separation));
    let overruns =
        entry.overruns.into_iter().map(|(parameter, bytes)| Overrun { parameter, bytes });
    Some(Finding { count: entry.count, overruns: overruns.collect(), ..finding })
}
