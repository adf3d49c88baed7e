//! Image and sampler arguments.
//!
//! An image's format follows from its data and from the functions that the kernel calls on it:
//! bytes are normalised for `read_imagef`, and stay integers for `read_imageui`.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use oclemu_image::{Format, Layout, Sampler};
use oclemu_interp::Argument;
use oclemu_ir::{Function, ImageKind, ImageOp, InstKind, Permission, Scalar};
use opencl_sys as cl;

use super::draft::{Contents, Demand, Recipe, Role, has_extension};
use super::fill::Fill;
use super::{Element, file, range};
use crate::Triple;
use crate::data::{self, Number};

/// Each channel type that is stored as one scalar, and whether that is normalised.
const CHANNEL_TYPES: [(u32, Scalar, bool); 12] = [
    (cl::CL_UNORM_INT8, Scalar::U8, true),
    (cl::CL_UNORM_INT16, Scalar::U16, true),
    (cl::CL_SNORM_INT8, Scalar::I8, true),
    (cl::CL_SNORM_INT16, Scalar::I16, true),
    (cl::CL_UNSIGNED_INT8, Scalar::U8, false),
    (cl::CL_UNSIGNED_INT16, Scalar::U16, false),
    (cl::CL_UNSIGNED_INT32, Scalar::U32, false),
    (cl::CL_SIGNED_INT8, Scalar::I8, false),
    (cl::CL_SIGNED_INT16, Scalar::I16, false),
    (cl::CL_SIGNED_INT32, Scalar::I32, false),
    (cl::CL_HALF_FLOAT, Scalar::F16, false),
    (cl::CL_FLOAT, Scalar::F32, false),
];

/// A pixel as it is stored: its channels, or its bytes if they are packed.
pub fn pixel(layout: &Layout) -> Element {
    let found = CHANNEL_TYPES.iter().find(|row| row.0 == layout.format.channel_type);
    let scalar = found.map_or(Scalar::U8, |row| row.1);
    let size = layout.format.pixel_size().unwrap_or(1) as u64;
    Element::plain(scalar, size / u64::from(scalar.bytes()))
}

/// An RGBA image of the given size, or else with a pixel for each work-item.
pub fn generated(
    demand: &Demand,
    size: Option<&str>,
    fill: impl FnOnce(&Element) -> Result<Fill>,
) -> Result<Recipe> {
    let rank = rank(demand);
    let size = match size.map(str::parse::<Triple>) {
        None => {
            let (global, offset) = (demand.range.global, demand.range.offset);
            std::array::from_fn(|axis| if axis < rank { global[axis] + offset[axis] } else { 1 })
        }
        Some(Ok(size)) if size.dimensions() == rank && !size.padded(1).contains(&0) => {
            size.padded(1)
        }
        Some(_) => bail!("the size must be like {}", ["640", "640x480", "64x64x16"][rank - 1]),
    };
    let element = Element::plain(colour_type(demand), 4);
    let fill = fill(&element)?;
    recipe(demand, size, element, fill)
}

pub fn from_file(demand: &Demand, path: &Path) -> Result<Recipe> {
    let (from, mut shape, mut bytes) = read(demand, path)?;
    let rank = rank(demand);
    let mut channels = if shape.len() > rank { shape.pop().unwrap_or(1) } else { 1 };
    ensure!(
        shape.len() == rank && channels <= 4,
        "the data's shape must be ({}), or that and up to 4 channels",
        ["depth", "height", "width"][3 - rank..].join(", ")
    );
    let scalar = match (colour_type(demand), from) {
        (Scalar::F32, Scalar::U8 | Scalar::U16 | Scalar::F16)
        | (Scalar::U32, Scalar::U8 | Scalar::U16)
        | (Scalar::I32, Scalar::I8 | Scalar::I16) => from,
        (colour, _) => colour,
    };
    bytes = file::convert(path, from, bytes, &Element::plain(scalar, channels), demand.tell)?;
    if channels == 3 {
        let is_small = matches!(scalar, Scalar::U8 | Scalar::U16);
        let opaque = if is_small { scalar.mask() } else { Number::Integer(1).wrapped(scalar) };
        (bytes, channels) = (data::to_rgba(&bytes, scalar, 3, opaque)?, 4);
    }
    let size = std::array::from_fn(|axis| shape.iter().rev().nth(axis).copied().unwrap_or(1));
    recipe(demand, size, Element::plain(scalar, channels), Fill::Repeat(bytes))
}

/// The type, the shape with the slowest dimension first, and the bytes.
fn read(demand: &Demand, path: &Path) -> Result<(Scalar, Vec<u64>, Vec<u8>)> {
    let with_rank = |height, width| match (rank(demand), height) {
        (1, 1) => vec![width],
        (3, _) => vec![1, height, width],
        _ => vec![height, width],
    };
    if has_extension(path, "png") {
        let picture = data::read_png(path)?;
        let shape = [with_rank(picture.size[1] as u64, picture.size[0] as u64), vec![4]].concat();
        Ok((picture.element, shape, picture.into_rgba()?))
    } else if has_extension(path, "npy") {
        let array = data::read_npy(path)?;
        let is_plain = |scalar: &Scalar| u64::from(scalar.bytes()) == array.item_size;
        let scalar = array.element.filter(is_plain).context("an image takes plain numbers")?;
        Ok((scalar, array.shape, array.bytes))
    } else if ["csv", "tsv", "txt"].iter().any(|extension| has_extension(path, extension)) {
        let scalar = colour_type(demand);
        let (bytes, width) = file::from_text(path, &Element::plain(scalar, 1), demand.tell)?;
        let width = width.filter(|&width| width > 0).context("its rows differ in length")? as u64;
        let values = bytes.len() as u64 / u64::from(scalar.bytes());
        Ok((scalar, with_rank(values / width, width), bytes))
    } else {
        bail!("an image's file must give its size: use .png, .npy, .csv or .txt")
    }
}

fn recipe(demand: &Demand, size: [u64; 3], element: Element, fill: Fill) -> Result<Recipe> {
    let bytes = range::product(size).saturating_mul(element.size);
    data::check_size(bytes)?;
    let (scalar, channels) = element.shown_as();
    let order = match channels {
        1 => cl::CL_R,
        2 => cl::CL_RG,
        _ => cl::CL_RGBA,
    };
    let is_normalised = colour_type(demand) == Scalar::F32 && !scalar.is_float();
    let found = CHANNEL_TYPES.iter().find(|row| (row.1, row.2) == (scalar, is_normalised));
    let channel_type = found.context("no image format holds this type")?.0;
    let (size, pixel) = (size.map(|extent| extent as usize), element.size as usize);
    let pitch = [pixel, pixel * size[0], pixel * size[0] * size[1]];
    let layout = Layout { kind: kind(demand), format: Format { order, channel_type }, size, pitch };
    Ok(Recipe::Image(Contents { element, fill, size: bytes }, layout))
}

fn kind(demand: &Demand) -> ImageKind {
    let Role::Image(kind, _) = demand.role else { unreachable!("only images come here") };
    kind
}

fn rank(demand: &Demand) -> usize {
    kind(demand).rank()
}

/// The type in which the kernel reads or writes an image: by the calls that name it, else by those
/// that go in its direction.
fn colour_type(demand: &Demand) -> Scalar {
    let is_output = matches!(demand.role, Role::Image(_, Permission::WriteOnly));
    let uses: Vec<_> = demand.module.functions.iter().flat_map(image_uses).collect();
    let named = uses.iter().find(|(name, ..)| *name == Some(demand.parameter.name.as_str()));
    let alike = || uses.iter().find(|&&(_, _, writes)| writes == is_output);
    named.or_else(alike).map_or(Scalar::F32, |&(_, colour, _)| colour)
}

/// For each read or write of an image: the variable that held it, the type, and whether it writes.
fn image_uses(function: &Function) -> Vec<(Option<&str>, Scalar, bool)> {
    let (mut names, mut uses) = (HashMap::new(), Vec::new());
    for inst in function.insts() {
        let name = inst.operands.first().and_then(|operand| names.get(operand)).copied();
        match inst.kind {
            InstKind::VariableAddress(variable) => {
                names.insert(inst.results[0], function.variables[variable.index()].name.as_str());
            }
            InstKind::Load(_) => names.extend(inst.results.first().copied().zip(name)),
            InstKind::Image(ImageOp::Write { channel }) => uses.push((name, channel, true)),
            InstKind::Image(ImageOp::Read { channel } | ImageOp::Sample { channel, .. }) => {
                uses.push((name, channel, false));
            }
            _ => {}
        }
    }
    uses
}

/// Each word for a sampler, with the bits that it sets and those that it decides.
const SAMPLER_WORDS: [(&str, u32, u32); 9] = [
    ("nearest", Sampler::NEAREST, FILTER),
    ("linear", Sampler::LINEAR, FILTER),
    ("none", Sampler::ADDRESS_NONE, ADDRESS),
    ("clamp_to_edge", Sampler::CLAMP_TO_EDGE, ADDRESS),
    ("clamp", Sampler::CLAMP, ADDRESS),
    ("repeat", Sampler::REPEAT, ADDRESS),
    ("mirrored_repeat", Sampler::MIRRORED_REPEAT, ADDRESS),
    ("normalized", Sampler::NORMALIZED, Sampler::NORMALIZED),
    ("unnormalized", 0, Sampler::NORMALIZED),
];
const FILTER: u32 = Sampler::NEAREST | Sampler::LINEAR;
const ADDRESS: u32 = Sampler::REPEAT | Sampler::MIRRORED_REPEAT;

/// Reads words such as `linear,clamp`, or the `CLK_` names that a kernel would use.
pub fn sampler(text: &str) -> Result<Argument> {
    let mut flags = Sampler::NEAREST | Sampler::CLAMP_TO_EDGE;
    let text = text.to_lowercase().replace('-', "_");
    for word in text.split([',', '|']).map(str::trim) {
        let word = match word {
            "clk_normalized_coords_false" => "unnormalized",
            "clk_normalized_coords_true" => "normalized",
            _ => word.trim_start_matches("clk_filter_").trim_start_matches("clk_address_"),
        };
        let Some((_, bits, field)) = SAMPLER_WORDS.iter().find(|(name, ..)| *name == word) else {
            let words = SAMPLER_WORDS.map(|(name, ..)| name).join(", ");
            bail!("`{word:.40}` says nothing of a sampler; choose from {words}");
        };
        flags = flags & !field | bits;
    }
    let repeats = [Sampler::REPEAT, Sampler::MIRRORED_REPEAT].contains(&(flags & ADDRESS));
    ensure!(!repeats || flags & Sampler::NORMALIZED != 0, "repeating needs `normalized` too");
    Ok(Argument::Value(flags.to_le_bytes().into()))
}

/// The words for a sampler's flags.
pub fn sampler_words(flags: u32) -> String {
    let words = SAMPLER_WORDS.iter().filter(|(_, bits, field)| flags & field == *bits);
    words.map(|(name, ..)| *name).collect::<Vec<_>>().join(",")
}
