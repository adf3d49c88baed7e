//! What the library exports: the whole API, for a program that calls it with no loader in between.
//!
//! The dispatch table holds the entry points themselves, as a loader's exports could take the place
//! of these.

use std::ffi::c_void;
use std::sync::OnceLock;

use oclemu_runtime::Platform;
use opencl_sys::*;

use crate::api::platform;
use crate::handle::PlatformId;
use crate::pointer::{Opaque, Out, Text};

/// Where the calls of one exported function go, if not to the emulated platform.
pub struct Target {
    name: &'static str,
    address: OnceLock<Option<usize>>,
}

impl Target {
    pub const fn of(name: &'static str) -> Self {
        Self { name, address: OnceLock::new() }
    }

    /// # Safety
    /// `F` must be the type of a pointer to the function with this name.
    pub unsafe fn or<F>(&self, emulated: F) -> F {
        let address = self.address.get_or_init(|| substitute(self.name).map(|it| it as usize));
        // SAFETY: by the caller's promise.
        address.map_or(emulated, |address| unsafe { std::mem::transmute_copy(&address) })
    }
}

fn substitute(name: &str) -> Option<*const c_void> {
    let real = |name| oclemu_forward::entry_point(name, crate::dispatch::ENTRIES);
    let has_platform = match oclemu_forward::is_requested() {
        true => real("clGetPlatformIDs").is_some(),
        false => Platform::is_available(),
    };
    match name {
        "clGetPlatformIDs" if !has_platform => Some(no_platforms as _),
        "clGetExtensionFunctionAddress" if !has_platform => Some(no_function as _),
        _ => oclemu_forward::is_requested().then(|| real(name))?,
    }
}

extern "C" fn no_platforms(_: cl_uint, _: Out<PlatformId>, count: Out<cl_uint>) -> cl_int {
    count.write(&[0]);
    CL_PLATFORM_NOT_FOUND_KHR
}

extern "C" fn no_function(_: Text) -> Opaque {
    Opaque::default()
}

#[unsafe(no_mangle)]
extern "C" fn clIcdGetPlatformIDsKHR(
    num_entries: cl_uint,
    platforms: Out<PlatformId>,
    num_platforms: Out<cl_uint>,
) -> cl_int {
    static TARGET: Target = Target::of("clGetPlatformIDs");
    // SAFETY: that is the type of the entry point with this name.
    let list = unsafe { TARGET.or::<platform::clGetPlatformIDs>(platform::clGetPlatformIDs) };
    list(num_entries, platforms, num_platforms)
}

#[cfg(windows)]
#[unsafe(no_mangle)]
extern "system" fn DllMain(_module: Opaque, reason: u32, _reserved: Opaque) -> i32 {
    const DLL_PROCESS_ATTACH: u32 = 1;
    if reason == DLL_PROCESS_ATTACH {
        oclemu_system::on_load();
    }
    1
}
