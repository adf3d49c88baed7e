//! The order of commands, and events.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::Mutex;

use super::exec;
use super::exec::DOUBLE;
use super::opencl::*;

const INCREMENT: &str = "kernel void k(global int *x) { *x += 1; }";

#[test]
fn an_in_order_queue_waits_behind_a_user_event() {
    exec("", |device| {
        let (x, gate) =
            (device.buffer(0, &[3]), create!(clCreateUserEvent(device.context)).unwrap());
        device.try_launch(device.kernel(DOUBLE, &[x]), 1, &[gate]).unwrap();
        let second = device.try_launch(device.kernel(INCREMENT, &[x]), 1, &[]).unwrap();
        assert_eq!(device.with_queue(0).read(x), [3]);
        assert_eq!(status(second), CL_QUEUED);
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        assert_eq!(device.read(x), [7]);
    })
    .exits(0);
}

#[test]
fn an_out_of_order_queue_overtakes_up_to_a_barrier() {
    exec("", |device| {
        let device = device.with_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        let (x, gate) =
            (device.buffer(0, &[3]), create!(clCreateUserEvent(device.context)).unwrap());
        let increment = device.kernel(INCREMENT, &[x]);
        device.try_launch(device.kernel(DOUBLE, &[x]), 1, &[gate]).unwrap();
        ok!(clWaitForEvents(1, &device.try_launch(increment, 1, &[]).unwrap()));
        ok!(clEnqueueBarrierWithWaitList(device.queue, 0, null(), null_mut()));
        device.try_launch(increment, 1, &[]).unwrap();
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        device.finish();
        assert_eq!(device.read(x), [9]);
    })
    .exits(0);
}

#[test]
fn a_failed_event_cancels_what_waits_for_it() {
    exec("", |device| {
        let (x, gate) =
            (device.buffer(0, &[3]), create!(clCreateUserEvent(device.context)).unwrap());
        let launched = device.try_launch(device.kernel(DOUBLE, &[x]), 1, &[gate]).unwrap();
        ok!(clSetUserEventStatus(gate, -1));
        assert_eq!(
            cl!(clWaitForEvents(1, &launched)),
            CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
        );
        assert_eq!(device.read(x), [3]);
    })
    .exits(0)
    .says("0 launches");
}

#[test]
fn callbacks_come_in_order_and_may_use_a_released_event() {
    static SEEN: Mutex<Vec<cl_int>> = Mutex::new(Vec::new());
    extern "C" fn record(event: cl_event, reached: cl_int, _: *mut c_void) {
        assert!(status(event) <= reached);
        SEEN.lock().unwrap().push(reached);
    }
    exec("", |device| {
        let gate = create!(clCreateUserEvent(device.context)).unwrap();
        let event =
            device.try_launch(device.kernel("kernel void k() {}", &[]), 1, &[gate]).unwrap();
        for at in [CL_COMPLETE, CL_SUBMITTED, CL_RUNNING] {
            ok!(clSetEventCallback(event, at, Some(record), null_mut()));
        }
        ok!(clReleaseEvent(event));
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        device.finish();
        while SEEN.lock().unwrap().len() < 3 {
            std::thread::yield_now();
        }
        assert_eq!(*SEEN.lock().unwrap(), [CL_SUBMITTED, CL_RUNNING, CL_COMPLETE]);
    })
    .exits(0);
}

#[cfg(unix)]
#[test]
fn a_forked_child_can_use_its_parents_queue() {
    exec("", |device| {
        let x = device.buffer(0, &vec![1; 1 << 16]);
        device.launch(DOUBLE, &[x], 1 << 16);
        device.finish();
        // A queue's thread still holds locks for a moment after its command has ended.
        std::thread::sleep(std::time::Duration::from_millis(200));
        let mut status = 0;
        // SAFETY: no other thread is at work, and `status` can be written.
        if unsafe { libc::fork() == 0 || libc::wait(&mut status) < 0 } {
            device.launch(DOUBLE, &[x], 1 << 16);
            assert_eq!(device.read(x), [4]);
        }
        assert_eq!(status, 0);
    })
    .exits(0)
    .says("2 launches");
}

#[test]
fn a_hang_ends_its_event_with_an_error() {
    exec("", |device| {
        let spin = "kernel void k(volatile global int *x) { while (*x) {} }";
        let event = device.try_launch(device.kernel(spin, &[device.buffer(0, &[1])]), 1, &[]);
        device.finish();
        assert_eq!(status(event.unwrap()), CL_OUT_OF_RESOURCES);
    })
    .exits(1)
    .says("hang");
}

#[test]
fn a_command_that_never_can_run_does_not_delay_the_exit() {
    exec("", |device| {
        let gate = create!(clCreateUserEvent(device.context)).unwrap();
        device.try_launch(device.kernel("kernel void k() {}", &[]), 1, &[gate]).unwrap();
    })
    .exits(0)
    .says("no kernel ran");
}

#[test]
fn an_unmap_that_is_refused_leaves_the_mapping_open() {
    exec("", |device| {
        let x = device.buffer(0, &[1]);
        let mapped = device.map(x, CL_MAP_WRITE, 1);
        let foreign = create!(clCreateUserEvent(Device::open().context)).unwrap();
        let status =
            cl!(clEnqueueUnmapMemObject(device.queue, x, mapped.cast(), 1, &foreign, null_mut()));
        assert_eq!(status, CL_INVALID_CONTEXT);
        device.unmap(x, mapped);
    })
    .exits(0);
}

#[test]
fn a_callback_may_exit_while_its_queue_has_more_to_do() {
    extern "C" fn leave(_: cl_event, _: cl_int, _: *mut c_void) {
        std::process::exit(3);
    }
    exec("", |device| {
        let gate = create!(clCreateUserEvent(device.context)).unwrap();
        let kernel = device.kernel("kernel void k() {}", &[]);
        let first = device.try_launch(kernel, 1, &[gate]).unwrap();
        device.try_launch(kernel, 1, &[]).unwrap();
        // Otherwise the callback is held back, and comes on another thread.
        ok!(clFlush(device.queue));
        ok!(clSetEventCallback(first, CL_COMPLETE, Some(leave), null_mut()));
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        // A wait in OpenCL would let the second launch run on another thread.
        loop {
            std::thread::park();
        }
    })
    .exits(3)
    .says("exited from a callback");
}

#[test]
fn a_callback_that_blocks_holds_its_queue_back_only_for_a_while() {
    static LOCK: Mutex<()> = Mutex::new(());
    extern "C" fn take_lock(_: cl_event, _: cl_int, _: *mut c_void) {
        drop(LOCK.lock());
    }
    exec("", |device| {
        let (gate, x) = (device.user_event(), device.buffer(0, &[0]));
        let kernel = device.kernel(INCREMENT, &[x]);
        let first = device.try_launch(kernel, 1, &[gate]).unwrap();
        device.try_launch(kernel, 1, &[]).unwrap();
        ok!(clFlush(device.queue));
        ok!(clSetEventCallback(first, CL_COMPLETE, Some(take_lock), null_mut()));
        let _held = LOCK.lock();
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        assert_eq!(device.read(x), [2]);
    })
    .exits(0)
    .says("waits behind a callback that has not returned");
}
