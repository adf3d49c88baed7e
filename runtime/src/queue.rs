//! Command queues. Each has a thread that runs its commands as they become ready.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam::channel::{self, Sender};
use opencl_sys::*;
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::command::{Command, Work};
use crate::event::Due;
use crate::names::QUEUE_FLAGS;
use crate::object::{Handle, Id, Object};
use crate::{Context, Error, Event, Info, Platform, Properties, Result, ensure, error};

pub(crate) const SUPPORTED_FLAGS: cl_command_queue_properties =
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

/// As much as a process's first thread, whatever the host's default for new ones.
const STACK_SIZE: usize = 8 << 20;

pub struct Queue {
    handle: Handle,
    pub(crate) context: Arc<Context>,
    flags: AtomicU64,
    properties: Properties,
    order: Mutex<Order>,
    thread: Sender<Arc<Command>>,
    /// That of the process in which the thread runs.
    generation: u32,
}

#[derive(Default)]
struct Order {
    /// The events of the commands that have not ended, by their place in the queue.
    pending: BTreeMap<u64, Arc<Event>>,
    next: u64,
    /// The command that all later ones follow: a barrier, or the last of an in-order queue.
    fence: u64,
    /// The last such command that also follows all earlier ones.
    last_full_fence: u64,
}

type Events = SmallVec<[Arc<Event>; 1]>;

impl Order {
    /// The events whose end means that every command so far has ended.
    fn frontier(&self) -> Events {
        self.pending.range(self.last_full_fence..).map(|(_, event)| event.clone()).collect()
    }
}

/// What every enqueueing call gives, besides its work.
pub struct Submission {
    pub(crate) queue: Arc<Queue>,
    command_type: cl_command_type,
    wait_list: Vec<Arc<Event>>,
    pub(crate) is_blocking: bool,
}

/// Which thread runs a command that need not wait for any event.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Runner {
    /// The calling thread: the work is shorter than waking another, or is waited for anyway.
    Caller,
    Queue,
}

impl Object for Queue {
    const NAME: &'static str = "cl_command_queue";
    const INVALID: cl_int = CL_INVALID_COMMAND_QUEUE;

    fn handle(&self) -> &Handle {
        &self.handle
    }
}

fn check_flags(flags: cl_command_queue_properties) -> Result<()> {
    let unknown = flags & !SUPPORTED_FLAGS;
    let names = || QUEUE_FLAGS.of_bits(unknown);
    ensure!(unknown == 0, CL_INVALID_VALUE, "`properties` may not have {}", names());
    Ok(())
}

impl Queue {
    pub fn new(
        context: Arc<Context>,
        flags: cl_command_queue_properties,
        properties: Properties,
    ) -> Result<Arc<Self>> {
        check_flags(flags)?;
        crate::device::enforce(crate::Platform::get().device.check_queue(flags))?;
        let (thread, commands) = channel::unbounded::<Arc<Command>>();
        std::thread::Builder::new()
            .name("oclemu queue".into())
            .stack_size(STACK_SIZE)
            .spawn(move || {
                commands.into_iter().for_each(|command| crate::boundary::enter(|| command.run()))
            })
            .map_err(|error| error!(CL_OUT_OF_HOST_MEMORY, "cannot start a thread: {error}"))?;
        let (handle, order) = Default::default();
        let generation = crate::boundary::forks();
        Ok(Arc::new(Self {
            handle,
            context,
            flags: flags.into(),
            properties,
            order,
            thread,
            generation,
        }))
    }

    pub fn with_properties(context: Arc<Context>, properties: Properties) -> Result<Arc<Self>> {
        let flags = properties.get(CL_QUEUE_PROPERTIES).unwrap_or(0);
        if flags & CL_QUEUE_ON_DEVICE != 0 {
            return Err(
                Error::unsupported("queues on the device").with_code(CL_INVALID_QUEUE_PROPERTIES)
            );
        }
        properties.allow(&[CL_QUEUE_PROPERTIES], CL_INVALID_VALUE)?;
        Self::new(context, flags, properties)
    }

    pub fn info(&self, name: cl_command_queue_info) -> Result<Info> {
        Ok(match name {
            CL_QUEUE_CONTEXT => Info::object(Some(&self.context)),
            CL_QUEUE_DEVICE => Id::DEVICE.into(),
            CL_QUEUE_REFERENCE_COUNT => self.handle.reference_count().into(),
            CL_QUEUE_PROPERTIES => self.flags().into(),
            CL_QUEUE_PROPERTIES_ARRAY => Info::list(&self.properties.0),
            CL_QUEUE_DEVICE_DEFAULT => Info::Objects(vec![None]),
            CL_QUEUE_SIZE => {
                return Err(error!(Self::INVALID, "only a queue on the device has a size"));
            }
            _ => return Err(Error::unknown_query(name, "a command queue")),
        })
    }

    fn flags(&self) -> cl_command_queue_properties {
        self.flags.load(Relaxed)
    }

    /// Gives the flags as they were. A change of order waits for the earlier commands.
    pub fn set_flags(&self, flags: cl_command_queue_properties, enable: bool) -> Result<u64> {
        check_flags(flags)?;
        let old = self.flags();
        let new = if enable { old | flags } else { old & !flags };
        if (old ^ new) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 {
            self.finish();
        }
        Ok(self.flags.swap(new, Relaxed))
    }

    pub(crate) fn is_profiling(&self) -> bool {
        self.flags() & CL_QUEUE_PROFILING_ENABLE != 0
    }

    /// Waits for every command enqueued so far.
    pub fn finish(&self) {
        let unfinished = self.order.lock().frontier();
        // The last one first, as the others have most likely ended by then.
        for event in unfinished.iter().rev() {
            event.wait();
        }
    }

    /// Gives the command its place, and the events of the earlier commands that it must follow.
    fn admit(&self, event: &Arc<Event>, role: Role) -> (u64, Events) {
        let is_in_order = self.flags() & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
        let mut order = self.order.lock();
        let earlier = if role.follows_all {
            order.frontier()
        } else {
            order.pending.get(&order.fence).cloned().into_iter().collect()
        };
        order.next += 1;
        let sequence = order.next;
        order.pending.insert(sequence, event.clone());
        if is_in_order || role.is_fence {
            order.fence = sequence;
        }
        if is_in_order || (role.is_fence && role.follows_all) {
            order.last_full_fence = sequence;
        }
        (sequence, earlier)
    }

    pub(crate) fn send(&self, command: Arc<Command>) {
        if self.generation != crate::boundary::forks() {
            return command.run();
        }
        // The thread lasts as long as the queue.
        let _ = self.thread.send(command);
    }

    pub(crate) fn retire(&self, sequence: u64) {
        let _dropped_after_unlocking = self.order.lock().pending.remove(&sequence);
    }
}

/// How a command is ordered in an out-of-order queue.
#[derive(Clone, Copy, Default)]
struct Role {
    follows_all: bool,
    is_fence: bool,
}

impl Submission {
    pub fn new(
        queue: Arc<Queue>,
        command_type: cl_command_type,
        wait_list: Vec<Arc<Event>>,
    ) -> Result<Self> {
        for event in &wait_list {
            queue.context.check_owns(&event.context, "an event of the wait list")?;
        }
        Ok(Self { queue, command_type, wait_list, is_blocking: false })
    }

    pub fn blocking(self, is_blocking: bool) -> Self {
        Self { is_blocking, ..self }
    }

    /// A marker or a barrier: with an empty wait list, it follows every earlier command.
    pub fn synchronize(self) -> Result<Arc<Event>> {
        let is_fence = self.command_type == CL_COMMAND_BARRIER;
        let role = Role { follows_all: self.wait_list.is_empty(), is_fence };
        self.submit(role, Runner::Caller, Box::new(|| Ok(CL_COMPLETE)))
    }

    pub(crate) fn enqueue(
        self,
        runner: Runner,
        work: impl FnOnce() -> Result<cl_int> + Send + 'static,
    ) -> Result<Arc<Event>> {
        self.submit(Role::default(), runner, Box::new(work))
    }

    fn submit(self, role: Role, runner: Runner, work: Work) -> Result<Arc<Event>> {
        let queue = &self.queue;
        let event = Event::queued(queue, self.command_type);
        let (sequence, earlier) = queue.admit(&event, role);
        let command = Command::new(queue, event.clone(), sequence, work);
        earlier.iter().for_each(|earlier| command.wait_for(earlier, false));
        self.wait_list.iter().for_each(|listed| command.wait_for(listed, true));
        if command.arm() {
            event.advance(CL_SUBMITTED).into_iter().for_each(Due::call);
            let is_inline = runner == Runner::Caller || Platform::get().is_followed();
            if is_inline { command.run() } else { command.dispatch() }
        }
        if self.is_blocking {
            Event::wait_for_all(&[std::slice::from_ref(&event), &self.wait_list].concat())?;
        }
        Ok(event)
    }
}
