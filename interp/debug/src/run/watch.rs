//! Watchpoints: which bytes an expression names, and what to say when they are touched.

use std::ops::Range;
use std::sync::{Arc, Weak};

use oclemu_frontend::Expression;
use oclemu_interp::Storage;
use oclemu_ir::{AddressSpace, FunctionId, Type};

use super::traps::{Audience, compile_condition, holds};
use super::{Phase, Run};
use crate::client::Client;
use crate::code::probe::Tripwire;
use crate::code::{Role, SpotId};
use crate::machine::{Area, Sensors, Touch, View};
use crate::protocol::{
    Access, Binding, Context, Error, Event, Format, Reason, Result, Spec, Trigger,
};
use crate::space::Seat;
use crate::value::{Datum, Home};

/// Longer arrays are reported by the element that was touched.
const MAX_WHOLE: u64 = 16;

#[derive(Clone)]
pub(crate) struct Watched {
    datum: Datum,
    pub(super) owner: Owner,
    /// In the scope where the watchpoint was set.
    condition: Option<(SpotId, Arc<Expression>)>,
    scope: Option<SpotId>,
}

#[derive(Clone)]
pub(super) enum Owner {
    /// Bytes of a buffer, which several arguments may reach.
    Launch(Weak<Storage>, Range<usize>),
    Group(u64),
    Item(Seat, Option<FunctionId>),
}

/// A watchpoint that one work-item has set off.
#[derive(Clone)]
pub(super) struct Alarm {
    pub seat: Seat,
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
            Owner::Group(group) | Owner::Item(Seat { group, .. }, _) => Some(group),
        }
    }
}

impl Run {
    /// The memory that an expression names.
    pub(super) fn locate(&self, context: Context, text: &str) -> Result<Watched> {
        let (view, spot) = self.scene(context)?;
        let datum = self.datum(&view, spot, text)?;
        let not_memory =
            || format!("{text} is not in memory. Give a variable, a member or an element.");
        let address = datum.address().filter(|_| datum.size() > 0).ok_or_else(not_memory)?;
        datum.text(&view, Format::Natural)?;
        let region = view.region(address).ok_or_else(not_memory)?;
        let seat = Seat { group: view.group.index, lane: view.lane };
        let owner = match (self.machine.backing(address), region.space) {
            (Some((storage, at)), _) => {
                Owner::Launch(Arc::downgrade(&storage), at..at + datum.size() as usize)
            }
            _ if view.group.is_stand_in => {
                return Err(Error(format!(
                    "{text} belongs to a work-item or a group. Stop in the kernel first."
                )));
            }
            (None, AddressSpace::Local) => Owner::Group(seat.group),
            (None, _) => Owner::Item(seat, region.function),
        };
        Ok(Watched { datum, owner, condition: None, scope: Some(spot) })
    }

    /// Puts a watchpoint in force, or changes its condition.
    pub fn watch(&mut self, id: u32, spec: &Spec) -> Result<()> {
        let Trigger::Watch { expression, frame, .. } = &spec.trigger else { return Ok(()) };
        let mut watched = match self.traps.watched.iter().find(|watched| watched.0 == id) {
            Some((_, known)) => known.clone(),
            None => self.locate(Context { item: None, frame: *frame }, expression)?,
        };
        let scope = watched.scope.unwrap_or(self.code().first(self.code().original.entry));
        let condition =
            spec.condition.as_ref().map(|text| compile_condition(self.code(), scope, text));
        watched.condition = condition.transpose()?.map(|condition| (scope, Arc::new(condition)));
        self.traps.watched.retain(|watched| watched.0 != id);
        self.traps.watched.push((id, watched));
        Ok(())
    }

    /// Before the kernel starts, binds the watchpoints that wait for it.
    pub(super) fn arm_watches(&mut self, client: &mut Client) {
        self.traps.watched.retain(|(id, _)| client.breakpoint(*id).is_ok());
        if self.phase != Phase::Before {
            return;
        }
        for index in 0..client.settings.breakpoints.len() {
            let breakpoint = &mut client.settings.breakpoints[index];
            let is_gdbs = matches!(breakpoint.binding, Binding::InHost(_));
            if is_gdbs || !matches!(breakpoint.spec.trigger, Trigger::Watch { .. }) {
                continue;
            }
            let binding = match self.watch(breakpoint.id, &breakpoint.spec) {
                Err(error)
                    if !self.traps.watched.iter().any(|watched| watched.0 == breakpoint.id) =>
                {
                    Binding::Pending(format!(
                        "in kernel {}: {}",
                        self.name(),
                        error.0.trim_end_matches('.')
                    ))
                }
                _ => Binding::Armed,
            };
            if std::mem::replace(&mut breakpoint.binding, binding) != breakpoint.binding {
                let event = Event::BreakpointChanged(Box::new(breakpoint.clone()));
                client.event(event);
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
        let lane = if let Owner::Item(seat, _) = watched.owner { Some(seat.lane) } else { None };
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
        self.traps.watched.iter().filter_map(move |(id, watched)| {
            let spec = &client.enabled().find(|breakpoint| breakpoint.id == *id)?.spec;
            let Trigger::Watch { access, .. } = spec.trigger else { return None };
            spec.launch
                .is_none_or(|number| number == self.number)
                .then_some((*id, watched, access, spec))
        })
    }

    pub(super) fn watch_tripwires(&self, client: &Client) -> Vec<Tripwire> {
        let shared = self.watches(client).filter(|(_, watched, ..)| watched.group().is_none());
        let areas = shared.map(|(_, watched, access, _)| (self.addresses(watched), access));
        areas
            .filter(|area| !area.0.is_empty())
            .map(|(addresses, access)| Tripwire::Memory { addresses, access })
            .collect()
    }

    pub(super) fn watched_groups(&self, client: &Client) -> Vec<u64> {
        self.watches(client).filter_map(|(_, watched, ..)| watched.group()).collect()
    }

    pub(super) fn sense_watches(&self, client: &Client, index: u64, sensors: &mut Sensors) {
        for (id, watched, access, _) in self.watches(client) {
            sensors.areas.extend(self.areas(id, watched, access, index));
            // A variable of a called function ends with its call.
            if let Owner::Item(seat, Some(function)) = watched.owner
                && seat.group == index
                && function != self.code().original.entry
            {
                let spots = (0..).map(SpotId).zip(&self.code().spots);
                sensors.spots.extend(
                    spots
                        .filter(|(_, spot)| matches!(spot.role, Role::AfterCall(_)))
                        .map(|(id, _)| id),
                );
            }
        }
    }

    /// A watchpoint whose variable's function has just returned.
    pub(super) fn expired_watch(&self, client: &Client) -> Option<(Seat, u32)> {
        let group = self.timeline.current().filter(|_| !self.traps.watched.is_empty())?;
        self.watches(client).find_map(|(id, watched, ..)| {
            let Owner::Item(seat, Some(function)) = watched.owner else { return None };
            group
                .statement()
                .filter(|_| seat.group == group.index && group.is_active(seat.lane))?;
            let is_live = self
                .view_of(seat)?
                .stack()
                .iter()
                .any(|level| self.code()[level.spot].function == function);
            (!is_live).then_some((seat, id))
        })
    }

    /// What the touches of the last step set off: each read, and the last write if it changed
    /// something.
    pub(super) fn alarms(&self, client: &Client, touches: &[Touch]) -> Vec<Alarm> {
        let Some(group) = self.timeline.current().filter(|_| !touches.is_empty()) else {
            return Vec::new();
        };
        let mut alarms = Vec::new();
        for (id, watched, access, spec) in self.watches(client) {
            let audience = self.audience(client, spec);
            let mut own: Vec<_> = touches.iter().filter(|touch| touch.id == id).collect();
            let alarm = |touch: &&Touch| {
                let view = View { machine: &self.machine, group, lane: touch.lane };
                let seat = Seat { group: group.index, lane: touch.lane };
                let passes =
                    |(spot, condition): &(SpotId, Arc<Expression>)| holds(&view, *spot, condition);
                let (old, new) = self.change(&view, watched, touches, touch);
                let old = Some(old).filter(|old| touch.is_write && *old != new);
                let matters = old.is_some() || access != Access::Write;
                (matters && audience.includes(seat) && watched.condition.iter().all(passes))
                    .then_some(Alarm { seat, id, old, new })
            };
            // Of several lanes that write the same bytes, the last one's value stays.
            own.retain(|touch| {
                let is_later = |other: &Touch| {
                    other.id == id
                        && other.is_write
                        && other.address == touch.address
                        && other.lane > touch.lane
                };
                !touch.is_write || audience != Audience::Everyone || !touches.iter().any(is_later)
            });
            alarms.extend(own.iter().filter_map(alarm));
        }
        alarms.sort_by_key(|alarm| alarm.seat.lane);
        alarms.dedup_by_key(|alarm| (alarm.seat, alarm.id));
        alarms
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
        let mut datum = Datum {
            home: Home::At(start.map_or(touch.address, |range| range.start)),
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
        let text = |datum: &Datum| {
            name.clone()
                + &datum.text(view, Format::Natural).unwrap_or_else(|error| format!("<{error}>"))
        };
        (text(&Datum { home: Home::Held(old), ..datum.clone() }), text(&datum))
    }

    pub(super) fn sound(
        &mut self,
        client: &mut Client,
        Alarm { seat, id, old, new }: Alarm,
    ) -> Option<Reason> {
        let breakpoint = Box::new(client.hit(id)?);
        self.look_at(client, seat);
        Some(Reason::Watch { breakpoint, old, new })
    }
}
