//! How each format keeps a colour in a pixel.

use half::f16;
use half::slice::HalfFloatSliceExt;
use oclemu_ir::Scalar;

use crate::lanes::{each, whole};
use crate::{Color, Words};

/// The values of `cl_image_format`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Format {
    pub order: u32,
    pub channel_type: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Encoding {
    Snorm,
    Unorm,
    /// A byte of red, green or blue, on the curve of sRGB.
    Srgb,
    Signed,
    Unsigned,
    Float,
    /// Red, green and blue share one word, with these numbers of bits, blue lowest.
    Packed([u32; 3]),
}
use Encoding::*;

/// Which channel types an order goes with.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Takes {
    Any,
    Bytes,
    Reals,
    Words,
    UnormBytes,
    Depths,
}

struct Order {
    /// For each stored channel, the part of a colour that it is written from.
    stored: &'static [usize],
    /// How many parts of a colour each stored channel is read into.
    spread: usize,
    takes: Takes,
    is_supported: bool,
}

const fn order(stored: &'static [usize], takes: Takes) -> Order {
    Order { stored, spread: 1, takes, is_supported: true }
}

const fn unsupported(stored: &'static [usize], takes: Takes) -> Order {
    Order { is_supported: false, ..order(stored, takes) }
}

const ALPHA: usize = 3;
const FIRST_ORDER: u32 = 0x10B0;
const ORDERS: &[Order] = &[
    order(&[0], Takes::Any),                          // CL_R
    order(&[3], Takes::Any),                          // CL_A
    order(&[0, 1], Takes::Any),                       // CL_RG
    order(&[0, 3], Takes::Any),                       // CL_RA
    order(&[0, 1, 2], Takes::Words),                  // CL_RGB
    order(&[0, 1, 2, 3], Takes::Any),                 // CL_RGBA
    order(&[2, 1, 0, 3], Takes::Bytes),               // CL_BGRA
    order(&[3, 0, 1, 2], Takes::Bytes),               // CL_ARGB
    Order { spread: 4, ..order(&[0], Takes::Reals) }, // CL_INTENSITY
    Order { spread: 3, ..order(&[0], Takes::Reals) }, // CL_LUMINANCE
    unsupported(&[0, 3], Takes::Any),                 // CL_Rx
    unsupported(&[0, 1, 3], Takes::Any),              // CL_RGx
    unsupported(&[0, 1, 2, 3], Takes::Words),         // CL_RGBx
    order(&[0], Takes::Depths),                       // CL_DEPTH
    unsupported(&[0, 1], Takes::Depths),              // CL_DEPTH_STENCIL
    unsupported(&[0, 1, 2], Takes::UnormBytes),       // CL_sRGB
    unsupported(&[0, 1, 2, 3], Takes::UnormBytes),    // CL_sRGBx
    order(&[0, 1, 2, 3], Takes::UnormBytes),          // CL_sRGBA
    order(&[2, 1, 0, 3], Takes::UnormBytes),          // CL_sBGRA
    order(&[3, 2, 1, 0], Takes::Bytes),               // CL_ABGR
];

const FIRST_TYPE: u32 = 0x10D0;
/// From `CL_SNORM_INT8` to `CL_FLOAT`, each with the bytes of a channel or of a packed word.
const TYPES: &[(Encoding, usize)] = &[
    (Snorm, 1),
    (Snorm, 2),
    (Unorm, 1),
    (Unorm, 2),
    (Packed([5, 6, 5]), 2),
    (Packed([5, 5, 5]), 2),
    (Packed([10, 10, 10]), 4),
    (Signed, 1),
    (Signed, 2),
    (Signed, 4),
    (Unsigned, 1),
    (Unsigned, 2),
    (Unsigned, 4),
    (Float, 2),
    (Float, 4),
];

impl Format {
    /// Every format that works, for reading and writing alike.
    pub fn supported() -> impl Iterator<Item = Self> {
        let types = || (FIRST_TYPE..).take(TYPES.len());
        (FIRST_ORDER..)
            .take(ORDERS.len())
            .flat_map(move |order| types().map(move |channel_type| Self { order, channel_type }))
            .filter(|format| format.is_supported())
    }

    /// The bytes of a pixel, at most 16; `None` for a pair that the API does not allow.
    pub fn pixel_size(self) -> Option<usize> {
        let order = ORDERS.get(self.order.checked_sub(FIRST_ORDER)? as usize)?;
        let &(encoding, bytes) = TYPES.get(self.channel_type.checked_sub(FIRST_TYPE)? as usize)?;
        let is_allowed = match (order.takes, encoding) {
            (takes, Packed(_)) => takes == Takes::Words,
            (Takes::Any, _) | (Takes::Reals, Snorm | Unorm | Float) => true,
            (Takes::Bytes, _) | (Takes::UnormBytes, Unorm) => bytes == 1,
            (Takes::Depths, _) => matches!((encoding, bytes), (Unorm, 2) | (Float, 4)),
            _ => false,
        };
        is_allowed.then(|| self.size())
    }

    pub fn is_supported(self) -> bool {
        self.pixel_size().is_some() && self.parts().0.is_supported
    }

    /// The type that holds this format's colours: `F32`, `I32` or `U32`. The format must be
    /// supported, here and below.
    #[inline]
    pub fn channel(self) -> Scalar {
        match self.parts().1 {
            Signed => Scalar::I32,
            Unsigned => Scalar::U32,
            _ => Scalar::F32,
        }
    }

    pub fn decode(self, pixel: &[u8]) -> Color {
        self.decode_all(&words(&pixel[..self.size()])).map(|[part]| part)
    }

    /// Fills the first `pixel_size` bytes.
    pub fn encode(self, color: Color, pixel: &mut [u8]) {
        let bytes = self.encode_all(&color.map(|part| [part])).map(|[word]| word.to_le_bytes());
        pixel[..self.size()].copy_from_slice(&bytes.as_flattened()[..self.size()]);
    }

    #[inline(always)]
    pub fn decode_all<const N: usize>(self, pixels: &Words<N>) -> Words<N> {
        let mut colors = [[0; N], [0; N], [0; N], [self.one(); N]];
        for Field { part, encoding, start, bits } in self.fields() {
            let (words, shift, mask) = (pixels[start as usize / 32], start % 32, mask(bits));
            let values = decode_channel(encoding, bits, each!(words, |word| word >> shift & mask));
            colors[part..][..self.parts().0.spread].fill(values);
        }
        colors
    }

    #[inline(always)]
    pub fn encode_all<const N: usize>(self, colors: &Words<N>) -> Words<N> {
        let mut pixels = [[0; N]; 4];
        for Field { part, encoding, start, bits } in self.fields() {
            let (words, shift, mask) = (&mut pixels[start as usize / 32], start % 32, mask(bits));
            let values = encode_channel(encoding, bits, colors[part]);
            *words = each!(|lane| words[lane] | (values[lane] & mask) << shift);
        }
        pixels
    }

    #[inline(always)]
    fn fields(self) -> impl Iterator<Item = Field> {
        let (order, encoding, bytes) = self.parts();
        order.stored.iter().enumerate().map(move |(index, &part)| match encoding {
            Packed(widths) => Field {
                part,
                encoding: Unorm,
                start: widths[part + 1..].iter().sum(),
                bits: widths[part],
            },
            _ => {
                let is_srgb = order.takes == Takes::UnormBytes && part != ALPHA;
                let encoding = if is_srgb { Srgb } else { encoding };
                Field { part, encoding, start: (8 * bytes * index) as u32, bits: 8 * bytes as u32 }
            }
        })
    }

    /// The colour beyond the edge: transparent if the format has an alpha, else black.
    pub(crate) fn border(self) -> Color {
        let Order { stored, spread, .. } = self.parts().0;
        [0, 0, 0, if stored.contains(&ALPHA) || *spread > ALPHA { 0 } else { self.one() }]
    }

    pub(crate) fn size(self) -> usize {
        match self.parts() {
            (_, Packed(_), bytes) => bytes,
            (order, _, bytes) => order.stored.len() * bytes,
        }
    }

    #[inline]
    fn one(self) -> u32 {
        if self.channel() == Scalar::F32 { 1_f32.to_bits() } else { 1 }
    }

    #[inline]
    fn parts(self) -> (&'static Order, Encoding, usize) {
        let (encoding, bytes) = TYPES[(self.channel_type - FIRST_TYPE) as usize];
        (&ORDERS[(self.order - FIRST_ORDER) as usize], encoding, bytes)
    }
}

/// The bits of a pixel that hold one part of a colour.
struct Field {
    part: usize,
    encoding: Encoding,
    start: u32,
    bits: u32,
}

pub(crate) fn words(pixel: &[u8]) -> Words<1> {
    let mut bytes = [[0; 4]; 4];
    bytes.as_flattened_mut()[..pixel.len()].copy_from_slice(pixel);
    bytes.map(|word| [u32::from_le_bytes(word)])
}

#[inline(always)]
fn mask(bits: u32) -> u32 {
    u32::MAX >> (32 - bits)
}

#[inline(always)]
fn decode_channel<const N: usize>(encoding: Encoding, bits: u32, words: [u32; N]) -> [u32; N] {
    let signed = |word: u32| (word << (32 - bits)) as i32 >> (32 - bits);
    match encoding {
        Snorm => {
            each!(words, |word| (signed(word) as f32 / mask(bits - 1) as f32).max(-1.0).to_bits())
        }
        Unorm => each!(words, |word| (word as i32 as f32 / mask(bits) as f32).to_bits()),
        Srgb => each!(words, |word| from_srgb(word).to_bits()),
        Signed => each!(words, |word| signed(word) as u32),
        Float if bits == 16 => {
            let (halves, mut reals): ([f16; N], _) =
                (each!(words, |word| f16::from_bits(word as u16)), [0.0; N]);
            halves.convert_to_f32_slice(&mut reals);
            each!(reals, |real| real.to_bits())
        }
        Unsigned | Float | Packed(_) => words,
    }
}

/// Saturates, rounds to the nearest even value, and makes a normalised NaN zero.
#[inline(always)]
fn encode_channel<const N: usize>(encoding: Encoding, bits: u32, values: [u32; N]) -> [u32; N] {
    let (reals, most): ([f32; N], _) =
        (each!(values, |value| f32::from_bits(value)), mask(bits - 1) as i32);
    match encoding {
        Snorm => each!(reals, |it| whole((it * most as f32).round_ties_even())
            .min(most)
            .max(-most - 1) as u32),
        Unorm => each!(reals, |it| (whole((it * mask(bits) as f32).round_ties_even()).max(0)
            as u32)
            .min(mask(bits))),
        Srgb => each!(reals, |real| to_srgb(real)),
        Signed => each!(values, |value| (value as i32).min(most).max(-most - 1) as u32),
        Unsigned => each!(values, |value| value.min(mask(bits))),
        Float if bits == 16 => {
            let mut halves = [f16::ZERO; N];
            halves.convert_from_f32_slice(&reals);
            each!(halves, |half| half.to_bits().into())
        }
        Float | Packed(_) => values,
    }
}

fn from_srgb(byte: u32) -> f32 {
    let value = f64::from(byte) / 255.0;
    (if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }) as f32
}

fn to_srgb(linear: f32) -> u32 {
    let linear = f64::from(linear).clamp(0.0, 1.0);
    let value =
        if linear < 0.003_130_8 { 12.92 * linear } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 };
    (value * 255.0 + 0.5) as u32
}
