//! How each format keeps a colour in a pixel.

use half::f16;
use oclemu_ir::Scalar;

use crate::Color;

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
    unsupported(&[0], Takes::Depths),                 // CL_DEPTH
    unsupported(&[0, 1], Takes::Depths),              // CL_DEPTH_STENCIL
    unsupported(&[0, 1, 2], Takes::UnormBytes),       // CL_sRGB
    unsupported(&[0, 1, 2, 3], Takes::UnormBytes),    // CL_sRGBx
    unsupported(&[0, 1, 2, 3], Takes::UnormBytes),    // CL_sRGBA
    unsupported(&[2, 1, 0, 3], Takes::UnormBytes),    // CL_sBGRA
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
    pub fn channel(self) -> Scalar {
        match self.parts().1 {
            Signed => Scalar::I32,
            Unsigned => Scalar::U32,
            _ => Scalar::F32,
        }
    }

    pub fn decode(self, pixel: &[u8]) -> Color {
        let (order, encoding, bytes) = self.parts();
        let mut color = [0, 0, 0, self.one()];
        if let Packed(widths) = encoding {
            let mut word = read_word(&pixel[..bytes]);
            for part in (0..3).rev() {
                color[part] = decode_channel(Unorm, widths[part], word & mask(widths[part]));
                word >>= widths[part];
            }
            return color;
        }
        for (&part, channel) in order.stored.iter().zip(pixel.chunks_exact(bytes)) {
            let value = decode_channel(encoding, 8 * bytes as u32, read_word(channel));
            color[part..][..order.spread].fill(value);
        }
        color
    }

    /// Fills the first `pixel_size` bytes.
    pub fn encode(self, color: Color, pixel: &mut [u8]) {
        let (order, encoding, bytes) = self.parts();
        if let Packed(widths) = encoding {
            let append = |word, part: usize| {
                word << widths[part] | encode_channel(Unorm, widths[part], color[part])
            };
            let word: u32 = (0..3).fold(0, append);
            return pixel[..bytes].copy_from_slice(&word.to_le_bytes()[..bytes]);
        }
        for (&part, channel) in order.stored.iter().zip(pixel.chunks_exact_mut(bytes)) {
            let word = encode_channel(encoding, 8 * bytes as u32, color[part]);
            channel.copy_from_slice(&word.to_le_bytes()[..bytes]);
        }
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

    fn one(self) -> u32 {
        if self.channel() == Scalar::F32 { 1_f32.to_bits() } else { 1 }
    }

    fn parts(self) -> (&'static Order, Encoding, usize) {
        let (encoding, bytes) = TYPES[(self.channel_type - FIRST_TYPE) as usize];
        (&ORDERS[(self.order - FIRST_ORDER) as usize], encoding, bytes)
    }
}

fn read_word(bytes: &[u8]) -> u32 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        _ => bytes[0].into(),
    }
}

fn mask(bits: u32) -> u32 {
    u32::MAX >> (32 - bits)
}

fn decode_channel(encoding: Encoding, bits: u32, word: u32) -> u32 {
    let signed = (word << (32 - bits)) as i32 >> (32 - bits);
    match encoding {
        Snorm => (signed as f32 / mask(bits - 1) as f32).max(-1.0).to_bits(),
        Unorm => (word as f32 / mask(bits) as f32).to_bits(),
        Signed => signed as u32,
        Float if bits == 16 => f16::from_bits(word as u16).to_f32().to_bits(),
        Unsigned | Float | Packed(_) => word,
    }
}

/// Saturates, rounds to the nearest even value, and makes a normalised NaN zero.
fn encode_channel(encoding: Encoding, bits: u32, value: u32) -> u32 {
    let (real, most) = (f32::from_bits(value), mask(bits - 1) as i32);
    match encoding {
        Snorm => ((real * most as f32).round_ties_even() as i32).clamp(-most - 1, most) as u32,
        Unorm => ((real * mask(bits) as f32).round_ties_even() as u32).min(mask(bits)),
        Signed => (value as i32).clamp(-most - 1, most) as u32,
        Unsigned => value.min(mask(bits)),
        Float if bits == 16 => f16::from_f32(real).to_bits().into(),
        Float | Packed(_) => value,
    }
}
