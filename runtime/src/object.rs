//! Handles and reference counts.
//!
//! The host's references are counted here, apart from the `Arc`s by which objects and commands keep
//! each other alive. So a release too many, or a use after the last release, is an error code
//! and a finding, which says where the object was made and released.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, OnceLock, Weak};

use oclemu_interp::Kind;
use opencl_sys::*;
use parking_lot::Mutex;

use crate::checks::{self, Fault, ordering};
use crate::{Error, HostStack, Result, boundary, command, ensure, error, exit};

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
    const FIRST_OBJECT: usize = 2;
    /// Every id is below this.
    pub const LIMIT: usize = 1 << 23;
    /// The last ones are for devices.
    pub(crate) const DEVICES: usize = 1 << 16;
    const FIRST_DEVICE: usize = Self::LIMIT - Self::DEVICES;

    pub(crate) fn of_device(index: usize) -> Self {
        Self(Self::FIRST_DEVICE + index)
    }

    pub fn as_device(self) -> Option<usize> {
        self.0.checked_sub(Self::FIRST_DEVICE)
    }
}

pub trait Object: Any + Send + Sync {
    /// The C type.
    const NAME: &'static str;
    /// The code for a handle that is not one of these.
    const INVALID: cl_int;
    /// Whether the host may go on using it, after its last release, while other objects hold it.
    const OUTLIVES_RELEASE: bool = false;

    fn handle(&self) -> &Handle;

    /// At each release by the host.
    fn on_release(&self) {}
}

/// An object's place in the registry, taken when the host first sees it and freed with it.
#[derive(Debug, Default)]
pub struct Handle(OnceLock<Id>);

struct Registry {
    slots: Vec<Slot>,
    free: VecDeque<Id>,
}

struct Slot {
    /// Absent once the object is destroyed.
    object: Option<Weak<dyn Any + Send + Sync>>,
    /// Present while `count` is not zero.
    retained: Option<Arc<dyn Any + Send + Sync>>,
    count: u32,
    /// A query or a callback has given the host this handle since its last release.
    is_lent: bool,
    kind: &'static str,
    created_at: HostStack,
    /// Where the count last fell to zero.
    released_at: HostStack,
}

impl Registry {
    fn slot(&mut self, id: Id) -> Option<&mut Slot> {
        self.slots.get_mut(id.0.checked_sub(Id::FIRST_OBJECT)?)
    }

    fn insert(&mut self, slot: Slot) -> Result<Id> {
        let next = self.slots.len() + Id::FIRST_OBJECT;
        if (self.free.len() > QUARANTINE || next == Id::FIRST_DEVICE)
            && let Some(id) = self.free.pop_front()
        {
            self.slots[id.0 - Id::FIRST_OBJECT] = slot;
            return Ok(id);
        }
        let limit = Id::FIRST_DEVICE;
        ensure!(
            next < limit,
            CL_OUT_OF_HOST_MEMORY,
            "the limit of {limit} live objects is reached"
        );
        self.slots.push(slot);
        Ok(Id(next))
    }
}

impl Handle {
    pub(crate) fn id(&self) -> Id {
        *self.0.get().expect("the object came from the host")
    }

    pub(crate) fn reference_count(&self) -> cl_uint {
        self.0.get().and_then(|&id| Some(REGISTRY.lock().slot(id)?.count)).unwrap_or(0)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if let Some(&id) = self.0.get() {
            let mut registry = REGISTRY.lock();
            registry.slots[id.0 - Id::FIRST_OBJECT].object = None;
            registry.free.push_back(id);
        }
    }
}

/// Gives the host its first reference to a new object.
pub fn publish<T: Object>(object: &Arc<T>) -> Result<Id> {
    // The default queue on a device is given to each call that would make it.
    if let Some(&id) = object.handle().0.get() {
        retain(object);
        return Ok(id);
    }
    let slot = Slot {
        object: Some(Arc::<T>::downgrade(object)),
        retained: Some(object.clone()),
        count: 1,
        is_lent: false,
        kind: T::NAME,
        created_at: boundary::call_site(),
        released_at: HostStack::default(),
    };
    let id = REGISTRY.lock().insert(slot)?;
    Ok(*object.handle().0.get_or_init(|| id))
}

/// The id of a published object, which the host may use even if it has released it.
pub fn lend<T: Object>(object: &Arc<T>) -> Id {
    let id = object.handle().id();
    if let Some(slot) = REGISTRY.lock().slot(id) {
        slot.is_lent = true;
    }
    id
}

/// The object behind a handle. `argument` is how messages name that handle.
pub fn find<T: Object>(id: Id, argument: &str) -> Result<Arc<T>> {
    let found = REGISTRY.lock().slot(id).map(|slot| {
        let is_usable = slot.count > 0 || slot.is_lent || T::OUTLIVES_RELEASE;
        (slot.kind, slot.object.as_ref().filter(|_| is_usable).and_then(Weak::upgrade))
    });
    let expected = T::NAME;
    match found {
        Some((kind, Some(object))) => object
            .downcast()
            .map_err(|_| error!(T::INVALID, "`{argument}` is a {kind}, not a {expected}")),
        None if id == Id::PLATFORM || id.as_device().is_some() => {
            Err(error!(T::INVALID, "`{argument}` is a platform or a device, not a {expected}"))
        }
        Some((kind, None)) if kind != expected => {
            Err(error!(T::INVALID, "`{argument}` is a released {kind}, not a {expected}"))
        }
        Some(_) => Err(released::<T>(id, format!("`{argument}` has already been released"))),
        None => Err(error!(T::INVALID, "`{argument}` is no {expected}")),
    }
}

/// Reports the use of an object that the host no longer holds, and gives the call's error.
fn released<T: Object>(id: Id, reason: String) -> Error {
    let call = boundary::call_name();
    match call.starts_with("clRelease") {
        true => report_released(
            id,
            "release",
            &format!("this {} is released more often than retained", T::NAME),
        ),
        false => {
            report_released(id, "use", &format!("a {} is used after its last release", T::NAME))
        }
    }
    // A command that is refused is also counted among the failed calls.
    let is_reported = checks::is_on(Kind::ReleasedObject) && !call.starts_with("clEnqueue");
    error!(T::INVALID, "{reason}").probe_if(is_reported)
}

pub(crate) fn report_released(id: Id, class: &'static str, reason: &str) {
    let places = REGISTRY.lock().slot(id).map(|it| (it.created_at.clone(), it.released_at.clone()));
    let (created_at, released_at) = places.unwrap_or_default();
    let message = format!("{}: {reason}", boundary::call_name());
    Fault::new(Kind::ReleasedObject, class, boundary::call_site(), message)
        .with_call(&created_at, "it is made here")
        .with_call(&released_at, "its last reference is released here")
        .help("a driver may crash, or take the handle for that of a newer object")
        .report();
}

pub(crate) fn created_at(object: &impl Object) -> HostStack {
    REGISTRY.lock().slot(object.handle().id()).map(|it| it.created_at.clone()).unwrap_or_default()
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
    object.on_release();
    let id = object.handle().id();
    let count = REGISTRY.lock().slot(id).and_then(|slot| {
        slot.count = slot.count.checked_sub(1)?;
        if slot.count == 0 {
            (slot.retained, slot.is_lent) = (None, false);
        }
        Some(slot.count)
    });
    let too_often = || format!("this {} is released more often than retained", T::NAME);
    if count.ok_or_else(|| released::<T>(id, too_often()))? == 0 {
        let site = boundary::call_site();
        if let Some(slot) = REGISTRY.lock().slot(id) {
            slot.released_at = site;
        }
    }
    Ok(())
}

/// The type and the birthplace of each object that the host still holds.
pub(crate) fn still_held() -> Vec<(&'static str, HostStack)> {
    let registry = REGISTRY.lock();
    let held = registry.slots.iter().filter(|slot| slot.count > 0);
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
        let callbacks = std::mem::take(self.0.get_mut());
        if callbacks.is_empty() {
            return;
        }
        let call = move || {
            // They tell the host that the commands which used the object have ended.
            ordering::observe_all();
            callbacks.into_iter().rev().for_each(|callback| callback());
        };
        if command::is_running_here() { exit::postpone(None, call) } else { call() }
    }
}
