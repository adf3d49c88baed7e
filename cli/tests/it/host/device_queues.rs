//! Queues on the device.

use std::ptr::from_ref;

use super::extensions::{kernel, launch};
use super::opencl::*;
use super::{command, exec, exec_in, with_host};
use crate::device_enqueue::SUM;
use crate::support::Folder;

fn device_queue(device: &Device, flags: cl_command_queue_properties) -> cl_command_queue {
    let flags = flags | CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    let list = [CL_QUEUE_PROPERTIES.into(), flags, 0];
    create!(clCreateCommandQueueWithProperties(device.context, device.id, list.as_ptr())).unwrap()
}

fn sum(device: &Device) {
    device_queue(device, CL_QUEUE_ON_DEVICE_DEFAULT);
    let x = device.buffer(0, &[1, 2, 3, 4, 5, 6, 7, 8]);
    launch(device, SUM, &[x], 1);
    assert_eq!(device.read(x), [36]);
}

#[test]
fn a_launch_ends_with_its_children_and_so_does_its_capture() {
    let folder = Folder::new();
    exec_in(&folder, "--strict --capture saved", sum).exits(0);
    assert_eq!(folder.oclemu("run saved/0001-k.oclcap --json").exits(0).buffer("x")[0], 36.0);
}

#[test]
fn a_hosts_child_is_debugged_and_let_go() {
    let folder =
        Folder::new().with("script", "break 4 if n == 1\nrun\nbacktrace\nprint x[1]\ncontinue\n");
    with_host(command(&folder, "debug --batch -x script"), sum)
        .exits(0)
        .prints("#3  halve [parent, work-item (0,0,0)]")
        .prints("--- enqueued by the host ---")
        .prints("$1 = 20")
        .prints("[Program exited normally]");
}

#[test]
fn there_is_no_default_queue_until_the_host_makes_one() {
    exec("", |device| {
        let x = device.buffer(0, &[1; 8]);
        launch(device, SUM, &[x], 1);
        assert_eq!(device.read(x), [1]);
    })
    .exits(0)
    .says("this enqueue fails with CLK_INVALID_QUEUE");
}

#[test]
fn a_null_value_is_no_queue_and_no_sampler() {
    exec("", |device| {
        let kernel = kernel(device, "kernel void k(queue_t q, sampler_t s) {}", &[]);
        let codes = [0, 1].map(|index| cl!(clSetKernelArg(kernel, index, 8, std::ptr::null())));
        assert_eq!(codes, [CL_INVALID_DEVICE_QUEUE, CL_INVALID_SAMPLER]);
    })
    .exits(0);
}

#[test]
fn each_kind_of_queue_serves_only_its_own_side() {
    exec("", |device| {
        let (queue, kernel) =
            (device_queue(device, 0), kernel(device, "kernel void k(queue_t q) {}", &[]));
        let set =
            |queue: &cl_command_queue| cl!(clSetKernelArg(kernel, 0, 8, from_ref(queue).cast()));
        assert_eq!([&device.queue, &queue].map(set), [CL_INVALID_DEVICE_QUEUE, CL_SUCCESS]);
        assert_eq!(
            Device { queue, ..*device }.try_launch(kernel, 1, &[]),
            Err(CL_INVALID_COMMAND_QUEUE)
        );
    })
    .exits(0);
}
