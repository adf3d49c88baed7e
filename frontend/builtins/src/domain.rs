//! The arguments outside which a built-in's result is undefined, or left to the device.

use oclemu_ir::{Op, Rule, Scalar, Value};

use crate::emit::Emitter;

/// The specification's bound for `half_sin` and its like.
const HALF_ANGLE: f64 = 65536.0;
/// The specification leaves this to the device. Some GPUs' instructions stop at 256 turns.
const NATIVE_ANGLE: f64 = 256.0 * std::f64::consts::TAU;
/// The reciprocal of anything larger is denormal, and a device that multiplies by it gets zero.
const NATIVE_DIVISOR: f64 = (1u128 << 126) as f64;

impl Emitter<'_> {
    /// Emits the checks of the call's arguments, if it has any.
    pub(crate) fn check_domain(&mut self, arguments: &[&[Value]]) {
        let (rule, checked, limit) = match self.call.form.name {
            "mul24" | "mad24" => (Rule::Product24, &arguments[..2], None),
            "clamp" => (Rule::Bounds, &arguments[1..], None),
            "smoothstep" => (Rule::Edges, &arguments[..2], None),
            "half_sin" | "half_cos" | "half_tan" => (Rule::Magnitude, arguments, Some(HALF_ANGLE)),
            "native_sin" | "native_cos" | "native_tan" => {
                (Rule::Magnitude, arguments, Some(NATIVE_ANGLE))
            }
            "native_divide" => (Rule::Magnitude, &arguments[1..], Some(NATIVE_DIVISOR)),
            "native_powr" | "half_powr" | "native_sqrt" | "native_rsqrt" | "native_log"
            | "native_log2" | "native_log10" => (Rule::NotNegative, &arguments[..1], None),
            _ => return,
        };
        let wide = match self.ty {
            Scalar::F16 => Scalar::F32,
            ty if ty.bytes() < 4 => Scalar::I32,
            ty => ty,
        };
        self.each(checked, |e, values| {
            let mut operands: Vec<_> = values.iter().map(|&it| e.cast(it, e.ty, wide)).collect();
            operands.extend(limit.map(|limit| e.number(limit)));
            e.op_at(Op::Check(rule), wide, &operands)
        });
    }
}
