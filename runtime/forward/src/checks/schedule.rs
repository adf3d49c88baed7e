//! What orders the program's commands, what it has flushed, and what it knows to have ended.
//!
//! A command takes its place when it is enqueued. What a user event orders is not known by then, so
//! the order is not checked while one is open, and starts afresh when it is set.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use oclemu_interp::Kind;
use oclemu_order::{Clock, Flushes, Order, Stamp, Ticket};
use oclemu_runtime::foreign::HostStack;

use super::memory::Bytes;
use super::{Fault, Faults, Memory, Touch, released};
use crate::driver::Handle;
use crate::objects::Objects;

/// How many transfers in flight, and how many commands with callbacks, are followed.
const MOST_FOLLOWED: usize = 64;
/// The source of a write is compared in this many stretches of this many bytes.
const SAMPLES: [usize; 2] = [16, 128];

#[derive(Default)]
pub struct Schedule {
    order: Order,
    flushes: Flushes<HostStack>,
    uploads: VecDeque<Upload>,
    /// Commands that have a callback and may not have been flushed.
    callbacks: VecDeque<(Ticket, HostStack)>,
    /// Whether the program can enqueue through an extension, which may order or flush unseen.
    pub has_unseen_commands: bool,
}

#[derive(Default)]
pub struct Queue {
    pub is_out_of_order: bool,
    /// Every command so far, and those before the last barrier.
    all: Clock,
    barrier: Clock,
}

/// A user event has no command.
#[derive(Default)]
pub struct Event {
    command: Option<(Stamp, Clock, Ticket)>,
    polls: u32,
    /// A callback may use its event after the program's last release.
    pub has_callback: bool,
}

/// A write that the program has not yet waited for.
struct Upload {
    source: Range<usize>,
    fingerprint: u64,
    stamp: Stamp,
    site: HostStack,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// With no wait list, these two follow every earlier command of their queue.
    Marker,
    Barrier,
    /// With the mapped pointer.
    Map(usize),
    Unmap(Handle, usize),
}

/// The program's own memory in a command.
pub enum HostUse {
    None,
    Source(Range<usize>),
    Target(Range<usize>),
}

/// A command that the driver has taken.
pub struct Command<'a> {
    pub what: Arc<str>,
    pub queue: Handle,
    pub waits: &'a [Handle],
    pub event: Option<Handle>,
    pub role: Role,
    pub is_blocking: bool,
    pub touches: &'a [Touch],
    pub host: HostUse,
}

/// A hash of samples of the program's memory. Nothing if it has been given back to the system.
fn fingerprint(addresses: &Range<usize>) -> Option<u64> {
    let [count, length] = SAMPLES;
    let step = addresses.len().div_ceil(count).max(length);
    let sample = |start: usize| {
        // SAFETY: the addresses are mapped, and the program has lent them for reading.
        let bytes = unsafe {
            std::slice::from_raw_parts(
                Handle(start).raw().cast::<u8>(),
                length.min(addresses.end - start),
            )
        };
        rustc_hash::FxBuildHasher.hash_one((start, bytes))
    };
    crate::system::is_mapped(addresses.clone())
        .then(|| addresses.clone().step_by(step).map(sample).fold(0, u64::wrapping_add))
}

fn push_bounded<T>(list: &mut VecDeque<T>, item: T) {
    list.drain(..(list.len() + 1).saturating_sub(MOST_FOLLOWED));
    list.push_back(item);
}

fn missing_flush(class: &'static str, message: &str, site: &HostStack) -> Fault {
    Fault {
        kind: Kind::MissingFlush,
        class,
        message: message.into(),
        related: vec![(site.clone(), "that command is enqueued here".into())],
        help: "call clFlush on its queue first; until then a driver need not start it",
    }
}

impl Schedule {
    pub fn flush(&mut self, queue: Handle) -> Ticket {
        self.flushes.flush(queue.0 as u64)
    }

    pub fn forget(&mut self, queue: Handle) {
        self.flushes.forget(queue.0 as u64);
    }

    /// Takes every command so far for ended, when something has ordered them in a way that is not known.
    pub fn start_afresh(&mut self) {
        self.uploads.clear();
        self.order.observe(&self.order.ended());
    }

    /// The program has learnt that these commands have ended.
    pub fn observe(&mut self, clock: &Clock, faults: &mut Faults) {
        self.order.observe(clock);
        let host = self.order.host();
        self.uploads.retain(|Upload { source, fingerprint: first, stamp, site }| {
            if host.has(*stamp) && fingerprint(source) != Some(*first) {
                let fault = Fault {
                    kind: Kind::InFlight,
                    class: "source",
                    message: "the source of a non-blocking write was changed or freed before the program waited for it".into(),
                    related: Vec::new(),
                    help: "wait for the write's event first, or make the write blocking",
                };
                faults.add_at(site.clone(), fault);
            }
            !host.has(*stamp)
        });
    }

    fn check_flushed(&self, awaited: Ticket, faults: &mut Faults) {
        if let Some((_, site)) =
            self.flushes.missing_for(awaited).filter(|_| !self.has_unseen_commands)
        {
            faults.add(missing_flush(
                "other-queue",
                "this waits for a command of another queue that has not been flushed",
                site,
            ));
        }
    }
}

impl Objects {
    /// Whether two commands could be unordered.
    pub fn may_overlap(&self) -> bool {
        self.queues
            .held()
            .enumerate()
            .any(|(index, (_, queue))| index > 0 || queue.state.is_out_of_order)
    }

    /// Checks the objects of a command, before the driver sees them.
    pub fn check_objects(
        &self,
        call: &str,
        waits: &[Handle],
        memories: impl Iterator<Item = Handle>,
        faults: &mut Faults,
    ) {
        let events = waits.iter().filter_map(|&event| self.released_event(event, call));
        let memories =
            memories.filter_map(|memory| released(&self.memories, memory, "cl_mem", call));
        events.chain(memories).for_each(|fault| faults.add(fault));
    }

    pub fn released_event(&self, event: Handle, call: &str) -> Option<Fault> {
        self.events.entry(event).filter(|it| !it.state.has_callback)?;
        released(&self.events, event, "cl_event", call)
    }

    pub fn enqueue(&mut self, command: Command, faults: &mut Faults) {
        self.mappings_made += u64::from(matches!(command.role, Role::Map(_)));
        // A queue that an extension made may be out of order.
        let Some((stamp, clock, ticket)) = self.place(&command) else {
            self.schedule.has_unseen_commands = true;
            return;
        };
        let is_order_known = self.open_events.is_empty() && !self.schedule.has_unseen_commands;
        for (memory, bytes, writes) in self.uses(&command, faults) {
            if is_order_known {
                let clocks = [&clock, self.schedule.order.settled()];
                memory.record((&command.what, bytes, writes), stamp, clocks, faults);
            }
        }
        let schedule = &mut self.schedule;
        match command.host {
            HostUse::Source(source) if is_order_known && !command.is_blocking => {
                if let Some(fingerprint) = fingerprint(&source) {
                    let upload = Upload { source, fingerprint, stamp, site: faults.site.clone() };
                    push_bounded(&mut schedule.uploads, upload);
                }
            }
            HostUse::Target(target) => schedule
                .uploads
                .retain(|it| it.source.end <= target.start || target.end <= it.source.start),
            _ => {}
        }
        if command.is_blocking {
            schedule.flush(command.queue);
            schedule.check_flushed(ticket, faults);
            schedule.observe(&clock, faults);
        }
        if let Some(event) = command.event {
            let state = Event { command: Some((stamp, clock, ticket)), ..Event::default() };
            self.events.insert(event, faults.site.clone(), state);
        }
    }

    /// Gives a command its place in the order, unless its queue is unknown.
    fn place(&mut self, command: &Command) -> Option<(Stamp, Clock, Ticket)> {
        let Schedule { order, flushes, .. } = &mut self.schedule;
        let queue = self.queues.get(command.queue)?;
        let (mut clock, ticket) = (order.enqueue(), flushes.enqueue(command.queue.0 as u64));
        let follows_all =
            matches!(command.role, Role::Marker | Role::Barrier) && command.waits.is_empty();
        clock.join(if queue.is_out_of_order && !follows_all { &queue.barrier } else { &queue.all });
        for &event in command.waits {
            match self.events.entry(event).map(|it| (&it.state.command, &it.made_at)) {
                Some((Some((_, earlier, awaited)), site)) => {
                    clock.join(earlier);
                    flushes.depend(ticket, *awaited, || site.clone());
                }
                Some((None, _)) => {}
                None => clock.join(&order.ended()),
            }
        }
        let stamp = order.end(&mut clock);
        queue.all.join(&clock);
        if command.role == Role::Barrier {
            queue.barrier = clock.clone();
        }
        Some((stamp, clock, ticket))
    }

    /// The bytes that a command uses, and whether it writes them. It also opens, closes and checks
    /// the mappings there.
    fn uses(&self, command: &Command, faults: &mut Faults) -> Vec<(&Memory, Bytes, bool)> {
        let memory_of = |handle| self.memories.entry(handle).map(|it| &it.state);
        let mut uses = Vec::new();
        for touch in command.touches {
            let Some(memory) = memory_of(touch.memory) else { continue };
            let Some(bytes) = memory.bytes_of(&touch.region) else { continue };
            match command.role {
                Role::Map(pointer) => memory.map(pointer, touch, &faults.site),
                _ => {
                    memory.check_mappings(|| command.what.to_string(), &bytes, touch.writes, faults)
                }
            }
            uses.push((memory, bytes, touch.writes));
        }
        if let Role::Unmap(memory, pointer) = command.role
            && let Some(memory) = memory_of(memory)
        {
            uses.extend(memory.unmap(pointer).map(|bytes| (memory, bytes, true)));
        }
        uses
    }

    /// Comes before `clFinish`. Gives the commands that it waits for.
    pub fn before_finish(&mut self, queue: Handle, faults: &mut Faults) -> Clock {
        let last = self.schedule.flush(queue);
        self.schedule.check_flushed(last, faults);
        self.queues.get(queue).map(|queue| queue.all.clone()).unwrap_or_default()
    }

    /// Comes before `clWaitForEvents`. Gives the commands that it waits for.
    pub fn before_wait(&mut self, events: &[Handle], faults: &mut Faults) -> Clock {
        self.check_objects("clWaitForEvents", events, std::iter::empty(), faults);
        let (schedule, mut all) = (&mut self.schedule, Clock::default());
        let commands =
            || events.iter().filter_map(|&it| self.events.entry(it)?.state.command.as_ref());
        commands().for_each(|(.., ticket)| _ = schedule.flushes.flush(ticket.queue));
        for (_, clock, ticket) in commands() {
            schedule.check_flushed(*ticket, faults);
            all.join(clock);
        }
        schedule.callbacks.retain(|(ticket, _)| !schedule.flushes.is_flushed(*ticket));
        let awaits_user = events.iter().any(|event| self.open_events.contains(event));
        if let Some((_, site)) = schedule.callbacks.front().filter(|_| awaits_user) {
            let message =
                "this waits for a user event, while a command with a callback has not been flushed";
            faults.add(missing_flush("callback", message, site));
        }
        all
    }

    /// Gives the commands that have ended once the callback is called with a final status.
    pub fn set_callback(&mut self, handle: Handle) -> Clock {
        let Some(event) = self.events.get(handle) else { return self.schedule.order.ended() };
        event.has_callback = true;
        let Some((_, clock, ticket)) = event.command.clone() else { return Clock::default() };
        let site = self.events.entry(handle).map(|it| it.made_at.clone()).unwrap_or_default();
        push_bounded(&mut self.schedule.callbacks, (ticket, site));
        clock
    }

    /// The program has asked for a command's status.
    pub fn poll(&mut self, handle: Handle, has_ended: bool, faults: &mut Faults) {
        let Some(event) = self.events.get(handle) else { return };
        let Some((_, clock, ticket)) = event.command.clone() else { return };
        event.polls = event.polls.saturating_add(1);
        // One look is no loop.
        if has_ended {
            self.schedule.observe(&clock, faults);
        } else if event.polls > 2 && !self.schedule.flushes.is_flushed(ticket) {
            let site = self.events.entry(handle).map(|it| it.made_at.clone()).unwrap_or_default();
            faults.add(missing_flush(
                "polling",
                "this polls a command that has not been flushed",
                &site,
            ));
        }
    }

    /// The program has asked when a command ran.
    pub fn profile(&mut self, handle: Handle, was_answered: bool, faults: &mut Faults) {
        let Some(event) = self.events.entry(handle) else { return };
        let Some((stamp, clock, _)) = &event.state.command else { return };
        if !self.schedule.order.host().has(*stamp) && !self.schedule.has_unseen_commands {
            faults.add(Fault {
                kind: Kind::EarlyProfiling,
                class: "times",
                message: "this asks for a command's times before the program has waited for it"
                    .into(),
                related: vec![(event.made_at.clone(), "that command is enqueued here".into())],
                help: "wait for its event first; until it has ended, the query fails",
            });
        }
        if was_answered {
            self.schedule.observe(clock, faults);
        }
    }
}
