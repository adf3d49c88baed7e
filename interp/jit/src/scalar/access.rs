//! A load or a store with one address for all lanes, and one copy of the memory.

use iced_x86::Register::{AL, AX, EAX, RAX, RCX, RDX, XMM0};
use oclemu_arith::Scalar;
use oclemu_plan::{Action, Memory};

use super::{Outcome, Scalars, Uniform, extend};
use crate::Route;
use crate::assembler::{Assembler, Condition, Label, Mem, x86};
use crate::frame::WindowPlace;

pub(super) struct Access {
    pub memory: Memory,
    pub route: Route,
    pub window: WindowPlace,
    pub doubt: Label,
}

impl Scalars {
    /// Turns the index in `rax` into the offset in the window.
    pub fn offset_in_window(
        &self,
        asm: &mut Assembler,
        memory: &Memory,
        base: Uniform,
        window: WindowPlace,
    ) {
        if memory.scale != 1 {
            x86!(asm, Imul_r64_rm64_imm32, RAX, RAX, memory.scale as i32);
        }
        x86!(asm, Add_r64_rm64, RAX, self.integer(base, Scalar::U64));
        x86!(asm, Sub_r64_rm64, RAX, window.address);
        if memory.displacement != 0 {
            x86!(asm, Add_rm64_imm32, RAX, memory.displacement as i32);
        }
    }

    /// Adds the addend to `rax`, in the type of the index.
    pub fn add_addend(&self, asm: &mut Assembler, memory: &Memory, addend: Uniform) {
        if addend.constant != Some(0) {
            x86!(asm, Add_r64_rm64, RAX, self.integer(addend, Scalar::U64));
        }
        extend(asm, RAX, memory.index);
    }

    pub(super) fn access(
        &mut self,
        asm: &mut Assembler,
        Access { memory, route, window, doubt }: Access,
        operands: &[Uniform],
        results: &[Mem],
    ) {
        self.load(asm, RAX, operands[1]);
        self.add_addend(asm, &memory, operands[2]);
        self.offset_in_window(asm, &memory, operands[0], window);
        x86!(asm, Mov_r64_rm64, RDX, window.size);
        x86!(asm, Sub_rm64_imm32, RDX, memory.bytes() as i32);
        asm.jump_if(Condition::Below, doubt);
        x86!(asm, Cmp_r64_rm64, RAX, RDX);
        asm.jump_if(Condition::Above, doubt);
        if memory.access.align > 1 {
            x86!(asm, Test_rm32_imm32, EAX, memory.access.align as i32 - 1);
            asm.jump_if(Condition::NotEqual, doubt);
        }
        x86!(asm, Mov_r64_rm64, RDX, window.start);
        x86!(asm, Add_r64_rm64, RDX, RAX);
        let (ty, size) = (memory.access.ty, memory.access.ty.bytes());
        let places =
            (0..u32::from(memory.count)).map(|index| Mem::at(RDX, (index * size) as usize));
        if route.has_marks {
            x86!(asm, Mov_r64_rm64, RCX, window.to_marks);
            for marks in places.clone().map(|place| place.indexed(RCX, 1)) {
                if memory.action == Action::Load {
                    load(asm, size, marks);
                    x86!(asm, Test_rm64_r64, RAX, RAX);
                    asm.jump_if(Condition::NotEqual, doubt);
                } else {
                    x86!(asm, Xor_r32_rm32, EAX, EAX);
                    store(asm, size, marks);
                }
            }
        }
        if memory.action == Action::Store {
            for (place, &value) in places.zip(&operands[Memory::FIRST_VALUE..]) {
                self.load(asm, RAX, value);
                store(asm, size, place);
            }
            return;
        }
        for (place, &result) in places.zip(results) {
            match ty {
                Scalar::F32 => x86!(asm, VEX_Vmovss_xmm_m32, XMM0, place),
                Scalar::F64 => x86!(asm, VEX_Vmovsd_xmm_m64, XMM0, place),
                _ => load(asm, size, place),
            }
            let is_float = matches!(ty, Scalar::F32 | Scalar::F64);
            self.define(asm, result, if is_float { Outcome::Float } else { Outcome::Integer });
        }
    }
}

/// Into `rax`.
pub fn load(asm: &mut Assembler, size: u32, from: Mem) {
    match size {
        1 => x86!(asm, Movzx_r32_rm8, EAX, from),
        2 => x86!(asm, Movzx_r32_rm16, EAX, from),
        4 => x86!(asm, Mov_r32_rm32, EAX, from),
        _ => x86!(asm, Mov_r64_rm64, RAX, from),
    }
}

/// From `rax`.
pub fn store(asm: &mut Assembler, size: u32, to: Mem) {
    match size {
        1 => x86!(asm, Mov_rm8_r8, to, AL),
        2 => x86!(asm, Mov_rm16_r16, to, AX),
        4 => x86!(asm, Mov_rm32_r32, to, EAX),
        _ => x86!(asm, Mov_rm64_r64, to, RAX),
    }
}
