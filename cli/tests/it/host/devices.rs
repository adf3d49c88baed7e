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
