//! Arguments for the parameters that the user gave none, chosen by name to suit the launch.

use anyhow::Result;
use oclemu_interp::{Argument, NdRange};
use oclemu_ir::{Permission, Scalar};

use super::draft::{Demand, Recipe, Role};
use super::element::{Slot, push};
use super::fill::{self, Fill};
use super::range::product;
use super::{Input, image};
use crate::data::{self, Number};

pub fn argument(demand: &Demand) -> Result<(Input, Recipe)> {
    let name = &demand.parameter.name;
    let is_output = match demand.role {
        Role::Buffer { is_const } => !is_const && Name::new(name).has(OUTPUTS),
        Role::Image(_, permission) => permission == Permission::WriteOnly,
        _ => false,
    };
    let (fill, origin) = match is_output {
        true => (Fill::Zeros, "zeros"),
        false => (Fill::Modest { seed: fill::seed(name) }, "random"),
    };
    let local_size = || product(demand.range.local).saturating_mul(demand.element.size);
    let (recipe, origin) = match demand.role {
        Role::Buffer { .. } => (demand.buffer(fill, product(demand.range.global)), origin),
        Role::Image(..) => (image::generated(demand, None, |_| Ok(fill))?, origin),
        Role::Local => (Recipe::Fixed(Argument::Local(local_size())), ""),
        Role::Sampler => (Recipe::Fixed(image::sampler("nearest")?), ""),
        Role::Value => (Recipe::Fixed(Argument::Value(by_value(demand)?)), ""),
    };
    let (input, recipe) = demand.argument(recipe, origin);
    Ok((Input { made_up: true, ..input }, recipe))
}

fn by_value(demand: &Demand) -> Result<Vec<u8>> {
    let mut bytes = data::reserve(demand.element.size)?;
    for slot in &demand.element.slots {
        let name: &str = if slot.member.is_empty() { &demand.parameter.name } else { &slot.member };
        let is_vector =
            demand.element.slots.iter().take(64).any(|it| it.member == slot.member && it.lane > 0);
        let bits = if slot.is_padding {
            0
        } else {
            scalar(&Name::new(name), slot, is_vector, demand.range)
        };
        push(&mut bytes, slot.scalar, bits);
    }
    bytes.resize(demand.element.size as usize, 0);
    Ok(bytes)
}

const OUTPUTS: &str = "out output outputs dst dest destination result results res sum sums total \
                       totals hist histogram bins counts counter";
const STARTS: &str = "offset off start first begin base index idx shift min";
const WIDTHS: &str = "width w cols columns ncols nx pitch ld lda ldb ldc";
const HEIGHTS: &str = "height h rows nrows ny m";
const DEPTHS: &str = "depth nz slices layers";
const REPEATS: &str = "iterations iters iter niter steps rounds repeats passes";
const SIDES: &str = "n k size dim dims shape side";
const TOTALS: &str = "count num len length total elements elems items end limit";
const SMALL: &str = "dt eps epsilon tol tolerance softening";

fn scalar(name: &Name, slot: &Slot, is_vector: bool, range: &NdRange) -> u64 {
    let [x, y, z] = range.global;
    let integer = match () {
        _ if name.has(STARTS) => 0,
        _ if name.has(REPEATS) => 10,
        _ if slot.scalar.is_float() && !name.has("width height") => {
            return Number::Float(if name.has(SMALL) { 0.01 } else { 2.0 }).wrapped(slot.scalar);
        }
        _ if name.has("local group block tile") => range.local[slot.lane.min(2)],
        _ if name.has("kernel filter window mask") => 3,
        _ if name.has(WIDTHS) => x,
        _ if name.has(HEIGHTS) => y,
        _ if name.has(DEPTHS) => z,
        _ if name.has("stride") && y > 1 => x,
        _ if name.has(SIDES) && is_vector => range.global.get(slot.lane).copied().unwrap_or(1),
        _ if name.has(SIDES) && name.has("y") => y,
        _ if name.has(SIDES) && name.has("z") => z,
        _ if name.has(TOTALS) => product(range.global),
        _ if name.has(SIDES) => x,
        _ => 1,
    };
    let largest = slot.scalar.mask() >> u32::from(slot.scalar.is_signed());
    let integer =
        if slot.scalar == Scalar::F16 { integer.min(65504) } else { integer.min(largest) };
    Number::Integer(integer.into()).wrapped(slot.scalar)
}

/// The words of an identifier: `imageWidth2` and `image_width` both have `image` and `width`.
struct Name(Vec<String>);

impl Name {
    fn new(identifier: &str) -> Self {
        let mut spaced = String::new();
        for letter in identifier.chars() {
            if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
                spaced.push(' ');
            }
            spaced.push(if letter.is_alphabetic() { letter } else { ' ' });
        }
        Self(spaced.split_whitespace().map(str::to_lowercase).collect())
    }

    /// Whether it has any of these words.
    fn has(&self, words: &str) -> bool {
        words.split(' ').any(|word| self.0.iter().any(|own| own == word))
    }
}
