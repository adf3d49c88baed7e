//! Several devices, and sub-devices.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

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

const COUNT: &str = "int total; kernel void k(global int *x) { *x = total += STEP; }";

fn build_for(program: cl_program, device: &Device, options: &CStr) {
    ok!(clBuildProgram(program, 1, &device.id, options.as_ptr(), None, null_mut()));
}

/// What the kernel `k` gives on each device in turn.
fn results<const N: usize>(program: cl_program, devices: [&Device; N]) -> [i32; N] {
    let kernel = create!(clCreateKernel(program, c"k".as_ptr())).unwrap();
    let x = devices[0].unset_buffer(1);
    ok!(clSetKernelArg(kernel, 0, size_of::<cl_mem>(), (&raw const x).cast()));
    devices.map(|device| {
        device.try_launch(kernel, 1, &[]).unwrap();
        device.read::<1>(x)[0]
    })
}

#[test]
fn each_device_has_its_own_build_binary_and_variables() {
    exec("--strict --devices 2", |_| {
        let [first, second] = &Device::share(Device::all());
        let program = first.program(COUNT);
        build_for(program, first, c"-cl-std=CL2.0 -DSTEP=1");
        let status =
            query!(i32, clGetProgramBuildInfo(program, second.id, CL_PROGRAM_BUILD_STATUS));
        assert_eq!(status, CL_BUILD_NONE);
        build_for(program, second, c"-cl-std=CL2.0 -DSTEP=10");
        assert_eq!(results(program, [first, second, first]), [1, 10, 2]);

        let sizes = query!([usize; 2], clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES));
        let mut binaries = sizes.map(|size| vec![0u8; size]);
        let mut starts = binaries.each_mut().map(|binary| binary.as_mut_ptr());
        ok!(clGetProgramInfo(
            program,
            CL_PROGRAM_BINARIES,
            16,
            starts.as_mut_ptr().cast(),
            null_mut()
        ));
        let (swapped, starts) = ([second.id, first.id], starts.as_mut_ptr().cast());
        let loaded = create!(clCreateProgramWithBinary(
            first.context,
            2,
            swapped.as_ptr(),
            sizes.as_ptr(),
            starts,
            null_mut()
        ))
        .unwrap();
        assert_eq!(first.build(loaded, ""), CL_SUCCESS);
        assert_eq!(results(loaded, [first, second]), [10, 1]);

        let object = first.program(COUNT);
        for (device, options) in
            [(first, c"-cl-std=CL2.0 -DSTEP=3"), (second, c"-cl-std=CL2.0 -DSTEP=4")]
        {
            ok!(clCompileProgram(
                object,
                1,
                &device.id,
                options.as_ptr(),
                0,
                null(),
                null_mut(),
                None,
                null_mut()
            ));
        }
        let linked =
            create!(clLinkProgram(first.context, 0, null(), null(), 1, &object, None, null_mut()));
        assert_eq!(results(linked.unwrap(), [first, second]), [3, 4]);

        let alike = first.program(COUNT);
        assert_eq!(first.build(alike, "-cl-std=CL2.0 -DSTEP=5"), CL_SUCCESS);
        assert_eq!(results(alike, [first, second, first]), [5, 5, 10]);
    })
    .exits(0);
}

#[test]
fn a_program_must_be_built_for_the_device_that_runs_it() {
    twins("--devices 2", |_| {
        let [first, second] = &Device::share(Device::all());
        let program = first.program(COUNT);
        build_for(program, if is_fixed() { second } else { first }, c"-cl-std=CL2.0 -DSTEP=1");
        assert_eq!(results(program, [second]), [1]);
    })
    .exits(0)
    .says("has not been built for the queue's device");
}

#[test]
fn a_kernel_must_have_the_same_parameters_on_every_device() {
    exec("--devices 2", |_| {
        let [first, second] = &Device::share(Device::all());
        let program = first.program("kernel void k(REAL x) {}");
        build_for(program, first, c"-DREAL=float");
        build_for(program, second, c"-DREAL=double");
        assert_eq!(
            create!(clCreateKernel(program, c"k".as_ptr())),
            Err(CL_INVALID_KERNEL_DEFINITION)
        );
    })
    .exits(0);
}
