//! Commands that nothing orders, flushes and waits, each fault beside its correct twin.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use serde_json::Value;

use super::opencl::*;
use super::{exec, exec_in, is_fixed, twins};
use crate::support::Folder;

const PRODUCE: &str = "kernel void k(global int *x) {\n x[get_global_id(0)] = 1; }";
const CONSUME: &str = "kernel void k(global int *x, global int *y) {\n\n *y = x[3]; }";

#[test]
fn a_second_queue_needs_the_first_ones_event() {
    twins("", |device| {
        let (x, y) = (device.buffer(0, &[0; 4]), device.buffer(0, &[0]));
        let made = device.try_launch(device.kernel(PRODUCE, &[x]), 4, &[]).unwrap();
        ok!(clFlush(device.queue));
        let other = device.with_queue(0);
        other.try_launch(other.kernel(CONSUME, &[x, y]), 1, &[made][..is_fixed().into()]).unwrap();
        other.finish();
    })
    .exits(1)
    .says("launch 2 of `k` reads byte 12 of a buffer of 16 bytes, which launch 1 of `k` writes")
    .says(":2: `k` writes it here")
    .says(":3: `k` reads it here");
}

#[test]
fn the_order_in_which_they_ran_makes_no_difference() {
    twins("", |device| {
        let (x, gate) = (device.buffer(0, &[0; 4]), device.user_event());
        device.try_launch(device.kernel(PRODUCE, &[x]), 4, &[gate]).unwrap();
        if is_fixed() {
            ok!(clSetUserEventStatus(gate, CL_COMPLETE));
            device.finish();
        }
        let (other, mut values) = (device.with_queue(0), [0; 4]);
        other.start_read(x, &mut values);
        if !is_fixed() {
            ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        }
        other.finish();
        device.finish();
    })
    .exits(1)
    .says("clEnqueueReadBuffer reads byte 0");
}

#[test]
fn launches_that_interleave_their_elements_do_not_conflict() {
    exec("--strict", |device| {
        let device = device.with_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        let x = device.unset_buffer(4);
        device.launch("kernel void k(global int *x) { x[2 * get_global_id(0)] = 1; }", &[x], 2);
        device.launch("kernel void k(global int *x) { x[2 * get_global_id(0) + 1] = 2; }", &[x], 2);
        ok!(clEnqueueBarrierWithWaitList(device.queue, 0, null(), null_mut()));
        assert_eq!(device.read(x), [1, 2, 1, 2]);
    })
    .exits(0);
}

#[test]
fn a_marker_orders_only_what_waits_for_it() {
    twins("", |device| {
        let device = device.with_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        let (x, mut marker) = (device.unset_buffer(4), null_mut());
        device.start_write(x, &[7; 4]);
        ok!(clEnqueueMarkerWithWaitList(device.queue, 0, null(), &mut marker));
        device.try_launch(device.kernel(PRODUCE, &[x]), 4, &[marker][..is_fixed().into()]).unwrap();
        device.finish();
    })
    .exits(1)
    .says("on the same out-of-order queue");
}

#[test]
fn polling_needs_a_flush() {
    twins("", |device| {
        let event = device.try_launch(device.kernel("kernel void k() {}", &[]), 1, &[]).unwrap();
        if is_fixed() {
            ok!(clFlush(device.queue));
        }
        while status(event) != CL_COMPLETE {}
    })
    .exits(0)
    .says("the host polls for launch 1 of `k`, which was never flushed");
}

#[test]
fn waiting_through_another_queue_needs_a_flush() {
    twins("", |device| {
        let kernel = device.kernel("kernel void k() {}", &[]);
        let (first, other) = (device.try_launch(kernel, 1, &[]).unwrap(), device.with_queue(0));
        other.try_launch(kernel, 1, &[first]).unwrap();
        if is_fixed() {
            ok!(clFlush(device.queue));
        }
        other.finish();
    })
    .exits(0)
    .says("clFinish waits for launch 1 of `k` on another queue");
}

#[test]
fn waiting_for_a_callback_needs_a_flush() {
    extern "C" fn signal(_: cl_event, _: cl_int, done: *mut c_void) {
        ok!(clSetUserEventStatus(done, CL_COMPLETE));
    }
    twins("", |device| {
        let (mut marker, done) = (null_mut(), device.user_event());
        ok!(clEnqueueMarkerWithWaitList(device.queue, 0, null(), &mut marker));
        ok!(clSetEventCallback(marker, CL_COMPLETE, Some(signal), done));
        if is_fixed() {
            ok!(clFlush(device.queue));
        }
        ok!(clWaitForEvents(1, &done));
    })
    .exits(0)
    .says("the host waits for a callback of clEnqueueMarkerWithWaitList");
}

#[test]
fn times_may_be_asked_for_only_after_a_wait() {
    twins("", |device| {
        let device = device.with_queue(CL_QUEUE_PROFILING_ENABLE);
        let event = device.start_write(device.unset_buffer(1), &[1]);
        if is_fixed() {
            device.finish();
        }
        query!(u64, clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END));
    })
    .exits(0)
    .says("early-profiling");
}

#[test]
fn a_wait_that_cannot_end_is_explained_and_ended() {
    exec("", |device| {
        let gate = device.user_event();
        device.try_launch(device.kernel("kernel void k() {}", &[]), 1, &[gate]).unwrap();
        ok!(clReleaseEvent(gate));
        device.finish();
    })
    .exits(1)
    .says("clFinish waits for ever on launch 1 of `k`, which needs a user event that is not set");
}

#[test]
fn a_thread_may_not_replace_an_argument_that_another_is_about_to_launch() {
    twins("", |device| {
        let (x, y) = (device.buffer(0, &[0]), device.buffer(0, &[0]).addr());
        let kernel = device.kernel(PRODUCE, &[x]);
        let theirs = if is_fixed() { device.kernel(PRODUCE, &[]) } else { kernel }.addr();
        let set = move || ok!(clSetKernelArg(theirs as _, 0, 8, (&raw const y).cast()));
        std::thread::spawn(set).join().unwrap();
        device.try_launch(kernel, 1, &[]).unwrap();
    })
    .exits(0)
    .says("another thread sets argument 0 of `k`");
}

#[test]
fn the_timeline_has_commands_waits_edges_and_hazards() {
    let folder = Folder::new();
    exec_in(&folder, "--timeline trace.json", |device| {
        let (x, other) = (device.unset_buffer(4), device.with_queue(0));
        let sent = device.start_write(x, &[0; 4]);
        ok!(clFlush(device.queue));
        other.try_launch(other.kernel(PRODUCE, &[x]), 4, &[sent]).unwrap();
        device.start_write(x, &[0; 4]);
        other.finish();
    })
    .exits(1);
    let trace = std::fs::read(folder.join("trace.json")).unwrap();
    let events: Vec<Value> = serde_json::from_slice(&trace).unwrap();
    let count = |phase: &str, name: &str| {
        events.iter().filter(|event| event["ph"] == phase && event["name"] == name).count()
    };
    assert_eq!([count("X", "launch 1 of `k`"), count("X", "wait in clFinish")], [1, 1]);
    assert_eq!([count("s", "event"), count("f", "event")], [1, 1]);
    assert_eq!([count("i", "unordered-commands"), count("s", "unordered-commands")], [1, 1]);
}

#[test]
fn a_command_that_runs_shows_that_those_before_it_have_ended() {
    extern "C" fn look(_: cl_event, _: cl_int, value: *mut c_void) {
        store(value.cast(), load(value.cast()) + 1);
    }
    exec("--strict", |device| {
        let (gate, mut values) = (device.user_event(), [0]);
        device.start_read(device.buffer(0, &[41]), &mut values);
        let next = device.try_launch(device.kernel("kernel void k() {}", &[]), 1, &[gate]).unwrap();
        ok!(clSetEventCallback(next, CL_RUNNING, Some(look), values.as_mut_ptr().cast()));
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        device.finish();
        assert_eq!(load(&values[0]), 42);
    })
    .exits(0);
}

#[test]
fn a_wait_that_is_missing_only_in_a_late_round_is_found() {
    twins("", |device| {
        let (x, other) = (device.buffer(0, &[0; 4]), device.with_queue(0));
        let kernel = device.kernel(PRODUCE, &[x]);
        for round in 0..40 {
            device.try_launch(kernel, 4, &[]).unwrap();
            if round != 37 || is_fixed() {
                device.finish();
            }
            other.read::<4>(x);
            device.finish();
        }
    })
    .exits(1)
    .says("which launch 38 of `k` writes on another queue");
}

#[test]
fn a_callback_must_not_block() {
    extern "C" fn read(_: cl_event, _: cl_int, device: *mut c_void) {
        // SAFETY: the callback runs before the device is dropped.
        let device = unsafe { &*device.cast::<Device>() };
        let x = device.buffer(0, &[1]);
        if is_fixed() {
            device.start_write(x, &[2]);
        } else {
            device.read::<1>(x);
        }
    }
    twins("", |device| {
        let (event, data) = (device.user_event(), std::ptr::from_ref(device).cast_mut());
        ok!(clSetEventCallback(event, CL_COMPLETE, Some(read), data.cast()));
        ok!(clSetUserEventStatus(event, CL_COMPLETE));
        device.finish();
    })
    .exits(0)
    .says("clEnqueueReadBuffer blocks in a callback");
}
