//! Making buffers, images, samplers and shared virtual memory.

use std::ffi::c_void;

use opencl_sys::*;

use crate::checks::{self, Memory};
use crate::driver::Handle;
use crate::{objects, snapshot};

fn adopt(memory: cl_mem, describe: impl FnOnce() -> Option<Memory>) -> cl_mem {
    if !memory.is_null()
        && checks::are_on()
        && let Some(state) = describe()
    {
        let site = checks::site();
        objects::lock().memories.insert(Handle::of(memory), site, state);
    }
    memory
}

fn adopt_buffer(buffer: cl_mem, flags: cl_mem_flags, size: usize) -> cl_mem {
    adopt(buffer, || Some(Memory::new(size, None, flags & CL_MEM_USE_HOST_PTR == 0)))
}

fn adopt_image(image: cl_mem, flags: cl_mem_flags) -> cl_mem {
    adopt(image, || {
        let layout = snapshot::image_layout(Handle::of(image));
        let parent = ask!(clGetMemObjectInfo(image, CL_MEM_ASSOCIATED_MEMOBJECT) as usize);
        let size = layout.map_or(usize::MAX / 2, |it| it.pitch[2] * it.size[2]);
        Some(Memory::new(size, layout, flags & CL_MEM_USE_HOST_PTR == 0 && parent == 0))
    })
}

fn adopt_sampler(sampler: cl_sampler) -> cl_sampler {
    if !sampler.is_null() {
        let site = checks::site();
        objects::lock().samplers.insert(Handle::of(sampler), site, ());
    }
    sampler
}

hooks! {
    fn clCreateBuffer(context: cl_context, flags: cl_mem_flags, size: usize, host: *mut c_void, code: *mut cl_int) -> cl_mem {
        adopt_buffer(create!(clCreateBuffer(context, flags, size, host; code)), flags, size)
    }

    fn clCreateBufferWithProperties(
        context: cl_context, properties: *const cl_mem_properties, flags: cl_mem_flags, size: usize,
        host: *mut c_void, code: *mut cl_int,
    ) -> cl_mem {
        adopt_buffer(create!(clCreateBufferWithProperties(context, properties, flags, size, host; code)), flags, size)
    }

    fn clCreateSubBuffer(
        parent: cl_mem, flags: cl_mem_flags, kind: cl_buffer_create_type, region: *const c_void,
        code: *mut cl_int,
    ) -> cl_mem {
        adopt(create!(clCreateSubBuffer(parent, flags, kind, region; code)), || {
            let cl_buffer_region { origin, size } = region.cast::<cl_buffer_region>().read();
            objects::lock().memories.get(Handle::of(parent)).map(|parent| {
                // A query of the part may hand the parent out after its release.
                parent.may_be_kept = false;
                parent.part(origin..origin + size)
            })
        })
    }

    fn clCreateImage(
        context: cl_context, flags: cl_mem_flags, format: *const cl_image_format,
        shape: *const cl_image_desc, host: *mut c_void, code: *mut cl_int,
    ) -> cl_mem {
        adopt_image(create!(clCreateImage(context, flags, format, shape, host; code)), flags)
    }

    fn clCreateImageWithProperties(
        context: cl_context, properties: *const cl_mem_properties, flags: cl_mem_flags,
        format: *const cl_image_format, shape: *const cl_image_desc, host: *mut c_void,
        code: *mut cl_int,
    ) -> cl_mem {
        adopt_image(create!(clCreateImageWithProperties(context, properties, flags, format, shape, host; code)), flags)
    }

    fn clCreateImage2D(
        context: cl_context, flags: cl_mem_flags, format: *const cl_image_format, width: usize,
        height: usize, pitch: usize, host: *mut c_void, code: *mut cl_int,
    ) -> cl_mem {
        adopt_image(create!(clCreateImage2D(context, flags, format, width, height, pitch, host; code)), flags)
    }

    fn clCreateImage3D(
        context: cl_context, flags: cl_mem_flags, format: *const cl_image_format, width: usize,
        height: usize, depth: usize, row: usize, slice: usize, host: *mut c_void, code: *mut cl_int,
    ) -> cl_mem {
        adopt_image(create!(clCreateImage3D(context, flags, format, width, height, depth, row, slice, host; code)), flags)
    }

    fn clCreateSampler(
        context: cl_context, normalized: cl_bool, addressing: cl_addressing_mode,
        filter: cl_filter_mode, code: *mut cl_int,
    ) -> cl_sampler {
        adopt_sampler(create!(clCreateSampler(context, normalized, addressing, filter; code)))
    }

    fn clCreateSamplerWithProperties(
        context: cl_context, properties: *const cl_sampler_properties, code: *mut cl_int,
    ) -> cl_sampler {
        adopt_sampler(create!(clCreateSamplerWithProperties(context, properties; code)))
    }

    fn clSVMAlloc(context: cl_context, flags: cl_svm_mem_flags, size: usize, alignment: cl_uint) -> *mut c_void {
        let start = real!(clSVMAlloc(context, flags, size, alignment));
        if !start.is_null() {
            objects::lock().shared.insert(Handle::of(start).0, size);
        }
        start
    }

    fn clSVMFree(context: cl_context, start: *mut c_void) {
        objects::lock().shared.remove(&start.addr());
        real!(clSVMFree(context, start))
    }
}
