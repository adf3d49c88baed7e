//! The functions that take the place of the driver's own in its dispatch table.
//!
//! Each passes the program's arguments on as they are. It reads through them only as far as the
//! driver would, and so may rely on them as the driver does.

#![allow(non_snake_case, unsafe_op_in_unsafe_fn)]

use std::cell::Cell;
use std::ffi::c_void;

use oclemu_runtime::foreign;
use opencl_sys::cl_icd::_cl_icd_dispatch as Dispatch;
use opencl_sys::*;

use crate::driver::Handle;

/// Defines hooks, and a list of them. The compiler checks each signature against the table's.
macro_rules! hooks {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block)*) => {
        $(unsafe extern "C" fn $name($($parameter: $type),*) $(-> $result)? $body)*

        pub(super) fn hooks() -> Vec<super::Hook> {
            use super::Dispatch;
            vec![$({
                let _fits = |table: &mut Dispatch| table.$name = Some($name);
                let offset = std::mem::offset_of!(Dispatch, $name);
                super::Hook { name: stringify!($name), offset, function: $name as *const _ }
            }),*]
        }
    };
}

/// Forwards a call that returns a status, and reports its failure.
macro_rules! forward {
    ($name:ident($($argument:expr),* $(,)?)) => {
        super::reported(stringify!($name), real!($name($($argument),*)))
    };
}

/// Likewise for a call that ends with `errcode_ret`.
macro_rules! create {
    ($name:ident($($argument:expr),*; $errcode_ret:expr)) => {{
        let mut code = CL_SUCCESS;
        let made = real!($name($($argument,)* &mut code));
        super::put($errcode_ret, code);
        super::reported(stringify!($name), code);
        made
    }};
}

mod commands;
mod context;
mod event;
mod kernel;
pub mod loader;
mod memory;
mod program;
mod references;

pub struct Hook {
    pub name: &'static str,
    /// In the dispatch table.
    pub offset: usize,
    pub function: *const c_void,
}

impl Hook {
    /// The entry that this hook takes in a table.
    pub fn entry(&self, table: *const Dispatch) -> *const *const c_void {
        table.wrapping_byte_add(self.offset).cast()
    }

    /// Only an entry that the driver has is hooked.
    pub fn is_installed(&self) -> bool {
        // SAFETY: the offset is that of a field which holds a pointer.
        unsafe { !self.entry(&crate::driver::get().table).read().is_null() }
    }
}

pub fn all() -> impl Iterator<Item = Hook> {
    let modules = [
        commands::hooks,
        context::hooks,
        event::hooks,
        kernel::hooks,
        loader::hooks,
        memory::hooks,
        program::hooks,
        references::hooks,
    ];
    modules.into_iter().flat_map(|hooks| hooks())
}

thread_local! {
    static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// Whether the driver has called the program back on this thread, which must then not block.
pub fn is_in_callback() -> bool {
    IS_IN_CALLBACK.get()
}

fn reported(call: &'static str, code: cl_int) -> cl_int {
    if code != CL_SUCCESS {
        foreign::call_failed(call, code, &crate::driver::get().request.device.name);
    }
    code
}

/// Gives the program a result, unless it has passed null.
unsafe fn put<T>(place: *mut T, value: T) {
    if !place.is_null() {
        place.write(value);
    }
}

/// A list of the program's. It is empty if the pointer is null.
unsafe fn list<'a, T>(start: *const T, count: impl TryInto<usize>) -> &'a [T] {
    match count.try_into() {
        Ok(count) if !start.is_null() => std::slice::from_raw_parts(start, count),
        _ => &[],
    }
}

fn handles(objects: &[*mut c_void]) -> &[Handle] {
    objects.iter().for_each(|object| _ = object.expose_provenance());
    // SAFETY: a handle is an address.
    unsafe { std::slice::from_raw_parts(objects.as_ptr().cast(), objects.len()) }
}

/// A string of the program's. It is empty if the pointer is null.
unsafe fn text(start: *const std::ffi::c_char) -> String {
    if start.is_null() {
        String::new()
    } else {
        std::ffi::CStr::from_ptr(start).to_string_lossy().into()
    }
}
