//! Handles as the loader and the host see them.
//!
//! The loader reads a pointer to the dispatch table through every handle, even a stale one. So a
//! handle is the address of one entry of a table that is never freed, and its index is the
//! object's [`Id`]. No handle is ever dereferenced here.

use std::marker::PhantomData;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use oclemu_runtime::device::LogicalDevice;
use oclemu_runtime::object::{self, Id, Object};
use oclemu_runtime::{Result, ensure, error};
use opencl_sys::*;

use crate::parameter::{Named, Pointer, Show};
use crate::pointer::{In, Out};

/// Its pages take memory only once they are written.
static TABLE: LazyLock<Vec<AtomicUsize>> = LazyLock::new(|| {
    object::ID_AT.get_or_init(|| id_at);
    bytemuck::zeroed_vec(Id::LIMIT)
});

pub fn address_of(id: Id) -> usize {
    let entry = &TABLE[id.0];
    entry.store(crate::dispatch::address(), Relaxed);
    std::ptr::from_ref(entry).expose_provenance()
}

fn id_at(address: usize) -> Option<Id> {
    let offset = address.checked_sub(TABLE.as_ptr().addr())?;
    let index = offset / size_of::<usize>();
    (offset.is_multiple_of(size_of::<usize>()) && index < Id::LIMIT).then_some(Id(index))
}

#[repr(transparent)]
pub struct Handle<T>(usize, PhantomData<fn() -> T>);

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> Default for Handle<T> {
    fn default() -> Self {
        Self::at(0)
    }
}

impl<T> Handle<T> {
    pub fn at(address: usize) -> Self {
        Self(address, PhantomData)
    }

    pub fn is_null(self) -> bool {
        self.0 == 0
    }
}

impl<T: Object> Handle<T> {
    /// Gives the host its reference to a new object.
    pub fn publish(object: &Arc<T>) -> Result<Self> {
        object::publish(object).map(address_of).map(Self::at)
    }

    /// For a callback.
    pub fn lend(object: &Arc<T>) -> Self {
        Self::at(address_of(object::lend(object)))
    }
}

impl<T: Object> Pointer for Handle<T> {}

impl<T: Object> Show for Handle<T> {
    fn show(&self) -> String {
        id_at(self.0).map_or_else(
            || crate::pointer::Opaque(self.0).show(),
            |id| format!("{}#{}", T::NAME, id.0),
        )
    }
}

impl<T: Object> Named<'_, Handle<T>> {
    pub fn get(&self) -> Result<Arc<T>> {
        let (name, kind) = (self.name, T::NAME);
        let unknown = || error!(T::INVALID, "`{name}` is {}, which is no {kind}", self.raw.show());
        object::find(id_at(self.raw.0).ok_or_else(unknown)?, name)
    }

    pub fn optional(&self) -> Result<Option<Arc<T>>> {
        (!self.raw.is_null()).then(|| self.get()).transpose()
    }
}

impl<T: Object> Named<'_, In<Handle<T>>> {
    pub fn objects(&self, handles: Vec<Handle<T>>) -> Result<Vec<Arc<T>>> {
        let find = |(index, handle)| {
            self.with::<Handle<T>>(handle).get().map_err(|error| {
                let message =
                    error.message.replacen(self.name, &format!("{}[{index}]", self.name), 1);
                oclemu_runtime::Error { message, ..error }
            })
        };
        handles.into_iter().enumerate().map(find).collect()
    }
}

impl<T: Object> Named<'_, Out<Handle<T>>> {
    /// Does nothing if the host wants no handle.
    pub fn publish(&self, object: &Arc<T>) -> Result<()> {
        if !self.is_null() {
            self.set(Handle::publish(object)?);
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct PlatformId(pub usize);

impl PlatformId {
    pub fn get() -> Self {
        Self(address_of(Id::PLATFORM))
    }

    fn is_ours(self) -> bool {
        id_at(self.0) == Some(Id::PLATFORM)
    }
}

impl Pointer for PlatformId {}

impl Show for PlatformId {
    fn show(&self) -> String {
        if self.is_ours() { "the platform".into() } else { crate::pointer::Opaque(self.0).show() }
    }
}

impl Named<'_, PlatformId> {
    pub fn check(&self) -> Result<()> {
        let (name, raw) = (self.name, self.raw);
        ensure!(
            raw.is_ours(),
            CL_INVALID_PLATFORM,
            "`{name}` has {}, not the platform",
            raw.show()
        );
        Ok(())
    }

    /// Null stands for the only one there is.
    pub fn check_unless_null(&self) -> Result<()> {
        if self.raw.0 == 0 { Ok(()) } else { self.check() }
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct DeviceId(usize);

impl From<LogicalDevice> for DeviceId {
    fn from(device: LogicalDevice) -> Self {
        Self(address_of(device.id()))
    }
}

impl Pointer for DeviceId {}

impl Show for DeviceId {
    fn show(&self) -> String {
        let index = id_at(self.0).and_then(Id::as_device);
        index.map_or_else(
            || crate::pointer::Opaque(self.0).show(),
            |index| format!("device {index}"),
        )
    }
}

impl Named<'_, DeviceId> {
    pub fn get(&self) -> Result<LogicalDevice> {
        let (name, raw) = (self.name, self.raw);
        let unknown = || {
            error!(
                CL_INVALID_DEVICE,
                "`{name}` has {}, which is no device or is released",
                raw.show()
            )
        };
        id_at(raw.0).and_then(LogicalDevice::with_id).ok_or_else(unknown)
    }

    pub fn optional(&self) -> Result<Option<LogicalDevice>> {
        (self.raw.0 != 0).then(|| self.get()).transpose()
    }

    pub fn check(&self) -> Result<()> {
        self.get().map(drop)
    }

    /// For a query whose answer is the same for every device.
    pub fn check_unless_null(&self) -> Result<()> {
        self.optional().map(drop)
    }
}

impl Named<'_, In<DeviceId>> {
    /// For a list that may be empty.
    pub fn get(&self, count: cl_uint) -> Result<Vec<LogicalDevice>> {
        self.list(count)?.into_iter().map(|device| self.with(device).get()).collect()
    }

    pub fn non_empty(&self, count: cl_uint) -> Result<Vec<LogicalDevice>> {
        self.non_empty_list(count)?.into_iter().map(|device| self.with(device).get()).collect()
    }
}
