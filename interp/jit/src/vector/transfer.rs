//! The code of loads and stores whose addresses are known to be in bounds, in all lanes of the loop.
//!
//! Each lane moves one *unit* of 1, 2, 4, 8 or 16 bytes.

use std::ops::Range;

use iced_x86::Code::*;
use iced_x86::Register::{AL, EAX, R8W, R11D, R12, R14, RAX, RCX, RDX};
use oclemu_lanes::Pattern;
use smallvec::SmallVec;

use super::allocate::SPARE;
use super::{PART, Value};
use crate::assembler::{Assembler, Condition, Label, Mem, x86, xmm, ymm};
use crate::fused::{COPY, LANE, MASK};
use crate::scalar::access::{load, store};

#[derive(Clone, Copy)]
pub struct Transfer {
    /// Holds the address that the lanes count from.
    pub pointer: Mem,
    /// Holds what leads from there to the marks, if it is those that are moved.
    pub to_marks: Option<Mem>,
    pub is_per_chunk: bool,
    pub displacement: i32,
    pub unit: u32,
    pub spread: Spread,
}

#[derive(Clone, Copy)]
pub enum Spread {
    /// Every lane has the same address. Only for a load of up to eight bytes.
    Same,
    /// The units of all the batch's lanes follow each other. A store also writes inactive lanes.
    Row,
    /// Each lane adds its word of `distances` times `scale`.
    Listed { distances: Mem, scale: i32, shape: Shape },
}

/// How to tell that listed lanes are regular.
#[derive(Clone, Copy)]
pub enum Shape {
    Unknown,
    /// The chunk's byte in a pattern, and whether its consecutive lanes have consecutive units.
    Pattern {
        shapes: Mem,
        is_dense: bool,
    },
    /// All ones if the lanes of every part have consecutive units.
    Flag(Value),
}

pub struct Load {
    pub transfer: Transfer,
    pub parts: Range<usize>,
    /// For each part, one vector up to four bytes, the two halves of eight, and for sixteen, one
    /// for each lane of the lower half together with its counterpart in the upper. `Same` has one.
    pub results: SmallVec<[Value; 4]>,
}

pub struct Store {
    pub transfer: Transfer,
    pub parts: usize,
    /// The lanes' units in order, with at least four bytes for each. `None` stands for zeros.
    pub values: Option<Mem>,
}

impl Transfer {
    pub fn flag(&self) -> Option<Value> {
        match self.spread {
            Spread::Listed { shape: Shape::Flag(flag), .. } => Some(flag),
            _ => None,
        }
    }

    /// Sets `rdx`, and returns the address that the lanes count from.
    fn origin(&self, asm: &mut Assembler) -> Mem {
        x86!(asm, Mov_r64_rm64, RDX, self.pointer);
        if let Some(to_marks) = self.to_marks {
            x86!(asm, Add_r64_rm64, RDX, to_marks);
        }
        if self.is_per_chunk {
            x86!(asm, Add_r64_rm64, RDX, COPY);
        }
        Mem::at(RDX, 0).plus(self.displacement)
    }

    /// The address of one of the loop's lanes. It may use `rcx`.
    fn address(&self, asm: &mut Assembler, origin: Mem, lane: usize) -> Mem {
        match self.spread {
            Spread::Same => origin,
            Spread::Row => origin.indexed(LANE, self.unit).plus(lane * self.unit as usize),
            Spread::Listed { distances, scale, .. } => {
                listed(asm, origin, distances.plus(4 * lane), scale)
            }
        }
    }

    /// Goes to `otherwise` unless the units of each part are consecutive. False if they never are.
    fn expect_dense(&self, asm: &mut Assembler, flag: Option<u8>, otherwise: Label) -> bool {
        match (self.spread, flag) {
            (Spread::Row, _) => return true,
            (Spread::Listed { shape: Shape::Pattern { shapes, is_dense: true }, .. }, _) => {
                x86!(asm, Cmp_rm8_imm8, shapes, i32::from(Pattern::CONSECUTIVE));
            }
            (_, Some(flag)) => {
                x86!(asm, VEX_Vmovmskps_r32_ymm, EAX, ymm(flag));
                x86!(asm, Cmp_rm8_imm8, AL, 0xff);
            }
            _ => return false,
        }
        asm.jump_if(Condition::NotEqual, otherwise);
        true
    }
}

fn listed(asm: &mut Assembler, origin: Mem, distance: Mem, scale: i32) -> Mem {
    x86!(asm, Movsxd_r64_rm32, RCX, distance);
    if let 1 | 2 | 4 | 8 = scale {
        return origin.indexed(RCX, scale as u32);
    }
    x86!(asm, Imul_r64_rm64_imm32, RCX, RCX, scale);
    origin.indexed(RCX, 1)
}

impl Load {
    pub(super) fn emit(&self, asm: &mut Assembler, flag: Option<u8>, results: &[u8]) {
        let transfer = &self.transfer;
        let origin = transfer.origin(asm);
        if let Spread::Same = transfer.spread {
            return self.alike(asm, origin, &results[..1]);
        }
        let parts = self.parts.clone().map(|part| part * PART);
        let parts = parts.zip(results.chunks(results.len() / self.parts.len()));
        let (not_dense, done) = (asm.label(), asm.label());
        if transfer.unit < 16 && transfer.expect_dense(asm, flag, not_dense) {
            for (lane, results) in parts.clone() {
                let from = transfer.address(asm, origin, lane);
                self.dense(asm, from, results);
            }
            if let Spread::Row = transfer.spread {
                return;
            }
            asm.jump(done);
        }
        asm.bind(not_dense);
        if let Spread::Listed { shape: Shape::Pattern { shapes, .. }, .. } = transfer.spread {
            let not_alike = asm.label();
            x86!(asm, Cmp_rm8_imm8, shapes, i32::from(Pattern::ALIKE));
            asm.jump_if(Condition::NotEqual, not_alike);
            for (lane, results) in parts.clone() {
                let from = transfer.address(asm, origin, lane);
                self.alike(asm, from, results);
            }
            asm.jump(done);
            asm.bind(not_alike);
        }
        parts.for_each(|(lane, results)| self.gather(asm, origin, lane, results));
        asm.bind(done);
    }

    fn dense(&self, asm: &mut Assembler, from: Mem, results: &[u8]) {
        let code = match self.transfer.unit {
            1 => VEX_Vpmovzxbd_ymm_xmmm64,
            2 => VEX_Vpmovzxwd_ymm_xmmm128,
            _ => VEX_Vmovups_ymm_ymmm256,
        };
        for (index, &result) in results.iter().enumerate() {
            x86!(asm, { code }, ymm(result), from.plus(32 * index));
        }
    }

    fn alike(&self, asm: &mut Assembler, from: Mem, results: &[u8]) {
        let unit = self.transfer.unit;
        let code = match unit {
            1 => VEX_Vpbroadcastb_ymm_xmmm8,
            2 => VEX_Vpbroadcastw_ymm_xmmm16,
            4 => VEX_Vbroadcastss_ymm_m32,
            8 => VEX_Vbroadcastsd_ymm_m64,
            _ => VEX_Vbroadcastf128_ymm_m128,
        };
        for result in results.iter().map(|&number| ymm(number)) {
            x86!(asm, { code }, result, from);
            if unit < 4 {
                x86!(asm, VEX_Vpsrld_ymm_ymm_imm8, result, result, 32 - 8 * unit as i32);
            }
        }
    }

    /// Broadcasts and blends, which is as fast as the gather instruction on any processor.
    fn gather(&self, asm: &mut Assembler, origin: Mem, first: usize, results: &[u8]) {
        let (unit, spare) = (self.transfer.unit, ymm(SPARE));
        for lane in 0..PART {
            let from = self.transfer.address(asm, origin, first + lane);
            let (result, slot) = match unit {
                16 => (results[lane % 4], lane / 4),
                8 => (results[lane / 4], lane % 4),
                _ => (results[0], lane),
            };
            let (whole, half) = (ymm(result), xmm(result));
            match (unit, slot) {
                (1 | 2, 0) => {
                    load(asm, unit, from);
                    x86!(asm, VEX_Vmovd_xmm_rm32, half, EAX);
                }
                (1, _) => x86!(asm, VEX_Vpinsrb_xmm_xmm_r32m8_imm8, half, half, from, slot as i32),
                (2, _) => x86!(asm, VEX_Vpinsrw_xmm_xmm_r32m16_imm8, half, half, from, slot as i32),
                (16, 0) => x86!(asm, VEX_Vmovups_xmm_xmmm128, half, from),
                (16, _) => x86!(asm, VEX_Vinsertf128_ymm_ymm_xmmm128_imm8, whole, whole, from, 1),
                (_, 0) => self.alike(asm, from, &[result]),
                _ => {
                    self.alike(asm, from, &[SPARE]);
                    let words = if unit == 8 { 3 << (2 * slot) } else { 1 << slot };
                    x86!(asm, VEX_Vpblendd_ymm_ymm_ymmm256_imm8, whole, whole, spare, words);
                }
            }
        }
        match unit {
            1 => x86!(asm, VEX_Vpmovzxbd_ymm_xmmm64, ymm(results[0]), xmm(results[0])),
            2 => x86!(asm, VEX_Vpmovzxwd_ymm_xmmm128, ymm(results[0]), xmm(results[0])),
            _ => {}
        }
    }
}

impl Store {
    pub(super) fn emit(&self, asm: &mut Assembler, flag: Option<u8>) {
        let transfer = &self.transfer;
        let origin = transfer.origin(asm);
        if self.values.is_none() {
            x86!(asm, VEX_Vpxor_xmm_xmm_xmmm128, xmm(SPARE), xmm(SPARE), xmm(SPARE));
        }
        let (one_by_one, done) = (asm.label(), asm.label());
        let Spread::Listed { distances, scale, .. } = transfer.spread else {
            return self.dense(asm, origin);
        };
        if transfer.expect_dense(asm, flag, one_by_one) {
            if self.parts == 4 {
                x86!(asm, Cmp_rm32_imm8, MASK, -1);
            } else {
                x86!(asm, Cmp_rm16_imm8, R8W, -1);
            }
            asm.jump_if(Condition::NotEqual, one_by_one);
            self.dense(asm, origin);
            asm.jump(done);
        }
        asm.bind(one_by_one);
        self.scatter(asm, origin, distances, scale);
        asm.bind(done);
    }

    fn dense(&self, asm: &mut Assembler, origin: Mem) {
        let (unit, half, whole) = (self.transfer.unit as usize, xmm(SPARE), ymm(SPARE));
        for lane in (0..self.parts).map(|part| part * PART) {
            let to = self.transfer.address(asm, origin, lane);
            let from = self.values.map(|values| values.plus(lane * unit.max(4)));
            if unit >= 4 {
                for offset in (0..PART * unit).step_by(32) {
                    if let Some(from) = from {
                        x86!(asm, VEX_Vmovups_ymm_ymmm256, whole, from.plus(offset));
                    }
                    x86!(asm, VEX_Vmovups_ymmm256_ymm, to.plus(offset), whole);
                }
                continue;
            }
            if let Some(from) = from {
                x86!(asm, VEX_Vmovups_xmm_xmmm128, half, from);
                x86!(asm, VEX_Vpackusdw_xmm_xmm_xmmm128, half, half, from.plus(16));
            }
            if unit == 1 {
                x86!(asm, VEX_Vpackuswb_xmm_xmm_xmmm128, half, half, half);
                x86!(asm, VEX_Vmovq_xmmm64_xmm, to, half);
            } else {
                x86!(asm, VEX_Vmovups_xmmm128_xmm, to, half);
            }
        }
    }

    /// The active lanes in ascending order, so that the last one's value stays.
    fn scatter(&self, asm: &mut Assembler, origin: Mem, distances: Mem, scale: i32) {
        let (unit, left, lane) = (self.transfer.unit, R11D, R14);
        if self.parts == 4 {
            x86!(asm, Mov_r32_rm32, left, MASK);
        } else {
            x86!(asm, Movzx_r32_rm16, left, R8W);
        }
        x86!(asm, Lea_r64_m, R12, distances);
        x86!(asm, Xor_r32_rm32, EAX, EAX);
        let next = asm.here();
        x86!(asm, Tzcnt_r32_rm32, crate::assembler::low(lane), left);
        let to = listed(asm, origin, Mem::at(R12, 0).indexed(lane, 4), scale);
        if unit == 16 {
            if let Some(values) = self.values {
                x86!(asm, Lea_r64_m, RAX, Mem::at(lane, 0).indexed(lane, 1));
                x86!(asm, VEX_Vmovups_xmm_xmmm128, xmm(SPARE), values.indexed(RAX, 8));
            }
            x86!(asm, VEX_Vmovups_xmmm128_xmm, to, xmm(SPARE));
        } else {
            if let Some(values) = self.values {
                load(asm, unit.max(4), values.indexed(lane, unit.max(4)));
            }
            store(asm, unit, to);
        }
        x86!(asm, VEX_Blsr_r32_rm32, left, left);
        asm.jump_if(Condition::NotEqual, next);
    }
}
