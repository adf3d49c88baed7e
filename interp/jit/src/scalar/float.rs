//! Scalar operations on `float` and `double`. The bits above a `float` stay zero.

use iced_x86::Code::{self, *};
use iced_x86::Register::{AL, EAX, RAX, RCX, XMM0, XMM1, XMM2};
use oclemu_arith::{Conversion, Op, Rounding, Scalar};

use super::{Operation, Outcome, Scalars, Uniform, extend};
use crate::assembler::{Assembler, Condition, is_wide, sized, x86};
use crate::vector::{Predicate, rounding_mode, rounding_of};

impl Scalars {
    pub(super) fn compare_floats(
        &self,
        asm: &mut Assembler,
        op: Op,
        ty: Scalar,
        [a, b]: [Uniform; 2],
    ) -> Option<Condition> {
        let second = self.float_in(asm, XMM0, b);
        if let Op::Lt | Op::Le = op {
            let code = sized(ty, VEX_Vucomiss_xmm_xmmm32, VEX_Vucomisd_xmm_xmmm64);
            x86!(asm, { code }, second, self.float(a));
            return Some(if op == Op::Lt { Condition::Above } else { Condition::AboveOrEqual });
        }
        let code = sized(ty, VEX_Vcmpss_xmm_xmm_xmmm32_imm8, VEX_Vcmpsd_xmm_xmm_xmmm64_imm8);
        x86!(asm, { code }, XMM0, second, self.float(a), Predicate::of(op)? as i32);
        x86!(asm, VEX_Vmovd_rm32_xmm, EAX, XMM0);
        x86!(asm, Test_rm8_r8, AL, AL);
        Some(Condition::NotEqual)
    }

    pub(super) fn on_floats(&self, asm: &mut Assembler, it: Operation) -> Option<Outcome> {
        let Operation { op, ty, operands: [a, b, c], .. } = it;
        if let Op::Convert(conversion) = op {
            return self.convert(asm, conversion, it);
        }
        let pick = |single: Code, double: Code| sized(ty, single, double);
        let (first, second) = (self.float_in(asm, XMM1, a), self.float(b));
        let sign = 1u64 << (8 * ty.bytes() - 1);
        let mut constant =
            |bits: u64| asm.constant([bits as u32, (bits >> 32) as u32, 0, 0, 0, 0, 0, 0]);
        let (code, second) = match op {
            Op::Add => (pick(VEX_Vaddss_xmm_xmm_xmmm32, VEX_Vaddsd_xmm_xmm_xmmm64), second),
            Op::Sub => (pick(VEX_Vsubss_xmm_xmm_xmmm32, VEX_Vsubsd_xmm_xmm_xmmm64), second),
            Op::Mul => (pick(VEX_Vmulss_xmm_xmm_xmmm32, VEX_Vmulsd_xmm_xmm_xmmm64), second),
            Op::Div => (pick(VEX_Vdivss_xmm_xmm_xmmm32, VEX_Vdivsd_xmm_xmm_xmmm64), second),
            Op::Sqrt => {
                (pick(VEX_Vsqrtss_xmm_xmm_xmmm32, VEX_Vsqrtsd_xmm_xmm_xmmm64), first.into())
            }
            Op::Neg => (VEX_Vxorps_xmm_xmm_xmmm128, constant(sign).into()),
            Op::Abs => (VEX_Vandps_xmm_xmm_xmmm128, constant(sign - 1).into()),
            Op::MulAdd | Op::Fma => {
                let addend = self.float_in(asm, XMM0, c);
                x86!(asm, VEX_Vmovaps_xmm_xmmm128, XMM0, addend);
                (pick(VEX_Vfmadd231ss_xmm_xmm_xmmm32, VEX_Vfmadd231sd_xmm_xmm_xmmm64), second)
            }
            Op::Min | Op::Max => {
                let second = self.float_in(asm, XMM2, b);
                let code = match op {
                    Op::Min => pick(VEX_Vminss_xmm_xmm_xmmm32, VEX_Vminsd_xmm_xmm_xmmm64),
                    _ => pick(VEX_Vmaxss_xmm_xmm_xmmm32, VEX_Vmaxsd_xmm_xmm_xmmm64),
                };
                let compare = pick(VEX_Vcmpss_xmm_xmm_xmmm32_imm8, VEX_Vcmpsd_xmm_xmm_xmmm64_imm8);
                x86!(asm, { code }, XMM0, second, first);
                x86!(asm, { compare }, XMM1, first, first, Predicate::Unordered as i32);
                x86!(asm, VEX_Vblendvps_xmm_xmm_xmmm128_xmm, XMM0, XMM0, second, XMM1);
                return Some(Outcome::Float);
            }
            _ => {
                x86!(asm, { round(ty) }, XMM0, first, first, rounding_mode(rounding_of(op)?));
                return Some(Outcome::Float);
            }
        };
        x86!(asm, { code }, XMM0, first, second);
        Some(Outcome::Float)
    }

    /// A value that the integer type cannot hold is left to the interpreter.
    fn convert(&self, asm: &mut Assembler, to: Conversion, it: Operation) -> Option<Outcome> {
        let (Operation { ty, operands: [a, ..], doubt, .. }, Conversion { to, rounding, .. }) =
            (it, to);
        if to.is_float() {
            if rounding != Rounding::NearestEven || to == ty {
                return None;
            }
            x86!(asm, VEX_Vxorps_xmm_xmm_xmmm128, XMM0, XMM0, XMM0);
            if ty.is_float() {
                let code = sized(ty, VEX_Vcvtss2sd_xmm_xmm_xmmm32, VEX_Vcvtsd2ss_xmm_xmm_xmmm64);
                x86!(asm, { code }, XMM0, XMM0, self.float(a));
                return Some(Outcome::Float);
            }
            self.load_extended(asm, RAX, a, ty);
            if ty == Scalar::U64 {
                x86!(asm, Test_rm64_r64, RAX, RAX);
                asm.jump_if(Condition::Negative, doubt);
            }
            let code = sized(to, VEX_Vcvtsi2ss_xmm_xmm_rm64, VEX_Vcvtsi2sd_xmm_xmm_rm64);
            x86!(asm, { code }, XMM0, XMM0, RAX);
            return Some(Outcome::Float);
        }
        if to == Scalar::Bool {
            return None;
        }
        let mut value = self.float_in(asm, XMM0, a);
        if rounding != Rounding::TowardZero {
            x86!(asm, { round(ty) }, XMM0, value, value, rounding_mode(rounding));
            value = XMM0;
        }
        x86!(asm, { sized(ty, VEX_Vcvttss2si_r64_xmmm32, VEX_Vcvttsd2si_r64_xmmm64) }, RAX, value);
        if is_wide(to) {
            // The processor gives the lowest `long` for anything that it cannot convert.
            x86!(asm, Cmp_rm64_imm8, RAX, i32::from(to.is_signed()));
            asm.jump_if(if to.is_signed() { Condition::Overflow } else { Condition::Less }, doubt);
        } else {
            x86!(asm, Mov_r64_rm64, RCX, RAX);
            extend(asm, RCX, to);
            x86!(asm, Cmp_r64_rm64, RAX, RCX);
            asm.jump_if(Condition::NotEqual, doubt);
            extend(asm, RAX, to.unsigned());
        }
        Some(Outcome::Integer)
    }
}

fn round(ty: Scalar) -> Code {
    sized(ty, VEX_Vroundss_xmm_xmm_xmmm32_imm8, VEX_Vroundsd_xmm_xmm_xmmm64_imm8)
}
