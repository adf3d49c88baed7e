//! Command queues. Each has a thread that runs its commands as they become ready.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam::channel::{self, Receiver, Sender};
use oclemu_order::Clock;
use opencl_sys::*;
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::checks::{flushes, ordering, waits};
use crate::command::Command;
use crate::device::LogicalDevice;
use crate::names::QUEUE_FLAGS;
use crate::object::{Handle, Object};
use crate::{
    Context, Error, Event, Info, Properties, Result, boundary, device_queue, ensure, error, exit,
    timeline,
};

pub(crate) const SUPPORTED_FLAGS: cl_command_queue_properties =
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

/// As much as a process's first thread, whatever the host's default for new ones.
pub(crate) const STACK_SIZE: usize = 8 << 20;

static QUEUES: AtomicU64 = AtomicU64::new(0);

pub struct Queue {
    handle: Handle,
    /// Counts the process's queues from 1.
    pub(crate) number: u64,
    pub(crate) context: Arc<Context>,
    pub(crate) device: LogicalDevice,
    flags: AtomicU64,
    properties: Properties,
    /// Set for a queue on the device.
    pub(crate) size: Option<cl_uint>,
    order: Mutex<Sequence>,
    thread: Sender<Arc<Command>>,
    /// What that thread has yet to take.
    backlog: Receiver<Arc<Command>>,
    /// That of the process in which the thread runs.
    generation: u32,
}

#[derive(Default)]
struct Sequence {
    /// The events of the commands that have not ended, by their place in the queue.
    pending: BTreeMap<u64, Arc<Event>>,
    next: u64,
    /// The command that all later ones follow: a barrier, or the last of an in-order queue.
    fence: u64,
    /// The last command that follows all earlier ones.
    last_join: u64,
    /// The clocks of the fences that have ended, and of all commands that have.
    ended_fences: Clock,
    ended: Clock,
}

pub(crate) type Events = SmallVec<[Arc<Event>; 1]>;

impl Sequence {
    /// The events whose end means that every command so far has ended.
    fn frontier(&self) -> Events {
        self.pending.range(self.last_join..).map(|(_, event)| event.clone()).collect()
    }
}

impl Object for Queue {
    const NAME: &'static str = "cl_command_queue";
    const INVALID: cl_int = CL_INVALID_COMMAND_QUEUE;

    fn handle(&self) -> &Handle {
        &self.handle
    }

    fn on_release(&self) {
        self.flush();
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        flushes::forget(self.number);
        self.context.queues.lock().retain(|queue| queue.strong_count() > 0);
    }
}

fn check_flags(flags: cl_command_queue_properties) -> Result<()> {
    let unknown = flags & !SUPPORTED_FLAGS;
    let names = || QUEUE_FLAGS.of_bits(unknown);
    ensure!(unknown == 0, CL_INVALID_VALUE, "`properties` may not have {}", names());
    Ok(())
}

fn start_thread(
    commands: impl Iterator<Item = Arc<Command>> + Send + 'static,
) -> std::io::Result<()> {
    let builder = std::thread::Builder::new().name("oclemu queue".into()).stack_size(STACK_SIZE);
    builder.spawn(move || commands.for_each(|command| boundary::enter(|| command.run()))).map(drop)
}

impl Queue {
    pub fn new(
        context: Arc<Context>,
        device: LogicalDevice,
        flags: cl_command_queue_properties,
        properties: Properties,
    ) -> Result<Arc<Self>> {
        context.check_has(device)?;
        check_flags(flags)?;
        crate::device::enforce(crate::Platform::get().device.check_queue(flags))?;
        let (thread, commands) = channel::unbounded::<Arc<Command>>();
        start_thread(commands.clone().into_iter())
            .map_err(|error| error!(CL_OUT_OF_HOST_MEMORY, "cannot start a thread: {error}"))?;
        let queue =
            Arc::new(Self::with_thread(context, device, flags, properties, (thread, commands)));
        queue.context.queues.lock().push(Arc::downgrade(&queue));
        Ok(queue)
    }

    /// The host gives it no commands, so it needs no thread.
    pub(crate) fn on_device(
        context: Arc<Context>,
        device: LogicalDevice,
        flags: cl_command_queue_properties,
        properties: Properties,
        size: cl_uint,
    ) -> Arc<Self> {
        let mut queue = Self::with_thread(context, device, flags, properties, channel::unbounded());
        queue.size = Some(size);
        Arc::new(queue)
    }

    fn with_thread(
        context: Arc<Context>,
        device: LogicalDevice,
        flags: cl_command_queue_properties,
        properties: Properties,
        (thread, backlog): (Sender<Arc<Command>>, Receiver<Arc<Command>>),
    ) -> Self {
        let (handle, order) = Default::default();
        Self {
            handle,
            number: QUEUES.fetch_add(1, Relaxed) + 1,
            context,
            device,
            flags: flags.into(),
            properties,
            size: None,
            order,
            thread,
            backlog,
            generation: boundary::forks(),
        }
    }

    pub fn with_properties(
        context: Arc<Context>,
        device: LogicalDevice,
        properties: Properties,
    ) -> Result<Arc<Self>> {
        let flags = properties.get(CL_QUEUE_PROPERTIES).unwrap_or(0);
        if flags & CL_QUEUE_ON_DEVICE != 0 {
            return device_queue::create(context, device, flags, properties);
        }
        properties.allow(&[CL_QUEUE_PROPERTIES], CL_INVALID_VALUE)?;
        Self::new(context, device, flags, properties)
    }

    pub fn info(&self, name: cl_command_queue_info) -> Result<Info> {
        Ok(match name {
            CL_QUEUE_CONTEXT => Info::object(Some(&self.context)),
            CL_QUEUE_DEVICE => self.device.id().into(),
            CL_QUEUE_REFERENCE_COUNT => self.handle.reference_count().into(),
            CL_QUEUE_PROPERTIES => self.flags().into(),
            CL_QUEUE_PROPERTIES_ARRAY => Info::list(&self.properties.0),
            CL_QUEUE_DEVICE_DEFAULT => {
                Info::object(self.context.default_queues.of(self.device).as_ref())
            }
            CL_QUEUE_SIZE => {
                let no_size = || error!(Self::INVALID, "only a queue on the device has a size");
                self.size.ok_or_else(no_size)?.into()
            }
            _ => return Err(Error::unknown_query(name, "a command queue")),
        })
    }

    /// Fails for a queue on the device.
    pub fn check_is_hosts(&self) -> Result<()> {
        ensure!(
            self.size.is_none(),
            Self::INVALID,
            "the queue is on the device, so only kernels can use it"
        );
        Ok(())
    }

    pub(crate) fn flags(&self) -> cl_command_queue_properties {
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

    fn is_in_order(&self) -> bool {
        self.flags() & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0
    }

    /// Whether a command here could be unordered with another, given the queues that there are.
    pub(crate) fn has_rivals(&self) -> bool {
        !self.is_in_order() || self.context.queues.lock().len() > 1
    }

    /// Commands are never held back, so this matters only to the checks.
    pub fn flush(&self) {
        flushes::flush(self.number);
    }

    /// Waits for every command enqueued so far.
    pub fn finish(&self) {
        exit::resume();
        let started = timeline::now();
        flushes::check_wait(flushes::flush(self.number));
        let (unfinished, ended) = {
            let order = self.order.lock();
            (order.frontier(), order.ended.clone())
        };
        if waits::is_in_callback() || !unfinished.is_empty() || !ordering::known().includes(&ended)
        {
            waits::before_blocking();
        }
        // The last one first, as the others have most likely ended by then.
        for event in unfinished.iter().rev() {
            event.wait();
        }
        ordering::observe(&ended);
        timeline::wait_ended(started, unfinished.iter().filter_map(|event| event.origin.as_ref()));
    }

    /// Gives the command its place, and the events of the earlier commands that it must follow.
    /// Those that have ended go into its clock instead.
    pub(crate) fn admit(&self, event: &Arc<Event>, role: Role, clock: &mut Clock) -> (u64, Events) {
        let is_in_order = self.is_in_order();
        let mut order = self.order.lock();
        let earlier = if role.follows_all {
            order.frontier()
        } else {
            order.pending.get(&order.fence).cloned().into_iter().collect()
        };
        clock.join(if role.follows_all { &order.ended } else { &order.ended_fences });
        order.next += 1;
        let sequence = order.next;
        order.pending.insert(sequence, event.clone());
        if is_in_order || role.is_fence {
            order.fence = sequence;
        }
        if is_in_order || role.follows_all {
            order.last_join = sequence;
        }
        (sequence, earlier)
    }

    pub(crate) fn send(&self, command: Arc<Command>) {
        if self.generation != boundary::forks() {
            return command.run();
        }
        // The thread lasts as long as the queue.
        let _ = self.thread.send(command);
    }

    /// Has another thread run the commands that are ready, since its own is stuck in a callback.
    /// Returns whether there are any.
    pub(crate) fn relieve(&self) -> bool {
        let backlog = self.backlog.clone();
        !backlog.is_empty()
            && start_thread(std::iter::from_fn(move || backlog.try_recv().ok())).is_ok()
    }

    pub(crate) fn retire(&self, sequence: u64, clock: &Clock) {
        let mut order = self.order.lock();
        order.ended.join(clock);
        if sequence == order.fence {
            order.ended_fences.join(clock);
        }
        let event = order.pending.remove(&sequence);
        drop(order);
        drop(event);
    }
}

/// How a command is ordered in an out-of-order queue.
#[derive(Clone, Copy, Default)]
pub(crate) struct Role {
    pub follows_all: bool,
    pub is_fence: bool,
}
