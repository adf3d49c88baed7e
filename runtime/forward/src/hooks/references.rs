//! Retaining and releasing.

use opencl_sys::*;

use crate::checks::{self, released};
use crate::driver::{self, Counting, Handle};
use crate::objects::{self, Objects, Table};
use crate::timing;

/// One type of object.
struct Type<T> {
    noun: &'static str,
    invalid: cl_int,
    table: fn(&mut Objects) -> &mut Table<T>,
    may_keep: fn(&T) -> bool,
    /// Whether other objects keep one alive, so that a query may hand it out after its release.
    is_held_by_others: bool,
}

impl<T> Type<T> {
    unsafe fn retain(&self, call: &'static str, own: Option<Counting>, object: Handle) -> cl_int {
        let is_needed = checks::run(&Default::default(), |objects, faults| {
            let table = (self.table)(objects);
            if let Some(fault) =
                released(table, object, self.noun, call).filter(|_| !self.is_held_by_others)
            {
                faults.add_at(checks::site(), fault);
            }
            table.retain(object)
        });
        own.filter(|_| is_needed).map_or(CL_SUCCESS, |own| super::reported(call, own(object.raw())))
    }

    unsafe fn release(&self, call: &'static str, own: Option<Counting>, object: Handle) -> cl_int {
        let site = checks::site();
        let ended = checks::run(&site, |objects, faults| {
            let may_keep = !objects.sees_destruction;
            let table = (self.table)(objects);
            if let Some(fault) = released(table, object, self.noun, call) {
                faults.add(fault);
                return Err(self.invalid);
            }
            let may_keep = may_keep && table.get(object).is_some_and(|it| (self.may_keep)(it));
            Ok(table.release(object, site.clone(), may_keep))
        });
        match (ended, own) {
            (Err(code), _) => code,
            (Ok(Some(ended)), Some(own)) => super::reported(call, own(ended.raw())),
            _ => CL_SUCCESS,
        }
    }
}

macro_rules! types {
    ($($name:ident: $noun:literal, $invalid:ident, $table:ident: $state:ty, $may_keep:expr, $held:literal;)*) => {$(
        const $name: Type<$state> = Type {
            noun: $noun,
            invalid: $invalid,
            table: |objects| &mut objects.$table,
            may_keep: $may_keep,
            is_held_by_others: $held,
        };
    )*};
}

types! {
    CONTEXT: "cl_context", CL_INVALID_CONTEXT, contexts: (), |_| false, true;
    QUEUE: "cl_command_queue", CL_INVALID_COMMAND_QUEUE, queues: checks::Queue, |_| false, true;
    MEMORY: "cl_mem", CL_INVALID_MEM_OBJECT, memories: checks::Memory, |it| it.may_be_kept, true;
    SAMPLER: "cl_sampler", CL_INVALID_SAMPLER, samplers: (), |_| true, false;
    PROGRAM: "cl_program", CL_INVALID_PROGRAM, programs: objects::Program, |_| true, true;
    KERNEL: "cl_kernel", CL_INVALID_KERNEL, kernels: objects::Kernel, |_| true, false;
    EVENT: "cl_event", CL_INVALID_EVENT, events: checks::Event, |it| !it.has_callback, false;
}

/// Has the driver destroy every object in quarantine, for a call that could tell that they live.
pub(super) unsafe fn empty_quarantine() {
    let table = &driver::get().table;
    let lists = {
        let objects = &mut *objects::lock();
        [
            (table.clReleaseEvent, objects.events.empty_quarantine()),
            (table.clReleaseKernel, objects.kernels.empty_quarantine()),
            (table.clReleaseProgram, objects.programs.empty_quarantine()),
            (table.clReleaseSampler, objects.samplers.empty_quarantine()),
            (table.clReleaseMemObject, objects.memories.empty_quarantine()),
        ]
    };
    for (release, handles) in lists {
        handles.into_iter().for_each(|it| drop(driver::Owned::new(it.raw(), release)));
    }
}

/// From now on, every object is destroyed when the driver sees fit.
unsafe fn see_destruction() {
    objects::lock().sees_destruction = true;
    empty_quarantine();
}

macro_rules! counted {
    ($type:ident.$method:ident($call:ident, $object:expr)) => {
        $type.$method(stringify!($call), driver::get().table.$call, Handle::of($object))
    };
}

type Destructor = Option<unsafe extern "C" fn(*mut std::ffi::c_void, *mut std::ffi::c_void)>;

hooks! {
    fn clRetainContext(it: cl_context) -> cl_int { counted!(CONTEXT.retain(clRetainContext, it)) }
    fn clRetainCommandQueue(it: cl_command_queue) -> cl_int { counted!(QUEUE.retain(clRetainCommandQueue, it)) }
    fn clRetainMemObject(it: cl_mem) -> cl_int { counted!(MEMORY.retain(clRetainMemObject, it)) }
    fn clRetainSampler(it: cl_sampler) -> cl_int { counted!(SAMPLER.retain(clRetainSampler, it)) }
    fn clRetainProgram(it: cl_program) -> cl_int { counted!(PROGRAM.retain(clRetainProgram, it)) }
    fn clRetainKernel(it: cl_kernel) -> cl_int { counted!(KERNEL.retain(clRetainKernel, it)) }
    fn clRetainEvent(it: cl_event) -> cl_int { counted!(EVENT.retain(clRetainEvent, it)) }

    fn clReleaseMemObject(it: cl_mem) -> cl_int { counted!(MEMORY.release(clReleaseMemObject, it)) }
    fn clReleaseSampler(it: cl_sampler) -> cl_int { counted!(SAMPLER.release(clReleaseSampler, it)) }
    fn clReleaseProgram(it: cl_program) -> cl_int { counted!(PROGRAM.release(clReleaseProgram, it)) }
    fn clReleaseKernel(it: cl_kernel) -> cl_int { counted!(KERNEL.release(clReleaseKernel, it)) }
    fn clReleaseEvent(it: cl_event) -> cl_int { counted!(EVENT.release(clReleaseEvent, it)) }

    fn clReleaseContext(context: cl_context) -> cl_int {
        if objects::lock().contexts.entry(Handle::of(context)).is_some_and(|it| it.references == 1) {
            empty_quarantine();
        }
        counted!(CONTEXT.release(clReleaseContext, context))
    }

    fn clReleaseCommandQueue(queue: cl_command_queue) -> cl_int {
        timing::collect();
        {
            let (objects, queue) = (&mut *objects::lock(), Handle::of(queue));
            objects.schedule.flush(queue);
            if objects.queues.entry(queue).is_some_and(|it| it.references == 1) {
                objects.schedule.forget(queue);
            }
        }
        counted!(QUEUE.release(clReleaseCommandQueue, queue))
    }

    fn clSetMemObjectDestructorCallback(memory: cl_mem, notify: Destructor, data: *mut std::ffi::c_void) -> cl_int {
        see_destruction();
        forward!(clSetMemObjectDestructorCallback(memory, notify, data))
    }

    fn clSetContextDestructorCallback(context: cl_context, notify: Destructor, data: *mut std::ffi::c_void) -> cl_int {
        see_destruction();
        forward!(clSetContextDestructorCallback(context, notify, data))
    }

    fn clSetProgramReleaseCallback(program: cl_program, notify: Destructor, data: *mut std::ffi::c_void) -> cl_int {
        see_destruction();
        real!(clSetProgramReleaseCallback(program, notify, data))
    }
}
