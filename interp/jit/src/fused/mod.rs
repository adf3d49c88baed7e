//! Compiles a segment with varying steps to one loop over the active lanes.
//!
//! Its uniform steps run first, into temporaries, and reach their registers after the loop. The
//! body computes everything, heeds its doubts, and only then overwrites what it has read. So lanes
//! that it gives up on can run the whole segment again in the interpreter.

mod access;
mod bounds;
mod branches;

use iced_x86::Register::{self, EAX, R8D, R9, R10, R11D, R12D, R13, R14, RAX, RDI, RSI};
use oclemu_arith::{Op, Scalar};
use oclemu_lanes::{CHUNK, Chunk};
use oclemu_plan::{Class, Liveness, Register as PlanRegister, Step, StepKind};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use self::bounds::Group;
use self::branches::{Branches, Masks};
use crate::assembler::{Condition, Label, Mem, low, x86};
use crate::control::{Compiler, Reason};
use crate::frame::header;
use crate::partition::{Piece, Role};
use crate::scalar::{self, Scalars, Uniform};
use crate::vector::{self, Effect, Graph, Lanes, PART, Value};
use crate::{Layout, Treatment};

/// In the loop: the entry in the list of chunks, its index in the batch, and where its copy of
/// local memory starts.
const CURSOR: Register = RSI;
const CHUNK_INDEX: Register = R13;
pub const COPY: Register = R10;
/// The first of the current lanes, and a bit for each that is active.
pub const LANE: Register = RDI;
pub const MASK: Register = R8D;
/// For a branch: where its outcome goes for the current lanes and for the next chunk, and whether
/// it has held and failed so far. A store, which never shares a segment with one, uses them too.
pub const TAKEN: Register = R9;
const NEXT_TAKEN: Register = R14;
pub const HOLDS: Register = R11D;
pub const FAILS: Register = R12D;

/// Segments whose values fit the registers that way take a whole chunk at a time, and not half.
const FEW_VALUES: usize = 3;

pub struct Job<'a> {
    pub piece: &'a Piece,
    pub index: usize,
    pub liveness: &'a Liveness,
    pub reads: &'a [PlanRegister],
    /// Where to go if a pattern is of no use. Without that, no pattern is used.
    pub fallback: Option<Label>,
    /// Where to go if some local memory is unset. With that, its marks are left alone.
    pub with_marks: Option<Label>,
}

type Parts = SmallVec<[Lanes; 4]>;

struct Builder<'a, 'c> {
    compiler: &'a mut Compiler<'c>,
    job: &'a Job<'a>,
    graph: Graph,
    scalars: Scalars,
    /// What the segment has given each register so far.
    uniforms: FxHashMap<PlanRegister, Uniform>,
    varying: FxHashMap<PlanRegister, Parts>,
    /// The temporaries that hold a 32-bit sum of a value and a constant.
    sums: FxHashMap<Uniform, (Uniform, i32)>,
    groups: Vec<Group>,
    /// The stores to memory, which follow the doubts.
    stores: Vec<Effect>,
    /// Whether the body reads these from the frame.
    uses_mask: bool,
    uses_lane: bool,
}

pub fn compile(compiler: &mut Compiler, job: &Job) {
    compiler.temporaries.reset();
    let parts = if most_values(compiler, job.piece) <= FEW_VALUES { 4 } else { 2 };
    let mut builder = Builder {
        compiler,
        job,
        graph: Graph::new(parts),
        scalars: Scalars::default(),
        uniforms: FxHashMap::default(),
        varying: FxHashMap::default(),
        sums: FxHashMap::default(),
        groups: Vec::new(),
        stores: Vec::new(),
        uses_mask: false,
        uses_lane: false,
    };
    builder.steps();
    builder.check_bounds();
    builder.emit_loop();
    builder.commit_uniforms();
}

/// About how many vectors for each part are held at once.
fn most_values<'a>(compiler: &Compiler<'a>, piece: &Piece) -> usize {
    let size = |register: &PlanRegister| match compiler.source.plan.registers[register.index()] {
        Class::Narrow => 1,
        Class::Wide => 2,
        Class::Uniform | Class::Pattern => 0,
    };
    let steps = piece.steps.clone().map(|pc| compiler.step(pc));
    let written: FxHashSet<_> = steps.clone().flat_map(|step| &step.results).collect();
    let mut live = FxHashSet::default();
    let held_before = |step: &'a Step| {
        step.results.iter().for_each(|result| _ = live.remove(result));
        live.extend(step.operands.iter().filter(|operand| written.contains(operand)));
        live.iter().map(|&register| size(register)).sum()
    };
    steps.rev().map(held_before).max().unwrap_or(0)
}

impl Builder<'_, '_> {
    fn class(&self, register: PlanRegister) -> Class {
        self.compiler.source.plan.registers[register.index()]
    }

    fn parts(&self) -> std::ops::Range<usize> {
        0..self.graph.parts()
    }

    fn steps(&mut self) {
        let (steps, mut last_writes) = (self.job.piece.steps.clone(), FxHashMap::default());
        for pc in steps.clone() {
            last_writes.extend(self.compiler.step(pc).results.iter().map(|&result| (result, pc)));
        }
        // If other lanes are given up on, the interpreter decides the branch for all.
        let last = self.compiler.step(steps.end - 1);
        let tested = if let StepKind::Branch { .. } = last.kind { &last.operands[..] } else { &[] };
        let (mut late, mut holds) = (Vec::new(), Masks::new());
        let (mut branches, mut falls_through) = (Branches::default(), true);
        for pc in steps {
            let step = self.compiler.step(pc);
            branches.arrive(&mut self.graph, pc, falls_through);
            falls_through = !step.kind.is_jump();
            let is_scalar = self.compiler.roles[pc as usize] == Role::Scalar;
            if is_scalar {
                self.scalar_step(pc);
            } else {
                holds = self.vector_step(pc);
            }
            branches.leave(&mut self.graph, step.kind, &holds);
            if is_scalar {
                continue;
            }
            for &result in step.results.iter().filter(|result| last_writes[result] == pc) {
                if !self.job.liveness.is_live_after(self.job.index, result)
                    && !tested.contains(&result)
                {
                    continue;
                }
                let is_masked = step.kind == StepKind::Move { masked: true };
                let saves = self.saves(result, is_masked);
                if self.job.reads.contains(&result) {
                    late.extend(saves);
                } else {
                    let stays = true;
                    self.graph.effects.extend(saves.into_iter().map(|(to, value)| Effect::Save {
                        to,
                        value,
                        stays,
                    }));
                }
            }
        }
        self.graph.guard = None;
        self.graph.settle_doubts();
        self.graph.effects.append(&mut self.stores);
        self.graph.effects.extend((!tested.is_empty()).then(|| Effect::Outcome(holds.to_vec())));
        let stays = false;
        self.graph.effects.extend(late.into_iter().map(|(to, value)| Effect::Save {
            to,
            value,
            stays,
        }));
    }

    /// Where each vector of a register goes. None of them depends on a register any longer.
    fn saves(&mut self, register: PlanRegister, is_masked: bool) -> Vec<(Mem, Value)> {
        let (is_wide, mut saves) = (self.class(register) == Class::Wide, Vec::new());
        for part in self.parts() {
            let mut value = self.varying[&register][part];
            if is_masked {
                let (active, old) = (self.active(part), self.stored(register, part));
                value = self.graph.select_lanes(is_wide, active, value, old);
            }
            let place = self.place(register, part);
            saves.push((place, self.graph.detached(value.low)));
            saves.extend(is_wide.then(|| (place.plus(32), self.graph.detached(value.high))));
        }
        saves
    }

    fn scalar_step(&mut self, pc: u32) {
        let step = self.compiler.step(pc);
        if let StepKind::Pattern { .. } | StepKind::Jump { .. } = step.kind {
            return;
        }
        let operands: Vec<_> = step.operands.iter().map(|&it| self.uniform(it)).collect();
        let results: Vec<_> =
            step.results.iter().map(|_| self.compiler.temporaries.take(8)).collect();
        self.scalars.step(self.compiler, pc, &operands, &results, self.job.piece.steps.start);
        for (&register, &place) in step.results.iter().zip(&results) {
            let result = Uniform { place, constant: None };
            self.uniforms.insert(register, result);
            if let StepKind::Op(Op::Add, ty) | StepKind::Address(Op::Add, ty) = step.kind
                && let (Scalar::I32 | Scalar::U32, Some(constant)) = (ty, operands[1].constant)
            {
                let (root, earlier) = self.as_sum(operands[0]);
                self.sums.insert(result, (root, earlier.wrapping_add(constant as i32)));
            }
        }
    }

    fn as_sum(&self, value: Uniform) -> (Uniform, i32) {
        let zero = Uniform { place: Mem::at(crate::assembler::FILE, 0), constant: Some(0) };
        let known = value.constant.map(|bits| (zero, bits as i32));
        known.or(self.sums.get(&value).copied()).unwrap_or((value, 0))
    }

    /// Returns where the comparison of a branch holds.
    fn vector_step(&mut self, pc: u32) -> Masks {
        const SUPPORTED: &str = "the partition has found code";
        let (step, source) = (self.compiler.step(pc), self.compiler.source);
        if let (StepKind::Memory(memory), Treatment::Access(route)) =
            (step.kind, source.treatments[pc as usize])
        {
            self.access(pc, memory, route);
            return Masks::new();
        }
        let (mut results, mut outcomes) = (Parts::new(), Masks::new());
        for part in self.parts() {
            self.graph.part = part;
            let mut operands = |op: Op, ty: Scalar| {
                [0, 1, 2].map(|index| {
                    let index = if index < step.operands.len() { index } else { 0 };
                    self.lanes(step.operands[index], op.operand(ty, index).bytes() == 8, part)
                })
            };
            match step.kind {
                StepKind::Op(op, ty) | StepKind::Address(op, ty) => {
                    let checked = source.check_arithmetic && matches!(step.kind, StepKind::Op(..));
                    let operands = operands(op, ty);
                    results.push(self.graph.operate(op, ty, checked, operands).expect(SUPPORTED));
                }
                StepKind::Branch { test, ty, .. } => {
                    let [a, b, _] = operands(test, ty);
                    outcomes.push(self.graph.compare(test, ty, a, b).expect(SUPPORTED));
                }
                StepKind::CheckSubscript { index, length } => {
                    let value = self.lanes(step.operands[0], index.bytes() == 8, part);
                    self.check_subscript(index, length, value);
                }
                kind => {
                    let is_wide = self.class(step.results[0]) == Class::Wide;
                    let mut value = self.lanes(step.operands[0], is_wide, part);
                    if let (StepKind::Move { masked: true }, Some(guard)) =
                        (kind, &self.graph.guard)
                    {
                        let (mask, old) = (guard[part], self.lanes(step.results[0], is_wide, part));
                        value = self.graph.select_lanes(is_wide, mask, value, old);
                    }
                    results.push(value);
                }
            }
        }
        self.varying.extend(step.results.first().map(|&result| (result, results)));
        outcomes
    }

    fn check_subscript(&mut self, ty: Scalar, length: u64, index: Lanes) {
        let graph = &mut self.graph;
        let index = if ty.bytes() == 8 {
            let high = graph.high_words(index);
            graph.doubt_bits(high);
            graph.low_words(index)
        } else {
            graph.promote(ty, index.low)
        };
        let last = graph.splat(length as u32 - 1);
        let room = graph.subtract(Scalar::U32, last, index);
        let either_negative = graph.or(room, index);
        graph.doubt_signs(either_negative);
    }

    fn uniform(&self, register: PlanRegister) -> Uniform {
        self.uniforms.get(&register).copied().unwrap_or(self.compiler.uniform(register))
    }

    fn spread(&mut self, value: Uniform, is_wide: bool) -> Value {
        let ty = if is_wide { Scalar::U64 } else { Scalar::U32 };
        match value.constant {
            Some(bits) => self.graph.constant(ty, bits),
            None => self.graph.broadcast(ty.bytes(), value.place),
        }
    }

    /// A register's present value in one part.
    fn lanes(&mut self, register: PlanRegister, is_wide: bool, part: usize) -> Lanes {
        if self.class(register) == Class::Uniform {
            return Lanes::both(self.spread(self.uniform(register), is_wide));
        }
        let known = self.varying.get(&register).map(|parts| parts[part]);
        known.unwrap_or_else(|| self.stored(register, part))
    }

    fn place(&self, register: PlanRegister, part: usize) -> Mem {
        let size = if self.class(register) == Class::Wide { 8 } else { 4 };
        self.compiler.place(register).indexed(LANE, size).plus(part * PART * size as usize)
    }

    fn stored(&mut self, register: PlanRegister, part: usize) -> Lanes {
        let place = self.place(register, part);
        let low = self.graph.stored(place);
        let is_wide = self.class(register) == Class::Wide;
        Lanes { low, high: if is_wide { self.graph.stored(place.plus(32)) } else { low } }
    }

    /// The sign bit is set in the active lanes.
    fn active(&mut self, part: usize) -> Value {
        self.uses_mask = true;
        let mask = self.graph.broadcast(4, header!(mask));
        let counts = self.graph.words(|lane| (31 - part * PART - lane) as u32);
        self.graph.binary(iced_x86::Code::VEX_Vpsllvd_ymm_ymm_ymmm256, mask, counts)
    }

    fn emit_loop(&mut self) {
        let steps = &self.job.piece.steps;
        let branches = matches!(self.compiler.step(steps.end - 1).kind, StepKind::Branch { .. });
        let doubt = self.compiler.exit(Reason::Partial, steps.start);
        let (asm, is_halved) = (&mut self.compiler.asm, self.graph.parts() * PART < CHUNK);
        x86!(asm, Mov_r64_rm64, CURSOR, header!(chunks));
        if branches {
            x86!(asm, Lea_r64_m, NEXT_TAKEN, header!(taken));
            x86!(asm, Xor_r32_rm32, HOLDS, HOLDS);
            x86!(asm, Xor_r32_rm32, FAILS, FAILS);
        }
        let (next_chunk, upper_half) = (asm.here(), asm.label());
        x86!(asm, Mov_r32_rm32, low(LANE), Mem::at(CURSOR, std::mem::offset_of!(Chunk, lane)));
        x86!(asm, Mov_r32_rm32, MASK, Mem::at(CURSOR, std::mem::offset_of!(Chunk, mask)));
        if !self.groups.is_empty() {
            x86!(asm, VEX_Rorx_r32_rm32_imm8, low(CHUNK_INDEX), low(LANE), CHUNK.ilog2() as i32);
        }
        if self.groups.iter().any(|group| group.key.route.layout == Layout::PerChunk) {
            x86!(asm, Mov_r64_rm64, RAX, header!(copies));
            x86!(asm, Mov_r32_rm32, low(COPY), Mem::at(RAX, 0).indexed(CHUNK_INDEX, 4));
        }
        if branches {
            x86!(asm, Mov_r64_rm64, TAKEN, NEXT_TAKEN);
            x86!(asm, Add_rm64_imm8, NEXT_TAKEN, 4);
        }
        if is_halved {
            x86!(asm, Movzx_r32_rm16, EAX, Register::R8W);
            x86!(asm, Test_rm32_r32, EAX, EAX);
            asm.jump_if(Condition::Equal, upper_half);
        }
        let body = asm.here();
        if self.uses_mask {
            x86!(asm, Mov_rm32_r32, header!(mask), MASK);
        }
        if self.uses_lane {
            x86!(asm, Mov_rm32_r32, header!(lane), low(LANE));
        }
        vector::emit(&self.graph, asm, &mut self.compiler.temporaries, doubt);
        if is_halved {
            asm.bind(upper_half);
            if branches {
                x86!(asm, Add_rm64_imm8, TAKEN, 2);
            }
            x86!(asm, Add_rm32_imm8, low(LANE), CHUNK as i32 / 2);
            x86!(asm, Shr_rm32_imm8, MASK, CHUNK as i32 / 2);
            asm.jump_if(Condition::NotEqual, body);
        }
        x86!(asm, Add_rm64_imm8, CURSOR, size_of::<Chunk>() as i32);
        x86!(asm, Cmp_r64_rm64, CURSOR, header!(chunks_end));
        asm.jump_if(Condition::Below, next_chunk);
    }

    fn commit_uniforms(&mut self) {
        for step in
            self.job.piece.steps.clone().map(|pc| self.compiler.step(pc)).collect::<Vec<_>>()
        {
            for &result in &step.results {
                let place = self.compiler.place(result);
                if self.class(result) == Class::Pattern {
                    scalar::void_pattern(&mut self.compiler.asm, place);
                } else if let Some(value) = self.uniforms.remove(&result)
                    && self.job.liveness.is_live_after(self.job.index, result)
                {
                    x86!(self.compiler.asm, Mov_r64_rm64, RAX, value.place);
                    x86!(self.compiler.asm, Mov_rm64_r64, place, RAX);
                }
            }
        }
    }
}
