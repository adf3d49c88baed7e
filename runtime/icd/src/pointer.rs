//! The host's pointers.
//!
//! Only C code makes these values, by calling an entry point. OpenCL requires each to be null or
//! valid for as many elements as the call's other arguments say, and that is the count which every
//! caller here passes. Null is always checked, and alignment is never assumed.

use std::ffi::{CStr, c_char, c_void};

use oclemu_runtime::{HostPointer, Properties, Result, ensure, error};
use opencl_sys::*;

use crate::parameter::{Callback, Named, Pointer, Show};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct In<T>(*const T);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Out<T>(*mut T);

/// A string that ends with a zero.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(*const c_char);

/// Names and values that end with a zero.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct PropertyList<T>(*const T);

/// Memory that a command or a memory object will use.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Data(*mut u8);

/// An address that is only passed on.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Opaque(pub usize);

macro_rules! shown_as_address {
    ($($type:ident$(<$element:ident>)?),*) => {$(
        impl$(<$element>)? Pointer for $type$(<$element>)? {}

        impl$(<$element>)? Show for $type$(<$element>)? {
            fn show(&self) -> String {
                match self.0 as usize {
                    0 => "null".into(),
                    address => format!("{address:#x}"),
                }
            }
        }
    )*};
}

shown_as_address!(In<T>, Out<T>, Text, PropertyList<T>, Data, Opaque);

impl<T> Named<'_, T> {
    fn present<U>(&self, value: Option<U>) -> Result<U> {
        value.ok_or_else(|| error!(CL_INVALID_VALUE, "`{}` is null", self.name))
    }

    /// Refuses a size that no memory has, such as the -1 of a failed `ftell`.
    pub fn check_size(&self, bytes: usize) -> Result<()> {
        let (name, signed) = (self.name, bytes.cast_signed());
        ensure!(signed >= 0, CL_INVALID_VALUE, "the size of `{name}` is (size_t){signed}");
        Ok(())
    }
}

impl<'a, T: Copy + Show> Named<'a, In<T>> {
    pub fn is_null(&self) -> bool {
        self.raw.0.is_null()
    }

    pub fn optional(&self, count: usize) -> Option<Vec<T>> {
        // SAFETY: by the module's contract.
        let read = |index| unsafe { self.raw.0.add(index).read_unaligned() };
        let values: Vec<_> = (!self.is_null()).then(|| (0..count).map(read).collect())?;
        self.shown_as(|| values.show());
        Some(values)
    }

    pub fn required(&self, count: usize) -> Result<Vec<T>> {
        self.present(self.optional(count))
    }

    pub fn array<const N: usize>(&self) -> Result<[T; N]> {
        self.required(N).map(|values| std::array::from_fn(|index| values[index]))
    }

    pub fn one(&self) -> Result<T> {
        let [value] = self.array()?;
        self.shown_as(|| value.show());
        Ok(value)
    }

    /// A list that must be null exactly if its count is zero.
    pub fn list(&self, count: cl_uint) -> Result<Vec<T>> {
        let state = if self.is_null() { "null" } else { "not null" };
        let (name, agrees) = (self.name, self.is_null() == (count == 0));
        ensure!(agrees, CL_INVALID_VALUE, "`{name}` is {state}, but its count is {count}");
        Ok(self.optional(count as usize).unwrap_or_default())
    }

    pub fn non_empty_list(&self, count: cl_uint) -> Result<Vec<T>> {
        ensure!(count > 0, CL_INVALID_VALUE, "the count of `{}` is 0", self.name);
        self.list(count)
    }

    /// For an argument whose type depends on the others.
    pub fn cast<U>(&self) -> Named<'a, In<U>> {
        self.with(In(self.raw.0.cast()))
    }

    pub fn address(&self) -> usize {
        self.raw.0.addr()
    }
}

impl Named<'_, In<isize>> {
    /// A list that is not null, up to and including its first zero.
    pub fn up_to_zero(&self) -> Vec<isize> {
        let mut list = Vec::new();
        while !self.is_null() && list.last() != Some(&0) {
            // SAFETY: the list goes on until then.
            list.push(unsafe { self.raw.0.add(list.len()).read_unaligned() });
        }
        self.shown_as(|| list.show());
        list
    }
}

impl<T: Copy> Out<T> {
    /// Does nothing if it is null.
    pub fn write(self, values: &[T]) {
        if !self.0.is_null() {
            // SAFETY: by the module's contract.
            unsafe { self.0.cast::<u8>().copy_from(values.as_ptr().cast(), size_of_val(values)) }
        }
    }
}

impl<'a, T: Copy + Show> Named<'a, Out<T>> {
    pub fn is_null(&self) -> bool {
        self.raw.0.is_null()
    }

    /// Does nothing if it is null.
    pub fn set(&self, value: T) {
        self.raw.write(&[value]);
        if !self.is_null() {
            self.shown_as(|| format!("-> {}", value.show()));
        }
    }

    pub fn required(&self) -> Result<&Self> {
        self.present((!self.is_null()).then_some(self))
    }

    /// Writes as many of the values as there is room for.
    pub fn set_some(&self, values: &[T], room: cl_uint) -> Result<()> {
        let name = self.name;
        ensure!(room > 0 || self.is_null(), CL_INVALID_VALUE, "`{name}` is given, with no room");
        let values = &values[..values.len().min(room as usize)];
        self.raw.write(values);
        if !self.is_null() {
            self.shown_as(|| format!("-> {}", values.show()));
        }
        Ok(())
    }

    /// For a parameter that the host fills in first.
    pub fn as_input<U>(&self) -> Named<'a, In<U>> {
        self.with(In(self.raw.0.cast()))
    }
}

impl Named<'_, Text> {
    /// A `length` of zero means that it ends with a zero.
    pub fn bytes(&self, length: usize) -> Result<Vec<u8>> {
        let start = self.present((!self.raw.0.is_null()).then_some(self.raw.0))?;
        self.check_size(length)?;
        // SAFETY: by the module's contract, and the length is one that a slice can have.
        let bytes = unsafe {
            match length {
                0 => CStr::from_ptr(start).to_bytes(),
                _ => std::slice::from_raw_parts(start.cast(), length),
            }
        };
        Ok(bytes.to_vec())
    }

    pub fn required(&self) -> Result<String> {
        let text = oclemu_system::text_from_host(&self.bytes(0)?);
        self.shown_as(|| format!("{text:?}"));
        Ok(text)
    }

    pub fn or_empty(&self) -> String {
        self.required().unwrap_or_default()
    }
}

impl<T: Copy + TryInto<u64>> Named<'_, PropertyList<T>> {
    pub fn read(&self) -> Properties {
        let mut list = Vec::new();
        while !self.raw.0.is_null() && (list.len() % 2 == 0 || list.last() != Some(&0)) {
            // SAFETY: the list goes on up to a zero in the place of a name.
            let item = unsafe { self.raw.0.add(list.len()).read_unaligned() };
            list.push(item.try_into().unwrap_or(u64::MAX));
        }
        let properties = Properties(list);
        self.shown_as(|| properties.to_string());
        properties
    }
}

impl Named<'_, Data> {
    pub fn optional(&self) -> Option<HostPointer> {
        // SAFETY: OpenCL requires just what `new` does.
        unsafe { HostPointer::new(self.raw.0) }
    }

    pub fn required(&self) -> Result<HostPointer> {
        self.present(self.optional())
    }
}

impl<F: Copy> Named<'_, Callback<F>> {
    pub fn required(&self) -> Result<F> {
        self.present(self.raw.0)
    }

    /// It may be null only if its `user_data` is too.
    pub fn optional(&self, user_data: Named<Opaque>) -> Result<Option<F>> {
        let is_valid = self.raw.0.is_some() || user_data.raw.0 == 0;
        ensure!(is_valid, CL_INVALID_VALUE, "`user_data` is given, but `{}` is null", self.name);
        Ok(self.raw.0)
    }
}

impl Opaque {
    pub fn of(pointer: *const c_void) -> Self {
        Self(pointer.expose_provenance())
    }
}
