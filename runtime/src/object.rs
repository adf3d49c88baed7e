//! Handles and reference counts.
//!
//! The host's references are counted here, apart from the `Arc`s by which objects and commands keep
//! each other alive. So a release too many, or a use after the last release, is an error code.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, OnceLock, Weak};

use opencl_sys::*;
use parking_lot::Mutex;

use crate::{HostStack, Platform, Result, ensure, error};

/// An id is not used again until this many others have been freed, so stale handles stay stale.
const QUARANTINE: usize = 1 << 16;

static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { slots: Vec::new(), free: VecDeque::new() });

/// Gives the id at a handle's address. The C entry points, which choose the addresses, set it.
pub static ID_AT: OnceLock<fn(usize) -> Option<Id>> = OnceLock::new();

/// What a handle stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id(pub usize);

impl Id {
    pub const PLATFORM: Self = Self(0);
    pub const DEVICE: Self = Self(1);
    const FIRST_OBJECT: usize = 2;
    /// Every id is below this.
    pub const LIMIT: usize = 1 << 23;
}

pub trait Object: Any + Send + Sync {
    /// The C type.
    const NAME: &'static str;
    /// The code for a handle that is not one of these.
    const INVALID: cl_int;
    /// Whether the host may go on using it, after its last release, while other objects hold it.
    const OUTLIVES_RELEASE: bool = false;

    fn handle(&self) -> &Handle;
}

/// An object's place in the registry, taken when the host first sees it and freed with it.
#[derive(Debug, Default)]
pub struct Handle(OnceLock<Id>);

struct Registry {
    /// Boxed, so that an id in quarantine takes only a word.
    slots: Vec<Option<Box<Slot>>>,
    free: VecDeque<Id>,
}

struct Slot {
    object: Weak<dyn Any + Send + Sync>,
    /// Present while `count` is not zero.
    retained: Option<Arc<dyn Any + Send + Sync>>,
    count: u32,
    /// A query or a callback has given the host this handle since its last release.
    is_lent: bool,
    kind: &'static str,
    created_at: HostStack,
}

impl Registry {
    fn slot(&mut self, id: Id) -> Option<&mut Slot> {
        self.slots.get_mut(id.0.checked_sub(Id::FIRST_OBJECT)?)?.as_deref_mut()
    }

    fn insert(&mut self, slot: Box<Slot>) -> Result<Id> {
        let next = self.slots.len() + Id::FIRST_OBJECT;
        if (self.free.len() > QUARANTINE || next == Id::LIMIT)
            && let Some(id) = self.free.pop_front()
        {
            self.slots[id.0 - Id::FIRST_OBJECT] = Some(slot);
            return Ok(id);
        }
        let limit = Id::LIMIT;
        ensure!(
            next < limit,
            CL_OUT_OF_HOST_MEMORY,
            "the limit of {limit} live objects is reached"
        );
        self.slots.push(Some(slot));
        Ok(Id(next))
    }
}

impl Handle {
    pub(crate) fn reference_count(&self) -> cl_uint {
        self.0.get().and_then(|&id| Some(REGISTRY.lock().slot(id)?.count)).unwrap_or(0)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if let Some(&id) = self.0.get() {
            let mut registry = REGISTRY.lock();
            registry.slots[id.0 - Id::FIRST_OBJECT] = None;
            registry.free.push_back(id);
        }
    }
}

/// Gives the host its first reference to a new object.
pub fn publish<T: Object>(object: &Arc<T>) -> Result<Id> {
    let wants_stack = Platform::get().settings.host.leaks;
    let slot = Slot {
        object: Arc::<T>::downgrade(object),
        retained: Some(object.clone()),
        count: 1,
        is_lent: false,
        kind: T::NAME,
        created_at: if wants_stack { HostStack::capture() } else { HostStack::default() },
    };
    let id = REGISTRY.lock().insert(Box::new(slot))?;
    Ok(*object.handle().0.get_or_init(|| id))
}

/// The id of a published object, which the host may use even if it has released it.
pub fn lend<T: Object>(object: &Arc<T>) -> Id {
    let id = *object.handle().0.get().expect("the object came from the host");
    if let Some(slot) = REGISTRY.lock().slot(id) {
        slot.is_lent = true;
    }
    id
}

/// The object behind a handle. `argument` is how messages name that handle.
pub fn find<T: Object>(id: Id, argument: &str) -> Result<Arc<T>> {
    let found = REGISTRY.lock().slot(id).map(|slot| {
        let is_usable = slot.count > 0 || slot.is_lent || T::OUTLIVES_RELEASE;
        (slot.kind, is_usable.then(|| slot.object.upgrade()).flatten())
    });
    let expected = T::NAME;
    match found {
        Some((kind, Some(object))) => object
            .downcast()
            .map_err(|_| error!(T::INVALID, "`{argument}` is a {kind}, not a {expected}")),
        None if id.0 < Id::FIRST_OBJECT => {
            Err(error!(T::INVALID, "`{argument}` is a platform or a device, not a {expected}"))
        }
        _ => Err(error!(T::INVALID, "`{argument}` has already been released")),
    }
}

pub fn retain<T: Object>(object: &Arc<T>) {
    let mut registry = REGISTRY.lock();
    if let Some(slot) = object.handle().0.get().and_then(|&id| registry.slot(id)) {
        slot.count = slot.count.saturating_add(1);
        slot.retained.get_or_insert_with(|| object.clone());
    }
}

/// The caller's own `Arc` keeps destructors from running under the registry's lock.
pub fn release<T: Object>(object: &Arc<T>) -> Result<()> {
    let mut registry = REGISTRY.lock();
    let slot = object.handle().0.get().and_then(|&id| registry.slot(id));
    let Some(slot) = slot.filter(|slot| slot.count > 0) else {
        return Err(error!(T::INVALID, "this {} is released more often than retained", T::NAME));
    };
    slot.count -= 1;
    if slot.count == 0 {
        (slot.retained, slot.is_lent) = (None, false);
    }
    Ok(())
}

/// The type and the birthplace of each object that the host still holds.
pub(crate) fn still_held() -> Vec<(&'static str, HostStack)> {
    let registry = REGISTRY.lock();
    let held = registry.slots.iter().flatten().filter(|slot| slot.count > 0);
    held.map(|slot| (slot.kind, slot.created_at.clone())).collect()
}

/// Callbacks that run, newest first, when their object is destroyed.
#[derive(Default)]
pub struct Destructors(Mutex<Vec<Box<dyn FnOnce() + Send>>>);

impl Destructors {
    pub fn push(&self, callback: impl FnOnce() + Send + 'static) {
        self.0.lock().push(Box::new(callback));
    }
}

impl Drop for Destructors {
    fn drop(&mut self) {
        if !crate::exit::is_under_way() {
            self.0.get_mut().drain(..).rev().for_each(|callback| callback());
        }
    }
}
