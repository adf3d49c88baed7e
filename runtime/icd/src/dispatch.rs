//! The table through which the loader reaches every entry point.

use std::sync::LazyLock;

use opencl_sys::cl_icd::_cl_icd_dispatch as Dispatch;

use crate::api;

/// The address that every handle points to.
pub fn address() -> usize {
    static ADDRESS: LazyLock<usize> = LazyLock::new(|| Box::into_raw(table()).expose_provenance());
    *ADDRESS
}

/// The size of a function's result, and then of each parameter, a hexadecimal digit each.
trait Signature {
    const SIZES: u128;
}

macro_rules! signatures {
    () => {
        signatures!(@one);
    };
    ($first:ident $($rest:ident)*) => {
        signatures!(@one $first $($rest)*);
        signatures!($($rest)*);
    };
    (@one $($parameter:ident)*) => {
        impl<R, $($parameter),*> Signature for extern "C" fn($($parameter),*) -> R {
            const SIZES: u128 = digits(&[1, size_of::<R>(), $(size_of::<$parameter>()),*]);
        }

        impl<R, $($parameter),*> Signature for Option<unsafe extern "C" fn($($parameter),*) -> R> {
            const SIZES: u128 = <extern "C" fn($($parameter),*) -> R>::SIZES;
        }
    };
}

signatures!(A B C D E F G H I J K L M N);

const fn digits(sizes: &[usize]) -> u128 {
    match sizes {
        [] => 0,
        [earlier @ .., last] => digits(earlier) << 4 | *last as u128,
    }
}

/// The build fails unless an entry point takes and returns what `opencl-sys` says that it does.
fn install<Ours: Signature, Field: Signature>(entry_point: Ours, field: &mut Field) {
    const { assert!(Ours::SIZES == Field::SIZES, "an entry point has the wrong signature") };
    // SAFETY: both are pointers to C functions with parameters of the same sizes, and ours are
    // transparent wrappers of integers and pointers.
    *field = unsafe { std::mem::transmute_copy(&entry_point) };
}

macro_rules! table {
    ($($module:ident: $($name:ident)*;)* => $($alias:ident = $from:ident::$target:ident),*) => {
        /// The name of each entry point.
        pub const CALLS: &[&str] = &[$($(stringify!($name),)*)*];

        pub const ENTRIES: oclemu_forward::Entries =
            &[$($((stringify!($name), std::mem::offset_of!(Dispatch, $name)),)*)*];

        fn table() -> Box<Dispatch> {
            // SAFETY: every field is a pointer that may be null. Those left so are for Windows.
            let mut table: Box<Dispatch> = Box::new(unsafe { std::mem::zeroed() });
            $($(install::<api::$module::$name, _>(api::$module::$name, &mut table.$name);)*)*
            $(install::<api::$from::$target, _>(api::$from::$target, &mut table.$alias);)*
            table
        }
    };
}

table! {
    absent:
        clGetGLContextInfoKHR

        clSetProgramReleaseCallback
        clGetGLObjectInfo clGetGLTextureInfo
        clEnqueueAcquireGLObjects clEnqueueReleaseGLObjects clEnqueueAcquireEGLObjectsKHR
        clEnqueueReleaseEGLObjectsKHR
        clCreateProgramWithBuiltInKernels clCreateFromGLBuffer clCreateFromGLRenderbuffer
        clCreateFromGLTexture clCreateFromGLTexture2D clCreateFromGLTexture3D
        clCreateEventFromGLsyncKHR clCreateFromEGLImageKHR clCreateEventFromEGLSyncKHR;
    buffer:
        clCreateBuffer clCreateBufferWithProperties clCreateSubBuffer clEnqueueMapBuffer
        clGetMemObjectInfo clSetMemObjectDestructorCallback clEnqueueReadBuffer clEnqueueWriteBuffer
        clEnqueueCopyBuffer clEnqueueReadBufferRect clEnqueueWriteBufferRect clEnqueueCopyBufferRect
        clEnqueueFillBuffer clEnqueueUnmapMemObject clEnqueueMigrateMemObjects clRetainMemObject
        clReleaseMemObject clCreatePipe clGetPipeInfo;
    context:
        clCreateContext clCreateContextFromType clGetContextInfo clSetContextDestructorCallback
        clRetainContext clReleaseContext;
    event:
        clCreateUserEvent clWaitForEvents clSetUserEventStatus clSetEventCallback clGetEventInfo
        clGetEventProfilingInfo clRetainEvent clReleaseEvent;
    image:
        clCreateImage clCreateImageWithProperties clCreateImage2D clCreateImage3D clEnqueueMapImage
        clCreateSampler clCreateSamplerWithProperties clGetSupportedImageFormats clGetImageInfo
        clGetSamplerInfo clEnqueueReadImage clEnqueueWriteImage clEnqueueCopyImage
        clEnqueueCopyImageToBuffer clEnqueueCopyBufferToImage clEnqueueFillImage clRetainSampler
        clReleaseSampler;
    kernel:
        clCreateKernel clCloneKernel clCreateKernelsInProgram clSetKernelArg clGetKernelSubGroupInfo
        clGetKernelInfo clGetKernelArgInfo clGetKernelWorkGroupInfo clEnqueueNDRangeKernel
        clEnqueueTask clEnqueueNativeKernel clRetainKernel clReleaseKernel;
    platform:
        clGetPlatformIDs clGetDeviceIDs clRetainDevice clReleaseDevice clGetHostTimer
        clGetDeviceAndHostTimer clUnloadCompiler clUnloadPlatformCompiler clGetPlatformInfo
        clGetDeviceInfo clGetExtensionFunctionAddress clGetExtensionFunctionAddressForPlatform
        clCreateSubDevices;
    program:
        clCreateProgramWithIL clSetProgramSpecializationConstant
        clCreateProgramWithSource clCreateProgramWithBinary clBuildProgram clCompileProgram
        clGetProgramInfo clGetProgramBuildInfo clLinkProgram clRetainProgram clReleaseProgram;
    queue:
        clSetDefaultDeviceCommandQueue
        clSetCommandQueueProperty clCreateCommandQueue clCreateCommandQueueWithProperties
        clGetCommandQueueInfo clEnqueueMarkerWithWaitList clEnqueueBarrierWithWaitList clFlush
        clFinish clEnqueueMarker clEnqueueBarrier clEnqueueWaitForEvents clRetainCommandQueue
        clReleaseCommandQueue;
    shared:
        clSVMAlloc clSVMFree clEnqueueSVMFree clEnqueueSVMMemcpy clEnqueueSVMMemFill clEnqueueSVMMap
        clEnqueueSVMUnmap clEnqueueSVMMigrateMem clSetKernelArgSVMPointer clSetKernelExecInfo;
    =>
    clCreateSubDevicesEXT = platform::clCreateSubDevices,
    clGetKernelSubGroupInfoKHR = kernel::clGetKernelSubGroupInfo,
    clReleaseDeviceEXT = platform::clReleaseDevice,
    clRetainDeviceEXT = platform::clRetainDevice
}
