//! Vector operations on `float` and `double`.

use iced_x86::Code::*;
use oclemu_arith::{Op, Rounding, Scalar};

use super::graph::Form;
use super::{Graph, Predicate, Value, rounding_mode, rounding_of};
use crate::assembler::sized;

impl Graph {
    pub(super) fn compare_floats(
        &mut self,
        test: Predicate,
        ty: Scalar,
        a: Value,
        b: Value,
    ) -> Value {
        let code = sized(ty, VEX_Vcmpps_ymm_ymm_ymmm256_imm8, VEX_Vcmppd_ymm_ymm_ymmm256_imm8);
        self.shuffle(code, a, b, test as u8)
    }

    pub(super) fn round(&mut self, ty: Scalar, rounding: Rounding, value: Value) -> Value {
        let code = sized(ty, VEX_Vroundps_ymm_ymmm256_imm8, VEX_Vroundpd_ymm_ymmm256_imm8);
        self.instruction(code, Form::Unary, &[value], Some(rounding_mode(rounding) as u8))
    }

    pub(super) fn on_floats(&mut self, op: Op, ty: Scalar, [a, b, c]: [Value; 3]) -> Option<Value> {
        let pick = |single, double| sized(ty, single, double);
        let sign = self.float(ty, -0.0);
        let magnitude = self.constant(ty, ty.mask() >> 1);
        Some(match op {
            Op::Add => {
                self.commutative(pick(VEX_Vaddps_ymm_ymm_ymmm256, VEX_Vaddpd_ymm_ymm_ymmm256), a, b)
            }
            Op::Sub => {
                self.binary(pick(VEX_Vsubps_ymm_ymm_ymmm256, VEX_Vsubpd_ymm_ymm_ymmm256), a, b)
            }
            Op::Mul => {
                self.commutative(pick(VEX_Vmulps_ymm_ymm_ymmm256, VEX_Vmulpd_ymm_ymm_ymmm256), a, b)
            }
            Op::Div => {
                self.binary(pick(VEX_Vdivps_ymm_ymm_ymmm256, VEX_Vdivpd_ymm_ymm_ymmm256), a, b)
            }
            Op::MulAdd | Op::Fma => {
                let code = pick(VEX_Vfmadd231ps_ymm_ymm_ymmm256, VEX_Vfmadd231pd_ymm_ymm_ymmm256);
                self.instruction(
                    code,
                    Form::MulAdd { is_wide: ty == Scalar::F64 },
                    &[a, b, c],
                    None,
                )
            }
            Op::Neg => self.xor(a, sign),
            Op::Abs => self.and(a, magnitude),
            Op::Copysign => {
                let (size, sign) = (self.and(a, magnitude), self.and(b, sign));
                self.or(size, sign)
            }
            Op::Sqrt => self.unary(pick(VEX_Vsqrtps_ymm_ymmm256, VEX_Vsqrtpd_ymm_ymmm256), a),
            Op::Rsqrt => {
                let (one, root) = (self.float(ty, 1.0), self.on_floats(Op::Sqrt, ty, [a; 3])?);
                self.on_floats(Op::Div, ty, [one, root, root])?
            }
            Op::Min | Op::Max => {
                let code = match op {
                    Op::Min => pick(VEX_Vminps_ymm_ymm_ymmm256, VEX_Vminpd_ymm_ymm_ymmm256),
                    _ => pick(VEX_Vmaxps_ymm_ymm_ymmm256, VEX_Vmaxpd_ymm_ymm_ymmm256),
                };
                // The instruction gives its second operand for a tie or a NaN.
                let chosen = self.binary(code, b, a);
                let is_nan = self.compare_floats(Predicate::Unordered, ty, a, a);
                self.select(is_nan, b, chosen)
            }
            Op::Round => {
                let below_half = self.float(ty, 0.5);
                let below_half = self.constant(ty, self.as_constant(ty, below_half)? - 1);
                let nudge = self.on_floats(Op::Copysign, ty, [below_half, a, a])?;
                let nudged = self.on_floats(Op::Add, ty, [a, nudge, nudge])?;
                self.round(ty, Rounding::TowardZero, nudged)
            }
            _ => self.round(ty, rounding_of(op)?, a),
        })
    }
}
