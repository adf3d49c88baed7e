//! What is known of the driver's objects, for as long as the program holds them.
//!
//! A launch's arguments are asked of the driver when they are needed, so an object that an extension
//! made is as good as any other. It only goes unchecked.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, LazyLock};

use oclemu_order::ArgumentUse;
use oclemu_runtime::foreign::HostStack;
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::checks::{self, Event, Memory, Queue, Schedule};
use crate::code::{Code, Origin};
use crate::driver::Handle;

/// How many released objects of each type are kept alive.
const QUARANTINE: usize = 64;

#[derive(Default)]
pub struct Objects {
    pub contexts: Table<()>,
    pub queues: Table<Queue>,
    pub memories: Table<Memory>,
    pub samplers: Table<()>,
    pub programs: Table<Program>,
    pub kernels: Table<Kernel>,
    pub events: Table<Event>,
    /// User events that have no final status yet.
    pub open_events: FxHashSet<Handle>,
    /// The size of each allocation of shared virtual memory, by its address.
    pub shared: BTreeMap<usize, usize>,
    pub schedule: Schedule,
    pub mappings_made: u64,
    /// Whether the program can tell when an object is destroyed, so that none may be kept alive.
    pub sees_destruction: bool,
}

/// It must not be held across a call that can block or call back, nor while a fault is reported.
pub fn lock() -> MutexGuard<'static, Objects> {
    static OBJECTS: LazyLock<Mutex<Objects>> = LazyLock::new(Mutex::default);
    OBJECTS.lock()
}

pub struct Program {
    pub origin: Origin,
    /// What the last build, compilation or link made.
    pub code: Option<Arc<Code>>,
}

pub struct Kernel {
    pub bound: Bound,
    pub program: Handle,
    pub usage: ArgumentUse<HostStack>,
    /// The epoch of the memory objects in which its present arguments were last checked.
    pub checked_in: Option<u64>,
}

/// A kernel's code and its present arguments.
#[derive(Clone)]
pub struct Bound {
    pub name: Arc<str>,
    pub code: Arc<Code>,
    /// The same for each kernel object with this name, source and options.
    pub identity: u64,
    pub arguments: Vec<Value>,
    /// Whether it was told that it reaches shared virtual memory through other pointers.
    pub has_indirect_access: bool,
}

/// An argument as the program gave it. What it means depends on the parameter's type.
#[derive(Clone, Debug, Default)]
pub enum Value {
    /// Never set, or set through an extension.
    #[default]
    Unknown,
    Bytes(SmallVec<[u8; 16]>),
    /// Bytes that are a known memory object, with its [`Entry::serial`].
    Memory(Handle, u64),
    /// A size with no value.
    Size(usize),
    /// A pointer into shared virtual memory.
    Pointer(usize),
}

/// An argument in the call that sets it.
pub enum Given<'a> {
    Bytes(&'a [u8]),
    Other(Value),
}

pub struct Entry<T> {
    /// Tells apart the objects that have had one address.
    pub serial: u64,
    /// Those that the program holds. With none, the object is in quarantine.
    pub references: u32,
    pub made_at: HostStack,
    pub released_at: HostStack,
    pub state: T,
}

/// The objects of one type.
///
/// The loader reads through a handle before any hook is called. So a handle that the program has
/// released can be recognised only while its object lives, and the last release is put off a little.
pub struct Table<T> {
    entries: FxHashMap<Handle, Entry<T>>,
    quarantine: VecDeque<Handle>,
    made: u64,
    /// How many have lost their last reference.
    pub releases: u64,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { entries: FxHashMap::default(), quarantine: VecDeque::new(), made: 0, releases: 0 }
    }
}

impl<T> Table<T> {
    pub fn insert(&mut self, handle: Handle, made_at: HostStack, state: T) {
        self.made += 1;
        let released_at = HostStack::default();
        self.entries.insert(
            handle,
            Entry { serial: self.made, references: 1, made_at, released_at, state },
        );
    }

    pub fn entry(&self, handle: Handle) -> Option<&Entry<T>> {
        self.entries.get(&handle)
    }

    pub fn get(&mut self, handle: Handle) -> Option<&mut T> {
        self.entries.get_mut(&handle).map(|entry| &mut entry.state)
    }

    /// Those that the program holds.
    pub fn held(&self) -> impl Iterator<Item = (Handle, &Entry<T>)> {
        self.entries.iter().filter(|(_, it)| it.references > 0).map(|(handle, it)| (*handle, it))
    }

    /// Returns whether the driver must be told. One in quarantine gets the reference that we kept.
    pub fn retain(&mut self, handle: Handle) -> bool {
        let Some(entry) = self.entries.get_mut(&handle) else { return true };
        entry.references += 1;
        if entry.references == 1 {
            self.quarantine.retain(|&other| other != handle);
        }
        entry.references > 1
    }

    /// Gives the object for the driver to release, which may be an earlier one.
    pub fn release(&mut self, handle: Handle, at: HostStack, may_keep: bool) -> Option<Handle> {
        let Some(entry) = self.entries.get_mut(&handle) else { return Some(handle) };
        (entry.references, entry.released_at) = (entry.references.saturating_sub(1), at);
        self.releases += u64::from(entry.references == 0);
        let ended = match entry.references {
            1.. => return Some(handle),
            0 if may_keep && checks::keeps_released_objects() => {
                self.quarantine.push_back(handle);
                (self.quarantine.len() > QUARANTINE).then(|| self.quarantine.pop_front())??
            }
            0 => handle,
        };
        self.entries.remove(&ended);
        Some(ended)
    }

    /// Gives the objects in quarantine, for the driver to release.
    pub fn empty_quarantine(&mut self) -> Vec<Handle> {
        self.quarantine.iter().for_each(|handle| drop(self.entries.remove(handle)));
        self.quarantine.drain(..).collect()
    }
}
