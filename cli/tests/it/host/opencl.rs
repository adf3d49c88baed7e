//! Just enough of an ICD loader and of a binding for the tests.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use libloading::Library;
use opencl_sys::cl_icd::_cl_icd_dispatch as Dispatch;
pub use opencl_sys::*;

pub struct Loaded {
    pub table: Dispatch,
    platform: usize,
    _library: Library,
}

pub static LOADED: LazyLock<Loaded> = LazyLock::new(|| {
    let path = std::env::var("OCL_ICD_FILENAMES").unwrap_or_else(|_| {
        let vendors = std::env::var("OCL_ICD_VENDORS").unwrap();
        std::fs::read_to_string(format!("{vendors}oclemu.icd")).unwrap()
    });
    type Enumerate = extern "C" fn(cl_uint, *mut *const *const Dispatch, *mut cl_uint) -> cl_int;
    // SAFETY: this is how `cl_khr_icd` says that a loader finds a platform and its table.
    unsafe {
        let (library, mut platform) = (Library::new(path.trim_end()).unwrap(), null());
        library.get::<Enumerate>("clIcdGetPlatformIDsKHR").unwrap()(1, &mut platform, null_mut());
        Loaded { table: **platform, platform: platform as usize, _library: library }
    }
});

/// Calls an entry point.
macro_rules! cl {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let function = $crate::host::opencl::LOADED.table.$name.unwrap();
        // SAFETY: the tests pass pointers that are null or valid.
        unsafe { function($($argument),*) }
    }};
}

/// Calls an entry point that returns a status, which must be success.
macro_rules! ok {
    ($($call:tt)*) => { assert_eq!(cl!($($call)*), CL_SUCCESS) };
}

/// Calls an entry point that ends with `errcode_ret`, and gives a `Result`.
macro_rules! create {
    ($name:ident($($argument:expr),*)) => {{
        let mut status = 1;
        let made = cl!($name($($argument,)* &mut status));
        if status == CL_SUCCESS { Ok(made) } else { Err(status) }
    }};
}

/// Asks a query whose answer is a `$type`.
macro_rules! query {
    ($type:ty, $name:ident($($argument:expr),*)) => {{
        let mut value = <$type>::default();
        ok!($name($($argument,)* size_of::<$type>(), (&raw mut value).cast(), std::ptr::null_mut()));
        value
    }};
}

pub(crate) use {cl, create, ok, query};

pub struct Device {
    pub id: cl_device_id,
    pub context: cl_context,
    pub queue: cl_command_queue,
}

impl Device {
    pub fn find(device_type: cl_device_type) -> Result<cl_device_id, cl_int> {
        let mut id = null_mut();
        let status = cl!(clGetDeviceIDs(LOADED.platform as _, device_type, 1, &mut id, null_mut()));
        if status == CL_SUCCESS { Ok(id) } else { Err(status) }
    }

    pub fn open() -> Self {
        let [device] = Self::share([Self::find(CL_DEVICE_TYPE_ALL).unwrap()]);
        device
    }

    pub fn all<const N: usize>() -> [cl_device_id; N] {
        let (mut ids, mut count, all) = ([null_mut(); N], 0, CL_DEVICE_TYPE_ALL);
        ok!(clGetDeviceIDs(LOADED.platform as _, all, N as cl_uint, ids.as_mut_ptr(), &mut count));
        assert_eq!(count as usize, N);
        ids
    }

    /// Each with a queue, in one context.
    pub fn share<const N: usize>(ids: [cl_device_id; N]) -> [Self; N] {
        let context = create!(clCreateContext(null(), N as _, ids.as_ptr(), None, null_mut()));
        ids.map(|id| Self { id, context: context.unwrap(), queue: null_mut() }.with_queue(0))
    }

    pub fn sub_buffer(&self, buffer: cl_mem, bytes: std::ops::Range<usize>) -> cl_mem {
        let (kind, region) = (CL_BUFFER_CREATE_TYPE_REGION, [bytes.start, bytes.len()]);
        create!(clCreateSubBuffer(buffer, 0, kind, region.as_ptr().cast())).unwrap()
    }

    pub fn with_queue(&self, flags: cl_command_queue_properties) -> Self {
        Self {
            queue: create!(clCreateCommandQueue(self.context, self.id, flags)).unwrap(),
            ..*self
        }
    }

    pub fn buffer(&self, flags: cl_mem_flags, values: &[i32]) -> cl_mem {
        let (flags, host) = (flags | CL_MEM_COPY_HOST_PTR, values.as_ptr() as *mut c_void);
        create!(clCreateBuffer(self.context, flags, size_of_val(values), host)).unwrap()
    }

    pub fn unset_buffer(&self, count: usize) -> cl_mem {
        create!(clCreateBuffer(self.context, 0, 4 * count, null_mut())).unwrap()
    }

    pub fn try_read<const N: usize>(&self, buffer: cl_mem) -> Result<[i32; N], cl_int> {
        let mut values = [0; N];
        let to = values.as_mut_ptr().cast();
        match cl!(clEnqueueReadBuffer(self.queue, buffer, 1, 0, 4 * N, to, 0, null(), null_mut())) {
            CL_SUCCESS => Ok(values),
            status => Err(status),
        }
    }

    pub fn read<const N: usize>(&self, buffer: cl_mem) -> [i32; N] {
        self.try_read(buffer).unwrap()
    }

    pub fn start_read(&self, buffer: cl_mem, values: &mut [i32]) -> cl_event {
        let (size, to, mut event) = (size_of_val(values), values.as_mut_ptr().cast(), null_mut());
        ok!(clEnqueueReadBuffer(self.queue, buffer, 0, 0, size, to, 0, null(), &mut event));
        event
    }

    pub fn start_write(&self, buffer: cl_mem, values: &[i32]) -> cl_event {
        let (size, from, mut event) = (size_of_val(values), values.as_ptr().cast(), null_mut());
        ok!(clEnqueueWriteBuffer(self.queue, buffer, 0, 0, size, from, 0, null(), &mut event));
        event
    }

    pub fn user_event(&self) -> cl_event {
        create!(clCreateUserEvent(self.context)).unwrap()
    }

    pub fn map(&self, buffer: cl_mem, flags: cl_map_flags, count: usize) -> *mut i32 {
        let (queue, size) = (self.queue, 4 * count);
        let mapped =
            create!(clEnqueueMapBuffer(queue, buffer, 1, flags, 0, size, 0, null(), null_mut()));
        mapped.unwrap().cast()
    }

    pub fn unmap(&self, buffer: cl_mem, mapped: *mut i32) {
        ok!(clEnqueueUnmapMemObject(self.queue, buffer, mapped.cast(), 0, null(), null_mut()));
    }

    pub fn program(&self, source: &str) -> cl_program {
        let mut text = source.as_ptr().cast();
        create!(clCreateProgramWithSource(self.context, 1, &mut text, &source.len())).unwrap()
    }

    pub fn build(&self, program: cl_program, options: &str) -> cl_int {
        let options = CString::new(options).unwrap();
        cl!(clBuildProgram(program, 0, null(), options.as_ptr(), None, null_mut()))
    }

    /// The kernel `k` of this source, with these buffers as its arguments.
    pub fn kernel(&self, source: &str, buffers: &[cl_mem]) -> cl_kernel {
        let program = self.program(source);
        assert_eq!(self.build(program, ""), CL_SUCCESS);
        let kernel = create!(clCreateKernel(program, c"k".as_ptr())).unwrap();
        ok!(clReleaseProgram(program));
        for (index, buffer) in (0..).zip(buffers) {
            ok!(clSetKernelArg(
                kernel,
                index,
                size_of::<cl_mem>(),
                std::ptr::from_ref(buffer).cast()
            ));
        }
        kernel
    }

    pub fn try_launch(
        &self,
        kernel: cl_kernel,
        items: usize,
        after: &[cl_event],
    ) -> Result<cl_event, cl_int> {
        let (queue, count, mut event) = (self.queue, after.len() as cl_uint, null_mut());
        let list = if after.is_empty() { null() } else { after.as_ptr() };
        match cl!(clEnqueueNDRangeKernel(
            queue,
            kernel,
            1,
            null(),
            &items,
            null(),
            count,
            list,
            &mut event
        )) {
            CL_SUCCESS => Ok(event),
            status => Err(status),
        }
    }

    /// Builds the kernel `k` and enqueues it.
    pub fn launch(&self, source: &str, buffers: &[cl_mem], items: usize) {
        let kernel = self.kernel(source, buffers);
        ok!(clReleaseEvent(self.try_launch(kernel, items, &[]).unwrap()));
        ok!(clReleaseKernel(kernel));
    }

    pub fn finish(&self) {
        ok!(clFinish(self.queue));
    }
}

pub fn status(event: cl_event) -> cl_int {
    query!(cl_int, clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS))
}

pub fn store(at: *mut i32, value: i32) {
    // SAFETY: the tests pass memory that exists, though the host may have no right to it.
    unsafe { at.write_volatile(value) }
}

pub fn load(at: *const i32) -> i32 {
    // SAFETY: as in `store`.
    unsafe { at.read_volatile() }
}
