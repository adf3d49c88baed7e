//! Several devices, and sub-devices.

use std::ptr::null_mut;

use super::exec::DOUBLE;
use super::opencl::*;
use super::{exec, is_fixed, twins};

#[test]
fn two_devices_may_share_a_buffer_only_through_sub_buffers() {
    twins("--devices 2", |_| {
        let [first, second] = Device::share(Device::all());
        let x = first.buffer(0, &[1; 64]);
        let part = |bytes| if is_fixed() { first.sub_buffer(x, bytes) } else { x };
        first.launch(DOUBLE, &[part(0..128)], 1);
        second.launch("kernel void k(global int *x) { x[1] = 3; }", &[part(128..256)], 1);
        [first, second].iter().for_each(Device::finish);
    })
    .exits(1)
    .says("that launch 1 of `k` uses on another device");
}

#[test]
fn sub_devices_divide_the_compute_units_and_run_kernels() {
    exec("--compute-units 5", |device| {
        let (mut ids, counts) = ([null_mut(); 2], [CL_DEVICE_PARTITION_BY_COUNTS, 3, 2, 0, 0]);
        let with_one_zero = [CL_DEVICE_PARTITION_BY_COUNTS, 3, 2, 0, 77];
        ok!(clCreateSubDevices(device.id, with_one_zero.as_ptr(), 0, null_mut(), null_mut()));
        ok!(clCreateSubDevices(device.id, counts.as_ptr(), 2, ids.as_mut_ptr(), null_mut()));
        assert_eq!(
            ids.map(|id| query!(u32, clGetDeviceInfo(id, CL_DEVICE_MAX_COMPUTE_UNITS))),
            [3, 2]
        );
        assert_eq!(
            query!(usize, clGetDeviceInfo(ids[1], CL_DEVICE_PARENT_DEVICE)),
            device.id.addr()
        );
        let (mut count, equally) = (0, [CL_DEVICE_PARTITION_EQUALLY, 2, 0]);
        ok!(clCreateSubDevices(device.id, equally.as_ptr(), 0, null_mut(), &mut count));
        assert_eq!(count, 2);
        let whole = cl!(clCreateSubDevices(ids[1], equally.as_ptr(), 0, null_mut(), &mut count));
        assert_eq!(whole, CL_DEVICE_PARTITION_FAILED);
        let too_many = cl!(clCreateSubDevices(ids[0], counts.as_ptr(), 0, null_mut(), &mut count));
        assert_eq!(too_many, CL_INVALID_DEVICE_PARTITION_COUNT);

        let [part] = Device::share([ids[0]]);
        let x = part.buffer(0, &[4]);
        part.launch(DOUBLE, &[x], 1);
        assert_eq!(part.read(x), [8]);
        assert_eq!(create!(clCreateCommandQueue(part.context, ids[1], 0)), Err(CL_INVALID_DEVICE));
    })
    .exits(0);
}

#[test]
fn counting_the_devices_of_a_type_does_not_change_theirs() {
    exec("", |device| {
        let (platform, mut count) =
            (query!(usize, clGetDeviceInfo(device.id, CL_DEVICE_PLATFORM)), 0);
        ok!(clGetDeviceIDs(platform as _, CL_DEVICE_TYPE_CPU, 0, null_mut(), &mut count));
        let device_type = query!(u64, clGetDeviceInfo(device.id, CL_DEVICE_TYPE));
        assert_eq!((count, device_type), (1, CL_DEVICE_TYPE_GPU));
    })
    .exits(0);
}
