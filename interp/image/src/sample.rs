//! Addressing and filtering, by the formulas of the OpenCL C specification, in `float`.
//!
//! Linear filtering of integer colours or coordinates is undefined, and takes the nearest pixel.

use std::array::from_fn;

use oclemu_ir::Scalar;

use crate::lanes::{each, has, where_, whole};
use crate::{Color, Layout, Outside, Words};

/// The `CLK_` flags of a sampler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampler(pub u32);

#[derive(Clone, Copy, Debug)]
pub enum Coordinates {
    Int([i32; 3]),
    Float([f32; 3]),
}

/// Where the samples lie along one axis.
#[derive(Clone, Copy)]
struct Axis<const N: usize> {
    /// The pixel that holds each, before addressing.
    nearest: [i32; N],
    /// The two pixels that each mixes, after addressing, and the weight of the second.
    pixels: [[i32; N]; 2],
    weights: [f32; N],
    /// The lanes whose weight is not zero, and those that lie outside the image.
    mixing: u32,
    outside: u32,
}

/// Where the samples of `N` lanes lie in an image.
pub struct Samples<const N: usize> {
    axes: [Axis<N>; 3],
    /// The lanes that are outside the image with `CLK_ADDRESS_NONE`.
    pub undefined: u32,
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

    #[inline]
    fn addressing(self) -> u32 {
        self.0 & 0xe
    }

    /// Turns coordinates into pixels.
    #[inline(always)]
    fn scale<const N: usize>(self, s: [f32; N], size: i32) -> [f32; N] {
        let size = size as f32;
        match self.addressing() {
            _ if self.0 & Self::NORMALIZED == 0 => s,
            Self::REPEAT => each!(s, |s| (s - s.floor()) * size),
            Self::MIRRORED_REPEAT => {
                each!(s, |s| (s - 2.0 * (0.5 * s).round_ties_even()).abs() * size)
            }
            _ => each!(s, |s| s * size),
        }
    }

    /// An index that is left outside the image means the border.
    #[inline(always)]
    fn address<const N: usize>(self, indices: [i32; N], size: i32) -> [i32; N] {
        match self.addressing() {
            Self::CLAMP => indices,
            Self::REPEAT if where_!(|lane| !(0..size).contains(&indices[lane])) == 0 => indices,
            Self::REPEAT => each!(indices, |index| index.rem_euclid(size)),
            _ => each!(indices, |index| index.min(size - 1).max(0)),
        }
    }

    #[inline(always)]
    fn nearest<const N: usize>(self, nearest: [i32; N], size: i32) -> Axis<N> {
        let outside = where_!(|lane| nearest[lane] as u32 >= size as u32);
        let pixels = if outside == 0 { nearest } else { self.address(nearest, size) };
        Axis { nearest, pixels: [pixels; 2], weights: [0.0; N], mixing: 0, outside }
    }

    #[inline(always)]
    fn linear<const N: usize>(self, u: [f32; N], size: i32) -> Axis<N> {
        let first = each!(u, |u| whole((u - 0.5).floor()));
        let second = each!(first, |first| first.saturating_add(1));
        let weights = each!(u, |u| if u.is_finite() { u - 0.5 - (u - 0.5).floor() } else { 0.0 });
        Axis {
            nearest: each!(u, |u| whole(u.floor())),
            pixels: [self.address(first, size), self.address(second, size)],
            weights,
            mixing: where_!(|lane| weights[lane] != 0.0),
            outside: where_!(|lane| !((u[lane] >= 0.0) & (u[lane] <= size as f32))),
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
        let (at, is_float) = match at {
            Coordinates::Int(at) => (at.map(i32::cast_unsigned), false),
            Coordinates::Float(at) => (at.map(f32::to_bits), true),
        };
        let samples = self.locate(sampler, &at.map(|coordinate| [coordinate]), is_float);
        let color = self.filter(&samples, 1, |&[offset], _| self.load_one(offset, &mut load));
        let fault = Outside(samples.axes.map(|axis| axis.nearest[0]));
        (color.map(|[part]| part), (samples.undefined != 0).then_some(fault))
    }

    /// Takes the bits of each lane's coordinates, which are `float` or `int`.
    #[inline(always)]
    pub fn locate<const N: usize>(
        &self,
        sampler: Sampler,
        at: &[[u32; N]; 3],
        is_float: bool,
    ) -> Samples<N> {
        let mut axes = [sampler.nearest([0; N], 1); 3];
        for (index, (axis, &at)) in axes.iter_mut().zip(at).enumerate() {
            let (size, is_layer) = (self.size[index] as i32, index >= self.dimensions());
            let (integers, reals) = (each!(at, |it| it as i32), each!(at, |it| f32::from_bits(it)));
            *axis = if is_layer && size == 1 {
                continue;
            } else if is_layer {
                let layers = if is_float {
                    each!(reals, |it| whole(it.round_ties_even()))
                } else {
                    integers
                };
                sampler.nearest(each!(layers, |layer| layer.min(size - 1).max(0)), size)
            } else if !is_float {
                sampler.nearest(integers, size)
            } else if sampler.0 & Sampler::LINEAR != 0 && self.format.channel() == Scalar::F32 {
                sampler.linear(sampler.scale(reals, size), size)
            } else {
                sampler.nearest(each!(sampler.scale(reals, size), |u| whole(u.floor())), size)
            };
        }
        let outside = axes[0].outside | axes[1].outside | axes[2].outside;
        let undefined = if sampler.addressing() == Sampler::ADDRESS_NONE { outside } else { 0 };
        Samples { axes, undefined }
    }

    /// The offsets of these lanes' pixels, if each takes just one and that is in the image. This is
    /// the usual case of [`Self::locate`] and [`Self::filter`], with none of their large arrays.
    #[inline(always)]
    pub fn locate_plainly<const N: usize>(
        &self,
        sampler: Sampler,
        at: &[[u32; N]; 3],
        is_float: bool,
        lanes: u32,
    ) -> Option<[usize; N]> {
        let is_mixed = sampler.0 & (Sampler::NORMALIZED | Sampler::LINEAR) != 0;
        if is_float && is_mixed || self.size[self.dimensions()..].iter().any(|&layers| layers > 1) {
            return None;
        }
        let mut pixels = [[0; N]; 3];
        for index in 0..self.dimensions() {
            let (pixels, at) = (&mut pixels[index], &at[index]);
            *pixels = match is_float {
                true => each!(|lane| whole(f32::from_bits(at[lane]).floor())),
                false => each!(|lane| at[lane] as i32),
            };
            if sampler.addressing() == Sampler::CLAMP_TO_EDGE {
                *pixels = each!(|lane| pixels[lane].min(self.size[index] as i32 - 1).max(0));
            }
        }
        let (offsets, inside) = self.offsets(pixels.each_ref(), lanes);
        (inside == lanes).then_some(offsets)
    }

    /// The colours of these lanes: the weighted sum of the pixels at the corners of a cell, or the
    /// one pixel as it is. `load` gets offsets and the lanes that need theirs; the others' are zero.
    #[inline(always)]
    pub fn filter<const N: usize>(
        &self,
        Samples { axes, .. }: &Samples<N>,
        lanes: u32,
        mut load: impl FnMut(&[usize; N], u32) -> Words<N>,
    ) -> Words<N> {
        let mixing = lanes & (axes[0].mixing | axes[1].mixing | axes[2].mixing);
        let (mut first, mut sums) = ([[0; N]; 4], [[0.0_f32; N]; 4]);
        for corner in 0..if mixing == 0 { 1 } else { 1 << self.dimensions() } {
            let sides: [usize; 3] = from_fn(|axis| corner >> axis & 1);
            let (mut weights, mut weighty) = ([1.0_f32; N], lanes);
            if mixing != 0 {
                for (axis, side) in axes.iter().zip(sides) {
                    let shares =
                        if side == 0 { each!(axis.weights, |it| 1.0 - it) } else { axis.weights };
                    weights = each!(|lane| weights[lane] * shares[lane]);
                }
                weighty &= where_!(|lane| weights[lane] != 0.0);
            }
            let (offsets, inside) =
                self.offsets(from_fn(|axis| &axes[axis].pixels[sides[axis]]), weighty);
            let mut color = if inside == 0 {
                [[0; N]; 4]
            } else {
                self.format.decode_all(&load(&offsets, inside))
            };
            if inside != weighty {
                for (part, border) in color.iter_mut().zip(self.format.border()) {
                    *part = each!(|lane| if has(inside, lane) { part[lane] } else { border });
                }
            }
            if mixing == 0 {
                return color;
            } else if corner == 0 {
                first = color;
            }
            for (sum, part) in sums.iter_mut().zip(&color) {
                *sum = each!(|lane| {
                    let more = sum[lane] + weights[lane] * f32::from_bits(part[lane]);
                    if weights[lane] != 0.0 { more } else { sum[lane] }
                });
            }
        }
        for (part, sum) in first.iter_mut().zip(&sums) {
            *part = each!(|lane| if has(mixing, lane) { sum[lane].to_bits() } else { part[lane] });
        }
        first
    }
}
