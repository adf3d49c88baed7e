//! The calls of optional features that the device does not have, each with the answer that the
//! specification sets for such a device.
//!
//! C lets a function ignore trailing arguments, so those that return a status declare only the
//! first. Those that return a pointer need them all, to reach `errcode_ret`.

use oclemu_runtime::{Kernel, Program};

use super::prelude::*;

const SVM: &str = "shared virtual memory";
const SPIR_V: &str = "SPIR-V";
const OPENGL: &str = "sharing with OpenGL or EGL";

macro_rules! absent {
    ($($feature:expr, $code:ident: $($name:ident($first:ident: $type:ty))*;)*) => {calls! {$($(
        fn $name($first: Handle<$type>) {
            $first.get()?;
            Err(Error::unsupported($feature).with_code($code))
        }
    )*)*}};
}

macro_rules! absent_creators {
    ($($feature:expr, $code:ident: $($name:ident($($unused:ident),*))*;)*) => {creators! {$($(
        fn $name(context: Handle<Context>, $($unused: Opaque),*) -> Opaque {
            context.get()?;
            Err(Error::unsupported($feature).with_code($code))
        }
    )*)*}};
}

absent! {
    SVM, CL_INVALID_OPERATION:
        clSVMFree(context: Context)
        clEnqueueSVMFree(command_queue: Queue)
        clEnqueueSVMMemcpy(command_queue: Queue)
        clEnqueueSVMMemFill(command_queue: Queue)
        clEnqueueSVMMap(command_queue: Queue)
        clEnqueueSVMUnmap(command_queue: Queue)
        clEnqueueSVMMigrateMem(command_queue: Queue)
        clSetKernelArgSVMPointer(kernel: Kernel)
        clSetKernelExecInfo(kernel: Kernel);
    SPIR_V, CL_INVALID_OPERATION: clSetProgramSpecializationConstant(program: Program);
    "destructors of program-scope variables", CL_INVALID_OPERATION:
        clSetProgramReleaseCallback(program: Program);
    "queues on the device", CL_INVALID_OPERATION: clSetDefaultDeviceCommandQueue(context: Context);
    "pipes", CL_INVALID_MEM_OBJECT: clGetPipeInfo(pipe: Memory);
    OPENGL, CL_INVALID_GL_OBJECT:
        clGetGLObjectInfo(memobj: Memory)
        clGetGLTextureInfo(memobj: Memory);
    OPENGL, CL_INVALID_CONTEXT:
        clEnqueueAcquireGLObjects(command_queue: Queue)
        clEnqueueReleaseGLObjects(command_queue: Queue)
        clEnqueueAcquireEGLObjectsKHR(command_queue: Queue)
        clEnqueueReleaseEGLObjectsKHR(command_queue: Queue);
}

absent_creators! {
    SPIR_V, CL_INVALID_OPERATION: clCreateProgramWithIL(il, length);
    "pipes", CL_INVALID_OPERATION: clCreatePipe(flags, packet_size, max_packets, properties);
    "built-in kernels", CL_INVALID_VALUE:
        clCreateProgramWithBuiltInKernels(num_devices, device_list, kernel_names);
    OPENGL, CL_INVALID_CONTEXT:
        clCreateFromGLBuffer(flags, buffer)
        clCreateFromGLRenderbuffer(flags, renderbuffer)
        clCreateFromGLTexture(flags, target, level, texture)
        clCreateFromGLTexture2D(flags, target, level, texture)
        clCreateFromGLTexture3D(flags, target, level, texture)
        clCreateEventFromGLsyncKHR(sync)
        clCreateFromEGLImageKHR(display, image, flags, properties)
        clCreateEventFromEGLSyncKHR(sync, display);
}

calls! {
    fn clCreateSubDevices(in_device: DeviceId) {
        in_device.check()?;
        Err(Error::unsupported("sub-devices").with_code(CL_INVALID_VALUE))
    }

    fn clGetGLContextInfoKHR() {
        Err(Error::unsupported(OPENGL))
    }
}

pub extern "C" fn clSVMAlloc(context: Handle<Context>) -> Opaque {
    perform!(clSVMAlloc(context) { Err(Error::unsupported(SVM)) }).unwrap_or_default()
}
