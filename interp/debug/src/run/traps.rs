//! The breakpoints, as they lie in one kernel: at which spots, for whom, and with what code.

use oclemu_frontend::Expression;
use rustc_hash::FxHashMap;

use super::Run;
use super::watch::Watched;
use crate::catalog::{self, Catalog, Found};
use crate::client::Client;
use crate::code::probe::{Tripwire, condition_text};
use crate::code::{Code, Role, SpotId, changes_memory};
use crate::machine::{Sensors, View};
use crate::protocol::{
    Binding, Breakpoint, Channel, Id, Location, Reason, Result, Spec, Trigger, Who,
};
use crate::space::Seat;
use crate::value::{Message, evaluate};

#[derive(Default)]
pub(crate) struct Traps {
    code: Vec<Trap>,
    /// By their breakpoints' numbers. Those on buffers pass from launch to launch.
    pub watched: Vec<(u32, Watched)>,
}

pub(super) struct Trap {
    pub id: u32,
    spec: Spec,
    spots: FxHashMap<SpotId, Compiled>,
    /// Whether it has been hit in this launch.
    is_hit: bool,
    /// A work-item that got there, and that the breakpoint is not for.
    witness: Option<Id>,
}

impl Trap {
    fn is_plain(&self) -> bool {
        self.spec.who == Who::Default && self.spec.condition.is_none()
    }
}

struct Compiled {
    condition: Option<Result<Expression>>,
    message: Option<Result<Message>>,
}

/// The work-items that a breakpoint is for, in this launch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Audience {
    Everyone,
    Item(Seat),
    Group(u64),
    Nobody,
}

impl Audience {
    pub fn includes(self, seat: Seat) -> bool {
        self == Self::Everyone || self == Self::Item(seat) || self == Self::Group(seat.group)
    }

    pub fn group(self) -> Option<u64> {
        match self {
            Self::Item(Seat { group, .. }) | Self::Group(group) => Some(group),
            Self::Everyone | Self::Nobody => None,
        }
    }
}

/// The spots of a location in one kernel.
pub(crate) fn spots(
    code: &Code,
    catalog: &Catalog,
    location: &Location,
    column: Option<u32>,
) -> Result<Vec<SpotId>> {
    let found = catalog.find(location, column, Some(&code.original))?;
    let line = |span| code.original.sources.line(span);
    let is_at = |id: SpotId, found: &Found| {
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
    let all = (0..code.spots.len()).map(SpotId::new);
    Ok(all.filter(|&id| found.iter().any(|found| is_at(id, found))).collect())
}

impl Compiled {
    fn new(code: &Code, spot: SpotId, spec: &Spec) -> Self {
        let condition = spec.condition.as_ref().map(|text| compile_condition(code, spot, text));
        Self { condition, message: spec.log.as_ref().map(|log| Message::compile(code, spot, log)) }
    }
}

pub(super) fn compile_condition(code: &Code, spot: SpotId, text: &str) -> Result<Expression> {
    // Compiled as written first, so that an error speaks of the user's own text.
    if changes_memory(code, &code.compile(spot, text)?) {
        return Err("A condition must not change anything. Did you mean == for =?".into());
    }
    code.compile(spot, &condition_text(text))
}

/// A condition that reads something unset, or outside its buffer, does not hold.
pub(super) fn holds(view: &View, spot: SpotId, condition: &Expression) -> bool {
    let evaluated = evaluate(view, view.machine.code[spot].function, condition);
    evaluated.and_then(|evaluated| evaluated.datum.integer(view)) == Ok(Some(1))
}

impl Run {
    /// Fails if a breakpoint lies in this kernel, and its condition or message compiles nowhere.
    pub fn vet(&self, catalog: &Catalog, spec: &Spec) -> Result<()> {
        let Trigger::Code(location) = &spec.trigger else { return Ok(()) };
        let check = |spot| {
            let Compiled { condition, message } = Compiled::new(self.code(), spot, spec);
            condition.transpose().and(message.transpose()).map(drop)
        };
        let spots = spots(self.code(), catalog, location, spec.column).unwrap_or_default();
        spots.into_iter().map(check).reduce(Result::or).unwrap_or(Ok(()))
    }

    /// Places the breakpoints anew, after any change to them.
    pub fn arm(&mut self, client: &mut Client, catalog: &Catalog) {
        let mut old = std::mem::take(&mut self.traps.code);
        for Breakpoint { id, spec, .. } in client.enabled() {
            let Trigger::Code(location) = &spec.trigger else { continue };
            let spec = Spec { ignore: 0, ..spec.clone() };
            let known = old.iter().position(|trap| trap.id == *id && trap.spec == spec);
            let trap = known.map(|index| old.swap_remove(index)).unwrap_or_else(|| {
                let spots = spots(self.code(), catalog, location, spec.column)
                    .unwrap_or_default()
                    .into_iter();
                let spots =
                    spots.map(|spot| (spot, Compiled::new(self.code(), spot, &spec))).collect();
                Trap { id: *id, spec, spots, is_hit: false, witness: None }
            });
            if !trap.spots.is_empty()
                && trap.spec.launch.is_none_or(|number| self.is_launch(number, &trap.spec))
            {
                self.traps.code.push(trap);
            }
        }
        self.arm_watches(client);
    }

    pub(super) fn audience(&self, client: &Client, spec: &Spec) -> Audience {
        let is_plain = spec.condition.is_none() && matches!(spec.trigger, Trigger::Code(_));
        match spec.who {
            Who::Default => {
                self.chosen(client).filter(|_| is_plain).map_or(Audience::Everyone, Audience::Item)
            }
            Who::Item(id) => self.seat(id).map_or(Audience::Nobody, Audience::Item),
            Who::Group(id) => self.space().group(id).map_or(Audience::Nobody, Audience::Group),
        }
    }

    /// Chooses the work-item that the user named, or else the last one, if this launch has it.
    pub fn keep_choice(&self, client: &mut Client) {
        let preferred = client.settings.preferred;
        client.settings.chosen = self.chosen(client).map(|seat| self.space().id(seat));
        let matters = client.settings.stop_at_entry || self.traps.code.iter().any(Trap::is_plain);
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
            let (view, spot) = self.scene(Default::default())?;
            Ok(holds(&view, spot, &compile_condition(self.code(), spot, text)?))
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
        self.traps
            .code
            .iter()
            .filter_map(|trap| self.audience(client, &trap.spec).group())
            .collect()
    }

    /// Whether it would help the user to know who else gets to a breakpoint.
    fn wants_witness(&self, client: &Client, trap: &Trap) -> bool {
        let is_open = !trap.is_hit && trap.witness.is_none() && trap.spec.condition.is_none();
        is_open && self.audience(client, &trap.spec) != Audience::Everyone
    }

    /// What a survey must look for. Witnesses matter only when going forwards.
    pub(super) fn tripwires(&self, client: &Client, forwards: bool) -> Vec<Tripwire> {
        let is_needed = |trap: &&Trap| match self.audience(client, &trap.spec) {
            Audience::Everyone => forwards || trap.spec.log.is_none(),
            _ => forwards && self.wants_witness(client, trap),
        };
        let tripwire = |trap: &Trap| {
            let mut spots: Vec<_> = trap.spots.keys().copied().collect();
            spots.sort();
            Tripwire::Spot { spots, condition: trap.spec.condition.clone() }
        };
        self.traps
            .code
            .iter()
            .filter(is_needed)
            .map(tripwire)
            .chain(self.watch_tripwires(client))
            .collect()
    }

    /// What must pause the current group.
    pub(super) fn sensors(&self, client: &Client) -> Sensors {
        let mut sensors = Sensors { findings: true, ..Sensors::default() };
        let Some(group) = self.timeline.current() else { return sensors };
        for trap in &self.traps.code {
            let audience = self.audience(client, &trap.spec);
            if audience == Audience::Everyone
                || audience.group() == Some(group.index)
                || self.wants_witness(client, trap)
            {
                sensors.spots.extend(trap.spots.keys());
            }
        }
        self.sense_watches(client, group.index, &mut sensors);
        sensors
    }

    /// The spot of the `Statement` that the current group has just run, and the work-items there.
    fn arrivals(&self) -> Option<(SpotId, Vec<Seat>)> {
        let group = self.timeline.current()?;
        let spot = group.statement()?;
        self.traps.code.iter().find(|trap| trap.spots.contains_key(&spot))?;
        Some((spot, group.active().map(|lane| Seat { group: group.index, lane }).collect()))
    }

    /// Each work-item at the present tick, in order, with each breakpoint that applies to it.
    pub(super) fn hits(
        &self,
        client: &Client,
        logs: bool,
    ) -> impl Iterator<Item = (Seat, u32)> + use<'_> {
        let (spot, seats) = self.arrivals().unwrap_or_default();
        let here = |trap: &&Trap| trap.spec.log.is_some() == logs && trap.spots.contains_key(&spot);
        let traps: Vec<_> = self
            .traps
            .code
            .iter()
            .filter(here)
            .map(|trap| (trap, self.audience(client, &trap.spec)))
            .collect();
        let reported = self.timeline.current().map(|group| &group.reported).filter(|_| !logs);
        let seats = seats
            .into_iter()
            .filter(move |seat| reported.is_none_or(|lanes| !lanes.contains(&seat.lane)));
        seats.flat_map(move |seat| {
            let applies = |(trap, audience): &&(&Trap, Audience)| {
                audience.includes(seat)
                    && match (&trap.spots[&spot].condition, self.view_of(seat)) {
                        (Some(Ok(condition)), Some(view)) => holds(&view, spot, condition),
                        _ => true,
                    }
            };
            traps.iter().filter(applies).map(|(trap, _)| (seat, trap.id)).collect::<Vec<_>>()
        })
    }

    /// Prints the messages of the present tick, and notes who has got where.
    pub(super) fn log_arrivals(&mut self, client: &mut Client) {
        let Some((spot, seats)) = self.arrivals() else { return };
        for (seat, id) in self.hits(client, true).collect::<Vec<_>>() {
            if self.count_hit(client, id).is_some() {
                self.log(client, id, seat, spot);
            }
        }
        let space = self.space();
        for index in 0..self.traps.code.len() {
            let audience = self.audience(client, &self.traps.code[index].spec);
            let trap = &mut self.traps.code[index];
            if trap.spots.contains_key(&spot) && trap.witness.is_none() {
                trap.witness = seats
                    .iter()
                    .find(|&&seat| !audience.includes(seat))
                    .map(|&seat| space.id(seat));
            }
        }
    }

    fn compiled(&self, id: u32, spot: SpotId) -> Option<&Compiled> {
        self.traps.code.iter().find(|trap| trap.id == id)?.spots.get(&spot)
    }

    fn log(&mut self, client: &Client, id: u32, seat: Seat, spot: SpotId) {
        self.flush(client);
        let Some((Compiled { message: Some(message), condition }, view)) =
            self.compiled(id, spot).zip(self.view_of(seat))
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
            catalog::place(&self.code().original.sources, self.code()[spot].span),
        );
    }

    fn count_hit(&mut self, client: &mut Client, id: u32) -> Option<Breakpoint> {
        self.traps.code.iter_mut().filter(|trap| trap.id == id).for_each(|trap| trap.is_hit = true);
        client.hit(id)
    }

    /// Counts the hits of one work-item at the present tick, and stops for the first that acts.
    pub(super) fn take_hits(
        &mut self,
        client: &mut Client,
        seat: Seat,
        ids: &[u32],
    ) -> Option<Reason> {
        self.timeline.current_mut()?.reported.push(seat.lane);
        let spot = self.timeline.current()?.statement()?;
        // The first to arrive is chosen, even if its hit is ignored.
        let is_plain = |trap: &Trap| ids.contains(&trap.id) && trap.is_plain();
        if self.chosen(client).is_none() && self.traps.code.iter().any(is_plain) {
            client.settings.chosen = Some(self.space().id(seat));
        }
        let acting: Vec<_> = ids.iter().filter_map(|&id| self.count_hit(client, id)).collect();
        for Breakpoint { id, .. } in &acting {
            if let Some(Compiled { condition: Some(Err(error)), .. }) = self.compiled(*id, spot) {
                client.notice(format_args!(
                    "Error in testing condition for breakpoint {id}:\n{error}"
                ));
            }
        }
        self.traps.code.retain(|trap| client.breakpoint(trap.id).is_ok());
        let first = acting.first()?;
        self.look_at(client, seat);
        Some(Reason::Breakpoint { id: first.id, temporary: first.spec.temporary })
    }

    /// At the end of the launch, notes why each breakpoint in it was not hit.
    pub(super) fn explain_misses(&self, client: &mut Client) {
        for trap in self.traps.code.iter().filter(|trap| !trap.is_hit) {
            let who = match (trap.spec.who, self.audience(client, &trap.spec)) {
                (Who::Item(id), Audience::Nobody) => format!("the launch has no work-item {id}"),
                (Who::Group(id), Audience::Nobody) => format!("the launch has no group {id}"),
                (Who::Group(id), _) => format!("no work-item of group {id} reached it"),
                (_, Audience::Item(seat)) => {
                    format!("work-item {} never reached it", self.space().id(seat))
                }
                _ => "no work-item reached it".into(),
            };
            let reason = match (&trap.spec.condition, trap.witness) {
                (Some(_), _) if who.ends_with("it") => format!("{who} with its condition true"),
                (None, Some(witness))
                    if self
                        .seat(witness)
                        .is_ok_and(|seat| self.audience(client, &trap.spec).includes(seat)) =>
                {
                    format!("work-item {witness} passed it while another was the chosen one")
                }
                (None, Some(witness)) => format!("{who}, but work-item {witness} did"),
                _ => who,
            };
            if let Ok(breakpoint @ Breakpoint { binding: Binding::Bound { .. }, .. }) =
                client.breakpoint(trap.id)
            {
                let says_more = breakpoint.missed.is_none() || trap.witness.is_some();
                if breakpoint.hits == 0 && says_more {
                    breakpoint.missed = Some(reason);
                } else if breakpoint.hits > 0
                    && trap.witness.is_some()
                    && trap.spec.who == Who::Default
                {
                    client.notice(format_args!(
                        "[In launch {}, breakpoint {} was not hit: {reason}]",
                        self.number, trap.id
                    ));
                }
            }
        }
    }
}
