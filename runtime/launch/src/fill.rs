//! The first contents of a buffer or an image.

use std::sync::Arc;

use anyhow::Result;
use fastrand::Rng;
use oclemu_interp::Storage;
use oclemu_ir::Scalar;

use super::element::{Element, Slot, push};
use crate::data::{self, Number};

/// Contents are made this many bytes at a time, which stay in the cache.
const CHUNK: usize = 1 << 15;

/// A longer buffer with the same fill begins with the same values.
#[derive(Clone, Debug)]
pub enum Fill {
    Zeros,
    Uninitialized,
    /// These bytes, over and over.
    Repeat(Vec<u8>),
    /// 0, 1, 2 and so on, in memory order.
    Range,
    /// Each value is the one before plus `step`, rounded to the element's type.
    Steps {
        first: Number,
        step: Number,
    },
    /// Floats in [0, 1), and integers of any value.
    Random {
        seed: u64,
    },
    /// The same floats, and integers from 1 to 99, which neither overflow nor divide by zero.
    Modest {
        seed: u64,
    },
}

/// Gives each parameter its own values, whatever the other arguments are.
pub fn seed(name: &str) -> u64 {
    crc32fast::hash(name.as_bytes()).into()
}

impl Fill {
    pub fn storage(&self, element: &Element, size: u64) -> Result<Arc<Storage>> {
        data::check_size(size)?;
        let storage = match self {
            Self::Uninitialized => Storage::unset(size as usize)?,
            _ => Storage::zeroed(size as usize)?,
        };
        match *self {
            Self::Zeros | Self::Uninitialized => {}
            Self::Repeat(ref pattern) if pattern.len() >= CHUNK => repeat(&storage, pattern),
            Self::Repeat(ref pattern) => repeat(&storage, &pattern.repeat(CHUNK / pattern.len())),
            Self::Range => {
                let mut next = -1i64;
                generate(&storage, element, |slot| {
                    next += 1;
                    match slot.scalar {
                        Scalar::F32 => (next as f32).to_bits().into(),
                        scalar => Number::Integer(next.into()).wrapped(scalar),
                    }
                });
            }
            Self::Steps { first, step } => {
                let mut next = first;
                generate(&storage, element, |slot| {
                    let bits = next.wrapped(slot.scalar);
                    next = match (Number::from_bits(slot.scalar, bits), step) {
                        (Number::Integer(a), Number::Integer(b)) => Number::Integer(a + b),
                        (a, b) => Number::Float(a.to_f64() + b.to_f64()),
                    };
                    bits
                });
            }
            Self::Random { seed } => {
                let mut rng = Rng::with_seed(seed);
                generate(&storage, element, |slot| random(slot, rng.u64(..), |bits| bits));
            }
            Self::Modest { seed } => {
                let mut rng = Rng::with_seed(seed);
                generate(&storage, element, |slot| random(slot, rng.u64(..), |bits| 1 + bits % 99));
            }
        }
        Ok(storage)
    }
}

fn repeat(storage: &Storage, pattern: &[u8]) {
    for offset in (0..storage.len()).step_by(pattern.len()) {
        storage.write(offset, &pattern[..pattern.len().min(storage.len() - offset)]);
    }
}

fn generate(storage: &Storage, element: &Element, mut value: impl FnMut(&Slot) -> u64) {
    let (mut offset, mut chunk) = (0, Vec::with_capacity(CHUNK));
    while offset < storage.len() {
        let wanted = CHUNK.min(storage.len() - offset);
        // Most buffers hold one type of four bytes, and get a tighter loop.
        if let [slot] = element.slots.as_slice()
            && slot.scalar.bytes() == 4
        {
            chunk.resize(wanted, 0);
            chunk.as_chunks_mut().0.fill_with(|| (value(slot) as u32).to_le_bytes());
        }
        while chunk.len() < wanted {
            element.slots.iter().for_each(|slot| push(&mut chunk, slot.scalar, value(slot)));
        }
        storage.write(offset, &chunk);
        offset += chunk.len();
        chunk.clear();
    }
}

/// Each float takes as many random bits as its type holds, so that none rounds up to 1.
#[inline]
fn random(slot: &Slot, bits: u64, integer: impl Fn(u64) -> u64) -> u64 {
    let fraction = |digits: u32| (bits >> (64 - digits)) as i64 as f64 / (1i64 << digits) as f64;
    match slot.scalar {
        _ if slot.is_padding => 0,
        Scalar::F16 => Number::Float(fraction(11)).wrapped(Scalar::F16),
        Scalar::F32 => (fraction(24) as f32).to_bits().into(),
        Scalar::F64 => fraction(53).to_bits(),
        Scalar::Bool => bits & 1,
        _ => integer(bits),
    }
}
