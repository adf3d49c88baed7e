//! The calls of optional features that the device does not have, each with the answer that the
//! specification sets for such a device.

use oclemu_runtime::Program;

use super::prelude::*;

const OPENGL: &str = "sharing with OpenGL or EGL";

/// Each row has a call's first parameter, and then the others, which are only traced.
macro_rules! absent {
    ($family:ident $(-> $made:ty)? {}) => {};
    ($family:ident $(-> $made:ty)? {
        $feature:expr, $code:ident:
            $name:ident($first:ident: $type:ty $(, $unused:ident: $unused_type:ty)*);
        $($rest:tt)*
    }) => {
        $family! {
            fn $name($first: Handle<$type>, $($unused: $unused_type),*) $(-> $made)? {
                $first.get()?;
                Err(Error::unsupported($feature).with_code($code))
            }
        }
        absent!($family $(-> $made)? { $($rest)* });
    };
}

absent!(calls {
    "destructors of program-scope variables", CL_INVALID_OPERATION:
        clSetProgramReleaseCallback(program: Program, pfn_notify: Opaque, user_data: Opaque);
    OPENGL, CL_INVALID_GL_OBJECT:
        clGetGLObjectInfo(memobj: Memory, object_type: Opaque, object_name: Opaque);
    OPENGL, CL_INVALID_GL_OBJECT:
        clGetGLTextureInfo(memobj: Memory, name: Constant, size: usize, value: Opaque, ret: Opaque);
});

absent!(creators -> Opaque {
    "built-in kernels", CL_INVALID_VALUE:
        clCreateProgramWithBuiltInKernels(context: Context, count: u32, list: Opaque, names: Text);
    OPENGL, CL_INVALID_CONTEXT: clCreateFromGLBuffer(context: Context, flags: u64, buffer: u32);
    OPENGL, CL_INVALID_CONTEXT: clCreateFromGLRenderbuffer(context: Context, flags: u64, name: u32);
    OPENGL, CL_INVALID_CONTEXT:
        clCreateFromGLTexture(context: Context, flags: u64, target: u32, level: i32, name: u32);
    OPENGL, CL_INVALID_CONTEXT:
        clCreateFromGLTexture2D(context: Context, flags: u64, target: u32, level: i32, name: u32);
    OPENGL, CL_INVALID_CONTEXT:
        clCreateFromGLTexture3D(context: Context, flags: u64, target: u32, level: i32, name: u32);
    OPENGL, CL_INVALID_CONTEXT: clCreateEventFromGLsyncKHR(context: Context, sync: Opaque);
    OPENGL, CL_INVALID_CONTEXT: clCreateFromEGLImageKHR(
        context: Context, display: Opaque, image: Opaque, flags: u64, properties: Opaque);
    OPENGL, CL_INVALID_CONTEXT:
        clCreateEventFromEGLSyncKHR(context: Context, sync: Opaque, display: Opaque);
});

macro_rules! absent_handovers {
    ($($name:ident)*) => {absent!(calls {$(
        OPENGL, CL_INVALID_CONTEXT: $name(
            command_queue: Queue, num_objects: u32, mem_objects: Opaque, num_events: u32,
            event_wait_list: Opaque, event: Opaque
        );
    )*});};
}

absent_handovers! {
    clEnqueueAcquireGLObjects clEnqueueReleaseGLObjects clEnqueueAcquireEGLObjectsKHR
    clEnqueueReleaseEGLObjectsKHR
}

queries! {
    fn clGetGLContextInfoKHR(properties: Opaque, param_name: Constant) {
        Err(Error::unsupported(OPENGL))
    }
}
