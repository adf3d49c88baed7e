//! Binds a plan's steps to lane loops, and its registers to places, for one batch width.

use std::sync::Arc;

use oclemu_arith::{Op, Scalar};
use oclemu_lanes::{
    AnalyzeLoop, Isa, Link, MoveLoop, OpLoop, Operands, Pattern, Place, TestLoop, Transfer,
};
use oclemu_plan::{Action, Class, Input, Memory, Plan, Register, Step, StepKind};

use crate::LaunchError;
use crate::batch::compact::Compactable;
use crate::batch::scalar;
use crate::checks::race;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Target {
    pub lanes: usize,
    pub check_arithmetic: bool,
}

pub struct Code {
    pub plan: Arc<Plan>,
    pub isa: Isa,
    /// One for each step.
    pub insts: Vec<Inst>,
    pub links: Vec<Link>,
    /// One for each register.
    pub places: Vec<Place>,
    /// Room for the pattern of an access that has none, and for the marks of a load.
    pub spare_pattern: Place,
    pub spare_marks: [Place; 2],
    pub spare_uniform: Place,
    /// Which of the plan's inputs must be filled for each batch.
    pub batch_inputs: Vec<usize>,
    /// The size of the register file.
    pub bytes: usize,
}

/// A step in the form that runs fastest. The rare ones run from the step itself.
pub enum Inst {
    /// Runs as its link, or else from the step.
    Scalar,
    Vector(OpLoop, Operands),
    VectorMove {
        run: MoveLoop,
        to: Place,
        from: Place,
    },
    Pattern {
        run: AnalyzeLoop,
        index: Place,
        unit: u32,
        to: Place,
    },
    /// Runs as its link if it can.
    ScalarMemory(Box<MemoryInst>),
    Memory(Box<MemoryInst>),
    Repeat {
        target: u32,
        cost: u32,
        compactable: Option<Box<Compactable>>,
    },
    VectorBranch {
        test: TestLoop,
        operands: Operands,
        then: u32,
        otherwise: u32,
    },
    Rare,
}

pub struct MemoryInst {
    pub memory: Memory,
    pub base: Place,
    pub index: Place,
    pub addend: Place,
    pub pattern: Option<Place>,
    /// What is loaded or stored.
    pub values: smallvec::SmallVec<[Place; 4]>,
    pub analyze: AnalyzeLoop,
    pub transfer: Transfer,
    /// Tests the marks of one value.
    pub is_nonzero: TestLoop,
    /// The bytes of one value, and of all.
    pub size: u32,
    pub bytes: u32,
    /// The bits that an aligned offset lacks.
    pub misalignment: i64,
    /// False if the race check need not see it.
    pub may_race: bool,
    index_mask: i64,
    index_shift: u32,
}

impl MemoryInst {
    /// The value of an index's bits.
    #[inline(always)]
    pub fn extend(&self, bits: u64) -> i64 {
        ((bits << self.index_shift) as i64 >> self.index_shift) & self.index_mask
    }
}

/// The steps that a batch may run before its worker looks up, and what polling an atomic counts as.
pub const FUEL: u32 = 1 << 16;
const POLLING_COST: u32 = FUEL / 8;

/// The most bytes of registers that a batch may have.
const MAX_FILE_BYTES: usize = 1 << 30;

impl Code {
    pub fn link(plan: Arc<Plan>, target: Target) -> Result<Self, LaunchError> {
        let isa = Isa::chosen().map_err(LaunchError::Invalid)?;
        // The first slot is always zero, and stands in for absent operands.
        let uniforms = plan.registers.iter().filter(|&&class| class == Class::Uniform).count() + 2;
        let (mut next_uniform, mut bytes) = (0, (8 * uniforms).next_multiple_of(64));
        let mut place = |class| {
            // A cache line of padding keeps registers from sharing cache sets.
            let size = 64
                + match class {
                    Class::Uniform => {
                        next_uniform += 8;
                        return Place::uniform(next_uniform);
                    }
                    Class::Narrow => 4 * target.lanes,
                    Class::Wide => 8 * target.lanes,
                    Class::Pattern => Pattern::size(target.lanes),
                };
            bytes += size;
            Place::varying((bytes - size) as u32, class == Class::Wide)
        };
        let places = plan.registers.iter().map(|&class| place(class)).collect();
        let (spare_pattern, spare_marks) =
            (place(Class::Pattern), [place(Class::Narrow), place(Class::Wide)]);
        let spare_uniform = place(Class::Uniform);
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
        let mut code = Self {
            plan,
            isa,
            batch_inputs,
            insts: Vec::new(),
            links: Vec::new(),
            places,
            spare_pattern,
            spare_marks,
            spare_uniform,
            bytes,
        };
        let bound = code
            .plan
            .steps
            .iter()
            .zip(0..)
            .map(|(step, pc)| code.bind(step, pc, target).unwrap_or((Inst::Rare, Link::end())));
        (code.insts, code.links) = bound.unzip();
        for (inst, is_safe) in code.insts.iter_mut().zip(race::safe_steps(&code.plan)) {
            if let Inst::Memory(inst) | Inst::ScalarMemory(inst) = inst {
                inst.may_race = !is_safe;
            }
        }
        Ok(code)
    }

    pub fn place(&self, register: Register) -> Place {
        self.places[register.index()]
    }

    pub fn pattern(&self, register: Register) -> Option<Place> {
        (self.plan.registers[register.index()] == Class::Pattern).then(|| self.place(register))
    }

    fn bind(&self, step: &Step, pc: u32, target: Target) -> Option<(Inst, Link)> {
        let operands = Operands {
            result: step.results.first().map(|&register| self.place(register)).unwrap_or_default(),
            sources: std::array::from_fn(|index| {
                step.operands.get(index).map(|&register| self.place(register)).unwrap_or_default()
            }),
        };
        let (to, from) = (operands.result, operands.sources[0]);
        let is_uniform = step
            .operands
            .iter()
            .chain(&step.results)
            .all(|&register| self.place(register).is_uniform());
        let scalar = |run, targets: [u32; 2]| {
            Some((
                Inst::Scalar,
                Link {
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
            StepKind::Move { .. } if is_uniform => return scalar(scalar::copy, [pc; 2]),
            StepKind::Statement(_) => return scalar(scalar::jump, [pc + 1; 2]),
            StepKind::Count(_) => {
                let link = Link { run: scalar::count, operands, constants: [pc.into(), 0] };
                return Some((Inst::Scalar, link));
            }
            StepKind::Jump { target } => return scalar(scalar::jump, [target; 2]),
            StepKind::Branch { test, ty, then, otherwise } if is_uniform => {
                return scalar(oclemu_lanes::scalar_branch(self.isa, test, ty)?, [then, otherwise]);
            }
            StepKind::Memory(memory) => {
                let inst = self.bind_memory(step, memory);
                if let Some(run) =
                    scalar::access(&memory, self.plan.counts()).filter(|_| is_uniform)
                {
                    let link = Link {
                        run,
                        operands: Operands { result: inst.values[0], ..operands },
                        constants: [memory.scale, memory.displacement],
                    };
                    return Some((Inst::ScalarMemory(inst), link));
                }
                Inst::Memory(inst)
            }
            StepKind::Op(op, ty) | StepKind::Address(op, ty) => {
                Inst::Vector(oclemu_lanes::op_loop(self.isa, op, ty, checked)?, operands)
            }
            StepKind::Move { masked } => Inst::VectorMove {
                run: oclemu_lanes::move_loop(self.isa, to.is_wide(), masked),
                to,
                from,
            },
            StepKind::Pattern { index, unit } => Inst::Pattern {
                run: oclemu_lanes::analyze_loop(self.isa, index),
                index: from,
                unit,
                to,
            },
            StepKind::Repeat { target, may_spin } => Inst::Repeat {
                target,
                cost: if may_spin { POLLING_COST } else { pc + 1 - target },
                compactable: Compactable::of(self, target, pc),
            },
            StepKind::Branch { test, ty, then, otherwise } => Inst::VectorBranch {
                test: oclemu_lanes::test_loop(self.isa, test, ty)?,
                operands,
                then,
                otherwise,
            },
            _ => return None,
        };
        Some((inst, Link::end()))
    }

    fn bind_memory(&self, step: &Step, memory: Memory) -> Box<MemoryInst> {
        let values = if memory.action == Action::Load {
            &step.results[..]
        } else {
            &step.operands[Memory::FIRST_VALUE..]
        };
        let size = memory.access.ty.bytes();
        Box::new(MemoryInst {
            memory,
            base: self.place(step.operands[0]),
            index: self.place(step.operands[1]),
            addend: self.place(step.operands[2]),
            pattern: self.pattern(step.operands[Memory::PATTERN]),
            values: values.iter().map(|&register| self.place(register)).collect(),
            analyze: oclemu_lanes::analyze_loop(self.isa, memory.index),
            transfer: oclemu_lanes::transfer_loops(self.isa, size),
            is_nonzero: oclemu_lanes::test_loop(
                self.isa,
                Op::Ne,
                Scalar::integer(size.max(4), false),
            )
            .expect("integers have vector comparisons"),
            size,
            bytes: memory.bytes(),
            misalignment: i64::from(memory.access.align.max(1)) - 1,
            may_race: true,
            index_mask: if memory.index == Scalar::U32 { u32::MAX.into() } else { -1 },
            index_shift: 64 - 8 * memory.index.bytes(),
        })
    }
}
