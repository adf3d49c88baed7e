//! What the loader asks of a driver, and the hooks that hide the platform's other devices.

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

use opencl_sys::*;

use super::text;
use crate::{driver, inspection, system, timing};

/// `clIcdGetPlatformIDsKHR`.
///
/// # Safety
/// As for that function.
pub unsafe extern "C" fn platform_ids(
    room: cl_uint,
    platforms: *mut cl_platform_id,
    count: *mut cl_uint,
) -> cl_int {
    only(driver::get().platform.raw(), room, platforms, count)
}

/// `clGetExtensionFunctionAddress`.
///
/// # Safety
/// As for that function.
pub unsafe extern "C" fn extension_address(name: *const c_char) -> *mut c_void {
    let driver = driver::get();
    match text(name).as_str() {
        "clIcdGetPlatformIDsKHR" => platform_ids as _,
        "clGetPlatformInfo" => driver.table.clGetPlatformInfo.map_or(null_mut(), |it| it as _),
        _ => replaced(name, (driver.extension_address)(name)),
    }
}

/// A loader of `cl_khr_icd` 2.0 builds a dispatch table of its own, from these addresses.
unsafe extern "C" fn function_address(
    platform: cl_platform_id,
    name: *const c_char,
) -> *mut c_void {
    type Function = unsafe extern "C" fn(cl_platform_id, *const c_char) -> *mut c_void;
    let own = (driver::get().extension_address)(c"clIcdGetFunctionAddressForPlatformKHR".as_ptr());
    let (own, name) =
        (std::mem::transmute::<*mut c_void, Function>(own)(platform, name), text(name));
    let hook = super::all().find(|hook| hook.name == name && hook.is_installed());
    hook.map_or(own, |hook| hook.function.cast_mut())
}

/// The hook that stands for one of the driver's extension functions, or else that function.
unsafe fn replaced(name: *const c_char, own: *mut c_void) -> *mut c_void {
    match text(name).as_str() {
        _ if own.is_null() => own,
        "clIcdGetFunctionAddressForPlatformKHR" => function_address as _,
        "clSetKernelArgMemPointerINTEL" => super::kernel::hook_pointer_setter(own),
        "clCreateProgramWithILKHR" => super::program::hook_il_creator(own),
        name if name.starts_with("clEnqueue") => {
            crate::objects::lock().schedule.has_unseen_commands = true;
            own
        }
        _ => own,
    }
}

/// Hands over a list that has one item.
unsafe fn only(
    item: *mut c_void,
    room: cl_uint,
    list: *mut *mut c_void,
    count: *mut cl_uint,
) -> cl_int {
    if list.is_null() && count.is_null() || !list.is_null() && room == 0 {
        return CL_INVALID_VALUE;
    }
    super::put(list, item);
    super::put(count, 1);
    CL_SUCCESS
}

pub(super) fn is_of_type(wanted: cl_device_type) -> bool {
    let own = ask!(clGetDeviceInfo(driver::get().device.raw(), CL_DEVICE_TYPE) as cl_device_type);
    wanted & (own | CL_DEVICE_TYPE_DEFAULT) != 0
}

/// Exit handlers run last to first, so one that is added with the program's first launch runs while
/// the driver still works.
pub(super) fn prepare_for_exit() {
    extern "C" fn at_exit() {
        let _ = std::panic::catch_unwind(|| {
            inspection::drain();
            timing::save();
        });
    }
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| system::at_exit(at_exit));
}

hooks! {
    fn clGetDeviceIDs(
        platform: cl_platform_id, wanted: cl_device_type, room: cl_uint, devices: *mut cl_device_id,
        count: *mut cl_uint,
    ) -> cl_int {
        let driver = driver::get();
        if !driver.has_others {
            return real!(clGetDeviceIDs(platform, wanted, room, devices, count));
        }
        match real!(clGetDeviceIDs(platform, wanted, 0, null_mut(), &mut 0)) {
            CL_SUCCESS if is_of_type(wanted) => only(driver.device.raw(), room, devices, count),
            code => {
                super::put(count, 0);
                if code == CL_SUCCESS { CL_DEVICE_NOT_FOUND } else { code }
            }
        }
    }

    fn clGetExtensionFunctionAddressForPlatform(platform: cl_platform_id, name: *const c_char) -> *mut c_void {
        replaced(name, real!(clGetExtensionFunctionAddressForPlatform(platform, name)))
    }
}
