//! Making contexts and queues.

use std::ffi::{c_char, c_void};

use opencl_sys::*;

use crate::driver::{self, Handle};
use crate::{checks, objects, timing};

type Notify = Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>;

fn adopt_queue(queue: cl_command_queue) -> cl_command_queue {
    if !queue.is_null() {
        let (site, mut state) = (checks::site(), checks::Queue::default());
        let bits =
            ask!(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES) as cl_command_queue_properties);
        state.is_out_of_order = bits & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0;
        // A queue on the device takes no call of the host's.
        if bits & CL_QUEUE_ON_DEVICE == 0 {
            objects::lock().queues.insert(Handle::of(queue), site, state);
        }
    }
    queue
}

fn adopt_context(context: cl_context) -> cl_context {
    if !context.is_null() {
        let site = checks::site();
        objects::lock().contexts.insert(Handle::of(context), site, ());
    }
    context
}

/// A queue's properties, with profiling switched on unless it is a queue on the device.
unsafe fn with_profiling(mut given: *const cl_queue_properties) -> Vec<cl_queue_properties> {
    let (mut all, mut bits) = (Vec::new(), 0);
    while !given.is_null() && *given != 0 {
        match [*given, *given.add(1)] {
            [name, value] if name == u64::from(CL_QUEUE_PROPERTIES) => bits = value,
            pair => all.extend(pair),
        }
        given = given.add(2);
    }
    let profiling = if bits & CL_QUEUE_ON_DEVICE == 0 { CL_QUEUE_PROFILING_ENABLE } else { 0 };
    all.extend([CL_QUEUE_PROPERTIES.into(), bits | profiling, 0]);
    all
}

hooks! {
    fn clCreateContext(
        properties: *const cl_context_properties, count: cl_uint, devices: *const cl_device_id,
        notify: Notify, data: *mut c_void, code: *mut cl_int,
    ) -> cl_context {
        adopt_context(create!(clCreateContext(properties, count, devices, notify, data; code)))
    }

    fn clCreateContextFromType(
        properties: *const cl_context_properties, wanted: cl_device_type, notify: Notify,
        data: *mut c_void, code: *mut cl_int,
    ) -> cl_context {
        let driver = driver::get();
        if !driver.has_others {
            adopt_context(real!(clCreateContextFromType(properties, wanted, notify, data, code)))
        } else if super::loader::is_of_type(wanted) {
            clCreateContext(properties, 1, &driver.device.raw(), notify, data, code)
        } else {
            super::put(code, CL_DEVICE_NOT_FOUND);
            std::ptr::null_mut()
        }
    }

    fn clCreateCommandQueue(
        context: cl_context, device: cl_device_id, bits: cl_command_queue_properties, code: *mut cl_int,
    ) -> cl_command_queue {
        let bits = bits | if timing::is_wanted() { CL_QUEUE_PROFILING_ENABLE } else { 0 };
        adopt_queue(create!(clCreateCommandQueue(context, device, bits; code)))
    }

    fn clCreateCommandQueueWithProperties(
        context: cl_context, device: cl_device_id, properties: *const cl_queue_properties,
        code: *mut cl_int,
    ) -> cl_command_queue {
        let timed = timing::is_wanted().then(|| with_profiling(properties));
        let properties = timed.as_ref().map_or(properties, |timed| timed.as_ptr());
        adopt_queue(create!(clCreateCommandQueueWithProperties(context, device, properties; code)))
    }
}
