//! Expected values are worked from the formulas of the OpenCL C specification.

use super::*;

const R_FLOAT: Format = Format { order: 0x10B0, channel_type: 0x10DE };
const BGRA_UNORM_8: Format = Format { order: 0x10B6, channel_type: 0x10D2 };
const RGB_565: Format = Format { order: 0x10B4, channel_type: 0x10D4 };
const RG_SIGNED_8: Format = Format { order: 0x10B2, channel_type: 0x10D7 };
const LUMINANCE_SNORM_8: Format = Format { order: 0x10B9, channel_type: 0x10D0 };

/// Two rows of four pixels, with a gap after each row.
const PIXELS: [f32; 10] = [1.0, 2.0, 3.0, 4.0, f32::NAN, 5.0, 6.0, 7.0, 8.0, f32::NAN];
const IMAGE: Layout =
    Layout { kind: ImageKind::D2, format: R_FLOAT, size: [4, 2, 1], pitch: [4, 20, 40] };

fn load(offset: usize, pixel: &mut [u8]) {
    pixel.copy_from_slice(&PIXELS[offset / 4].to_le_bytes());
}

fn sample(layout: Layout, flags: u32, x: f32, y: f32) -> (f32, Option<Outside>) {
    let (color, fault) = layout.sample(Sampler(flags), Coordinates::Float([x, y, 0.0]), load);
    (f32::from_bits(color[0]), fault)
}

fn encoded(format: Format, color: Color) -> Vec<u8> {
    let mut pixel = vec![0; format.pixel_size().unwrap()];
    format.encode(color, &mut pixel);
    pixel
}

fn floats(color: [f32; 4]) -> Color {
    color.map(f32::to_bits)
}

#[test]
fn encoding_orders_rounds_and_saturates() {
    assert_eq!(encoded(BGRA_UNORM_8, floats([2.0, 0.5, -1.0, f32::NAN])), [0, 128, 255, 0]);
    assert_eq!(encoded(RGB_565, floats([1.0, 0.0, 1.0 / 31.0, 0.0])), [0x01, 0xf8]);
    assert_eq!(encoded(RG_SIGNED_8, [300, -300_i32 as u32, 0, 0]), [0x7f, 0x80]);
}

#[test]
fn decoding_fills_absent_channels() {
    assert_eq!(RG_SIGNED_8.decode(&[0xff, 2]), [u32::MAX, 2, 0, 1]);
    assert_eq!(LUMINANCE_SNORM_8.decode(&[0x80]), floats([-1.0, -1.0, -1.0, 1.0]));
    assert_eq!(RGB_565.decode(&[0xe0, 0x07]), floats([0.0, 1.0, 0.0, 1.0]));
}

#[test]
fn every_format_gives_back_its_pixel() {
    for format in Format::supported() {
        let pixel: Vec<u8> = (1..=format.pixel_size().unwrap() as u8).collect();
        assert_eq!(encoded(format, format.decode(&pixel)), pixel, "{format:x?}");
    }
    assert_eq!(Format { channel_type: R_FLOAT.channel_type, ..BGRA_UNORM_8 }.pixel_size(), None);
    assert_eq!(Format { order: 0, channel_type: u32::MAX }.pixel_size(), None);
}

#[test]
fn each_addressing_mode() {
    let red = |flags, x| sample(IMAGE, Sampler::NORMALIZED | flags, x, 0.75).0;
    assert_eq!(red(Sampler::CLAMP_TO_EDGE, 1.3), 8.0);
    assert_eq!(red(Sampler::CLAMP, 1.3), 0.0);
    assert_eq!(red(Sampler::REPEAT, 1.3), 6.0);
    assert_eq!(red(Sampler::MIRRORED_REPEAT, 1.3), 7.0);
    assert_eq!(red(Sampler::REPEAT | Sampler::LINEAR, 0.0), 6.5);
    assert_eq!(red(Sampler::CLAMP | Sampler::LINEAR, 0.0), 2.5);
    assert_eq!(red(Sampler::CLAMP_TO_EDGE | Sampler::LINEAR, f32::INFINITY), 8.0);
}

#[test]
fn filtering_mixes_rows_but_not_layers() {
    assert_eq!(sample(IMAGE, Sampler::LINEAR, 1.75, 1.0), (4.25, None));
    let array = Layout { kind: ImageKind::D1Array, ..IMAGE };
    assert_eq!(sample(array, Sampler::LINEAR, 1.75, 9.0), (6.25, None));
    assert_eq!(array.query(ImageQuery::ArraySize), 2);
}

#[test]
fn undefined_coordinates_are_reported() {
    assert_eq!(sample(IMAGE, Sampler::NEAREST, 4.0, 0.0), (4.0, Some(Outside([4, 0, 0]))));
    assert_eq!(IMAGE.read([0, -1, 0], load), Err(Outside([0, -1, 0])));
    assert_eq!(IMAGE.write([0, 2, 0], [0; 4], |_, _| panic!()), Err(Outside([0, 2, 0])));
}
