//! The commands and events in the device queues. Those queues are out of order, so it does not
//! matter which one a command is in.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::log::{Call, Caller, Child, Record};
use super::rivals::Recent;
use super::wording::Problem;

pub(super) type CommandId = u64;

pub(super) struct Commands {
    /// Those that are not complete.
    pending: FxHashMap<CommandId, Command>,
    next: CommandId,
    ready: VecDeque<CommandId>,
    /// Those that are held, or have not ended.
    events: FxHashMap<u64, Event>,
    /// Addresses that are due to get an event's times.
    times: Vec<(u64, [Duration; 2])>,
    has_failed: bool,
}

#[derive(Default)]
struct Command {
    origin: Option<(CommandId, Caller)>,
    /// How many ancestors it has.
    depth: usize,
    child: Option<Child>,
    event: Option<u64>,
    /// The events that it still waits for.
    awaited: usize,
    /// Its commands that are not complete, and one more until it has run.
    parts: usize,
    started: Option<Instant>,
    ending: Ending,
}

/// What the end of a command passes on.
#[derive(Clone, Copy, Default)]
struct Ending {
    has_failed: bool,
    /// The launches that it follows, and its own.
    follows: Recent,
    /// Until its run ended, and until its children's did.
    times: [Duration; 2],
}

struct Event {
    maker: Caller,
    is_user: bool,
    references: u64,
    ending: Option<Ending>,
    waiters: Vec<CommandId>,
    times_to: Vec<u64>,
}

impl Ending {
    fn include(&mut self, other: &Self) {
        self.has_failed |= other.has_failed;
        self.follows.join(other.follows);
    }
}

impl Commands {
    pub const ROOT: CommandId = 0;

    pub fn new() -> Self {
        let pending =
            [(Self::ROOT, Command { parts: 1, ..Command::default() })].into_iter().collect();
        let (ready, events, times) = Default::default();
        Self { pending, next: Self::ROOT + 1, ready, events, times, has_failed: false }
    }

    pub fn count(&self) -> usize {
        self.pending.len()
    }

    pub fn ready_count(&self) -> usize {
        self.ready.len()
    }

    /// Whether the root has ended with an error.
    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    /// Whether only its ancestors are pending beside it.
    pub fn is_alone(&self, id: CommandId) -> bool {
        self.pending.len() == self.pending[&id].depth + 1
    }

    pub fn follows(&mut self, id: CommandId) -> &mut Recent {
        &mut self.command(id).ending.follows
    }

    /// The call that enqueued it, the one that enqueued that launch, and so on.
    pub fn callers(&self, id: CommandId) -> impl Iterator<Item = Caller> {
        let origin = |id| self.pending.get(&id)?.origin;
        std::iter::successors(origin(id), move |&(parent, _)| origin(parent)).map(|(_, it)| it)
    }

    fn command(&mut self, id: CommandId) -> &mut Command {
        self.pending.get_mut(&id).expect("a command is pending until all its parts have ended")
    }

    fn held(&mut self, event: u64) -> Result<&mut Event, Problem> {
        let held = self.events.get_mut(&event).filter(|it| it.references > 0);
        held.ok_or(Problem::NoEvent { is_null: event == 0 })
    }

    /// Carries out a call that the launch of `parent` has made.
    pub fn apply(&mut self, parent: CommandId, record: Record) -> Result<(), Problem> {
        let Record { caller, event, call } = record;
        match call {
            Call::Failed(status) => return Err(Problem::Failed(status)),
            Call::Command { child, wait_list, has_event } => {
                let event = has_event.then(|| self.add_event(event, caller, false));
                return self.add(
                    parent,
                    caller,
                    Command { child, event, ..Command::default() },
                    &wait_list,
                );
            }
            Call::CreateUserEvent => _ = self.add_event(event, caller, true),
            Call::Retain(event) => self.held(event)?.references += 1,
            Call::Release(event) => {
                self.held(event)?.references -= 1;
                self.tidy(event);
            }
            Call::SetStatus(event, status) => {
                let &mut Event { is_user, maker, ending, .. } = self.held(event)?;
                if !is_user {
                    return Err(Problem::NoUserEvent(maker));
                } else if ending.is_some() {
                    return Err(Problem::SetTwice(maker));
                }
                let follows = *self.follows(parent);
                self.end_event(
                    event,
                    Ending { has_failed: status < 0, follows, ..Ending::default() },
                );
                if status > 0 {
                    return Err(Problem::NotFinal(status));
                }
            }
            Call::CaptureTimes(event, address) => {
                let held = self.held(event)?;
                if held.is_user {
                    return Err(Problem::NoTimes(held.maker));
                }
                held.times_to.push(address);
                self.tidy(event);
            }
        }
        Ok(())
    }

    fn add_event(&mut self, event: u64, maker: Caller, is_user: bool) -> u64 {
        let (ending, waiters, times_to) = Default::default();
        self.events
            .insert(event, Event { maker, is_user, references: 1, ending, waiters, times_to });
        event
    }

    /// What is no event is left out of the wait list.
    fn add(
        &mut self,
        parent: CommandId,
        caller: Caller,
        mut command: Command,
        wait_list: &[u64],
    ) -> Result<(), Problem> {
        let id = self.next;
        self.next += 1;
        let above = self.command(parent);
        above.parts += 1;
        (command.origin, command.depth, command.parts) =
            (Some((parent, caller)), above.depth + 1, 1);
        command.ending.follows = above.ending.follows;
        let mut outcome = Ok(());
        for &event in wait_list {
            match self.held(event) {
                Ok(Event { ending: Some(ending), .. }) => command.ending.include(ending),
                Ok(Event { waiters, .. }) => {
                    waiters.push(id);
                    command.awaited += 1;
                }
                Err(problem) => outcome = Err(problem),
            }
        }
        self.ready.extend((command.awaited == 0).then_some(id));
        self.pending.insert(id, command);
        outcome
    }

    /// Orders the latest ready commands by their work-item, since threads log them in any order.
    pub fn sort_ready_from(&mut self, start: usize) {
        let caller = |id: &CommandId| self.pending[id].origin.map(|(_, it)| it.work_item);
        self.ready.make_contiguous()[start..]
            .sort_by_key(|id| caller(id).map(|[x, y, z]| [z, y, x]));
    }

    fn end_event(&mut self, event: u64, ending: Ending) {
        let Some(ended) = self.events.get_mut(&event) else { return };
        ended.ending = Some(ending);
        for id in std::mem::take(&mut ended.waiters) {
            let waiter = self.command(id);
            waiter.ending.include(&ending);
            waiter.awaited -= 1;
            let is_ready = waiter.awaited == 0;
            self.ready.extend(is_ready.then_some(id));
        }
        self.tidy(event);
    }

    /// Once an event has ended, hands out its times, and forgets it unless it is held.
    fn tidy(&mut self, event: u64) {
        if let Some(Event { ending: Some(ending), times_to, references, .. }) =
            self.events.get_mut(&event)
        {
            self.times.extend(times_to.drain(..).map(|address| (address, ending.times)));
            if *references == 0 {
                self.events.remove(&event);
            }
        }
    }

    /// The events that have ended and are still held, with their times.
    pub fn ended(&self) -> impl Iterator<Item = (u64, [Duration; 2])> {
        self.events.iter().filter_map(|(&id, event)| Some((id, event.ending?.times)))
    }

    pub fn take_times(&mut self) -> Vec<(u64, [Duration; 2])> {
        std::mem::take(&mut self.times)
    }

    /// The next child that has work to do, with its site.
    pub fn next_child(&mut self) -> Option<(CommandId, usize, Child)> {
        while let Some(id) = self.ready.pop_front() {
            let command = self.command(id);
            command.started = Some(Instant::now());
            let runs =
                |child: &Child| !command.ending.has_failed && !child.range.global.contains(&0);
            match (command.child.take().filter(runs), command.origin) {
                (Some(child), Some((_, caller))) => return Some((id, caller.site, child)),
                _ => self.end_run(id),
            }
        }
        None
    }

    /// A command is complete once it has run and its own commands are complete.
    pub fn end_run(&mut self, mut id: CommandId) {
        let elapsed = |command: &Command| command.started.map_or(Duration::ZERO, |it| it.elapsed());
        let command = self.command(id);
        command.ending.times[0] = elapsed(command);
        loop {
            let command = self.command(id);
            command.parts -= 1;
            if command.parts > 0 {
                return;
            }
            command.ending.times[1] = elapsed(command);
            let (event, ending, origin) = (command.event, command.ending, command.origin);
            self.pending.remove(&id);
            event.into_iter().for_each(|event| self.end_event(event, ending));
            let Some((parent, _)) = origin else { return self.has_failed = ending.has_failed };
            self.command(parent).ending.include(&ending);
            id = parent;
        }
    }

    /// When nothing is ready: a command that will wait for ever, best one that waits for a user event.
    pub fn stuck(&self) -> Option<(Caller, Problem)> {
        let awaited = self.events.values().filter(|event| !event.waiters.is_empty());
        let event = awaited
            .min_by_key(|event| (!event.is_user, event.maker.site, event.maker.work_item))?;
        let caller = self.callers(event.waiters[0]).next()?;
        Some((caller, Problem::NeverReady { maker: event.maker, is_user: event.is_user }))
    }

    pub fn unreleased(&self) -> Vec<(Caller, Problem)> {
        let held = self.events.values().filter(|event| event.references > 0);
        held.map(|event| (event.maker, Problem::Unreleased)).collect()
    }
}
