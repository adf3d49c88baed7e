//! The words for an image function, a format and a sampler that do not go together.

use oclemu_image::Mismatch;
use oclemu_ir::{ImageOp, Scalar};

use super::Description;
use super::names::Named;
use crate::{Execution, Tag};

pub fn pairing(execution: &Execution, image: Tag, op: ImageOp, mismatch: Mismatch) -> Description {
    let verb = if matches!(op, ImageOp::Write { .. }) { "write" } else { "read" };
    let (how, help) = match mismatch {
        Mismatch::Channel(channel) => {
            let (values, suffix) = match channel {
                Scalar::I32 => ("signed integers", "i"),
                Scalar::U32 => ("unsigned integers", "ui"),
                _ => ("normalised or floating-point values", "f"),
            };
            let how = format!("with the function for another type: its format has {values}");
            (how, format!("Use `{verb}_image{suffix}`, or give the image another channel type."))
        }
        Mismatch::LinearOnIntegers => (
            "with CLK_FILTER_LINEAR, though its colours are integers".into(),
            "Use CLK_FILTER_NEAREST, or a normalised format such as CL_UNORM_INT8.".into(),
        ),
        Mismatch::NormalizedWithIntegerCoordinates => (
            "at integer coordinates, with a sampler for normalised ones".into(),
            "Use CLK_NORMALIZED_COORDS_FALSE, or `float` coordinates from 0 to 1.".into(),
        ),
        Mismatch::LinearWithIntegerCoordinates => (
            "at integer coordinates, with CLK_FILTER_LINEAR".into(),
            "Use CLK_FILTER_NEAREST, or `float` coordinates.".into(),
        ),
        Mismatch::RepeatWithoutNormalizing => (
            "with a sampler that repeats, though its coordinates are not normalised".into(),
            "Use CLK_NORMALIZED_COORDS_TRUE, or CLK_ADDRESS_CLAMP_TO_EDGE.".into(),
        ),
    };
    let image = Named::of(execution, image).whole();
    Description::new(format!("{verb}s {image} {how}"))
        .help(format!("The specification leaves the result undefined. {help}"))
}
