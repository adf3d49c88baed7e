//! The bytes that a buffer shares with the objects made from it, and what the checks know of them.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Weak};

use oclemu_interp::{Kind, Owner, Storage};
use oclemu_ir::{TypeId, Types};
use oclemu_order::{History, Rows};
use opencl_sys::*;
use parking_lot::Mutex;

use super::mappings::Mappings;
use super::window::Window;
use super::{Grain, HostPointer, Memory};
use crate::checks::lent::Loan;
use crate::checks::{Fault, ordering};
use crate::command::{Bytes, Usage};
use crate::tools::MemoryEvent;
use crate::{Error, HostStack, Platform, Result, boundary, checks, ensure, error};

static BYTES_IN_USE: AtomicU64 = AtomicU64::new(0);
static ALLOCATIONS: AtomicU64 = AtomicU64::new(0);
/// By their numbers, those that the host has a pointer into.
static EXPOSED: Mutex<BTreeMap<u64, Weak<Allocation>>> = Mutex::new(BTreeMap::new());

pub(crate) struct Allocation {
    pub number: u64,
    /// Such as "a buffer".
    noun: &'static str,
    pub storage: Arc<Storage>,
    pub created_at: HostStack,
    /// Present if the bytes are the host's own.
    pub loan: Option<Loan>,
    /// For shared virtual memory, its kind and its address.
    pub shared: Option<(Grain, usize)>,
    pub(super) mappings: Mutex<Mappings>,
    pub history: Mutex<History<ordering::Use>>,
    /// Where the host last gave it data, unless a kernel may have written it since.
    pub uploaded_at: Mutex<Option<HostStack>>,
    /// What the last kernel that could write it took its elements for.
    pub element: Mutex<Option<(Arc<Types>, TypeId)>>,
    /// Whether no command has had the chance to write it.
    pub is_blank: AtomicBool,
}

/// Where an allocation's bytes lie.
pub(super) enum Backing {
    Device,
    Lent {
        host: HostPointer,
        is_read_only: bool,
    },
    Shared(Grain),
    /// A program-scope variable.
    Variable(Arc<Storage>),
}

impl Allocation {
    pub(super) fn new(noun: &'static str, size: usize, backing: Backing) -> Result<Arc<Self>> {
        let (code, number) =
            (CL_MEM_OBJECT_ALLOCATION_FAILURE, ALLOCATIONS.fetch_add(1, Relaxed) + 1);
        let own = || Storage::for_memory_object(size).map_err(|it| Error::from(it).with_code(code));
        let (mut window, mut shared) = (None, None);
        let is_variable = matches!(backing, Backing::Variable(_));
        let (storage, loan) = match backing {
            Backing::Variable(storage) => (storage, None),
            Backing::Shared(grain) => {
                // The host gets the bytes themselves unless a check keeps it from them.
                let is_direct = grain.is_open_to_host() || !checks::is_on(Kind::MappedPointer);
                let pages = Window::shared(size, is_direct, (noun, boundary::call_site()));
                let pages = window.insert(pages.ok_or_else(|| error!(code, "not enough memory"))?);
                shared = Some((grain, pages.start().address()));
                (if is_direct { pages.start().as_storage(size, false) } else { own()? }, None)
            }
            Backing::Device => (own()?, None),
            Backing::Lent { host, is_read_only } => {
                let loan = Loan::new(host.block((0..size).into()), number);
                (host.as_storage(size, is_read_only), Some(loan))
            }
        };
        let (in_use, created_at) =
            (BYTES_IN_USE.fetch_add(size as u64, Relaxed), boundary::call_site());
        let allocation = Arc::new(Self {
            number,
            noun,
            is_blank: (!is_variable && loan.is_none() && storage.owner() == Owner::Device).into(),
            storage,
            shared,
            mappings: Mappings::with_window(window).into(),
            history: ordering::history_for(size).into(),
            uploaded_at: loan.is_some().then(|| created_at.clone()).into(),
            element: Mutex::default(),
            created_at,
            loan,
        });
        allocation.announce(MemoryEvent::Created(size));
        shared.into_iter().for_each(|(_, at)| allocation.announce(MemoryEvent::Shared(at)));
        let limit = Platform::get().device.global_mem_size;
        ensure!(
            in_use + size as u64 <= limit,
            code,
            "{size} more bytes do not fit: {in_use} of the device's {limit} are in use \
             (see --global-mem-size)"
        );
        if let Some(loan) = &allocation.loan {
            allocation.announce(MemoryEvent::Uploaded(0..size));
            loan.register(&allocation);
        }
        if allocation.host_address().is_some() {
            allocation.note_exposed();
        }
        Ok(allocation)
    }

    pub(super) fn announce(&self, event: MemoryEvent) {
        if matches!(event, MemoryEvent::Uploaded(_) | MemoryEvent::WrittenByDevice(_)) {
            self.is_blank.store(false, Relaxed);
        }
        let tools = &Platform::get().tools;
        tools.iter().for_each(|tool| tool.after_memory_event(self.number, event.clone()));
    }

    pub(super) fn note_exposed(self: &Arc<Self>) {
        EXPOSED.lock().insert(self.number, Arc::downgrade(self));
    }

    /// Before a command. The host may have written any of the bytes that it can reach directly.
    pub fn note_hosts_writes(&self) {
        if self.storage.owner() == Owner::Host {
            self.storage.mark_set(0..self.storage.len());
        }
    }

    /// Where the host has it for all of its life, if it does.
    pub fn host_address(&self) -> Option<usize> {
        let lent = || self.loan.as_ref().map(|_| self.storage.as_ptr().addr());
        self.shared.map(|(_, address)| address).or_else(lent)
    }

    /// The rows, packed.
    pub(super) fn read(&self, rows: &Rows) -> Vec<u8> {
        let (rows, mut bytes) = (rows.merged(), vec![0; rows.bytes()]);
        let places = bytes.chunks_mut(rows.extent[0].max(1));
        rows.iter().zip(places).for_each(|(row, place)| self.storage.read(row.start, place));
        bytes
    }

    /// From the first to the last of its bytes that any of these objects has.
    pub fn covered_by(self: &Arc<Self>, memories: &[&Arc<Memory>]) -> Option<Range<usize>> {
        let own = memories.iter().filter(|memory| Arc::ptr_eq(&memory.allocation, self));
        own.map(|memory| memory.range.clone()).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }

    /// Adds where it was made.
    pub fn placed(&self, fault: Fault) -> Fault {
        let noun = self.noun.split_once(' ').map_or(self.noun, |(_, noun)| noun);
        fault.with_call(&self.created_at, format!("the {noun} is made here"))
    }

    /// For a command that may have read or written any of it.
    pub fn used_unseen(self: &Arc<Self>) -> Usage {
        self.is_blank.store(false, Relaxed);
        Usage { allocation: Some(self.clone()), reads: Bytes::Unknown, writes: Bytes::Unknown }
    }
}

/// Such as "a buffer of 64 bytes".
impl fmt::Display for Allocation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "{} of {}",
            self.noun,
            oclemu_report::counted(self.storage.len() as u64, "byte")
        )
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        BYTES_IN_USE.fetch_sub(self.storage.len() as u64, Relaxed);
        self.announce(MemoryEvent::Released);
        if EXPOSED.lock().remove(&self.number).is_some() {
            self.loan.as_ref().inspect(|loan| loan.close(self));
            self.mappings.get_mut().retire_window();
        }
    }
}

/// Looks for the last time at what the host has done through its pointers.
pub(crate) fn check_at_exit() {
    let exposed: Vec<_> = EXPOSED.lock().values().cloned().collect();
    for allocation in exposed.iter().filter_map(Weak::upgrade) {
        allocation.loan.as_ref().inspect(|loan| loan.close(&allocation));
        let fault = allocation.mappings.lock().check_window();
        fault.into_iter().for_each(Fault::report);
    }
    super::window::check_retired();
}
