//! A sound plan passes, and each way of breaking it is refused.

use oclemu_ir::{Access, AddressSpace, BlockId, FunctionId, Op, Query, Scalar};
use oclemu_source::Span;

use crate::StepKind::*;
use crate::{
    Action, Class, FrameId, Input, PlanParts, Register, Routine, RoutineId, Site, SiteId, Step,
    StepKind,
};

const ZERO: u32 = 0;
const BUFFER: u32 = 1;
const ID: u32 = 2;
const LINK: u32 = 3;
const PARAMETER: u32 = 4;
const RESULT: u32 = 5;
const OWN: u32 = 6;
const PATTERN: u32 = 7;
const WIDE: u32 = 8;

const ADD: StepKind = StepKind::Op(Op::Add, Scalar::I32);
const ANALYZE: StepKind = Pattern { index: Scalar::I32, unit: 1 };
const COPY: StepKind = Move { masked: false };
const STORE: StepKind = Memory(crate::Memory {
    action: Action::Store,
    access: Access { ty: Scalar::I32, space: AddressSpace::Global, align: 4, aggregate: false },
    count: 1,
    index: Scalar::I32,
    scale: 4,
    displacement: 0,
});

fn step(kind: StepKind, operands: &[u32], results: &[u32]) -> Step {
    let registers = |numbers: &[u32]| numbers.iter().copied().map(Register).collect();
    Step { kind, operands: registers(operands), results: registers(results), site: SiteId(0) }
}

fn branch(then: u32, otherwise: u32) -> Step {
    step(Branch { test: Op::Lt, ty: Scalar::I32, then, otherwise }, &[ID, ZERO], &[])
}

fn sound_plan() -> PlanParts {
    use Class::{Narrow, Uniform, Wide};
    PlanParts {
        steps: vec![
            step(Jump { target: 3 }, &[], &[]),
            step(ADD, &[PARAMETER, PARAMETER], &[RESULT]),
            step(Resume, &[LINK], &[]),
            step(ANALYZE, &[ID], &[PATTERN]),
            branch(5, 11),
            step(COPY, &[ID], &[PARAMETER]),
            step(Call(RoutineId(0)), &[], &[LINK]),
            step(COPY, &[RESULT], &[OWN]),
            step(STORE, &[BUFFER, ID, ZERO, PATTERN, OWN], &[]),
            step(Fence, &[ZERO; 3], &[]),
            step(Repeat { target: 4, may_spin: false }, &[], &[]),
            step(Fence, &[ZERO; 3], &[]),
            step(Return, &[], &[]),
        ],
        routines: vec![
            Routine { function: FunctionId(1), steps: 1..3, parameters: vec![Register(PARAMETER)] },
            Routine { function: FunctionId(0), steps: 3..13, parameters: Vec::new() },
        ],
        registers: vec![
            Uniform,
            Uniform,
            Narrow,
            Uniform,
            Narrow,
            Narrow,
            Narrow,
            Class::Pattern,
            Wide,
        ],
        inputs: vec![
            (Register(ZERO), Input::Const(0)),
            (Register(BUFFER), Input::Argument(0)),
            (Register(ID), Input::Query(Query::LocalId, 0)),
        ],
        links: vec![None, Some(Register(LINK))],
        sites: vec![Site { span: Span::NONE, frame: FrameId(0), block: BlockId(0), inst: 0 }],
        ..PlanParts::default()
    }
}

#[test]
fn each_flaw_is_refused() {
    assert!(sound_plan().verify().is_ok());
    for (pc, replacement, problem) in [
        (1, step(ADD, &[PARAMETER, 99], &[RESULT]), "does not exist"),
        (1, step(ADD, &[PARAMETER, WIDE], &[RESULT]), "do not fit"),
        (7, step(COPY, &[RESULT], &[WIDE]), "do not fit"),
        (7, step(COPY, &[ZERO], &[BUFFER]), "input or a link is overwritten"),
        (7, step(COPY, &[ZERO], &[LINK]), "input or a link is overwritten"),
        (8, step(STORE, &[BUFFER, ID, ZERO, PATTERN], &[]), "do not fit"),
        (0, step(Jump { target: 1 }, &[], &[]), "does not lead to the kernel"),
        (2, step(Resume, &[ZERO], &[]), "wrong link"),
        (2, step(Jump { target: 3 }, &[], &[]), "not ahead in the routine"),
        (2, step(Return, &[], &[]), "ends the kernel"),
        (3, branch(4, 8), "entered in the middle"),
        (4, branch(3, 11), "not ahead in the routine"),
        (6, step(Call(RoutineId(1)), &[], &[LINK]), "no earlier routine"),
        (11, step(Repeat { target: 8, may_spin: false }, &[], &[]), "overlap"),
        (12, step(Fence, &[ZERO; 3], &[]), "runs off its end"),
        (5, step(COPY, &[ID], &[OWN]), "argument is missing"),
        (11, step(ADD, &[OWN, ID], &[OWN]), "read before it is written"),
        (3, step(Fence, &[ZERO; 3], &[]), "read before it is written"),
        (8, step(STORE, &[BUFFER, OWN, ZERO, PATTERN, OWN], &[]), "another index"),
        (9, step(ANALYZE, &[OWN], &[PATTERN]), "its loop reads again"),
    ] {
        let mut plan = sound_plan();
        plan.steps[pc] = replacement;
        let flaw = plan.verify().expect_err(problem);
        assert!(flaw.problem.contains(problem), "step {pc}: {flaw}");
    }
}
