//! What only a program of our own can learn from the driver.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use oclemu_device::{VENDOR_MACROS, probe_macros};
use opencl_sys::*;
use parking_lot::Mutex;

use crate::driver::{self, Owned, text};
use crate::launch::Sizes;

pub const LANGUAGE_MACRO: &str = "__OPENCL_C_VERSION__";

/// A program that is built for the device, in a context of its own.
struct Probe {
    program: Owned,
    context: Owned,
}

impl Probe {
    fn build(source: &CStr) -> Option<Self> {
        let (table, device) = (&driver::get().table, driver::get().device.raw());
        // SAFETY: the device is the driver's, and each object is checked before it is used.
        unsafe {
            let context = real!(clCreateContext(null(), 1, &device, None, null_mut(), null_mut()));
            let context = made(context, table.clReleaseContext)?;
            let text = &mut source.as_ptr();
            let program =
                real!(clCreateProgramWithSource(context.raw(), 1, text, null(), null_mut()));
            let program = made(program, table.clReleaseProgram)?;
            let built = real!(clBuildProgram(program.raw(), 0, null(), null(), None, null_mut()));
            (built == CL_SUCCESS).then_some(Self { program, context })
        }
    }
}

fn made(object: *mut std::ffi::c_void, release: Option<driver::Counting>) -> Option<Owned> {
    (!object.is_null()).then(|| Owned::new(object, release))
}

/// The macros by which a source can tell compilers apart.
pub fn macro_names() -> impl Iterator<Item = &'static str> {
    VENDOR_MACROS.split_whitespace().chain([LANGUAGE_MACRO, "__OPENCL_VERSION__"])
}

/// Those of them that the device's compiler defines, when it is given no options.
pub fn macros() -> &'static BTreeMap<String, String> {
    static MACROS: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
        let kernel_names = |source: &str| {
            let probe = Probe::build(&CString::new(source).ok()?)?;
            let names = ask!(bytes clGetProgramInfo(probe.program.raw(), CL_PROGRAM_KERNEL_NAMES));
            Some(text(&names).split(';').map(String::from).collect())
        };
        probe_macros(&Vec::from_iter(macro_names()), kernel_names).unwrap_or_default()
    });
    &MACROS
}

/// The group size that the driver gives a trivial kernel of these sizes. It may give another to a
/// kernel that needs many registers.
pub fn group_size(sizes: &Sizes) -> Option<[u64; 3]> {
    static PROBE: Mutex<Option<Probe>> = Mutex::new(None);
    let mut probe = PROBE.lock();
    if probe.is_none() {
        *probe = Probe::build(
            c"__kernel void k(__global ulong *p) {\n\
              if (get_global_id(0) + get_global_id(1) + get_global_id(2) == 0)\n\
              for (int i = 0; i < 3; i++) p[i] = get_local_size(i);\n}",
        );
    }
    let Probe { program, context } = probe.as_ref()?;
    let (table, device) = (&driver::get().table, driver::get().device.raw());
    let (global, mut local) = (sizes.global.map(|size| size as usize), [0_u64; 3]);
    let (size, to) = (size_of_val(&local), local.as_mut_ptr().cast());
    // SAFETY: each object is checked before it is used, and the read blocks.
    unsafe {
        let queue = real!(clCreateCommandQueue(context.raw(), device, 0, null_mut()));
        let queue = made(queue, table.clReleaseCommandQueue)?;
        let buffer =
            real!(clCreateBuffer(context.raw(), CL_MEM_COPY_HOST_PTR, size, to, null_mut()));
        let buffer = made(buffer, table.clReleaseMemObject)?;
        let kernel = real!(clCreateKernel(program.raw(), c"k".as_ptr(), null_mut()));
        let kernel = made(kernel, table.clReleaseKernel)?;
        let (queue, kernel, buffer) = (queue.raw(), kernel.raw(), buffer.raw());
        real!(clSetKernelArg(kernel, 0, size_of::<cl_mem>(), (&raw const buffer).cast()));
        real!(clEnqueueNDRangeKernel(
            queue,
            kernel,
            sizes.dimensions,
            null(),
            global.as_ptr(),
            null(),
            0,
            null(),
            null_mut()
        ));
        real!(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, to, 0, null(), null_mut()));
    }
    (!local.contains(&0)).then_some(local)
}
