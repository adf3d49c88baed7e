//! PNG files.

use std::io::{BufWriter, Cursor};
use std::path::Path;

use anyhow::{Context, Result};
use oclemu_ir::Scalar;
use png::{BitDepth, ColorType, Transformations};

/// Pixels, row by row.
pub struct Picture {
    pub size: [usize; 2],
    /// Grey, grey and alpha, RGB, or RGBA.
    pub channels: usize,
    /// `U8`, or little-endian `U16`.
    pub element: Scalar,
    pub bytes: Vec<u8>,
}

impl Picture {
    pub fn into_rgba(self) -> Result<Vec<u8>> {
        match self.channels {
            4 => Ok(self.bytes),
            channels => to_rgba(&self.bytes, self.element, channels, self.element.mask()),
        }
    }
}

/// Widens pixels of up to three channels. Grey goes to every colour, and `opaque` to a new alpha.
pub fn to_rgba(bytes: &[u8], element: Scalar, channels: usize, opaque: u64) -> Result<Vec<u8>> {
    let size = element.bytes() as usize;
    let mut rgba = super::reserve((bytes.len() / channels * 4) as u64)?;
    for pixel in bytes.chunks_exact(size * channels) {
        let channel = |index: usize| &pixel[index * size..][..size];
        for colour in 0..3 {
            rgba.extend_from_slice(channel(if channels < 3 { 0 } else { colour }));
        }
        let opaque = &opaque.to_le_bytes()[..size];
        rgba.extend_from_slice(if channels == 2 { channel(1) } else { opaque });
    }
    Ok(rgba)
}

pub fn read_png(path: &Path) -> Result<Picture> {
    let bytes = super::read_file(path)?;
    decode(&bytes).with_context(|| format!("cannot read {} as a PNG", path.display()))
}

fn decode(file: &[u8]) -> Result<Picture> {
    let mut decoder = png::Decoder::new(Cursor::new(file));
    decoder.set_transformations(Transformations::EXPAND);
    let mut reader = decoder.read_info()?;
    let size = reader.output_buffer_size().unwrap_or(usize::MAX);
    let mut bytes = super::reserve(size as u64)?;
    bytes.resize(size, 0);
    let frame = reader.next_frame(&mut bytes)?;
    bytes.truncate(frame.buffer_size());
    let element = if frame.bit_depth == BitDepth::Sixteen { Scalar::U16 } else { Scalar::U8 };
    if element == Scalar::U16 {
        bytes.chunks_exact_mut(2).for_each(<[u8]>::reverse);
    }
    let size = [frame.width as usize, frame.height as usize];
    Ok(Picture { size, channels: frame.color_type.samples(), element, bytes })
}

/// Writes 8-bit pixels of one to four channels, as in [`Picture`].
pub fn write_png(path: &Path, size: [usize; 2], channels: usize, pixels: &[u8]) -> Result<()> {
    let write = || -> Result<()> {
        let file = BufWriter::new(std::fs::File::create(path)?);
        let mut encoder = png::Encoder::new(file, size[0].try_into()?, size[1].try_into()?);
        let colours =
            [ColorType::Grayscale, ColorType::GrayscaleAlpha, ColorType::Rgb, ColorType::Rgba];
        encoder.set_color(colours[channels - 1]);
        encoder.set_compression(png::Compression::Fast);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(pixels)?;
        Ok(writer.finish()?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
