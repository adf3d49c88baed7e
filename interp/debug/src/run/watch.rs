//! Watchpoints: which bytes an expression names, and what to say when they are touched.

use std::ops::Range;
use std::sync::{Arc, Weak};

use oclemu_frontend::Expression;
use oclemu_interp::{Storage, WorkItem};
use oclemu_ir::{AddressSpace, FunctionId, Type};

use super::armed::{ItemFilter, compile_condition, holds};
use super::{Phase, Run};
use crate::client::Client;
use crate::code::probe::Probe;
use crate::code::{Role, StopPointId};
use crate::machine::{Area, PauseConditions, Touch, View};
use crate::protocol::{
    Access, Binding, Breakpoint, Context, Error, Event, Format, Reason, Result, Spec, Trigger,
};
use crate::value::{Residence, TypedValue};

/// Longer arrays are reported by the element that was touched.
const MAX_WHOLE: u64 = 16;

#[derive(Clone)]
pub(crate) struct Watched {
    datum: TypedValue,
    pub(super) owner: Owner,
    /// In the scope where the watchpoint was set.
    condition: Option<(StopPointId, Arc<Expression>)>,
    scope: Option<StopPointId>,
}

#[derive(Clone)]
pub(super) enum Owner {
    /// Bytes of a buffer, which several arguments may reach.
    Launch(Weak<Storage>, Range<usize>),
    Group(u64),
    Item(WorkItem, Option<FunctionId>),
}

/// A watchpoint that one work-item has set off.
#[derive(Clone)]
pub(super) struct WatchHit {
    pub work_item: WorkItem,
    pub id: u32,
    pub old: Option<String>,
    pub new: String,
}

impl Watched {
    pub fn outlives_launch(&self) -> bool {
        self.group().is_none()
    }

    /// What it is in another launch, if its memory outlives this one.
    pub fn carried(self) -> Option<Self> {
        self.outlives_launch().then_some(Self { condition: None, scope: None, ..self })
    }

    pub(super) fn group(&self) -> Option<u64> {
        match self.owner {
            Owner::Launch(..) => None,
            Owner::Group(group) | Owner::Item(WorkItem { group, .. }, _) => Some(group),
        }
    }
}

impl Run {
    /// The memory that an expression names.
    pub fn locate(&self, context: Context, text: &str) -> Result<Watched> {
        let (view, stop_point) = self.scope_of(context)?;
        let datum = self.datum(&view, stop_point, text)?;
        let not_memory =
            || format!("{text} is not in memory. Give a variable, a member or an element.");
        let address = datum.address().filter(|_| datum.size() > 0).ok_or_else(not_memory)?;
        datum.text(&view, Format::Natural)?;
        let region = view.region(address).ok_or_else(not_memory)?;
        let work_item = WorkItem { group: view.group.index, local: view.lane };
        let owner = match (self.machine.backing(address), region.space) {
            (Some((storage, at)), _) => {
                Owner::Launch(Arc::downgrade(&storage), at..at + datum.size() as usize)
            }
            _ if view.group.is_stand_in => {
                return Err(Error(format!(
                    "{text} belongs to a work-item or a group. Stop in the kernel first."
                )));
            }
            (None, AddressSpace::Local) => Owner::Group(work_item.group),
            (None, _) => Owner::Item(work_item, region.function),
        };
        Ok(Watched { datum, owner, condition: None, scope: Some(stop_point) })
    }

    /// Puts a watchpoint in force, or changes its condition.
    pub fn watch(&mut self, id: u32, spec: &Spec) -> Result<()> {
        let Trigger::Watch { expression, frame, .. } = &spec.trigger else { return Ok(()) };
        let mut watched = match self.armed.watched.iter().find(|watched| watched.0 == id) {
            Some((_, known)) => known.clone(),
            None => self.locate(Context { item: None, frame: *frame }, expression)?,
        };
        let scope = watched.scope.unwrap_or(self.code().first(self.code().original.entry));
        let condition =
            spec.condition.as_ref().map(|text| compile_condition(self.code(), scope, text));
        watched.condition = condition.transpose()?.map(|condition| (scope, Arc::new(condition)));
        self.armed.watched.retain(|watched| watched.0 != id);
        self.armed.watched.push((id, watched));
        Ok(())
    }

    /// Before the kernel starts, binds the watchpoints that wait for it.
    pub(super) fn arm_watches(&mut self, client: &mut Client) {
        self.armed.watched.retain(|(id, _)| client.breakpoints.has(*id));
        if self.phase != Phase::Before {
            return;
        }
        let is_watch = |it: &&Breakpoint| {
            matches!(it.spec.trigger, Trigger::Watch { .. })
                && !matches!(it.binding, Binding::InHost(_))
        };
        for breakpoint in Vec::from_iter(client.breakpoints.iter().filter(is_watch).cloned()) {
            let binding = match self.watch(breakpoint.id, &breakpoint.spec) {
                Err(error)
                    if !self.armed.watched.iter().any(|watched| watched.0 == breakpoint.id) =>
                {
                    Binding::Pending(format!(
                        "in kernel {}: {}",
                        self.name(),
                        error.0.trim_end_matches('.')
                    ))
                }
                _ => Binding::Armed,
            };
            if binding != breakpoint.binding {
                let changed = Breakpoint { binding, ..breakpoint };
                client.breakpoints.set(changed.clone());
                client.event(Event::BreakpointChanged(Box::new(changed)));
            }
        }
    }

    pub(super) fn addresses(&self, watched: &Watched) -> Vec<Range<u64>> {
        match (&watched.owner, watched.datum.address()) {
            (Owner::Launch(storage, bytes), _) => self.machine.aliases(storage, bytes),
            (_, address) => {
                address.map(|start| start..start + watched.datum.size()).into_iter().collect()
            }
        }
    }

    /// The areas of a watch, as the group `index` sees them.
    pub(super) fn areas(
        &self,
        id: u32,
        watched: &Watched,
        access: Access,
        index: u64,
    ) -> Vec<Area> {
        let lane = if let Owner::Item(work_item, _) = watched.owner {
            Some(work_item.local)
        } else {
            None
        };
        let addresses = self
            .addresses(watched)
            .into_iter()
            .filter(|_| watched.group().is_none_or(|own| own == index));
        addresses.map(|addresses| Area { id, addresses, lane, access }).collect()
    }

    fn watches<'a>(
        &'a self,
        client: &'a Client,
    ) -> impl Iterator<Item = (u32, &'a Watched, Access, &'a Spec)> {
        self.armed.watched.iter().filter_map(move |(id, watched)| {
            let spec = &client.breakpoints.get(*id).ok().filter(|it| it.spec.enabled)?.spec;
            let Trigger::Watch { access, .. } = spec.trigger else { return None };
            spec.launch
                .is_none_or(|number| number == self.number)
                .then_some((*id, watched, access, spec))
        })
    }

    pub(super) fn watch_probes(&self, client: &Client) -> Vec<Probe> {
        let shared = self.watches(client).filter(|(_, watched, ..)| watched.group().is_none());
        let areas = shared.map(|(_, watched, access, _)| (self.addresses(watched), access));
        areas
            .filter(|area| !area.0.is_empty())
            .map(|(addresses, access)| Probe::Memory { addresses, access })
            .collect()
    }

    pub(super) fn watched_groups(&self, client: &Client) -> Vec<u64> {
        self.watches(client).filter_map(|(_, watched, ..)| watched.group()).collect()
    }

    pub(super) fn add_watch_conditions(
        &self,
        client: &Client,
        index: u64,
        conditions: &mut PauseConditions,
    ) {
        for (id, watched, access, _) in self.watches(client) {
            conditions.areas.extend(self.areas(id, watched, access, index));
            // A variable of a called function ends with its call.
            if let Owner::Item(work_item, Some(function)) = watched.owner
                && work_item.group == index
                && function != self.code().original.entry
            {
                let stop_points = (0..).map(StopPointId).zip(&self.code().stop_points);
                conditions.stop_points.extend(
                    stop_points
                        .filter(|(_, stop_point)| matches!(stop_point.role, Role::AfterCall(_)))
                        .map(|(id, _)| id),
                );
            }
        }
    }

    /// A watchpoint whose variable's function has just returned.
    pub(super) fn expired_watch(&self, client: &Client) -> Option<(WorkItem, u32)> {
        let group = self.timeline.current().filter(|_| !self.armed.watched.is_empty())?;
        self.watches(client).find_map(|(id, watched, ..)| {
            let Owner::Item(work_item, Some(function)) = watched.owner else { return None };
            group
                .statement()
                .filter(|_| work_item.group == group.index && group.is_active(work_item.local))?;
            let is_live = self
                .view_of(work_item)?
                .stack()
                .iter()
                .any(|level| self.code()[level.stop_point].function == function);
            (!is_live).then_some((work_item, id))
        })
    }

    /// What the touches of the last step set off: each read, and the last write if it changed
    /// something.
    pub(super) fn watch_hits(&self, client: &Client, touches: &[Touch]) -> Vec<WatchHit> {
        let Some(group) = self.timeline.current().filter(|_| !touches.is_empty()) else {
            return Vec::new();
        };
        let mut watch_hits = Vec::new();
        for (id, watched, access, spec) in self.watches(client) {
            let item_filter = self.item_filter(client, spec);
            let mut own: Vec<_> = touches.iter().filter(|touch| touch.id == id).collect();
            let watch_hit = |touch: &&Touch| {
                let view = View { machine: &self.machine, group, lane: touch.lane };
                let work_item = WorkItem { group: group.index, local: touch.lane };
                let passes = |(stop_point, condition): &(StopPointId, Arc<Expression>)| {
                    holds(&view, *stop_point, condition)
                };
                let (old, new) = self.change(&view, watched, touches, touch);
                let old = Some(old).filter(|old| touch.is_write && *old != new);
                let matters = old.is_some() || access != Access::Write;
                (matters && item_filter.includes(work_item) && watched.condition.iter().all(passes))
                    .then_some(WatchHit { work_item, id, old, new })
            };
            // Of several lanes that write the same bytes, the last one's value stays.
            own.retain(|touch| {
                let is_later = |other: &Touch| {
                    other.id == id
                        && other.is_write
                        && other.address == touch.address
                        && other.lane > touch.lane
                };
                !touch.is_write
                    || item_filter != ItemFilter::Everyone
                    || !touches.iter().any(is_later)
            });
            watch_hits.extend(own.iter().filter_map(watch_hit));
        }
        watch_hits.sort_by_key(|watch_hit| watch_hit.work_item.local);
        watch_hits.dedup_by_key(|watch_hit| (watch_hit.work_item, watch_hit.id));
        watch_hits
    }

    /// The watched value before and after the step that made `touches`; of a long array, the element
    /// of `touch`.
    pub(super) fn change(
        &self,
        view: &View,
        watched: &Watched,
        touches: &[Touch],
        touch: &Touch,
    ) -> (String, String) {
        let ranges = self.addresses(watched);
        let start = ranges.iter().find(|range| {
            range.start < touch.address + touch.old.len().max(1) && touch.address < range.end
        });
        let mut datum = TypedValue {
            home: Residence::At(start.map_or(touch.address, |range| range.start)),
            ..watched.datum.clone()
        };
        let mut name = String::new();
        if let Type::Array { element, length: Some(length) } = datum.kind()
            && length > MAX_WHOLE
        {
            let offset = touch.address.saturating_sub(datum.address().unwrap_or(0));
            if let Some(part) =
                datum.parts(view, offset / datum.types.size(element).max(1), 1).pop()
            {
                (name, datum) = (format!("{} = ", part.name), part.datum);
            }
        }
        let mut old = datum.read(view, u64::MAX).unwrap_or_default();
        for touch in touches.iter().rev().filter(|other| other.is_write && other.id == touch.id) {
            old.overlay(
                touch.address.wrapping_sub(datum.address().unwrap_or(0)) as i64,
                &touch.old,
            );
        }
        let text = |datum: &TypedValue| {
            name.clone()
                + &datum.text(view, Format::Natural).unwrap_or_else(|error| format!("<{error}>"))
        };
        (text(&TypedValue { home: Residence::Held(old), ..datum.clone() }), text(&datum))
    }

    pub(super) fn stop_for_watch(
        &mut self,
        client: &mut Client,
        WatchHit { work_item, id, old, new }: WatchHit,
    ) -> Option<Reason> {
        let breakpoint = Box::new(client.hit(id)?);
        self.look_at(client, work_item);
        Some(Reason::Watch { breakpoint, old, new })
    }
}
