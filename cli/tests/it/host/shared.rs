//! Shared virtual memory, and unified shared memory.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use super::exec::DOUBLE;
use super::opencl::*;
use super::{command, exec, exec_in, is_fixed, twins, with_host};
use crate::support::Folder;

const FINE: cl_mem_flags = CL_MEM_SVM_FINE_GRAIN_BUFFER;
const FOLLOW: &str = "kernel void k(global int *global *link) { **link += 1; }";

fn allocate(device: &Device, flags: cl_mem_flags, count: usize) -> *mut i32 {
    cl!(clSVMAlloc(device.context, flags, 4 * count, 0)).cast()
}

fn kernel_on(device: &Device, source: &str, pointer: *mut i32) -> cl_kernel {
    let program = device.program(source);
    assert_eq!(device.build(program, "-cl-std=CL2.0"), CL_SUCCESS);
    let kernel = create!(clCreateKernel(program, c"k".as_ptr())).unwrap();
    ok!(clSetKernelArgSVMPointer(kernel, 0, pointer.cast()));
    kernel
}

fn while_mapped<T>(device: &Device, pointer: *mut i32, work: impl FnOnce() -> T) -> T {
    let flags = CL_MAP_READ | CL_MAP_WRITE;
    ok!(clEnqueueSVMMap(device.queue, 1, flags, pointer.cast(), 4, 0, null(), null_mut()));
    let result = work();
    ok!(clEnqueueSVMUnmap(device.queue, pointer.cast(), 0, null(), null_mut()));
    result
}

/// A kernel that follows a pointer to a counter, which starts at 41. The launch is told of it on request.
fn following(device: &Device, is_listed: bool) -> (cl_kernel, *mut i32) {
    let (link, counter) = (allocate(device, FINE, 2), allocate(device, FINE, 1));
    store(counter, 41);
    // SAFETY: there is room for a pointer.
    unsafe { link.cast::<*mut i32>().write(counter) };
    let kernel = kernel_on(device, FOLLOW, link);
    if is_listed {
        ok!(clSetKernelExecInfo(
            kernel,
            CL_KERNEL_EXEC_INFO_SVM_PTRS,
            8,
            (&raw const counter).cast()
        ));
    }
    (kernel, counter)
}

#[test]
fn coarse_grained_memory_needs_a_map() {
    twins("", |device| {
        let x = allocate(device, 0, 1);
        while_mapped(device, x, || store(x, 21));
        device.try_launch(kernel_on(device, DOUBLE, x), 1, &[]).unwrap();
        device.finish();
        if is_fixed() {
            assert_eq!(while_mapped(device, x, || load(x)), 42);
        } else {
            load(x);
        }
        cl!(clSVMFree(device.context, x.cast()));
    })
    .exits(1)
    .says("the host uses a coarse-grained allocation that is made here while it is not mapped");
}

#[test]
fn a_launch_must_be_told_of_what_its_pointers_lead_to() {
    twins("", |device| {
        let (kernel, counter) = following(device, is_fixed());
        device.try_launch(kernel, 1, &[]).unwrap();
        device.finish();
        assert_eq!(load(counter), 42);
    })
    .exits(1)
    .says("unlisted-memory");
}

#[test]
fn a_kernel_may_not_follow_a_pointer_into_freed_memory() {
    exec("", |device| {
        let (kernel, counter) = following(device, true);
        cl!(clSVMFree(device.context, counter.cast()));
        device.try_launch(kernel, 1, &[]).unwrap();
    })
    .exits(1)
    .says("use-after-free");
}

#[test]
fn freeing_does_not_wait_unless_it_is_a_command() {
    twins("", |device| {
        let (x, gate) = (allocate(device, FINE, 1), device.user_event());
        device.try_launch(kernel_on(device, DOUBLE, x), 1, &[gate]).unwrap();
        if is_fixed() {
            let mut pointers = [x.cast::<c_void>()];
            let list = pointers.as_mut_ptr();
            ok!(clEnqueueSVMFree(device.queue, 1, list, None, null_mut(), 0, null(), null_mut()));
        } else {
            cl!(clSVMFree(device.context, x.cast()));
        }
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        device.finish();
    })
    .exits(1)
    .says("clSVMFree frees a fine-grained allocation of 4 bytes before the host has waited for launch 1");
}

#[test]
fn device_memory_is_filled_and_copied_within_its_bounds() {
    type Allocate =
        extern "C" fn(cl_context, cl_device_id, usize, usize, u32, *mut i32) -> *mut c_void;
    twins("", |device| {
        let function = cl!(clGetExtensionFunctionAddress(c"clDeviceMemAllocINTEL".as_ptr()));
        // SAFETY: that is the function's signature.
        let allocate = unsafe { std::mem::transmute::<*mut c_void, Allocate>(function) };
        let (x, queue) = (allocate(device.context, device.id, 0, 8, 0, null_mut()), device.queue);
        ok!(clEnqueueSVMMemFill(queue, x, [3].as_ptr().cast(), 4, 8, 0, null(), null_mut()));
        device
            .try_launch(kernel_on(device, DOUBLE, x.cast::<i32>().wrapping_add(1)), 1, &[])
            .unwrap();
        let (mut values, size) = ([0; 3], if is_fixed() { 8 } else { 12 });
        cl!(clEnqueueSVMMemcpy(
            queue,
            1,
            values.as_mut_ptr().cast(),
            x,
            size,
            0,
            null(),
            null_mut()
        ));
        assert_eq!(values, if is_fixed() { [3, 6, 0] } else { [0; 3] });
    })
    .exits(1)
    .says("it covers bytes 0 to 12 of a device allocation of 8 bytes");
}

#[test]
fn a_buffer_over_an_allocation_must_fit_it() {
    exec("--check none", |device| {
        let x = allocate(device, 0, 1).cast();
        let buffer = |size| create!(clCreateBuffer(device.context, CL_MEM_USE_HOST_PTR, size, x));
        assert_eq!([4, 5].map(|size| buffer(size).err()), [None, Some(CL_INVALID_BUFFER_SIZE)]);
    })
    .exits(0);
}

#[test]
fn a_capture_keeps_the_addresses_that_pointers_hold() {
    let folder = Folder::new();
    exec_in(&folder, "--capture saved", |device| {
        let (kernel, _) = following(device, false);
        device.try_launch(kernel, 1, &[]).unwrap();
    })
    .exits(1);
    folder.oclemu("run saved/0001-k.oclcap").exits(1).says("unlisted-memory");
}

#[test]
fn results_and_profiles_have_what_pointers_lead_to() {
    let folder = Folder::new();
    let json = with_host(command(&folder, "profile --json --capture saved"), |device| {
        device.try_launch(following(device, true).0, 1, &[]).unwrap();
    });
    let of_capture = folder.oclemu("profile --json saved/0001-k.oclcap");
    for json in [json, of_capture].map(|output| output.exits(0).json()) {
        let buffers = json["buffers"].as_array().unwrap().iter();
        assert_eq!(buffers.filter(|it| it["size"] == 4 && it["written"] == 4).count(), 1, "{json}");
    }
    let json = folder.oclemu("run --json saved/0001-k.oclcap").exits(0).json();
    let buffers = json["buffers"].as_object().unwrap();
    let (_, counter) = buffers.iter().find(|(name, _)| name.starts_with("svm_")).unwrap();
    assert_eq!((counter, buffers.len()), (&serde_json::json!([42]), 2));
}

#[test]
fn a_capture_of_format_2_opens_with_its_linked_list() {
    let folder = Folder::new().with("list.oclcap", include_bytes!("samples/format-2.oclcap"));
    folder.oclemu("run list.oclcap --json").exits(0).prints(r#""sum":[42]"#);
}

#[test]
fn the_host_must_stay_within_a_fine_grained_allocation() {
    twins("", |device| {
        let x = allocate(device, FINE, 4);
        store(x.wrapping_add(if is_fixed() { 3 } else { 4 }), 1);
        cl!(clSVMFree(device.context, x.cast()));
    })
    .exits(1)
    .says("the host writes past the end of a fine-grained allocation of 16 bytes");
}

#[test]
fn an_allocation_that_is_never_freed_is_a_leak() {
    exec("--leaks", |device| {
        let [_, freed] = [(); 2].map(|()| allocate(device, 0, 1));
        cl!(clSVMFree(device.context, freed.cast()));
    })
    .exits(1)
    .says("1 shared memory object made here was never released");
}

#[test]
fn an_imitated_device_has_only_its_own_kinds_of_shared_memory() {
    let folder = Folder::new().with("card.toml", "[queries]\nCL_DEVICE_SVM_CAPABILITIES = 3");
    exec_in(&folder, "--imitate card.toml", |device| {
        assert!(!allocate(device, FINE, 1).is_null());
        assert!(allocate(device, FINE | CL_MEM_SVM_ATOMICS, 1).is_null());
    })
    .exits(0)
    .says("the device has no atomics in shared memory");
}

#[test]
fn a_preset_warns_of_fine_grained_memory_that_its_devices_lack() {
    exec("--imitate nvidia", |device| assert!(!allocate(device, FINE, 1).is_null()))
        .exits(0)
        .says("warning[device-limit]: the device has no fine-grained shared memory");
}
