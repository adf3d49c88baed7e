//! Kernels, their arguments and their launches.

use std::ffi::{c_char, c_void};
use std::hash::BuildHasher;
use std::ptr::null;
use std::sync::OnceLock;

use oclemu_order::ArgumentUse;
use oclemu_runtime::foreign::{self, HostStack};
use opencl_sys::*;

use super::{handles, list, loader, put, reported};
use crate::checks;
use crate::code::Code;
use crate::driver::{self, Handle};
use crate::launch::{self, Call, Sizes};
use crate::objects::{self, Bound, Given, Kernel, Objects, Value};

fn adopt(handle: cl_kernel, program: cl_program) {
    let name = driver::text(&ask!(bytes clGetKernelInfo(handle, CL_KERNEL_FUNCTION_NAME)));
    let count = ask!(clGetKernelInfo(handle, CL_KERNEL_NUM_ARGS) as cl_uint);
    let (program, site) = (Handle::of(program), checks::site());
    let objects = &mut *objects::lock();
    // A program that has been released lives on in its kernels.
    let own = objects.programs.get(program).and_then(|it| it.code.clone());
    let mut siblings =
        objects.kernels.held().map(|(_, it)| &it.state).filter(|it| it.program == program);
    let code = own.or_else(move || siblings.next().map(|it| it.bound.code.clone()));
    let code = code.unwrap_or_else(|| Code::missing("its program was not made from source"));
    let bound = Bound {
        identity: rustc_hash::FxBuildHasher.hash_one((code.identity, &name)),
        name: name.into(),
        arguments: vec![Value::Unknown; count as usize],
        has_indirect_access: false,
        code,
    };
    insert(objects, handle, site, bound, program);
}

fn insert(
    objects: &mut Objects,
    handle: cl_kernel,
    site: HostStack,
    bound: Bound,
    program: Handle,
) {
    let usage = ArgumentUse::new(bound.arguments.len(), foreign::thread());
    objects.kernels.insert(
        Handle::of(handle),
        site,
        Kernel { bound, program, usage, checked_in: None },
    );
}

/// Keeps an argument if the driver has taken it.
fn bind<'a>(
    code: cl_int,
    kernel: cl_kernel,
    index: cl_uint,
    value: impl FnOnce() -> Given<'a>,
) -> cl_int {
    if code == CL_SUCCESS {
        objects::lock().set_argument(Handle::of(kernel), index as usize, value());
    }
    code
}

/// Gives the hook for `clSetKernelArgMemPointerINTEL`, which would otherwise replace an argument
/// unseen.
pub(super) unsafe fn hook_pointer_setter(own: *mut c_void) -> *mut c_void {
    type Setter = unsafe extern "C" fn(cl_kernel, cl_uint, *const c_void) -> cl_int;
    static OWN: OnceLock<Setter> = OnceLock::new();
    unsafe extern "C" fn hook(kernel: cl_kernel, index: cl_uint, pointer: *const c_void) -> cl_int {
        let code = OWN.wait()(kernel, index, pointer);
        bind(code, kernel, index, || Given::Other(Value::Pointer(pointer.expose_provenance())))
    }
    OWN.get_or_init(|| std::mem::transmute::<*mut c_void, Setter>(own));
    hook as _
}

/// Nothing if the driver is sure to refuse them, or has nothing to run.
unsafe fn sizes(dimensions: cl_uint, given: [*const usize; 3]) -> Option<Sizes> {
    let padded = |start: *const usize, missing| {
        let given = list(start, dimensions);
        let size = |axis| given.get(axis).map_or(missing, |&size| size as u64);
        (!start.is_null()).then(|| std::array::from_fn(size))
    };
    let [offset, global, local] = Some(given).filter(|_| (1..=3).contains(&dimensions))?;
    let (global, local): ([u64; 3], _) = (padded(global, 1)?, padded(local, 1));
    let offset = padded(offset, 0).unwrap_or_default();
    (!global.contains(&0)).then_some(Sizes { dimensions, offset, global, local })
}

/// `submit` makes the driver's own call, from the wait list on.
unsafe fn enqueue(
    name: &'static str,
    (queue, kernel): (cl_command_queue, cl_kernel),
    sizes: Option<Sizes>,
    (count, waits, event): (cl_uint, *const cl_event, *mut cl_event),
    submit: impl Fn(cl_uint, *const cl_event, *mut cl_event) -> cl_int,
) -> cl_int {
    if waits.is_null() != (count == 0) {
        return reported(name, submit(count, waits, event));
    }
    let submit = &|waits: &[Handle], event| {
        submit(
            waits.len() as cl_uint,
            if waits.is_empty() { null() } else { waits.as_ptr().cast() },
            event,
        )
    };
    let (queue, kernel, waits) =
        (Handle::of(queue), Handle::of(kernel), handles(list(waits, count)));
    let call = Call { name, site: checks::site(), queue, kernel, sizes, waits, submit };
    let enqueued = launch::enqueue(&call, !event.is_null());
    loader::prepare_for_exit();
    match enqueued {
        Ok(own) => {
            own.into_iter().for_each(|own| put(event, own.into_raw()));
            CL_SUCCESS
        }
        Err(code) => reported(name, code),
    }
}

hooks! {
    fn clCreateKernel(program: cl_program, name: *const c_char, code: *mut cl_int) -> cl_kernel {
        let kernel = create!(clCreateKernel(program, name; code));
        if !kernel.is_null() {
            adopt(kernel, program);
        }
        kernel
    }

    fn clCreateKernelsInProgram(program: cl_program, room: cl_uint, kernels: *mut cl_kernel, count: *mut cl_uint) -> cl_int {
        let mut made = 0;
        let code = forward!(clCreateKernelsInProgram(program, room, kernels, &mut made));
        if code == CL_SUCCESS {
            put(count, made);
            list(kernels, made.min(room)).iter().for_each(|&kernel| adopt(kernel, program));
        }
        code
    }

    fn clCloneKernel(original: cl_kernel, code: *mut cl_int) -> cl_kernel {
        let clone = create!(clCloneKernel(original; code));
        let site = checks::site();
        let objects = &mut *objects::lock();
        if let Some(it) = objects.kernels.get(Handle::of(original)).filter(|_| !clone.is_null()) {
            let (bound, program) = (it.bound.clone(), it.program);
            insert(objects, clone, site, bound, program);
        }
        clone
    }

    fn clSetKernelArg(kernel: cl_kernel, index: cl_uint, size: usize, value: *const c_void) -> cl_int {
        bind(forward!(clSetKernelArg(kernel, index, size, value)), kernel, index, || match value.is_null() {
            true => Given::Other(Value::Size(size)),
            false => Given::Bytes(list(value.cast::<u8>(), size)),
        })
    }

    fn clSetKernelArgSVMPointer(kernel: cl_kernel, index: cl_uint, pointer: *const c_void) -> cl_int {
        let code = forward!(clSetKernelArgSVMPointer(kernel, index, pointer));
        bind(code, kernel, index, || Given::Other(Value::Pointer(pointer.expose_provenance())))
    }

    fn clSetKernelExecInfo(kernel: cl_kernel, name: cl_kernel_exec_info, size: usize, value: *const c_void) -> cl_int {
        let code = real!(clSetKernelExecInfo(kernel, name, size, value));
        if let Some(kernel) = objects::lock().kernels.get(Handle::of(kernel)) {
            kernel.bound.has_indirect_access |= code == CL_SUCCESS && name == CL_KERNEL_EXEC_INFO_SVM_PTRS;
        }
        code
    }

    fn clEnqueueNDRangeKernel(
        queue: cl_command_queue, kernel: cl_kernel, dimensions: cl_uint, offset: *const usize,
        global: *const usize, local: *const usize, count: cl_uint, waits: *const cl_event,
        event: *mut cl_event,
    ) -> cl_int {
        let sizes = sizes(dimensions, [offset, global, local]);
        enqueue("clEnqueueNDRangeKernel", (queue, kernel), sizes, (count, waits, event), |count, waits, event| {
            real!(clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, count, waits, event))
        })
    }

    fn clEnqueueTask(
        queue: cl_command_queue, kernel: cl_kernel, count: cl_uint, waits: *const cl_event, event: *mut cl_event,
    ) -> cl_int {
        let sizes = Sizes { dimensions: 1, offset: [0; 3], global: [1; 3], local: Some([1; 3]) };
        enqueue("clEnqueueTask", (queue, kernel), Some(sizes), (count, waits, event), |count, waits, event| {
            real!(clEnqueueTask(queue, kernel, count, waits, event))
        })
    }
}
