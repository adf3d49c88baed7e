//! Images.

use oclemu_ir::{self as ir, ImageKind, Scalar, Values};
use rspirv::spirv::{ImageOperands, Op};

use super::builtins::Typed;
use super::{Lowerer, one};
use crate::binary::Instruction;
use crate::error::Result;
use crate::types::{Kind, with_sign};

/// OpenCL C's `CLK_SNORM_INT8` and `CLK_R`, from which SPIR-V counts formats and orders.
const FIRST_CHANNEL_TYPE: u64 = 0x10D0;
const FIRST_CHANNEL_ORDER: u64 = 0x10B0;

/// The type of a colour. `operands` may say that its integers are unsigned.
fn channel(scalar: Scalar, operands: &[u32]) -> Scalar {
    let flags = ImageOperands::from_bits_truncate(operands.first().copied().unwrap_or(0));
    with_sign(scalar, !flags.contains(ImageOperands::ZERO_EXTEND))
}

fn suffix(channel: Scalar) -> &'static str {
    match channel {
        Scalar::F16 => "h",
        Scalar::F32 => "f",
        Scalar::U32 => "ui",
        _ => "i",
    }
}

impl Lowerer<'_, '_> {
    pub(super) fn image(&mut self, inst: &Instruction) -> Result<Option<Values>> {
        Ok(Some(match inst.op {
            Op::Image => self.image_operand(inst)?.1.swap_remove(0).values,
            Op::ImageSampleExplicitLod | Op::ImageRead => {
                let name = format!(
                    "read_image{}",
                    suffix(channel(self.result_shape(inst)?.0, inst.rest(2)))
                );
                let arguments = self.image_and_coordinates(inst)?;
                let mut color = self.builtin_result(inst, &name, &arguments)?;
                // Some producers read a depth as the first of four channels.
                color.resize(self.result_shape(inst)?.1.into(), color[0]);
                color
            }
            Op::ImageWrite => {
                let (mut arguments, (scalar, mut color)) =
                    (self.image_and_coordinates(inst)?, self.numbers(inst, 2)?);
                let (kind, _) = self.image_operand(inst)?;
                if kind.is_depth() {
                    color.truncate(1);
                }
                let channel = channel(scalar, inst.rest(3));
                arguments.push(self.typed_numbers(channel, &color));
                self.builtin(&format!("write_image{}", suffix(channel)), &arguments)?.values
            }
            Op::ImageQueryFormat => {
                self.enumerant(inst, "get_image_channel_data_type", FIRST_CHANNEL_TYPE)?
            }
            Op::ImageQueryOrder => {
                self.enumerant(inst, "get_image_channel_order", FIRST_CHANNEL_ORDER)?
            }
            Op::ImageQuerySize | Op::ImageQuerySizeLod => {
                let (kind, image) = self.image_operand(inst)?;
                let sizes: &[&str] = match kind {
                    ImageKind::D1 | ImageKind::D1Buffer => &["width"],
                    ImageKind::D1Array => &["width", "array_size"],
                    ImageKind::D2 | ImageKind::D2Depth => &["width", "height"],
                    ImageKind::D2Array | ImageKind::D2ArrayDepth => {
                        &["width", "height", "array_size"]
                    }
                    ImageKind::D3 => &["width", "height", "depth"],
                };
                let size = |size: &&str| {
                    Ok(self
                        .builtin_result(inst, &format!("get_image_{size}"), &image)?
                        .first()
                        .copied())
                };
                sizes.iter().map(size).filter_map(Result::transpose).collect::<Result<_>>()?
            }
            _ => return Ok(None),
        }))
    }

    /// The first operand: an image, or an image and its sampler.
    fn image_operand(&mut self, inst: &Instruction) -> Result<(ImageKind, Vec<Typed>)> {
        let operand = self.operand(inst, 0)?;
        let types = match &operand.ty.kind {
            Kind::Struct(members)
                if members.iter().all(|it| it.ty.shape().is_some() && it.ty.count == 1) =>
            {
                members.iter().map(|it| it.ty.ir).collect()
            }
            _ => vec![operand.ty.ir],
        };
        let parts: Vec<_> = types
            .into_iter()
            .zip(operand.values)
            .map(|(ty, value)| Typed { ty, values: one(value) })
            .collect();
        match parts.first().map(|it| self.output.types[it.ty]) {
            Some(ir::Type::Image(kind, _)) => Ok((kind, parts)),
            _ => Err(self.wrong_type(inst, 0)),
        }
    }

    /// OpenCL C gives three coordinates as a vector of four.
    fn image_and_coordinates(&mut self, inst: &Instruction) -> Result<Vec<Typed>> {
        let ((kind, mut arguments), (scalar, mut at)) =
            (self.image_operand(inst)?, self.numbers(inst, 1)?);
        at.resize(kind.coordinate_width().into(), self.constant(scalar, 0));
        arguments.push(self.typed_numbers(with_sign(scalar, true), &at));
        Ok(arguments)
    }

    fn enumerant(&mut self, inst: &Instruction, query: &str, first: u64) -> Result<Values> {
        let (_, image) = self.image_operand(inst)?;
        let answer = self.builtin(query, &image)?.values[0];
        Ok(one(self.op_with(ir::Op::Sub, Scalar::U32, answer, first)))
    }
}
