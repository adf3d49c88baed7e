//! Image formats and sampling.

use oclemu_ir::ImageKind;

/// The values of `cl_image_format`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Format {
    pub order: u32,
    pub channel_type: u32,
}

/// How an image lies in its buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub kind: ImageKind,
    pub format: Format,
    /// The extent along each coordinate, as the API's `region` gives it: an array's layers follow
    /// its last dimension, and unused ones are 1.
    pub size: [usize; 3],
    /// The bytes from one pixel to the next along each coordinate.
    pub pitch: [usize; 3],
}
