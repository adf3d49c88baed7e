//! Turns an enqueueing call into a command.

use std::sync::Arc;

use oclemu_order::Clock;
use opencl_sys::*;

use super::{Action, Command, Origin};
use crate::checks::{flushes, ordering};
use crate::event::Due;
use crate::queue::Role;
use crate::{Event, Memory, Platform, Queue, Result, exit, timeline};

/// What every enqueueing call gives, besides its action.
pub struct Submission {
    pub(crate) queue: Arc<Queue>,
    command_type: cl_command_type,
    wait_list: Vec<Arc<Event>>,
    pub(crate) is_blocking: bool,
}

impl Submission {
    pub fn new(
        queue: Arc<Queue>,
        command_type: cl_command_type,
        wait_list: Vec<Arc<Event>>,
    ) -> Result<Self> {
        queue.check_is_hosts()?;
        for event in &wait_list {
            queue.context.check_owns(&event.context, "an event of the wait list")?;
        }
        Ok(Self { queue, command_type, wait_list, is_blocking: false })
    }

    pub fn queue(&self) -> &Arc<Queue> {
        &self.queue
    }

    pub fn blocking(self, is_blocking: bool) -> Self {
        Self { is_blocking, ..self }
    }

    pub(crate) fn check_owns(&self, memory: &Memory) -> Result<()> {
        self.queue.context.check_owns(&memory.context, "the memory object")
    }

    /// A marker or a barrier: with an empty wait list, it follows every earlier command.
    pub fn synchronize(self) -> Result<Arc<Event>> {
        let is_fence = self.command_type == CL_COMMAND_BARRIER;
        let role = Role { follows_all: self.wait_list.is_empty(), is_fence };
        self.submit(role, Action::Nothing)
    }

    pub(crate) fn enqueue(self, action: Action) -> Result<Arc<Event>> {
        self.submit(Role::default(), action)
    }

    fn submit(self, role: Role, action: Action) -> Result<Arc<Event>> {
        exit::resume();
        let Self { queue, command_type, wait_list, is_blocking } = self;
        let listed = || wait_list.iter().filter_map(|event| event.origin.as_ref());
        let launch =
            if let Action::Launch(dispatch) = &action { Some(dispatch.name()) } else { None };
        let origin =
            Origin::new(flushes::enqueue(queue.number, listed()), queue.device.root(), launch);
        action.prepare(&origin, is_blocking);
        let is_inline = action.is_short(is_blocking) || Platform::get().is_followed();

        let event = Event::queued(&queue, command_type, origin.clone());
        let mut clock = ordering::command_enqueued();
        let (sequence, earlier) = queue.admit(&event, role, &mut clock);
        let command = Arc::new(Command {
            event: event.clone(),
            origin,
            queue,
            sequence,
            listed: listed().filter(|_| timeline::is_on()).cloned().collect(),
            waiting_for: 1.into(),
            clock: clock.into(),
            has_failed: false.into(),
            action: Some(action).into(),
        });
        earlier.iter().for_each(|earlier| command.wait_for(earlier, false));
        wait_list.iter().for_each(|listed| command.wait_for(listed, true));
        if command.arm() {
            event.advance(CL_SUBMITTED, &Clock::default()).into_iter().for_each(Due::call);
            if is_inline { command.run() } else { command.dispatch() }
        }
        if is_blocking {
            Event::wait_for_all(std::slice::from_ref(&event))?;
        }
        Ok(event)
    }
}
