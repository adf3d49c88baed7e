//! Starts and reads the log that [`oclemu_ir::enqueue`] describes.

use std::array::from_fn;
use std::sync::Arc;
use std::time::Duration;

use oclemu_ir::Type;
use oclemu_ir::enqueue::{self, Action, Site};

use crate::{Launch, LaunchError, NdRange, Options, Storage};

/// What kernels learn of the device and its queues.
#[derive(Clone)]
pub struct DeviceQueues {
    /// What `get_default_queue` gives.
    default: u64,
    max_group_size: u64,
    local_bytes: u64,
    /// Set for a launch that a [`Family`](super::Family) has made ready.
    pub(crate) log: Option<Arc<Storage>>,
}

impl DeviceQueues {
    /// The most bytes that the calls of one launch may take.
    pub const CAPACITY: u64 = 16 << 20;
    /// The most events that are sure to work when held at once.
    pub const MAX_EVENTS: u32 = 1 << 16;
    /// The queue that there is when no host has made any.
    pub const SOLE: u64 = 1;

    /// A queue is any number but zero.
    pub fn new(default: Option<u64>, max_group_size: u64, local_bytes: u64) -> Self {
        Self { default: default.unwrap_or(0), max_group_size, local_bytes, log: None }
    }
}

impl Default for DeviceQueues {
    fn default() -> Self {
        Self::new(Some(Self::SOLE), NdRange::MAX_GROUP_SIZE, u32::MAX.into())
    }
}

/// Where a call was made.
#[derive(Clone, Copy)]
pub(super) struct Caller {
    pub site: usize,
    pub work_item: [u64; 3],
}

pub(super) struct Record {
    pub caller: Caller,
    /// The event that the call gave, if it gave one.
    pub event: u64,
    pub call: Call,
}

pub(super) enum Call {
    /// An enqueue that gave this status.
    Failed(i32),
    /// A marker has no child.
    Command {
        child: Option<Child>,
        wait_list: Vec<u64>,
        has_event: bool,
    },
    CreateUserEvent,
    Retain(u64),
    Release(u64),
    SetStatus(u64, i32),
    CaptureTimes(u64, u64),
}

pub(super) struct Child {
    pub range: NdRange,
    pub captures: Arc<Storage>,
    pub local_sizes: Vec<u64>,
}

pub(super) struct Log(pub Arc<Storage>);

impl Log {
    /// Where the list of ended events starts, and the size of an entry.
    const ENDED: usize = (enqueue::HEADER_BYTES + DeviceQueues::CAPACITY) as usize;
    const ENDED_BYTES: usize = 24;

    pub fn new() -> Result<Self, LaunchError> {
        Storage::zeroed(Self::ENDED + Self::ENDED_BYTES * DeviceQueues::MAX_EVENTS as usize)
            .map(Self)
    }

    /// Empties it for the launch with this number.
    pub fn start(&self, number: u64, launch: &Launch, options: &Options) {
        let DeviceQueues { default, max_group_size, local_bytes, .. } = options.device_queues;
        let required = launch.kernel.module().kernel.required_sub_group_size;
        for (offset, value) in [
            (enqueue::USED, 0),
            (enqueue::CAPACITY, DeviceQueues::CAPACITY),
            (enqueue::FIRST_EVENT, (number + 1) * DeviceQueues::CAPACITY),
            (enqueue::DEFAULT_QUEUE, default),
            (enqueue::MAX_GROUP_SIZE, max_group_size),
            (enqueue::SUB_GROUP_SIZE, required.unwrap_or(options.sub_group_size).into()),
            (enqueue::LOCAL_BYTES, local_bytes),
        ] {
            self.0.write(offset as usize, &value.to_le_bytes());
        }
    }

    /// Lets the next launch read the times of these events.
    pub fn list_ended(&self, events: impl Iterator<Item = (u64, [Duration; 2])>) {
        let mut bytes = Vec::new();
        for (event, times) in events.take(DeviceQueues::MAX_EVENTS as usize) {
            bytes.extend(event.to_le_bytes().into_iter().chain(time_bytes(times)));
        }
        let count = (bytes.len() / Self::ENDED_BYTES) as u64;
        self.0.write(enqueue::ENDED_EVENTS as usize, &count.to_le_bytes());
        self.0.write(Self::ENDED, &bytes);
    }

    /// The calls that `launch` has made, in their order. `inherited` is the number of the root's
    /// parameters.
    pub fn read(
        &self,
        launch: &Launch,
        sites: &[Site],
        inherited: usize,
    ) -> Result<Vec<Record>, LaunchError> {
        let name = &launch.kernel.module().kernel.name;
        let (used, first_event) = (self.word(enqueue::USED), self.word(enqueue::FIRST_EVENT));
        if used > DeviceQueues::CAPACITY {
            return Err(LaunchError::Limit(format!(
                "the commands and events of kernel `{name}` take more than {} MB of its device \
                 queues in one launch, which is the limit",
                DeviceQueues::CAPACITY >> 20
            )));
        }
        let mut reader =
            Reader { log: self, next: enqueue::HEADER_BYTES, end: enqueue::HEADER_BYTES + used };
        let mut records = Vec::new();
        while reader.next < reader.end {
            let event = first_event.wrapping_add(reader.next - enqueue::HEADER_BYTES);
            let damaged = || {
                LaunchError::Invalid(format!("kernel `{name}` has overwritten its device queue"))
            };
            records.push(reader.record(event, sites, inherited).ok_or_else(damaged)??);
        }
        Ok(records)
    }

    fn word(&self, offset: u64) -> u64 {
        let mut bytes = [0; 8];
        self.0.read(offset as usize, &mut bytes);
        u64::from_le_bytes(bytes)
    }
}

/// As `capture_event_profiling_info` stores them.
pub(super) fn time_bytes(times: [Duration; 2]) -> Vec<u8> {
    times.map(|time| (time.as_nanos() as u64).to_le_bytes()).concat()
}

/// A kernel can forge a pointer to the log, so nothing in it is trusted.
struct Reader<'a> {
    log: &'a Log,
    next: u64,
    end: u64,
}

impl Reader<'_> {
    /// Passes some bytes, and gives their offset.
    fn take(&mut self, bytes: u64) -> Option<u64> {
        let after = self.next.checked_add(bytes).filter(|&after| after <= self.end)?;
        Some(std::mem::replace(&mut self.next, after))
    }

    fn words<const N: usize>(&mut self) -> Option<[u64; N]> {
        let start = self.take(8 * N as u64)?;
        Some(from_fn(|index| self.log.word(start + 8 * index as u64)))
    }

    fn list(&mut self, count: u64) -> Option<Vec<u64>> {
        (0..count).map(|_| self.words().map(|[word]| word)).collect()
    }

    fn record(
        &mut self,
        event: u64,
        sites: &[Site],
        inherited: usize,
    ) -> Option<Result<Record, LaunchError>> {
        let start = self.next;
        let [site, size, status, x, y, z] = self.words()?;
        let caller = Caller { site: site as usize, work_item: [x, y, z] };
        let site = sites.get(caller.site)?;
        let call = match site.action {
            _ if status != 0 => {
                self.take(size.checked_sub(self.next - start)?)?;
                Call::Failed(status as i32)
            }
            Action::Kernel | Action::Marker => {
                let [has_event, count] = self.words()?;
                let child = match site.action == Action::Kernel {
                    true => Some(self.child(site, inherited)?),
                    false => None,
                };
                let child = match child.transpose() {
                    Ok(child) => child,
                    Err(error) => return Some(Err(error)),
                };
                Call::Command { child, wait_list: self.list(count)?, has_event: has_event != 0 }
            }
            Action::CreateUserEvent => Call::CreateUserEvent,
            Action::Retain => self.words().map(|[event]| Call::Retain(event))?,
            Action::Release => self.words().map(|[event]| Call::Release(event))?,
            Action::SetStatus => {
                self.words().map(|[event, to]| Call::SetStatus(event, to as i32))?
            }
            Action::CaptureTimes => {
                self.words().map(|[event, to]| Call::CaptureTimes(event, to))?
            }
        };
        Some(Ok(Record { caller, event, call }))
    }

    fn child(&mut self, site: &Site, inherited: usize) -> Option<Result<Child, LaunchError>> {
        let module = site.block.as_ref()?;
        let (captures, locals) = module.kernel.parameters[inherited..].split_first()?;
        let Type::Pointer { to, .. } = module.types[captures.ty] else { return None };
        let [dimensions] = self.words().filter(|[it]| (1..=3).contains(it))?;
        let [offset, global, local] = [self.words()?, self.words()?, self.words()?];
        let range = NdRange { dimensions: dimensions as u32, global, local, offset };
        let (local_sizes, size) = (self.list(locals.len() as u64)?, module.types.size(to));
        let start = self.take(size.next_multiple_of(8))?;
        Some(Storage::unset(size as usize).map(|captures| {
            captures.copy_from(0, &self.log.0, start as usize, size as usize);
            Child { range, captures, local_sizes }
        }))
    }
}
