//! Keeps the accesses of a fused segment within their windows.
//!
//! Accesses whose addresses differ by a constant form a *group*, which is checked as one. If its
//! index is uniform or has a pattern, that is done before the loop. Otherwise the loop works out
//! each lane's offset, clamps it to the window, and casts doubt on the lanes that this changes.

use std::mem::offset_of;

use iced_x86::Register::{EAX, ECX, RAX, RCX, RDX};
use oclemu_arith::{Op, Scalar};
use oclemu_lanes::Pattern;
use oclemu_plan::{Action, Class, Memory};

use super::branches::Masks;
use super::{Builder, Parts};
use crate::assembler::{Assembler, Condition, Label, Mem, x86};
use crate::control::Reason;
use crate::frame::WindowPlace;
use crate::partition::MAX_STRIDE;
use crate::scalar::{Scalars, Uniform};
use crate::vector::{Graph, Lanes, Value};
use crate::{Layout, Region, Route, Window};

#[derive(Clone, PartialEq)]
pub enum Index {
    Uniform(Uniform),
    Pattern(Mem),
    Computed(Parts),
}

/// What the members of a group have in common.
#[derive(Clone, PartialEq)]
pub struct Key {
    pub route: Route,
    pub index: Index,
    action: Action,
    base: Uniform,
    /// The addend, less a constant.
    root: Uniform,
    ty: Scalar,
    scale: i64,
    align: u32,
    /// The lanes that make the access.
    guard: Option<Masks>,
}

pub struct Group {
    pub key: Key,
    /// The first member, with its addend and the constant in that.
    first: Memory,
    addend: Uniform,
    constant: i32,
    pub window: WindowPlace,
    /// The bytes that the members touch, counted from the first one's address.
    extent: std::ops::Range<i64>,
    /// Holds what the first member's lanes count from.
    pub pointer: Mem,
    /// For a computed index: each lane's offset, and the temporaries that it is worked out from.
    pub offsets: Vec<Value>,
    bias: Mem,
    highest: Mem,
    /// Where the offsets have been saved.
    pub distances: Option<Mem>,
}

impl Builder<'_, '_> {
    /// Returns the group of an access, and how far it lies from the first member.
    pub(super) fn join_group(&mut self, pc: u32, memory: Memory, route: Route) -> (usize, i32) {
        let operands = &self.compiler.step(pc).operands;
        let (size, addend) = (memory.access.ty.bytes(), self.uniform(operands[2]));
        let (is_interleaved, is_row) = match route.layout {
            Layout::PerLane { shift, .. } => (true, size == 1 << shift),
            _ => (false, false),
        };
        let index = if self.class(operands[1]) == Class::Uniform && (is_row || !is_interleaved) {
            Index::Uniform(self.uniform(operands[1]))
        } else if self.compiler.has_pattern[pc as usize]
            && self.job.fallback.is_some()
            && !is_interleaved
        {
            Index::Pattern(self.compiler.place(operands[Memory::PATTERN]))
        } else {
            let is_wide = memory.index.bytes() == 8;
            Index::Computed(
                self.parts().map(|part| self.lanes(operands[1], is_wide, part)).collect(),
            )
        };
        let (root, constant) =
            if memory.index.bytes() == 4 { self.as_sum(addend) } else { (addend, 0) };
        // No value may cross from one piece of interleaved memory to the next.
        let align = memory.access.align.max(if is_interleaved { size } else { 1 });
        let (action, base) = (memory.action, self.uniform(operands[0]));
        let key = Key {
            route,
            index,
            action,
            base,
            root,
            ty: memory.index,
            scale: memory.scale,
            align,
            guard: self.graph.guard.clone(),
        };
        for (at, group) in self.groups.iter_mut().enumerate().filter(|_| !is_interleaved) {
            let steps = i64::from(constant) - i64::from(group.constant);
            let distance = steps * memory.scale + memory.displacement - group.first.displacement;
            // An unsigned index below the first member's could wrap around where that does not.
            let least = if memory.index == Scalar::U32 { 0 } else { -MAX_STRIDE };
            if group.key == key
                && (least..MAX_STRIDE).contains(&(steps * memory.scale))
                && distance.abs() < MAX_STRIDE
                && distance % i64::from(align) == 0
            {
                let end = distance + i64::from(memory.bytes());
                group.extent = group.extent.start.min(distance)..group.extent.end.max(end);
                return (at, distance as i32);
            }
        }
        let [pointer, bias, highest] = [8; 3].map(|bytes| self.compiler.temporaries.take(bytes));
        let mut group = Group {
            key,
            first: memory,
            addend,
            constant,
            window: self.compiler.window(pc),
            extent: 0..memory.bytes().into(),
            pointer,
            offsets: Vec::new(),
            bias,
            highest,
            distances: None,
        };
        if let Index::Computed(parts) = &group.key.index {
            let addend = self.spread(addend, false);
            group.offsets = (0..)
                .zip(parts)
                .map(|(part, &index)| {
                    self.graph.part = part;
                    group.offset(&mut self.graph, index, addend)
                })
                .collect();
        }
        self.groups.push(group);
        (self.groups.len() - 1, 0)
    }

    pub(super) fn check_bounds(&mut self) {
        let doubt = self.compiler.exit(Reason::Step, self.job.piece.steps.start);
        for group in &self.groups {
            let (asm, scalars) = (&mut self.compiler.asm, &self.scalars);
            x86!(asm, Mov_r64_rm64, RDX, group.window.size);
            x86!(asm, Sub_rm64_imm32, RDX, (group.extent.end - group.extent.start) as i32);
            asm.jump_if(Condition::Below, doubt);
            if let (Some(with_marks), Region::Local) = (self.job.with_marks, group.key.route.memory)
            {
                x86!(asm, Mov_r64_rm64, RAX, group.window.set);
                x86!(asm, Mov_r64_rm64, RAX, Mem::at(RAX, 0));
                x86!(asm, Cmp_r64_rm64, RAX, group.window.size);
                asm.jump_if(Condition::Below, with_marks);
            }
            match group.key.index {
                Index::Uniform(index) => group.check_uniform(asm, scalars, index, doubt),
                Index::Pattern(pattern) => {
                    let fallback = self.job.fallback.expect("a pattern is used only with one");
                    group.check_pattern(asm, scalars, pattern, fallback);
                }
                Index::Computed(_) => group.prepare_offsets(asm, scalars, doubt),
            }
        }
    }
}

/// The checks find the highest offset that the group's extent may start at in `rdx`.
impl Group {
    fn is_scale_aligned(&self) -> bool {
        self.key.scale % i64::from(self.key.align) == 0
    }

    /// Turns the first member's index in `rax` into the offset at which the extent starts.
    fn locate(&self, asm: &mut Assembler, scalars: &Scalars) {
        let memory =
            Memory { displacement: self.first.displacement + self.extent.start, ..self.first };
        scalars.offset_in_window(asm, &memory, self.key.base, self.window);
    }

    fn check_alignment(&self, asm: &mut Assembler, offset: iced_x86::Register, otherwise: Label) {
        if self.key.align > 1 {
            x86!(asm, Test_rm32_imm32, offset, self.key.align as i32 - 1);
            asm.jump_if(Condition::NotEqual, otherwise);
        }
    }

    /// From the offset in `rax`.
    fn set_pointer(&self, asm: &mut Assembler) {
        x86!(asm, Add_r64_rm64, RAX, self.window.start);
        if self.extent.start != 0 {
            x86!(asm, Sub_rm64_imm32, RAX, self.extent.start as i32);
        }
        x86!(asm, Mov_rm64_r64, self.pointer, RAX);
    }

    fn check_uniform(&self, asm: &mut Assembler, scalars: &Scalars, index: Uniform, doubt: Label) {
        scalars.load(asm, RAX, index);
        scalars.add_addend(asm, &self.first, self.addend);
        self.locate(asm, scalars);
        x86!(asm, Cmp_r64_rm64, RAX, RDX);
        asm.jump_if(Condition::Above, doubt);
        self.check_alignment(asm, EAX, doubt);
        if let Layout::PerLane { lanes, .. } = self.key.route.layout {
            x86!(asm, Imul_r64_rm64_imm32, RAX, RAX, lanes as i32);
        }
        self.set_pointer(asm);
    }

    fn check_pattern(&self, asm: &mut Assembler, scalars: &Scalars, pattern: Mem, unfit: Label) {
        let [valid, pivot, min, max, bits] = [
            offset_of!(Pattern, valid),
            offset_of!(Pattern, pivot),
            offset_of!(Pattern, min),
            offset_of!(Pattern, max),
            offset_of!(Pattern, bits),
        ]
        .map(|offset| pattern.plus(offset));
        x86!(asm, Cmp_rm8_imm8, valid, 0);
        asm.jump_if(Condition::Equal, unfit);
        x86!(asm, Mov_r64_rm64, RAX, pivot);
        scalars.add_addend(asm, &self.first, self.addend);
        if self.key.ty.bytes() == 4 {
            // No member's index may wrap around, in any lane.
            let (lowest, room) = match self.key.ty {
                Scalar::U32 => (0, i32::MAX),
                _ => (-(1 << 30), i32::MAX - (1 << 22)),
            };
            for distance in [min, max] {
                x86!(asm, Movsxd_r64_rm32, RCX, distance);
                x86!(asm, Lea_r64_m, RCX, Mem::at(RAX, 0).indexed(RCX, 1).plus(-lowest));
                x86!(asm, Cmp_rm64_imm32, RCX, room);
                asm.jump_if(Condition::Above, unfit);
            }
        }
        self.locate(asm, scalars);
        for distance in [min, max] {
            x86!(asm, Movsxd_r64_rm32, RCX, distance);
            x86!(asm, Imul_r64_rm64_imm32, RCX, RCX, self.key.scale as i32);
            x86!(asm, Add_r64_rm64, RCX, RAX);
            x86!(asm, Cmp_r64_rm64, RCX, RDX);
            asm.jump_if(Condition::Above, unfit);
        }
        self.check_alignment(asm, EAX, unfit);
        if !self.is_scale_aligned() {
            x86!(asm, Imul_r32_rm32_imm32, ECX, bits, self.key.scale as i32);
            self.check_alignment(asm, ECX, unfit);
        }
        self.set_pointer(asm);
    }

    /// Sets the bias, which is the offset for an index of zero, and the highest offset.
    fn prepare_offsets(&self, asm: &mut Assembler, scalars: &Scalars, doubt: Label) {
        x86!(asm, Mov_rm64_r64, self.highest, RDX);
        if self.key.ty.bytes() == 8 {
            scalars.load(asm, RAX, self.addend);
        } else {
            x86!(asm, Xor_r32_rm32, EAX, EAX);
        }
        self.locate(asm, scalars);
        x86!(asm, Mov_rm64_r64, self.bias, RAX);
        if self.is_scale_aligned() {
            self.check_alignment(asm, EAX, doubt);
        }
        if self.key.ty.bytes() == 4 {
            x86!(asm, Add_rm64_imm32, RAX, Window::REACH as i32);
            x86!(asm, Cmp_rm64_imm32, RAX, 2 * Window::REACH as i32);
            asm.jump_if(Condition::Above, doubt);
        }
        x86!(asm, Xor_r32_rm32, EAX, EAX);
        self.set_pointer(asm);
    }

    /// Where the extent starts in each lane of a part, or somewhere in the window.
    fn offset(&self, graph: &mut Graph, index: Lanes, addend: Value) -> Value {
        let Key { ty, scale, align, .. } = self.key;
        let (bias, factor) =
            (graph.broadcast(ty.bytes(), self.bias), graph.constant(ty, scale as u64));
        let locate = |graph: &mut Graph, index| {
            let bytes = graph.multiply(ty, index, factor);
            graph.add_integers(ty, bytes, bias)
        };
        let offset = if ty.bytes() == 8 {
            let wide = Lanes { low: locate(graph, index.low), high: locate(graph, index.high) };
            let high = graph.high_words(wide);
            graph.doubt_bits(high);
            graph.low_words(wide)
        } else {
            // An index beyond these gives an offset that is out of reach, and cannot wrap into it.
            let furthest = ((1 << 31) - (1 << 22)) / scale;
            let [least, most] = [-furthest, furthest].map(|limit| graph.splat(limit as u32));
            let index = graph.add_integers(ty, index.low, addend);
            let index = graph.extreme(Op::Min, ty, index, most);
            let index =
                if ty.is_signed() { graph.extreme(Op::Max, ty, index, least) } else { index };
            locate(graph, index)
        };
        let highest = graph.broadcast(4, self.highest);
        let clamped = graph.extreme(Op::Min, Scalar::U32, offset, highest);
        let excess = graph.xor(offset, clamped);
        graph.doubt_bits(excess);
        if !self.is_scale_aligned() {
            let misalignment = graph.splat(align - 1);
            let odd = graph.and(offset, misalignment);
            graph.doubt_bits(odd);
        }
        clamped
    }
}
