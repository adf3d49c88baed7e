//! Handles, errors and their explanations, and programs.

use std::ptr::{null, null_mut};

use super::exec;
use super::exec::DOUBLE;
use super::opencl::*;

/// Leaves this process so many more bytes of address space.
#[cfg(target_os = "linux")]
fn leave_room_for(bytes: u64) {
    let sizes = std::fs::read_to_string("/proc/self/statm").unwrap();
    let pages: u64 = sizes.split(' ').next().unwrap().parse().unwrap();
    // SAFETY: both calls take plain values.
    unsafe {
        let most = pages * libc::sysconf(libc::_SC_PAGESIZE) as u64 + bytes;
        let limit = libc::rlimit { rlim_cur: most, rlim_max: most };
        assert_eq!(libc::setrlimit(libc::RLIMIT_AS, &limit), 0);
    }
}

/// Writes into the middle of a large unset buffer, with no room to note which bytes that sets.
#[cfg(target_os = "linux")]
fn write_without_room(device: &Device) -> Result<[i32; 2], cl_int> {
    let (x, seven) = (device.unset_buffer(1 << 28), std::ptr::from_ref(&7i32).cast());
    let kernel = device.kernel("kernel void k(global int *x) { x[0] = x[1]; }", &[x]);
    leave_room_for(1 << 29);
    ok!(clEnqueueWriteBuffer(device.queue, x, 1, 4, 4, seven, 0, null(), null_mut()));
    let launch = device.try_launch(kernel, 1, &[])?;
    cl!(clWaitForEvents(1, &launch));
    if status(launch) < 0 { Err(status(launch)) } else { device.try_read(x) }
}

#[cfg(target_os = "linux")]
#[test]
fn a_buffer_that_cannot_be_followed_fails_a_checked_launch() {
    exec("", |device| assert_eq!(write_without_room(device), Err(CL_OUT_OF_RESOURCES)))
        .refuses("not enough memory to follow");
}

#[cfg(target_os = "linux")]
#[test]
fn a_buffer_that_cannot_be_followed_works_without_the_check() {
    exec("--check all,-uninitialized", |device| assert_eq!(write_without_room(device), Ok([7, 7])))
        .exits(0);
}

#[test]
fn a_stale_handle_is_a_finding_and_a_mistaken_one_an_error_code() {
    exec("", |device| {
        let x = device.buffer(0, &[1]);
        let kernel = device.kernel(DOUBLE, &[x]);
        ok!(clReleaseMemObject(x));
        device.buffer(0, &[2]);
        assert_eq!(cl!(clReleaseMemObject(x)), CL_INVALID_MEM_OBJECT);
        assert_eq!(device.try_read::<1>(kernel), Err(CL_INVALID_MEM_OBJECT));
        assert_eq!(device.try_launch(kernel, 1, &[]), Err(CL_INVALID_KERNEL_ARGS));
        assert_eq!(
            cl!(clSetKernelArg(kernel, 0, 8, [12345u64].as_ptr().cast())),
            CL_INVALID_MEM_OBJECT
        );
    })
    .exits(1)
    .says("clReleaseMemObject: this cl_mem is released more often than retained")
    .says("its last reference is released here")
    .says("`buffer` is a cl_kernel, not a cl_mem")
    .says("the memory object for argument 0 of `k` (`int* x`) has been released");
}

#[test]
fn a_failure_names_the_rule_and_the_caller_once() {
    let output = exec("", |device| {
        let x = device.buffer(0, &[1]);
        (0..5).for_each(|_| assert_eq!(device.try_read::<2>(x), Err(CL_INVALID_VALUE)));
    });
    let output = output.exits(0).says("bytes 0 to 8, but the buffer has 4").says("try_read");
    assert_eq!(output.stderr.matches("failed with").count(), 1);
}

#[test]
fn the_device_is_of_whichever_type_is_sought() {
    exec("", |_| {
        for sought in [CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU] {
            let id = Device::find(sought).unwrap();
            assert_eq!(query!(u64, clGetDeviceInfo(id, CL_DEVICE_TYPE)), sought);
        }
        assert_eq!(Device::find(CL_DEVICE_TYPE_CUSTOM), Err(CL_DEVICE_NOT_FOUND));
    })
    .exits(0);
}

#[test]
fn a_sub_buffer_shares_bytes_but_has_its_own_bounds() {
    exec("", |device| {
        let whole = device.buffer(0, &[1; 35]);
        let region = [128usize, 8].as_ptr().cast();
        let part = create!(clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, region));
        device.launch(DOUBLE, &[part.unwrap()], 3);
        assert_eq!(device.read::<35>(whole)[31..], [1, 2, 2, 1]);
    })
    .exits(1)
    .says("out-of-bounds");
}

#[test]
fn rectangles_overlap_only_where_their_rows_do() {
    exec("", |device| {
        let x = device.buffer(0, &[1, 2, 3, 4, 5, 6, 7, 8]);
        let copy = |to_byte: usize| {
            let [from, to, region] = &[[0; 3], [to_byte, 0, 0], [8, 2, 1]];
            let (from, to, region, queue) =
                (from.as_ptr(), to.as_ptr(), region.as_ptr(), device.queue);
            cl!(clEnqueueCopyBufferRect(
                queue,
                x,
                x,
                from,
                to,
                region,
                16,
                0,
                16,
                0,
                0,
                null(),
                null_mut()
            ))
        };
        assert_eq!(
            [copy(4), copy(8), copy(12)],
            [CL_MEM_COPY_OVERLAP, CL_SUCCESS, CL_INVALID_VALUE]
        );
        assert_eq!(device.read(x), [1, 2, 1, 2, 5, 6, 5, 6]);
    })
    .exits(0);
}

#[test]
fn an_image_keeps_the_hosts_row_pitch() {
    exec("", |device| {
        let format =
            cl_image_format { image_channel_order: CL_R, image_channel_data_type: CL_SIGNED_INT32 };
        let mut rows = [1, 2, -1, 3, 4, -1];
        let (flags, host) = (CL_MEM_USE_HOST_PTR, rows.as_mut_ptr().cast());
        let image =
            create!(clCreateImage2D(device.context, flags, &format, 2, 2, 12, host)).unwrap();
        let source = "kernel void k(read_only image2d_t in, global int *out) {
            int i = get_global_id(0);
            out[i] = read_imagei(in, (int2)(i % 2, i / 2)).x;
        }";
        let out = device.unset_buffer(4);
        device.launch(source, &[image, out], 4);
        assert_eq!(device.read(out), [1, 2, 3, 4]);
    })
    .exits(0);
}

#[test]
fn a_failed_build_is_shown_and_can_be_repeated() {
    exec("", |device| {
        let program = device.program("kernel void k(global int *x) { *x = AMOUNT; }");
        assert_eq!(device.build(program, "-nonsense"), CL_INVALID_BUILD_OPTIONS);
        assert_eq!(device.build(program, ""), CL_BUILD_PROGRAM_FAILURE);
        assert_eq!(
            create!(clCreateKernel(program, c"k".as_ptr())),
            Err(CL_INVALID_PROGRAM_EXECUTABLE)
        );
        assert_eq!(device.build(program, "-DAMOUNT=1 -cl-nv-verbose -g -O0"), CL_SUCCESS);
        create!(clCreateKernel(program, c"k".as_ptr())).unwrap();
        assert_eq!(device.build(program, ""), CL_INVALID_OPERATION);
    })
    .exits(0)
    .says("undeclared identifier");
}

#[test]
fn a_binary_loads_unless_it_is_damaged() {
    exec("", |device| {
        let program = device.program(DOUBLE);
        assert_eq!(device.build(program, ""), CL_SUCCESS);
        let mut binary =
            vec![0u8; query!(usize, clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES))];
        let mut pointers = [binary.as_mut_ptr()];
        ok!(clGetProgramInfo(
            program,
            CL_PROGRAM_BINARIES,
            8,
            pointers.as_mut_ptr().cast(),
            null_mut()
        ));
        let load = |bytes: &[u8]| {
            let (context, id, length) = (device.context, &device.id, &bytes.len());
            let (mut start, mut status) = (bytes.as_ptr(), 1);
            let made =
                create!(clCreateProgramWithBinary(context, 1, id, length, &mut start, &mut status));
            assert_eq!(status, made.err().unwrap_or(CL_SUCCESS));
            made
        };
        assert_eq!(device.build(load(&binary).unwrap(), ""), CL_SUCCESS);
        assert_eq!(load(&[]), Err(CL_INVALID_VALUE));
        for at in (0..binary.len()).rev() {
            let changed = [&binary[..at], &[!binary[at]], &binary[at + 1..]].concat();
            assert_eq!(load(&changed), Err(CL_INVALID_BINARY));
            assert_eq!(load(&binary[..at.max(1)]), Err(CL_INVALID_BINARY));
        }
    })
    .exits(0)
    .says("damaged");
}

#[test]
fn deep_nesting_is_refused_on_a_thread_with_little_stack() {
    exec("", |_| {
        let build = || {
            let (open, close) = ("(".repeat(200_000), ")".repeat(200_000));
            let device = Device::open();
            device.build(
                device.program(&format!(
                    "constant int x = {open}1{close} + {}1;",
                    "-+".repeat(100_000)
                )),
                "",
            )
        };
        let thread = std::thread::Builder::new().stack_size(64 << 10).spawn(build).unwrap();
        assert_eq!(thread.join().unwrap(), CL_BUILD_PROGRAM_FAILURE);
    })
    .exits(0);
}

#[test]
fn memory_past_the_devices_is_refused() {
    exec("--global-mem-size 1K", |device| {
        let allocate = |size| create!(clCreateBuffer(device.context, 0, size, null_mut()));
        assert_eq!(allocate(1025), Err(CL_INVALID_BUFFER_SIZE));
        let first = allocate(1000).unwrap();
        assert_eq!(allocate(100), Err(CL_MEM_OBJECT_ALLOCATION_FAILURE));
        ok!(clReleaseMemObject(first));
        allocate(1024).unwrap();
    })
    .exits(0)
    .says("--global-mem-size");
}

#[test]
fn sizes_that_no_memory_has_are_refused() {
    exec("", |device| {
        let (context, queue, x) = (device.context, device.queue, device.buffer(0, &[1, 2]));
        let mut values = [0; 2];
        let host = values.as_mut_ptr().cast();
        let [zero, far, region] = [&[0; 3], &[0, 0, usize::MAX], &[4, 2, 1]].map(|it| it.as_ptr());
        for (origin, pitch) in [(far, 0), (zero, usize::MAX)] {
            #[rustfmt::skip]
            let status = cl!(clEnqueueReadBufferRect(
                queue, x, 1, zero, origin, region, 0, 0, pitch, 0, host, 0, null(), null_mut()
            ));
            assert_eq!(status, CL_INVALID_VALUE);
        }
        let format =
            cl_image_format { image_channel_order: CL_R, image_channel_data_type: CL_SIGNED_INT32 };
        let image =
            create!(clCreateImage2D(context, CL_MEM_COPY_HOST_PTR, &format, 1, 2, 1 << 63, host));
        assert_eq!(image, Err(CL_INVALID_IMAGE_SIZE));
        let mut text = DOUBLE.as_ptr().cast();
        let program = create!(clCreateProgramWithSource(context, 1, &mut text, &usize::MAX));
        assert_eq!(program, Err(CL_INVALID_VALUE));
    })
    .exits(0)
    .says("the size of `strings` is (size_t)-1");
}
