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
