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

/// Red, green, blue and alpha, as the bits of `float`, `int` or `uint`.
pub type Color = [u32; 4];

impl Format {
    /// Every format that works, for reading and writing alike.
    pub fn supported() -> impl Iterator<Item = Self> {
        std::iter::empty()
    }

    /// The bytes of a pixel, at most 16; `None` for a pair that the API does not allow.
    pub fn pixel_size(self) -> Option<usize> {
        todo!()
    }

    pub fn is_supported(self) -> bool {
        todo!()
    }

    /// The type that holds this format's colours: `F32`, `I32` or `U32`.
    pub fn channel(self) -> oclemu_ir::Scalar {
        todo!()
    }

    /// The format must be supported, here and in `encode`.
    pub fn decode(self, _pixel: &[u8]) -> Color {
        todo!()
    }

    /// Fills the first `pixel_size` bytes.
    pub fn encode(self, _color: Color, _pixel: &mut [u8]) {
        todo!()
    }
}

/// The `CLK_` flags of a sampler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampler(pub u32);

impl Sampler {
    pub const NORMALIZED: u32 = 1;
    pub const ADDRESS_NONE: u32 = 0;
    pub const CLAMP_TO_EDGE: u32 = 2;
    pub const CLAMP: u32 = 4;
    pub const REPEAT: u32 = 6;
    pub const MIRRORED_REPEAT: u32 = 8;
    pub const NEAREST: u32 = 0x10;
    pub const LINEAR: u32 = 0x20;
}

#[derive(Clone, Copy, Debug)]
pub enum Coordinates {
    Int([i32; 3]),
    Float([f32; 3]),
}

/// A pixel outside the image, where the specification defines no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outside(pub [i32; 3]);

/// Each `load` fills a slice with the bytes of one pixel, from that offset in the image's buffer.
impl Layout {
    /// The answer to `get_image_width` and its like.
    pub fn query(&self, _query: oclemu_ir::ImageQuery) -> u32 {
        todo!()
    }

    /// The offset of a pixel.
    pub fn offset(&self, _at: [i32; 3]) -> Result<usize, Outside> {
        todo!()
    }

    pub fn read(
        &self,
        _at: [i32; 3],
        _load: impl FnMut(usize, &mut [u8]),
    ) -> Result<Color, Outside> {
        todo!()
    }

    /// With `CLK_ADDRESS_NONE` outside the image, gives the colour at the edge and the fault.
    pub fn sample(
        &self,
        _sampler: Sampler,
        _at: Coordinates,
        _load: impl FnMut(usize, &mut [u8]),
    ) -> (Color, Option<Outside>) {
        todo!()
    }

    pub fn write(
        &self,
        _at: [i32; 3],
        _color: Color,
        _store: impl FnOnce(usize, &[u8]),
    ) -> Result<(), Outside> {
        todo!()
    }
}
