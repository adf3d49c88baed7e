//! Scalar code for uniform steps.
//!
//! An operation computes in `rax` or `xmm0`, and stores its result at once. It also leaves a copy in
//! one of the other registers, from which the next few steps can read it.

pub mod access;
mod float;
mod integer;

use iced_x86::Register::{self, EAX, R8, R9, R10, R11, R12, R13, R14, RAX, RDI, RSI, XMM0};
use oclemu_arith::{Op, Scalar};
use oclemu_lanes::Pattern;
use oclemu_plan::StepKind;

use crate::Treatment;
use crate::assembler::{Assembler, Condition, FILE, Label, Mem, Operand, is_wide, low, x86, xmm};
use crate::control::{Compiler, Reason};

/// Where a uniform value is, and what it is if that is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Uniform {
    pub place: Mem,
    pub constant: Option<u64>,
}

const CACHE: [Register; 9] = [RSI, RDI, R8, R9, R10, R11, R12, R13, R14];
const FIRST_CACHED_FLOAT: usize = 3;

/// The places whose values are also in registers, which are used in turn.
#[derive(Default)]
pub struct Scalars {
    integers: [Option<Mem>; CACHE.len()],
    floats: [Option<Mem>; 16 - FIRST_CACHED_FLOAT],
    turns: [usize; 2],
}

/// Which register an operation has left its result in.
#[derive(Clone, Copy)]
enum Outcome {
    Integer,
    Float,
}

/// One operation, with the label to go to if its operands are not ordinary.
#[derive(Clone, Copy)]
struct Operation {
    op: Op,
    ty: Scalar,
    checked: bool,
    operands: [Uniform; 3],
    doubt: Label,
}

pub fn supports(op: Op, ty: Scalar, checked: bool) -> bool {
    let mut asm = Assembler::new();
    let operands = [Uniform { place: Mem::at(FILE, 0), constant: None }; 3];
    let operation = Operation { op, ty, checked, operands, doubt: asm.label() };
    Scalars::default().operate(&mut asm, operation).is_some()
}

fn register(ty: Scalar, register: Register) -> Register {
    if is_wide(ty) { register } else { low(register) }
}

impl Scalars {
    /// Compiles a step that is no jump. If it cannot run, the interpreter goes on at `resume`.
    pub fn step(
        &mut self,
        compiler: &mut Compiler,
        pc: u32,
        operands: &[Uniform],
        results: &[Mem],
        resume: u32,
    ) {
        let (kind, source) = (compiler.step(pc).kind, compiler.source);
        let doubt = compiler.exit(Reason::Step, resume);
        match (kind, source.treatments[pc as usize]) {
            (StepKind::Op(op, ty) | StepKind::Address(op, ty), _) => {
                let checked = source.check_arithmetic && matches!(kind, StepKind::Op(..));
                let operands = [0, 1, 2].map(|index| *operands.get(index).unwrap_or(&operands[0]));
                let operation = Operation { op, ty, checked, operands, doubt };
                let outcome = self.operate(&mut compiler.asm, operation);
                self.define(
                    &mut compiler.asm,
                    results[0],
                    outcome.expect("the partition has found code"),
                );
            }
            (StepKind::Move { .. }, _) => self.copy(&mut compiler.asm, results[0], operands[0]),
            (StepKind::Pattern { .. }, _) => void_pattern(&mut compiler.asm, results[0]),
            (StepKind::CheckSubscript { index, length }, _) => {
                self.load_extended(&mut compiler.asm, RAX, operands[0], index);
                x86!(compiler.asm, Cmp_rm64_imm32, RAX, length as i32);
                compiler.asm.jump_if(Condition::AboveOrEqual, doubt);
            }
            (StepKind::Memory(memory), Treatment::Access(route)) => {
                let access = access::Access { memory, route, window: compiler.window(pc), doubt };
                self.access(&mut compiler.asm, access, operands, results);
            }
            (StepKind::Statement(_), _) => {}
            _ => unreachable!("the partition leaves other steps to the interpreter"),
        }
    }

    fn operate(&mut self, asm: &mut Assembler, operation: Operation) -> Option<Outcome> {
        let Operation { op, ty, operands: [a, b, c], .. } = operation;
        match op {
            Op::Eq | Op::Ne | Op::Lt | Op::Le => {
                let holds = self.compare(asm, op, ty, [a, b])?;
                asm.set_rax_if(holds);
            }
            Op::Select => {
                self.load(asm, RAX, c);
                x86!(asm, Cmp_rm64_imm8, self.integer(a, Scalar::U64), 0);
                x86!(asm, Cmovne_r64_rm64, RAX, self.integer(b, Scalar::U64));
                if ty == Scalar::Bool {
                    x86!(asm, Test_rm32_r32, EAX, EAX);
                    asm.set_rax_if(Condition::NotEqual);
                }
            }
            Op::Check(rule) => self.check(asm, rule, operation)?,
            _ if ty == Scalar::F16 || op.result(ty) == Scalar::F16 => return None,
            _ if ty.is_float() || op.result(ty).is_float() => {
                return self.on_floats(asm, operation);
            }
            _ => self.on_integers(asm, operation)?,
        }
        Some(Outcome::Integer)
    }

    /// Sets the flags, and returns the condition under which the comparison holds.
    pub fn compare(
        &mut self,
        asm: &mut Assembler,
        op: Op,
        ty: Scalar,
        operands: [Uniform; 2],
    ) -> Option<Condition> {
        match ty {
            Scalar::F16 => None,
            Scalar::F32 | Scalar::F64 => self.compare_floats(asm, op, ty, operands),
            _ => self.compare_integers(asm, op, ty, operands),
        }
    }

    /// A value as the operand of an instruction of this type's width.
    pub fn integer(&self, value: Uniform, ty: Scalar) -> Operand {
        let cached = self.integers.iter().position(|&place| place == Some(value.place));
        cached.map_or(value.place.into(), |index| register(ty, CACHE[index]).into())
    }

    fn float(&self, value: Uniform) -> Operand {
        let cached = self.floats.iter().position(|&place| place == Some(value.place));
        cached.map_or(value.place.into(), |index| xmm((FIRST_CACHED_FLOAT + index) as u8).into())
    }

    pub fn load(&self, asm: &mut Assembler, to: Register, value: Uniform) {
        x86!(asm, Mov_r64_rm64, to, self.integer(value, Scalar::U64));
    }

    /// Loads an integer as 64 bits. A `bool` becomes one or zero.
    fn load_extended(&self, asm: &mut Assembler, to: Register, value: Uniform, ty: Scalar) {
        self.load(asm, to, value);
        extend(asm, to, ty);
    }

    /// The register that holds a float: its own, or else `spare`.
    fn float_in(&self, asm: &mut Assembler, spare: Register, value: Uniform) -> Register {
        match self.float(value) {
            Operand::Reg(register) => register,
            memory => {
                x86!(asm, VEX_Vmovq_xmm_xmmm64, spare, memory);
                spare
            }
        }
    }

    pub fn copy(&mut self, asm: &mut Assembler, to: Mem, from: Uniform) {
        if let Operand::Reg(register) = self.float(from) {
            x86!(asm, VEX_Vmovaps_xmm_xmmm128, XMM0, register);
            self.define(asm, to, Outcome::Float);
        } else {
            self.load(asm, RAX, from);
            self.define(asm, to, Outcome::Integer);
        }
    }

    fn define(&mut self, asm: &mut Assembler, place: Mem, outcome: Outcome) {
        for cached in self.integers.iter_mut().chain(&mut self.floats) {
            cached.take_if(|cached| *cached == place);
        }
        let turn = &mut self.turns[outcome as usize];
        *turn += 1;
        match outcome {
            Outcome::Integer => {
                let index = *turn % self.integers.len();
                self.integers[index] = Some(place);
                x86!(asm, Mov_rm64_r64, place, RAX);
                x86!(asm, Mov_r64_rm64, CACHE[index], RAX);
            }
            Outcome::Float => {
                let index = *turn % self.floats.len();
                self.floats[index] = Some(place);
                x86!(asm, VEX_Vmovq_xmmm64_xmm, place, XMM0);
                x86!(asm, VEX_Vmovaps_xmm_xmmm128, xmm((FIRST_CACHED_FLOAT + index) as u8), XMM0);
            }
        }
    }
}

/// Extends the low bits of `rax` or `rcx` as the type says.
pub fn extend(asm: &mut Assembler, value: Register, ty: Scalar) {
    let (byte, word) =
        if value == RAX { (Register::AL, Register::AX) } else { (Register::CL, Register::CX) };
    match ty {
        Scalar::Bool => {
            x86!(asm, Test_rm64_r64, value, value);
            x86!(asm, Setne_rm8, byte);
            x86!(asm, Movzx_r32_rm8, low(value), byte);
        }
        Scalar::I8 => x86!(asm, Movsx_r64_rm8, value, byte),
        Scalar::U8 => x86!(asm, Movzx_r32_rm8, low(value), byte),
        Scalar::I16 => x86!(asm, Movsx_r64_rm16, value, word),
        Scalar::U16 => x86!(asm, Movzx_r32_rm16, low(value), word),
        Scalar::I32 => x86!(asm, Movsxd_r64_rm32, value, low(value)),
        Scalar::U32 => x86!(asm, Mov_r32_rm32, low(value), low(value)),
        _ => {}
    }
}

pub fn void_pattern(asm: &mut Assembler, pattern: Mem) {
    x86!(asm, Mov_rm8_imm8, pattern.plus(std::mem::offset_of!(Pattern, valid)), 0);
}
