//! The API's codes for kinds of image, samplers and access, beside oclemu's own terms for them.

use oclemu_image::Sampler;
use oclemu_ir::{ImageKind, Permission};
use opencl_sys::*;

/// Pairs of a code and its meaning, to be looked up from either side.
pub struct Codes<Code: 'static, Meaning: 'static>(&'static [(Code, Meaning)]);

impl<Code: Copy + PartialEq, Meaning: Copy + PartialEq> Codes<Code, Meaning> {
    pub fn meaning(&self, code: Code) -> Option<Meaning> {
        self.0.iter().find(|pair| pair.0 == code).map(|pair| pair.1)
    }

    pub fn code(&self, meaning: Meaning) -> Option<Code> {
        self.0.iter().find(|pair| pair.1 == meaning).map(|pair| pair.0)
    }
}

/// The API tells an image of depths only by its format.
pub const IMAGE_KINDS: Codes<cl_mem_object_type, ImageKind> = Codes(&[
    (CL_MEM_OBJECT_IMAGE1D, ImageKind::D1),
    (CL_MEM_OBJECT_IMAGE1D_ARRAY, ImageKind::D1Array),
    (CL_MEM_OBJECT_IMAGE1D_BUFFER, ImageKind::D1Buffer),
    (CL_MEM_OBJECT_IMAGE2D, ImageKind::D2),
    (CL_MEM_OBJECT_IMAGE2D_ARRAY, ImageKind::D2Array),
    (CL_MEM_OBJECT_IMAGE3D, ImageKind::D3),
]);

pub const ADDRESSING_MODES: Codes<cl_addressing_mode, u32> = Codes(&[
    (CL_ADDRESS_NONE, Sampler::ADDRESS_NONE),
    (CL_ADDRESS_CLAMP_TO_EDGE, Sampler::CLAMP_TO_EDGE),
    (CL_ADDRESS_CLAMP, Sampler::CLAMP),
    (CL_ADDRESS_REPEAT, Sampler::REPEAT),
    (CL_ADDRESS_MIRRORED_REPEAT, Sampler::MIRRORED_REPEAT),
]);

pub const FILTER_MODES: Codes<cl_filter_mode, u32> =
    Codes(&[(CL_FILTER_NEAREST, Sampler::NEAREST), (CL_FILTER_LINEAR, Sampler::LINEAR)]);

/// What a memory object's flags let a kernel do.
pub fn permission(flags: cl_mem_flags) -> Permission {
    match flags & (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY) {
        CL_MEM_READ_ONLY => Permission::ReadOnly,
        CL_MEM_WRITE_ONLY => Permission::WriteOnly,
        _ => Permission::ReadWrite,
    }
}
