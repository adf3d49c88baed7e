//! Follows the host's memory from a non-blocking transfer until the host knows that it has ended.
//!
//! For that long the memory is the device's. A copy of it shows whether the host has changed it. The
//! result of a read or a map is held back until then, so that no program is right by luck.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use oclemu_interp::Kind;
use oclemu_order::Clock;
use parking_lot::Mutex;

use super::watch::Watch;
use super::{Fault, is_on};
use crate::command::Origin;
use crate::exit;
use crate::memory::{Allocation, HostBlock, MapKey};

/// Each command that touches the host's memory goes over them all.
const MOST_TRANSFERS: usize = 32;
const MOST_BYTES: usize = 256 << 20;
/// Only so much of the start of each is copied.
const SOURCE_COPIED: usize = 16 << 20;
const TARGET_COPIED: usize = 64 << 10;

static IN_FLIGHT: Mutex<InFlight> =
    Mutex::new(InFlight { transfers: VecDeque::new(), busy: Vec::new() });

struct InFlight {
    transfers: VecDeque<Transfer>,
    /// What running commands are reading or writing.
    busy: Vec<(HostBlock, Arc<Origin>)>,
}

struct Transfer {
    origin: Arc<Origin>,
    block: HostBlock,
    role: Role,
    /// The block's first bytes when the command was enqueued.
    before: Vec<u8>,
}

pub(crate) enum Role {
    Source,
    /// Memory of a `CL_MEM_USE_HOST_PTR` object that a launch has used.
    Lent,
    Target {
        result: Option<Vec<u8>>,
        watch: Watch,
    },
    Mapping {
        allocation: Weak<Allocation>,
        key: MapKey,
        is_due: bool,
    },
}

impl Role {
    pub fn target() -> Self {
        Self::Target { result: None, watch: Watch::default() }
    }
}

impl Transfer {
    /// Whether the block has yet to get what the command has for it.
    fn is_held(&self) -> bool {
        matches!(
            self.role,
            Role::Target { result: Some(_), .. } | Role::Mapping { is_due: true, .. }
        )
    }

    /// Whether anyone else who reads the block must end this first.
    fn bars_reading(&self) -> bool {
        self.is_held() || matches!(self.role, Role::Mapping { .. })
    }

    fn bytes(&self) -> usize {
        if matches!(self.role, Role::Target { .. }) {
            self.block.bytes()
        } else {
            self.before.len()
        }
    }

    /// A result for memory that may since have been freed is dropped.
    fn check(&mut self) -> Option<Fault> {
        let origin = &self.origin;
        let (noun, hit) = match &mut self.role {
            Role::Mapping { allocation, key, .. } => {
                return allocation.upgrade()?.check_untouched(*key, origin);
            }
            Role::Lent => {
                let is_kept =
                    self.block.is_mapped() && self.block.first_change(&self.before).is_none();
                return (!is_kept).then(|| super::lent::changed_in_flight(origin));
            }
            Role::Source => ("source", None),
            Role::Target { watch, .. } => ("target", std::mem::take(watch).into_hit()),
        };
        let fault = match self.block.is_mapped() {
            true => self.block.first_change(&self.before).map(|at| changed(origin, noun, at)),
            false => Some(freed(origin, noun)),
        };
        if fault.is_some() && is_on(Kind::InFlight) {
            self.role = Role::Source;
            return fault;
        }
        let message = format!("the host uses the target of {origin} before it has waited for it");
        hit.map(|hit| {
            Fault::of(Kind::StaleRead, "read-target", origin, message)
                .with_call(&hit, "the target is used here")
                .help("wait for the read's event first, or make the call blocking")
        })
    }

    fn deliver(self) {
        match self.role {
            Role::Target { result: Some(bytes), .. } if self.block.is_mapped() => {
                self.block.write(&bytes);
            }
            Role::Mapping { allocation, key, is_due: true } => {
                allocation.upgrade().inspect(|allocation| allocation.fill_mapping(key));
            }
            _ => {}
        }
    }
}

const HELP: &str = "the memory is the device's until the host has waited for the command: wait for \
                    its event first, or make the call blocking";

fn changed(origin: &Arc<Origin>, noun: &'static str, offset: usize) -> Fault {
    let message = format!(
        "the {noun} of a non-blocking {origin} is changed or freed, from its byte {offset}, before \
         the host has waited for it"
    );
    Fault::of(Kind::InFlight, noun, origin, message).help(HELP)
}

pub(crate) fn freed(origin: &Arc<Origin>, noun: &'static str) -> Fault {
    let message = format!("the {noun} of {origin} is freed before the host has waited for it");
    Fault::of(Kind::InFlight, noun, origin, message).help(HELP)
}

impl InFlight {
    /// Ends the chosen transfers, and those whose memory that changes. Gives what was wrong.
    #[must_use]
    fn end(&mut self, mut is_chosen: impl FnMut(&Transfer) -> bool) -> Vec<Fault> {
        let mut ended = self.take(&mut is_chosen);
        if ended.iter().any(Transfer::is_held) {
            let held = || ended.iter().filter(|it| it.is_held());
            let others = self.take(&mut |other| held().any(|it| it.block.overlaps(&other.block)));
            ended.extend(others);
        }
        let faults = ended.iter_mut().filter_map(Transfer::check).collect();
        ended.into_iter().for_each(Transfer::deliver);
        faults
    }

    fn take(&mut self, is_chosen: &mut dyn FnMut(&Transfer) -> bool) -> Vec<Transfer> {
        let (mut taken, mut index) = (Vec::new(), 0);
        while let Some(transfer) = self.transfers.get(index) {
            if is_chosen(transfer) {
                taken.extend(self.transfers.remove(index))
            } else {
                index += 1
            }
        }
        taken
    }

    /// Makes a block fit for a command or a copy to read or write.
    #[must_use]
    fn clear(&mut self, block: &HostBlock, writes: bool) -> Vec<Fault> {
        let faults = self.end(|it| (writes || it.bars_reading()) && it.block.overlaps(block));
        for transfer in &mut self.transfers {
            if let Role::Target { watch, .. } = &mut transfer.role
                && transfer.block.overlaps(block)
            {
                watch.ignore_c_library();
            }
        }
        faults
    }

    fn find(&mut self, origin: &Origin) -> Option<&mut Transfer> {
        self.transfers.iter_mut().rev().find(|it| it.origin.number == origin.number)
    }
}

/// Reports the faults once the lock is free.
fn with_state<T>(work: impl FnOnce(&mut InFlight, &mut Vec<Fault>) -> T) -> T {
    let mut faults = Vec::new();
    let result = work(&mut IN_FLIGHT.lock(), &mut faults);
    faults.into_iter().for_each(Fault::report);
    result
}

/// In the enqueueing call, or for lent memory when the launch has run.
pub(crate) fn watch(origin: &Arc<Origin>, block: HostBlock, mut role: Role) {
    let (copied, cost) = match role {
        Role::Source | Role::Lent => (SOURCE_COPIED, 2 * block.bytes().min(SOURCE_COPIED)),
        Role::Target { .. } => (TARGET_COPIED, 3 * block.bytes()),
        Role::Mapping { .. } => (0, 0),
    };
    let is_wanted = match role {
        Role::Lent => is_on(Kind::LentMemory),
        _ => is_on(Kind::InFlight) || is_on(Kind::StaleRead),
    };
    if !is_wanted || cost > 3 * MOST_BYTES || !super::affords(Some(origin), cost) {
        return;
    }
    with_state(|state, faults| {
        faults.extend(state.clear(&block, false));
        while let Some(oldest) = state.transfers.front().map(|it| it.origin.number)
            && (state.transfers.len() >= MOST_TRANSFERS
                || state.transfers.iter().map(Transfer::bytes).sum::<usize>() > MOST_BYTES)
        {
            faults.extend(state.end(|it| it.origin.number == oldest));
        }
        if state.busy.iter().any(|(busy, _)| busy.overlaps(&block)) || !block.is_mapped() {
            return;
        }
        let before = block.read(copied);
        if let Role::Target { watch, .. } = &mut role {
            *watch = Watch::new(origin, block.first_row());
            // The other's copy has yet to be compared with the memory.
            if state.transfers.iter().any(|other| other.block.overlaps(&block)) {
                watch.ignore_c_library();
            }
        }
        let origin = origin.clone();
        state.transfers.push_back(Transfer { origin, block, role, before });
    });
}

/// Marks a block of the host's as in use by a running command.
pub(crate) struct Access(u64, HostBlock);

impl Access {
    /// Gives the block what earlier commands have held back for it.
    pub fn begin(origin: &Arc<Origin>, block: HostBlock, writes: bool) -> Self {
        with_state(|state, faults| {
            faults.extend(state.clear(&block, writes));
            state.busy.push((block, origin.clone()));
        });
        Self(origin.number, block)
    }

    pub fn block(&self) -> &HostBlock {
        &self.1
    }
}

impl Drop for Access {
    fn drop(&mut self) {
        let busy = &mut IN_FLIGHT.lock().busy;
        let own = busy.iter().position(|(block, it)| (it.number, *block) == (self.0, self.1));
        own.map(|index| busy.swap_remove(index));
    }
}

/// Returns whether the read's result is held back. Otherwise the caller must write it.
pub(crate) fn hold_result(
    origin: &Arc<Origin>,
    block: HostBlock,
    read: impl FnOnce() -> Vec<u8>,
) -> bool {
    let is_exiting = exit::is_under_way();
    let is_wanted = with_state(|state, faults| {
        if !is_exiting {
            faults.extend(state.end(|it| it.is_held() && it.block.overlaps(&block)));
        } else if state.find(origin).is_none() {
            let (origin, role, before) = (origin.clone(), Role::target(), Vec::new());
            state.transfers.push_back(Transfer { origin, block, role, before });
        }
        (is_exiting || is_on(Kind::StaleRead)) && state.find(origin).is_some()
    });
    let Some(bytes) = is_wanted.then(read) else { return false };
    let mut state = IN_FLIGHT.lock();
    let Some(Transfer { role: Role::Target { result, .. }, .. }) = state.find(origin) else {
        return false;
    };
    *result = Some(bytes);
    true
}

/// Returns whether the mapping will be filled later. Otherwise the caller must fill it.
pub(crate) fn hold_mapping(origin: &Origin) -> bool {
    let mut state = IN_FLIGHT.lock();
    let Some(Transfer { role: Role::Mapping { is_due, .. }, .. }) = state.find(origin) else {
        return false;
    };
    *is_due = true;
    true
}

/// `known` has every command that the host knows to have ended.
pub(super) fn observe(known: &Clock) {
    with_state(|state, faults| *faults = state.end(|it| it.origin.is_in(known)));
}

/// Before the host's own code runs as a command, and may use any of its memory.
pub(crate) fn stop_watching() {
    with_state(|state, faults| *faults = state.end(|_| true));
}

/// The command that is using this address. It is for a signal handler, so it waits for no lock.
pub(crate) fn user_of(address: usize) -> Option<Arc<Origin>> {
    let state = IN_FLIGHT.try_lock()?;
    state.busy.iter().find(|(block, _)| block.bounds().contains(&address)).map(|it| it.1.clone())
}

/// The host's memory is no longer what it was, so only the reads that it never waited for are told.
pub(super) fn at_exit() {
    let transfers = std::mem::take(&mut IN_FLIGHT.lock().transfers);
    for Transfer { origin, role, .. } in transfers {
        if matches!(role, Role::Target { .. }) {
            let message = format!("the host never waits for a non-blocking {origin}");
            let help = "its target holds the result only after a wait, on a device as in oclemu";
            Fault::of(Kind::StaleRead, "never-waited", &origin, message).help(help).report();
        }
    }
}
