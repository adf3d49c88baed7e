//! The breakpoints, as they lie in one kernel: at which stop points, for whom, and with what code.

use std::collections::{BTreeMap, BTreeSet};

use oclemu_frontend::Expression;
use oclemu_interp::WorkItem;
use rustc_hash::FxHashMap;

use super::Run;
use super::watch::Watched;
use crate::catalog::{self, Catalog, Found};
use crate::client::Client;
use crate::code::probe::{Probe, condition_text};
use crate::code::{Code, Role, StopPointId, changes_memory};
use crate::machine::{PauseConditions, View};
use crate::protocol::{
    Binding, Breakpoint, Channel, Id, Location, Reason, Result, Spec, Trigger, Who,
};
use crate::value::{Message, evaluate};

#[derive(Default)]
pub(crate) struct ArmedBreakpoints {
    code: BTreeMap<u32, ArmedBreakpoint>,
    by_stop_point: FxHashMap<StopPointId, BTreeSet<u32>>,
    /// By their breakpoints' numbers. Those on buffers pass from launch to launch.
    pub watched: Vec<(u32, Watched)>,
}

impl ArmedBreakpoints {
    fn insert(&mut self, breakpoint: ArmedBreakpoint) {
        for &stop_point in breakpoint.stop_points.keys() {
            self.by_stop_point.entry(stop_point).or_default().insert(breakpoint.id);
        }
        self.code.insert(breakpoint.id, breakpoint);
    }

    fn remove(&mut self, id: u32) -> Option<ArmedBreakpoint> {
        let breakpoint = self.code.remove(&id)?;
        for &stop_point in breakpoint.stop_points.keys() {
            self.by_stop_point.entry(stop_point).or_default().remove(&id);
        }
        Some(breakpoint)
    }

    fn at(&self, stop_point: StopPointId) -> impl Iterator<Item = &ArmedBreakpoint> {
        self.by_stop_point.get(&stop_point).into_iter().flatten().map(|id| &self.code[id])
    }
}

struct ArmedBreakpoint {
    id: u32,
    spec: Spec,
    stop_points: FxHashMap<StopPointId, Compiled>,
    /// Whether it has been hit in this launch.
    is_hit: bool,
    /// A work-item that got there, and that the breakpoint is not for.
    witness: Option<Id>,
}

impl ArmedBreakpoint {
    fn is_plain(&self) -> bool {
        self.spec.who == Who::Default && self.spec.condition.is_none()
    }

    fn probe(&self) -> Probe {
        let mut stop_points: Vec<_> = self.stop_points.keys().copied().collect();
        stop_points.sort();
        Probe::StopPoint { stop_points, condition: self.spec.condition.clone() }
    }
}

struct Compiled {
    condition: Option<Result<Expression>>,
    message: Option<Result<Message>>,
}

/// The work-items that a breakpoint is for, in this launch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ItemFilter {
    Everyone,
    Item(WorkItem),
    Group(u64),
    Nobody,
}

impl ItemFilter {
    pub fn includes(self, work_item: WorkItem) -> bool {
        self == Self::Everyone
            || self == Self::Item(work_item)
            || self == Self::Group(work_item.group)
    }

    pub fn group(self) -> Option<u64> {
        match self {
            Self::Item(WorkItem { group, .. }) | Self::Group(group) => Some(group),
            Self::Everyone | Self::Nobody => None,
        }
    }
}

/// The stop points of a location in one kernel.
pub(crate) fn stop_points(
    code: &Code,
    catalog: &Catalog,
    location: &Location,
    column: Option<u32>,
) -> Result<Vec<StopPointId>> {
    let found = catalog.find(location, column, Some(&code.original))?;
    let line = |span| code.original.sources.line(span);
    let is_at = |id: StopPointId, found: &Found| {
        code.function(id).span == found.function
            && match code[id].role {
                Role::Line { .. } | Role::Inner if found.is_inner => {
                    code[id].span == found.statement
                }
                Role::Line { first } if found.at_start => first,
                Role::Line { .. } => line(code[id].span) == line(found.statement),
                _ => false,
            }
    };
    let mut all = BTreeSet::new();
    for found in &found {
        let is_start = found.at_start && !found.is_inner;
        let near = if is_start { &code.firsts[..] } else { code.on_line_of(found.statement) };
        all.extend(near.iter().filter(|&&id| is_at(id, found)));
    }
    Ok(all.into_iter().collect())
}

impl Compiled {
    fn new(code: &Code, stop_point: StopPointId, spec: &Spec) -> Self {
        let condition =
            spec.condition.as_ref().map(|text| compile_condition(code, stop_point, text));
        Self {
            condition,
            message: spec.log.as_ref().map(|log| Message::compile(code, stop_point, log)),
        }
    }
}

pub(super) fn compile_condition(
    code: &Code,
    stop_point: StopPointId,
    text: &str,
) -> Result<Expression> {
    // Compiled as written first, so that an error speaks of the user's own text.
    if changes_memory(code, &code.compile(stop_point, text)?) {
        return Err("A condition must not change anything. Did you mean == for =?".into());
    }
    code.compile(stop_point, &condition_text(text))
}

/// A condition that reads something unset, or outside its buffer, does not hold.
pub(super) fn holds(view: &View, stop_point: StopPointId, condition: &Expression) -> bool {
    let evaluated = evaluate(view, view.machine.code[stop_point].function, condition);
    evaluated.and_then(|evaluated| evaluated.datum.integer(view)) == Ok(Some(1))
}

impl Run {
    /// Fails if a breakpoint lies in this kernel, and its condition or message compiles nowhere.
    pub fn check_expressions(&self, catalog: &Catalog, spec: &Spec) -> Result<()> {
        let Trigger::Code(location) = &spec.trigger else { return Ok(()) };
        let check = |stop_point| {
            let Compiled { condition, message } = Compiled::new(self.code(), stop_point, spec);
            condition.transpose().and(message.transpose()).map(drop)
        };
        let stop_points =
            stop_points(self.code(), catalog, location, spec.column).unwrap_or_default();
        stop_points.into_iter().map(check).reduce(Result::or).unwrap_or(Ok(()))
    }

    /// Places all the breakpoints anew.
    pub fn arm(&mut self, client: &mut Client, catalog: &Catalog) {
        let ids = self.armed.code.keys().copied().chain(client.breakpoints.iter().map(|it| it.id));
        for id in BTreeSet::from_iter(ids) {
            self.arm_one(client, catalog, id);
        }
        self.arm_watches(client);
    }

    /// Places a breakpoint on code anew, or takes it away if it has been disabled or deleted.
    pub fn arm_one(&mut self, client: &Client, catalog: &Catalog, id: u32) {
        let old = self.armed.remove(id);
        let Ok(Breakpoint { spec, .. }) = client.breakpoints.get(id) else { return };
        let Trigger::Code(location) = &spec.trigger else { return };
        if !spec.enabled || spec.launch.is_some_and(|number| !self.is_launch(number, spec)) {
            return;
        }
        let spec = Spec { ignore: 0, ..spec.clone() };
        let breakpoint = old.filter(|old| old.spec == spec).unwrap_or_else(|| {
            let found = stop_points(self.code(), catalog, location, spec.column);
            let compile = |stop_point| (stop_point, Compiled::new(self.code(), stop_point, &spec));
            let stop_points = found.unwrap_or_default().into_iter().map(compile).collect();
            ArmedBreakpoint { id, spec, stop_points, is_hit: false, witness: None }
        });
        if !breakpoint.stop_points.is_empty() {
            self.armed.insert(breakpoint);
        }
    }

    pub(super) fn item_filter(&self, client: &Client, spec: &Spec) -> ItemFilter {
        let is_plain = spec.condition.is_none() && matches!(spec.trigger, Trigger::Code(_));
        match spec.who {
            Who::Default => self
                .chosen(client)
                .filter(|_| is_plain)
                .map_or(ItemFilter::Everyone, ItemFilter::Item),
            Who::Item(id) => self.work_item(id).map_or(ItemFilter::Nobody, ItemFilter::Item),
            Who::Group(id) => self.space().group(id).map_or(ItemFilter::Nobody, ItemFilter::Group),
        }
    }

    /// Chooses the work-item that the user named, or else the last one, if this launch has it.
    pub fn keep_choice(&self, client: &mut Client) {
        let preferred = client.settings.preferred;
        client.settings.chosen = self.chosen(client).map(|work_item| self.space().id(work_item));
        let matters = client.settings.stop_at_entry
            || self.armed.code.values().any(ArmedBreakpoint::is_plain);
        if let Some(id) = preferred.filter(|_| matters && preferred != client.settings.chosen) {
            let other =
                client.settings.chosen.map_or("the first to arrive".into(), |id| id.to_string());
            client.notice(format_args!(
                "Launch {} of {} has no work-item {id}, so {other} is chosen.",
                self.number,
                self.name()
            ));
        }
    }

    /// Tests a catchpoint's condition on the kernel's arguments.
    pub fn holds_at_launch(&self, client: &Client, spec: &Spec) -> bool {
        let test = |text: &String| {
            let (view, stop_point) = self.scope_of(Default::default())?;
            Ok(holds(&view, stop_point, &compile_condition(self.code(), stop_point, text)?))
        };
        spec.condition.as_ref().map_or(Ok(true), test).unwrap_or_else(
            |error: crate::protocol::Error| {
                client.notice(format_args!(
                    "Error in testing the condition of a catchpoint:\n{error}"
                ));
                true
            },
        )
    }

    /// The groups that breakpoints are for by name.
    pub(super) fn named_groups(&self, client: &Client) -> Vec<u64> {
        self.armed
            .code
            .values()
            .filter_map(|breakpoint| self.item_filter(client, &breakpoint.spec).group())
            .collect()
    }

    /// Whether it would help the user to know who else gets to a breakpoint.
    fn wants_witness(&self, client: &Client, breakpoint: &ArmedBreakpoint) -> bool {
        let is_open = !breakpoint.is_hit
            && breakpoint.witness.is_none()
            && breakpoint.spec.condition.is_none();
        is_open && self.item_filter(client, &breakpoint.spec) != ItemFilter::Everyone
    }

    /// What a survey must look for. Witnesses matter only when going forwards.
    pub(super) fn probes(&self, client: &Client, forwards: bool) -> Vec<Probe> {
        let is_needed =
            |breakpoint: &&ArmedBreakpoint| match self.item_filter(client, &breakpoint.spec) {
                ItemFilter::Everyone => forwards || breakpoint.spec.log.is_none(),
                _ => forwards && self.wants_witness(client, breakpoint),
            };
        let needed = self.armed.code.values().filter(is_needed);
        needed.map(ArmedBreakpoint::probe).chain(self.watch_probes(client)).collect()
    }

    /// Those that a group pauses for.
    fn breakpoints_of(&self, client: &Client, group: u64) -> Vec<&ArmedBreakpoint> {
        let pauses = |breakpoint: &&ArmedBreakpoint| {
            let item_filter = self.item_filter(client, &breakpoint.spec);
            item_filter == ItemFilter::Everyone
                || item_filter.group() == Some(group)
                || self.wants_witness(client, breakpoint)
        };
        self.armed.code.values().filter(pauses).collect()
    }

    pub(super) fn breakpoint_probes(&self, client: &Client, group: u64) -> Vec<Probe> {
        self.breakpoints_of(client, group).into_iter().map(ArmedBreakpoint::probe).collect()
    }

    /// What must pause the current group.
    pub(super) fn conditions(&self, client: &Client) -> PauseConditions {
        let mut conditions = PauseConditions { findings: true, ..PauseConditions::default() };
        let Some(group) = self.timeline.current() else { return conditions };
        for breakpoint in self.breakpoints_of(client, group.index) {
            conditions.stop_points.extend(breakpoint.stop_points.keys());
        }
        self.add_watch_conditions(client, group.index, &mut conditions);
        conditions
    }

    /// The stop point that the current group has just reached, and the work-items there.
    fn arrivals(&self) -> Option<(StopPointId, Vec<WorkItem>)> {
        let group = self.timeline.current()?;
        let stop_point = group.statement()?;
        self.armed.at(stop_point).next()?;
        Some((
            stop_point,
            group.active().map(|lane| WorkItem { group: group.index, local: lane }).collect(),
        ))
    }

    /// Each work-item at the present tick, in order, with each breakpoint that applies to it.
    pub(super) fn hits(
        &self,
        client: &Client,
        logs: bool,
    ) -> impl Iterator<Item = (WorkItem, u32)> + use<'_> {
        let (stop_point, work_items) = self.arrivals().unwrap_or_default();
        let armed: Vec<_> = (self.armed.at(stop_point))
            .filter(|breakpoint| breakpoint.spec.log.is_some() == logs)
            .map(|breakpoint| (breakpoint, self.item_filter(client, &breakpoint.spec)))
            .collect();
        let reported = self.timeline.current().map(|group| &group.reported).filter(|_| !logs);
        let work_items = work_items.into_iter().filter(move |work_item| {
            reported.is_none_or(|lanes| !lanes.contains(&work_item.local))
        });
        work_items.flat_map(move |work_item| {
            let applies = |(breakpoint, item_filter): &&(&ArmedBreakpoint, ItemFilter)| {
                item_filter.includes(work_item)
                    && match (
                        &breakpoint.stop_points[&stop_point].condition,
                        self.view_of(work_item),
                    ) {
                        (Some(Ok(condition)), Some(view)) => holds(&view, stop_point, condition),
                        _ => true,
                    }
            };
            armed
                .iter()
                .filter(applies)
                .map(|(breakpoint, _)| (work_item, breakpoint.id))
                .collect::<Vec<_>>()
        })
    }

    /// Prints the messages of the present tick, and notes who has got where.
    pub(super) fn log_arrivals(&mut self, client: &mut Client) {
        let Some((stop_point, work_items)) = self.arrivals() else { return };
        for (work_item, id) in self.hits(client, true).collect::<Vec<_>>() {
            if self.count_hit(client, id).is_some() {
                self.log(client, id, work_item, stop_point);
            }
        }
        let unwitnessed = self.armed.at(stop_point).filter(|it| it.witness.is_none());
        let witness = |breakpoint: &ArmedBreakpoint| {
            let item_filter = self.item_filter(client, &breakpoint.spec);
            let other = work_items.iter().find(|&&work_item| !item_filter.includes(work_item))?;
            Some((breakpoint.id, self.space().id(*other)))
        };
        for (id, witness) in Vec::from_iter(unwitnessed.filter_map(witness)) {
            self.armed.code.entry(id).and_modify(|it| it.witness = Some(witness));
        }
    }

    fn compiled(&self, id: u32, stop_point: StopPointId) -> Option<&Compiled> {
        self.armed.code.get(&id)?.stop_points.get(&stop_point)
    }

    fn log(&mut self, client: &Client, id: u32, work_item: WorkItem, stop_point: StopPointId) {
        self.flush(client);
        let Some((Compiled { message: Some(message), condition }, view)) =
            self.compiled(id, stop_point).zip(self.view_of(work_item))
        else {
            return;
        };
        let problem = condition.as_ref().and_then(|condition| condition.as_ref().err());
        let text = problem
            .map_or(message.as_ref(), Err)
            .map_err(Clone::clone)
            .and_then(|message| message.text(&view));
        let text = text
            .unwrap_or_else(|error| format!("Dprintf {id}, work-item {}: {error}\n", view.id()));
        client.output(
            Channel::Log,
            text,
            catalog::place(&self.code().original.sources, self.code()[stop_point].span),
        );
    }

    fn count_hit(&mut self, client: &mut Client, id: u32) -> Option<Breakpoint> {
        self.armed.code.entry(id).and_modify(|breakpoint| breakpoint.is_hit = true);
        client.hit(id)
    }

    /// Counts the hits of one work-item at the present tick, and stops for the first that acts.
    pub(super) fn take_hits(
        &mut self,
        client: &mut Client,
        work_item: WorkItem,
        ids: &[u32],
    ) -> Option<Reason> {
        self.timeline.current_mut()?.reported.push(work_item.local);
        let stop_point = self.timeline.current()?.statement()?;
        // The first to arrive is chosen, even if its hit is ignored.
        let is_plain = |id| self.armed.code.get(id).is_some_and(ArmedBreakpoint::is_plain);
        if self.chosen(client).is_none() && ids.iter().any(is_plain) {
            client.settings.chosen = Some(self.space().id(work_item));
        }
        let acting: Vec<_> = ids.iter().filter_map(|&id| self.count_hit(client, id)).collect();
        for Breakpoint { id, .. } in &acting {
            if let Some(Compiled { condition: Some(Err(error)), .. }) =
                self.compiled(*id, stop_point)
            {
                client.notice(format_args!(
                    "Error in testing condition for breakpoint {id}:\n{error}"
                ));
            }
        }
        for &id in ids.iter().filter(|&&id| !client.breakpoints.has(id)) {
            self.armed.remove(id);
        }
        let first = acting.first()?;
        self.look_at(client, work_item);
        Some(Reason::Breakpoint { id: first.id, temporary: first.spec.temporary })
    }

    /// At the end of the launch, notes why each breakpoint in it was not hit.
    pub(super) fn explain_misses(&self, client: &mut Client) {
        for breakpoint in self.armed.code.values().filter(|breakpoint| !breakpoint.is_hit) {
            let who = match (breakpoint.spec.who, self.item_filter(client, &breakpoint.spec)) {
                (Who::Item(id), ItemFilter::Nobody) => format!("the launch has no work-item {id}"),
                (Who::Group(id), ItemFilter::Nobody) => format!("the launch has no group {id}"),
                (Who::Group(id), _) => format!("no work-item of group {id} reached it"),
                (_, ItemFilter::Item(work_item)) => {
                    format!("work-item {} never reached it", self.space().id(work_item))
                }
                _ => "no work-item reached it".into(),
            };
            let reason = match (&breakpoint.spec.condition, breakpoint.witness) {
                (Some(_), _) if who.ends_with("it") => format!("{who} with its condition true"),
                (None, Some(witness))
                    if self.work_item(witness).is_ok_and(|work_item| {
                        self.item_filter(client, &breakpoint.spec).includes(work_item)
                    }) =>
                {
                    format!("work-item {witness} passed it while another was the chosen one")
                }
                (None, Some(witness)) => format!("{who}, but work-item {witness} did"),
                _ => who,
            };
            if let Ok(entry @ Breakpoint { binding: Binding::Bound { .. }, .. }) =
                client.breakpoints.get_mut(breakpoint.id)
            {
                let says_more = entry.missed.is_none() || breakpoint.witness.is_some();
                if entry.hits == 0 && says_more {
                    entry.missed = Some(reason);
                } else if entry.hits > 0
                    && breakpoint.witness.is_some()
                    && breakpoint.spec.who == Who::Default
                {
                    client.notice(format_args!(
                        "[In launch {}, breakpoint {} was not hit: {reason}]",
                        self.number, breakpoint.id
                    ));
                }
            }
        }
    }
}
