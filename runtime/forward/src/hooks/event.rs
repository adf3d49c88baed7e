//! Events, flushes and waits.

use std::ffi::c_void;

use oclemu_order::Clock;
use opencl_sys::*;

use super::{IS_IN_CALLBACK, handles, list};
use crate::checks::{self, Event};
use crate::driver::Handle;
use crate::{objects, timing};

type Notify = unsafe extern "C" fn(cl_event, cl_int, *mut c_void);

/// The program's own function and data, and the commands that its event follows.
struct Callback(Notify, *mut c_void, Clock);

unsafe extern "C" fn call_back(event: cl_event, status: cl_int, callback: *mut c_void) {
    let Callback(notify, data, clock) = *Box::from_raw(callback.cast());
    if status <= CL_COMPLETE {
        observe(&clock);
    }
    let was_inside = IS_IN_CALLBACK.replace(true);
    notify(event, status, data);
    IS_IN_CALLBACK.set(was_inside);
}

fn observe(clock: &Clock) {
    checks::run(&Default::default(), |objects, faults| objects.schedule.observe(clock, faults));
}

fn check_held(event: cl_event, call: &str) -> oclemu_runtime::foreign::HostStack {
    let site = checks::site();
    checks::run(&site, |objects, faults| {
        objects.released_event(Handle::of(event), call).into_iter().for_each(|it| faults.add(it))
    });
    site
}

hooks! {
    fn clCreateUserEvent(context: cl_context, code: *mut cl_int) -> cl_event {
        let (event, site) = (create!(clCreateUserEvent(context; code)), checks::site());
        if !event.is_null() {
            let objects = &mut *objects::lock();
            objects.open_events.insert(Handle::of(event));
            objects.events.insert(Handle::of(event), site, Event::default());
        }
        event
    }

    fn clSetUserEventStatus(event: cl_event, status: cl_int) -> cl_int {
        {
            let objects = &mut *objects::lock();
            if status <= CL_COMPLETE && objects.open_events.remove(&Handle::of(event)) {
                objects.schedule.start_afresh();
            }
        }
        forward!(clSetUserEventStatus(event, status))
    }

    fn clSetEventCallback(event: cl_event, status: cl_int, notify: Option<Notify>, data: *mut c_void) -> cl_int {
        let Some(notify) = notify else { return forward!(clSetEventCallback(event, status, None, data)) };
        check_held(event, "clSetEventCallback");
        let clock = objects::lock().set_callback(Handle::of(event));
        let callback = Box::into_raw(Box::new(Callback(notify, data, clock)));
        let code = forward!(clSetEventCallback(event, status, Some(call_back), callback.cast()));
        if code != CL_SUCCESS {
            drop(Box::from_raw(callback));
        }
        code
    }

    fn clGetEventInfo(event: cl_event, name: cl_event_info, room: usize, value: *mut c_void, size: *mut usize) -> cl_int {
        let site = check_held(event, "clGetEventInfo");
        let code = real!(clGetEventInfo(event, name, room, value, size));
        if (code, name) == (CL_SUCCESS, CL_EVENT_COMMAND_EXECUTION_STATUS) && !value.is_null() {
            let has_ended = value.cast::<cl_int>().read_unaligned() <= CL_COMPLETE;
            checks::run(&site, |objects, faults| objects.poll(Handle::of(event), has_ended, faults));
        }
        code
    }

    fn clGetEventProfilingInfo(
        event: cl_event, name: cl_profiling_info, room: usize, value: *mut c_void, size: *mut usize,
    ) -> cl_int {
        let site = check_held(event, "clGetEventProfilingInfo");
        let code = real!(clGetEventProfilingInfo(event, name, room, value, size));
        let has_ended = code == CL_SUCCESS && name >= CL_PROFILING_COMMAND_END;
        checks::run(&site, |objects, faults| objects.profile(Handle::of(event), has_ended, faults));
        code
    }

    fn clFlush(queue: cl_command_queue) -> cl_int {
        objects::lock().schedule.flush(Handle::of(queue));
        forward!(clFlush(queue))
    }

    fn clFinish(queue: cl_command_queue) -> cl_int {
        let clock = checks::run(&checks::site(), |objects, faults| objects.before_finish(Handle::of(queue), faults));
        let code = forward!(clFinish(queue));
        observe(&clock);
        timing::collect();
        code
    }

    fn clWaitForEvents(count: cl_uint, events: *const cl_event) -> cl_int {
        let awaited = handles(list(events, count));
        let clock = checks::run(&checks::site(), |objects, faults| objects.before_wait(awaited, faults));
        let code = forward!(clWaitForEvents(count, events));
        observe(&clock);
        timing::collect();
        code
    }
}
