//! Binds a plan's steps to lane loops, and its registers to offsets in a file, for one batch width.

#![forbid(unsafe_code)]

use std::sync::{Arc, OnceLock};

use oclemu_arith::{Op, Scalar};
use oclemu_lanes::{Isa, Operands, Pattern, QuadTransfer, Reg, ThreadedOp, Transfer};
use oclemu_plan::{Action, Class, Input, Memory, Plan, Register, Step, StepKind};
use rustc_hash::FxHashSet;

use crate::batch::compact::Compactable;
use crate::batch::uniform;
use crate::checks::tally::Place;
use crate::checks::{Checkers, race};
use crate::compiled::Compilations;
use crate::machine::{Analysis, FUEL, RegisterFile, Shadows, VectorMove, VectorOp, VectorTest};
use crate::{Checks, LaunchError, Touch};

/// All that code depends on, beside its plan.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Target {
    pub lanes: usize,
    pub checks: Checks,
    pub check_arithmetic: bool,
}

pub struct Code {
    pub plan: Arc<Plan>,
    pub isa: Isa,
    /// One for each step, as are the next three.
    pub insts: Vec<Inst>,
    pub threaded: Vec<ThreadedOp>,
    /// The summary of the registers that it uses, as in [`Shadows`].
    pub summaries: Vec<u64>,
    /// False if the race check need not see it.
    pub may_race: Vec<bool>,
    /// One for each register.
    pub regs: Vec<Reg>,
    lasting_patterns: FxHashSet<Register>,
    /// Room for the pattern of an access that has none, and for the marks of a load.
    spare_pattern: Reg,
    spare_marks: [Reg; 2],
    pub spare_uniform: Reg,
    /// Which of the plan's inputs must be filled for each batch.
    pub batch_inputs: Vec<usize>,
    pub has_loops: bool,
    /// The size of the register file.
    pub bytes: usize,
    pub check_arithmetic: bool,
    pub compilations: Compilations,
    /// For each site, where a finding names it, once that has been asked.
    pub places: OnceLock<Box<[OnceLock<Place>]>>,
}

/// A step in the form that runs fastest. The rare ones run from the step itself.
pub enum Inst {
    /// Runs as its threaded op, or else from the step.
    Uniform,
    Vector(VectorOp),
    VectorMove(VectorMove),
    Pattern(Analysis),
    /// Runs as its threaded op if it can.
    UniformMemory(Box<MemoryInst>),
    Memory(Box<MemoryInst>),
    Repeat {
        target: u32,
        cost: u32,
        compactable: Option<Box<Compactable>>,
    },
    VectorBranch {
        test: VectorTest,
        then: u32,
        otherwise: u32,
    },
    Rare,
    /// A step that some checker looks at.
    Inspected(Box<Inst>),
}

pub struct MemoryInst {
    pub memory: Memory,
    pub base: Reg,
    pub index: Reg,
    pub addend: Reg,
    pub pattern: Option<Reg>,
    /// What is loaded or stored.
    pub values: smallvec::SmallVec<[Reg; 4]>,
    /// Works out the index's pattern into a spare register.
    pub analysis: Analysis,
    pub transfer: Transfer,
    /// For 32-bit values that come in fours, and are not loaded into uniform registers.
    pub quads: Option<QuadTransfer>,
    /// Tests whether the marks of one value, in a spare register, are not zero.
    pub marks_test: VectorTest,
    pub spare_uniform: Reg,
    /// The bytes of one value, and of all.
    pub size: u32,
    pub bytes: u32,
    /// The bits that an aligned offset lacks.
    pub misalignment: i64,
    pub may_race: bool,
    /// Whether its pattern is worked out once for all batches.
    pub has_lasting_pattern: bool,
    pub is_inspected: bool,
    index_mask: i64,
    index_shift: u32,
}

impl MemoryInst {
    /// A lane's index plus the addend.
    #[inline(always)]
    pub fn index_in(&self, registers: &RegisterFile, lane: usize) -> i64 {
        let bits = registers.get(self.index, lane).wrapping_add(registers.get(self.addend, lane));
        ((bits << self.index_shift) as i64 >> self.index_shift) & self.index_mask
    }

    #[inline(always)]
    pub fn address(&self, base: u64, index: i64) -> u64 {
        let Memory { scale, displacement, .. } = self.memory;
        base.wrapping_add_signed(index.wrapping_mul(scale).wrapping_add(displacement))
    }

    pub fn touch(&self) -> Touch {
        self.memory.action.into()
    }
}

/// The fuel that one iteration of a loop takes if it polls an atomic.
const POLLING_COST: u32 = FUEL / 8;

/// The most bytes of registers that a batch may have.
const MAX_FILE_BYTES: usize = 1 << 30;

impl Code {
    pub fn link(plan: Arc<Plan>, target: Target) -> Result<Self, LaunchError> {
        let isa = Isa::chosen().map_err(LaunchError::Invalid)?;
        // The first slot is always zero, and stands in for absent operands.
        let uniforms = plan.registers.iter().filter(|&&class| class == Class::Uniform).count() + 2;
        let (mut next_uniform, mut bytes) = (0, (8 * uniforms).next_multiple_of(64));
        let mut reg = |class| {
            // A cache line of padding keeps registers from sharing cache sets.
            let size = 64
                + match class {
                    Class::Uniform => {
                        next_uniform += 8;
                        return Reg::uniform(next_uniform);
                    }
                    Class::Narrow => 4 * target.lanes,
                    Class::Wide => 8 * target.lanes,
                    Class::Pattern => Pattern::size(target.lanes),
                };
            bytes += size;
            Reg::varying((bytes - size) as u32, class == Class::Wide)
        };
        let regs = plan.registers.iter().map(|&class| reg(class)).collect();
        let (spare_pattern, spare_marks) =
            (reg(Class::Pattern), [reg(Class::Narrow), reg(Class::Wide)]);
        let spare_uniform = reg(Class::Uniform);
        if bytes > MAX_FILE_BYTES {
            return Err(LaunchError::Limit(format!(
                "the variables of one work-group need {bytes} bytes, and the limit is {MAX_FILE_BYTES}"
            )));
        }
        let batch_inputs = (0..plan.inputs.len())
            .filter(|&index| {
                matches!(
                    plan.inputs[index].1,
                    Input::Query(..) | Input::Origin(_) | Input::Column | Input::Unset(_)
                )
            })
            .collect();
        let summary = |step: &Step| {
            let registers = step.operands.iter().chain(&step.results);
            registers.fold(0, |bits, &register| bits | Shadows::summary_bit(register))
        };
        let patterns = |steps: &[Step]| -> FxHashSet<_> {
            let makers = steps.iter().filter(|step| matches!(step.kind, StepKind::Pattern { .. }));
            makers.map(|step| step.results[0]).collect()
        };
        let (prologue, body) = plan.steps.split_at(plan.body as usize);
        let mut code = Self {
            lasting_patterns: &patterns(prologue) - &patterns(body),
            has_loops: plan.steps.iter().any(|step| matches!(step.kind, StepKind::Repeat { .. })),
            summaries: plan.steps.iter().map(summary).collect(),
            may_race: race::safe_steps(&plan).into_iter().map(|is_safe| !is_safe).collect(),
            plan,
            isa,
            batch_inputs,
            insts: Vec::new(),
            threaded: Vec::new(),
            regs,
            spare_pattern,
            spare_marks,
            spare_uniform,
            bytes,
            check_arithmetic: target.check_arithmetic,
            compilations: Compilations::default(),
            places: OnceLock::new(),
        };
        let bound = code.plan.steps.iter().zip(0..).map(|(step, pc)| {
            let bound = code.bind(step, pc, target).unwrap_or((Inst::Rare, ThreadedOp::end()));
            if code.is_inspected(step, target) {
                (Inst::Inspected(Box::new(bound.0)), ThreadedOp::end())
            } else {
                bound
            }
        });
        (code.insts, code.threaded) = bound.unzip();
        Ok(code)
    }

    pub fn is_inspected(&self, step: &Step, target: Target) -> bool {
        Checkers::inspect(target.checks, &self.plan, step)
    }

    pub fn reg(&self, register: Register) -> Reg {
        self.regs[register.index()]
    }

    pub fn pattern(&self, register: Register) -> Option<Reg> {
        (self.plan.registers[register.index()] == Class::Pattern).then(|| self.reg(register))
    }

    fn bind(&self, step: &Step, pc: u32, target: Target) -> Option<(Inst, ThreadedOp)> {
        let operands = Operands {
            result: step.results.first().map(|&register| self.reg(register)).unwrap_or_default(),
            sources: std::array::from_fn(|index| {
                step.operands.get(index).map(|&register| self.reg(register)).unwrap_or_default()
            }),
        };
        let (to, from) = (operands.result, operands.sources[0]);
        let is_uniform = step
            .operands
            .iter()
            .chain(&step.results)
            .all(|&register| self.reg(register).is_uniform());
        let scalar = |run, targets: [u32; 2]| {
            Some((
                Inst::Uniform,
                ThreadedOp {
                    run,
                    operands,
                    constants: targets.map(|target| i64::from(target) - i64::from(pc)),
                },
            ))
        };
        let checked = target.check_arithmetic && matches!(step.kind, StepKind::Op(..));
        let inst = match step.kind {
            StepKind::Op(op, ty) | StepKind::Address(op, ty) if is_uniform => {
                return scalar(oclemu_lanes::scalar_op(self.isa, op, ty, checked)?, [pc; 2]);
            }
            StepKind::Move { .. } if is_uniform => return scalar(uniform::copy, [pc; 2]),
            StepKind::Statement(_) => return scalar(uniform::jump, [pc + 1; 2]),
            StepKind::Count(_) => {
                let op = ThreadedOp { run: uniform::count, operands, constants: [pc.into(), 0] };
                return Some((Inst::Uniform, op));
            }
            StepKind::Jump { target } => return scalar(uniform::jump, [target; 2]),
            StepKind::Branch { test, ty, then, otherwise } if is_uniform => {
                return scalar(oclemu_lanes::scalar_branch(self.isa, test, ty)?, [then, otherwise]);
            }
            StepKind::Memory(memory) => {
                let inst = self.bind_memory(step, pc, memory, target);
                if let Some(run) =
                    uniform::access(&memory, self.plan.counts()).filter(|_| is_uniform)
                {
                    let op = ThreadedOp {
                        run,
                        operands: Operands { result: inst.values[0], ..operands },
                        constants: [memory.scale, memory.displacement],
                    };
                    return Some((Inst::UniformMemory(inst), op));
                }
                Inst::Memory(inst)
            }
            StepKind::Op(op, ty) | StepKind::Address(op, ty) => Inst::Vector(VectorOp {
                run: oclemu_lanes::op_loop(self.isa, op, ty, checked)?,
                operands,
            }),
            StepKind::Move { masked } => Inst::VectorMove(VectorMove {
                run: oclemu_lanes::move_loop(self.isa, to.is_wide(), masked),
                to,
                from,
            }),
            StepKind::Pattern { index, unit } => Inst::Pattern(Analysis {
                run: oclemu_lanes::analyze_loop(self.isa, index),
                index: from,
                unit,
                to,
            }),
            StepKind::Repeat { target: start, may_spin } => Inst::Repeat {
                target: start,
                cost: if may_spin { POLLING_COST } else { pc + 1 - start },
                compactable: Compactable::of(self, start, pc, target),
            },
            StepKind::Branch { test, ty, then, otherwise } => Inst::VectorBranch {
                test: VectorTest { run: oclemu_lanes::test_loop(self.isa, test, ty)?, operands },
                then,
                otherwise,
            },
            _ => return None,
        };
        Some((inst, ThreadedOp::end()))
    }

    fn bind_memory(&self, step: &Step, pc: u32, memory: Memory, target: Target) -> Box<MemoryInst> {
        let values = if memory.action == Action::Load {
            &step.results[..]
        } else {
            &step.operands[Memory::FIRST_VALUE..]
        };
        let size = memory.access.ty.bytes();
        let is_nonzero =
            oclemu_lanes::test_loop(self.isa, Op::Ne, Scalar::integer(size.max(4), false));
        let marks = [self.spare_marks[usize::from(size == 8)], Reg::default(), Reg::default()];
        Box::new(MemoryInst {
            memory,
            base: self.reg(step.operands[0]),
            index: self.reg(step.operands[1]),
            addend: self.reg(step.operands[2]),
            pattern: self.pattern(step.operands[Memory::PATTERN]),
            values: values.iter().map(|&register| self.reg(register)).collect(),
            analysis: Analysis {
                run: oclemu_lanes::analyze_loop(self.isa, memory.index),
                index: self.reg(step.operands[1]),
                unit: memory.unit(),
                to: self.spare_pattern,
            },
            transfer: oclemu_lanes::transfer_loops(self.isa, size),
            marks_test: VectorTest {
                run: is_nonzero.expect("integers have vector comparisons"),
                operands: Operands { sources: marks, ..Operands::default() },
            },
            spare_uniform: self.spare_uniform,
            quads: (size == 4
                && values.len() % 4 == 0
                && !step.results.iter().any(|&it| self.reg(it).is_uniform()))
            .then(|| oclemu_lanes::quad_loops(self.isa)),
            size,
            bytes: memory.bytes(),
            misalignment: i64::from(memory.access.align.max(1)) - 1,
            may_race: self.may_race[pc as usize],
            has_lasting_pattern: pc >= self.plan.body
                && self.lasting_patterns.contains(&step.operands[Memory::PATTERN]),
            is_inspected: self.is_inspected(step, target),
            index_mask: if memory.index == Scalar::U32 { u32::MAX.into() } else { -1 },
            index_shift: 64 - 8 * memory.index.bytes(),
        })
    }
}
