//! `api` findings, each beside its correct twin, and the state of memory across commands.

use std::ptr::{null, null_mut};

use super::exec;
use super::opencl::*;

const COPY: &str = "kernel void k(global int *from, global int *to) { *to = *from; }";
const BRANCH: &str = "kernel void k(global int *x) { if (x[get_global_id(0)]) printf(\"\"); }";

#[test]
fn a_kernel_may_not_be_given_what_is_mapped_for_writing() {
    exec("", |device| {
        let (from, to) = (device.buffer(0, &[1]), device.buffer(0, &[2]));
        device.map(from, CL_MAP_WRITE, 1);
        device.launch(COPY, &[from, to], 1);
    })
    .exits(1)
    .says("the kernel is given `from` while the host has it mapped for writing");
}

#[test]
fn a_kernel_may_not_write_what_is_mapped_for_reading() {
    exec("", |device| {
        let (from, to) = (device.buffer(0, &[1]), device.buffer(0, &[1]));
        device.map(to, CL_MAP_READ, 1);
        device.launch(COPY, &[from, to], 1);
    })
    .exits(1)
    .says("the kernel writes `to` while the host has it mapped for reading");
}

#[test]
fn reading_what_is_mapped_for_reading_is_fine() {
    exec("", |device| {
        let (from, to) = (device.buffer(0, &[1]), device.buffer(0, &[2]));
        let (source, target) = (device.map(from, CL_MAP_READ, 1), device.map(to, CL_MAP_WRITE, 1));
        device.unmap(to, target);
        device.launch(COPY, &[from, to], 1);
        device.unmap(from, source);
        assert_eq!(device.read(to), [1]);
    })
    .exits(0);
}

#[test]
fn the_host_may_not_write_through_a_mapping_for_reading() {
    exec("", |device| {
        let x = device.buffer(0, &[1]);
        let mapped = device.map(x, CL_MAP_READ, 1);
        // SAFETY: one element is mapped.
        unsafe { mapped.write(2) };
        device.unmap(x, mapped);
    })
    .exits(1)
    .says("mapped only for reading");
}

#[test]
fn a_fresh_buffer_mapped_for_reading_may_serve_as_pinned_memory() {
    exec("", |device| {
        let (x, staging) = (device.buffer(0, &[1]), device.unset_buffer(1));
        let pinned = device.map(staging, CL_MAP_READ, 1);
        ok!(clEnqueueReadBuffer(device.queue, x, 1, 0, 4, pinned.cast(), 0, null(), null_mut()));
        device.unmap(staging, pinned);
    })
    .exits(0);
}

#[test]
fn host_access_against_the_flags_fails_and_is_a_finding() {
    exec("", |device| {
        let x = device.buffer(CL_MEM_HOST_NO_ACCESS, &[1]);
        assert_eq!(device.try_read::<1>(x), Err(CL_INVALID_OPERATION));
    })
    .exits(1)
    .says("the host reads a memory object that was made with CL_MEM_HOST_NO_ACCESS");
}

#[test]
fn leaks_are_findings_on_request() {
    let leak = |device: &Device| {
        device.unset_buffer(1);
        ok!(clReleaseCommandQueue(device.queue));
        ok!(clReleaseContext(device.context));
    };
    exec("", leak).exits(0);
    exec("--leaks", leak).exits(1).says("1 cl_mem object made here").says("1 finding");
}

#[test]
fn every_kind_of_host_write_sets_memory() {
    exec("", |device| {
        let (x, queue, one) = (device.unset_buffer(4), device.queue, [1].as_ptr().cast());
        device.unmap(x, device.map(x, CL_MAP_WRITE_INVALIDATE_REGION, 1));
        ok!(clEnqueueWriteBuffer(queue, x, 1, 4, 4, one, 0, null(), null_mut()));
        ok!(clEnqueueFillBuffer(queue, x, one, 4, 8, 4, 0, null(), null_mut()));
        ok!(clEnqueueCopyBuffer(queue, x, x, 4, 12, 4, 0, null(), null_mut()));
        device.launch(BRANCH, &[x], 4);
    })
    .exits(0);
}

#[test]
fn a_copy_of_unset_memory_is_unset() {
    exec("", |device| {
        let (from, to) = (device.unset_buffer(1), device.buffer(0, &[1]));
        ok!(clEnqueueCopyBuffer(device.queue, from, to, 0, 0, 4, 0, null(), null_mut()));
        device.launch(BRANCH, &[to], 1);
    })
    .exits(1)
    .says("uninitialized");
}

#[test]
fn a_released_argument_is_found_though_an_earlier_launch_still_holds_it() {
    exec("", |device| {
        let (x, gate) = (device.buffer(0, &[1]), device.user_event());
        let kernel = device.kernel(COPY, &[x, x]);
        device.try_launch(kernel, 1, &[gate]).unwrap();
        ok!(clReleaseMemObject(x));
        device.try_launch(kernel, 1, &[]).unwrap();
    })
    .exits(1)
    .says("the memory object for argument 0 of `k` (`int* from`) has been released");
}
