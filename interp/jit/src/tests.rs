//! Compares the code of every operation with its definition in `oclemu_arith`.

use oclemu_arith::{Conversion, Op, Rounding, Rule, Scalar, evaluate};
use oclemu_lanes::{CHUNK, Chunk, MAX_CHUNKS, Reg};
use oclemu_plan::{Class, Input, PlanParts, Register, SiteId, Step, StepKind};

use crate::{Entry, Exit, Program, Source, Treatment, is_available};

const TYPES: [Scalar; 11] = {
    use Scalar::*;
    [Bool, I8, U8, I16, U16, I32, U32, I64, U64, F32, F64]
};

/// The words of the file that each register takes.
const WORDS: usize = CHUNK;

fn operations(ty: Scalar) -> Vec<Op> {
    use Op::*;
    let mut all = vec![Eq, Ne, Lt, Le, Select];
    match ty {
        Scalar::Bool => all.extend([And, Or, Xor, Not]),
        Scalar::F32 | Scalar::F64 => {
            all.extend([Add, Sub, Mul, Div, Neg, MulAdd, Fma, Min, Max, Abs, Copysign, Sqrt]);
            all.extend([Rsqrt, Floor, Ceil, Trunc, Rint, Round]);
            all.extend([Rule::Bounds, Rule::Edges, Rule::Finite].map(Check));
        }
        _ => {
            all.extend([Add, Sub, Mul, Div, Rem, Neg, And, Or, Xor, Not, Shl, Shr, MulAdd, Min]);
            all.extend([Max, Abs, AbsDiff, MulHi, Clz, Ctz, Popcount, Rotate]);
        }
    }
    match ty {
        Scalar::F32 => all.extend([Rule::Magnitude, Rule::NotNegative].map(Check)),
        Scalar::I32 | Scalar::U32 => all.extend([Rule::Product24, Rule::Bounds].map(Check)),
        _ => {}
    }
    for to in TYPES {
        all.push(Op::cast(to));
        if ty != Scalar::Bool && to != Scalar::Bool && !to.is_float() {
            let roundings =
                [Rounding::TowardZero, Rounding::NearestEven, Rounding::Up, Rounding::Down];
            for rounding in roundings.into_iter().take(if ty.is_float() { 4 } else { 1 }) {
                all.extend(
                    [false, true].map(|saturate| Convert(Conversion { to, saturate, rounding })),
                );
            }
        }
    }
    all
}

/// Mostly near a power of two, where operations change their behaviour.
fn operand(rng: &mut fastrand::Rng, ty: Scalar) -> u64 {
    let (power, sign) = (rng.u32(..=64), if rng.bool() { 1 } else { -1 });
    let whole = ((1i128 << power) + rng.i128(-2..=2)) * sign;
    let real = match rng.u8(..8) {
        0 => [0.0, f64::NAN, f64::INFINITY, 0.5, 0.499_999_98][rng.usize(..5)] * sign as f64,
        1..4 => f64::from(rng.i32(-1200..1200)) / 4.0,
        _ => whole as f64 + rng.f64() - 0.5,
    };
    ty.mask()
        & match ty {
            Scalar::Bool => rng.u64(..2),
            _ if rng.u8(..6) == 0 => rng.u64(..),
            Scalar::F32 => (real as f32).to_bits().into(),
            Scalar::F64 => real.to_bits(),
            _ if rng.bool() => rng.i64(-9..40) as u64,
            _ => whole as u64,
        }
}

fn is_nan(ty: Scalar, bits: u64) -> bool {
    match ty {
        Scalar::F32 => f32::from_bits(bits as u32).is_nan(),
        Scalar::F64 => f64::from_bits(bits).is_nan(),
        _ => false,
    }
}

/// One operation on registers 0 to 2, whose result a step of the interpreter reads from register 3.
struct Case {
    op: Op,
    ty: Scalar,
    checked: bool,
    regs: Vec<Reg>,
    second: Option<u64>,
    program: Program,
}

impl Case {
    fn new(op: Op, ty: Scalar, checked: bool, is_uniform: bool, second: Option<u64>) -> Self {
        let class =
            |index: usize| match if index == 3 { op.result(ty) } else { op.operand(ty, index) } {
                _ if is_uniform || index == 1 && second.is_some() => Class::Uniform,
                ty if ty.bytes() == 8 => Class::Wide,
                _ => Class::Narrow,
            };
        let step = |kind, operands: &[u32], results: &[u32]| {
            let [operands, results] =
                [operands, results].map(|it| it.iter().map(|&at| Register(at)).collect());
            Step { kind, operands, results, site: SiteId(0) }
        };
        let plan = PlanParts {
            steps: vec![
                step(StepKind::Op(op, ty), &[0, 1, 2], &[3]),
                step(StepKind::Jump { target: 2 }, &[], &[]),
                step(StepKind::Return, &[3], &[]),
            ],
            registers: (0..4).map(class).collect(),
            inputs: second.map(|bits| (Register(1), Input::Const(bits))).into_iter().collect(),
            ..PlanParts::default()
        };
        let reg = |index: usize| match (class(index), (8 * WORDS * (index + 1)) as u32) {
            (Class::Uniform, offset) => Reg::uniform(offset),
            (class, offset) => Reg::varying(offset, class == Class::Wide),
        };
        let (regs, treatments): (Vec<_>, _) = ((0..4).map(reg).collect(), [Treatment::Compile; 3]);
        let source =
            Source { plan: &plan, regs: &regs, check_arithmetic: checked, treatments: &treatments };
        Self { op, ty, checked, second, program: Program::compile(source).unwrap(), regs }
    }

    /// Runs one lane. `None` if the code leaves it to the interpreter.
    fn run(&self, lane: usize, operands: [u64; 3]) -> Option<u64> {
        let mut file = [0u64; 5 * WORDS];
        let place = |reg: Reg| match reg {
            _ if reg.is_uniform() => (reg.offset() / 8, 0, u64::MAX),
            _ if reg.is_wide() => (reg.offset() / 8 + lane, 0, u64::MAX),
            _ => (reg.offset() / 8 + lane / 2, lane % 2 * 32, u32::MAX.into()),
        };
        for (&reg, bits) in self.regs.iter().zip(operands) {
            file[place(reg).0] = bits << place(reg).1;
        }
        let entry = Entry {
            file: file.as_mut_ptr().cast(),
            chunks: &[Chunk { lane: 0, mask: 1 << lane }],
            copies: &[0; MAX_CHUNKS],
            steps: 0..u32::MAX,
            fuel: &mut 0,
            iterations: &mut 0,
        };
        // SAFETY: the file has the registers, and the plan touches no memory.
        let exit = unsafe {
            self.program.run(self.program.segment_at(0)?, &mut self.program.frame(), entry)
        };
        let (word, shift, mask) = place(self.regs[3]);
        (exit == Exit::Step(2)).then(|| file[word] >> shift & mask)
    }

    /// Returns how many operands the code did not leave to the interpreter.
    fn compare(&self, rng: &mut fastrand::Rng, rounds: usize) -> usize {
        let &Self { op, ty, checked, .. } = self;
        let is_done = |_: &usize| {
            let mut operands = [0, 1, 2].map(|index| operand(rng, op.operand(ty, index)));
            operands[1] = self.second.unwrap_or(operands[1]);
            let Some(got) = self.run(rng.usize(..CHUNK), operands) else { return false };
            let ((wanted, fault), result) = (evaluate(op, ty, operands), op.result(ty));
            let case = format_args!("{op:?} at {ty:?} of {operands:x?} in {:?}", self.regs[3]);
            assert!(fault.is_none() || !checked, "{case} misses {fault:?}");
            assert!(
                got == wanted || is_nan(result, got) && is_nan(result, wanted),
                "{case} gives {got:x}, not {wanted:x}"
            );
            true
        };
        (0..rounds).filter(is_done).count()
    }
}

#[test]
fn compiled_operations_agree_with_their_definitions() {
    if !is_available() {
        return;
    }
    let (mut rng, mut compiled) = (fastrand::Rng::with_seed(1), 0);
    for (ty, op) in
        TYPES.into_iter().flat_map(|ty| operations(ty).into_iter().map(move |op| (ty, op)))
    {
        for (is_uniform, checked) in [(false, false), (false, true), (true, false), (true, true)] {
            let case = Case::new(op, ty, checked, is_uniform, None);
            if case.program.segment_at(0).is_none() || checked && op.faults(ty).is_empty() {
                continue;
            }
            assert!(case.compare(&mut rng, 400) > 0, "{op:?} at {ty:?} is always left");
            compiled += 1;
            for _ in 0..if matches!(op, Op::Convert(_)) { 0 } else { 6 } {
                let second = operand(&mut rng, op.operand(ty, 1));
                Case::new(op, ty, checked, is_uniform, Some(second)).compare(&mut rng, 40);
            }
        }
    }
    assert!(compiled > 700, "only {compiled} operations have code");
}
