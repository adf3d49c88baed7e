//! The platform and its device.

use oclemu_runtime::{Platform, device};

use super::prelude::*;

/// Hands over a list that has one item.
fn only<T: Copy + Show>(
    item: T,
    room: cl_uint,
    list: Named<Out<T>>,
    count: Named<Out<cl_uint>>,
) -> Result<()> {
    let is_wanted = !list.is_null() || !count.is_null();
    ensure!(is_wanted, CL_INVALID_VALUE, "both `{}` and `{}` are null", list.name, count.name);
    list.set_some(&[item], room)?;
    count.set(1);
    Ok(())
}

calls! {
    fn clGetPlatformIDs(
        num_entries: cl_uint, platforms: Out<PlatformId>, num_platforms: Out<cl_uint>,
    ) {
        only(PlatformId::get(), num_entries, platforms, num_platforms)
    }

    fn clGetDeviceIDs(
        platform: PlatformId, device_type: DeviceTypes, num_entries: cl_uint,
        devices: Out<DeviceId>, num_devices: Out<cl_uint>,
    ) {
        platform.check_unless_null()?;
        device::find(device_type).inspect_err(|_| num_devices.set(0))?;
        only(DeviceId::get(), num_entries, devices, num_devices)
    }

    fn clRetainDevice(device: DeviceId) {
        device.check()
    }

    fn clReleaseDevice(device: DeviceId) {
        device.check()
    }

    fn clGetHostTimer(device: DeviceId, host_timestamp: Out<u64>) {
        device.check()?;
        host_timestamp.required().map(|time| time.set(Platform::get().nanoseconds()))
    }

    fn clGetDeviceAndHostTimer(
        device: DeviceId, device_timestamp: Out<u64>, host_timestamp: Out<u64>,
    ) {
        device.check()?;
        let now = Platform::get().nanoseconds();
        for time in [device_timestamp.required()?, host_timestamp.required()?] {
            time.set(now);
        }
        Ok(())
    }

    fn clUnloadCompiler() {
        Ok(())
    }

    fn clUnloadPlatformCompiler(platform: PlatformId) {
        platform.check()
    }
}

queries! {
    fn clGetPlatformInfo(platform: PlatformId, param_name: Constant) {
        platform.check_unless_null()?;
        Platform::get().info(param_name)
    }

    fn clGetDeviceInfo(device: DeviceId, param_name: Constant) {
        device.check()?;
        device::info(param_name)
    }
}

fn extension_function(name: &str) -> Opaque {
    Opaque::of(match name {
        "clIcdGetPlatformIDsKHR" => clGetPlatformIDs as _,
        "clGetPlatformInfo" => clGetPlatformInfo as _,
        "clCreateProgramWithILKHR" => super::program::clCreateProgramWithIL as _,
        "clGetKernelSubGroupInfoKHR" => super::kernel::clGetKernelSubGroupInfo as _,
        _ => std::ptr::null(),
    })
}

unchecked_calls! {
    fn clGetExtensionFunctionAddress(func_name: Text) -> Opaque {
        Ok(extension_function(&func_name.or_empty()))
    }

    fn clGetExtensionFunctionAddressForPlatform(platform: PlatformId, func_name: Text) -> Opaque {
        Ok(extension_function(&func_name.or_empty()))
    }
}
