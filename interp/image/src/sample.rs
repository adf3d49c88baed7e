//! Addressing and filtering, by the formulas of the OpenCL C specification, in `float`.
//!
//! Linear filtering of integer colours or coordinates is undefined, and takes the nearest pixel.

use oclemu_ir::Scalar;

use crate::{Color, Layout, Outside};

/// The `CLK_` flags of a sampler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampler(pub u32);

#[derive(Clone, Copy, Debug)]
pub enum Coordinates {
    Int([i32; 3]),
    Float([f32; 3]),
}

/// Where a sample lies along one axis.
#[derive(Clone, Copy, Default)]
struct Position {
    /// The pixel that holds it, before addressing.
    nearest: i32,
    /// The two pixels that it mixes, after addressing, and the weight of the second.
    pixels: [i32; 2],
    weight: f32,
    is_outside: bool,
}

impl Sampler {
    pub const NORMALIZED: u32 = 1;
    pub const ADDRESS_NONE: u32 = 0;
    pub const CLAMP_TO_EDGE: u32 = 2;
    pub const CLAMP: u32 = 4;
    pub const REPEAT: u32 = 6;
    pub const MIRRORED_REPEAT: u32 = 8;
    pub const NEAREST: u32 = 0x10;
    pub const LINEAR: u32 = 0x20;

    fn addressing(self) -> u32 {
        self.0 & 0xe
    }

    /// Turns a coordinate into pixels.
    fn scale(self, s: f32, size: i32) -> f32 {
        match self.addressing() {
            _ if self.0 & Self::NORMALIZED == 0 => s,
            Self::REPEAT => (s - s.floor()) * size as f32,
            Self::MIRRORED_REPEAT => (s - 2.0 * (0.5 * s).round_ties_even()).abs() * size as f32,
            _ => s * size as f32,
        }
    }

    /// An index that is left outside the image means the border.
    fn address(self, index: i32, size: i32) -> i32 {
        match self.addressing() {
            Self::CLAMP => index,
            Self::REPEAT => index.rem_euclid(size),
            _ => index.clamp(0, size - 1),
        }
    }

    fn nearest(self, nearest: i32, size: i32) -> Position {
        let (pixels, is_outside) =
            ([self.address(nearest, size); 2], !(0..size).contains(&nearest));
        Position { nearest, pixels, weight: 0.0, is_outside }
    }

    fn linear(self, u: f32, size: i32) -> Position {
        let first = (u - 0.5).floor();
        let pixels = [first as i32, (first as i32).saturating_add(1)];
        Position {
            nearest: u.floor() as i32,
            pixels: pixels.map(|index| self.address(index, size)),
            weight: if u.is_finite() { u - 0.5 - first } else { 0.0 },
            is_outside: !(0.0..=size as f32).contains(&u),
        }
    }
}

impl Layout {
    /// With `CLK_ADDRESS_NONE` outside the image, gives the colour at the edge and the fault.
    /// Pixels of no weight are not loaded.
    pub fn sample(
        &self,
        sampler: Sampler,
        at: Coordinates,
        mut load: impl FnMut(usize, &mut [u8]),
    ) -> (Color, Option<Outside>) {
        let positions = [0, 1, 2].map(|axis| self.position(sampler, at, axis));
        let is_undefined = sampler.addressing() == Sampler::ADDRESS_NONE
            && positions.iter().any(|position| position.is_outside);
        let fault = is_undefined.then(|| Outside(positions.map(|position| position.nearest)));
        let mut read = |at| self.read(at, &mut load).unwrap_or_else(|_| self.format.border());
        if positions.iter().all(|position| position.weight == 0.0) {
            return (read(positions.map(|position| position.pixels[0])), fault);
        }
        (filter(&positions, self.dimensions(), read), fault)
    }

    fn position(&self, sampler: Sampler, at: Coordinates, axis: usize) -> Position {
        let (size, is_layer) = (self.size[axis] as i32, axis >= self.dimensions());
        let layer = |index: i32| sampler.nearest(index.clamp(0, size - 1), size);
        match at {
            Coordinates::Int(at) if is_layer => layer(at[axis]),
            Coordinates::Float(at) if is_layer => layer(at[axis].round_ties_even() as i32),
            Coordinates::Int(at) => sampler.nearest(at[axis], size),
            Coordinates::Float(at) => {
                let u = sampler.scale(at[axis], size);
                if sampler.0 & Sampler::LINEAR != 0 && self.format.channel() == Scalar::F32 {
                    sampler.linear(u, size)
                } else {
                    sampler.nearest(u.floor() as i32, size)
                }
            }
        }
    }
}

/// The weighted sum of the pixels at the corners of a cell.
fn filter(
    positions: &[Position; 3],
    dimensions: usize,
    mut read: impl FnMut([i32; 3]) -> Color,
) -> Color {
    let mut sum = [0.0_f32; 4];
    for corner in 0..1_usize << dimensions {
        let side = |axis: usize| corner >> axis & 1;
        let share =
            |axis: usize| [1.0 - positions[axis].weight, positions[axis].weight][side(axis)];
        let weight = share(0) * share(1) * share(2);
        if weight != 0.0 {
            let color = read([0, 1, 2].map(|axis| positions[axis].pixels[side(axis)]));
            sum = std::array::from_fn(|part| sum[part] + weight * f32::from_bits(color[part]));
        }
    }
    sum.map(f32::to_bits)
}
