//! Image formats and sampling.
//!
//! Nothing here touches an image's memory. A caller's `load` fills a slice with the bytes of one
//! pixel, from an offset in the image's buffer, so that the caller can bound and check the access.
//!
//! Everything is defined once, for up to 32 lanes at a time. One work-item is the case of one lane.

#![forbid(unsafe_code)]

mod format;
mod lanes;
mod mismatch;
mod sample;

pub use format::Format;
pub use mismatch::Mismatch;
use oclemu_ir::{ImageKind, ImageQuery};
pub use sample::{Coordinates, Sampler, Samples};

use self::lanes::{each, has, where_};

const MAX_PIXEL_SIZE: usize = 16;

/// Red, green, blue and alpha, as the bits of `float`, `int` or `uint`.
pub type Color = [u32; 4];

/// For each lane, a colour, or the bytes of a pixel as little-endian words.
pub type Words<const N: usize> = [[u32; N]; 4];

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
    #[inline]
    fn dimensions(&self) -> usize {
        match self.kind {
            ImageKind::D1 | ImageKind::D1Array | ImageKind::D1Buffer => 1,
            ImageKind::D2 | ImageKind::D2Depth | ImageKind::D2Array | ImageKind::D2ArrayDepth => 2,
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
        let ([offset], inside) = self.offsets(at.map(|index| [index]).each_ref(), 1);
        if inside == 1 { Ok(offset) } else { Err(Outside(at)) }
    }

    /// The offsets of these lanes' pixels, and which lie inside. The other offsets are zero.
    #[inline(always)]
    fn offsets<const N: usize>(&self, at: [&[i32; N]; 3], lanes: u32) -> ([usize; N], u32) {
        let ([x, y, z], [width, height, depth]) = (at, self.size.map(|size| size as u32));
        let inside = lanes
            & where_!(|lane| ((x[lane] as u32) < width)
                & ((y[lane] as u32) < height)
                & ((z[lane] as u32) < depth));
        let mut offsets = [0_usize; N];
        for axis in (0..3).filter(|&axis| self.size[axis] > 1) {
            let indices = each!(|lane| if has(inside, lane) { at[axis][lane] as u32 } else { 0 });
            offsets = each!(|lane| offsets[lane] + indices[lane] as usize * self.pitch[axis]);
        }
        (offsets, inside)
    }

    /// As [`Self::offset`], for the bits of each lane's coordinates. Also gives the lanes inside.
    #[inline(always)]
    pub fn offsets_of<const N: usize>(&self, at: &[[u32; N]; 3], lanes: u32) -> ([usize; N], u32) {
        let [x, y, z] = [
            each!(at[0], |it| it as i32),
            each!(at[1], |it| it as i32),
            each!(at[2], |it| it as i32),
        ];
        self.offsets([&x, &y, &z], lanes)
    }

    /// The offset of a byte of a 2D image, `further` along a row from a place whose `x` counts
    /// bytes. Outside the image, the error is that of the same byte in the nearest pixel.
    pub fn byte_offset(&self, at: [u32; 3], further: u8) -> Result<usize, usize> {
        let size = self.format.size() as i64;
        let (x, y) = (i64::from(at[0] as i32) + i64::from(further), i64::from(at[1] as i32));
        let wanted = [x.div_euclid(size), y];
        let [column, row] = [0, 1].map(|axis| wanted[axis].clamp(0, self.size[axis] as i64 - 1));
        let pixel = column as usize * self.pitch[0] + row as usize * self.pitch[1];
        let offset = pixel + x.rem_euclid(size) as usize;
        if [column, row] == wanted { Ok(offset) } else { Err(offset) }
    }

    pub fn read(&self, at: [i32; 3], load: impl FnMut(usize, &mut [u8])) -> Result<Color, Outside> {
        Ok(self.format.decode_all(&self.load_one(self.offset(at)?, load)).map(|[part]| part))
    }

    fn load_one(&self, offset: usize, mut load: impl FnMut(usize, &mut [u8])) -> Words<1> {
        let pixel = &mut [0; MAX_PIXEL_SIZE][..self.format.size()];
        load(offset, pixel);
        format::words(pixel)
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
