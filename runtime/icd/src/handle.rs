//! Handles as the loader and the host see them.
//!
//! The loader reads a pointer to the dispatch table through every handle, even a stale one. So a
//! handle is the address of one entry of a table that is never freed, and its index is the
//! object's [`Id`]. No handle is ever dereferenced here.

use std::marker::PhantomData;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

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

/// The types that have only one valid handle.
macro_rules! singletons {
    ($($name:ident: $id:expr, $noun:literal, $invalid:expr;)*) => {$(
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name(pub usize);

        impl $name {
            pub fn get() -> Self {
                Self(address_of($id))
            }
        }

        impl Pointer for $name {}

        impl Show for $name {
            fn show(&self) -> String {
                let is_ours = id_at(self.0) == Some($id);
                if is_ours { $noun.into() } else { crate::pointer::Opaque(self.0).show() }
            }
        }

        impl Named<'_, $name> {
            pub fn check(&self) -> Result<()> {
                let (name, is_ours) = (self.name, id_at(self.raw.0) == Some($id));
                ensure!(is_ours, $invalid, "`{name}` has {}, not {}", self.raw.show(), $noun);
                Ok(())
            }

            /// Null stands for the only one there is.
            pub fn check_unless_null(&self) -> Result<()> {
                if self.raw.0 == 0 { Ok(()) } else { self.check() }
            }
        }
    )*};
}

singletons! {
    PlatformId: Id::PLATFORM, "the platform", CL_INVALID_PLATFORM;
    DeviceId: Id::DEVICE, "the device", CL_INVALID_DEVICE;
}

impl Named<'_, In<DeviceId>> {
    /// For a list that may be empty.
    pub fn check(&self, count: cl_uint) -> Result<()> {
        self.list(count)?.into_iter().try_for_each(|device| self.with(device).check())
    }

    pub fn check_non_empty(&self, count: cl_uint) -> Result<()> {
        self.non_empty_list(count).and_then(|_| self.check(count))
    }
}
