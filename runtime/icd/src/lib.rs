//! The C entry points of the OpenCL platform, as an installable client driver.
//!
//! They only check handles, convert arguments and catch panics; `oclemu-runtime` does the rest. The
//! host's pointers arrive as the types of [`pointer`], whose methods hold all the dereferencing.

#![allow(non_snake_case, non_camel_case_types)]

#[macro_use]
mod call;

mod api;
mod dispatch;
mod handle;
mod parameter;
mod pointer;

use oclemu_runtime::Platform;
use opencl_sys::*;

use crate::api::platform;
pub use crate::dispatch::CALLS;
use crate::handle::PlatformId;
use crate::parameter::Constant;
use crate::pointer::{Opaque, Out, Text};

// Loaders look these three up by name. Nothing else is exported, so that no other call of the
// host's can bypass the loader.

#[unsafe(no_mangle)]
extern "C" fn clIcdGetPlatformIDsKHR(
    num_entries: cl_uint,
    platforms: Out<PlatformId>,
    num_platforms: Out<cl_uint>,
) -> cl_int {
    if oclemu_forward::is_requested() {
        // SAFETY: these are the loader's own arguments.
        return unsafe {
            oclemu_forward::platform_ids(num_entries, platforms.raw(), num_platforms.raw())
        };
    }
    if !Platform::is_available() {
        num_platforms.write(&[0]);
        return CL_PLATFORM_NOT_FOUND_KHR;
    }
    platform::clGetPlatformIDs(num_entries, platforms, num_platforms)
}

#[unsafe(no_mangle)]
extern "C" fn clGetPlatformInfo(
    platform: PlatformId,
    name: Constant,
    size: usize,
    value: Out<u8>,
    size_ret: Out<usize>,
) -> cl_int {
    if oclemu_forward::is_requested() {
        let platform = std::ptr::with_exposed_provenance_mut(platform.0);
        // SAFETY: these are the loader's own arguments.
        return unsafe {
            oclemu_forward::platform_info(platform, name.0, size, value.raw(), size_ret.raw())
        };
    }
    platform::clGetPlatformInfo(platform, name, size, value, size_ret)
}

#[unsafe(no_mangle)]
extern "C" fn clGetExtensionFunctionAddress(name: Text) -> Opaque {
    if oclemu_forward::is_requested() {
        // SAFETY: this is the loader's own argument.
        return Opaque::of(unsafe { oclemu_forward::extension_address(name.raw()) });
    }
    if !Platform::is_available() {
        return Opaque::default();
    }
    platform::clGetExtensionFunctionAddress(name)
}
