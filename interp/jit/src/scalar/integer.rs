//! Scalar operations on integers. Each leaves its result in `rax`, extended with zeros.

use iced_x86::Code::{self, *};
use iced_x86::Register::{CL, EAX, ECX, EDX, RAX, RCX, RDX};
use oclemu_arith::{Op, Rule, Scalar};

use super::{Operation, Scalars, Uniform, extend, register};
use crate::assembler::{Assembler, Condition, Operand, is_wide, sized, x86};

impl Scalars {
    /// Loads the first operand into `rax`, and returns the second. Both have at least 32 bits.
    fn promote(&self, asm: &mut Assembler, ty: Scalar, [a, b]: [Uniform; 2]) -> Operand {
        if ty.bytes() >= 4 {
            self.load(asm, RAX, a);
            return self.integer(b, ty);
        }
        self.load_extended(asm, RAX, a, ty);
        self.load_extended(asm, RCX, b, ty);
        ECX.into()
    }

    pub(super) fn compare_integers(
        &self,
        asm: &mut Assembler,
        op: Op,
        ty: Scalar,
        operands: [Uniform; 2],
    ) -> Option<Condition> {
        let second = self.promote(asm, ty, operands);
        x86!(asm, { sized(ty, Cmp_r32_rm32, Cmp_r64_rm64) }, register(ty, RAX), second);
        Some(match (op, ty.is_signed()) {
            (Op::Eq, _) => Condition::Equal,
            (Op::Ne, _) => Condition::NotEqual,
            (Op::Lt, true) => Condition::Less,
            (Op::Lt, false) => Condition::Below,
            (Op::Le, true) => Condition::LessOrEqual,
            (Op::Le, false) => Condition::BelowOrEqual,
            _ => return None,
        })
    }

    pub(super) fn on_integers(&self, asm: &mut Assembler, operation: Operation) -> Option<()> {
        let Operation { op, ty, checked, operands: [a, b, c], doubt } = operation;
        if let Op::Convert(conversion) = op {
            self.load_extended(asm, RAX, a, ty);
            if conversion.saturate {
                return None;
            }
            let to = conversion.to;
            extend(asm, RAX, if to == Scalar::Bool { to } else { to.unsigned() });
            return Some(());
        }
        let (second, result) = (self.promote(asm, ty, [a, b]), register(ty, RAX));
        let pick = |narrow: Code, wide: Code| sized(ty, narrow, wide);
        let is_signed = ty.is_signed();
        match op {
            Op::And => x86!(asm, { pick(And_r32_rm32, And_r64_rm64) }, result, second),
            Op::Or => x86!(asm, { pick(Or_r32_rm32, Or_r64_rm64) }, result, second),
            Op::Xor => x86!(asm, { pick(Xor_r32_rm32, Xor_r64_rm64) }, result, second),
            Op::Not if ty == Scalar::Bool => x86!(asm, Xor_rm32_imm8, EAX, 1),
            _ if ty == Scalar::Bool => return None,
            Op::Not => x86!(asm, { pick(Not_rm32, Not_rm64) }, result),
            Op::Neg => x86!(asm, { pick(Neg_rm32, Neg_rm64) }, result),
            Op::Add => x86!(asm, { pick(Add_r32_rm32, Add_r64_rm64) }, result, second),
            Op::Sub => x86!(asm, { pick(Sub_r32_rm32, Sub_r64_rm64) }, result, second),
            Op::Mul => x86!(asm, { pick(Imul_r32_rm32, Imul_r64_rm64) }, result, second),
            Op::MulAdd => {
                x86!(asm, { pick(Imul_r32_rm32, Imul_r64_rm64) }, result, second);
                x86!(asm, { pick(Add_r32_rm32, Add_r64_rm64) }, result, self.integer(c, ty));
            }
            Op::Min | Op::Max => {
                let code = match (op, is_signed) {
                    (Op::Min, true) => pick(Cmovg_r32_rm32, Cmovg_r64_rm64),
                    (Op::Min, false) => pick(Cmova_r32_rm32, Cmova_r64_rm64),
                    (_, true) => pick(Cmovl_r32_rm32, Cmovl_r64_rm64),
                    (_, false) => pick(Cmovb_r32_rm32, Cmovb_r64_rm64),
                };
                x86!(asm, { pick(Cmp_r32_rm32, Cmp_r64_rm64) }, result, second);
                x86!(asm, { code }, result, second);
            }
            Op::Abs if is_signed => {
                x86!(asm, Mov_r64_rm64, RDX, RAX);
                x86!(asm, { pick(Neg_rm32, Neg_rm64) }, result);
                x86!(asm, { pick(Cmovs_r32_rm32, Cmovs_r64_rm64) }, result, register(ty, RDX));
            }
            _ if ty.bytes() < 4 => return None,
            Op::Shl | Op::Shr | Op::Rotate => {
                self.load(asm, RCX, b);
                let code = match op {
                    Op::Shl => pick(VEX_Shlx_r32_rm32_r32, VEX_Shlx_r64_rm64_r64),
                    Op::Shr if is_signed => pick(VEX_Sarx_r32_rm32_r32, VEX_Sarx_r64_rm64_r64),
                    Op::Shr => pick(VEX_Shrx_r32_rm32_r32, VEX_Shrx_r64_rm64_r64),
                    _ => {
                        x86!(asm, { pick(Rol_rm32_CL, Rol_rm64_CL) }, result, CL);
                        extend(asm, RAX, ty.unsigned());
                        return Some(());
                    }
                };
                x86!(asm, { code }, result, result, register(ty, RCX));
            }
            Op::Popcount => x86!(asm, { pick(Popcnt_r32_rm32, Popcnt_r64_rm64) }, result, result),
            Op::Clz => x86!(asm, { pick(Lzcnt_r32_rm32, Lzcnt_r64_rm64) }, result, result),
            Op::Ctz => x86!(asm, { pick(Tzcnt_r32_rm32, Tzcnt_r64_rm64) }, result, result),
            Op::MulHi => {
                let code =
                    if is_signed { pick(Imul_rm32, Imul_rm64) } else { pick(Mul_rm32, Mul_rm64) };
                x86!(asm, { code }, second);
                x86!(asm, Mov_r64_rm64, RAX, RDX);
            }
            Op::Div | Op::Rem => {
                self.divide(asm, operation, second);
                return Some(());
            }
            _ => return None,
        }
        if checked && !op.faults(ty).is_empty() {
            asm.jump_if(Condition::Overflow, doubt);
        }
        if ty.bytes() < 4 {
            extend(asm, RAX, ty.unsigned());
        }
        Some(())
    }

    /// The divisors that the processor may trap on are left to the interpreter.
    fn divide(&self, asm: &mut Assembler, operation: Operation, divisor: Operand) {
        let Operation { op, ty, operands: [_, b, _], doubt, .. } = operation;
        let power = b.constant.filter(|bits| bits.is_power_of_two() && *bits < 1 << 31);
        if let (Some(power), false) = (power, ty.is_signed()) {
            extend(asm, RAX, ty);
            return match op {
                Op::Div => x86!(asm, Shr_rm64_imm8, RAX, power.ilog2() as i32),
                _ => x86!(asm, And_rm32_imm32, EAX, power as i32 - 1),
            };
        }
        x86!(asm, { sized(ty, Cmp_rm32_imm8, Cmp_rm64_imm8) }, divisor, 0);
        asm.jump_if(Condition::Equal, doubt);
        if ty.is_signed() {
            x86!(asm, { sized(ty, Cmp_rm32_imm8, Cmp_rm64_imm8) }, divisor, -1);
            asm.jump_if(Condition::Equal, doubt);
            x86!(asm, { if is_wide(ty) { Cqo } else { Cdq } });
            x86!(asm, { sized(ty, Idiv_rm32, Idiv_rm64) }, divisor);
        } else {
            x86!(asm, Xor_r32_rm32, EDX, EDX);
            x86!(asm, { sized(ty, Div_rm32, Div_rm64) }, divisor);
        }
        if op == Op::Rem {
            x86!(asm, Mov_r64_rm64, RAX, RDX);
        }
    }

    pub(super) fn check(&mut self, asm: &mut Assembler, rule: Rule, it: Operation) -> Option<()> {
        let Operation { ty, operands: [a, b, _], doubt, .. } = it;
        match rule {
            Rule::Bounds | Rule::Edges => {
                let test = if rule == Rule::Bounds { Op::Lt } else { Op::Le };
                let is_broken = self.compare(asm, test, ty, [b, a])?;
                asm.jump_if(is_broken, doubt);
            }
            Rule::Product24 if matches!(ty, Scalar::I32 | Scalar::U32) => {
                let back = if ty.is_signed() { Sar_rm32_imm8 } else { Shr_rm32_imm8 };
                for (to, value) in [(EAX, a), (ECX, b)] {
                    x86!(asm, Mov_r32_rm32, to, self.integer(value, ty));
                    x86!(asm, Shl_rm32_imm8, to, 8);
                    x86!(asm, { back }, to, 8);
                }
                x86!(asm, Imul_r32_rm32, EAX, ECX);
                x86!(asm, Mov_r32_rm32, ECX, self.integer(a, ty));
                x86!(asm, Imul_r32_rm32, ECX, self.integer(b, ty));
                x86!(asm, Cmp_r32_rm32, EAX, ECX);
                asm.jump_if(Condition::NotEqual, doubt);
            }
            _ => return None,
        }
        self.load(asm, RAX, a);
        Some(())
    }
}
