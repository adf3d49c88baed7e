//! The table through which the loader reaches every entry point.

use std::sync::LazyLock;

use opencl_sys::cl_icd::_cl_icd_dispatch as Dispatch;

use crate::api;

/// The address that every handle points to.
pub fn address() -> usize {
    static ADDRESS: LazyLock<usize> = LazyLock::new(|| Box::into_raw(table()).expose_provenance());
    *ADDRESS
}

macro_rules! table {
    ($($module:ident: $($name:ident)*;)* => $($alias:ident = $target:ident),*) => {
        /// The name of each entry point.
        pub const CALLS: &[&str] = &[$($(stringify!($name),)*)*];

        fn table() -> Box<Dispatch> {
            // SAFETY: every field is a pointer that may be null. Those left so are for Windows.
            let mut table: Box<Dispatch> = Box::new(unsafe { std::mem::zeroed() });
            let set = |field: *mut *const (), function: *const ()| {
                // SAFETY: the field holds a function pointer. Each entry point's parameters are
                // transparent wrappers of those in the field's type.
                unsafe { field.write(function) }
            };
            $($(set((&raw mut table.$name).cast(), api::$module::$name as *const ());)*)*
            $(
                let function = table.$target.map_or(std::ptr::null(), |it| it as _);
                set((&raw mut table.$alias).cast(), function);
            )*
            table
        }
    };
}

table! {
    absent:
        clCreateSubDevices clGetGLContextInfoKHR clSVMAlloc clSVMFree clEnqueueSVMFree
        clEnqueueSVMMemcpy clEnqueueSVMMemFill clEnqueueSVMMap clEnqueueSVMUnmap
        clEnqueueSVMMigrateMem clSetKernelArgSVMPointer clSetKernelExecInfo
        clSetProgramSpecializationConstant clSetProgramReleaseCallback
        clSetDefaultDeviceCommandQueue clGetPipeInfo clGetGLObjectInfo clGetGLTextureInfo
        clEnqueueAcquireGLObjects clEnqueueReleaseGLObjects clEnqueueAcquireEGLObjectsKHR
        clEnqueueReleaseEGLObjectsKHR clCreateProgramWithIL clCreatePipe
        clCreateProgramWithBuiltInKernels clCreateFromGLBuffer clCreateFromGLRenderbuffer
        clCreateFromGLTexture clCreateFromGLTexture2D clCreateFromGLTexture3D
        clCreateEventFromGLsyncKHR clCreateFromEGLImageKHR clCreateEventFromEGLSyncKHR;
    buffer:
        clCreateBuffer clCreateBufferWithProperties clCreateSubBuffer clEnqueueMapBuffer
        clGetMemObjectInfo clSetMemObjectDestructorCallback clEnqueueReadBuffer clEnqueueWriteBuffer
        clEnqueueCopyBuffer clEnqueueReadBufferRect clEnqueueWriteBufferRect clEnqueueCopyBufferRect
        clEnqueueFillBuffer clEnqueueUnmapMemObject clEnqueueMigrateMemObjects clRetainMemObject
        clReleaseMemObject;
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
        clGetDeviceInfo clGetExtensionFunctionAddress clGetExtensionFunctionAddressForPlatform;
    program:
        clCreateProgramWithSource clCreateProgramWithBinary clBuildProgram clCompileProgram
        clGetProgramInfo clGetProgramBuildInfo clLinkProgram clRetainProgram clReleaseProgram;
    queue:
        clSetCommandQueueProperty clCreateCommandQueue clCreateCommandQueueWithProperties
        clGetCommandQueueInfo clEnqueueMarkerWithWaitList clEnqueueBarrierWithWaitList clFlush
        clFinish clEnqueueMarker clEnqueueBarrier clEnqueueWaitForEvents clRetainCommandQueue
        clReleaseCommandQueue;
    =>
    clCreateSubDevicesEXT = clCreateSubDevices,
    clGetKernelSubGroupInfoKHR = clGetKernelSubGroupInfo,
    clReleaseDeviceEXT = clReleaseDevice,
    clRetainDeviceEXT = clRetainDevice
}
