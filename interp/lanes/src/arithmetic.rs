//! Loops around the scalar definitions of `oclemu_arith`.

use std::marker::PhantomData;

use oclemu_arith::{Op, Operand, Scalar, Visitor, dispatch};

use crate::isa::{Pack, for_each_isa};
use crate::register::{Lanes, Spare};
use crate::{CHUNK, Chunk, Handler, Isa, MAX_CHUNKS, Operands, ThreadedOp};

/// `(file, operands, chunks)`. Returns how many chunks it did: it stops before one in which an
/// active lane needs `evaluate`.
pub type OpLoop = unsafe fn(*mut u8, &Operands, &[Chunk]) -> usize;

/// `(file, operands, chunks, outcomes)`. Sets a word for each chunk, with the active lanes for
/// which the comparison holds. Returns whether it holds for any, and whether it fails for any.
pub type TestLoop = unsafe fn(*mut u8, &Operands, &[Chunk], &mut [u32; MAX_CHUNKS]) -> (bool, bool);

/// `None` if the operation is too rare to have a loop, here and in the others.
pub fn op_loop(isa: Isa, op: Op, ty: Scalar, checked: bool) -> Option<OpLoop> {
    dispatch(op, ty, checked, Compile(isa)).map(|loops| loops.op)
}

pub fn scalar_op(isa: Isa, op: Op, ty: Scalar, checked: bool) -> Option<Handler> {
    dispatch(op, ty, checked, Compile(isa)).map(|loops| loops.scalar)
}

/// Comparisons never need `evaluate`.
pub fn test_loop(isa: Isa, op: Op, ty: Scalar) -> Option<TestLoop> {
    Some(dispatch(op, ty, false, Compile(isa))?.comparison?.0)
}

pub fn scalar_branch(isa: Isa, op: Op, ty: Scalar) -> Option<Handler> {
    Some(dispatch(op, ty, false, Compile(isa))?.comparison?.1)
}

struct Loops {
    op: OpLoop,
    scalar: Handler,
    comparison: Option<(TestLoop, Handler)>,
}

struct Compile(Isa);

impl Visitor for Compile {
    type Output = Loops;

    fn visit<A: Operand, B: Operand, C: Operand, R: Operand>(
        self,
        definition: impl Fn(A, B, C) -> (R, bool) + Copy + 'static,
    ) -> Loops {
        compile(self.0, Closure(PhantomData, definition))
    }
}

fn compile<D: Definition>(isa: Isa, _: D) -> Loops {
    for_each_isa!(fn op<D: Definition> = apply(file: *mut u8, operands: &Operands, chunks: &[Chunk]) -> usize);
    for_each_isa!(fn scalar<D: Definition> = apply_once(file: *mut u8, op: *const ThreadedOp, limit: *const ThreadedOp, context: *mut ()) -> *const ThreadedOp);
    for_each_isa!(fn test<D: Definition> = compare(file: *mut u8, operands: &Operands, chunks: &[Chunk], outcomes: &mut [u32; MAX_CHUNKS]) -> (bool, bool));
    Loops {
        op: op::<D>(isa),
        scalar: scalar::<D>(isa),
        comparison: if D::R::IS_BOOL { Some((test::<D>(isa), branch::<D>)) } else { None },
    }
}

/// An operation as a type, so that a plain function pointer can stand for its loop.
trait Definition {
    type A: Operand;
    type B: Operand;
    type C: Operand;
    type R: Operand;

    fn call(a: Self::A, b: Self::B, c: Self::C) -> (Self::R, bool);
}

struct Closure<Signature, F>(PhantomData<Signature>, F);

impl<A: Operand, B: Operand, C: Operand, R: Operand, F: Fn(A, B, C) -> (R, bool) + Copy> Definition
    for Closure<(A, B, C, R), F>
{
    type A = A;
    type B = B;
    type C = C;
    type R = R;

    #[inline(always)]
    fn call(a: A, b: B, c: C) -> (R, bool) {
        const { assert!(size_of::<F>() == 0, "a definition captures nothing") };
        // SAFETY: the closure has no bytes and is `Copy`, and the visitor was given one.
        let definition: F = unsafe { std::mem::zeroed() };
        definition(a, b, c)
    }
}

#[inline(always)]
unsafe fn apply<P: Pack, D: Definition>(
    file: *mut u8,
    operands: &Operands,
    chunks: &[Chunk],
) -> usize {
    let (mut spare_a, mut spare_b, mut spare_c, mut room) =
        (Spare::new(), Spare::new(), Spare::new(), Spare::new());
    // SAFETY: the registers and chunks are in the file.
    unsafe {
        let a = Lanes::of(file, operands.sources[0], &mut spare_a);
        let b = Lanes::of(file, operands.sources[1], &mut spare_b);
        let c = Lanes::of(file, operands.sources[2], &mut spare_c);
        let (result, values) = (Lanes::varying(file, operands.result), Lanes::temporary(&mut room));
        for (done, &chunk) in chunks.iter().enumerate() {
            let (a, b, c) = (a.at(chunk), b.at(chunk), c.at(chunk));
            let mut flags = [0; CHUNK];
            for (lane, flag) in flags.iter_mut().enumerate() {
                let (value, doubtful) = D::call(a.get(lane), b.get(lane), c.get(lane));
                values.set(lane, value);
                *flag = -i32::from(doubtful);
            }
            if P::pack(&flags) & chunk.mask != 0 {
                return done;
            }
            result.at(chunk).copy_from(values);
        }
    }
    chunks.len()
}

#[inline(always)]
unsafe fn apply_once<P: Pack, D: Definition>(
    file: *mut u8,
    op: *const ThreadedOp,
    limit: *const ThreadedOp,
    context: *mut (),
) -> *const ThreadedOp {
    // SAFETY: the op was made for this file, and another follows it.
    unsafe {
        let (value, doubtful) = call_once::<D>(file, op);
        if doubtful {
            return op;
        }
        (*op).operands.result.slot(file).write(value.to_raw());
        ThreadedOp::follow(file, op.add(1), limit, context)
    }
}

unsafe fn branch<D: Definition>(
    file: *mut u8,
    op: *const ThreadedOp,
    limit: *const ThreadedOp,
    context: *mut (),
) -> *const ThreadedOp {
    // SAFETY: the op was made for this file, and its targets are ops.
    unsafe {
        // Volatile reads keep this a branch, which the processor can predict.
        let [then, otherwise] = &(*op).constants;
        if call_once::<D>(file, op).0.to_raw() != 0 {
            return ThreadedOp::follow(
                file,
                op.offset(std::ptr::read_volatile(then) as isize),
                limit,
                context,
            );
        }
        ThreadedOp::follow(
            file,
            op.offset(std::ptr::read_volatile(otherwise) as isize),
            limit,
            context,
        )
    }
}

#[inline(always)]
unsafe fn call_once<D: Definition>(file: *mut u8, op: *const ThreadedOp) -> (D::R, bool) {
    // SAFETY: the registers are in the file, also those of absent operands.
    let (a, b, c) = unsafe {
        let [a, b, c] = (*op).operands.sources;
        (a.slot(file).read(), b.slot(file).read(), c.slot(file).read())
    };
    D::call(Operand::from_raw(a), Operand::from_raw(b), Operand::from_raw(c))
}

#[inline(always)]
unsafe fn compare<P: Pack, D: Definition>(
    file: *mut u8,
    operands: &Operands,
    chunks: &[Chunk],
    outcomes: &mut [u32; MAX_CHUNKS],
) -> (bool, bool) {
    let (mut spare_a, mut spare_b) = (Spare::new(), Spare::new());
    let (mut holds, mut fails) = (0, 0);
    // SAFETY: the registers and chunks are in the file.
    unsafe {
        let a = Lanes::of(file, operands.sources[0], &mut spare_a);
        let b = Lanes::of(file, operands.sources[1], &mut spare_b);
        for (&chunk, outcome) in chunks.iter().zip(outcomes) {
            let (a, b) = (a.at(chunk), b.at(chunk));
            let mut results = [0; CHUNK];
            for (lane, result) in results.iter_mut().enumerate() {
                *result =
                    -(D::call(a.get(lane), b.get(lane), Operand::from_raw(0)).0.to_raw() as i32);
            }
            *outcome = P::pack(&results) & chunk.mask;
            holds |= *outcome;
            fails |= *outcome ^ chunk.mask;
        }
    }
    (holds != 0, fails != 0)
}
