//! On macOS the dynamic linker binds each function of Apple's framework to ours, if this library is
//! inserted and lists the pairs. The framework has OpenCL 1.2.

macro_rules! interpose {
    ($($name:ident)*) => {
        mod framework {
            #[link(name = "OpenCL", kind = "framework")]
            unsafe extern "C" {
                $(pub fn $name();)*
            }
        }

        mod ours {
            unsafe extern "C" {
                $(#[link_name = concat!("oclemu_", stringify!($name))] pub fn $name();)*
            }
        }

        #[used]
        #[unsafe(link_section = "__DATA,__interpose,interposing")]
        static PAIRS: [[unsafe extern "C" fn(); 2]; [$(stringify!($name)),*].len()] =
            [$([ours::$name, framework::$name]),*];
    };
}

interpose! {
    clBuildProgram clCompileProgram clCreateBuffer clCreateCommandQueue clCreateContext
    clCreateContextFromType clCreateFromGLBuffer clCreateFromGLRenderbuffer clCreateFromGLTexture
    clCreateFromGLTexture2D clCreateFromGLTexture3D clCreateImage clCreateImage2D clCreateImage3D
    clCreateKernel clCreateKernelsInProgram clCreateProgramWithBinary
    clCreateProgramWithBuiltInKernels clCreateProgramWithSource clCreateSampler clCreateSubBuffer
    clCreateSubDevices clCreateUserEvent clEnqueueAcquireGLObjects clEnqueueBarrier
    clEnqueueBarrierWithWaitList clEnqueueCopyBuffer clEnqueueCopyBufferRect
    clEnqueueCopyBufferToImage clEnqueueCopyImage clEnqueueCopyImageToBuffer clEnqueueFillBuffer
    clEnqueueFillImage clEnqueueMapBuffer clEnqueueMapImage clEnqueueMarker
    clEnqueueMarkerWithWaitList clEnqueueMigrateMemObjects clEnqueueNDRangeKernel
    clEnqueueNativeKernel clEnqueueReadBuffer clEnqueueReadBufferRect clEnqueueReadImage
    clEnqueueReleaseGLObjects clEnqueueTask clEnqueueUnmapMemObject clEnqueueWaitForEvents
    clEnqueueWriteBuffer clEnqueueWriteBufferRect clEnqueueWriteImage clFinish clFlush
    clGetCommandQueueInfo clGetContextInfo clGetDeviceIDs clGetDeviceInfo clGetEventInfo
    clGetEventProfilingInfo clGetExtensionFunctionAddress clGetExtensionFunctionAddressForPlatform
    clGetGLObjectInfo clGetGLTextureInfo clGetImageInfo clGetKernelArgInfo clGetKernelInfo
    clGetKernelWorkGroupInfo clGetMemObjectInfo clGetPlatformIDs clGetPlatformInfo
    clGetProgramBuildInfo clGetProgramInfo clGetSamplerInfo clGetSupportedImageFormats clLinkProgram
    clReleaseCommandQueue clReleaseContext clReleaseDevice clReleaseEvent clReleaseKernel
    clReleaseMemObject clReleaseProgram clReleaseSampler clRetainCommandQueue clRetainContext
    clRetainDevice clRetainEvent clRetainKernel clRetainMemObject clRetainProgram clRetainSampler
    clSetEventCallback clSetKernelArg clSetMemObjectDestructorCallback clSetUserEventStatus
    clUnloadCompiler clUnloadPlatformCompiler clWaitForEvents
}
