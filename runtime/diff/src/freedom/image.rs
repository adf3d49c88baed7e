//! Image filtering, and the conversion of pixels to and from floats.

use oclemu_image::Sampler;
use oclemu_ir::Scalar::{F32, U32};
use oclemu_ir::{ImageOp, Inst, Op, Value, Values};

use super::rewriter::Rewriter;
use crate::elements::Channel;

/// The specification leaves the precision of filtering open. GPUs keep eight bits of each weight.
const WEIGHT_STEP: f64 = 1.0 / 256.0;
/// They also blend integer pixels in 16-bit fixed point.
const BLEND_STEP: f64 = 1.0 / 32768.0;
const READ_ULPS: u32 = 2;
/// A written value may be stored up to 0.6 of a step away, where rounding gives 0.5.
const WRITE_SLACK: f64 = 0.1;

impl Rewriter<'_> {
    /// The code does not show which image is meant, so the coarsest of the launch stands for all.
    pub(super) fn image(&mut self, inst: &Inst, op: ImageOp) -> Values {
        let channels: Vec<_> =
            self.latitude.images.iter().map(|it| Channel::of(it.format)).collect();
        let step = channels.iter().map(|channel| channel.step).fold(0.0, f64::max);
        let mut operands = inst.operands.clone();
        let mut linear = None;
        match op {
            ImageOp::Sample { coordinate: F32, .. } => {
                let is_linear = *linear.insert(self.has_flag(operands[1], Sampler::LINEAR));
                let normalized = self.has_flag(operands[1], Sampler::NORMALIZED);
                for (axis, at) in operands[2..].iter_mut().enumerate() {
                    *at = self.coordinate(*at, axis, is_linear, normalized);
                }
            }
            ImageOp::Write { .. } => {
                let has_half = channels.iter().any(|it| it.scalar == oclemu_ir::Scalar::F16);
                let slack = self.float(F32, WRITE_SLACK * step);
                for value in &mut operands[4..] {
                    // A half may be rounded toward zero, which is up to half a place further.
                    *value = self.nudge(*value, F32, if has_half { 1 << 12 } else { 0 });
                    *value = self.shift(*value, F32, slack);
                }
            }
            _ => {}
        }
        let results = self.repeat(inst, &operands);
        let is_float = results.first().is_some_and(|&value| self.code.type_of(value) == F32);
        if is_float {
            results.into_iter().map(|it| self.pixel(it, step, linear)).collect()
        } else {
            results
        }
    }

    fn has_flag(&mut self, sampler: Value, flag: u32) -> Value {
        let masked = self.with(Op::And, U32, sampler, flag.into());
        self.with(Op::Ne, U32, masked, 0)
    }

    fn coordinate(&mut self, at: Value, axis: usize, linear: Value, normalized: Value) -> Value {
        let extent = self.latitude.images.iter().map(|it| it.size[axis]).min().unwrap_or(1);
        let steps = [WEIGHT_STEP / extent as f64, WEIGHT_STEP].map(|step| self.float(F32, step));
        let step = self.code.op(Op::Select, F32, &[normalized, steps[0], steps[1]]);
        let filtered = self.shift(at, F32, step);
        let scaled = self.nudge(at, F32, 1);
        let nearest = self.code.op(Op::Select, F32, &[normalized, scaled, at]);
        self.code.op(Op::Select, F32, &[linear, filtered, nearest])
    }

    fn pixel(&mut self, value: Value, step: f64, linear: Option<Value>) -> Value {
        let nudged = self.nudge(value, F32, READ_ULPS);
        let converted = if step > 0.0 { nudged } else { value };
        let Some(linear) = linear else { return converted };
        let blend_step = self.float(F32, if step > 0.0 { BLEND_STEP } else { 0.0 });
        let blended = self.shift(nudged, F32, blend_step);
        self.code.op(Op::Select, F32, &[linear, blended, converted])
    }
}
