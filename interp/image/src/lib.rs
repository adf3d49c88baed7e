//! Image formats and sampling.
//!
//! Nothing here touches an image's memory. A caller's `load` fills a slice with the bytes of one
//! pixel, from an offset in the image's buffer, so that the caller can bound and check the access.

mod format;
mod sample;

pub use format::Format;
use oclemu_ir::{ImageKind, ImageQuery};
pub use sample::{Coordinates, Sampler};

const MAX_PIXEL_SIZE: usize = 16;

/// Red, green, blue and alpha, as the bits of `float`, `int` or `uint`.
pub type Color = [u32; 4];

/// How an image lies in its buffer. Its format is a supported one, and no size is zero.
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

/// A pixel outside the image, where the specification defines no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outside(pub [i32; 3]);

impl Layout {
    /// The number of coordinates before the layer.
    fn dimensions(&self) -> usize {
        match self.kind {
            ImageKind::D1 | ImageKind::D1Array | ImageKind::D1Buffer => 1,
            ImageKind::D2 | ImageKind::D2Array => 2,
            ImageKind::D3 => 3,
        }
    }

    /// The answer to `get_image_width` and its like.
    pub fn query(&self, query: ImageQuery) -> u32 {
        match query {
            ImageQuery::Width => self.size[0] as u32,
            ImageQuery::Height => self.size[1] as u32,
            ImageQuery::Depth => self.size[2] as u32,
            ImageQuery::ArraySize => self.size[self.dimensions().min(2)] as u32,
            ImageQuery::ChannelOrder => self.format.order,
            ImageQuery::ChannelType => self.format.channel_type,
        }
    }

    /// The offset of a pixel.
    pub fn offset(&self, at: [i32; 3]) -> Result<usize, Outside> {
        (0..3).try_fold(0, |offset, axis| match usize::try_from(at[axis]) {
            Ok(index) if index < self.size[axis] => Ok(offset + index * self.pitch[axis]),
            _ => Err(Outside(at)),
        })
    }

    pub fn read(
        &self,
        at: [i32; 3],
        mut load: impl FnMut(usize, &mut [u8]),
    ) -> Result<Color, Outside> {
        let pixel = &mut [0; MAX_PIXEL_SIZE][..self.format.size()];
        load(self.offset(at)?, pixel);
        Ok(self.format.decode(pixel))
    }

    pub fn write(
        &self,
        at: [i32; 3],
        color: Color,
        store: impl FnOnce(usize, &[u8]),
    ) -> Result<(), Outside> {
        let pixel = &mut [0; MAX_PIXEL_SIZE][..self.format.size()];
        self.format.encode(color, pixel);
        store(self.offset(at)?, pixel);
        Ok(())
    }
}

#[cfg(test)]
mod tests;
