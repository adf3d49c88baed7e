//! Image filtering, and the conversion of pixels to and from floats.
//!
//! The code does not show which image is meant, so the coarsest of the launch stands for all.

use oclemu_image::Sampler;
use oclemu_ir::Scalar::{F16, F32, U32};
use oclemu_ir::{ImageKind, ImageOp, Inst, Op, Value, Values};

use super::rewriter::Rewriter;
use crate::elements::Channel;

/// The specification leaves the precision of filtering open. GPUs keep eight bits of each weight.
const WEIGHT_STEP: f64 = 1.0 / 256.0;
/// They also blend integer pixels in 16-bit fixed point.
const BLEND_STEP: f64 = 1.0 / 32768.0;
const READ_ULPS: u32 = 2;
/// A written value may be stored up to 0.6 of a step away, where rounding gives 0.5.
const WRITE_SLACK: f64 = 0.1;
/// A half may be rounded toward zero, which is up to half its last place further.
const HALF_SLACK_ULPS: u32 = 1 << 12;

impl Rewriter<'_> {
    pub(super) fn image(&mut self, inst: &Inst, op: ImageOp) -> Values {
        match op {
            ImageOp::Sample { coordinate: F32, channel } => self.sample(inst, channel == F32),
            ImageOp::Write { .. } => self.write(inst),
            _ => {
                let colour = self.repeat(inst, &inst.operands);
                colour.into_iter().map(|value| self.converted(value)).collect()
            }
        }
    }

    fn channels(&self) -> impl Iterator<Item = Channel> {
        self.circumstances.images.iter().map(|layout| Channel::of(layout.format))
    }

    /// Zero if no image holds normalised integers.
    fn step(&self) -> f64 {
        self.channels().map(|channel| channel.step).fold(0.0, f64::max)
    }

    fn converted(&mut self, value: Value) -> Value {
        if self.step() > 0.0 { self.nudge(value, F32, READ_ULPS) } else { value }
    }

    fn write(&mut self, inst: &Inst) -> Values {
        let has_half = self.channels().any(|channel| channel.scalar == F16);
        let slack = self.float(F32, WRITE_SLACK * self.step());
        let mut operands = inst.operands.clone();
        for value in &mut operands[4..] {
            *value = self.nudge(*value, F32, if has_half { HALF_SLACK_ULPS } else { 0 });
            *value = self.shift(*value, F32, slack);
        }
        self.repeat(inst, &operands)
    }

    fn sample(&mut self, inst: &Inst, is_float: bool) -> Values {
        let [linear, normalized] = [Sampler::LINEAR, Sampler::NORMALIZED].map(|flag| {
            let masked = self.with(Op::And, U32, inst.operands[1], flag.into());
            self.with(Op::Ne, U32, masked, 0)
        });
        // Scaling a normalised coordinate can tip it into the next pixel.
        let mut operands = inst.operands.clone();
        for at in &mut operands[2..] {
            let scaled = self.nudge(*at, F32, 1);
            *at = self.code.op(Op::Select, F32, &[normalized, scaled, *at]);
        }
        let mut colour = self.repeat(inst, &operands);
        if is_float {
            let contrast = self.contrast(inst, &colour, normalized);
            let weight = self.float(F32, WEIGHT_STEP);
            let blend = self.float(F32, if self.step() > 0.0 { BLEND_STEP } else { 0.0 });
            for (value, contrast) in colour.iter_mut().zip(contrast) {
                let error = self.code.op(Op::Fma, F32, &[contrast, weight, blend]);
                let filtered = self.nudge(*value, F32, READ_ULPS);
                let choices = [linear, self.shift(filtered, F32, error), self.converted(*value)];
                *value = self.code.op(Op::Select, F32, &choices);
            }
        }
        colour
    }

    /// How far each channel of the blended pixels is from `colour`. An error in the weights moves
    /// the result in proportion to this.
    fn contrast(&mut self, inst: &Inst, colour: &[Value], normalized: Value) -> [Value; 4] {
        let mut contrast = [self.float(F32, 0.0); 4];
        let unfiltered = self.with(Op::And, U32, inst.operands[1], (!Sampler::LINEAR).into());
        let nearest = self.with(Op::Or, U32, unfiltered, Sampler::NEAREST.into());
        let is_deep = self.circumstances.images.iter().any(|layout| layout.kind == ImageKind::D3);
        for corner in 0..if is_deep { 8 } else { 4 } {
            let mut operands = inst.operands.clone();
            operands[1] = nearest;
            for (axis, at) in operands[2..].iter_mut().enumerate() {
                let extent =
                    self.circumstances.images.iter().map(|it| it.size[axis]).min().unwrap_or(1);
                let half = if corner >> axis & 1 == 0 { -0.5 } else { 0.5 };
                let choices =
                    [normalized, self.float(F32, half / extent as f64), self.float(F32, half)];
                let step = self.code.op(Op::Select, F32, &choices);
                *at = self.code.op(Op::Add, F32, &[*at, step]);
            }
            let nearby = self.repeat(inst, &operands);
            for ((largest, &own), other) in contrast.iter_mut().zip(colour).zip(nearby) {
                let difference = self.code.op(Op::Sub, F32, &[own, other]);
                let difference = self.code.op(Op::Abs, F32, &[difference]);
                *largest = self.code.op(Op::Max, F32, &[*largest, difference]);
            }
        }
        contrast
    }
}
