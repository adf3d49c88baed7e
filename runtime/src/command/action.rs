//! What each kind of command does, and the one place that does it.

use std::sync::Arc;

use oclemu_order::Clock;
use opencl_sys::*;
use smallvec::SmallVec;

use super::{Origin, Usage};
use crate::checks::lent::Visit;
use crate::checks::{in_flight, ordering, waits};
use crate::kernel::Dispatch;
use crate::memory::{Fill, MapKey, Transfer, perform_free, shared};
use crate::{Memory, Result};

pub(crate) type HostFunction = Box<dyn Fn(&[usize]) + Send>;

pub(crate) enum Action {
    /// A marker, a barrier, a migration, or a launch of no work-items.
    Nothing,
    Transfer(Transfer),
    Fill(Fill),
    Map(Arc<Memory>, MapKey),
    Unmap(Arc<Memory>, MapKey),
    Launch(Box<Dispatch>),
    /// The function gets the address of each buffer.
    Native(Vec<Arc<Memory>>, HostFunction),
    /// Of shared virtual memory.
    Free(Vec<Arc<Memory>>),
}

pub(crate) struct Performed {
    /// The event's final one.
    pub status: cl_int,
    pub usages: Vec<Usage>,
}

impl Performed {
    pub fn success(usages: Vec<Usage>) -> Self {
        Self { status: CL_COMPLETE, usages }
    }

    pub fn failure(status: cl_int) -> Self {
        Self { status, usages: Vec::new() }
    }
}

impl Action {
    /// The memory objects that it may touch.
    pub fn memories(&self) -> SmallVec<[&Arc<Memory>; 4]> {
        match self {
            Self::Nothing => SmallVec::new(),
            Self::Transfer(it) => it.from.memory().into_iter().chain(it.to.memory()).collect(),
            Self::Fill(fill) => fill.at.memory().into_iter().collect(),
            Self::Map(memory, _) | Self::Unmap(memory, _) => [memory].into_iter().collect(),
            Self::Launch(dispatch) => dispatch.memories().collect(),
            Self::Native(memories, _) | Self::Free(memories) => memories.iter().collect(),
        }
    }

    /// Whether it touches the host's memory or runs its code. A read can hold its bytes back.
    pub fn needs_host(&self) -> bool {
        match self {
            Self::Native(..) => true,
            Self::Transfer(transfer) if transfer.from.memory().is_none() => true,
            Self::Fill(fill) if fill.at.memory().is_none() => true,
            _ => self.memories().iter().any(|memory| memory.allocation.loan.is_some()),
        }
    }

    /// Whether it is shorter than waking another thread, given that it need not wait.
    pub fn is_short(&self, is_blocking: bool) -> bool {
        /// Moving this many bytes takes about as long.
        const SHORT: usize = 64 << 10;
        match self {
            Self::Nothing | Self::Map(..) | Self::Unmap(..) | Self::Free(_) => true,
            Self::Transfer(transfer) => is_blocking || transfer.from.rows().bytes() <= SHORT,
            Self::Fill(fill) => fill.at.rows().bytes() <= SHORT,
            Self::Launch(dispatch) => dispatch.is_short && !self.needs_host(),
            Self::Native(..) => false,
        }
    }

    /// In the enqueueing call, before the command can run.
    pub fn prepare(&self, origin: &Arc<Origin>, is_blocking: bool) {
        // Hosts commonly free shared memory straight after its unmap, which no device minds.
        if !matches!(self, Self::Map(..) | Self::Unmap(..)) {
            self.memories().into_iter().for_each(|memory| shared::note_user(memory, origin));
        }
        match self {
            Self::Transfer(transfer) if !is_blocking => transfer.watch(origin),
            Self::Map(memory, key) if !is_blocking => memory.allocation.watch_mapping(*key, origin),
            _ => {}
        }
    }

    /// `clock` has the commands that it follows. An error has not yet been reported.
    pub fn perform(&self, origin: &Arc<Origin>, clock: &Clock) -> Result<Performed> {
        let memories = self.memories();
        for memory in &memories {
            memory.allocation.check_window();
            memory.allocation.note_hosts_writes();
        }
        let is_mapping = matches!(self, Self::Map(..) | Self::Unmap(..));
        let Some(visits) = Visit::begin_all(&memories, origin, is_mapping) else {
            return Ok(Performed::failure(CL_OUT_OF_RESOURCES));
        };
        let performed = match self {
            Self::Nothing => Performed::success(Vec::new()),
            Self::Transfer(transfer) => transfer.perform(origin),
            Self::Fill(fill) => fill.perform(origin),
            Self::Map(memory, key) => memory.allocation.map(memory, *key, origin),
            Self::Unmap(memory, key) => memory.allocation.unmap(*key, origin),
            Self::Launch(dispatch) => dispatch.perform(origin, &visits)?,
            Self::Free(memories) => perform_free(memories, origin),
            Self::Native(buffers, function) => {
                ordering::observe(clock);
                in_flight::stop_watching();
                let addresses: Vec<_> = buffers.iter().map(|buffer| buffer.expose()).collect();
                waits::in_callback(|| function(&addresses));
                Performed::success(buffers.iter().map(|it| it.allocation.used_unseen()).collect())
            }
        };
        visits.into_iter().for_each(|visit| visit.end(&performed.usages));
        Ok(performed)
    }
}
