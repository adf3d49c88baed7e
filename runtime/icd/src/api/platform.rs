//! The platform and its device.

use oclemu_runtime::{Platform, device};

use super::prelude::*;

fn hand_over<T: Copy + Show>(
    items: &[T],
    room: cl_uint,
    list: Named<Out<T>>,
    count: Named<Out<cl_uint>>,
) -> Result<()> {
    let is_wanted = !list.is_null() || !count.is_null();
    ensure!(is_wanted, CL_INVALID_VALUE, "both `{}` and `{}` are null", list.name, count.name);
    list.set_some(items, room)?;
    count.set(items.len() as cl_uint);
    Ok(())
}

fn handles(devices: Vec<LogicalDevice>) -> Vec<DeviceId> {
    devices.into_iter().map(DeviceId::from).collect()
}

calls! {
    fn clGetPlatformIDs(
        num_entries: cl_uint, platforms: Out<PlatformId>, num_platforms: Out<cl_uint>,
    ) {
        hand_over(&[PlatformId::get()], num_entries, platforms, num_platforms)
    }

    fn clGetDeviceIDs(
        platform: PlatformId, device_type: DeviceTypes, num_entries: cl_uint,
        devices: Out<DeviceId>, num_devices: Out<cl_uint>,
    ) {
        platform.check_unless_null()?;
        let found = device::find(device_type, devices.is_null());
        let found = found.inspect_err(|_| num_devices.set(0))?;
        hand_over(&handles(found), num_entries, devices, num_devices)
    }

    fn clCreateSubDevices(
        in_device: DeviceId, properties: In<isize>, num_devices: cl_uint,
        out_devices: Out<DeviceId>, num_devices_ret: Out<cl_uint>,
    ) {
        let device = in_device.get()?;
        // A list of counts should end in two zeros, but Intel's SYCL runtime writes only one.
        let by_counts = properties.one()? == CL_DEVICE_PARTITION_BY_COUNTS;
        let mut properties = properties.up_to_zero();
        properties.extend(by_counts.then_some(0));
        let count = device.divide(&properties)?.len() as cl_uint;
        if !out_devices.is_null() {
            ensure!(num_devices >= count, CL_INVALID_VALUE, "`num_devices` is less than {count}");
            out_devices.set_some(&handles(device.create_sub_devices(&properties)?), count)?;
        }
        num_devices_ret.set(count);
        Ok(())
    }

    fn clRetainDevice(device: DeviceId) {
        device.get().map(LogicalDevice::retain)
    }

    fn clReleaseDevice(device: DeviceId) {
        device.get().map(LogicalDevice::release)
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
        device.get()?.info(param_name)
    }
}

fn extension_function(name: &str) -> Opaque {
    Opaque::of(match name {
        "clIcdGetPlatformIDsKHR" => clGetPlatformIDs as _,
        "clGetPlatformInfo" => clGetPlatformInfo as _,
        "clCreateProgramWithILKHR" => super::program::clCreateProgramWithIL as _,
        "clGetKernelSubGroupInfoKHR" => super::kernel::clGetKernelSubGroupInfo as _,
        _ => return super::shared::extension_function(name),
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
