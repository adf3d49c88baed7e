//! Lays the segments out, and compiles the ways into, between and out of them.

use iced_x86::Register::{EAX, ECX, R12, R13, R14, RCX, RDI, RDX, RSI};
use oclemu_plan::{Input, Liveness, Register, Step, StepKind};

use crate::assembler::{Assembler, CONSTANTS, Condition, FILE, FRAME, Label, Mem, low, x86};
use crate::frame::{Temporaries, WindowPlace, header};
use crate::fused::{self, Job};
use crate::partition::{Partition, Piece, Role};
use crate::program::NONE;
use crate::scalar::{Scalars, Uniform};
use crate::{Region, Segment, Source, Treatment};

/// Why the code returns. The step is in the bits above.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    Step,
    Jump,
    Split,
    Partial,
}

impl Reason {
    #[inline(always)]
    pub fn decode(code: u32) -> (Self, u32) {
        ([Self::Step, Self::Jump, Self::Split, Self::Partial][code as usize % 4], code / 4)
    }
}

const SAVED: [iced_x86::Register; 6] = [FILE, FRAME, R12, R13, R14, CONSTANTS];

pub struct Compiler<'a> {
    pub source: Source<'a>,
    pub asm: Assembler,
    pub temporaries: Temporaries,
    pub windows: Vec<u32>,
    pub roles: Vec<Role>,
    pub has_pattern: Vec<bool>,
    pub merged: Vec<u8>,
    is_conditional: Vec<bool>,
    pieces: Vec<Piece>,
    /// The value of each register that is a constant.
    constants: Vec<Option<u64>>,
    /// One for each step, of which those that start a piece are bound.
    labels: Vec<Label>,
    exits: rustc_hash::FxHashMap<(Reason, u32), Label>,
    leave: Label,
}

impl<'a> Compiler<'a> {
    pub fn new(source: Source<'a>) -> Self {
        let Partition { pieces, roles, has_pattern, is_conditional, merged } =
            Partition::of(source);
        let (plan, mut asm, mut count) = (source.plan, Assembler::new(), 0);
        let window = |(step, &role): (&Step, &Role)| {
            let has_one = role != Role::Interpreted && matches!(step.kind, StepKind::Memory(_));
            count += u32::from(has_one);
            if has_one { count - 1 } else { NONE }
        };
        let windows = plan.steps.iter().zip(&roles).map(window).collect();
        let mut constants = vec![None; plan.registers.len()];
        for &(register, input) in &plan.inputs {
            if let Input::Const(bits) = input {
                constants[register.index()] = Some(bits);
            }
        }
        Self {
            source,
            temporaries: Temporaries::after_windows(count),
            windows,
            roles,
            has_pattern,
            is_conditional,
            merged,
            pieces,
            constants,
            labels: plan.steps.iter().map(|_| asm.label()).collect(),
            exits: Default::default(),
            leave: asm.label(),
            asm,
        }
    }

    pub fn compile(&mut self) -> Vec<Segment> {
        self.enter_and_leave();
        let (plan, pieces) = (self.source.plan, std::mem::take(&mut self.pieces));
        let blocks: Vec<_> = pieces.iter().map(|piece| piece.steps.clone()).collect();
        let liveness = Liveness::of(plan, &blocks, &self.is_conditional);
        let (mut segments, mut fallbacks) = (Vec::new(), Vec::new());
        for (index, piece) in pieces.iter().enumerate() {
            let (start, label) = (piece.steps.start, self.labels[piece.steps.start as usize]);
            self.asm.bind(label);
            if piece.role == Role::Interpreted {
                self.leave_now(Reason::Step, start);
                continue;
            }
            let reads = Liveness::reads(plan, &piece.steps, &self.is_conditional);
            if piece.role == Role::Scalar {
                self.scalar_segment(piece);
            } else {
                let steps = || piece.steps.clone().map(|pc| pc as usize);
                let has_patterns = steps().any(|pc| self.has_pattern[pc]);
                let has_local_marks = steps().any(|pc| {
                    matches!(self.source.treatments[pc], Treatment::Access(route) if route.has_marks && route.memory == Region::Local)
                        && self.roles[pc] == Role::Vector
                });
                let [fallback, with_marks] =
                    [has_patterns, has_local_marks].map(|has| has.then(|| self.asm.label()));
                let job =
                    Job { piece, index, liveness: &liveness, reads: &reads, fallback, with_marks };
                fused::compile(self, &job);
                self.go_on_after_fused(piece, Some(piece.steps.end));
                fallbacks.extend(with_marks.map(|label| (label, index, segments.len(), fallback)));
                fallbacks.extend(fallback.map(|label| (label, index, segments.len(), None)));
            }
            let position = self.asm.position(label);
            segments.push(Segment { steps: piece.steps.clone(), reads, position });
        }
        for (label, index, segment, fallback) in fallbacks {
            let (piece, reads) = (&pieces[index], &segments[segment].reads);
            self.asm.bind(label);
            fused::compile(
                self,
                &Job { piece, index, liveness: &liveness, reads, fallback, with_marks: None },
            );
            self.go_on_after_fused(piece, None);
        }
        for ((reason, pc), label) in std::mem::take(&mut self.exits) {
            self.asm.bind(label);
            self.leave_now(reason, pc);
        }
        segments
    }

    /// The function that [`Program`](crate::Program) calls, which is the first in the code.
    fn enter_and_leave(&mut self) {
        SAVED.iter().for_each(|&register| x86!(self.asm, Push_r64, register));
        for (to, from) in [(FILE, RDI), (FRAME, RSI), (CONSTANTS, RDX)] {
            x86!(self.asm, Mov_r64_rm64, to, from);
        }
        x86!(self.asm, Jmp_rm64, RCX);
        self.asm.bind(self.leave);
        x86!(self.asm, VEX_Vzeroupper);
        SAVED.iter().rev().for_each(|&register| x86!(self.asm, Pop_r64, register));
        x86!(self.asm, Retnq);
    }

    fn leave_now(&mut self, reason: Reason, pc: u32) {
        if reason == Reason::Partial {
            x86!(self.asm, Mov_rm32_r32, header!(lane), low(fused::LANE));
        }
        x86!(self.asm, Mov_r32_imm32, EAX, (4 * pc + reason as u32) as i32);
        self.asm.jump(self.leave);
    }

    pub fn exit(&mut self, reason: Reason, pc: u32) -> Label {
        *self.exits.entry((reason, pc)).or_insert_with(|| self.asm.label())
    }

    pub fn step(&self, pc: u32) -> &'a Step {
        &self.source.plan.steps[pc as usize]
    }

    pub fn window(&self, pc: u32) -> WindowPlace {
        WindowPlace::new(self.windows[pc as usize])
    }

    /// Where a register starts in the file.
    pub fn place(&self, register: Register) -> Mem {
        Mem::at(FILE, self.source.regs[register.index()].offset())
    }

    pub fn uniform(&self, register: Register) -> Uniform {
        Uniform { place: self.place(register), constant: self.constants[register.index()] }
    }

    /// Each step stores its result at once, so any of them can be left to the interpreter.
    fn scalar_segment(&mut self, piece: &Piece) {
        let mut scalars = Scalars::default();
        for pc in piece.steps.clone() {
            let step = self.step(pc);
            let operands: Vec<_> = step.operands.iter().map(|&it| self.uniform(it)).collect();
            if step.kind.is_jump() {
                return self.scalar_control(&mut scalars, pc, &operands);
            }
            let results: Vec<_> = step.results.iter().map(|&it| self.place(it)).collect();
            scalars.step(self, pc, &operands, &results, pc);
        }
        self.go_to(piece.steps.end, Some(piece.steps.end));
    }

    fn scalar_control(&mut self, scalars: &mut Scalars, pc: u32, operands: &[Uniform]) {
        let next = Some(pc + 1);
        match (self.step(pc).kind, self.source.treatments[pc as usize]) {
            (StepKind::Jump { target }, _) => self.go_to(target, next),
            (StepKind::Repeat { target, .. }, Treatment::Repeat { cost, period }) => {
                let exit = self.exit(Reason::Step, pc);
                x86!(self.asm, Cmp_rm32_imm32, header!(floor), target as i32);
                self.asm.jump_if(Condition::Above, exit);
                x86!(self.asm, Mov_r32_rm32, EAX, header!(fuel));
                x86!(self.asm, Sub_rm32_imm32, EAX, cost as i32);
                self.asm.jump_if(Condition::BelowOrEqual, exit);
                if let Some(period) = period {
                    x86!(self.asm, Mov_r32_rm32, ECX, header!(iterations));
                    x86!(self.asm, Inc_rm32, ECX);
                    x86!(self.asm, Cmp_rm32_imm32, ECX, period as i32);
                    self.asm.jump_if(Condition::AboveOrEqual, exit);
                    x86!(self.asm, Mov_rm32_r32, header!(iterations), ECX);
                }
                x86!(self.asm, Mov_rm32_r32, header!(fuel), EAX);
                self.go_to(target, next);
            }
            (StepKind::Branch { test, ty, then, otherwise }, _) => {
                let holds = scalars.compare(&mut self.asm, test, ty, [operands[0], operands[1]]);
                self.fork(holds.expect("the partition has found code"), [then, otherwise], next);
            }
            _ => unreachable!("the partition leaves other control to the interpreter"),
        }
    }

    fn go_on_after_fused(&mut self, piece: &Piece, next: Option<u32>) {
        let last = piece.steps.end - 1;
        let (then, otherwise) = match self.step(last).kind {
            StepKind::Branch { then, otherwise, .. } => (then, otherwise),
            StepKind::Jump { target } => return self.go_to(target, next),
            _ => return self.go_to(piece.steps.end, next),
        };
        let (split, agreed) = (self.exit(Reason::Split, last), self.asm.label());
        x86!(self.asm, Test_rm32_r32, fused::HOLDS, fused::HOLDS);
        self.asm.jump_if(Condition::Equal, agreed);
        x86!(self.asm, Test_rm32_r32, fused::FAILS, fused::FAILS);
        self.asm.jump_if(Condition::NotEqual, split);
        x86!(self.asm, Test_rm32_r32, fused::HOLDS, fused::HOLDS);
        self.asm.bind(agreed);
        self.fork(Condition::NotEqual, [then, otherwise], next);
    }

    /// Goes to the first target if the condition holds.
    fn fork(&mut self, condition: Condition, [then, otherwise]: [u32; 2], next: Option<u32>) {
        let (second, is_then_next) = (self.asm.label(), next == Some(then));
        if is_then_next {
            self.asm.jump_if(condition, second);
        } else {
            self.asm.jump_unless(condition, second);
        }
        self.go_to(if is_then_next { otherwise } else { then }, None);
        self.asm.bind(second);
        self.go_to(if is_then_next { then } else { otherwise }, next);
    }

    /// `next` is the step whose code follows.
    fn go_to(&mut self, target: u32, next: Option<u32>) {
        x86!(self.asm, Cmp_rm32_imm32, header!(limit), target as i32);
        if next == Some(target) {
            let exit = self.exit(Reason::Jump, target);
            self.asm.jump_if(Condition::BelowOrEqual, exit);
        } else {
            self.asm.jump_if(Condition::Above, self.labels[target as usize]);
            self.leave_now(Reason::Jump, target);
        }
    }
}
