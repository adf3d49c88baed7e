//! The arguments outside which a built-in's result is undefined, or left to the device.

use oclemu_ir::Scalar::{U32, U64};
use oclemu_ir::{Collective, InstKind, Op, Query, Rule, Scalar, Team, Value};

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
            name => return self.check_index_arguments(name, arguments),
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

    /// For the arguments that choose bits, packets or other work-items.
    fn check_index_arguments(&mut self, name: &str, arguments: &[&[Value]]) {
        let last = || arguments[arguments.len() - 1][0];
        if name.starts_with("bitfield_") {
            let end = self.op_at(Op::AddSat, U32, &[arguments[arguments.len() - 2][0], last()]);
            let width = self.uint(8 * self.ty.bytes());
            self.op_at(Op::Check(Rule::Field), U32, &[end, width]);
        }
        if let ("read_pipe" | "write_pipe", [_, reservation, index, _]) = (name, arguments) {
            let count = self.cast(reservation[0], U64, U32);
            self.op_at(Op::Check(Rule::Packet), U32, &[index[0], count]);
        }
        if name.starts_with("sub_group_clustered_") {
            let most = self.query(Query::MaxSubGroupSize, 0);
            self.op_at(Op::Check(Rule::Cluster), U32, &[last(), most]);
        }
        let must_agree = name.contains("sub_group_")
            && (name.ends_with("_broadcast") || name.ends_with("_rotate"));
        if must_agree && self.small_constant(arguments[1][0]).is_none() {
            let (team, kind) = (Team::SubGroup, Collective::Reduce(Op::Min));
            let operands = [arguments[1][0], self.uint(0)];
            let reduce = InstKind::Collective { team, kind, ty: U32, convergent: false };
            let least = self.emit(reduce, &operands, U32);
            self.op_at(Op::Check(Rule::Uniform), U32, &[operands[0], least]);
        }
    }
}
